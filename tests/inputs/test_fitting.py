"""`inputs.fit`, against SciPy's estimates and the families that made the data."""

import datetime
import pickle
import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from harness import SCALE
from pytest import approx
from scipy import optimize, stats

from cimba import inputs
from cimba.inputs._checks import notes_on_order

pytestmark = pytest.mark.filterwarnings("ignore::cimba.inputs.FitWarning")
TIMES = {
    "exponential": stats.expon(scale=6),
    "gamma": stats.gamma(2, scale=3),
    "lognormal": stats.lognorm(0.8, scale=5),
    "weibull": stats.weibull_min(1.5, scale=6),
}
OTHERS = {
    "normal": stats.norm(20, 4),
    "uniform": stats.uniform(5, 10),
    "logistic": stats.logistic(-2, 3),
    "poisson": stats.poisson(4),
    "geometric": stats.geom(0.3),
    "negative_binomial": stats.nbinom(1, 0.2),
    "binomial": stats.binom(6, 0.6),
    "dice": stats.randint(2, 9),
}
LEVELS = [0.1, 0.5, 0.9]


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.mark.parametrize("family", TIMES | OTHERS)
def test_it_finds_the_family(family, rng):
    true = (TIMES | OTHERS)[family]
    fit = inputs.fit(true.rvs(8000, rng), counts=family == "dice" or None)
    assert fit.family == fit.candidates["family"][0] == family
    assert (fit.mean(), fit.sd()) == approx((true.mean(), true.std()), abs=0.05 * true.std())
    assert fit.p_value > 0.01


@pytest.mark.parametrize("family", TIMES)
@pytest.mark.parametrize("cutoff", [np.inf, 6])
def test_estimates_are_scipys(family, cutoff, rng):
    times, source = TIMES[family].rvs(100, rng), TIMES[family].dist
    seen, unended = np.minimum(times, cutoff), times > cutoff
    oracle = source(*source.fit(stats.CensoredData.right_censored(seen, unended), floc=0))
    fit = inputs.fit(seen, censored=unended, families=family)
    assert fit.quantile(LEVELS) == approx(oracle.ppf(LEVELS), rel=1e-3)


@pytest.mark.parametrize(
    ("rounding", "record", "below"),
    [("nearest", np.round, 0.5), ("up", np.ceil, 1), ("down", np.floor, 0)],
)
def test_rounded_values_stand_for_intervals(rounding, record, below, rng):
    minutes = record(rng.gamma(1.5, 1.5, 300))

    def misfit(logs):
        cdf = stats.gamma(np.exp(logs[0]), scale=np.exp(logs[1])).cdf
        return -np.log(cdf(minutes + 1 - below) - cdf(minutes - below)).sum()

    shape, scale = np.exp(optimize.minimize(misfit, [0.4, 0.4], method="Nelder-Mead").x)
    hours = inputs.fit(minutes / 60, rounding=rounding, families=inputs.gamma.__name__)
    assert hours.quantile(LEVELS) * 60 == approx(
        stats.gamma.ppf(LEVELS, shape, scale=scale), rel=1e-3
    )
    assert "rounded to 0.0166667" in hours.notes[0]


def test_rates_from_200_points(rng):
    fits = [
        (family, inputs.fit(true.rvs(200, rng)))
        for family, true in TIMES.items()
        for _ in range(30 * SCALE)
    ]
    assert np.mean([fit.family == family for family, fit in fits]) > 0.8
    assert stats.kstest([fit.p_value for _, fit in fits], "uniform").pvalue > 0.001
    assert 0.005 < np.mean([not fit.fits for _, fit in fits]) < 0.11


def test_the_test_allows_for_rounding_and_censoring(rng):
    times, cutoffs = rng.gamma(2, 2, (30 * SCALE, 150)), rng.uniform(0, 15, (30 * SCALE, 150))
    recorded = zip(np.minimum(times, cutoffs).round(), times > cutoffs, strict=True)
    p_values = [
        inputs.fit(x, censored=unended, families="gamma").p_value for x, unended in recorded
    ]
    assert stats.kstest(p_values, "uniform").pvalue > 0.001


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: rng.normal(rng.choice([10, 30], 200), 2),
        lambda rng: np.r_[rng.exponential(1, 199), 1e10],
        lambda rng: np.where(
            rng.random(500) < 0.5, rng.gamma(4, 5, 500) // 10 * 10, rng.gamma(4, 5, 500) // 1
        ),
    ],
    ids=["two humps", "an outlier", "heaped on tens"],
)
def test_when_nothing_fits_it_offers_the_empirical(make, rng):
    data = make(rng)
    with pytest.warns(inputs.FitWarning, match="Nothing fits.*Empirical"):
        fit = inputs.fit(data)
    assert not fit.fits and "Nothing fits" in str(fit)
    assert fit.empirical.mean() == approx(data.mean())


def test_zeros_get_their_share(rng):
    one_zero = inputs.fit(np.r_[0, rng.lognormal(1, 1.2, 299)])
    assert (one_zero.family, one_zero.cdf(0)) == ("lognormal", approx(1 / 300, rel=1e-5))
    counts = inputs.fit(rng.poisson(5, 2000) * (rng.random(2000) < 0.7))
    assert (counts.family, counts.cdf(0)) == ("poisson", approx(0.305, abs=0.03))
    assert type(counts.sample()) is int
    from_rounding = inputs.fit(rng.exponential(2, 2000).round(), counts=False)
    assert (from_rounding.family, from_rounding.cdf(0)) == ("exponential", 0)


def test_small_whole_numbers_are_counts(rng):
    for data in rng.random(50) < 0.2, np.r_[1, np.zeros(30)], rng.negative_binomial(1, 0.5, 200):
        fit = inputs.fit(data)
        assert type(fit.sample()) is int and fit.mean() == approx(data.mean(), rel=0.01)
    assert inputs.fit(rng.random(50) < 0.2).quantile(1) == 1


def test_differences_of_clock_readings_are_seen_to_be_rounded(rng):
    minutes, starts = rng.gamma(2, 3, 200).round(), rng.uniform(4e5, 5e5, 200)
    hours = (starts + minutes / 60 + 0.1) - starts - 0.1
    assert hours.min() != 0
    assert inputs.fit(hours).quantile(LEVELS) == approx(
        inputs.fit(minutes / 60).quantile(LEVELS), rel=1e-4
    )


def test_positive_data_gives_no_negative_times(rng):
    for data in (
        rng.normal(2.5, 1, 500).clip(0.01),
        rng.uniform(0, 1, 12),
        rng.uniform(0, 9, 99).round(),
    ):
        assert all(each.quantile(0) >= 0 for each in inputs.fit(data).candidates["distribution"])


@pytest.mark.parametrize(("shift", "scale"), [(0, 1e-9), (0, 1e12), (1e7, 1)])
def test_the_size_of_the_numbers_does_not_matter(shift, scale, rng):
    data = shift + scale * rng.gamma(30, 1, 300)
    fit = inputs.fit(data)
    assert ((fit.mean() - data.mean()) / data.std(), fit.sd() / data.std()) == approx(
        (0, 1), abs=0.02
    )


def test_timedeltas_and_series(rng):
    minutes = rng.gamma(2, 4, 40).round()
    spans = pd.Series(pd.to_timedelta(minutes, unit="min"))
    expected = inputs.fit(minutes / 60).code
    for data in (
        spans,
        spans.to_numpy(),
        list(spans),
        [datetime.timedelta(minutes=x) for x in minutes],
    ):
        assert inputs.fit(data, unit="hours").code == expected
    whole = inputs.fit(minutes).code
    for data in pd.Series(minutes, dtype="Int64"), minutes.astype("float32"), iter(minutes):
        assert inputs.fit(data).code == whole
    assert inputs.Empirical(spans, unit=datetime.timedelta(minutes=1)).mean() == approx(
        minutes.mean()
    )


def test_it_points_out_order(rng):
    noise = np.random.default_rng(2).normal(size=301)
    data = np.exp(noise[1:] + noise[:-1])
    with pytest.warns(inputs.FitWarning, match="autocorrelation of") as caught:
        inputs.fit(data)
    said = float(re.search(r"of (0\.\d+)", str(caught[-1].message))[1])
    assert said == approx(stats.spearmanr(data[1:], data[:-1]).statistic, abs=0.01)
    (note,) = inputs.fit(np.exp(noise + np.linspace(0, 1, 301))).notes
    assert "rise from the first" in note
    assert inputs.fit(np.exp(noise)).notes == inputs.fit(np.sort(np.exp(noise))).notes == []


def test_independent_values_are_seldom_doubted(rng):
    samples = rng.gamma(2, 2, (1000, 100)).round()
    assert 0.005 < np.mean([bool(notes_on_order(x, x < 0)) for x in samples]) < 0.035


def test_stays_cut_off_by_the_extract_are_no_trend(rng):
    stays, left = rng.exponential(30, 1000), np.linspace(100, 0.1, 1000)
    fit = inputs.fit(np.minimum(stays, left), censored=stays > left)
    assert fit.mean() == approx(30, rel=0.08)
    assert fit.notes == [f"{sum(stays > left)} of the 1000 times have not ended."]


def test_its_code_makes_it_and_it_pickles(rng):
    fit = inputs.fit(rng.normal(5, 1, 100) * (rng.random(100) < 0.8))
    twin = pickle.loads(pickle.dumps(fit))
    assert (twin, str(twin)) == (fit, str(fit))
    assert str(fit).startswith(repr(fit))
    assert eval(fit.code).quantile(LEVELS).tolist() == fit.quantile(LEVELS).tolist()


@pytest.mark.parametrize("kind", ["exact", "counts", "censored", "two values"])
def test_plot(kind, rng):
    data = pd.Series(rng.gamma(2, 3, 200), name="$_^$ <b>")
    data = {"counts": data.round(), "two values": (data > 5) * 1}.get(kind, data)
    fit = (
        inputs.fit(data.clip(upper=9), censored=data > 9)
        if kind == "censored"
        else inputs.fit(data)
    )
    density, quantiles = fit.plot()
    density.figure.canvas.draw()
    bars = density.patches[0].get_data()
    shown = np.mean(data <= 9) if kind == "censored" else 1
    assert bars.values @ np.diff(bars.edges) == approx(shown, abs=0.05)
    fitted, seen = quantiles.lines[0].get_data()
    assert np.corrcoef(fitted, seen)[0, 1] > (0.8 if kind == "two values" else 0.97)
    plt.close(density.figure)
    assert "<table" in fit._repr_html_()


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        ([*range(20), np.nan], {}, "1 of the 21 values of the data are missing.*position 20"),
        (pd.Series([*range(20), None], dtype="Int64"), {}, "missing"),
        (pd.to_timedelta([*range(20), None], "s"), {"unit": "s"}, "missing"),
        (np.ma.masked_equal(range(20), 3), {}, "missing"),
        ([*range(20), np.nan], {}, "mark it in censored="),
        ([*"abc", None], {}, r"dropna\(\)$"),
        (pd.Series(range(20)).groupby([0, 1] * 10), {}, "loop over the groups"),
        ([*range(20), np.inf], {}, "infinite"),
        ([*range(20), "7"], {}, "must hold numbers, but has '7'"),
        (range(9), {}, "at least 10 values, and has 9"),
        (range(20), {"censored": [True] * 15 + [False] * 5}, "10 values that have ended"),
        ([2.5] * 20, {}, r"inputs.constant\(2.5\)"),
        ([0, 5] * 20, {}, "only 2 different values"),
        (np.ones((20, 2)), {}, "one column"),
        ("stays.csv", {}, "an array, a list or a Series"),
        (pd.to_timedelta(range(20), "s"), {}, 'unit="minutes"'),
        (pd.to_timedelta(range(20), "s"), {"unit": "m"}, "unit must be such as"),
        (range(20), {"unit": "hours"}, "has none"),
        (pd.date_range("2024-01-01", periods=20), {}, "subtract"),
        (range(20), {"censored": [False]}, "censored has 1 values"),
        (range(20), {"censored": range(20)}, "True for each"),
        (pd.Series(range(20)), {"censored": pd.Series([False] * 20)[::-1]}, "different indexes"),
        (np.arange(20) / 2, {"counts": True}, "whole numbers"),
        (range(20), {"families": "gama"}, "gamma"),
        (
            range(20),
            {"families": "uniform", "censored": np.arange(20) > 17},
            "cannot come from uniform",
        ),
        (np.arange(20) + 0.5, {"step": 1}, "not rounded to a step of 1"),
        (range(20), {"rounding": "ceil"}, "rounding must be"),
    ],
)
def test_bad_data(data, options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        inputs.fit(data, **options)
