"""Numbers, lengths of time and lists, as a reader would say them."""

import datetime
import math
from collections.abc import Sequence
from typing import NamedTuple

from cimba._engine._series import ANY_NUMBER, SHARE, Range
from cimba._page.content import Figure

ABSENT = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"
DAY = 86_400
# Each unit's seconds, and the least length that is given in it.
_UNITS = {"days": (DAY, 3 * DAY), "h": (3600, 5400), "min": (60, 90), "s": (1, 0)}


def number(value: float, decimals: int | None = None) -> str:
    """With three significant digits, or all those before the point, unless `decimals` says."""
    if math.isnan(value):
        return ABSENT
    if math.isinf(value):
        text = "-\N{INFINITY}" if value < 0 else "\N{INFINITY}"
    elif abs(value) >= 1e15 or (0 < abs(value) < 1e-6 and (decimals is None or decimals > 8)):
        text = f"{value:.3g}"
    elif decimals is None:
        decimals = max(0, 2 - math.floor(math.log10(abs(value) or 100)))
        text = f"{value:z,.{decimals}f}"
        text = text.rstrip("0").rstrip(".") if decimals else text
    else:
        text = f"{round(value, decimals):z,.{max(decimals, 0)}f}"
    return MINUS + text[1:] if text.startswith("-") else text


def figure(
    mean: float, margin: float = math.nan, unit: str = "", ends: Range = ANY_NUMBER
) -> Figure:
    """Rounded to the margin's first digit, or to its second if the first is a 1."""
    if not math.isfinite(mean):
        return Figure(number(mean))
    if not 0 < margin < math.inf:
        return Figure(number(mean) + unit, "± 0" * bool(margin == 0))
    # A margin that is only rounding would ask for sixteen digits.
    decimals = max(0, -math.floor(math.log10(max(margin / 1.95, abs(mean) * 1e-7))))
    text = number(mean, decimals) + unit
    if ends.cuts(mean, margin):
        low, high = (number(each, decimals) for each in ends.cut(mean, margin))
        return Figure(text, f"({low} to {high})")
    return Figure(text, f"± {number(margin, decimals)}")


def percent(share: float, margin: float = math.nan, ends: Range = SHARE) -> Figure:
    return figure(100 * share, 100 * margin, "%", ends.times(100))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def quoted(name: str) -> str:
    return f"\N{LEFT DOUBLE QUOTATION MARK}{name}\N{RIGHT DOUBLE QUOTATION MARK}"


def listed(items: Sequence[str], most: int = 6) -> str:
    items = [*items[: most - 1], f"{len(items) - most + 1:,} more"] if len(items) > most else items
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


class ClockFace(NamedTuple):
    """What the model's clock counts, in seconds, and the date at which it reads 0, if known."""

    unit: float | None = None
    start: datetime.datetime | None = None

    def length(self, length: float, margin: float = math.nan) -> Figure:
        if self.unit is None or not math.isfinite(length) or length == 0:
            return figure(length, margin)
        seconds = abs(length) * self.unit
        name, size = next((n, size) for n, (size, least) in _UNITS.items() if seconds >= least)
        return figure(length * self.unit / size, margin * self.unit / size, f" {name}")

    def span(self, length: float) -> str:
        """For a sentence."""
        text = self.length(length).text
        return text if self.unit else f"{text} time unit{'s' * (text != '1')}"

    def date(self, time: float) -> datetime.datetime:
        """Without a start, time 0 is a midnight, and only the time of day means anything."""
        seconds = round(time * (self.unit or 1))
        if self.start is None:
            return datetime.datetime.min + datetime.timedelta(seconds=seconds % DAY)
        return self.start + datetime.timedelta(seconds=seconds)

    def moment(self, time: float) -> str:
        if self.unit is None:
            return f"time {time:,.10g}"
        date = self.date(time)
        if self.start is None:
            return f"day {math.floor(round(time * self.unit) / DAY) + 1:,}, {date:%H:%M}"
        return f"{date.day} {date:%b %Y, %H:%M}"
