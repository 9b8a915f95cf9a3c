# cython: binding=True
"""Turns endless recursion among compiled methods into RecursionError."""

from cpython.ref cimport PyObject

from ._capi cimport Py_EnterRecursiveCall, Py_LeaveRecursiveCall, PyCFunctionObject, type_of

ctypedef object (*Vectorcall)(object, PyObject**, size_t, PyObject*)

# Cython calls every function of one calling convention through one C function.
cdef object sample = lambda first, second: None
cdef Vectorcall uncounted_call = vectorcall_of(sample)[0]


cdef Vectorcall* vectorcall_of(object function) noexcept:
    return <Vectorcall*>(<char*><PyObject*>function + type_of(function).tp_vectorcall_offset)


cdef object counted_call(object function, PyObject** arguments, size_t count, PyObject* keywords):
    Py_EnterRecursiveCall("")
    try:
        return uncounted_call(function, arguments, count, keywords)
    finally:
        Py_LeaveRecursiveCall()


cdef int convention_of(object function) noexcept:
    return (<PyCFunctionObject*>function).m_ml.ml_flags


cdef int count_depth_in(object cls) except -1:
    for attribute in vars(cls).values():
        parts = [getattr(attribute, name, None) for name in ("fget", "fset", "__func__")]
        for function in [attribute, *parts]:
            if type(function) is type(sample) and convention_of(function) == convention_of(sample):
                vectorcall_of(function)[0] = counted_call
    return 0
