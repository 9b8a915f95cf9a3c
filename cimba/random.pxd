# Random streams. Each distribution checks its own parameters.

cimport cython
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from libc.math cimport INFINITY
from libc.stdint cimport UINT32_MAX, int64_t, uint32_t, uint64_t

from cimba._engine._hints cimport likely, unlikely
from cimba._engine._variates cimport SmallFastState, fill_exponentials, next_half_word, next_unit


cdef int refuse(str name, double value, str requirement) except -1
cdef double convert_parameter(object value, bint is_length) except? -1


cdef inline double as_length(object value) except? -1:
    # A parameter in the units of the draw, which may thus be a timedelta.
    if likely(PyFloat_CheckExact(value)):
        return PyFloat_AS_DOUBLE(value)
    return convert_parameter(value, True)


cdef inline double as_number(object value) except? -1:
    if likely(PyFloat_CheckExact(value)):
        return PyFloat_AS_DOUBLE(value)
    return convert_parameter(value, False)


cdef inline int not_negative(str name, double value) except -1:
    if unlikely(not 0 <= value < INFINITY):
        refuse(name, value, "zero or more, and finite")
    return 0


cdef inline int probability(str name, double value) except -1:
    if unlikely(not 0 <= value <= 1):
        refuse(name, value, "between 0 and 1")
    return 0


@cython.final
cdef class Stream:
    cdef object generator  # a NumPy bit generator, which owns the memory behind `bits`
    cdef void* bits  # its bitgen_t, untyped so that compiled models need no NumPy headers
    cdef SmallFastState* state  # that of `bits`
    cdef uint64_t origin  # the last seed
    # Standard exponentials, drawn ahead; the first `spare` are unused. A block is twice as fast.
    cdef double[32] exponentials
    cdef int spare
    cdef double[32] normals  # likewise, for gamma variates
    cdef int spare_normals
    cdef double poisson_mean, chance_of_none  # of the latest Poisson draw
    cdef str name  # None unless `stream(name)` made it
    cdef uint64_t tag  # a hash of the name
    cdef object __weakref__

    cdef int restart(self, uint64_t origin) except -1
    cdef int64_t draw_odd_dice(self, int64_t low, int64_t high) except? -1
    cdef uint64_t without_bias(self, uint64_t scaled, uint64_t sides) noexcept

    cdef inline double unit(self) noexcept:
        return next_unit(self.state)

    cdef inline double standard_exponential(self) noexcept:
        if unlikely(self.spare == 0):
            fill_exponentials(self.state, self.exponentials, 32)
            self.spare = 32
        self.spare -= 1
        return self.exponentials[self.spare]

    cdef inline double draw_exponential(self, double mean) except -1:
        not_negative("mean", mean)
        return mean * self.standard_exponential()

    cdef inline bint draw_bernoulli(self, double p) except -1:
        probability("p", p)
        return self.unit() < p

    cdef inline int64_t draw_dice(self, int64_t low, int64_t high) except? -1:
        # Lemire's method, as NumPy has it behind three calls.
        cdef uint64_t sides = <uint64_t>high - <uint64_t>low + 1
        if unlikely(low >= high or sides - 1 >= UINT32_MAX):
            return self.draw_odd_dice(low, high)
        cdef uint64_t scaled = next_half_word(self.state) * sides
        if unlikely(<uint32_t>scaled < sides):
            scaled = self.without_bias(scaled, sides)
        return low + <int64_t>(scaled >> 32)

    cdef double draw_uniform(self, double min, double max) except? -1
    cdef double draw_triangular(self, double min, double mode, double max) except? -1
    cdef double draw_erlang(self, k, double mean) except -1
    cpdef double hypoexponential(self, means) except -1
    cpdef double hyperexponential(self, means, probabilities) except -1
    cdef double draw_normal(self, double mu, double sigma) except? -1
    cdef double draw_lognormal(self, double m, double s) except -1
    cdef double draw_gamma(self, double shape, double scale) except -1
    cdef double draw_weibull(self, double shape, double scale) except -1
    cdef double draw_beta(self, double a, double b, double min, double max) except? -1
    cdef double draw_pert(self, double min, double mode, double max) except? -1
    cdef double draw_pert_mod(self, double min, double mode, double max, double lambda_) except? -1
    cdef double draw_logistic(self, double m, double s) except? -1
    cdef double draw_cauchy(self, double mode, double scale) except? -1
    cdef double draw_student_t(self, double v, double m, double s) except? -1
    cdef double draw_pareto(self, double shape, double mode) except -1
    cdef double draw_rayleigh(self, double s) except -1
    cpdef double chi_squared(self, double k) except -1
    cpdef double f_dist(self, double a, double b) except -1
    cpdef bint bernoulli(self, double p) except -1
    cpdef int64_t geometric(self, double p) except -1
    cpdef int64_t negative_binomial(self, double m, double p) except -1
    cpdef int64_t binomial(self, n, double p) except -1
    cpdef int64_t poisson(self, double r) except -1
    cpdef int64_t categorical(self, probabilities) except -1


cdef Stream stream_named(object name)
cdef Stream main_stream  # one object for good: a trial reseeds it, and its runner restores it
cdef uint64_t GOLDEN_GAMMA  # SplitMix64's step

# A named stream lasts until the main one is next seeded, and for as long as anyone refers to it.
cdef dict streams_in_use
cdef object named_streams  # a WeakValueDictionary
cdef uint64_t names_made

cdef dict exchange_streams_in_use(dict others)


cdef inline uint64_t mixed(uint64_t bits) noexcept:
    bits = (bits ^ (bits >> 33)) * 0xFF51AFD7ED558CCDULL
    bits = (bits ^ (bits >> 33)) * 0xC4CEB9FE1A85EC53ULL
    return bits ^ (bits >> 33)


cdef inline uint64_t named_origin(Stream named) noexcept:
    return mixed(mixed(main_stream.origin + GOLDEN_GAMMA) ^ named.tag)
