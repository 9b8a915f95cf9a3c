"""Finds the best of a list of designs within a budget, by giving most trials to the likeliest."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr

from cimba._experiment.search.figures import completed, ratio
from cimba._experiment.search.goals import Goal
from cimba._experiment.search.lab import Lab, Sample
from cimba._experiment.search.space import Point

# How far inside a limit a design should be, in standard errors of the trials that will check it.
MARGIN = 2.0
BORROWED_TRIALS = 2  # the weight of the other designs' variance in each one's own
QUIET_TRIALS = 3  # for each design, if no noise has been seen


class NearMiss(NamedTuple):
    point: Point
    share: float  # of the way to the leader, where a straight line would meet the limits


class Race:
    """All its designs have the same seeds. `checks` trials will test the winner's limits."""

    def __init__(self, lab: Lab, goal: Goal, checks: int):
        self._lab, self._goal, self._checks = lab, goal, checks
        self._first = lab.new_seeds(lab.left)
        self.samples: dict[Point, Sample] = {}
        self.caution = 0.5  # the standard errors by which a winner must clear its margins
        self.head_start = 0.0  # the favourite's, in the objective, for a race of one trial
        self.favourite: Point | None = None  # on other evidence; it wins unless clearly beaten

    def run(self, points: Iterable[Point], budget: int) -> Iterator[None]:
        """Enter as many of these as it can afford, and halve the field in each round.

        A design that was left behind comes back if the leaders disappoint. Pauses after each round.
        """
        lab, end = self._lab, self._lab.spent + budget
        new = [Sample(x, self._first) for x in dict.fromkeys(points) if x not in self.samples]
        new = new[: max(budget, 0)]
        size = len(self.samples) + len(new)
        rounds = max(1, math.ceil(math.log2(size or 1))) + bool(self._goal.limits)
        if new:
            count = max(budget // (rounds * len(new)), 1 + (budget >= 4 * len(new)))
            lab.fill(new, count if lab.has_noise else min(count, 1 + (len(new) < 10)))
            self.samples |= {each.point: each for each in new}
            yield
        for later in range(max(rounds - 1, 1), 0, -1):
            size = max(-(-size // 2), 2 + bool(self._goal.limits))
            if not (field := self._contenders()[:size]):
                return
            count = _affordable(field, (end - lab.spent) // later)
            lab.fill(field, count if lab.has_noise else min(count, QUIET_TRIALS))
            yield

    def _field(self) -> "_Field":
        favourite = self.samples.get(self.favourite or ())
        return _Field(self.samples.values(), self._goal, self._checks, favourite, self.head_start)

    def _contenders(self) -> list[Sample]:
        """The leader, then the others by their chance of being feasible and better."""
        if not (field := self._field()).samples:
            return []
        order = field.order(caution := max(self.caution, 1))
        with np.errstate(all="ignore"):
            lead = field.means[order[0], 0] - field.means[:, 0]
            error = np.hypot(field.errors[:, 0], field.errors[order[0], 0])
            chance = log_ndtr(ratio(lead, error)) * (field.shortfall(caution)[order[0]] == 0)
            feasible = np.where(field.excess == 0, np.inf, -field.excess / field.errors[:, 1:])
            chance = np.nan_to_num(chance, nan=0, neginf=-np.inf) + log_ndtr(feasible).sum(axis=1)
        chance[order[0]] = np.inf
        chance[field.has_failed > field.has_failed[order[0]]] = -np.inf
        return [field.samples[n] for n in order[np.argsort(-chance[order], kind="stable")]]

    def standing(self) -> list[Sample]:
        """Best first, without those that gave no values."""
        field = self._field()
        return [field.samples[n] for n in field.order(self.caution)] if field.samples else []

    def near_miss(self) -> NearMiss | None:
        """Of the designs that beat a feasible leader but for the limits, the closest to those."""
        if not (field := self._field()).samples:
            return None
        leader, shortfall = field.order(self.caution)[0], field.shortfall(self.caution)
        is_better = (field.means[:, 0] < field.means[leader, 0]) & (shortfall > 0)
        if shortfall[leader] > 0 or not is_better.any():
            return None
        closest = np.where(is_better, shortfall, np.inf).argmin()
        over = np.maximum(field.excess[closest] + self.caution * field.errors[closest, 1:], 0)
        share = ratio(over, over - field.excess[leader]).max()
        return NearMiss(field.samples[closest].point, float(share))


def _affordable(samples: list[Sample], budget: int) -> int:
    """The most trials to which all can be brought."""
    sizes = np.sort(list(map(len, samples)))
    return int(np.min((budget + sizes.cumsum()) // np.arange(1, len(sizes) + 1)))


class _Field:
    """Each design's `means` and their `errors`: the objective, then each limit's excess."""

    def __init__(
        self,
        samples: Iterable[Sample],
        goal: Goal,
        checks: int,
        favourite: Sample | None,
        head_start: float,
    ):
        usable = {
            x: losses for x in samples if _is_whole(losses := goal.losses(completed(x.values)))
        }
        self.samples = list(usable)
        if not usable:
            return
        sizes = np.array(list(map(len, usable)))
        self.has_failed = np.array([each.failures > 0 for each in usable])
        # Seeds that were hard on one design were hard on all, so objectives are taken as
        # differences from the design that has most trials.
        longest = (each for each in usable.values() if len(each) == sizes.max())
        reference = min(longest, key=lambda each: each[:, 0].mean())
        if favourite is not None and favourite in usable and len(favourite) == sizes.max():
            reference = usable[favourite]
        reference = reference[:, 0].copy()
        for losses in usable.values():
            losses[:, 0] -= reference[: len(losses)]
        self.means = np.array([_mean(each) for each in usable.values()])
        own = np.array([(each - each[0]).var(axis=0) * len(each) for each in usable.values()])
        freedom = sizes[:, None] - 1
        typical = np.median((own / np.maximum(freedom, 1))[sizes >= min(2, sizes.max())], axis=0)
        borrowed = np.where(freedom < 10, BORROWED_TRIALS, 0)
        variances = (own + borrowed * typical) / (freedom + borrowed)
        variances = np.maximum(variances, [goal.least_variances(x.values) for x in usable])
        self.errors = np.sqrt(variances / sizes[:, None])
        self._doubts = self.errors[:, 0] * (3 if favourite else 2)
        self._handicaps = np.array([x is not favourite for x in usable]) * head_start
        self._handicaps /= math.sqrt(len(favourite) if favourite else 1)
        self.excess = self.means[:, 1:] + MARGIN * np.sqrt(variances[:, 1:] / checks)
        self._scales = np.abs(self.excess).mean(axis=0)

    def shortfall(self, caution: float) -> NDArray[np.float64]:
        """How far each design is from its limits, in all; 0 if it is safely within them."""
        excess = np.maximum(self.excess + caution * self.errors[:, 1:], 0)
        total: NDArray[np.float64] = ratio(excess, self._scales).sum(axis=1)
        return total

    def order(self, caution: float) -> NDArray[np.intp]:
        """Best first, with each figure taken to be `caution` standard errors worse than it is."""
        objective = self.means[:, 0] + min(caution, 1) * self._doubts + self._handicaps
        return np.lexsort([objective, self.shortfall(caution), self.has_failed])


def _is_whole(losses: NDArray[np.float64]) -> bool:
    return not np.isnan(losses[0]).any()


def _mean(losses: NDArray[np.float64]) -> NDArray[np.float64]:
    """Exact if they are all the same."""
    mean: NDArray[np.float64] = losses[0] + (losses - losses[0]).mean(axis=0)
    return mean
