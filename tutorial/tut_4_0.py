"""The harbor's first piece, checked alone: wind and tide. Time is in hours."""

import math

import cimba.random as random
import cimba.sim as sim

TIDES = ((1.0, 12.4), (0.5, 24.0), (0.25, 354.0))  # amplitude in metres, period


class Sea(sim.Component):
    wind_scale: sim.Param = 5.0
    reference_depth: sim.Param = 15.0
    wind: sim.FloatState
    direction: sim.FloatState
    depth: sim.FloatState
    changed: sim.Condition

    @sim.process(priority=1)  # each hour, before the tide reads the wind
    def weather(self, env):
        while True:
            self.wind = (self.wind + random.rayleigh(self.wind_scale)) / 2
            self.direction = random.pert(0.0, 225.0, 360.0)
            yield sim.hold(1.0)

    @sim.process
    def tide(self, env):
        while True:
            self.depth = self.reference_depth
            for amplitude, period in TIDES:
                self.depth += amplitude * math.sin(math.tau * sim.now() / period)
            self.depth += self.wind / 2 * (1 - math.sin(math.radians(self.direction)))
            self.changed.signal()
            yield sim.hold(1.0)


class EmptyHarbor(sim.Model):
    mean_wind: sim.Output
    mean_depth: sim.Output
    winds: sim.Dataset
    depths: sim.Dataset
    sea: Sea = Sea()

    @sim.process
    def gauge(self):
        while True:
            yield self.sea.changed.wait_for(lambda: True)
            self.winds.add(self.sea.wind)
            self.depths.add(self.sea.depth)

    @sim.collect
    def measure(self):
        self.mean_wind, self.mean_depth = self.winds.mean(), self.depths.mean()
        print("Depth of water, in metres:")
        self.depths.histogram(bins=10, low=13, high=33)


def main():
    experiment = EmptyHarbor().experiment(warmup=24.0, duration=24.0 * 364, seed=1)
    experiment.run()
    (trial,) = experiment.trials
    print(f"Mean wind {trial['mean_wind']:.2f} m/s, mean depth {trial['mean_depth']:.2f} m")
    return experiment


if __name__ == "__main__":
    main()
