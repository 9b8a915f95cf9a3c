"""What a trial's clock counts and the date at which it reads 0, to convert to and from dates."""

import datetime
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Duration: TypeAlias = float | datetime.timedelta | np.timedelta64
Moment: TypeAlias = float | datetime.date | np.datetime64

SPANS = (datetime.timedelta, np.timedelta64)
MOMENTS = (datetime.date, np.datetime64)
TEMPORAL = (*SPANS, *MOMENTS)
INTEGER_TYPES = frozenset((int, *(np.dtype(code).type for code in np.typecodes["AllInteger"])))
REAL_TYPES = frozenset((float, *(np.dtype(code).type for code in np.typecodes["Float"])))
NUMBERS = INTEGER_TYPES | REAL_TYPES | {bool, np.bool_}  # they are spared is_temporal()
DAY, WEEK = 86_400, 604_800

_SECOND = datetime.timedelta(seconds=1)
_UNITS = {
    **dict.fromkeys(("ms", "millisecond", "milliseconds"), 0.001),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), DAY),
    **dict.fromkeys(("w", "week", "weeks"), WEEK),
}


class Dates(NamedTuple):
    unit: float  # in seconds
    start: datetime.datetime | None = None  # without one, time 0 is a Monday's midnight

    def start_for(self, need: str) -> datetime.datetime:
        if self.start is None:
            raise TypeError(f"{need}, so give experiment() a date as start_time=")
        return self.start

    def seconds_to(self, moment: Any, name: str) -> float:
        return (datetime_of(moment, name) - self.start_for(f"{name} is a date")) / _SECOND

    def seconds_into_week(self) -> float:
        """At time 0, since Monday's midnight."""
        since = (self.start or datetime.datetime.min) - datetime.datetime.min  # that was a Monday
        return since % (WEEK * _SECOND) / _SECOND


# For a model's `__init__` as it runs before there is an experiment. Trials run it again.
PROVISIONAL = Dates(60.0, datetime.datetime(1900, 1, 1))
current: Dates | None = None  # the running trial's


def required(need: str) -> Dates:
    if current is None:
        raise TypeError(
            f"{need}, so it can be used only in a trial of an experiment that says what its clock "
            'counts, as in experiment(time_unit="min")'
        )
    return current


def is_temporal(value: Any) -> bool:
    is_array = isinstance(value, np.ndarray)
    return value.dtype.kind in "mM" if is_array else isinstance(value, TEMPORAL)


def length_of(span: Any, name: str) -> float:
    """A timedelta in the units of the running trial's clock."""
    return seconds_of(span, name) / required(f"{name} is a timedelta").unit


def time_of(moment: Any, name: str) -> float:
    """A date as a reading of the running trial's clock."""
    moment = datetime_of(moment, name)
    dates = required(f"{name} is a date")
    return dates.seconds_to(moment, name) / dates.unit


def settled(seconds: Any) -> Any:
    """Of a number or an array. Summed delays drift by rounding, and 09:00 must not become 08:59."""
    drift = seconds - (seconds + 30) // 60 * 60
    return seconds - drift * (abs(drift) <= 1e-10 * abs(seconds))


def not_a_number(value: Any, name: str) -> TypeError:
    what = "length of time" if isinstance(_scalar(value), SPANS) else "date"
    return TypeError(f"{name} must be a number, not the {what} {value!r}")


def seconds_of(span: Any, name: str) -> float:
    span = _present(span, name)
    if isinstance(span, datetime.timedelta):
        return span / _SECOND
    if not isinstance(span, np.timedelta64):
        advice = "; subtract a date, such as sim.date(), from it" * isinstance(span, MOMENTS)
        raise TypeError(f"{name} must be a length of time, not {span!r}{advice}")
    if np.datetime_data(span.dtype)[0] in ("Y", "M", "generic"):
        raise ValueError(f"{name} must have a unit of fixed length, and {span!r} does not")
    return float(span / np.timedelta64(1, "s"))


def datetime_of(moment: Any, name: str) -> datetime.datetime:
    """Python's own, to the microsecond. A date stands for the midnight that starts it."""
    if type(moment) is datetime.date:  # each trial may read a long list of holidays for each unit
        return datetime.datetime(moment.year, moment.month, moment.day)
    moment = _present(moment, name)
    if isinstance(moment, np.datetime64):
        moment = moment.astype("datetime64[us]").item()
    if not isinstance(moment, datetime.date):
        advice = "; add it to a date, such as sim.date()" * isinstance(moment, SPANS)
        raise TypeError(f"{name} must be a date, not {moment!r}{advice}")
    if not isinstance(moment, datetime.datetime):
        return datetime.datetime.combine(moment, datetime.time())
    refuse_zone(moment, name)
    return datetime.datetime.combine(moment.date(), moment.time())


def refuse_zone(moment: datetime.datetime | datetime.time, name: str) -> None:
    if moment.tzinfo is not None:
        raise ValueError(
            f"{name} has the time zone {moment.tzinfo}, but the clock follows no zone and no "
            "daylight saving. Give the local time, as with .replace(tzinfo=None)"
        )


def unit_of(unit: Any, name: str) -> float:
    """The seconds in a timedelta, or in text such as "hours" or "15min"."""
    if isinstance(unit, str):
        word = unit.lstrip("0123456789. ")
        # To pandas, "MS" is the start of a month.
        if word == "MS" or word.lower() not in _UNITS:
            raise ValueError(
                f'{name} must be such as "seconds", "15min", "hours", "1D" or "week", not {unit!r}'
            )
        seconds = float(unit.removesuffix(word) or 1) * _UNITS[word.lower()]
    elif isinstance(unit, SPANS):
        seconds = seconds_of(unit, name)
    else:
        raise TypeError(f'{name} must be a timedelta or text such as "hours", not {unit!r}')
    if not seconds > 0:
        raise ValueError(f"{name} must be above zero, not {unit!r}")
    return seconds


def _scalar(value: Any) -> Any:
    return value[()] if isinstance(value, np.ndarray) else value


def _present(value: Any, name: str) -> Any:
    value = _scalar(value)
    if isinstance(value, TEMPORAL) and value != value:
        raise ValueError(f"{name} is missing: it is {value!r}")
    return value
