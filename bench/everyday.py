"""Models in everyday Python, written with no thought for compiling."""

import functools
import heapq
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field

import numpy as np
from models import Measured, run

import cimba.random as random
import cimba.sim as sim


class Warehouse(Measured):
    """Dicts, comprehensions and f-strings."""

    pickers: sim.Pool = 4

    def __init__(self):
        self.stock = {f"sku{number}": 50 for number in range(12)}
        self.sold = Counter()
        self.by_size = defaultdict(list)

    @sim.process
    def orders(self):
        while True:
            yield sim.hold(random.exponential(1.0))
            lines = {f"sku{random.dice(0, 11)}": random.dice(1, 3) for _ in range(3)}
            sim.spawn(self.fill({"lines": lines, "placed": sim.now()}))

    def fill(self, order):
        yield self.pickers.acquire(1)
        short = [sku for sku, count in order["lines"].items() if self.stock[sku] < count]
        for sku in short:
            self.stock[sku] += 50
        for sku, count in order["lines"].items():
            self.stock[sku] -= count
            self.sold[sku] += count
        size = sum(count for count in order["lines"].values())
        yield sim.hold(0.4 * size)
        self.pickers.release(1)
        self.by_size[size].append(sim.now() - order["placed"])

    @sim.collect
    def measure(self):
        self.first, self.second = sum(self.sold.values()), np.mean(self.by_size[6])


@dataclass
class Job:
    due: float
    steps: deque
    visited: list = field(default_factory=list)

    @property
    def slack(self):
        return self.due - sim.now()

    def next_step(self):
        self.visited.append(self.steps[0])
        return self.steps.popleft()


class Machine:
    def __init__(self, speed):
        self.speed, self.busy_for, self.jobs = speed, 0.0, 0

    def time_for(self, job):
        return random.exponential(1 / self.speed) * (0.8 if job.slack < 0 else 1.0)

    def book(self, time):
        self.busy_for += time
        self.jobs += 1


class JobShop(Measured):
    """The user's own classes, with properties and methods."""

    def __init__(self):
        self.machines = [Machine(speed) for speed in (1.0, 1.5, 2.0)]
        self.late = []

    @sim.process(copies=5)
    def operator(self):
        while True:
            job = Job(sim.now() + 2.5, deque([0, 2, 1]))
            while job.steps:
                machine = self.machines[job.next_step()]
                time = machine.time_for(job)
                yield sim.hold(time)
                machine.book(time)
            if isinstance(job, Job) and job.slack < 0:
                heapq.heappush(self.late, round(job.slack, 3))

    @sim.collect
    def measure(self):
        self.first, self.second = len(self.late), self.machines[0].busy_for


def counted(method):
    @functools.wraps(method)
    def wrapper(self, *arguments, **keywords):
        self.calls += 1
        return method(self, *arguments, **keywords)

    return wrapper


class Decorated(Measured):
    """Decorators, lambdas and exceptions."""

    calls: sim.State
    faults: sim.State

    @counted
    def service_time(self, scale):
        if random.bernoulli(0.1):
            raise ValueError("fault")
        return min([0.5, 1.0, 2.0], key=lambda mean: abs(mean - scale))

    @sim.process(copies=5)
    def server(self):
        while True:
            try:
                time = self.service_time(scale=random.uniform(0.0, 2.0))
            except ValueError:
                self.faults += 1
                time = 1.0
            yield sim.hold(time)

    @sim.collect
    def measure(self):
        self.first, self.second = self.calls, self.faults


class Fleet(Measured):
    """Small NumPy arrays."""

    def __init__(self):
        self.places = np.zeros((8, 2))
        self.driven = np.zeros(8)

    @sim.process
    def calls(self):
        while True:
            yield sim.hold(random.exponential(1.0))
            where = np.array([random.uniform(), random.uniform()])
            distances = np.abs(self.places - where).sum(axis=1)
            nearest = distances.argmin()
            self.driven[nearest] += distances[nearest]
            self.places[nearest, :] = where

    @sim.collect
    def measure(self):
        self.first, self.second = self.driven.sum(), self.driven.max()


def warehouse(jobs, **options):
    return run(Warehouse(), duration=jobs, **options)


def job_shop(jobs, **options):
    return run(JobShop(), duration=jobs / 2.4, **options)


def decorated(jobs, **options):
    return run(Decorated(), duration=jobs / 4.5, **options)


def fleet(jobs, **options):
    return run(Fleet(), duration=jobs, **options)
