# The verb work().

from cimba._core cimport Terms
from cimba._holdings cimport Units


# `terms` may be None. `held` is None to leave it to the kind of entity.
cdef object start_work(
    Units units, duration, amount, on_interrupt, preempt, timeout, Terms terms, held
)
