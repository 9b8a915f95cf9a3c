# Finds by value, in a long store or line, what a search would have to compare one by one.

cimport cython

from cimba._core cimport Line, Request


@cython.final
cdef class Index:
    # For each key, a heap of tuples that sort as their owner's members do. Nobody tells it of a
    # removal, so its owner checks each tuple that it gives, and makes a new index when it is spent.
    cdef dict heaps
    cdef Py_ssize_t room  # how many more it may be given before it is spent
    cdef bint is_partial  # it was given something that has no key, so it proves nothing absent

    cdef bint add(self, object value, tuple entry) except -1  # False if it is now spent
    cdef tuple first(self, object key)  # or None
    cdef int drop_first(self, object key) except -1


@cython.final
cdef class Wishes:
    # Those in a line who wait for particular items, as (sort key, rank, request, item) tuples.
    # It is void once a request moves in the line.
    cdef Line* line  # in its owner
    cdef Index index
    cdef list hopeful  # a heap that has the first wish for each item that may be in stock
    cdef dict current  # by item, its one tuple in `hopeful` that still counts

    cdef bint add(self, Request request) except -1  # False if it is now spent
    cdef tuple first_for(self, object item)
    cdef int offer(self, object item) except -1  # it may be in stock
    cdef Request first_hopeful(self)  # or None
    cdef int disappoint(self) except -1  # that one's item is not in stock


cdef Index new_index(Py_ssize_t members)
cdef Wishes wishes_in(Line* line)
# Whether a dict finds just what `==` does, with no user's code to run or to change its mind.
cdef bint is_key(object value) except -1
