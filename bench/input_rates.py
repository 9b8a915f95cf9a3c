"""How often fits, their tests and their intervals are right. Run it with the studies' names."""

import sys
import warnings
from collections import Counter

import numpy as np

from cimba import inputs

TRUE_MODELS = {
    "exponential": lambda rng, size: rng.exponential(6, size),
    "gamma": lambda rng, size: rng.gamma(2, 3, size),
    "lognormal": lambda rng, size: rng.lognormal(1.5, 0.8, size),
    "weibull": lambda rng, size: 6 * rng.weibull(1.5, size),
    "normal": lambda rng, size: rng.normal(20, 4, size),
    "uniform": lambda rng, size: rng.uniform(5, 15, size),
}
TRUE_COUNTS = {
    "poisson": lambda rng, size: rng.poisson(4, size),
    "negative_binomial": lambda rng, size: rng.negative_binomial(2, 0.3, size),
    "geometric": lambda rng, size: rng.geometric(0.3, size),
}


def censored(times, rng):
    cutoffs = rng.exponential(20, len(times))
    return inputs.fit(np.minimum(times, cutoffs), censored=times > cutoffs)


RECORDINGS = {
    "exact": lambda times, rng: inputs.fit(times),
    "rounded": lambda times, rng: inputs.fit(times.round(), counts=False),
    "censored": censored,
    "zeros": lambda times, rng: inputs.fit(times * (rng.random(len(times)) < 0.8)),
    "counts": lambda counts, rng: inputs.fit(counts, counts=True),
    "whole times": lambda times, rng: inputs.fit(times.round()),
    "whole counts": lambda counts, rng: inputs.fit(counts),
}


def fitting(recording="exact", samples=1000, size=200):
    """For each true family: how often it is named, and how often the test rejects the fit."""
    rng, named, rejected = np.random.default_rng(1), Counter(), Counter()
    models = TRUE_COUNTS if "counts" in recording else TRUE_MODELS
    for family, draw in models.items():
        for _ in range(samples):
            fit = RECORDINGS[recording](draw(rng, size), rng)
            named[family] += fit.family == family
            rejected[family] += not fit.fits
    for what, counts in ("named", named), ("rejected", rejected):
        each = ", ".join(f"{family} {counts[family] / samples:.1%}" for family in models)
        print(f"{recording}, {what}: {counts.total() / samples / len(models):.1%} ({each})")


if __name__ == "__main__":
    warnings.simplefilter("ignore", inputs.FitWarning)
    study, *arguments = sys.argv[1:]
    globals()[study](*(int(each) if each.isdigit() else each for each in arguments))
