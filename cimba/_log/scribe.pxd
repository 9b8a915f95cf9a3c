# Writes a log for the front ends that run on `cimba.simpy`, and stops when it is long enough.

cimport cython
from libc.stdint cimport int32_t

from cimba._engine._logbook cimport Logbook


@cython.final
cdef class Scribe:
    # The log is complete until `end`. While `is_writing`, that is the same as `now`.
    cdef readonly Logbook book
    cdef readonly double start, end, now
    cdef readonly bint is_writing
    cdef public double most_rows
    cdef object clock  # gives the time of each row; or None, if its owner calls move_to()

    cpdef int move_to(self, double time) except -1
    cpdef int32_t arrive(self, str kind, str name) except -1  # 0 once it has stopped
    cpdef int write(
        self, int action, int32_t process, int32_t entity=*, double amount=*, int32_t unit=*
    ) except -1


cpdef Py_ssize_t rows_in(Logbook book) except -1
