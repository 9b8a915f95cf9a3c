# Calls, from a body without `yield`, whose target is known only when they are made.

cimport cython


@cython.final
cdef class Dispatcher:
    cdef object find  # a function -> the generator function to call in its place, or None
    cdef dict found  # a bounded cache of `find`
    cdef readonly object latest  # a cell: the last result that the caller must `yield from`

    cdef object stand_in(self, object function)
