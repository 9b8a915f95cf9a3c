# Converts users' arguments to C numbers, or raises an error that names the argument.

from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from cpython.object cimport PyObject
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from cimba._engine._cpython cimport compact_value, is_compact
from cimba._engine._hints cimport likely, unlikely


cdef double convert_real(object value, str name) except? -1
cdef int64_t convert_integer(object value, str name) except? -1
cdef int refuse_negative(object value, str name) except -1


cdef inline bint is_small_int(object value) noexcept:
    return type(value) is int and likely(is_compact(<PyObject*>value))


cdef inline double as_real(object value, str name) except? -1:
    if likely(PyFloat_CheckExact(value)):
        return PyFloat_AS_DOUBLE(value)
    return compact_value(<PyObject*>value) if is_small_int(value) else convert_real(value, name)


cdef inline int64_t as_integer(object value, str name) except? -1:
    # A float counts if it is whole.
    if likely(is_small_int(value)):
        return compact_value(<PyObject*>value)
    return convert_integer(value, name)


cdef inline int64_t as_amount(object value, str name) except -1:
    cdef int64_t amount = as_integer(value, name)
    if unlikely(amount < 0):
        refuse_negative(value, name)
    return amount


cdef inline double as_span(object value, str name) except -1:
    # A length of time. Infinity is allowed, and means never.
    cdef double span = as_real(value, name)
    if unlikely(not span >= 0):
        refuse_negative(value, name)
    return span


cdef inline double as_timeout(object value) except -1:
    return INFINITY if value is None else as_span(value, "timeout")
