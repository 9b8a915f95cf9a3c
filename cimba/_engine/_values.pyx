"""Boxing and parking of Values. `_values.pxd` describes them."""

from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.mem cimport PyMem_Realloc

from cimba._engine._cpython cimport new_object

from numpy import float64, int64

cdef object numpy_float = float64, numpy_int = int64


cdef struct NumpyScalar:  # the layout of NumPy's PyDoubleScalarObject and PyLongScalarObject
    PyObject header
    int64_t bits


cdef int grow_parking() except -1:
    cdef Py_ssize_t allocated = 2 * parking.allocated + 256
    cdef void* objects = PyMem_Realloc(parking.objects, allocated * sizeof(PyObject*))
    if objects == NULL:
        raise MemoryError
    parking.objects, parking.allocated = <PyObject**>objects, allocated
    return 0


cdef void unpark_to(Py_ssize_t size) noexcept:
    while parking.size > size:
        parking.size -= 1
        decref(parking.objects[parking.size])


cdef object box_number(Value value):
    cdef int kind = kind_of(value)
    cdef double number = float_in(value)
    cdef int64_t bits = int_in(value)
    if kind == INT:
        return bits
    if kind == FLOAT:
        return number
    if kind != NUMPY_INT:
        memcpy(&bits, &number, 8)
    if kind == FLOAT_BITS:
        return bits
    scalar = new_object(numpy_int if kind == NUMPY_INT else numpy_float)
    (<NumpyScalar*><PyObject*>scalar).bits = bits
    return scalar


cdef Value park(object new) except 0:
    cdef int overflow = 0
    cdef int64_t number
    cdef Value value = peek(<PyObject*>new)
    if kind_of(value) == OBJECT and is_exact_int(<PyObject*>new):
        number = PyLong_AsLongLongAndOverflow(new, &overflow)
        if not overflow and fits_int(number):
            return small_int(number)
    return keep_alive(value)


cdef Value park_float(double number) except 0:
    return park(number)


cdef Value park_int(int64_t number) except 0:
    return park(number)


cdef Value numeric(Value value) noexcept:
    cdef int64_t bits
    if kind_of(value) == OBJECT:
        if <PyObject*>pointer(value).ob_type == <PyObject*>numpy_float:
            if rotated(float_value(pointer(value))) & 7 == 0:
                return rotated(float_value(pointer(value))) | NUMPY_FLOAT
        elif <PyObject*>pointer(value).ob_type == <PyObject*>numpy_int:
            bits = (<NumpyScalar*>pointer(value)).bits
            if fits_int(bits):
                return <uint64_t>bits << 3 | NUMPY_INT
    return value
