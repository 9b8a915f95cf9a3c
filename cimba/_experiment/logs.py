"""The part of an Experiment that reads the event logs of its trials."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cimba._experiment.attachments import FIRST_LOG, LOG
from cimba._experiment.job import Subject
from cimba._experiment.results import Results
from cimba._experiment.table import UNFINISHED, TrialTable

if TYPE_CHECKING:
    from cimba._experiment.event_log import Log


class Logs(Results):
    if TYPE_CHECKING:

        def _revive(self) -> Subject: ...
        def _repeated(
            self, subject: Subject, trials: NDArray[np.intp], aim: str, is_quiet: bool
        ) -> TrialTable: ...

    def log(self, trial: int = 0) -> "Log":
        """All that happened in one finished trial, even a failed one, to list, draw or export.

            exp.log(3).journey("patient 17")

        Unless the experiment has `event_log=True`, this runs the trial again from its seed, in this
        process. It raises RuntimeError if the model has changed or the trial then goes differently,
        ModelError if that log passes 20,000,000 rows, and TypeError if the experiment is a
        function's.
        """
        trial, table = self._trial_number(trial), self._finished()
        if (packed := table.captures.get(trial, {}).get(LOG)) is None:
            latest: dict[int, Any] = table.derived("latest log", dict)
            packed = latest.get(trial) or self._logged_again(trial)
            latest.clear()
            latest[trial] = packed
        return self._unpacked(packed)

    def _unpacked(self, packed: Any) -> "Log":
        from cimba._experiment.event_log import Log
        from cimba._log.format import Clock

        layout = self._layout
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
        try:
            again = self._repeated(logging(), np.array([trial]), "to be logged", is_quiet=True)
        except RuntimeError as error:
            error.add_note("To have logs without running trials again, give event_log=True.")
            raise
        if LOG not in again.captures.get(trial, {}):
            raise KeyError(f"trial {trial} has no event log: it failed while it was constructed")
        return again.captures[trial][LOG]


def _check_repeatable(table: TrialTable, trial: int) -> None:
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
