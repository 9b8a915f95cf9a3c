"""Runs a trial again for its log, which is kept within a size."""

from collections.abc import Callable
from math import inf
from typing import TYPE_CHECKING, Any, NamedTuple

from cimba._core import Trial
from cimba._engine._errors import ModelError
from cimba._engine._logbook import Logbook
from cimba._experiment.outside import Outside
from cimba._log.scribe import rows_in, stop_logging
from cimba._model._scripts import Script
from cimba._model.bindings import Binding
from cimba._model.trials import ModelTrials
from cimba._model.world import World

if TYPE_CHECKING:
    from cimba._model.simulation import Simulation

# The log's size is looked at whenever the trial has lasted this many times as long.
FIRST_LOOK, GROWTH = 1e-9, 1.01


class LogLimit(NamedTuple):
    """A longer log is refused, unless its beginning `will_do`."""

    rows: int = 20_000_000
    will_do: bool = False


class LoggedTrials(ModelTrials):
    def __init__(
        self,
        simulation: "Simulation",
        outside: Outside,
        function_for: Callable[[Binding], Any],
    ):
        super().__init__(simulation, outside, function_for)
        self._stopped_at = inf

    def _simulate(self, trial: Trial, world: World, script: Script) -> Script:
        self._begin(trial, world, script)
        limit, log, start, elapsed = self._simulation.log_limit, trial.log, trial.now, FIRST_LOOK
        assert log is not None
        self._stopped_at = inf
        while not trial.proceed(start + elapsed):
            elapsed *= GROWTH
            if rows_in(log) > limit.rows:
                if not limit.will_do:
                    raise _too_long(trial, limit)
                stop_logging(trial)
                self._stopped_at, elapsed = trial.now, inf
        trial.is_stepped = True  # so it is not run again
        return super()._simulate(trial, world, script)

    def _packed_log(self, log: Logbook, end: float) -> dict[str, Any]:
        packed = super()._packed_log(log, min(end, self._stopped_at))
        if self._stopped_at < end:
            packed["clock"]["run_end"] = end
        return packed


def _too_long(trial: Trial, limit: LogLimit) -> ModelError:
    return ModelError(
        f"the log of trial {trial.index} passed {limit.rows:,} rows at time {trial.now:.6g}, and "
        "might fill the memory. Log a shorter trial. Or give experiment() event_log=True, which "
        "has no limit, if you have about 100 bytes of memory for each row"
    )
