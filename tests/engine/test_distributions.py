"""Each distribution's fit and parameters, and the seeding of trials."""

import pickle
import random as stdlib
from math import exp, inf, nan

import numpy as np
import pytest
from harness import SCALE, Notes, run
from scipy import stats
from stage import build, each

import cimba.random as random

DRAWS = 20_000 * SCALE
WEIGHTS = [0.2, 0, 0.5, 0.3]


def alias(probabilities):
    return random.AliasSampler(probabilities).sample()


def draws(function, arguments, count=DRAWS):
    random.seed(2024)
    return np.array([function(*arguments) for _ in range(count)])


def cases(*rows):
    return [pytest.param(*row, id=f"{row[0].__name__}{row[1]}") for row in rows]


CONTINUOUS = cases(
    (random.uniform, (), stats.uniform().cdf),
    (random.uniform, (-2, 5), stats.uniform(-2, 7).cdf),
    (random.triangular, (1, 2, 5), stats.triang(0.25, 1, 4).cdf),
    (random.triangular, (1, 1, 5), stats.triang(0, 1, 4).cdf),
    (random.triangular, (1, 5, 5), stats.triang(1, 1, 4).cdf),
    (random.exponential, (), stats.expon().cdf),
    (random.exponential, (3,), stats.expon(0, 3).cdf),
    (random.erlang, (3, 2), stats.gamma(3, 0, 2).cdf),
    (random.hypoexponential, ([1, 2],), lambda x: 1 - 2 * np.exp(-x / 2) + np.exp(-x)),
    (
        random.hyperexponential,
        ([1, 5], [0.7, 0.3]),
        lambda x: 1 - 0.7 * np.exp(-x) - 0.3 * np.exp(-x / 5),
    ),
    (random.normal, (), stats.norm().cdf),
    (random.normal, (-3, 2), stats.norm(-3, 2).cdf),
    (random.lognormal, (1, 0.5), stats.lognorm(0.5, 0, exp(1)).cdf),
    (random.gamma, (0.4,), stats.gamma(0.4).cdf),
    (random.gamma, (2.5, 3), stats.gamma(2.5, 0, 3).cdf),
    (random.weibull, (1.5, 3), stats.weibull_min(1.5, 0, 3).cdf),
    (random.beta, (0.5, 0.7), stats.beta(0.5, 0.7).cdf),
    (random.beta, (2, 5, -1, 3), stats.beta(2, 5, -1, 4).cdf),
    (random.pert, (1, 2, 5), stats.beta(2, 4, 1, 4).cdf),
    (random.pert, (1, 1, 5), stats.beta(1, 5, 1, 4).cdf),
    (random.pert_mod, (1, 4, 5, 8), stats.beta(7, 3, 1, 4).cdf),
    (random.logistic, (1, 2), stats.logistic(1, 2).cdf),
    (random.cauchy, (1, 2), stats.cauchy(1, 2).cdf),
    (random.student_t, (3,), stats.t(3).cdf),
    (random.student_t, (2.5, 1, 2), stats.t(2.5, 1, 2).cdf),
    (random.pareto, (3, 2), stats.pareto(3, 0, 2).cdf),
    (random.rayleigh, (2,), stats.rayleigh(0, 2).cdf),
    (random.chi_squared, (3.5,), stats.chi2(3.5).cdf),
    (random.f_dist, (4, 9), stats.f(4, 9).cdf),
)
DISCRETE = cases(
    (random.bernoulli, (0.3,), stats.bernoulli(0.3)),
    (random.dice, (-2, 4), stats.randint(-2, 5)),
    (random.geometric, (0.1,), stats.geom(0.1)),
    (random.geometric, (0.6,), stats.geom(0.6)),
    (random.negative_binomial, (3, 0.4), stats.nbinom(3, 0.4)),
    (random.binomial, (10, 0.3), stats.binom(10, 0.3)),
    (random.binomial, (500, 0.8), stats.binom(500, 0.8)),
    (random.poisson, (2.5,), stats.poisson(2.5)),
    (random.poisson, (300,), stats.poisson(300)),
    (random.categorical, (WEIGHTS,), stats.rv_discrete(values=(range(4), WEIGHTS))),
    (alias, (WEIGHTS,), stats.rv_discrete(values=(range(4), WEIGHTS))),
)


@each("function, arguments, cdf", *CONTINUOUS)
def test_continuous_fit(function, arguments, cdf):
    uniforms = cdf(draws(function, arguments))
    assert stats.kstest(uniforms, "uniform").pvalue > 1e-4
    assert stats.pearsonr(uniforms[1:], uniforms[:-1]).pvalue > 1e-4


@each("function, arguments, law", *DISCRETE)
def test_discrete_fit(function, arguments, law):
    assert type(function(*arguments)) is (bool if function is random.bernoulli else int)
    values = draws(function, arguments).astype(int)
    assert law.pmf(np.unique(values)).min() > 0
    # Spreading each value over its step of the distribution function makes it uniform.
    spread = np.random.default_rng(1).random(DRAWS) * law.pmf(values)
    assert stats.kstest(law.cdf(values) - spread, "uniform").pvalue > 1e-4


@each("function, arguments, _", *(case for case in CONTINUOUS + DISCRETE if case.values[1]))
@each("bad", nan, inf, -inf, "1", None)
def test_no_parameter_may_be_non_finite_or_non_numeric(function, arguments, _, bad):
    function(*arguments)
    for index, good in enumerate(arguments):
        spoilt = [bad, *good[1:]] if isinstance(good, list) else bad
        with pytest.raises((ValueError, TypeError)):
            function(*arguments[:index], spoilt, *arguments[index + 1 :])


OUT_OF_RANGE = {
    random.uniform: [(2, 1)],
    random.triangular: [(0, 3, 2), (1, 0, 2), (2, 1, 0)],
    random.exponential: [(-1,)],
    random.erlang: [(0, 1), (1.5, 1), (2, -1)],
    random.hypoexponential: [([],), ([1, -1],)],
    random.hyperexponential: [([1], [0.5, 0.5]), ([1, -1], [1, 0]), ([1, 2], [0.5, 0.6])],
    random.normal: [(0, -1)],
    random.lognormal: [(0, -1)],
    random.gamma: [(0, 1), (1, -1)],
    random.weibull: [(0, 1), (1, -1)],
    random.beta: [(0, 1), (1, 0), (1, 1, 2, 1)],
    random.pert: [(0, 3, 2), (1, 0, 2)],
    random.pert_mod: [(0, 1, 2, -1)],
    random.logistic: [(0, -1)],
    random.cauchy: [(0, -1)],
    random.student_t: [(0,), (1, 0, -1)],
    random.pareto: [(0, 1), (1, -1)],
    random.rayleigh: [(-1,)],
    random.chi_squared: [(0,)],
    random.f_dist: [(0, 1), (1, 0)],
    random.bernoulli: [(-0.1,), (1.1,)],
    random.dice: [(2, 1), (1, 2.5)],
    random.geometric: [(0,), (1.1,)],
    random.negative_binomial: [(-1, 0.5), (1, 0), (1, 1.1), (5, 1e-300)],
    random.binomial: [(-1, 0.5), (1.5, 0.5), (1, 1.1)],
    random.poisson: [(-1,), (1e30,)],
    random.categorical: [([],), ([0.5, 0.4],), ([1.5, -0.5],)],
    alias: [([],), ([0.5, 0.4],), ([1.5, -0.5],)],
    random.seed: [(-1,), (2**64,)],
}


@each("function, arguments", *cases(*((f, a) for f, rows in OUT_OF_RANGE.items() for a in rows)))
def test_parameters_out_of_range(function, arguments):
    with pytest.raises(ValueError):
        function(*arguments)


DEGENERATE = cases(
    (random.uniform, (-1, -1), -1),
    (random.triangular, (2, 2, 2), 2),
    (random.exponential, (0,), 0),
    (random.erlang, (2, 0), 0),
    (random.hypoexponential, ([0, 0],), 0),
    (random.hyperexponential, ([0, 5], [1, 0]), 0),
    (random.normal, (-1, 0), -1),
    (random.lognormal, (0, 0), 1),
    (random.gamma, (2, 0), 0),
    (random.weibull, (2, 0), 0),
    (random.beta, (2, 3, 4, 4), 4),
    (random.pert, (2, 2, 2), 2),
    (random.pert_mod, (2, 2, 2, 0), 2),
    (random.logistic, (-1, 0), -1),
    (random.cauchy, (-1, 0), -1),
    (random.student_t, (3, -1, 0), -1),
    (random.rayleigh, (0,), 0),
    (random.bernoulli, (0,), False),
    (random.bernoulli, (1,), True),
    (random.dice, (1, 1), 1),
    (random.dice, (-1, -1), -1),
    (random.geometric, (1,), 1),
    (random.negative_binomial, (3, 1), 0),
    (random.binomial, (0, 0.5), 0),
    (random.binomial, (5, 0), 0),
    (random.binomial, (5, 1), 5),
    (random.poisson, (0,), 0),
    (random.categorical, ([0, 1, 0],), 1),
    (alias, ([0, 1, 0],), 1),
)


@each("function, arguments, value", *DEGENERATE)
def test_degenerate_parameters(function, arguments, value):
    assert set(draws(function, arguments, 200)) == {value}


def test_probabilities_need_only_sum_to_about_one():
    assert set(draws(random.categorical, (np.full(3, 0.333),), 5000)) == {0, 1, 2}


def test_a_sampler_survives_pickling():
    sampler = random.AliasSampler(WEIGHTS)
    copy = pickle.loads(pickle.dumps(sampler))
    assert list(draws(copy.sample, (), 100)) == list(draws(sampler.sample, (), 100))


def test_a_seed_restarts_the_stream():
    seed = random.seed()
    first = random.exponential(), random.random_u64(), random.normal()
    assert random.seed() != seed
    assert random.seed(seed) == random.current_seed() == seed
    assert (random.exponential(), random.random_u64(), random.normal()) == first
    assert random.hwseed() != random.hwseed()


def test_raw_and_mixed_bits_are_balanced():
    mixed = [random.fmix64(7, nonce) for nonce in range(4000)]
    random.seed(1)
    for words in (mixed, [random.random_u64() for _ in mixed]):
        bits = np.unpackbits(np.array(words, dtype=np.uint64).view(np.uint8)).reshape(-1, 64)
        assert abs(bits.mean(axis=0) - 0.5).max() < 0.04


# The normal and exponential draws leave spare values behind.
SOURCES = (
    random.uniform,
    random.exponential,
    stdlib.random,
    lambda: stdlib.gauss(0, 1),
    np.random.random,
    np.random.normal,
)


def draw_from_all(s=None):
    return [source() for source in SOURCES]


def trial_draws(**arguments):
    found = Notes()
    run(build(lambda s: found.append(draw_from_all()))[0], **arguments)
    return found


def test_trials_are_reproducible_and_share_no_draws():
    first = trial_draws(seed=5, replications=300)
    draw_from_all()
    assert trial_draws(seed=5, replications=3) == first[:3]
    assert len(np.unique(first + trial_draws(seed=6, replications=300))) == 600 * len(SOURCES)
    for column in (0, 2, 4):
        assert stats.kstest(np.array(first)[:, column], "uniform").pvalue > 1e-4


@each("script", draw_from_all, lambda s: 1 / 0, lambda s: (random.seed(1), np.random.seed(1)))
def test_the_callers_generators_are_restored(script):
    def restart():
        for module in (random, stdlib, np.random):
            module.seed(3)
        draw_from_all()

    restart()
    expected = draw_from_all()
    restart()
    build(script)[0].experiment(duration=1, replications=2).run(1)
    assert (draw_from_all(), random.current_seed()) == (expected, 3)


def test_a_trial_knows_its_seed():
    seeds = Notes()
    experiment = run(build(lambda s: seeds.append(random.current_seed()))[0], replications=3)
    assert seeds == list(experiment["seed"])
