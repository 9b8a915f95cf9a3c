"""Dispatching, batches, repair crews and wear agree with queueing theory."""

import importlib
from itertools import product
from math import exp

import numpy as np
import pytest
from harness import TUTORIAL, assert_agrees, run
from scipy import integrate

import cimba.random as random
import cimba.sim as sim

RUNS = {"duration": 20_000, "warmup": 100, "replications": 12}


def stationary(states, moves):
    """By state, for the Markov chain in which `moves(state)` gives (state, rate) pairs."""
    index = {state: number for number, state in enumerate(states)}
    rates = np.zeros((len(index), len(index)))
    for state, number in index.items():
        for target, rate in moves(state):
            if target in index:
                rates[number, index[target]] += rate
                rates[number, number] -= rate
    rates[:, 0] = 1
    return dict(zip(index, np.linalg.solve(rates.T, np.eye(len(index))[0]), strict=True))


class ShortestFirst(sim.Model):
    call: sim.Param
    wait: sim.Output
    desk: sim.Resource
    ruled: sim.Resource = sim.dispatch(key=lambda size: size)
    jobs: sim.Store
    waits: sim.Dataset

    @sim.process
    def arrivals(self):
        while True:
            yield sim.hold(random.exponential(1 / 0.7))
            sim.spawn(self.job(random.exponential(1)))

    def job(self, size):
        arrived = sim.now()
        if self.call == "take":
            yield self.jobs.put((size, arrived))
            return
        if self.call == "priority":
            yield self.desk.work(size, priority=-size)
        else:
            yield self.ruled.work(size, item=size)
        self.waits.add(sim.now() - arrived - size)

    @sim.process
    def server(self):
        while True:
            size, arrived = yield self.jobs.take(key=lambda job: job[0])
            self.waits.add(sim.now() - arrived)
            yield sim.hold(size)

    @sim.collect
    def measure(self):
        self.wait = self.waits.mean()


def test_shortest_job_first_follows_phipps():
    def wait(size):
        load_of_shorter = 0.7 * (1 - exp(-size) * (1 + size))
        return 0.7 / (1 - load_of_shorter) ** 2

    expected = integrate.quad(lambda size: wait(size) * exp(-size), 0, 60)[0]
    experiment = run(ShortestFirst, call=["priority", "dispatch", "take"], **RUNS)
    assert_agrees(experiment, {"wait": expected}, widest=0.15)


def test_batch_service():
    class Oven(sim.Model):
        waiting: sim.Output
        trays: sim.Store

        @sim.process
        def arrivals(self):
            while True:
                yield sim.hold(random.exponential(1 / 2))
                yield self.trays.put(None)

        @sim.process
        def oven(self):
            while True:
                yield self.trays.take_batch(3, 5)
                yield sim.hold(random.exponential(1.25))

        @sim.collect
        def measure(self):
            self.waiting = self.trays.mean_length()

    def idle_with(waiting):
        return (waiting, False) if waiting < 3 else (max(0, waiting - 5), True)

    def moves(state):
        waiting, is_busy = state
        if is_busy:
            return [((waiting + 1, True), 2), (idle_with(waiting), 0.8)]
        return [(idle_with(waiting + 1), 2)]

    chain = stationary([*product(range(3), [False]), *product(range(150), [True])], moves)
    expected = sum(state[0] * share for state, share in chain.items())
    assert_agrees(run(Oven, **RUNS), {"waiting": expected}, widest=0.15)


def test_machine_interference():
    failures = sim.breakdowns(
        time_to_failure=lambda: random.exponential(10),
        repair=lambda: random.exponential(3),
        crew="fitters",
    )

    class Mill(sim.Model):
        up: sim.Output
        busy: sim.Output
        fitters: sim.Pool = 2
        looms: sim.Pool = sim.units(8, each=failures)

        @sim.collect
        def measure(self):
            self.up, self.busy = self.looms.availability(), self.fitters.utilization()

    chain = stationary(range(9), lambda n: [(n + 1, (8 - n) / 10), (n - 1, min(n, 2) / 3)])
    up = sum((8 - n) / 8 * share for n, share in chain.items())
    busy = sum(min(n, 2) / 2 * share for n, share in chain.items())
    assert_agrees(run(Mill, **RUNS | {"duration": 6000}), {"up": up, "busy": busy}, widest=0.06)


def test_a_line_of_two_machines(monkeypatch):
    monkeypatch.syspath_prepend(TUTORIAL)
    table = [(1.0, 20.0, 4.0, 0), (1.2, 10.0, 3.0, 2)]
    blocked = 2 + 2  # the parts that have left the first machine's work, when it can do no more

    def moves(state):
        parts, *up = state
        for number, (rate, life, repair, _) in enumerate(table):
            flipped = (parts, *(is_up != (each == number) for each, is_up in enumerate(up)))
            if not up[number]:
                yield flipped, 1 / repair
            elif parts != (blocked, 0)[number]:
                yield from [(flipped, 1 / life), ((parts + (1, -1)[number], *up), rate)]

    chain = stationary(list(product(range(blocked + 1), [True, False], [True, False])), moves)
    experiment = run(importlib.import_module("serial_line").Line(table), **RUNS)
    working = sum(share for (parts, _, is_up), share in chain.items() if parts and is_up)
    assert_agrees(experiment, {"throughput": 1.2 * working}, widest=0.05)
    expected = {
        ("blocked", 0): sum(share for state, share in chain.items() if state[0] == blocked),
        ("starved", 1): sum(share for state, share in chain.items() if state[0] == 0),
        ("down", 0): sum(share for state, share in chain.items() if not state[1]),
        ("down", 1): sum(share for state, share in chain.items() if not state[2]),
    }
    for (state, machine), share in expected.items():
        mean = experiment[f"machines__{state}"][:, machine].mean()
        assert mean == pytest.approx(share, abs=0.012)


@pytest.mark.plain_only
def test_three_crews_of_three_halve_the_wait_of_three_who_never_go_home():
    class Desk(sim.Model):
        handover: sim.Param
        staff: sim.Pool

        def __init__(self):
            self.staff = sim.shifts({0: 3, 8: 3, 16: 3}, period=24, handover=self.handover)

        @sim.process
        def calls(self):
            while True:
                yield sim.hold(random.exponential(1 / 2.4))
                sim.spawn(self.call())

        def call(self):
            yield self.staff.work(random.exponential(1))

        @sim.collect
        def measure(self):
            return {"wait": self.staff.line.waits().mean()}

    erlangs = 1.0787  # M/M/3 at a load of 0.8
    waits = run(Desk, handover=[False, True], **RUNS).summary("wait")["wait"]
    assert waits == pytest.approx([erlangs, 0.51], rel=0.05)


def test_fresh_crews_serve_as_a_plain_recursion_says():
    """Each job starts when a member of the crew that is then on duty is free."""
    rng = np.random.default_rng(1)
    arrivals, sizes = (
        rng.exponential(1, 3000).cumsum().tolist(),
        rng.exponential(2.3, 3000).tolist(),
    )

    class Desk(sim.Model):
        staff: sim.Pool = sim.shifts({0: 3, 8: 3, 16: 3}, period=24, handover=True)

        @sim.process
        def calls(self):
            for arrival, size in zip(arrivals, sizes, strict=True):
                yield sim.hold(arrival - sim.now())
                sim.spawn(self.call(size))

        def call(self, size):
            yield self.staff.work(size)

        @sim.collect
        def measure(self):
            return {"wait": self.staff.line.waits().mean(), "overtime": self.staff.overtime()}

    free, shift_ends, waited, overtime = [0, 0, 0], 8, 0, 0
    for arrival, size in zip(arrivals, sizes, strict=True):
        while (start := max(arrival, min(free))) >= shift_ends:
            free, shift_ends = [shift_ends] * 3, shift_ends + 8
        free[free.index(min(free))] = start + size
        waited, overtime = waited + start - arrival, overtime + max(0, start + size - shift_ends)
    experiment = run(Desk)
    figures = experiment["wait"][0], experiment["overtime"][0]
    assert figures == pytest.approx((waited / 3000, overtime))
