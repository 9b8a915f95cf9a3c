# The lines of an entity that holds Python objects. Its subclass keeps the objects.

from cpython.ref cimport PyObject
from libc.stdint cimport int64_t

from cimba._core cimport (
    FAILED, GET_ITEM, SUCCEEDED, Line, Process, Progress, Request, Verb, running,
)
from cimba._entities cimport Buffer
from cimba._engine._hints cimport unlikely
from cimba._engine._index cimport Index, Wishes
from cimba._engine._values cimport Value


cdef enum:  # places
    ABSENT = -1
    FIRST = 0

cdef object ANYTHING  # in place of the item to wait for


cdef class Stock


cdef class Order:
    # What a picker wants that is more than one item; see `_batches.pyx`.
    # Whether it can be filled. None but the `newest` items have come since it last could not.
    cdef bint is_ready(self, Stock stock, Process asker, int64_t newest) except -1
    cdef list fill(self, Stock stock, bint with_any)  # for the current process; empty if it cannot


cdef class Stock(Buffer):
    # The level is the number of items. An item's "place" is whatever number finds it again
    # until the stock changes. Of getters and pickers together, at most one has a turn pending.
    # Getters take the first item, and their requests' items are None or Claimants. A putter's
    # request has the item that it puts. A taker whose terms have a key takes the least by that.
    # Each picker wants a match for its request's item: a predicate or an Order if the flag is set,
    # else an equal. Its `moved` is the value of `arrivals` when it last found none.
    cdef Line pickers
    cdef int64_t arrivals
    cdef int64_t all_tried  # the value of `arrivals` when no picker last had a match
    cdef Index index  # of the items; None unless a long stock has lately been searched by value
    cdef Wishes wishes  # of the pickers; None unless they have lately been many
    cdef bint is_indexed  # false only if both are None
    cdef bint is_paired  # no putter and taker who suit each other wait, if it is_direct()

    cdef int admit(self, Value item) except -1  # a waiting putter's
    cdef Value remove(self, int64_t place) except 0  # the caller comes to own it
    # The place of the first match, or ABSENT. None but the `newest` items need be tried.
    cdef int64_t scan(self, object wanted, bint is_predicate, int64_t newest) except -2
    cdef list listing(self)  # an (item, entry for the index) pair for each, first to last
    cdef list items(self, int64_t newest)  # first to last; it may leave out all but the `newest`
    cdef int64_t place_at(self, Py_ssize_t index) except -2  # in the list of all its items
    cdef list arrival_times(self)  # first to last
    cdef int64_t place_in(self, tuple entry) except -2  # or ABSENT, if that entry is out of date
    cdef bint came_before(self, int64_t place, int64_t arrivals) noexcept  # surely

    cdef int64_t search(self, object wanted, bint is_predicate, int64_t newest) except -2
    cdef int index_arrival(self, object item, tuple entry) except -1
    cdef int64_t search_again(self, Request picker) except -2  # it must not have changed its mind
    cdef bint has_match(self, Request picker, int64_t newest) except -1
    cdef Py_ssize_t choose(self, list items, object wanted, bint is_predicate, object key) except -2
    cdef int64_t place_of_least(self, object wanted, bint is_predicate, object key) except -2
    cdef PyObject* first_wisher(self, PyObject* rival) except? NULL
    cdef bint give_directly(self, object item, PyObject* putter) except -1  # if a taker wants it
    cdef bint take_directly(
        self, object wanted, bint is_predicate, object key, Value* item
    ) except -1
    cdef int pair_off(self) except -1
    cdef bint matches(self, object item, object wanted, bint is_predicate) except -1
    cdef PyObject* first_picker(self, PyObject* rival) except? NULL
    cdef Progress await_first(self, Verb verb, double timeout) except FAILED
    cdef object await_item(self, Verb verb, object wanted, object where, object key, double timeout)
    cdef object await_least(self, Verb verb, object key, double timeout)
    cdef object await_order(self, Order order, double timeout)
    cdef object fill_order(self, bint with_any)  # the current process's, or WAITING

    cdef inline bint outranks_takers(self) noexcept:
        # Pickers with no match hold nobody up.
        cdef PyObject* picker = self.pickers.called
        if unlikely(picker != NULL):
            return self.goes_before(&(<Process>picker).request.place, &self.pickers)
        return self.outranks(&self.getters)

    cdef inline int serve_if_awaited(self) except -1:
        cdef Py_ssize_t takers = self.getters.waiting.size | self.pickers.waiting.size
        return self.serve() if takers | self.putters.waiting.size else 0


cdef int refuse_function(object wanted) except -1  # where an item is expected


cdef inline object handed_over(Verb verb, object item):
    # The result of a call that got an item without waiting.
    if verb == GET_ITEM:
        return running.done((SUCCEEDED, item))
    if type(item) is float:
        running.ready_float = item
    return running.done(item)
