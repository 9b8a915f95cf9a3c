"""The models that the tests of experiments share."""

import random as standard_random
import time

import numpy as np

import cimba.random as random
import cimba.sim as sim


class Line(sim.Model):
    """M/M/1. It also draws from every other generator that a trial is promised."""

    load: sim.Param = 0.5
    speed: sim.Param = 1.0
    length: sim.Output
    noise: sim.Output
    served: sim.State
    queue: sim.Queue
    services: sim.Dataset

    @sim.process
    def arrive(self):
        while True:
            yield sim.hold(random.stream("arrivals").exponential(1 / self.load))
            yield self.queue.put(1)

    @sim.process
    def serve(self):
        while True:
            yield self.queue.get(1)
            service = random.exponential(1 / self.speed)
            self.services.add(service)
            yield sim.hold(service)
            self.served += 1

    @sim.collect
    def measure(self):
        self.length = self.queue.mean_level()
        self.noise = standard_random.gauss(0, 1) + np.random.normal()
        self.queue.history().capture()
        self.services.capture()


def normal(seed, mean=0.0, spread=1.0):
    return {"x": random.normal(mean, spread)}


def everything(exp):
    """All that a run of `Line` gave, in a form that compares bit for bit."""
    captures = (*exp.histories("queue"), *exp.datasets("services"))
    return exp.trials.tobytes(), [each.tobytes() for each in captures]


def line_study():
    return Line().experiment(load=[0.3, 0.6, 0.8], replications=7, duration=200, seed=5)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
