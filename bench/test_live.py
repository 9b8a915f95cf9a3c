"""Live trials: decisions a second beside loops on SimPy, and the cost of an episode."""

import datetime
import random as standard
import timeit

import pytest
import simpy
from gymnasium.spaces import Discrete

from cimba import inputs, random, sim
from cimba.gym import Environment

GROUP = "Live trials"
DECISIONS = 200_000
LEAST_RATE = 500_000  # decisions a second, in the bare loop
MOST_MICROSECONDS = 100  # for a new episode
SERVICE = inputs.Empirical([0.6, 1.1, 1.5, 2.4, 3.4])


class Bare(sim.Model):
    total: sim.State

    @sim.process
    def ask(self):
        while True:
            self.total += yield sim.decide(self.total % 2)
            yield sim.hold(1)


class Router(sim.Model):
    """Each arrival is sent to one of two servers."""

    left: sim.Resource
    right: sim.Resource

    @sim.process
    def arrivals(self):
        servers = self.left, self.right
        while True:
            yield sim.hold(random.exponential(1))
            choice = yield sim.decide(len(self.left.line) > len(self.right.line))
            sim.spawn(self.job(servers[choice]))

    def job(self, server):
        yield server.work(random.exponential(1.8))


class FittedRouter(Router):
    def job(self, server):
        yield server.work(SERVICE.sample() + random.stream("walk").uniform(0, 0.01))


class Stepper:
    """The quickest way that we found to pause SimPy: step it until a process has asked."""

    def __init__(self):
        self.env, self.question, self.observation = simpy.Environment(), None, None

    def decide(self, observation):
        self.question, self.observation = self.env.event(), observation
        return self.question

    def play(self):
        step = self.env.step
        while self.env.now < DECISIONS:
            while self.question is None:
                step()
            question, self.question = self.question, None
            question.succeed(self.observation)


class Runner:
    """The usual way: run it until an event that the asking process triggers."""

    def __init__(self):
        self.env = simpy.Environment()
        self.asked = self.env.event()

    def decide(self, observation):
        question = self.env.event()
        asked, self.asked = self.asked, self.env.event()
        asked.succeed((question, observation))
        return question

    def play(self):
        while self.env.now < DECISIONS:
            question, observation = self.env.run(self.asked)
            question.succeed(observation)


def bare_on_simpy(asker):
    def ask(total=0):
        while True:
            total += yield asker.decide(total % 2)
            yield asker.env.timeout(1)

    asker.env.process(ask())
    asker.play()


def router_on_simpy(asker):
    def arrivals():
        while True:
            yield env.timeout(standard.expovariate(1))
            choice = yield asker.decide(len(servers[0].queue) > len(servers[1].queue))
            env.process(job(servers[choice]))

    def job(server):
        with server.request() as request:
            yield request
            yield env.timeout(standard.expovariate(1 / 1.8))

    env, servers = asker.env, [simpy.Resource(asker.env), simpy.Resource(asker.env)]
    env.process(arrivals())
    asker.play()


def play(exp, compile=False):
    with exp.start(compile=compile) as trial:
        while decision := trial.run():
            decision.answer(decision.observation)


def seconds(function, number=1):
    function()
    return min(timeit.repeat(function, "gc.enable()", number=number, repeat=5)) / number


@pytest.mark.parametrize("asker", [Runner, Stepper])
@pytest.mark.parametrize(("model", "peer"), [(Bare, bare_on_simpy), (Router, router_on_simpy)])
def test_against_simpy(race, model, peer, asker):
    exp = model().experiment(duration=DECISIONS, seed=1)
    name = f"{model.__name__.lower()}, SimPy by {'run' if asker is Runner else 'step'}()"
    target = 4 if (model, asker) == (Bare, Runner) else None
    race(GROUP, name, lambda: play(exp), lambda: peer(asker()), jobs=DECISIONS, target=target)


@pytest.mark.parametrize("compile", [False, True])
def test_router(record, compile):
    exp = Router().experiment(duration=DECISIONS, seed=1)
    rate = DECISIONS / seconds(lambda: play(exp, compile))
    record(GROUP, f"router{', compiled' * compile}", f"{rate:,.0f} decisions a second")


def test_decisions_a_second(record):
    exp = Bare().experiment(duration=DECISIONS)
    rate = DECISIONS / seconds(lambda: play(exp))
    figure = f"{rate:,.0f} decisions a second, target {LEAST_RATE:,}"
    record(GROUP, "bare loop", figure, rate >= LEAST_RATE)


def test_with_dates_and_fitted_inputs(record):
    dates = {"start_time": datetime.date(2030, 1, 1), "time_unit": "min"}
    exp = FittedRouter().experiment(duration=DECISIONS, seed=1, **dates)
    rate = DECISIONS / seconds(lambda: play(exp))
    record(GROUP, "router, dated and fitted", f"{rate:,.0f} decisions a second")


def test_a_hundred_in_turns(record):
    exp = Bare().experiment(duration=DECISIONS // 100, replications=100)

    def play_all():
        trials = [exp.start(index) for index in range(100)]
        for _ in range(DECISIONS // 100):
            for trial in trials:
                trial.run().answer(1)

    record(GROUP, "100 trials in turns", f"{DECISIONS / seconds(play_all):,.0f} decisions a second")


def test_gymnasium_steps(record):
    exp = Bare().experiment(duration=DECISIONS + 1)
    env = Environment(exp, Discrete(2), Discrete(2), score=lambda model: model.total)

    def play_episode():
        env.reset()
        for _ in range(DECISIONS):
            env.step(1)

    record(GROUP, "through Gymnasium", f"{DECISIONS / seconds(play_episode):,.0f} steps a second")


@pytest.mark.parametrize("model", [Bare, Router])
def test_a_new_episode(record, model):
    exp = model().experiment(duration=DECISIONS)

    def episode():
        with exp.start() as trial:
            trial.run()

    cost = seconds(episode, 2000) * 1e6
    figure = f"{cost:.0f} µs to start, reach a decision and close, target {MOST_MICROSECONDS}"
    record(GROUP, f"new episode, {model.__name__.lower()}", figure, cost < MOST_MICROSECONDS)
