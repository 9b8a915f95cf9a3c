"""Statistics over replications."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cimba._engine._arguments import finite_number
from cimba._engine._series import Floats


class Samples(NamedTuple):
    """Rows by design point and then replication, and how many each point has: one or more."""

    values: Floats
    counts: NDArray[np.intp]

    def starts(self) -> NDArray[np.intp]:
        starts: NDArray[np.intp] = self.counts.cumsum() - self.counts
        return starts

    def first(self, counts: NDArray[np.intp], points: list[int]) -> Floats:
        """The first so many replications of each of the points."""
        offsets = self.starts()[points] - (counts.cumsum() - counts)
        rows: Floats = self.values[np.arange(counts.sum()) + offsets.repeat(counts)]
        return rows


class MeanEstimate(NamedTuple):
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


def estimate_mean(samples: Samples) -> MeanEstimate:
    """NaNs are left out."""
    values, starts = samples.values, samples.starts()
    present = ~np.isnan(values)
    size = np.add.reduceat(present, starts, dtype=np.int64)
    freedom = np.where(size > 1, size - 1, np.nan)
    with np.errstate(all="ignore"):
        mean = np.add.reduceat(np.where(present, values, 0), starts) / size
        # Equal values have no spread, but rounding would give them some, and a "significant" mean.
        least = np.fmin.reduceat(values, starts)
        mean = np.where(least == np.fmax.reduceat(values, starts), least, mean)
        deviations = np.where(present, values - mean.repeat(samples.counts, axis=0), 0)
        variance = np.add.reduceat(deviations**2, starts) / freedom
        return MeanEstimate(mean, np.sqrt(variance / size), freedom, size)


def squared_skewness(samples: Samples, estimate: MeanEstimate) -> Floats:
    """Of the values of each design point; NaN where they have no spread."""
    deviations = np.nan_to_num(samples.values - estimate.mean.repeat(samples.counts, axis=0))
    with np.errstate(all="ignore"):
        second, third = (np.add.reduceat(deviations**n, samples.starts()) for n in (2, 3))
        squared: Floats = estimate.size * (third / second) ** 2 / second
    return squared


def paired_difference(samples: Samples, points: list[int], baselines: list[int]) -> MeanEstimate:
    """Over the replications that each point and its baseline both have."""
    counts = np.minimum(samples.counts[points], samples.counts[baselines])
    with np.errstate(all="ignore"):
        differences = samples.first(counts, points) - samples.first(counts, baselines)
    return estimate_mean(Samples(differences, counts))


def welch_difference(samples: Samples, points: list[int], baselines: list[int]) -> MeanEstimate:
    estimate = estimate_mean(samples)
    one, other = (
        MeanEstimate._make(each[rows] for each in estimate) for rows in (points, baselines)
    )
    with np.errstate(all="ignore"):
        variance = one.standard_error**2 + other.standard_error**2
        share = np.where(variance == 0, 0.5, one.standard_error**2 / variance)
        freedom = 1 / (share**2 / one.freedom + (1 - share) ** 2 / other.freedom)
        size = np.minimum(one.size, other.size)
        return MeanEstimate(one.mean - other.mean, np.sqrt(variance), freedom, size)
