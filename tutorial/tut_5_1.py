"""An airborne radar looks for vehicles that hide, stand and drive. Units: km and minutes."""

import math

import common
import numpy as np

import cimba.random as random
import cimba.sim as sim

STATES = ("hidden", "standing", "driving")  # each vehicle goes round these
HIDDEN, STANDING, DRIVING = range(3)
MEAN_MINUTES = (60.0, 10.0, 30.0)
CROSS_SECTIONS = np.array([0.0, 0.2, 1.0])  # the echo of each, relative to a driving vehicle's
VEHICLES = 200
AREA = ((-200.0, 200.0), (60.0, 460.0))  # where they start: west to east, south to north
DRIVING_SPEED = 0.7
FLYING_SPEED = 10.0
ALTITUDE = 9.0
PATROL = np.array([(-100.0, 0.0), (100.0, 0.0), (100.0, -30.0), (-100.0, -30.0)])
HORIZON = math.sqrt(2 * 4 / 3 * 6371.0 * ALTITUDE)  # refraction makes the Earth seem 4/3 its size
HALF_RANGE = 200.0  # where one look finds a driving vehicle half the time
SECTORS = 4
MINUTES_PER_TURN = 1.0


def detection_chances(ground_ranges, cross_sections):
    """The chance that one look finds each target. An echo fades as the range's fourth power."""
    echo = cross_sections * (HALF_RANGE / np.hypot(ground_ranges, ALTITUDE)) ** 4
    return np.where(ground_ranges <= HORIZON, echo / (1 + echo), 0.0)


class Tracks:
    """Points in straight-line motion, which need an event only when they change course."""

    def __init__(self, count):
        self.origins = np.zeros((count, 2))
        self.velocities = np.zeros((count, 2))
        self.since = np.zeros((count, 1))

    def positions(self):
        return self.origins + self.velocities * (sim.now() - self.since)

    def steer(self, index, velocity):
        self.origins[index] += self.velocities[index] * (sim.now() - self.since[index])
        self.velocities[index] = velocity
        self.since[index] = sim.now()


class Aircraft(sim.Component):
    track = Tracks(1)

    @sim.process
    def patrol(self, env):
        self.track.origins[0] = PATROL[0]
        while True:
            for leg in np.roll(PATROL, -1, axis=0) - PATROL:
                minutes = math.hypot(*leg) / FLYING_SPEED
                self.track.steer(0, leg / minutes)
                yield sim.hold(minutes)


class Vehicles(sim.Component):
    tracks = Tracks(VEHICLES)
    states = np.zeros(VEHICLES, dtype=int)

    @sim.process(copies=VEHICLES)
    def vehicle(self, env, index):
        self.tracks.origins[index] = [random.uniform(*limits) for limits in AREA]
        # Stays are exponential, so starting in the long-run mix needs no warm-up.
        state = random.categorical(np.divide(MEAN_MINUTES, sum(MEAN_MINUTES)))
        while True:
            self.states[index] = state
            speed = DRIVING_SPEED if state == DRIVING else 0.0
            heading = random.uniform(0.0, math.tau)
            self.tracks.steer(index, (speed * math.cos(heading), speed * math.sin(heading)))
            yield sim.hold(random.exponential(MEAN_MINUTES[state]))
            state = (state + 1) % len(STATES)


class Surveillance(sim.Model):
    found: sim.Output  # the share of vehicles that were ever detected
    looks_hidden: sim.Output
    looks_standing: sim.Output
    looks_driving: sim.Output
    hits_hidden: sim.Output
    hits_standing: sim.Output
    hits_driving: sim.Output
    first_ranges: sim.Dataset
    looks = np.zeros(len(STATES))
    hits = np.zeros(len(STATES))
    known = np.zeros(VEHICLES, dtype=bool)
    aircraft: Aircraft = Aircraft()
    vehicles: Vehicles = Vehicles()

    @sim.process
    def radar(self):
        generator = np.random.default_rng(random.random_u64())  # for draws by the array
        while True:
            for sector in range(SECTORS):
                yield sim.hold(MINUTES_PER_TURN / SECTORS)
                self.scan(sector, generator)

    def scan(self, sector, generator):
        east, north = (self.vehicles.tracks.positions() - self.aircraft.track.positions()).T
        bearings = np.arctan2(east, north) / math.tau
        lit = np.flatnonzero(np.floor(bearings * SECTORS) % SECTORS == sector)
        ranges, states = np.hypot(east[lit], north[lit]), self.vehicles.states[lit]
        seen = generator.random(len(lit)) < detection_chances(ranges, CROSS_SECTIONS[states])
        self.looks += np.bincount(states, minlength=len(STATES))
        self.hits += np.bincount(states[seen], minlength=len(STATES))
        for distance in ranges[seen & ~self.known[lit]]:
            self.first_ranges.add(distance)
        self.known[lit[seen]] = True

    @sim.collect
    def measure(self):
        self.found = self.known.mean()
        self.looks_hidden, self.looks_standing, self.looks_driving = self.looks
        self.hits_hidden, self.hits_standing, self.hits_driving = self.hits
        self.first_ranges.capture()


def main(argv=None):
    options = common.parser(__doc__, replications=10, duration=480.0, plots=True).parse_args(argv)
    experiment = common.run(Surveillance(), options)
    print(f"{'Per patrol':10}{'looks':>10}{'detections':>12}")
    for state in STATES:
        looks, hits = experiment[f"looks_{state}"].mean(), experiment[f"hits_{state}"].mean()
        print(f"{state:10}{looks:10.0f}{hits:12.0f}")
    (row,) = experiment.summary("found")
    print(f"Vehicles found: {row['found']:.1%} +/- {row['found_hw']:.1%}")
    if options.plot:
        axes = common.new_axes(
            title="Range at first detection", xlabel="Kilometres", ylabel="Vehicles, in all trials"
        )
        axes.hist(
            np.concatenate(experiment.datasets("first_ranges")), bins=np.linspace(0, HORIZON, 21)
        )
        axes.axvline(HORIZON, color="gray", linestyle="--", label="Radar horizon")
        common.save_plot(axes, options.output / "radar.png")
    return experiment


if __name__ == "__main__":
    main()
