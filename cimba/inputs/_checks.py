"""Tests of a fit: whether the distribution describes the data, and whether their order matters."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from cimba._engine._series import Floats
from cimba.inputs._distribution import Distribution
from cimba.inputs._likelihood import FamilyForm, Fitted, fitted
from cimba.inputs._observations import Flags, Grid, Observations

_BATCHES = (40, 60, 100, 199)  # of simulated samples
LEAST_P_VALUE = 1 / (sum(_BATCHES) + 1)
_ENOUGH = 20  # simulated samples that fit worse, after which more could not change the verdict
_LARGEST = 1000  # sample that is simulated; the distance's distribution is the same for larger ones
_HOPELESS = 30  # a lead in the score that chance would not undo
_ORDER_LEVEL = 0.01


def p_value(data: Observations, fits: Sequence[Fitted], best: Distribution, seed: int) -> float:
    """The share of samples from `best` that their own best fit describes as badly.

    They are rounded and censored as the data was, and the family is chosen afresh for each, so
    the test allows for all that was estimated. It stops early by Besag and Clifford's rule.
    """
    generator, size = np.random.default_rng(seed), min(data.size, _LARGEST)
    least = min(each.score.item() for each in fits)
    forms = [x.form for x in fits if (x.score.item() - least) * size / data.size < _HOPELESS]
    observed = _distances(data, fits).item()
    is_worse = np.zeros(0, bool)
    for count in _BATCHES:
        samples = _simulated(data, best, generator.random((2, count, size)))
        is_worse = np.r_[is_worse, ~(_refitted(samples, forms) < observed - 1e-9)]
        if is_worse.sum() >= _ENOUGH:
            return _ENOUGH / (int(np.flatnonzero(is_worse)[_ENOUGH - 1]) + 1)
    return (int(is_worse.sum()) + 1) * LEAST_P_VALUE


def _refitted(samples: Observations, forms: Sequence[FamilyForm]) -> Floats:
    return _distances(samples, [fitted(form, samples) for form in forms])


def _distances(samples: Observations, fits: Sequence[Fitted]) -> Floats:
    """Anderson and Darling's, from each sample to its best fit, summed over the ended values."""
    winners = np.argmin([each.score[:, 0] for each in fits], axis=0)
    edges, expected = samples.grid.upper(samples.values), np.zeros(samples.values.shape)
    for number, each in enumerate(fits):
        expected[winners == number] = each.cdf(edges[winners == number], winners == number)
    seen, least = samples.shares_up_to(~samples.unended), 0.5 / samples.size
    if not samples.grid.step:  # to the middle of each value's own rise, but for the zeros
        seen -= np.diff(seen, prepend=0) / 2 * (samples.values != 0)
    share = np.clip((seen + expected) / 2, least, 1 - least)
    terms = (seen - expected) ** 2 / (share * (1 - share))
    distances: Floats = np.where(samples.unended, 0, terms).sum(axis=-1)
    return distances


def _simulated(data: Observations, best: Distribution, units: Floats) -> Observations:
    times = best._law.inverse().at_each(units[0].ravel()).reshape(units[0].shape)
    cutoffs = np.full(times.shape, np.inf)
    if data.unended.any():
        places = np.searchsorted(data.shares_up_to(data.unended)[0], units[1])
        longest = data.values.max()
        is_limit = longest in data.going.values
        cutoffs = np.r_[data.values[0], longest if is_limit else np.inf][places]
    unended = times > data.grid.middle(cutoffs)
    return Observations(np.where(unended, cutoffs, data.grid.recorded(times)), unended, data.grid)


def notes_on_order(values: Floats, unended: Flags) -> list[str]:
    """What speaks against independent draws. It uses ranks, which outliers do not sway."""
    rises = np.diff(values)
    if (rises >= 0).all() or (rises <= 0).all():
        return []  # sorted, so the order in time is lost
    samples = Observations(values, unended, Grid())
    places = np.searchsorted(samples.values[0], values)
    shares = np.r_[0, samples.shares_up_to(~samples.unended)[0]]
    before, after = shares[places], shares[places + 1]
    scores = np.where(unended, after, before + after - 1)  # whose mean is 0, censored or not
    scores -= scores.mean()
    times = np.linspace(-1, 1, len(values))
    notes = []
    if _is_significant(times * scores):
        way = "rise" if times @ scores > 0 else "fall"
        notes.append(
            f"The values {way} from the first to the last, so no one distribution describes them "
            "all. Fit a steady stretch, or keep the trend with bootstrap.residual."
        )
        scores -= times * (times @ scores) / (times @ times)
    if _is_significant(neighbours := scores[1:] * scores[:-1]):
        correlation = neighbours.sum() / (scores @ scores)
        notes.append(
            f"Neighbouring values have an autocorrelation of {correlation:.2f}, which independent "
            "draws lack, and which queues feel. bootstrap.stationary keeps it."
        )
    return notes


def _is_significant(terms: Floats) -> bool:
    """Whether uncorrelated terms have a mean other than zero."""
    return bool(abs(terms.sum()) > -special.ndtri(_ORDER_LEVEL / 2) * math.sqrt(terms @ terms))
