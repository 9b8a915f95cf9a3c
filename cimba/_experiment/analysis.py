"""Statistics over replications."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


def mean_with_interval(
    samples: NDArray[np.float64], confidence: float
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.int64]]:
    """The mean, Student-t half-width and count along axis 1, without the NaNs."""
    from scipy.special import stdtrit

    if not 0 < confidence < 1:
        raise ValueError(f"confidence must be between 0 and 1, such as 0.95, not {confidence!r}")
    present = ~np.isnan(samples)
    count = present.sum(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = samples.sum(axis=1, where=present) / count
        squares = ((samples - np.expand_dims(mean, 1)) ** 2).sum(axis=1, where=present)
        standard_error = np.sqrt(squares / (count - 1) / count)
    counts, position = np.unique(count, return_inverse=True)  # the quantile is slow
    critical = stdtrit(np.where(counts > 1, counts - 1, np.nan), (1 + confidence) / 2)
    return mean, critical[position.reshape(count.shape)] * standard_error, count


def structured(columns: Mapping[str, NDArray[Any]], rows: int) -> NDArray[np.void]:
    table = np.empty(rows, [(name, each.dtype, each.shape[1:]) for name, each in columns.items()])
    for name, column in columns.items():
        table[name] = column
    return table
