"""An experiment's unit and date: reading them, and making them those of its trials."""

import datetime
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cimba._engine import _dates
from cimba._engine._arguments import finite_number
from cimba._engine._dates import (
    Dates,
    Moment,
    datetime_of,
    is_temporal,
    required,
    seconds_of,
    settled,
    unit_of,
)
from cimba._engine._processes import now
from cimba._engine._samplers import new_epoch


def date(time: Moment | None = None) -> datetime.datetime:
    """Return the date now, or at the clock's reading `time`, as a datetime.

    Raises TypeError unless the experiment has a `time_unit`, and a date as its `start_time`.
    """
    dates = required("sim.date() counts from a date given as start_time=")
    start = dates.start_for("sim.date() counts from the date at which the trial started")
    reading = now() if time is None else finite_number(time, "time")
    try:
        return start + datetime.timedelta(seconds=settled(reading * dates.unit))
    except OverflowError:
        raise OverflowError(f"the time {reading:g} is not within the years 1 to 9999") from None


def read_start(start_time: Any, time_unit: Any) -> tuple[float, Dates | None]:
    """The clock's first reading, and what it counts from the arguments of `experiment()`."""
    unit = None if time_unit is None else unit_of(time_unit, "time_unit")
    if not is_temporal(start_time):
        return finite_number(start_time, "start_time"), None if unit is None else Dates(unit)
    start = datetime_of(start_time, "start_time")
    if unit is None:
        raise _no_unit("start_time is a date")
    return 0.0, Dates(unit, start)


def read_length(value: Any, name: str, dates: Dates | None) -> float:
    if is_temporal(value):
        seconds = seconds_of(value, name)
        if dates is None:
            raise _no_unit(f"{name} is a timedelta")
        if seconds < 0:
            raise ValueError(f"{name} must be at least 0, not {value!r}")
        return seconds / dates.unit
    return finite_number(value, name, 0)


def _no_unit(cause: str) -> TypeError:
    return TypeError(
        f'{cause}, so say what the clock counts, as in time_unit="min". If the model has a '
        "parameter of that name, rename it first"
    )


def switch_to(dates: Dates | None) -> Dates | None:
    """Returns those that were in force."""
    outer = _dates.current
    if dates is not outer:
        _dates.current = dates
        new_epoch()  # so that each RateProfile is placed on the clock afresh
    return outer


@contextmanager
def counting(dates: Dates | None) -> Iterator[None]:
    outer = switch_to(dates)
    try:
        yield
    finally:
        switch_to(outer)
