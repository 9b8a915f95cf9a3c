# Python numbers as C numbers, where comparing those gives exactly the same order.

from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.number cimport PyNumber_Index
from libc.stdint cimport int64_t
from libc.string cimport strcmp

from ._capi cimport Type, type_of


cdef inline bint as_integer(object number, int64_t limit, int64_t* value) noexcept:
    cdef int overflow
    if type(number) is not int:
        return False
    value[0] = PyLong_AsLongLongAndOverflow(number, &overflow)
    return not overflow and -limit < value[0] < limit


cdef inline bint is_other_integer(object number) noexcept:
    if isinstance(number, int):  # such as a bool, or a member of an IntEnum
        return type_of(number).tp_richcompare == (<Type*>int).tp_richcompare
    return strcmp(type_of(number).tp_name, "numpy.int64") == 0


cdef inline bint as_double(object number, double* value) noexcept:
    cdef int64_t whole = 0
    if type(number) is float or (
        isinstance(number, float) and strcmp(type_of(number).tp_name, "numpy.float64") == 0
    ):
        value[0] = PyFloat_AS_DOUBLE(number)
        return value[0] == value[0]
    if type(number) is not int and is_other_integer(number):
        number = PyNumber_Index(number)
    if not as_integer(number, 1LL << 53, &whole):  # beyond it, doubles skip integers
        return False
    value[0] = whole
    return True
