"""Looks at generators, and watches them being freed."""

from cpython.exc cimport PyErr_Occurred

from cimba._engine._cpython cimport Py_REFCNT, destructor

from types import GeneratorType, GetSetDescriptorType


cdef extern from "Python.h":
    ctypedef struct PyGetSetDef:
        object (*get)(object owner, void* closure)
        void* closure

    ctypedef struct PyGetSetDescrObject:
        PyGetSetDef* d_getset

    int Py_am_send
    void* PyType_GetSlot(void* cls, int slot)


send_to_generator = <Sender>PyType_GetSlot(&PyGen_Type, Py_am_send)


cdef PyGetSetDef* getter_of(str name) except NULL:
    descriptor = vars(GeneratorType)[name]
    if type(descriptor) is not GetSetDescriptorType:
        raise ImportError(f"cimba does not know where this Python keeps a generator's {name}")
    return (<PyGetSetDescrObject*><PyObject*>descriptor).d_getset


cdef PyGetSetDef* suspended = getter_of("gi_suspended")
cdef PyGetSetDef* frame = getter_of("gi_frame")


cdef bint is_suspended(object generator) except -1:
    return suspended.get(generator, suspended.closure) is True


cdef object frame_of(object generator):
    return frame.get(generator, frame.closure)


cdef bint has_ended(object generator) except -1:
    return frame_of(generator) is None


cdef destructor cpython_finalize = PyGen_Type.tp_finalize
cdef Watcher current_watcher = NULL


cdef void finalize(PyObject* generator) noexcept:
    # More references mean that the cycle collector is at work, on anybody's garbage.
    if Py_REFCNT(generator) == 1 and current_watcher != NULL and PyErr_Occurred() == NULL:
        current_watcher(generator)
    cpython_finalize(generator)


cdef void watch_generators(Watcher watcher) noexcept:
    global current_watcher
    current_watcher = watcher
    PyGen_Type.tp_finalize = cpython_finalize if watcher == NULL else finalize
