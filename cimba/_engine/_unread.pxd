# Signals that nobody reads. A place is a (file, line) pair.
#
# A process's lapses are a dict, or None until it has had one. For each entity whose units it has
# lost or failed to get, unknowingly, they hold the Lapse of the first such signal.

cimport cython
from libc.stdint cimport int64_t


@cython.final
@cython.no_gc
cdef class Lapse:
    cdef tuple place
    cdef int64_t signal
    cdef bint is_loss
    # If it ended a hold that was over anyway, it does no harm until the clock moves on from this.
    cdef double harmless_at  # else NaN

    cdef object error(self, str process, object entity)


cdef Lapse new_lapse(tuple place, int64_t signal, bint is_loss, double harmless_at)

# Where a paused generator will discard what it is sent, or None. `if_returned` is the answer for
# the function that it would return that to.
cdef tuple discarded_in(object generator, tuple if_returned)
# For the call that Python is making, which times out at once: a tuple of the place that discards
# that, or None, or True if it is returned to a body. It is None if compiled code is to judge.
cdef tuple refusal_here()

# A `with` block is at `line` of compiled `code`; or that is None, and it is in Python's own frame.
cdef tuple block_at(object code, int line)  # `_blocks.block_at`
# These give the error of a block that its process is leaving, or None.
cdef object idle_block(tuple found, object entity, object body, object code)
cdef object lapsed_block(
    object entity, str process, dict lapses, double now, object stopped_body, object code, int line
)
cdef object lapsed_end(str process, dict lapses, double now)  # likewise, as it ends

cdef int add_lapse(dict lapses, object entity, Lapse lapse) except -1
cdef int forget_lapse(dict lapses, object entity) except -1
