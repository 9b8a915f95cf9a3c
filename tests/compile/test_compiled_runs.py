"""What is particular to compiled runs: their report, their globals and their interruption."""

import _thread
import builtins
import gc
import math
import runpy
import signal
import sys
import threading
import weakref
from pathlib import Path

import pytest
from harness import analysis_of

import cimba.random as random
import cimba.sim as sim
from cimba._compile.build import load_steps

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


MODELS = (Stepping, Spinning, Picking, Recursing, Holding, Rounding, Marking)


@pytest.fixture(scope="module", autouse=True)
def built_together(build_cache):
    load_steps(u for model in MODELS for u in analysis_of(experiment_on(model)).units.values())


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


def test_a_compiled_process_runs_no_bytecode():
    def calls(compile):
        names = []
        sys.setprofile(lambda frame, *_: names.append(frame.f_code.co_qualname))
        try:
            experiment_on(Stepping).run(compile=compile)
        finally:
            sys.setprofile(None)
        return sum(name.endswith("Stepping.count") for name in names)

    assert calls(compile=False) > 3
    assert calls(compile=True) == 0


def test_globals_and_built_ins_changed_between_runs_are_seen(monkeypatch):
    assert compiled(Stepping, "total") == 6
    monkeypatch.setitem(globals(), "STEP", 0.5)
    assert compiled(Stepping, "total") == 4.5
    monkeypatch.delitem(globals(), "STEP")
    monkeypatch.setattr(builtins, "STEP", 9, raising=False)
    assert compiled(Stepping, "total") == 30
    monkeypatch.setitem(globals(), "abs", lambda number: number)
    assert compiled(Stepping, "total") == 24


def test_ctrl_c_ends_a_loop_that_never_waits_and_other_threads_run_meanwhile():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    try:
        with pytest.raises(KeyboardInterrupt):
            experiment_on(Spinning).run(compile=True)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert compiled(Stepping, "total") == 6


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
    assert experiment_on(Holding).run(compile=True) == 0
    gc.collect()
    assert [each() for each in SEEN] == [None]


def test_the_report_names_hot_lines_and_whole_functions():
    def varied(*values):
        return values

    class Untidy(sim.Model):
        @sim.process
        def work(self):
            sorted([n for n in range(3)], key=abs)  # noqa: C416  # runs once
            while True:
                sim.hold(1.0)
                print(f"{sim.now()}")
                varied(1)

    report = Untidy().compile_report()
    lines = Path(__file__).read_text().splitlines()
    assert {(lines[each.line - 1].strip(), each.reason) for each in report} == {
        ('print(f"{sim.now()}")', "Python runs print()"),
        ('print(f"{sim.now()}")', "Python evaluates an f-string"),
        (
            "def varied(*values):",
            "all of varied() runs as Python, because it takes *args or **kwargs",
        ),
    }
    assert f'File "{__file__}", line {report[0].line}: ' in repr(report)
    assert repr(Stepping().compile_report()) == "Nothing on the hot path stays in Python."


@pytest.mark.parametrize("path", sorted(ROOT.glob("bench/portable/*.py")), ids=lambda p: p.stem)
def test_every_function_of_a_benchmark_model_is_translated(path):
    analysis = analysis_of(runpy.run_path(str(path))["experiment"]())
    assert len(analysis.units) == len(analysis.functions) > 0
