# The lists of a resource (its queues, `items` and `users`), and an event's listed callbacks.
#
# They are real lists, or whatever a subclass put in their place. Any Python code may replace one,
# so these functions take the owner and a field's name.

from cpython.list cimport PyList_GET_SIZE
from cpython.ref cimport Py_DECREF, PyObject
from libc.string cimport memmove

from cimba._engine._hints cimport likely
from ._capi cimport Py_SET_SIZE, PyListObject, keep
from ._record cimport Name, is_known_slot, load, slot_at
from ._sorted_queue cimport LONG


cdef int remove_member(object owner, Name name, object member, bint required) except -1


# The rest handle the usual case, a short list, in place. A list frees its storage whenever it
# empties, which a resource's lists do at nearly every request.

cdef inline PyListObject* usual_list(object owner, Name name) noexcept:
    cdef PyObject* line = slot_at(owner, name)[0] if is_known_slot(owner, name) else NULL
    return <PyListObject*>line if likely(line != NULL and type(<object>line) is list) else NULL


cdef inline Py_ssize_t length_of(object owner, Name name) except -1:
    cdef PyListObject* line = usual_list(owner, name)
    return PyList_GET_SIZE(<object>line) if line != NULL else len(load(owner, name))


cdef inline object member_at(object owner, Name name, Py_ssize_t index):
    cdef PyListObject* line = usual_list(owner, name)
    if line != NULL and index < PyList_GET_SIZE(<object>line):
        return <object>line.ob_item[index]
    return load(owner, name)[<object>index]  # which is checked, whatever the directives


cdef inline int append_member(object owner, Name name, object member) except -1:
    cdef PyListObject* line = usual_list(owner, name)
    if line == NULL or PyList_GET_SIZE(<object>line) >= line.allocated:
        load(owner, name).append(member)
        return 0
    line.ob_item[PyList_GET_SIZE(<object>line)] = keep(member)
    Py_SET_SIZE(<PyObject*>line, PyList_GET_SIZE(<object>line) + 1)
    return 0


cdef inline object pop_member(object owner, Name name, Py_ssize_t index):
    cdef PyListObject* line = usual_list(owner, name)
    cdef Py_ssize_t size = PyList_GET_SIZE(<object>line) if line != NULL else 0
    if not index < size < LONG:
        return load(owner, name).pop(index)
    member = <object>line.ob_item[index]
    Py_DECREF(member)
    if index + 1 < size:
        memmove(line.ob_item + index, line.ob_item + index + 1, (size - index - 1) * sizeof(void*))
    Py_SET_SIZE(<PyObject*>line, size - 1)
    return member
