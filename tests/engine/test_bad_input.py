"""Bad arguments and misplaced calls fail the trial, at the user's line."""

from math import nan

import numpy as np
import pytest
from stage import WAITS, blamed, each, fails, hog, marked, play

import cimba.sim as sim


def assert_blames(traceback, culprit, words):
    assert blamed(traceback) == marked(culprit), traceback
    assert words in traceback.rpartition("Error: ")[2]


@each("delay", -1, -1e-300, nan, "1", None, [1], 1j)
@each(
    "call",
    lambda s, delay: sim.hold(delay),
    lambda s, delay: sim.timer_add(sim.current(), delay, 1),
    lambda s, delay: sim.timer_set(sim.current(), delay, 1),
    lambda s, delay: s.alarm.schedule(delay),
    lambda s, delay: s.alarm.schedule_at(delay),
    lambda s, delay: s.alarm.schedule(1).reschedule(delay),
)
def test_a_bad_time(call, delay):
    assert_blames(fails(lambda s: call(s, delay)), call, repr(delay))


@each("amount", -1, -1.5, nan, float("inf"), "1", None, 2**63)
@each(
    "call",
    lambda s, amount: s.queue.put(amount),
    lambda s, amount: s.queue.get(amount),
    lambda s, amount: s.pool.acquire(amount),
    lambda s, amount: s.pool.preempt(amount),
    lambda s, amount: s.pool.release(amount),
)
def test_a_bad_amount(call, amount):
    assert_blames(fails(lambda s: call(s, amount)), call, "amount")


@each("amount", 1.5, np.float64(1.5), np.float32(0.5), np.float64("inf"), np.float32("nan"))
def test_a_fraction_of_a_pool(amount):
    assert "whole number" in fails(lambda s: s.pool.acquire(amount))


@each("amount", np.uint64(2**63), np.float64(2**63), np.float32(-1e30))
def test_a_numpy_amount_beyond_64_bits(amount):
    assert "amount" in fails(lambda s: s.queue.put(amount))


@each("amount", np.int8(3), np.uint64(3), np.float16(3), np.float64(2**62))
def test_a_whole_numpy_scalar_is_an_amount(amount):
    def script(s):
        yield s.queue.put(amount)
        s.note(s.queue.level())

    assert play(script) == [(0, int(amount))]


@each("number", nan, "1", 2**63, (), (1, "a"), (1, nan), [1, 2])
@each(
    "call",
    lambda s, number: sim.set_priority(sim.current(), number),
    lambda s, number: sim.interrupt(sim.current(), 1, number),
    lambda s, number: s.alarm.schedule(1, priority=number),
    lambda s, number: s.lanes[0].put("x", number),
    lambda s, number: s.pool.acquire(priority=number),
    lambda s, number: sim.acquire_all([s.pool], priority=number),
)
def test_a_bad_priority(call, number):
    assert_blames(fails(lambda s: call(s, number)), call, repr(number))


@each("number", 1.5, nan, "1", 2**63)
@each(
    "call",
    lambda s, number: sim.resume(sim.current(), number),
    lambda s, number: sim.timer_add(sim.current(), 1, number),
)
def test_a_bad_signal(call, number):
    assert_blames(fails(lambda s: call(s, number)), call, repr(number))


@each(
    "call, words",
    (lambda s: s.resource.release(), "holds 0"),
    (lambda s: s.pool.release(1), "holds 0"),
    (lambda s: (s.pool.acquire(2), s.pool.release(3)), "holds 2"),
    (lambda s: (s.resource.acquire(), s.resource.acquire()), "already holds"),
    (lambda s: (s.resource.acquire(), s.resource.preempt()), "already holds"),
    (lambda s: s.pool.acquire(6), "capacity of 5"),
    (lambda s: s.pool.preempt(6, timeout=0), "capacity of 5"),
    (lambda s: sim.wait_process(sim.current()), "itself"),
    (lambda s: s.condition.wait_for(True), "function"),
    (lambda s: s.store.take(where=3), "function"),
    (lambda s: s.samples.add(nan), "NaN"),
    (lambda s: s.samples.add("1"), "number"),
    (lambda s: sim.spawn(hog), "generator"),
    (lambda s: sim.spawn(None), "whole argument"),
    (lambda s: sim.stop(0), "handle"),
    (lambda s: sim.resume(None, 1), "handle"),
    (lambda s: sim.status(12345), "handle"),
    (lambda s: sim.interrupt(s.alarm.schedule(1), 1), "handle"),
    (lambda s: sim.wait_event(sim.current()), "handle"),
    (lambda s: sim.wait_event(-(2**70)), "handle"),
    (lambda s: sim.timer_cancel(sim.current(), s.alarm.schedule(1)), "not a timer"),
    (lambda s: s.lanes[0].cancel(s.alarm.schedule(1)), "handle"),
    (lambda s: s.lanes[0].position(s.lanes[1].put("x")), "lanes"),
    (lambda s: ((handle := s.alarm.schedule(1)).cancel(), handle.time()), "stale"),
)
def test_a_broken_rule(call, words):
    assert_blames(fails(call), call, words)


def test_a_call_in_a_with_statement_as_in_simpy():
    def script(s):
        with s.pool.acquire():  # here
            yield sim.hold(1)

    assert_blames(fails(script), script, "`with pool:`")


def test_releasing_after_preemption():
    def script(s):
        yield s.resource.acquire()
        s.start("thief", s.resource.preempt, priority=1)
        yield sim.hold(1)
        s.resource.release()  # here

    assert_blames(fails(script), script, "holds 0")


BLOCKING = WAITS | {
    "hold": lambda s: sim.hold(0),
    "suspend": lambda s: sim.suspend(),
}


@each("wait", *BLOCKING)
@each("place", "callback", "predicate", "collector", "finally")
def test_waiting_where_nothing_can_wait(place, wait):
    call = BLOCKING[wait]

    def script(s):
        yield from hog(s)
        if place == "callback":
            s.callback.schedule(0, lambda: call(s))
        if place == "predicate":
            s.callback.schedule(1, s.condition.signal)
        try:
            yield s.condition.wait_for(lambda: call(s))
        finally:
            if place == "finally":
                yield call(s)

    traceback = fails(script, call if place == "collector" else None)
    assert "SimulationError" in traceback
    assert blamed(traceback) == marked(call)


@each(
    "call",
    sim.now,
    sim.current,
    sim.suspend,
    sim.end_trial,
    sim.clear_events,
    sim.event_count,
    sim.current_event,
    lambda: sim.hold(1),
    lambda: sim.stop(1),
    lambda: sim.resume(1, 1),
    lambda: sim.timer_add(1, 1, 1),
    lambda: sim.wait_event(1),
    lambda: sim.spawn(x for x in ()),
)
def test_a_verb_outside_a_trial(call):
    with pytest.raises(sim.SimulationError, match="no trial is running"):
        call()
