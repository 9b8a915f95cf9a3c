"""Plots of results, on matplotlib axes."""

import textwrap
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from cimba._engine._arguments import whole_number
from cimba._engine._errors import suggestion
from cimba._engine._series import Floats
from cimba._experiment.design import Design
from cimba._experiment.keys import item_name
from cimba._experiment.layout import Layout
from cimba._experiment.report import label, optional_module
from cimba._experiment.steady_state import MeanCurve, steady_from, welch_average


def plot_means(
    ax: Any,
    design: Design,
    name: str,
    keys: Sequence[Any] | None,
    means: Floats,
    half_widths: Floats,
    x: str | None,
    by: str | Sequence[str] | None,
) -> Any:
    splits = [by] if isinstance(by, str) else list(by or ())
    x = x or next((each for each in design.swept if each not in splits), None)
    if x is None:
        raise ValueError("no swept parameter is left for the x axis; give x=")
    for each in (x, *splits):
        if each not in design.columns:
            raise KeyError(f"there is no parameter {each!r}{suggestion(str(each), design.columns)}")
    for each in design.swept:  # different design points never share a place on one line
        if len(set(design.keys([x, *splits, each]))) > len(set(design.keys([x, *splits]))):
            splits.append(each)
    lines: dict[Any, list[int]] = defaultdict(list)
    for point, key in enumerate(design.keys(splits)):
        lines[key].append(point)

    ax = new_axes(ax, x, name)
    positions, is_numeric = _x_positions(ax, design, x)
    titles = _point_titles(design, splits)
    drawn = []
    for points in lines.values():
        points.sort(key=positions.__getitem__)
        for item in np.ndindex(means.shape[1:]):
            items = (item_name(name, i if keys is None else keys[i]) for i in item)
            title = ", ".join(filter(None, [titles[points[0]], *items]))
            values = positions[points], means[points, *item], half_widths[points, *item]
            style = "o-" if is_numeric else "o"
            drawn.append(ax.errorbar(*values, fmt=style, capsize=3, label=as_text(title)))
    return with_legend(ax, drawn)


def plot_history(ax: Any, name: str, times: Floats, levels: Floats, layout: Layout) -> Any:
    ax, placed = _time_axes(ax, name, layout)
    ax.step(placed(times), levels, where="post")
    return ax


def _time_axes(ax: Any, name: str, layout: Layout) -> tuple[Any, Callable[[Any], Any]]:
    """The axes, and what gives the places of times along them."""
    if layout.start_date is None:
        return new_axes(ax, layout.time_label, name), np.asarray
    show_dates(ax := new_axes(ax, "date", name))
    return ax, layout.dates


def plot_dataset(ax: Any, name: str, samples: Floats, bins: Any) -> Any:
    ax = new_axes(ax, name, "samples")
    ax.hist(samples[np.isfinite(samples)], bins=bins)
    return ax


def plot_welch(
    ax: Any,
    design: Design,
    name: str,
    curves: list[MeanCurve],
    window: int | None,
    layout: Layout | None,
) -> Any:
    """Without a `layout`, the curves go by samples and not by time."""
    window = None if window is None else whole_number(window, "window", 0)
    ax, placed = (
        _time_axes(ax, name, layout) if layout else (new_axes(ax, "sample", name), np.asarray)
    )
    drawn = []
    for curve, title in zip(curves, _point_titles(design, design.swept), strict=True):
        averages = welch_average(
            curve.values, len(curve.values) // 50 if window is None else window
        )
        start = steady_from(curve)
        if np.isnan(start):
            title = f"{title} (no steady state)".lstrip()
        drawn += ax.plot(placed(curve.starts[: len(averages)]), averages, label=as_text(title))
        if not np.isnan(start):
            ax.axvline(placed(np.array([start]))[0], color=drawn[-1].get_color(), linestyle=":")
    return with_legend(ax, drawn)


def new_axes(ax: Any, x_label: str, y_label: str) -> Any:
    if ax is None:
        ax = optional_module("matplotlib.pyplot", "plot").subplots(layout="constrained")[1]
    ax.set(xlabel=as_text(x_label), ylabel=as_text(y_label))
    return ax


def show_dates(ax: Any) -> None:
    dates = optional_module("matplotlib.dates", "plot")
    ax.xaxis.set_major_locator(locator := dates.AutoDateLocator())
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))


def with_remark(ax: Any, remark: str) -> Any:
    """Puts it below the axes, so that a picture says what its table's caption would."""
    if text := as_text(textwrap.fill(" ".join(remark.split()), 100)):
        style = {"va": "top", "fontsize": "x-small", "color": "dimgray"}
        place = {"xycoords": ("axes fraction", ax.xaxis.label), "textcoords": "offset points"}
        ax.annotate(text, (0, 0), (0, -4), **place, **style)
    return ax


def _x_positions(ax: Any, design: Design, x: str) -> tuple[Floats, bool]:
    column = design.point_column(x)
    if column.ndim == 1 and column.dtype.kind in "iuf":
        if column.dtype.kind != "f" and ax.get_xscale() == "linear":
            ax.locator_params("x", integer=True)
        return column, True
    keys = design.keys([x])
    labels = dict(zip(keys, map(label, column.tolist()), strict=True))
    places = {key: place for place, key in enumerate(labels)}
    ax.set_xticks(range(len(labels)), list(map(as_text, labels.values())))
    return np.array([places[key] for key in keys], float), False


def _point_titles(design: Design, names: Sequence[str]) -> list[str]:
    return titles_of({name: design.point_column(name) for name in names}, design.points)


def titles_of(columns: Mapping[str, Any], rows: int) -> list[str]:
    """One for each row. A scenario's name stands for the parameters that it sets."""
    texts = {name: list(map(label, column.tolist())) for name, column in columns.items()}
    scenarios = texts.pop("scenario", None)
    parts = [scenarios] if scenarios else []
    for name, column in texts.items():
        if not scenarios or len(set(zip(scenarios, column, strict=True))) > len(set(scenarios)):
            parts.append([f"{name}={each}" for each in column])
    return [", ".join(row) for row in zip(*parts, strict=True)] if parts else [""] * rows


def with_legend(ax: Any, drawn: list[Any]) -> Any:
    if any(each.get_label() and not each.get_label().startswith("_") for each in drawn):
        is_large = len(drawn) > 4 or max(len(each.get_label()) for each in drawn) > 24
        # Only a layout engine makes room for one beside the axes.
        is_beside = is_large and ax.figure.get_layout_engine() is not None
        ax.legend(**{"loc": "upper left", "bbox_to_anchor": (1, 1)} if is_beside else {})
    return ax


def as_text(text: str) -> str:
    """Matplotlib reads what stands between dollar signs as a formula, and hides "_names"."""
    return " " * text.startswith("_") + text.replace("$", r"\$")
