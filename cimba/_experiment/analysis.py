"""Statistics over replications. Samples have design points on axis 0 and replications on 1."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cimba._arguments import finite_number

Floats = NDArray[np.float64]


class Estimate(NamedTuple):
    mean: Floats
    standard_error: Floats
    freedom: Floats  # NaN where there are too few values
    size: NDArray[np.int64]

    def half_width(self, confidence: float) -> Floats:
        from scipy.special import stdtrit  # scipy.stats takes several times as long to import

        freedoms, position = np.unique(self.freedom, return_inverse=True)  # the quantile is slow
        critical = stdtrit(freedoms, (1 + checked_confidence(confidence)) / 2)
        width: Floats = critical[position.reshape(self.freedom.shape)] * self.standard_error
        return width

    def p_value(self) -> Floats:
        """Of the two-sided test that the true mean is zero."""
        from scipy.special import stdtr

        with np.errstate(invalid="ignore", divide="ignore"):
            statistic = np.where(self.mean == 0, 0, abs(self.mean) / self.standard_error)
        p_value: Floats = 2 * stdtr(self.freedom, -statistic)
        return p_value


def checked_confidence(confidence: float) -> float:
    if not 0 < finite_number(confidence, "confidence") < 1:
        raise ValueError(f"confidence must be between 0 and 1, such as 0.95, not {confidence!r}")
    return confidence


def estimate_mean(samples: NDArray[Any]) -> Estimate:
    """NaNs are left out."""
    present = ~np.isnan(samples)
    size = present.sum(axis=1)
    freedom = np.where(size > 1, size - 1, np.nan)
    with np.errstate(all="ignore"):
        mean = samples.sum(axis=1, where=present) / size
        squares = ((samples - np.expand_dims(mean, 1)) ** 2).sum(axis=1, where=present)
        return Estimate(mean, np.sqrt(squares / freedom / size), freedom, size)


def estimate_difference(samples: Floats, baseline: Floats, paired: bool) -> Estimate:
    """Of the means: replication by replication if `paired`, and else by Welch's method."""
    with np.errstate(all="ignore"):
        if paired:
            return estimate_mean(samples - baseline)
        both = estimate_mean(samples), estimate_mean(baseline)
        variance = both[0].standard_error ** 2 + both[1].standard_error ** 2
        shares = [np.where(variance == 0, 0.5, e.standard_error**2 / variance) for e in both]
        freedom = 1 / (shares[0] ** 2 / both[0].freedom + shares[1] ** 2 / both[1].freedom)
        size = np.minimum(both[0].size, both[1].size)
        return Estimate(both[0].mean - both[1].mean, np.sqrt(variance), freedom, size)
