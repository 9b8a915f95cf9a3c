# The parts of CPython's C API that Cython does not declare, or not in the form that we need.

from cpython.object cimport PyObject, PyTypeObject, Py_TYPE


cdef extern from "Python.h":
    ctypedef enum PySendResult:
        PYGEN_RETURN
        PYGEN_ERROR
        PYGEN_NEXT

    ctypedef struct PyFrameObject
    ctypedef void (*destructor)(PyObject*) noexcept

    ctypedef struct GeneratorType "PyTypeObject":
        destructor tp_finalize

    ctypedef struct PyMethodDef:
        const char* ml_name
        void* ml_meth
        int ml_flags
        const char* ml_doc

    GeneratorType PyGen_Type
    int METH_FASTCALL
    object PyCFunction_NewEx(PyMethodDef* definition, PyObject* self, object module_name)

    # These two leave an exception pending, for the caller to look at cheaply.
    PySendResult PyIter_Send(PyObject* iterator, PyObject* value, PyObject** result)
    PyObject* PyObject_CallMethodOneArg(object target, object name, object argument)

    object PyType_GenericAlloc(PyTypeObject* cls, Py_ssize_t items)
    bint PyGen_CheckExact(object)
    Py_ssize_t Py_REFCNT(PyObject*)
    PyFrameObject* PyEval_GetFrame()
    object PyFrame_GetCode "(PyObject*)PyFrame_GetCode"(PyFrameObject*)
    int PyFrame_GetLasti(PyFrameObject*)
    int Py_EnterRecursiveCall(const char* where) except -1
    void Py_LeaveRecursiveCall()


cdef inline int raise_pending() except -1:
    return -1


cdef inline object new_object(object cls):
    return PyType_GenericAlloc(<PyTypeObject*>cls, 0)


cdef inline int set_through(object descriptor, object target, object value) except -1:
    return Py_TYPE(descriptor).tp_descr_set(descriptor, target, value)
