# The parts of CPython's C API that Cython does not declare, or not in the form that we need.

from cpython.exc cimport PyErr_Fetch, PyErr_NormalizeException
from cpython.object cimport PyObject, PyTypeObject
from cpython.ref cimport Py_XDECREF

from cimba._engine._hints cimport likely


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

    ctypedef struct PyFloatObject:
        double ob_fval

    GeneratorType PyGen_Type
    int METH_FASTCALL
    int METH_KEYWORDS
    object PyObject_Vectorcall(object target, PyObject** arguments, size_t count, PyObject* names)
    object PyCFunction_NewEx(PyMethodDef* definition, PyObject* self, object module_name)

    # These two leave an exception pending, for the caller to look at cheaply.
    PySendResult PyIter_Send(PyObject* iterator, PyObject* value, PyObject** result)
    PyObject* PyObject_CallMethodOneArg(object target, object name, object argument)

    int PyException_SetTraceback(object error, object traceback) except -1
    object PyType_GenericAlloc(PyTypeObject* cls, Py_ssize_t items)
    void PyObject_GC_Track(void*)
    void PyObject_GC_UnTrack(void*)
    bint PyObject_GC_IsTracked(PyObject*)
    PyObject* Py_NewRef(object)
    bint PyGen_CheckExact(object)
    Py_ssize_t Py_REFCNT(PyObject*)
    PyFrameObject* PyEval_GetFrame()
    object PyFrame_GetCode "(PyObject*)PyFrame_GetCode"(PyFrameObject*)
    int PyFrame_GetLasti(PyFrameObject*)
    int Py_EnterRecursiveCall(const char* where) except -1
    void Py_LeaveRecursiveCall()
    # Cython's portable forms of PyUnstable_Long_IsCompact and PyUnstable_Long_CompactValue.
    bint is_compact "__Pyx_PyLong_IsCompact"(PyObject*) noexcept
    Py_ssize_t compact_value "__Pyx_PyLong_CompactValue"(PyObject*) noexcept


cdef extern from "structmember.h":
    ctypedef struct PyMemberDef:
        int type
        Py_ssize_t offset
        int flags

    ctypedef struct PyMemberDescrObject:
        PyMemberDef* d_member

    int T_OBJECT_EX


cdef inline int raise_pending() except -1:
    return -1


cdef inline object take_exception():
    # The pending one, with its traceback.
    cdef PyObject* kind
    cdef PyObject* value
    cdef PyObject* traceback
    PyErr_Fetch(&kind, &value, &traceback)
    PyErr_NormalizeException(&kind, &value, &traceback)
    exception = <object>value
    PyException_SetTraceback(exception, None if traceback == NULL else <object>traceback)
    Py_XDECREF(kind)
    Py_XDECREF(value)
    Py_XDECREF(traceback)
    return exception


cdef inline object recycled_float(PyObject** latest, double value):
    # Reuses the float that was last returned through `latest`, if nobody else has kept it, as
    # CPython's own arithmetic does. Most draws and clock readings are dropped at once.
    cdef PyObject* old = latest[0]
    if likely(old != NULL) and likely(Py_REFCNT(old) == 1):
        (<PyFloatObject*>old).ob_fval = value
    else:
        latest[0] = Py_NewRef(value)
        Py_XDECREF(old)
    return <object>latest[0]


cdef inline object new_object(object cls):
    return PyType_GenericAlloc(<PyTypeObject*>cls, 0)
