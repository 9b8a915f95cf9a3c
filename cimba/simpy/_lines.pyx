# cython: binding=True, boundscheck=True, wraparound=True
"""Taking a member out of a list. See `_lines.pxd`."""

from ._capi cimport PyBaseObject_Type, PySequence_Fast_ITEMS, type_of
from ._sorted_queue cimport is_stock_queue

cdef enum:  # what a search gives in place of an index
    ABSENT = -1
    UNKNOWN = -2  # only `==` can tell


cdef int remove_member(object owner, Name name, object member, bint required) except -1:
    # Removes the first equal member. Its absence is a ValueError if it is `required`.
    cdef Py_ssize_t index = UNKNOWN
    line = load(owner, name)
    if type(line) is list or is_stock_queue(line):
        index = index_by_identity(line, member)
    if index >= 0:
        pop_member(owner, name, index)
    elif required or index == UNKNOWN:
        try:
            line.remove(member)
        except ValueError:
            if required:
                raise
    return 0


cdef inline bint has_identity(object member) noexcept:
    return type_of(member).tp_richcompare == PyBaseObject_Type.tp_richcompare


cdef Py_ssize_t index_by_identity(object members, object member) noexcept:
    # It does not call __eq__, which could do anything.
    cdef Py_ssize_t i
    cdef PyObject** items = PySequence_Fast_ITEMS(members)
    cdef bint is_plain = has_identity(member)
    for i in range(PyList_GET_SIZE(members)):
        if items[i] == <PyObject*>member:
            return i
        if not (is_plain and has_identity(<object>items[i])):
            return UNKNOWN
    return ABSENT
