"""Runs the behavioural tests twice: as plain Python, and then with `compile=True`.

The plain pass translates every model that it runs, so that a few builds serve the compiled pass.
The compiled pass notes which functions still ran as Python, lest it pass by compiling nothing.
"""

from pathlib import Path

import pytest

from cimba._compile.analysis import Analysis
from cimba._compile.build import load_steps
from cimba._compile.program import Program
from cimba._model.callbacks import Job, role_of
from cimba._model.simulation import Simulation

BOTH_WAYS = ("engine", "language", "operations", "manual/test_tutorials.py")

LEAST_SHARE_COMPILED = 0.8
MOST_BUILT_AT_ONCE = 500  # functions; a build of thousands takes gigabytes

_translated = {}  # by digest
_trial_function = Simulation.trial_function
_routine = Program._routine


def pytest_configure(config):
    config.addinivalue_line("markers", "plain_only: it does not apply to compiled models")


def pytest_generate_tests(metafunc):
    path = metafunc.definition.path.relative_to(metafunc.config.rootpath / "tests").as_posix()
    if path.startswith(BOTH_WAYS) and not metafunc.definition.get_closest_marker("plain_only"):
        metafunc.parametrize("way", ["plain", "compiled"], indirect=True)


def pytest_collection_modifyitems(items):
    def is_compiled(item):
        return hasattr(item, "callspec") and item.callspec.params.get("way") == "compiled"

    items.sort(key=is_compiled)


@pytest.fixture(scope="session", autouse=True)
def build_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CIMBA_CACHE_DIR", str(tmp_path_factory.mktemp("builds")))
        yield


@pytest.fixture(scope="session")
def found_compiled():
    """For each of the models' functions that the compiled pass looked up, whether it found it."""
    found = {}
    yield found
    if len(found) > 300:  # a few tests alone may all be about what cannot be translated
        assert sum(found.values()) / len(found) >= LEAST_SHARE_COMPILED


@pytest.fixture(autouse=True)
def way(request, monkeypatch, found_compiled):
    way, found = getattr(request, "param", None), {}

    def translate_too(simulation, compile, outside):
        analysis = Analysis(*simulation.code_and_twins(outside))
        for unit in analysis.units.values():
            _translated.setdefault(unit.digest, unit)
        return _trial_function(simulation, compile, outside)

    def compile_anyway(simulation, compile, outside):
        return _trial_function(simulation, True, outside)

    def noting_routine(program, function, link):
        routine = _routine(program, function, link)
        runs_once = (role := role_of(function)) and role.job is Job.COLLECT
        if program._analysis.mode_for(function, link) and not runs_once:
            found[function.__code__] = routine is not None
        return routine

    if way == "plain":
        monkeypatch.setattr(Simulation, "trial_function", translate_too)
    elif way == "compiled":
        monkeypatch.setenv("CFLAGS", "-O0")  # tests/compile has the optimised builds
        while _translated:
            digests = list(_translated)[:MOST_BUILT_AT_ONCE]
            load_steps(map(_translated.pop, digests))
        monkeypatch.setattr(Simulation, "trial_function", compile_anyway)
        monkeypatch.setattr(Program, "_routine", noting_routine)
    yield way
    found_compiled.update({code: found[code] for code in found if code.co_name != "<lambda>"})
    in_python = [code for code, is_compiled in found.items() if not is_compiled]
    assert not [code for code in in_python if Path(code.co_filename).parent.name == "tutorial"]
