"""Finds the raw data that trials captured, and says why when it is not there."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from cimba._errors import suggestion
from cimba._experiment.table import DONE, FAILED, UNFINISHED, Table
from cimba._series import Floats

Sizes = Mapping[str, int | None]  # what may be captured, and its number of items if several


class Captured:
    """An index of a table's captures. Each `kind` is "dataset" or "history"."""

    def __init__(self, table: Table, datasets: Sizes, histories: Sizes):
        self._table = table
        self._indices: dict[str, set[int]] = defaultdict(set)
        for key in {key for captures in table.captures.values() for key in captures}:
            if isinstance(key, tuple):
                self._indices[key[0]].add(key[1] or 0)
        self.names = sorted(self._indices)
        if not datasets and not histories:  # a function declares nothing
            datasets = dict.fromkeys(self.names)
        self._sizes = {"dataset": datasets, "history": histories}

    def kind_of(self, name: str) -> str:
        for kind, sizes in self._sizes.items():
            if name in sizes:
                return kind
        known = [each for sizes in self._sizes.values() for each in sizes]
        raise KeyError(f"there is no history or dataset named {name!r}{suggestion(name, known)}")

    def one(self, kind: str, name: str, trial: int, index: int | None) -> Floats:
        key = self._key(kind, name, index)
        data: Floats | None = self._table.captures.get(trial, {}).get(key)
        if data is None:
            which = name if index is None else f"{name}[{index}]"
            why = _why_absent(self._table, trial, "call its capture() in a collector")
            raise KeyError(f"trial {trial} did not capture the {kind} {which}: {why}")
        return data

    def by_trial(self, kind: str, name: str) -> tuple[Any, ...]:
        items = self._items_of(kind, name)
        if name not in self._indices:
            raise KeyError(
                f"no trial captured the {kind} {name}: call its capture() in a collector"
            )
        trials = [self._table.captures.get(trial, {}) for trial in range(len(self._table))]
        if items is None:
            return tuple(each.get((name, None)) for each in trials)
        items = max(items, max(self._indices[name]) + 1)
        return tuple(tuple(each.get((name, i)) for i in range(items)) for each in trials)

    def by_point(self, name: str, index: int | None) -> list[list[Floats]]:
        kind = self.kind_of(name)
        key = self._key(kind, name, index)
        runs: list[list[Floats]] = [[] for _ in range(self._table.design.points)]
        for trial, captures in sorted(self._table.captures.items()):
            if key in captures:
                runs[self._table.point[trial]].append(captures[key])
        if not any(runs):
            self.one(kind, name, 0, index)  # which raises, with the reason
        return runs

    def _items_of(self, kind: str, name: str) -> int | None:
        sizes = self._sizes[kind]
        if name not in sizes:
            raise KeyError(f"there is no {kind} named {name!r}{suggestion(name, sizes)}")
        return sizes[name]

    def _key(self, kind: str, name: str, index: int | None) -> tuple[str, int | None]:
        items = self._items_of(kind, name)
        if items is None:
            if index is not None:
                raise ValueError(f"{name} is not in a collection, so it takes no index")
            return name, None
        if index is None and items != 1:
            raise ValueError(f"{name} has several items; choose one with index=")
        return name, index or 0


def attachment(table: Table, key: str, trial: int, if_absent: str) -> Any:
    if key not in table.captures.get(trial, {}):
        raise KeyError(f"trial {trial} has no {key}: {_why_absent(table, trial, if_absent)}")
    return table.captures[trial][key]


def _why_absent(table: Table, trial: int, if_done: str) -> str:
    reasons = {DONE: if_done, FAILED: "it failed", UNFINISHED: "it is unfinished"}
    return reasons[int(table.status[trial])]
