# cython: binding=True, boundscheck=True, wraparound=True
"""The list in which a priority resource's requests wait."""

cimport cython
from cpython.list cimport PyList_GET_SIZE, PyList_Insert
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from .._heap cimport Node, precedes
from ._capi cimport PySequence_Fast_ITEMS
from ._numbers cimport as_double
from ._record cimport KEY, key_edits, slot_of
from ._recursion cimport count_depth_in

from bisect import bisect_right
from fractions import Fraction
from operator import attrgetter

cdef enum:
    DEEPEST_KEY = 4  # in nested tuples

key_of = attrgetter("key")


@cython.internal
cdef class Remembering(list):
    # Python code may edit a queue at any time. Comparing a long one with a copy shows that it is
    # still sorted, thirty times as fast as reading its keys.
    cdef list as_sorted  # or None
    cdef uint64_t key_edits  # the count when it was sorted


class SortedQueue(Remembering):
    """A list of requests that is sorted by their `key` at each `append`."""

    __module__ = "cimba.simpy.resources.resource"

    def __init__(self, maxlen=None):
        super().__init__()
        self.maxlen = maxlen

    def append(self, item):
        """Add `item` in order. Raises RuntimeError if there are `maxlen` already."""
        if self.maxlen is not None and len(self) >= self.maxlen:
            raise RuntimeError("Cannot append event. Queue is full.")
        if type(self) is SORTED_QUEUE and len(self) < LONG:
            forget_order(self)
            if insert_if_sorted(self, item):
                return
        elif insert_as_remembered(self, item):
            return
        super().append(item)
        super().sort(key=key_of)
        remember_order(self)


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


cdef bint has_constant_key(object request) except -1:
    # And one that is totally ordered.
    cdef PyObject** slot = slot_of(request, KEY)
    return slot != NULL and slot[0] != NULL and is_constant(<object>slot[0], DEEPEST_KEY)


cdef bint is_constant(object key, int depth) except -1:
    cdef double unused = 0
    if type(key) is not tuple:
        return as_double(key, &unused) or type(key) in (int, str, Fraction)
    for part in <tuple>key:
        if depth == 0 or not is_constant(part, depth - 1):
            return False
    return True


cdef int remember_order(object queue) except -1:
    forget_order(queue)
    if type(queue) is not SORTED_QUEUE or len(queue) < LONG:
        return 0
    cdef uint64_t edits = key_edits
    cdef list members = list(queue)
    for request in members:
        if not has_constant_key(request):
            return 0
    (<Remembering>queue).as_sorted, (<Remembering>queue).key_edits = members, edits
    return 0


cdef int forget_order(object queue) except -1:
    if isinstance(queue, Remembering):
        (<Remembering>queue).as_sorted = None
    return 0


cdef bint insert_as_remembered(object queue, object request) except -1:
    cdef list as_sorted = (<Remembering>queue).as_sorted if type(queue) is SORTED_QUEUE else None
    if as_sorted is None or not drop_leavers(as_sorted, queue):
        return False
    if (<Remembering>queue).key_edits != key_edits or not has_constant_key(request):
        return False
    try:
        place = bisect_right(as_sorted, key_of(request), key=key_of)
    except TypeError:  # sorting will say so
        return False
    as_sorted.insert(place, request)
    PyList_Insert(queue, place, request)
    return True


cdef bint drop_leavers(list earlier, object queue) except -1:
    # Returns whether the two are then the same.
    cdef PyObject** old = PySequence_Fast_ITEMS(earlier)
    cdef PyObject** new = PySequence_Fast_ITEMS(queue)
    cdef Py_ssize_t i, kept = 0, size = PyList_GET_SIZE(queue)
    for i in range(len(earlier)):
        if kept < size and old[i] == new[kept]:
            old[i], old[kept] = old[kept], old[i]
            kept += 1
    del earlier[kept:]
    return kept == size == PyList_GET_SIZE(queue)


cdef inline bint read_key(object request, Node* node) noexcept:
    # Turns the usual key, (number, number, bool), into a Node that sorts the same way.
    # It uses the top bit of the rank alone.
    cdef PyObject** slot = slot_of(request, KEY)
    cdef double time = 0
    cdef int64_t bits = 0
    if slot == NULL or slot[0] == NULL or type(<object>slot[0]) is not tuple:
        return False
    key = <tuple>slot[0]
    if len(key) != 3 or type(key[2]) is not bool:
        return False
    if not (as_double(key[0], &node.time) and as_double(key[1], &time)):
        return False
    cdef double magnitude = abs(time)
    memcpy(&bits, &magnitude, sizeof(bits))  # non-negative doubles order as their bits do
    node.priority, node.fine = bits if time < 0 else -bits, NULL
    node.rank = <uint64_t>(key[2] is True) << 63
    return True


cdef bint insert_if_sorted(object queue, object request) except -1:
    # Members and their keys can be edited at any time, so every one has to be looked at.
    cdef Node nodes[3]  # two members' in turn, since copying one takes longer than reading it
    cdef Node* new = &nodes[2]
    cdef Py_ssize_t i, place = 0
    if not read_key(request, new):
        return False
    for i in range(PyList_GET_SIZE(queue)):
        if not read_key(<object>PySequence_Fast_ITEMS(queue)[i], &nodes[i & 1]):
            return False
        if i and precedes(&nodes[i & 1], &nodes[~i & 1]):
            return False
        place += not precedes(new, &nodes[i & 1])
    PyList_Insert(queue, place, request)
    return True
