"""A model's random inputs: distributions as objects, and ways to make them from data.

`fit(data)` chooses a distribution for a column of data. Each family of `cimba.random` has a
function here with the same parameters, which returns a `Distribution` to `sample()` from. Many also
take `mean=` and `sd=`. A parameter that is out of range raises ValueError, and a missing one or a
timedelta raises TypeError.
"""

from cimba.inputs._distribution import Choice, Distribution, Mixture
from cimba.inputs._empirical import Empirical
from cimba.inputs._families import (
    bernoulli,
    beta,
    binomial,
    categorical,
    cauchy,
    chi_squared,
    constant,
    dice,
    erlang,
    exponential,
    f_dist,
    from_scipy,
    gamma,
    geometric,
    hyperexponential,
    hypoexponential,
    logistic,
    lognormal,
    negative_binomial,
    normal,
    pareto,
    pert,
    pert_mod,
    poisson,
    rayleigh,
    student_t,
    triangular,
    uniform,
    weibull,
)
from cimba.inputs._fit import Fit, FitWarning, fit
from cimba.inputs._profiles import FittedProfile

__all__ = [
    "Choice",
    "Distribution",
    "Empirical",
    "Fit",
    "FitWarning",
    "FittedProfile",
    "Mixture",
    "bernoulli",
    "beta",
    "binomial",
    "categorical",
    "cauchy",
    "chi_squared",
    "constant",
    "dice",
    "erlang",
    "exponential",
    "f_dist",
    "fit",
    "from_scipy",
    "gamma",
    "geometric",
    "hyperexponential",
    "hypoexponential",
    "logistic",
    "lognormal",
    "negative_binomial",
    "normal",
    "pareto",
    "pert",
    "pert_mod",
    "poisson",
    "rayleigh",
    "student_t",
    "triangular",
    "uniform",
    "weibull",
]
