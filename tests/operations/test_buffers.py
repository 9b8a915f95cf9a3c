"""Capacities of zero, items found by value, and buffers that jam."""

import random
from dataclasses import dataclass

from harness import SCALE
from stage import each, fails, play, scenario

import cimba.sim as sim


@scenario
def test_requests_at_a_pool_of_zero_wait(s):
    pool = sim.Pool(0)
    s.start("waits", pool.acquire, 2)
    assert (yield pool.work(1, timeout=3)) == sim.TIMEOUT
    pool.set_capacity(2)
    yield sim.hold(1)
    assert s.seen() == [(3, "waits", sim.SUCCESS)]


@scenario
def test_a_store_of_zero_hands_items_over(s):
    store = sim.Store(0)
    assert (yield store.put("nobody", timeout=0)) == sim.TIMEOUT
    s.start("even", store.get, where=lambda item: item % 2 == 0)
    s.start("put 1", store.put, 1)
    s.start("put 3", store.put, 3)
    yield sim.hold(1)
    assert (yield store.put(2, timeout=0)) == sim.SUCCESS
    assert ((yield store.take(3, timeout=0)), (yield store.take(timeout=0))) == (3, 1)
    yield sim.hold(1)
    assert s.seen() == [(1, "even", (0, 2)), (1, "put 3", 0), (1, "put 1", 0)]
    assert store.history().max() == 0 and store.put_line.waits().served == 3


@each("seed", *range(4 * SCALE))
@each("kind", sim.Store, sim.Queue)
@scenario
def test_nothing_is_lost_or_doubled_in_a_handover(s, kind, seed):
    rng, buffer, net, movers = random.Random(seed), kind(0), [], []

    def mover(sign, amount, timeout):
        yield s.pool.acquire(s.pool.available() > 0)
        if sign > 0:
            signal = yield buffer.put(amount, timeout=timeout)
        elif kind is sim.Queue:
            signal = yield buffer.get(amount, timeout=timeout)
        else:
            signal, amount = yield buffer.get(timeout=timeout)
        moved = buffer.moved() if kind is sim.Queue else 0
        net.append(sign * (amount if signal == sim.SUCCESS else moved))
        s.pool.held()

    sim.set_priority(sim.current(), -1)
    for _ in range(300):
        body = mover(rng.choice((1, -1)), rng.randint(1, 4), rng.choice((0, 1, 2, 5)))
        movers.append(sim.spawn(body))
        yield sim.hold(rng.randint(0, 1))
        assert not (buffer.put_line.length() and buffer.get_line.length())
        buffer.set_capacity(seed % 2 * rng.randint(0, 1))
        if rng.random() < 0.3:
            sim.interrupt(rng.choice(movers[-3:]), priority=9)
            s.pool.fail()
            s.pool.repair()
    yield sim.hold(9)
    assert sum(net) == (buffer.level() if kind is sim.Queue else sum(buffer))
    assert sum(map(abs, net)) > 100 and buffer.history().max() == seed % 2


@scenario
def test_a_transfer_takes_what_is_left_and_is_handed_the_rest(s):
    s.start("getter", s.tank.get, 6)
    yield sim.hold(1)
    yield s.tank.put(4)
    s.tank.set_capacity(0)
    s.start("putter", s.tank.put, 2, priority=1)
    yield sim.hold(1)
    assert sorted(s.seen()) == [(1, "getter", 0), (1, "putter", 0)] and sim.event_count() == 2


@each("call", "take", "get", "position")
def test_a_function_is_not_taken_for_an_item(call):
    def script(s):
        yield getattr(s.store, call)(lambda item: True)

    assert "take(where=function)" in fails(script)


@scenario
def test_stocks_iterate_in_the_order_of_taking(s):
    for item, priority in zip("abcd", (0, 2, 0, 2), strict=True):
        yield s.store.put(item)
        s.lanes[0].put(item, priority)
    yield s.store.take("b")
    assert (list(s.store), list(s.lanes[0])) == (list("acd"), list("bdac"))
    assert "c" in s.store and s.store.position("d") == 3


@dataclass
class Equal:
    """It equals a number, and has no hash."""

    number: int

    def __eq__(self, other):
        return self.number == other


@each("seed", *range(6 * SCALE))
@each("is_ranked", False, True)
@scenario
def test_long_stocks_and_lines_against_lists(s, is_ranked, seed):
    rng, stock = random.Random(seed), s.lanes[0] if is_ranked else s.store
    items, takers, entries, longest = [], [], {}, 0
    forms = (int, float, lambda n: (n, "x"), *[Equal] * (seed % 3 == 0))

    for step in range(700):
        value, luck = rng.choice(forms)(rng.randrange(25)), rng.random()
        if luck < 0.45:
            priority = rng.randrange(3) * is_ranked
            items.append([-priority, step, value])
            entries[step] = yield stock.put(value, priority) if is_ranked else stock.put(value)
        elif luck < 0.9:
            priority = rng.randrange(3)
            handle = s.start(step, stock.take, value, priority=priority, keep=0)
            takers.append([-priority, step, value, handle])
        elif luck < 0.93 and takers:
            sim.stop(takers.pop(rng.randrange(len(takers)))[3])
        elif luck < 0.96 and takers:
            taker = rng.choice(takers)
            taker[0] = -rng.randrange(3)
            sim.set_priority(taker[3], -taker[0])
        elif is_ranked and items:
            item = rng.choice(items)
            item[0] = -rng.randrange(3)
            stock.reprioritize(entries[item[1]], -item[0])
        yield sim.hold(1)
        items.sort()
        pairs = [(t, i) for t in sorted(takers) for i in items if i[2] == t[2]][:1]
        assert [note[1:] for note in s.seen()] == [(t[1], i[2]) for t, i in pairs]
        for taker, item in pairs:
            takers.remove(taker)
            items.remove(item)
        assert list(map(repr, stock)) == [repr(item[2]) for item in items]
        longest = max(longest, min(len(items), len(takers)))
    assert longest > 20


@scenario
def test_a_burst_of_items_goes_to_a_long_line_in_order(s):
    for number in range(60):
        s.start(number, s.store.take, number % 7, keep=0)
    yield sim.hold(1)
    for number in reversed(range(60)):
        yield s.store.put(number % 7)
    yield sim.hold(1)
    assert s.seen() == [(1, number, number % 7) for number in range(60)]


@scenario
def test_where_is_asked_about_each_item_about_once(s):
    asked = []
    for number in range(30):
        s.start(number, s.store.take, where=lambda item, n=number: asked.append(n) or item == n)
    for number in [-1] * 30 + list(reversed(range(30))):
        yield sim.hold(1)
        yield s.store.put(number)
    yield sim.hold(1)
    assert len(s.seen()) == 30 and len(asked) < 3 * 30 * 30


@scenario
def test_recheck_asks_again(s):
    s.start("taker", s.store.take, where=lambda item: item <= s.state)
    yield s.store.put(3)
    yield sim.hold(1)
    s.state = 3
    s.store.recheck()
    yield sim.hold(1)
    assert s.seen() == [(1, "taker", 3)]


@each("then", "another item", "the timeout", "the end")
@each("is_ranked", False, True)
def test_a_change_of_mind_without_recheck_fails(then, is_ranked):
    def script(s):
        stock, timeout = s.lanes[0] if is_ranked else s.store, 5 if then == "the timeout" else None
        s.start("taker", stock.take, where=lambda item: item <= s.state, timeout=timeout)
        yield stock.put(3)
        yield sim.hold(1)
        s.state = 3
        if then == "another item":
            yield stock.put(0)

    assert "recheck()" in fails(script)


def station(source, target):
    while True:
        _ = yield source.get()
        yield sim.hold(1)
        yield target.put(1)


def feed(target):
    while True:
        yield target.put(1)


@each("kind", sim.Store, sim.Queue)
@each("capacity", 0, 1, 3)
def test_machines_blocked_on_each_other_are_deadlocked(kind, capacity):
    def script(s):
        a, b = kind(capacity, name="a"), kind(capacity, name="b")
        for body in feed(a), station(a, b), station(b, a):
            sim.spawn(body)
        yield sim.hold(0)

    report = fails(script, duration=100)
    assert "DeadlockError" in report
    assert "room in a, which station" in report and "room in b, which station" in report


def test_a_jam_through_a_resource_is_a_deadlock():
    def loader(s):
        yield s.resource.acquire()
        yield from feed(s.shelf)

    def script(s):
        sim.spawn(loader(s))
        yield s.shelf.take()
        yield s.resource.acquire()

    assert "waits for resource, held by loader" in fails(script)


@each("relief", "a process", "an event", "a cleared event")
def test_a_jam_that_something_may_clear_is_no_deadlock(relief):
    def script(s):
        for body in feed(s.shelf), station(s.shelf, s.shelf):
            sim.spawn(body)
        if relief != "a process":
            s.callback.schedule(500, s.shelf.take)
        yield sim.hold(500 if relief == "a process" else 50)
        if relief == "a cleared event":
            sim.clear_events()

    def collect(s):
        s.note(s.shelf.put_line.length())

    assert play(script, collect, duration=100)[0][1] == 2


def test_a_line_that_backs_up_behind_its_finished_sink_is_no_deadlock():
    def script(s):
        sim.spawn(feed(s.shelf))
        sim.spawn(station(s.shelf, s.tank))
        yield s.tank.get(3)

    assert play(script, lambda s: s.note(s.tank.put_line.length()))[0][1] == 1
