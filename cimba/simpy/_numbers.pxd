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


cdef inline bint as_double(object number, double* value) noexcept:
    if type(number) is float:
        return read_float(number, value)
    if type(number) is int:
        return read_integer(number, value)
    if strcmp(type_of(number).tp_name, "numpy.float64") == 0:
        return isinstance(number, float) and read_float(number, value)
    return compares_as_int(number) and read_integer(PyNumber_Index(number), value)


cdef inline bint read_float(object number, double* value) noexcept:
    value[0] = PyFloat_AS_DOUBLE(number)
    return value[0] == value[0]


cdef inline bint read_integer(object number, double* value) noexcept:
    cdef int64_t whole = 0
    if not as_integer(number, 1LL << 53, &whole):  # beyond it, doubles skip integers
        return False
    value[0] = whole
    return True


cdef inline bint compares_as_int(object number) noexcept:
    if isinstance(number, int):  # such as a bool, or a member of an IntEnum
        return type_of(number).tp_richcompare == (<Type*>int).tp_richcompare
    return strcmp(type_of(number).tp_name, "numpy.int64") == 0
