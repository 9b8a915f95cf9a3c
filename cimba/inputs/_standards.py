"""SciPy's distributions before they are moved, scaled or cut. Equal ones share their tables."""

import math
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from cimba._engine._samplers import Curve, Inverse, Steps
from cimba._engine._series import Floats
from cimba.inputs._inversion import half_of_the_units, least_where, polynomials

MOST_COUNTS = 2**19  # in a table
_NEGLIGIBLE = 1e-14  # a tail's probability


class Continuous:
    """`source` has the methods of a SciPy distribution, which take the `shapes` last."""

    is_whole = False

    def __init__(self, source: Any, shapes: tuple[float, ...] = ()):
        self._source, self._shapes = source, shapes

    def ask(self, method: str, *values: Any) -> Any:
        with np.errstate(all="ignore"):
            return getattr(self._source, method)(*values, *self._shapes)

    @cached_property
    def support(self) -> tuple[float, float]:
        least, most = self.ask("support")
        return float(least), float(most)

    @cached_property
    def moments(self) -> tuple[float, float]:
        """The mean and the variance."""
        return float(self.ask("mean")), float(self.ask("var"))

    @cached_property
    def inverse(self) -> Inverse:
        def exact(is_upper: bool, tail: Any) -> Any:
            return self.ask("isf" if is_upper else "ppf", tail)

        def expand(is_upper: bool, edges: Floats) -> Any:
            return polynomials(partial(exact, is_upper), edges)

        return Curve(exact, expand)

    def moments_between(self, low: float, high: float) -> tuple[float, float]:
        below, above = self.ask("cdf", low), self.ask("sf", high)
        tails, weights = half_of_the_units()
        tails = tails * (1 - below - above)
        values = np.r_[self.ask("ppf", below + tails), self.ask("isf", above + tails)]
        values, weights = np.clip(values, low, high), np.tile(weights, 2)
        is_known = np.isfinite(values)  # SciPy gives up far out in some tails
        mean, variance = weighted_moments(values[is_known], weights[is_known])
        # A tail that is left whole is what makes a moment infinite.
        if math.isinf(high) or math.isinf(low):
            if not math.isfinite(self.moments[0]):
                return math.inf if math.isinf(high) else -math.inf, math.inf
            if not math.isfinite(self.moments[1]):
                return mean, math.inf
        return mean, variance


class Counting(Continuous):
    is_whole = True

    @cached_property
    def inverse(self) -> Inverse:
        counts = self._likely(*self.support)
        edges = np.cumsum(np.r_[self.ask("cdf", counts[0] - 1), self.ask("pmf", counts)])
        return Steps(edges, counts, partial(self.ask, "ppf"))

    def moments_between(self, low: float, high: float) -> tuple[float, float]:
        counts = self._likely(low, high)
        if len(counts) > MOST_COUNTS:
            raise ValueError("it has too many likely values to sum; truncate it further")
        return weighted_moments(counts, self.ask("pmf", counts))

    def _likely(self, low: float, high: float) -> Floats:
        """The counts between the bounds that matter. If there are too many, some central ones."""
        first = last = min(max(float(self.ask("ppf", 0.5)), low), high)
        reach = 32
        while last - first < MOST_COUNTS:
            goes_down = first > low and self.ask("cdf", first - 1) > _NEGLIGIBLE
            goes_up = last < high and self.ask("sf", last) > _NEGLIGIBLE
            if not (goes_down or goes_up):
                break
            first, last = max(first - reach * goes_down, low), min(last + reach * goes_up, high)
            reach *= 2
        return np.arange(first, last + 1)


def weighted_moments(values: Floats, weights: Floats) -> tuple[float, float]:
    with np.errstate(over="ignore"):
        mean = np.average(values, weights=weights)
        return float(mean), float(np.average((values - mean) ** 2, weights=weights))


class Stages:
    """The sum of exponential stages, which SciPy lacks, in its terms."""

    def __init__(self, means: tuple[float, ...]):
        self._means = np.array(means)

    def support(self) -> tuple[float, float]:
        return 0, math.inf

    def mean(self) -> Any:
        return self._means.sum()

    def var(self) -> Any:
        return (self._means**2).sum()

    def cdf(self, times: Any) -> Any:
        return self._stage_at(times)[..., -1]

    def sf(self, times: Any) -> Any:
        return self._stage_at(times)[..., :-1].sum(axis=-1)

    def ppf(self, tails: Any) -> Floats:
        return least_where(lambda times: self.cdf(times) >= tails, *self._bounds(tails))

    def isf(self, tails: Any) -> Floats:
        return least_where(lambda times: self.sf(times) <= tails, *self._bounds(tails))

    def _bounds(self, tails: Any) -> tuple[Floats, Floats]:
        return np.zeros(np.shape(tails)), np.full(np.shape(tails), 750 * self.mean())

    def _stage_at(self, times: Any) -> Any:
        """The chance of each stage, and of the end. The closed form fails for similar means.

        This matrix exponential adds no negative term, so it is precise in both tails.
        """
        rates, size = np.r_[1 / self._means, 0], len(self._means) + 1
        moves = np.diag(rates.max() - rates) + np.diag(rates[:-1], 1)
        times = np.clip(times, 0, 750 * self.mean())[..., None, None]
        halvings = max(0, math.frexp(rates.max() * times.max(initial=0))[1] + 2)
        span = times / 2**halvings
        total = np.eye(size)
        for order in range(size + 12, 0, -1):
            total = np.eye(size) + (span / order * moves) @ total
        total = total * np.exp(-rates.max() * span)
        for _ in range(halvings):
            total = total @ total
        return total[..., 0, :] / total[..., 0, :].sum(axis=-1, keepdims=True)


@lru_cache(maxsize=256)
def standard(name: str, *shapes: float) -> Continuous:
    """By its name in `scipy.stats`, or "stages"."""
    from scipy import stats

    if name == "stages":
        return Continuous(Stages(shapes))
    source = getattr(stats, name)
    return (Counting if isinstance(source, stats.rv_discrete) else Continuous)(source, shapes)
