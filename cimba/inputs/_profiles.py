"""A RateProfile that is estimated from timestamps."""

import datetime
import html
import math
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from cimba._engine import _dates
from cimba._engine._dates import Moment, datetime_of
from cimba._engine._evidence import Estimate, Evidence, evidence_of
from cimba._engine._series import Floats
from cimba._engine._timetables import Placed, RateProfile, Swings
from cimba._experiment.design import is_sweep
from cimba.inputs._arrivals import LEVEL, Arrivals, Variation
from cimba.inputs._checks import notes_on_order
from cimba.inputs._data import TimeUnit, title_of
from cimba.inputs._timestamps import DataClock, PeriodSteps


class ProfileData(NamedTuple):
    """All that a profile is made from."""

    counts: Floats  # as Arrivals has them
    watched: Floats
    period: float
    varies: bool  # from day to day, if the data does
    evidence: Evidence
    remarks: tuple[str, ...]  # on how the data was read
    unit: float | None = None  # in seconds
    origin: datetime.datetime | None = None  # its time 0, if the data had dates

    def swings(self, variation: Variation | None) -> Swings | None:
        return variation and Swings(self.counts.shape[-1], *variation, self.evidence.key)


class FittedProfile(RateProfile):
    """The rate of arrivals in each `step` of a `period`. Print it for what was found.

    `times` are numbers, timedeltas or datetimes. The last two need the `unit` of the model's
    clock, such as "hours". Datetimes are read on their local clock, and time 0 is a Monday's
    midnight. `period`, `step` and `day` are numbers of units, timedeltas, or text such as "15min".
    `counts` says how many arrived at each time, if the data has been counted already.
    In an experiment with a `time_unit`, it is converted to that and aligned to `start_time`.

    Rates are for the time that was watched: from `start` to `end`, by default the steps of the
    first and last arrival, but for the days and the `(start, end)` pairs in `exclude`. With
    `skip_closed`, a lull that chance cannot explain is left out too.

    If days differ more than chance allows, and `vary` is true, each simulated day has a random
    level, and a drift within it, that give the data's dispersion. A `day` is 24 hours if there is
    a unit, and else the period. `value_at`, `peak` and `changes` tell of the mean rates.
    """

    __slots__ = ("_arrivals", "_estimate", "_record")
    _arrivals: Arrivals
    _estimate: Estimate
    _record: ProfileData

    def __new__(
        cls,
        times: Any,
        *,
        period: Any,
        step: Any,
        unit: TimeUnit = None,
        counts: Any = None,
        start: Any = None,
        end: Any = None,
        exclude: Iterable[Any] = (),
        skip_closed: bool = True,
        day: Any = None,
        vary: bool = True,
    ) -> Self:
        if not is_sweep(exclude):
            raise TypeError(
                f"exclude must be a list of days or (start, end) pairs, not {exclude!r}"
            )
        clock = DataClock(times, unit)
        layout = PeriodSteps(clock, period, step, day)
        arrivals = layout.counted(layout.weights(counts, times), start, end, exclude)
        closed = arrivals.closed() & skip_closed
        watched, size = arrivals.watched * ~closed, int(arrivals.counts.sum())
        evidence = evidence_of([arrivals.counts, watched], size, title_of(times) or "arrivals")
        remarks = tuple(_remarks(layout, Arrivals(arrivals.counts, watched), closed))
        record = ProfileData(arrivals.counts, watched, layout.period, vary, evidence, remarks)
        origin = None if clock.origin is None else datetime_of(clock.origin, "times")
        return cls._of(record._replace(unit=clock.seconds(), origin=origin))

    @classmethod
    def _of(cls, record: ProfileData) -> Self:
        arrivals = Arrivals(record.counts, record.watched)
        self = RateProfile.__new__(cls, _table(arrivals, record.period), record.period)
        swings = record.swings(arrivals.variation())

        def refit(generator: np.random.Generator) -> RateProfile:
            """Days are simulated, since a resample of a few weeks would vary too little."""
            means = arrivals.expected
            if swings is not None:
                days = swings.of_days(int(generator.integers(2**63)), math.prod(means.shape[:2]))
                means = means * days.reshape(means.shape)
            other = Arrivals(generator.poisson(means).astype(np.float64), record.watched)
            profile = RateProfile(_table(other, record.period), record.period)
            profile._swing(record.swings(other.variation()) if record.varies else None)
            return profile

        self._record, self._arrivals = record, arrivals
        self._estimate = Estimate(record.evidence, None, refit)
        self._swing(swings if record.varies else None)
        self._follow()
        return self

    @property
    def dispersion(self) -> float:
        """The variance of a step's count over its mean, in the data. A Poisson process has 1."""
        return self._arrivals.by_step.ratio

    @property
    def p_value(self) -> float:
        """The p-value of the test that days differ only by chance; NaN for one period of data."""
        return self._arrivals.by_day.p_value()

    @property
    def notes(self) -> list[str]:
        """How the data was read, and how it compares with a Poisson process."""
        return [*self._record.remarks, *_findings(self._arrivals, self._record.varies)]

    def value_at(self, time: Moment) -> float:
        """Return the mean rate at `time`, without any one simulated day's random level."""
        return RateProfile.value_at(self._in_force(), time)

    def peak(self) -> float:
        """Return the highest of the mean rates. A busy simulated day can exceed it."""
        return RateProfile.peak(self._in_force())

    def changes(self, after: Moment) -> Iterator[tuple[float, float]]:
        """Yield `(time, mean rate)` for each step that starts later than `after`, without end."""
        return RateProfile.changes(self._in_force(), after)

    def _in_force(self) -> RateProfile:
        return self if self._placed() else self._current() or self

    def _placed(self) -> Placed | None:
        dates, record = _dates.current, self._record
        if dates is None or record.unit is None:
            return None
        seconds = 0.0
        if dates.start is not None and record.origin is not None:
            seconds = (dates.start - record.origin).total_seconds() % (record.period * record.unit)
        pace = dates.unit / record.unit
        return Placed(self._current() or self, seconds / record.unit, pace, pace)

    def _current(self) -> RateProfile | None:
        current: RateProfile | None = self._estimate.current()
        return current

    @property
    def __name__(self) -> str:
        """As tables and plots show it."""
        return f"{self._arrivals.means.sum():.6g} arrivals in {self._record.period:g}"

    def __repr__(self) -> str:
        return f"<RateProfile: {self.__name__}>"

    def __str__(self) -> str:
        return "\n".join([repr(self), *(textwrap.fill(each, 100) for each in self.notes)])

    def _repr_html_(self) -> str:
        return "".join(f"<p>{html.escape(each)}</p>" for each in (repr(self), *self.notes))

    def __reduce__(self) -> Any:
        return FittedProfile._of, (self._record,)

    def _cimba_essence(self) -> list[Any]:
        return [
            self._record.evidence.key,
            self._record.period,
            self._record.counts.shape,
            self._record.varies,
            self._record.unit,
            self._record.origin,
        ]


def _table(arrivals: Arrivals, period: float) -> list[tuple[float, float]]:
    means = arrivals.means.ravel().tolist()
    return [(i * period / len(means), x * len(means) / period) for i, x in enumerate(means)]


def _remarks(layout: PeriodSteps, arrivals: Arrivals, closed: Any) -> Iterator[str]:
    clock, days = layout.clock, np.count_nonzero(arrivals.expected.any(axis=-1))
    zero = "" if clock.origin is None else f" Time 0 is the start of a Monday, like {clock.origin}."
    yield f"Steps last {layout.step:.4g} and days {layout.day:g}. Open days: {days}.{zero}"
    if closed.any():
        closed_days = np.flatnonzero(closed.any(axis=-1))
        firsts = closed_days * layout.shape[1] + closed.argmax(axis=-1).ravel()[closed_days]
        shown = ", ".join(clock.text((layout.first + x) * layout.step) for x in firsts[:3].tolist())
        yield (
            f"{len(firsts)} days have a lull that is left out as a closure, from {shown}"
            f"{' and so on' * (len(firsts) > 3)}. skip_closed=False keeps them."
        )
    if unseen := np.count_nonzero(~arrivals.watched.any(axis=0)):
        yield f"{unseen} steps of the period were never watched, and have a rate of 0."


def _findings(arrivals: Arrivals, varies: bool) -> Iterator[str]:
    by_day, by_step = arrivals.by_day, arrivals.by_step
    if not by_day.freedom:
        yield "One period is too little to tell whether days differ."
        return
    chance = f"p = {by_day.p_value():.2g}" if by_day.p_value() >= 1e-4 else "p < 0.0001"
    figures = (
        f"the variance of a day's count is {by_day.ratio:.3g} times its mean "
        f"({chance}), and of a step's {by_step.ratio:.3g} times"
    )
    if arrivals.variation():
        outcome = "Simulated days vary as much" if varies else "With vary=False, that is left out"
        yield f"Days differ more than chance allows: {figures}. {outcome}."
    elif by_step.p_value() > 1 - LEVEL / 50:
        yield f"Arrivals are more regular than these random ones, as if by a schedule: {figures}."
    else:
        yield f"Days differ no more than chance allows: {figures}."
    counts, expected = (each.sum(axis=-1).ravel() for each in (arrivals.counts, arrivals.expected))
    levels = counts[expected > 0] / expected[expected > 0]
    if by_day.p_value() <= LEVEL and notes_on_order(levels, np.zeros(len(levels), bool)):
        yield (
            "Busy days follow a pattern, such as a season or a longer period, and simulated days "
            "do not. Consider a profile for each season."
        )
