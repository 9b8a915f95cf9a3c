"""Arrivals counted by day and step: their rates, and how far they stray from a Poisson process."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from cimba._engine._series import Floats

LEVEL = 0.05
_PERSISTENCES = 1 - np.geomspace(1, 0.002, 40)


class Dispersion(NamedTuple):
    """Pearson's test of the counts in windows of some length."""

    ratio: float  # of their variance to their mean; NaN if no window was seen twice
    freedom: int

    def p_value(self) -> float:
        return float(special.chdtrc(self.freedom, self.ratio * self.freedom))


class Variation(NamedTuple):
    """As `Swings` takes it."""

    daily: float = 0.0
    passing: float = 0.0
    persistence: float = 0.0


class Arrivals:
    """`counts` has the axes period, day and step. `watched` is the share of each that was seen."""

    def __init__(self, counts: Floats, watched: Floats):
        self.counts, self.watched = counts * (watched > 0), watched
        seen = watched.sum(axis=0)
        self.means: Floats = self.counts.sum(axis=0) / np.where(seen > 0, seen, 1)
        self.expected = self.means * watched

    def closed(self) -> NDArray[np.bool_]:
        """The steps of each lull that chance cannot explain, and that is unusual at its time."""
        is_empty = self.counts.ravel() == 0
        lulls = np.cumsum(~is_empty)
        missed = np.bincount(lulls, self.expected.ravel() * is_empty)
        # Real arrivals bunch, so a lull must also be a good part of a day.
        least = max(math.log(1000 * len(missed)), self.means.sum(axis=-1).max() / 10)
        is_closed = (is_empty & (missed[lulls] > least)).reshape(self.counts.shape)
        is_closed &= self.expected > 0
        is_unusual = (is_closed * self.watched).sum(axis=0) < self.watched.sum(axis=0) / 2
        closed: NDArray[np.bool_] = is_closed & is_unusual
        return closed

    def dispersion(self, steps: int) -> Dispersion:
        counts, expected = (_windows(x, steps).sum(axis=-1) for x in (self.counts, self.expected))
        seen = expected > 0
        freedom = int(seen.sum() - seen.any(axis=0).sum())
        total = ((counts - expected)[seen] ** 2 / expected[seen]).sum()
        return Dispersion(float(total / freedom) if freedom else math.nan, freedom)

    @cached_property
    def by_step(self) -> Dispersion:
        return self.dispersion(1)

    @cached_property
    def by_day(self) -> Dispersion:
        return self.dispersion(self.counts.shape[-1])

    def variation(self) -> Variation | None:
        """What gives steps, days and spans between them the data's dispersion, if that is high.

        The rate's relative covariance at a lag within a day is `a + b * persistence**lag`.
        """
        from scipy.optimize import nnls

        if not (self.by_day.p_value() <= LEVEL or self.by_step.p_value() <= LEVEL / 5):
            return None
        steps = self.counts.shape[-1]
        lengths = sorted({1, round(steps**0.5), steps})
        ratios, freedoms = np.array([self.dispersion(each) for each in lengths]).T
        weights = np.sqrt(freedoms) / np.maximum(ratios, 1)
        effects = [self._effects(each) for each in lengths]
        fits = []
        for persistence in _PERSISTENCES:
            terms = np.array([(x.sum(), np.polyval(x[::-1], persistence)) for x in effects])
            (a, b), misfit = nnls(terms * weights[:, None], (ratios - 1) * weights)
            spreads = math.log1p(a) ** 0.5, math.log1p(b / (1 + a)) ** 0.5
            fits.append((misfit, Variation(*spreads, float(persistence))))
        return min(fits)[1]

    def _effects(self, steps: int) -> Floats:
        """By lag, what a relative covariance of 1 would add to the dispersion of such windows."""
        windows = _windows(self.expected, steps).reshape(-1, steps)
        windows = windows[windows.any(axis=1)]
        spectra = abs(np.fft.rfft(windows, 2 * steps)) ** 2 / windows.sum(axis=1, keepdims=True)
        effects: Floats = np.fft.irfft(spectra.mean(axis=0))[:steps]
        effects[1:] *= 2
        return effects


def _windows(cells: Floats, steps: int) -> Floats:
    """With each day cut into windows, along a new last axis."""
    padded = np.pad(cells, [(0, 0), (0, 0), (0, -cells.shape[-1] % steps)])
    return padded.reshape(*cells.shape[:2], -1, steps)
