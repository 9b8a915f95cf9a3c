"""Finds the raw data that trials captured, and says why when it is not there."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cimba._engine._errors import suggestion
from cimba._engine._series import Floats
from cimba._experiment.batch import Keys
from cimba._experiment.keys import item_name, plain_key
from cimba._experiment.table import DONE, FAILED, UNFINISHED, ItemsByName, TrialTable


class Captured:
    """An index of a table's captures. Each `kind` is "dataset" or "history"."""

    def __init__(self, table: TrialTable, datasets: ItemsByName, histories: ItemsByName):
        self._table = table
        self._kinds = dict.fromkeys(datasets, "dataset") | dict.fromkeys(histories, "history")
        declared = {**datasets, **histories}
        self._keys = {n: dict.fromkeys(keys) for n, keys in declared.items() if keys is not None}
        found = {key: x for _, each in sorted(table.captures.items()) for key, x in each.items()}
        names = set()
        for key, data in found.items():
            if isinstance(key, tuple):
                names.add(key[0])
                self._kinds[key[0]] = "history" if data.ndim == 2 else "dataset"
                if key[1] is not None:
                    self._keys.setdefault(key[0], {})[key[1]] = None
        self.names = sorted(names)

    def kind_of(self, name: str) -> str:
        if name not in self._kinds:
            hint = suggestion(name, self._kinds)
            raise KeyError(f"there is no history or dataset named {name!r}{hint}")
        return self._kinds[name]

    def keys(self, name: str) -> Keys | None:
        self.kind_of(name)
        return tuple(self._keys[name]) if name in self._keys else None

    def one(self, kind: str, name: str, trial: int, index: Any) -> Floats:
        key = self._key(kind, name, index)
        data: Floats | None = self._table.captures.get(trial, {}).get(key)
        if data is None:
            which = name if index is None else item_name(*key)
            why = _why_absent(self._table, trial, "call its capture() in a collector")
            if name in self._keys and key[1] not in self._keys[name]:
                why = f"there is no such item{suggestion(str(index), map(str, self._keys[name]))}"
            raise KeyError(f"trial {trial} did not capture the {kind} {which}: {why}")
        return data

    def by_trial(self, kind: str, name: str) -> tuple[Any, ...]:
        self._check(kind, name)
        if name not in self.names:
            raise KeyError(
                f"no trial captured the {kind} {name}: call its capture() in a collector"
            )
        trials = [self._table.captures.get(trial, {}) for trial in range(len(self._table))]
        if (keys := self.keys(name)) is None:
            return tuple(each.get((name, None)) for each in trials)
        return tuple(tuple(each.get((name, key)) for key in keys) for each in trials)

    def by_point(self, name: str, index: Any) -> list[list[Floats]]:
        runs: list[list[Floats]] = [[] for _ in range(self._table.design.points)]
        for trial, run in self.runs(self.kind_of(name), name, index).items():
            runs[self._table.point[trial]].append(run)
        return runs

    def runs(self, kind: str, name: str, index: Any) -> dict[int, Floats]:
        """By trial, in order."""
        runs = dict(self._table.attached(self._key(kind, name, index)))
        if not runs:
            self.one(kind, name, 0, index)  # which raises, with the reason
        return runs

    def lacking(self, name: str) -> NDArray[np.intp]:
        """The trials that succeeded, and have neither captured that nor been run again for it."""
        is_lacking = self._table.status == DONE
        for trial, each in self._table.captures.items():
            is_lacking[trial] &= name not in (
                *each.get("sought", ()),
                *(key[0] for key in each if type(key) is tuple),
            )
        return np.flatnonzero(is_lacking)

    def _check(self, kind: str, name: str) -> None:
        if self._kinds.get(name) != kind:
            known = [each for each in self._kinds if self._kinds[each] == kind]
            raise KeyError(f"there is no {kind} named {name!r}{suggestion(name, known)}")

    def _key(self, kind: str, name: str, index: Any) -> tuple[str, Any]:
        self._check(kind, name)
        if name not in self._keys:
            if index is not None:
                raise ValueError(f"{name} is not in a collection, so it takes no index")
            return name, None
        if index is None and len(self._keys[name]) != 1:
            raise ValueError(f"{name} has several items; choose one with index=")
        return name, next(iter(self._keys[name])) if index is None else plain_key(index)


def attachment(table: TrialTable, key: str, trial: int, if_absent: str) -> Any:
    if key not in table.captures.get(trial, {}):
        raise KeyError(f"trial {trial} has no {key}: {_why_absent(table, trial, if_absent)}")
    return table.captures[trial][key]


def _why_absent(table: TrialTable, trial: int, if_done: str) -> str:
    reasons = {DONE: if_done, FAILED: "it failed", UNFINISHED: "it is unfinished"}
    return reasons[int(table.status[trial])]
