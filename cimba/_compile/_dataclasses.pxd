# Making and ordering dataclasses in C, as `dataclass_methods.py` describes them.

cimport cython
from cpython.object cimport PyObject

from cimba._compile._frames cimport Linkage
from cimba._compile._sites cimport Site
from cimba._engine._values cimport Value


@cython.final
cdef class Initialiser:
    # A dataclass's `__init__`, for one shape of call. It owns all that it has.
    cdef tuple assignments
    cdef bint is_frozen
    cdef object defaults  # the function's, as they were; it holds only while they are the same
    cdef Site post_init  # or None

    cdef int run(self, Value* values) except -1  # the new object and the arguments, all kept alive


# None unless the function is such an `__init__`, and the arguments fit it.
cdef Initialiser initialiser_of(object cls, object function, Py_ssize_t count, tuple keywords)
cdef int divert_ordering(Linkage plain, object cls) except -1  # until no compiled trial is running
