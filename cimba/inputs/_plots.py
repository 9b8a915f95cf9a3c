"""Plots of fitted inputs beside their data."""

from typing import Any

import numpy as np

from cimba._engine._series import Floats
from cimba._experiment.plots import new_axes
from cimba._experiment.report import optional_module
from cimba.inputs._distribution import Distribution
from cimba.inputs._observations import Observations

BARS = 40
DOTS = 400


def plot_fit(
    axes: Any, best: Distribution, empirical: Distribution, data: Observations, title: str
) -> Any:
    if axes is None:
        pyplot = optional_module("matplotlib.pyplot", "plot")
        axes = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")[1]
    elif np.size(axes) != 2:
        raise TypeError("ax must be a pair of axes, as from pyplot.subplots(1, 2)")
    left = new_axes(axes[0], title or "value", "density")
    right = new_axes(axes[1], "fitted", "data")
    grid, ended = data.grid, data.values[~data.unended]
    # The longest value also stands for the times that have not ended by then, so it is not shown.
    longest = data.values.max()
    last = ended[ended < longest].max() if longest in data.going.values else longest
    top = min(empirical.quantile(0.995), last)
    width = (top - ended.min() or last - ended.min()) / min(BARS, data.size**0.5 + 2)
    width = np.ceil(width / grid.step) * grid.step if grid.step else width
    start = ended.min() - (grid.below * grid.step if grid.step else width * 1e-9)
    edges = start + width * np.arange(max((top - start) // width + 1, 1) + 1)
    seen = np.diff(empirical.cdf(np.minimum(edges + (grid.below - 0.5) * grid.step, last)))
    left.stairs(seen / width, edges, fill=True, alpha=0.4, label="data")
    if grid.step or data.zeros.any():
        left.plot(edges[1:] - width / 2, np.diff(best.cdf(edges)) / width, ".-", label="fitted")
    else:
        fine = np.linspace(edges[0], edges[-1], 10 * len(edges))
        left.plot(
            (fine[1:] + fine[:-1]) / 2, np.diff(best.cdf(fine)) / np.diff(fine), label="fitted"
        )
    left.legend()
    left.set_title(best.__name__, fontsize="medium")

    count = min(data.size, DOTS)
    levels: Floats = (np.arange(count) + 0.5) / count
    levels = levels[empirical.quantile(levels) <= last]
    right.plot(best.quantile(levels), empirical.quantile(levels), ".")
    right.axline((ended.min(), ended.min()), slope=1, color="grey", linewidth=1)
    right.set_title("Quantiles", fontsize="medium")
    return axes
