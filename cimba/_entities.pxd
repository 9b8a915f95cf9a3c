# Entities with a level and a capacity, and the two simplest things to wait on.
#
# Each concrete class defines its own Python methods for the hot verbs: CPython specialises a
# method call only when the object's exact type defines it.

cimport cython
from cpython.ref cimport PyObject
from libc.math cimport NAN
from libc.stdint cimport int64_t

from cimba._core cimport Facility, Line, Verb
from cimba._stats cimport History


cdef class Named


@cython.final
cdef class WaitingLine:
    cdef Named owner  # which holds the lines; None if made by hand
    cdef Line* line
    cdef Line* sibling  # another that shares its log, or NULL

    cdef list requests(self)


cdef class Named(Facility):
    # It belongs to the trial that was running when it was made, so `trial` is never None.
    cdef double created_at

    cdef WaitingLine view(self, Line* line, Line* sibling)

    cdef inline int note(self, str action, double amount) except -1:
        # A row of the event log, for the current process.
        return self.trial.note(<PyObject*>self.trial.current, <PyObject*>self.name, action, amount)

    cdef inline object without_waiting(self, Line* line, bint served, object result):
        if served:
            line.passed += self.trial.is_open
        else:
            line.refused += self.trial.is_open
            self.note("leave", NAN)
        return self.trial.done(result)


cdef class Entity(Named):
    cdef History record  # never None; record.level is the level
    # These three are INT64_MAX if unbounded. The level exceeds them only after a fall.
    cdef int64_t nominal  # the capacity
    cdef int64_t limit  # the same, but 0 while it is down
    cdef int64_t maximum  # the most that set_capacity may give
    cdef History capacities  # of `nominal`; None until it is first needed

    cdef int64_t as_levels(self, object amount, str name) except -1
    cdef int change_capacity(self, object capacity) except -1  # the caller serves

    cdef inline int64_t room(self) noexcept:
        return max(0, self.limit - self.record.level)


@cython.final
cdef class Queue(Entity):
    # Amounts are in levels, of which record.scale make a unit.
    # In a request, `amount` is the whole transfer and `moved` the part that is done.
    cdef Line putters
    cdef Line getters

    cdef int64_t room_for(self, Verb verb) noexcept
    cdef int move(self, Verb verb, int64_t amount) except -1
    cdef int become_continuous(self) except -1
    cdef object in_units(self, int64_t levels)
    cdef object transfer(self, Verb verb, int64_t amount, double timeout)


@cython.final
cdef class Condition(Named):
    cdef Line waiters  # a request's item is its predicate

    cdef object await_signal(self, object predicate, double timeout)
    cdef Py_ssize_t wake_passing(self) except -1
