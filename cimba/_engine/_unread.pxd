# Signals that nobody reads. A place is a (file, line) pair.
#
# A process's lapses are a dict, or None until it has had one. For each entity whose units it has
# lost or failed to get, unknowingly, they hold the (place, signal, is_loss, harmless_at) of the
# first such signal. If it ended a hold that was over anyway, it does no harm until the clock moves
# on from `harmless_at`. Otherwise that is NaN.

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

cdef int add_lapse(dict lapses, object entity, tuple lapse) except -1
cdef int forget_lapse(dict lapses, object entity) except -1
