"""Delivery drones: Vec class with operator methods, properties."""

import math
from dataclasses import dataclass
from enum import IntEnum

import cimba.random as random
import cimba.sim as sim


@dataclass(frozen=True, slots=True)
class Vec:
    x: float
    y: float

    def __add__(self, o):
        return Vec(self.x + o.x, self.y + o.y)

    def __sub__(self, o):
        return Vec(self.x - o.x, self.y - o.y)

    def __mul__(self, k):
        return Vec(self.x * k, self.y * k)

    __rmul__ = __mul__

    def __abs__(self):
        return math.hypot(self.x, self.y)


class Mode(IntEnum):
    IDLE = 0
    FLYING = 1
    CHARGING = 2


class Battery:
    def __init__(self, size):
        self.size = self._charge = size

    @property
    def charge(self):
        return self._charge

    @charge.setter
    def charge(self, value):
        self._charge = max(0.0, min(self.size, value))


HUB = Vec(0.0, 0.0)


class Drone(sim.Component):
    mode: sim.Status

    def __init__(self):
        self.pos, self.battery = HUB, Battery(100.0)

    def fly(self, env, goal):
        self.mode.set(Mode.FLYING)
        while (gap := abs(goal - self.pos)) > 1.0:
            self.pos += (goal - self.pos) * (1.0 / gap) + 0.1 * env.wind
            self.battery.charge -= 1.5 + 0.2 * abs(env.wind)
            yield sim.hold(1.0)
        self.pos = goal

    @sim.process
    def run(self, env):
        while True:
            self.mode.set(Mode.IDLE)
            placed, goal = yield env.orders.take()
            yield from self.fly(env, goal)
            env.lead.add(sim.now() - placed)
            yield from self.fly(env, HUB)
            if self.battery.charge < 50:
                self.mode.set(Mode.CHARGING)
                yield env.pads.work((100 - self.battery.charge) / 8)
                self.battery.charge = 100.0


class City(sim.Model):
    orders: sim.Store
    pads: sim.Pool = 3
    lead: sim.Dataset
    drones: list[Drone] = [Drone() for _ in range(10)]

    def __init__(self):
        self.wind = Vec(0.0, 0.0)

    @sim.process
    def weather(self):
        while True:
            yield sim.hold(10)
            self.wind = 0.8 * self.wind + Vec(random.normal(0, 0.5), random.normal(0, 0.5))

    @sim.process
    def demand(self):
        while True:
            yield sim.hold(random.exponential(2.5))
            yield self.orders.put((sim.now(), Vec(random.uniform(-9, 9), random.uniform(-9, 9))))

    @sim.collect
    def measure(self):
        return {"lead_time": self.lead.mean()}


def experiment():
    return City().experiment(duration=22_000, seed=6)
