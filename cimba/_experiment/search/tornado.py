"""`tornado()`: what each input does to an output when it alone is changed."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cimba._experiment.design import as_column
from cimba._experiment.plots import as_text, new_axes, with_remark
from cimba._experiment.report import Report, label, report
from cimba._experiment.search.figures import (
    Interval,
    SearchResult,
    interval_columns,
    intervals,
    told_by,
)
from cimba._experiment.search.lab import Lab, Sample
from cimba._experiment.search.space import Axis, Point, Space

ROUNDS = 5  # so that Ctrl-C leaves figures for every input


@dataclass(frozen=True, repr=False, eq=False)
class Tornado(SearchResult):
    """What `tornado()` found. Print it.

    `base` is an Interval for the output at the experiment's own values. `effects` has a row for
    each `input` and each `value` that it was given, with the `change` from the base, its
    half-width `change_hw`, and the input's `swing` from its least mean to its greatest. The widest
    swing is first. `trials` counts those that were run, and `errors` has those that failed.
    `finished` is False after Ctrl-C.
    """

    base: Interval
    effects: Report

    def _parts(self) -> list[str | Report]:
        return [self.effects, self._remarks]

    def plot(self, *, ax: Any = None) -> Any:
        """Plot each input's changes as bars from the base, and return the matplotlib axes."""
        table, names = self.effects, list(dict.fromkeys(self.effects["input"]))
        ax = new_axes(ax, self._output, "")
        for place, name in enumerate(names):
            rows = table[table["input"] == name]
            height = 0.8 / len(rows)
            bars = ax.barh(
                place - 0.4 + height * (np.arange(len(rows)) + 0.5),
                np.nan_to_num(rows["change"]),
                height,
                self.base.mean,
                xerr=np.nan_to_num(rows["change_hw"]),
                color=[f"C{n}" for n in range(len(rows))],
            )
            ax.bar_label(bars, [as_text(label(x)) for x in rows["value"]], padding=3, size="small")
        ax.axvline(self.base.mean, color="black", linewidth=0.8)
        ax.use_sticky_edges = False
        ax.margins(x=0.12)
        ax.set_yticks(range(len(names)), list(map(as_text, names)))
        ax.set_ylim(len(names) - 0.5, -0.5)
        return with_remark(ax, self._remarks)


def _settings(axis: Axis) -> list[Any]:
    """The coordinates to try: both ends, or every category."""
    if axis.is_ordered:
        return [axis.at(0), axis.at(1)]
    return list(range(int(axis.high) + 1))


class OneChange(NamedTuple):
    """A design that differs from the base in one input."""

    axis: Axis
    coordinate: Any
    point: Point


def changes(space: Space) -> list[OneChange]:
    return [
        OneChange(
            axis, coordinate, tuple(coordinate if each is axis else None for each in space.axes)
        )
        for axis in space.axes
        for coordinate in _settings(axis)
    ]


class OneAtATime:
    def __init__(self, lab: Lab, space: Space, confidence: float):
        self._lab, self._confidence, self._changes = lab, confidence, changes(space)
        self._replications = lab.budget // (len(self._changes) + 1)
        first = lab.new_seeds(self._replications)
        self._base = Sample((None,) * len(space.axes), first)
        self._samples = [Sample(each.point, first) for each in self._changes]

    def run(self) -> None:
        for number in range(1, ROUNDS + 1):
            count = max(2, self._replications * number // ROUNDS)
            self._lab.fill([self._base, *self._samples], count)
        if not np.isfinite(self._base.values).any():
            cause = f"\n{self._lab.errors[0]}" if self._base.failures else ""
            title = self._lab.outputs[0].title
            raise RuntimeError(
                f"the experiment's own values gave no {title} to compare with{cause}"
            )

    def result(self) -> Tornado | None:
        """As far as it has come."""
        lab, count = self._lab, min(map(len, [self._base, *self._samples]))
        if not count:
            return None
        own = self._base.values[:count]
        (base,) = intervals(own, self._confidence, lab.ranges([self._base]))
        with np.errstate(invalid="ignore"):
            differences = np.hstack([each.values[:count] - own for each in self._samples])
        found = intervals(differences, self._confidence)
        figures, is_short = interval_columns("change", found), any(x.trials < count for x in found)
        names = as_column([each.axis.title for each in self._changes])
        reached = (np.nan_to_num(np.r_[0, figures["change"][names == name]]) for name in names)
        swings = np.array(list(map(np.ptp, reached)))
        values = np.fromiter(
            (x.axis.value(x.coordinate) for x in self._changes), object, len(names)
        )
        columns = {"input": names, "value": values, **figures}
        columns["swing"], order = swings, np.argsort(-swings, kind="stable")
        output = lab.outputs[0].title
        remarks = (
            f"Changes in the mean {output} from {base._text('.4g', '.2g')} at the "
            f"experiment's values, with {100 * self._confidence:g}% intervals from {count} "
            f"replications.{' Trials that gave no value are left out.' * is_short}"
        )
        return Tornado(
            base,
            report({name: column[order] for name, column in columns.items()}, len(names)),
            **told_by(lab, count == self._replications, remarks + lab.remark()),
        )
