# The scheduled events of an environment, in one of two forms.
#
# Plain: `_queue` is a heapq list of (time, priority, id, event) and `_eid` counts the ids.
# Packed: both slots hold one EventList. It is used while no other code holds either object and
# every time is exactly a double.
#
# Programs iterate over `_queue` and delete from it, so their results depend on where each entry
# sits in the list. The EventList therefore moves its entries exactly as heapq does, which rules
# out the four-way hashheap.

from cpython.ref cimport PyObject
from libc.stdint cimport int64_t

from ._record cimport Packed, Record


cdef enum:
    URGENT_PRIORITY = 0
    NORMAL_PRIORITY = 1


cdef struct Booking:
    double key  # equals `time`
    int64_t order  # the priority, above the id
    PyObject* time  # owned
    PyObject* event  # owned


cdef class EventList(Packed):
    cdef Booking* entries
    cdef Py_ssize_t size
    cdef Py_ssize_t allocated
    cdef int64_t next_id
    cdef object traced  # unused: one object attribute makes this a garbage-collected type

    cdef int reserve(self, Py_ssize_t size) except -1
    cdef int unpack(self, Record* owner) except -1


cdef int reset_calendar(object env) except -1
cdef int push(object env, object event, object priority, object delay) except -1
cdef int push_now(object env, object event, int priority) except -1
cdef int push_after(object env, object event, object delay) except -1  # at normal priority
cdef object advance(object env)  # sets the clock and returns the event, or NO_EVENT
cdef object next_time(object env, object default)

cdef object NO_EVENT
