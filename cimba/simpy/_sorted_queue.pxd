# The queue of a priority resource, and the keys that order it.

cdef enum:
    LONG = 128  # in a shorter list, a pass costs less than any way to avoid it


cdef object key_of  # a request's `key`, for sorting

cdef bint is_stock_queue(object queue) except -1  # a SortedQueue with no subclass or patch
