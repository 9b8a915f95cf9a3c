"""Container port: NamedTuple, yard stacks, min with key, Status."""

from typing import NamedTuple

import cimba.random as random
import cimba.sim as sim


class Box(NamedTuple):
    number: int
    weight: float
    reefer: bool
    due: float


class Slot(NamedTuple):
    bay: int
    row: int

    def distance(self, other):
        return abs(self.bay - other.bay) * 6.5 + abs(self.row - other.row) * 2.8


GATE = Slot(0, 0)


class Crane(sim.Component):
    state: sim.Status = "idle"
    moves: sim.Counter

    def __init__(self):
        self.at = GATE

    @sim.process
    def run(self, env):
        while True:
            self.state.set("idle")
            kind, box = yield env.jobs.take()
            if kind == "in":
                slot = env.best_slot(box, self.at)
                env.stacks[slot].append(box)
                env.where[box.number] = slot
                sim.spawn(env.truck(box))
                digs = 0
            else:
                slot = env.where.pop(box.number)
                stack = env.stacks[slot]
                digs = len(stack) - 1 - stack.index(box)
                stack.remove(box)
                env.rehandles.add(digs)
            self.state.set("travel")
            yield sim.hold(self.at.distance(slot) / 120)
            self.at = slot
            self.state.set("lift")
            yield sim.hold((1 + digs) * random.triangular(0.6, 1.0, 1.8))
            self.moves.add()


class Port(sim.Model):
    jobs: sim.Store
    berth: sim.Resource
    rehandles: sim.Dataset
    cranes: list[Crane] = [Crane() for _ in range(3)]

    def __init__(self):
        self.stacks = {Slot(b, r): [] for b in range(8) for r in range(4)}
        self.where = {}
        self.count = 0

    def best_slot(self, box, near):
        def cost(slot):
            stack = self.stacks[slot]
            blocked = sum(1 for b in stack if b.due < box.due)
            return blocked * 100 + len(stack) * 10 + slot.distance(near) * 0.1

        return min((s for s in self.stacks if not box.reefer or s.row == 0), key=cost)

    @sim.process
    def ships(self):
        while True:
            yield sim.hold(random.erlang(3, 60))
            with self.berth:
                yield self.berth.acquire()
                for _ in range(random.dice(30, 80)):
                    self.count += 1
                    box = Box(
                        self.count,
                        random.uniform(4, 30),
                        random.bernoulli(0.1),
                        due=sim.now() + random.gamma(2, 200),
                    )
                    yield sim.hold(1.5)
                    yield self.jobs.put(("in", box))

    def truck(self, box):
        yield sim.hold(max(0, box.due - sim.now()))
        yield self.jobs.put(("out", box))

    @sim.collect
    def measure(self):
        return {"digs": self.rehandles.mean(), "in_yard": len(self.where)}


def experiment():
    return Port().experiment(duration=70_000, seed=2)
