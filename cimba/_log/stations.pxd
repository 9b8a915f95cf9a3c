# The rows of one resource. A key is in `asking` or in `holding`, never in both.

cimport cython
from libc.stdint cimport int32_t

from cimba._log.scribe cimport Scribe


@cython.final
cdef class Asker:
    cdef int32_t process, ticket
    cdef bint is_waiting
    cdef int ending  # the action with which its hold will end


cdef class Station:
    cdef Scribe scribe
    cdef readonly int32_t number
    cdef readonly double capacity
    cdef dict fields  # its entry among the log's entities
    cdef readonly dict asking, holding  # an Asker for each key
    cdef set waiters  # the processes that have a wait with the ticket NO_UNIT
    cdef int32_t tickets

    cdef int write(self, int action, int32_t process, double amount) except -1
    cpdef int expect(self, key, int32_t process) except -1
    cpdef int wait(self, key, int action=*) except -1
    cdef Asker dismiss(self, key, int action)  # None for an unknown key
    cpdef int32_t serve(self, key) except -1
    cpdef int leave(self, key) except -1
    cpdef int acquire(self, key) except -1
    cpdef int release(self, key) except -1
    cpdef int resize(self, double capacity) except -1
