# Entities that hold Python objects.

cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t

from cimba._core cimport FAILED, Handle, Line, Process, Progress, Request, Verb
from cimba._entities cimport Buffer
from cimba._heap cimport Entry, Heap
from cimba._hints cimport unlikely
from cimba._index cimport Index, Wishes
from cimba._values cimport Value, is_a, reference, retain


cdef enum:  # places
    ABSENT = -1
    FIRST = 0

cdef object ANYTHING  # in place of the item to wait for


cdef class Stock(Buffer):
    # The level is the number of items. An item's "place" is whatever number finds it again
    # until the stock changes. Of getters and pickers together, at most one has a turn pending.
    # Getters take the first item, and a putter's request has the item that it puts.
    # Each picker wants a match for its request's item: a predicate if the flag is set, else
    # an equal. Its `moved` is the value of `arrivals` when it last found none.
    cdef Line pickers
    cdef int64_t arrivals
    cdef int64_t all_tried  # the value of `arrivals` when no picker last had a match
    cdef Index index  # of the items; None unless a long stock has lately been searched by value
    cdef Wishes wishes  # of the pickers; None unless they have lately been many
    cdef bint is_indexed  # false only if both are None
    cdef bint is_paired  # no putter and taker who suit each other wait, if it is_direct()

    cdef Value remove(self, int64_t place) except 0  # the caller comes to own it
    # The place of the first match, or ABSENT. None but the `newest` items need be tried.
    cdef int64_t scan(self, object wanted, bint is_predicate, int64_t newest) except -2
    cdef list listing(self)  # an (item, entry for the index) pair for each, first to last
    cdef int64_t place_in(self, tuple entry) except -2  # or ABSENT, if that entry is out of date
    cdef bint came_before(self, int64_t place, int64_t arrivals) noexcept  # surely

    cdef int64_t search(self, object wanted, bint is_predicate, int64_t newest) except -2
    cdef int index_arrival(self, object item, tuple entry) except -1
    cdef int64_t search_again(self, Request picker) except -2  # it must not have changed its mind
    cdef int audit(self, Request request) except -1  # likewise, for any who will wait no longer
    cdef PyObject* first_wisher(self, PyObject* rival) except? NULL
    cdef bint give_directly(self, object item, PyObject* putter) except -1  # if a taker wants it
    cdef bint take_directly(self, object wanted, bint is_predicate, Value* item) except -1
    cdef int pair_off(self) except -1
    cdef bint matches(self, object item, object wanted, bint is_predicate) except -1
    cdef PyObject* first_picker(self, PyObject* rival) except? NULL
    cdef Progress await_first(self, Verb verb, double timeout) except FAILED
    cdef object fetch(self, Verb verb, object wanted, object where, double timeout)
    cdef object await_item(self, Verb verb, object wanted, object where, double timeout)

    cdef inline bint outranks_takers(self) noexcept:
        # Pickers with no match hold nobody up.
        cdef PyObject* picker = self.pickers.called
        if unlikely(picker != NULL):
            return self.goes_before(&(<Process>picker).request.place, &self.pickers)
        return self.outranks(&self.getters)

    cdef inline int serve_if_awaited(self) except -1:
        cdef Py_ssize_t takers = self.getters.waiting.size | self.pickers.waiting.size
        return self.serve() if takers | self.putters.waiting.size else 0


@cython.final
cdef class Store(Stock):
    # A ring of owned Values, oldest first from `start`, which only grows. Its size is zero or a
    # power of two. An item that is taken out of turn leaves a hole, a zero, which is never first.
    cdef Value* ring
    cdef size_t start, size, holes
    cdef object unused  # Cython ignores `trashcan` on a class with no object field of its own

    cdef int grow(self) except -1
    cdef void close_holes(self) noexcept
    cdef int index_last(self) except -1
    cdef Progress deposit(self, Value item, double timeout) except FAILED
    cdef Progress await_space(self, Value item, double timeout) except FAILED

    cdef inline Value* at(self, size_t place) noexcept:
        return self.ring + ((self.start + place) & (self.size - 1))

    cdef inline size_t span(self) noexcept:
        return self.record.level + self.holes

    cdef inline int append(self, Value item) except -1:
        cdef size_t place = self.span()
        if unlikely(place == self.size):
            self.grow()
        self.at(place)[0] = item
        self.arrivals += 1
        self.record.change_by(1)
        retain(item)
        if unlikely(self.is_indexed):
            self.index_last()
        return self.note("put", 1)

    cdef inline Value shift(self) except 0:
        # The caller comes to own the first item.
        cdef Value item = self.at(0)[0]
        self.record.change_by(-1)
        self.start += 1
        while unlikely(self.holes) and self.at(0)[0] == 0:
            self.start, self.holes = self.start + 1, self.holes - 1
        self.note_taker()
        self.note("get", 1)
        return item


@cython.final
cdef class QueueEntry(Handle):
    pass


@cython.final
cdef class PQueue(Stock):
    # Each item is the owner of a table entry whose payload is this queue. The heap dangles
    # once the trial is over, so every use of it follows a check that the trial is running.
    cdef Heap entries
    cdef int64_t latest  # the handle of the last entry to arrive
    cdef object ranking  # the entries' sorted keys, while position() is used on a long queue

    cdef QueueEntry insert(self, object item, int64_t priority)
    cdef Entry* find(self, object entry) except? NULL
    cdef object extract(self, Entry* entry)
    cdef bint withdraw_entry(self, object entry) except -1
    cdef Py_ssize_t place_of(self, object entry) except -1


cdef inline bint take_at_once(PyObject* stock, Value* item) except -1:
    # Whether the caller may have the first item now. If so it owns it, and then serves the lines.
    (<Stock>stock).trial.check_caller()
    if (<Stock>stock).record.level == 0:
        if unlikely((<Stock>stock).limit == 0):
            return (<Stock>stock).take_directly(ANYTHING, False, item)
        return False
    if not (<Stock>stock).outranks_takers():
        return False
    if is_a(reference(stock), Store):
        item[0] = (<Store>stock).shift()
    else:
        item[0] = (<Stock>stock).remove(FIRST)
    (<Stock>stock).serve_at_once(&(<Stock>stock).getters)
    return True
