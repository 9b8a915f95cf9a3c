"""Draws a log's Gantt chart, on matplotlib axes."""

from typing import Any

import numpy as np

from cimba._experiment.plots import as_text, new_axes, show_dates
from cimba._experiment.report import optional_module
from cimba._log.format import Floats, LogContents
from cimba._log.lanes import Lane
from cimba._log.spells import Spells

# Red and grey are kept for breakdowns and time off duty.
COLOURS = "#4477aa", "#66ccee", "#228833", "#ccbb44", "#aa3377", "#ee7733", "#009988", "#332288"
OFF_DUTY: dict[str, Any] = {
    "facecolor": "#e4e4e4",
    "edgecolor": "#b4b4b4",
    "hatch": "...",
    "linewidth": 0,
}
DOWN: dict[str, Any] = {
    "facecolor": "#f2a9a0",
    "edgecolor": "#cc3311",
    "hatch": "////",
    "linewidth": 0,
}
OUTLINED_FROM = 1 / 250  # of the chart's width; a white edge would hide a narrower bar


class _Chart:
    def __init__(self, ax: Any, log: LogContents, start: float, end: float):
        self.ax, self.log, self.start, self.end = ax, log, start, end

    def x_of(self, times: Floats) -> Floats:
        if self.log.clock.start_date is None:
            return times
        return np.asarray(self.ax.convert_xunits(self.log.clock.dates(times)))

    def gathered(self, parts: list[Spells]) -> tuple[Spells, Floats]:
        """Those of all the lanes that are in view, and the lane of each."""
        lane = np.arange(len(parts), dtype=float).repeat([len(each) for each in parts])
        order = np.argsort(np.concatenate([each.first_row for each in parts]), kind="stable")
        found = Spells.joined(*parts)
        in_view = np.minimum(found.end, self.end) > np.maximum(found.start, self.start)
        return found[in_view], lane[order][in_view]

    def draw(self, found: Spells, lane: Floats, height: float, label: str, **style: Any) -> None:
        if not len(found):
            return
        left, right = (self.x_of(x.clip(self.start, self.end)) for x in (found.start, found.end))
        low, high = lane - height / 2, lane + height / 2
        corners = np.array([[left, low], [left, high], [right, high], [right, low]])
        bars = optional_module("matplotlib.collections", "plot").PolyCollection
        self.ax.add_collection(bars(corners.transpose(2, 0, 1), label=as_text(label), **style))

    def draw_work(self, found: Spells, lane: Floats) -> None:
        """By the kind of process, or by a Status's label."""
        processes = self.log.processes
        kinds = np.array(processes.kinds, object)[processes.kind[found.process]]
        is_state, labels = found.item != 0, self.log.items.names(found.item)
        if len({*kinds[~is_state]}) + len({*labels[is_state]}) > len(COLOURS):
            kinds[:] = "work"
        kinds = np.where(is_state, labels, kinds)
        names = list(dict.fromkeys(kinds.tolist()))
        if len(names) > len(COLOURS):
            kinds[np.isin(kinds, names[len(COLOURS) - 1 :])] = "other"
        edges = 0.5 * (found.end - found.start > OUTLINED_FROM * (self.end - self.start))
        for name, colour in zip(dict.fromkeys(kinds.tolist()), COLOURS, strict=False):
            own = kinds == name
            style = {"facecolor": colour, "edgecolor": "white", "linewidths": edges[own]}
            self.draw(found[own], lane[own], 0.55, name, **style)


def plot_gantt(ax: Any, log: LogContents, lanes: list[Lane], start: float, end: float) -> Any:
    is_new, is_dated = ax is None, log.clock.start_date is not None
    ax = new_axes(ax, "date" if is_dated else "time", "")
    if is_new:
        ax.figure.set_size_inches(10, 1.6 + 0.28 * len(lanes))
    if is_dated:
        ax.xaxis_date()
        show_dates(ax)
    chart = _Chart(ax, log, start, end)
    chart.draw(*chart.gathered([each.off_duty for each in lanes]), 0.9, "off duty", **OFF_DUTY)
    chart.draw(*chart.gathered([each.down for each in lanes]), 0.9, "down", **DOWN)
    chart.draw_work(*chart.gathered([each.work for each in lanes]))
    ax.set_yticks(range(len(lanes)), [as_text(each.name) for each in lanes])
    ax.set_ylim(len(lanes) - 0.5, -0.5)
    ax.set_xlim(*chart.x_of(np.array([start, end])))
    if drawn := list(ax.collections):
        labels = [each.get_label() for each in drawn]
        ax.legend(drawn, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax
