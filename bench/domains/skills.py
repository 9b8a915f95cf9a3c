"""Call centre: dict records, Flag skills, ** displays, stdlib random."""

import random as rnd
from collections import Counter
from enum import Flag, auto

import cimba.sim as sim


class Skill(Flag):
    SALES = auto()
    BILLING = auto()
    TECH = auto()


DEFAULTS = {"patience": 4.0, "talk": 5.0, "vip": False, "tries": 0}
TYPES = {
    "sales": {"skill": Skill.SALES, "talk": 4.0},
    "billing": {"skill": Skill.BILLING, "patience": 6.0},
    "tech": {"skill": Skill.TECH, "talk": 9.0, "patience": 8.0},
}
AGENTS = [Skill.SALES] * 4 + [Skill.BILLING | Skill.SALES] * 5 + [Skill.TECH | Skill.BILLING] * 7
CALLS = sim.RateProfile({0: 0.8, 480: 2.6, 720: 3.0, 1080: 1.2}, period=1440)


class Centre(sim.Model):
    agents: sim.Pool = sim.units(AGENTS)
    answered: sim.Counter
    waits: sim.Dataset

    def __init__(self):
        self.tally = Counter()
        self.by_hour = {}

    @sim.process
    def arrivals(self):
        while True:
            yield sim.hold(CALLS.gap())
            kind = rnd.choices(list(TYPES), weights=[3, 4, 3])[0]
            call = {**DEFAULTS, **TYPES[kind], "kind": kind, "vip": rnd.random() < 0.1}
            sim.spawn(self.call(call), priority=int(call["vip"]))

    def call(self, call):
        start = sim.now()
        hour = int(start // 60) % 24
        with self.agents:
            got = yield self.agents.acquire(
                where=lambda skills: call["skill"] in skills,
                timeout=rnd.expovariate(1 / call["patience"]),
            )
            if got == sim.SUCCESS:
                wait = sim.now() - start
                self.waits.add(wait)
                self.by_hour.setdefault(hour, []).append(wait)
                self.tally[f"{call['kind']}_answered"] += 1
                yield sim.hold(rnd.lognormvariate(0, 0.4) * call["talk"])
                self.answered.add()
                return
        match call:
            case {"vip": True, "kind": kind}:
                self.tally[kind + "_callback"] += 1
                sim.spawn(self.retry(call, 10))
            case {"tries": n} if n < 2 and rnd.random() < 0.5:
                sim.spawn(self.retry(call, rnd.uniform(5, 30)))
            case {"kind": kind, **rest}:
                self.tally["%s_lost" % kind] += 1

    def retry(self, call, delay):
        yield sim.hold(delay)
        yield from self.call(call | {"tries": call["tries"] + 1})

    @sim.collect
    def measure(self):
        return {
            "wait": self.waits.mean(),
            "noon": sum(self.by_hour[12]),
            **dict(sorted(self.tally.items())),
        }


def experiment():
    return Centre().experiment(duration=1440 * 19, seed=4)
