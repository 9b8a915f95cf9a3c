"""What a draw from a distribution object costs, with the call from Python."""

import timeit

import numpy as np
import pytest
from scipy import stats

from cimba import inputs

GROUP = "Distributions: ns for sample()"
TARGET = 60
DATA = np.random.default_rng(1).gamma(2, 3, 10_000)
DISTRIBUTIONS = {
    "exponential": lambda: inputs.exponential(2),
    "gamma": lambda: inputs.gamma(2, 3),
    "lognormal": lambda: inputs.lognormal(mean=3, sd=2),
    "pert": lambda: inputs.pert(1, 2, 9),
    "truncated normal": lambda: inputs.normal(3, 2).truncated(0, None),
    "poisson": lambda: inputs.poisson(40),
    "fit": lambda: inputs.fit(DATA),
    "Empirical of 10,000": lambda: inputs.Empirical(DATA),
    "Choice": lambda: inputs.Choice({"minor": 52, "major": 42, "resus": 6}),
    "Mixture": lambda: inputs.Mixture([inputs.gamma(2), inputs.lognormal(2, 1)], [3, 1]),
    "from_scipy": lambda: inputs.from_scipy(stats.fisk(3, scale=2)),
}


def cost(statement, number, **names):
    return min(timeit.repeat(statement, globals=names, number=number, repeat=15)) / number * 1e9


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_draw(record, name):
    ns = cost("each.sample()", 200_000, each=DISTRIBUTIONS[name]())
    record(GROUP, name, f"{ns:.0f}, target {TARGET}", ns < TARGET)


def test_scipys_own_draw(record):
    record(GROUP, "SciPy's rvs()", f"{cost('each.rvs()', 500, each=stats.fisk(3, scale=2)):,.0f}")
