"""Each resampler keeps what it is meant to keep."""

import pickle

import numpy as np
import pandas as pd
import pytest
from harness import run
from pytest import approx
from scipy import signal, stats

import cimba.sim as sim
from cimba import bootstrap

RAMP = np.arange(20.0)
WEEK = np.array([0, 5, 9, 2, -3, -6, -7.0])


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def many(resampler, count=1000):
    rng = np.random.default_rng(2)
    return np.array([resampler(rng) for _ in range(count)])


def shape(times):
    return 50 + 0.2 * times + WEEK[times % 7]


def lag(values, steps=1):
    return np.corrcoef(values[:-steps], values[steps:])[0, 1]


def test_iid(rng):
    values = bootstrap.iid(RAMP, 20_000)(rng)
    assert stats.chisquare(np.bincount(values.astype(int))).pvalue > 0.001
    assert abs(lag(values)) < 0.03


def test_fixed_blocks(rng):
    moving = bootstrap.moving_block(RAMP, 4003, 4)(rng)
    circular = bootstrap.circular_block(RAMP, 4000, 4)(rng).reshape(-1, 4)
    assert len(moving) == 4003 and (np.diff(moving[:4000].reshape(-1, 4)) == 1).all()
    assert set(moving[::4]) == set(range(17))
    assert (np.diff(circular) % 20 == 1).all() and set(circular[:, 0]) == set(RAMP)


def test_stationary_blocks_are_geometric(rng):
    values = bootstrap.stationary(np.arange(10_000), 50_000, 5)(rng)
    lengths = np.diff(np.flatnonzero(np.diff(values) % 10_000 != 1))
    assert (lengths.mean(), lengths.var()) == approx((5, 20), rel=0.06)
    assert many(bootstrap.stationary(RAMP, 9, 5)).mean(axis=0) == approx(9.5, abs=0.7)


@pytest.mark.parametrize("method", [bootstrap.residual, bootstrap.wild, bootstrap.sieve])
@pytest.mark.parametrize(("trend", "period"), [(1, 7), ("auto", "auto")])
def test_trend_and_season_carry_on(method, trend, period, rng):
    options = {"length": 30, "trend": trend, "period": period, "start": 200}
    future = shape(np.arange(200, 230))
    assert method(shape(np.arange(200)), **options)(rng) == approx(future)
    noisy = many(method(shape(np.arange(200)) + rng.normal(0, 2, 200), **options), 300)
    assert noisy.mean(axis=0) == approx(future, abs=1.5)
    assert noisy.var(axis=0).mean() ** 0.5 == approx(2, rel=0.25)


def test_auto_finds_nothing_in_noise_or_slow_swings(rng):
    for memory in 0, 0.9:
        data = signal.lfilter([1], [1, -memory], rng.normal(size=400))
        trend = None if memory else "auto"
        automatic = bootstrap.residual(data, 50, trend=trend, period="auto")
        assert many(automatic, 1) == approx(many(bootstrap.residual(data, 50, trend=None), 1))


def test_residuals_have_the_noises_variance_even_from_few_periods(rng):
    series = (shape(np.arange(21)) + rng.normal(size=21) for _ in range(300))
    variances = [
        many(bootstrap.residual(each, 21, period=7), 10).var(axis=0, ddof=1) for each in series
    ]
    assert np.mean(variances) == approx(1, abs=0.08)


def test_residual_options(rng):
    data = signal.lfilter([1], [1, -0.8], rng.normal(size=3000))
    assert lag(bootstrap.residual(data, 9000, trend=None, mean_block=40)(rng)) == approx(
        0.78, abs=0.05
    )
    assert bootstrap.residual(data, 500, nonnegative=True)(rng).min() == 0
    spiked = np.r_[rng.normal(10, 1, 99), 500]
    slopes = [
        np.diff(np.median(many(bootstrap.residual(spiked, 100, robust=robust), 200), axis=0)).mean()
        for robust in (False, True)
    ]
    assert slopes == approx([0.29, 0], abs=0.02)


@pytest.mark.parametrize(("weights", "skew"), [("rademacher", 0), ("mammen", 1), ("normal", 0)])
def test_wild_keeps_each_residuals_size(weights, skew):
    data = np.array([1, -1, 5, -5] * 50)
    ratios = many(bootstrap.wild(data, trend=None, weights=weights), 200) / data
    assert (ratios.mean(), ratios.var(), np.mean(ratios**3)) == approx((0, 1, skew), abs=0.06)


def test_sieve_keeps_the_dynamics_from_the_first_value(rng):
    data = 10 + signal.lfilter([1], [1, -1.2, 0.4], rng.normal(size=3000))
    values = bootstrap.sieve(data, 30_000)(rng)
    assert [lag(values, k) for k in (1, 2, 5)] == approx(
        [lag(data, k) for k in (1, 2, 5)], abs=0.04
    )
    firsts = many(bootstrap.sieve(data, 1, order=2), 2000)
    assert (firsts.mean(), firsts.std()) == approx((data.mean(), data.std()), rel=0.05)
    assert abs(lag(bootstrap.sieve(data, 9000, order=0)(rng))) < 0.04
    assert bootstrap.sieve([3] * 20, 5)(rng) == approx(3)


def test_intermittent(rng):
    data = [0] * 7 + [4, 9, 9]
    values = bootstrap.intermittent(data, 40_000)(rng)
    assert set(values) == {0, 4, 9} and values.mean() == approx(2.2, rel=0.04)
    assert (values[1:][values[:-1] > 0] > 0).mean() == approx(2 / 3, abs=0.02)
    jittered = bootstrap.intermittent([100, 100], 9000, jitter=True)(rng)
    assert (jittered.mean(), jittered.std()) == approx((100, 10), rel=0.03)
    assert bootstrap.intermittent([0.01, 0.01], 99, jitter=True)(rng).min() > 0


def test_joint_series_pick_the_same_rows_in_any_worker():
    class Store(sim.Model):
        tea: sim.Trace
        cake: sim.Trace
        total: sim.Output
        mismatch: sim.Output

        @sim.collect
        def measure(self):
            self.total, self.mismatch = self.tea.sum(), abs(self.cake - 2 * self.tea).sum()

    panel = pd.DataFrame({"tea": RAMP, "cake": 2 * RAMP})
    traces = bootstrap.joint(panel, 500, name="sales", mean_block=3)
    exp = run(Store, **traces, replications=4, workers=2)
    assert not exp["mismatch"].any() and len(set(exp["total"])) == 4
    twin = pickle.loads(pickle.dumps(traces["tea"]))
    assert twin(sim.trace_rng(exp["seed"][2], "joint:sales")).sum() == exp["total"][2]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("iid([], 5)", "empty"),
        ("iid([1, None], 5)", "missing"),
        ("iid(RAMP, 0)", "length"),
        ("iid(pd.to_timedelta([1], 's'), 5)", "divide"),
        ("iid(RAMP, 5)(7)", "a generator"),
        ("moving_block(RAMP, 5, 21)", "only 20"),
        ("stationary(RAMP, 5, 0.5)", "mean_block"),
        ("residual(RAMP, 5, period=11)", "two periods of 11"),
        ("residual(RAMP, 5, trend='linear')", '"auto"'),
        ("residual(RAMP, 5, start=-1)", "start"),
        ("wild(RAMP, weights='uniform')", "mammen"),
        ("sieve(RAMP, 5, order=10)", "below half"),
        ("intermittent([0, 0], 5)", "some demand"),
        ("joint({'a': [1], 'b': [1, 2]}, 5, name='x', mean_block=2)", "one length"),
    ],
)
def test_bad_input(code, words):
    with pytest.raises((TypeError, ValueError), match=words):
        eval(code, vars(bootstrap) | globals())
