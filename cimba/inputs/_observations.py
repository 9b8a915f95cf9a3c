"""Observations as they were recorded: rounded, with zeros, and with times that have not ended."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cimba._engine._series import Floats

Flags = NDArray[np.bool_]
ROUNDINGS = {"nearest": 0.5, "up": 1.0, "down": 0.0}  # the share of a step below a recorded value
_OFF_GRID = 1e-4  # of a step: more than arithmetic adds


class Grid(NamedTuple):
    """How values are recorded. With a `step` of 0 they are exact."""

    step: float = 0.0
    below: float = 0.5
    is_signed: bool = False

    def lower(self, values: Any) -> Any:
        edges = values - self.below * self.step
        return edges if self.is_signed else np.maximum(edges, 0)

    def upper(self, values: Any) -> Any:
        return values + (1 - self.below) * self.step

    def middle(self, values: Any) -> Any:
        return (self.lower(values) + self.upper(values)) / 2

    def recorded(self, values: Floats) -> Floats:
        if not self.step:
            return values
        steps = np.ceil(values / self.step + self.below - 1)
        return (steps if self.is_signed else np.maximum(steps, 0)) * self.step

    def snapped(self, values: Floats, unended: Flags) -> Floats:
        """So that values at one step are equal. Those that have not ended may lie between steps."""
        if not self.step:
            return values
        near = np.round(values / self.step) * self.step
        return np.where(unended & (abs(near - values) > _OFF_GRID * self.step), values, near)


def step_of(values: Floats) -> float:
    """The step that the values were rounded to, or 0 if it is too fine to matter."""
    distinct = np.unique(np.r_[values, 0])
    gaps = np.diff(distinct)
    spread = np.ptp(np.quantile(np.unique(values), [0.25, 0.75]))
    least = gaps[gaps > 1e-7 * spread].min()  # less is the noise of a subtraction
    for parts in range(1, 21):
        step = least / parts
        if np.ptp(values) > 20 * len(values) * step:
            break
        step = abs(distinct).max() / round(abs(distinct).max() / step)  # which has more digits
        if (abs(distinct / step - np.round(distinct / step)) < _OFF_GRID).all():
            return float(f"{step:.13g}")
    return 0.0


class Tally(NamedTuple):
    """Values and how often each sample has them. One row of values may serve all samples."""

    values: Floats
    weights: Floats

    def total(self, terms: Any) -> Any:
        return np.where(self.weights > 0, terms * self.weights, 0).sum(axis=-1, keepdims=True)

    def size(self) -> Any:
        return self.weights.sum(axis=-1, keepdims=True)

    def mean_and_sd(self) -> tuple[Any, Any]:
        mean = self.total(self.values) / self.size()
        return mean, np.sqrt(self.total((self.values - mean) ** 2) / self.size())

    def ends(self) -> tuple[Any, Any]:
        """The least value and the greatest."""
        present = np.where(self.weights > 0, self.values, np.nan)
        least, most = np.fmin.reduce(present, axis=-1), np.fmax.reduce(present, axis=-1)
        return least[:, None], most[:, None]


def tally(values: Floats, chosen: Flags) -> Tally:
    distinct, positions = np.unique(values[chosen], return_inverse=True)
    if len(distinct) >= values.shape[1]:
        return Tally(values, chosen.astype(np.float64))
    cells = np.nonzero(chosen)[0] * len(distinct) + positions
    counts = np.bincount(cells, minlength=len(values) * len(distinct))
    return Tally(distinct[None], counts.reshape(len(values), -1).astype(np.float64))


class Observations:
    """Observations of one size, a row for each, so that they are all fitted at once."""

    def __init__(self, values: Floats, unended: Flags, grid: Grid):
        order = np.argsort(np.atleast_2d(values), axis=-1)
        self.values = np.take_along_axis(np.atleast_2d(values), order, -1)
        self.unended = np.take_along_axis(np.atleast_2d(unended), order, -1)
        self.grid, self.size = grid, order.shape[1]
        self._is_zero = (self.values == 0) & ~self.unended & (not grid.is_signed)
        self.zeros = self._is_zero.sum(axis=-1, keepdims=True)
        self.ended = tally(self.values, ~self.unended & ~self._is_zero)  # but for the zeros
        self.going = tally(self.values, self.unended)

    @cached_property
    def whole(self) -> Tally:
        return tally(self.values, np.ones_like(self.unended))

    @cached_property
    def nonzero(self) -> Tally:
        return tally(self.values, self.values != 0) if self.zeros.any() else self.whole

    def shares_up_to(self, has_ended: Flags) -> Floats:
        """At each value, the estimated share of the times that are no longer.

        This is Kaplan and Meier's estimate. At a tie, those that have not ended count as half.
        """
        places = np.arange(self.size)
        is_first = np.diff(self.values, prepend=-np.inf) > 0
        is_last = np.diff(self.values, append=np.inf) > 0
        first = np.maximum.accumulate(np.where(is_first, places, 0), axis=-1)
        endings = has_ended.cumsum(axis=-1)
        tied = endings - np.take_along_axis(endings - has_ended, first, -1)
        at_risk = self.size - first - (places + 1 - first - tied) / 2
        shares = 1 - np.cumprod(1 - is_last * tied / at_risk, axis=-1)
        at_last = np.where(is_last, shares, 1)[:, ::-1]
        spread: Floats = np.minimum.accumulate(at_last, axis=-1)[:, ::-1]
        return spread
