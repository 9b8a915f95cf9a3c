"""Any call on any of the engine's types, however it was made, returns or raises."""

import gc
import random
import sys
import threading
from contextlib import suppress
from math import inf, nan

import pytest
from harness import SCALE, Notes, free_garbage
from stage import build, each, fails, hog, play, scenario

import cimba.sim as sim
from cimba import _core, _entities
from cimba._engine import (
    _equipment,
    _events,
    _holdings,
    _joint,
    _pools,
    _processes,
    _rosters,
    _stats,
    _status,
    _stores,
    _timetables,
)

pytestmark = pytest.mark.plain_only

MODULES = (
    *(_core, _entities, _equipment, _events, _holdings, _joint, _pools, _processes, _rosters),
    *(_stats, _status, _stores, _timetables),
)
TYPES = [
    kind
    for module in MODULES
    for name, kind in vars(module).items()
    # Nothing gives a model its Trial.
    if isinstance(kind, type) and kind.__module__ == module.__name__ and name != "Trial"
]
ODD = [None, 0, 1, 3, -1, 0.5, inf, nan, 1e308, 2**63 - 1, -(2**63), 10**30, "x", int, {0: 1}, []]
SPECIAL = {f"__{name}__" for name in ("enter", "exit", "len", "repr", "hash", "index", "init")}
VERBS = [
    verb
    for verb in vars(sim).values()
    if type(verb) is type(len) and verb.__name__ != "end_trial" and "log" not in verb.__name__
]


def members(thing):
    public = [name for name in dir(thing) if name[0] != "_" or name in SPECIAL]
    return [name for name in public if not name.endswith(("_file", "correlogram", "acf"))]


def try_everything(thing):
    """Return how many calls were refused."""
    refused = 0
    for name in members(thing):
        for arguments in [(), (None,) * 3, *zip(ODD), *zip(ODD, reversed(ODD), strict=True)]:
            try:
                member = getattr(thing, name)
                member(*arguments) if callable(member) else setattr(thing, name, *arguments)
            except Exception:
                refused += 1
    return refused


def made_by_hand(kind):
    things = []
    for make in (
        kind,
        lambda: kind.__new__(kind),
        lambda: kind.__new__(kind, {0: 1}),
        lambda: type("Mine", (kind,), {"__init__": lambda self: None})(),
    ):
        with suppress(TypeError, sim.SimulationError):
            things.append(make())
    return things


@pytest.mark.parametrize("kind", TYPES, ids=lambda kind: kind.__name__)
def test_types_made_by_hand_before_within_and_after_a_trial(kind):
    things, finished = made_by_hand(kind), []

    def script(s):
        things.extend(made_by_hand(kind))
        finished.append(all(map(try_everything, things)))

    assert all(map(try_everything, things))
    build(script)[0].experiment(duration=1).run()
    assert all(map(try_everything, things))
    assert finished == [True]


@each("seed", *range(30 * SCALE))
def test_random_calls_from_processes_callbacks_predicates_and_finalizers(seed):
    rng = random.Random(seed)
    things, calls = Notes(), Notes()

    class Meddler:
        def __call__(self, *_):
            return rng.choice((meddle(), 0, 1))

        def __del__(self):
            with suppress(GeneratorExit):  # it may stop the running process
                if things:
                    meddle()

    def argument():
        pools = rng.choices([each for each in things if isinstance(each, sim.Pool)], k=2)
        chosen = rng.choice([rng.choice(ODD), rng.choice(things), 1, 2, pools, Meddler])
        return Meddler() if chosen is Meddler else chosen

    def meddle(*_):
        target = rng.choice(things)
        calls.append(target)
        with suppress(Exception):
            names = [name for name in members(target) if name[0] != "_" or "_e" in name]
            verb = rng.choice([getattr(target, rng.choice(names)), rng.choice(VERBS)])
            result = verb(*[argument() for _ in range(rng.choice((0, 1, 1, 2)))])
            if type(result) in TYPES:
                things.append(result)
            return result

    def actor(s):
        try:
            for _ in range(50):
                result = meddle()
                yield result if "a wait" in repr(result) else sim.hold(rng.random())
        finally:
            meddle()

    def script(s):
        things[:] = s.tank, s.resource, s.pool, s.shelf, s.lanes[0], s.condition, sim.Pool(2)
        for time in range(10):
            things.append(sim.spawn(actor(s), priority=time % 3))
            things.append(s.callback.schedule(time, meddle))

    model = build(script)[0]
    model.experiment(duration=20, replications=10, seed=seed, event_log=seed % 2 == 0).run(1)
    things.clear()  # or late finalizers would meddle in other tests
    assert len(calls) > 100


@each(
    "use",
    lambda old: old.pool.set_capacity(1),
    lambda old: old.tank.set_capacity(1.5),
    lambda old: old.pool.fail(),
    lambda old: old.pool.work(1),
    lambda old: old.pool.__enter__(),
    lambda old: old.pool.holders(),
    lambda old: old.pool.line.waiters(),
    lambda old: old.store.get_line.waits(),
    lambda old: sim.acquire_all([old.pool]),
    lambda old: sim.acquire_any([old.pool]),
)
def test_operations_on_the_entities_of_another_trial(use):
    kept = []
    play(kept.append)
    with pytest.raises(sim.SimulationError, match="no trial"):
        use(*kept)
    assert "another trial" in fails(lambda s: use(*kept))


@each("link", "store", "struct", "event", "work")
def test_a_very_long_chain_is_freed(link):
    class Leader(sim.Struct):
        ahead: object

    freed = []

    class First:
        def __del__(self):
            freed.append(True)

    def follower(s, ahead):
        yield s.resource.work(lambda: 0 if ahead else 1)

    def script(s):
        last = First()
        for _ in range(100_000):
            ahead = last
            if link == "store":
                (last := sim.Store()).put(ahead)
            elif link == "event":
                last = s.alarm.schedule(9, ahead)
            elif link == "work":
                last = sim.spawn(follower(s, ahead))
            else:
                Leader(last := sim.spawn(follower(s, 1))).ahead = ahead

    play(script, duration=1)
    gc.collect()
    assert freed


@each("call", lambda s: sim.stop(s.state), lambda s: s.condition.signal())
@scenario
def test_another_thread_may_not_run_the_models_code(s, call):
    errors = []

    def intrude():
        try:
            call(s)
        except sim.SimulationError as error:
            errors.append(str(error))

    s.state = s.start("waiter", s.condition.wait_for, lambda: True)
    yield sim.hold(1)
    thread = threading.Thread(target=intrude)
    thread.start()
    thread.join()
    assert errors == ["the trial is running in another thread"]


def test_ten_thousand_trials_with_failures_leak_nothing():
    def script(s):
        yield from hog(s)
        s.start("all", sim.acquire_all, [s.pool, s.resource])
        s.start("any", sim.acquire_any, [s.pool, s.resource], timeout=9)
        s.start("work", s.pool.work, lambda: 1)
        s.start("taker", s.store.take, where=bool)
        s.queue.put(0.5)
        with s.pool:
            s.pool.set_capacity(6)
            yield s.pool.preempt(1)
            s.resource.fail(interrupt=False)
            yield sim.hold(1)
            ending = random.randrange(20)
            if ending == 0:
                raise KeyError(s)
            if ending == 1:
                sim.hold(1)
            if ending == 2:
                yield sim.wait_process(s.start("child", s.pool.acquire, 6))

    def usage(trials):
        experiment = model.experiment(duration=5, replications=trials, seed=1, event_log=True)
        assert 0 < experiment.run(1) < trials / 4
        del experiment
        log.clear()
        free_garbage()
        return len(gc.get_objects()), sys.getallocatedblocks(), sys.getrefcount(sim.SimulationError)

    model, log = build(script)
    before, after = [usage(trials) for trials in (500, 500, 10_000)][1:]
    assert all(late - early < 100 for early, late in zip(before, after, strict=True))
