"""Warm-up advice and batch means."""

import numpy as np
import pytest
from harness import SCALE, run, run_function
from scipy import stats
from studies import Line

import cimba.random as random
import cimba.sim as sim


class Backlogged(Line):
    @sim.process
    def backlog(self):
        yield self.queue.put(200)


def series(make, **arguments):
    return run_function(lambda seed: {"x": make(np.random.default_rng(seed))}, **arguments)


@pytest.mark.parametrize("seed", range(5 * SCALE))
def test_mser_agrees_with_its_definition(seed):
    exp = series(lambda rng: 1e6 + 9 * 0.97 ** np.arange(603) + rng.normal(size=603), seed=seed)
    means = exp.dataset("x")[:600].reshape(-1, 5).mean(axis=1)
    best = min(range(90), key=lambda d: means[d:].var() / len(means[d:]))
    assert exp.warmup_advice("x").tolist() == [(5 * best, True)]


@pytest.mark.parametrize("window", [{}, {"start_time": 1000}, {"warmup": 100}])
def test_the_advice_is_about_the_time_that_a_backlog_takes_to_drain(window):
    exp = run(Backlogged, load=[0.5] * 7 + [1.2], duration=3000, replications=5, **window)
    advice = exp.warmup_advice("queue")
    assert advice["steady"].tolist() == [True] * 7 + [False]
    assert 380 < np.median(advice["warmup"][:7]) < 600  # 200 jobs, at a net rate of a half
    assert np.isnan(advice["warmup"][7]) and "No steady state shows at 1 of 8" in str(advice)


def test_constant_data_needs_no_warmup_and_scant_data_gives_no_advice():
    assert series(lambda _: [0.1] * 100).warmup_advice("x").tolist() == [(0, True)]
    assert not series(lambda _: [1, 2, 3]).warmup_advice("x")["steady"]
    assert not run(Line, duration=0).warmup_advice("queue")["steady"]


class Filling(sim.Model):
    captures: sim.Param = False
    beds: sim.Pool = 20
    stays: sim.Dataset

    @sim.process
    def arrive(self):
        while True:
            yield sim.hold(random.exponential(1))
            sim.spawn(self.stay())

    def stay(self):
        yield self.beds.work(random.exponential(15))

    @sim.collect
    def measure(self):
        if self.captures:
            self.beds.history().capture()
            self.beds.line.history().capture()


@pytest.mark.parametrize("name", ["beds", "beds.line"])
def test_a_history_needs_no_capture_for_advice(name):
    quiet, capturing = (run(Filling, captures=x, duration=500, replications=3) for x in (0, 1))
    for _ in range(2):  # trials that are added later count too
        assert quiet.plot_warmup(name).lines[0].get_ydata().tolist() == (
            capturing.plot_warmup(name).lines[0].get_ydata().tolist()
        )
        assert str(quiet.warmup_advice(name)) == str(capturing.warmup_advice(name))
        quiet.extend(replications=2)
        capturing.extend(replications=2)


def test_a_dataset_needs_a_capture_for_advice():
    exp = run(Filling, duration=5)
    with pytest.raises(KeyError, match=r"capture\(\)"):
        exp.warmup_advice("stays")
    with pytest.raises(KeyError, match="did you mean 'stays'"):
        exp.warmup_advice("stay")


def test_batch_means_of_a_dataset_agree_with_scipy():
    exp = series(lambda rng: rng.normal(size=1003), seed=1)
    means = exp.dataset("x")[3:].reshape(10, 100).mean(axis=1)
    low, high = stats.ttest_1samp(means, 0).confidence_interval(0.9)
    (row,) = exp.batch_means("x", batches=10, confidence=0.9)
    assert (row["mean"] - row["mean_hw"], row["mean"] + row["mean_hw"]) == pytest.approx(
        (low, high)
    )
    with pytest.raises(ValueError, match="too few"):
        exp.batch_means("x", batches=2000)


def test_batch_means_of_a_history_cover_the_theory():
    exp = run(Line, load=0.5, warmup=50, duration=8000, replications=100)
    rows = np.concatenate([exp.batch_means("queue", trial) for trial in range(100)])
    assert rows["mean"] == pytest.approx(exp["length"])
    assert 0.85 <= np.mean(abs(rows["mean"] - 0.5) <= rows["mean_hw"]) < 1
    assert rows["independent"].mean() > 0.85


def test_correlated_batches_are_pointed_out():
    table = series(lambda _: np.cumsum([random.uniform() for _ in range(999)])).batch_means("x")
    assert not table["independent"] and "too narrow" in str(table)


class Ward(sim.Model):
    load: sim.Param
    beds: sim.Pool = 20

    @sim.process
    def arrivals(self):
        while True:
            yield sim.hold(random.exponential(5 / (20 * self.load)))
            sim.spawn(self.patient())

    def patient(self):
        yield self.beds.work(random.exponential(5))

    @sim.collect
    def measure(self):
        self.beds.history().capture()


@pytest.mark.parametrize(("replications", "warmup"), [(1, 0), (10, 0), (10, 5000)])
def test_nothing_is_steady_while_a_line_grows(replications, warmup):
    exp = run(Ward, load=[0.8, 1.1, 1.3], warmup=warmup, duration=2000, replications=replications)
    advice = exp.warmup_advice("beds")
    assert advice["steady"].tolist() == [True, False, False]
    assert "At 2 of them, the line at beds goes on growing" in advice.caption


def test_the_summary_says_who_looks_stuck_and_since_when():
    class Forgetful(sim.Model):
        releases: sim.Param
        made: sim.Counter
        press: sim.Resource

        @sim.process(copies=2)
        def work(self):
            while True:
                yield self.press.acquire()
                yield sim.hold(3)
                self.made.add()
                if not self.releases:
                    yield sim.suspend()
                self.press.release()

    assert "stuck" not in str(run(Forgetful, releases=True, duration=100))
    said = run(Forgetful, releases=[True, False], duration=100).summary().caption
    assert "1 of 2 trials. In trial 1: work in acquire() on press since time 0." in said
