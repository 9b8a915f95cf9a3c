# What `min`, `max`, `sum` and `round` give for plain numbers, with no call of Python.

from cpython.object cimport PyObject

from cimba._engine._values cimport Value

# Zero, having done nothing, for any other function, or for arguments that need Python.
cdef Value built_in_result(PyObject* function, Value* arguments, Py_ssize_t count) except? 0
