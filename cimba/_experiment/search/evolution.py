"""The broad search: CMA-ES from `cmaes`, with common random numbers in each generation."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from cmaes import CMA, CatCMAwM
from scipy.special import ndtri

from cimba._engine._series import Floats
from cimba._experiment.search.figures import completed, ratio
from cimba._experiment.search.goals import Goal
from cimba._experiment.search.lab import Lab, Sample
from cimba._experiment.search.space import Cube, Point, Space

WIDEST = 0.3  # standard deviation along an axis of the cube
REDRAWS = 200  # of a design that a rule forbids
CLEAR, MUDDY = 0.85, 0.3  # agreement between the rankings that two sets of seeds give


class Generation(NamedTuple):
    ranked: list[Sample]  # best first, without those that gave no values
    centre: Point  # of the next
    spread: Floats  # the covariance of its designs' places


class PenaltyRanking:
    """Ranks designs by their objective plus a penalty, which adapts to hold them at the limits."""

    def __init__(self, goal: Goal):
        self._goal = goal
        self._weights = np.full(len(goal.limits), 2.0)

    def losses(self, samples: Sequence[Sample], trials: slice = slice(None)) -> Floats:
        return self._goal.losses(np.array([completed(x.values[trials]).mean(0) for x in samples]))

    def scores(self, samples: Sequence[Sample], trials: slice = slice(None)) -> Floats:
        """Infinite for a design that gave no values."""
        losses = self.losses(samples, trials)
        is_usable = ~np.isnan(losses).any(axis=1)
        scores = np.full(len(samples), np.inf)
        if is_usable.any():
            scaled = ratio(losses[is_usable], _spreads(losses[is_usable]))
            scores[is_usable] = scaled[:, 0] + np.maximum(scaled[:, 1:], 0) @ self._weights
        return scores

    def ranks(self, samples: Sequence[Sample], trials: slice = slice(None)) -> Floats:
        """From 0 to 1. Equals share theirs."""
        scores = self.scores(samples, trials)
        return _ranks(
            _ranks(scores) + 2 * np.isinf(scores) + [each.failures > 0 for each in samples]
        )

    def adapt(self, samples: Sequence[Sample]) -> None:
        excess = self.losses(samples)[:, 1:]
        if (excess := excess[~np.isnan(excess).any(axis=1)]).size:
            push = np.clip(ratio(excess.mean(axis=0), _spreads(excess)) + 0.3, -1, 1)
            self._weights = np.clip(self._weights * np.exp(0.3 * push), 0.5, 50)

    def agreement(self, samples: Sequence[Sample]) -> float:
        """The correlation between the ranks in alternate trials."""
        one, other = (self.ranks(samples, slice(n, None, 2)) - 0.5 for n in (0, 1))
        scale = math.sqrt((one @ one) * (other @ other))
        return float(one @ other) / scale if scale else 0.0


def _spreads(losses: Floats) -> Floats:
    deviations = np.abs(losses - np.median(losses, axis=0))
    spreads = 0.5 * (np.median(deviations, axis=0) + deviations.mean(axis=0))
    return np.asarray(np.where(spreads > 0, spreads, np.abs(losses[0]) + 1e-300))


def _ranks(scores: Floats) -> Floats:
    in_order = np.sort(scores)
    below, up_to = in_order.searchsorted(scores), in_order.searchsorted(scores, "right")
    return np.asarray((below + up_to) / (2 * len(scores)))


def usual_population(cube: Cube) -> int:
    return 2 * math.ceil(2.5 + 1.5 * math.log(len(cube) + 2 * len(cube.unordered)))


class Evolution:
    """One run from `start`, whose first designs have the standard deviations `reach`.

    Designs lie further from the centre than CMA-ES asks where they would round to one integer, or
    where noise hides their differences.
    """

    def __init__(
        self, lab: Lab, goal: Goal, space: Space, start: Point, reach: Floats, population: int
    ):
        self._lab, self._goal, self._cube = lab, goal, Cube(space)
        self._space = space
        self._ranking, self.population = PenaltyRanking(goal), population
        self._origin, self._reach, self._centre = self._cube.place(start), reach, start
        self._stretch, self._trials = 1.0, 1
        self._has_collapsed = False
        self.agreement = 1.0  # lately
        self.history: list[Generation] = []
        seeds = lab.random.integers(2**31, size=2).tolist()
        self._numbers: Any = None
        self._categories: Any = None
        if len(self._cube):
            zero = np.zeros(len(self._cube))
            self._numbers = CMA(zero, 1.0, seed=seeds[0], population_size=population)
        if sizes := [int(space.axes[n].high) + 1 for n in self._cube.unordered]:
            self._categories = CatCMAwM(c_space=sizes, population_size=population, seed=seeds[1])

    def moved_to(self, start: Point) -> "Evolution":
        """A new run from there, which looks further afield than this one has come to."""
        reach = np.minimum(3 * np.sqrt(self.history[-1].spread.diagonal()), 0.1)
        reach = np.maximum(reach, self._reach / 4)
        return Evolution(self._lab, self._goal, self._space, start, reach, self.population)

    def run(self, budget: int, generations: int) -> Iterator[Generation]:
        """Go on until it converges or the budget is spent. Plans for so many `generations`."""
        lab, end = self._lab, self._lab.spent + budget
        planned, stale = len(self.history) + generations, 0
        while end - lab.spent >= self.population and stale < 10 + len(self._cube):
            to_go = max(planned - len(self.history), generations // 4, 1)
            most = max(1, (end - lab.spent) // (self.population * to_go))
            self._trials = min(self._trials, most)
            # Now and then, two trials show how much the noise matters.
            is_check = len(self.history) % (3 if lab.has_noise else 20) == 2
            trials = min(max(self._trials, 1 + is_check), (end - lab.spent) // self.population)
            generation = self._generation(trials, most)
            is_same = bool(self.history) and generation.centre == self.history[-1].centre
            stale = (stale + 1) * (is_same and self.agreement > CLEAR)
            self.history.append(generation)
            yield generation
            if self._has_collapsed:
                return

    def _generation(self, trials: int, most: int) -> Generation:
        cube, size = self._cube, self.population
        mean = self._numbers.mean.copy() if self._numbers else np.empty(0)
        steps = self._steps(mean, max(size, 2 * len(cube)))
        if len(cube):  # beyond these, the rounding in CMA-ES would break it
            lengths = np.linalg.svd(steps, compute_uv=False)
            self._has_collapsed = not 1e-6 * lengths[0] + 1e-12 < lengths[-1] <= lengths[0] < 1e12
        deviations = np.sqrt((steps**2).mean(axis=0)) * self._reach
        wanted = np.clip(self._stretch * deviations, self._least_deviations(), WIDEST)
        scales = self._reach * ratio(wanted, deviations)
        middle = self._origin + mean * self._reach
        steps = steps[:size]
        points, choices = zip(*(self._allowed(x, mean, scales) for x in steps), strict=True)
        samples = self._lab.sample(points, trials)
        ranks = self._ranking.ranks(samples)
        # Beyond a bound all is flat, so a centre that has strayed there is drawn back.
        strayed = np.clip(ratio(middle - np.clip(middle, 0, 1), wanted), -3, 3)
        scores = ndtri(ranks) + 0.5 * ratio(steps * scales, wanted) @ strayed
        scores += 1e-9 * self._lab.random.random(size)
        if self._numbers:
            self._numbers.tell(list(zip(mean + steps, scores, strict=True)))
        if self._categories:
            self._categories.tell(list(zip(choices, scores, strict=True)))
        if trials > 1:
            self._meet_noise(self._ranking.agreement(samples), most)
        self._ranking.adapt(samples)
        is_usable = np.isfinite(self._ranking.scores(samples))
        ranked = [samples[n] for n in ranks.argsort(kind="stable") if is_usable[n]]
        self._move_centre(ranked)
        offsets = steps * scales
        return Generation(list(dict.fromkeys(ranked)), self._centre, offsets.T @ offsets / size)

    def _allowed(self, step: Floats, mean: Floats, scales: Floats) -> tuple[Point, Any]:
        """A design, and its draw of categories. `step` is redrawn in place until rules allow it."""
        middle = self._origin + mean * self._reach
        for _ in range(REDRAWS):
            choice = self._categories.ask() if self._categories else None
            point = self._cube.point(middle + step * scales, self._with(choice))
            if self._goal.allows(point):
                return point, choice
            step[:] = self._steps(mean, 1)[0]
        step[:] = 0
        return self._centre, choice

    def _steps(self, mean: Floats, count: int) -> Floats:
        if not self._numbers:
            return np.empty((count, 0))
        return np.array([self._numbers.ask() - mean for _ in range(count)])

    def _least_deviations(self) -> Floats:
        """Enough for a design to differ from the centre in about one integer."""
        whole = max(int(np.count_nonzero(self._cube.steps)), 3)
        return np.minimum(self._cube.steps * 0.5 / -float(ndtri(0.5 / whole)), WIDEST)

    def _with(self, choice: Any) -> Point:
        """The centre, with the categories that were drawn."""
        point = list(self._centre)
        for place, row in zip(self._cube.unordered, choice.c if choice else (), strict=True):
            point[place] = int(row.argmax())
        return tuple(point)

    def _meet_noise(self, agreement: float, most: int) -> None:
        agreement = agreement if self._lab.has_noise else 1.0
        self.agreement += (agreement - self.agreement) / 2
        if self.agreement > CLEAR:
            self._trials = max(1, self._trials * 3 // 4)
        else:
            self._trials = min(math.ceil(self._trials * 1.5), most)
        is_lost = self.agreement < MUDDY and self._trials == most
        self._stretch = min(max(self._stretch * (1.15 if is_lost else 0.85), 1), 4)

    def _move_centre(self, ranked: list[Sample]) -> None:
        if not ranked:
            return
        cube, elite = self._cube, [each.point for each in ranked[: max(1, len(ranked) // 2)]]
        categories = Counter(map(cube.categories, elite)).most_common(1)[0][0]
        centre = next(each for each in elite if cube.categories(each) == categories)
        if self._numbers:
            centre = cube.point(self._origin + self._numbers.mean * self._reach, centre)
        self._centre = centre if self._goal.allows(centre) else elite[0]

    def settled(self) -> Generation:
        """The mean of its latest generations, in which the noise of each is smaller."""
        cube, latest = self._cube, self.history[-max(1, len(self.history) // 4) :]
        categories = Counter(cube.categories(x.centre) for x in latest).most_common(1)[0][0]
        alike = [each.centre for each in latest if cube.categories(each.centre) == categories]
        centre = cube.point(np.mean(list(map(cube.place, alike)), axis=0), alike[-1])
        spread = np.mean([each.spread for each in self.history[-max(4, len(cube)) :]], axis=0)
        return Generation(
            latest[-1].ranked, centre if self._goal.allows(centre) else alike[-1], spread
        )


def first_reach(lab: Lab, goal: Goal, cube: Cube, start: Point, budget: int) -> Floats:
    """How far from the start to look at first: the good region may be a speck in the box.

    It tries ever smaller reaches, until one does not do mostly harm.
    """
    origin, ranking = cube.place(start), PenaltyRanking(goal)
    own_size = np.where(origin != cube.zero, np.abs(origin - cube.zero), np.inf)
    reach, size = np.full(len(cube), 0.25), max(4, min(budget // 8, 12)) // 2 * 2
    end, first = lab.spent + budget, lab.new_seeds(1)
    directions = lab.random.standard_normal((size // 2, len(cube)))
    directions = np.concatenate([directions, -directions])

    def tried(reach: Floats) -> list[Sample]:
        points = (cube.point(origin + each * reach, start) for each in directions)
        samples = [Sample(point, first) for point in filter(goal.allows, points)]
        lab.fill(samples, 1)
        return samples

    if not len(cube) or budget < 2 * size + 1:
        return reach
    lab.fill([at_start := Sample(start, first)], 1)
    wider = tried(reach)
    while end - lab.spent >= size:
        # Axes whose box is far larger than their value are drawn in first.
        smaller = np.maximum(
            np.minimum(reach / 4, np.maximum(own_size / 2, reach / 50)), cube.steps
        )
        smaller = np.minimum(smaller, reach)
        if (smaller == reach).all():
            break
        narrower = tried(smaller)
        scores = ranking.scores([at_start, *wider, *narrower])
        if len(wider) > 1 and not _is_too_wide(*np.split(scores, [1, 1 + len(wider)])):
            break
        reach, wider = smaller, narrower
    return reach


def _is_too_wide(start: Floats, wider: Floats, narrower: Floats) -> bool:
    """Whether the wider designs lose far more than they gain, and than noise would explain."""
    if np.isinf(start[0]) or not np.isfinite(narrower).any():
        return False
    harm = np.sort(wider)[2 * len(wider) // 3] - start[0]
    gain = start[0] - wider.min()
    nearby = np.median(np.abs(narrower - start[0]))  # which is 0 on a plateau
    return bool(nearby > 0 and harm > max(8 * gain, 4 * nearby))
