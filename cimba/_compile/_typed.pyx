"""NumPy's scalars and arrays, for typed loops."""

cimport numpy as np

from cimba._compile._objects cimport Py_None
from cimba._engine._values cimport is_a, numeric

import numpy

np.import_array()

cdef object true = numpy.True_, false = numpy.False_


cdef PyObject* numpy_bool(bint flag) noexcept:
    return <PyObject*>true if flag else <PyObject*>false


cdef Real other_real(Value value) noexcept:
    if value == 0 or pointer(value) == Py_None:
        return spoilt()
    if pointer(value) == Py_True or pointer(value) == Py_False:
        return Real(pointer(value) == Py_True, IS_BOOL)
    if pointer(value) == numpy_bool(True) or pointer(value) == numpy_bool(False):
        return Real(pointer(value) == numpy_bool(True), IS_NUMPY | IS_BOOL)
    if kind_of(value) == OBJECT and is_exact_float(pointer(value)):
        return Real(float_value(pointer(value)), IS_FLOAT)
    value = numeric(peek(pointer(value)) if kind_of(value) == OBJECT else value)
    if kind_of(value) == NUMPY_FLOAT:
        return Real(float_in(value), IS_NUMPY | IS_FLOAT)
    if kind_of(value) == NUMPY_INT or kind_of(value) == INT:
        return checked(int_in(value), IS_NUMPY * (kind_of(value) == NUMPY_INT))
    return spoilt()


cdef Elements other_table(Value value) noexcept:
    cdef Elements table = Elements(NULL, 0, 0, -1, 0, 0, OBJECTS, False)
    if value == 0 or not is_a(value, np.ndarray):
        return table
    array = <np.ndarray>pointer(value)
    cdef int rank = np.PyArray_NDIM(array), element = np.PyArray_TYPE(array)
    if not (1 <= rank <= 2 and np.PyArray_ISBEHAVED_RO(array)):
        return table
    if element != np.NPY_FLOAT64 and element != np.NPY_INT64 and element != np.NPY_BOOL:
        return table
    table.type = IS_NUMPY | IS_FLOAT * (element == np.NPY_FLOAT64)
    table.type |= IS_BOOL * (element == np.NPY_BOOL)
    table.start, table.is_writable = np.PyArray_BYTES(array), np.PyArray_ISWRITEABLE(array)
    table.length, table.stride = np.PyArray_DIM(array, 0), np.PyArray_STRIDE(array, 0)
    if rank == 2:
        table.columns, table.column_stride = np.PyArray_DIM(array, 1), np.PyArray_STRIDE(array, 1)
    elif element == np.NPY_FLOAT64:
        table.floats = table.length
    return table
