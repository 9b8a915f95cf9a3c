"""The harbor: ships wait for water, calm, a berth and tugs, all at once. Time is in hours."""

import common
from tut_4_0 import Sea

import cimba.random as random
import cimba.sim as sim


class Fleet(sim.Component):
    """The ships of one size, and their berths."""

    share: sim.Const[float]  # of all arrivals
    tugs_needed: sim.Const[int]
    max_wind: sim.Const[float]
    min_depth: sim.Const[float]
    unloading: sim.Const[float]
    berth_count: sim.Param
    time_in_harbor: sim.Output
    berths_in_use: sim.Output
    berths: sim.Pool = sim.capacity("berth_count")
    times: sim.Dataset

    @sim.process
    def arrivals(self, env):
        while True:
            yield sim.hold(random.exponential(1 / (self.share * env.arrival_rate)))
            sim.spawn(self.ship(env))

    def ship(self, env):
        def may_dock():
            return (
                env.sea.depth >= self.min_depth
                and env.sea.wind <= self.max_wind
                and self.berths.available() >= 1
                and env.tugs.available() >= self.tugs_needed
            )

        arrived = sim.now()
        # Drawn on arrival, so that a ship has the same cargo however long it waits.
        hours = self.unloading * random.pert(0.75, 1.0, 2.0)
        while not may_dock():  # a ship that woke with us may have taken the berth
            yield env.harbormaster.wait_for(may_dock)
        yield self.berths.acquire(1)
        yield from self.tow(env)
        env.harbormaster.signal()

        yield sim.hold(hours)

        yield from self.tow(env)
        self.berths.release(1)
        env.harbormaster.signal()
        self.times.add(sim.now() - arrived)

    def tow(self, env):
        towing = random.stream("towing")  # so that the order of tows leaves other draws alone
        yield env.tugs.acquire(self.tugs_needed)
        yield env.radio.acquire()
        yield sim.hold(towing.gamma(5.0, 0.01))
        env.radio.release()
        yield sim.hold(towing.pert(0.4, 0.5, 0.8))
        env.tugs.release(self.tugs_needed)

    @sim.collect
    def measure(self, env):
        self.time_in_harbor = self.times.mean()
        self.berths_in_use = self.berths.mean_in_use()


class Harbor(sim.Model):
    arrival_rate: sim.Param = 0.5
    tug_count: sim.Param = 10
    tugs_in_use: sim.Output
    tugs: sim.Pool = sim.capacity("tug_count")
    radio: sim.Resource
    sea: Sea = Sea()
    harbormaster: sim.Condition = sea.changed  # one Condition under two names
    small: Fleet = Fleet(
        share=0.75, tugs_needed=1, max_wind=10.0, min_depth=8.0, unloading=8.0, berth_count=6
    )
    large: Fleet = Fleet(
        share=0.25, tugs_needed=3, max_wind=12.0, min_depth=13.0, unloading=12.0, berth_count=3
    )

    @sim.collect
    def measure(self):
        self.tugs_in_use = self.tugs.mean_in_use()


def main(argv=None):
    parser = common.parser(__doc__, replications=20, duration=24.0 * 364, warmup=24.0)
    experiment = common.run(Harbor(), parser.parse_args(argv))
    common.print_outputs(experiment)
    return experiment


if __name__ == "__main__":
    main()
