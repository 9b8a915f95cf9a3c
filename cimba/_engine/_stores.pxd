# Entities that hold Python objects.

cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t

from cimba._engine._actions cimport LOG_GET, LOG_PUT
from cimba._core cimport FAILED, Handle, Progress
from cimba._heap cimport Entry, Heap
from cimba._engine._hints cimport likely, unlikely
from cimba._engine._priorities cimport Priority
from cimba._engine._stocks cimport ANYTHING, FIRST, Stock
from cimba._engine._values cimport Value, is_a, reference, retain


@cython.final
cdef class Store(Stock):
    # A ring of owned Values, oldest first from `start`, which only grows. Its size is zero or a
    # power of two. An item that is taken out of turn leaves a hole, a zero, which is never first.
    cdef Value* ring
    cdef double* times  # when each came. It is the second half of the ring's memory
    cdef size_t start, size, holes
    cdef object unused  # Cython ignores `trashcan` on a class with no object field of its own

    cdef int grow(self) except -1
    cdef void close_holes(self) noexcept
    cdef int index_last(self) except -1
    cdef Progress deposit(self, Value item, double timeout) except FAILED
    cdef Progress await_space(self, Value item, double timeout) except FAILED

    cdef inline Value* at(self, size_t place) noexcept:
        return self.ring + ((self.start + place) & (self.size - 1))

    cdef inline double* time_at(self, size_t place) noexcept:
        return self.times + ((self.start + place) & (self.size - 1))

    cdef inline size_t span(self) noexcept:
        return self.record.level + self.holes

    cdef inline int append(self, Value item) except -1:
        cdef size_t place = self.span()
        if unlikely(place == self.size):
            self.grow()
        place = (self.start + place) & (self.size - 1)
        self.ring[place], self.times[place] = item, self.trial.now
        self.arrivals += 1
        self.record.change_by(1)
        retain(item)
        if unlikely(self.is_indexed):
            self.index_last()
        return self.note_item(LOG_PUT, item)

    cdef inline Value shift(self) except 0:
        # The caller comes to own the first item.
        cdef Value item = self.at(0)[0]
        self.record.change_by(-1)
        self.start += 1
        while unlikely(self.holes) and self.at(0)[0] == 0:
            self.start, self.holes = self.start + 1, self.holes - 1
        self.note_taker()
        self.note_item(LOG_GET, item)
        return item


@cython.final
cdef class QueueEntry(Handle):
    pass


@cython.final
cdef class PQueue(Stock):
    # Each item is the owner of a table entry whose payload is this queue, and whose value has
    # the bits of the time at which it came. The heap dangles once the trial is over, so every use
    # of it follows a check that the trial is running.
    cdef Heap entries
    cdef int64_t latest  # the handle of the last entry to arrive
    cdef object ranking  # the entries' sorted keys, while position() is used on a long queue

    cdef QueueEntry insert(self, object item, Priority priority)
    cdef Entry* find(self, object entry) except? NULL
    cdef object extract(self, Entry* entry)
    cdef bint withdraw_entry(self, object entry) except -1
    cdef Py_ssize_t place_of(self, object entry) except -1


cdef inline bint take_at_once(PyObject* stock, Value* item) except -1:
    # Whether the caller may have the first item now. If so it owns it, and then serves the lines.
    (<Stock>stock).trial.check_caller()
    if (<Stock>stock).record.level == 0:
        if unlikely((<Stock>stock).limit == 0):
            return (<Stock>stock).take_directly(ANYTHING, False, None, item)
        return False
    if unlikely(not (<Stock>stock).outranks_takers()):
        return False
    if likely(is_a(reference(stock), Store)):
        item[0] = (<Store>stock).shift()
    else:
        item[0] = (<Stock>stock).remove(FIRST)
    (<Stock>stock).serve_at_once(&(<Stock>stock).getters)
    return True
