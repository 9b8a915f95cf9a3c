"""Small models and programs for the tests of the report."""

from dataclasses import dataclass
from datetime import datetime

import cimba.random as random
import cimba.sim as sim


class Clinic(sim.Model):
    """Shifts, breakdowns, priorities, patients who give up, and a walk between two stations."""

    staff: sim.Param = 3
    doctors: sim.Pool = sim.shifts({0: 1, 8: "staff"}, period=24)
    scanner: sim.Resource = sim.breakdowns(
        time_to_failure=lambda: random.exponential(8), repair=lambda: random.uniform(1, 3)
    )
    visits: sim.Table

    @sim.process
    def arrivals(self):
        while True:
            yield sim.hold(random.exponential(0.4))
            sim.spawn(self.patient(), priority=random.dice(0, 1))

    def patient(self):
        visit = self.visits.add(kind="major" if random.bernoulli(0.3) else "minor")
        signal = yield self.doctors.work(random.exponential(0.8), timeout=3)
        visit.gave_up = signal == sim.TIMEOUT
        if signal == sim.SUCCESS and random.bernoulli(0.4):
            yield sim.hold(0.3)
            yield self.scanner.work(0.5)
        visit.stay = sim.now() - visit.time


def clinic(**changes):
    settings = {
        "staff": [2, 5],
        "replications": 6,
        "seed": 1,
        "seeding": "common",
        "start_time": datetime(2027, 1, 4),
        "time_unit": "h",
        "duration": 240,
        "cooldown": 24,
    }
    return ran(Clinic(), **settings | changes)


@dataclass
class Lot:
    name: str
    step: int = 0


class Tool(sim.Component):
    machine: sim.Resource

    def __init__(self, inbox, outbox, hours):
        self.inbox, self.outbox, self.hours = inbox, outbox, hours

    @sim.process
    def run(self, env):
        while True:
            lot = yield self.inbox.take()
            env.note(self.machine, lot)
            yield self.machine.work(random.exponential(self.hours))
            env.note(self.machine, None)
            if self.outbox is not None:
                yield self.outbox.put(env.passed_on(lot))


class Shop(sim.Model):
    """Its customers are items. `work` says which lot was on which tool, as the model knows it."""

    work: sim.Table

    def __init__(self, families=3, tools=2, remakes=False):
        self.remakes = remakes
        self.queues = [sim.Store() for _ in range(families)]
        ends = [*self.queues, None]
        self.tools = [
            Tool(*ends[i : i + 2], 0.85 * tools) for i in range(families) for _ in range(tools)
        ]

    def note(self, machine, lot):
        self.work.add(tool=machine.name, lot=lot.name if lot else "")

    def passed_on(self, lot):
        return Lot(f"{lot.name}") if self.remakes else lot

    @sim.process
    def releases(self):
        for number in range(1, 10**9):
            yield sim.hold(random.exponential(1))
            yield self.queues[0].put(Lot(f"lot {number}"))


def ran(model, **settings):
    experiment = model.experiment(**{"seed": 1} | settings)
    experiment.run(workers=1, progress=False)
    return experiment


BANK = """
import random, sys
import simpy

def customer(env, tellers, nurses, waits):
    arrived = env.now
    with tellers.request() as request:
        yield request
        waits.append(env.now - arrived)
        yield env.timeout(random.expovariate(0.6))
    nurse = yield nurses.get()
    yield env.timeout(2)
    nurses.put(nurse)

def door(env, *more):
    for _ in range(200):
        yield env.timeout(random.expovariate(1))
        env.process(customer(env, *more))

for seed in range(int(sys.argv[1])):
    random.seed(seed)
    env, waits = simpy.Environment(), []
    tellers, nurses = simpy.Resource(env, 2), simpy.Store(env)
    nurses.items = [object() for _ in range(4)]
    env.process(door(env, tellers, nurses, waits))
    env.run()
    print(sum(waits) / len(waits), env.now)
"""
