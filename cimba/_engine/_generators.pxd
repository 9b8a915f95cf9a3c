# CPython's generators, without the lookups that its API makes for each call.

from cpython.object cimport PyObject

from cimba._engine._cpython cimport PyGen_Type, PyIter_Send, PySendResult
from cimba._engine._hints cimport likely

ctypedef PySendResult (*Sender)(PyObject* generator, PyObject* value, PyObject** result) noexcept
ctypedef void (*Watcher)(PyObject* generator) noexcept

cdef Sender send_to_generator

cdef bint is_suspended(object generator) except -1
cdef object frame_of(object generator)  # None once it has ended
cdef bint has_ended(object generator) except -1
# `watcher` is shown each generator whose last reference goes, until this is called with NULL.
cdef void watch_generators(Watcher watcher) noexcept


cdef inline PySendResult send_to(PyObject* body, PyObject* value, PyObject** result) noexcept:
    if likely(<void*>body.ob_type == <void*>&PyGen_Type):
        return send_to_generator(body, value, result)
    return PyIter_Send(body, value, result)
