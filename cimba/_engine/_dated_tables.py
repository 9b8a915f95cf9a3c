"""Timetables in clock times, dates and timedeltas, as they are before any unit or date is known."""

import datetime
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple

from cimba._engine._arguments import finite_number
from cimba._engine._clock_times import clock_time, days_in, week_text
from cimba._engine._dates import DAY, MOMENTS, SPANS, WEEK, Dates, datetime_of, seconds_of

TablePairs = tuple[tuple[Any, Any], ...]
_KEY = "a timetable's time"


class Seconds(NamedTuple):
    """A length of time that is not in the units of the clock."""

    length: float


class DatedTable(NamedTuple):
    # With `by_clock`, each time is the seconds into the day or week, and they ascend.
    # Otherwise it is a number of units, Seconds or a datetime.
    steps: TablePairs
    period: float | Seconds
    by_clock: bool
    holidays: tuple[datetime.datetime, ...] = ()  # their first midnights, in order
    holiday_steps: TablePairs = ()  # by the seconds into the day, from 0

    def with_values(self, convert: Callable[[Any], Any]) -> "DatedTable":
        return self._replace(
            steps=tuple((time, convert(value)) for time, value in self.steps),
            holiday_steps=tuple((time, convert(value)) for time, value in self.holiday_steps),
        )

    def usual(self, dates: Dates) -> tuple[list[tuple[float, Any]], float]:
        """The steps and the period, in seconds from time 0."""
        period = _seconds(self.period, dates)
        if self.by_clock:
            times = [time - dates.seconds_into_week() for time, _ in self.steps]
        else:
            times = [_seconds(time, dates) for time, _ in self.steps]
            if period != math.inf:
                self._check_within(times, period)
        times = times if period == math.inf else [time % period for time in times]
        if len(set(times)) < len(times):
            raise ValueError("a timetable has two entries for the same time")
        return sorted(zip(times, (value for _, value in self.steps), strict=True)), period

    def exceptions(self, dates: Dates) -> Iterator[tuple[float, Any]]:
        """The holidays' steps in seconds from time 0, with None where the usual ones resume."""
        starts = [dates.seconds_to(each, "a holiday") for each in self.holidays]
        for start, following in pairwise([*starts, math.inf]):
            yield from ((start + time, value) for time, value in self.holiday_steps)
            if following > start + 1.5 * DAY:
                yield start + DAY, None

    def _check_within(self, times: list[float], period: float) -> None:
        if any(isinstance(time, datetime.datetime) for time, _ in self.steps):
            if max(times) - min(times) >= period:
                raise ValueError("a timetable's dates must be within one period of the first")
        elif min(times) < 0 or max(times) >= period:
            raise ValueError("a timetable's times must be from 0 to below its period")


def is_dated(time: Any) -> bool:
    return isinstance(time, (str, datetime.time, *SPANS, *MOMENTS))


def dated_table(pairs: list[Any], period: Any, holidays: Any, on_holidays: Any) -> DatedTable:
    keys = [_key(time) for time, _ in pairs]
    by_clock = [isinstance(each, str | datetime.time) for each in keys]
    if not pairs:
        raise ValueError("a timetable needs times that rise, not []")
    if all(by_clock):
        steps, length = _clock_steps(pairs)
        if period is not None and _period(period) not in (Seconds(length), Seconds(WEEK)):
            raise ValueError(f"clock times repeat daily or weekly, so leave out period={period!r}")
        table = DatedTable(steps, Seconds(length), True)
    elif any(by_clock):
        clock_time(keys[by_clock.index(True)])
        raise ValueError(
            f"a timetable cannot mix a clock time, {keys[by_clock.index(True)]!r}, with "
            f"{pairs[by_clock.index(False)][0]!r}; give days that differ as holidays="
        )
    else:
        steps = tuple(zip(keys, (value for _, value in pairs), strict=True))
        table = DatedTable(steps, _period(period), False)
    if holidays is None:
        if on_holidays is not None:
            raise TypeError("on_holidays= needs the dates, as holidays=")
        return table
    return table._replace(
        holidays=_holidays(holidays), holiday_steps=_holiday_steps(table, on_holidays)
    )


def _seconds(time: Any, dates: Dates) -> float:
    if isinstance(time, datetime.datetime):
        return dates.seconds_to(time, _KEY)
    return time.length if isinstance(time, Seconds) else float(time * dates.unit)


def _from_text(value: Any) -> Any:
    """Only the year may come first, since "01-02-2027" means two things."""
    if not (isinstance(value, str) and re.match(r"\s*\d{4}-\d\d-\d\d", value)):
        return value
    try:
        return datetime.datetime.fromisoformat(value.strip())
    except ValueError as error:
        raise ValueError(f"cannot read the date {value!r}: {error}") from None


def _key(time: Any) -> Any:
    time = _from_text(time)
    if isinstance(time, MOMENTS):
        return datetime_of(time, _KEY)
    if isinstance(time, SPANS):
        return Seconds(seconds_of(time, _KEY))
    return time if isinstance(time, str | datetime.time) else finite_number(time, _KEY)


def _period(period: Any) -> float | Seconds:
    if period is None or (isinstance(period, float) and period == math.inf):
        return math.inf
    is_span = isinstance(period, SPANS)
    length = seconds_of(period, "period") if is_span else finite_number(period, "period")
    if length <= 0:
        raise ValueError(f"period must be above zero, not {period!r}")
    return Seconds(length) if is_span else length


def _clock_steps(pairs: Iterable[tuple[Any, Any]]) -> tuple[TablePairs, int]:
    entries = [(clock_time(key), key, value) for key, value in pairs]
    is_weekly = any(time.days for time, _, _ in entries)
    period = WEEK if is_weekly else DAY
    steps: dict[float, tuple[Any, Any]] = {}
    for time, key, value in entries:
        for day in time.days or range(period // DAY):
            seconds = (day * DAY + time.seconds) % period
            other, its_value = steps.setdefault(seconds, (key, value))
            if its_value is not value and its_value != value:
                raise ValueError(
                    f"a timetable has two values for {week_text(seconds, is_weekly)}, from "
                    f"{other!r} and {key!r}"
                )
    return tuple((seconds, steps[seconds][1]) for seconds in sorted(steps)), period


def _holidays(given: Any) -> tuple[datetime.datetime, ...]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise TypeError(f"holidays must be a list of dates, not {given!r}")
    if hasattr(given, "years") and not given.years:  # the `holidays` package fills in on demand
        raise ValueError("the holidays are for no year yet; make them with years=")
    days = {datetime_of(_from_text(each), "a holiday") for each in given}
    for day in days:
        if day.time() != datetime.time():
            raise ValueError(f"a holiday is a whole day, so it cannot start at {day}")
    return tuple(sorted(days))


def _holiday_steps(table: DatedTable, rule: Any) -> TablePairs:
    is_weekly = table.by_clock and table.period == Seconds(WEEK)
    if rule is None or isinstance(rule, str):
        if not is_weekly:
            raise ValueError(
                "this timetable names no days of the week, so say what holds on holidays, as in "
                'on_holidays=0 or on_holidays={"10:00": 1, "16:00": 0}'
            )
        days = days_in("Sun" if rule is None else rule)
        if len(days) != 1:
            raise ValueError(f'on_holidays must name one day, such as "Sat", not {rule!r}')
        return _day_of(table.steps, days[0])
    if isinstance(rule, Real):
        return ((0, rule),)
    if isinstance(rule, Mapping) and rule and all(isinstance(x, str | datetime.time) for x in rule):
        steps, period = _clock_steps(rule.items())
        if period == DAY:
            return _day_of(steps, 0)
    raise TypeError(
        'on_holidays must be a day such as "Sat", a number, or a dict of times of day such as '
        f'{{"10:00": 1, "16:00": 0}}, not {rule!r}'
    )


def _day_of(steps: TablePairs, day: int) -> TablePairs:
    """The steps of one day of a repeating table, starting with what holds at its midnight."""
    start = day * DAY
    opening = [value for time, value in steps if time <= start] or [steps[-1][1]]
    later = [(time - start, value) for time, value in steps if start < time < start + DAY]
    return (0, opening[-1]), *later
