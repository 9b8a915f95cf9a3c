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
CONFIRMATIONS = 8  # trials for each of two designs
# How far inside its limits a design is put, in standard errors of the trials that will check it.
# The check itself takes 1.645, and the rest is for its luck and for the error of the bisection.
CLEARANCE = 3.2
_DISTANCES = np.sinh(np.linspace(-3.5, 3.5, 4001))  # along a line; the near ones are likelier


def mean_losses(goal: Goal, samples: list[Sample]) -> Floats:
    """Infinite for a design that failed or gave no values."""
    losses = goal.losses(np.array([completed(each.values).mean(axis=0) for each in samples]))
    losses[np.isnan(losses).any(axis=1) | [each.failures > 0 for each in samples]] = np.inf
    return losses


def leap(lab: Lab, goal: Goal, cube: Cube, centre: Point, budget: int) -> Point | None:
    """A clearly better design that is far from `centre` along one axis, if it finds one.

    That is how a search gets off a plateau, or over a ridge. Other axes keep what it has learnt.
    """
    end = lab.spent + budget - 2 * CONFIRMATIONS
    probes = min((end - lab.spent) // (2 * len(cube) + 1), MOST_PROBES)
    if probes < FEWEST_PROBES:
        return None
    first = lab.new_seeds(budget)
    points = filter(goal.allows, dict.fromkeys(_along_axes(lab, cube, centre, probes)))
    home, rivals = Sample(centre, first), [Sample(x, first) for x in points if x != centre]
    count = 0
    while rivals and (more := min(count or 1, (end - lab.spent) // (len(rivals) + 1))):
        lab.fill([home, *rivals], count := count + more)
        own, *others = mean_losses(goal, [home, *rivals])
        scores = [x[0] if (x[1:] <= np.maximum(own[1:], 0)).all() else np.inf for x in others]
        # One that is behind may only have been unlucky, but not for long.
        bar = own[0] if count > 1 or not lab.has_noise else np.inf
        ahead = [rivals[n] for n in np.argsort(scores, kind="stable") if scores[n] < bar]
        if len(rivals := ahead[: max(1, len(rivals) // 3)]) == 1:
            break
    is_better = rivals and _is_clearly_better(lab, goal, rivals[0].point, centre)
    return rivals[0].point if is_better else None


def _along_axes(lab: Lab, cube: Cube, centre: Point, probes: int) -> Iterator[Point]:
    for axis in range(len(cube)):
        place = cube.place(centre)
        for place[axis] in (np.arange(probes) + lab.random.random()) / probes:
            yield cube.point(place, centre)


def _is_clearly_better(lab: Lab, goal: Goal, rival: Point, centre: Point) -> bool:
    samples = lab.sample([rival, centre], CONFIRMATIONS if lab.has_noise else 1)
    new, old = mean_losses(goal, samples)
    if not (new[0] < old[0] and (new[1:] <= np.maximum(old[1:], 0)).all()):
        return False
    if np.isinf(old[0]):
        return True
    changes = np.subtract(*(completed(each.values)[:, 0] for each in samples))
    return bool(old[0] - new[0] > 3 * changes.std() / len(changes) ** 0.5)


def descend(lab: Lab, goal: Goal, cube: Cube, start: Point, steps: Floats, budget: int) -> Point:
    """Move downhill along each axis on one seed, with steps that grow or shrink.

    Where there is hardly any noise, this gets to the tip of a kink or the edge of a cliff.
    """
    end, first = lab.spent + budget, lab.new_seeds(1)

    def losses(points: list[Point]) -> Floats:
        samples = {point: Sample(point, first) for point in filter(goal.allows, points)}
        lab.fill(samples.values(), 1)
        return np.array(
            [mean_losses(goal, [samples[x]])[0, 0] if x in samples else np.inf for x in points]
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

    def find(self, budget: int, bisections: int) -> Sample | None:
        """The boldest design that it believes to be safe. None if none has looked safe."""
        lab, end = self._lab, self._lab.spent + budget * 9 // 10
        tried: dict[int, Sample] = {}  # by position, unless it is sure to be unsafe
        has_looked_safe = False
        for later in range(min(bisections, budget // 4), 0, -1):
            # The first steps are long, and so are easy to judge.
            count = (end - lab.spent) // (later if later < 9 else 2 * later)
            position = self._median()
            if self._goal.allows(point := self._point(position)):
                (sample,) = lab.sample([point], max(count, 2))
                if chance := self._chance(sample):
                    tried[position] = sample
                has_looked_safe |= chance > 0.5
            else:  # so go back towards the anchor
                chance = float(_DISTANCES[position] > 0)
            chance = min(max(chance, 0.003), 0.997)
            self._belief[: position + 1] *= chance
            self._belief[position + 1 :] *= 1 - chance
        if not has_looked_safe:
            return None
        median = self._median()
        position = min(tried, key=lambda each: abs(each - median))
        if _DISTANCES[position] < -1 and budget >= 20 and self._goal.allows(self._anchor):
            # Perhaps the limits were not what held the anchor back.
            both = lab.sample([tried[position].point, self._anchor], budget // 20)
            bold, safe = mean_losses(self._goal, both)[:, 0]
            return both[1] if safe < bold else tried[position]
        return tried[position]

    def _median(self) -> int:
        total = self._belief.cumsum()
        return int(total.searchsorted(total[-1] / 2))

    def _point(self, position: int) -> Point:
        place = self._cube.place(self._anchor) + _DISTANCES[position] * self._direction
        return self._cube.point(place, self._anchor)

    def _chance(self, sample: Sample) -> float:
        """That the design is far enough inside every limit."""
        excess = self._goal.losses(completed(sample.values))[:, 1:]
        if sample.failures or np.isnan(excess).any():
            return 0.0
        variances = (excess - excess[0]).var(axis=0, ddof=1)
        deviations = np.sqrt(np.maximum(variances, self._goal.least_variances(sample.values)[1:]))
        room = -excess.mean(axis=0) - CLEARANCE * deviations / self._checks**0.5
        scores = np.where(room == 0, np.inf, ratio(room, deviations / len(sample) ** 0.5))
        return float(stdtr(len(sample) - 1, scores).prod())
