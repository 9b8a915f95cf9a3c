"""A discarded signal that would falsify a result fails the trial, with `yield` and without."""

import runpy
import textwrap

import pytest
from harness import run, whole_failure
from stage import WAITS, blamed, fails, hog, play

import cimba.sim as sim

# The machine fails at 5 and is back at 6. The crane is never free. At 26 comes an interrupt.
SHOP = """
import contextlib
import cimba.random as random
import cimba.sim as sim

class Shop(sim.Model):
    machine: sim.Resource
    tool: sim.Resource
    crane: sim.Resource
    store: sim.Store
    made: sim.State

    @sim.process(priority=1)
    def trouble(self):
        yield self.crane.acquire()
        job = sim.spawn(self.job())
        yield sim.hold(5)
        self.machine.fail()
        yield sim.hold(1)
        self.machine.repair()
        yield sim.hold(20)
        sim.interrupt(job)
        yield sim.suspend()

    def job(self):
{body}
        self.made += 1

    def cut(self):
        return (yield sim.hold(10))

    def ask(self):
        signal = yield self.crane.acquire(timeout=1)
        self.made += signal == sim.SUCCESS
        return signal

    def grab(self):
        yield self.tool.acquire()

    def span(self):
        return random.uniform(1, 2)

    def hook(self):
        pass
"""
LOST, TIMED_OUT = "lost its units of machine", "a call timed out"
MISTAKES = {
    "lost in a block": (
        LOST,
        """
        with self.machine:
            yield self.machine.acquire()
            yield sim.hold(10)  # here
        yield sim.suspend()
        """,
    ),
    "lost before the end": (LOST, "yield self.machine.acquire()\nyield sim.hold(10)  # here"),
    "lost in a helper that returns the signal": (
        LOST,
        "yield self.machine.acquire()\nyield from self.cut()  # here",
    ),
    "lost in a conditional wait": (
        LOST,
        "yield self.machine.acquire()\n(yield sim.hold(10)) if self.made == 0 else 0  # here",
    ),
    "lost, and another entity is asked": (
        LOST,
        "yield self.machine.acquire()\nyield sim.hold(10)  # here\nself.tool.held()",
    ),
    "abandoned work": (
        LOST,
        "yield self.machine.work(10, on_interrupt='abandon')  # here\nyield sim.suspend()",
    ),
    "interrupted in line": ("did not get crane", "yield self.crane.acquire()  # here"),
    "interrupted in the line of work": (
        "did not get crane",
        "yield self.crane.work(1)  # here\nyield sim.suspend()",
    ),
    "interrupted in two lines": (
        "did not get",
        "yield sim.acquire_all([self.tool, self.crane])  # here",
    ),
    "timeout": (TIMED_OUT, "yield self.crane.acquire(timeout=1)  # here"),
    "timeout by an alias": (TIMED_OUT, "take = self.store.take\nyield take(timeout=1)  # here"),
    "timeout of zero": (TIMED_OUT, "yield self.crane.acquire(timeout=0)  # here"),
    "timeout of zero in a pair": (TIMED_OUT, "yield self.store.get(timeout=0)  # here"),
    "timeout of zero in work": (TIMED_OUT, "yield self.crane.work(1, timeout=0)  # here"),
    "timeout of zero, spread": (TIMED_OUT, "yield self.store.take(**{'timeout': 0})  # here"),
    "timeout of zero by an alias": (
        TIMED_OUT,
        "take = self.store.take\nyield take(timeout=0)  # here",
    ),
    "no acquire": (
        "never acquires tool",
        "with self.tool:  # here\n    yield sim.hold(self.span())",
    ),
    "no acquire, and no end": (
        "never acquires tool",
        "with self.tool:  # here\n    while True:\n        yield sim.hold(1)",
    ),
    "acquired too early": (
        "never acquires tool",
        "yield self.tool.acquire()\nwith self.tool:  # here\n    yield from self.cut()",
    ),
    "one acquire of two": (
        "never acquires machine",
        """
        with self.tool, self.machine:  # here
            yield self.tool.acquire()
            yield sim.hold(1)
        """,
    ),
}
SOUND = {
    "assigned": "with self.machine:\n    yield self.machine.acquire()\n    _ = yield sim.hold(10)",
    "compared": "yield self.machine.acquire()\nassert (yield from self.cut()) == sim.PREEMPTED",
    "held": "yield self.machine.acquire()\nyield sim.hold(10)\nassert not self.machine.held()",
    "held by handle": """
        me = sim.current()
        yield sim.acquire_all([self.tool, self.crane])
        self.crane.held(me)
        """,
    "resumed": "yield self.machine.work(10)",
    "interrupted, with nothing lost": "yield self.tool.acquire()\nyield sim.hold(99)",
    "timeouts kept": "_ = yield self.store.take(timeout=0)\n_ = yield self.store.get(timeout=1)",
    "a timeout that does not run out": """
        _ = yield self.store.take(timeout=0)
        yield self.store.put(sim.TIMEOUT, timeout=0)
        yield self.store.take(timeout=0)
        """,
    "read by the helper": "yield from self.ask()",
    "acquires sometimes": """
        with self.tool:
            if self.made:
                yield self.tool.acquire()
            yield sim.hold(1)
        """,
    "acquires sometimes in a helper": """
        with self.tool:
            if self.made:
                yield from self.grab()
            yield sim.hold(1)
        """,
    "may acquire in a hook": "with self.tool:\n    self.hook()\n    yield sim.hold(1)",
    "may acquire in a helper from elsewhere": """
        with self.tool:
            if self.made:
                yield from self.library.open()
            yield sim.hold(1)
        """,
    "acquires one of two": """
        with self.tool, self.machine:
            chosen = self.tool
            yield chosen.acquire()
            yield sim.hold(1)
        """,
    "beside another kind of block": """
        with contextlib.nullcontext(), self.tool:
            yield self.tool.work(1)
        """,
}
both_forms = pytest.mark.parametrize("has_yields", [True, False])


def shop(folder, body, has_yields):
    """The model, and the place of the line that is marked."""
    source = SHOP.format(body=textwrap.indent(textwrap.dedent(body), " " * 8))
    if not has_yields:
        source = source.replace("yield from ", "").replace("yield ", "")
    path = folder / "shop.py"
    path.write_text(source)
    line = source.partition("# here")[0].count("\n") + 1
    return runpy.run_path(str(path))["Shop"], (str(path), line)


@both_forms
@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_names_its_line(tmp_path, name, has_yields):
    words, body = MISTAKES[name]
    model, place = shop(tmp_path, body, has_yields)
    traceback = whole_failure(model, duration=50)
    assert words in traceback and "work(" in traceback.rpartition(words)[2]
    assert blamed(traceback) == place


@both_forms
@pytest.mark.parametrize("name", SOUND)
def test_a_sound_model_runs(tmp_path, name, has_yields):
    model, _ = shop(tmp_path, SOUND[name], has_yields)
    assert run(model, duration=50)["made"][0] == 1


@pytest.mark.parametrize("wait", WAITS)
def test_every_timeout_must_be_read(wait):
    def script(s):
        yield from hog(s)
        yield WAITS[wait](s, timeout=1)

    assert TIMED_OUT in fails(script)


def test_a_loop_that_never_relies_on_its_units_may_discard():
    def script(s):
        s.callback.schedule(1, s.pool.fail)
        s.callback.schedule(2, s.pool.repair)
        while True:
            yield s.pool.acquire()
            s.note(s.pool.in_use())
            yield sim.hold(10)

    assert play(script, duration=5) == [(0, 1), (2, 1)]


def test_one_notice_of_two_losses_is_owed_to_both_blocks():
    def script(s):
        s.callback.schedule(1, lambda: (s.pool.fail(), s.resource.fail()))
        yield s.pool.acquire()
        with s.resource:
            yield s.resource.acquire()
            yield sim.hold(10)
        yield sim.suspend()

    assert "lost its units of resource" in fails(script)
