"""Numerical quantile functions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cimba._engine._series import Floats

ArrayFunction = Callable[[Floats], Floats]

# Chebyshev's points. A polynomial goes through the odd ones, and is checked at the others.
_POINTS = -np.cos(np.linspace(0, np.pi, 17))
_TO_TERMS = np.linalg.inv(np.vander(_POINTS[1::2])).T
_AT_CHECKS = np.vander(_POINTS[::2], 8).T
TOLERANCE = 1e-10  # of a draw, as a share of the probability in its tail
_NOISE = 2e-15  # of a probability, and of a value in proportion


def polynomials(quantile: ArrayFunction, edges: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """The terms for each piece between the edges, and whether they are too far off."""
    starts, widths = edges[:-1, None], np.diff(edges)[:, None]
    with np.errstate(all="ignore"):
        values = quantile(starts + widths * (_POINTS + 1) / 2)
        middles = values[:, 8:9]
        terms = (values[:, 1::2] - middles) @ _TO_TERMS
        errors = abs(terms @ _AT_CHECKS - (values[:, ::2] - middles))
        slopes = abs(values[:, -1:] - values[:, :1]) / widths
        allowed = slopes * (TOLERANCE * starts + _NOISE) + _NOISE * abs(middles) + 1e-300
        terms[:, -1:] += middles
        return terms, ~((errors <= allowed) & np.isfinite(allowed)).all(axis=1)


def least_where(holds: Callable[[Floats], Any], low: Floats, high: Floats) -> Floats:
    """For each pair of bounds, the least number between them from which the condition holds."""

    def mirrored(bits: NDArray[np.int64]) -> NDArray[np.int64]:
        """Between a float's bits and its rank among all floats."""
        return np.where(bits < 0, np.iinfo(np.int64).min - bits, bits)

    below, above = (mirrored(np.array(x, np.float64, ndmin=1).view(np.int64)) for x in (low, high))
    below -= 1
    while (below + 1 < above).any():
        middle = (below >> 1) + (above >> 1) + ((below | above) & 1)
        is_there = holds(mirrored(middle).view(np.float64))
        below, above = np.where(is_there, below, middle), np.where(is_there, middle, above)
    return mirrored(above).view(np.float64).reshape(np.shape(low))


def half_of_the_units() -> tuple[Floats, Floats]:
    """Points and weights for an integral from 0 to 0.5, of what may be unbounded towards 0."""
    nodes, weights = np.polynomial.legendre.leggauss(6)
    edges = np.geomspace(np.log(2), 600, 300)  # of minus the logarithm
    halves = np.diff(edges)[:, None] / 2
    points = np.exp(-(edges[:-1, None] + halves * (nodes + 1)))
    return points.ravel(), (points * halves * weights).ravel()
