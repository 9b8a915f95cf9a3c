# The verb work().

from libc.stdint cimport int64_t

from cimba._core cimport Terms
from cimba._engine._holdings cimport Units


# `terms` may be None. `held` is None to leave it to the kind of entity.
cdef object start_work(
    Units units, duration, int64_t amount, on_interrupt, preempt, timeout, Terms terms, held
)
cdef object start_plain_work(Units units, double duration)  # of zero or more, with all the defaults
