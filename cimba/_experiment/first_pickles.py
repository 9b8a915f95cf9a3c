"""Opens an Experiment that cimba 0.1.0 pickled, whose state was a pickle of its own objects.

That does not say which Python its bytecode is for, so none of it is loaded: a function that was
pickled by value, or whose module is missing, is known by its name.
"""

import io
import pickle
from types import SimpleNamespace
from typing import Any

import numpy as np

from cimba._experiment.design import Design
from cimba._experiment.study import Study
from cimba._experiment.table import DONE

_RECORDS = {"Design", "Table", "Layout", "TrialFailure", "Precision"}
_NOW_IN_ENGINE = {"_failures", "_pools", "_processes", "_stats", "_stores", "_timetables"}
_NEEDS_NO_CODE = {"_make_skeleton_class", "_make_skeleton_enum", "_builtin_type", "subimport"}


class _Missing:
    """Stands for code that is not at hand, and for whatever that would have made."""

    def __new__(cls, *arguments: Any, **keywords: Any) -> "_Missing":
        return super().__new__(cls)

    def __init__(self, *arguments: Any, **keywords: Any):
        self._contents = [*arguments]

    def __setstate__(self, state: Any) -> None:
        own = state[0] if type(state) is tuple and state else state
        vars(self).update(own if type(own) is dict else {})

    def __setitem__(self, key: Any, value: Any) -> None:
        vars(self)[str(key)] = value

    def append(self, item: Any) -> None:
        vars(self).setdefault("_contents", []).append(item)

    def __repr__(self) -> str:
        return _described(self)


def _described(value: Any) -> str:
    own = dict(vars(value))
    parts = [*map(repr, own.pop("_contents", ())), *(f"{k}={x!r}" for k, x in own.items())]
    return f"{type(value).__name__}({', '.join(parts)})"


class _MissingType(type):
    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return f"{cls.__name__}.{name}"  # a member of an Enum, or a method


def _name_function(function: _Missing, state: Any) -> None:
    vars(function).update(_contents=[], __name__=state[1]["__name__"])


def _fill_class(cls: type, state: Any) -> None:
    if isinstance(state[0].get("__repr__"), _Missing) and not issubclass(cls, tuple):
        cls.__repr__ = _described  # type: ignore[method-assign, assignment, unused-ignore]


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        package, _, inner = module.partition(".")
        if package == "cimba" and inner in _NOW_IN_ENGINE:
            module = f"cimba._engine.{inner}"
        if package == "cimba" and name in _RECORDS:
            return SimpleNamespace
        if package == "cloudpickle" and name in ("_function_setstate", "_class_setstate"):
            return _name_function if name == "_function_setstate" else _fill_class
        if package not in ("cloudpickle", "marshal") or name in _NEEDS_NO_CODE:
            try:
                return super().find_class(module, name)
            except Exception:
                if package == "numpy":  # the results are in its arrays
                    raise
        return _MissingType(name.rpartition(".")[2], (_Missing,), {})


def migrated(state: bytes) -> Study:
    old = _Unpickler(io.BytesIO(state)).load()
    layout, design, table = old["_layout"], old["_design"], old["_table"]
    items = {n: tuple(range(shape[0])) if shape else None for n, shape in layout.shapes.items()}
    datasets, histories = (
        {name: None if count is None else tuple(range(count)) for name, count in each.items()}
        for each in (layout.datasets, layout.histories)
    )
    stored = {name.lstrip("_"): value for name, value in vars(design).items()}
    data = {
        "system": "cimba 0.1.0",
        "fingerprint": {},
        "digests": [],
        "layout": vars(layout) | {"items": items, "datasets": datasets, "histories": histories},
        "table": None if table is None else _stored_table(table, items),
        "precision": None,
    }
    if not data["layout"].pop("shapes"):  # it is a function's
        data["layout"]["outputs"] = None
    return Study.from_data(data, Design.from_stored(stored | {"levels": stored["crosses"]}), {})


def _stored_table(table: Any, items: dict[str, Any]) -> dict[str, Any]:
    chunks = []
    for name in sorted(table._first_seen, key=table._first_seen.get):
        trials = np.flatnonzero(table._filled[name])
        chunks.append((name, items.get(name), trials, table._values[name][trials]))
    return {
        "point": table.point,
        "replication": table.replication,
        "succeeded": np.flatnonzero(table.status == DONE),
        "chunks": chunks,
        "failures": {trial: (x.time, x.traceback) for trial, x in table.failures.items()},
        "captures": list(table.captures.values()),
        "captors": np.array([(trial, i) for i, trial in enumerate(table.captures)], np.int64),
    }
