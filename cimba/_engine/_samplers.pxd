# Draws by inversion: each takes one word of its stream, whatever the distribution.

cimport cython
from libc.stdint cimport uint64_t

cdef enum:
    PIECES = 8  # in a span
    TERMS = 8  # of a piece's polynomial
    OCTAVES = 53


# The quantiles of a range of tail probabilities. It owns its finer spans.
cdef struct Span:
    double[PIECES][TERMS] terms  # highest power first, for a position from -1 to 1
    bint[PIECES] is_rough  # the polynomial is too far off, and a finer span stands for it
    Span* finer[PIECES]  # NULL until a draw needs it


# It rises whenever a fitted input may have to stand for other data, or be noted as used again.
cdef uint64_t epoch


cdef class Inverse:
    # A function of a uniform number. What it gives never depends on earlier calls.
    cdef double at(self, double unit) except? -1  # from 2**-53 to 1 - 2**-53


@cython.final
cdef class Curve(Inverse):
    # Owned, and NULL until a draw needs them: for each tail, a span for each halving of it.
    cdef Span* spans[2][OCTAVES]
    cdef object exact, expand

    cdef int fill(self, Span** place, bint is_upper, double start, double width) except -1


@cython.final
cdef class Steps(Inverse):
    # Value i is for the units from edges[i] to below edges[i + 1]. The edges never fall.
    cdef const double[::1] edges
    cdef const double[::1] values
    # No unit from j / len(guide) on has a step before guide[j]. Its length is a power of two.
    cdef const Py_ssize_t[::1] guide
    cdef object exact  # for the units outside the edges

    cdef Py_ssize_t step_at(self, double unit) noexcept  # which must be within the edges


@cython.final
cdef class Blend(Inverse):
    cdef Steps shares  # whose edges run from 0 to 1
    cdef tuple parts  # an Inverse for each step
    cdef const double[::1] stretches  # likewise: one over its width, since dividing is slow


@cython.final
cdef class Truncation(Inverse):
    cdef Inverse inner  # never None
    cdef double start, width, shift, scale, least, most


cdef class Sampler:
    cdef Inverse inverse  # None only while `good_until` is 0
    cdef tuple labels  # if it is not None, the inverse gives a position in it
    cdef bint is_whole
    cdef uint64_t good_until  # the last epoch that those three are for

    cdef object at(self, double unit)
