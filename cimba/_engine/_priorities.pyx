"""Priorities that are not whole numbers. `_priorities.pxd` has the common cases."""

cimport cython
from cpython.number cimport PyIndex_Check, PyNumber_Index
from cpython.object cimport PyObject_RichCompare
from libc.math cimport fabs
from libc.stdint cimport INT64_MAX, INT64_MIN

from cimba._engine._arguments cimport as_real

cdef double BEYOND_WHOLE = 2.0**63


@cython.final
@cython.no_gc
@cython.freelist(16)
cdef class Fine:
    def __cinit__(self):
        self.rest = ()

    def __richcmp__(self, other, int operation):
        """As a sort key, beside others and the ints that stand for whole priorities."""
        cdef Priority theirs
        if type(other) is Fine:
            theirs = Priority((<Fine>other).whole, <PyObject*>other)
        else:
            theirs = Priority(~<int64_t>other, NULL)
        order = compare_priorities(theirs, Priority(self.whole, <PyObject*>self))
        return PyObject_RichCompare(order, 0, operation)


cdef Fine NO_FINE = Fine.__new__(Fine)


cdef object as_number(object part, object value):
    if type(part) is int or (type(part) is float and <double>part == <double>part):
        return part
    if PyIndex_Check(part):
        return int(PyNumber_Index(part))
    try:
        number = as_real(part, "priority")
    except TypeError:
        raise TypeError(f"priority must be a number or a tuple of numbers, not {value!r}") from None
    if number != number:
        raise ValueError(f"priority must be a number that can be ranked, not {value!r}")
    return number


cdef Fine convert_priority(object value):
    cdef Fine fine = Fine.__new__(Fine)
    cdef bint is_tuple = isinstance(value, tuple) and len(value) > 0
    if is_tuple:
        fine.stated = tuple([as_number(part, value) for part in value])
        first, fine.rest = fine.stated[0], fine.stated[1:]
    else:
        first = fine.stated = as_number(value, value)
    if type(first) is int:
        fine.whole = as_integer(first, "priority")
    elif fabs(first) < BEYOND_WHOLE:
        fine.whole = <int64_t><double>first
        fine.fraction = <double>first - fine.whole
    else:  # the very highest is the scheduler's own
        fine.whole, fine.fraction = INT64_MAX - 1 if first > 0 else INT64_MIN, first
    return fine if is_tuple or fine.fraction else None


cdef int compare_fines(PyObject* a, PyObject* b) noexcept:
    cdef Fine left = NO_FINE if a == NULL else <Fine>a, right = NO_FINE if b == NULL else <Fine>b
    cdef Py_ssize_t index
    if left.fraction != right.fraction:
        return 1 if left.fraction > right.fraction else -1
    for index in range(max(len(left.rest), len(right.rest))):
        mine = left.rest[index] if index < len(left.rest) else 0
        theirs = right.rest[index] if index < len(right.rest) else 0
        if mine != theirs:
            return 1 if mine > theirs else -1
    return 0


def checked_priority(value):
    """Return `value` if it is a priority, or else raise an error that says why not."""
    fine = fine_of(value)
    return as_stated(priority_of(value, fine))
