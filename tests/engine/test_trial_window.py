"""A trial's warm-up, window, cooldown and end."""

from math import inf, isnan, nan

import numpy as np
import pytest
from harness import run
from stage import build, each, fails, play

import cimba.sim as sim


def ticking(s):
    while True:
        s.samples.add(sim.now())
        s.state += 1
        yield s.queue.put(1)
        yield sim.hold(1)


def final(script, query, **window):
    """What `query` gives in the collector, and when."""
    return play(script, lambda s: s.note(query(s)), **window)[-1]


@each("name", "duration", "warmup", "cooldown")
@each("value", -1, nan, inf, "1")
def test_bad_lengths(name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        build(ticking)[0].experiment(**{"duration": 1, name: value})


@each("start", 0, 100, -7.5)
def test_the_start_of_a_trial(start):
    def script(s):
        s.note(s.start_time, s.warmup_s, s.duration_s, s.cooldown_s)
        s.note(s.state, s.level, isnan(s.output), s.queue.level(), s.store.length())

    log = play(script, lambda s: s.note(), start_time=start, warmup=1, duration=2, cooldown=4)
    assert log == [(start, start, 1, 2, 4), (start, 0, 0, True, 0, 0), (start + 7,)]


def test_samples_and_state_go_on_through_the_cooldown():
    found = final(
        ticking, lambda s: (list(s.samples.values()), s.state), warmup=2, duration=2, cooldown=2
    )
    assert found == (6, ([2, 3, 4, 5], 6))


def test_a_history_spans_the_window():
    _, rows = final(ticking, lambda s: s.queue.history().table().tolist(), warmup=1.5, duration=2)
    assert rows == [[1.5, 2, 0.5], [2, 3, 1], [3, 4, 0.5], [3.5, 4, 0]]


@each("warmup", 0, 2)
def test_changes_in_the_cooldown_leave_the_history_alone(warmup):
    def script(s):
        yield sim.hold(1)
        yield s.queue.put(1)
        yield sim.hold(10)
        yield s.queue.put(99)

    def query(s):
        history = s.queue.history()
        return history.mean(), history.max(), history.quantile(1), history.table()[-1, 1]

    found = final(script, query, warmup=warmup, duration=10 - warmup, cooldown=5)
    assert found == (15, (1 if warmup else 0.9, 1, 1, 1))


@each("warmup, kept", (0, [-1, 0, 1]), (1, [-1, 0]))
def test_samples_at_the_opening_instant(warmup, kept):
    class Model(sim.Model):
        samples: sim.Dataset

        @sim.process(priority=1)
        def early(self):
            if warmup:
                yield sim.hold(warmup)
            self.samples.add(1)

        @sim.process(copies=2)
        def late(self, copy):
            yield sim.hold(warmup)
            self.samples.add(-copy)

        @sim.collect
        def measure(self):
            self.samples.capture()

    assert sorted(run(Model, warmup=warmup, duration=1).dataset("samples")) == kept


@each("window", {"duration": 5}, {"duration": 2, "cooldown": 3}, {"warmup": 5, "duration": 0})
def test_only_positive_priorities_run_at_the_end(window):
    def script(s):
        for priority in (-1, 0, 1):
            s.alarm.schedule(5, priority, priority)
        s.alarm.schedule(5.1, "late", 9)

    assert play(script, **window) == [(5, 1)]


def test_a_self_scheduling_event_ends_with_the_trial():
    def script(s):
        def again():
            s.note()
            s.callback.schedule(1, again)

        again()

    assert play(script, duration=3) == [(0,), (1,), (2,)]


def test_collectors_see_the_final_state_and_cleanup_changes_no_result():
    def script(s):
        yield s.pool.acquire(3)
        try:
            yield sim.suspend()
        finally:
            s.note("cleanup")
            s.output = s.state = 99

    def collect(s):
        s.note("collect")
        s.output = s.pool.in_use()

    model, log = build(script, collect)
    experiment = run(model, duration=4)
    assert log == [(4, "collect"), (4, "cleanup")]
    assert (experiment["output"][0], experiment["state"][0]) == (3, 0)


@each("duration, end", (10, 10), (None, 4))
def test_running_out_of_activity(duration, end):
    def script(s):
        yield sim.hold(2)
        yield s.queue.put(1)
        yield sim.hold(2)
        yield sim.hold(inf)

    assert final(script, lambda s: s.queue.mean_level(), duration=duration) == (end, 1 - 2 / end)


@each("duration", 10, None)
@each("finish", sim.end_trial, sim.clear_events)
def test_an_early_end_closes_the_window(finish, duration):
    def script(s):
        s.alarm.schedule(4, priority=-1)
        yield sim.hold(1)
        yield s.queue.put(4)
        yield sim.hold(3)
        finish()
        s.note("goes on")

    log = play(script, lambda s: s.note(s.queue.mean_level()), duration=duration)
    assert log == [(4, "goes on"), (4, 3)]


@each("delay, end", (2, 3), (20, 10))
def test_work_scheduled_after_clear_events(delay, end):
    def script(s):
        s.start("holder", sim.hold, 2)
        handle = s.alarm.schedule(2)
        s.start("watcher", handle.wait_event, keep=0)
        yield sim.hold(1)
        sim.clear_events()
        assert not handle.scheduled()
        yield sim.hold(delay)

    log = play(script, lambda s: s.note(), duration=10)
    assert log == [(1, "watcher", sim.CANCELLED), (end,)]


def test_an_end_in_the_warm_up_measures_nothing():
    def script(s):
        s.callback.schedule(2, sim.end_trial)
        yield from ticking(s)

    _, means = final(
        script, lambda s: [s.samples.mean(), s.queue.mean_level()], warmup=5, duration=5
    )
    assert np.isnan(means).all()


def test_an_exception_fails_its_own_trial_only(capsys):
    class Model(sim.Model):
        divisor: sim.Param
        unset: sim.Output
        ratio: sim.Output

        @sim.process
        def divide(self):
            self.ratio = 0
            yield sim.hold(3)
            self.ratio = 6 / self.divisor

    experiment = Model().experiment(duration=9, divisor=[1, 0, 2], seed=1)
    assert experiment.run(1) == 1
    np.testing.assert_equal(experiment["ratio"], [6, nan, 3])
    (error,) = experiment.errors
    assert (error.params, error.seed, error.time) == ({"divisor": 0}, experiment["seed"][1], 3)
    assert "ZeroDivisionError" in error.traceback
    assert "6 / self.divisor" in capsys.readouterr().err


def test_an_exception_stops_the_trial_at_once():
    def script(s):
        s.callback.schedule(1, lambda: 1 / 0)
        s.alarm.schedule(1)

    model, log = build(script, lambda s: s.note("collected"))
    assert model.experiment(duration=5).run() == 1
    assert log == []


def test_an_exception_in_the_final_cleanup_fails_the_trial():
    def script(s):
        try:
            yield sim.suspend()
        finally:
            raise KeyError("cleanup")

    assert "KeyError: 'cleanup'" in fails(script)


def test_a_line_moves_again_after_clear_events():
    def script(s):
        for item in range(3):
            s.start(item, s.shelf.put, item)
        yield sim.hold(1)
        yield s.shelf.take()
        sim.clear_events()
        s.start("newcomer", s.shelf.put, 3)
        yield sim.hold(1)

    assert final(script, lambda s: s.shelf.length()) == (2, 2)


def test_a_dataset_made_by_hand_drops_the_warm_up():
    def script(s):
        samples = sim.Dataset()
        samples.add(1)
        yield sim.hold(3)
        s.note(samples.count())

    assert play(script, warmup=2, duration=5) == [(3, 0)]
