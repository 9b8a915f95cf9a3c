"""Random draws. Inside a trial they come from its own stream, and outside from a separate one.

Each function returns one draw. A parameter that is out of range raises ValueError. In an experiment
with a `time_unit`, a parameter that is a length of time may be a timedelta. For distributions as
objects, see `cimba.inputs`.

```python
random.seed(1)
minutes = random.gamma(3, 4)
random.seed(1)
assert random.gamma(3, 4) == minutes > 0
```
"""

from collections.abc import Sequence
from typing import Any, Self, SupportsIndex, TypeAlias, final

from numpy.typing import NDArray

from cimba._engine._dates import Duration

__all__ = [
    "AliasSampler",
    "Stream",
    "bernoulli",
    "beta",
    "binomial",
    "categorical",
    "cauchy",
    "chi_squared",
    "current_seed",
    "dice",
    "erlang",
    "exponential",
    "f_dist",
    "fmix64",
    "gamma",
    "geometric",
    "hwseed",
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
    "random_u64",
    "rayleigh",
    "seed",
    "stream",
    "student_t",
    "triangular",
    "uniform",
    "weibull",
]

_Numbers: TypeAlias = Sequence[float] | NDArray[Any]

def hwseed() -> int:
    """Return a 64-bit seed from the operating system's entropy."""

def fmix64(seed: SupportsIndex, nonce: SupportsIndex) -> int:
    """Mix the integers `seed` and `nonce`, each from 0 to `2**64 - 1`, into a new 64-bit seed."""

@final
class Stream:
    """A sequence of random numbers, with a method for each distribution.

    `stream(name)` gives one that follows the trial's seed. `Stream()` makes one that is seeded by
    the operating system, until you call its `seed()`.
    """
    def seed(self, value: SupportsIndex | None = None) -> int:
        """Restart the stream from `value`, or from a new seed if that is None. Returns the seed.

        `value` is from 0 to `2**64 - 1`. `random.seed()` also restarts every named stream. Each
        trial is seeded for you, so a model should not call it.
        """
    def current_seed(self) -> int:
        """Return the seed that the stream last started from."""
    def random_u64(self) -> int:
        """Draw 64 random bits, as an integer from 0 to `2**64 - 1`."""
    def uniform(self, min: Duration = 0.0, max: Duration = 1.0) -> float:
        """Draw a float that is equally likely to lie anywhere from `min` to `max`."""
    def triangular(self, min: Duration, mode: Duration, max: Duration) -> float:
        """Draw from a density that rises in a line from `min` to `mode`, and falls to `max`."""
    def exponential(self, mean: Duration = 1.0) -> float:
        """Draw an exponential time. Give its `mean`, and not its rate."""
    def erlang(self, k: float, mean: Duration) -> float:
        """Draw the sum of `k` exponential stages. `mean` is that of each stage, not of the sum."""
    def hypoexponential(self, means: Sequence[Duration] | NDArray[Any]) -> float:
        """Draw the sum of one exponential stage for each mean in the sequence `means`."""
    def hyperexponential(
        self, means: Sequence[Duration] | NDArray[Any], probabilities: _Numbers
    ) -> float:
        """Draw an exponential time whose mean is one of `means`, picked with `probabilities`.

        Both are sequences of one length, and the probabilities sum to 1.
        """
    def normal(self, mu: Duration = 0.0, sigma: Duration = 1.0) -> float:
        """Draw from the normal distribution with mean `mu` and standard deviation `sigma`.

        It may be negative, which a delay may not.
        """
    def lognormal(self, m: float, s: float) -> float:
        """Draw a value whose logarithm is normal, with mean `m` and standard deviation `s`.

        To give the mean and deviation of the values themselves, use `cimba.inputs.lognormal`.
        """
    def gamma(self, shape: float, scale: Duration = 1.0) -> float:
        """Draw from the gamma distribution with that `shape` and `scale`, which is not a rate.

        The mean is `shape * scale`, and the variance `shape * scale**2`. `shape` is above 0.
        """
    def weibull(self, shape: float, scale: Duration) -> float:
        """Draw from the Weibull distribution with that `shape`, above 0, and `scale`.

        The mean is `scale * math.gamma(1 + 1 / shape)`.
        """
    def beta(self, a: float, b: float, min: Duration = 0.0, max: Duration = 1.0) -> float:
        """Draw from the beta distribution with shapes `a` and `b`, from `min` to `max`."""
    def pert(self, min: Duration, mode: Duration, max: Duration) -> float:
        """Draw from the PERT distribution, given the least, the likeliest and the greatest value.

        The mean is `(min + 4 * mode + max) / 6`.
        """
    def pert_mod(self, min: Duration, mode: Duration, max: Duration, lambda_: float) -> float:
        """Draw as `pert` does, but with the weight `lambda_` on the mode in place of 4.

        The mean is `(min + lambda_ * mode + max) / (lambda_ + 2)`.
        """
    def logistic(self, m: Duration, s: Duration) -> float:
        """Draw from the logistic distribution with location `m` and scale `s`."""
    def cauchy(self, mode: Duration, scale: Duration) -> float:
        """Draw from the Cauchy distribution around `mode`, with that `scale`. It has no mean."""
    def student_t(self, v: float, m: Duration = 0.0, s: Duration = 1.0) -> float:
        """Draw from Student's t with `v` degrees of freedom, location `m` and scale `s`."""
    def pareto(self, shape: float, mode: Duration) -> float:
        """Draw from the Pareto distribution with that `shape`, whose least value is `mode`."""
    def rayleigh(self, s: Duration) -> float:
        """Draw from the Rayleigh distribution with scale `s`. The mean is `s * sqrt(pi / 2)`."""
    def chi_squared(self, k: float) -> float:
        """Draw from the chi-squared distribution with `k` degrees of freedom."""
    def f_dist(self, a: float, b: float) -> float:
        """Draw from the F distribution with `a` and `b` degrees of freedom, numerator first."""
    def bernoulli(self, p: float) -> bool:
        """Draw True with probability `p`, and otherwise False."""
    def dice(self, min: float, max: float) -> int:
        """Draw one of the equally likely whole numbers from `min` to `max`, both included."""
    def geometric(self, p: float) -> int:
        """Draw the number of tries up to and including the first success, of probability `p`."""
    def negative_binomial(self, m: float, p: float) -> int:
        """Draw the number of failures before `m` successes, each of probability `p`."""
    def binomial(self, n: float, p: float) -> int:
        """Draw the number of successes in `n` tries, each of probability `p`."""
    def poisson(self, r: float) -> int:
        """Draw a Poisson count whose mean is `r`."""
    def categorical(self, probabilities: _Numbers) -> int:
        """Draw an index, from 0, with the given sequence of `probabilities`, which sum to 1."""

@final
class AliasSampler:
    """Draws as `categorical` does, in constant time however many `probabilities` there are.

    Make it once and call its `sample()`. Raises ValueError unless the probabilities sum to 1.
    """
    def __new__(cls, probabilities: _Numbers) -> Self: ...
    def __len__(self) -> int: ...
    def sample(self, stream: Stream | None = None) -> int:
        """Draw an index, from 0, from the given `stream` or else the main one."""

def stream(name: str) -> Stream:
    """Return the `Stream` of that name, which has every draw as a method.

    Its draws depend on the trial's seed and on `name`, and on no other stream's draws. Give each
    source of chance its own, so that with `seeding="common"` every design meets the same customers.
    You may keep it in a global, since each trial seeds it again. Raises TypeError unless `name` is
    a string.
    """

def _main_stream() -> Stream: ...
def seed(value: SupportsIndex | None = None) -> int:
    """Restart the stream from `value`, or from a new seed if that is None. Returns the seed.

    `value` is from 0 to `2**64 - 1`. `random.seed()` also restarts every named stream. Each
    trial is seeded for you, so a model should not call it.
    """

def current_seed() -> int:
    """Return the seed that the stream last started from."""

def random_u64() -> int:
    """Draw 64 random bits, as an integer from 0 to `2**64 - 1`."""

def uniform(min: Duration = 0.0, max: Duration = 1.0) -> float:
    """Draw a float that is equally likely to lie anywhere from `min` to `max`."""

def triangular(min: Duration, mode: Duration, max: Duration) -> float:
    """Draw from a density that rises in a line from `min` to `mode`, and falls to `max`."""

def exponential(mean: Duration = 1.0) -> float:
    """Draw an exponential time. Give its `mean`, and not its rate."""

def erlang(k: float, mean: Duration) -> float:
    """Draw the sum of `k` exponential stages. `mean` is that of each stage, not of the sum."""

def hypoexponential(means: Sequence[Duration] | NDArray[Any]) -> float:
    """Draw the sum of one exponential stage for each mean in the sequence `means`."""

def hyperexponential(means: Sequence[Duration] | NDArray[Any], probabilities: _Numbers) -> float:
    """Draw an exponential time whose mean is one of `means`, picked with `probabilities`.

    Both are sequences of one length, and the probabilities sum to 1.
    """

def normal(mu: Duration = 0.0, sigma: Duration = 1.0) -> float:
    """Draw from the normal distribution with mean `mu` and standard deviation `sigma`.

    It may be negative, which a delay may not.
    """

def lognormal(m: float, s: float) -> float:
    """Draw a value whose logarithm is normal, with mean `m` and standard deviation `s`.

    To give the mean and deviation of the values themselves, use `cimba.inputs.lognormal`.
    """

def gamma(shape: float, scale: Duration = 1.0) -> float:
    """Draw from the gamma distribution with that `shape` and `scale`, which is not a rate.

    The mean is `shape * scale`, and the variance `shape * scale**2`. `shape` is above 0.
    """

def weibull(shape: float, scale: Duration) -> float:
    """Draw from the Weibull distribution with that `shape`, above 0, and `scale`.

    The mean is `scale * math.gamma(1 + 1 / shape)`.
    """

def beta(a: float, b: float, min: Duration = 0.0, max: Duration = 1.0) -> float:
    """Draw from the beta distribution with shapes `a` and `b`, from `min` to `max`."""

def pert(min: Duration, mode: Duration, max: Duration) -> float:
    """Draw from the PERT distribution, given the least, the likeliest and the greatest value.

    The mean is `(min + 4 * mode + max) / 6`.
    """

def pert_mod(min: Duration, mode: Duration, max: Duration, lambda_: float) -> float:
    """Draw as `pert` does, but with the weight `lambda_` on the mode in place of 4.

    The mean is `(min + lambda_ * mode + max) / (lambda_ + 2)`.
    """

def logistic(m: Duration, s: Duration) -> float:
    """Draw from the logistic distribution with location `m` and scale `s`."""

def cauchy(mode: Duration, scale: Duration) -> float:
    """Draw from the Cauchy distribution around `mode`, with that `scale`. It has no mean."""

def student_t(v: float, m: Duration = 0.0, s: Duration = 1.0) -> float:
    """Draw from Student's t with `v` degrees of freedom, location `m` and scale `s`."""

def pareto(shape: float, mode: Duration) -> float:
    """Draw from the Pareto distribution with that `shape`, whose least value is `mode`."""

def rayleigh(s: Duration) -> float:
    """Draw from the Rayleigh distribution with scale `s`. The mean is `s * sqrt(pi / 2)`."""

def chi_squared(k: float) -> float:
    """Draw from the chi-squared distribution with `k` degrees of freedom."""

def f_dist(a: float, b: float) -> float:
    """Draw from the F distribution with `a` and `b` degrees of freedom, numerator first."""

def bernoulli(p: float) -> bool:
    """Draw True with probability `p`, and otherwise False."""

def dice(min: float, max: float) -> int:
    """Draw one of the equally likely whole numbers from `min` to `max`, both included."""

def geometric(p: float) -> int:
    """Draw the number of tries up to and including the first success, of probability `p`."""

def negative_binomial(m: float, p: float) -> int:
    """Draw the number of failures before `m` successes, each of probability `p`."""

def binomial(n: float, p: float) -> int:
    """Draw the number of successes in `n` tries, each of probability `p`."""

def poisson(r: float) -> int:
    """Draw a Poisson count whose mean is `r`."""

def categorical(probabilities: _Numbers) -> int:
    """Draw an index, from 0, with the given sequence of `probabilities`, which sum to 1."""
