"""Components: the queue and its processes as a part, which one model uses three times."""

import cimba.random as random
import cimba.sim as sim


class Station(sim.Component):
    service_time: sim.Const[float]
    queue_length: sim.Output
    queue: sim.Queue

    @sim.process
    def arrivals(self, env):
        while True:
            yield sim.hold(random.exponential(1 / env.arrival_rate))
            yield self.queue.put(1)

    @sim.process
    def server(self, env):
        while True:
            yield self.queue.get(1)
            yield sim.hold(random.exponential(self.service_time))

    @sim.collect
    def measure(self, env):
        self.queue_length = self.queue.mean_level()


class Office(sim.Model):
    arrival_rate: sim.Param
    reception: Station = Station(service_time=1.0)
    desks: list[Station] = [Station(service_time=0.4), Station(service_time=0.8)]


def main(duration=1e6):
    experiment = Office().experiment(arrival_rate=0.75, warmup=1e3, duration=duration, seed=1)
    experiment.run()
    print(f"Mean queue at reception: {experiment['reception__queue_length'][0]:.4f}")
    for number, length in enumerate(experiment.results.desks.queue_length[0]):
        print(f"Mean queue at desk {number}:    {length:.4f}")
    return experiment


if __name__ == "__main__":
    main()
