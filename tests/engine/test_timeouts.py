"""`timeout=` on every call that waits."""

from math import inf, nan

import pytest
from stage import WAITS, each, empty_handed, hog, scenario

import cimba.sim as sim
from cimba.sim import TIMEOUT


def timed_out(wait):
    return empty_handed(wait, TIMEOUT) or TIMEOUT


@each("wait", *WAITS)
@scenario
def test_a_wait_times_out(s, wait):
    yield from hog(s)
    s.alarm.schedule(0, "others ran")
    assert ((yield WAITS[wait](s, timeout=0)), s.seen()) == (timed_out(wait), [])
    timer = sim.timer_add(sim.current(), 5)
    assert ((yield WAITS[wait](s, timeout=2)), sim.now()) == (timed_out(wait), 2)
    assert timer.cancel() == 1
    s.seen()
    s.start("patient", WAITS[wait], s, timeout=inf)
    assert ((yield sim.hold(1000)), s.seen()) == (sim.SUCCESS, [])


@each("wait", *WAITS)
@each("timeout", -1, nan, "soon")
@scenario
def test_a_bad_timeout(s, wait, timeout):
    with pytest.raises((ValueError, TypeError), match="timeout"):
        WAITS[wait](s, timeout=timeout)


@scenario
def test_a_zero_timeout_takes_what_is_there(s):
    s.start("weak", s.pool.acquire, 3, priority=-1)
    yield sim.hold(1)
    for verb in (s.queue.put, s.queue.get, s.resource.acquire, s.pool.acquire):
        assert (yield verb(timeout=0)) == sim.SUCCESS
    assert (yield s.shelf.put("x", timeout=0)) == sim.SUCCESS
    assert (yield s.shelf.take(timeout=0)) == "x"
    assert ((yield s.pool.preempt(5, timeout=0)), s.pool.in_use()) == (TIMEOUT, 4)
    assert ((yield s.pool.preempt(4, timeout=0)), s.pool.held()) == (sim.SUCCESS, 5)


@each("timeout", 0, 1)
@scenario
def test_a_partial_transfer_is_undone(s, timeout):
    yield s.tank.put(3)
    yield s.pool.acquire(2)
    for verb in (s.tank.get, s.tank.put, s.pool.acquire):
        assert (yield verb(4, timeout=timeout)) == TIMEOUT
        assert (s.tank.level(), s.tank.moved(), s.pool.in_use()) == (3, 0, 2)


@scenario
def test_what_others_took_of_a_timed_out_put_stays_moved(s):
    s.start("getter", s.tank.get, 3)
    assert ((yield s.tank.put(9, timeout=1)), s.tank.moved(), s.tank.level()) == (TIMEOUT, 3, 0)


TIES = {  # the call, how to supply it, and how much is left over
    "Queue.get": (lambda s: s.queue.put(), lambda s: s.queue.level()),
    "Queue.put": (lambda s: s.tank.get(), lambda s: s.tank.space()),
    "Resource.acquire": (lambda s: s.resource.release(), lambda s: s.resource.available()),
    "Resource.preempt": (lambda s: s.resource.release(), lambda s: s.resource.available()),
    "Pool.acquire": (lambda s: s.pool.release(2), lambda s: s.pool.available() / 2),
    "Pool.preempt": (lambda s: s.pool.release(2), lambda s: s.pool.available() / 2),
    "Store.put": (lambda s: s.shelf.take(), lambda s: s.shelf.space()),
    "Store.get": (lambda s: s.store.put("x"), lambda s: s.store.length()),
    "Store.take": (lambda s: s.store.put("x"), lambda s: s.store.length()),
    "PQueue.take": (lambda s: s.lanes[0].put("x"), lambda s: s.lanes[0].length()),
}


@each("wait", *TIES)
@each("supplied_at, priority", (1, 0), (2, 1), (2, 0), (2, -1))
@each("rival", False, True)
@scenario
def test_a_tie_has_one_outcome_and_loses_nothing(s, wait, supplied_at, priority, rival):
    supply, left_over = TIES[wait]
    s.resource.acquire(), s.pool.acquire(5), s.tank.put(4), s.shelf.put(1), s.shelf.put(2)
    s.start("timed", WAITS[wait], s, timeout=2)
    if rival:
        s.start("rival", WAITS[wait], s)
    yield sim.hold(0.5)
    sim.set_priority(sim.current(), priority)
    if priority < 0:  # or a waiting preemptor would rob us
        sim.set_priority(sim.current(), 0)
        yield s.alarm.schedule_at(supplied_at, "tick", priority).wait_event()
    else:
        yield sim.hold(supplied_at - 0.5)
    supply(s)
    yield sim.hold(9)
    notes = [note for note in s.seen() if note[1] != "tick"]
    (result,) = [note[2] for note in notes if note[1] == "timed"]
    # A grant made at the deadline is a younger calendar entry than the deadline.
    missed = result == timed_out(wait)
    assert missed == (supplied_at == 2)
    assert (len(notes) - 1, left_over(s)) == (missed and rival, missed and not rival)


@each("priority, result", (1, sim.SUCCESS), (-1, TIMEOUT))
@scenario
def test_ties_with_conditions_and_events_follow_the_calendar(s, priority, result):
    signal = s.callback.schedule(2, lambda: s.note(s.condition.signal()), priority)
    s.start("a", s.condition.wait_for, lambda: True, timeout=2)
    s.start("b", signal.wait_event, timeout=2)
    yield sim.hold(9)
    assert set(s.seen()) == {(2, "a", result), (2, "b", result), (2, result == sim.SUCCESS)}
