"""The statistics that can be taken of a table's column, in each trial and group."""

import operator
import re
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cimba._engine._series import ANY_NUMBER, SHARE, Floats, Range
from cimba._experiment.layout import Layout

Places = NDArray[np.intp]


class Cells(NamedTuple):
    """A cell is one group in one trial."""

    of_rows: Places
    counts: Places  # of rows
    pools: Places  # a number that the cells of one group at one design point share


Statistic = Callable[[Floats, Cells], Floats]  # gives a number for each cell
_NEGLIGIBLE = 0.001  # a chance
_COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_FORMS = (
    '"mean", "count", "sum", "std", "min", "max", "median", a quantile such as 0.95 or "p95", '
    'a share such as (">", 4), or a function of an array'
)


def named_statistics(stat: Any, layout: Layout) -> dict[str, Statistic]:
    """From one, a list or a dict by name. A single one has the empty name."""
    if isinstance(stat, Mapping):
        return {str(name): _statistic(each, layout) for name, each in stat.items()}
    if is_single(stat):
        return {"": _statistic("mean" if stat is None else stat, layout)}
    named = {statistic_name(each): _statistic(each, layout) for each in stat}
    if len(named) < len(stat):
        raise ValueError("two of those statistics have one name; give stat= a dict by name")
    return named


def described(stat: Any, name: str) -> str:
    """Sentences for a caption. `name` may list several columns."""
    every = list(
        stat.values() if isinstance(stat, Mapping) else [stat] if is_single(stat) else stat
    )
    titles = [statistic_name("mean" if each is None else each) for each in every]
    if isinstance(stat, Mapping):
        titles = [x if x == n else f"{n} ({x})" for n, x in zip(stat, titles, strict=True)]
    is_pooled = {x: quantile_level(each) is not None for x, each in zip(titles, every, strict=True)}
    own = " and ".join(each for each in titles if not is_pooled[each])
    pooled = " and ".join(each for each in titles if is_pooled[each])
    of_each = f" Each trial gives its {own} of {name}." * bool(own)
    return of_each + f" The rows of all replications give the {pooled} of {name}." * bool(pooled)


def is_single(stat: Any) -> bool:
    return not isinstance(stat, Mapping | list | tuple) or _is_share(stat)


def _is_share(stat: Any) -> bool:
    is_pair = isinstance(stat, list | tuple) and len(stat) == 2
    return is_pair and isinstance(stat[0], str) and stat[0] in _COMPARISONS


def statistic_name(stat: Any) -> str:
    if _is_share(stat):
        return f"share{stat[0]}{stat[1]:{'g' * isinstance(stat[1], float)}}"
    if isinstance(stat, Real):
        return f"p{100 * float(stat):g}"
    return stat if isinstance(stat, str) else getattr(stat, "__name__", "function").strip("<>")


def quantile_level(stat: Any) -> float | None:
    """Of a quantile."""
    if isinstance(stat, str):
        found = re.fullmatch(r"p(\d+(\.\d+)?)", "p50" if stat == "median" else stat)
        stat = found and float(found[1]) / 100
    return float(stat) if isinstance(stat, Real) and 0 < float(stat) < 1 else None


def _statistic(stat: Any, layout: Layout) -> Statistic:
    if (level := quantile_level(stat)) is not None:
        return partial(_pooled_quantile, level)
    if isinstance(stat, str) and stat in _BY_NAME:
        return _BY_NAME[stat]
    if _is_share(stat):
        compare, limit = _COMPARISONS[stat[0]], layout.number(stat[1], "a share's limit")
        return partial(_share, compare, limit)
    if callable(stat):
        return partial(_each, stat)
    raise ValueError(f"stat must be {_FORMS}; not {stat!r}")


def range_of(statistic: Statistic, values: Floats, are_booleans: bool = False) -> Range:
    """A quantile lies within the ends of the data, where there is enough data to tell."""
    function = getattr(statistic, "func", statistic)
    if function is _share or (function is _mean and are_booleans):
        return SHARE
    if function is not _pooled_quantile or not len(values):
        return ANY_NUMBER
    level = statistic.args[0]  # type: ignore[attr-defined]
    low = values.min() if (1 - level) ** len(values) < _NEGLIGIBLE else -np.inf
    high = values.max() if level ** len(values) < _NEGLIGIBLE else np.inf
    return Range(float(low), float(high))


def _sum(values: NDArray[Any], cells: Cells) -> Floats:
    return np.bincount(cells.of_rows, values, len(cells.counts)).astype(np.float64)


def _mean(values: Floats, cells: Cells) -> Floats:
    means: Floats = _sum(values, cells) / np.where(cells.counts, cells.counts, np.nan)
    return means


def _share(
    compare: Callable[[Floats, float], Any], limit: float, values: Floats, cells: Cells
) -> Floats:
    return _mean(compare(values, limit), cells)


def _in_order(values: Floats, places: Places, counts: Places) -> tuple[Floats, list[Floats]]:
    """The values by place, and a view of each place's."""
    # NumPy sorts 16-bit numbers several times as fast as wider ones.
    order = (places.astype(np.uint16) if len(counts) <= 2**16 else places).argsort(kind="stable")
    in_order, ends = values[order], counts.cumsum()
    return in_order, [in_order[ends[n] - counts[n] : ends[n]] for n in np.flatnonzero(counts)]


def _each(function: Callable[[Floats], Any], values: Floats, cells: Cells) -> Floats:
    """The function gets a cell's values in the order of their rows. An empty cell has NaN."""
    results = np.full(len(cells.counts), np.nan)
    pieces = _in_order(values, cells.of_rows, cells.counts)[1]
    for cell, piece in zip(np.flatnonzero(cells.counts), pieces, strict=True):
        results[cell] = function(piece)
    return results


@np.errstate(all="ignore")
def _pooled_quantile(level: float, values: Floats, cells: Cells) -> Floats:
    """Numbers whose mean is the quantile of a pool's rows, and whose spread gives its error.

    One trial's own quantile is biased, badly so if it has few rows. This is Woodruff's method: take
    the error of the share of rows above the quantile, and scale it by the quantiles' slope there.
    """
    if not len(values):
        return np.full(len(cells.counts), np.nan)
    counts, pools = cells.counts, cells.pools
    sizes, trials = np.bincount(pools, counts).astype(np.intp), np.bincount(pools, counts > 0)
    in_order, pieces = _in_order(values, row_pools := pools[cells.of_rows], sizes)
    for piece in pieces:
        piece.sort()

    def quantiles(levels: Any) -> Floats:
        places = np.where(sizes, sizes.cumsum() - sizes + levels * (sizes - 1), 0)
        low, high = (in_order[rounded(places).astype(np.intp)] for rounded in (np.floor, np.ceil))
        return np.where(low == high, low, low + places % 1 * (high - low))

    centres = quantiles(level)
    above = _sum(values > centres[row_pools], cells)
    excess = (above - counts * (np.bincount(pools, above) / sizes)[pools]) * (trials / sizes)[pools]
    error = np.nan_to_num(
        np.sqrt(np.bincount(pools, excess**2) / (trials * (trials - 1))), posinf=0
    )
    low, high = np.maximum(level - 2 * error, 0), np.minimum(level + 2 * error, 1)
    slopes = np.where(error > 0, (quantiles(high) - quantiles(low)) / (high - low), 0)
    return np.where(counts, centres[pools] + slopes[pools] * excess, np.nan)


_BY_NAME: dict[str, Statistic] = {
    "mean": _mean,
    "sum": _sum,
    "count": lambda values, cells: cells.counts.astype(np.float64),
    "std": partial(_each, lambda values: values.std(ddof=1) if len(values) > 1 else np.nan),
    "min": partial(_each, np.min),
    "max": partial(_each, np.max),
}
