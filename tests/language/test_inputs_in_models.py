"""Distributions in a model's bodies, and Traces that differ by scenario."""

import numpy as np
import pytest
from harness import assert_agrees, run

import cimba
import cimba.random as random
import cimba.sim as sim
from cimba import bootstrap, inputs

GAP = inputs.exponential(2)


class Queue(sim.Model):
    service: sim.Param = inputs.constant(1)
    clerk: sim.Resource
    wait: sim.Output

    @sim.process
    def arrivals(self):
        while True:
            sim.hold(GAP.sample(random.stream("arrivals")))
            sim.spawn(self.customer())

    def customer(self):
        self.clerk.work(self.service)

    @sim.collect
    def measure(self):
        self.wait = self.clerk.line.waits().mean()


def test_a_sweep_of_distributions_gives_pollaczek_and_khinchines_waits():
    services = [inputs.gamma(mean=1, sd=sd) for sd in (0, 0.5, 1)]
    exp = run(Queue, service=services, duration=3000, replications=10)
    assert_agrees(exp, {"wait": np.array([0.5, 0.625, 1])}, widest=0.5)
    assert "inputs.gamma(mean=1, sd=0.5)" in str(exp)


def test_breakdowns_take_them():
    class Plant(sim.Model):
        repair: sim.Param = inputs.uniform(0, 2)
        machine: sim.Resource = sim.breakdowns(time_to_failure=GAP, repair="repair")
        up: sim.Output

        @sim.collect
        def measure(self):
            self.up = self.machine.availability()

    assert_agrees(run(Plant, duration=2000, replications=10), {"up": 2 / 3})


class Tally:
    count = 0


ROUTES = inputs.Choice({Tally(): 1})


@pytest.mark.parametrize("is_param", [False, True])
def test_no_trial_sees_what_another_did_to_a_label(is_param):
    class Router(sim.Model):
        routes: sim.Param = None
        seen: sim.Output

        @sim.process
        def route(self):
            yield sim.hold(1)
            tally = (self.routes or ROUTES)()
            tally.count += 1
            self.seen = tally.count

    exp = run(Router, routes=inputs.Choice({Tally(): 1}) if is_param else None, replications=9)
    assert exp["seen"].tolist() == [1] * 9


def test_a_choice_among_components():
    class Till(sim.Component):
        served: sim.State

    class Shop(sim.Model):
        def __init__(self):
            self.near, self.far = Till(), Till()
            self.till = inputs.Choice({self.near: 3, self.far: 1})

        @sim.process
        def customers(self):
            for _ in range(400):
                yield sim.hold(1)
                self.till().served += 1

    assert_agrees(run(Shop, replications=10), {"near__served": 300, "far__served": 100})


class Store(sim.Model):
    demand: sim.Trace
    price: sim.Param = 1
    takings: sim.Output

    @sim.collect
    def measure(self):
        self.takings = self.price * self.demand.sum()


@pytest.mark.parametrize("workers", [1, 2])
def test_a_scenario_has_its_own_trace(workers):
    seasons = {"winter": {"demand": [5, 6]}, "usual": {}, "summer": {"demand": lambda rng: [3]}}
    exp = run(Store, demand=[1], price=[1, 2], scenarios=seasons, replications=5, workers=workers)
    assert exp.summary()["takings"].tolist() == [11, 22, 1, 2, 3, 6]
    assert exp.compare("takings", baseline="usual")["difference"].tolist() == [10, 20, 2, 4]


def test_seasons_are_resampled_with_common_numbers(tmp_path):
    days = np.arange(50.0)
    seasons = [{"demand": bootstrap.stationary(each, 30, 4)} for each in (days, days + 1)]
    exp = run(Store, scenarios=seasons, replications=4, seeding="common")
    assert exp.summary()["scenario"].tolist() == [0, 1] and len(set(exp["takings"])) == 8
    assert exp.compare("takings")["difference"].tolist() == [30]
    exp.save(tmp_path / "study")
    assert cimba.load(tmp_path / "study").rerun(5)["takings"] == exp["takings"][5]


def test_scenarios_with_traces_can_be_added_beside_a_default():
    exp = run(Store(demand=[1]), scenarios={"usual": {}}, replications=9)
    exp.extend(scenarios={"winter": {"demand": [7]}, "sale": {"price": 2}}, workers=1)
    assert exp["takings"].tolist() == [1] * 9 + [7] * 9 + [2] * 9


def test_a_scenario_gives_data_to_one_item():
    class Source(sim.Component):
        gaps: sim.Trace
        first: sim.Output

        def __init__(self, usual):
            self.gaps = getattr(self, "gaps", usual)

        @sim.collect
        def measure(self, env):
            self.first = self.gaps[0]

    class Sources(sim.Model):
        sources: list[Source] = [Source([1]), Source([2])]

    scenarios = [{"sources__gaps": {1: [5]}}, {}, {"sources__gaps": [9]}]
    assert run(Sources, scenarios=scenarios)["sources__first"].tolist() == [[1, 5], [1, 2], [9, 9]]


@pytest.mark.parametrize(
    ("scenarios", "words"),
    [
        ([{"demand": [1]}, {}], "has no default"),
        ([{"demand": [[1], [2]]}], "one array or a function"),
        ([{"demand": [1]}, {"demand": "cold"}], "demand must be"),
    ],
)
def test_bad_scenarios(scenarios, words):
    with pytest.raises((TypeError, ValueError), match=words):
        Store().experiment(duration=1, replications=2, scenarios=scenarios)
