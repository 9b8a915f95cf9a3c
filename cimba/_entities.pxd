# Entities with a level and a capacity, and the two simplest things to wait on.
#
# Each concrete class defines its own Python methods for the hot verbs: CPython specialises a
# method call only when the object's exact type defines it.

cimport cython
from cpython.ref cimport PyObject
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int64_t, uint32_t

from cimba._engine._actions cimport LOG_BALK, Action
from cimba._core cimport (
    DONE, FAILED, GAVE_UP, PUT, Line, Process, Progress, Request, RingLink, Verb, write_item,
    write_log,
)
from cimba._engine._hints cimport unlikely
from cimba._engine._lines cimport Host, head_of
from cimba._engine._stats cimport History
from cimba._engine._values cimport Value


cdef class Named


@cython.final
cdef class WaitingLine:
    cdef Named owner  # which holds the lines; None if made by hand
    cdef Line* line
    cdef Line* sibling  # another that shares its log, or NULL

    cdef list requests(self)


cdef class Named(Host):
    # It belongs to the trial that was running when it was made, so `trial` is never None.
    cdef double created_at
    cdef object key  # under which its histories are captured; None until it has a place
    cdef uint32_t serial  # which no other entity of its trial has; never 0

    cdef WaitingLine view(self, Line* line, Line* sibling)
    cdef object amount_awaited(self, list requests)
    cdef object item_of(self, Request request)
    cdef int take_name(self, str name, object key) except -1
    cdef dict description(self)  # for the event log: fields of `_log.format.LoggedEntity`
    cdef int update_log(self) except -1  # after its construction has changed those

    # These two write a row of the event log, for the current process.

    cdef inline int note(self, Action action, double amount) except -1:
        if unlikely(self.trial.log is not None):
            write_log(<PyObject*>self.trial.current, <PyObject*>self, action, amount)
        return 0

    cdef inline int note_item(self, Action action, Value item) except -1:
        if unlikely(self.trial.log is not None):
            write_item(<PyObject*>self.trial.current, <PyObject*>self, action, item)
        return 0

    # The two ends of a call that does not wait.

    cdef inline Progress serve_at_once(self, Line* line) noexcept:
        line.passed += self.trial.is_open
        return DONE

    cdef inline Progress refuse_at_once(self, Line* line) except FAILED:
        line.refused += self.trial.is_open
        self.note(LOG_BALK, 0)
        self.trial.check_refusal()
        return GAVE_UP


cdef class Entity(Named):
    cdef History record  # never None; record.level is the level
    # These three are INT64_MAX if unbounded. The level exceeds them only after a fall.
    cdef int64_t nominal  # the capacity
    cdef int64_t limit  # the same, but 0 while it is down
    cdef int64_t maximum  # the most that set_capacity may give
    cdef History capacities  # of `nominal`; None until it is first needed

    cdef int64_t as_levels(self, object amount, str name) except -1
    cdef double unused_area(self) noexcept  # of the level that did no work
    cdef int change_capacity(self, object capacity) except -1  # the caller serves
    cdef object in_units(self, int64_t levels)
    cdef int check_size(self, int64_t levels) except -1  # that it may ever have so much at once

    cdef inline double as_capacity(self, int64_t levels) noexcept:
        return INFINITY if levels == INT64_MAX else <double>levels / self.record.scale

    cdef inline int64_t room(self) noexcept:
        return max(0, self.limit - self.record.level)


cdef class Buffer(Entity):
    # What is put in and taken out. While its limit and its level are both 0, things pass straight
    # from putters to getters, and no two who could deal with each other are left waiting.
    cdef Line putters
    cdef Line getters
    cdef RingLink link  # in its trial's ring

    cdef void add_source(self, Process process) noexcept

    cdef inline bint is_direct(self) noexcept:
        return self.limit == 0 and self.record.level == 0

    cdef inline void note_taker(self) noexcept:
        # If it fills up, this tells whom its putters wait for.
        if self.limit != INT64_MAX and self.trial.current is not None:
            if unlikely(self.trial.current.sources[0] != self.serial):
                self.add_source(self.trial.current)


@cython.final
cdef class Queue(Buffer):
    # Amounts are in levels, of which record.scale make a unit.
    # In a request, `amount` is the whole transfer and `moved` the part that is done. Its flag
    # says that it moves all at once, and so never straight to or from another process.
    cdef bint has_had_whole  # such a request
    cdef bint overtakes  # those behind one that does not fit may pass it
    cdef double doubt  # the most by which rounding the amounts can have changed the level

    cdef int64_t slack(self, int64_t amount) noexcept  # by how much a transfer may fall short
    cdef int64_t on_offer(self, Line* line, int64_t enough) noexcept
    cdef int64_t pass_through(self, Verb verb, int64_t amount) except -1
    cdef int note_move(self, PyObject* process, Verb verb, int64_t amount) except -1  # in the log
    cdef int pair_off(self) except -1
    cdef int become_continuous(self) except -1
    cdef PyObject* first_able(self, Line* line, Verb verb) noexcept
    cdef Progress transfer(self, Verb verb, int64_t amount, double timeout) except FAILED
    cdef Progress transfer_whole(self, Verb verb, int64_t amount, double timeout) except FAILED
    cdef Progress go_ahead(self, Verb verb, int64_t amount) except FAILED
    cdef Progress await_room(
        self, Verb verb, int64_t amount, int64_t room, double timeout
    ) except FAILED

    cdef inline int64_t room_for(self, Verb verb) noexcept:
        return self.room() if verb == PUT else self.record.level

    cdef inline bint has_room_for(self, Verb verb, int64_t amount) noexcept:
        return amount - self.room_for(verb) <= self.slack(amount)

    cdef inline int call_first(self, Line* line, Verb verb) except -1:
        cdef PyObject* first = head_of(line) if self.room_for(verb) else NULL
        if unlikely(self.has_had_whole) and first != NULL:
            first = self.first_able(line, verb)
        return self.call_next(line, first)

    cdef inline int move(self, Verb verb, int64_t amount) except -1:
        if amount:
            self.record.change_by(amount if verb == PUT else -amount)
            if verb != PUT:
                self.note_taker()
            if unlikely(self.trial.log is not None):
                self.note_move(<PyObject*>self.trial.current, verb, amount)
        return 0


@cython.final
cdef class Condition(Named):
    cdef Line waiters  # a request's item is its predicate

    cdef Progress await_signal(self, object predicate, double timeout) except FAILED
    cdef Py_ssize_t wake_passing(self) except -1
