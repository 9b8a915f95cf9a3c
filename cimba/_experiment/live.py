"""A trial that its caller steps."""

import sys
from collections.abc import Callable, Mapping
from math import inf
from typing import Any, NamedTuple, Protocol, Self

from cimba._core import Decision, Trial
from cimba._engine._arguments import finite_number
from cimba._engine._dates import Duration, Moment, is_temporal
from cimba._engine._mistakes import runs_models
from cimba._experiment._switching import Exchange
from cimba._experiment.batch import FIGURES_NAME
from cimba._experiment.design import Design
from cimba._experiment.generators import turns
from cimba._experiment.job import Outcome
from cimba._experiment.outside import Outside
from cimba._experiment.own_state import Baseline, OwnState
from cimba._experiment.sweeping import sweep_if_due

MOST_SPARE_SEATS = 64


class LiveFunction(Protocol):
    """Runs one live trial at a time. Its ambient state is in force when it is asked to act."""

    trial: Trial
    model: Any

    def exchanges(self) -> list[Exchange]:
        """The ambient state that its next trial has, beyond what any trial has."""

    def start(self, params: Mapping[str, Any], seed: int, index: int) -> None: ...

    def conclude(self) -> Outcome:
        """Once the trial has proceeded to its end."""

    def close(self, failure: BaseException | None) -> None: ...

    def window_closes(self) -> float:
        """When it is due to."""

    def explain(self, error: BaseException) -> None:
        """Add any advice to an error of the model's."""

    def clock_reading(self, until: Any) -> float:
        """Of a timedelta or a date."""


class Seat(NamedTuple):
    """What a live trial needs, and the next can use again."""

    state: OwnState
    function: LiveFunction


class Stage:
    """Where an experiment's live trials start, for as long as the outside state stays the same."""

    def __init__(
        self,
        design: Design,
        outside: Outside,
        new_function: Callable[[OwnState], LiveFunction],
        former: "Stage | None",
    ):
        self.design, self._new_function = design, new_function
        self.baseline: Baseline = Baseline(outside)
        self.remarked: set[str] = former.remarked if former else set()  # changed variables
        self._spare: list[Seat] = []
        self._latest: tuple[int, Mapping[str, Any]] = -1, {}

    def inputs(self, point: int) -> Mapping[str, Any]:
        if self._latest[0] != point:
            self._latest = point, self.design.inputs(point)
        return self._latest[1]

    def take_seat(self) -> Seat:
        if self._spare:
            return self._spare.pop()
        state = OwnState(self.baseline)
        return Seat(state, self._new_function(state))

    def give_back(self, seat: Seat) -> None:
        seat.state.release()
        if len(self._spare) < MOST_SPARE_SEATS:
            self._spare.append(seat)


class LiveTrial:
    """A trial that you run piece by piece. `exp.start()` makes one.

    `model` is its own instance of your model, which you can read between runs and after the end.
    `index` is its number in the experiment, and `seed` its seed.

    It is closed at the end of a `with` block, by `close()`, or when nothing refers to it any more.

    ```python
    class Shop(sim.Model):
        stock: sim.State

        @sim.process
        def buyer(self):
            while True:
                self.stock += yield sim.decide(self.stock)
                yield sim.hold(1)


    with Shop().experiment(duration=3).start() as trial:
        while decision := trial.run():
            decision.answer(5 if decision.observation < 10 else 0)
        assert trial.results["stock"] == 10
    ```
    """

    _seat: Seat | None = None  # once it is closed

    def __init__(self, stage: Stage, point: int, seed: int, index: int):
        self.index, self.seed, self._stage = index, seed, stage
        self._results: dict[str, Any] | None = None
        self._failure: BaseException | None = None
        sweep_if_due()
        state, function = seat = stage.take_seat()
        state.reset(function.exchanges())

        def start(inputs: Mapping[str, Any]) -> None:
            state.seed(seed)
            function.start(inputs, seed, index)
            self._seat = seat

        try:
            state.call(start, stage.inputs(point))
        except BaseException as error:
            function.explain(error)
            self._failure = error
            self.close() if self._seat else _withdraw(state)
            raise
        self.model: Any = function.model
        self._window_closes = function.window_closes()
        self._trial, self._call = function.trial, state.call
        self._proceed: Callable[[float], bool] | None = self._trial.proceed  # while it can

    @property
    def now(self) -> float:
        """The simulated time that the trial has reached."""
        return self._trial.now

    @property
    def decision(self) -> Decision | None:
        """The decision at which the trial is paused, or None."""
        return None if self._proceed is None else self._trial.decision

    @property
    def has_ended(self) -> bool:
        """Whether the trial has run to its end, and so has `results`."""
        return self._results is not None

    @property
    def is_out_of_time(self) -> bool:
        """Whether the trial has ended because its `duration` was up, and not of its own accord."""
        return self._results is not None and self.now >= self._window_closes

    @property
    def results(self) -> dict[str, Any]:
        """The outputs and final states by name, as `exp.rerun()` gives them.

        Raises RuntimeError unless the trial has run to its end.
        """
        if self._results is None:
            raise RuntimeError(f"the trial has no results, since it {self._reason()}")
        return self._results

    @runs_models
    def run(self, until: Moment | Duration | None = None) -> Decision | None:
        """Run to the time `until`, to the next decision or to the end, whichever comes first.

        It returns the `Decision` if a process has asked for one, and otherwise None. Answer the
        decision before you run again. `until` is a reading of the clock, a date, or a timedelta
        since the trial's start. What is due exactly then has not happened yet, unless it has a
        positive priority. At the end the collectors run, and further calls do nothing.

        Any exception in the model is raised here, and the trial cannot go on after it. Raises
        ValueError if `until` has passed, and RuntimeError if a decision has no answer, or the trial
        has failed or is closed.
        """
        trial, proceed = self._trial, self._proceed
        limit = inf if until is None else self._clock_reading(until)
        if proceed is None:
            if self._results is None:
                message = f"the trial cannot be run, since it {self._reason()}"
                raise RuntimeError(message) from self._failure
            return None
        if (decision := trial.decision) is not None and not decision.is_answered:
            raise RuntimeError(
                f"the trial waits for the decision that it asked for at time {trial.now:g}; call "
                "trial.decision.answer(choice) first"
            )
        self._proceed = None
        try:
            if self._call(proceed, limit, trial):
                self._conclude()
                return None
        except BaseException as error:
            self._fail(error)
            raise
        self._proceed = proceed
        return trial.decision

    def _clock_reading(self, until: Any) -> float:
        if (
            self._proceed is None
            or self._seat is None
            or (isinstance(until, float) and until == inf)
        ):
            return inf
        if is_temporal(until):
            reading = self._seat.function.clock_reading(until)
        else:
            reading = finite_number(until, "until")
        if reading < self._trial.now:
            raise ValueError(
                f"until={until!r} has passed: the trial is at time {self._trial.now!r}. To go on "
                "for a while, write until=trial.now + delay"
            )
        return reading

    def _conclude(self) -> None:
        assert self._seat is not None
        state, function = self._seat
        results = self._call(lambda _: function.conclude(), None, self._trial).results
        self._leave(state)
        hidden = {*self._stage.design.columns, FIGURES_NAME}
        self._results = {name: each for name, each in results.items() if name not in hidden}

    def _fail(self, error: BaseException) -> None:
        assert self._seat is not None
        self._seat.function.explain(error)
        # Without its traceback, which would keep this trial from being freed.
        self._failure = RuntimeError(f"{type(error).__name__}: {error}")
        error.add_note(f"It came at time {self.now:g} of trial {self.index} (seed={self.seed}).")
        _withdraw(self._seat.state)

    def _leave(self, state: OwnState) -> None:
        _withdraw(state)
        if state.changed and (names := state.changed.keys() - self._stage.remarked):
            self._stage.remarked.update(names)
            print(
                f"A live trial changed {', '.join(sorted(names))}, outside the model. That is "
                "undone when a trial ends, so that every trial starts alike. To get results out, "
                "keep them in the model, and read trial.model.",
                file=sys.stderr,
            )

    def close(self) -> None:
        """Stop the processes, which runs their `finally` blocks, and free the trial's memory.

        They give back what they hold, so read `model` first. `results` stay. It raises what a
        `finally` block raises, unless the trial had failed. A second call does nothing.
        """
        if (seat := self._seat) is None:
            return
        if seat.state.is_in_force:
            raise RuntimeError("a live trial cannot be closed while it runs")
        self._seat = self._proceed = None
        try:
            seat.state.call(seat.function.close, self._failure)
        finally:
            self._leave(seat.state)
            self._stage.give_back(seat)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if self._seat is not None and not is_finalizing():
            self.close()

    def __reduce__(self) -> Any:
        raise TypeError(
            "a live trial cannot be copied or pickled. To have another in the same state, start "
            "it with the same index and seed, and give it the same answers"
        )

    def _condition(self) -> str:
        if self._failure is not None:
            return "failed"
        if self._results is not None:
            return "ended"
        if self._seat is None:
            return "closed"
        return "running" if self._proceed is None else "paused"

    def _reason(self) -> str:
        return "has failed" if self._failure is not None else f"is {self._condition()}"

    def __repr__(self) -> str:
        return f"<LiveTrial {self.index}: {self._condition()} at time {self.now:g}>"


def _withdraw(state: OwnState) -> None:
    if state.has_changes:
        with turns.lock:
            if turns.occupant is state:
                turns.vacate()
