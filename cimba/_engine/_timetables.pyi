"""Timetables of capacities and of arrival rates."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self, final

from typing_extensions import disjoint_base

from cimba._engine._dated_tables import DatedTable, TablePairs
from cimba._engine._dates import Dates, Duration, Moment
from cimba._engine._equipment import Upkeep
from cimba._engine._series import Floats
from cimba.inputs import FittedProfile
from cimba.random import Stream

def steps_of(
    table: object, period: Duration | None, holidays: object = None, on_holidays: object = None
) -> tuple[TablePairs | DatedTable, float]: ...
def checked_value(value: object) -> float: ...
def placed(table: DatedTable) -> Placed: ...
def place(table: DatedTable, dates: Dates) -> Placed: ...
def first(pair: tuple[float, Any]) -> float: ...

@disjoint_base
class Timetable:
    def __new__(
        cls,
        table: Mapping[Any, float] | Iterable[tuple[Any, float]],
        period: Duration | None = None,
        *,
        holidays: Iterable[Any] | None = None,
        on_holidays: float | str | Mapping[Any, float] | None = None,
    ) -> Self: ...
    def _placed(self) -> Placed | None: ...
    @property
    def period(self) -> float:
        """The time after which it repeats, or infinity if it does not."""
    def value_at(self, time: Moment) -> float:
        """Return the rate at `time`."""
    def peak(self) -> float:
        """Return the highest rate."""
    def changes(self, after: Moment) -> Iterator[tuple[float, float]]:
        """Yield `(time, rate)` for each step that starts later than `after`.

        If the profile repeats, this never ends.
        """

@final
class Swings:
    def __new__(
        cls, steps: int, daily: float, passing: float, persistence: float, tag: int
    ) -> Self: ...
    def of_days(self, seed: int, days: int) -> Floats: ...

@disjoint_base
class RateProfile(Timetable):
    """Poisson arrivals whose rate steps through `{time: rate}`, and repeats with a `period`.

    Times may be clock times such as "Mon-Fri 09:00", dates or timedeltas. Rates are then for one
    `time_unit` of the experiment. `holidays` and `on_holidays` are as in `sim.shifts`.

    Without a `period`, the rate is 0 before the first time, and the last rate lasts for good.
    Raises ValueError for a negative rate, or for times that do not rise or lie outside the period.

    ```python
    CALLS = sim.RateProfile({0: 0, 8: 6.0, 18: 0}, period=24)


    class Switchboard(sim.Model):
        @sim.process
        def calls(self):
            while True:
                yield sim.hold(CALLS.gap())
                assert 8 <= sim.now() % 24 < 18


    assert Switchboard().experiment(duration=24 * 7).run() == 0
    ```
    """
    @staticmethod
    def from_timestamps(times: Any, *, period: Any, step: Any, **options: Any) -> FittedProfile:
        """The profile of the arrivals at `times`, with a rate for each `step` of the `period`.

        `cimba.inputs.FittedProfile` has the options, and is what this returns.
        """
    def _swing(self, swings: Swings | None) -> None: ...
    def _follow(self) -> None: ...
    def _current(self) -> RateProfile | None: ...
    def gap(self, scale: float = 1.0, stream: Stream | None = None) -> float:
        """Draw the time from now to the next arrival, with every rate multiplied by `scale`.

        It uses one draw from `stream`, or else from the trial's main stream. It is infinite if
        there will be no arrival. Raises SimulationError outside a trial.
        """

@final
class Placed:
    def __new__(
        cls,
        usual: RateProfile,
        origin: float,
        pace: float,
        gain: float,
        exceptions: Iterable[tuple[float, float | None]] = (),
    ) -> Self: ...
    @property
    def period(self) -> float: ...
    def value_at(self, time: Moment) -> float: ...
    def peak(self) -> float: ...
    def changes(self, after: Moment) -> Iterator[tuple[float, float]]: ...

@final
class Background(Upkeep):
    def __new__(
        cls,
        entity: Any,
        role: str,
        function: Callable[[Background], object],
        awaited: Callable[[], bool],
    ) -> Self: ...
    def cancel(self) -> None: ...
    def schedule(self, delay: float) -> None: ...
    def schedule_at(self, time: float) -> None: ...
