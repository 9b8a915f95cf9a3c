# The queue of a priority resource, and the keys that order it.

from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from .._heap cimport Node
from ._numbers cimport as_double
from ._record cimport KEY, slot_of


cdef enum:
    LONG = 128  # in a shorter list, a pass costs less than any way to avoid it


cdef object key_of  # a request's `key`, for sorting

cdef bint is_stock_queue(object queue) except -1  # a SortedQueue with no subclass or patch
cdef int forget_order(object queue) except -1  # lets go of the requests that have left it
cdef bint has_constant_key(object request) except -1  # and one that is totally ordered
cdef int require_room(object queue, Py_ssize_t length) except -1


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
