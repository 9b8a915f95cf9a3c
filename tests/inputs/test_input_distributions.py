"""Distributions as objects, against SciPy and against the draws of `cimba.random`."""

import copy
import inspect
import math
import pickle

import numpy as np
import pytest
import scipy.stats
from pytest import approx
from scipy import stats

from cimba import inputs, random

FAMILIES = {
    "uniform": (0.1, 0.3),
    "triangular": (1, 2.3, 7),
    "exponential": (2,),
    "erlang": (3, 2),
    "hypoexponential": ([1, 3],),
    "hyperexponential": ([1, 9], [0.8, 0.2]),
    "normal": (-1, 2),
    "lognormal": (0.5, 0.7),
    "gamma": (0.4, 3),
    "weibull": (1.5, 4),
    "beta": (0.7, 2, -1, 3),
    "pert": (1, 2, 9),
    "pert_mod": (1, 2, 9, 7),
    "logistic": (3, 2),
    "cauchy": (3, 2),
    "student_t": (7, 3, 2),
    "pareto": (6, 2),
    "rayleigh": (2,),
    "chi_squared": (3,),
    "f_dist": (5, 20),
    "bernoulli": (0.3,),
    "dice": (-2, 6),
    "geometric": (0.2,),
    "negative_binomial": (2.5, 0.3),
    "binomial": (12, 0.3),
    "poisson": (40,),
    "categorical": ([0.2, 0, 0.8],),
}
COMPOUND = [
    inputs.constant(3),
    inputs.lognormal(mean=3, sd=2).truncated(1, math.inf),
    inputs.Empirical([3.5, 1.25, 3.5], censored=[False, True, False]),
    inputs.Empirical(["a", "b", "b"]),
    inputs.Choice({"it's": 1, "b": 2.5}),
    inputs.Mixture([0, inputs.gamma(2).truncated(None, 5)], [1, 3]),
    inputs.from_scipy(stats.fisk(3, scale=2)),
]


def draws(distribution, count=20_000, seed=1):
    random.seed(seed)
    return [distribution.sample() for _ in range(count)]


def test_every_family_of_random_is_there():
    others = {"seed", "current_seed", "random_u64"}
    assert {name for name in dir(random.Stream) if name[0] != "_"} - others == set(FAMILIES)
    for name in FAMILIES:
        theirs = list(inspect.signature(getattr(random, name)).parameters)
        assert list(inspect.signature(getattr(inputs, name)).parameters)[: len(theirs)] == theirs


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_is_that_of_random(name):
    distribution = getattr(inputs, name)(*FAMILIES[name])
    ours = draws(distribution)
    theirs = [getattr(random, name)(*FAMILIES[name]) for _ in ours]
    assert set(map(type, ours)) == set(map(type, theirs))
    ours, theirs = np.array(ours, float), np.array(theirs, float)
    assert stats.ks_2samp(ours, theirs, method="asymp").pvalue > 1e-4
    median = distribution.quantile(0.5)
    assert distribution.cdf(median) == approx(np.mean(theirs <= median), abs=0.015)
    if name != "cauchy":
        assert distribution.mean() == approx(theirs.mean(), abs=0.03 * theirs.std())
        assert distribution.sd() == approx(theirs.std(), rel=0.08)


@pytest.mark.parametrize(
    "frozen",
    [
        stats.gamma(0.05),
        stats.t(2),
        stats.triang(0.31),
        stats.lognorm(3),
        stats.norm(1e6, 1e-2),
        stats.rv_histogram(([1, 0, 3], [0, 1, 2, 5]), density=False),
    ],
)
def test_draws_are_the_quantiles_of_the_streams_numbers(frozen):
    units = np.array(draws(inputs.uniform(), 5000))
    assert frozen.cdf(draws(inputs.from_scipy(frozen), 5000)) == approx(units, abs=1e-7)
    tails = np.geomspace(2**-53, 0.01, 50)
    far_out = inputs.from_scipy(frozen)._law.inverse().at_each(np.r_[2 * tails[25:], 1 - 2**-40])
    assert far_out == approx(frozen.ppf(np.r_[2 * tails[25:], 1 - 2**-40]), rel=1e-4)


@pytest.mark.parametrize(
    "frozen",
    [
        stats.poisson(1e5),
        stats.geom(1e-7),
        stats.hypergeom(50, 20, 10, loc=-3),
        stats.rv_discrete(values=([0.5, 2, 7], [0.2, 0.5, 0.3])),
    ],
)
def test_discrete_draws_are_quantiles_too(frozen):
    units = draws(inputs.uniform(), 300)
    assert draws(inputs.from_scipy(frozen), 300) == frozen.ppf(units).tolist()


def test_streams_stay_in_step_whatever_is_drawn():
    afterwards = set()
    for each in [*COMPOUND, *(getattr(inputs, name)(*x) for name, x in FAMILIES.items())]:
        draws(each, 100)
        each(), each(random.stream("own")), each.sample(stream=random.stream("own"))
        afterwards.add((random.random_u64(), random.stream("own").random_u64()))
    assert len(afterwards) == 1
    one, other = (draws(inputs.gamma(shape), 1000) for shape in (0.9, 1.1))
    assert (np.argsort(one) == np.argsort(other)).all()


@pytest.mark.parametrize(
    "name",
    [
        *("uniform", "normal", "lognormal", "gamma", "weibull", "logistic", "pareto"),
        *("negative_binomial", "hyperexponential"),
    ],
)
def test_by_mean_and_sd(name):
    distribution = getattr(inputs, name)(mean=3, sd=4)
    assert (distribution.mean(), distribution.sd()) == approx((3, 4))
    assert getattr(inputs, name)(mean=3, sd=0).sample() == 3


def test_by_mean_alone_or_within_bounds():
    for family in inputs.poisson, inputs.geometric, inputs.rayleigh:
        assert family(mean=3).mean() == approx(3)
    beta = inputs.beta(mean=3, sd=1, min=1, max=9)
    assert (beta.mean(), beta.sd(), *beta.quantile([0, 1])) == approx((3, 1, 1, 9))


@pytest.mark.parametrize(
    ("name", "arguments", "value"),
    [
        ("exponential", (0,), 0.0),
        ("normal", (2, 0), 2.0),
        ("triangular", (2, 2, 2), 2.0),
        ("lognormal", (0, 0), 1.0),
        ("hypoexponential", ([0, 0],), 0.0),
        ("poisson", (0,), 0),
        ("binomial", (4, 1), 4),
        ("geometric", (1,), 1),
        ("dice", (5, 5), 5),
    ],
)
def test_a_sweep_may_reach_no_spread(name, arguments, value):
    distribution = getattr(inputs, name)(*arguments)
    assert (distribution(), distribution.mean(), distribution.sd()) == (value, value, 0)
    assert type(distribution()) is type(value)


def test_equal_stages_make_an_erlang():
    levels = [1e-12, 0.3, 1 - 1e-9]
    quantiles = inputs.hypoexponential([2, 2, 2]).quantile(levels)
    assert quantiles == approx(stats.gamma(3, scale=2).ppf(levels), rel=1e-6)


def test_truncation():
    cut, oracle = (
        inputs.normal(1, 2).truncated(0, 9).truncated(None, 4),
        stats.truncnorm(-0.5, 1.5, 1, 2),
    )
    assert (cut.mean(), cut.sd(), cut.quantile(0.3), cut.cdf(2)) == approx(
        (oracle.mean(), oracle.std(), oracle.ppf(0.3), oracle.cdf(2))
    )
    assert draws(cut, 500) == approx(oracle.ppf(draws(inputs.uniform(), 500)), abs=1e-8)
    assert inputs.exponential(2).truncated(30, None).mean() == approx(32)
    heavy = inputs.pareto(1.1, 1).truncated(2, None)
    assert (heavy.mean(), heavy.sd()) == approx((22, math.inf))
    assert inputs.cauchy(0, 1).truncated(0, None).mean() == math.inf


def test_truncation_of_counts_keeps_both_bounds():
    cut = inputs.poisson(2).truncated(0.5, 3)
    assert set(draws(cut, 500)) == {1, 2, 3}
    assert cut.cdf([0, 1, 2, 3]) == approx([0, 3 / 8, 6 / 8, 1])
    assert inputs.poisson(2).truncated(1, None).mean() == approx(2 / (1 - math.exp(-2)))
    assert inputs.Empirical([1, 2, 2, 3, 9]).truncated(2, 3).mean() == approx(7 / 3)
    assert inputs.dice(11, 16).truncated(13, 14).mean() == 13.5


def test_mixture():
    mixture = inputs.Mixture([0, inputs.uniform(1, 3), inputs.uniform(2, 6)], [1, 1, 2])
    assert mixture.mean() == approx(2.5)
    assert mixture.sd() ** 2 == approx((13 / 3) / 4 + (52 / 3) / 2 - 2.5**2)
    assert mixture.quantile([0, 0.25, 0.375, 0.5, 1]) == approx([0, 0, 2, 2.5, 6])
    values = np.array(draws(mixture))
    assert [np.mean(values <= x) for x in (0, 2, 2.5, 5)] == approx(
        [0.25, 0.375, 0.5, 0.875], abs=0.01
    )
    assert mixture.truncated(2, 3).mean() == approx(2.5)
    assert mixture.truncated(None, 2).cdf(0) == approx(2 / 3)


def test_choice_and_empirical_give_their_own_labels():
    pd = pytest.importorskip("pandas")
    column = pd.Series(["minor"] * 3 + ["major"])
    for each in inputs.Empirical(column), inputs.Choice(column.value_counts()):
        assert draws(each).count("major") / 20_000 == approx(0.25, abs=0.01)
    assert set(draws(inputs.Choice({(1, 2): 1, None: 1, "never": 0}), 99)) == {(1, 2), None}
    assert {type(x) for x in draws(inputs.Empirical(pd.Series([True, False])), 9)} == {bool}
    assert inputs.Empirical(range(1, 11)).quantile([0, 0.1, 0.3, 0.31, 1]).tolist() == [
        1,
        1,
        3,
        4,
        10,
    ]


def test_empirical_with_censoring_is_kaplan_and_meiers():
    rng = np.random.default_rng(1)
    times, cutoffs = rng.exponential(5, (2, 300)).round()
    seen, unended = np.minimum(times, cutoffs), times > cutoffs
    oracle = stats.ecdf(stats.CensoredData.right_censored(seen, unended)).cdf
    points = np.arange(seen.max())
    assert inputs.Empirical(seen, censored=unended).cdf(points) == approx(oracle.evaluate(points))


@pytest.mark.parametrize(
    "distribution",
    [*COMPOUND, *(getattr(inputs, name)(*x) for name, x in FAMILIES.items())],
    ids=repr,
)
def test_it_prints_pickles_and_copies_as_itself(distribution):
    printed = eval(str(distribution), {"inputs": inputs, "scipy": scipy})
    for twin in printed, pickle.loads(pickle.dumps(distribution)), copy.deepcopy(distribution):
        assert twin == distribution and hash(twin) == hash(distribution)
        assert draws(twin, 20) == draws(distribution, 20)
    with pytest.raises(AttributeError, match="cannot be changed"):
        distribution.mean = 3


def test_it_keeps_no_tie_to_what_made_it():
    data, frozen = np.array([1.0, 2.0]), stats.expon(scale=2)
    empirical, wrapped = inputs.Empirical(data), inputs.from_scipy(frozen)
    data[:], frozen.kwds["scale"] = 9, 9
    assert (empirical.mean(), wrapped.mean()) == (1.5, 2)
    assert inputs.gamma(2, 3) == inputs.gamma(scale=np.float64(3), shape=2) != inputs.gamma(3, 2)


def test_a_long_list_is_whole_only_in_its_code():
    long = inputs.Empirical(range(2000))
    assert repr(long) == "inputs.Empirical([0, 1, 2, ..., 1999])"
    assert eval(long.code) == long


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("gamma(-1)", "shape must be positive"),
        ("gamma(2, mean=3)", r"takes \(shape, scale\) or \(mean, sd\)"),
        ("lognormal(mean=3)", "sd"),
        ("lognormal(mean=-3, sd=1)", "above zero"),
        ("normal(mean=3, sd=-1)", "sd must be at least 0"),
        ("triangular(mean=3, sd=1)", r"takes \(min, mode, max\)"),
        ("beta(mean=0.5, sd=0.6)", "no beta"),
        ("hyperexponential(mean=2, sd=1)", "at least its mean"),
        ("negative_binomial(mean=4, sd=1)", "try poisson"),
        ("hyperexponential({1, 2}, [0.5, 0.5])", "a set"),
        ("exponential().truncated(3, 2)", "in order"),
        ("exponential().truncated(None, -1)", "too little"),
        ("poisson(3).truncated(1.2, 1.8)", "too little"),
        ("exponential().quantile(95)", "between 0 and 1"),
        ("exponential().sample(3)", "Stream"),
        ("Choice(['a'])", "label: weight"),
        ("Choice({'a': 0})", "above zero"),
        ("Choice({'a': -1, 'b': 2})", "a weight"),
        ("Choice({'a': 1}).mean()", "'a' is not one"),
        ("Mixture([1, 2], [1])", "2 parts but 1 weights"),
        ("Mixture([inputs.Choice({'a': 1})], [1])", "numbers"),
        ("Mixture(['a'], [1])", "no distribution"),
        ("Empirical([])", "empty"),
        ("Empirical([1.5, None, float('nan')])", "2 of the 3 values"),
        ("Empirical([1.5, 'n/a'])", "mixes numbers with text"),
        ("Empirical([[1, 2], [3, 4]])", "one column"),
        ("Empirical([1, 2], censored=[1, 1])", "every value is censored"),
        ("from_scipy(stats.gamma)", "frozen"),
        ("from_scipy(stats.multivariate_normal([0, 0]))", "one variable"),
        ("from_scipy(stats.gamma(-1))", "that it allows"),
        ("from_scipy(stats.gamma([1, 2]))", "single numbers"),
        ("from_scipy(stats.poisson(2, loc=0.5))", "whole number"),
    ],
)
def test_bad_input(code, words):
    with pytest.raises((TypeError, ValueError), match=words):
        eval(f"inputs.{code}")
