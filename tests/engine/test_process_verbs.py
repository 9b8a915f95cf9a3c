"""Holds, notices, timers, stops, joins, spawning and Structs."""

import numpy as np
import pytest
from harness import run
from stage import WAITS, each, empty_handed, hog, scenario

import cimba.sim as sim


class Visitor(sim.Struct):
    rides: int
    patience: float


def listener(s, verb, *arguments):
    while True:
        s.note((yield verb(*arguments)))


def test_signal_values():
    names = "SUCCESS", "PREEMPTED", "INTERRUPTED", "STOPPED", "CANCELLED", "TIMEOUT"
    assert [getattr(sim, name) for name in names] == [0, -1, -2, -3, -4, -5]


@each("carry", int, np.int64, lambda handle: np.array([handle], dtype=np.int64)[0])
@scenario
def test_handles_survive_as_integers(s, carry):
    process = carry(s.start("p", sim.suspend))
    timer, event = carry(sim.timer_add(process, 5)), carry(s.alarm.schedule(2, "event"))
    entry = carry(s.lanes[0].put("x"))
    assert len({0, process, timer, event, entry}) == 5
    yield sim.hold(1)
    assert sim.timer_cancel(process, timer) == s.lanes[0].position(entry) == 1
    sim.resume(process, 7)
    assert (yield sim.wait_event(event)) == sim.SUCCESS
    assert s.seen() == [(1, "p", 7), (2, "event")]
    assert (sim.stop(process), sim.status(process), sim.stop(process)) == (0, 2, sim.STOPPED)


NOTICES = sim.resume, sim.interrupt, lambda process, signal: sim.timer_add(process, 0, signal)


@each("notify", *NOTICES)
@each("wait", *WAITS)
@scenario
def test_a_notice_ends_any_wait_unless_its_signal_is_zero(s, wait, notify):
    yield from hog(s)
    process = s.start("p", WAITS[wait], s, timeout=3)
    for signal in (0, 7):
        yield sim.hold(1)
        notify(process, signal)
    yield sim.hold(9)
    assert s.seen() == [(2, "p", empty_handed(wait, 7))]


@each("notify", *NOTICES)
@each("signal", 0, 7)
@each("wait", sim.suspend, lambda: sim.hold(5))
@scenario
def test_a_notice_ends_a_hold_or_suspend_and_leaves_no_wake_up(s, wait, signal, notify):
    process = s.start("p", wait)
    yield sim.hold(1)
    notify(process, signal)
    yield sim.hold(9)
    assert s.seen() == [(1, "p", signal)]


@each("notify, later", (sim.resume, [(2, 8), (3, 9)]), (sim.interrupt, []))
@scenario
def test_only_an_interrupt_cancels_timers(s, notify, later):
    process = sim.spawn(listener(s, sim.suspend))
    sim.timer_add(process, 2, 8)
    sim.timer_add(process, 3, 9)
    yield sim.hold(1)
    notify(process, 7)
    yield sim.hold(9)
    assert s.seen() == [(1, 7), *later]


@scenario
def test_timers(s):
    me = sim.current()
    yield sim.hold(10)
    first, second = sim.timer_add(me, 1, 1), sim.timer_add(me, 3, 2)
    assert (sim.timer_cancel(me, first), sim.timer_cancel(me, first)) == (1, 0)
    assert (yield sim.hold(2)) == sim.SUCCESS
    assert ((yield sim.hold(2)), sim.now(), sim.timer_cancel(me, second)) == (2, 13, 0)
    sim.timer_add(me, 1, 3)
    sim.timer_set(me, 2, 4)
    assert ((yield sim.suspend()), sim.now()) == (4, 15)


@each("clear", sim.timers_clear, lambda process: sim.timer_set(process, 50, 1))
@scenario
def test_clearing_timers_spares_holds_and_timeouts(s, clear):
    processes = s.start("a", sim.hold, 3), s.start("b", s.queue.get, timeout=4)
    yield sim.hold(1)
    for process in processes:
        sim.timer_add(process, 1, 7)
        clear(process)
    yield sim.hold(9)
    assert s.seen() == [(3, "a", 0), (4, "b", sim.TIMEOUT)]


@each("notify", *NOTICES)
@scenario
def test_a_notice_is_dropped_before_the_start_and_after_the_end(s, notify):
    process = s.start("p", sim.hold, 1, keep=0, priority=-1)
    sim.set_priority(process, 0)
    notify(process, 7)
    yield sim.hold(2)
    notify(process, 7)
    yield sim.hold(2)
    assert s.seen() == [(1, "p", 0)]


@scenario
def test_each_notice_ends_one_call(s):
    def victim():
        yield s.resource.acquire()
        yield from listener(s, sim.hold, 5)

    process = sim.spawn(victim(), priority=-1)
    yield sim.hold(1)
    yield s.resource.preempt()
    sim.resume(process, 7)
    sim.interrupt(process, 8)
    sim.interrupt(process, 9)
    yield sim.hold(1)
    assert s.seen() == [(1, 8), (1, 9), (1, sim.PREEMPTED), (1, 7)]


@each("priority, results", (1, [(1, 7)]), (0, [(1, 0), (1, 7)]))
@scenario
def test_a_notice_at_the_end_of_a_hold(s, priority, results):
    process = sim.spawn(listener(s, sim.hold, 1))
    yield sim.hold(1)
    sim.interrupt(process, 7, priority)
    yield sim.hold(0.5)
    assert s.seen() == results


@scenario
def test_an_overtaken_grant_passes_to_the_next_in_line(s):
    first, _ = s.start("a", s.store.get), s.start("b", s.store.get)
    yield sim.hold(1)
    yield s.store.put("x")
    sim.interrupt(first, 7, priority=1)
    yield sim.hold(1)
    assert s.seen() == [(1, "a", (7, None)), (1, "b", (0, "x"))]


@each("signal", sim.SUCCESS, sim.STOPPED)
@scenario
def test_ending_frees_everything_and_wakes_joiners_in_order(s, signal):
    def holder():
        yield s.resource.acquire()
        yield s.pool.acquire(3)
        s.state = sim.timer_add(sim.current(), 50)
        _ = yield s.queue.get(timeout=4)

    process = sim.spawn(holder())
    assert sim.status(process) == 0
    for name, priority in [("b", 0), ("c", 0), ("a", 1)]:
        s.start(name, sim.wait_process, process, priority=priority, keep=0)
        yield sim.hold(1)
    assert sim.status(process) == 1
    if signal:
        assert sim.stop(process) == sim.SUCCESS
        assert sim.status(process) == 2
    yield sim.hold(2)
    assert [note[1:] for note in s.seen()] == [(name, signal) for name in "abc"]
    assert s.resource.in_use() == s.pool.in_use() == sim.event_count() == 0
    assert (yield sim.wait_process(process)) == sim.SUCCESS
    assert sim.stop(process) == sim.STOPPED
    yield s.queue.put(1)
    assert (yield s.queue.get(timeout=0)) == sim.SUCCESS


@each("stops_itself", False, True)
@scenario
def test_stop_runs_finally_blocks_as_the_target(s, stops_itself):
    def inner():
        try:
            yield s.pool.acquire(2)
            yield sim.stop(sim.current()) if stops_itself else sim.suspend()
            s.note("survived")
        finally:
            s.note("inner", sim.current())
            s.pool.release(2)

    def outer():
        try:
            yield from inner()
            s.note("survived")
        finally:
            yield s.store.put("returned")
            s.note("outer", sim.current())

    me, process = sim.current(), sim.spawn(outer())
    yield sim.hold(0)
    assert sim.stop(process) == (sim.STOPPED if stops_itself else sim.SUCCESS)
    assert s.seen() == [(0, "inner", process), (0, "outer", process)]
    assert (sim.current(), s.store.length()) == (me, 1)


@scenario
def test_stopping_a_process_that_has_not_started(s):
    process = s.start("p", sim.hold, 0)
    assert (sim.stop(process), sim.status(process)) == (sim.SUCCESS, 2)
    yield sim.hold(1)
    assert s.seen() == []


@scenario
def test_processes_that_stop_each_other(s):
    def duelist(me, delay):
        try:
            yield sim.hold(delay)
            sim.stop(pair[1 - me])
            s.note("survived")
        finally:
            s.note(me)
            sim.stop(pair[1 - me])

    pair = [sim.spawn(duelist(0, 1)), sim.spawn(duelist(1, 2))]
    yield sim.hold(5)
    assert (s.seen(), [sim.status(process) for process in pair]) == ([(1, 1), (1, 0)], [2, 2])


@scenario
def test_spawned_bodies_start_by_priority_once_the_caller_waits(s):
    def child(name):
        s.note(name)
        yield sim.hold(1)

    sim.spawn(child("c"), priority=-1)
    sim.spawn(child("b"))
    sim.spawn(child("a"), 1)
    assert s.seen() == []
    yield sim.hold(0)
    assert s.seen() == [(0, "a"), (0, "b")]


def test_spawning_a_declared_process_with_a_struct():
    seen = []

    class Park(sim.Model):
        @sim.process(spawnable=True)
        def visitor(self, me: Visitor):
            seen.append((me.rides, me.patience, sim.priority(sim.current())))
            yield sim.hold(1)
            me.rides += 1

        @sim.process
        def gate(self):
            first = int(sim.spawn(self.visitor, self))
            Visitor(sim.spawn(self.visitor, self, priority=3)).patience = 2.5
            yield sim.wait_process(first)
            seen.append(Visitor(first).rides)
            sim.despawn(first)
            sim.despawn(first)
            with pytest.raises(sim.SimulationError, match="stale"):
                Visitor(first)

    run(Park)
    assert seen == [(0, 2.5, 3), (0, 0, 0), 1]


@scenario
def test_despawn_stops_a_live_process(s):
    process = s.start("p", s.resource.acquire)
    yield sim.hold(1)
    sim.despawn(process)
    assert (sim.status(process), s.resource.available()) == (2, 1)
