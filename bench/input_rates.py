"""How often fits, their tests and their intervals are right.

Give a study's name and its arguments, as in `input_rates.py fitting rounded 500`.
"""

import sys
import warnings
from collections import Counter

import numpy as np

import cimba
from cimba import inputs, random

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
    if recording == "censored":
        models = {family: draw for family, draw in models.items() if family != "uniform"}
    for family, draw in models.items():
        for _ in range(samples):
            fit = RECORDINGS[recording](draw(rng, size), rng)
            named[family] += fit.family == family
            rejected[family] += not fit.fits
    for what, counts in ("named", named), ("rejected", rejected):
        each = ", ".join(f"{family} {counts[family] / samples:.1%}" for family in models)
        print(f"{recording}, {what}: {counts.total() / samples / len(models):.1%} ({each})")


def mean_wait(gaps, services):
    """Of the first 200 customers of a single server, by Lindley's recursion along the last axis."""
    walk = np.cumsum(services - gaps, axis=-1)
    return (walk - np.minimum.accumulate(np.minimum(walk, 0), axis=-1)).sum(axis=-1) / 200


def queue(seed, gap, service):
    arrivals, work = random.stream("arrivals"), random.stream("work")
    times = [[gap.sample(arrivals), service.sample(work)] for _ in range(199)]
    return {"wait": mean_wait(*np.transpose(times))}


def coverage(studies=400, gaps=100, services=100, replications=30, families=None):
    """M/M/1 at a load of 0.7, with its inputs fitted to so many gaps and services."""
    rng, counts, widths = np.random.default_rng(1), Counter(), []
    batches = (rng.exponential(size=(2, 20_000, 199)) for _ in range(20))
    truth = np.mean([mean_wait(each[0], 0.7 * each[1]) for each in batches])
    for study in range(studies):
        gap = inputs.fit(rng.exponential(1, gaps), families=families)
        service = inputs.fit(rng.exponential(0.7, services), families=families)
        exp = cimba.experiment(
            queue, gap=gap, service=service, replications=replications, seed=study
        )
        exp.run(1)
        (row,) = exp.input_uncertainty("wait", workers=1, progress=False).intervals
        counts["the usual interval covers"] += abs(row["mean"] - truth) <= row["mean_hw"]
        counts["the new one covers"] += row["low"] <= truth <= row["high"]
        counts["service needs data"] += row["needs_data"] == "service"
        widths.append(row["high"] - row["low"])
    shares = ", ".join(f"{what} {count / studies:.1%}" for what, count in counts.items())
    print(f"The mean wait is {truth:.3f}: {shares}. The median width is {np.median(widths):.2f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", inputs.FitWarning)
    study, *arguments = sys.argv[1:]
    globals()[study](*(int(each) if each.isdigit() else each for each in arguments))
