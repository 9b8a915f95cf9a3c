"""Waiting lines, and the rules of each entity."""

from math import inf, nan

import pytest
from harness import run
from stage import each, scenario

import cimba.sim as sim
from cimba.sim import PREEMPTED

LINES = {  # how to use it up, to ask for one, and to supply one
    "Queue.get": (lambda s: s.queue.put(0), lambda s: s.queue.get(), lambda s: s.queue.put()),
    "Queue.put": (lambda s: s.tank.put(4), lambda s: s.tank.put(), lambda s: s.tank.get()),
    "Pool": (lambda s: s.pool.acquire(5), lambda s: s.pool.acquire(), lambda s: s.pool.release()),
    "Store.get": (lambda s: s.queue.put(0), lambda s: s.store.get(), lambda s: s.store.put(1)),
    "Store.take(item)": (
        lambda s: s.store.put(2),
        lambda s: s.store.take(1),
        lambda s: s.store.put(1),
    ),
    "Store.put": (
        lambda s: s.shelf.put(1) or s.shelf.put(1),
        lambda s: s.shelf.put(1),
        lambda s: s.shelf.get(),
    ),
    "PQueue": (lambda s: s.queue.put(0), lambda s: s.lanes[0].get(), lambda s: s.lanes[0].put(1)),
}


@each("kind", *LINES)
@scenario
def test_a_line_is_served_by_priority_then_arrival(s, kind):
    exhaust, ask, supply = LINES[kind]
    yield exhaust(s)
    waiters = {}
    for name, priority in [("e", -1), ("c", 9), ("d", 0), ("b", 1), ("a", -5)]:
        waiters[name] = s.start(name, ask, s, priority=priority)
        yield sim.hold(1)
    sim.set_priority(waiters["a"], 2)
    sim.set_priority(waiters["c"], 0)
    for name in "abcde":
        supply(s)
        yield sim.hold(1)
        assert [note[1] for note in s.seen()] == [name]


@each("kind", *LINES)
@each("priority, winner", (0, "waiter"), (1, "newcomer"))
@scenario
def test_a_newcomer_must_outrank_the_line(s, kind, priority, winner):
    exhaust, ask, supply = LINES[kind]
    yield exhaust(s)
    s.start("waiter", ask, s)
    yield sim.hold(1)
    s.start("newcomer", ask, s, priority=priority)  # it runs before the waiter's turn
    supply(s)
    yield sim.hold(1)
    assert [note[1] for note in s.seen()] == [winner]


@scenario
def test_releasing_and_asking_again_goes_to_the_back(s):
    yield s.resource.acquire()
    s.start("waiter", s.resource.acquire, keep=2)
    yield sim.hold(1)
    s.resource.release()
    assert s.resource.available() == 1
    yield s.resource.acquire()
    assert (sim.now(), s.seen()) == (3, [(1, "waiter", 0)])


@scenario
def test_a_partly_served_head_keeps_its_place(s):
    s.start("large", s.queue.get, 3)
    s.start("small", s.queue.get, 1)
    for _ in range(5):
        yield sim.hold(1)
        yield s.queue.put(1)
    assert s.seen() == [(3, "large", 0), (4, "small", 0)]


def sized(kind):
    class Model(sim.Model):
        size: sim.Param
        room: sim.Output
        entity: kind = sim.capacity("size")

        @sim.collect
        def measure(self):
            self.room = self.entity.available() if kind is sim.Pool else self.entity.space()

    return Model


@each("kind", sim.Queue, sim.Pool, sim.Store)
def test_capacity_from_a_parameter(kind):
    assert list(run(sized(kind), size=[3, 10.0])["room"]) == [3, 10]


@each("kind", sim.Queue, sim.Pool, sim.Store)
@each("size", 2.5, -1, nan, 1e30, "many")
def test_a_bad_capacity(kind, size):
    try:
        experiment = sized(kind)().experiment(duration=1, size=size)
        experiment.run()
        message = experiment.errors[0].traceback
    except (ValueError, TypeError, OverflowError) as error:
        message = str(error)
    assert "capacity of entity" in message


@scenario
def test_a_transfer_may_exceed_the_capacity(s):
    s.start("putter", s.tank.put, 11)
    yield sim.hold(1)
    assert (s.tank.level(), s.tank.space()) == (4, 0)
    yield s.tank.get(9)
    yield sim.hold(1)
    assert (s.seen(), s.tank.level(), s.tank.space()) == ([(1, "putter", 0)], 2, 2)
    assert (yield s.queue.put(10**15)) == sim.SUCCESS


@scenario
def test_an_interrupted_transfer_stays_done(s):
    sim.timer_add(sim.current(), 1, 7)
    assert ((yield s.tank.put(6)), s.tank.level(), s.tank.moved()) == (7, 4, 4)
    sim.timer_add(sim.current(), 1, 8)
    assert ((yield s.tank.get(9)), s.tank.level(), s.tank.moved()) == (8, 0, 4)


@scenario
def test_zero_amounts_do_nothing_even_behind_a_line(s):
    for verb in (s.queue.get, s.tank.put, s.pool.acquire, s.pool.acquire):
        s.start("ahead", verb, 5, priority=1)
    yield sim.hold(1)
    rows = s.tank.history().count(), s.pool.history().count()
    for verb in (s.queue.get, s.tank.put, s.pool.acquire, s.pool.preempt):
        assert (yield verb(0)) == sim.SUCCESS
    s.pool.release(0)
    assert (sim.now(), s.tank.history().count(), s.pool.history().count()) == (1, *rows)


@each("priority, displaced", (-1, True), (0, False), (1, False))
@scenario
def test_a_resource_is_preempted_only_from_a_lower_priority(s, priority, displaced):
    holder = s.start("holder", s.resource.acquire, priority=priority, keep=5)
    yield sim.hold(1)
    assert (s.resource.held(holder), s.resource.in_use(), s.resource.available()) == (1, 1, 0)
    assert (yield s.resource.preempt()) == sim.SUCCESS
    assert sim.now() == (1 if displaced else 5)
    assert (s.resource.held(holder), s.resource.held(sim.current())) == (0, 1)
    yield sim.hold(9)
    assert s.seen()[1:] == ([(1, "holder", PREEMPTED)] if displaced else [])


@scenario
def test_the_head_gathers_units_and_hands_them_to_a_new_head(s):
    yield s.pool.acquire(2)
    first, second = s.start("a", s.pool.acquire, 5, keep=1), s.start("b", s.pool.acquire, 5, keep=1)
    yield sim.hold(1)
    assert (s.pool.held(first), s.pool.held(second), s.pool.in_use()) == (3, 0, 5)
    sim.set_priority(second, 1)
    yield sim.hold(1)
    assert (s.pool.held(first), s.pool.held(second), s.pool.available()) == (0, 3, 0)
    s.pool.release(2)
    yield sim.hold(9)
    assert s.seen() == [(2, "b", 0), (3, "a", 0)]


@scenario
def test_a_signal_returns_only_the_units_of_that_call(s):
    yield s.pool.acquire(2)
    s.start("next", s.pool.acquire, 3)
    sim.timer_add(sim.current(), 1, 7)
    assert (yield s.pool.acquire(4)) == 7  # 2 + 4 is above the capacity, so it just waits
    assert s.pool.held(sim.current()) == 2
    yield sim.hold(1)
    assert s.seen() == [(1, "next", 0)]


@each(
    "amount, victims, free",
    (1, "", 0),
    (2, "c", 0),
    (3, "cb", 1),
    (5, "cba", 0),
)
@scenario
def test_preemption_takes_free_units_then_the_lowest_and_latest(s, amount, victims, free):
    for name, units, priority in [("c", 1, -2), ("a", 1, -1), ("b", 2, -1)]:
        s.start(name, s.pool.acquire, units, priority=priority)
        yield sim.hold(1)
    s.seen()
    yield s.pool.preempt(amount)
    assert (sim.now(), s.pool.available()) == (3, free)
    yield sim.hold(1)
    assert sorted(s.seen()) == [(3, name, PREEMPTED) for name in sorted(victims)]


@scenario
def test_a_shortfall_retries_preemption_when_holdings_are_reranked(s):
    holder = s.start("holder", s.pool.acquire, 4, priority=1)
    s.callback.schedule(3, lambda: sim.set_priority(holder, -1))
    yield sim.hold(1)
    yield s.pool.preempt(3)
    assert (sim.now(), s.pool.held(holder), s.pool.available()) == (3, 0, 2)


@scenario
def test_a_victim_loses_its_wait_and_timers_but_not_other_holdings(s):
    def victim():
        yield s.resource.acquire()
        yield s.pool.acquire(2)
        sim.timer_add(sim.current(), 2, 7)
        s.note((yield s.store.get()))
        s.note((yield sim.suspend()))

    process = sim.spawn(victim(), priority=-1)
    yield sim.hold(1)
    yield s.store.put("x")
    yield s.resource.preempt()
    yield sim.hold(9)
    assert (s.seen(), s.pool.held(process), s.store.length()) == ([(1, (PREEMPTED, None))], 2, 1)


@scenario
def test_a_store_holds_any_objects_in_order(s):
    items = [None, 0, [], sim.TIMEOUT, "x", 0, object(), sim.current()]
    for item in items:
        assert (yield s.store.put(item)) == sim.SUCCESS
    assert [s.store.position(item) for item in (None, 0, "x", "y")] == [1, 2, 5, 0]
    assert s.store.position(int(sim.current())) == s.store.length() == 8
    assert (yield s.store.get()) == (sim.SUCCESS, None)
    for item in items[1:]:
        assert (yield s.store.take()) is item


@each("pick", lambda s: s.store, lambda s: s.lanes[0])
@scenario
def test_selective_takers_hold_nobody_up(s, pick):
    store = pick(s)
    s.start("nine", store.take, 9, priority=2)
    s.start("even", store.take, where=lambda item: item % 2 == 0, priority=1)
    s.start("any", store.take)
    for item in (1, 3, 4, 9, 8, 6):
        yield sim.hold(1)
        yield store.put(item)
    assert s.seen() == [(1, "any", 1), (3, "even", 4), (4, "nine", 9)]
    assert ((yield store.take(where=lambda item: item > 5)), store.length()) == (8, 2)


@each("value, bits", (0.0, 0), (1.0, 0x3FF << 52), (-0.0, -(2**63)), (inf, 0x7FF << 52))
def test_bit_casts(value, bits):
    assert (sim.f2i(value), repr(sim.i2f(bits))) == (bits, repr(value))


@scenario
def test_priority_queue_entries(s):
    lane = s.lanes[1]
    a, b, c, d = (lane.put(name, rank) for name, rank in zip("abcd", (0, 5, 5, -1), strict=True))
    assert [lane.position(entry) for entry in (a, b, c, d)] == [3, 1, 2, 4]
    lane.reprioritize(a, 5)
    assert (lane.cancel(b), lane.cancel(b), lane.position(b)) == (1, 0, 0)
    assert [(yield lane.get()), (yield lane.take())] == [(0, "a"), "c"]
    lane.reprioritize(a, 9)
    assert (lane.position(a), lane.position(d), lane.length()) == (0, 1, 1)
    assert (len(s.lanes), s.lanes[0].length()) == (2, 0)
    with pytest.raises(IndexError):
        s.lanes[2]


@scenario
def test_cancelling_an_entry_withdraws_its_grant(s):
    s.start("taker", s.lanes[0].take)
    yield sim.hold(1)
    s.lanes[0].cancel(s.lanes[0].put("x"))
    yield sim.hold(1)
    s.lanes[0].put("y")
    yield sim.hold(1)
    assert s.seen() == [(2, "taker", "y")]


@scenario
def test_a_condition_wakes_all_who_pass_at_a_signal_only(s):
    assert s.condition.signal() == 0
    for name, needed, priority in [("b", 0, 0), ("d", 2, 5), ("c", 1, 0), ("a", 1, 1)]:
        s.start(name, s.condition.wait_for, lambda n=needed: s.state >= n, priority=priority)
        yield sim.hold(1)
    s.state = 1
    assert (s.seen(), s.condition.signal(), s.condition.signal()) == ([], 3, 0)
    s.state = -1
    yield sim.hold(1)
    assert s.seen() == [(4, name, 0) for name in "abc"]
