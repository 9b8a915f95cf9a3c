"""The quick half of a distribution: from one uniform number to a draw."""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.ref cimport PyObject
from libc.math cimport INFINITY, fabs, ldexp
from libc.stdint cimport UINT64_MAX, int64_t
from libc.string cimport memcpy

from cimba._engine._cpython cimport recycled_float
from cimba._engine._hints cimport likely, unlikely
from cimba._engine._variates cimport next_word
from cimba.random cimport Stream, main_stream

import numpy as np

cdef PyObject* latest_draw = NULL
cdef double LEAST_UNIT = 2.0**-53
cdef int DEEPEST = 8  # finer spans, beyond which a draw asks for the exact quantile

epoch = 1


def new_epoch():
    global epoch
    epoch += 1


cdef inline double within(double value, double least, double most) noexcept:
    return min(max(value, least), most)


cdef inline double as_unit(double value) noexcept:
    return within(value, LEAST_UNIT, 1 - LEAST_UNIT)


cdef class Inverse:
    cdef double at(self, double unit) except? -1:
        raise NotImplementedError

    def at_each(self, const double[::1] units):
        cdef double[::1] values = np.empty(units.shape[0])
        cdef Py_ssize_t i
        for i in range(units.shape[0]):
            values[i] = self.at(as_unit(units[i]))
        return np.asarray(values)


cdef void free_span(Span* span) noexcept:
    cdef int piece
    if span != NULL:
        for piece in range(PIECES):
            free_span(span.finer[piece])
        PyMem_Free(span)


@cython.final
cdef class Curve(Inverse):
    """A continuous quantile function, as polynomials that are worked out when first needed.

    `exact(is_upper, tail)` gives the quantile that leaves that probability in the tail.
    `expand(is_upper, edges)` gives the terms of each piece, and whether they are too rough.
    """

    def __cinit__(self, exact, expand):
        self.exact, self.expand = exact, expand

    def __dealloc__(self):
        cdef int octave
        for octave in range(OCTAVES):
            free_span(self.spans[0][octave])
            free_span(self.spans[1][octave])

    cdef double at(self, double unit) except? -1:
        # The tail's exponent picks a span, and each three bits after it a piece.
        cdef bint is_upper = unit > 0.5
        cdef double tail = 0.5 - fabs(unit - 0.5), start = 0  # a branch would be mispredicted
        cdef uint64_t bits = 0, kept
        memcpy(&bits, &tail, 8)
        cdef int octave = 1022 - <int>(bits >> 52), depth = 0, piece
        cdef Span** place = &self.spans[is_upper][octave]
        cdef uint64_t rest = bits << 12
        while True:
            if unlikely(place[0] == NULL):
                kept = bits >> (52 - 3 * depth) << (52 - 3 * depth)
                memcpy(&start, &kept, 8)
                self.fill(place, is_upper, start, ldexp(1, -1 - octave - 3 * depth))
            piece, rest = rest >> 61, rest << 3
            if likely(not place[0].is_rough[piece]):
                break
            if depth == DEEPEST:
                return self.exact(is_upper, tail)
            place, depth = &place[0].finer[piece], depth + 1
        cdef double* c = place[0].terms[piece]
        cdef double x = <int64_t>(rest >> 1) * 2.0**-62 - 1, square = x * x
        cdef double high = (c[0] * x + c[1]) * square + (c[2] * x + c[3])
        cdef double low = (c[4] * x + c[5]) * square + (c[6] * x + c[7])
        return high * (square * square) + low

    cdef int fill(self, Span** place, bint is_upper, double start, double width) except -1:
        cdef Span made
        terms, is_rough = self.expand(is_upper, start + width / PIECES * np.arange(PIECES + 1))
        made.terms, made.is_rough = terms.tolist(), is_rough.tolist()
        if place[0] == NULL:  # another thread may have filled it meanwhile
            place[0] = <Span*>PyMem_Calloc(1, sizeof(Span))
            if place[0] == NULL:
                raise MemoryError
            memcpy(place[0].terms, made.terms, sizeof(made.terms))
            memcpy(place[0].is_rough, made.is_rough, sizeof(made.is_rough))
        return 0


@cython.final
cdef class Steps(Inverse):
    """A quantile function with steps. `exact(unit)` is asked beyond the first and last edge."""

    def __cinit__(self, edges, values, exact=None):
        if not (len(edges) == len(values) + 1 > 1 and (np.diff(edges) >= 0).all()):
            raise ValueError("the edges must rise, and lie on both sides of each value")
        self.edges, self.values, self.exact = np.array(edges, float), np.array(values, float), exact
        size = max(256, 1 << len(values).bit_length())
        self.guide = np.searchsorted(edges[1:], np.arange(size) / size, "right")

    cdef Py_ssize_t step_at(self, double unit) noexcept:
        cdef Py_ssize_t step = self.guide[<Py_ssize_t>(unit * self.guide.shape[0])]
        while self.edges[step + 1] <= unit:
            step += 1
        return step

    cdef double at(self, double unit) except? -1:
        if unlikely(not self.edges[0] <= unit < self.edges[self.values.shape[0]]):
            return self.exact(unit)
        return self.values[self.step_at(unit)]


@cython.final
cdef class Blend(Inverse):
    """The unit picks one of the parts, and where it falls in that part's share picks the value."""

    def __cinit__(self, edges, parts):
        self.parts = tuple([<Inverse?>each for each in parts if each is not None])
        self.shares = Steps(edges, range(len(self.parts)))
        if self.shares.edges[0] != 0 or self.shares.edges[len(self.parts)] != 1:
            raise ValueError("the edges must run from 0 to 1")
        self.stretches = 1 / np.maximum(np.diff(edges), LEAST_UNIT)

    cdef double at(self, double unit) except? -1:
        cdef Py_ssize_t step = self.shares.step_at(unit)
        unit = (unit - self.shares.edges[step]) * self.stretches[step]
        return (<Inverse>self.parts[step]).at(as_unit(unit))


@cython.final
cdef class Truncation(Inverse):
    """The part of `inner` that lies over `width` of the units, moved and kept within bounds."""

    def __cinit__(
        self,
        Inverse inner not None,
        *,
        double start=0,
        double width=1,
        double shift=0,
        double scale=1,
        double least=-INFINITY,
        double most=INFINITY,
    ):
        if not 0 <= start <= start + width < 2:
            raise ValueError("the window must lie within the units")
        self.inner, self.start, self.width = inner, start, width
        self.shift, self.scale, self.least, self.most = shift, scale, least, most

    cdef double at(self, double unit) except? -1:
        if self.width != 1:
            unit = as_unit(self.start + self.width * unit)
        return within(self.shift + self.scale * self.inner.at(unit), self.least, self.most)


cdef inline double unit_from(Stream stream) noexcept:
    cdef uint64_t word = next_word((main_stream if stream is None else stream).state)
    return <int64_t>(word >> 11 | 1) * LEAST_UNIT


cdef class Sampler:
    """The base of distributions.

    A subclass has `_drawing()`, which gives an Inverse, its labels or None, whether its values
    are whole, and whether that answer is for good. Its `_held` is the user's objects in it.
    """

    def sample(self, Stream stream=None):
        """A draw from the given stream, or else the main one. It takes one random number."""
        return self.at(unit_from(stream))

    def __call__(self, Stream stream=None):
        return self.at(unit_from(stream))

    cdef object at(self, double unit):
        if unlikely(self.good_until < epoch):
            inverse, self.labels, self.is_whole, is_for_good = self._drawing()
            self.inverse, self.good_until = inverse, UINT64_MAX if is_for_good else epoch
        cdef double value = self.inverse.at(unit)
        if self.labels is not None:
            return self.labels[<Py_ssize_t>value]
        return <int64_t>value if self.is_whole else recycled_float(&latest_draw, value)
