"""The families of `cimba.random` as objects, and SciPy's."""

import copy
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any

import numpy as np

from cimba._engine._arguments import finite_number
from cimba._engine._dates import is_temporal, not_a_number
from cimba._experiment.design import is_sweep, plain
from cimba.inputs._calls import Call, frozen
from cimba.inputs._distribution import Distribution
from cimba.inputs._laws import Finite, Law, Mixed, ScaledLaw, fixed
from cimba.inputs._standards import Continuous, Counting, standard
from cimba.random import Stream

Family = Callable[..., Distribution]
_CHECKER = Stream()  # a draw from it checks the parameters


def _family(
    from_moments: Callable[..., tuple[Any, ...]] | None = None, *, is_positive: bool = True
) -> Callable[[Callable[..., Law]], Family]:
    """Makes a family of the function that gives its laws, and of one from moments to parameters."""

    def decorate(law_of: Callable[..., Law]) -> Family:
        name, own = law_of.__name__, inspect.signature(law_of)
        other = inspect.signature(from_moments or law_of)
        moments = [each for each in other.parameters if each not in own.parameters]
        ways = " or ".join(dict.fromkeys(f"({', '.join(x.parameters)})" for x in (own, other)))

        @wraps(law_of)
        def family(*arguments: Any, **keywords: Any) -> Distribution:
            is_by_moments = not keywords.keys().isdisjoint(moments)
            try:
                bound = (other if is_by_moments else own).bind(*arguments, **keywords)
            except TypeError as error:
                raise TypeError(f"{name}() takes {ways}: {error}") from None
            for each in bound.arguments.values():
                if isinstance(each, set | frozenset):
                    raise TypeError(f"{name}() needs its values in order, and a set has none")
                if is_temporal(each):
                    raise not_a_number(each, f"a parameter of inputs.{name}()")
            given = {key: frozen(value) for key, value in bound.arguments.items()}
            call = Call(f"inputs.{name}", family, (), tuple(given.items()))
            if from_moments and is_by_moments:
                _check_moments(name, given, is_positive)
                if given.get("sd") == 0:
                    return Distribution(call, fixed(float(given["mean"])))
                given = dict(zip(own.parameters, from_moments(**given), strict=False))
            getattr(_CHECKER, name)(**given)
            return Distribution(call, law_of(**given))

        shown = [*own.parameters.values()]
        shown += [
            inspect.Parameter(x, inspect.Parameter.KEYWORD_ONLY, default=None) for x in moments
        ]
        vars(family)["__signature__"] = inspect.Signature(shown, return_annotation=Distribution)
        return family

    return decorate


def _check_moments(name: str, given: dict[str, Any], is_positive: bool) -> None:
    finite_number(given.get("sd", 0), "sd", 0)
    if finite_number(given["mean"], "mean") <= 0 and is_positive and given.get("sd") != 0:
        raise ValueError(f"the mean of {name} must be above zero, not {given['mean']!r}")


def _placed(name: str, *shapes: float, shift: float = 0.0, scale: float = 1.0) -> Law:
    return ScaledLaw(standard(name, *shapes), shift, scale) if scale else fixed(float(shift))


def _within(name: str, low: float, high: float, *shapes: float) -> Law:
    """The bounds are given again, since `low + (high - low)` may exceed `high`."""
    if low == high:
        return fixed(float(low))
    return ScaledLaw(standard(name, *shapes), low, high - low, (low, high))


def constant(value: float) -> Distribution:
    """The distribution whose every draw is the finite number `value`."""
    finite_number(value, "value")
    return Distribution(Call("inputs.constant", constant, (plain(value),)), fixed(plain(value)))


@_family(lambda *, mean, sd: (mean - sd * 3**0.5, mean + sd * 3**0.5), is_positive=False)
def uniform(min: float = 0.0, max: float = 1.0) -> Law:
    """The uniform distribution from `min` to `max`, or the one with that `mean=` and `sd=`."""
    return _within("uniform", min, max)


@_family()
def triangular(min: float, mode: float, max: float) -> Law:
    """The distribution whose density rises in a line from `min` to `mode`, and falls to `max`."""
    return _within("triang", min, max, (mode - min) / (max - min or 1))


@_family()
def exponential(mean: float = 1.0) -> Law:
    """The exponential distribution with that `mean`, which is one over the rate."""
    return _placed("expon", scale=mean)


@_family()
def erlang(k: int, mean: float) -> Law:
    """The distribution of a sum of `k` exponential stages. `mean` is that of each stage."""
    return _placed("gamma", k, scale=mean)


@_family()
def hypoexponential(means: tuple[float, ...]) -> Law:
    """The distribution of a sum of exponential stages, one for each of `means`."""
    total = sum(means)
    return _placed("stages", *(each / total for each in means if each), scale=total)


def _two_balanced(*, mean: float, sd: float) -> tuple[Any, ...]:
    if sd < mean:
        raise ValueError("the sd of hyperexponential must be at least its mean; try gamma")
    chance = (1 - math.sqrt((sd**2 - mean**2) / (sd**2 + mean**2))) / 2
    return (mean / 2 / (1 - chance), mean / 2 / chance), (1 - chance, chance)


@_family(_two_balanced)
def hyperexponential(means: tuple[float, ...], probabilities: tuple[float, ...]) -> Law:
    """An exponential distribution whose mean is one of `means`, picked with `probabilities`.

    Or give `mean=` and an `sd=` that is at least as large, for two that add equally to the mean.
    """
    return Mixed([_placed("expon", scale=each) for each in means], probabilities)


@_family(lambda *, mean, sd: (mean, sd), is_positive=False)
def normal(mu: float = 0.0, sigma: float = 1.0) -> Law:
    """The normal distribution with mean `mu` and standard deviation `sigma`, or `mean=` and `sd=`.

    It can be negative, so for a time add `.truncated(0, None)`.
    """
    return _placed("norm", shift=mu, scale=sigma)


def _of_logarithm(*, mean: float, sd: float) -> tuple[float, float]:
    variance = math.log1p((sd / mean) ** 2)
    return math.log(mean) - variance / 2, math.sqrt(variance)


@_family(_of_logarithm)
def lognormal(m: float, s: float) -> Law:
    """The lognormal distribution whose logarithm has mean `m` and standard deviation `s`.

    Or give `mean=` and `sd=`, which are those of the values themselves.

    ```python
    repair = inputs.lognormal(mean=10, sd=4)
    assert round(repair.mean(), 6) == 10 and repair.sample() > 0
    ```
    """
    return _placed("lognorm", s, scale=math.exp(m)) if s else fixed(math.exp(m))


@_family(lambda *, mean, sd: ((mean / sd) ** 2, sd * sd / mean))
def gamma(shape: float, scale: float = 1.0) -> Law:
    """The gamma distribution, whose mean is `shape * scale`. Or give `mean=` and `sd=`."""
    return _placed("gamma", shape, scale=scale)


def _weibull_parameters(*, mean: float, sd: float) -> tuple[float, float]:
    from scipy.optimize import brentq

    def excess(power: float) -> float:
        return (
            math.lgamma(1 + 2 * power) - 2 * math.lgamma(1 + power) - math.log1p((sd / mean) ** 2)
        )

    power = brentq(excess, 0, 100, xtol=1e-15)
    return 1 / power, mean / math.gamma(1 + power)


@_family(_weibull_parameters)
def weibull(shape: float, scale: float) -> Law:
    """The Weibull distribution with that `shape` and `scale`. Or give `mean=` and `sd=`."""
    return _placed("weibull_min", shape, scale=scale)


def _beta_parameters(
    *, mean: float, sd: float, min: float = 0.0, max: float = 1.0
) -> tuple[float, ...]:
    total = (mean - min) * (max - mean) / sd**2 - 1
    if not total > 0:
        raise ValueError(f"no beta from {min!r} to {max!r} has that mean and so wide an sd")
    return total * (mean - min) / (max - min), total * (max - mean) / (max - min), min, max


@_family(_beta_parameters, is_positive=False)
def beta(a: float, b: float, min: float = 0.0, max: float = 1.0) -> Law:
    """The beta distribution with shapes `a` and `b`, stretched from `min` to `max`.

    `mean=` and `sd=` may stand for `a` and `b`.
    """
    return _within("beta", min, max, a, b)


def _any_pert(low: float, mode: float, high: float, weight: float) -> Law:
    peak = (mode - low) / (high - low or 1)
    return _within("beta", low, high, 1 + weight * peak, 1 + weight * (1 - peak))


@_family()
def pert(min: float, mode: float, max: float) -> Law:
    """The PERT distribution from `min` to `max`, whose mean is `(min + 4 * mode + max) / 6`."""
    return _any_pert(min, mode, max, 4)


@_family()
def pert_mod(min: float, mode: float, max: float, lambda_: float) -> Law:
    """The PERT distribution with the weight `lambda_` on its `mode`, where `pert` has 4.

    Its mean is `(min + lambda_ * mode + max) / (lambda_ + 2)`.
    """
    return _any_pert(min, mode, max, lambda_)


@_family(lambda *, mean, sd: (mean, sd * 3**0.5 / math.pi), is_positive=False)
def logistic(m: float, s: float) -> Law:
    """The logistic distribution with location `m` and scale `s`. Or give `mean=` and `sd=`."""
    return _placed("logistic", shift=m, scale=s)


@_family()
def cauchy(mode: float, scale: float) -> Law:
    """The Cauchy distribution that is centred on `mode`, with that `scale`. It has no mean."""
    return _placed("cauchy", shift=mode, scale=scale)


@_family()
def student_t(v: float, m: float = 0.0, s: float = 1.0) -> Law:
    """Student's t distribution with `v` degrees of freedom, location `m` and scale `s`."""
    return _placed("t", v, shift=m, scale=s)


def _pareto_parameters(*, mean: float, sd: float) -> tuple[float, float]:
    shape = 1 + math.hypot(1, mean / sd)
    return shape, mean * (shape - 1) / shape


@_family(_pareto_parameters)
def pareto(shape: float, mode: float) -> Law:
    """The Pareto distribution with that `shape`, from `mode` up. Or give `mean=` and `sd=`."""
    return _placed("pareto", shape, scale=mode)


@_family(lambda *, mean: (mean * math.sqrt(2 / math.pi),))
def rayleigh(s: float) -> Law:
    """The Rayleigh distribution with scale `s`. Or give its `mean=`."""
    return _placed("rayleigh", scale=s)


@_family()
def chi_squared(k: float) -> Law:
    """The chi-squared distribution with `k` degrees of freedom."""
    return _placed("gamma", k / 2, scale=2)


@_family()
def f_dist(a: float, b: float) -> Law:
    """The F distribution with `a` and `b` degrees of freedom, numerator first."""
    return _placed("f", a, b)


@_family()
def bernoulli(p: float) -> Law:
    """The distribution that gives True with probability `p`, and otherwise False."""
    return Finite([False, True], [1 - p, p])


@_family()
def dice(min: int, max: int) -> Law:
    """The distribution of equally likely whole numbers from `min` to `max`, both included."""
    return _placed("randint", 0, max - min + 1, shift=min)


@_family(lambda *, mean: (1 / mean,))
def geometric(p: float) -> Law:
    """The distribution of the number of tries up to and including the first success.

    Each succeeds with probability `p`. Or give the `mean=`.
    """
    return _placed("geom", p) if p < 1 else fixed(1)


def _successes_and_chance(*, mean: float, sd: float) -> tuple[float, float]:
    if sd**2 <= mean:
        raise ValueError("the variance of negative_binomial must exceed its mean; try poisson")
    return mean**2 / (sd**2 - mean), mean / sd**2


@_family(_successes_and_chance)
def negative_binomial(m: float, p: float) -> Law:
    """The distribution of the number of failures before `m` successes, each of probability `p`.

    Or give `mean=` and `sd=`, where the square of `sd` is above the mean.
    """
    return _placed("nbinom", m, p) if m and p < 1 else fixed(0)


@_family()
def binomial(n: int, p: float) -> Law:
    """The distribution of the number of successes in `n` tries, each of probability `p`."""
    return _placed("binom", n, p) if n and 0 < p < 1 else fixed(round(n * p))


@_family(lambda *, mean: (mean,), is_positive=False)
def poisson(r: float) -> Law:
    """The Poisson distribution of counts whose mean is `r`, which may be given as `mean=`."""
    return _placed("poisson", r) if r else fixed(0)


@_family()
def categorical(probabilities: tuple[float, ...]) -> Law:
    """The distribution of an index, from 0, that is picked with those `probabilities`."""
    return Finite(range(len(probabilities)), probabilities)


@dataclass(frozen=True)
class _InStats:
    """A family of `scipy.stats`, which would pickle as a copy that is unequal to it."""

    name: str

    def __call__(self, *shapes: Any, **keywords: Any) -> Any:
        from scipy import stats

        return getattr(stats, self.name)(*shapes, **keywords)


def from_scipy(frozen: Any) -> Distribution:
    """A SciPy distribution of one variable, such as `scipy.stats.fisk(3, scale=10)`.

    Its quantile function is tabulated as draws need it. Its own generator is not used.

    Raises TypeError for anything but a frozen distribution, such as a `scipy.stats.Normal`.
    """
    from scipy import stats

    source = getattr(frozen, "dist", None)
    name = getattr(source, "name", "")
    if source is not None and type(getattr(stats, name, None)) is type(source):
        keywords = tuple((key, plain(value)) for key, value in sorted(frozen.kwds.items()))
        shapes = tuple(map(plain, frozen.args))
        original: Any = Call(f"scipy.stats.{name}", _InStats(name), shapes, keywords)
    else:
        original = copy.deepcopy(frozen)
    law = _law_of(original.made() if type(original) is Call else original)
    return Distribution(Call("inputs.from_scipy", from_scipy, (original,)), law)


def _law_of(frozen: Any) -> Law:
    from scipy import stats

    source = getattr(frozen, "dist", frozen)
    is_discrete = isinstance(source, stats.rv_discrete)
    # SciPy's newer classes are left out: a copy of `Normal(mu=1, sigma=2)` is a standard normal.
    if not (is_discrete or isinstance(source, stats.rv_continuous)) or (
        source is frozen and source.numargs
    ):
        raise TypeError(
            "from_scipy takes a frozen SciPy distribution of one variable, such as "
            f"scipy.stats.gamma(2, scale=3), not {frozen!r:.80}"
        )
    least, most = frozen.support()
    if is_sweep(least) or not least <= most:
        raise ValueError("a SciPy distribution's parameters must be single numbers that it allows")
    if hasattr(source, "xk"):
        return Finite((source.xk + (least - source.xk[0])).tolist(), source.pk)
    if is_discrete and np.mod(frozen.ppf(0.5), 1):
        raise ValueError("a discrete SciPy distribution must have a whole number as its loc")
    return ScaledLaw((Counting if is_discrete else Continuous)(frozen))
