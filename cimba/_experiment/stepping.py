"""The part of an Experiment that starts trials that the caller steps."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from cimba._experiment.generators import turns
from cimba._experiment.job import Subject, outside_of
from cimba._experiment.live import LiveTrial, Stage
from cimba._experiment.results import Results


class Stepping(Results):
    def start(self, index: int = 0, *, seed: int | None = None, compile: bool = False) -> LiveTrial:
        """Construct the model for trial number `index`, and return that trial before it has run.

        You step it with its `run()`, and answer what its processes ask with `sim.decide()`. It has
        the parameters and the seed that `exp.run()` gives that trial, and goes exactly as it does
        there. A `seed` from 0 to 2**64 - 1 takes the place of the trial's own. `compile=True`
        builds the model with Cython first. Any number of trials can be live at once, and the
        experiment's own results stay as they are.

            trial = exp.start()
            trial.run(until=60)
            assert trial.model.tills.in_use() <= 3

        Raises IndexError if there is no such trial, TypeError if the experiment runs a plain
        function, and whatever the model's `__init__` raises.
        """
        subject, index, rows = self._revive(), self._trial_number(index), self._rows()
        seed = rows.seed_of(index) if seed is None else _checked_seed(seed)
        with turns.lock:
            turns.vacate()
            return LiveTrial(
                self._stage(subject, bool(compile)), int(rows.point[index]), seed, index
            )

    if TYPE_CHECKING:

        def _revive(self) -> Subject: ...

    @cached_property
    def _stages(self) -> dict[bool, Stage]:
        """By whether the model is compiled."""
        return {}

    def _stage(self, subject: Any, compile: bool) -> Stage:
        stage = self._stages.get(compile)
        if stage is None or stage.design is not self._design or not stage.baseline.is_current():
            if not hasattr(subject, "live_functions"):
                raise TypeError("start() is for a sim.Model, and this experiment runs a function")
            outside = outside_of(subject, self._design)
            new_function = subject.live_functions(compile, outside)
            stage = self._stages[compile] = Stage(self._design, outside, new_function, stage)
        return stage


def _checked_seed(seed: Any) -> int:
    if not hasattr(seed, "__index__"):
        raise TypeError(f"seed must be a whole number, not {seed!r}")
    if not 0 <= seed < 2**64:
        raise ValueError(f"seed must be from 0 to 2**64 - 1, not {seed!r}")
    return int(seed)
