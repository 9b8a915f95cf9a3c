"""Resamplers that keep a series' trend and season, and draw what is left afresh."""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from cimba._engine._arguments import finite_number, whole_number
from cimba._engine._series import Floats, acf
from cimba.bootstrap._blocks import checked_length, in_random_blocks
from cimba.bootstrap._resampler import Resampler, series
from cimba.bootstrap._structure import Setting, Structure, structure_of

_GOLDEN = (1 + math.sqrt(5)) / 2
_WEIGHTS = ("rademacher", "mammen", "normal")


def residual(
    data: ArrayLike,
    length: int,
    *,
    trend: Setting = 1,
    period: Setting = None,
    mean_block: float | None = None,
    start: int = 0,
    nonnegative: bool = False,
    robust: bool = False,
) -> Resampler:
    """The data's trend and season, plus residuals that are picked singly or in `mean_block` runs.

    `trend` is a polynomial's degree and `period` a season's length in values. Each may be None,
    or "auto" to be chosen from the data. The series begins at position `start`, so `len(data)`
    continues the data. `nonnegative` raises negative values to zero. `robust` keeps outliers from
    bending the trend and the season; they stay among the residuals.
    """
    structure, times = structure_of(series(data), trend, period, robust), _times(start, length)
    block = 1.0 if mean_block is None else finite_number(mean_block, "mean_block", 1)
    noise = in_random_blocks, series(structure.residuals), len(times), block
    return _around("residual", structure, times, nonnegative, *noise)


def wild(
    data: ArrayLike,
    *,
    length: int | None = None,
    trend: Setting = 1,
    period: Setting = None,
    weights: Literal["rademacher", "mammen", "normal"] = "rademacher",
    start: int = 0,
    nonnegative: bool = False,
    robust: bool = False,
) -> Resampler:
    """As `residual`, but each residual keeps its place and is multiplied by a random weight.

    So a spread that changes with time is kept. The weights are 1 or -1, Mammen's two, which keep
    the skew, or normal. Beyond the data, the residuals of its whole periods come round again.
    """
    if weights not in _WEIGHTS:
        raise ValueError(f"weights must be one of {', '.join(_WEIGHTS)}, not {weights!r}")
    structure = structure_of(values := series(data), trend, period, robust)
    times = _times(start, len(values) if length is None else length)
    cycle = len(values) - len(values) % structure.period
    residuals = structure.residuals[np.where(times < len(values), times, times % cycle)]
    return _around("wild", structure, times, nonnegative, _weighted, series(residuals), weights)


def sieve(
    data: ArrayLike,
    length: int,
    *,
    order: int | None = None,
    trend: Setting = None,
    period: Setting = None,
    start: int = 0,
    nonnegative: bool = False,
    robust: bool = False,
) -> Resampler:
    """As `residual`, but the residuals follow an autoregression, whose surprises are resampled.

    Its `order` is by default the best by Akaike's criterion. A series starts in the steady state.
    """
    structure, times = structure_of(series(data), trend, period, robust), _times(start, length)
    left = structure.residuals
    if order is not None and 2 * whole_number(order, "order", 0) >= len(left):
        raise ValueError(f"order must be below half of the data's {len(left)} values, not {order}")
    most = min(int(10 * math.log10(len(left))), len(left) // 4)
    filters = [_whitening(left, each) for each in (range(most + 1) if order is None else [order])]
    _, terms, share = min(filters, key=lambda each: each.criterion)
    surprises = np.convolve(left, terms, "valid")
    surprises -= surprises.mean()
    if surprises.any():  # so that the series has the residuals' variance, even if they are few
        surprises *= math.sqrt(share * left.var() / surprises.var())
    memory = max(abs(np.roots(terms)), default=0.0)
    warmup = len(terms) + math.ceil(-10 / math.log(min(max(memory, 0.1), 0.9999)))
    noise = _autoregression, series(surprises), len(times), series(terms), warmup
    return _around("sieve", structure, times, nonnegative, *noise)


class _Whitening(NamedTuple):
    criterion: float  # Akaike's
    terms: Floats  # of Yule and Walker's filter
    share: float  # of the variance, that it leaves


def _whitening(values: Floats, order: int) -> _Whitening:
    from scipy.linalg import solve_toeplitz

    correlations = acf(values, order)
    if not order or not correlations[0]:
        return _Whitening(0.0, np.ones(1), 1.0)
    terms = np.r_[1, -solve_toeplitz(correlations[:-1], correlations[1:])]
    share = float(terms @ correlations)
    return _Whitening(len(values) * math.log(share) + 2 * order, terms, share)


def _times(start: int, length: int) -> Any:
    return whole_number(start, "start", 0) + np.arange(checked_length(length))


def _around(
    name: str, structure: Structure, times: Any, nonnegative: bool, *noise: Any
) -> Resampler:
    least = 0.0 if nonnegative else -math.inf
    return Resampler(name, _with_noise, series(structure.at(times)), least, *noise)


def _with_noise(
    rng: Generator, means: Floats, least: float, noise: Callable[..., Floats], *arguments: Any
) -> Floats:
    return np.maximum(means + noise(rng, *arguments), least)


def _weighted(rng: Generator, residuals: Floats, weights: str) -> Floats:
    if weights == "normal":
        return residuals * rng.standard_normal(len(residuals))
    high = _GOLDEN if weights == "mammen" else 1.0
    return residuals * np.where(rng.random(len(residuals)) < 1 / (1 + high**2), high, -1 / high)


def _autoregression(
    rng: Generator, surprises: Floats, length: int, terms: Floats, warmup: int
) -> Floats:
    from scipy.signal import lfilter

    values: Floats = lfilter([1.0], terms, rng.choice(surprises, warmup + length))
    return values[warmup:]
