"""The part of an Experiment that reads the event logs of its trials."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cimba._experiment.attachments import FIRST_LOG, LOG
from cimba._experiment.batch import Batch
from cimba._experiment.job import Job, Subject
from cimba._experiment.outside import Outside
from cimba._experiment.results import Results
from cimba._experiment.running import Options, finish
from cimba._experiment.table import FAILED, UNFINISHED, Table

if TYPE_CHECKING:
    from cimba._experiment.event_log import Log


class Logs(Results):
    if TYPE_CHECKING:

        def _revive(self) -> Subject: ...
        def _unchanged(self) -> Outside: ...

    def log(self, trial: int = 0) -> "Log":
        """All that happened in one finished trial, even a failed one, to list, draw or export.

            exp.log(3).journey("patient 17")

        Unless the experiment has `event_log=True`, this runs the trial again from its seed, in this
        process. It raises RuntimeError if the model has changed or the trial then goes differently,
        and TypeError if the experiment is a function's.
        """
        from cimba._experiment.event_log import Log
        from cimba._log.format import Clock

        trial, table, layout = self._trial_number(trial), self._finished(), self._layout
        if (packed := table.captures.get(trial, {}).get(LOG)) is None:
            latest: dict[int, Any] = table.derived("latest log", dict)
            packed = latest.get(trial) or self._logged_again(trial)
            latest.clear()
            latest[trial] = packed
        clock = Clock(**packed["clock"], start_date=layout.start_date, time_unit=layout.time_unit)
        return Log.unpacked(packed, clock)

    def event_log(self, trial: int = 0) -> NDArray[np.void]:
        """`log(trial).table()`: a structured array with a row for all that happened."""
        kept = self._finished().captures.get(self._trial_number(trial), {})
        return kept[FIRST_LOG] if FIRST_LOG in kept else self.log(trial).table()

    def _logged_again(self, trial: int) -> Any:
        table = self._finished()
        _check_repeatable(table, trial)
        logging: Callable[[], Subject] | None = getattr(self._revive(), "logging", None)
        if logging is None:
            raise TypeError(
                "only a model's trials have event logs. For a function that uses SimPy, call "
                "rerun() in a `with cimba.simpy.recording()` block"
            )
        again = Table(self._design, self._layout.items)
        again.point, again.replication = table.point, table.replication
        again.status = np.full(len(table), FAILED, np.int8)
        again.status[trial] = UNFINISHED
        try:
            outside = self._unchanged()
        except RuntimeError as error:
            error.add_note("To have logs without running trials again, give event_log=True.")
            raise
        finish(again, Job(logging(), self._design, outside), Options(1, progress=False), None, None)
        if difference := _difference(table, again, trial):
            raise RuntimeError(
                f"trial {trial} went differently when it was run again to be logged: {difference}. "
                "So it depends on more than its seed: a file or the time of day, perhaps. Give "
                "experiment() event_log=True, and call run()"
            )
        if LOG not in again.captures.get(trial, {}):
            raise KeyError(f"trial {trial} has no event log: it failed while it was constructed")
        return again.captures[trial][LOG]


def _check_repeatable(table: Table, trial: int) -> None:
    if table.status[trial] == UNFINISHED:
        raise KeyError(f"trial {trial} has no event log: it is unfinished")
    failure = table.failures.get(trial)
    if failure and "TimeLimitExceeded: " in failure.traceback:
        raise RuntimeError(
            f"trial {trial} ran out of time, so it is not run again to be logged. Give "
            "experiment() event_log=True, to have its log up to the time limit"
        )
    if failure and "The worker process died" in failure.traceback:
        raise RuntimeError(f"trial {trial} killed its worker, so it is not run again to be logged")


def _difference(table: Table, again: Table, trial: int) -> str:
    """In words; empty if there is none."""
    numbers = np.where(np.arange(len(table)) == trial, 0, -1)
    first, second = table.as_batch(numbers), again.as_batch(numbers)
    if _ending(first) != _ending(second):
        return f"at first it {_ending(first)}, and now it {_ending(second)}"
    one, other = ({chunk.name: chunk for chunk in each.chunks} for each in (first, second))
    for name in {**one, **other}:
        if name not in one or name not in other or one[name].keys != other[name].keys:
            return "it has other results"
        if not _are_same(one[name].values, other[name].values):
            return f"{name} differs" if name in table.names else "its entities' statistics differ"
    before, after = (each.captures.get(0, {}) for each in (first, second))
    for key in before.keys() & after.keys():
        if not _are_same(before[key], after[key]):
            return f"it leaves other {key if type(key) is str else key[0]}"
    return ""


def _ending(batch: Batch) -> str:
    """An exception's text may have an address, so only its class and time are compared."""
    for time, traceback in batch.failures.values():
        lines = [line for line in traceback.splitlines() if not line.startswith((" ", "Traceback"))]
        return f"raised {next(iter(lines), '').partition(':')[0]} at time {time!r}"
    return "succeeded"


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
