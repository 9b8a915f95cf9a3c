# The lists of a resource: its queues, `items` and `users`.
#
# They are real lists, or whatever a subclass put in their place. But a long one that only its
# resource refers to is packed as a Line, in which the head leaves and a request finds its place
# without moving the rest. Any use of the attribute from Python unpacks it, so these functions
# take the resource and a field's name, and nothing keeps a line while other code runs.

from cpython.list cimport PyList_GET_SIZE

from .._record cimport Name, Packed, Record, load


cdef class Line(Packed):
    cdef object plain  # the list it stands for
    cdef Py_ssize_t size

    # Each returns DECLINED or false for what it cannot do exactly; the caller then unpacks it.
    cdef object at(self, Py_ssize_t index)
    cdef object pop(self, Py_ssize_t index)
    cdef bint append(self, object member) except -1


cdef object key_of  # a request's `key`, for sorting

cdef object member_at(object resource, Name name, Py_ssize_t index)
cdef int append_member(object resource, Name name, object member) except -1
cdef object pop_member(object resource, Name name, Py_ssize_t index)
cdef int remove_member(object resource, Name name, object member, bint required) except -1
cdef object plain_line(object resource, Name name)


cdef inline Py_ssize_t length_of(object resource, Name name) except -1:
    line = load(resource, name)
    if type(line) is list:
        return PyList_GET_SIZE(line)
    return (<Line>line).size if isinstance(line, Line) else len(line)
