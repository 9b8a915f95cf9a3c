"""A thousand processes that do nothing but hold."""

import cimba.random as random
import cimba.sim as sim


class Holding(sim.Model):
    hold_rate: sim.Output
    holds: sim.State

    @sim.process(copies=1000)
    def sleeper(self):
        while True:
            sim.hold(random.exponential(1.0))
            self.holds += 1

    @sim.collect
    def measure(self):
        self.hold_rate = self.holds / self.duration_s


def experiment(scale=1.0):
    return Holding().experiment(duration=1500.0 * scale, warmup=0.0, seed=1)
