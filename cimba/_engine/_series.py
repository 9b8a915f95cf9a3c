"""Statistics of plain arrays: weighted moments, autocorrelation, and the ends of intervals."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cimba._engine._arguments import whole_number

Floats = NDArray[np.float64]
Columns = dict[str, NDArray[Any]]
MOST_SUMMED_LAGS = 64  # beyond which a Fourier transform is faster


class Range(NamedTuple):
    """The values that a figure can have. Its interval is cut off there."""

    low: float = -math.inf
    high: float = math.inf

    def cut(self, mean: Any, half_width: Any) -> "Range":
        """The interval, of numbers or of arrays. A mean that lies outside shows the range wrong."""
        low = np.maximum(mean - half_width, np.where(mean < self.low, -math.inf, self.low))
        high = np.minimum(mean + half_width, np.where(mean > self.high, math.inf, self.high))
        return Range(low, high)

    def cuts(self, mean: Any, half_width: Any) -> bool:
        low, high = self.cut(mean, half_width)
        return bool(np.any((low > mean - half_width) | (high < mean + half_width)))

    def arms(self, mean: Any, half_width: Any) -> Floats:
        """The lengths of an error bar below and above, as matplotlib takes them."""
        low, high = self.cut(np.atleast_1d(mean), half_width)
        return np.array([mean - low, high - mean])

    def times(self, factor: float) -> "Range":
        return Range(self.low * factor, self.high * factor)


ANY_NUMBER, SHARE = Range(), Range(0.0, 1.0)


def central_moment(values: Floats, weights: Floats, order: int) -> float:
    if len(values) == 0:
        return math.nan
    shifted = values - values[0]  # so that constant values give exactly zero
    deviations = shifted - np.average(shifted, weights=weights)
    return float(np.average(deviations**order, weights=weights))


def acf(values: Floats, lags: int) -> Floats:
    """Return the autocorrelations at lags 0 to `lags`: zero for constant data, NaN for none."""
    correlations = np.zeros(whole_number(lags, "lags", 0) + 1)
    if len(values) == 0 or not np.isfinite(values).all():
        return correlations + math.nan
    if values.min() < values.max():
        products = _lagged_products(values - values.mean(), min(len(correlations), len(values)))
        correlations[: len(products)] = products / products[0]
    return correlations


def _lagged_products(values: Floats, lags: int) -> Floats:
    count = len(values)
    if lags <= MOST_SUMMED_LAGS:
        # Not a dot product: BLAS rounds differently with the number of threads.
        return np.array([(values[: count - lag] * values[lag:]).sum() for lag in range(lags)])
    size = 1 << (count + lags).bit_length()
    return np.fft.irfft(abs(np.fft.rfft(values, size)) ** 2, size)[:lags]


def pacf(values: Floats, lags: int) -> Floats:
    """Return the partial autocorrelations at lags 0 to `lags`, by Durbin-Levinson."""
    correlations = acf(values, lags)
    partial = correlations.copy()
    coefficients = np.empty(0)
    for lag in range(1, len(correlations)):
        earlier = correlations[1:lag]
        unexplained = 1 - coefficients @ earlier
        partial[lag] = (correlations[lag] - coefficients @ earlier[::-1]) / unexplained
        coefficients = np.append(coefficients - partial[lag] * coefficients[::-1], partial[lag])
    return partial


def time_at_each(values: Floats, durations: Floats) -> tuple[Floats, Floats]:
    """The values that lasted any time, ascending, and the total time at each."""
    distinct, group = np.unique(values, return_inverse=True)
    totals = np.bincount(group, durations).astype(np.float64)
    return distinct[totals > 0], totals[totals > 0]


def lasting_quantile(history: Any, fraction: float) -> float:
    """The smallest value whose cumulative duration reaches the fraction."""
    values, durations = history.distribution()
    if len(values) == 0:
        return np.nan
    if fraction == 0:
        return float(history.min())
    cumulative = durations.cumsum()
    return float(values[cumulative.searchsorted(fraction * cumulative.max())])


def quarter_means(start: float, areas: list[tuple[float, float]], scale: int) -> tuple[float, ...]:
    """The mean level in each quarter, from (time, integral) pairs that reach to the end."""
    times, integrals = zip((start, 0.0), *areas, strict=True)
    edges = np.linspace(start, times[-1], 5)
    means = np.diff(np.interp(edges, times, integrals)) * 4 / (times[-1] - start) / scale
    return tuple(means.tolist())


class Ranking:
    """Quantiles of a growing sample, which is kept sorted once it is plainly being polled."""

    POLLS_BEFORE_SORTING = 16

    def __init__(self) -> None:
        self._size = self._polls = 0
        self._sorted: Any = None

    def wanted_from(self, size: int) -> int:
        """The index of the first sample that `quantile` must now be given."""
        if 32 * (size - self._size) > size:  # selecting from all is then quicker than inserting
            self._polls, self._sorted = 0, None
        self._size, self._polls = size, self._polls + (size > self._size)
        return 0 if self._sorted is None else len(self._sorted)

    def quantile(self, samples: Floats, fraction: float) -> float:
        if self._polls <= self.POLLS_BEFORE_SORTING:
            return float(np.quantile(samples, fraction, overwrite_input=True))
        if self._sorted is None:
            from sortedcontainers import SortedList

            self._sorted = SortedList()
        self._sorted.update(samples.tolist())
        below, share = divmod((self._size - 1) * fraction, 1)
        low, high = self._sorted[int(below)], self._sorted[min(int(below) + 1, self._size - 1)]
        # NumPy interpolates from the nearer end, and the two ways must agree to the last digit.
        gap = high - low
        return float(low + gap * share if share < 0.5 else high - gap * (1 - share))
