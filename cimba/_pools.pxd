# Units that processes hold and give back.

cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t

from cimba._core cimport Line, Process, Verb
from cimba._entities cimport Entity
from cimba._heap cimport Entry, Heap


cdef class Units(Entity):
    # The level is the units in use: `gathered` plus every holding's value.
    # A holding is a table entry whose owner is the process and whose payload is this entity.
    # It is in `holders` and in the process's chain, and its value is positive.
    cdef Line line  # a request's flag says that it preempts at each turn
    cdef Heap holders  # the first to be robbed on top
    cdef int64_t gathered  # towards the request of whoever heads the line; at most its amount

    cdef Entry* holding_of(self, Process process) noexcept
    cdef int add_holding(self, Process process, int64_t amount) except -1
    cdef void remove_holding(self, Entry* holding) noexcept
    cdef bint can_rob(self, int64_t priority) noexcept
    cdef int64_t robbable(self, int64_t priority, int64_t enough) except -1
    cdef int64_t rob(self, int64_t priority, int64_t wanted) except -1
    cdef bint gather(self, Process process, int64_t amount, bint robs, bint first) except -1
    cdef object request(self, Verb verb, int64_t amount, double timeout)
    cdef int give_back(self, int64_t amount) except -1
    cdef int64_t held_by(self, PyObject* process) noexcept

    cdef inline int64_t free_units(self) noexcept:
        return self.limit - self.record.level


@cython.final
cdef class Resource(Units):
    pass


@cython.final
cdef class Pool(Units):
    pass
