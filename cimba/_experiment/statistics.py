"""The statistics that can be taken of a table's column, in each trial and group."""

import operator
import re
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cimba._arguments import finite_number
from cimba._series import Floats

# Takes values, the cell that each is in, and how many each cell has. Gives a number for each cell.
Statistic = Callable[[Floats, NDArray[np.intp], NDArray[np.intp]], Floats]
_COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_FORMS = (
    '"mean", "count", "sum", "std", "min", "max", "median", a quantile such as 0.95 or "p95", '
    'a share such as (">", 4), or a function of an array'
)


def named_statistics(stat: Any) -> dict[str, Statistic]:
    """From one, a list or a dict by name. A single one has the empty name."""
    if isinstance(stat, Mapping):
        return {str(name): _statistic(each) for name, each in stat.items()}
    if isinstance(stat, list | tuple) and not _is_share(stat):
        return {_name(each): _statistic(each) for each in stat}
    return {"": _statistic("mean" if stat is None else stat)}


def described(stat: Any) -> str:
    """For a caption."""
    is_several = isinstance(stat, Mapping | list | tuple) and not _is_share(stat)
    each = stat.values() if isinstance(stat, Mapping) else stat if is_several else [stat]
    return " and ".join("mean" if x is None else _name(x) for x in each)


def _is_share(stat: Any) -> bool:
    is_pair = isinstance(stat, list | tuple) and len(stat) == 2
    return is_pair and isinstance(stat[0], str) and stat[0] in _COMPARISONS


def _name(stat: Any) -> str:
    if _is_share(stat):
        return f"share{stat[0]}{stat[1]:g}"
    if isinstance(stat, Real):
        return f"p{100 * float(stat):g}"
    return stat if isinstance(stat, str) else getattr(stat, "__name__", "function").strip("<>")


def _statistic(stat: Any) -> Statistic:
    if isinstance(stat, str):
        if stat in _BY_NAME:
            return _BY_NAME[stat]
        if found := re.fullmatch(r"p(\d+(\.\d+)?)", stat):
            return _statistic(float(found[1]) / 100)
    elif _is_share(stat):
        compare, limit = _COMPARISONS[stat[0]], finite_number(stat[1], "a share's limit")
        return lambda values, cells, counts: _mean(compare(values, limit), cells, counts)
    elif isinstance(stat, Real) and 0 <= float(stat) <= 1:
        return partial(_each, partial(np.quantile, q=float(stat)))
    elif callable(stat):
        return partial(_each, stat)
    raise ValueError(f"stat must be {_FORMS}; not {stat!r}")


def _sum(values: Floats, cells: NDArray[np.intp], counts: NDArray[np.intp]) -> Floats:
    return np.bincount(cells, values, len(counts)).astype(np.float64)


def _mean(values: Floats, cells: NDArray[np.intp], counts: NDArray[np.intp]) -> Floats:
    means: Floats = _sum(values, cells, counts) / np.where(counts, counts, np.nan)
    return means


def _each(
    function: Callable[[Floats], Any],
    values: Floats,
    cells: NDArray[np.intp],
    counts: NDArray[np.intp],
) -> Floats:
    """The function gets a cell's values in the order of their rows. An empty cell has NaN."""
    # NumPy sorts 16-bit numbers several times as fast as wider ones.
    order = (cells.astype(np.uint16) if len(counts) <= 2**16 else cells).argsort(kind="stable")
    in_order, ends = values[order], counts.cumsum()
    results = np.full(len(counts), np.nan)
    for cell in np.flatnonzero(counts):
        results[cell] = function(in_order[ends[cell] - counts[cell] : ends[cell]])
    return results


_BY_NAME: dict[str, Statistic] = {
    "mean": _mean,
    "sum": _sum,
    "count": lambda values, cells, counts: counts.astype(np.float64),
    "std": partial(_each, lambda values: values.std(ddof=1) if len(values) > 1 else np.nan),
    "min": partial(_each, np.min),
    "max": partial(_each, np.max),
    "median": partial(_each, np.median),
}
