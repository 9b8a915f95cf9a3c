# Entities that hold Python objects.

cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t

from cimba._core cimport Handle, Line, Request, Verb
from cimba._entities cimport Entity
from cimba._heap cimport Entry, Heap
from cimba._values cimport Value, retain


cdef object ANYTHING  # in place of the item to wait for


cdef class Stock(Entity):
    # The level is the number of items. An item's "place" is whatever number finds it again
    # until the stock changes. Of getters and pickers together, at most one has a turn pending.
    cdef Line getters  # they take the first item
    # Each picker wants a match for its request's item: a predicate if the flag is set, else
    # an equal. Its `moved` is the value of `arrivals` when it last found none.
    cdef Line pickers
    cdef Line putters  # a request's item is what it puts
    cdef int64_t arrivals
    cdef int64_t all_tried  # the value of `arrivals` when no picker last had a match

    cdef object remove(self, int64_t place)  # FIRST is the first item's place
    cdef int64_t search(self, object wanted, bint is_predicate, int64_t newest) except -2
    cdef bint matches(self, object item, object wanted, bint is_predicate) except -1
    cdef PyObject* first_picker(self, PyObject* rival) except? NULL
    cdef bint outranks_takers(self) noexcept
    cdef object fetch(self, Verb verb, object wanted, object where, double timeout)
    cdef object await_item(self, Verb verb, object wanted, object where, double timeout)

    cdef inline bint has_waiters(self) noexcept:
        cdef Py_ssize_t takers = self.getters.waiting.size + self.pickers.waiting.size
        return takers + self.putters.waiting.size > 0


@cython.final
cdef class Store(Stock):
    # A ring of owned Values, oldest first from `start`. Its size is zero or a power of two.
    cdef Value* ring
    cdef size_t start, size

    cdef int grow(self) except -1
    cdef object deposit(self, object item, double timeout)

    cdef inline Value* at(self, size_t place) noexcept:
        return self.ring + ((self.start + place) & (self.size - 1))

    cdef inline int append(self, Value item) except -1:
        if <size_t>self.record.level == self.size:
            self.grow()
        self.at(self.record.level)[0] = item
        self.arrivals += 1
        self.record.set_level(self.record.level + 1)
        retain(item)
        return self.note("put", 1)

    cdef inline Value shift(self) except 0:
        # The caller comes to own the first item.
        cdef Value item = self.at(0)[0]
        self.record.set_level(self.record.level - 1)
        self.start += 1
        self.note("get", 1)
        return item

    cdef inline bint put_at_once(self, Value item) except -1:
        self.trial.check_caller()
        if self.record.level >= self.limit or not self.trial.outranks(&self.putters):
            return False
        self.append(item)
        self.putters.passed += self.trial.is_open
        if self.has_waiters():
            self.serve()
        return True

    cdef inline Value take_at_once(self) except? 0:
        # As shift(), if there is an item and nobody waits; else zero.
        self.trial.check_caller()
        if self.record.level == 0 or self.has_waiters():
            return 0
        self.getters.passed += self.trial.is_open
        return self.shift()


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
