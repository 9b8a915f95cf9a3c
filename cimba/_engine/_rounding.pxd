# Delays that are too short for the clock, whose steps grow with the time that it shows.
#
# One such delay proves little: a distribution's tail gives some, and so does `left -= elapsed`.

cimport cython
from libc.math cimport fabs


@cython.final
cdef class Rounding:
    # It is told of every positive delay below least_ample(), and of no other.
    cdef double asked, drift, blur  # the sums of the delays, of their errors, and of those's sizes
    cdef Py_ssize_t swallowed, resolved  # how many moved the clock not at all, and by many steps
    cdef double worst_error, worst_delay, worst_time
    cdef object worst_place  # None if no process asked for it

    # Each gives the error for a trial whose figures rounding has spoilt, or None.
    cdef object add(self, double now, double delay, object body)
    cdef object verdict(self, double elapsed)


cdef inline double least_ample(double now) noexcept:
    # About a thousand of the clock's steps.
    return fabs(now) / 4398046511104.0
