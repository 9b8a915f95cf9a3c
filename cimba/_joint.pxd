# Waiting in several pools' lines at once.

cimport cython
from libc.stdint cimport int64_t

from cimba._core cimport Line, Request
from cimba._lines cimport Host
from cimba._pools cimport Units


@cython.final
cdef class Joint(Host):
    # The process waits in this private line, which gives it timeouts, turns and notices like any
    # other. Its places in the pools' lines are `claims`: requests whose item is this object.
    cdef Line line
    cdef bint takes_all
    cdef dict amounts  # by pool, in the user's order
    cdef list claims  # in the same order; empty unless it waits

    cdef object choice(self)  # what it can take now: a pool, True for all, or None
    cdef bint can_take(self, Units units, int64_t amount, Request claim) noexcept
    cdef int take(self, object choice) except -1
    cdef int leave_lines(self, object choice) except -1
    cdef object result_for(self, object choice)
