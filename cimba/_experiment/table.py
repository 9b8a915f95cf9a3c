"""The trials of one run and their results, gathered from batches in any order."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from cimba._experiment.analysis import Samples
from cimba._experiment.batch import Batch, Captures, TrialFailure, Trials
from cimba._experiment.design import Design

T = TypeVar("T")
UNFINISHED, DONE, FAILED = range(3)
STATUS_NAMES = np.array(["unfinished", "done", "failed"], object)


class Table:
    """The planned trials come first. Added ones follow, so that no trial's number changes."""

    def __init__(self, design: Design, shapes: Mapping[str, tuple[int, ...]]):
        self.design = design
        self.point, self.replication = design.planned()
        self.status = np.full(len(design), UNFINISHED, np.int8)
        self.captures: dict[int, Captures] = {}
        self.failures: dict[int, TrialFailure] = {}
        self._shapes = shapes
        self._values: dict[str, NDArray[Any]] = {}
        self._filled: dict[str, NDArray[np.bool_]] = {}
        self._first_seen: dict[str, tuple[int, int]] = {}
        self._derived: dict[object, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_derived": {}}

    def __contains__(self, name: str) -> bool:
        return name in self._shapes or name in self._first_seen

    def derived(self, key: object, make: Callable[[], T]) -> T:
        """What `make` gives, kept until the table changes: users read results in loops."""
        if key not in self._derived:
            self._derived[key] = make()
        value: T = self._derived[key]
        return value

    def __len__(self) -> int:
        return len(self.status)

    @property
    def names(self) -> list[str]:
        """The declared results, or else those that trials gave, in order of first appearance."""
        return list(self._shapes) or sorted(self._first_seen, key=self._first_seen.__getitem__)

    def counts(self) -> NDArray[np.intp]:
        """How many replications each design point has."""
        return np.bincount(self.point)

    def replicate(self, counts: NDArray[Any]) -> None:
        """Add unfinished trials until each design point has that many."""
        have, self._derived = self.counts(), {}
        more = np.maximum(counts - have, 0)
        point = np.arange(len(have)).repeat(more)
        replication = np.arange(len(point)) + (have + more - more.cumsum())[point]
        self.point, self.replication, self.status = (
            np.concatenate([self.point, point]),
            np.concatenate([self.replication, replication]),
            _grown(self.status, len(self) + len(point)),
        )

    def unfinished(self) -> Trials:
        trials = np.flatnonzero(self.status == UNFINISHED)
        return np.column_stack([trials, self.point[trials], self.replication[trials]])

    def inputs(self, trial: int) -> tuple[dict[str, Any], int]:
        """The trial's parameters and seed."""
        point, replication = int(self.point[trial]), int(self.replication[trial])
        return self.design.params(point), self.design.trial_seed(point, replication)

    def add(self, batch: Batch) -> None:
        self._derived = {}
        for position, (name, (trials, values)) in enumerate(batch.columns.items()):
            if values.dtype == object:
                values = np.array(values.tolist(), object)
            column = _grown(self._values.get(name, values[:0]), len(self))
            self._values[name] = column.astype(np.result_type(column, values), copy=False)
            self._values[name][trials] = values
            self._filled[name] = _grown(self._filled.get(name, np.zeros(0, bool)), len(self))
            self._filled[name][trials] = True
            seen = trials[0], position
            self._first_seen[name] = min(seen, self._first_seen.get(name, seen))
        self.captures.update(batch.captures)
        for trial, (time, traceback) in batch.failures.items():
            self.failures[trial] = TrialFailure(trial, *self.inputs(trial), time, traceback)
            self.status[trial] = FAILED
        self.status[batch.succeeded] = DONE  # last, in case Ctrl-C comes in between

    def column(self, name: str) -> NDArray[Any]:
        """A row per trial. Trials without a result have NaN, even in a column of integers."""
        if name not in self._filled:
            return np.full((len(self), *self._shapes.get(name, ())), np.nan)
        column = _grown(self._values[name], len(self))
        filled = _grown(self._filled[name], len(self)) & (self.status == DONE)
        if filled.all():
            return column.copy()
        column = column.astype(np.result_type(column, np.float64))
        column[~filled] = np.nan
        return column

    def by_point(self, column: NDArray[Any]) -> Samples:
        order = self.derived("order", lambda: self.point.argsort(kind="stable"))
        return Samples(np.asarray(column[order], np.float64), self.derived("counts", self.counts))


def _grown(array: NDArray[Any], rows: int) -> NDArray[Any]:
    if len(array) == rows:
        return array
    return np.concatenate([array, np.zeros((rows - len(array), *array.shape[1:]), array.dtype)])
