# The lists of a resource: its queues, `items` and `users`.
#
# They are real lists, or whatever a subclass put in their place. But a long one that only its
# resource refers to is packed as a Line, in which the head leaves and a request finds its place
# without moving the rest. Any use of the attribute from Python unpacks it, so these functions
# take the resource and a field's name, and nothing keeps a line while other code runs.

from cpython.list cimport PyList_GET_SIZE
from cpython.ref cimport Py_DECREF, PyObject
from libc.string cimport memmove

from .._capi cimport Py_SET_SIZE, PyListObject, keep, likely
from .._record cimport Name, Packed, Record, is_known_slot, slot_at


cdef enum:
    LONG = 128  # below this, moving every member costs less than packing


cdef class Line(Packed):
    cdef object plain  # the list it stands for
    cdef Py_ssize_t size

    # Each returns DECLINED or false for what it cannot do exactly; the caller then unpacks it.
    cdef object at(self, Py_ssize_t index)
    cdef object pop(self, Py_ssize_t index)
    cdef bint append(self, object member) except -1


cdef object key_of  # a request's `key`, for sorting

cdef Py_ssize_t any_length(object resource, Name name) except -1
cdef object any_member_at(object resource, Name name, Py_ssize_t index)
cdef int any_append(object resource, Name name, object member) except -1
cdef object any_pop(object resource, Name name, Py_ssize_t index)
cdef int remove_member(object resource, Name name, object member, bint required) except -1
cdef object plain_line(object resource, Name name)


# The rest handle the usual case, a short list, in place. A list frees its storage whenever it
# empties, which a resource's lists do at nearly every request.

cdef inline PyListObject* usual_list(object resource, Name name) noexcept:
    cdef PyObject* line = slot_at(resource, name)[0] if is_known_slot(resource, name) else NULL
    return <PyListObject*>line if likely(line != NULL and type(<object>line) is list) else NULL


cdef inline Py_ssize_t length_of(object resource, Name name) except -1:
    cdef PyListObject* line = usual_list(resource, name)
    return PyList_GET_SIZE(<object>line) if line != NULL else any_length(resource, name)


cdef inline object member_at(object resource, Name name, Py_ssize_t index):
    cdef PyListObject* line = usual_list(resource, name)
    if line != NULL and index < PyList_GET_SIZE(<object>line):
        return <object>line.ob_item[index]
    return any_member_at(resource, name, index)


cdef inline int append_member(object resource, Name name, object member) except -1:
    cdef PyListObject* line = usual_list(resource, name)
    if line == NULL or PyList_GET_SIZE(<object>line) >= line.allocated:
        return any_append(resource, name, member)
    line.ob_item[PyList_GET_SIZE(<object>line)] = keep(member)
    Py_SET_SIZE(<PyObject*>line, PyList_GET_SIZE(<object>line) + 1)
    return 0


cdef inline object pop_member(object resource, Name name, Py_ssize_t index):
    cdef PyListObject* line = usual_list(resource, name)
    cdef Py_ssize_t size = PyList_GET_SIZE(<object>line) if line != NULL else 0
    if not index < size < LONG:
        return any_pop(resource, name, index)
    member = <object>line.ob_item[index]
    Py_DECREF(member)
    if index + 1 < size:
        memmove(line.ob_item + index, line.ob_item + index + 1, (size - index - 1) * sizeof(void*))
    Py_SET_SIZE(<PyObject*>line, size - 1)
    return member
