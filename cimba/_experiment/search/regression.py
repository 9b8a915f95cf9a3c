"""Least squares on the differences between designs that shared their seeds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cimba._engine._series import Floats
from cimba._experiment.search.figures import ratio

WILD = 4  # residuals beyond so many times their root mean square count as if they were that


class Regression(NamedTuple):
    coefficients: Floats
    variances: Floats  # of those
    noise: float  # the residual of one trial, in a block of usual width
    growth: float  # the power of a block's width that its residuals follow, from 0 to 1


def regress(
    terms: Floats,
    values: Floats,
    blocks: NDArray[np.intp],
    weights: Floats,
    nearness: Floats,
    size: int,
) -> Regression:
    """Each block has a level of its own. The first `size` terms are a design's offsets.

    `blocks` numbers each row's, in order. `nearness` is the part of its weight that is a choice,
    and no count of trials.
    """
    starts = np.flatnonzero(np.diff(blocks, prepend=-1))

    def block_means(columns: Floats, weights: Floats) -> Floats:
        sums = np.add.reduceat(columns * weights[:, None], starts)
        return ratio(sums, np.add.reduceat(weights, starts)[:, None])[blocks]

    both = np.column_stack([terms, values])
    offsets = (both - block_means(both, weights))[:, :size]
    widths = np.sqrt(block_means(offsets**2, weights).mean(axis=1) + 1e-3)
    trust, growth = np.ones(len(values)), 0.0
    for _ in range(3):
        own = weights * trust / (0.1 + 0.9 * widths ** (2 * growth))
        centred = both - block_means(both, own)
        normal = centred.T * own @ centred
        ridge = np.diag(1e-8 * normal.diagonal()[:-1] + 1e-12)
        inverse = np.linalg.inv(normal[:-1, :-1] + ridge)
        coefficients = inverse @ normal[:-1, -1]
        residuals = centred[:, -1] - centred[:, :-1] @ coefficients
        squares = own * residuals**2
        noise = np.sqrt(squares.sum() / max(0.75 * nearness.sum() - terms.shape[1], 1))
        if not noise > 0:
            break
        trust = np.minimum(ratio(np.full(len(own), WILD * noise), np.sqrt(squares / trust)), 1)
        sizes = np.sqrt(block_means((residuals**2 * weights / nearness)[:, None], weights)[:, 0])
        moments = np.cov(np.log([widths, sizes + 0.02 * noise]), aweights=nearness)
        growth = float(np.clip(ratio(moments[0, 1], moments[0, 0]), 0, 1))
    return Regression(coefficients, noise**2 * inverse.diagonal(), float(noise), growth)
