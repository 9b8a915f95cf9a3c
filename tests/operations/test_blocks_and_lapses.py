"""Blocks are judged by their running objects, and signals are followed through helpers."""

import operator
import runpy
import textwrap
from functools import cache

import numpy as np
import pytest
from harness import failure, run, whole_failure
from pytest import approx
from stage import blamed, fails, play

import cimba.random as random
import cimba.sim as sim

# The lathe fails at 5 and is back at 6. The crane is never free.
WARD = """
import logging
from functools import partial
import cimba.sim as sim

log = logging.getLogger("ward")

def note(text):
    log.debug("%s", text)

def seize_if(wanted, pool):
    if wanted:
        yield pool.acquire()

class Ward(sim.Model):
    bed: sim.Resource
    lathe: sim.Resource
    crane: sim.Resource
    doctors: sim.Pool = 9
    rooms: list[sim.Resource] = sim.count(2)
    made: sim.State
    usual: object = None
    get: object = None

    @sim.process(priority=1)
    def trouble(self):
        self.usual = self.doctors
        yield self.crane.acquire()
        sim.spawn(self.job(self.doctors))
        yield sim.hold(5)
        self.lathe.fail()
        yield sim.hold(1)
        self.lathe.repair()
        yield sim.suspend()

    def job(self, given):
{body}
        self.made += 1

    def treat(self):
        yield self.doctors.work(1)

    def use(self, pool):
        yield pool.work(1)

    def seize(self):
        return (yield self.crane.acquire(timeout=0))

    def relay(self):
        return (yield from self.seize())

    def leave(self):
        yield sim.hold(0)
        return (yield from self.seize())

    def call(self):
        return self.crane.acquire(timeout=0)

    def look(self):
        return (yield from self.seize()) == sim.SUCCESS

    def recall(self):
        signal = yield from self.seize()
        return signal

    def is_lost(self):
        return not self.lathe.held()
"""
NO_BED, LOST, TIMED_OUT = "never acquires bed", "lost its units of lathe", "a call timed out"
IN_BED = "with self.bed:  # here\n    "
AT_LATHE = "with self.lathe:\n    yield self.lathe.acquire()\n    "
MISTAKES = {
    "another field": (NO_BED, IN_BED + "yield self.doctors.work(1)"),
    "another field in a helper": (NO_BED, IN_BED + "yield from self.treat()"),
    "another field as an argument": (NO_BED, IN_BED + "yield from self.use(self.doctors)"),
    "another collection": (NO_BED, IN_BED + "yield self.rooms[self.made].work(1)"),
    "others together": (NO_BED, IN_BED + "yield sim.acquire_all([self.doctors, self.rooms[0]])"),
    "any other": (NO_BED, IN_BED + "yield sim.acquire_any(self.rooms)"),
    "logging": (NO_BED, IN_BED + "logging.debug('in'); note('in'); yield sim.hold(1)"),
    "builtins": (NO_BED, IN_BED + "yield sim.hold(bool(sorted([str(1).strip()])))"),
    "an endless block": (LOST, AT_LATHE + "while True:\n        yield sim.hold(10)  # here"),
    "a block that outlasts the trial": (
        LOST,
        AT_LATHE + "yield sim.hold(10)  # here\n    note('on')\n    yield sim.hold(99)",
    ),
    "a hold after a complete one": (
        LOST,
        AT_LATHE + "yield sim.hold(5)  # here\n    yield sim.hold(1)",
    ),
    "a hold that is nearly complete": (LOST, AT_LATHE + "yield sim.hold(5.000001)  # here"),
    "a refusal that is returned": (TIMED_OUT, "yield from self.seize()  # here"),
    "a refusal that is returned twice": (TIMED_OUT, "yield from self.relay()  # here"),
    "a refusal from a plain helper": (TIMED_OUT, "yield self.call()  # here"),
}
SOUND = {
    "a chosen verb": """
        get = self.crane.preempt if self.made else self.crane.acquire
        with self.crane:
            assert (yield get(timeout=1)) == sim.TIMEOUT
        """,
    "a verb in a table": """
        verbs = {0: self.crane.acquire}
        with self.crane:
            _ = yield verbs.get(0)(timeout=1)
        """,
    "a verb in an attribute": """
        self.get = partial(self.crane.acquire, timeout=1)
        with self.crane:
            _ = yield self.get()
        """,
    "a parameter": "with self.bed:\n    yield given.work(1)",
    "an attribute that is assigned": "with self.bed:\n    yield self.usual.work(1)",
    "one of a collection": "with self.rooms[0]:\n    yield self.rooms[self.made + 1].work(1)",
    "one of several": "with self.bed:\n    _ = yield sim.acquire_any([self.doctors, self.bed])",
    "an argument": IN_BED + "yield from seize_if(False, self.bed)\n    yield sim.hold(1)",
    "a complete hold": AT_LATHE + "yield sim.hold(5)",
    "a complete hold, then others": AT_LATHE + "yield sim.hold(5)\nyield sim.hold(1)",
    "a complete hold before the end": "yield self.lathe.acquire()\nyield sim.hold(5)",
    "holds that rounding stretches": AT_LATHE + "for _ in range(25):\n        yield sim.hold(0.2)",
    "about to ask when the trial ends": """
        self.made += 1
        with self.lathe:
            yield self.lathe.acquire()
            yield sim.hold(10)
            yield sim.hold(99)
            self.made -= self.is_lost()
        """,
    "a refusal that is compared": "assert (yield from self.relay()) == sim.TIMEOUT",
    "a refusal that is kept": "_ = yield self.call()\nyield from self.treat()",
    "a refusal that a helper reads": "yield from self.look()\nyield from self.recall()",
    "a refusal that ends a process": "sim.spawn(self.leave())\nyield from self.treat()",
}
both_forms = pytest.mark.parametrize("has_yields", [True, False])


def ward(folder, body, has_yields):
    """The model, and the place of the line that is marked."""
    source = WARD.format(body=textwrap.indent(textwrap.dedent(body), " " * 8))
    if not has_yields:
        source = source.replace("yield from ", "").replace("yield ", "")
    path = folder / "ward.py"
    path.write_text(source)
    line = source.partition("# here")[0].count("\n") + 1
    return runpy.run_path(str(path))["Ward"], (str(path), line)


@both_forms
@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_names_its_line(tmp_path, name, has_yields):
    words, body = MISTAKES[name]
    model, place = ward(tmp_path, body, has_yields)
    traceback = whole_failure(model, duration=50)
    assert words in traceback
    assert blamed(traceback) == place


@both_forms
@pytest.mark.parametrize("name", SOUND)
def test_a_sound_model_runs(tmp_path, name, has_yields):
    model, _ = ward(tmp_path, SOUND[name], has_yields)
    assert run(model, duration=50)["made"][0] == 1


@pytest.mark.parametrize("is_read", [True, False])
def test_a_refusal_is_followed_out_of_a_helper_that_stays_in_python(is_read):
    def script(s):
        helper = eval("lambda s: (yield s.store.take(timeout=0))")
        s.note(any(map(lambda store: store.take(timeout=0), [s.store])))  # noqa: C417
        if is_read:
            s.note((yield from helper(s)))
        else:
            yield from helper(s)

    if is_read:
        assert play(script) == [(0, True), (0, sim.TIMEOUT)]
    else:
        assert TIMED_OUT in fails(script)


def test_a_block_may_serve_a_subclass_that_acquires():
    class Walk(sim.Model):
        bed: sim.Resource
        made: sim.Counter

        @sim.process
        def visit(self):
            with self.bed:
                yield from self.stay()
            self.made.add()

        def stay(self):
            yield sim.hold(1)

    class Lie(Walk):
        def stay(self):
            yield self.bed.work(1)

    assert run(Walk, duration=5)["made"][0] == run(Lie, duration=5)["made"][0] == 1


def test_entities_in_a_closure_are_told_apart():
    def script(s):
        bed = sim.Resource(name="bed")
        doctors = sim.Pool(2)

        def patient():
            with bed:
                yield doctors.work(1)

        yield sim.wait_process(sim.spawn(patient()))

    assert NO_BED in fails(script)


def test_jobs_that_fill_each_shift_exactly_are_all_done():
    class Shifts(sim.Model):
        doctor: sim.Pool = sim.shifts({0: 1, 8: 0}, period=24, preempt=True)
        made: sim.Counter

        @sim.process
        def jobs(self):
            while True:
                with self.doctor:
                    yield self.doctor.acquire()
                    yield sim.hold(2)
                self.made.add()

    assert run(Shifts, duration=96)["made"][0] == 16


class Clock(sim.Model):
    span: sim.Param
    spread: sim.Param = 0
    rest: sim.Param = 0
    machine: sim.Resource
    busy: sim.Output

    @sim.process
    def jobs(self):
        while True:
            yield sim.hold(1)
            with self.machine:
                yield self.machine.acquire()
                yield sim.hold(random.exponential(self.span) if self.spread else self.span)
                yield sim.hold(self.rest)

    @sim.collect
    def measure(self):
        self.busy = self.machine.utilization()


@pytest.mark.parametrize("span", [1e-6, 1 / 3e6])
def test_rounding_may_not_spoil_a_busy_time(span):
    assert "rounding spoils" in failure(Clock, span=span, start_time=1.8e9, duration=1000)
    assert run(Clock, span=span, duration=1000)["busy"][0] == approx(span, rel=0.002)


def test_rounding_may_not_spoil_work():
    def script(s):
        for _ in range(100):
            yield sim.hold(1)
            yield s.resource.work(1e-6)

    assert "rounding spoils a delay of 1e-06" in fails(script, start_time=1.8e9)


@pytest.mark.parametrize(
    ("inputs", "busy"),
    [({"span": 1e-6, "rest": 1}, 0.5), ({"span": 1e-4}, 1e-4), ({"span": 3e-6, "spread": 1}, 3e-6)],
)
def test_rounding_that_spoils_nothing_is_no_error(inputs, busy):
    experiment = run(Clock, **inputs, start_time=1.8e9, duration=10_000)
    assert experiment["busy"][0] == approx(busy, rel=0.03 if "spread" in inputs else 0.002)


TESTS = operator.itemgetter(0), operator.attrgetter("real"), operator.methodcaller("conjugate")


@pytest.mark.parametrize("index", range(7))
def test_any_function_points_to_where(index):
    def script(s):
        yield s.store.take((*TESTS, (1).__eq__, int.__bool__, np.isfinite, cache(bool))[index])

    assert "take(where=function)" in fails(script)


def test_a_class_or_a_callable_object_may_be_an_item():
    class Job:
        def __call__(self):
            pass

    def script(s):
        for item in Job, Job():
            yield s.store.put(item)
            s.note((yield s.store.take(item)) is item)

    assert play(script) == [(0, True), (0, True)]
