# The parts of CPython's API that Cython's own declarations lack. A function that returns
# PyObject* here leaves its exception pending, so no frame of ours joins the traceback.

from cpython.ref cimport PyObject


cdef extern from "Python.h":
    ctypedef int (*visitproc)(PyObject*, void*) noexcept

    ctypedef struct PyMethodDef:
        int ml_flags

    ctypedef struct PyCFunctionObject:  # how Cython's functions start, too
        PyMethodDef* m_ml

    ctypedef struct PyListObject:
        PyObject** ob_item
        Py_ssize_t allocated

    ctypedef struct PyGetSetDef:
        const char* name
        void* get
        void* set

    ctypedef struct Type "PyTypeObject":
        const char* tp_name
        Py_ssize_t tp_basicsize
        Py_ssize_t tp_dictoffset
        Py_ssize_t tp_weaklistoffset
        Py_ssize_t tp_vectorcall_offset
        unsigned long tp_flags
        unsigned int tp_version_tag
        PyObject* tp_dict
        PyObject* tp_mro
        PyGetSetDef* tp_getset
        object (*tp_alloc)(Type*, Py_ssize_t)
        object (*tp_call)(object, object, PyObject*)
        void (*tp_dealloc)(PyObject*) noexcept
        void (*tp_free)(void*) noexcept
        int (*tp_traverse)(PyObject*, visitproc, void*) noexcept
        int (*tp_clear)(PyObject*) noexcept
        void* tp_new
        void* tp_finalize
        void* tp_hash
        void* tp_richcompare
        void* tp_descr_get
        void* tp_descr_set
        void* tp_vectorcall

    enum:
        Py_TPFLAGS_BASETYPE
        Py_TPFLAGS_DEFAULT
        Py_TPFLAGS_HAVE_GC
        Py_TPFLAGS_HAVE_VECTORCALL
        Py_TPFLAGS_HEAPTYPE
        Py_TPFLAGS_IMMUTABLETYPE
        Py_TPFLAGS_IS_ABSTRACT
        Py_TPFLAGS_METHOD_DESCRIPTOR
        PYGEN_NEXT

    Type PyBaseObject_Type
    Type PyType_Type

    Type* type_of "Py_TYPE"(object)
    Py_ssize_t Py_REFCNT(PyObject*)
    void Py_SET_REFCNT(PyObject*, Py_ssize_t)
    void Py_SET_TYPE(PyObject*, Type*)
    PyObject* keep "Py_NewRef"(object)
    void Py_CLEAR(PyObject*)
    void Py_XSETREF(PyObject*, PyObject*)
    int PyType_Ready(Type*) except -1
    bint PyType_IsSubtype(Type*, Type*)
    PyObject* type_lookup "_PyType_Lookup"(Type*, PyObject*)  # borrowed; assigns the version tag
    void PyObject_GC_UnTrack(void*)
    void PyObject_ClearWeakRefs(PyObject*)
    object PyObject_GenericGetDict(object, void*)
    int PyObject_GenericSetDict(object, PyObject*, void*) except -1
    Py_ssize_t PyDict_GET_SIZE(PyObject*)
    PyObject* PyDict_GetItem(PyObject*, PyObject*)
    object PyMethod_New(object, object)
    Py_ssize_t PyVectorcall_NARGS(size_t)
    object PyObject_Vectorcall(object, PyObject**, size_t, PyObject*)
    int Py_EnterRecursiveCall "-!!Py_EnterRecursiveCall"(const char*) except -1  # any nonzero
    void Py_LeaveRecursiveCall()
    bint PyGen_CheckExact(object)
    int PyIter_Send(object, object, PyObject**)
    PyObject* PyObject_CallMethodOneArg(object, object, object)
    PyObject** PySequence_Fast_ITEMS(object)
    void PyObject_GC_Track(void*)
    void Py_SET_SIZE(PyObject*, Py_ssize_t)
