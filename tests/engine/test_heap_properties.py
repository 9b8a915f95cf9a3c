"""The heap against a sorted list, through the calendar and through priority queues."""

import random
from bisect import bisect_left, insort
from itertools import product
from math import inf

import pytest
from harness import SCALE
from stage import each, scenario

import cimba.sim as sim

# The size matters to the engine alone, so one is enough for the compiled pass.
sizes = each("size", 210, *(pytest.param(n, marks=pytest.mark.plain_only) for n in (3, 20, 6000)))
RANKS = [0], [-1, 0, 1], range(-500, 500), [-(2**63), 2**63 - 2, 2**63 - 1]
priorities = each("ranks", *RANKS)

DELAYS = {
    "ties": lambda rng: rng.randrange(3),
    "even": lambda rng: rng.randrange(10_000),
    "fixed": lambda rng: 1.5,
    "two scales": lambda rng: rng.random() * rng.choice([1e-6, 1e6]),
    "every scale": lambda rng: 10 ** rng.uniform(-300, 300),
    "a far crowd": lambda rng: 1e9 + rng.random(),
    "denormal": lambda rng: rng.randrange(50) * 5e-324,
}


@sizes
@each("delays, ranks", *product(list(DELAYS)[:2], RANKS), *product(list(DELAYS)[2:], RANKS[1:2]))
@scenario
def test_the_calendar(s, size, ranks, delays):
    rng, pending, handles = random.Random(size), [], []

    def add():
        time, priority = sim.now() + DELAYS[delays](rng), rng.choice(ranks)
        insort(pending, (time, -priority, len(handles)))
        handles.append(event.schedule_at(time, len(handles), priority))

    def disturb():
        time, negated, number = pending.pop(rng.randrange(len(pending)))
        handle, action = handles[number], rng.randrange(3)
        assert (handle.time(), handle.priority()) == (time, -negated)
        if action == 0:
            assert handle.cancel() == 1
            return add()
        if action == 1:
            time = sim.now() + DELAYS[delays](rng)
            assert handle.reschedule(time) == 1
        else:
            negated = -rng.choice(ranks)
            assert handle.reprioritize(-negated) == 1
        insort(pending, (time, negated, number))

    def fire(number):
        time, _, expected = pending.pop(0)
        assert (sim.now(), number, sim.event_count()) == (time, expected, len(pending))
        assert handles[number].cancel() == 0
        if len(handles) < size + 2000 * SCALE:
            add()
            disturb()
        elif not pending:
            sim.resume(me)

    me, event = sim.current(), sim.Event(fire, takes_data=True)
    for _ in range(size):
        add()
    yield sim.suspend()
    assert not any(handle.scheduled() for handle in handles)


@scenario
def test_a_calendar_that_swells_and_shrinks(s):
    rng, woken = random.Random(1), []

    def sleeper(delay):
        due = sim.now() + delay
        yield sim.hold(delay)
        woken.append((due, sim.now()))

    crowds = [rng.choice([1, 15, 30, 400, 3000]) for _ in range(12 * SCALE)]
    for crowd in crowds:
        scale = 10 ** rng.uniform(-3, 3)
        for _ in range(crowd):
            sim.spawn(sleeper(scale * rng.expovariate(1)))
        sim.spawn(sleeper(inf))
        yield sim.hold(scale * rng.choice([0.1, 50]))
    yield sim.hold(1e6)
    assert woken == [(due, due) for due in sorted(due for due, _ in woken)]
    assert (len(woken), sim.event_count()) == (sum(crowds), len(crowds))


@sizes
@priorities
@scenario
def test_a_priority_queue(s, size, ranks):
    rng, lane, keys, entries = random.Random(size), s.lanes[0], [], []
    for target in (size, 0, size, 0):
        for _ in range(2 * size + 300 * SCALE):
            if not keys or rng.random() < (0.8 if len(keys) < target else 0.2):
                priority = rng.choice(ranks)
                insort(keys, (-priority, len(entries)))
                entries.append(lane.put(len(entries), priority))
                continue
            key, action = rng.choice(keys), rng.randrange(3)
            entry, index = entries[key[1]], bisect_left(keys, key)
            assert (lane.position(entry), lane.length()) == (index + 1, len(keys))
            if action == 0:
                assert (yield lane.take()) == keys.pop(0)[1]
            elif action == 1:
                del keys[index]
                assert (lane.cancel(entry), lane.position(entry)) == (1, 0)
            else:
                del keys[index]
                lane.reprioritize(entry, priority := rng.choice(ranks))
                insort(keys, (-priority, key[1]))
    for _, number in keys:
        assert (yield lane.take()) == number


@each("size", 10, 5000)
@scenario
def test_a_long_line_with_reneging_and_reranking(s, size):
    rng = random.Random(size)
    waiters = {name: s.start(name, s.queue.get) for name in range(size)}
    yield sim.hold(1)
    for name in rng.choices(range(size), k=size):
        sim.set_priority(waiters[name], rng.randrange(5))
    for name in rng.sample(range(size), size // 3):
        sim.stop(waiters.pop(name))
    yield s.queue.put(size)
    yield sim.hold(1)
    expected = sorted(waiters, key=lambda name: -sim.priority(waiters[name]))
    assert [note[1] for note in s.seen()] == expected


@scenario
def test_a_long_store_keeps_its_order(s):
    rng, items = random.Random(1), []
    for number in range(12_000):
        yield s.store.put(number)
        items.append(number)
        if rng.random() < 0.8:
            assert (yield s.store.take()) == items.pop(0)
        elif rng.random() < 0.2:
            index = rng.randrange(len(items))
            assert s.store.position(items[index]) == index + 1
            assert (yield s.store.take(items[index])) == items.pop(index)
    assert s.store.length() == len(items)
