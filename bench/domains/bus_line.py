"""Bus line: passenger lists, isinstance, state machine by getattr, no yield."""

from collections import deque
from dataclasses import dataclass, replace
from functools import cached_property

import cimba.random as random
import cimba.sim as sim
from cimba import inputs

RUN = inputs.Empirical([1.6, 1.8, 1.9, 2.0, 2.0, 2.2, 2.5, 3.4])
STOPS = 12


@dataclass
class Rider:
    goal: int
    since: float
    boarding = 0.05


class Wheelchair(Rider):
    boarding = 0.8


@dataclass(frozen=True)
class Fare:
    base: float = 1.5
    per_stop: float = 0.2

    @cached_property
    def table(self):
        return [self.base + self.per_stop * n for n in range(STOPS)]


class Bus(sim.Component):
    doing: sim.Status
    load: sim.Level

    def __init__(self, stop):
        self.stop, self.riders = stop, []

    @sim.process
    def drive(self, env):
        state = "alight"
        while True:
            self.doing.set(state)
            state = getattr(self, "do_" + state)(env)

    def do_alight(self, env):
        off = [r for r in self.riders if r.goal == self.stop]
        self.riders = [r for r in self.riders if r.goal != self.stop]
        for r in off:
            env.trips.add(sim.now() - r.since)
        sim.hold(0.03 * len(off))
        return "board"

    def do_board(self, env):
        line, n = env.lines[self.stop], 0
        while line and len(self.riders) < 60:
            if isinstance(line[0], Wheelchair) and any(
                isinstance(r, Wheelchair) for r in self.riders
            ):
                line.popleft()
                env.refused.add()
                continue
            self.riders.append(rider := line.popleft())
            env.takings += env.fare.table[(rider.goal - self.stop) % STOPS]
            sim.hold(rider.boarding)
            n += 1
        self.load.set(len(self.riders))
        env.calls.add(stop=self.stop, boarded=n, headway=sim.now() - env.last[self.stop])
        env.last[self.stop] = sim.now()
        return "run"

    def do_run(self, env):
        sim.hold(RUN.sample())
        self.stop = (self.stop + 1) % STOPS
        return "alight"


class Line(sim.Model):
    takings: sim.FloatState
    refused: sim.Counter
    trips: sim.Dataset
    calls: sim.Table
    buses: list[Bus] = [Bus(s) for s in range(0, STOPS, 3)]

    def __init__(self):
        self.lines = [deque() for _ in range(STOPS)]
        self.last = [0.0] * STOPS
        self.fare = replace(Fare(), base=2.0)

    @sim.process(copies=STOPS)
    def riders(self, stop):
        while True:
            sim.hold(random.exponential(1.4))
            kind = Wheelchair if random.bernoulli(0.02) else Rider
            self.lines[stop].append(kind((stop + random.dice(1, 6)) % STOPS, sim.now()))

    @sim.collect
    def measure(self):
        return {"trip": self.trips.mean()}


def experiment():
    return Line().experiment(duration=27_000, seed=10)
