"""What the end of a trial shows of processes that look stuck, and of lines that grow."""

import random

import pytest
from pytest import approx

import cimba.sim as sim
from cimba._core import Trial
from cimba._engine._stalls import troubles
from cimba._engine._timetables import Timetable
from cimba._model.clocks import follow_shifts

pytestmark = pytest.mark.plain_only


def troubles_of(start, duration=1000, warmup=0):
    with Trial(0, 1, 0, 10**6, 10**6, False) as trial:
        _entities = start()
        trial.run(warmup, duration, 0)
        return troubles(trial)


def every(gap, action):
    while True:
        yield sim.hold(gap())
        action()


def job(pool, duration):
    yield pool.work(duration)


def mover(source, target, duration):
    while True:
        item = 1 if source is None else (yield source.take())
        yield sim.hold(duration())
        if target is not None:
            yield target.put(item)


def test_a_jam_beside_a_ticking_clock_looks_stuck():
    def start():
        shelf = sim.Store(1, name="shelf")
        sim.spawn(mover(None, shelf, lambda: 2))
        sim.spawn(mover(shelf, shelf, lambda: 3))
        sim.spawn(every(lambda: 1, int))

    assert troubles_of(start) == ((("mover", "put", "shelf", 2, 5.0),), ())


def test_a_unit_that_is_never_released_leaves_the_rest_stuck():
    def hog(pool):
        yield pool.acquire()
        yield sim.suspend()

    def start():
        pool = sim.Pool(1, name="beds")
        sim.spawn(hog(pool))
        sim.spawn(every(lambda: 300, lambda: sim.spawn(job(pool, 1))))

    assert troubles_of(start)[0] == (("job", "acquire", "beds", 3, 300.0),)


@pytest.mark.parametrize("seed", range(20))
def test_ordinary_queues_and_idle_servers_do_not_look_stuck(seed):
    rng = random.Random(seed)

    def start():
        pool, shifts, shelf, idle = sim.Pool(2), sim.Pool(1), sim.Store(2), sim.Store()
        follow_shifts(shifts, Timetable({0: 1, 500: 0, 2000: 1}), False)
        sim.spawn(every(lambda: rng.expovariate(1), lambda: sim.spawn(job(pool, 1.9))))
        sim.spawn(every(lambda: 100, lambda: sim.spawn(job(shifts, 1))))
        sim.spawn(mover(None, shelf, lambda: 1))
        sim.spawn(mover(shelf, None, lambda: rng.expovariate(1 / 200)))
        sim.spawn(mover(idle, None, lambda: 1))

    assert troubles_of(start)[0] == ()


def test_growth_shows_in_the_quarters():
    def start():
        ward, backlog, sink = sim.Pool(1, name="ward"), sim.Store(name="backlog"), sim.Store()
        sim.spawn(every(lambda: 1, lambda: sim.spawn(job(ward, 2))))
        sim.spawn(mover(None, backlog, lambda: 1))
        sim.spawn(mover(backlog, sink, lambda: 4))
        return ward, backlog, sink

    _, (level, line) = troubles_of(start, warmup=200)
    middles = [325, 575, 825, 1075]
    assert level[:3] == ("backlog", "level", approx(900, abs=2))
    assert line[:3] == ("ward", "line", approx(600, abs=2))
    assert level[3] == approx([0.75 * time for time in middles], rel=0.01)
    assert line[3] == approx([0.5 * time for time in middles], rel=0.01)


def test_a_long_line_that_is_steady_has_level_quarters():
    def start():
        pool = sim.Pool(1, name="desk")
        for _ in range(51):
            sim.spawn(job(pool, 1))
        sim.spawn(every(lambda: 1, lambda: sim.spawn(job(pool, 1))))

    assert troubles_of(start)[1][0][3] == approx([50] * 4, rel=0.01)
