"""Simulated queues against their closed forms."""

from math import factorial

import numpy as np
from harness import SCALE, assert_agrees, run
from stage import each

import cimba.random as random
import cimba.sim as sim


def assert_means(experiment, expected):
    assert_agrees(experiment, expected, confidence=0.9995, widest=0.14)


def study(model, **parameters):
    return run(model, warmup=100, duration=4000 * SCALE, replications=16, **parameters)


class Station(sim.Model):
    rate: sim.Param
    servers: sim.Param = 1
    service: sim.Param = random.exponential
    patience: sim.Param = None
    pool: sim.Pool = sim.capacity("servers")
    waits: sim.Dataset
    losses: sim.Dataset
    wait: sim.Output
    lost: sim.Output
    busy: sim.Output

    @sim.process
    def arrivals(self):
        while True:
            yield sim.hold(random.exponential(1 / self.rate))
            sim.spawn(self.customer())

    def customer(self):
        arrived = sim.now()
        patience = self.patience and random.exponential(self.patience)
        signal = yield self.pool.acquire(1, timeout=patience)
        self.waits.add(sim.now() - arrived)
        self.losses.add(signal == sim.TIMEOUT)
        if signal == sim.SUCCESS:
            yield sim.hold(self.service())
            self.pool.release(1)

    @sim.collect
    def measure(self):
        self.wait, self.lost = self.waits.mean(), self.losses.mean()
        self.busy = self.pool.mean_in_use()


@each("load", 0.5, 0.75)
def test_mm1_lengths(load):
    class MM1(sim.Model):
        queue: sim.Queue
        store: sim.Store
        times: sim.Dataset
        level: sim.Output
        length: sim.Output
        sojourn: sim.Output

        @sim.process
        def arrivals(self):
            while True:
                yield sim.hold(random.exponential(1 / load))
                yield self.queue.put(1)
                yield self.store.put(sim.now())

        @sim.process
        def server(self):
            while True:
                arrived = yield self.store.take()
                yield sim.hold(random.exponential(1))
                yield self.queue.get(1)
                self.times.add(sim.now() - arrived)

        @sim.collect
        def measure(self):
            self.level, self.length = self.queue.mean_level(), self.store.mean_length()
            self.sojourn = self.times.mean()

    experiment = run(MM1, warmup=100, duration=20_000 * SCALE, replications=16)
    assert_means(experiment, {"level": load / (1 - load)})
    assert_means(experiment, {"length": load**2 / (1 - load)})
    assert_means(experiment, {"sojourn": 1 / (1 - load)})


def test_mmc():
    rate, servers = 2.1, 3
    queued = rate**servers / factorial(servers) / (1 - rate / servers)
    erlang_c = queued / (queued + sum(rate**n / factorial(n) for n in range(servers)))
    experiment = study(Station, rate=rate, servers=servers)
    assert_means(experiment, {"wait": erlang_c / (servers - rate)})
    assert_means(experiment, {"busy": rate})


@each(
    "service, second_moment",
    (lambda: 1.0, 1),
    (lambda: random.uniform(0, 2), 4 / 3),
    (lambda: random.erlang(4, 0.25), 5 / 4),
)
def test_mg1_follows_pollaczek_khinchine(service, second_moment):
    assert_means(study(Station, rate=0.6, service=service), {"wait": 0.6 * second_moment / 0.8})


@each("patience", 0.5, 4)
def test_erlang_a(patience):
    rate, servers, present = 3, 3, np.arange(200)
    waiting = np.maximum(present - servers, 0)
    departures = present - waiting + waiting / patience
    weights = np.cumprod([1, *(rate / departures[1:])])
    mean_waiting = weights @ waiting / weights.sum()
    experiment = study(Station, rate=rate, servers=servers, patience=patience)
    assert_means(experiment, {"wait": mean_waiting / rate})
    assert_means(experiment, {"lost": mean_waiting / patience / rate})


def test_a_zero_timeout_gives_erlang_b():
    terms = [2**n / factorial(n) for n in range(4)]
    assert_means(study(Station, rate=2, servers=3, patience=0), {"lost": terms[-1] / sum(terms)})


@each("preemptive", False, True)
def test_two_priority_classes(preemptive):
    class Classes(sim.Model):
        server: sim.Resource
        low_times: sim.Dataset
        high_times: sim.Dataset
        low: sim.Output
        high: sim.Output

        @sim.process(copies=2)
        def arrivals(self, rank):
            while True:
                yield sim.hold(random.exponential(1 / 0.3))
                sim.spawn(self.job(self.high_times if rank else self.low_times), priority=rank)

        def job(self, times):
            arrived, work = sim.now(), random.exponential(1)
            while True:
                yield self.server.preempt() if preemptive else self.server.acquire()
                started = sim.now()
                if (yield sim.hold(work)) == sim.SUCCESS:
                    break
                work -= sim.now() - started
            times.add(sim.now() - arrived)

        @sim.collect
        def measure(self):
            self.low, self.high = self.low_times.mean(), self.high_times.mean()

    experiment = study(Classes)
    assert_means(experiment, {"high": 1 / 0.7 if preemptive else 1 + 0.6 / 0.7})
    assert_means(experiment, {"low": (1 / 0.7 if preemptive else 1) + 0.6 / (0.7 * 0.4)})
