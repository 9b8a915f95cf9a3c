"""The stages of `optimize()`, and how they share its budget."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from cimba._engine._series import Floats
from cimba._experiment.search import lines, surface
from cimba._experiment.search.evolution import (
    CLEAR,
    Evolution,
    Generation,
    first_reach,
    usual_population,
)
from cimba._experiment.search.figures import completed, written
from cimba._experiment.search.goals import Goal
from cimba._experiment.search.lab import Lab, Sample
from cimba._experiment.search.optimum import Optimum, Stride, optimum
from cimba._experiment.search.race import Race
from cimba._experiment.search.space import Cube, Point, Space

LEAST_BUDGET = 10
TRIALS_TO_ENUMERATE = 10  # for each design of a noisy space
MOST_LISTED = 200_000  # designs that are put to the rules, to count those that are left
DRAWS_FOR_A_START = 20_000
MOST_CHECKS = 2000
MOST_LOOKS = 600  # trials that are spent to see whether there is any noise
LEAST_STRIDE = 0.06  # in the cube: what the reals may have to make up for a step in an integer
SHARP = 0.93  # an agreement between rankings at which one seed speaks for all


class Optimizer:
    """`starts` are the experiment's design points."""

    def __init__(
        self, lab: Lab, goal: Goal, space: Space, starts: Sequence[Point], confidence: float
    ):
        self._lab, self._goal, self._space, self._confidence = lab, goal, space, confidence
        self._cube = Cube(space)
        self._starts = list(filter(goal.allows, dict.fromkeys(starts))) or [self._allowed_start()]
        self._steps: list[Stride] = []
        self._standing: list[Sample] = []  # best first, in the latest round
        self._fresh: Sample | None = None
        self._fitted: Point | None = None  # the best point of a surface
        self._deviation = 0.0  # of the objective in one trial there
        self._to_safety: Floats | None = None  # from there, if noisy limits hold it back
        self._listed = 0  # designs, if it tried them all

    def result(self) -> Optimum | None:
        """As far as it has come."""
        if not self._standing:
            return None
        found = self._standing, self._fresh, self._steps, self._listed, self._confidence
        return optimum(self._lab, self._goal, *found)

    def run(self) -> None:
        lab = self._lab
        start = self._best_start()
        share = 0.7 if self._is_quiet else 1 / TRIALS_TO_ENUMERATE
        everything = self._listing(max(int(share * lab.left), 2))
        finalists = everything or self._explore(start)
        race = Race(lab, self._goal, self._checks)
        if everything:
            self._race(race, everything, self._spare)
            self._listed = len(everything) * (len(race.samples) == len(everything))
        elif not self._meet_limits():
            self._polish(race, finalists)
        if self._is_quiet:  # or else the noise is rare, and may yet change the order
            spare = max(lab.left - self._noisy_checks, 0)
            self._look_for_noise([x.point for x in self._standing[:3]], min(spare // 3, MOST_LOOKS))
            if lab.has_noise:
                self._race(race, [], self._spare)
        if not self._standing:
            raise lab.nothing_worked()
        (self._fresh,) = lab.sample([self._standing[0].point], min(self._checks, lab.left))

    @property
    def _is_quiet(self) -> bool:
        """Whether a design has worked, and no noise has shown."""
        return bool(self._standing) and not self._lab.has_noise

    @property
    def _checks(self) -> int:
        """How many trials are kept for the winner's estimate."""
        if self._is_quiet:
            return min(max(2, self._lab.budget // 50), 100 if self._goal.limits else 20)
        return self._noisy_checks

    @property
    def _noisy_checks(self) -> int:
        budget, share = self._lab.budget, 5 if self._goal.limits else 12
        return min(max(budget // share, min(budget // 5, 30)), MOST_CHECKS)

    @property
    def _spare(self) -> int:
        return max(self._lab.left - self._checks, 0)

    def _allowed_start(self) -> Point:
        """The closest to the experiment's values of some designs that the rules allow."""
        space, cube, random = self._space, self._cube, self._lab.random
        if space.size <= MOST_LISTED:
            points: Iterator[Point] = space.all_points()
        else:  # powers crowd the draws towards each end, where a rule on a sum is met
            powers = np.exp(random.uniform(-3, 3, (DRAWS_FOR_A_START, 1)))
            points = map(space.at, random.random((DRAWS_FOR_A_START, len(space.axes))) ** powers)
        origin = cube.place(space.start)
        if not (allowed := list(itertools.islice(filter(self._goal.allows, points), 500))):
            raise ValueError(
                "found no design in over= that the functions in subject_to= allow; "
                "give the experiment values that they do"
            )
        return min(allowed, key=lambda point: float(np.linalg.norm(cube.place(point) - origin)))

    def _best_start(self) -> Point:
        """This also shows whether there is noise."""
        race, budget = Race(self._lab, self._goal, self._checks), self._lab.budget
        self._race(race, self._starts, max(2, min(4 * len(self._starts), budget // 10)))
        # If those gave nothing, a search from them might see nothing to follow.
        for _ in range(budget // 50):
            if not self._standing:
                self._race(race, self._drawn(5), 10)
        if self._is_quiet and budget >= 50:  # a start such as "order nothing" hides the noise
            self._look_for_noise(self._drawn(3), min(max(budget // 30, 6), MOST_LOOKS))
        return self._standing[0].point if self._standing else self._starts[0]

    def _look_for_noise(self, points: list[Point], budget: int) -> None:
        lab, end, count = self._lab, self._lab.spent + budget, 2
        while points and not lab.has_noise and count > 1:
            if (count := min(count, (end - lab.spent) // len(points))) > 1:
                lab.sample(points, count)
                count *= 2

    def _drawn(self, count: int) -> list[Point]:
        """Those of so many random designs that the rules allow."""
        shares = self._lab.random.random((count, len(self._space.axes)))
        return list(filter(self._goal.allows, map(self._space.at, shares)))

    def _listing(self, most: int) -> list[Point]:
        """All designs, if they are so few."""
        if self._space.size > (MOST_LISTED if self._goal.has_rules else most):
            return []
        allowed = filter(self._goal.allows, self._space.all_points())
        points = list(itertools.islice(allowed, most + 1))
        return points if len(points) <= most else []

    def _explore(self, start: Point) -> list[Point]:
        """Returns the finalists."""
        lab, cube = self._lab, self._cube
        is_discrete = bool(cube.steps.any() or cube.unordered)
        for_race = 0.3 if self._space.size < np.inf else 0.15 if is_discrete else 0.05
        if self._goal.limits and self._space.size == np.inf:
            for_race = 0.4 if is_discrete else 0.25
        reach = first_reach(lab, self._goal, cube, start, self._spare // 12)
        kept = max(int(self._spare * for_race), min(self._spare, 4))
        generations = 20 + 6 * len(self._space.axes)
        population = usual_population(cube)
        population *= int(np.clip((self._spare / (8 * population * generations)) ** 0.5, 1, 3))
        finalists: list[Point] = []
        origin = start
        kept += self._noisy_checks  # even with no noise so far, since it may yet show
        while (budget := lab.left - kept) >= population * (10 if finalists else 1):
            evolution = Evolution(lab, self._goal, self._space, origin, reach, population)
            finalists += self._evolve(evolution, budget, generations)
            # What is left goes to a wider search from elsewhere, in case that optimum was local.
            origin = next(iter(self._drawn(20)), start)
            reach, population = np.full(len(cube), 0.25), min(2 * population, 400)
        return [*finalists, start]

    def _evolve(self, evolution: Evolution, budget: int, generations: int) -> list[Point]:
        """Until it converges; or until noise stops it, and then a surface takes over.

        Early on, it looks for a better place to be. Late on, with no noise, it goes axis by axis.
        """
        lab, end, cube = self._lab, self._lab.spent + budget, self._cube
        look, turn, last = (lab.spent + share * budget for share in (0.15, 0.2, 0.7))
        is_stuck = is_sharp = False
        for generation in evolution.run(budget, 2 * generations):
            self._note(generation.ranked)
            if lab.spent > look:
                look, allowance = np.inf, min(budget // 4, end - lab.spent)
                better = lines.leap(lab, self._goal, cube, generation.centre, allowance)
                if better and end - lab.spent >= evolution.population:
                    return self._evolve(evolution.moved_to(better), end - lab.spent, generations)
            can_fit = len(cube) and end - lab.spent >= surface.least_budget(cube)
            is_clear = evolution.agreement >= CLEAR and not (self._goal.limits and lab.has_noise)
            if is_stuck := bool(can_fit and lab.spent > turn and not is_clear):
                break
            is_late = lab.spent > last and end - lab.spent >= 10 * len(cube) > 0
            if is_sharp := is_late and evolution.agreement > SHARP and not self._goal.limits:
                break
        settled, latest = evolution.settled(), evolution.history[-1]
        finalists = [settled.centre, latest.centre, *(x.point for x in latest.ranked[:1])]
        if is_stuck:
            fitted = self._fit(evolution.history, settled, end - lab.spent)
            return [*fitted, settled.centre]
        if is_sharp:
            steps = np.maximum(np.sqrt(latest.spread.diagonal()), cube.steps)
            best = lines.descend(lab, self._goal, cube, finalists[-1], steps, end - lab.spent)
            finalists.append(best)
        if self._goal.limits or not lab.has_noise:
            finalists += self._best_of(evolution.history)
        return finalists

    def _best_of(self, history: list[Generation]) -> list[Point]:
        """The design that looked best of all, among those that looked feasible."""
        samples = [sample for each in history for sample in each.ranked if not sample.failures]
        if not samples:
            return []
        losses = self._goal.losses(np.array([completed(x.values).mean(axis=0) for x in samples]))
        excess = np.maximum(losses[:, 1:], 0).sum(axis=1)
        return [samples[np.lexsort([losses[:, 0], excess])[0]].point]

    def _fit(self, history: list[Generation], settled: Generation, budget: int) -> list[Point]:
        lab = self._lab
        fitted = surface.Surface(lab, self._goal, self._cube, settled, self._checks)
        for generation in history[len(history) // 3 :]:
            fitted.learn(generation.ranked)
        reals, end = Cube(self._space, only_reals=True), lab.spent + budget
        # Where limits tie the reals to the integers, the reals are tuned last and alone.
        is_mixed = self._goal.limits and 1 < len(reals) < len(self._cube)
        rounds = surface.ROUNDS // 2 if is_mixed else surface.ROUNDS
        for samples in fitted.run(budget * rounds // surface.ROUNDS, rounds):
            self._plot(samples)
        if is_mixed:
            settled = Generation([], fitted.finalists()[0], fitted.spread_of_reals())
            fitted = surface.Surface(lab, self._goal, reals, settled, self._checks)
            for samples in fitted.run(end - lab.spent, rounds):
                self._plot(samples)
        finalists = fitted.finalists()
        self._fitted, self._deviation = finalists[0], fitted.deviation
        self._to_safety = fitted.way_to_safety() if self._goal.limits else None
        return finalists

    def _meet_limits(self) -> bool:
        """Move the surface's best design to just inside the limits. Returns whether it could."""
        if self._fitted is None or self._to_safety is None:
            return False
        reals = Cube(self._space, only_reals=True)
        rivals = self._rivals_at_limits(reals, self._fitted, self._to_safety)
        leader = rivals[0].point if rivals else self._fitted
        line = lines.Boundary(self._lab, self._goal, reals, leader, self._to_safety, self._checks)
        if (found := line.find(self._spare, 14)) is None:
            return False
        others = (x for x in (*rivals[1:], *line.safe) if x.point != found.point)
        ranked = lines.best_first(self._goal, [found, *others])
        # Those ahead of it are too close to the limits.
        self._standing = ranked[ranked.index(found) :] if found in ranked else [found]
        self._plot([found])
        return True

    def _rivals_at_limits(self, reals: Cube, leader: Point, direction: Floats) -> list[Sample]:
        """Nearby integers and categories, each with reals that suit it. The best is first."""
        lab, goal = self._lab, self._goal
        stride = direction * max(1, LEAST_STRIDE / np.linalg.norm(direction))
        end, each = lab.spent + self._spare * 6 // 10, max(self._spare // 8, 32)
        seen: dict[Point, Sample | None] = {}
        rivals: list[Sample] = []
        while reals.unordered:
            near = filter(goal.allows, (leader, *self._neighbours(leader)))
            unseen = (x for x in near if reals.categories(x) not in seen)
            new = list(itertools.islice(unseen, max(end - lab.spent, 0) // each))
            for point in new:
                line = lines.Boundary(lab, goal, reals, point, stride, self._checks)
                seen[reals.categories(point)] = line.find(each * 7 // 8, 8)
            if not new or not (points := [x.point for x in seen.values() if x is not None]):
                break
            count = max(1, len(new) * each // (8 * len(points)))
            rivals = lines.best_first(goal, lab.sample(points, count)) or rivals
            leader = rivals[0].point if rivals else leader
        return rivals

    def _polish(self, race: Race, finalists: list[Point]) -> None:
        """Race the finalists, and then the leader's neighbours for as long as it changes."""
        distinct: dict[str, Point] = {}
        for point in filter(self._goal.allows, finalists):
            distinct.setdefault(written({"point": point}), point)
        entrants = list(distinct.values())
        race.favourite = self._fitted
        if self._goal.limits and not self._cube.steps.all():
            race.caution = 1.5  # which costs little, since a real can move a little
            for _ in range(2):
                self._race(race, entrants, self._spare // 3)
                entrants = list(filter(self._goal.allows, self._compromises(race)))
        if not (self._cube.steps.any() or self._cube.unordered):
            # So short a race may miss the rare costs that the surface has seen.
            race.head_start = self._deviation * (not self._goal.limits)
            self._race(race, entrants, self._spare)
            return
        self._race(race, entrants, max(self._spare // 8, min(self._spare, len(entrants))))
        seen = set()
        while self._standing and (leader := self._standing[0].point) not in seen:
            seen.add(leader)
            budget = self._spare // 2 if self._lab.has_noise else self._spare
            new = (x for x in self._neighbours(leader) if x not in race.samples)
            most = budget // 6 if self._lab.has_noise else budget
            self._race(race, list(itertools.islice(filter(self._goal.allows, new), most)), budget)
        self._race(race, [], self._spare)

    def _compromises(self, race: Race) -> Iterator[Point]:
        """Designs on the way from a better one that just misses the limits to the leader."""
        if (missed := race.near_miss()) is not None:
            leader = self._standing[0].point
            start, end = self._cube.place(missed.point), self._cube.place(leader)
            for share in np.minimum(missed.share * np.array([0.3, 0.7, 1.5, 4]), 0.7):
                yield self._cube.point(start + share * (end - start), leader)

    def _neighbours(self, point: Point) -> Iterator[Point]:
        """Designs that differ by one step or category; then by a step in each of two integers."""
        moves = [
            (place, other)
            for place, axis in enumerate(self._space.axes)
            if axis.choices is not None
            for other in (
                (point[place] - 1, point[place] + 1)
                if axis.is_ordered
                else range(len(axis.choices))
            )
            if other != point[place] and 0 <= other <= axis.high
        ]
        steps = [move for move in moves if self._space.axes[move[0]].is_ordered]
        pairs = [(a, b) for a, b in itertools.combinations(steps, 2) if a[0] != b[0]]
        # A swap, which keeps the total, is likelier to help than two steps the same way.
        pairs.sort(key=lambda pair: abs(sum(other - point[place] for place, other in pair)))
        for changes in map(dict, [*([move] for move in moves), *pairs]):
            yield tuple(changes.get(place, each) for place, each in enumerate(point))

    def _race(self, race: Race, points: list[Point], budget: int) -> None:
        for _ in race.run(points, budget):
            self._standing = race.standing() or self._standing
            self._plot(self._standing[:1])

    def _note(self, ranked: list[Sample]) -> None:
        self._standing = ranked or self._standing
        self._plot(ranked)

    def _plot(self, samples: list[Sample]) -> None:
        means = np.array([completed(each.values)[:, 0].mean() for each in samples])
        if len(means := means[~np.isnan(means)]):
            low, middle, high = np.sort(means)[len(means) * np.arange(1, 4) // 4].tolist()
            self._steps.append(Stride(self._lab.spent, middle, low, high))
