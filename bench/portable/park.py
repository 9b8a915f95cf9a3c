"""Park visitors balk, jockey and renege in priority queues for batch rides. Time is in minutes."""

import numpy as np

import cimba.random as random
import cimba.sim as sim

RIDES = 4
JOCKEY = 1
RENEGE = 2


class Visitor(sim.Struct):
    patience: float
    priority: int
    joined: float
    waiting: float


class Ride(sim.Component):
    lines: sim.PQueues = sim.count("line_count")

    def __init__(self, line_count: int, seats: int, minutes: float):
        self.line_count = line_count
        self.seats = seats
        self.minutes = minutes

    @sim.process(copies="line_count")
    def car(self, env, index: int):
        line = self.lines[index]
        riders = np.empty(self.seats, dtype=np.int64)
        while True:
            riders[0] = line.take()
            count = 1
            while count < self.seats and line.length() > 0:
                riders[count] = line.take()
                count += 1
            for i in range(count):
                sim.timers_clear(riders[i])
                visitor = Visitor(riders[i])
                visitor.waiting += sim.now() - visitor.joined
            sim.hold(random.pert(0.8 * self.minutes, self.minutes, 1.5 * self.minutes))
            for i in range(count):
                sim.resume(riders[i], sim.SUCCESS)


class Park(sim.Model):
    time_in_park: sim.Output
    time_waiting: sim.Output
    balk_rate: sim.Output
    jockey_rate: sim.Output
    renege_rate: sim.Output
    balks: sim.State
    jockeys: sim.State
    reneges: sim.State
    stays: sim.Dataset
    waits: sim.Dataset
    departed: sim.Store
    rides: list[Ride] = [
        Ride(1, 1, 2.0),
        Ride(3, 1, 6.0),
        Ride(1, 5, 8.0),
        Ride(2, 2, 7.0),
    ]

    @sim.process
    def arrivals(self):
        while True:
            sim.hold(random.exponential(2.0))
            visitor = Visitor(sim.spawn(self.visit, self, 0))
            visitor.patience = random.triangular(0.5, 1.0, 1.5)
            visitor.priority = 5 if random.bernoulli(0.25) else 0

    @sim.process(spawnable=True)
    def visit(self, visitor: Visitor):
        me = sim.current()
        entered = sim.now()
        while random.bernoulli(0.8):
            ride = random.dice(0, RIDES - 1)
            sim.hold(random.pert(3.0, 6.0, 12.0))
            line = self.rides[ride].lines[0]
            for i in range(1, self.rides[ride].line_count):
                other = self.rides[ride].lines[i]
                if other.length() < line.length():
                    line = other
            if line.length() > 6.0 * visitor.patience:
                self.balks += 1
                continue
            visitor.joined = sim.now()
            entry = line.put(me, visitor.priority)
            sim.timer_add(me, 5.0 * visitor.patience, JOCKEY)
            sim.timer_add(me, 10.0 * visitor.patience, RENEGE)
            signal = sim.suspend()
            if signal == JOCKEY:
                for i in range(self.rides[ride].line_count):
                    other = self.rides[ride].lines[i]
                    if other.length() + 1 < line.position(entry):
                        line.cancel(entry)
                        line = other
                        entry = line.put(me, visitor.priority + 1)
                        self.jockeys += 1
                signal = sim.suspend()
            if signal == RENEGE:
                line.cancel(entry)
                visitor.waiting += sim.now() - visitor.joined
                self.reneges += 1
        self.stays.add(sim.now() - entered)
        self.waits.add(visitor.waiting)
        self.departed.put(me)

    @sim.process
    def departures(self):
        while True:
            sim.despawn(self.departed.take())

    @sim.collect
    def measure(self):
        self.time_in_park = self.stays.mean()
        self.time_waiting = self.waits.mean()
        self.balk_rate = self.balks / self.duration_s
        self.jockey_rate = self.jockeys / self.duration_s
        self.renege_rate = self.reneges / self.duration_s


def experiment(scale=1.0):
    return Park().experiment(duration=1.5e5 * scale, warmup=0.0, seed=1)
