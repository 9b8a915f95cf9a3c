# cython: wraparound=True, boundscheck=True
"""The uncommon cases of `_containers.pxd`, and the elements of NumPy arrays."""

cimport numpy as np
from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.math cimport isnan

from cimba._compile._operators cimport double_of, is_real, is_whole, unboxed
from cimba._core cimport Process
from cimba._engine._cpython cimport raise_pending
from cimba._engine._values cimport (
    NUMPY_FLOAT, NUMPY_INT, box, fits_int, is_a, keep_alive, numeric, park, peek, reference,
    rotated,
)

np.import_array()


cdef extern from "Python.h":
    PyObject* PyIter_Next(PyObject*)
    PyObject* PyErr_Occurred()
    void Py_XDECREF(PyObject*)


cdef extern from "numpy/arrayobject.h":  # on a plain pointer, so that Cython counts no references
    ctypedef struct Array "PyArrayObject"
    int rank_of "PyArray_NDIM"(Array*) noexcept
    int type_number "PyArray_TYPE"(Array*) noexcept
    char* bytes_of "PyArray_BYTES"(Array*) noexcept
    np.npy_intp* shape_of "PyArray_DIMS"(Array*) noexcept
    np.npy_intp* strides_of "PyArray_STRIDES"(Array*) noexcept
    bint is_readable "PyArray_ISBEHAVED_RO"(Array*) noexcept
    bint is_writable "PyArray_ISWRITEABLE"(Array*) noexcept


cdef Py_ssize_t measure(Value container) except -1:
    return len(box(container))


cdef bint contains(Value item, Value container) except -1:
    return box(item) in box(container)


cdef inline Py_ssize_t position(Value index, Py_ssize_t length) noexcept:
    # Negative if it is no plain index within `length`.
    if likely(kind_of(index) == INT and <size_t>int_in(index) < <size_t>length):
        return int_in(index)
    index = numeric(index) if kind_of(index) == OBJECT else index
    cdef int64_t number = int_in(index) + (length if int_in(index) < 0 else 0)
    return number if is_whole(index) and number < length else -1


cdef inline char* element(Value container, int dimensions, Value row, Value column) noexcept:
    # The address of an element of a plain float64 or int64 array; else NULL.
    if not is_a(container, np.ndarray):
        return NULL
    cdef Array* array = <Array*>pointer(container)
    cdef int kind = type_number(array)
    if rank_of(array) != dimensions or (kind != np.NPY_FLOAT64 and kind != np.NPY_INT64):
        return NULL
    cdef Py_ssize_t i = position(row, shape_of(array)[0])
    cdef Py_ssize_t j = position(column, shape_of(array)[1]) if dimensions == 2 else 0
    if unlikely(i < 0 or j < 0 or not is_readable(array)):
        return NULL
    cdef char* start = bytes_of(array) + i * strides_of(array)[0]
    return start + j * strides_of(array)[1] if dimensions == 2 else start


cdef inline bint holds_floats(Value array) noexcept:
    return type_number(<Array*>pointer(array)) == np.NPY_FLOAT64


cdef inline Value read_element(Value array, char* address) noexcept:
    if address == NULL:
        return 0
    cdef Value bits = rotated((<double*>address)[0])
    if holds_floats(array):
        return 0 if bits & 7 or isnan((<double*>address)[0]) else bits | NUMPY_FLOAT
    return (<Value*>address)[0] << 3 | NUMPY_INT if fits_int((<int64_t*>address)[0]) else 0


cdef Value find_item(Value container, Value index) except 0:
    cdef Value item = read_element(container, element(container, 1, index, 0))
    return item if item else find_other_item(container, index)


cdef Value find_other_item(Value container, Value index) except 0:
    cdef PyObject* sequence = pointer(container)
    cdef Py_ssize_t place = position(index, Py_SIZE(sequence)) if is_sequence(container) else -1
    if place >= 0:
        return keep_alive(peek(items_of(sequence)[place]))
    return park(box(container)[box(index)])


cdef Value get_cell(Value container, Value row, Value column) except 0:
    cdef Value item = read_element(container, element(container, 2, row, column))
    return item if item else park(box(container)[box(row), box(column)])


cdef int set_item(Value item, Value container, Value index) except -1:
    cdef char* address = element(container, 1, index, 0)
    if address != NULL and is_writable(<Array*>pointer(container)):
        if holds_floats(container):
            if is_real(item):
                (<double*>address)[0] = double_of(item)
                return 0
        elif is_whole(item):
            (<int64_t*>address)[0] = int_in(item)
            return 0
        elif is_a(item, Process):
            (<int64_t*>address)[0] = (<Process>pointer(item)).as_integer()
            return 0
    box(container)[box(index)] = box(item)
    return 0


cdef Value pack(bint as_list, Value a, Value b, Value c, Value d, Value e, Value f) except 0:
    cdef Value[7] values = [a, b, c, d, e, f, 0]
    cdef Py_ssize_t i, count = 0
    while values[count]:
        keep_alive(values[count])  # making the container may run the garbage collector
        count += 1
    packed = PyList_New(count) if as_list else PyTuple_New(count)
    for i in range(count):
        item = box(values[i])
        Py_INCREF(item)
        if as_list:
            PyList_SET_ITEM(packed, i, item)
        else:
            PyTuple_SET_ITEM(packed, i, item)
    return park(packed)


cdef Value new_dict(Value a, Value b, Value c, Value d, Value e, Value f) except 0:
    cdef dict made = {}
    if a:
        made[box(a)] = box(b)
    if c:
        made[box(c)] = box(d)
    if e:
        made[box(e)] = box(f)
    return park(made)


cdef Value new_slice(Value start, Value stop, Value step) except 0:
    return park(slice(box(start), box(stop), box(step)))


cdef int start_any_range(Value* loop, Value a, Value b, Value c) except -1:
    cdef Value[3] bounds = [a if b else small_int(0), b if b else a, c if c else small_int(1)]
    cdef int i
    for i in range(3):
        bounds[i] = unboxed(bounds[i])
        if not (is_whole(bounds[i]) and is_real(bounds[i])) or bounds[2] >> 3 == 0:
            return start_loop(loop, park(range(*box(pack(False, a, b, c, 0, 0, 0)))))
    for i in range(3):
        assign(loop + i, small_int(int_in(bounds[i])))
    return 0


cdef int start_loop(Value* loop, Value iterable) except -1:
    iterator = iter(box(iterable))
    assign(loop, reference(<PyObject*>iterator))
    return 0


cdef bint iterate_once(Value* loop, Value* item) except -1:
    cdef PyObject* given = PyIter_Next(pointer(loop[0]))
    if given == NULL:
        return raise_pending() if PyErr_Occurred() else False
    found = <object>given
    Py_XDECREF(given)
    item[0] = park(found)
    return True
