"""When a run has warmed up, and intervals from one long run.

Captured data is either a history, with rows (time, value, duration), or a dataset's samples.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cimba._engine._series import Floats, acf
from cimba._experiment.analysis import Samples, estimate_mean
from cimba._experiment.report import Report, report

TIME_STEPS = 1000  # a history is read as its means over this many equal intervals
MSER_BATCH = 5
FEWEST_BATCHES = 10


class MeanCurve(NamedTuple):
    """The mean over replications at each step: an interval of time, or a sample."""

    starts: Floats  # the time at which each step begins, or the number of samples before it
    values: Floats


def interval_means(history: Floats, edges: Floats) -> Floats:
    times, values, durations = history.T
    offset = values[0]  # so that a constant history gives exactly constant means
    areas = np.concatenate([[0], np.cumsum((values - offset) * durations)[:-1]])
    means: Floats = offset + np.diff(np.interp(edges, times, areas)) / np.diff(edges)
    return means


def mean_curve(runs: Sequence[Floats]) -> MeanCurve:
    """Over the stretch that all the runs cover."""
    if runs and runs[0].ndim == 1:
        length = min(map(len, runs))
        return MeanCurve(np.arange(length, dtype=float), np.mean([run[:length] for run in runs], 0))
    if not runs or not all(len(run) and run[-1, 0] > run[0, 0] for run in runs):
        return MeanCurve(np.empty(0), np.empty(0))
    start, end = max(run[0, 0] for run in runs), min(run[-1, 0] for run in runs)
    edges = np.linspace(start, end, TIME_STEPS + 1)
    return MeanCurve(edges[:-1], np.mean([interval_means(run, edges) for run in runs], axis=0))


def mser_truncation(values: Floats) -> int | None:
    """How many values MSER-5 drops; None if there are too few, or it would drop over half."""
    batches = len(values) // MSER_BATCH
    if batches < FEWEST_BATCHES or not np.isfinite(values).all():
        return None
    means = values[: batches * MSER_BATCH].reshape(batches, MSER_BATCH).mean(axis=1)
    from_the_end = (means - means[-1])[::-1]
    kept = np.arange(1.0, batches + 1)
    squares = np.cumsum(from_the_end**2) - np.cumsum(from_the_end) ** 2 / kept
    # The last few batches can look calm by chance, so the last quarter is not a candidate.
    dropped = int(np.argmin((squares / kept**2)[::-1][: batches * 3 // 4]))
    return dropped * MSER_BATCH if dropped <= batches // 2 else None


def steady_from(curve: MeanCurve) -> float:
    """The time or the sample at which the steady state begins, or NaN if none shows."""
    dropped = mser_truncation(curve.values)
    return np.nan if dropped is None else float(curve.starts[dropped])


def welch_average(values: Floats, window: int) -> Floats:
    """Centred moving averages, narrower near the start. The last `window` values have none."""
    centres = np.arange(max(0, len(values) - window))
    reach = np.minimum(centres, window)
    sums = np.concatenate([[0], np.cumsum(values)])
    averages: Floats = (sums[centres + reach + 1] - sums[centres - reach]) / (2 * reach + 1)
    return averages


def batch_means(name: str, run: Floats, batches: int, confidence: float) -> Report:
    if run.ndim == 2:
        if not len(run) or run[-1, 0] <= run[0, 0]:
            raise ValueError(f"the history {name} covers no time")
        means = interval_means(run, np.linspace(run[0, 0], run[-1, 0], batches + 1))
    elif len(run) < batches:
        raise ValueError(f"{name} has {len(run)} samples, too few for {batches} batches")
    else:
        means = run[len(run) % batches :].reshape(batches, -1).mean(axis=1)
    estimate = estimate_mean(Samples(means, np.array([batches])))
    correlation = acf(means, 1)[1:]
    # Of independent means, this has mean -1/n and a variance near 1/n; a one-sided test at 5%.
    independent = correlation <= 1.645 / batches**0.5 - 1 / batches
    columns = {
        "mean": estimate.mean,
        "mean_hw": estimate.half_width(confidence),
        "batches": estimate.size,
        "correlation": correlation,
        "independent": independent,
    }
    caption = f"{name}: a {100 * confidence:g}% interval from batch means."
    if not independent[0] and not np.isnan(correlation[0]):
        caption += " They are correlated, so it is too narrow: run longer, or use fewer batches."
    return report(columns, 1, caption)
