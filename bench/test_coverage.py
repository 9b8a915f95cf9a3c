"""How often the intervals of `run_to_precision` hold the true mean."""

import math

import numpy as np
import pytest

import cimba
import cimba.random as random

RUNS = 2000
OUTPUTS = {
    "normal, absolute=0.2": (lambda: random.normal(1, 1), 1, {"absolute": 0.2}),
    "exponential, relative=0.15": (random.exponential, 1, {"relative": 0.15}),
    "a 5% event, relative=0.2": (lambda: int(random.bernoulli(0.05)), 0.05, {"relative": 0.2}),
    "a 1% event, absolute=0.05": (lambda: int(random.bernoulli(0.01)), 0.01, {"absolute": 0.05}),
    "noise and a costly 5% event, relative=0.2": (
        lambda: random.normal(100, 10) + 1000 * random.bernoulli(0.05),
        150,
        {"relative": 0.2},
    ),
    "lognormal, s=1, relative=0.5": (
        lambda: random.lognormal(0, 1),
        math.exp(0.5),
        {"relative": 0.5},
    ),
    "lognormal, s=1.5, relative=0.2": (
        lambda: random.lognormal(0, 1.5),
        math.exp(1.125),
        {"relative": 0.2},
    ),
}


@pytest.mark.parametrize("name", OUTPUTS)
def test_coverage(record, name):
    draw, mean, goal = OUTPUTS[name]
    exp = cimba.experiment(lambda seed, run: {"x": draw()}, run=range(RUNS), seed=1)
    outcome = exp.run_to_precision("x", **goal)
    coverage = np.mean(abs(outcome["x"] - mean) <= outcome["x_hw"])
    figure = f"{coverage:.1%} with {outcome['replications'].mean():.0f} replications, target 90%"
    record("coverage of run_to_precision", name, figure, coverage >= 0.9)
