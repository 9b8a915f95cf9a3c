"""What a written value means. An unquoted one is read as the kind that its key calls for."""

import math
import numbers
import re
from collections.abc import Mapping
from typing import Any

from cimba.flow._mistakes import Mistake

_DAY = 86_400
_SECONDS_IN = {
    spelling: seconds
    for spellings, seconds in {
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
        "d day days": _DAY,
        "w wk week weeks": 7 * _DAY,
        "mo month months": 30 * _DAY,
        "y yr year years": 365 * _DAY,
    }.items()
    for spelling in spellings.split()
}
_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_INTEGER = re.compile(rf"[-+]?{_DIGITS}")
_DECIMAL = re.compile(rf"[-+]?(?:{_DIGITS}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_SPECIAL = re.compile(r"[-+]?\.(?:inf|nan)", re.IGNORECASE)
_AMBIGUOUS = {
    re.compile(r"[-+]?[0-9][0-9.]*,[0-9][0-9,.]*"): "write a decimal point and no separators",
    re.compile(r"[-+]?0[0-9_]+|0[xob][0-9a-fA-F]+"): "write a decimal number, with no leading zero",
    re.compile(r"[0-9]+(?::[0-9]+)+"): "write one number, such as 90 or, for a time, 1.5 min",
}
_LONGEST_NUMBER = 400


class Unquoted(str):
    """A scalar of a YAML file that was written without quotes."""

    __slots__ = ()


class UnevenList(list[Any]):
    """A list of a YAML file such as [1,5, 2], where some commas may be meant as decimal points."""


def _parsed_number(text: str) -> float | None:
    if len(text) > _LONGEST_NUMBER:
        return None
    for pattern, advice in _AMBIGUOUS.items():
        if pattern.fullmatch(text):
            raise Mistake(f"{text!r} is ambiguous: {advice}")
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text):
        return float(text)
    return float(text.replace(".", "")) if _SPECIAL.fullmatch(text) else None


def as_number(value: Any) -> float:
    """An int or a float, which may be infinite."""
    number = _parsed_number(value.strip()) if isinstance(value, str) else value
    if isinstance(number, bool) or not isinstance(number, numbers.Real) or number != number:
        raise Mistake(f"expected a number, not {value!r:.60}")
    if not isinstance(number, numbers.Integral):
        return float(number)
    if int(number).bit_length() > 1000:
        raise Mistake("the number is too large")
    return int(number)


def as_finite(value: Any) -> float:
    number = float(as_number(value))
    if not math.isfinite(number):
        raise Mistake(f"expected a finite number, not {value!r:.60}")
    return number


def as_whole(value: Any) -> int:
    number = as_number(value)
    if not 0 <= number < math.inf or number != int(number):
        raise Mistake(f"expected a whole number of 0 or more, not {value!r:.60}")
    return int(number)


def as_capacity(value: Any) -> float:
    if as_number(value) == math.inf:
        return math.inf
    if as_whole(value) > 10**15:
        raise Mistake("the capacity is too large; write .inf for no limit")
    return as_whole(value)


def time_to_seconds(value: Any) -> float:
    """Return the seconds in a number, or in text such as "2.5 min".

    The units are s, m or min, h, d, w, mo (30 days) and y (365 days), and their long forms. Raises
    ValueError for any other text.
    """
    if not isinstance(value, str) or len(value) > _LONGEST_NUMBER:
        return as_finite(value)
    parts = re.fullmatch(r"(.*[0-9.])\s*([^\W\d]+)", value.strip())
    if parts is None or _SPECIAL.fullmatch(value):
        return as_finite(value)
    amount, unit = parts.groups()
    if unit == "M":
        raise Mistake(f"{value!r:.60} is ambiguous: write min for minutes, or mo for months")
    if unit.lower() not in _SECONDS_IN:
        raise Mistake(f"unknown unit {unit!r}; the units are s, min, h, d, w, mo and y")
    if _parsed_number(amount) is None:
        raise Mistake(f"expected one number and its unit, such as 90 min, not {value!r:.60}")
    return as_finite(as_finite(amount) * _SECONDS_IN[unit.lower()])


def as_name(value: Any) -> str:
    if not isinstance(value, str) or not value.strip() or not value.isprintable():
        raise Mistake(f"expected a name of printable characters, not {value!r:.60}")
    return str(value)


def as_data(value: Any) -> Any:
    """A copy of a payload, attributes or a cause, with its unquoted scalars read as YAML 1.2."""
    if isinstance(value, Mapping):
        return {key: _data_at(key, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_data_at(index, item) for index, item in enumerate(value)]
    if not isinstance(value, Unquoted):
        return value
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    if value.lower() in ("yes", "no", "on", "off"):
        raise Mistake(f"{value!r} is ambiguous: write true or false, or quote it if it is text")
    try:
        number = _parsed_number(value)
    except Mistake as mistake:
        raise Mistake(f"{mistake}, or quote it if it is text") from None
    if number is not None and not (
        math.isfinite(number) if isinstance(number, float) else abs(number) < 2**63
    ):
        raise Mistake(f"an event cannot hold the number {value:.60}; quote it to make it text")
    return str(value) if number is None else number


def _data_at(key: str | int, value: Any) -> Any:
    try:
        return as_data(value)
    except Mistake as mistake:
        raise Mistake(str(mistake), key, *mistake.path) from None
