"""Searches on awkward problems: derived Params, rare noise, plateaus, and limits that bind."""

import enum
import importlib
import math
from datetime import timedelta

import numpy as np
import pytest
from harness import ROOT
from pytest import approx

import cimba
import cimba.random as random
import cimba.sim as sim


def optimize(function, over, budget=100, seed=1, **asked):
    exp = cimba.experiment(function, seed=seed)
    return exp.optimize(**{"minimize": "cost", **asked}, over=over, budget=budget, workers=1)


def line(seed, x=1):
    return {"cost": x}


@pytest.fixture
def problems(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    return importlib.import_module("search_problems").PROBLEMS


class Shift(sim.Model):
    early: sim.Param = 2
    late: sim.Param = 0
    gap: sim.Param = timedelta(minutes=10)
    calls: sim.Counter

    def __init__(self):
        self.late = 10 - 2 * self.early

    @sim.process
    def call(self):
        while True:
            yield sim.hold(self.gap)
            self.calls.add()


def shift(**params):
    return Shift().experiment(duration=600, time_unit="min", seed=1, **params)


EARLY = {"over": {"early": range(1, 5)}, "budget": 40, "workers": 1}


@pytest.mark.parametrize("cost", ["late", lambda late: late, lambda p: p.late])
def test_an_output_follows_a_param_that_init_derives(cost):
    best = shift().optimize(minimize=cost, **EARLY)
    assert (best.params, best.estimate.mean) == ({"early": 4}, 2)
    choice = shift(early=[1, 3, 2]).select_best(minimize=cost, tolerance=0.5, workers=1)
    assert choice.params["early"] == 3


@pytest.mark.parametrize(
    "rule", [lambda late: late >= 4, lambda p: p["late"] >= 4, lambda **p: p["late"] >= 4]
)
def test_a_rule_on_a_derived_param_is_refused_but_a_limit_works(rule):
    with pytest.raises(ValueError, match="depends on late"):
        shift().optimize(maximize="early", subject_to=rule, **EARLY)
    best = shift().optimize(maximize="early", subject_to={"late": (">=", 4)}, **EARLY)
    assert best.params == {"early": 3}


@pytest.mark.parametrize("rule", [lambda xx: xx != 0, lambda xx: xx > 0, lambda xx: not xx])
def test_a_misspelt_argument_is_not_taken_for_all_the_params(rule):
    with pytest.raises(TypeError, match="'xx', which is no parameter"):
        optimize(line, {"x": range(3)}, subject_to=rule)


def test_a_cost_with_no_value_at_one_design_costs_only_that():
    best = optimize(line, {"x": range(4)}, minimize=lambda x: x + 4 / x)
    assert best.params == {"x": 2} and "ZeroDivisionError" in best.errors[0].traceback


def test_timedeltas_as_bounds():
    over = {"gap": (timedelta(minutes=5), timedelta(hours=1))}
    asked = {"over": over, "budget": 200, "workers": 1}
    best = shift().optimize(minimize="gap", subject_to={"calls": ("<=", 19)}, **asked)
    assert timedelta(minutes=30) <= best.params["gap"] < timedelta(minutes=30.5)
    assert best.estimate.mean == approx(best.params["gap"].total_seconds() / 60)
    assert list(shift().tornado("calls", over, workers=1).effects["change"]) == [60, -50]


def test_an_enum_as_categories_and_a_tuple_of_conditions():
    kind = enum.IntEnum("Kind", "A B C")
    conditions = lambda x: x != kind.A, {"cost": ("<=", 5)}
    assert optimize(line, {"x": kind}, subject_to=conditions).params == {"x": kind.B}


def test_advice_on_reals_for_integers_and_on_a_seed():
    best = optimize(lambda seed, x=1: {"cost": len(range(x)) if x % 1 else x}, {"x": (1, 9)})
    assert "write range(low, high + 1)" in " ".join(str(best).split())
    with pytest.raises(TypeError, match=r"no seed=; give it to experiment\(\)"):
        shift().optimize(minimize="calls", seed=1, **EARLY)


def test_a_rare_cost_is_not_taken_for_no_noise():
    def trial(seed, cover=0):
        return {"cost": 1 if cover else 500 * (random.uniform(0, 1) < 0.02)}

    for seed in range(5):
        assert optimize(trial, {"cover": [0, 1]}, 2000, seed).params == {"cover": 1}


@pytest.mark.parametrize("name", ["mine, with a plateau", "two valleys"])
def test_plateaus_and_valleys(problems, name):
    problem = problems[name]
    assert problem.gap(problem.search(103).params) < 0.02


def test_the_tips_of_teeth():
    def trial(seed, **stock):
        return {"cost": sum(5 * x - 9 * min(math.ceil(x), 3) for x in stock.values())}

    over = dict.fromkeys("abcdefgh", (0, 20))
    assert optimize(trial, over, 1000).estimate.mean == approx(8 * (10 - 27), abs=1)


@pytest.mark.parametrize("name", ["a team, with a limit", "capacities, with a limit"])
def test_the_answer_is_just_inside_a_noisy_limit(problems, name):
    problem = problems[name]
    best = problem.search(100)
    assert problem.is_feasible(**best.params) and problem.gap(best.params) < 0.03


@pytest.mark.parametrize("budget", [60, 150, 400])
@pytest.mark.parametrize("bound", [-99, 2, 99])
def test_limits_that_cannot_be_met_that_bind_and_that_are_slack(budget, bound):
    def trial(seed, x=8.0, n=5):
        return {"cost": (x - 4) ** 2 + abs(n - 3), "load": x + random.normal(0, 0.3)}

    over = {"x": (0, 10), "n": range(9)}
    best = optimize(trial, over, budget, subject_to={"load": ("<=", bound)})
    assert best.trials <= budget and (best.params["x"] <= bound or not best.feasible)
    if budget == 400:
        assert best.params["x"] == approx(np.clip(bound, 0, 4), abs=0.4)


def test_sobol_indices_of_a_smooth_output_need_few_trials():
    def trial(seed, x=0, y=0, z=0):
        signal = math.sin(x) * (1 + 0.1 * z**4) + 7 * math.sin(y) ** 2
        return {"f": signal + random.normal(0, 2)}

    over = dict.fromkeys("xyz", (-math.pi, math.pi))
    found = cimba.experiment(trial, seed=1).sensitivity("f", over, 2000, workers=1)
    assert [found.first[n].mean for n in "xyz"] == approx([0.3139, 0.4424, 0], abs=0.005)
    assert [found.total[n].mean for n in "xyz"] == approx([0.5576, 0.4424, 0.2437], abs=0.005)
