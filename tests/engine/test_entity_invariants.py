"""Invariants in a crowd that uses every entity at once, with ties and constant disturbance."""

import random
from collections import Counter
from itertools import count

from harness import SCALE
from stage import each, scenario

import cimba.sim as sim

LAST = -1000  # the priority of an observer that runs when an instant has settled


class Crowd:
    def __init__(self, s, seed):
        self.s, self.rng, self.serials = s, random.Random(seed), count()
        self.stocks = s.shelf, s.lanes[0]
        self.inside = {stock: set() for stock in self.stocks}
        self.waiting = {}  # process -> (entity, verb, what it can use), in order of arrival
        self.tank_level = 0  # without unfinished transfers
        self.tally = Counter()
        self.members = [sim.spawn(self.member()) for _ in range(12)]

    def member(self):
        actions = self.use_units, self.use_units, self.use_stock, self.use_tank
        for _ in range(self.rng.randrange(30)):
            yield from self.rng.choice(actions)()
            _ = yield sim.hold(self.rng.randrange(2))

    def wait(self, entity, verb, *arguments, accepts=lambda item: True, **options):
        me, began = sim.current(), sim.now()
        timeout = self.rng.choice([None, 0, 1, 2])
        self.waiting[me] = entity, verb, accepts
        try:
            result = yield getattr(entity, verb)(*arguments, timeout=timeout, **options)
        finally:
            del self.waiting[me]
        signal, item = result if isinstance(result, tuple) else (result, None)
        assert timeout is None or sim.now() <= began + timeout
        assert signal != sim.TIMEOUT or sim.now() == began + timeout
        self.tally[signal] += 1
        return signal, item

    def use_units(self):
        pool = self.rng.choice([self.s.pool, self.s.resource])
        held = pool.held()
        amount = [self.rng.randint(1, held or 5)] if pool is self.s.pool else []
        if held and (not amount or self.rng.random() < 0.8):
            return pool.release(*amount)
        signal, _ = yield from self.wait(pool, self.rng.choice(["acquire", "preempt"]), *amount)
        if signal == sim.SUCCESS:
            assert pool.held() == held + (amount[0] if amount else 1)
        else:
            assert pool.held() in (held, 0)

    def use_stock(self):
        stock, choice = self.rng.choice(self.stocks), self.rng.randrange(4)
        if choice < 2:
            options = {"where": is_odd, "accepts": is_odd} if choice else {}
            signal, item = yield from self.wait(stock, "get", **options)
            if signal == sim.SUCCESS:
                assert not choice or is_odd(item)
                self.inside[stock].remove(item)
            return
        item, signal = next(self.serials), sim.SUCCESS
        if stock is self.s.shelf:
            signal, _ = yield from self.wait(stock, "put", item)
        else:
            stock.put(item, self.rng.randrange(3))
        if signal == sim.SUCCESS:
            self.inside[stock].add(item)

    def use_tank(self):
        verb, sign = self.rng.choice([("put", 1), ("get", -1)])
        signal, _ = yield from self.wait(self.s.tank, verb, 1)
        self.tank_level += sign * (signal == sim.SUCCESS)

    def disturb(self):
        rng = self.rng
        index = rng.randrange(len(self.members))
        target, rank = self.members[index], rng.randint(-2, 2)
        match 0 if sim.status(target) == 2 else rng.randrange(6):
            case 0:
                sim.stop(target)
                self.members[index] = sim.spawn(self.member(), priority=rank)
            case 1:
                sim.interrupt(target, rng.choice([0, 7]), rank)
            case 2:
                sim.resume(target, rng.choice([0, 7]))
            case 3:
                sim.timer_add(target, rng.randrange(3), 7)
            case _:
                sim.set_priority(target, rank)

    def check_conservation(self):
        for pool in (self.s.pool, self.s.resource):
            held = sum(pool.held(member) for member in self.members)
            assert held == pool.in_use() == pool.capacity() - pool.available() <= pool.capacity()
        for stock, items in self.inside.items():
            assert stock.length() == len(items) <= stock.capacity()
        assert 0 <= self.s.tank.level() == self.tank_level <= 4

    def check_that_nobody_waits_in_vain(self):
        for entity, verb, accepts in self.waiting.values():
            if verb == "put":
                assert entity.space() == 0
            elif verb != "get":
                assert entity.available() == 0
            elif entity is self.s.tank:
                assert entity.level() == 0
            else:
                assert not any(map(accepts, self.inside[entity]))


def is_odd(item):
    return item % 2


@each("seed", *range(12 * SCALE))
@scenario
def test_a_disturbed_crowd(s, seed):
    crowd = Crowd(s, seed)
    sim.set_priority(sim.current(), LAST)
    for _ in range(1000):
        for action in (crowd.disturb, crowd.check_conservation) * 3:
            s.callback.schedule(1, action, crowd.rng.randint(-3, 3))
        yield sim.hold(1)
        crowd.check_conservation()
        crowd.check_that_nobody_waits_in_vain()
    assert min(crowd.tally[signal] for signal in (0, 7, sim.TIMEOUT, sim.PREEMPTED)) > 10
