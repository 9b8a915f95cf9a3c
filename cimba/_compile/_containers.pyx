# cython: wraparound=True, boundscheck=True
"""The uncommon cases of `_containers.pxd`, and the elements of NumPy arrays."""

cimport numpy as np
from cpython.dict cimport PyDict_GetItemWithError, PyDict_Next, PyDict_SetItem, PyDict_Update
from cpython.exc cimport PyErr_Clear, PyErr_ExceptionMatches, PyErr_Occurred
from cpython.object cimport PyObject_Format
from cpython.sequence cimport PySequence_Check
from libc.math cimport isnan

from cimba._compile._objects cimport (
    Class, adopt, class_attribute, class_of, is_dict, is_text, new_reference, overwrite, replace,
)
from cimba._compile._operators cimport double_of, is_real, is_whole, unboxed
from cimba._compile._untraced cimport *
from cimba._core cimport Process
from cimba._engine._cpython cimport raise_pending
from cimba._engine._values cimport (
    IN_DOUBLE, NUMPY_FLOAT, NUMPY_INT, as_value, box, fits_int, is_a, keep_alive, numeric, park,
    reference, rotated, unbind,
)

from collections import defaultdict

from cimba._compile import protocols as _protocols

np.import_array()


cdef extern from "Python.h":
    bint is_any_dict "PyDict_Check"(PyObject*)
    bint is_any_tuple "PyTuple_Check"(PyObject*)
    Py_ssize_t PyDict_GET_SIZE(PyObject*)
    PyObject* PyTuple_New(Py_ssize_t) except NULL
    PyObject* PyList_New(Py_ssize_t) except NULL
    PyObject* PyList_AsTuple(PyObject*)
    PyObject* PyUnicode_Join(object separator, PyObject* parts)
    void PyTuple_SET_ITEM(PyObject*, Py_ssize_t, PyObject*)


cdef object dicts_getter = vars(dict)["__getitem__"], dicts_setter = vars(dict)["__setitem__"]
cdef type default_dict = defaultdict
cdef unsigned int plain_dicts = 0  # the version of the last subclass that was found to have both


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


cdef inline bint acts_as_dict(Value container) noexcept:
    # As a Counter and a defaultdict do, for a key that is there.
    global plain_dicts
    if kind_of(container) != OBJECT or not is_any_dict(pointer(container)):
        return False
    cdef Class* cls = class_of(pointer(container))
    if is_dict(pointer(container)) or cls.tp_version_tag == plain_dicts != 0:
        return True
    if class_attribute(cls, "__getitem__") != <PyObject*>dicts_getter:
        return False
    if class_attribute(cls, "__setitem__") != <PyObject*>dicts_setter:
        return False
    plain_dicts = cls.tp_version_tag
    return True


cdef Value find_item(Value container, Value index) except 0:
    cdef PyObject* found
    if acts_as_dict(container):
        mapping, key = box(container), box(index)
        found = PyDict_GetItemWithError(mapping, key)
        if found == NULL:
            return park(mapping[key])
        return peek(found) if is_text(<PyObject*>key) else keep_alive(peek(found))
    cdef Value item = read_element(container, element(container, 1, index, 0))
    if item:
        return item
    cdef PyObject* sequence = pointer(container)
    cdef Py_ssize_t place = position(index, Py_SIZE(sequence)) if is_sequence(container) else -1
    return peek(items_of(sequence)[place]) if place >= 0 else park(box(container)[box(index)])


cdef Value get_cell(Value container, Value row, Value column) except 0:
    cdef Value item = read_element(container, element(container, 2, row, column))
    return item if item else park(box(container)[box(row), box(column)])


cdef int set_item(Value new, double beside, Value container, Value index) except -1:
    cdef PyObject* old
    cdef Py_ssize_t place
    if acts_as_dict(container):
        mapping, key = box(container), box(index)
        if new == IN_DOUBLE or (kind_of(new) == INT and int_in(new) > 256):
            old = PyDict_GetItemWithError(mapping, key)
            if old != NULL and overwrite(old, new, &beside):
                return 0
        return PyDict_SetItem(mapping, key, box(as_value(new, &beside)))
    if kind_of(container) == OBJECT and is_list(pointer(container)):
        place = position(index, Py_SIZE(pointer(container)))
        if place >= 0:
            return replace(items_of(pointer(container)) + place, new, &beside)
    cdef Value item = as_value(new, &beside)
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


cdef Value fill_tuple(PyObject* owned, Value* items) except 0:
    cdef Value made = adopt(owned)
    cdef Py_ssize_t i
    for i in range(Py_SIZE(owned)):
        PyTuple_SET_ITEM(owned, i, new_reference(items[i]))
    return made


cdef Value new_tuple(Value* end, Py_ssize_t count) except 0:
    return fill_tuple(PyTuple_New(count), end - count)


cdef Value new_list(Value* end, Py_ssize_t count) except 0:
    cdef Value made = adopt(PyList_New(count))
    cdef Py_ssize_t i
    for i in range(count):
        items_of(pointer(made))[i] = new_reference((end - count)[i])
    return made


cdef Value new_set(Value* end, Py_ssize_t count) except 0:
    cdef Value item
    return park({box(item) for item in (end - count)[:count]})


cdef Value new_dict(Value* end, Py_ssize_t count) except 0:
    cdef dict made = {}
    cdef Py_ssize_t i
    for i in range(0, count, 2):
        made[box((end - count)[i])] = box((end - count)[i + 1])
    return park(made)


cdef Value joined_list(Value made, Value more) except 0:
    items = box(more)
    if class_of(<PyObject*>items).tp_iter == NULL and not PySequence_Check(items):
        _protocols.refuse_items(items)
    (<list>pointer(made)).extend(items)
    return made


cdef Value joined_dict(Value made, Value more) except 0:
    PyDict_Update(box(made), box(more) if is_a(more, dict) else _protocols.as_dict(box(more)))
    return made


cdef Value as_tuple(Value made) except 0:
    return adopt(PyList_AsTuple(pointer(made)))


cdef Value new_text(Value* end, Py_ssize_t count) except 0:
    return adopt(PyUnicode_Join("", pointer(new_tuple(end, count))))


cdef Value formatted(Value value, int conversion, Value specification) except 0:
    if kind_of(value) == INT and not specification:
        return park(f"{int_in(value)}")
    shown = box(value)
    if conversion > 0:
        shown = (repr if conversion == c"r" else str if conversion == c"s" else ascii)(shown)
    return park(PyObject_Format(shown, box(specification) if specification else ""))


cdef Value text_of(Value value) except 0:
    return park(f"{int_in(value)}" if kind_of(value) == INT else str(box(value)))


cdef bint is_instance(Value value, Value classes) except -1:
    return isinstance(box(value), box(classes))


cdef Value other_tuple_of(Value value, Py_ssize_t length) except? 0:
    cdef PyObject* whole = pointer(value)
    if kind_of(value) != OBJECT:
        return 0
    if is_any_tuple(whole) and class_of(whole).tp_iter == (<Class*>tuple).tp_iter:
        return value if Py_SIZE(whole) == length else 0
    return adopt(PyList_AsTuple(whole)) if is_list(whole) and Py_SIZE(whole) == length else 0


cdef Value new_slice(Value start, Value stop, Value step) except 0:
    return park(slice(box(start), box(stop), box(step)))


cdef int start_any_range(Value* loop, Value a, Value b, Value c) except -1:
    cdef Value[3] bounds = [a if b else small_int(0), b if b else a, c if c else small_int(1)]
    cdef int i
    for i in range(3):
        bounds[i] = unboxed(bounds[i])
        if not (is_whole(bounds[i]) and is_real(bounds[i])) or bounds[2] >> 3 == 0:
            given = [box(each) for each in (a, b, c) if each]
            return start_loop(loop, park(range(*given)))
    for i in range(3):
        assign(loop + i, small_int(int_in(bounds[i])))
    return 0


cdef int start_loop(Value* loop, Value iterable) except -1:
    if is_sequence(iterable):
        assign(loop, iterable)
        assign(loop + 1, small_int(0))
        return 0
    iterator = iter(box(iterable))
    assign(loop, reference(<PyObject*>iterator))
    unbind(loop + 1)
    return 0


cdef bint iterate_once(Value* loop, Value* item) except -1:
    cdef PyObject* given = class_of(pointer(loop[0])).tp_iternext(pointer(loop[0]))
    if given != NULL:
        item[0] = adopt(given)
        return True
    if PyErr_Occurred() != NULL:
        if not PyErr_ExceptionMatches(StopIteration):
            raise_pending()
        PyErr_Clear()
    return False


cdef inline bint has_entries(Value owner) noexcept:
    return is_a(owner, dict) or is_a(owner, default_dict)


cdef bint start_entries(Value* loop, Value owner) noexcept:
    if not has_entries(owner):
        return False
    assign(loop, owner)
    unbind(loop + 1)
    assign(loop + 2, small_int(0))
    assign(loop + 3, small_int(PyDict_GET_SIZE(pointer(owner))))
    assign(loop + 4, loop[3])
    return True


cdef bint next_entry(Value* loop, Value* key, Value* value) except -1:
    cdef PyObject* found[2]
    cdef Py_ssize_t place = int_in(loop[2])
    if unlikely(not has_entries(loop[0])):
        key[0] = 0
        return next_in(loop, value, False)
    if unlikely(PyDict_GET_SIZE(pointer(loop[0])) != int_in(loop[4])):
        raise RuntimeError("dictionary changed size during iteration")
    if not PyDict_Next(<object>pointer(loop[0]), &place, found, found + 1):
        return False
    if unlikely(int_in(loop[3]) == 0):
        raise RuntimeError("dictionary keys changed during iteration")
    loop[2], loop[3] = small_int(place), small_int(int_in(loop[3]) - 1)
    key[0], value[0] = peek(found[0]), peek(found[1])
    return True
