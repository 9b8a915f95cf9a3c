"""The mathematics of distributions. A law is never changed."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from cimba._engine._samplers import Blend, Inverse, Steps, Truncation
from cimba._engine._series import Floats
from cimba.inputs._inversion import least_where
from cimba.inputs._standards import Continuous, weighted_moments


class Drawing(NamedTuple):
    """As a Sampler takes it."""

    inverse: Inverse
    labels: tuple[Any, ...] | None
    is_whole: bool


class Law(ABC):
    is_whole = False

    @abstractmethod
    def cdf(self, values: Any) -> Any: ...

    @abstractmethod
    def quantile(self, levels: Any) -> Any: ...

    @cached_property
    @abstractmethod
    def moments(self) -> tuple[float, float]:
        """The mean and the variance."""

    @abstractmethod
    def between(self, low: float, high: float) -> "tuple[Law, float]":
        """The law of the values within the bounds, which holds only if their chance is over 0."""

    @abstractmethod
    def inverse(self) -> Inverse: ...

    @cached_property
    def drawing(self) -> Drawing:
        return Drawing(self.inverse(), None, self.is_whole)


class ScaledLaw(Law):
    """A standard law times `scale` plus `shift`. `is_cut` says that the bounds leave some out."""

    def __init__(
        self,
        standard: Continuous,
        shift: float = 0,
        scale: float = 1,
        bounds: tuple[float, float] = (-math.inf, math.inf),
        is_cut: bool = False,
    ):
        self._standard, self._shift, self._scale = standard, shift, scale
        self._low, self._high = bounds
        self.is_whole = standard.is_whole
        self._is_cut = is_cut
        self._below, self._chance = 0.0, 1.0
        if self._is_cut:
            self._below = float(self._whole_cdf(self._low - self.is_whole))
            self._chance = max(0.0, float(self._whole_cdf(self._high)) - self._below)

    def _whole_cdf(self, values: Any) -> Any:
        return self._standard.ask("cdf", (values - self._shift) / self._scale)

    def _support(self) -> tuple[float, float]:
        least, most = (self._shift + self._scale * each for each in self._standard.support)
        return max(least, self._low), min(most, self._high)

    def cdf(self, values: Any) -> Any:
        return np.clip((self._whole_cdf(values) - self._below) / self._chance, 0, 1)

    def quantile(self, levels: Any) -> Any:
        standard = self._standard.ask("ppf", np.minimum(self._below + self._chance * levels, 1))
        return np.clip(self._shift + self._scale * standard, *self._support())

    @cached_property
    def moments(self) -> tuple[float, float]:
        if self._is_cut:
            bounds = ((each - self._shift) / self._scale for each in self._support())
            mean, variance = self._standard.moments_between(*bounds)
        else:
            mean, variance = self._standard.moments
        return self._shift + self._scale * mean, self._scale**2 * variance

    def between(self, low: float, high: float) -> tuple[Law, float]:
        least, most = self._support()
        if low <= least and most <= high:
            return self, 1.0
        if self.is_whole:
            low, high = float(np.ceil(low)), float(np.floor(high))
        bounds = max(low, self._low), min(high, self._high)
        law = ScaledLaw(self._standard, self._shift, self._scale, bounds, is_cut=True)
        return law, law._chance / self._chance

    def inverse(self) -> Inverse:
        least, most = self._support()
        return Truncation(
            self._standard.inverse,
            start=self._below,
            width=self._chance,
            shift=self._shift,
            scale=self._scale,
            least=least,
            most=most,
        )


class Finite(Law):
    """Listed values. Numbers are put in order, so that draws rise with the random number."""

    def __init__(self, labels: Sequence[Any], weights: Any):
        weights = np.asarray(weights, np.float64)
        order = np.flatnonzero(weights > 0)
        kinds = set(map(type, labels))
        self._numbers: Floats | None = None
        if all(issubclass(kind, Real) for kind in kinds):
            numbers = np.array(labels, np.float64)
            order = order[numbers[order].argsort(kind="stable")]
            self._numbers = numbers[order]
        self.is_whole = all(issubclass(kind, Integral) for kind in kinds)
        self.labels = tuple(map(labels.__getitem__, order.tolist()))
        self._weights, self._edges = weights[order] / weights.sum(), _edges(weights[order])

    @property
    def numbers(self) -> Floats:
        if self._numbers is None:
            odd = next((each for each in self.labels if not isinstance(each, Real)), "a label")
            raise TypeError(f"this needs a distribution of numbers, and {odd!r} is not one")
        return self._numbers

    def cdf(self, values: Any) -> Any:
        return self._edges[np.searchsorted(self.numbers, values, "right")]

    def quantile(self, levels: Any) -> Any:
        # Sums such as 0.1 + 0.7 fall a little short.
        return self.numbers[np.searchsorted(self._edges[1:], levels * (1 - 1e-13))]

    @cached_property
    def moments(self) -> tuple[float, float]:
        return weighted_moments(self.numbers, self._weights)

    def between(self, low: float, high: float) -> tuple[Law, float]:
        weights = self._weights * ((low <= self.numbers) & (self.numbers <= high))
        return Finite(self.labels, weights) if weights.any() else self, float(weights.sum())

    def inverse(self) -> Inverse:
        return Steps(self._edges, self.numbers)

    @cached_property
    def drawing(self) -> Drawing:
        if set(map(type, self.labels)) == {float}:  # a long tuple of them would miss the cache
            return Drawing(self.inverse(), None, False)
        return Drawing(Steps(self._edges, np.arange(len(self.labels))), self.labels, False)


def fixed(value: Any) -> Law:
    return Finite([value], [1])


class Mixed(Law):
    def __init__(self, parts: Sequence[Law], weights: Any):
        weights = np.asarray(weights, np.float64)
        self._parts = [part for part, weight in zip(parts, weights, strict=True) if weight > 0]
        self._weights = weights[weights > 0] / weights.sum()
        self.is_whole = all(part.is_whole for part in parts)
        self.drawing = Drawing(self.inverse(), None, self.is_whole)  # now, to refuse labels

    def cdf(self, values: Any) -> Any:
        chances = np.stack([part.cdf(values) for part in self._parts], axis=-1)
        return np.minimum(chances @ self._weights, 1)

    def quantile(self, levels: Any) -> Any:
        each = np.array([part.quantile(levels) for part in self._parts], np.float64)
        low, high = each.min(axis=0), each.max(axis=0)
        found = least_where(lambda values: self.cdf(values) >= levels * (1 - 1e-15), low, high)
        return np.where(levels == 1, high, found)

    @cached_property
    def moments(self) -> tuple[float, float]:
        means, variances = np.array([part.moments for part in self._parts]).T
        with np.errstate(invalid="ignore"):
            mean, between = weighted_moments(means, self._weights)
        within = float(variances @ self._weights)
        return mean, within if math.isinf(within) else within + between

    def between(self, low: float, high: float) -> tuple[Law, float]:
        parts, chances = zip(*(part.between(low, high) for part in self._parts), strict=True)
        weights = self._weights * chances
        return Mixed(parts, weights) if weights.any() else self, float(weights.sum())

    def inverse(self) -> Inverse:
        return Blend(_edges(self._weights), [part.inverse() for part in self._parts])


def _edges(weights: Floats) -> Floats:
    sums: Floats = np.r_[0, weights.cumsum()]
    return sums / float(sums[-1])
