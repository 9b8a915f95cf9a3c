# cython: binding=True
"""Turns endless recursion among compiled methods into RecursionError."""

from cpython.ref cimport PyObject

from ._capi cimport Py_EnterRecursiveCall, Py_LeaveRecursiveCall, PyCFunctionObject, type_of

cdef extern from *:
    """
    #if defined(_WIN32) && PY_VERSION_HEX >= 0x030C0000 && PY_VERSION_HEX < 0x030E0000
    #define LEVELS_PER_CALL 3
    #else
    #define LEVELS_PER_CALL 1
    #endif
    """
    # Those Pythons allow 3,000 levels in a stack of 2 MB, and our frames are larger than that.
    int LEVELS_PER_CALL

ctypedef object (*Vectorcall)(object, PyObject**, size_t, PyObject*)

# Cython calls every function of one calling convention through one C function.
cdef object sample = lambda first, second: None
cdef Vectorcall uncounted_call = vectorcall_of(sample)[0]


cdef Vectorcall* vectorcall_of(object function) noexcept:
    return <Vectorcall*>(<char*><PyObject*>function + type_of(function).tp_vectorcall_offset)


cdef object counted_call(object function, PyObject** arguments, size_t count, PyObject* keywords):
    cdef int levels = 0
    try:
        while levels < LEVELS_PER_CALL:
            Py_EnterRecursiveCall("")
            levels += 1
        return uncounted_call(function, arguments, count, keywords)
    finally:
        for _ in range(levels):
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
