# Takes apart the subject of a `match`, one level deep. Each gives a tuple with an item for each
# subpattern, or None if the subject does not fit; or zero, to leave an unusual case to Python.

from cimba._engine._values cimport Value

# `star` is the index of the starred subpattern, or -1. Its item is a list, if that is wanted.
cdef Value sequence_parts(Value subject, int count, int star, bint wants_rest) except? 0
cdef Value mapping_parts(Value subject, Value keys) except? 0
cdef Value instance_parts(Value subject, Value cls, int positional, Value keywords) except? 0
