"""Reads times of the day or week as people write them, such as "Mon-Fri 9:00"."""

import datetime
import re
from functools import lru_cache
from typing import NamedTuple

from cimba._engine._dates import refuse_zone

_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_GROUPS = {
    **dict.fromkeys(("weekday", "weekdays"), range(5)),
    **dict.fromkeys(("weekend", "weekends"), range(5, 7)),
    **dict.fromkeys(("daily", "every day"), range(7)),
}
_DASH = r"\s*(?:[-\u2010-\u2015\u2212]|\bto\b)\s*"
_KEY = re.compile(
    r"(?P<days>\D*?)[\s,:]*(?:\bat\s+)?"
    r"(?P<hour>\d\d?)(?::(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?)?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?"
)


class ClockTime(NamedTuple):
    days: tuple[int, ...] | None  # Monday is 0; None if it names none
    seconds: float  # since midnight; "24:00" is a whole day


@lru_cache(maxsize=1024)
def clock_time(key: str | datetime.time) -> ClockTime:
    if isinstance(key, datetime.time):
        refuse_zone(key, "a timetable's time")
        return ClockTime(
            None, key.hour * 3600 + key.minute * 60 + key.second + key.microsecond / 1e6
        )
    text = re.sub(r"\b(12 ?)?noon$", "12:00", key.strip().lower())
    text = "00:00" if text == "midnight" else text  # with a day, it could be either end of that
    if not (found := _KEY.fullmatch(text)) or not (found["minute"] or found["half"]):
        raise _unreadable(key, text)
    hour, days = int(found["hour"]), days_in(found["days"])
    if found["half"]:
        if not 1 <= hour <= 12:
            raise _unreadable(key, text)
        hour = hour % 12 + 12 * (found["half"] == "p")
    seconds = hour * 3600 + int(found["minute"] or 0) * 60 + int(found["second"] or 0)
    if seconds > 24 * 3600 or (found["days"] and not days):
        raise _unreadable(key, text)
    return ClockTime(days or None, seconds)


def days_in(text: str) -> tuple[int, ...]:
    """Of such as "Mon-Wed,Sat". There are none if any part cannot be read."""
    days: list[int] = []
    for part in re.split(r"\s*(?:,\s*and\b|[,/&+]|\band\b)\s*", text.strip().lower()):
        ends = [_day(each) for each in re.split(_DASH, part)]
        if part in _GROUPS:
            days += _GROUPS[part]
        elif len(ends) > 2 or -1 in ends:
            return ()
        else:
            days += [(ends[0] + i) % 7 for i in range((ends[-1] - ends[0]) % 7 + 1)]
    return tuple(dict.fromkeys(days))


def week_text(seconds: float, has_day: bool) -> str:
    moment = datetime.datetime.min + datetime.timedelta(seconds=seconds)
    return f"{_NAMES[moment.weekday()][:3].title()} " * has_day + f"{moment:%H:%M}"


def _day(word: str) -> int:
    word = word.removesuffix(".").removesuffix("s") if len(word) > 3 else word
    return next((i for i, x in enumerate(_NAMES) if len(word) > 1 and x.startswith(word)), -1)


def _unreadable(key: str, text: str) -> ValueError:
    advice = 'Write such as "08:00", "Mon-Fri 9:30", "Sat,Sun 10am" or "2027-03-01 08:00"'
    if days_in(text):
        advice = f'Give the time of day too, as in "{key} 00:00"'
    elif re.search(rf"[\dm]{_DASH}\d\d?(?![\d-])", text) and not re.search(r"\d{4}", text):
        advice = (
            "A key is the time from which a value holds, so give the start and the end an entry "
            'each, as in {"Mon-Fri 09:00": 3, "Mon-Fri 17:00": 0}'
        )
    return ValueError(f"cannot read the timetable's time {key!r}. {advice}")
