"""Declarations in plain bodies, and the mistakes that can be made with them."""

import enum
from math import isnan, nan
from operator import attrgetter

import pytest
from harness import failure, run
from plant_tools import OK, after, refusal
from pytest import approx
from stage import blamed, fails, marked, scenario

import cimba.sim as sim


@pytest.mark.parametrize("wrap", [sim.Pool, lambda declaration: declaration])
def test_a_declaration_needs_an_annotated_field(wrap):
    class Plant(sim.Model):
        def __init__(self):
            self.crew = wrap(sim.units(2))

        @sim.process
        def main(self):
            yield self.crew.acquire()

    assert "annotated field" in refusal(Plant)


def test_bodies_without_yield():
    class Plant(sim.Model):
        bench: sim.Resource = sim.breakdowns(clock="uses", time_to_failure=1, repair=3)
        inbox: sim.Store
        beds: sim.Pool = sim.units("ward")
        ward: tuple = ("north", "south")
        notes: sim.Store

        @sim.process
        def main(self):
            sim.spawn(self.supplier(), name="van 7", priority=0.5)
            batch = self.inbox.take_batch(2, key=lambda item: -item)
            self.bench.work(1, priority=(1, 2))
            self.bench.until_up()
            self.beds.acquire(where=lambda bed: bed != "north")
            store, item = sim.take_any([self.notes, self.inbox])
            assert (batch, self.beds.unit(), item, sim.now()) == ([1, 0], "south", 2, 6)
            assert store is self.inbox

        def supplier(self):
            for item in range(3):
                sim.hold(1)
                self.inbox.put(item)

    assert {*run(Plant, event_log=True).event_log()["process"]} == {"main", "van 7", ""}


def test_a_status_keeps_to_the_window():
    State = enum.Enum("State", "ON OFF")

    class Lamp(sim.Model):
        state: sim.Status
        unset: sim.Status

        @sim.process
        def switch(self):
            assert isnan(self.state.set("early") or self.state.share("early"))
            for label in (*range(9), State.ON, "".join(["o", "ff"]), State.ON, "off", "late"):
                self.state.set(label)
                yield sim.hold(1)

        @sim.collect
        def measure(self):
            shares = {label: share for label, share in self.state.shares().items() if share}
            assert shares == approx({8: 0.125, State.ON: 0.5, "off": 0.375})
            assert (self.state.label(), self.state.share("never")) == ("late", 0)
            assert self.unset.shares() == {None: 1}

    run(Lamp, warmup=8.5, duration=4, cooldown=3)


def put_later(s, *items):
    for item in items:
        after(1, s.store.put, item)


def key_that_raises_later(s):
    put_later(s, 1)
    yield s.store.take(key=attrgetter("due"))  # here


def keys_that_cannot_be_compared(s):
    put_later(s, 1, "a")
    yield s.store.take_batch(2, key=lambda item: item)  # here


def key_that_is_nan(s):
    yield s.pool.acquire(key=lambda unit: (0, nan))  # here


def error_that_is_caught(s):
    try:
        yield s.pool.acquire(where=lambda unit: unit.skill)  # here
    except AttributeError:
        yield sim.hold(1)


def key_that_changes_the_model(s):
    yield s.store.put(1)
    yield s.store.take(key=lambda item: s.store.put(item))  # here


def change_of_mind(s):
    s.start("other", lambda: s.pool.work(5, key=lambda unit: -unit))
    yield s.pool.acquire(where=lambda unit: sim.now() > 1)  # here


def late_statistics(s):
    yield s.pool.work(1)
    s.pool.members()  # here


def heir_in_line(s):
    yield s.resource.acquire()
    heir = s.start("heir", s.resource.acquire)
    yield sim.hold(1)
    s.resource.hand_over(heir)  # here


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (key_that_raises_later, "no attribute 'due'"),
        (keys_that_cannot_be_compared, "not supported between"),
        (key_that_is_nan, "NaN cannot be ranked"),
        (error_that_is_caught, "no attribute 'skill'"),
        (key_that_changes_the_model, "not wait or change"),
        (change_of_mind, "pool's recheck()"),
        (late_statistics, "statistics are unknown"),
        (heir_in_line, "waits in its line"),
        (lambda s: s.resource.hand_over(sim.current()), "hands over 1 of resource, but holds 0"),
        (lambda s: s.pool.unit(), "holds none of pool"),
        (lambda s: s.pool.release(unit=1), "does not hold unit 1"),
        (lambda s: s.pool.member(5), "5 is not a unit"),
        (lambda s: s.pool.member(0).fail(), "sim.units"),
        (lambda s: s.pool.work(1, held=True), "needs 1 of pool"),
        (lambda s: s.pool.acquire(where="nurse"), "where= must be a function"),
        (lambda s: s.store.take_batch(3, 2), "least <= most"),
        (lambda s: s.shelf.take_batch(3), "capacity of 2, so 3"),
        (lambda s: s.tank.get(5, whole=True), "capacity of 4, so 5"),
        (lambda s: sim.take_any([s.queue]), "only a Store or a PQueue"),
        (lambda s: sim.spawn(s.main, name=3), "name must be a string"),
        (lambda s: sim.Status().set([]), "must be hashable"),
    ],
)
@pytest.mark.plain_only
def test_mistakes_fail_the_trial_at_the_users_line(script, words):
    traceback = fails(script)
    assert words in traceback
    assert blamed(traceback) == marked(script)


@scenario
def test_recheck_asks_again(s):
    s.start("late", s.pool.acquire, where=lambda unit: sim.now() > 1)
    after(2, s.pool.recheck)
    yield sim.hold(3)
    assert s.seen() == [(2, "late", OK)]


@pytest.mark.parametrize(
    ("cls", "declaration", "call", "words"),
    [
        (sim.Resource, sim.dispatch(key=abs), lambda x: x.acquire(), "needs an item="),
        (sim.Pool, sim.dispatch(2, key=abs), lambda x: sim.acquire_all([x]), "Acquire it first"),
        (sim.Pool, sim.units(2), lambda x: x.set_capacity(1), "units that are on duty"),
        (sim.Pool, sim.units(2), lambda x: x.acquire(3), "3 is too many"),
        (sim.Pool, sim.units(2, each=sim.shifts({0: 2})), id, "capacity is 0 or 1"),
        (sim.Pool, sim.units(2, each=sim.lifo()), id, "shifts and breakdowns of one unit"),
        (sim.Pool, sim.units(1, each=sim.shifts({0: 1}, handover=True)), id, "has no relief"),
        (sim.Store, 0, lambda x: x.take_batch(1, timeout=4), "never holds a batch"),
        (sim.Resource, sim.units(1), id, "need a Pool"),
        (sim.Store, sim.dispatch(key=abs), id, "need a Resource or a Pool"),
        (sim.Store, sim.overtaking(), id, "needs a Pool or a Queue"),
        (sim.Pool, sim.breakdowns(1, time_to_failure=1, repair=1, crew="crow"), id, "'crow'"),
    ],
)
@pytest.mark.plain_only
def test_declarations_that_are_misused(cls, declaration, call, words):
    class Plant(sim.Model):
        entity: cls = declaration

        @sim.process
        def main(self):
            yield call(self.entity)

    try:
        message = failure(Plant)
    except sim.ModelError as error:
        message = str(error)
    assert words in message
