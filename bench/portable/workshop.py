"""Machines fail, take a spare part and wait for a crew, who also restock. Time is in hours."""

import cimba.random as random
import cimba.sim as sim


class Workshop(sim.Model):
    downtime: sim.Output
    crew_in_use: sim.Output
    crew: sim.Pool = 8
    spares: sim.Queue = 30
    outages: sim.Dataset

    @sim.process(copies=100)
    def machine(self):
        while True:
            sim.hold(random.weibull(1.5, 40.0))
            failed = sim.now()
            self.spares.get(1)
            self.crew.acquire(1)
            sim.hold(random.lognormal(0.5, 0.4) * (2 if random.uniform(0.0, 1.0) < 0.2 else 1))
            self.crew.release(1)
            self.outages.add(sim.now() - failed)

    @sim.process(priority=1)
    def restocking(self):
        while True:
            self.crew.acquire(1)
            sim.hold(max(0.1, random.normal(1.0, 0.2)))
            self.crew.release(1)
            self.spares.put(10)

    @sim.collect
    def measure(self):
        self.downtime = self.outages.mean()
        self.crew_in_use = self.crew.mean_in_use()


def experiment(scale=1.0):
    return Workshop().experiment(duration=2e5 * scale, warmup=100.0, seed=1)
