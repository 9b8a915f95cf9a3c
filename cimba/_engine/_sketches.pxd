# Counts of positive numbers in buckets that are at most 1/64 of their value wide.

cimport cython
from libc.stdint cimport int64_t

from cimba._engine._hints cimport unlikely
from cimba._engine._rows cimport bits_of

cdef enum:
    DROPPED_BITS = 46  # of a double's 52 after the point; the rest of it numbers its bucket


@cython.final
cdef class Sketch:
    cdef int64_t* counts  # owned; of the buckets from `first` on; NULL while `size` is 0
    cdef int64_t first, size
    cdef bint is_spoilt  # memory ran out, so a number is missing

    cdef bint widen(self, int64_t bucket) noexcept
    cdef Sketch copy(self)
    cdef double quantile(self, double fraction, int64_t total) noexcept

    cdef inline void add(self, double number, int64_t times) noexcept:
        cdef int64_t bucket = bits_of(number) >> DROPPED_BITS
        if unlikely(not self.first <= bucket < self.first + self.size) and not self.widen(bucket):
            return
        self.counts[bucket - self.first] += times
