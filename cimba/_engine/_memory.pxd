# The memory of samples and rows. Having the system clear fresh pages takes a fifth of a simple
# model's time, so a process keeps some large blocks for its next trials.

cimport cython


@cython.final
@cython.no_gc
cdef class Memory:
    cdef object block  # owns the bytes at `start`
    cdef char* start
    cdef size_t size
    cdef size_t touched  # no byte past these has been written, in this trial or an earlier one


# One with room for `wanted` bytes, and with the first `used` of `old`, which may be None.
cdef Memory enlarged(Memory old, size_t used, size_t wanted)
