"""What the modelling language costs: bodies without `yield`, logging, and large worlds."""

import inspect
import timeit
from functools import partial

import models
import pytest

import cimba
import cimba.random as random
import cimba.sim as sim

HELPERS = """
class Clerk:
    def serve(self, env, arrived):
        yield sim.hold(random.exponential(1.0))
        env.times.add(sim.now() - arrived)

def pause(mean):
    return (yield sim.hold(random.exponential(mean)))

class Helped(MM1):
    policy: sim.Param

    def arrivals(self):
        for _ in range(self.jobs):
            yield from self.policy(1 / 0.9)
            yield self.queue.put(sim.now())

    def next_job(self):
        return (yield self.queue.take())

    def server(self):
        clerk = Clerk()
        while True:
            yield from clerk.serve(self, (yield from self.next_job()))

def helpers(jobs):
    return run(Helped(), jobs=jobs, policy=pause, duration=None)

class Layered(MM1):
    def arrivals(self):
        for _ in range(self.jobs):
            yield from pause(mean=1 / 0.9)
            yield self.queue.put(sim.now())

    def server(self):
        while True:
            yield from self.serve()

    def serve(self):
        arrived = yield self.queue.take()
        yield from pause(1.0)
        self.times.add(sim.now() - arrived)

def nested_helpers(jobs):
    return run(Layered(), jobs=jobs, duration=None)
"""
WORKLOADS = ["mm1", "reneging", "repair", "contention", "conditions", "helpers", "nested_helpers"]


@pytest.fixture(scope="module")
def forms(both_forms):
    return both_forms("models", inspect.getsource(models) + HELPERS)


@pytest.mark.parametrize("name", WORKLOADS)
def test_yield_free_beside_generators(race, forms, name):
    jobs, results = 500_000, set()

    def run(form):
        results.add(getattr(form, name)(jobs))

    with_yield, yield_free = (partial(run, form) for form in forms)
    race("yield-free against generators", name, yield_free, with_yield, target=1 / 1.1, jobs=jobs)
    assert len(results) == 1


def best_time(function):
    return min(timeit.repeat(function, "import gc; gc.collect(); gc.enable()", number=1, repeat=3))


class Logged(sim.Model):
    logs: sim.Param

    @sim.process
    def tick(self):
        logs = self.logs
        while True:
            delay = random.exponential(1.0)
            if logs:
                sim.log_user_f64(1, "holds for", delay)
            yield sim.hold(delay)


def test_logging_that_is_off(record, capsys):
    calls = 3_000_000
    cimba.logger_flags_off(1)
    try:
        without, silenced = (
            best_time(Logged().experiment(duration=calls, seed=1, logs=logs).run) / calls * 1e9
            for logs in (False, True)
        )
    finally:
        cimba.logger_flags_on(1)
    record("logging", "a call that is off", f"{silenced - without:.0f} ns; a hold is {without:.0f}")
    assert capsys.readouterr().out == ""


class Tool(sim.Component):
    wear: sim.FloatState


class Station(sim.Component):
    rate: sim.Param = 1.0
    inbox: sim.Store
    outbox: sim.Store = 5
    before: sim.Ref["Station"]
    tool: Tool = Tool()
    spare: sim.Ref[Tool] = tool
    started: sim.State
    notes = ["a list that each trial copies"]

    @sim.process
    def work(self, env):
        self.started = 1
        yield self.inbox.take()


class Line(sim.Model):
    stations: list[Station]


def planning_and_trial_times(components):
    stations = [Station(before=None)]
    while 2 * len(stations) < components:
        stations.append(Station(before=stations[-1], inbox=stations[-1].outbox))
    model = Line(stations=stations)
    plan = partial(model.experiment, duration=1, replications=10)
    experiment = plan()
    times = best_time(plan), best_time(partial(experiment.run, 1)) / len(experiment)
    times += (best_time(model.process_dag),)
    assert experiment["stations__started"].all()
    return times


def test_worlds_grow_linearly(record):
    small, large = planning_and_trial_times(1_000), planning_and_trial_times(10_000)
    for name, few, many in zip(("planning", "a trial", "the graph"), small, large, strict=True):
        figure = f"{few * 1e3:.1f} ms, {many * 1e3:.1f} ms: {many / few:.1f}x, target under 20x"
        record("1,000 and 10,000 components", name, figure, many < 20 * few)


class Balking(sim.Model):
    def customer(self):
        yield sim.hold(1)

    @sim.process
    def arrivals(self):
        while True:
            yield sim.hold(1)
            customer = self.customer()
            if sim.now() < 0:
                sim.spawn(customer)


def test_a_generator_that_is_dropped_on_purpose(record):
    exp = Balking().experiment(duration=10_000)
    record("mistakes", "a dropped generator", f"{best_time(exp.run) / 10_000 * 1e6:.0f} µs")
    assert exp.failures == 0
