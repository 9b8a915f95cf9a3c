"""The models of `models.py` as a SimPy user would write them, with the same statistics."""

import random
from statistics import fmean

import simpy


def environment():
    random.seed(1)
    return simpy.Environment()


class Level:
    """A time-weighted mean."""

    def __init__(self, env):
        self.env = env
        self.level = self.area = self.since = 0

    def add(self, change):
        now = self.env.now
        self.area += self.level * (now - self.since)
        self.since = now
        self.level += change

    def mean(self):
        self.add(0)
        return self.area / self.since


def mm1(jobs):
    env = environment()
    queue, length, times = simpy.Store(env), Level(env), []

    def arrivals():
        for _ in range(jobs):
            yield env.timeout(random.expovariate(0.9))
            length.add(1)
            yield queue.put(env.now)

    def server():
        while True:
            arrived = yield queue.get()
            length.add(-1)
            yield env.timeout(random.expovariate(1.0))
            times.append(env.now - arrived)

    env.process(arrivals())
    env.process(server())
    env.run()
    return fmean(times), length.mean()


def reneging(jobs):
    env = environment()
    tellers, busy, waits = simpy.Resource(env, 3), Level(env), []

    def arrivals():
        for _ in range(jobs):
            yield env.timeout(random.expovariate(3.0))
            env.process(customer())

    def customer():
        arrived = env.now
        with tellers.request() as request:
            if request in (yield request | env.timeout(random.uniform(1.0, 3.0))):
                waits.append(env.now - arrived)
                busy.add(1)
                yield env.timeout(random.expovariate(1.0))
                busy.add(-1)

    env.process(arrivals())
    env.run()
    return fmean(waits), busy.mean()


def repair(jobs):
    env = environment()
    repairer, busy, downtimes = simpy.PreemptiveResource(env), Level(env), []

    def machine():
        while True:
            yield env.timeout(random.expovariate(1 / 20))
            broke = env.now
            with repairer.request(priority=0) as request:
                yield request
                busy.add(1)
                yield env.timeout(random.expovariate(1.0))
                busy.add(-1)
            downtimes.append(env.now - broke)

    def routine():
        while True:
            left = 2.0
            while left:
                with repairer.request(priority=1) as request:
                    yield request
                    started = env.now
                    busy.add(1)
                    try:
                        yield env.timeout(left)
                        left = 0.0
                    except simpy.Interrupt:
                        left = max(0.0, left - (env.now - started))
                    busy.add(-1)
            yield env.timeout(0.5)

    for _ in range(10):
        env.process(machine())
    env.process(routine())
    env.run(2.2 * jobs)
    return fmean(downtimes), busy.mean()


def contention(jobs):
    env = environment()
    tools, waits = simpy.Container(env, 20, init=20), []

    def worker():
        while True:
            amount = random.randint(1, 5)
            asked = env.now
            yield tools.get(amount)
            waits.append(env.now - asked)
            yield env.timeout(random.expovariate(1.0))
            yield tools.put(amount)
            yield env.timeout(random.expovariate(1.0))

    for _ in range(50):
        env.process(worker())
    env.run(jobs / 6)
    return fmean(waits), len(waits) / env.now


def conditions(jobs):
    env = environment()
    waiting, waits = [], []

    def tide():
        while True:
            yield env.timeout(1.0)
            depth = random.uniform(0.0, 12.0)
            ships, waiting[:] = waiting[:], []
            for draught, event in ships:
                if depth > draught:
                    event.succeed()
                else:
                    waiting.append((draught, event))

    def ship(draught):
        while True:
            arrived = env.now
            event = env.event()
            waiting.append((draught, event))
            yield event
            waits.append(env.now - arrived)
            yield env.timeout(random.expovariate(0.5))

    env.process(tide())
    for draught in range(10):
        env.process(ship(draught))
    env.run(jobs / 3)
    return fmean(waits), len(waits) / env.now


def holding(jobs, processes):
    env = environment()
    holds = 0

    def sleeper():
        nonlocal holds
        while True:
            yield env.timeout(random.expovariate(1.0))
            holds += 1

    for _ in range(processes):
        env.process(sleeper())
    env.run(jobs / processes)
    return holds / env.now, processes
