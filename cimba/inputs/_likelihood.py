"""Fits a family to many samples at once, by maximum likelihood."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cimba._engine._series import Floats
from cimba.inputs._candidates import Candidate
from cimba.inputs._distribution import Distribution, Mixture
from cimba.inputs._observations import Observations

# What each parameter adds to the Bayesian criterion. A simple family that is true is then kept
# 99% of the time in a sample of 200.
_SURCHARGE = 2.0
_NUDGE = 1e-3  # for derivatives
_STENCILS = {
    1: np.array([[0.0], [1], [-1]]),
    2: np.array([[0.0, 0], [1, 0], [-1, 0], [0, 1], [0, -1], [1, 1]]),
}


class FamilyForm(NamedTuple):
    """A family, perhaps with more zeros than it would give."""

    candidate: Candidate
    has_extra_zeros: bool = False


class Fitted(NamedTuple):
    """Its arrays have a row for each sample, and one column."""

    form: FamilyForm
    a: Floats
    b: Floats
    extra_zeros: Floats  # their share
    score: Floats  # the less the better; infinite if it cannot give the sample

    def cdf(self, values: Floats, rows: Any) -> Any:
        with np.errstate(all="ignore"):
            survival = self.form.candidate.survival(values, self.a[rows], self.b[rows])
        return 1 - (1 - self.extra_zeros[rows]) * survival

    def distribution(self, digits: int) -> Distribution:
        """Of the first sample, with its parameters rounded so that they print short."""

        def short(value: Any) -> Any:
            return value if type(value) is int else float(f"{value:.{digits}g}")

        candidate = self.form.candidate
        parameters = candidate.parameters(self.a.item(0), self.b.item(0))
        made = candidate.family(**{name: short(value) for name, value in parameters.items()})
        made = made.truncated(0, None) if candidate.is_cut_at_zero else made
        zeros = self.extra_zeros.item(0)
        return Mixture([0, made], [short(zeros), short(1 - zeros)]) if zeros else made


def fitted(form: FamilyForm, samples: Observations) -> Fitted:
    candidate = form.candidate
    with np.errstate(all="ignore"):
        tally = samples.nonzero if form.has_extra_zeros else samples.whole
        a, b, stride = candidate.start(tally, samples.grid)
        a, b = np.broadcast_arrays(a, b)

        def moved(moves: Floats) -> tuple[Any, Any]:
            return a + stride * moves[..., :1], b + moves[..., 1:] if candidate.size > 1 else b

        def height(moves: Floats) -> Any:
            return _likelihood(form, samples, *moved(moves))[0][..., 0]

        if stride is not None:
            a, b = moved(_highest(height, np.zeros((len(a), candidate.size))))
        likelihood, extra_zeros = _likelihood(form, samples, a, b)
    size = candidate.size + form.has_extra_zeros
    score = size * (math.log(samples.size) + _SURCHARGE) - 2 * likelihood
    return Fitted(form, a, b, extra_zeros, score)


def _likelihood(form: FamilyForm, samples: Observations, a: Any, b: Any) -> tuple[Any, Any]:
    """Its logarithm, at the best share of extra zeros; and that share."""
    candidate, grid, ended, going = form.candidate, samples.grid, samples.ended, samples.going
    total = ended.total(_log_chances(candidate, samples, a, b))
    if going.values.size:
        lasting = candidate.survival(grid.middle(going.values), a, b)
        total = total + going.total(np.log(np.maximum(lasting, 1e-300)))
    extra = np.zeros(total.shape)
    if samples.zeros.any():
        own = np.maximum(1 - candidate.survival(grid.upper(0.0), a, b), 0)
        if form.has_extra_zeros:
            extra = np.maximum(samples.zeros / samples.size - own, 0) / (1 - own)
        total = total + (samples.size - samples.zeros) * np.log1p(-extra)
        total += np.where(samples.zeros, samples.zeros * np.log(extra + (1 - extra) * own), 0)
    return np.where(total < np.inf, total, -np.inf), extra


def _log_chances(candidate: Candidate, samples: Observations, a: Any, b: Any) -> Any:
    grid, values = samples.grid, samples.ended.values
    if candidate.is_count or not grid.step:
        return candidate.log_density(values, a, b)
    edges = grid.lower(values), grid.upper(values)
    chances = candidate.survival(edges[0], a, b) - candidate.survival(edges[1], a, b)
    # Far out in a tail the difference has no digits left.
    roughly = candidate.log_density(grid.middle(values), a, b) + math.log(grid.step)
    return np.where(chances < 1e-10, roughly, np.log(chances))


def _highest(height: Callable[[Floats], Any], points: Floats) -> Floats:
    """Newton's method, for each row. It never steps down, and goes uphill wherever it starts."""
    size = points.shape[1]
    is_active = np.ones(len(points), bool)
    for _ in range(50):
        here, *near = height(points + _NUDGE * _STENCILS[size][:, None])
        ahead, behind = (
            np.array(near[0:4:2]).T - here[:, None],
            np.array(near[1:4:2]).T - here[:, None],
        )
        slopes = (ahead - behind) / (2 * _NUDGE)
        bends = (ahead + behind)[:, None] * np.eye(size)
        if size == 2:
            bends[:, 0, 1] = bends[:, 1, 0] = near[4] - here - ahead.sum(axis=1)
        is_active &= np.isfinite(bends).all(axis=(1, 2))
        bends[~is_active], slopes[~is_active] = np.eye(size), 0
        curvatures, axes = np.linalg.eigh(bends / _NUDGE**2)
        along = np.einsum("rij,ri->rj", axes, slopes) / np.maximum(abs(curvatures), 1e-6)
        steps = np.einsum("rij,rj->ri", axes, along)
        steps /= np.maximum(abs(steps).max(axis=1, keepdims=True), 1)
        gains = (steps * slopes).sum(axis=1)
        is_worse = is_active
        for _ in range(6):
            is_worse = is_worse & ~(height(points + steps) >= here - 1e-6)
            if not is_worse.any():
                break
            steps[is_worse] /= 4
        points = points + steps * ~is_worse[:, None]
        is_active &= ~is_worse & (gains > 1e-4)
        if not is_active.any():
            break
    return points
