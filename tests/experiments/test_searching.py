"""optimize, select_best, sensitivity, tornado and latin_hypercube."""

import importlib
import math
import os
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from harness import ROOT, TUTORIAL
from matplotlib.figure import Figure
from pytest import approx

import cimba
import cimba.random as random
import cimba.sim as sim

BOX = {"x": (-10, 10), "y": (-10, 10)}


def bowl(seed, x=8.0, y=8.0, noise=1.0):
    own = np.random.default_rng([seed, hash((x, y)) % 2**63])
    return {"cost": (x - 1) ** 2 + (y + 2) ** 2 + own.normal(0, noise), "sum": x + y + own.normal()}


def optimize(function=bowl, over=BOX, budget=400, seed=1, start=(), **asked):
    asked = {"workers": 1, **({} if "maximize" in asked else {"minimize": "cost"}), **asked}
    return cimba.experiment(function, seed=seed, **dict(start)).optimize(
        over=over, budget=budget, **asked
    )


def counted(function):
    """A function that lists its calls where the experiment cannot see the list, or undo it."""
    calls = np.calls = []

    def counting(seed, **params):
        np.calls.append((seed, params))
        if len(np.calls) == np.interruption:
            raise KeyboardInterrupt
        return function(seed, **params)

    return counting, calls


@pytest.fixture(autouse=True)
def hiding_place(monkeypatch):
    monkeypatch.setattr(np, "calls", [], raising=False)
    monkeypatch.setattr(np, "interruption", None, raising=False)


class Ward(sim.Component):
    beds: sim.Param = 3
    need: sim.Param = 5
    misfit: sim.Output

    @sim.collect
    def measure(self, env):
        self.misfit = (self.beds - self.need) ** 2 + random.normal(0, 0.1)


class Hospital(sim.Model):
    wards: dict[str, Ward] = {"east": Ward(need=7), "west": Ward(need=2), "annex": Ward(beds=5)}

    @sim.collect
    def measure(self):
        return {"cost": sum((ward.beds - ward.need) ** 2 for ward in self.wards.values())}


class Desk(sim.Model):
    """M/M/c, at an offered load of 2."""

    clerks: sim.Param = 6
    desk: sim.Pool = sim.capacity("clerks")
    visits: sim.Table

    @sim.process
    def arrivals(self):
        while True:
            yield sim.hold(random.exponential(0.5))
            sim.spawn(self.customer(random.exponential(1)))

    def customer(self, work):
        visit = self.visits.add(kind="any")
        yield self.desk.work(work)
        visit.stay = sim.now() - visit.time


def desk(**params):
    return Desk().experiment(warmup=10, duration=60, cooldown=60, seed=2, **params)


@pytest.mark.parametrize(
    "name", ["newsvendor", "sphere, 6, vast box", "mixed", "failures and NaNs"]
)
def test_little_of_the_gap_is_left(name, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    problem = importlib.import_module("search_problems").PROBLEMS[name]
    assert np.mean([problem.gap(problem.search(seed).params) for seed in range(2)]) < 0.03


def test_the_known_inventory_optimum(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    problem = importlib.import_module("search_problems").POISSON_INVENTORY
    assert problem.true(s=6, S=40) == approx(35.02, abs=0.005)
    assert problem.true(**problem.search(1).params) < 35.02 * 1.005


@pytest.mark.parametrize("budget", [10, 17, 30, 120])
@pytest.mark.parametrize(
    "over",
    [BOX, {"x": range(-9, 9), "y": [0, 1, 2]}, {"x": [1, 2], "y": (3, 3)}, {"x": list(range(99))}],
)
@pytest.mark.parametrize(("noise", "limits"), [(0, None), (3, None), (3, {"sum": (">=", 2)})])
def test_the_budget_holds_and_the_estimate_has_fresh_seeds(budget, over, noise, limits):
    function, calls = counted(bowl)
    best = optimize(function, over, budget, start={"noise": noise}, subject_to=limits)
    assert best.trials == len(calls) <= budget
    fresh, search = calls[-best.estimate.trials :], calls[: -best.estimate.trials]
    assert not {seed for seed, _ in fresh} & {seed for seed, _ in search}
    assert all(params == best.params | {"noise": noise} for _, params in fresh)
    assert best.estimate.mean == approx(np.mean([bowl(s, **x)["cost"] for s, x in fresh]))


def test_the_interval_is_free_of_the_winners_luck():
    def flat(seed, x=0):
        return {"cost": np.random.default_rng([seed, x]).normal()}

    found = [optimize(flat, {"x": range(8)}, 100, seed).estimate for seed in range(60)]
    assert sum(each.low <= 0 <= each.high for each in found) >= 54
    assert abs(np.mean([each.mean for each in found])) < 0.08


def test_a_start_that_hides_the_noise():
    def newsvendor(seed, order=0):
        return {"cost": 4 * order - 8 * min(order, random.uniform(0, 2))}

    found = [optimize(newsvendor, {"order": (0, 10)}, 600, seed) for seed in range(3)]
    assert [each.params["order"] for each in found] == approx([1] * 3, abs=0.2)
    assert {each.estimate.trials for each in found} == {50}


def test_maximizing_with_the_optimum_on_the_boundary():
    best = optimize(maximize="cost", over={"x": (0, 9), "y": (0, 9)})
    assert best.params == approx({"x": 9, "y": 9}, abs=0.01)


def test_a_small_space_is_tried_whole():
    function, calls = counted(bowl)
    best = optimize(function, {"x": range(-3, 7, 2), "y": [-2, 0, 5]}, 300)
    assert best.params == {"x": 1, "y": -2} and "on all 15 designs" in " ".join(str(best).split())
    assert len({(each["x"], each["y"]) for _, each in calls}) == 15


def test_a_noisy_limit():
    found = [optimize(subject_to={"sum": (">=", 3)}, budget=1500, seed=each) for each in (1, 2, 3)]
    assert sum(best.feasible for best in found) >= 2  # one in fifteen is too close to call
    for best in found:
        assert 3 < best.params["x"] + best.params["y"] < 3.6
        assert best.params["x"] - best.params["y"] == approx(3, abs=1)


def test_it_says_when_nothing_is_feasible():
    best = optimize(subject_to={"sum": (">=", 25)})
    assert not best.feasible and best.params == approx({"x": 10, "y": 10}, abs=1)
    assert str(best).startswith("No design is shown to be feasible")


def test_a_few_noes_do_not_show_a_small_chance():
    def rare(seed, x=0):
        return {"cost": x, "late": int(random.bernoulli(0.002))}

    assert not optimize(rare, {"x": range(3)}, 100, subject_to={"late": ("<=", 0.001)}).feasible


@pytest.mark.parametrize(
    "rule", [lambda x, y: x < y, lambda p: p.x < p["y"], lambda **p: p["x"] < p["y"]]
)
def test_a_design_that_a_rule_forbids_never_runs(rule):
    function, calls = counted(bowl)
    best = optimize(function, subject_to=rule, start={"x": 8, "y": 8})
    assert all(each["x"] < each["y"] for _, each in calls)
    assert best.params == approx({"x": -0.5, "y": -0.5}, abs=1)


@pytest.mark.plain_only
def test_a_design_that_kills_its_worker_costs_only_itself():
    def fatal(seed, x=0):
        return os._exit(3) if x == 2 else {"cost": abs(x - 2.1)}

    best = optimize(fatal, {"x": range(5)}, 50, workers=2)
    assert best.params == {"x": 3} and {each.params["x"] for each in best.errors} == {2}


def test_the_error_if_every_design_fails():
    with pytest.raises(RuntimeError, match=r"(?s)no design gave.*ZeroDivisionError"):
        optimize(lambda seed, x=0, y=0: {"cost": 1 / 0}, budget=60)


SEARCHES = {
    "optimize": lambda exp, **options: exp.optimize(
        minimize="cost", over=BOX, budget=300, **options
    ),
    "select_best": lambda exp, **options: exp.select_best(
        minimize="cost", tolerance=0.2, **options
    ),
    "sensitivity": lambda exp, **options: exp.sensitivity("cost", BOX, 400, **options),
    "tornado": lambda exp, **options: exp.tornado("cost", BOX, replications=50, **options),
}


def searched(name, function=bowl):
    return cimba.experiment(function, x=[1, 1.1, 1.3] if name == "select_best" else 5, y=8, seed=3)


@pytest.mark.plain_only
@pytest.mark.parametrize("name", SEARCHES)
def test_the_answer_is_the_same_on_any_workers(name):
    exp, search = searched(name), SEARCHES[name]
    alone = search(exp, workers=1)
    assert str(search(exp, workers=2)) == str(alone) == str(pickle.loads(pickle.dumps(alone)))
    with (ProcessPoolExecutor if name == "optimize" else ThreadPoolExecutor)(2) as executor:
        assert str(search(exp, executor=executor)) == str(alone)
    assert exp.unfinished == len(exp) and "<table" in alone._repr_html_()
    assert alone.plot(ax=Figure().add_subplot()).has_data()


@pytest.mark.parametrize("name", SEARCHES)
def test_ctrl_c_keeps_what_was_learnt(name):
    whole = SEARCHES[name](searched(name), workers=1)
    function, calls = counted(bowl)
    exp, np.interruption = searched(name, function), 170
    with pytest.raises(KeyboardInterrupt):
        SEARCHES[name](exp, workers=1)
    assert not exp.latest_search.finished and exp.latest_search.trials == 169
    assert str(exp.latest_search) != str(whole)
    assert str(SEARCHES[name](exp, workers=1)) == str(whole)
    assert len(calls) == whole.trials + 1


def test_another_question_after_ctrl_c_starts_afresh():
    exp, np.interruption = searched("optimize", counted(bowl)[0]), 170
    with pytest.raises(KeyboardInterrupt):
        SEARCHES["optimize"](exp, workers=1)
    asked = {"minimize": "sum", "over": BOX, "budget": 300, "workers": 1}
    assert str(exp.optimize(**asked)) == str(searched("optimize").optimize(**asked))


@pytest.mark.parametrize("compile", [False, pytest.param(True, id="compiled")])
def test_the_fewest_clerks_for_a_limit_on_a_column(compile):
    """The mean stay is 1.44 with three clerks, and 1.09 with four. Zero clerks serve nobody."""
    asked = {"over": {"clerks": range(9)}, "subject_to": {"visits.stay": ("<=", 1.25)}}
    best = desk().optimize(minimize="clerks", budget=200, workers=1, compile=compile, **asked)
    assert best.params == {"clerks": 4} and best.feasible
    assert best.estimates["visits.stay"].mean == approx(1.087, abs=0.07)


@pytest.mark.parametrize(
    ("output", "stat", "expected"),
    [
        ("visits", None, 120),
        ("visits.stay", (">", 1), math.exp(-1)),
        (("visits.stay", 0.99), None, math.log(100)),
        ("visits.stay", np.median, math.log(2)),
    ],
)
def test_statistics_of_a_table(output, stat, expected):
    over = {"clerks": [21]}
    found = desk(clerks=20).tornado(output, over, stat=stat, replications=100, workers=1)
    assert found.base.mean == approx(expected, rel=0.04)


def test_it_tells_of_rows_that_the_winner_never_completed():
    asked = {"over": {"clerks": [1, 9]}, "budget": 20, "workers": 1}
    words = "never got their visits.stay"
    for goal, is_told in ("maximize", True), ("minimize", False):
        best = desk().optimize(**{goal: "visits.stay"}, **asked)
        assert (words in " ".join(str(best).split())) == is_told


def test_an_output_that_is_named_like_a_default_argument():
    best = optimize(lambda seed, x=0, cost=5: {"cost": cost * abs(x - 2)}, {"x": range(4)}, 20)
    assert best.params == {"x": 2}


def test_the_items_of_a_collection():
    exp = Hospital().experiment(duration=1, seed=1)
    over = {"wards__beds": {"east": range(10), "west": range(10)}}
    best = exp.optimize(minimize="cost", over=over, budget=200, workers=1)
    assert best.params == {"wards__beds": {"east": 7, "west": 2, "annex": 5}}
    again = Hospital().experiment(duration=1, **best.params)
    assert again.run() == 0 and again["cost"] == 0
    asked = {"over": {"wards__beds": range(10)}, "budget": 100, "workers": 1}
    assert exp.optimize(minimize="wards__misfit[east]", **asked).params == {"wards__beds": 7}
    with pytest.raises(sim.ModelError, match=r"several items; name one.*misfit\[east\]"):
        exp.optimize(minimize="wards__misfit", **asked)


def test_functions_as_categories_and_the_items_of_a_list():
    def trial(seed, rule, sizes):
        return {"cost": rule(abs(sizes[0] - 4), abs(sizes[1] - 1) + 2)}

    over = {"rule": [max, math.hypot, min], "sizes": {0: range(9)}}
    best = optimize(trial, over, 100, start={"rule": max, "sizes": [[0, 5]]})
    assert best.params == {"rule": min, "sizes": [4, 5]}


@pytest.mark.parametrize(
    ("asked", "error", "words"),
    [
        ({"minimize": "cots"}, KeyError, "did you mean 'cost'"),
        ({"minimize": None}, TypeError, "either minimize= or maximize="),
        ({"over": {"z": (0, 1)}}, TypeError, "unexpected keyword argument 'z'"),
        ({"over": {"x": (1, 0)}}, ValueError, "lower first"),
        ({"over": {"x": (0, math.inf)}}, ValueError, "finite bounds"),
        ({"over": {"x": (1, 2, 3)}}, TypeError, "a list of categories"),
        ({"over": {"x": range(0)}}, ValueError, "no values"),
        ({"over": {}}, TypeError, "over= must map"),
        ({"budget": 5}, ValueError, "budget"),
        ({"start": {"noise": [1, 2]}}, ValueError, "several values of noise"),
        ({"subject_to": {"sum": 3}}, ValueError, "must be like"),
        ({"subject_to": lambda x, z: True}, TypeError, "'z', which is no parameter"),
        ({"subject_to": lambda x: x - 1}, TypeError, "True or False"),
        ({"subject_to": lambda x: False}, ValueError, "found no design"),
        ({"stat": "max"}, ValueError, "column of a table"),
        ({"checkpoint": "file"}, TypeError, "no checkpoint"),
    ],
)
def test_mistakes(asked, error, words):
    with pytest.raises(error, match=f"(?i){words}"):
        optimize(**asked)


def normals(seed, mean, load=0.0):
    own = np.random.default_rng([seed, hash((mean, load)) % 2**63])
    return {"x": own.normal(mean), "load_seen": own.normal(load)}


def test_selection_is_right_as_often_as_it_claims_and_drops_losers():
    exps = (cimba.experiment(normals, mean=[0, 0.4, 0.001, -3], seed=n) for n in range(100))
    found = [exp.select_best(maximize="x", tolerance=0.399, workers=1) for exp in exps]
    assert sum(each.params == {"mean": 0.4} for each in found) >= 93
    assert {each.designs["trials"][-1] for each in found} == {24}


def test_selection_with_limits_rules_and_failures():
    plans = {"cheap": (0, 1), "right": (1, -1), "dear": (2, -2), "banned": (-1, -1), "bad": ("", 0)}
    scenarios = {name: {"mean": mean, "load": load} for name, (mean, load) in plans.items()}
    exp = cimba.experiment(normals, scenarios=scenarios, seed=1)
    limits = [{"load_seen": ("<=", 0)}, lambda mean: mean != -1]
    choice = exp.select_best(minimize="x", tolerance=0.2, subject_to=limits, workers=1)
    assert (choice.scenario, choice.index) == ("right", 1)
    assert list(choice.designs["verdict"]) == [
        "best",
        "dropped",
        "infeasible",
        "failed",
        "ruled out",
    ]
    limits = {"load_seen": ("<=", -5)}
    none = exp.select_best(minimize="x", tolerance=0.2, subject_to=limits, workers=1)
    assert none.params is None and str(none).startswith("No design is shown")


def test_selection_among_rare_events():
    def rare(seed, chance):
        return {"x": int(random.bernoulli(chance))}

    exps = (cimba.experiment(rare, chance=[0.03, 0.01], seed=n) for n in range(30))
    assert sum(exp.select_best(minimize="x", tolerance=0.02, workers=1).index for exp in exps) >= 29


def test_selection_ends_on_a_tie_and_at_its_budget():
    tied = cimba.experiment(lambda seed, x: {"y": random.normal()}, x=[1, 2], seed=1)
    assert tied.select_best(minimize="y", tolerance=1e-6, workers=1).trials == 48
    close = cimba.experiment(normals, mean=[0, 1e-3], seed=1)
    choice = close.select_best(minimize="x", tolerance=1e-3, budget=500, workers=1)
    assert 400 < choice.trials <= 500 and not choice.finished and "undecided" in str(choice)


def test_sobol_indices_of_a_noisy_ishigami_function():
    def ishigami(seed, x=0, y=0, z=0, inert=0):
        return {"f": math.sin(x) * (1 + 0.1 * z**4) + 7 * math.sin(y) ** 2 + random.normal(0, 2)}

    names = "x", "y", "z", "inert"
    over = dict.fromkeys(names, (-math.pi, math.pi))
    found = cimba.experiment(ishigami, seed=1).sensitivity("f", over, 8000, workers=1)
    assert [found.first[name].mean for name in names] == approx([0.314, 0.442, 0, 0], abs=0.03)
    assert [found.total[name].mean for name in names] == approx([0.558, 0.442, 0.244, 0], abs=0.03)
    assert found.noise.mean == approx(4 / 17.84, abs=0.03) and found.trials <= 8000


def test_noise_that_seeds_do_not_cancel_is_no_effect():
    def trial(seed, x=0, kind=0, inert=0):
        return {"f": x + kind + np.random.default_rng([seed, hash(inert)]).normal(0, 0.5)}

    over = {"x": (0, 3), "kind": [0, 1], "inert": (0, 1)}
    found = cimba.experiment(trial, seed=1).sensitivity("f", over, 6000, workers=1)
    assert [found.total[name].mean for name in over] == approx([0.75, 0.25, 0], abs=0.04)
    assert found.noise.mean == approx(0.2, abs=0.03)


def test_a_tornado_changes_one_input_from_the_experiments_values():
    exp = cimba.experiment(bowl, x=0, y=20, noise=0)
    found = exp.tornado("cost", {"x": (-1, 4), "y": [-2, 0]}, workers=1)
    assert found.base.mean == 485
    assert found.effects[["input", "value", "change", "swing"]].tolist() == [
        ("y", -2, -484, 484),
        ("y", 0, -480, 484),
        ("x", -1, 3, 8),
        ("x", 4, 8, 8),
    ]


def test_a_latin_hypercube_uses_each_part_of_each_range_once():
    exp = cimba.experiment(bowl, noise=0, seed=1)
    spread = exp.latin_hypercube({"x": (0, 24), "y": range(6)}, points=12)
    assert spread.run(workers=1) == 0 and len(exp) == 1
    assert sorted(spread["x"] // 2) == list(range(12)) and set(np.bincount(spread["y"])) == {2}
    assert spread["cost"] == approx((spread["x"] - 1) ** 2 + (spread["y"] + 2) ** 2)


def test_a_latin_hypercube_of_a_model():
    over = {"wards__beds": {"west": range(4)}}
    spread = Hospital().experiment(duration=1, seed=1).latin_hypercube(over, points=4)
    assert spread.run(workers=1) == 0
    assert sorted(spread["wards__beds"].tolist()) == [[3, n, 5] for n in range(4)]
    assert (spread["cost"] == 16 + (spread["wards__beds"][:, 1] - 2) ** 2).all()


@pytest.mark.plain_only
def test_the_roster_tutorial(monkeypatch):
    monkeypatch.syspath_prepend(TUTORIAL)
    roster = importlib.import_module("roster")
    best, choice, tornado = roster.main(
        ["--budget", "250", "--duration", "120", "--replications", "10"]
    )
    check = roster.Rostered().experiment(duration=24 * 200, cooldown=24, seed=9, **best.params)
    assert check.run() == 0 and best.feasible and choice.finished
    assert check.summary("visits.left_unseen")["left_unseen"] < 0.03
    assert roster.cost(**best.params) <= roster.cost(3, 5, 6)
    assert (tornado.effects["change"].reshape(3, 2) * [1, -1] >= 0).all()
