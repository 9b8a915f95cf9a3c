"""Misuse must raise and never crash; finished runs must leave nothing behind."""

import contextlib
import gc
import inspect
import itertools
import subprocess
import sys
import tracemalloc
import weakref

import pytest
from dropin_programs import Program, crowd
from harness import free_garbage

import cimba.simpy as simpy

PRELUDE = "import cimba.simpy as s; env = s.Environment(); e = env.event(); r = s.Store(env)\n"


@pytest.mark.parametrize(
    "code",
    [
        "r._do_put = r._trigger_put; r.put(1)",
        "env.step = env.run; env.run()",
        "s.Environment._now = s.Environment.now; env.now",
        "s.Event._defused = s.Event.defused; e.defused = True",
        "v = env.all_of([]).value; v.keys = v.__iter__; iter(v)",
        "b = s.core.BoundClass(None); b.cls = b; b(1)",
        "e._desc = e.__repr__; repr(e)",
        "r.put_queue = r; s.Store.__len__ = s.Resource.count.fget; r.users = r; len(r)",
        "c = e | e; c._events = (c,); c._remove_check_callbacks()",
        "c = e\nfor _ in range(200_000): c = c | e\nc._populate_value(s.events.ConditionValue())",
    ],
)
def test_endless_recursion_raises(code):
    run = subprocess.run([sys.executable, "-c", PRELUDE + code], capture_output=True, text=True)
    assert run.returncode == 1
    assert run.stderr.splitlines()[-1].startswith("RecursionError")


def test_long_chain_is_freed():
    env = simpy.Environment()
    event = first = env.event()
    for _ in range(300_000):
        event = env.timeout(1, value=event)
    env.run()
    gone = weakref.ref(first)
    del first, event
    assert gone() is None


def compiled_functions():
    resources = simpy.resources
    modules = simpy.core, simpy.events, resources.base, resources.resource, resources.store
    values = [value for m in (*modules, resources.container) for value in vars(m).values()]
    for cls in set(filter(inspect.isclass, values)):
        for attribute in vars(cls).values():
            function = getattr(attribute, "fget", attribute)
            if type(function).__name__ == "cython_function_or_method":
                yield function
            elif type(attribute).__name__ == "SlotField":
                yield from (attribute.__get__, attribute.__set__, attribute.__delete__)


def test_any_method_on_any_object():
    def samples():
        env = simpy.Environment()
        blanks = [cls.__new__(cls) for cls in (simpy.Process, simpy.Environment, simpy.Store)]
        return [None, 1, [], env, env.event(), simpy.PriorityResource(env), *blanks]

    calls = 0
    for function, count in itertools.product(compiled_functions(), (1, 2)):
        for arguments in itertools.product(samples(), repeat=count):
            with contextlib.suppress(Exception):
                function(*arguments)
                calls += 1
    assert calls > 500


def test_processed_event_is_not_reused_while_anything_knows_it():
    env = simpy.Environment()
    kept, weak = env.timeout(1, "kept"), weakref.ref(env.timeout(1, "weak"))
    env.timeout(1).label = "old"
    env.run()
    fresh = [env.event() for _ in range(40)]
    assert (kept.value, weak()) == ("kept", None)
    assert not any(event.triggered or hasattr(event, "label") for event in fresh)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_runs_leak_nothing():
    def blocks_after_runs():
        for seed in range(40):
            Program(simpy, seed).run()
        for seed in range(4):
            crowd(simpy, seed)
        free_garbage()
        return sys.getallocatedblocks()

    blocks_after_runs()
    before = blocks_after_runs()
    assert blocks_after_runs() - before < 40


def test_abandoned_run_is_collected():
    env = simpy.Environment()
    resource = simpy.PriorityResource(env)
    for _ in range(500):
        resource.request() | env.timeout(1)
    gone = weakref.ref(env)
    del env, resource
    gc.collect()
    assert gone() is None


def test_no_more_memory_than_simpy():
    import simpy as original

    def peak(library):
        def customer():
            with resource.request(priority=1) as request:
                yield request | env.timeout(1.5)

        tracemalloc.start()
        env = library.Environment()
        resource = library.PriorityResource(env)
        for _ in range(1000):
            env.process(customer())
        env.run()
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(simpy) < peak(original)
