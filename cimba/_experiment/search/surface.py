"""The close search, for when noise hides the differences between good designs.

Ranks favour the design that usually wins, which need not have the best mean. So this fits
quadratics to the outputs themselves by least squares, and moves to their best point.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from cimba._engine._series import Floats
from cimba._experiment.search.evolution import REDRAWS, WIDEST, Generation
from cimba._experiment.search.figures import ratio
from cimba._experiment.search.goals import Goal
from cimba._experiment.search.lab import Lab, Sample
from cimba._experiment.search.race import MARGIN
from cimba._experiment.search.regression import Regression, regress
from cimba._experiment.search.space import Cube, Point

ROUNDS = 10
PAIRS = 2  # of opposite designs in a block, which shares its seeds
NARROW = 0.4  # the width of some blocks, as a share of the cloud's
MOST_BLOCKS = 150  # in a round; more trials than that go to replications
MOST_ROUNDED = 20  # integers; any others go to the nearest
TRUST = 1.5  # the longest move along an axis of the cloud, in its standard deviations
# The curvature to aim at, in its standard errors. A wider cloud would fit a quadratic less well.
SIGNAL = 4.0


class _Round(NamedTuple):
    places: Floats
    losses: Floats  # by design, then as `Goal.losses` gives them
    variances: Floats  # of one trial's losses
    trials: int


class _Quadratics(NamedTuple):
    """For each loss, a quadratic in the cloud's own coordinates."""

    levels: Floats
    slopes: Floats
    curvatures: Floats
    noise: float  # the objective's, as in Regression
    growth: float  # likewise, of the limits if there are any
    deviations: Floats  # of one trial

    def at(self, offset: Floats) -> Floats:
        values: Floats = self.levels + (self.slopes + self.curvatures @ offset / 2) @ offset
        return values

    def gradients(self, offset: Floats) -> Floats:
        gradients: Floats = self.slopes + self.curvatures @ offset
        return gradients


class _Solution(NamedTuple):
    offset: Floats  # from the middle of the cloud, in its own coordinates
    merit: float  # the less the better


def _shrunk(line: Regression, is_square: NDArray[np.bool_]) -> Floats:
    """Its coefficients, with a curvature that is as even as the noise in it allows."""
    coefficients = line.coefficients.copy()
    curved, variances = coefficients[-len(is_square) :], line.variances[-len(is_square) :]
    for group, centre in (is_square, curved[is_square].mean()), (~is_square, 0):
        if spread := ((curved[group] - centre) ** 2).sum():
            kept = max(1 - variances[group][1:].sum() / spread, 0)
            curved[group] = centre + kept * (curved[group] - centre)
    return coefficients


def _root(spread: Floats) -> Floats:
    """Axes that have that covariance, even if it is all but flat in some direction."""
    root: Any = np.linalg.cholesky(spread + np.diag(1e-10 * spread.diagonal()))
    return np.asarray(root)


def least_budget(cube: Cube) -> int:
    return 12 * (2 * len(cube) + 1)


class Surface:
    """It starts from where an evolution has `settled`. `checks` is as for a Race."""

    def __init__(self, lab: Lab, goal: Goal, cube: Cube, settled: Generation, checks: int):
        self._lab, self._goal, self._cube, self._checks = lab, goal, cube, checks
        self.centre, self._middle = settled.centre, cube.place(settled.centre)
        spread = 0.9 * settled.spread + 0.1 * np.diag(settled.spread.diagonal() + 1e-20)
        self._axes = self._bounded(_root(spread))  # of the cloud, as columns
        self._blocks: list[_Round] = []
        self._last_move = np.zeros(len(cube))
        self.deviation = 0.0  # of the objective in one trial
        self._growth = 0.5  # of the noise with the distance between designs, as in Regression

    def learn(self, samples: Sequence[Sample]) -> None:
        """From designs that had the same seeds."""
        cube, own = self._cube, self._cube.categories(self.centre)
        kept = [
            x for x in samples if cube.categories(x.point) == own and np.isfinite(x.values).all()
        ]
        if len(kept) > 1:
            losses = self._goal.losses(np.array([each.values for each in kept]))
            places = np.array([cube.place(each.point) for each in kept])
            self._blocks.append(_Round(places, losses.mean(1), losses.var(1), losses.shape[1]))

    def run(self, budget: int, rounds: int) -> Iterator[list[Sample]]:
        """Gives each round's samples."""
        lab, end = self._lab, self._lab.spent + budget
        for later in range(rounds, 0, -1):
            blocks = (end - lab.spent) // (later * 2 * PAIRS)
            trials = max(1, -(-blocks // MOST_BLOCKS))
            drawn = [self._block(lab.new_seeds(trials)) for _ in range(blocks // trials)]
            samples = [sample for block in drawn for sample in block]
            lab.fill(samples, trials)
            for block in drawn:
                self.learn(block)
            if (fit := self._fitted()) is not None:
                self._growth, self.deviation = fit.growth, fit.deviations[0]
                offset = self._best(fit, MARGIN + 1, np.full(len(self._cube), np.nan)).offset
                self._move(offset)
                if later > 1:
                    self._reshape(fit, offset, budget)
            yield samples

    def finalists(self) -> list[Point]:
        """Its best design and, where there are limits, bolder and safer designs."""
        is_settled = not (self._goal.limits or self._cube.steps.any())
        if is_settled or (fit := self._fitted()) is None:
            return [self.centre]
        margins = MARGIN + 1, MARGIN - 0.5, MARGIN + 3, MARGIN + 6, MARGIN + 12
        points = [self._rounded(fit, each) for each in margins[: 5 if self._goal.limits else 1]]
        return [*filter(self._goal.allows, points), self.centre]

    def way_to_safety(self) -> Floats | None:
        """A step in the reals away from the limits that hold its best design back, if any do."""
        is_real = self._cube.steps == 0
        if not is_real.any() or (fit := self._fitted()) is None:
            return None
        offset = self._best(fit, MARGIN + 1, np.full(len(self._cube), np.nan)).offset
        gradients = fit.gradients(offset)[1:]
        lengths = np.linalg.norm(gradients, axis=1)
        margins = (MARGIN + 1) * fit.deviations[1:] / self._checks**0.5
        binds = (fit.at(offset)[1:] + margins > -0.01 * lengths) & (lengths > 0)
        slopes = np.linalg.solve(self._axes.T, (gradients[binds].T / lengths[binds]).sum(axis=1))
        step = -self.spread_of_reals() @ slopes[is_real]
        if not (length := -step @ slopes[is_real]) > 0:
            return None
        return np.asarray(step / length**0.5)

    def spread_of_reals(self) -> Floats:
        """The cloud's covariance when its integers are fixed."""
        is_real = self._cube.steps == 0
        return np.linalg.inv(np.linalg.inv(self._axes @ self._axes.T)[np.ix_(is_real, is_real)])

    def _rounded(self, fit: _Quadratics, margin: float) -> Point:
        """Its integers are rounded in turn, each the better way once the rest have adapted."""
        steps, fixed = self._cube.steps, np.full(len(self._cube), np.nan)
        best = self._best(fit, margin, fixed)
        for n in np.flatnonzero(steps)[:MOST_ROUNDED]:
            position = np.clip((self._middle + self._axes @ best.offset)[n], 0, 1) / steps[n]
            options = [
                np.where(np.arange(len(steps)) == n, whole * steps[n], fixed)
                for whole in sorted({math.floor(position + 1e-6), math.ceil(position - 1e-6)})
            ]
            solved = ((self._best(fit, margin, each), each) for each in options)
            best, fixed = min(solved, key=lambda pair: pair[0].merit)
        return self._cube.point(self._place(best.offset), self.centre)

    def _place(self, offset: Floats) -> Floats:
        """One that is on a bound but for rounding is put there."""
        place = np.clip(self._middle + self._axes @ offset, 0, 1)
        return np.where(np.abs(place - place.round()) < 1e-12, place.round(), place)

    def _block(self, first: int) -> list[Sample]:
        """Some are narrow: those show the slope best, if common random numbers work well."""
        random, points = self._lab.random, dict[Point, None]()
        scale = NARROW if random.random() < 0.15 + 0.5 * self._growth else 1
        for attempt in range(REDRAWS):
            step = self._axes @ random.standard_normal(len(self._cube))
            step *= scale if attempt < 2 * PAIRS else 1
            pair = (self._cube.point(self._inside(x), self.centre) for x in (step, -step))
            points |= dict.fromkeys(filter(self._goal.allows, pair))
            if len(points) >= 2 * PAIRS:
                break
        return [Sample(point, first) for point in list(points)[: 2 * PAIRS]]

    def _inside(self, step: Floats) -> Floats:
        """Outputs often soar at a bound, so a step towards one stops short of it."""
        room = 0.8 * np.where(step < 0, self._middle, 1 - self._middle)
        place: Floats = self._middle + room * np.tanh(ratio(step, room))
        return place

    def _fitted(self) -> _Quadratics | None:
        size, blocks = len(self._cube), self._blocks
        if not blocks:
            return None
        owners = np.arange(len(blocks)).repeat([len(each.places) for each in blocks])
        places = np.concatenate([each.places for each in blocks])
        losses = np.concatenate([each.losses for each in blocks])
        offsets = np.linalg.solve(self._axes, (places - self._middle).T).T
        # Designs outside the cloud count for less and less.
        outside = np.maximum((offsets**2).sum(axis=1) / (size + 2 * (2 * size) ** 0.5 + 1), 1)
        nearness = outside**-4.0
        if nearness.sum() < 3 * size + 3:
            return None
        weights = np.array([each.trials for each in blocks])[owners] * nearness
        has_products = nearness.sum() > 3 * size * (size + 3) / 2
        rows, columns = np.triu_indices(size) if has_products else np.diag_indices(size)
        terms = np.hstack([offsets, offsets[:, rows] * offsets[:, columns]])
        lines = [regress(terms, each, owners, weights, nearness, size) for each in losses.T]
        coefficients = np.array([_shrunk(each, rows == columns) for each in lines])
        rest = losses - terms @ coefficients.T
        levels = np.average(rest, axis=0, weights=weights)
        variances = np.concatenate([each.variances for each in blocks]) + (rest - levels) ** 2
        curvatures = np.zeros((losses.shape[1], size, size))
        curvatures[:, rows, columns] = coefficients[:, size:]
        curvatures = curvatures + curvatures.transpose(0, 2, 1)
        # A curvature that the noise could hide is taken to be that large, to keep moves short.
        for number, line in enumerate(lines):
            values, vectors = np.linalg.eigh(curvatures[number])
            doubt = 2 * np.sqrt(line.variances[size:][rows == columns].mean() / size)
            least = max(doubt, 0.2 * values.mean())
            curvatures[number] = vectors * np.maximum(values, least) @ vectors.T
        deviations = np.sqrt(np.average(variances, axis=0, weights=weights))
        growth = max(each.growth for each in lines[bool(self._goal.limits) :])
        return _Quadratics(
            levels, coefficients[:, :size], curvatures, lines[0].noise, growth, deviations
        )

    def _best(self, fit: _Quadratics, margin: float, fixed: Floats) -> _Solution:
        """The best place that is near, in the box, and within the limits.

        It has those coordinates of `fixed` that are not NaN.
        """
        low, high = np.fmax(fixed - 1e-9, 0), np.fmin(fixed + 1e-9, 1)
        trust = TRUST if np.isnan(fixed).all() else 2 * TRUST
        size, limits = len(self._cube), len(self._goal.limits)
        scales = np.linalg.norm(fit.slopes, axis=1) + np.linalg.norm(fit.curvatures, axis=(1, 2))
        scales = np.where(scales > 0, scales, 1)
        margins = margin * fit.deviations[1:] / self._checks**0.5
        widths = np.linalg.norm(self._axes, axis=1)
        walls = self._axes / widths[:, None]

        # Each limit has a slack, so that there is an answer even if none is feasible.
        def room(x: Floats) -> Floats:
            place = self._middle + self._axes @ x[:size]
            within = x[size:] - (fit.at(x[:size])[1:] + margins) / scales[1:]
            return np.concatenate([(place - low) / widths, (high - place) / widths, within])

        def room_gradients(x: Floats) -> Floats:
            slopes = np.vstack([walls, -walls, -fit.gradients(x[:size])[1:] / scales[1:, None]])
            return np.hstack([slopes, np.eye(len(slopes), limits, -2 * size)])

        found = minimize(
            lambda x: (fit.at(x[:size])[0] - fit.levels[0]) / scales[0] + 100 * x[size:].sum(),
            np.zeros(size + limits),
            jac=lambda x: np.r_[fit.gradients(x[:size])[0] / scales[0], np.full(limits, 100)],
            method="SLSQP",
            bounds=[(-trust, trust)] * size + [(0, None)] * limits,
            constraints={"type": "ineq", "fun": room, "jac": room_gradients},
        )
        is_inside = room(found.x).min() > -1e-3
        return _Solution(np.nan_to_num(found.x[:size]), found.fun if is_inside else math.inf)

    def _move(self, offset: Floats) -> None:
        for share in 0.7 ** np.arange(10):
            place = self._place(share * offset)
            if self._goal.allows(point := self._cube.point(place, self.centre)):
                self._middle, self.centre = place, point
                return

    def _reshape(self, fit: _Quadratics, offset: Floats, budget: int) -> None:
        """Widen the cloud in the directions where it shows too little, and narrow it in others."""
        earlier, self._last_move = np.linalg.solve(self._axes, self._last_move), self._axes @ offset
        is_onward = earlier @ offset >= 0.5 * np.linalg.norm(earlier) * np.linalg.norm(offset)
        is_travelling = is_onward and earlier.any() and np.abs(offset).max() > 0.99 * TRUST
        if self._goal.limits:
            self._axes = self._bounded(
                self._axes * (1.2 if is_travelling else 1.05 - 0.3 * fit.growth)
            )
            return
        values, vectors = np.linalg.eigh(fit.curvatures[0])
        signals = np.maximum(values, np.abs(fit.gradients(offset)[0] @ vectors) / 2)
        wanted = np.full(len(values), SIGNAL * 2 * fit.noise / budget**0.5)
        # Where the noise grows with the distance between designs, a wider cloud sees no better.
        most = max(1.5 - 0.75 * self._growth, 1.1 * is_travelling)
        # But one that sees no curvature at all may have shrunk by chance.
        most = np.where(wanted > 2 * signals, 1.5, most)
        factors = np.clip(np.sqrt(ratio(wanted, signals)), 1.0 if is_travelling else 0.7, most)
        self._axes = self._bounded(self._axes @ vectors * factors)

    def _bounded(self, axes: Floats) -> Floats:
        """No wider than the box, and wide enough to reach the neighbouring integers."""
        widths = np.linalg.norm(axes, axis=1)
        axes = axes * np.minimum(WIDEST / widths, 1)[:, None]
        if not self._cube.steps.any():
            return np.asarray(axes)
        spread = axes @ axes.T
        own = 1 / np.linalg.inv(spread).diagonal()  # along each axis, when the others are fixed
        return _root(spread + np.diag(np.maximum((self._cube.steps / 2) ** 2 - own, 0)))
