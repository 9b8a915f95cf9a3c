# Items, displays and loops, on Values.

from cpython.object cimport PyObject
from libc.stdint cimport int64_t

from cimba._compile._operators cimport both
from cimba._engine._hints cimport likely, unlikely
from cimba._engine._values cimport (
    INT, OBJECT, Value, assign, int_in, kind_of, peek_if, pointer, small_int,
)


cdef extern from "Python.h":
    bint is_tuple "PyTuple_CheckExact"(PyObject*) noexcept
    bint is_list "PyList_CheckExact"(PyObject*) noexcept
    Py_ssize_t Py_SIZE(PyObject*) noexcept
    PyObject* PyTuple_GET_ITEM(PyObject*, Py_ssize_t) noexcept
    PyObject* PyList_GET_ITEM(PyObject*, Py_ssize_t) noexcept
    PyObject** items_of "PySequence_Fast_ITEMS"(PyObject*) noexcept


cdef Py_ssize_t measure(Value container) except -1
cdef bint contains(Value item, Value container) except -1
cdef Value find_item(Value container, Value index) except 0
cdef Value find_other_item(Value container, Value index) except 0
cdef Value get_cell(Value container, Value row, Value column) except 0
cdef int set_item(Value item, Value container, Value index) except -1
cdef Value pack(bint as_list, Value a, Value b, Value c, Value d, Value e, Value f) except 0
cdef Value new_dict(Value a, Value b, Value c, Value d, Value e, Value f) except 0  # key, value...
cdef Value new_slice(Value start, Value stop, Value step) except 0
# A loop owns three slots: a range's next, stop and step, or else an iterator.
cdef int start_any_range(Value* loop, Value a, Value b, Value c) except -1
cdef int start_loop(Value* loop, Value iterable) except -1
cdef bint iterate_once(Value* loop, Value* item) except -1


cdef inline bint is_sequence(Value value) noexcept:
    return kind_of(value) == OBJECT and (is_tuple(pointer(value)) or is_list(pointer(value)))


cdef inline Value length_of(Value container) except 0:
    return small_int(Py_SIZE(pointer(container)) if is_sequence(container) else measure(container))


cdef inline Value get_item(Value container, Value index, bint unboxes) except 0:
    # The result lasts only until Python code runs, unless it is kept alive.
    cdef PyObject* sequence = pointer(container)
    if likely(kind_of(container) == OBJECT and kind_of(index) == INT):
        if is_tuple(sequence) and likely(<size_t>int_in(index) < <size_t>Py_SIZE(sequence)):
            return peek_if(unboxes, PyTuple_GET_ITEM(sequence, int_in(index)))
        if is_list(sequence) and likely(<size_t>int_in(index) < <size_t>Py_SIZE(sequence)):
            return peek_if(unboxes, PyList_GET_ITEM(sequence, int_in(index)))
    return find_item(container, index)


cdef inline bint is_tuple_of(Value value, Py_ssize_t length) noexcept:
    cdef PyObject* whole = pointer(value)
    return kind_of(value) == OBJECT and is_tuple(whole) and Py_SIZE(whole) == length


cdef inline Value tuple_item(Value value, Py_ssize_t index) noexcept:
    return peek_if(True, PyTuple_GET_ITEM(pointer(value), index))


cdef inline int start_range(Value* loop, Value a, Value b, Value c) except -1:
    if unlikely(c != 0 or not both(INT, a, b or a)):
        return start_any_range(loop, a, b, c)
    assign(loop, a if b else small_int(0))
    assign(loop + 1, b or a)
    assign(loop + 2, small_int(1))
    return 0


cdef inline bint next_in(Value* loop, Value* item, bint is_range) except -1:
    # False at the end.
    if not is_range or unlikely(kind_of(loop[0]) != INT):
        return iterate_once(loop, item)
    cdef int64_t current = loop[0], stop = loop[1], step = loop[2]  # the tags keep their order
    item[0], loop[0] = current, current + step - INT
    return current < stop if likely(step > 0) else current > stop
