# cython: binding=True, boundscheck=True, wraparound=True
"""The list in which a priority resource's requests wait."""

from cpython.list cimport PyList_GET_SIZE, PyList_Insert
from libc.string cimport memset

from .._heap cimport precedes
from ._capi cimport PySequence_Fast_ITEMS
from ._recursion cimport count_depth_in

from operator import attrgetter

key_of = attrgetter("key")


class SortedQueue(list):
    """A list of requests that is sorted by their `key` at each `append`."""

    __module__ = "cimba.simpy.resources.resource"

    def __init__(self, maxlen=None):
        super().__init__()
        self.maxlen = maxlen

    def append(self, item):
        """Add `item` in order. Raises RuntimeError if there are `maxlen` already."""
        require_room(self, len(self))
        if not insert_if_sorted(self, item):
            super().append(item)
            super().sort(key=key_of)


count_depth_in(SortedQueue)

cdef object SORTED_QUEUE = SortedQueue
cdef object STOCK_APPEND = SortedQueue.append
cdef object LIST_POP = SortedQueue.pop, LIST_REMOVE = SortedQueue.remove


cdef bint is_stock_queue(object queue) except -1:
    return (
        type(queue) is SORTED_QUEUE
        and SORTED_QUEUE.append is STOCK_APPEND
        and SORTED_QUEUE.pop is LIST_POP
        and SORTED_QUEUE.remove is LIST_REMOVE
        and len(queue.__dict__) == 1
    )


cdef int require_room(object queue, Py_ssize_t length) except -1:
    maxlen = queue.maxlen
    if maxlen is not None and length >= maxlen:
        raise RuntimeError("Cannot append event. Queue is full.")
    return 0


cdef bint insert_if_sorted(object queue, object request) except -1:
    # Members and their keys can be edited at any time, so every one has to be looked at.
    cdef Node new, previous, current
    cdef Py_ssize_t i, place = 0
    memset(&new, 0, sizeof(Node))
    previous = current = new
    if type(queue) is not SORTED_QUEUE or not read_key(request, &new):
        return False
    for i in range(PyList_GET_SIZE(queue)):
        if not read_key(<object>PySequence_Fast_ITEMS(queue)[i], &current):
            return False
        if i and precedes(&current, &previous):
            return False
        place += not precedes(&new, &current)
        previous = current
    PyList_Insert(queue, place, request)
    return True
