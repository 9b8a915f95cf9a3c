"""Blocks, joint acquisition, lines, continuous amounts, arrival profiles and diagnosis."""

import math
import pickle
import signal

import numpy as np
import pandas as pd
import pytest
from harness import failure, run
from pytest import approx
from scipy import stats
from stage import build, fails, play, scenario

import cimba.sim as sim


@scenario
def test_a_block_releases_only_what_it_took(s):
    yield s.pool.acquire(1)
    with s.pool:
        yield s.pool.acquire(1)
        with pytest.raises(KeyError), s.pool, s.resource:
            yield s.pool.acquire(2)
            raise KeyError
        assert s.pool.held() == 2
    assert s.pool.held() == 1


@scenario
def test_a_block_releases_what_it_took_after_losing_the_earlier_units(s):
    yield s.pool.acquire(2)
    with s.pool:
        s.start("thief", s.pool.preempt, 5, priority=1, keep=1)
        assert (yield sim.hold(9)) == sim.PREEMPTED
        yield s.pool.acquire(3)
    assert s.pool.held() == 0


def test_a_block_ends_cleanly_when_its_process_is_stopped_in_line():
    def script(s):
        def customer():
            with s.resource:
                yield s.resource.acquire()
                yield sim.hold(9)

        first, second = sim.spawn(customer()), sim.spawn(customer())
        yield sim.hold(1)
        sim.stop(second)
        sim.stop(first)
        s.note(s.resource.in_use())

    assert play(script) == [(1, 0)]


@scenario
def test_a_reserving_acquire_all_holds_nothing_and_keeps_its_places(s):
    s.start("holder", s.resource.acquire, keep=2)
    joint = s.start("joint", sim.acquire_all, {s.resource: 1, s.pool: 4}, keep=1, reserve=True)
    later = s.start("later", s.pool.acquire, 1)
    yield sim.hold(1)
    assert (s.pool.in_use(), s.pool.line.waiters()) == (0, [joint, later])
    yield sim.hold(1.5)
    assert s.seen() == [(0, "holder", 0), (2, "joint", 0), (2, "later", 0)]
    assert (s.pool.held(joint), s.resource.held(joint)) == (4, 1)


@scenario
def test_acquire_all_leaves_every_line_when_it_ends_otherwise(s):
    s.start("holder", s.resource.acquire)
    s.start("timed", sim.acquire_all, [s.pool, s.resource], timeout=1)
    interrupted = s.start("interrupted", sim.acquire_all, [s.resource, s.pool], reserve=True)
    s.start("later", s.pool.acquire, 5)
    yield sim.hold(2)
    sim.interrupt(interrupted, 7)
    yield sim.hold(1)
    assert s.seen()[1:] == [(1, "timed", sim.TIMEOUT), (2, "interrupted", 7), (2, "later", 0)]
    assert (yield sim.acquire_all([s.resource], timeout=0)) == sim.TIMEOUT


@scenario
def test_a_joint_request_moves_in_every_line_with_its_priority(s):
    yield s.resource.acquire()
    first = s.start("first", sim.acquire_all, [s.resource, s.pool])
    second = s.start("second", sim.acquire_all, [s.pool, s.resource])
    yield sim.hold(1)
    sim.set_priority(second, 1)
    assert s.pool.line.waiters() == s.resource.line.waiters() == [second, first]


def test_philosophers_who_take_both_forks_never_deadlock():
    def script(s):
        forks = [sim.Resource() for _ in range(5)]

        def philosopher(seat):
            for _ in range(20):
                with forks[seat], forks[seat - 1]:
                    yield sim.acquire_all([forks[seat], forks[seat - 1]])
                    yield sim.hold(1)
            s.note("fed")

        for seat in range(5):
            sim.spawn(philosopher(seat))

    assert len(play(script)) == 5


@scenario
def test_acquire_any_takes_one_and_says_which(s):
    assert (yield sim.acquire_any([s.resource, s.pool])) == (sim.SUCCESS, s.resource)
    yield s.pool.acquire(5)
    s.start("timed", sim.acquire_any, [s.resource, s.pool], timeout=0.5)
    waiter = s.start("waiter", sim.acquire_any, {s.resource: 1, s.pool: 2})
    yield sim.hold(1)
    s.pool.release(5)
    s.resource.release()
    yield sim.hold(1)
    assert s.seen() == [(0.5, "timed", (sim.TIMEOUT, None)), (1, "waiter", (0, s.resource))]
    assert (s.pool.in_use(), s.pool.line.length(), s.resource.held(waiter)) == (0, 0, 1)


@pytest.mark.parametrize(
    "call, words",
    [
        (lambda s: sim.acquire_all({s.pool: 6}), "6 is too many"),
        (lambda s: sim.acquire_all([s.store]), "only a Resource or a Pool"),
        (lambda s: sim.acquire_any([]), "at least one"),
        (lambda s: sim.acquire_any({s.pool, s.resource}), "in a list"),
        (lambda s: s.pool.work(1, on_interrupt="retry"), "on_interrupt must be"),
        (lambda s: s.pool.set_capacity(1.5), "whole number"),
        (lambda s: s.lanes[0].set_capacity(1), "has no capacity"),
        (lambda s: s.queue.put(1e10 + 0.5), "at most 9e9"),
    ],
)
def test_bad_calls_say_why(call, words):
    assert words in fails(call)


def test_lifo_lines_serve_the_latest_among_equals():
    order = []

    class Stack(sim.Model):
        crane: sim.Resource = sim.lifo()

        @sim.process(copies=5)
        def box(self, number):
            sim.set_priority(sim.current(), number == 2)
            yield sim.hold(number / 10)
            yield self.crane.work(1)
            order.append(number)

    run(Stack)
    assert order == [0, 2, 4, 3, 1]


def test_line_statistics_count_everyone_who_came_in_the_window():
    def script(s):
        s.start("early", s.resource.acquire, keep=3)
        s.start("also early", s.resource.acquire, keep=1)
        yield sim.hold(2)
        s.start("gives up", s.resource.acquire, timeout=0.5)
        s.start("balks", s.resource.acquire, timeout=0)
        s.start("served", s.resource.acquire)
        s.start("still waits", s.resource.acquire)
        yield s.pool.acquire(1)

    def collect(s):
        waits, expected = s.resource.line.waits(), [0.5, 0, 2, 9]
        assert (waits.served, waits.gave_up, waits.waiting) == (1, 2, 1)
        assert (waits.mean(), waits.max()) == (approx(np.mean(expected)), 9)
        assert waits.std() == approx(np.std(expected, ddof=1))
        assert s.resource.line.mean_length() == approx((2 + 0.5 + 2 + 9) / 10)
        assert (s.pool.line.waits().count(), s.pool.line.waits().mean()) == (1, 0)
        assert math.isnan(s.condition.line.waits().mean())

    play(script, collect, warmup=1, duration=10)


def test_a_line_keeps_its_rows_with_the_event_log():
    def script(s):
        _ = yield s.queue.get(1, timeout=2)
        s.note(s.queue.get_line.history().table().tolist())

    assert play(script, event_log=True) == [(2, [[0, 0, 0], [0, 1, 2], [2, 0, 0]])]
    assert "event_log=True" in fails(script)


@scenario
def test_a_stores_takers_of_all_kinds_form_one_line(s):
    takers = [
        s.start("a", s.store.take, 7),
        s.start("b", s.store.get),
        s.start("c", s.store.take, 8),
    ]
    yield sim.hold(1)
    assert (s.store.get_line.waiters(), len(s.store.put_line)) == (takers, 0)
    with pytest.raises(sim.SimulationError, match="while in use"):
        s.store.get_line.lifo = True


@scenario
def test_fractions_add_up_as_people_expect(s):
    for part, count in ((0.1, 10), (1 / 3, 3), (2 / 3, 3)):
        for _ in range(count):
            yield s.tank.put(part)
        assert (yield s.tank.get(round(part * count), timeout=0)) == sim.SUCCESS
        assert s.tank.level() == approx(0, abs=1e-8)
    assert (yield s.tank.get(1e-6, timeout=0)) == sim.TIMEOUT
    yield s.queue.put(100)
    for _ in range(150):
        assert (yield s.queue.get(2 / 3, timeout=0)) == sim.SUCCESS


def test_a_queue_that_turns_continuous_keeps_its_history_and_its_waiters():
    def script(s):
        s.start("getter", s.tank.get, 3)
        for amount in (2, 2, 1, 0.25, 1.5):
            yield sim.hold(1)
            yield s.tank.put(amount)

    def collect(s):
        history = s.tank.history()
        levels, weights = [0, 1, 2, 2.25, 3.75], [2, 1, 1, 1, 5]
        mean = np.average(levels, weights=weights)
        assert (s.tank.level(), s.tank.space(), s.tank.capacity()) == (3.75, 0.25, 4)
        assert (history.mean(), history.median(), history.max()) == (approx(mean), 2.25, 3.75)
        assert history.std() ** 2 == approx(np.average((levels - mean) ** 2, weights=weights))
        assert s.tank.utilization() == approx(mean / 4)

    assert play(script, collect, duration=10) == [(2, "getter", 0)]


def test_a_tank_may_have_a_fractional_capacity():
    class Depot(sim.Model):
        level: sim.Output
        tank: sim.Queue = sim.continuous(2.5)

        @sim.process
        def fill(self):
            yield self.tank.put(3)

        @sim.collect
        def look(self):
            self.level = self.tank.level()

    assert run(Depot, duration=1)["level"] == 2.5


def arrivals(profile, scale=1.0, **window):
    def script(s):
        while True:
            yield sim.hold(profile.gap(scale))
            s.note()

    return np.array([time for (time,) in play(script, **window)])


@pytest.mark.parametrize("scale", [1.0, 0.01])
def test_counts_per_interval_follow_a_repeating_profile(scale):
    profile = pickle.loads(pickle.dumps(sim.RateProfile({1: 4, 2: 0, 5: 0.5}, period=6)))
    days = int(3000 / scale)
    times = arrivals(profile, scale, start_time=-12, duration=6 * days)
    counts = np.bincount((times % 6).astype(int), minlength=6)
    expected = np.array([0.5, 4, 0.5]) * days * scale
    assert counts[2:5].tolist() == [0, 0, 0]
    assert stats.chi2.sf(((counts[[0, 1, 5]] - expected) ** 2 / expected).sum(), 3) > 1e-3
    by_day = np.bincount(((times + 12) // 6).astype(int), minlength=days)
    assert by_day.var() == approx(by_day.mean(), rel=0.1)


def test_a_one_off_profile_ends_its_arrivals():
    times = arrivals(sim.RateProfile([(2, 500), (3, 0)]))
    assert 2 < times.min() < times.max() < 3 and 420 < len(times) < 580
    assert len(arrivals(sim.RateProfile({0: 0}, period=1))) == 0


def crossed(s, timeout=None):
    def worker(first, second):
        yield first.acquire(first.capacity()) if first is s.pool else first.acquire()
        yield sim.hold(1)
        yield second.acquire(timeout=timeout)

    return sim.spawn(worker(s.resource, s.pool)), sim.spawn(worker(s.pool, s.resource))


def test_a_deadlock_fails_the_trial_though_other_things_go_on():
    def script(s):
        crossed(s)
        while True:
            yield sim.hold(1)

    experiment = build(script)[0].experiment(duration=9)
    assert experiment.run() == 1
    assert "DeadlockError" in experiment.errors[0].traceback
    assert "worker waits for pool, held by worker" in experiment.errors[0].traceback
    assert "yield second.acquire" in experiment.errors[0].traceback
    assert str(experiment.stalls()).splitlines() == [
        "worker waits in acquire() on pool, held by worker (5)",
        "worker waits in acquire() on resource, held by worker (1)",
    ]


def test_processes_that_wait_for_each_others_end_are_a_deadlock():
    def script(s):
        yield s.resource.acquire()
        yield sim.wait_process(s.start("child", s.resource.acquire))

    assert "main waits for actor to end" in fails(script)


def with_timeouts(s):
    crossed(s, timeout=99)


def with_a_timer(s):
    sim.timer_add(crossed(s)[0], 99, 1)


def with_a_supervisor_who_has_stepped_in_before(s):
    while True:
        workers = crossed(s)
        yield sim.hold(5)
        for worker in workers:
            sim.stop(worker)


def with_a_holder_outside_the_cycle(s):
    s.start("outsider", s.pool.acquire, 2, keep=99)

    def worker():
        yield s.pool.acquire(1)
        yield sim.hold(1)
        yield s.pool.acquire(2)

    sim.spawn(worker())
    sim.spawn(worker())


def asking_for_more_than_there_is(s):
    s.start("behind", s.pool.acquire, 1, priority=-1)
    yield s.pool.acquire(3)
    yield s.pool.acquire(3)


@pytest.mark.parametrize(
    "script",
    [
        with_timeouts,
        with_a_timer,
        with_a_supervisor_who_has_stepped_in_before,
        with_a_holder_outside_the_cycle,
        asking_for_more_than_there_is,
    ],
)
def test_waits_that_may_yet_end_are_no_deadlock(script):
    assert sum(each.count for each in run(build(script)[0], duration=9).stalls()) >= 2


def test_an_idle_server_is_listed_and_is_normal():
    def script(s):
        s.start("server", s.store.take)
        s.start("server", s.store.take)

    experiment = run(build(script)[0], duration=1, replications=2)
    assert experiment.stalls(1) == (sim.Stall("actor", "take", "store", {}, 2),)


def holds_for_nothing(s):
    while True:
        yield sim.hold(0)


def never_waits(s):
    while True:
        yield s.queue.put(1)


def pours_for_ever(s):
    s.start("drain", s.tank.get, 2**62)
    yield s.tank.put(2**62)


def schedules_itself(s):
    def again():
        s.callback.schedule(0, again)

    again()


@pytest.mark.parametrize(
    "script, culprit",
    [
        (holds_for_nothing, "process main"),
        (never_waits, "process main"),
        (pours_for_ever, ""),
        (schedules_itself, "event on_callback"),
    ],
)
def test_a_zero_time_loop_is_stopped_and_named(script, culprit):
    assert f"{culprit} is in a loop" in fails(script, duration=1, instant_limit=1000)


@pytest.mark.plain_only
@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="it needs a timer's signal")
def test_ctrl_c_ends_a_loop_that_runs_no_model_code():
    def script(s):
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        yield from pours_for_ever(s)

    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        play(script, duration=1, instant_limit=2**62)
    signal.signal(signal.SIGALRM, previous)


def test_the_instant_limit_applies_to_each_instant():
    def script(s):
        for step in range(5000):
            yield sim.hold(step % 900 == 0)
        s.note()

    assert play(script, instant_limit=1000) == [(6,)]


def test_the_event_log_is_a_table():
    def script(s):
        s.start("low", s.pool.acquire, 4, priority=-1)
        yield sim.hold(1)
        yield s.pool.preempt(2)
        _ = yield s.queue.get(1, timeout=1)
        yield s.store.put("x")

    frame = pd.DataFrame(run(build(script)[0], event_log=True).event_log())
    assert " ".join(frame) == "time process process_id entity action amount priority unit item"
    assert [each for each in frame.pop("item") if each] == ["x"]
    assert [each for each in frame.pop("unit") if each] == ["0 1 2 3", "0 1 2 3", "0 1", "0 1"]
    assert frame.fillna(0).values.tolist() == [
        [0, "main", 1, "", "start", 0, 0],
        [0, "actor", 2, "", "start", 0, -1],
        [0, "actor", 2, "pool", "acquire", 4, -1],
        [1, "actor", 2, "pool", "preempted", 4, -1],
        [1, "main", 1, "pool", "acquire", 2, 0],
        [1, "main", 1, "queue", "wait", 0, 0],
        [2, "main", 1, "queue", "leave", 0, 0],
        [2, "main", 1, "store", "put", 1, 0],
        [2, "main", 1, "pool", "release", 2, 0],
        [2, "main", 1, "", "end", 0, 0],
    ]


def test_the_event_log_outlasts_a_failure():
    model = build(lambda s: s.resource.release())[0]
    experiment = model.experiment(duration=1, event_log=True)
    assert experiment.run() == 1
    assert experiment.event_log()["action"].tolist() == ["start"]
    assert "holds 0" in failure(model)
