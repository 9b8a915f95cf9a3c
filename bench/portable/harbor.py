"""Ships wait on a Condition for water, calm, a berth and tugs. Time is in hours."""

import math

import cimba.random as random
import cimba.sim as sim

# By size of ship: small, large.
TUGS_NEEDED = (1, 3)
MAX_WIND = (10.0, 12.0)
MIN_DEPTH = (8.0, 13.0)
MEAN_UNLOADING = (8.0, 12.0)


class Ship(sim.Struct):
    size: int


class Sea(sim.Component):
    wind: sim.FloatState
    direction: sim.FloatState
    depth: sim.FloatState

    @sim.process(priority=1)
    def weather(self, env):
        while True:
            self.wind = 0.5 * random.rayleigh(env.mean_wind) + 0.5 * self.wind
            self.direction = random.pert(0.0, 225.0, 360.0)
            sim.hold(1.0)

    @sim.process
    def tide(self, env):
        while True:
            angle = 2.0 * math.pi * sim.now()
            tide = math.sin(angle / 12.4) + math.sin(angle / 24.0) / 2 + math.sin(angle / 354.0) / 4
            surge = 0.5 * self.wind * (1.0 - math.sin(math.radians(self.direction)))
            self.depth = env.reference_depth + tide + surge
            env.harbormaster.signal()
            sim.hold(1.0)


class Harbor(sim.Model):
    mean_wind: sim.Param
    reference_depth: sim.Param
    arrival_rate: sim.Param
    time_small: sim.Output
    time_large: sim.Output
    tugs_in_use: sim.Output
    tugs: sim.Pool = 10
    small_berths: sim.Pool = 6
    large_berths: sim.Pool = 3
    radio: sim.Resource
    harbormaster: sim.Condition
    called: sim.Predicate
    small_times: sim.Dataset
    large_times: sim.Dataset
    departed: sim.Store
    sea: Sea = Sea()

    @sim.predicate(field="called")
    def always(self) -> bool:
        return True

    @sim.process
    def arrivals(self):
        while True:
            sim.hold(random.exponential(1.0 / self.arrival_rate))
            ship = Ship(sim.spawn(self.voyage, self, 0))
            ship.size = 1 if random.bernoulli(0.25) else 0

    @sim.process(spawnable=True)
    def voyage(self, ship: Ship):
        arrived = sim.now()
        tugs = TUGS_NEEDED[ship.size]
        if ship.size:  # noqa: SIM108
            berths = self.large_berths
        else:
            berths = self.small_berths
        while not (
            self.sea.depth >= MIN_DEPTH[ship.size]
            and self.sea.wind <= MAX_WIND[ship.size]
            and self.tugs.available() >= tugs
            and berths.available() >= 1
        ):
            self.harbormaster.wait_for(self.called)
        berths.acquire(1)
        self.tugs.acquire(tugs)
        self.radio.acquire()
        sim.hold(random.gamma(5.0, 0.01))
        self.radio.release()
        sim.hold(random.pert(0.4, 0.5, 0.8))
        self.tugs.release(tugs)
        self.harbormaster.signal()

        unloading = MEAN_UNLOADING[ship.size]
        sim.hold(random.pert(0.75 * unloading, unloading, 2.0 * unloading))

        self.tugs.acquire(tugs)
        self.radio.acquire()
        sim.hold(random.gamma(5.0, 0.01))
        self.radio.release()
        sim.hold(random.pert(0.4, 0.5, 0.8))
        berths.release(1)
        self.tugs.release(tugs)
        self.harbormaster.signal()
        if ship.size:
            self.large_times.add(sim.now() - arrived)
        else:
            self.small_times.add(sim.now() - arrived)
        self.departed.put(sim.current())

    @sim.process
    def departures(self):
        while True:
            sim.despawn(self.departed.take())

    @sim.collect
    def measure(self):
        self.time_small = self.small_times.mean()
        self.time_large = self.large_times.mean()
        self.tugs_in_use = self.tugs.mean_in_use()


def experiment(scale=1.0):
    return Harbor().experiment(
        mean_wind=5.0,
        reference_depth=15.0,
        arrival_rate=0.5,
        duration=2.0e5 * scale,
        warmup=24.0,
        seed=1,
    )
