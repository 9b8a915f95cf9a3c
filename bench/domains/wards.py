"""Hospital wards: dataclass, Enum, inputs, Table, no yield."""

from dataclasses import dataclass, field
from enum import Enum

import cimba.random as random
import cimba.sim as sim
from cimba import inputs


class Acuity(Enum):
    RED = 1
    AMBER = 2
    GREEN = 3


ACUITY = inputs.Choice({Acuity.RED: 1, Acuity.AMBER: 3, Acuity.GREEN: 6})
TREAT = {
    Acuity.RED: inputs.lognormal(mean=50, sd=20),
    Acuity.AMBER: inputs.lognormal(mean=25, sd=10),
    Acuity.GREEN: inputs.triangular(5, 10, 25),
}


@dataclass
class Patient:
    id: int
    acuity: Acuity
    age: float
    arrived: float
    steps: list = field(default_factory=list)

    @property
    def frail(self):
        return self.age > 80 or (self.age > 65 and self.acuity is Acuity.RED)

    @property
    def priority(self):
        return 10 - self.acuity.value * 2 + self.frail


class Hospital(sim.Model):
    gap: sim.Param = 6.0
    nurses: sim.Pool = 2
    doctors: sim.Pool = 5
    scanner: sim.Resource
    beds: sim.Pool = 30
    census: sim.Level
    left: sim.Counter
    stays: sim.Table

    @sim.process
    def arrivals(self):
        n = 0
        while True:
            sim.hold(random.exponential(self.gap))
            n += 1
            p = Patient(n, ACUITY.sample(), min(100, max(0, random.normal(55, 22))), sim.now())
            sim.spawn(self.visit(p), priority=p.priority)

    def step(self, p, name, who, minutes):
        start = sim.now()
        who.work(minutes)
        p.steps.append((name, sim.now() - start - minutes))

    def visit(self, p):
        self.census.add(1)
        try:
            self.step(p, "triage", self.nurses, random.uniform(3, 8))
            if self.doctors.acquire(timeout=240) == sim.TIMEOUT:
                self.left.add()
                return
            sim.hold(TREAT[p.acuity].sample())
            self.doctors.release()
            if p.acuity != Acuity.GREEN and random.bernoulli(0.4):
                self.step(p, "scan", self.scanner, random.gamma(4, 4))
            if p.frail or p.acuity == Acuity.RED:
                self.step(p, "ward", self.beds, random.exponential(600))
            self.stays.add(
                acuity=p.acuity.name,
                frail=p.frail,
                stay=sim.now() - p.arrived,
                waited=sum(w for _, w in p.steps),
            )
        finally:
            self.census.add(-1)

    @sim.collect
    def measure(self):
        return {"census_mean": self.census.mean(), "busy": self.doctors.utilization()}


def experiment():
    return Hospital().experiment(duration=350_000, seed=1)
