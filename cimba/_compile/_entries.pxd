# Where the scheduler and Python enter compiled code.

from cpython.object cimport PyObject

from cimba._engine._values cimport Value


cdef Value body_of(Value made) except 0  # what to spawn, given what a call gave
# A lambda or a nested function, given the end of an array of its cells. Its site has its code.
# C code that calls the function will run it compiled.
cdef Value new_function(PyObject* site, Value* end, Py_ssize_t cells) except 0
