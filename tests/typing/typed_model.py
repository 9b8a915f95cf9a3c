"""A model as a user of strict type checking would write it."""

from typing import assert_type

import numpy as np

import cimba.random as random
import cimba.sim as sim


class Patient(sim.Struct):
    arrived: float


class Ward(sim.Component):
    beds: sim.Pool = sim.capacity(4)
    lanes: sim.PQueues = sim.count(2)
    stay: sim.Const[float]
    overflow: "sim.Ref[Ward | None]" = None

    def admit(self) -> sim.Body[bool]:
        signal: int = yield self.beds.work(random.exponential(self.stay), timeout=1.0)
        assert_type(self.beds.capacity(), int)
        yield sim.hold(np.float32(0.5))
        return signal == sim.SUCCESS


class Clinic(sim.Model):
    rate: sim.Param
    visits: sim.Param[int] = 10
    mean_wait: sim.Output
    turned_away: sim.State
    gaps: sim.Trace
    waits: sim.Dataset
    doctors: sim.Pool = sim.shifts({0: 1, 8: "visits"}, period=24)
    desk: sim.Resource
    wards: list[Ward] = [Ward(stay=1.0), Ward(stay=2.0)]

    @sim.event
    def close(self) -> None:
        sim.end_trial()

    @sim.process(priority=1)
    def arrivals(self) -> sim.Body:
        self.close.schedule(100.0).reprioritize(1)
        for _ in range(self.visits):
            yield sim.hold(random.exponential(1 / self.rate) + self.gaps[0])
            Patient(sim.spawn(self.patient, self)).arrived = sim.now()

    @sim.process(spawnable=True)
    def patient(self, me: Patient) -> sim.Body:
        with self.doctors, self.desk:
            yield sim.acquire_all({self.doctors: 1, self.desk: 1})
            self.waits.add(sim.now() - me.arrived)
        if not (yield from self.wards[0].admit()):
            self.turned_away += 1

    @sim.collect
    def measure(self) -> None:
        self.mean_wait = self.waits.mean()


def main() -> float:
    experiment = Clinic().experiment(rate=2.0, gaps=[0.0], duration=50.0, seed=1)
    experiment.run(workers=1)
    random.seed(np.uint64(experiment["seed"][0]))
    return float(experiment["mean_wait"][0])
