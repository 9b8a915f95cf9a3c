"""Accidents give an exception or a right answer, and never a crash."""

import copy
import gc
import pickle
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from math import inf

import numpy as np
import pytest
from harness import run_script
from stage import WAITS, each, fails, hog, play, scenario

import cimba.sim as sim


@pytest.fixture(scope="module")
def relics():
    """The model and some handles of a trial that is over."""
    kept = []

    def script(s):
        yield from hog(s)
        kept.extend([s, sim.current(), s.alarm.schedule(9), s.lanes[0].put("x")])

    play(script, duration=1, seed=99)
    gc.collect()
    return kept


@each(
    "use",
    *(lambda old, *_, name=name: WAITS[name](old) for name in WAITS if name != "wait_process"),
    lambda old, *_: old.pool.release(1),
    lambda old, *_: old.condition.signal(),
    lambda old, *_: old.lanes[0].put("y"),
    lambda old, process, event, entry: old.lanes[0].position(entry),
    lambda old, process, event, entry: old.pool.held(process),
    lambda old, process, event, entry: sim.stop(process),
    lambda old, process, event, entry: event.cancel(),
    lambda old, process, event, entry: event.reschedule(5),
)
def test_the_objects_of_another_trial(relics, use):
    with pytest.raises(sim.SimulationError, match="no trial"):
        use(*relics)
    assert "another trial" in fails(lambda s: use(*relics))


@each("carry", int, lambda handle: handle)
@scenario
def test_the_handles_of_another_trial(s, relics, carry):
    _, process, event, entry = relics
    s.alarm.schedule(9), s.lanes[0].put("x")
    for verb, handle in [(sim.stop, process), (sim.wait_event, event), (s.lanes[0].cancel, entry)]:
        with pytest.raises(sim.SimulationError, match="trial"):
            verb(carry(handle))


@scenario
def test_entities_made_by_hand_work_and_outlive_their_names(s):
    yield sim.hold(2)
    pool = sim.Pool(2)
    yield pool.acquire(2)
    s.start("a", pool.acquire, 1)
    s.start("b", sim.Store().take, timeout=3)
    s.start("c", sim.Resource().acquire, keep=1)
    sim.PQueue().put("orphan")
    yield sim.hold(1)
    assert pool.mean_in_use() == 2
    pool.release(1)
    del pool
    gc.collect()
    yield sim.hold(9)
    assert s.seen() == [(2, "c", 0), (3, "a", 0), (5, "b", sim.TIMEOUT)]


ENTITIES = sim.Queue, sim.Resource, sim.Pool, sim.Store, sim.PQueue, sim.Condition


@each("kind", *ENTITIES)
def test_an_entity_made_outside_a_trial(kind):
    with pytest.raises(sim.SimulationError, match="no trial"):
        kind()


@each("kind", sim.Process, sim.EventHandle, sim.QueueEntry)
@scenario
def test_blank_handles_are_refused(s, kind):
    blank = kind.__new__(kind)
    assert kind.__name__ in repr(blank)
    for verb in (sim.stop, sim.status, sim.wait_event, s.pool.held, s.lanes[0].cancel):
        with pytest.raises(sim.SimulationError):
            verb(blank)


@each("clone", copy.copy, copy.deepcopy, pickle.dumps)
@scenario
def test_live_objects_cannot_be_cloned(s, clone):
    for thing in (s.queue, s.pool, s.store, s.lanes[0], s.condition, s.alarm, sim.current()):
        with pytest.raises(TypeError):
            clone(thing)


@each(
    "meddle",
    lambda s: s.condition.signal(),
    lambda s: s.store.put(1),
    lambda s: s.store.take(),
    lambda s: s.lanes[0].take(),
    lambda s: sim.stop(s.state),
    lambda s: sim.despawn(s.state),
    lambda s: sim.set_priority(s.state, 3),
    lambda s: sim.clear_events(),
)
@each("place", "condition", "store", "lane", "equality")
def test_a_predicate_may_not_change_lines_or_stores(place, meddle):
    def script(s):
        class Meddler:
            def __eq__(self, other):
                return meddle(s)

        s.store.put(1), s.lanes[0].put(1)
        s.state = s.start("waiter", s.condition.wait_for, lambda: meddle(s))
        yield sim.hold(1)
        if place == "condition":
            s.condition.signal()
        elif place == "equality":
            s.store.position(Meddler())
        else:
            yield (s.store if place == "store" else s.lanes[0]).take(where=lambda _: meddle(s))

    assert "a predicate may" in fails(script)


@scenario
def test_a_predicate_may_look_and_schedule(s):
    def curious():
        s.alarm.schedule(0, s.store.position("x"))
        return True

    yield s.store.put("x")
    s.callback.schedule(1, s.condition.signal)
    assert ((yield s.condition.wait_for(curious)), s.seen()) == (sim.SUCCESS, [(1, 1)])


@scenario
def test_a_callback_that_undoes_everything_around_it(s):
    def sweep():
        assert handle.cancel() == handle.reschedule(9) == 0
        sim.stop(watcher)
        sim.clear_events()
        s.store.put("x")

    handle = s.callback.schedule(1, sweep)
    watcher = s.start("watcher", handle.wait_event)
    assert ((yield s.store.take()), s.seen()) == ("x", [])


@scenario
def test_finalizers_that_use_the_engine(s):
    class Returnable:
        def __del__(self):
            s.store.put("returned")
            s.alarm.schedule(1e9)

    s.alarm.schedule(1, Returnable()).cancel()
    s.lanes[0].cancel(s.lanes[0].put(Returnable()))
    s.callback.schedule(1, lambda kept=Returnable(): None)  # noqa: B008
    yield sim.hold(2)
    assert s.store.length() == 3


@scenario
def test_swallowing_generator_exit_and_returning(s):
    def stubborn():
        yield s.resource.acquire()
        with suppress(GeneratorExit):
            yield sim.suspend()

    process = sim.spawn(stubborn())
    s.callback.schedule(1, lambda: sim.stop(process))
    assert ((yield sim.wait_process(process)), s.resource.in_use()) == (sim.STOPPED, 0)


@each("swallowed", GeneratorExit, BaseException)
def test_swallowing_generator_exit_in_a_loop(swallowed):
    rounds = []

    def script(s):
        while len(rounds) < 1000:  # stands for `while True`
            rounds.append(sim.now())
            with suppress(swallowed):
                yield sim.hold(1)

    assert "being stopped" in fails(script, duration=3)
    assert len(rounds) < 10


@each("error", GeneratorExit, StopIteration, SystemExit, MemoryError)
def test_unusual_exceptions_fail_the_trial(error):
    def script(s):
        yield sim.hold(1)
        raise error

    assert error.__name__ in fails(script)


def test_a_long_chain_of_stops():
    def link(previous):
        try:
            yield sim.suspend()
        finally:
            sim.stop(previous)

    def script(s):
        process = s.start("first", sim.suspend)
        for _ in range(20_000):
            process = sim.spawn(link(process))
        yield sim.hold(1)
        sim.stop(process)

    assert "RecursionError" in fails(script)


@each("delay", 2, np.float32(2), np.int64(2), Fraction(2), Decimal(2))
@scenario
def test_any_real_number_is_a_delay(s, delay):
    yield sim.hold(delay)
    yield s.queue.put(delay)
    assert (sim.now(), type(sim.now()), s.queue.level()) == (2, float, 2)


def test_infinite_times_never_come():
    def script(s):
        s.alarm.schedule(inf)
        sim.timer_add(sim.current(), inf)
        yield sim.hold(1e308)
        s.note("far")
        yield sim.hold(1e308)
        s.note("never")

    assert play(script, lambda s: s.note(s.queue.mean_level())) == [(1e308, "far"), (1e308, 0)]


def test_a_delay_too_large_for_a_float():
    assert "OverflowError" in fails(lambda s: sim.hold(10**400))


@scenario
def test_the_largest_amounts_and_priorities(s):
    most, pool = 2**63 - 1, sim.Pool()
    yield s.queue.put(most)
    assert ((yield s.queue.put(most, timeout=1)), s.queue.level()) == (sim.TIMEOUT, most)
    s.start("weakest", pool.acquire, most, priority=-most - 1)
    yield sim.hold(1)
    sim.set_priority(sim.current(), most)
    yield pool.preempt(most)
    assert ((yield pool.acquire(most, timeout=1)), pool.held()) == (sim.TIMEOUT, most)


FINALIZER_THAT_STOPS_A_WAITER = """
import cimba.sim as sim

class Model(sim.Model):
    condition: sim.Condition

    def waiter(self, make_predicate):
        yield self.condition.wait_for(make_predicate())

    @sim.process
    def main(self):
        class Fatal:
            def __call__(self):
                return True

            def __del__(self):
                sim.stop(waiters[-1])

        waiters = [sim.spawn(self.waiter(make)) for make in (Fatal, lambda: int, lambda: int)]
        yield sim.hold(1)
        print(self.condition.signal(), [sim.status(each) for each in waiters])

Model().experiment(duration=2).run()
"""


def test_a_finalizer_that_stops_a_waiter_during_a_signal(tmp_path):
    assert run_script(tmp_path, FINALIZER_THAT_STOPS_A_WAITER) == ("1 [1, 1, 2]\n", "")


@scenario
def test_a_number_in_a_field_is_never_changed_behind_another_name(s):
    s.state, s.level, kept = 250, 0.5, []
    for step in (1, 1, 5, 1, 1000, 2**30 - 1260, 1, 1, 1, -(2**31), 2**30 + 300, 1):
        s.state += step
        s.level += 1
        kept += [s.state, s.level] if step != 1 else []
    assert (s.state, s.level) == (2**30 + 301 - 2**31 + 2**30 + 1, 12.5)
    assert kept == [257, 3.5, 1258, 5.5, 2**30 - 2, 6.5, 1 - 2**30, 10.5, 301, 11.5]
    s.level = float("nan")
    s.output = s.level
    assert s.output in [s.level]
