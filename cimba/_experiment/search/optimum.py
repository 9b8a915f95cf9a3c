"""What `optimize()` gives."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cimba._experiment.design import as_column
from cimba._experiment.plots import new_axes, with_legend, with_remark
from cimba._experiment.report import Report, report
from cimba._experiment.search.figures import (
    Interval,
    SearchResult,
    designs_table,
    interval_columns,
    intervals,
    told_by,
    written,
)
from cimba._experiment.search.goals import Goal
from cimba._experiment.search.lab import Lab, Sample

RUNNERS_UP = 5


class Stride(NamedTuple):
    """The quartiles of the objective among one round's designs, after so many trials."""

    trials: int
    median: float
    low: float
    high: float


@dataclass(frozen=True, repr=False, eq=False)
class Optimum(SearchResult):
    """The best design that `optimize()` found. Print it.

    `params` has its values for the parameters in `over`. `estimates` has an Interval for the
    objective and for each bounded output, by name, from trials that took no part in the search;
    `estimate` is the objective's. `feasible` tells whether those trials show that it meets every
    limit, and none of them failed. `runners_up` is a table of the next best
    designs, with figures from the search itself. `history` is what `plot()` draws. `trials` counts
    those that were run, and `errors` has those that failed.

    After Ctrl-C, `finished` is False, `feasible` is False if there are limits, and the estimates
    are from the search itself.
    """

    params: dict[str, Any]
    estimates: dict[str, Interval]
    feasible: bool
    runners_up: Report
    history: Report
    _headline: str
    _table: Report

    @property
    def estimate(self) -> Interval:
        """The objective's `mean`, `half_width`, `low` and `high`."""
        return next(iter(self.estimates.values()))

    def _parts(self) -> list[str | Report]:
        others: list[str | Report] = ["", "Runners-up, as measured in the search:", self.runners_up]
        return [self._headline, self._table, self._remarks, *others * bool(len(self.runners_up))]

    def plot(self, *, ax: Any = None) -> Any:
        """Plot the objective against the trials spent, and return the matplotlib axes."""
        steps, estimate = self.history, self.estimate
        ax = new_axes(ax, "trials", self._output)
        drawn = ax.plot(steps["trials"], steps["median"], label="designs being tried")
        style = {"color": drawn[0].get_color(), "alpha": 0.2, "linewidth": 0}
        ax.fill_between(steps["trials"], steps["low"], steps["high"], **style)
        if self.finished:
            arms = estimate._ends.arms(estimate.mean, estimate.half_width)
            style = {"fmt": "o", "capsize": 3, "label": "best, on fresh seeds"}
            drawn.append(ax.errorbar(self.trials, estimate.mean, arms, **style))
        if 0 < 50 * steps["low"].min() < steps["high"].max():
            ax.set_yscale("log")
        remark = "The median and quartiles of each round's designs, feasible or not."
        return with_remark(with_legend(ax, drawn), remark)


def optimum(
    lab: Lab,
    goal: Goal,
    standing: list[Sample],
    fresh: Sample | None,
    steps: list[Stride],
    listed: int,
    confidence: float,
) -> Optimum:
    """`fresh` has the winner's last trials. `listed` counts the designs, if all were tried."""
    sample = standing[0] if fresh is None else fresh
    params = lab.points.params(sample.point)
    found = intervals(sample.values, confidence, lab.ranges([sample]))
    unmet = _unmet(goal, sample, confidence)
    objective = f"{'least' if goal.sign > 0 else 'greatest'} {goal.outputs[0].title}"
    headline = f"The {objective} was found at {written(params)}."
    remarks = (
        f"Means with {100 * confidence:g}% intervals, from {len(sample):,} trials whose seeds the "
        "search did not use."
    )
    if fresh is None:
        headline = f"The search was interrupted. Its best design so far is {written(params)}."
        remarks = "These figures are from the search itself, so they flatter that design."
    elif unmet:
        headline = f"No design is shown to be feasible. The closest is {written(params)}"
        headline += f", where {' and '.join(unmet)}."
    elif goal.limits:
        remarks += f" They show that {' and '.join(map(goal.describe, goal.limits))}."
    if sample.failures:
        headline += f" But {sample.failures} of its {len(sample)} trials failed."
    elif lacking := int(np.isnan(sample.values).any(axis=1).sum()):
        remarks += f" {lacking} of those trials gave NaN, which is left out."
    remarks += (
        f" {lab.spent:,} trials were run in all{f', on all {listed:,} designs' * bool(listed)}."
    )
    history = np.array(steps, float).reshape(-1, len(Stride._fields))
    return Optimum(
        params,
        {output.title: each for output, each in zip(goal.outputs, found, strict=True)},
        not unmet and not sample.failures and (fresh is not None or not goal.limits),
        designs_table(lab, standing[1 : 1 + RUNNERS_UP], confidence),
        report(dict(zip(Stride._fields, history.T, strict=True)), len(steps)),
        headline,
        _estimates_table(goal, found),
        **told_by(lab, fresh is not None, remarks + lab.remark(sample)),
    )


def _estimates_table(goal: Goal, found: list[Interval]) -> Report:
    columns = interval_columns("mean", found)
    columns["mean_hw"][[each.formula is not None for each in goal.outputs]] = np.nan
    names = as_column([each.title for each in goal.outputs])
    ranges = {f"mean of {name}": each._ends for name, each in zip(names, found, strict=True)}
    return report({"output": names, **columns}, len(names), ranges=ranges)


def _unmet(goal: Goal, sample: Sample, confidence: float) -> list[str]:
    """Words on each limit that a one-sided test does not show to be met."""
    from scipy.special import ndtri

    level = max(2 * confidence - 1, 0.01)
    floors = ndtri(confidence) * np.sqrt(goal.least_variances(sample.values) / len(sample))
    excesses = intervals(goal.losses(sample.values), level)
    unmet = []
    for limit, excess, floor in zip(goal.limits, excesses[1:], floors[1:], strict=True):
        width = np.maximum(excess.half_width, floor)
        if not excess.mean + width <= 0:
            verdict = "does not hold" if excess.mean > width else "is too close to call"
            unmet.append(f"{goal.describe(limit)} {verdict}")
    return unmet
