# Timers and scheduled events: calendar entries that users hold handles to.

cimport cython
from libc.stdint cimport int64_t

from cimba._core cimport TIMER, Callback, Handle, Process, Trial
from cimba._heap cimport Entry, chain_add, own_fine, table_claim
from cimba._engine._priorities cimport Priority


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

    cdef double time_after(self, double delay) except? -1
    cdef EventHandle add(self, double time, object data, Priority priority)


cdef EventHandle add_timer(Trial trial, Process process, double delay, int64_t signal)


cdef inline Entry* arm_timer(Process process, double delay, int64_t signal) except NULL:
    # The process has not finished.
    process.trial.check_delay(delay)
    cdef Entry* entry = table_claim(&process.trial.table, TIMER, process)
    own_fine(entry, process.wake.fine)
    process.trial.schedule(&entry.node, TIMER, process.trial.now + delay, process.priority)
    entry.value = signal
    chain_add(&process.timers, entry)
    return entry
