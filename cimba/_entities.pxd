# Entities with a level and a capacity, and the two simplest things to wait on.
#
# Each concrete class defines its own Python methods for the hot verbs: CPython specialises a
# method call only when the object's exact type defines it.

cimport cython
from libc.stdint cimport int64_t

from cimba._core cimport Facility, Line, Process, Verb
from cimba._stats cimport History


cdef class Named(Facility):
    # It belongs to the trial that was running when it was made, so `trial` is never None.
    cdef readonly str name


cdef class Entity(Named):
    cdef History record  # never None; record.level is the level, from 0 to `limit`
    cdef int64_t limit  # INT64_MAX if unbounded


@cython.final
cdef class Queue(Entity):
    # In a request, `amount` is the whole transfer and `moved` the part that is done.
    cdef Line putters
    cdef Line getters

    cdef int64_t room_for(self, Verb verb) noexcept
    cdef int move(self, Verb verb, int64_t amount) except -1
    cdef object transfer(self, Verb verb, int64_t amount, double timeout)


@cython.final
cdef class Condition(Named):
    cdef Line line  # a request's item is its predicate

    cdef object await_signal(self, object predicate, double timeout)
    cdef Py_ssize_t wake_passing(self) except -1
    cdef bint is_waiting(self, Process process) noexcept
