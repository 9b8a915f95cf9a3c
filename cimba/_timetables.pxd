# Values that change at set times, and what runs in the background by them.

cimport cython

from cimba._equipment cimport Upkeep


cdef class Timetable:
    # Value i holds from times[i] until the next time. The times ascend, and there is at least one.
    # With a period they lie in [0, period), and start at 0; without, the first is minus infinity.
    cdef double[::1] times
    cdef double[::1] values
    cdef readonly double period  # infinity if it does not repeat
    cdef bint wraps  # value 0 is only the last one, running on into the next period

    cdef Py_ssize_t step_at(self, double phase) noexcept
    cdef double end_of(self, Py_ssize_t step) noexcept


@cython.final
cdef class RateProfile(Timetable):
    cdef double per_period  # the expected arrivals in one; unused if it does not repeat


@cython.final
cdef class Background(Upkeep):
    cdef object function, awaited
