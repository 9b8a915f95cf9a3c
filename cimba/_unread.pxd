# Signals that nobody reads. A place is a (file, line) pair.
#
# A process's lapses are a dict, or None if it has none. For each entity whose units it has lost or
# failed to get, unknowingly, they hold the (place, signal, is_loss) of the first such signal.

from libc.stdint cimport int64_t


# Where a paused generator will discard what it is sent, or None. `if_returned` is the answer for
# the function that it would return that to.
cdef tuple discarded_in(object generator, tuple if_returned)
cdef tuple refusal_here()  # `_fates.after_refusal` of the call that Python is making
cdef tuple block_at(object code, int line)  # `_blocks.lacking_acquire`; None for Python's own frame

cdef dict with_lapse(dict lapses, tuple entities, tuple place, int64_t signal, bint is_loss)
cdef dict without_lapse(dict lapses, object entity)
