"""What is particular to compiled runs: their report, their globals and their interruption."""

import _thread
import builtins
import enum
import gc
import math
import runpy
import signal
import sys
import threading
import weakref
from pathlib import Path

import pytest
from harness import analysis_of, build_together, run

import cimba.random as random
import cimba.sim as sim
from cimba._compile._attributes import knows_layout

ROOT = Path(__file__).parents[2]
STEP = 1
SEEN = []


class Stepping(sim.Model):
    total: sim.FloatState

    @sim.process
    def count(self):
        for _ in range(3):
            sim.hold(1.0)
            self.total += STEP + abs(-1)


class Spinning(sim.Model):
    @sim.process
    def spin(self):
        threading.Timer(0.01, _thread.interrupt_main).start()
        while True:
            pass


class Picking(sim.Model):
    first: sim.Output
    boxes: sim.PQueues = sim.count(3)

    @property
    def some_box(self):
        return self.boxes[random.dice(0, 2)]

    @sim.process
    def fill(self):
        for _ in range(20):
            self.boxes[random.dice(0, 2)].put(random.uniform())
            self.some_box.put(random.uniform())
        self.first = self.boxes[0].take()


class Returning(sim.Model):
    def visit(self, minutes):
        sim.hold(minutes)
        return sim.now()

    @sim.process
    def host(self):
        sim.wait_process(sim.spawn(self.visit(2.0)))
        SEEN.append(sim.now())


class Node:
    pass


def grow(depth, alive):
    if depth == 0:
        SEEN.append(len(alive))
        return None
    alive.add(Node())
    return grow(depth - 1, alive) or grow(depth - 1, alive)


def descend(depth):
    return 0 if depth == 0 else 1 + descend(depth - 1)


def descend_waiting(depth):
    sim.hold(1.0)
    return 0 if depth == 0 else 1 + descend_waiting(depth - 1)


class Recursing(sim.Model):
    depth: sim.Param
    reached: sim.State

    @sim.process
    def recurse(self):
        grow(12, weakref.WeakSet())
        self.reached = descend(self.depth) + descend_waiting(self.depth)


class Holding(sim.Model):
    """Passes one object through every kind of place that a compiled function keeps them in."""

    box: sim.Store

    def relay(self, item, *, fail):
        with memoryview(b""):
            for each in (item, [item], {1: item}):
                sim.hold(1.0)
                self.box.put(each)
        if fail:
            raise KeyError(item)
        sim.suspend()

    @sim.process
    def send(self):
        item = Node()
        SEEN.append(weakref.ref(item))
        child = sim.spawn(self.relay(item, fail=False))
        try:
            self.relay(item, fail=True)
        except KeyError:
            _signal, item = self.box.get()
        finally:
            sim.stop(child)
        self.relay(item, fail=False)


class Rounding(sim.Model):
    @sim.process
    def work_out(self):
        # For each of these, glibc's result is not the nearest float.
        SEEN.append((math.exp(5.66), math.log(0.691), math.sin(0.259), math.cos(0.473)))


class Marking(sim.Model):
    unset = 1e99
    best = 0.0
    marked: sim.State
    picked: sim.State

    @sim.process
    def mark(self):
        for _ in range(5):
            self.best = self.unset
            self.marked += self.best is self.unset
            self.picked += max(self.unset, 1.0) is float(self.unset) is self.unset


class Shade(enum.Enum):
    DARK = 1


def rank(item):
    return -item


class Wide(sim.Model):
    """It has more attributes than CPython keeps beside an instance, and it looks at its class."""

    total: sim.State

    def __init__(self):
        for number in range(40):
            setattr(self, f"item{number}", number)

    @sim.process
    def add_up(self):
        for _ in range(3):
            self.item39 += 1000
            self.total += self.item39 + (type(self) is Wide) + vars(self)["item2"]


class Sorting(sim.Model):
    @sim.process
    def arrange(self):
        counts = {Shade.DARK: 1}
        for _ in range(3):
            counts[Shade.DARK] += sorted([1, 2], key=rank)[0] + sorted([3], key=lambda x: -x)[0]
        SEEN.append(counts)


class Squaring(sim.Model):
    @sim.process
    def square(self):
        values = [random.uniform(-10, 10) * 10 ** random.dice(-6, 6) for _ in range(100_000)]
        typed = values[:]
        for index in range(len(typed)):
            typed[index] = 1.0 * typed[index] ** 2 + 0.0
        SEEN.append((values, typed, [each**2 for each in values]))


class Counting(sim.Model):
    @sim.process
    def count(self):
        threading.Timer(0.01, _thread.interrupt_main).start()
        total = 0.0
        while total >= 0:
            total = (total + 1) * 0.5


class Accruing(sim.Model):
    """It changes a global by a way that does not go through its name."""

    total: sim.FloatState

    @sim.process
    def accrue(self):
        module = sys.modules[__name__]
        for _ in range(4):
            module.STEP += 0.25
            self.total += STEP
            module.__dict__["STEP"] += 0.25
            self.total += STEP


class Line(sim.Model):
    inbox: sim.Store = 2
    bench: sim.Pool = 2

    @sim.process
    def feed(self):
        for number in range(20):
            yield self.inbox.put(number * 1.5 if number % 2 else number)

    @sim.process(copies=3)
    def serve(self):
        while True:
            yield self.inbox.take()
            yield self.bench.acquire()
            yield sim.hold(1)
            self.bench.release()


class Endless(sim.Model):
    gap: sim.Param = 1.0

    @sim.process
    def spin(self):
        while True:
            yield sim.hold(self.gap)


MODELS = (Wide, Sorting, Squaring, Counting, Accruing, Line, Endless, Returning)
MODELS += (Stepping, Spinning, Picking, Recursing, Holding, Rounding, Marking)


@pytest.fixture(scope="module", autouse=True)
def built_together(build_cache):
    def experiments():
        yield from map(experiment_on, MODELS)
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(globals(), "abs", lambda number: number)  # as some tests do
            yield experiment_on(Stepping)

    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("CFLAGS")  # optimised as a user's are
        build_together(experiments())


@pytest.fixture(autouse=True)
def nothing_seen():
    SEEN.clear()


def experiment_on(model, depth=300):
    params = {"depth": depth} if model is Recursing else {}
    return model().experiment(duration=1000, seed=1, **params)


def compiled(model, name):
    experiment = experiment_on(model)
    assert experiment.run(compile=True) == 0
    return experiment[name][0]


def test_a_function_of_a_constant_rounds_as_in_python():
    assert experiment_on(Rounding).run(compile=True) == 0
    assert SEEN.pop() == (math.exp(5.66), math.log(0.691), math.sin(0.259), math.cos(0.473))


def test_a_float_that_passes_from_field_to_field_is_still_itself():
    assert compiled(Marking, "marked") == 5
    assert compiled(Marking, "picked") == 5


def frames_run(model, compile):
    names, experiment = [], experiment_on(model)
    sys.setprofile(
        lambda frame, event, _: event == "call" and names.append(frame.f_code.co_qualname)
    )
    try:
        assert experiment.run(compile=compile) == 0
    finally:
        sys.setprofile(None)
    return names


def test_a_compiled_process_runs_no_bytecode():
    assert frames_run(Stepping, compile=False).count("Stepping.count") > 3
    assert frames_run(Stepping, compile=True).count("Stepping.count") == 0


def test_a_spawned_function_that_returns_a_value_is_compiled():
    assert "Returning.visit" in frames_run(Returning, compile=False)
    assert "Returning.visit" not in frames_run(Returning, compile=True)
    assert SEEN.pop() == 2


def test_keys_run_compiled_and_are_bytecode_again_in_a_plain_run():
    for compile, calls in ((False, 6), (True, 0), (False, 6), (True, 0)):
        names = frames_run(Sorting, compile)
        assert (
            names.count("rank")
            == calls
            == 2 * sum(x.endswith("arrange.<locals>.<lambda>") for x in names)
        )
        assert SEEN.pop() == {Shade.DARK: 16}


def test_a_built_in_that_is_shadowed_between_runs_of_one_experiment_is_seen(monkeypatch):
    experiment = experiment_on(Stepping)
    experiment.run(compile=True)
    monkeypatch.setitem(globals(), "abs", lambda number: number)
    experiment.run(compile=True)
    assert experiment["total"][0] == 0


def test_this_pythons_instances_are_read_directly():
    assert knows_layout()


def test_a_wide_model_is_an_instance_of_its_own_class():
    assert compiled(Wide, "total") == 6000 + 3 * (39 + 1 + 2)


def test_a_square_rounds_as_pow_does():
    assert experiment_on(Squaring).run(compile=True) == 0
    values, typed, ordinary = SEEN.pop()
    assert typed == ordinary == [math.pow(each, 2) for each in values]


def test_a_global_that_is_changed_through_its_module_is_seen(monkeypatch):
    monkeypatch.setitem(globals(), "STEP", 1)
    assert compiled(Accruing, "total") == sum(1 + 0.25 * step for step in range(1, 9))


def test_globals_and_built_ins_changed_between_runs_are_seen(monkeypatch):
    assert compiled(Stepping, "total") == 6
    monkeypatch.setitem(globals(), "STEP", 0.5)
    assert compiled(Stepping, "total") == 4.5
    monkeypatch.delitem(globals(), "STEP")
    monkeypatch.setattr(builtins, "STEP", 9, raising=False)
    assert compiled(Stepping, "total") == 30
    monkeypatch.setitem(globals(), "abs", lambda number: number)
    assert compiled(Stepping, "total") == 24


@pytest.mark.parametrize("model", [Spinning, Counting])
def test_ctrl_c_ends_a_loop_that_never_waits_and_other_threads_run_meanwhile(model):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    try:
        with pytest.raises(KeyboardInterrupt):
            experiment_on(model).run(compile=True)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert compiled(Stepping, "total") == 6


def test_a_time_limit_stops_a_compiled_model():
    exp = Endless().experiment(gap=[1.0, 1e-12, 2.0], duration=10)
    assert exp.run(compile=True, time_limit=1) == 1
    assert exp.errors[0].trial == 1 and "time_limit=1" in exp.errors[0].traceback


def test_compiled_code_writes_the_same_log():
    experiment = run(Line, event_log=True)
    plain = repr(experiment.event_log().tolist())
    assert experiment.run(compile=True) == 0
    assert repr(experiment.event_log().tolist()) == plain and "'28.5'" in plain


def test_an_owner_that_draws_does_so_before_the_arguments():
    plain = experiment_on(Picking)
    plain.run()
    assert compiled(Picking, "first") == plain["first"][0]


def test_deep_recursion_works_and_keeps_few_dead_objects():
    assert compiled(Recursing, "reached") == 600
    assert len(SEEN) == 2**12 and max(SEEN) < 200


def test_endless_recursion_fails_the_trial():
    experiment = experiment_on(Recursing, depth=10**7)
    assert experiment.run(compile=True) == 1
    assert "RecursionError" in experiment.errors[0].traceback


def test_a_trial_lets_go_of_all_that_its_functions_held():
    experiment = experiment_on(Holding)
    assert experiment.run(compile=True) == 0
    gc.collect()
    assert [each() for each in SEEN] == [None]


@pytest.mark.parametrize("path", sorted(ROOT.glob("bench/portable/*.py")), ids=lambda p: p.stem)
def test_every_function_of_a_benchmark_model_is_translated(path):
    analysis = analysis_of(runpy.run_path(str(path))["experiment"]())
    assert analysis.units and not analysis.refusals
