"""A model with one entity of each kind, on which the engine's tests play short scripts."""

import functools
import inspect
import re
from math import inf

import pytest
from harness import failure, run

import cimba.sim as sim


def build(script, collect=None):
    """Return a model that runs `script(model)` as a process, and the log that it writes."""
    log = []

    class Stage(sim.Model):
        queue: sim.Queue
        tank: sim.Queue = 4
        resource: sim.Resource
        pool: sim.Pool = 5
        store: sim.Store
        shelf: sim.Store = 2
        lanes: sim.PQueues = sim.count(2)
        condition: sim.Condition
        samples: sim.Dataset
        alarm: sim.Event
        callback: sim.Event
        state: sim.State
        level: sim.FloatState
        output: sim.Output

        @sim.process
        def main(self):
            if inspect.isgeneratorfunction(script):
                yield from script(self)
            else:
                script(self)

        @sim.event(field="alarm")
        def on_alarm(self, data):
            self.note(data)

        @sim.event(field="callback")
        def on_callback(self, function):
            function()

        @sim.collect
        def measure(self):
            if collect is not None:
                collect(self)

        def note(self, *facts):
            log.append((sim.now(), *facts))

        def seen(self):
            """The notes made since the last look."""
            notes, log[:] = log[:], []
            return notes

        def start(self, name, verb, *arguments, priority=0, keep=inf, **options):
            """Spawn a process that makes one call, holds for `keep`, and notes the results."""

            def actor():
                self.note(name, (yield verb(*arguments, **options)))
                if signal := (yield sim.hold(keep)):
                    self.note(name, signal)
                    yield sim.suspend()

            return sim.spawn(actor(), priority=priority)

    return Stage(), log


def play(script, collect=None, **window):
    """Run a script, and return its notes."""
    model, log = build(script, collect)
    run(model, **window)
    return log


def scenario(script):
    """Make a test of a script that holds its own assertions. It must reach its last line."""

    @functools.wraps(script)
    def test(**arguments):
        def whole(s):
            if inspect.isgeneratorfunction(script):
                yield from script(s, **arguments)
            else:
                script(s, **arguments)
            s.note("the end")
            sim.end_trial()

        assert "the end" in [note[-1] for note in play(whole)]

    test.__signature__ = inspect.Signature(list(inspect.signature(script).parameters.values())[1:])
    return test


def fails(script, collect=None, **window):
    """Run a script that must fail its trial, and return the traceback."""
    return failure(build(script, collect)[0], **window)


def blamed(traceback):
    """The file and line that a traceback names last."""
    filename, line = re.findall(r'File "([^"]+)", line (\d+)', traceback)[-1]
    return filename, int(line)


def marked(function):
    """The line of `function` that ends in `# here`; for a lambda, its own."""
    code = function.__code__
    if code.co_name == "<lambda>":
        return code.co_filename, code.co_firstlineno
    lines, first = inspect.getsourcelines(function)
    (offset,) = [i for i, line in enumerate(lines) if line.rstrip().endswith("# here")]
    return code.co_filename, first + offset


def each(name, *values):
    return pytest.mark.parametrize(name, values)


def hog(s):
    """Take all of the resource, the pool and the shelf, so that every call in WAITS waits."""
    s.start("hog", s.resource.acquire, priority=100)
    s.start("hog", s.pool.acquire, 5, priority=100)
    yield s.shelf.put("a")
    yield s.shelf.put("b")
    yield s.tank.put(4)
    yield sim.hold(0)
    s.seen()


def choose_a_unit(s, **options):
    s.pool.units()  # which numbers those that are held
    return s.pool.acquire(where=bool, priority=0.5, **options)  # here


# Every call that takes a timeout.
WAITS = {
    "Queue.get": lambda s, **options: s.queue.get(1, **options),
    "Queue.put": lambda s, **options: s.tank.put(1, **options),
    "Resource.acquire": lambda s, **options: s.resource.acquire(**options),
    "Resource.preempt": lambda s, **options: s.resource.preempt(**options),
    "Pool.acquire": lambda s, **options: s.pool.acquire(2, **options),
    "Pool.preempt": lambda s, **options: s.pool.preempt(2, **options),
    "Store.put": lambda s, **options: s.shelf.put("c", **options),
    "Store.get": lambda s, **options: s.store.get(**options),
    "Store.take": lambda s, **options: s.store.take(**options),
    "Store.take(item)": lambda s, **options: s.shelf.take("z", **options),
    "Store.take(where)": lambda s, **options: s.shelf.take(where=str.isdigit, **options),
    "Store.take(key)": lambda s, **options: s.store.take(key=abs, **options),
    "Queue.get(whole)": lambda s, **options: s.queue.get(1, whole=True, **options),
    "Pool.acquire(where)": choose_a_unit,
    "PQueue.get": lambda s, **options: s.lanes[0].get(**options),
    "PQueue.take": lambda s, **options: s.lanes[0].take(**options),
    "wait_for": lambda s, **options: s.condition.wait_for(lambda: False, **options),
    "wait_event": lambda s, **options: s.alarm.schedule(1e6).wait_event(**options),
    "wait_process": lambda s, **options: sim.wait_process(s.start("", sim.suspend), **options),
}


def empty_handed(wait, signal):
    """What the call named `wait` gives when `signal` interrupts it."""
    if wait in ("Store.get", "PQueue.get"):
        return signal, None
    return None if ".take" in wait else signal
