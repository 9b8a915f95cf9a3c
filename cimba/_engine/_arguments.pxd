# Converts users' arguments to C numbers, or raises an error that names the argument.

from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from cpython.long cimport PyLong_AsLongLongAndOverflow, PyLong_CheckExact
from libc.math cimport INFINITY
from libc.stdint cimport int64_t


cdef double convert_real(object value, str name) except? -1
cdef int64_t convert_integer(object value, str name) except? -1
cdef int refuse_negative(object value, str name) except -1


cdef inline double as_real(object value, str name) except? -1:
    return PyFloat_AS_DOUBLE(value) if PyFloat_CheckExact(value) else convert_real(value, name)


cdef inline int64_t as_integer(object value, str name) except? -1:
    # A float counts if it is whole.
    cdef int overflow = 1
    cdef int64_t number = 0
    if PyLong_CheckExact(value):
        number = PyLong_AsLongLongAndOverflow(value, &overflow)
    return convert_integer(value, name) if overflow else number


cdef inline int64_t as_amount(object value, str name) except -1:
    cdef int64_t amount = as_integer(value, name)
    if amount < 0:
        refuse_negative(value, name)
    return amount


cdef inline double as_span(object value, str name) except -1:
    # A length of time. Infinity is allowed, and means never.
    cdef double span = as_real(value, name)
    if not span >= 0:
        refuse_negative(value, name)
    return span


cdef inline double as_timeout(object value) except -1:
    return INFINITY if value is None else as_span(value, "timeout")
