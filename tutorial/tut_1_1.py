"""A first model: the M/M/1 queue, as two processes and a count of those waiting."""

import cimba.random as random
import cimba.sim as sim


class MM1(sim.Model):
    utilization: sim.Param
    queue_length: sim.Output
    queue: sim.Queue

    @sim.process
    def arrivals(self):
        while True:
            yield sim.hold(random.exponential(1 / self.utilization))
            yield self.queue.put(1)

    @sim.process
    def server(self):
        while True:
            yield self.queue.get(1)
            yield sim.hold(random.exponential(1.0))

    @sim.collect
    def measure(self):
        self.queue_length = self.queue.mean_level()


def main(duration=10.0):
    experiment = MM1().experiment(utilization=0.75, duration=duration, seed=1)
    experiment.run()
    print(f"Mean queue length over {duration:g} time units: {experiment['queue_length'][0]:.4f}")
    return experiment


if __name__ == "__main__":
    main()
