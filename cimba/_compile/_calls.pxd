# Calls from compiled code. Each is given the end of an array of `count` Values, and may change
# that array. The first is what to call, or the owner of a method. They may all be borrowed.

from cpython.object cimport PyObject

from cimba._compile._frames cimport Activation
from cimba._engine._values cimport Value

cdef Value call(PyObject* site, Value* end, Py_ssize_t count) except 0
cdef Value call_method(PyObject* site, Value* end, Py_ssize_t count) except 0
# Its last two Values are what follows `*`, and what follows `**`.
cdef Value call_spread(PyObject* site, Value* end, Py_ssize_t count) except 0
# For an owner that turns out not to be the engine's. Zeros among the arguments are skipped.
cdef Value call_instead(PyObject* site, Value owner, Value a, Value b, Value c, Value d) except 0
cdef Value fragment(Activation* frame, PyObject* site) except 0
