"""How often intervals hold the true value."""

import math

import numpy as np
import pytest

import cimba
import cimba.random as random
import cimba.sim as sim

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


class Counter(sim.Model):
    """M/M/1, whose stays are exponential with a mean of 1 / (1 - 0.7)."""

    run: sim.Param
    clerk: sim.Resource
    visits: sim.Table

    @sim.process
    def arrive(self):
        while True:
            yield sim.hold(random.exponential(1 / 0.7))
            sim.spawn(self.visit(self.visits.add()))

    def visit(self, row):
        yield self.clerk.work(random.exponential(1))
        row.stay = sim.now() - row.time


@pytest.mark.parametrize("rows", [10, 1000])
def test_a_quantile(record, rows):
    window = {"warmup": 100, "duration": rows / 0.7, "cooldown": 100}
    exp = Counter().experiment(run=range(400), replications=40, seed=1, **window)
    assert exp.run() == 0
    found = exp.summary("visits.stay", stat=0.95)
    coverage = np.mean(abs(found["stay"] - math.log(20) / 0.3) <= found["stay_hw"])
    record("coverage of a p95", f"40 trials of {rows} rows", f"{coverage:.1%}", None)
