# Serving a line in which the head is not simply the next: dispatching, overtaking, and requests
# for particular units.

cimport cython
from libc.stdint cimport int64_t

from cimba._core cimport Process, Request
from cimba._heap cimport Node
from cimba._engine._holdings cimport Rule, Units


@cython.final
cdef class Chooser(Rule):
    # Its pool gives no turns and gathers nothing. After a change it puts itself in the calendar,
    # and when it runs it serves one request. So keys are evaluated at the moment of service.
    # A request's `refused_at` is the roster's `changes` when too few free units last suited it.
    cdef Units pool
    cdef object key  # the dispatching rule, or None
    cdef bint overtakes
    cdef bint has_robbers  # a preempting request has had to wait
    cdef int64_t decision  # the handle of its latest entry, which may be spent; or 0
    # What the latest call of fits() found.
    cdef bint is_able
    cdef list suited  # the Units to choose from; None if any will do
    cdef list victims  # the processes to rob first

    cdef bint fits(self, Process process, int64_t amount, bint robs, bint is_next) except -1
    cdef list suitable(self, list units, Process process)  # it may change that list, and return it
    cdef list suitable_free(self, Process process, int64_t amount)
    cdef bint stands(self, Request request) except -1  # it fits, or none behind it may go
    cdef bint is_next(self, Node* place) except -1  # NULL for a call that is not yet in line
    cdef Request first_standing(self)  # or None
    cdef list in_order(self, list equals)
    cdef int grant(self, int64_t amount) except -1  # to the current process, which fits


cdef Chooser chooser_of(Units pool)  # it is made if there is none
