# The time that something spends under each label.

cimport cython

from cimba._engine._stats cimport Window


@cython.final
cdef class Status:
    cdef Window window  # never None
    cdef readonly str name
    cdef public object key
    cdef list labels  # in order of first use
    cdef dict numbers  # each label's place in that
    cdef double* spent  # owned; by number, without the spell that is going on
    cdef Py_ssize_t current
    cdef double since  # how long the window had been open when that spell began
    cdef int log_number  # 0 unless the trial keeps an event log
    cdef dict texts  # each label's there, by number

    cdef int write_row(self, Py_ssize_t number) except -1
    cdef Py_ssize_t number_of(self, object label) except -1
    cdef int change_to(self, object label) except -1
