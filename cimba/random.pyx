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

cimport cython
from cpython.long cimport PyLong_AsDouble, PyLong_AsUnsignedLongLong, PyLong_CheckExact
from cpython.number cimport PyNumber_Index
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.ref cimport PyObject
from cpython.sequence cimport PySequence_Check
from cpython.tuple cimport PyTuple_GET_ITEM
from libc.math cimport INFINITY, exp, fabs, fmax, isfinite, log1p, sqrt
from numpy.random cimport bitgen_t
from numpy.random cimport c_distributions as c

from cimba._engine._arguments cimport as_amount, as_integer, as_real
from cimba._engine._cpython cimport recycled_float
from cimba._engine._shortcuts cimport Call, add_shortcut, is_one_float
from cimba._engine._values cimport (
    INT, Value, float_value, int_in, is_exact_float, kind_of, peek_int,
)
from cimba._engine._variates cimport fill_normals, next_word

import os
import weakref

import numpy as np
from numpy.random import SFC64

from cimba._engine._dates import NUMBERS, is_temporal, length_of, not_a_number

cdef PyObject* latest_draw = NULL
cdef c.binomial_t binomial_setup  # NumPy's cache; it does not affect the draws
cdef frozenset PLAIN = NUMBERS
cdef double SUM_TOLERANCE = 0.0011  # three thirds, rounded to 0.333, pass
cdef double LARGEST_COUNT = 9e18  # what an int64 holds, with room for the draw's spread

GOLDEN_GAMMA = 0x9E3779B97F4A7C15ULL
streams_in_use, named_streams, names_made = {}, weakref.WeakValueDictionary(), 0


cdef int refuse(str name, double value, str requirement) except -1:
    raise ValueError(f"{name} must be {requirement}, not {value!r}")


cdef double convert_parameter(object value, bint is_length) except? -1:
    if PyLong_CheckExact(value):
        return PyLong_AsDouble(value)
    if type(value) in PLAIN or not is_temporal(value):
        return value
    if not is_length:
        raise not_a_number(value, "this parameter of the draw")
    return length_of(value, "a parameter of the draw")


cdef inline double as_mean(object mean) except? -1:
    is_plain = type(mean) is float or type(mean) in PLAIN or not is_temporal(mean)
    return as_real(mean, "a mean") if is_plain else length_of(mean, "a mean")


cdef inline int finite(str name, double value) except -1:
    return 0 if isfinite(value) else refuse(name, value, "finite")


cdef inline int positive(str name, double value) except -1:
    return 0 if 0 < value < INFINITY else refuse(name, value, "positive and finite")


cdef int refuse_bounds(double low, double mode, double high) except -1:
    if 0 <= high - low < INFINITY:
        return refuse("mode", mode, f"between {low!r} and {high!r}")
    raise ValueError(f"min and max must be finite and in order, not {low!r} and {high!r}")


cdef inline int peaked(double low, double mode, double high) except -1:
    if unlikely(not (low <= mode <= high and high - low < INFINITY)):
        refuse_bounds(low, mode, high)
    return 0


cdef inline int bounds(double low, double high) except -1:
    return peaked(low, low, high)


cdef tuple numbers_in(object sequence, str name):
    if type(sequence) is tuple:
        return sequence
    if not PySequence_Check(sequence):  # a dict or a set would give its keys
        raise TypeError(f"{name} must be a sequence of numbers, not {sequence!r}")
    is_numeric = isinstance(sequence, np.ndarray) and sequence.dtype.kind not in "mM"
    return tuple(sequence.tolist() if is_numeric else sequence)


cdef inline double probability_at(tuple probabilities, Py_ssize_t index) except? -1:
    cdef PyObject* item = PyTuple_GET_ITEM(probabilities, index)
    if likely(is_exact_float(item)):
        return float_value(item)
    return as_real(<object>item, "a probability")


cdef double total_probability(tuple probabilities) except -1:
    cdef double weight, total = 0
    cdef Py_ssize_t index
    for index in range(len(probabilities)):
        weight = probability_at(probabilities, index)
        not_negative("a probability", weight)
        total += weight
    if fabs(total - 1) > SUM_TOLERANCE:
        refuse("the sum of the probabilities", total, "1")
    return total


cdef uint64_t as_seed(object value) except? 0:
    try:
        return PyLong_AsUnsignedLongLong(PyNumber_Index(value))
    except OverflowError:
        raise ValueError(f"a seed must be from 0 to 2**64 - 1, not {value!r}") from None


def hwseed():
    """Return a 64-bit seed from the operating system's entropy."""
    return int.from_bytes(os.urandom(8))


def fmix64(seed, nonce):
    """Mix the integers `seed` and `nonce`, each from 0 to `2**64 - 1`, into a new 64-bit seed."""
    return mixed(as_seed(seed) + as_seed(nonce))


cdef inline double standard_gamma(Stream stream, double shape) noexcept:
    # Marsaglia and Tsang's method. It accepts if an exponential variate exceeds 3 d r(t), where
    # r(t) is the integral of s**3 / (1 + s) from 0 to t. Taking 1 + s at its least bounds that so
    # closely that the logarithm is rarely needed.
    if unlikely(shape <= 1):
        return c.random_standard_gamma(<bitgen_t*>stream.bits, shape)
    cdef double d = shape - 1.0 / 3, t, allowance
    cdef double spread = sqrt(d) * (1.0 / 3 / d)  # so that the root and the division overlap
    while True:
        if unlikely(stream.spare_normals == 0):
            fill_normals(stream.state, stream.normals, 32)
            stream.spare_normals = 32
        stream.spare_normals -= 1
        t = spread * stream.normals[stream.spare_normals]
        allowance = stream.standard_exponential()
        if likely(allowance * (2 + t - fabs(t)) > 1.5 * d * (t * t) * (t * t)):
            break
        if t > -1 and allowance > 3 * d * (t - t * t / 2 + t * t * t / 3 - log1p(t)):
            break
    return d * (1 + t) * ((1 + t) * (1 + t))


cdef inline double scaled_beta(Stream stream, double a, double b, double low, double high) noexcept:
    cdef double share
    if unlikely(a <= 1 and b <= 1):  # both gamma variates might underflow
        share = c.random_beta(<bitgen_t*>stream.bits, a, b)
    else:
        share = standard_gamma(stream, a)
        share /= share + standard_gamma(stream, b)
    return min(low + (high - low) * share, high)


cdef inline double any_pert(
    Stream stream, double low, double mode, double high, double weight
) except? -1:
    peaked(low, mode, high)
    not_negative("lambda_", weight)
    cdef double peak = (mode - low) / (high - low) if high > low else 0.5
    return scaled_beta(stream, 1 + weight * peak, 1 + weight * (1 - peak), low, high)


@cython.final
cdef class Stream:
    """A sequence of random numbers, with a method for each distribution.

    `stream(name)` gives one that follows the trial's seed. `Stream()` makes one that is seeded by
    the operating system, until you call its `seed()`.
    """

    def __cinit__(self):
        self.generator = SFC64(0)
        self.bits = PyCapsule_GetPointer(self.generator.capsule, "BitGenerator")
        self.state = <SmallFastState*>(<bitgen_t*>self.bits).state
        self.restart(hwseed())

    def __reduce__(self):
        if self.name is not None:
            return stream, (self.name,)
        if self is not main_stream:
            raise TypeError("a stream belongs to one process, and cannot be pickled")
        return _main_stream, ()

    def seed(self, value=None):
        """Restart the stream from `value`, or from a new seed if that is None. Returns the seed.

        `value` is from 0 to `2**64 - 1`. `random.seed()` also restarts every named stream. Each
        trial is seeded for you, so a model should not call it.
        """
        self.restart(as_seed(hwseed() if value is None else value))
        if self is main_stream:
            streams_in_use.clear()
            restart_named_streams()
        return self.origin

    cdef int restart(self, uint64_t origin) except -1:
        self.origin = origin
        self.spare = self.spare_normals = 0
        # Seeding through a SeedSequence would take a third of a small trial's time.
        cdef SmallFastState* state = self.state
        cdef uint64_t i
        for i in range(3):
            state.words[i] = mixed(origin + GOLDEN_GAMMA * (i + 1))
        state.words[3] = 1
        state.has_half_word = False
        for _ in range(12):
            next_word(state)
        return 0

    def current_seed(self):
        """Return the seed that the stream last started from."""
        return self.origin

    def random_u64(self):
        """Draw 64 random bits, as an integer from 0 to `2**64 - 1`."""
        return next_word(self.state)

    def uniform(self, min=0.0, max=1.0):
        """Draw a float that is equally likely to lie anywhere from `min` to `max`."""
        return self.draw_uniform(as_length(min), as_length(max))

    cdef double draw_uniform(self, double min, double max) except? -1:
        bounds(min, max)
        return min + (max - min) * self.unit()

    def triangular(self, min, mode, max):
        """Draw from a density that rises in a line from `min` to `mode`, and falls to `max`."""
        return self.draw_triangular(as_length(min), as_length(mode), as_length(max))

    cdef double draw_triangular(self, double min, double mode, double max) except? -1:
        peaked(min, mode, max)
        cdef double u = self.unit(), width = max - min
        if u * width < mode - min:
            return min + width * sqrt(u * (mode - min) / width)
        return fmax(min, max - width * sqrt((1 - u) * (max - mode) / width)) if width else min

    def exponential(self, mean=1.0):
        """Draw an exponential time. Give its `mean`, and not its rate."""
        return recycled_float(&latest_draw, self.draw_exponential(as_length(mean)))

    def erlang(self, k, mean):
        """Draw the sum of `k` exponential stages. `mean` is that of each stage, not of the sum."""
        return self.draw_erlang(k, as_length(mean))

    cdef double draw_erlang(self, k, double mean) except -1:
        cdef int64_t stages = as_integer(k, "k")
        positive("k", stages)
        not_negative("mean", mean)
        return mean * standard_gamma(self, stages)

    cpdef double hypoexponential(self, means) except -1:
        """Draw the sum of one exponential stage for each mean in the sequence `means`."""
        cdef tuple stages = numbers_in(means, "means")
        cdef double total = 0
        if not stages:
            raise ValueError("means must not be empty")
        for mean in stages:
            total += self.draw_exponential(as_mean(mean))
        return total

    cpdef double hyperexponential(self, means, probabilities) except -1:
        """Draw an exponential time whose mean is one of `means`, picked with `probabilities`.

        Both are sequences of one length, and the probabilities sum to 1.
        """
        cdef tuple choices = numbers_in(means, "means")
        cdef tuple weights = numbers_in(probabilities, "probabilities")
        if len(choices) != len(weights):
            raise ValueError(f"there are {len(choices)} means but {len(weights)} probabilities")
        for mean in choices:
            not_negative("mean", as_mean(mean))
        return self.draw_exponential(as_mean(choices[self.categorical(weights)]))

    def normal(self, mu=0.0, sigma=1.0):
        """Draw from the normal distribution with mean `mu` and standard deviation `sigma`.

        It may be negative, which a delay may not.
        """
        return self.draw_normal(as_length(mu), as_length(sigma))

    cdef double draw_normal(self, double mu, double sigma) except? -1:
        finite("mu", mu)
        not_negative("sigma", sigma)
        cdef double standard = 0
        fill_normals(self.state, &standard, 1)
        return mu + sigma * standard

    def lognormal(self, m, s):
        """Draw a value whose logarithm is normal, with mean `m` and standard deviation `s`.

        To give the mean and deviation of the values themselves, use `cimba.inputs.lognormal`.
        """
        return self.draw_lognormal(as_number(m), as_number(s))

    cdef double draw_lognormal(self, double m, double s) except -1:
        finite("m", m)
        not_negative("s", s)
        return c.random_lognormal(<bitgen_t*>self.bits, m, s)

    def gamma(self, shape, scale=1.0):
        """Draw from the gamma distribution with that `shape` and `scale`, which is not a rate.

        The mean is `shape * scale`, and the variance `shape * scale**2`. `shape` is above 0.
        """
        return self.draw_gamma(as_number(shape), as_length(scale))

    cdef double draw_gamma(self, double shape, double scale) except -1:
        positive("shape", shape)
        not_negative("scale", scale)
        return scale * standard_gamma(self, shape)

    def weibull(self, shape, scale):
        """Draw from the Weibull distribution with that `shape`, above 0, and `scale`.

        The mean is `scale * math.gamma(1 + 1 / shape)`.
        """
        return self.draw_weibull(as_number(shape), as_length(scale))

    cdef double draw_weibull(self, double shape, double scale) except -1:
        positive("shape", shape)
        not_negative("scale", scale)
        return scale * c.random_weibull(<bitgen_t*>self.bits, shape)

    def beta(self, a, b, min=0.0, max=1.0):
        """Draw from the beta distribution with shapes `a` and `b`, from `min` to `max`."""
        return self.draw_beta(as_number(a), as_number(b), as_length(min), as_length(max))

    cdef double draw_beta(self, double a, double b, double min, double max) except? -1:
        positive("a", a)
        positive("b", b)
        bounds(min, max)
        return scaled_beta(self, a, b, min, max)

    def pert(self, min, mode, max):
        """Draw from the PERT distribution, given the least, the likeliest and the greatest value.

        The mean is `(min + 4 * mode + max) / 6`.
        """
        return self.draw_pert(as_length(min), as_length(mode), as_length(max))

    cdef double draw_pert(self, double min, double mode, double max) except? -1:
        return any_pert(self, min, mode, max, 4.0)

    def pert_mod(self, min, mode, max, lambda_):
        """Draw as `pert` does, but with the weight `lambda_` on the mode in place of 4.

        The mean is `(min + lambda_ * mode + max) / (lambda_ + 2)`.
        """
        return self.draw_pert_mod(
            as_length(min), as_length(mode), as_length(max), as_number(lambda_)
        )

    cdef double draw_pert_mod(self, double min, double mode, double max, double lambda_) except? -1:
        return any_pert(self, min, mode, max, lambda_)

    def logistic(self, m, s):
        """Draw from the logistic distribution with location `m` and scale `s`."""
        return self.draw_logistic(as_length(m), as_length(s))

    cdef double draw_logistic(self, double m, double s) except? -1:
        finite("m", m)
        not_negative("s", s)
        return c.random_logistic(<bitgen_t*>self.bits, m, s)

    def cauchy(self, mode, scale):
        """Draw from the Cauchy distribution around `mode`, with that `scale`. It has no mean."""
        return self.draw_cauchy(as_length(mode), as_length(scale))

    cdef double draw_cauchy(self, double mode, double scale) except? -1:
        finite("mode", mode)
        not_negative("scale", scale)
        return mode + scale * c.random_standard_cauchy(<bitgen_t*>self.bits)

    def student_t(self, v, m=0.0, s=1.0):
        """Draw from Student's t with `v` degrees of freedom, location `m` and scale `s`."""
        return self.draw_student_t(as_number(v), as_length(m), as_length(s))

    cdef double draw_student_t(self, double v, double m, double s) except? -1:
        positive("v", v)
        finite("m", m)
        not_negative("s", s)
        return m + s * c.random_standard_t(<bitgen_t*>self.bits, v)

    def pareto(self, shape, mode):
        """Draw from the Pareto distribution with that `shape`, whose least value is `mode`."""
        return self.draw_pareto(as_number(shape), as_length(mode))

    cdef double draw_pareto(self, double shape, double mode) except -1:
        positive("shape", shape)
        positive("mode", mode)
        return mode * (1 + c.random_pareto(<bitgen_t*>self.bits, shape))

    def rayleigh(self, s):
        """Draw from the Rayleigh distribution with scale `s`. The mean is `s * sqrt(pi / 2)`."""
        return self.draw_rayleigh(as_length(s))

    cdef double draw_rayleigh(self, double s) except -1:
        not_negative("s", s)
        return s * sqrt(2 * self.standard_exponential())

    cpdef double chi_squared(self, double k) except -1:
        """Draw from the chi-squared distribution with `k` degrees of freedom."""
        positive("k", k)
        return c.random_chisquare(<bitgen_t*>self.bits, k)

    cpdef double f_dist(self, double a, double b) except -1:
        """Draw from the F distribution with `a` and `b` degrees of freedom, numerator first."""
        positive("a", a)
        positive("b", b)
        return c.random_f(<bitgen_t*>self.bits, a, b)

    cpdef bint bernoulli(self, double p) except -1:
        """Draw True with probability `p`, and otherwise False."""
        return self.draw_bernoulli(p)

    def dice(self, min, max):
        """Draw one of the equally likely whole numbers from `min` to `max`, both included."""
        return self.draw_dice(as_integer(min, "min"), as_integer(max, "max"))

    cdef int64_t draw_odd_dice(self, int64_t low, int64_t high) except? -1:
        if low > high:
            raise ValueError(f"min and max must be in order, not {low} and {high}")
        cdef uint64_t span = <uint64_t>high - <uint64_t>low
        return <int64_t>c.random_bounded_uint64(<bitgen_t*>self.bits, low, span, 0, False)

    cdef uint64_t without_bias(self, uint64_t scaled, uint64_t sides) noexcept:
        while <uint32_t>scaled < ((1ULL << 32) - sides) % sides:
            scaled = next_half_word(self.state) * sides
        return scaled

    cpdef int64_t geometric(self, double p) except -1:
        """Draw the number of tries up to and including the first success, of probability `p`."""
        if not 1e-17 <= p <= 1:
            refuse("p", p, "between 1e-17 and 1")
        return max(1, c.random_geometric(<bitgen_t*>self.bits, p))

    cpdef int64_t negative_binomial(self, double m, double p) except -1:
        """Draw the number of failures before `m` successes, each of probability `p`."""
        not_negative("m", m)
        if not 0 < p <= 1:
            refuse("p", p, "above 0 and at most 1")
        cdef double rate = c.random_standard_gamma(<bitgen_t*>self.bits, m) * (1 - p) / p
        if rate > LARGEST_COUNT:
            refuse("p", p, "large enough for the count to fit in 64 bits")
        return c.random_poisson(<bitgen_t*>self.bits, rate)

    cpdef int64_t binomial(self, n, double p) except -1:
        """Draw the number of successes in `n` tries, each of probability `p`."""
        cdef int64_t tries = as_amount(n, "n")
        probability("p", p)
        return c.random_binomial(<bitgen_t*>self.bits, p, tries, &binomial_setup)

    cpdef int64_t poisson(self, double r) except -1:
        """Draw a Poisson count whose mean is `r`."""
        if not 0 <= r <= LARGEST_COUNT:
            refuse("r", r, "between 0 and 9e18")
        if not 0 < r < 10:
            return c.random_poisson(<bitgen_t*>self.bits, r)
        # Knuth's method, as NumPy has it with a call for each factor.
        if r != self.poisson_mean:
            self.poisson_mean, self.chance_of_none = r, exp(-r)
        cdef int64_t count = 0
        cdef double product = self.unit()
        while product > self.chance_of_none:
            count, product = count + 1, product * self.unit()
        return count

    cpdef int64_t categorical(self, probabilities) except -1:
        """Draw an index, from 0, with the given sequence of `probabilities`, which sum to 1."""
        cdef tuple weights = numbers_in(probabilities, "probabilities")
        cdef double left = total_probability(weights) * self.unit()
        cdef double weight
        cdef Py_ssize_t index, picked = 0
        for index in range(len(weights)):
            weight = probability_at(weights, index)
            if weight > 0:
                picked = index  # stands if rounding carries `left` past the end
                left -= weight
                if left < 0:
                    break
        return picked


cdef object quick_exponential(PyObject* own, PyObject** given, Py_ssize_t count, PyObject* names):
    if unlikely(not is_one_float(given, count, names)):
        return any_exponential(own, given, count, names)
    cdef double mean = float_value(given[0])
    if unlikely(not 0 <= mean < INFINITY):
        return any_exponential(own, given, count, names)
    return recycled_float(&latest_draw, mean * (<Stream>own).standard_exponential())


cdef object quick_dice(PyObject* own, PyObject** given, Py_ssize_t count, PyObject* names):
    if unlikely(count != 2 or names != NULL):
        return any_dice(own, given, count, names)
    cdef Value low = peek_int(given[0]), high = peek_int(given[1])
    if unlikely(kind_of(low) != INT or kind_of(high) != INT):
        return any_dice(own, given, count, names)
    return (<Stream>own).draw_dice(int_in(low), int_in(high))


cdef Call any_exponential = add_shortcut(Stream.__dict__["exponential"], quick_exponential)
cdef Call any_dice = add_shortcut(Stream.__dict__["dice"], quick_dice)


@cython.final
cdef class AliasSampler:
    """Draws as `categorical` does, in constant time however many `probabilities` there are.

    Make it once and call its `sample()`. Raises ValueError unless the probabilities sum to 1.
    """

    # Column i gives i with probability keep[i], else alias[i]. Both have the same length, over 0.
    cdef double[::1] keep
    cdef int64_t[::1] alias

    def __cinit__(self, probabilities):
        cdef tuple weights = numbers_in(probabilities, "probabilities")
        scale = len(weights) / total_probability(weights)
        self.keep = np.array(weights, dtype=np.float64) * scale
        self.alias = np.arange(len(weights), dtype=np.int64)
        # Vose's method: fill up each short column from a tall one.
        cdef list under = [i for i in range(len(weights)) if self.keep[i] < 1]
        cdef list over = [i for i in range(len(weights)) if self.keep[i] >= 1]
        cdef Py_ssize_t short_one, tall_one
        while under and over:
            short_one, tall_one = under.pop(), over.pop()
            self.alias[short_one] = tall_one
            self.keep[tall_one] -= 1 - self.keep[short_one]
            (under if self.keep[tall_one] < 1 else over).append(tall_one)

    def __reduce__(self):
        return AliasSampler, ((1,),), (np.asarray(self.keep), np.asarray(self.alias))

    def __setstate__(self, state):
        keep, alias = np.array(state[0], dtype=np.float64), np.array(state[1], dtype=np.int64)
        if not len(keep) == len(alias) > 0:
            raise ValueError("not the state of an AliasSampler")
        self.keep, self.alias = keep, alias

    def __len__(self):
        return self.keep.shape[0]

    def sample(self, Stream stream=None):
        """Draw an index, from 0, from the given `stream` or else the main one."""
        cdef bitgen_t* bits = <bitgen_t*>(main_stream if stream is None else stream).bits
        cdef int64_t column = c.random_bounded_uint64(bits, 0, self.keep.shape[0] - 1, 0, False)
        return column if bits.next_double(bits.state) < self.keep[column] else self.alias[column]


def stream(name):
    """Return the `Stream` of that name, which has every draw as a method.

    Its draws depend on the trial's seed and on `name`, and on no other stream's draws. Give each
    source of chance its own, so that with `seeding="common"` every design meets the same customers.
    You may keep it in a global, since each trial seeds it again. Raises TypeError unless `name` is
    a string.
    """
    return stream_named(name)


cdef Stream stream_named(object name):
    found = streams_in_use.get(name)
    if found is None:
        if not isinstance(name, str):
            raise TypeError(f"a stream's name must be a string, not {name!r}")
        found = streams_in_use[name] = named_streams.get(name) or new_stream(name)
    return found


cdef Stream new_stream(object name):
    global names_made
    names_made += 1
    cdef Stream made = Stream()
    cdef unsigned char byte
    encoded = <bytes>name.encode()
    for byte in encoded:
        made.tag = mixed(made.tag + GOLDEN_GAMMA + byte)
    made.name = encoded.decode()  # a plain str, even from a StrEnum
    made.restart(named_origin(made))
    named_streams[made.name] = made
    return made


cdef int restart_named_streams() except -1:
    cdef Stream named
    for reference in named_streams.valuerefs() if names_made else ():
        named = reference()
        if named is not None:
            named.restart(named_origin(named))
    return 0


cdef dict exchange_streams_in_use(dict others):
    global streams_in_use
    others, streams_in_use = streams_in_use, others
    return others


def _main_stream():
    return main_stream


main_stream = Stream()

# The module's functions are the main stream's methods.
__all__ = ["AliasSampler", "Stream", "fmix64", "hwseed", "stream"]
for _name in dir(Stream):
    if not _name.startswith("_"):
        globals()[_name] = getattr(main_stream, _name)
        __all__.append(_name)
