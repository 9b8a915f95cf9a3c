"""Scales and places for the page's charts, which are plain HTML and SVG."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from cimba._engine._series import ANY_NUMBER, Floats, Range
from cimba._page.content import Figure, IntervalRow, Intervals, Plot, PlotLine, Tick, Title, Whisker
from cimba._page.wording import DAY, ClockFace, number

MOST_TICKS = 5
_CLOCK_STEPS: tuple[int, ...] = (1, 5, 15, 60, 300, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200)
_CLOCK_STEPS += (DAY, 2 * DAY, 7 * DAY, 14 * DAY, 28 * DAY)


def round_step(least: float) -> float:
    """The first of 1, 2, 5, 10, 20, ... that is as large."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(each * power for each in (1, 2, 5, 10) if each * power >= least * (1 - 1e-9))


def clock_step(least: float) -> float:
    """Likewise, in seconds: a round number of minutes, hours or days."""
    return next((x for x in _CLOCK_STEPS if x >= least), 0) or DAY * round_step(least / DAY)


class Scale(NamedTuple):
    low: float
    high: float

    @classmethod
    def around(cls, values: Iterable[float]) -> "Scale":
        """From one round number to another."""
        finite = [each for each in values if math.isfinite(each)] or [0.0]
        low, high = min(finite), max(finite)
        if high - low <= 1e-9 * abs(high):
            low, high = min(low, 0), max(high, 0) if high else 1
        step = round_step((high - low) / (MOST_TICKS - 1))
        return cls(math.floor(low / step + 1e-9) * step, math.ceil(high / step - 1e-9) * step)

    def place(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    def multiples(self, step: float, origin: float = 0.0) -> list[float]:
        first = math.ceil((self.low - origin) / step - 1e-9)
        last = math.floor((self.high - origin) / step + 1e-9)
        return [origin + step * each for each in range(first, last + 1)]

    def ticks(self, unit: str = "", steps: int = MOST_TICKS) -> list[Tick]:
        step = round_step((self.high - self.low) / steps)
        decimals = max(0, -math.floor(math.log10(step)))
        return [Tick(self.place(x), number(x, decimals) + unit) for x in self.multiples(step)]

    def time_ticks(self, clock: ClockFace) -> list[Tick]:
        if clock.unit is None or (least := (self.high - self.low) * clock.unit / MOST_TICKS) < 1:
            return self.ticks()
        step = clock_step(least)
        start = clock.date(0)
        midnight = (start.replace(hour=0, minute=0, second=0) - start).total_seconds()
        times = self.multiples(step / clock.unit, midnight / clock.unit)
        return [Tick(self.place(time), _time_label(clock, time, step)) for time in times]


def _time_label(clock: ClockFace, time: float, step: float) -> str:
    date = clock.date(time)
    if step < 60:
        return f"{date:%H:%M:%S}"
    if date.hour or date.minute:
        return f"{date:%H:%M}"
    if clock.start is None:
        return clock.moment(time).rpartition(",")[0]
    return f"{date:%b %Y}" if step >= 100 * DAY else f"{date.day} {date:%b}"


class ChartEstimate(NamedTuple):
    label: str
    mean: float
    margin: float


def intervals(
    title: Title,
    estimates: Sequence[ChartEstimate],
    shown: Callable[[float, float], Figure],
    is_share: bool = False,
    are_differences: bool = False,
    possible: Range = ANY_NUMBER,
) -> Intervals:
    """A dot and a whisker for each. The scale has 0, so that no gap looks larger than it is."""
    factor, rows = 100 if is_share else 1, []
    cut = (possible.cut(x.mean, np.nan_to_num(x.margin)) for x in estimates)
    ends = [factor * np.array([y.low, x.mean, y.high]) for x, y in zip(estimates, cut, strict=True)]
    scale = Scale.around([0, *np.ravel(ends)])
    for (label, mean, margin), own in zip(estimates, ends, strict=True):
        low, middle, high = map(scale.place, own.tolist())
        places = Whisker(low, middle, high) if np.isfinite(own).all() else None
        is_unclear = are_differences and not abs(mean) > margin
        verdict = "not clear" if is_unclear else "higher" if mean > 0 else "lower"
        verdict = "the same" if mean == margin == 0 else verdict
        rows.append(
            IntervalRow(label, shown(mean, margin), places, verdict * are_differences, is_unclear)
        )
    zero = scale.place(0) if are_differences else None
    return Intervals(title, rows, scale.ticks("%" * is_share, steps=4), zero)


class ChartLine(NamedTuple):
    label: str
    x: Floats
    y: Floats
    margin: Floats | None = None
    is_limit: bool = False
    is_shaded: bool = False  # down to 0, so that curves which cross can be told apart

    @classmethod
    def of_steps(
        cls, label: str, edges: Floats, means: Floats, is_limit: bool = False
    ) -> "ChartLine":
        return cls(label, edges.repeat(2)[1:-1], means.repeat(2), None, is_limit, not is_limit)


def plot(
    title: Title,
    curves: Sequence[ChartLine],
    across: Scale,
    x_ticks: Sequence[Tick],
    x_label: str = "",
    unit: str = "",
    possible: Range = ANY_NUMBER,
) -> Plot:
    margins = [0 if each.margin is None else np.nan_to_num(each.margin) for each in curves]
    bands: list[Any] = [possible.cut(x.y, y) for x, y in zip(curves, margins, strict=True)]
    lows, highs = [each.low for each in bands], [each.high for each in bands]
    up, lines, ranges = Scale.around([0, *np.concatenate(lows + highs).tolist()]), [], []
    for curve, low, high in zip(curves, lows, highs, strict=True):
        if not (known := np.isfinite(curve.y)).any():
            continue
        x, band = curve.x[known], ""
        if curve.margin is not None or curve.is_shaded:
            low = np.zeros(len(low)) if curve.is_shaded else low
            band = path(np.r_[x, x[::-1]], np.r_[high[known], low[known][::-1]], across, up) + "Z"
        lines.append(
            PlotLine(curve.label, path(curve.x, curve.y, across, up), band, curve.is_limit)
        )
        least, most = number(curve.y[known].min()), number(curve.y[known].max())
        ranges.append(f"{curve.label or title.text} ranges from {least} to {most}.")
    return Plot(title, lines, x_ticks, up.ticks(unit, steps=4), " ".join(ranges), x_label)


def path(x: Floats, y: Floats, across: Scale, up: Scale) -> str:
    """In a box of 100 by 100. It has a gap where a value is missing."""
    steps, pen = [], "M"
    for right, height in zip(x.tolist(), y.tolist(), strict=True):
        if math.isfinite(height):
            point = f"{across.place(right):g} {100 - up.place(height):.4g}"
            steps.append(f"M{point}h0" if pen == "M" else f"L{point}")  # h0 shows a lone point
        pen = "L" if math.isfinite(height) else "M"
    return "".join(steps)
