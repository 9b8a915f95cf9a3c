"""Whole studies as analysts write them, with no thought for compiling."""

import enum
import heapq
import math
from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from models import Measured, run

import cimba.random as random
import cimba.sim as sim
from cimba import inputs


class Diagnosis(enum.Enum):
    STROKE = "stroke"
    TIA = "tia"
    NEURO = "complex neurological"
    OTHER = "other"


GAPS = {Diagnosis.STROKE: 1.2, Diagnosis.TIA: 9.3, Diagnosis.NEURO: 3.6, Diagnosis.OTHER: 3.2}
STAYS = {
    Diagnosis.STROKE: {"rehab": (7.4, 8.6), "home": (4.6, 4.8)},
    Diagnosis.TIA: {"rehab": (1.8, 2.3), "home": (1.8, 2.3)},
    Diagnosis.NEURO: {"rehab": (4.0, 5.0), "home": (4.0, 5.0)},
    Diagnosis.OTHER: {"rehab": (3.8, 5.2), "home": (3.8, 5.2)},
}
TO_REHAB = {
    Diagnosis.STROKE: 0.24,
    Diagnosis.TIA: 0.01,
    Diagnosis.NEURO: 0.1,
    Diagnosis.OTHER: 0.05,
}


def lognormal(mean, sd):
    variance = math.log(1 + sd**2 / mean**2)
    return random.lognormal(math.log(mean) - variance / 2, math.sqrt(variance))


class Patient:
    def __init__(self, number, diagnosis):
        self.number, self.diagnosis = number, diagnosis
        self.arrived = sim.now()
        self.destination = "rehab" if random.uniform() < TO_REHAB[diagnosis] else "home"
        self.waited = None


class StrokeUnit(Measured):
    """Enums as keys, a plain class, and a list of dicts for the results."""

    acute: sim.Pool = 12
    rehab: sim.Pool = 9

    def __init__(self):
        self.admitted = 0
        self.occupancy = defaultdict(int)
        self.records = []

    @sim.process
    def start(self):
        for diagnosis in Diagnosis:
            sim.spawn(self.arrivals(diagnosis))

    def arrivals(self, diagnosis):
        while True:
            yield sim.hold(random.exponential(GAPS[diagnosis]))
            self.admitted += 1
            sim.spawn(self.pathway(Patient(self.admitted, diagnosis)))

    def pathway(self, patient):
        with self.acute:
            yield self.acute.acquire()
            patient.waited = sim.now() - patient.arrived
            self.occupancy[patient.diagnosis] += 1
            yield sim.hold(lognormal(*STAYS[patient.diagnosis][patient.destination]))
            self.occupancy[patient.diagnosis] -= 1
        if patient.destination == "rehab":
            yield self.rehab.work(lognormal(28.4, 27.2))
        if patient.diagnosis is Diagnosis.STROKE:
            self.records.append(
                {"id": patient.number, "type": patient.diagnosis.value, "wait": patient.waited}
            )

    @sim.collect
    def measure(self):
        self.first, self.second = len(self.records), self.records[-1]["wait"]


class Ship(NamedTuple):
    name: str
    length: float
    boxes: int
    arrived: float


@dataclass
class Berth:
    length: float
    cranes: int
    ship: Ship | None = None
    served: list = field(default_factory=list)

    @property
    def is_free(self):
        return self.ship is None

    def hours_for(self, ship):
        return ship.boxes / (28 * self.cranes**0.9)


class Port(Measured):
    """Named tuples, comprehensions, and `min` and `sorted` with a key."""

    waits: sim.Dataset

    def __init__(self):
        self.berths = [Berth(200 + 40 * (n % 5), 2 + n % 3) for n in range(8)]
        self.anchorage = []

    @sim.process
    def arrivals(self):
        count = 0
        while True:
            yield sim.hold(random.exponential(2.4))
            count += 1
            length = random.triangular(120, 220, 350)
            self.anchorage.append(Ship(f"ship {count}", length, int(length * 5), sim.now()))
            self.assign()

    def assign(self):
        for ship in sorted(self.anchorage, key=lambda ship: (-ship.length // 50, ship.arrived)):
            suitable = [b for b in self.berths if b.is_free and b.length >= ship.length]
            if suitable:
                berth = min(suitable, key=lambda berth: berth.hours_for(ship))
                berth.ship = ship
                self.anchorage.remove(ship)
                sim.spawn(self.unload(berth, ship))
            elif not any(berth.is_free for berth in self.berths):
                break

    def unload(self, berth, ship):
        self.waits.add(sim.now() - ship.arrived)
        yield sim.hold(berth.hours_for(ship) * random.uniform(0.9, 1.2))
        berth.served.append(ship.boxes)
        berth.ship = None
        self.assign()

    @sim.collect
    def measure(self):
        self.first, self.second = self.waits.mean(), sum(self.berths[0].served)


@dataclass(order=True)
class Call:
    due: float
    skill: str = field(compare=False)
    began: float = field(compare=False, default_factory=sim.now)


@dataclass(slots=True)
class Agent:
    skills: frozenset
    idle_since: float = 0.0
    busy: bool = False


SKILLS = ("sales", "billing", "faults")
TALK = {skill: inputs.gamma(2.0, 1.0 + n / 2) for n, skill in enumerate(SKILLS)}


class CallCentre(Measured):
    """Skills, heaps of dataclasses, a fitted input and the recording calls."""

    calls: sim.Table
    late: sim.Counter
    waiting: sim.Level

    def __init__(self):
        self.agents = [Agent(frozenset(SKILLS[n % 3 : n % 3 + 2])) for n in range(12)]
        self.lines = {skill: [] for skill in SKILLS}
        self.recent = deque(maxlen=10)

    @sim.process
    def callers(self):
        while True:
            yield sim.hold(random.exponential(0.3))
            call = Call(due=sim.now() + 2.0, skill=SKILLS[random.dice(0, 2)])
            able = (a for a in self.agents if not a.busy and call.skill in a.skills)
            agent = min(able, key=lambda agent: agent.idle_since, default=None)
            if agent is None:
                heapq.heappush(self.lines[call.skill], call)
                self.waiting.set(sum(len(line) for line in self.lines.values()))
            else:
                agent.busy = True
                sim.spawn(self.answer(agent, call))

    def answer(self, agent, call):
        while call is not None:
            self.recent.append(sim.now() - call.began)
            self.calls.add(skill=call.skill, wait=self.recent[-1], trend=sum(self.recent) / 10)
            self.late.add(sim.now() > call.due)
            yield sim.hold(TALK[call.skill].sample())
            lines = [line for skill, line in self.lines.items() if line and skill in agent.skills]
            call = heapq.heappop(max(lines, key=len)) if lines else None
        agent.busy, agent.idle_since = False, sim.now()

    @sim.collect
    def measure(self):
        self.first, self.second = self.calls.count(), self.late.count()


class Ambulance:
    def __init__(self, x, y):
        self.x, self.y, self.free = x, y, True

    def distance_to(self, x, y):
        return math.hypot(self.x - x, self.y - y)


class Region(Measured):
    """Loops over objects and over lists of numbers, in bodies without `yield`."""

    responses: sim.Dataset
    missed: sim.State

    def __init__(self):
        self.fleet = [Ambulance(n % 4 * 5.0, n // 4 * 5.0) for n in range(16)]
        self.demand = [1.0] * 24

    @sim.process
    def incidents(self):
        while True:
            sim.hold(random.exponential(0.1))
            x, y = random.uniform(0, 15), random.uniform(0, 15)
            best, least = None, float("inf")
            for ambulance in self.fleet:
                if ambulance.free and (distance := ambulance.distance_to(x, y)) < least:
                    best, least = ambulance, distance
            for hour in range(24):
                self.demand[hour] = 0.99 * self.demand[hour] + (hour == int(sim.now()) % 24)
            if best is None:
                self.missed += 1
            else:
                best.free = False
                sim.spawn(self.attend(best, least))

    def attend(self, ambulance, distance):
        self.drive(distance)
        self.responses.add(round(distance / 50, 3))
        sim.hold(random.gamma(4.0, 0.2))
        self.drive(distance)
        ambulance.free = True

    def drive(self, distance):
        sim.hold(distance / 50)

    @sim.collect
    def measure(self):
        self.first, self.second = self.responses.mean(), self.demand[3] + self.missed


def stroke_unit(jobs, **options):
    return run(StrokeUnit(), duration=jobs / 1.5, **options)


def port(jobs, **options):
    return run(Port(), duration=jobs * 2.4, **options)


def call_centre(jobs, **options):
    return run(CallCentre(), duration=jobs * 0.3, **options)


def region(jobs, **options):
    return run(Region(), duration=jobs * 0.1, **options)
