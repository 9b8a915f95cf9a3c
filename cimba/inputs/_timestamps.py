"""Reads timestamps onto a model's clock, and counts them by step."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from cimba._engine._arguments import finite_number
from cimba._engine._dates import unit_of
from cimba._engine._series import Floats
from cimba._experiment.design import is_sweep
from cimba.inputs._arrivals import Arrivals
from cimba.inputs._data import TimeUnit, column, numbers, paired, seconds_in

MOST_STEPS = 20_000_000
_SLACK = 1e-6  # of a step: a timestamp on its edge may come out just before it
_A_MONDAY = np.datetime64("2001-01-01")


class DataClock:
    """For dates, time 0 is the midnight that starts the week of the first, a Monday."""

    def __init__(self, times: Any, unit: TimeUnit):
        array = column(times, "times")
        self._unit, self._zone = unit, _zone_of(times)
        if isinstance(array[0], str):
            raise TypeError(
                f"times has text, such as {array[0]!r}; read it with pandas.to_datetime"
            )
        self.origin: Any = None
        if array.dtype.kind == "M":
            seconds_in(unit, "times holds dates")
            week = np.timedelta64(7, "D")
            self.origin = (
                _A_MONDAY + (array.min().astype("datetime64[D]") - _A_MONDAY) // week * week
            )
        self.times = self._read(array, "times")

    def _read(self, array: Any, what: str) -> Floats:
        if (array.dtype.kind == "M") != (self.origin is not None):
            raise TypeError(f"{what} and times must both be dates, or neither")
        return numbers(array if self.origin is None else array - self.origin, what, self._unit)

    def moment(self, value: Any, what: str) -> float:
        if isinstance(value, str) and self.origin is not None:
            value = np.datetime64(value)
        elif getattr(value, "tzinfo", None) and self._zone:
            value = value.astimezone(self._zone)
        return float(self._read(column([value], what), what)[0])

    def span(self, value: Any, what: str) -> float:
        if not isinstance(value, Real) or isinstance(value, np.timedelta64):
            return unit_of(value, what) / seconds_in(self._unit, f"{what} is a span of time")
        if finite_number(value, what) <= 0:
            raise ValueError(f"{what} must be above zero, not {value!r}")
        return float(value)

    def seconds(self) -> float | None:
        return None if self._unit is None else unit_of(self._unit, "unit")

    def day(self) -> float | None:
        return None if self._unit is None else self.span("day", "day")

    def text(self, time: float) -> str:
        if self.origin is None:
            return f"{time:g}"
        seconds = np.timedelta64(round(time * unit_of(self._unit, "unit")), "s")
        return str(self.origin + seconds).replace("T", " ").removesuffix(":00")


def _zone_of(times: Any) -> Any:
    first = times[0] if isinstance(times, list | tuple) else None
    return getattr(getattr(times, "dtype", None), "tz", getattr(first, "tzinfo", None))


def times_into(whole: float, part: float) -> int:
    """How many times the part goes into the whole, or 0 if something is left."""
    return round(whole / part) if math.isclose(whole / part, round(whole / part)) else 0


class PeriodSteps:
    """The steps of the periods that the data spans. Steps are numbered from the first of these."""

    def __init__(self, clock: DataClock, period: Any, step: Any, day: Any):
        self.clock, self.period = clock, clock.span(period, "period")
        if not (steps := times_into(self.period, clock.span(step, "step"))):
            raise ValueError(
                f"step must go evenly into period, and {step!r} does not into {period!r}"
            )
        self.step = self.period / steps
        self.day = (clock.day() or self.period) if day is None else clock.span(day, "day")
        if not (times_into(self.period, self.day) and times_into(self.day, self.step)):
            if day is not None:
                raise ValueError("day must be a whole number of steps, and period of days")
            self.day = self.period
        self.shape = times_into(self.period, self.day), times_into(self.day, self.step)
        self.first = 0  # the number, from time 0, of the first step

    def counted(self, weights: Floats, start: Any, end: Any, exclude: Iterable[Any]) -> Arrivals:
        clock, steps = self.clock, math.prod(self.shape)
        places = clock.times / self.step + _SLACK
        low = np.floor(places.min()) if start is None else clock.moment(start, "start") / self.step
        high = np.floor(places.max()) + 1 if end is None else clock.moment(end, "end") / self.step
        self.first = math.floor(low / steps + _SLACK) * steps
        size = math.ceil((high - self.first) / steps) * steps
        if size > MOST_STEPS:
            since, until = clock.text(low * self.step), clock.text(high * self.step)
            raise ValueError(
                f"the times run from {since} to {until}, which is {size:,} steps; is one of them "
                "wrong, or step in another unit?"
            )
        edges = self.first + np.arange(max(size, 0) + 1.0)
        watched, is_kept = np.zeros(len(edges) - 1), np.zeros(len(places), bool)
        for part in _without((low, high), map(self._excluded, exclude)):
            watched += np.diff(np.clip(edges, *part))
            is_kept |= (part[0] <= places) & (places < part[1])
        cells = np.floor(places[is_kept]).astype(np.int64) - self.first
        counts = np.bincount(cells, weights[is_kept], len(watched)).astype(np.float64)
        counts = counts.reshape(-1, *self.shape)
        if not counts.any():
            raise ValueError("there are no arrivals from start to end, but for those excluded")
        return Arrivals(counts, np.where(watched > _SLACK, watched, 0).reshape(counts.shape))

    def _excluded(self, item: Any) -> tuple[float, float]:
        if is_sweep(item):
            since, until = (self.clock.moment(each, "exclude") for each in item)
            if since > until:
                raise ValueError(f"a pair in exclude must be in order, and {item!r} is not")
        else:
            day = self.clock.day() or self.day
            since = math.floor(self.clock.moment(item, "exclude") / day + _SLACK) * day
            until = since + day
        return since / self.step, until / self.step

    def weights(self, counts: Any, times: Any) -> Floats:
        moments = self.clock.times
        if counts is None:
            return np.ones(len(moments))
        weights = numbers(paired(counts, "counts", times, len(moments)), "counts")
        if (weights < 0).any() or (weights % 1).any():
            raise ValueError("counts must be whole numbers from 0 up")
        spacing = np.diff(np.unique(moments)).min(initial=math.inf)
        # With few counts to a step, steps that got one more than others would seem busier.
        if 0 < (ratio := self.step / spacing) < 20 and abs(ratio - round(ratio)) > 1e-4 * ratio:
            raise ValueError(f"the counts are {spacing:g} apart, so step cannot be {self.step:g}")
        return weights


def _without(
    whole: tuple[float, float], gaps: Iterable[tuple[float, float]]
) -> list[tuple[float, float]]:
    (low, high), parts = whole, []
    for since, until in [*sorted(gaps), (high, high)]:
        if low < min(since, high):
            parts.append((low, min(since, high)))
        low = max(low, until)
    return parts
