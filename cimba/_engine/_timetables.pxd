# Values that change at set times, and what runs in the background by them.

cimport cython
from libc.stdint cimport uint64_t

from cimba._core cimport Trial
from cimba._engine._equipment cimport Upkeep
from cimba.random cimport Stream


cdef class Timetable:
    # Value i holds from times[i] until the next time. The times ascend, and there is at least one.
    # With a period they lie in [0, period), and start at 0; without, the first is minus infinity.
    cdef double[::1] times
    cdef double[::1] values
    cdef double cycle  # the period; infinity if it does not repeat
    cdef bint wraps  # value 0 is only the last one, running on into the next period
    cdef object dated  # a DatedTable, for which the above are a blank; or None

    cdef Py_ssize_t step_at(self, double phase) noexcept
    cdef double end_of(self, Py_ssize_t step) noexcept
    cdef double own_value_at(self, double time) noexcept


@cython.final
cdef class Swings:
    cdef double daily, passing, persistence  # two standard deviations of logarithms; a correlation
    cdef uint64_t tag
    cdef Stream stream  # its own
    # The factors of one day's steps, and whose they are. They depend on nothing else but the tag.
    cdef double[::1] factors
    cdef uint64_t seed
    cdef double day  # NaN before the first

    cdef double factor(self, uint64_t seed, double step) except -1


cdef class Placed


cdef class RateProfile(Timetable):
    cdef double per_period  # the expected arrivals in one; unused if it does not repeat
    cdef Swings swings  # or None. With them it repeats, and its steps are equal and make whole days
    cdef RateProfile stand_in  # which draws for it, or None
    cdef Placed placed  # likewise, and it goes first
    cdef uint64_t good_until  # the last epoch that those two are for

    cdef double walk(self, Trial trial, double now, double left) except -1
    cdef double expected_by(self, double time) noexcept


@cython.final
cdef class Placed:
    # The table's own time is `origin + pace * time`, and its values count `gain` times.
    cdef RateProfile usual
    cdef double origin, pace, gain
    cdef double highest  # of its values
    # From exception i's time, in the table's own, its value holds; or the usual one, if it is NaN.
    # They are those of holidays, in seconds. The first and last times are infinite.
    cdef double[::1] times
    cdef double[::1] values

    cdef Py_ssize_t exception_at(self, double time) noexcept
    cdef double own_time(self, object time) except? -1
    cdef double own_value_at(self, double time) noexcept
    cdef bint is_entry(self, Py_ssize_t i) except -1
    cdef bint is_midnight(self, Py_ssize_t i) noexcept
    cdef double walk(self, Trial trial, double left) except -1


@cython.final
cdef class Background(Upkeep):
    cdef object function, awaited
