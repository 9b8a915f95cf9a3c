"""Reads the user's columns: arrays, lists and Series, of numbers, spans of time or dates."""

import datetime
from decimal import Decimal
from enum import Enum
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cimba._engine._dates import SPANS, unit_of
from cimba._engine._series import Floats
from cimba._experiment.design import is_sweep

TimeUnit = str | datetime.timedelta | np.timedelta64 | None


def column(data: Any, what: str, *, takes_censored: bool = False) -> NDArray[Any]:
    """An array with no gaps: of numbers, timedelta64, local datetime64, or objects."""
    if not is_sweep(data) or isinstance(data, set | frozenset):
        raise TypeError(f"{what} must be an array, a list or a Series, not {data!r:.80}")
    if getattr(getattr(data, "dtype", None), "tz", None):
        data = getattr(data, "dt", data).tz_localize(None)
    if hasattr(data, "ndim"):
        if data.ndim != 1:
            raise ValueError(f"{what} must be one column, but has the shape {data.shape}")
        if hasattr(data, "ngroups"):
            raise TypeError(f"{what} is grouped; loop over the groups, and give one at a time")
        array = np.asarray(data)
    else:
        array = np.fromiter(data, object)
    if array.dtype.kind in "OUS":
        missing = np.array(list(map(_is_missing, array)), bool)
    else:
        missing = array != array
    if count := np.count_nonzero(missing := missing | np.ma.getmask(data)):
        advice = "; give a time that has not ended as its length so far, and mark it in censored="
        may_be_unended = takes_censored and not any(isinstance(each, str) for each in array)
        raise ValueError(
            f"{count} of the {len(array)} values of {what} are missing, the first at position "
            f"{missing.argmax()}. Drop them if they are missing by chance, as with dropna()"
            + advice
            * may_be_unended
        )
    if not len(array):
        raise ValueError(f"{what} is empty")
    return _typed(array) if array.dtype == object else array


def _is_missing(value: Any) -> bool:
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas' NA is neither equal nor unequal
        return True
    except ValueError:  # a row
        return False


def _typed(objects: NDArray[Any]) -> NDArray[Any]:
    kinds = set(map(type, objects))
    if all(issubclass(kind, SPANS) for kind in kinds):
        return objects.astype("timedelta64[us]")
    if all(issubclass(kind, datetime.date | np.datetime64) for kind in kinds):
        naive = [x.replace(tzinfo=None) if getattr(x, "tzinfo", None) else x for x in objects]
        return np.array(naive, "datetime64[us]")
    is_numeric = all(
        issubclass(kind, Real | np.bool_ | Decimal) and not issubclass(kind, Enum) for kind in kinds
    )
    if not is_numeric:
        return objects
    array = np.array(objects.tolist())
    return array.astype(np.float64) if array.dtype == object else array


def numbers(array: NDArray[Any], what: str, unit: TimeUnit = None) -> Floats:
    """A column as finite floats. Spans of time are counted in the unit."""
    if array.dtype.kind == "m":
        seconds: Floats = array / np.timedelta64(1, "s")
        return seconds / seconds_in(unit, f"{what} holds spans of time")
    if array.dtype.kind == "M":
        raise TypeError(f"{what} holds dates; subtract them to get spans of time")
    if array.dtype.kind not in "biuf":
        odd = next(each for each in array.tolist() if not isinstance(each, Real))
        raise TypeError(f"{what} must hold numbers, but has {odd!r:.80}")
    if not np.isfinite(array).all():
        raise ValueError(f"{what} has an infinite value, at position {np.isinf(array).argmax()}")
    # A float32's 0.1 would become 0.10000000149.
    return array.astype(str if array.dtype in (np.float16, np.float32) else float).astype(float)


def durations(array: NDArray[Any], what: str, unit: TimeUnit) -> Floats:
    """As `numbers`, but a unit is refused where it would have no effect."""
    if unit is not None and array.dtype.kind != "m":
        raise TypeError(f"unit= converts timedeltas, and {what} has none; divide the numbers")
    return numbers(array, what, unit)


def seconds_in(unit: TimeUnit, need: str) -> float:
    if unit is None:
        raise TypeError(f'{need}, so say what the model\'s clock counts, as in unit="minutes"')
    return unit_of(unit, "unit")


def flags(censored: Any, data: Any, count: int) -> NDArray[np.bool_]:
    """Which of the data's values have not ended."""
    if censored is None:
        return np.zeros(count, bool)
    array = paired(censored, "censored", data, count)
    if array.dtype.kind not in "biuf" or not np.isin(array, (0, 1)).all():
        raise TypeError("censored must be True for each value that has not ended, else False")
    return array.astype(bool)


def paired(values: Any, what: str, data: Any, count: int) -> NDArray[Any]:
    """A column that goes with the data, row by row."""
    array = column(values, what)
    if len(array) != count:
        raise ValueError(f"{what} has {len(array)} values, but the data has {count}")
    indexes = [getattr(each, "index", None) for each in (values, data)]
    if all(hasattr(each, "equals") for each in indexes) and not indexes[0].equals(indexes[1]):  # type: ignore[union-attr]
        raise ValueError(f"{what} and the data have different indexes, so their rows may not match")
    return array


def title_of(data: Any) -> str:
    """A Series' name, or nothing."""
    name = getattr(data, "name", None)
    return name if isinstance(name, str) else ""
