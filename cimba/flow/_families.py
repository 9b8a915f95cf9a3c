"""The mathematics of each family of distributions: its draws and its mean."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from cimba.flow._config import DistributionConfig

Draws = Callable[[Generator, int], Any]  # gives an array of that size
_NOTABLE_BIAS = 0.001


def _lognormal(generator: Generator, mean: float, std: float, size: int) -> Any:
    if std == 0:
        return np.full(size, mean)
    mu = math.log(mean**2 / math.sqrt(std**2 + mean**2))
    return generator.lognormal(mu, math.sqrt(math.log(1 + std**2 / mean**2)), size)


def _weibull(generator: Generator, shape: float, scale: float, size: int) -> Any:
    with np.errstate(over="ignore"):
        return generator.weibull(shape, size) * scale


def _empirical(config: DistributionConfig) -> Draws:
    times, weights = np.array(config.values or config.edges), config.weights or config.counts
    if weights is None:
        return lambda generator, size: times[generator.integers(len(times), size=size)]
    shares = np.cumsum(weights)
    shares /= shares[-1]
    if config.values:
        return lambda generator, size: times[shares.searchsorted(generator.random(size), "right")]

    def from_histogram(generator: Generator, size: int) -> Any:
        for_bin, within = generator.random((size, 2)).T
        bins = shares.searchsorted(for_bin, "right")
        return times[bins] + (times[bins + 1] - times[bins]) * within

    return from_histogram


def _empirical_mean(config: Any) -> float:
    edges = np.array(config.edges or ())
    times = config.values or edges[:-1] + np.diff(edges) / 2
    return float(np.average(times, weights=config.weights or config.counts))


def _negative_share(mean: float, std: float) -> float:
    return math.erfc(mean / std / math.sqrt(2)) / 2


def _normal_mean(config: Any) -> float:
    mean: float = config.mean
    if not config.std:
        return mean
    z = mean / config.std
    density = math.exp(-z * z / 2) / math.sqrt(math.tau)
    return float(mean * (1 - _negative_share(mean, config.std)) + config.std * density)


_DRAWS: dict[str, Callable[[Any], Draws]] = {
    "constant": lambda c: lambda g, size: np.full(size, c.value),
    "exponential": lambda c: lambda g, size: g.exponential(1 / c.rate, size),
    "uniform": lambda c: lambda g, size: g.uniform(c.low, c.high, size),
    "triangular": lambda c: lambda g, size: g.triangular(c.low, c.mode, c.high, size),
    "normal": lambda c: lambda g, size: np.maximum(g.normal(c.mean, c.std or 0.0, size), 0.0),
    "lognormal": lambda c: lambda g, size: _lognormal(g, c.mean, c.std or 0.0, size),
    "gamma": lambda c: lambda g, size: g.gamma(c.shape, c.scale, size),
    "weibull": lambda c: lambda g, size: _weibull(g, c.shape, c.scale, size),
    "empirical": _empirical,
}
_MEANS: dict[str, Callable[[Any], float]] = {
    "constant": lambda c: c.value,
    "exponential": lambda c: 1 / c.rate,
    "uniform": lambda c: (c.low + c.high) / 2,
    "triangular": lambda c: (c.low + c.mode + c.high) / 3,
    "normal": _normal_mean,
    "lognormal": lambda c: c.mean,
    "gamma": lambda c: c.shape * c.scale,
    "weibull": lambda c: c.scale * math.gamma(min(1 + 1 / c.shape, 171)),  # or it overflows
    "empirical": _empirical_mean,
}


def draws_of(config: DistributionConfig) -> Draws:
    """A function that draws times. One call for n gives what n calls for one would."""
    return _DRAWS[config.dist](config)


def mean_of(config: DistributionConfig) -> float:
    """The mean of the times that are drawn. It is 0 only if they all are."""
    return _MEANS[config.dist](config)


def bias_of(config: DistributionConfig) -> str | None:
    """A warning, if the times that are drawn do not have the mean that was asked for."""
    mean, std = config.mean or 0.0, config.std
    if config.dist != "normal" or not std or mean_of(config) <= mean * (1 + _NOTABLE_BIAS):
        return None
    return (
        f"{_negative_share(mean, std):.1%} of this normal's draws are negative and count as 0, "
        f"so its mean is {mean_of(config):.4g} s, not {mean:.4g} s; a lognormal keeps its mean"
    )
