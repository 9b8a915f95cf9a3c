"""Searches along straight lines, for what a cloud of designs cannot see."""

from collections.abc import Iterator

import numpy as np
from scipy.special import stdtr

from cimba._engine._series import Floats
from cimba._experiment.search.figures import completed, ratio
from cimba._experiment.search.goals import Goal
from cimba._experiment.search.lab import Lab, Sample
from cimba._experiment.search.space import Cube, Point

FEWEST_PROBES, MOST_PROBES = 3, 10  # along each axis
CONFIRMATIONS = 8  # trials for each of two designs, at first
# In standard errors: what the check of a limit takes, and what lets it pass nine times in ten.
CHECK, LUCK = 1.645, 1.2
BISECTION_WASTE = 2.3  # its variance, against that of a plain mean of as many trials
_DISTANCES = np.sinh(np.linspace(-3.5, 3.5, 4001))  # along a line; the near ones are likelier


def _mean_losses(goal: Goal, samples: list[Sample]) -> Floats:
    """Infinite for a design that failed or gave no values."""
    losses = goal.losses(np.array([completed(each.values).mean(axis=0) for each in samples]))
    losses[np.isnan(losses).any(axis=1) | [each.failures > 0 for each in samples]] = np.inf
    return losses


def best_first(goal: Goal, samples: list[Sample]) -> list[Sample]:
    """By the objective alone, and without those that failed or gave no values."""
    losses = _mean_losses(goal, samples)[:, 0] if samples else np.empty(0)
    return [samples[n] for n in losses.argsort(kind="stable") if losses[n] < np.inf]


def leap(lab: Lab, goal: Goal, cube: Cube, centre: Point, budget: int) -> Point | None:
    """A clearly better design that is far from `centre` along one axis, if it finds one.

    That is how a search gets off a plateau, or over a ridge. Other axes keep what it has learnt.
    """
    last = lab.spent + budget
    end = last - max(2 * CONFIRMATIONS, budget // 2)
    probes = min((end - lab.spent) // (2 * len(cube) + 1), MOST_PROBES)
    if probes < FEWEST_PROBES:
        return None
    first = lab.new_seeds(budget)
    points = filter(goal.allows, dict.fromkeys(_along_axes(lab, cube, centre, probes)))
    home, rivals = Sample(centre, first), [Sample(x, first) for x in points if x != centre]
    count = 0
    while rivals and (more := min(count or 1, (end - lab.spent) // (len(rivals) + 1))):
        lab.fill([home, *rivals], count := count + more)
        own, *others = _mean_losses(goal, [home, *rivals])
        scores = [x[0] if (x[1:] <= np.maximum(own[1:], 0)).all() else np.inf for x in others]
        # One that is behind may only have been unlucky, but not for long.
        bar = own[0] if count > 1 or not lab.has_noise else np.inf
        ahead = [rivals[n] for n in np.argsort(scores, kind="stable") if scores[n] < bar]
        if len(rivals := ahead[: max(1, len(rivals) // 3)]) == 1:
            break
    if rivals and _is_clearly_better(lab, goal, rivals[0].point, centre, last - lab.spent):
        return rivals[0].point
    return None


def _along_axes(lab: Lab, cube: Cube, centre: Point, probes: int) -> Iterator[Point]:
    for axis in range(len(cube)):
        place = cube.place(centre)
        for place[axis] in (np.arange(probes) + lab.random.random()) / probes:
            yield cube.point(place, centre)


def _is_clearly_better(lab: Lab, goal: Goal, rival: Point, centre: Point, budget: int) -> bool:
    """On new seeds, and on more of them for as long as it looks likely."""
    first, count = lab.new_seeds(budget), CONFIRMATIONS if lab.has_noise else 1
    samples = [Sample(rival, first), Sample(centre, first)]
    while True:
        lab.fill(samples, count)
        new, old = _mean_losses(goal, samples)
        if not (new[0] < old[0] and (new[1:] <= np.maximum(old[1:], 0)).all()):
            return False
        if np.isinf(old[0]):
            return True
        changes = np.subtract(*(completed(each.values)[:, 0] for each in samples))
        gain, error = old[0] - new[0], changes.std() / count**0.5
        if gain > 2.5 * error or gain < 0.7 * error or 2 * (count := 2 * count) > budget:
            return bool(gain > 2.5 * error)


def descend(lab: Lab, goal: Goal, cube: Cube, start: Point, steps: Floats, budget: int) -> Point:
    """Move downhill along each axis on one seed, with steps that grow or shrink.

    Where there is hardly any noise, this gets to the tip of a kink or the edge of a cliff.
    """
    end, first = lab.spent + budget, lab.new_seeds(1)

    def losses(points: list[Point]) -> Floats:
        samples = {point: Sample(point, first) for point in filter(goal.allows, points)}
        lab.fill(samples.values(), 1)
        return np.array(
            [_mean_losses(goal, [samples[x]])[0, 0] if x in samples else np.inf for x in points]
        )

    best, (least,), steps = start, losses([start]), steps.copy()
    downhill = np.zeros(len(cube))  # the sign that has helped, until the opposite one does
    misses = np.zeros(len(cube), int)
    while end - lab.spent > len(cube) and np.abs(steps).max() > 1e-9:
        place = cube.place(best)
        points = [cube.point(place + step, best) for step in np.diag(steps)]
        found = losses(points)
        helps = found < least
        if helps.sum() > 1:
            points.append(cube.point(place + steps * helps, best))
            found = np.r_[found, losses(points[-1:])]
        if helps.any():
            best, least = points[found.argmin()], found.min()
        downhill, misses = np.where(helps, np.sign(steps), downhill), (misses + 1) * ~helps
        turns = (downhill == 0) | (misses % 3 == 0)
        steps *= np.where(helps, 1.2, np.where(turns, -0.7, 0.4))
    return best


class Boundary:
    """Finds where a line meets the noisy limits, by bisection with a belief in place of a bracket.

    The line goes through `anchor`, and is safer in the `direction`. `checks` trials will test it.
    """

    def __init__(
        self, lab: Lab, goal: Goal, cube: Cube, anchor: Point, direction: Floats, checks: int
    ):
        self._lab, self._goal, self._cube, self._checks = lab, goal, cube, checks
        self._anchor, self._direction = anchor, direction
        self._belief = np.ones(len(_DISTANCES))  # that each position is the first that is safe
        self.safe: list[Sample] = []  # the designs that have looked so

    def find(self, budget: int, bisections: int) -> Sample | None:
        """The boldest design that it believes to be safe. None if none has looked safe."""
        lab, end = self._lab, self._lab.spent + budget * 9 // 10
        tried: dict[int, Sample] = {}  # by position, unless it is sure to be unsafe
        doubt = (1 / self._checks + BISECTION_WASTE / max(budget, 1)) ** 0.5
        clearance = CHECK / self._checks**0.5 + LUCK * doubt
        for later in range(min(bisections, budget // 4), 0, -1):
            # The first steps are long, and so are easy to judge.
            count = (end - lab.spent) // (later if later < 9 else 2 * later)
            position = self._median()
            if self._goal.allows(point := self._point(position)):
                (sample,) = lab.sample([point], max(count, 2))
                if chance := self._chance(sample, clearance):
                    tried[position] = sample
                self.safe += [sample] * (chance > 0.5)
            else:  # so go back towards the anchor
                chance = float(_DISTANCES[position] > 0)
            chance = min(max(chance, 0.003), 0.997)
            self._belief[: position + 1] *= chance
            self._belief[position + 1 :] *= 1 - chance
        if not self.safe:
            return None
        median = self._median()
        nearest = tried[min(tried, key=lambda each: abs(each - median))]
        points = [self._point(median), *[self._anchor] * bool(_DISTANCES[median] < -1)]
        if budget < 40 or not all(map(self._goal.allows, points)):
            return nearest
        samples = lab.sample(points, budget // 20)
        # An anchor that is both safer and better was not held back by the limits after all.
        best = samples[_mean_losses(self._goal, samples)[:, 0].argmin()]
        return best if self._chance(best, clearance) else nearest

    def _median(self) -> int:
        total = self._belief.cumsum()
        return int(total.searchsorted(total[-1] / 2))

    def _point(self, position: int) -> Point:
        place = self._cube.place(self._anchor) + _DISTANCES[position] * self._direction
        return self._cube.point(place, self._anchor)

    def _chance(self, sample: Sample, clearance: float) -> float:
        """That the design is inside every limit by so many standard deviations of one trial."""
        excess = self._goal.losses(completed(sample.values))[:, 1:]
        if sample.failures or np.isnan(excess).any():
            return 0.0
        variances = (excess - excess[0]).var(axis=0, ddof=1)
        deviations = np.sqrt(np.maximum(variances, self._goal.least_variances(sample.values)[1:]))
        room = -excess.mean(axis=0) - clearance * deviations
        scores = np.where(room == 0, np.inf, ratio(room, deviations / len(sample) ** 0.5))
        return float(stdtr(len(sample) - 1, scores).prod())
