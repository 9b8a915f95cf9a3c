# What a handle, or its integer, names in the running trial. Anything else is refused.

from libc.stdint cimport int64_t

from cimba._core cimport Process, Tag


cdef Process find_process(object handle)
cdef int64_t entry_number(object handle, Tag tag, str what) except -1  # it may be spent
