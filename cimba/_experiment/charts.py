"""Plots of the tables that have a row for each design point and group."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cimba._engine._series import ANY_NUMBER
from cimba._experiment.design import identity
from cimba._experiment.plots import (
    as_text,
    new_axes,
    show_dates,
    titles_of,
    with_legend,
    with_remark,
)
from cimba._experiment.report import Report, label

MOST_TICKS = 14


def _titles(table: Report, names: Sequence[str]) -> list[str]:
    return titles_of({name: table[name] for name in names}, len(table))


def _lines(table: Report, names: Sequence[str]) -> dict[str, list[int]]:
    """The rows that agree on those columns, by their title."""
    lines: dict[str, list[int]] = {}
    for row, title in enumerate(_titles(table, names)):
        lines.setdefault(title, []).append(row)
    return lines


def _positions(
    ax: Any, column: NDArray[Any], most_ticks: int = MOST_TICKS
) -> tuple[NDArray[Any], bool]:
    """Where each row goes along the x axis, and whether those places have an order."""
    values = column.tolist()
    if column.ndim == 1 and column.dtype.kind in "iuf":
        if column.dtype.kind != "f":
            ax.locator_params("x", integer=True)
        return column, True
    if column.dtype.kind == "M" or all(hasattr(each, "isoformat") for each in values):
        show_dates(ax)
        return column, True
    labels = {identity(each): as_text(label(each)) for each in values}
    places = {key: place for place, key in enumerate(labels)}
    stride = -(-len(labels) // most_ticks)
    is_long = sum(map(len, list(labels.values())[::stride])) > 60
    slant = {"rotation": 45, "ha": "right"} if is_long else {}
    ax.set_xticks(range(len(labels))[::stride], list(labels.values())[::stride], **slant)
    return np.array([places[identity(each)] for each in values], float), False


def _outputs(table: Report) -> list[str]:
    names = table.dtype.names or ()
    return [name for name in names if f"{name}_hw" in names]


def plot_groups(ax: Any, table: Report, x: str, splits: list[str], statistic: str = "") -> Any:
    outputs = _outputs(table)
    for name in (name for name in outputs if table[name].ndim > 1):
        raise ValueError(f'{name} has several items, so plot it alone, or with by="key"')
    ax = new_axes(ax, x, ", ".join(outputs) + f" ({statistic})" * bool(statistic))
    positions, is_ordered = _positions(ax, table[x])
    lines = [(name, *line) for name in outputs for line in _lines(table, splits).items()]
    drawn = []
    for number, (name, title, rows) in enumerate(lines):
        places = positions[rows]
        if is_ordered:
            rows = [rows[each] for each in places.argsort(kind="stable")]
            places = positions[rows]
        else:  # side by side
            places = places + (number - (len(lines) - 1) / 2) * min(0.12, 0.7 / len(lines))
        title = ", ".join(filter(None, [name * (len(outputs) > 1), title]))
        style = {"fmt": "o-" if is_ordered else "o", "capsize": 3, "markersize": 4}
        means, widths = table[name][rows], table[f"{name}_hw"][rows]
        arms = table.ranges.get(name, ANY_NUMBER).arms(means, widths)
        drawn.append(ax.errorbar(places, means, arms, label=as_text(title), **style))
    return with_remark(with_legend(ax, drawn), table.caption)


def plot_series(ax: Any, table: Report, name: str, splits: Sequence[str], time_label: str) -> Any:
    x = next(each for each in ("date", "clock", "time") if each in (table.dtype.names or ()))
    ax, name = new_axes(ax, time_label if x == "time" else x, name), _outputs(table)[0]
    is_week = x == "clock" and " " in table[x][0]
    positions, drawn = _positions(ax, table[x], 7 if is_week else 8)[0], []
    for title, rows in _lines(table, splits).items():
        drawn += ax.plot(positions[rows], table[name][rows], label=as_text(title))
        style = {"color": drawn[-1].get_color(), "alpha": 0.2, "linewidth": 0}
        ax.fill_between(positions[rows], table["low"][rows], table["high"][rows], **style)
    return with_legend(ax, drawn)


def plot_shares(ax: Any, table: Report, name: str, splits: Sequence[str]) -> Any:
    """A stacked bar for each design point and item. A row's key ends with its label."""
    bars: dict[str, dict[Any, float]] = {}
    rows = zip(_titles(table, splits), table["key"].tolist(), table[name], strict=True)
    for title, key, share in rows:
        *item, state = key if type(key) is tuple else (key,)
        if share == share:
            bars.setdefault(", ".join(filter(None, [title, *map(str, item)])), {})[state] = share
    ax = new_axes(ax, f"share of the time, by {name}", "")
    left, drawn = np.zeros(len(bars)), []
    for state in dict.fromkeys(state for shares in bars.values() for state in shares):
        widths = np.array([shares.get(state, 0.0) for shares in bars.values()])
        drawn.append(ax.barh(range(len(bars)), widths, left=left, label=as_text(str(state))))
        left = left + widths
    ax.set_yticks(range(len(bars)), list(map(as_text, bars)))
    ax.set(xlim=(0, 1), ylim=(len(bars) - 0.5, -0.5))
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def plot_differences(ax: Any, table: Report) -> Any:
    """A row for each comparison. One that is significant has a filled mark."""
    if table["difference"].ndim > 1:
        raise ValueError('that output has several items, so give by="key"')
    names = table.dtype.names or ()
    titles = _titles(table, names[: names.index("difference")])
    ax = new_axes(ax, table.caption.partition(";")[0], "")
    ax.axvline(0, color="gray", linewidth=1)
    for is_significant in (True, False):
        rows = np.flatnonzero(table["significant"] == is_significant)
        style = {"fmt": "o", "color": "C0", "mfc": "C0" if is_significant else "white"}
        widths = table["difference_hw"][rows]
        ax.errorbar(table["difference"][rows], rows, xerr=widths, capsize=3, **style)
    ax.set_yticks(range(len(table)), list(map(as_text, titles)))
    ax.set_ylim(len(table) - 0.5, -0.5)
    return with_remark(ax, table.caption.partition(";")[2])
