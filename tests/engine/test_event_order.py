"""The order of the calendar, and scheduled events."""

import pytest
from harness import run
from stage import each, play, scenario

import cimba.sim as sim


@scenario
def test_entries_run_by_time_then_priority_then_creation(s):
    for time, priority, name in [(2, 9, "e"), (1, 0, "b"), (1, -1, "d"), (1, 0, "c"), (1, 1, "a")]:
        s.alarm.schedule(time, name, priority)
    yield sim.hold(3)
    assert s.seen() == [(1, "a"), (1, "b"), (1, "c"), (1, "d"), (2, "e")]


@scenario
def test_moved_entries_keep_their_creation_rank(s):
    first, second = s.alarm.schedule(9, "a"), s.alarm.schedule(2, "b", 7)
    s.alarm.schedule(2, "c")
    yield sim.hold(1)
    assert (second.reprioritize(0), first.reschedule(2)) == (1, 1)
    assert (first.time(), second.priority()) == (2, 0)
    yield sim.hold(9)
    assert s.seen() == [(2, "a"), (2, "b"), (2, "c")]


@scenario
def test_a_call_that_need_not_wait_keeps_control(s):
    s.start("getter", s.queue.get, priority=9)
    yield sim.hold(1)
    yield s.queue.put(1)
    yield s.resource.acquire()
    yield s.store.put("x")
    yield s.store.take()
    assert s.seen() == []
    yield sim.hold(0)
    assert s.seen() == [(1, "getter", 0)]


WAKE_UPS = {  # the call, and what ends it at time 1
    "hold": (lambda s: sim.hold(1), lambda s, p: None),
    "timer": (lambda s: sim.suspend(), lambda s, p: sim.timer_add(p, 0, 7)),
    "resume": (lambda s: sim.suspend(), lambda s, p: sim.resume(p, 7)),
    "grant": (lambda s: s.queue.get(), lambda s, p: s.queue.put()),
    "item": (lambda s: s.store.take(), lambda s, p: s.store.put(1)),
    "timeout": (lambda s: s.queue.get(timeout=1), lambda s, p: None),
    "condition": (lambda s: s.condition.wait_for(lambda: 1), lambda s, p: s.condition.signal()),
    "join": (lambda s: sim.wait_process(s.state), lambda s, p: sim.stop(s.state)),
    "preemption": (lambda s: s.resource.acquire(), lambda s, p: s.resource.preempt()),
}


@each("kind", *WAKE_UPS)
@scenario
def test_a_wake_up_has_the_priority_of_the_woken_process(s, kind):
    wait, wake = WAKE_UPS[kind]
    sim.set_priority(sim.current(), 100)
    s.state = s.start("other", sim.suspend)
    s.alarm.schedule(1, "after", 4)
    process = s.start("woken", wait, s, priority=5)
    yield sim.hold(1)
    s.seen()
    wake(s, process)
    s.alarm.schedule(0, "before", 6)
    yield sim.hold(1)
    assert [note[1] for note in s.seen()] == ["before", "woken", "after"]


@each("priority, order", (0, ["event", "p"]), (2, ["p", "event"]))
@scenario
def test_an_interrupt_has_the_priority_of_its_argument(s, priority, order):
    process = s.start("p", sim.suspend, priority=50)
    yield sim.hold(1)
    s.alarm.schedule(0, "event", 1)
    sim.interrupt(process, 7, priority)
    yield sim.hold(1)
    assert [note[1] for note in s.seen()] == order


@each("wait", lambda: sim.hold(2), lambda: (sim.timer_add(sim.current(), 2), sim.suspend())[1])
@scenario
def test_set_priority_reranks_holds_and_timers(s, wait):
    a, _, c = (s.start(name, wait) for name in "abc")
    yield sim.hold(1)
    sim.set_priority(c, 1)
    sim.set_priority(a, -1)
    assert sim.priority(c) == 1
    yield sim.hold(2)
    assert [note[1] for note in s.seen()] == ["c", "b", "a"]


@scenario
def test_a_process_lends_its_priority_to_no_event_item_or_child(s):
    s.alarm.schedule(1, "a")
    s.lanes[0].put("a")
    sim.set_priority(sim.current(), 9)
    assert s.alarm.schedule(1, "b").priority() == 0
    assert s.lanes[0].position(s.lanes[0].put("b")) == 2
    assert sim.priority(s.start("child", sim.suspend)) == 0


def test_static_processes_start_by_priority_definition_and_copy():
    order = []

    class Model(sim.Model):
        @sim.process(copies=2)
        def zebra(self, copy):
            order.append(copy)
            yield sim.hold(1)

        @sim.process
        def ant(self):
            order.append("ant")
            yield sim.hold(1)

        @sim.process(priority=1)
        def urgent(self):
            order.append("urgent")
            yield sim.hold(1)

    run(Model)
    assert order == ["urgent", 0, 1, "ant"]


@scenario
def test_ways_to_schedule(s):
    yield sim.hold(10)
    s.alarm.schedule(1)
    s.alarm.schedule_at(12, data="at")
    sim.schedule(s.alarm, s, 3, "function")
    sim.schedule_at(s.alarm, s, 13, "function at", priority=1)
    s.alarm.schedule_at(10, "now")
    yield sim.hold(5)
    assert s.seen() == [(10, "now"), (11, 0), (12, "at"), (13, "function at"), (13, "function")]


@each("cancelled", False, True)
@scenario
def test_a_handle_that_is_not_pending_does_nothing(s, cancelled):
    handle = s.alarm.schedule(1)
    assert handle.scheduled() == 1
    if cancelled:
        assert handle.cancel() == 1
    yield sim.hold(2)
    assert s.seen() == ([] if cancelled else [(1, 0)])
    newer = s.alarm.schedule(1)
    assert handle.scheduled() == handle.cancel() == handle.reschedule(9) == 0
    assert handle.reprioritize(1) == 0
    assert (yield handle.wait_event()) == (yield sim.wait_event(int(handle))) == sim.CANCELLED
    assert (sim.now(), newer.time(), newer.priority()) == (2, 3, 0)
    for query in (handle.time, handle.priority):
        with pytest.raises(sim.SimulationError, match="stale"):
            query()


@each("signal", sim.SUCCESS, sim.CANCELLED)
@scenario
def test_event_waiters_wake_by_priority_then_arrival(s, signal):
    handle = s.alarm.schedule(2, "fired", -9)
    for name, priority in [("b", 0), ("c", 0), ("a", 1)]:
        s.start(name, handle.wait_event, priority=priority)
        yield sim.hold(0.5)
    if signal:
        handle.cancel()
    yield sim.hold(1)
    woken = [(name, signal) for name in "abc"]
    assert [note[1:] for note in s.seen()] == (woken if signal else [("fired",), *woken])


@scenario
def test_wait_event_follows_a_rescheduled_event_and_accepts_timers(s):
    handle = s.alarm.schedule(2)
    s.callback.schedule(1, lambda: handle.reschedule(5))
    assert ((yield handle.wait_event()), sim.now()) == (sim.SUCCESS, 5)
    other = s.start("other", sim.suspend)
    assert ((yield sim.wait_event(sim.timer_add(other, 1))), sim.now()) == (sim.SUCCESS, 6)
    s.callback.schedule(1, lambda: sim.stop(other))
    assert ((yield sim.wait_event(sim.timer_add(other, 5))), sim.now()) == (sim.CANCELLED, 7)


@scenario
def test_inside_a_callback(s):
    def look():
        s.note(sim.current(), sim.current_event() == handle, handle.scheduled(), sim.event_count())

    assert sim.event_count() == 0
    handle = s.callback.schedule(1, look)
    s.alarm.schedule(5).cancel()
    assert sim.event_count() == 1
    yield sim.hold(2)
    assert s.seen() == [(1, 0, True, 0, 1)]


def test_current_is_zero_in_predicates_and_collectors():
    def script(s):
        s.start("waiter", s.condition.wait_for, lambda: s.note(sim.current()))
        yield sim.hold(1)
        s.condition.signal()

    assert play(script, lambda s: s.note(sim.current())) == [(1, 0), (1, 0)]


def test_declared_events_predicates_and_processes():
    class Shop(sim.Model):
        closing: sim.Event
        is_closed: sim.Predicate
        clerks: sim.Processes
        door: sim.Condition
        closed: sim.State
        sales: sim.State
        left_at: sim.Output

        @sim.event(field="closing")
        def close(self):
            self.closed = 1
            sim.stop(self.clerks[0], 0)
            self.door.signal()

        @sim.predicate(field="is_closed")
        def has_closed(self):
            return self.closed == 1

        @sim.process(field="clerks", copies=2)
        def clerk(self):
            while True:
                yield sim.hold(1)
                self.sales += 1

        @sim.process
        def owner(self):
            self.closing.schedule(3.5)
            yield self.door.wait_for(self.is_closed)
            self.left_at = sim.now()

    experiment = run(Shop, duration=10)
    assert (experiment["sales"][0], experiment["left_at"][0]) == (3 + 9, 3.5)
