# What declarations need from C.

cimport cython


@cython.final
cdef class Default:
    # A class attribute that instances shadow. CPython reads an instance's attribute quickly only
    # if the type of the class's is immutable, which no class written in Python is.
    cdef readonly object value
    cdef readonly object name
    cdef readonly object on_read  # called with the class, the name and the value; or None
