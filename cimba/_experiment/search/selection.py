"""`select_best()`: Kim and Nelson's sequential procedure, with its variances kept up to date."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, stdtrit

from cimba._engine._series import ANY_NUMBER, Floats
from cimba._experiment.plots import as_text, new_axes, with_remark
from cimba._experiment.report import Report
from cimba._experiment.search.figures import (
    SearchResult,
    completed,
    designs_table,
    told_by,
    written,
)
from cimba._experiment.search.goals import Goal
from cimba._experiment.search.lab import Lab, Sample
from cimba._experiment.search.space import Listed

FIRST_STAGE = 24
GROWTH = 1 / 12  # of the replications, in a round
UNSEEN_EVENTS = 4
MOST_DESIGNS = 5000
MOST_PLOTTED = 30
# A mean this close to its limit, in standard deviations of one trial, is too close to call.
RESOLUTION = 0.05
BEST, UNDECIDED, DROPPED = "best", "undecided", "dropped"
TOO_CLOSE, INFEASIBLE, RULED_OUT, FAILED = "too close to call", "infeasible", "ruled out", "failed"
_VERDICTS = BEST, UNDECIDED, DROPPED, TOO_CLOSE, INFEASIBLE, FAILED, RULED_OUT


@dataclass(frozen=True, repr=False, eq=False)
class Selection(SearchResult):
    """The design point that `select_best()` chose. Print it.

    `params` has its swept parameters, `index` its row in `summary()`, and `scenario` its name if
    it has one. All three are None, and `feasible` is False, if no design is shown to be feasible.
    `designs` has a row for each design point, best first, with its means, `trials` and `verdict`.
    `trials` counts all that were run, and `errors` has those that failed. `finished` is False if
    the budget or Ctrl-C ended it: the choice is then only the leader so far.
    """

    params: dict[str, Any] | None
    index: int | None
    scenario: Any
    feasible: bool
    designs: Report
    _labels: list[str]
    _headline: str

    def _parts(self) -> list[str | Report]:
        return [self._headline, self.designs, self._remarks]

    def plot(self, *, ax: Any = None) -> Any:
        """Plot the best designs' means and intervals, and return the matplotlib axes."""
        rows, name = self.designs[:MOST_PLOTTED], self._output
        ax = new_axes(ax, name, "")
        widths = rows[f"{name}_hw"] if f"{name}_hw" in rows.dtype.names else np.zeros(len(rows))
        for verdict in dict.fromkeys(rows["verdict"]):
            (own,) = (rows["verdict"] == verdict).nonzero()
            arms = rows.ranges.get(name, ANY_NUMBER).arms(rows[name][own], widths[own])
            ax.errorbar(rows[name][own], own, xerr=arms, fmt="o", capsize=3, label=verdict)
        ax.set_yticks(range(len(rows)), list(map(as_text, self._labels[: len(rows)])))
        ax.set_ylim(len(rows) - 0.5, -0.5)
        ax.legend()
        return with_remark(ax, self._headline)


class Selector:
    def __init__(self, lab: Lab, goal: Goal, points: Listed, tolerance: float, confidence: float):
        self._lab, self._goal, self._points = lab, goal, points
        self._tolerance, self._confidence = tolerance, confidence
        first = lab.new_seeds(lab.budget)
        self._samples = [Sample((n,), first) for n in range(points.design.points)]
        self._verdicts = {
            x: UNDECIDED if goal.allows(x.point) else RULED_OUT for x in self._samples
        }
        self._feasible: set[Sample] = set()  # shown to be
        self._entrants = len(self._alive())
        # Half of the risk goes to the limits, if there are any.
        self._risk = (1 - confidence) / (2 if goal.limits else 1)
        if not self._entrants:
            raise ValueError("the functions in subject_to= rule out every design point")
        if self._entrants > MOST_DESIGNS:
            raise ValueError(f"select_best() takes up to {MOST_DESIGNS:,} designs; use optimize()")
        if lab.budget < (least := FIRST_STAGE * self._entrants):
            raise ValueError(f"budget must be at least {least:,}, or {FIRST_STAGE} for each design")
        lab.expected = None

    def _alive(self) -> list[Sample]:
        return [each for each, verdict in self._verdicts.items() if verdict == UNDECIDED]

    def run(self) -> None:
        lab, count = self._lab, FIRST_STAGE
        while (alive := self._alive()) and len(alive) * (count - len(alive[0])) <= lab.left:
            lab.fill(alive, count)
            self._judge(alive)
            if len(alive := self._alive()) == 1 and alive[0] in self._feasible:
                self._verdicts[alive[0]] = BEST
            count += max(1, int(count * GROWTH))
        if set(self._verdicts.values()) <= {FAILED, RULED_OUT}:
            raise lab.nothing_worked()

    def _judge(self, samples: list[Sample]) -> None:
        losses = {}
        for sample in samples:
            own = self._goal.losses(completed(sample.values))
            if sample.failures or np.isnan(own).any():
                self._verdicts[sample] = FAILED
            elif sample in self._feasible or not (verdict := self._check_limits(sample, own)):
                losses[sample] = own[:, 0]
            else:
                self._verdicts[sample] = verdict
        if len(losses) > 1:
            beats = self._beats(np.array(list(losses.values())))
            beats[[each not in self._feasible for each in losses]] = False
            for sample, is_beaten in zip(losses, beats.sum(axis=0), strict=True):
                self._verdicts[sample] = DROPPED if is_beaten else UNDECIDED

    def _check_limits(self, sample: Sample, losses: Floats) -> str | None:
        """A verdict if it is out. The bounds are Robbins's, which hold however often one looks."""
        count, limits = len(sample), len(self._goal.limits)
        shifted = losses[:, 1:] - losses[0, 1:]
        excess = losses[0, 1:] + shifted.mean(axis=0)
        variances = shifted.var(axis=0, ddof=1)
        deviations = np.sqrt(np.maximum(variances, self._goal.least_variances(sample.values)[1:]))
        risk, time = self._risk / (self._entrants + limits), 1 + count / FIRST_STAGE
        normal = math.sqrt(2 * time / (time - 1) * math.log(1 + math.sqrt(time) / (2 * risk)))
        width = -stdtrit(count - 1, ndtr(-normal)) / math.sqrt(count)
        if (excess > width * deviations).any():
            return INFEASIBLE
        if (excess + width * deviations <= 0).all():
            self._feasible.add(sample)
            return None
        return TOO_CLOSE if width < RESOLUTION / 2 else None

    def _beats(self, losses: Floats) -> NDArray[np.bool_]:
        """Whether each row's design is so far ahead of each column's that the latter may go."""
        count = losses.shape[1]
        means = losses.mean(axis=1)
        centred = losses - means[:, None]
        centred -= centred[0].copy()  # which keeps rounding out of designs that move together
        products = centred @ centred.T / (count - 1)
        variances = products.diagonal()[:, None] + products.diagonal() - 2 * products
        variances = np.maximum(variances, 0) + _unseen_variance(losses)
        # A variance that is looked at again and again is trusted less than its size would allow.
        freedom = max(FIRST_STAGE - 1, count / 3)
        share = min(2 * self._risk / max(self._entrants - 1, 1), 1)
        squared_width = freedom * (share ** (-2 / freedom) - 1)
        room = (squared_width * variances / (count * self._tolerance) - self._tolerance) / 2
        lead = means - means[:, None]
        is_earlier = np.triu(np.ones(lead.shape, bool), 1)  # which settles a tie
        beats: NDArray[np.bool_] = (lead > np.maximum(room, 0)) | (
            (lead == 0) & (room <= 0) & is_earlier
        )
        return beats

    def result(self) -> Selection | None:
        """As far as it has come."""
        lab, goal, verdicts = self._lab, self._goal, self._verdicts
        if not any(map(len, self._samples)):
            return None
        for sample in self._samples:
            if not len(sample):
                sample.values = np.empty((0, len(goal.outputs)))

        def order(sample: Sample) -> tuple[int, bool, float]:
            mean = goal.sign * completed(sample.values)[:, 0].mean() if len(sample) else math.inf
            return _VERDICTS.index(verdicts[sample]), sample not in self._feasible, mean

        ranked = sorted(self._samples, key=order)
        columns = self._points.columns([each.point for each in ranked])
        labels = [
            str(columns["scenario"][n])
            if "scenario" in columns
            else written(self._points.params(x.point))
            for n, x in enumerate(ranked)
        ]
        leader = ranked[0]
        is_chosen = verdicts[leader] in (BEST, UNDECIDED) and leader in self._feasible
        remarks = (
            f"{lab.spent:,} trials were run. Each interval is for that design alone, and the "
            f"winner's mean includes its luck.{lab.remark(leader)}"
        )
        shown = np.array([verdicts[each] for each in ranked], object)
        return Selection(
            self._points.params(leader.point) if is_chosen else None,
            leader.point[0] if is_chosen else None,
            columns["scenario"].tolist()[0] if is_chosen and "scenario" in columns else None,
            is_chosen,
            designs_table(lab, ranked, self._confidence, verdict=shown),
            labels,
            self._headline(labels[0] or "the one design", is_chosen),
            **told_by(lab, not self._alive(), remarks),
        )

    def _headline(self, leader: str, is_chosen: bool) -> str:
        goal, left = self._goal, len(self._alive())
        stopped = f"The selection stopped with {left} of the designs undecided."
        if not is_chosen:
            return f"No design is shown to be feasible. {stopped * bool(left)}".strip()
        if left:
            return f"{stopped} The leader is {leader}."
        among = f" of those with {' and '.join(map(goal.describe, goal.limits))}" * bool(
            goal.limits
        )
        return (
            f"The best is {leader}. With {100 * self._confidence:g}% confidence, its "
            f"{goal.outputs[0].title} is within {self._tolerance:g} of the "
            f"{'least' if goal.sign > 0 else 'greatest'}{among}."
        )


def _unseen_variance(losses: Floats) -> Floats:
    """For each pair: what a few more rare events would add, if both mostly give the same value.

    Their trials so far may all have agreed by chance.
    """
    usual = np.median(losses, axis=1, keepdims=True)
    is_usual = losses == usual
    step = np.abs(losses - usual).max() or float(np.isin(losses, (-1, 0, 1)).all())
    agreeing = (is_usual.mean(axis=1) > 0.75).astype(float)
    unseen: Floats = np.outer(agreeing, agreeing) * UNSEEN_EVENTS * step**2 / losses.shape[1]
    if len(levels := np.unique(losses[:, :FIRST_STAGE])) <= FIRST_STAGE // 2 and len(levels) > 1:
        # With common random numbers, counts that vary may still seldom differ between designs.
        unseen = np.maximum(
            unseen, UNSEEN_EVENTS * np.diff(levels).min() ** 2 / losses.shape[1] * (step > 0)
        )
    return unseen
