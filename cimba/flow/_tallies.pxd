# What a run counts. Its size does not grow with the length of the run.

cimport cython
from libc.stdint cimport int64_t

from cimba._engine._stats cimport Dataset, History, Window


@cython.final
cdef class Gauge:
    # A History that follows a SimPy clock and keeps no rows.
    cdef object env
    cdef Window window
    cdef History recorded

    cdef int restart(self, double now, int64_t level) except -1
    cdef int set(self, int64_t level) except -1
    cdef int add(self, int64_t change) except -1


@cython.final
cdef class Durations:
    cdef readonly Py_ssize_t count
    cdef double total, longest
    cdef readonly Dataset sample  # all of them, or past a limit a uniform sample
    cdef object chance  # the `random` method of a private generator, once it is needed

    cdef int add(self, double duration) except -1


@cython.final
cdef class TaskTally:
    cdef readonly Py_ssize_t arrived, finished, abandoned, failed, preempted, interrupted
    cdef readonly Py_ssize_t balked, reneged, resumed
    cdef readonly Durations waits, stays
    cdef dict entered_at  # by instance, until it ends; a reset keeps it

    cpdef enter(self, object instance, object now)
    cpdef start(self, object instance, object now)
    cpdef interrupt(self, bint preempted)
    cpdef finish(self, object instance, object now)
    cpdef drop(self, object instance, bint failed)
    cpdef balk(self)
    cpdef renege(self, object instance)
    cpdef resume(self)


@cython.final
cdef class FlowTally:
    cdef readonly Py_ssize_t entered, left
    cdef readonly Py_ssize_t finished, failed  # of those that left, the ones whose last task did so
    cdef readonly Gauge inside

    cpdef enter(self)
    cpdef leave(self)


cdef enum:
    WHOLE = 1 << 30


@cython.final
cdef class ResourceTally:
    cdef readonly Py_ssize_t preemptions, failures
    cdef readonly Gauge busy, waiting, down
    cdef Gauge draining  # the share that is idle while others finish before a repair, in WHOLE
    cdef readonly Gauge capacity  # 0 while there is no limit
    cdef readonly Gauge unlimited
    cdef readonly Gauge excess  # units that are held beyond a lowered capacity
