# Timers and scheduled events: calendar entries that users hold handles to.

cimport cython
from libc.stdint cimport int64_t

from cimba._core cimport Callback, Handle, Process, Trial
from cimba._heap cimport Entry


@cython.final
cdef class EventHandle(Handle):
    # Its number was issued by its trial's table.
    cdef Entry* pending(self) except? NULL
    cdef Entry* required(self) except NULL


@cython.final
cdef class Event(Callback):
    cdef Trial trial  # never None
    cdef readonly object function
    cdef bint takes_data
    cdef readonly str name

    cdef EventHandle add(self, double time, object data, int64_t priority)


cdef EventHandle add_timer(Trial trial, Process process, double delay, int64_t signal)
