# A priority is a 64-bit whole part, which is all that most models use, and perhaps a Fine.
# A struct holds "no Fine" as NULL, and a Python variable as None.

cimport cython
from cpython.long cimport PyLong_CheckExact
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t

from cimba._engine._arguments cimport as_integer
from cimba._engine._hints cimport likely


@cython.final
@cython.no_gc
cdef class Fine:
    # A priority that is a fraction or a tuple. It never changes, and comparing two cannot fail.
    cdef object stated  # as the user gave it
    cdef int64_t whole  # of its first number, rounded towards zero
    cdef double fraction  # the rest of that number
    cdef tuple rest  # its other numbers: exact ints and floats, and no NaN


cdef struct Priority:
    int64_t whole
    PyObject* fine  # borrowed


cdef Fine convert_priority(object value)
cdef int compare_fines(PyObject* a, PyObject* b) noexcept  # their whole parts are equal


cdef inline Fine fine_of(object value):
    return None if likely(PyLong_CheckExact(value)) else convert_priority(value)


cdef inline Priority priority_of(object value, Fine fine) except *:
    # `fine` is fine_of(value), and the caller keeps it alive.
    if likely(fine is None):
        return Priority(as_integer(value, "priority"), NULL)
    return Priority(fine.whole, <PyObject*>fine)


cdef inline int compare_priorities(Priority a, Priority b) noexcept:
    # Positive if `a` is the higher, and zero if they are equal.
    if a.whole != b.whole:
        return 1 if a.whole > b.whole else -1
    return 0 if likely(a.fine == b.fine) else compare_fines(a.fine, b.fine)


cdef inline object as_stated(Priority priority):
    if priority.fine == NULL:
        return priority.whole
    return (<Fine>priority.fine).stated


cdef inline object sort_key(Priority priority):
    # For Python to sort by: the highest priority has the least key.
    if priority.fine == NULL:
        return ~priority.whole
    return <object>priority.fine
