"""Entities against plain Python: one random action at a time, compared once all has settled."""

import random
from dataclasses import dataclass
from itertools import count
from math import inf

from harness import SCALE
from stage import each, scenario

import cimba.sim as sim
from cimba.sim import PREEMPTED, SUCCESS, TIMEOUT

ACTORS, GO, POKE = range(7), 100, 101


@dataclass
class Wait:
    verb: str
    argument: object
    deadline: float
    moved: int = 0


class Oracle:
    def __init__(self, capacity):
        self.capacity = capacity
        self.priority = dict.fromkeys(ACTORS, 0)
        self.waits = {}  # in order of arrival
        self.results = []

    def line(self, *verbs):
        waiting = [actor for actor, wait in self.waits.items() if wait.verb in verbs]
        return sorted(waiting, key=lambda actor: -self.priority[actor])

    def end(self, actor, result):
        self.waits.pop(actor, None)
        self.results.append((actor, result))

    def call(self, actor, wait):
        self.waits[actor] = wait

    def abandon(self, actor, signal):
        self.end(actor, signal)

    def stop(self, actor):
        self.waits.pop(actor, None)


class PoolOracle(Oracle):
    def __init__(self, capacity):
        super().__init__(capacity)
        self.held = {}  # in the order that they became holders

    def choose(self, rng, actor):
        if actor in self.held and rng.random() < 0.7:
            return "release", rng.randint(1, self.held[actor])
        return rng.choice(["acquire", "acquire", "preempt"]), rng.randint(1, self.capacity)

    def free(self):
        return self.capacity - sum(self.held.values())

    def claim(self, actor, reach):
        wait = self.waits[actor]
        latest_first = reversed(self.held)
        for victim in sorted(latest_first, key=self.priority.get):
            weaker = self.priority[victim] < self.priority[actor]
            if wait.verb == "preempt" and weaker and reach < wait.argument:
                reach += self.held.pop(victim)
                self.end(victim, PREEMPTED)
        if reach >= wait.argument:
            self.held[actor] = self.held.get(actor, 0) + wait.argument
            self.end(actor, SUCCESS)
        return reach >= wait.argument

    def call(self, actor, wait):
        if wait.verb == "release":
            self.held[actor] -= wait.argument
            self.held = {holder: units for holder, units in self.held.items() if units}
        else:
            self.waits[actor] = wait
            if self.line("acquire", "preempt")[0] != actor:
                self.claim(actor, 0)

    def stop(self, actor):
        super().stop(actor)
        self.held.pop(actor, None)

    def step(self):
        return any(self.claim(head, self.free()) for head in self.line("acquire", "preempt")[:1])

    def check(self, pool, processes):
        held = [self.held.get(actor, 0) for actor in ACTORS]
        for head in self.line("acquire", "preempt")[:1]:
            held[head] += self.free()
        assert [pool.held(process) for process in processes] == held
        assert (pool.in_use(), pool.available()) == (sum(held), self.capacity - sum(held))


class QueueOracle(Oracle):
    level = 0

    def choose(self, rng, actor):
        return rng.choice(["put", "get"]), rng.randint(1, self.capacity + 3)

    def move(self, putting, amount):
        amount = min(amount, self.capacity - self.level if putting else self.level)
        self.level += amount if putting else -amount
        return amount

    def abandon(self, actor, signal):
        if signal == TIMEOUT:
            self.move(self.waits[actor].verb == "get", self.waits[actor].moved)
        self.end(actor, signal)

    def step(self):
        for head in self.line("put")[:1] + self.line("get")[:1]:
            wait = self.waits[head]
            if amount := self.move(wait.verb == "put", wait.argument - wait.moved):
                wait.moved += amount
                if wait.moved == wait.argument:
                    self.end(head, SUCCESS)
                return True
        return False

    def check(self, queue, processes):
        assert queue.level() == self.level


class StoreOracle(Oracle):
    def __init__(self, capacity):
        super().__init__(capacity)
        self.items = []

    def choose(self, rng, actor):
        return rng.choice([("put", rng.randrange(3)), ("get", rng.choice([None, 0, 1, 2]))])

    def abandon(self, actor, signal):
        getting = actor in self.line("get")
        self.end(actor, (signal, None) if getting else signal)

    def step(self):
        for actor in self.line("get"):
            for item in self.items:
                if self.waits[actor].argument in (None, item):
                    self.items.remove(item)
                    self.end(actor, (SUCCESS, item))
                    return True
        for actor in self.line("put")[: len(self.items) < self.capacity]:
            self.items.append(self.waits[actor].argument)
            self.end(actor, SUCCESS)
            return True
        return False

    def check(self, store, processes):
        assert store.length() == len(self.items)
        assert all(store.position(item) == self.items.index(item) + 1 for item in self.items)


def puppet(actor, entity, orders, results):
    while True:
        signal = yield sim.suspend()
        if signal == GO:
            wait = orders.pop()
            if wait.verb == "release":
                entity.release(wait.argument)
                continue
            arguments = [] if wait.argument is None else [wait.argument]
            verb = getattr(entity, wait.verb)
            signal = yield verb(*arguments, timeout=wait.deadline - sim.now())
        results.append((actor, signal))


@each("seed", *range(8 * SCALE))
@each("name, kind", ("pool", PoolOracle), ("tank", QueueOracle), ("shelf", StoreOracle))
@scenario
def test_against_an_oracle(s, name, kind, seed):
    entity, rng, orders, results = getattr(s, name), random.Random(seed), [], []
    oracle = kind(entity.capacity())
    processes = [sim.spawn(puppet(actor, entity, orders, results)) for actor in ACTORS]
    yield sim.hold(0.5)
    for _ in range(1500):
        actor, luck = rng.choice(ACTORS), rng.random()
        deadlines = {wait.deadline: waiter for waiter, wait in oracle.waits.items()}
        if sim.now() + 0.5 in deadlines:
            oracle.abandon(deadlines[sim.now() + 0.5], TIMEOUT)
        elif luck < 0.05:
            sim.stop(processes[actor])
            oracle.stop(actor)
            body = puppet(actor, entity, orders, results)
            processes[actor] = sim.spawn(body, priority=oracle.priority[actor])
        elif luck < 0.2:
            oracle.priority[actor] = rng.randrange(3)
            sim.set_priority(processes[actor], oracle.priority[actor])
        elif actor not in oracle.waits:
            times = count(sim.now() + rng.randrange(1, 20) + 0.5)
            deadline = rng.choice([inf, next(time for time in times if time not in deadlines)])
            orders.append(Wait(*oracle.choose(rng, actor), deadline))
            oracle.call(actor, orders[-1])
            sim.resume(processes[actor], GO)
        elif luck < 0.4:
            rng.choice([sim.resume, sim.interrupt])(processes[actor], POKE)
            oracle.abandon(actor, POKE)
        while oracle.step():
            pass
        yield sim.hold(1)
        assert sorted(results, key=repr) == sorted(oracle.results, key=repr)
        oracle.check(entity, processes)
        results.clear()
        oracle.results.clear()
    for process in processes:  # they may have reached a true deadlock
        sim.stop(process)
