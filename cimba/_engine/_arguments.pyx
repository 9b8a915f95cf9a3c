"""The uncommon cases of argument conversion. `_arguments.pxd` has the common ones."""

from cpython.float cimport PyFloat_AsDouble, PyFloat_Check
from cpython.long cimport PyLong_CheckExact
from cpython.number cimport PyIndex_Check, PyNumber_Index
from libc.math cimport fabs, floor

# An argument's name says whether it may be a timedelta or a date. Any other refuses both.
cdef tuple LENGTHS = ("delay", "timeout", "duration", "a sample")
cdef tuple LENGTHS_OF = ("the time to failure of ", "the repair time of ")
cdef tuple TIMES = ("at", "time")
cdef object dates = None  # imported when first needed, since `cimba.simpy` does without NumPy
cdef frozenset number_types
cdef object numpy_bool = None
cdef double BEYOND_64_BITS = 2.0**63


cdef bint is_temporal(object value) except -1:
    global dates, number_types, numpy_bool
    if dates is None:
        from cimba._engine import _dates
        number_types, numpy_bool, dates = _dates.NUMBERS, _dates.np.bool_, _dates
    return type(value) not in number_types and dates.is_temporal(value)


cdef double convert_real(object value, str name) except? -1:
    if type(value) is numpy_bool:  # its own __float__ makes an array
        return 1 if value else 0
    # This goes before float(), which accepts some of NumPy's timedeltas.
    if not (PyLong_CheckExact(value) or PyFloat_Check(value)) and is_temporal(value):
        if name in LENGTHS or name.startswith(LENGTHS_OF):
            return dates.length_of(value, name)
        if name in TIMES:
            return dates.time_of(value, name)
        raise dates.not_a_number(value, name)
    try:
        return PyFloat_AsDouble(value)
    except TypeError:
        raise TypeError(f"{name} must be a number, not {value!r}") from None


cdef int64_t convert_integer(object value, str name) except? -1:
    cdef double real
    if PyIndex_Check(value):
        number = PyNumber_Index(value)
    else:
        real = convert_real(value, name)
        if real - floor(real) != 0:  # as it is for infinity and NaN
            raise ValueError(f"{name} must be a whole number, not {value!r}")
        if fabs(real) < BEYOND_64_BITS:
            return <int64_t>real
        number = int(real)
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
