"""A dispatcher searches arrays for the nearest of 20 taxis: little but arithmetic."""

import math

import numpy as np

import cimba.random as random
import cimba.sim as sim

TAXIS = 20


class Taxis(sim.Model):
    mean_wait: sim.Output
    waits: sim.Dataset

    @sim.process
    def dispatcher(self):
        east, north, free_at = np.zeros(TAXIS), np.zeros(TAXIS), np.zeros(TAXIS)
        while True:
            sim.hold(random.exponential(1.0))
            x, y = random.uniform(0.0, 10.0), random.uniform(0.0, 10.0)
            best, soonest = 0, 1e18
            for taxi in range(TAXIS):
                distance = math.sqrt((east[taxi] - x) ** 2 + (north[taxi] - y) ** 2)
                arrival = max(free_at[taxi], sim.now()) + distance
                if arrival < soonest:
                    best, soonest = taxi, arrival
            self.waits.add(soonest - sim.now())
            east[best], north[best] = random.uniform(0.0, 10.0), random.uniform(0.0, 10.0)
            free_at[best] = soonest + abs(east[best] - x) + abs(north[best] - y)

    @sim.collect
    def measure(self):
        self.mean_wait = self.waits.mean()


def experiment(scale=1.0):
    return Taxis().experiment(duration=2e5 * scale, warmup=0.0, seed=1)
