"""The uncommon cases of argument conversion. `_arguments.pxd` has the common ones."""

from cpython.float cimport PyFloat_AsDouble
from cpython.number cimport PyIndex_Check, PyNumber_Index


cdef double convert_real(object value, str name) except? -1:
    try:
        return PyFloat_AsDouble(value)
    except TypeError:
        raise TypeError(f"{name} must be a number, not {value!r}") from None


cdef int64_t convert_integer(object value, str name) except? -1:
    if PyIndex_Check(value):
        number = PyNumber_Index(value)
    else:
        number = convert_real(value, name)
        if not number.is_integer():
            raise ValueError(f"{name} must be a whole number, not {value!r}")
        number = int(number)
    try:
        return number
    except OverflowError:
        raise OverflowError(f"{name} must fit in 64 bits, and {value!r} does not") from None


cdef int refuse_negative(object value, str name) except -1:
    raise ValueError(f"{name} must be zero or more, not {value!r}")


def whole_number(value, str name, int64_t minimum):
    """Return `value` as an int of at least `minimum`, or raise an error that names it."""
    cdef int64_t number = as_integer(value, name)
    if number < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {value!r}")
    return number


def finite_number(value, str name, double minimum=-INFINITY):
    """Return `value` as a finite float of at least `minimum`, or raise an error that names it."""
    cdef double number = as_real(value, name)
    if not -INFINITY < number < INFINITY:
        raise ValueError(f"{name} must be finite, not {value!r}")
    if number < minimum:
        raise ValueError(f"{name} must be at least {minimum:g}, not {value!r}")
    return number
