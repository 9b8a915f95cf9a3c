# Units with an identity, and which of them each holding has.

cimport cython
from libc.stdint cimport int64_t

from cimba._engine._equipment cimport Equipment
from cimba._heap cimport Entry
from cimba._engine._holdings cimport Register, Units


cdef enum Duty:
    FREE
    HELD  # and on duty, though perhaps down
    OVERTIME  # held, and off duty
    DOWN  # on duty, and not held
    AWAY
    DUTIES


cdef class Roster


@cython.final
cdef class Unit(Equipment):
    # Its level is 1 while it is held, and its capacity 1 while it is on duty.
    cdef Roster roster  # None if made by hand
    cdef readonly Py_ssize_t number
    cdef readonly object object
    cdef Entry* holding  # or NULL. It dangles once the trial is over
    cdef bint is_relieved  # the shift has changed since it was acquired
    cdef Duty duty  # as its roster has counted it
    cdef int64_t freed_at  # the roster's `changes` when it last became FREE

    cdef int check_named(self, str what) except -1

    cdef inline bint is_fit(self) noexcept:
        return self.limit != 0 and not self.is_relieved


@cython.final
cdef class Roster(Register):
    # A holding's `watchers` is the list of its Units, the latest last. Without `is_named` they are
    # only numbers, made as they are needed, and the pool's capacity decides how many may be held.
    # Any that is not FREE or HELD bends the pool's limit, so that pool must have a Rule.
    cdef Units pool
    cdef list members
    cdef bint is_named
    cdef bint is_told_apart  # they are named, or a request has chosen among them
    cdef bint is_late  # the pool had been in use in the window before its units had numbers
    cdef bint was_down  # the whole pool, when it last looked
    cdef int64_t[<int>DUTIES] counts
    cdef int64_t changes  # rises whenever a unit becomes FREE; never 0
    cdef Py_ssize_t first_free  # none before it is
    cdef list picked  # for the next assign(), which keeps it; or None for the lowest numbers

    cdef Unit add_member(self, object thing)
    cdef int extend(self) except -1  # so that there is a member for all of the capacity
    cdef void recount(self, Unit unit) noexcept
    cdef list free_units(self)
    cdef Unit lowest_free(self)
    cdef Unit find(self, list units, object thing)  # or None
    cdef int put_last(self, Entry* holding, object thing) except -1
    cdef int relieve(self) except -1
    cdef int log_numbers(self, list units) except -1  # in the latest row
    cdef int attach(self, Entry* holding, list units) except -1


cdef Roster roster_for(Units pool, list objects)  # `objects` is None for numbers


cdef inline list units_of(Entry* holding):
    return [] if holding == NULL or holding.watchers == NULL else <list>holding.watchers
