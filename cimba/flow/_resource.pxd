cimport cython
from libc.stdint cimport int64_t

from ._tallies cimport ResourceTally


@cython.final
cdef class RequestHeap:
    # Entries are tuples that sort by their first two items and end in a request.
    cdef list entries  # a heap, in which those of removed requests may linger
    cdef dict live  # each request's entry, oldest first

    cdef int add(self, tuple entry) except -1
    cdef bint remove(self, request) except -1  # false if it is not there
    cdef tuple first(self)  # it must not be empty


cdef class DynamicResource:
    cdef readonly object env
    cdef readonly str sim_id, name
    cdef readonly bint preempt, is_down
    cdef bint by_priority, newest_first
    cdef Py_ssize_t faults  # calls of fail() that have yet to be repaired
    cdef Py_ssize_t breakdowns  # likewise of run_breakdowns(), which repair() does not end
    cdef bint is_draining  # it is down, and its holders have been left to finish
    cdef list on_vacated  # events that wait for those to leave
    cdef object live  # the registry's capacity
    cdef double units  # its current_cap
    cdef RequestHeap line  # of (rank, order, whether it may evict, request)
    cdef dict holders  # its keys, oldest grant first
    cdef RequestHeap victims  # if `preempt`, the holders, as (negated rank, order, request)
    cdef int64_t requests, grants  # so far
    cdef object retry  # the callback of a release
    cdef ResourceTally tally
    cdef public object watcher  # None, or called after any change of `count` or `capacity`
    cdef object station  # its part of the event log; None unless the run keeps one

    cpdef request(self, priority=*, preempt=*)
    cpdef release(self, request)
    cdef Py_ssize_t go_down(self, bint interrupt_work) except -1
    cdef int come_up(self) except -1  # unless something is still to be repaired
    cdef int record_outage(self) except -1
    cdef object soon(self, callback)
    cdef int withdraw(self, request) except -1
    cdef bint take_back(self, request) except -1  # false if it holds no unit
    cdef bint try_head(self) except -1
    cdef bint evict_for(self, tuple entry) except -1
    cdef int record(self) except -1
