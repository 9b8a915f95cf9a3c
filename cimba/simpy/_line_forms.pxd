# The packed forms of a long list. `_lines.pyx` chooses among them.

from ._record cimport Name, Packed


cdef enum Search:  # what a search gives in place of an index
    ABSENT = -1
    UNKNOWN = -2  # only `==` can tell
    REMOVED = -3


cdef enum Form:
    BACKLOG  # the head leaves without moving the rest
    ROLL  # any member does
    RANKING  # and a request finds its place in a SortedQueue
    HOLDERS  # a roll that knows its greatest key


cdef class Line(Packed):
    cdef object plain  # the list it stands for
    cdef Py_ssize_t size
    cdef bint is_indexed  # `search` needs no pass

    # Each gives DECLINED, false or UNKNOWN for what it cannot do exactly; the caller then
    # unpacks it.
    cdef object at(self, Py_ssize_t index)
    cdef object pop(self, Py_ssize_t index)
    cdef bint append(self, object member) except -1
    cdef Py_ssize_t search(self, object member) except -4  # may remove it at once
    cdef object greatest(self)  # the first member with the greatest key


cdef object DECLINED

cdef int pack(object owner, Name name, Form form) except -1  # if it can; RANKING needs it sorted
cdef Py_ssize_t index_by_identity(object members, Py_ssize_t start, object member) noexcept
