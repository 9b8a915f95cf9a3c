# Values to Python objects and back, for code that counts its own references.

from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint32_t

from cimba._engine._cpython cimport Py_NewRef, Py_REFCNT, PyFloatObject
from cimba._engine._hints cimport likely, unlikely
from cimba._engine._values cimport (
    FLOAT, IN_DOUBLE, INT, OBJECT, Value, as_value, box_number, compact_value, decref, float_in,
    grow_parking, incref, int_in, is_compact, is_exact_float, is_exact_int, keep_alive, kind_of,
    parking, peek, pointer, reference, unbind,
)


cdef extern from "Python.h":
    ctypedef struct Class "PyTypeObject":
        unsigned int tp_version_tag  # changes with the class, and is never reused; 0 if unknown
        unsigned long tp_flags
        Py_ssize_t tp_dictoffset
        PyObject* tp_dict
        void* tp_call
        void* tp_descr_get
        void* tp_descr_set
        void* tp_getattro
        void* tp_setattro
        void* tp_iter
        void* tp_richcompare
        void* tp_vectorcall
        Py_ssize_t (*tp_hash)(PyObject*) noexcept
        PyObject* (*tp_iternext)(PyObject*) noexcept
        PyObject* (*tp_new)(Class*, PyObject*, PyObject*) noexcept

    Class* class_of "Py_TYPE"(PyObject*) noexcept
    PyObject* class_attribute "_PyType_Lookup"(Class* cls, object name) noexcept
    bint is_function "PyFunction_Check"(PyObject*) noexcept
    bint is_class "PyType_Check"(PyObject*) noexcept
    bint is_tuple "PyTuple_CheckExact"(PyObject*) noexcept
    bint is_list "PyList_CheckExact"(PyObject*) noexcept
    bint is_dict "PyDict_CheckExact"(PyObject*) noexcept
    bint is_text "PyUnicode_CheckExact"(PyObject*) noexcept
    bint is_interned "PyUnicode_CHECK_INTERNED"(PyObject*) noexcept
    Py_ssize_t Py_SIZE(PyObject*) noexcept
    PyObject** items_of "PySequence_Fast_ITEMS"(PyObject*) noexcept
    PyObject* new_float "PyFloat_FromDouble"(double) except NULL
    PyObject* new_int "PyLong_FromLongLong"(long long) except NULL
    uint32_t* digits_of "__Pyx_PyLong_Digits"(PyObject*) noexcept
    int64_t PyLong_MASK  # the largest digit
    PyObject* Py_True
    PyObject* Py_False
    PyObject* Py_None
    void xdecref "Py_XDECREF"(PyObject*) noexcept


cdef inline PyObject* new_reference(Value value) except NULL:
    if likely(kind_of(value) == OBJECT):
        incref(pointer(value))
        return pointer(value)
    if kind_of(value) == FLOAT:
        return new_float(float_in(value))
    return new_int(int_in(value)) if kind_of(value) == INT else Py_NewRef(box_number(value))


cdef inline Value adopt(PyObject* owned) except 0:
    # Parks the result of a call of the C API, which is NULL if that raised.
    if unlikely(owned == NULL):
        return 0
    cdef Value value = peek(owned)
    if kind_of(value) != OBJECT or owned == Py_None or owned == Py_True or owned == Py_False:
        decref(owned)
        return value
    if unlikely(parking.size == parking.allocated):
        grow_parking()
    parking.objects[parking.size] = owned
    parking.size += 1
    return value


cdef inline bint overwrite(PyObject* old, Value new, double* beside) noexcept:
    # Puts a number into the object that it replaces, if nobody else can see that.
    if Py_REFCNT(old) != 1:
        return False
    if new == IN_DOUBLE and is_exact_float(old):
        (<PyFloatObject*>old).ob_fval = beside[0]
        return True
    if kind_of(new) == INT and 256 < int_in(new) <= PyLong_MASK:  # Python shares smaller ones
        if is_exact_int(old) and is_compact(old) and compact_value(old) > 0:
            digits_of(old)[0] = int_in(new)
            return True
    return False


cdef inline int replace(PyObject** place, Value new, double* beside) except -1:
    # `place` owns what it holds, if anything.
    cdef PyObject* old = place[0]
    if old == NULL or not overwrite(old, new, beside):
        if new == IN_DOUBLE:
            place[0] = new_float(beside[0])
        else:
            place[0] = new_reference(as_value(new, beside))
        xdecref(old)
    return 0


cdef inline Value take(Value* slot) except 0:
    # Moves what it holds to the parking.
    cdef Value value = keep_alive(slot[0])
    unbind(slot)
    return value


cdef inline Value* push(Value* place, Value value) except NULL:
    # Fills an array within an expression. It never raises, but Cython then keeps it in order.
    place[0] = value
    return place + 1


cdef inline Value boolean(bint flag) noexcept:
    return reference(Py_True if flag else Py_False)
