# Entities that hold Python objects.

cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t

from cimba._core cimport Handle, Line, Request, Verb
from cimba._entities cimport Entity
from cimba._heap cimport Entry, Heap


cdef class Stock(Entity):
    # The level is the number of items. An item's "place" is whatever number finds it again
    # until the stock changes. Of getters and pickers together, at most one has a turn pending.
    cdef Line getters  # they take the first item
    # Each picker wants a match for its request's item: a predicate if the flag is set, else
    # an equal. Its `moved` is the value of `arrivals` when it last found none.
    cdef Line pickers
    cdef Line putters  # a request's item is what it puts
    cdef int64_t arrivals

    cdef object remove(self, int64_t place)  # FIRST is the first item's place
    cdef int64_t search(self, object wanted, bint is_predicate, int64_t newest) except -2
    cdef bint matches(self, object item, object wanted, bint is_predicate) except -1
    cdef PyObject* first_picker(self, PyObject* rival) except? NULL
    cdef bint has_waiters(self) noexcept
    cdef bint outranks_takers(self) noexcept
    cdef object fetch(self, Verb verb, object wanted, object where, double timeout)
    cdef object await_item(self, Verb verb, object wanted, object where, double timeout)


@cython.final
cdef class Store(Stock):
    cdef list items  # items[start:] are in the store, oldest first; the rest are None
    cdef Py_ssize_t start

    cdef int append(self, object item) except -1
    cdef object deposit(self, object item, double timeout)


@cython.final
cdef class QueueEntry(Handle):
    pass


@cython.final
cdef class PQueue(Stock):
    # Each item is the owner of a table entry whose payload is this queue. The heap dangles
    # once the trial is over, so every use of it follows a check that the trial is running.
    cdef Heap entries
    cdef object ranking  # the entries' sorted keys, while position() is used on a long queue

    cdef QueueEntry insert(self, object item, int64_t priority)
    cdef Entry* find(self, object entry) except? NULL
    cdef object extract(self, Entry* entry)
