"""Runs finished trials again, to record more of them, and checks that they go as they first did."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cimba._engine._errors import ModelError
from cimba._experiment.batch import Batch
from cimba._experiment.generators import turn
from cimba._experiment.job import Job
from cimba._experiment.outside import Outside
from cimba._experiment.running import Options, finish
from cimba._experiment.table import FAILED, UNFINISHED, TrialTable


def repeated(
    table: TrialTable, job: Job, trials: NDArray[np.intp], options: Options, aim: str
) -> TrialTable:
    """A table in which only those trials have run. `aim` is for the error, as in "to be logged"."""
    again = TrialTable(table.design, job.subject.layout.items)
    again.point, again.replication = table.point, table.replication
    again.status = np.full(len(table), FAILED, np.int8)
    again.status[trials] = UNFINISHED
    finish(again, job, options, None, None)
    numbers = np.full(len(table), -1)
    numbers[trials] = trials
    first, second = (_by_trial(each.as_batch(numbers)) for each in (table, again))
    for trial in trials.tolist():
        if difference := first[trial].difference(second[trial], table.names):
            raise RuntimeError(
                f"trial {trial} went differently when it was run again {aim}: {difference}. So it "
                "depends on more than its seed: a file or the time of day, perhaps"
            )
    return again


@contextmanager
def rewound(before: Outside | None) -> Iterator[None]:
    """Takes back, for a while, the changes that a single trial has left in the outside state."""
    if before is None:
        yield
        return
    with turn():
        now = Outside(list(before.survey.seen.values()), before.survey._packages)
        try:
            try:
                before.restore_unremarked()
            except ModelError as error:
                raise RuntimeError(f"the trial cannot be run again: {error}") from None
            yield
        finally:
            now.restore_unremarked()


class _Record:
    """All that a table has of one trial."""

    def __init__(self) -> None:
        self.ending = "succeeded"
        self.keys: dict[str, Any] = {}  # of each result's items
        self.values: dict[str, Any] = {}
        self.captures: dict[Any, Any] = {}

    def difference(self, other: "_Record", shown: list[str]) -> str:
        """In words; empty if there is none."""
        if self.ending != other.ending:
            return f"at first it {self.ending}, and now it {other.ending}"
        if self.keys != other.keys:
            return "it has other results"
        for name, value in self.values.items():
            if not _are_same(value, other.values[name]):
                return f"{name} differs" if name in shown else "its entities' statistics differ"
        for key in self.captures.keys() & other.captures.keys():
            if not _are_same(self.captures[key], other.captures[key]):
                return f"it leaves other {key if type(key) is str else key[0]}"
        return ""


def _by_trial(batch: Batch) -> dict[int, _Record]:
    records = {trial: _Record() for trial in (*batch.succeeded, *batch.failures)}
    for chunk in batch.chunks:
        for place, trial in enumerate(chunk.trials.tolist()):
            records[trial].keys[chunk.name] = chunk.keys
            records[trial].values[chunk.name] = chunk.values[place : place + 1]
    for trial, captures in batch.captures.items():
        records[trial].captures = captures
    # An exception's text may have an address, so only its class and time are compared.
    for trial, (time, traceback) in batch.failures.items():
        lines = [line for line in traceback.splitlines() if not line.startswith((" ", "Traceback"))]
        records[trial].ending = f"raised {next(iter(lines), '').partition(':')[0]} at time {time!r}"
    return records


def _are_same(one: Any, other: Any) -> bool:
    if isinstance(one, np.ndarray):
        if one.dtype.kind in "biuf" and other.dtype.kind in "biuf":
            return np.array_equal(one, other, equal_nan=True)
        return bool(one.dtype == object or one.tobytes() == other.tobytes())
    if isinstance(one, dict):
        return len(one) == len(other) and all(map(_are_same, one.values(), other.values()))
    if isinstance(one, tuple | list):
        return len(one) == len(other) and all(map(_are_same, one, other))
    return not isinstance(one, str | int | float) or one == other or one != one
