"""Quantiles to within 1%, in memory that does not grow with the number of values."""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport NAN, floor
from libc.stdint cimport uint64_t
from libc.string cimport memcpy


cdef int64_t MARGIN = 128  # buckets that are added beyond a new extreme: a factor of 4


@cython.final
cdef class Sketch:
    def __dealloc__(self):
        PyMem_Free(self.counts)

    cdef bint widen(self, int64_t bucket) noexcept:
        cdef int64_t first = bucket - MARGIN, end = bucket + MARGIN
        if self.size:
            first, end = min(first, self.first), max(end, self.first + self.size)
        counts = <int64_t*>PyMem_Calloc(end - first, sizeof(int64_t))
        if counts == NULL:
            self.is_spoilt = True
            return False
        if self.size:
            memcpy(counts + (self.first - first), self.counts, self.size * sizeof(int64_t))
        PyMem_Free(self.counts)
        self.counts, self.first, self.size = counts, first, end - first
        return True

    cdef Sketch copy(self):
        cdef Sketch twin = Sketch.__new__(Sketch)
        twin.counts = <int64_t*>PyMem_Calloc(self.size, sizeof(int64_t))
        if twin.counts == NULL:
            raise MemoryError
        if self.size:
            memcpy(twin.counts, self.counts, self.size * sizeof(int64_t))
        twin.first, twin.size, twin.is_spoilt = self.first, self.size, self.is_spoilt
        return twin

    cdef double quantile(self, double fraction, int64_t total) noexcept:
        # As numpy.quantile, of `total` numbers. Those that it was not given are 0.
        if total == 0 or self.is_spoilt:
            return NAN
        cdef double position = fraction * (total - 1), rank = floor(position)
        cdef double below = from_the_top(self, total - <int64_t>rank)
        if position == rank:
            return below
        return below + (position - rank) * (from_the_top(self, total - <int64_t>rank - 1) - below)


cdef double from_the_top(Sketch sketch, int64_t place) noexcept:
    # The middle of the bucket that has the number in that place, where 1 is the greatest's.
    cdef int64_t index
    cdef uint64_t bits
    cdef double middle
    for index in range(sketch.size - 1, -1, -1):
        place -= sketch.counts[index]
        if place <= 0:
            bits = <uint64_t>(2 * (sketch.first + index) + 1) << (DROPPED_BITS - 1)
            memcpy(&middle, &bits, sizeof(double))
            return middle
    return 0
