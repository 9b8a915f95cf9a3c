"""Nothing piles up within a trial, or leaks between trials."""

import gc
import math
import tracemalloc
import weakref

import pytest
from harness import Notes, free_garbage
from stage import WAITS, build, each, hog, play

import cimba.sim as sim
from cimba._experiment import sweeping


class Parcel:
    pass


class Badge(sim.Struct):
    number: int


@pytest.fixture
def traced():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()


def brief():
    yield sim.hold(0)


def cancelled_events(s):
    s.alarm.schedule(1e9, Parcel()).cancel()
    sim.timer_set(sim.current(), 1e9)
    s.lanes[0].cancel(s.lanes[0].put(Parcel()))
    sim.current_event()
    yield sim.hold(1)


def unused_timeouts(s):
    s.callback.schedule(1, lambda: s.store.put(Parcel()))
    yield s.store.take(timeout=1e9)


def expired_waits(s):
    _ = yield s.queue.get(timeout=1)
    _ = yield s.store.take(Parcel(), timeout=1)
    _ = yield s.condition.wait_for(lambda: False, timeout=1)


def interrupted_holds(s):
    sim.interrupt(sim.current())
    yield sim.hold(1e9)


def finished_processes(s):
    yield sim.wait_process(sim.spawn(brief()))
    yield sim.wait_process(int(sim.spawn(brief())))
    Badge(sim.spawn(brief())).number = 1


def stopped_processes(s):
    process = int(s.start("holder", s.pool.acquire, 2))
    Badge(process).number = 1
    yield sim.hold(1)
    sim.despawn(process)
    s.seen()


@each(
    "cycle",
    cancelled_events,
    unused_timeouts,
    expired_waits,
    interrupted_holds,
    finished_processes,
    stopped_processes,
)
def test_nothing_piles_up(cycle, traced):
    sizes = []

    def script(s):
        for _ in range(2):
            for _ in range(3000):
                yield from cycle(s)
            sizes.append(traced())
        assert sim.event_count() < 3

    play(script, duration=1e6, history_limit=10)
    assert sizes[1] - sizes[0] < 3000


# Formatting tracebacks fills some of the interpreter's caches.
@each(
    "ending, fails, slack",
    (lambda: None, False, 4000),
    (sim.clear_events, False, 4000),
    (lambda: 1 / 0, True, 30_000),
)
def test_trials_leave_nothing_behind(ending, fails, slack, traced):
    parcels = weakref.WeakSet()

    def parcel(s):
        made = Parcel()
        made.owner = s, sim.current()
        parcels.add(made)
        return made

    def script(s):
        yield from hog(s)
        for wait in WAITS.values():
            s.start(parcel(s), wait, s, timeout=50)
        s.start("putter", s.shelf.put, parcel(s))
        s.lanes[1].put(parcel(s))
        s.alarm.schedule(50, parcel(s))
        s.samples.add(1)
        yield sim.hold(1)
        ending()

    model, log = build(script)
    sizes = []
    for replications in (20, 20, 50, 50):
        failures = model.experiment(duration=5, replications=replications, seed=1).run(1)
        assert failures == fails * replications
        log.clear()
        free_garbage()
        sizes.append(traced())
    assert not parcels
    # A leak shows in both runs. The interpreter may move its table of names in one of them.
    assert min(sizes[2] - sizes[1], sizes[3] - sizes[2]) < slack / 2


class Tangled(sim.Model):
    """Its callbacks are bound to it, and so may it be to itself."""

    is_tangled: sim.Param = False
    earlier: sim.Output
    parcel = itself = None

    @sim.event
    def ring(self):
        pass

    @sim.predicate
    def is_open(self):
        return True

    @sim.process(spawnable=True)
    def visit(self):
        yield sim.hold(1)

    @sim.process
    def host(self):
        self.earlier = sum(each() is not None for each in PARCELS)
        self.parcel, self.itself = Parcel(), self.is_tangled and self
        PARCELS.append(weakref.ref(self.parcel))
        sim.spawn(self.visit, self)
        yield self.ring.schedule(1).wait_event()


PARCELS = Notes()


@pytest.fixture
def no_spontaneous_collection():
    thresholds = gc.get_threshold()
    free_garbage()
    gc.set_threshold(0)
    yield
    gc.set_threshold(*thresholds)


@each("is_tangled, patience", (False, math.inf), (True, 0))
def test_finished_trials_do_not_pile_up(
    is_tangled, patience, monkeypatch, no_spontaneous_collection
):
    monkeypatch.setattr(sweeping, "_swept_at", math.inf)
    monkeypatch.setattr(sweeping, "_PATIENCE", patience)
    experiment = Tangled().experiment(duration=5, replications=8, is_tangled=is_tangled)
    assert experiment.run(workers=1) == 0
    assert experiment["earlier"].max() <= is_tangled
    free_garbage()
    for _ in range(6):
        with experiment.start() as trial:
            trial.run()
        assert trial.results["earlier"] <= 3  # the run's last, and one that `trial` held
        assert trial.model.is_open() and trial.model.ring.name == "ring"
