# Log lines from model code.

cimport cython
from libc.stdint cimport uint64_t


@cython.final
cdef class Settings:
    cdef public uint64_t flags  # those that are on


cdef bint is_on(object flags) except -1
