from libc.stdint cimport int64_t

from ._tallies cimport ResourceTally


cdef class DynamicResource:
    cdef readonly object env
    cdef readonly str sim_id, name
    cdef readonly bint preempt, is_down
    cdef bint by_priority, newest_first
    cdef object live  # the registry's capacity
    cdef double units  # its current_cap
    cdef dict holders  # each granted request's rank, oldest grant first
    cdef list line  # a heap of (rank..., request), in which cancelled requests may linger
    cdef set waiters  # the requests in `line` that are not cancelled
    cdef int64_t requests  # so far
    cdef object retry  # the callback of a release
    cdef ResourceTally tally

    cpdef request(self, priority=*, preempt=*)
    cpdef release(self, request)
    cdef object soon(self, callback)
    cdef int withdraw(self, request) except -1
    cdef bint try_head(self) except -1
    cdef bint evict_for(self, tuple entry) except -1
    cdef int record(self) except -1
