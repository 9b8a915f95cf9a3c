# Items, displays and loops, on Values.

from cpython.object cimport PyObject
from libc.stdint cimport int64_t

from cimba._compile._objects cimport Py_SIZE, is_list, is_tuple, items_of
from cimba._compile._operators cimport both
from cimba._engine._hints cimport likely, unlikely
from cimba._engine._values cimport (
    INT, OBJECT, Value, assign, int_in, kind_of, peek, peek_if, pointer, small_int,
)


cdef extern from "Python.h":
    PyObject* PyTuple_GET_ITEM(PyObject*, Py_ssize_t) noexcept


cdef Py_ssize_t measure(Value container) except -1
cdef bint contains(Value item, Value container) except -1
cdef Value find_item(Value container, Value index) except 0  # borrowed
cdef Value get_cell(Value container, Value row, Value column) except 0
cdef int set_item(Value new, double beside, Value container, Value index) except -1
# These are given the end of an array of `count` Values, which are not borrowed.
cdef Value new_tuple(Value* end, Py_ssize_t count) except 0
cdef Value new_list(Value* end, Py_ssize_t count) except 0
cdef Value new_set(Value* end, Py_ssize_t count) except 0
cdef Value new_dict(Value* end, Py_ssize_t count) except 0  # key, value, key, ...
cdef Value new_text(Value* end, Py_ssize_t count) except 0
cdef Value joined_list(Value made, Value more) except 0  # these two add to `made`, as * and ** do
cdef Value joined_dict(Value made, Value more) except 0
cdef Value as_tuple(Value made) except 0
cdef Value fill_tuple(PyObject* owned, Value* items) except 0
cdef Value text_of(Value value) except 0
cdef bint is_instance(Value value, Value classes) except -1
cdef Value new_slice(Value start, Value stop, Value step) except 0
cdef Value formatted(Value value, int conversion, Value specification) except 0
cdef Value other_tuple_of(Value value, Py_ssize_t length) except? 0
# A loop owns three slots: a range's next, stop and step; a list or a tuple, and the next index;
# or an iterator, and zero.
cdef int start_any_range(Value* loop, Value a, Value b, Value c) except -1
cdef int start_loop(Value* loop, Value iterable) except -1
cdef bint iterate_once(Value* loop, Value* item) except -1
# One through a dict's items or values owns five: the dict, zero, its place, and how many entries
# it has left and had at first. For any other owner it is an ordinary loop, whose key is zero.
cdef bint start_entries(Value* loop, Value owner) noexcept  # False unless it is a plain dict
cdef bint next_entry(Value* loop, Value* key, Value* value) except -1


cdef inline bint is_sequence(Value value) noexcept:
    return kind_of(value) == OBJECT and (is_tuple(pointer(value)) or is_list(pointer(value)))


cdef inline Value length_of(Value container) except 0:
    return small_int(Py_SIZE(pointer(container)) if is_sequence(container) else measure(container))


cdef inline Value get_item(Value container, Value index, bint unboxes) except 0:
    # The result is borrowed.
    cdef PyObject* sequence = pointer(container)
    if likely(kind_of(index) == INT and is_sequence(container)):
        if likely(<size_t>int_in(index) < <size_t>Py_SIZE(sequence)):
            return peek_if(unboxes, items_of(sequence)[int_in(index)])
    return find_item(container, index)


cdef inline int put_item(Value new, double* beside, Value container, Value index) except -1:
    return set_item(new, beside[0], container, index)


cdef inline Value tuple_of(Value value, Py_ssize_t length) except? 0:
    # Its items in a tuple, if it is a plain sequence of that length; else zero.
    cdef PyObject* whole = pointer(value)
    if likely(kind_of(value) == OBJECT and is_tuple(whole) and Py_SIZE(whole) == length):
        return value
    return other_tuple_of(value, length)


cdef inline Value tuple_item(Value value, Py_ssize_t index) noexcept:
    return peek(PyTuple_GET_ITEM(pointer(value), index))


cdef inline int start_range(Value* loop, Value a, Value b, Value c) except -1:
    if unlikely(c != 0 or not both(INT, a, b or a)):
        return start_any_range(loop, a, b, c)
    assign(loop, a if b else small_int(0))
    assign(loop + 1, b or a)
    assign(loop + 2, small_int(1))
    return 0


cdef inline bint next_in(Value* loop, Value* item, bint is_range) except -1:
    # False at the end. The item is borrowed.
    if not is_range and loop[1]:
        if int_in(loop[1]) >= Py_SIZE(pointer(loop[0])):
            return False
        item[0] = peek(items_of(pointer(loop[0]))[int_in(loop[1])])
        loop[1] += small_int(1) - INT
        return True
    if not is_range or unlikely(kind_of(loop[0]) != INT):
        return iterate_once(loop, item)
    cdef int64_t current = loop[0], stop = loop[1], step = loop[2]  # the tags keep their order
    item[0], loop[0] = current, current + step - INT
    return current < stop if likely(step > 0) else current > stop
