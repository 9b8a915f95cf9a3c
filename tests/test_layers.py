"""Imports point down the table in docs/architecture.md, and class names have one meaning."""

import re
from collections import Counter
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "cimba"
LAYERS = [
    "__init__ __main__",
    "flow",
    "gym",
    "sim",
    "simpy",
    "bootstrap",
    "inputs",
    "_compile",
    "_reader",
    "_model",
    "_experiment",
    "_page",
    "_log",
    "_figures _stalls _deadlocks _joint _any_store _timetables _failures",
    "_dated_tables _clock_times",
    "_pools _stores",
    "_work _choosers _rosters _batches",
    "_holdings _equipment _stocks _index _entities",
    "_processes _events _logging",
    "_claims _lines _handles",
    "_core",
    "_unread _fates _blocks _rounding _evidence _samplers",
    "_calendar _generators _stats _status _levels _tables random _reports _series _mistakes",
    "_logbook _actions _shortcuts",
    "_heap _priorities _sketches _values _variates _rows _memory _arguments _cpython _hints",
    "_errors",
    "_dates",
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names.split()}
# Model loads the reader and the compiler on demand, and RateProfile its fitting.
EXCEPTIONS = {
    ("_engine/_timetables.pyx", "inputs"),
    ("_model/model.py", "_compile"),
    ("_model/model.py", "_reader"),
    ("_model/simulation.py", "_reader"),
    ("_model/simulation.py", "_compile"),
}


def imported_by(source):
    source = source.replace("cimba._engine", "cimba")
    names = re.findall(r"(?m)^\s*(?:from|import) cimba\.(\w+)", source)
    for listed in re.findall(r"(?m)^\s*from cimba import ([\w, ]+)", source):
        names += [name.split()[0] for name in listed.split(",")]
    return {name for name in names if name in DEPTH}


def test_imports_point_down():
    upward = set()
    for path in PACKAGE.rglob("*"):
        if path.suffix in (".py", ".pyx", ".pxd"):
            place = path.relative_to(PACKAGE)
            depth = DEPTH[Path(place.parts[place.parts[0] == "_engine"]).stem]
            names = imported_by(path.read_text(encoding="utf-8"))
            upward |= {(place.as_posix(), name) for name in names if DEPTH[name] < depth}
    assert upward == EXCEPTIONS


def test_a_class_name_of_the_python_layers_has_one_meaning():
    own_vocabulary = {"simpy", "flow"}
    names = Counter(
        name
        for path in PACKAGE.rglob("*.py")
        if path.relative_to(PACKAGE).parts[0] not in own_vocabulary
        for name in re.findall(r"(?m)^class _?(\w+)", path.read_text(encoding="utf-8"))
    )
    assert [name for name, count in names.items() if count > 1] == []
