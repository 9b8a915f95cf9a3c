"""Searches along straight lines, for what a cloud of designs cannot see."""

from collections.abc import Iterator
from typing import NamedTuple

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
CLOSE_CALL = 8  # standard errors from a limit, beyond which a design says little of where it is
_DISTANCES = np.sinh(np.linspace(-3.5, 3.5, 4001))  # along a line; the near ones are likelier


def _mean_losses(goal: Goal, samples: list[Sample]) -> Floats:
    """Infinite for a design that failed or gave no values."""
    losses = goal.losses(np.array([completed(each.values).mean(axis=0) for each in samples]))
    has_failed = np.array([each.failures > 0 for each in samples])
    losses[has_failed | np.isnan(losses).any(axis=1)] = np.inf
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


class _Sounding(NamedTuple):
    distance: float  # along the line
    sample: Sample
    room: Floats  # inside each limit and its clearance, in standard deviations of one trial

    @property
    def chance(self) -> float:
        """That it has room inside every limit."""
        count = len(self.sample)
        return float(stdtr(count - 1, self.room * count**0.5).prod())


class Boundary:
    """Finds where a line meets the noisy limits, by bisection with a belief in place of a bracket.

    The line goes through `anchor`, and is safer in the `direction`. `checks` trials will test it.
    """

    def __init__(
        self, lab: Lab, goal: Goal, cube: Cube, anchor: Point, direction: Floats, checks: int
    ):
        self._lab, self._goal, self._cube, self._checks = lab, goal, cube, checks
        self._anchor, self._direction = anchor, direction
        self._belief = np.ones(len(_DISTANCES))  # that each is the first that is safe
        self._readings: list[_Sounding] = []

    @property
    def safe(self) -> list[Sample]:
        """The designs that have looked so."""
        return [each.sample for each in self._readings if each.chance > 0.5]

    def find(self, budget: int, bisections: int) -> Sample | None:
        """The boldest design that it believes to be safe. None if none has looked safe."""
        lab, end = self._lab, self._lab.spent + budget * 9 // 10
        doubt = (1 / self._checks + BISECTION_WASTE / max(budget, 1)) ** 0.5
        clearance = CHECK / self._checks**0.5 + LUCK * doubt
        for later in range(min(bisections, budget // 4), 0, -1):
            # The first steps are long, and so are easy to judge.
            count = (end - lab.spent) // (later if later < 9 else 2 * later)
            distance = self._estimate() if later < bisections // 2 else self._median()
            if self._goal.allows(point := self._point(distance)):
                (sample,) = lab.sample([point], max(count, 2))
                self._readings.append(_Sounding(distance, sample, self._room(sample, clearance)))
                chance = self._readings[-1].chance
            else:  # so go back towards the anchor
                chance = float(distance > 0)
            chance = min(max(chance, 0.003), 0.997)
            self._belief *= np.where(distance >= _DISTANCES, chance, 1 - chance)
        if not self.safe:
            return None
        distance = self._estimate()
        possible = (each for each in self._readings if each.chance)
        nearest = min(possible, key=lambda each: abs(each.distance - distance)).sample
        points = [self._point(distance), *[self._anchor] * (distance < -1)]
        if budget < 40 or not all(map(self._goal.allows, points)):
            return nearest
        # An anchor that is both safer and better was not held back by the limits after all.
        best = best_first(self._goal, lab.sample(points, budget // 20))
        return best[0] if best and self._room(best[0], clearance).min() > -np.inf else nearest

    def _median(self) -> float:
        total = self._belief.cumsum()
        return float(_DISTANCES[total.searchsorted(total[-1] / 2)])

    def _estimate(self) -> float:
        """Where a straight line through the close calls has no room, if they show one."""
        rows = [(x.distance, x.room.min(), len(x.sample)) for x in self._readings]
        distances, rooms, counts = np.array(rows).reshape(-1, 3).T
        if len(rows) < 4 or not np.isfinite(rooms).all():
            return self._median()
        weights = counts / (1 + counts * (rooms / CLOSE_CALL) ** 2) ** 2
        middle, room = (np.average(each, weights=weights) for each in (distances, rooms))
        spread, rise = weights * (distances - middle) @ np.c_[distances - middle, rooms - room]
        if not rise > 1.5 * spread**0.5:
            return self._median()
        return float(np.clip(middle - room * spread / rise, distances.min(), distances.max()))

    def _point(self, distance: float) -> Point:
        place = self._cube.place(self._anchor) + distance * self._direction
        return self._cube.point(place, self._anchor)

    def _room(self, sample: Sample, clearance: float) -> Floats:
        """As in a _Sounding. It is infinite for a limit with no noise, and after a failure."""
        excess = self._goal.losses(completed(sample.values))[:, 1:]
        if sample.failures or np.isnan(excess).any():
            return np.array([-np.inf])
        variances = (excess - excess[0]).var(axis=0, ddof=1)
        deviations = np.sqrt(np.maximum(variances, self._goal.least_variances(sample.values)[1:]))
        room = -excess.mean(axis=0) - clearance * deviations
        return np.where(room == 0, np.inf, ratio(room, deviations))
