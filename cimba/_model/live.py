"""Starts a trial of a model, and leaves it open for its caller to step."""

from collections.abc import Mapping
from math import inf
from typing import Any, NamedTuple

from cimba._core import Trial
from cimba._engine import _dates
from cimba._engine._mistakes import explain, runs_models
from cimba._engine._samplers import new_epoch
from cimba._experiment._switching import Attribute, Exchange, LocalAttribute
from cimba._experiment.job import Outcome
from cimba._model._scripts import Script
from cimba._model.ambient import ambient
from cimba._model.construction import Construction
from cimba._model.dating import read_length
from cimba._model.trials import ModelTrials, Underway
from cimba._model.world import World


class _Begun(NamedTuple):
    world: World
    script: Script
    params: dict[str, Any]


class LiveModelTrials(ModelTrials):
    """It has one trial at a time, from `start()` to `close()`. See `LiveFunction`."""

    trial: Any = None
    model: Any = None
    _begun: _Begun | None = None
    _construction: Construction | None = None  # unless it is the mould's

    def exchanges(self) -> list[Exchange]:
        # A new epoch has each RateProfile placed on the clock afresh.
        dates = Attribute(_dates, "current", self._simulation.plan.dates, new_epoch)
        return [dates, LocalAttribute(ambient, "construction", None)]

    @runs_models
    def start(self, params: Mapping[str, Any], seed: int, index: int) -> None:
        self._underway = Underway(self._simulation.window.start_time)
        if self._mould is None or not self._moulded(self._mould, params, seed, index):
            self._constructed(params, seed, index)
        assert self._begun is not None
        ambient.construction = self._begun.world.construction

    def _new_trial(self, index: int, seed: int) -> Any:
        return _Attempt(self, super()._new_trial(index, seed))

    def _run(self, trial: Trial, world: World, script: Script, params: dict[str, Any]) -> Outcome:
        trial.is_stepped = True
        self._begin(trial, world, script)
        self.trial, self.model = trial, world.model.instance
        self._begun = _Begun(world, script, params)
        return Outcome({}, {})

    def _discard(self, construction: Construction) -> None:
        if self.trial is None:
            construction.close()
        else:
            self._construction = construction

    @runs_models
    def conclude(self) -> Outcome:
        assert self._begun is not None
        return super()._run(self.trial, *self._begun)

    @runs_models
    def close(self, failure: BaseException | None) -> None:
        trial, construction = self.trial, self._construction
        self.trial = self.model = self._begun = self._construction = None
        underway, self._underway, ambient.construction = self._underway, Underway(), None
        try:
            trial.attach()
            trial.__exit__(type(failure), failure, None)
        finally:
            underway.let_go()
            if construction is not None:
                construction.close()

    def window_closes(self) -> float:
        window = self._simulation.window
        return (
            inf if window.duration is None else window.start_time + window.warmup + window.duration
        )

    def explain(self, error: BaseException) -> None:
        if isinstance(error, AttributeError | TypeError):
            explain(error)

    def clock_reading(self, until: Any) -> float:
        dates = self._simulation.plan.dates
        if not isinstance(until, _dates.MOMENTS):
            return self._simulation.window.start_time + read_length(until, "until", dates)
        if dates is None:
            raise TypeError("until is a date, so give experiment() a date as start_time=")
        return dates.seconds_to(until, "until") / dates.unit


class _Attempt:
    """The `with` block of a Trial, which leaves it open if its model came to be started."""

    def __init__(self, owner: LiveModelTrials, trial: Trial):
        self._owner, self._trial = owner, trial

    def __enter__(self) -> Trial:
        return self._trial.__enter__()

    def __exit__(self, *exception: object) -> None:
        if self._owner.trial is self._trial:
            self._trial.detach()
        else:
            self._trial.__exit__(*exception)
