# Where the scheduler and Python enter compiled code.

from cimba._engine._values cimport Value


cdef Value body_of(Value made) except 0  # what to spawn, given what a call gave
