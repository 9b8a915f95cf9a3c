"""An M/M/1 queue at 90% load, whose jobs pass through a Store as timestamps."""

import cimba.random as random
import cimba.sim as sim


class MM1(sim.Model):
    utilization: sim.Param
    time_in_system: sim.Output
    queue_length: sim.Output
    queue: sim.Store
    times: sim.Dataset

    @sim.process
    def arrivals(self):
        while True:
            sim.hold(random.exponential(1.0 / self.utilization))
            self.queue.put(sim.f2i(sim.now()))

    @sim.process
    def server(self):
        while True:
            arrived = sim.i2f(self.queue.take())
            sim.hold(random.exponential(1.0))
            self.times.add(sim.now() - arrived)

    @sim.collect
    def measure(self):
        self.time_in_system = self.times.mean()
        self.queue_length = self.queue.mean_length()


def experiment(scale=1.0):
    return MM1().experiment(utilization=0.9, duration=1.5e6 * scale, warmup=100.0, seed=1)
