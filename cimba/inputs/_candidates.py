"""The families that `fit` tries, in the form that their likelihoods need.

Each has the parameters `a`, which places it, and `b`, the logarithm of its spread, if it has one.
Neither is bounded. All functions take arrays.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from cimba.inputs import _families as families
from cimba.inputs._distribution import Distribution
from cimba.inputs._observations import Grid, Tally

_LOG_ROOT_TAU = math.log(math.tau) / 2
_LARGEST_SHAPE = 1e6  # of a gamma, which by then is a normal
FamilyFunction = Callable[[Any, Any, Any], Any]  # of a value, `a` and `b`


class FirstGuess(NamedTuple):
    a: Any
    b: Any
    stride: Any = None  # a change of `a` that matters. Without one, they are final


class Candidate(NamedTuple):
    family: Callable[..., Distribution]
    size: int  # how many parameters it has
    start: Callable[[Tally, Grid], FirstGuess]
    log_density: FamilyFunction
    survival: FamilyFunction  # the chance of a greater value
    parameters: Callable[[float, float], dict[str, Any]]
    is_count: bool = False
    takes_censored: bool = True
    is_cut_at_zero: bool = False

    @property
    def name(self) -> str:
        return self.family.__name__


def _moments(tally: Tally, grid: Grid, transform: Any = lambda values: values) -> tuple[Any, Any]:
    mean, sd = Tally(transform(grid.middle(tally.values)), tally.weights).mean_and_sd()
    return mean, np.maximum(sd, 1e-12 * abs(mean))


def _by_mean(tally: Tally, grid: Grid) -> FirstGuess:
    mean, sd = _moments(tally, grid)
    return FirstGuess(np.log(mean), np.log(sd / mean), np.minimum(sd / mean, 1))


def _by_location(tally: Tally, grid: Grid) -> FirstGuess:
    mean, sd = _moments(tally, grid)
    return FirstGuess(mean, np.log(sd), sd)


def _by_logarithm(tally: Tally, grid: Grid) -> FirstGuess:
    mean, sd = _moments(tally, grid, np.log)
    return FirstGuess(mean, np.log(sd), sd)


def _weibull_start(tally: Tally, grid: Grid) -> FirstGuess:
    mean, sd = _moments(tally, grid, np.log)
    return FirstGuess(mean + 0.45 * sd, np.log(0.78 * sd), sd)  # as its logarithm's moments are


def _weibull_density(x: Any, a: Any, b: Any) -> Any:
    standard = (np.log(x) - a) * np.exp(-b)
    return standard - np.exp(standard) - b - np.log(x)


def _gamma_density(x: Any, a: Any, b: Any) -> Any:
    shape, log_x = np.exp(-2 * b), np.log(x)
    # Stirling's series, where the difference would lose its digits.
    exact = shape * (-2 * b - 1) - special.gammaln(shape)
    constant = np.where(shape < 1e4, exact, -b - _LOG_ROOT_TAU - 1 / (12 * shape))
    constant = np.where(shape < _LARGEST_SHAPE, constant, np.nan)
    return shape * (log_x - a - np.expm1(log_x - a)) + constant - log_x


def _gamma_survival(x: Any, a: Any, b: Any) -> Any:
    shape = np.exp(-2 * b)
    return special.gammaincc(
        np.where(shape < _LARGEST_SHAPE, shape, np.nan), x * np.exp(-a) * shape
    )


def _normal_density(x: Any, a: Any, b: Any) -> Any:
    return -0.5 * ((x - a) * np.exp(-b)) ** 2 - (b + _LOG_ROOT_TAU)


def _normal_survival(x: Any, a: Any, b: Any) -> Any:
    return special.ndtr((a - x) * np.exp(-b))


def _positive_normal_density(x: Any, a: Any, b: Any) -> Any:
    """One that loses much to the cut would only mimic the skewed families."""
    distance = a * np.exp(-b)
    return _normal_density(x, a, b) - np.where(distance > 1.5, special.log_ndtr(distance), np.inf)


def _logistic_density(x: Any, a: Any, b: Any) -> Any:
    distance = abs(x - a) * np.exp(-b)
    return -distance - 2 * np.log1p(np.exp(-distance)) - b


def _uniform_ends(tally: Tally, grid: Grid) -> FirstGuess:
    """The true ends lie as far beyond the outermost values as those would take up."""
    least, most = tally.ends()
    first, last = (tally.total(tally.values == each) for each in (least, most))
    share = (grid.lower(most) - grid.upper(least)) / np.maximum(tally.size() - first - last, 1)
    reach = (share * each for each in (first, last))
    before, after = (np.clip(x, grid.step / 10, grid.step or np.inf) for x in reach)
    low, high = grid.upper(least) - before, grid.lower(most) + after
    low = low if grid.is_signed else np.maximum(low, 0)
    return FirstGuess(low, np.log(high - low))


def _flat_density(x: Any, a: Any, b: Any) -> Any:
    return np.where((a <= x) & (x <= a + np.exp(b)), -b, -np.inf)


def _flat_survival(x: Any, a: Any, b: Any) -> Any:
    return np.clip(1 - (x - a) * np.exp(-b), 0, 1)


_UNIFORM = Candidate(
    families.uniform,
    2,
    _uniform_ends,
    _flat_density,
    _flat_survival,
    lambda a, b: {"min": a, "max": a + math.exp(b)},
    takes_censored=False,
)
_NORMAL = Candidate(
    families.normal,
    2,
    _by_location,
    _normal_density,
    _normal_survival,
    lambda a, b: {"mu": a, "sigma": math.exp(b)},
)
SIGNED = (
    _NORMAL,
    Candidate(
        families.logistic,
        2,
        _by_location,
        _logistic_density,
        lambda x, a, b: special.expit((a - x) * np.exp(-b)),
        lambda a, b: {"m": a, "s": math.exp(b)},
    ),
    _UNIFORM,
)
TIMES = (
    Candidate(
        families.exponential,
        1,
        _by_mean,
        lambda x, a, b: -a - x * np.exp(-a),
        lambda x, a, b: np.exp(-x * np.exp(-a)),
        lambda a, b: {"mean": math.exp(a)},
    ),
    Candidate(
        families.gamma,
        2,
        _by_mean,
        _gamma_density,
        _gamma_survival,
        lambda a, b: {"shape": math.exp(-2 * b), "scale": math.exp(a + 2 * b)},
    ),
    Candidate(
        families.lognormal,
        2,
        _by_logarithm,
        lambda x, a, b: _normal_density(np.log(x), a, b) - np.log(x),
        lambda x, a, b: _normal_survival(np.log(x), a, b),
        lambda a, b: {"m": a, "s": math.exp(b)},
    ),
    Candidate(
        families.weibull,
        2,
        _weibull_start,
        _weibull_density,
        lambda x, a, b: np.exp(-np.exp((np.log(x) - a) * np.exp(-b))),
        lambda a, b: {"shape": math.exp(-b), "scale": math.exp(a)},
    ),
    _NORMAL._replace(
        log_density=_positive_normal_density,
        survival=lambda x, a, b: np.where(
            a > 1.5 * np.exp(b), _normal_survival(x, a, b) / _normal_survival(0, a, b), np.nan
        ),
        is_cut_at_zero=True,
    ),
    _UNIFORM,
)


def _count_start(tally: Tally, grid: Grid) -> FirstGuess:
    """`b` is that of the factor by which a Poisson mean varies."""
    mean, sd = tally.mean_and_sd()
    excess = np.maximum(sd**2 - mean, mean / 20)
    return FirstGuess(
        np.log(mean), np.log(excess**0.5 / mean), np.clip(sd / mean, mean**-0.5 / 2, 1)
    )


def _negative_binomial_density(x: Any, a: Any, b: Any) -> Any:
    successes, log_odds = np.exp(-2 * b), a + 2 * b
    ways = -special.betaln(successes, x + 1) - np.log(successes + x)
    density = ways + successes * special.log_expit(-log_odds) + x * special.log_expit(log_odds)
    return np.where(log_odds > -9, density, -np.inf)  # beyond that it is a Poisson


def _binomial_tries(tally: Tally, grid: Grid) -> FirstGuess:
    """Its `a` is the number of tries, and its `b` the chance."""
    mean, sd = tally.mean_and_sd()
    tries = np.round(mean**2 / np.maximum(mean - sd**2, mean / 100))
    tries = np.maximum(tries, tally.ends()[1])
    return FirstGuess(tries, mean / tries)


def _binomial_density(x: Any, a: Any, b: Any) -> Any:
    ways = -special.betaln(a - x + 1, x + 1) - np.log(a + 1)
    return ways + special.xlogy(x, b) + special.xlog1py(a - x, -b)


def _dice_ends(tally: Tally, grid: Grid) -> FirstGuess:
    least, most = tally.ends()
    return FirstGuess(least - 0.5, np.log(most - least + 1))


COUNTS = tuple(
    each._replace(is_count=True, takes_censored=False)
    for each in (
        Candidate(
            families.poisson,
            1,
            _count_start,
            lambda x, a, b: x * a - np.exp(a) - special.gammaln(x + 1),
            lambda x, a, b: special.pdtrc(np.floor(x), np.exp(a)),
            lambda a, b: {"r": math.exp(a)},
        ),
        Candidate(
            families.geometric,
            1,
            lambda tally, grid: FirstGuess(-np.log(tally.mean_and_sd()[0] - 1 + 1e-9), 0, 1),
            lambda x, a, b: np.where(x > 0, a + x * special.log_expit(-a), -np.inf),
            lambda x, a, b: special.expit(-a) ** np.floor(x),
            lambda a, b: {"p": special.expit(a)},
        ),
        Candidate(
            families.negative_binomial,
            2,
            _count_start,
            _negative_binomial_density,
            lambda x, a, b: special.betainc(
                np.floor(x) + 1, np.exp(-2 * b), special.expit(a + 2 * b)
            ),
            lambda a, b: {
                "mean": math.exp(a),
                "sd": math.sqrt(math.exp(a) + math.exp(2 * (a + b))),
            },
        ),
        Candidate(
            families.binomial,
            2,
            _binomial_tries,
            _binomial_density,
            lambda x, a, b: np.where(
                x < a, special.betainc(np.floor(x) + 1, a - np.floor(x), b), 0
            ),
            lambda a, b: {"n": round(a), "p": b},
        ),
        Candidate(
            families.dice,
            2,
            _dice_ends,
            _flat_density,
            _flat_survival,
            lambda a, b: {"min": round(a + 0.5), "max": round(a - 0.5 + math.exp(b))},
        ),
    )
)
