# Records that a trial fills in, kept by column with 8 bytes for each cell.

cimport cython

from cimba._engine._stats cimport Window


cdef class Row

cdef enum Sort:
    UNKNOWN, BOOLEANS, INTEGERS, REALS, LABELS  # a number makes its column at least its own sort


@cython.final
cdef class Column:
    cdef str name, title  # the latter with its table's name, for errors
    cdef Sort sort
    cdef double* cells  # owned, with room for its table's `room`; NaN for no value
    cdef list labels  # a cell of a column of LABELS has a position here
    cdef dict numbers  # each label's position

    cdef double encoded(self, object value) except? -1
    cdef double encoded_slowly(self, object value) except? -1
    cdef double number_of(self, object label) except -1
    cdef object decoded(self, double cell)
    cdef int make_room(self, Py_ssize_t used, Py_ssize_t room) except -1


@cython.final
cdef class Table:
    cdef Window window  # never None
    cdef readonly str name
    cdef public object key
    cdef dict columns  # by name, "time" first
    cdef list listed  # the same
    cdef Column times
    cdef Py_ssize_t size, room
    cdef tuple latest_names  # the keywords of the latest add(), and their columns
    cdef list latest_columns

    cdef Column column(self, str name)
    cdef int grow(self) except -1
    cdef Row start_row(self)
    cdef Py_ssize_t first_row(self) noexcept  # those before it were added ahead of a warm-up
    cdef object cells_of(self, Column column)


@cython.final
@cython.freelist(32)
@cython.no_gc
cdef class Row:
    # A table refers to no row, and a label that refers to one is the only way to make a cycle.
    cdef Table _table
    cdef Py_ssize_t _index  # -1 if it is outside the window
    cdef dict _cells  # then what it has been given, by Column; else None

    cdef int _put(self, Column column, object value) except -1
