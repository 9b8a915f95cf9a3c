# Cython's entry to a `def` counts a reference to each argument and each default, which costs more
# than most verbs do. A shortcut stands in front of that entry. It serves the commonest forms of a
# call with borrowed arguments, and passes any other form on. The `def` keeps the signature, the
# docstring and the errors about arguments.

from cpython.object cimport PyObject

from cimba._engine._cpython cimport METH_FASTCALL, METH_KEYWORDS, PyMethodDef
from cimba._engine._hints cimport likely
from cimba._engine._values cimport is_exact_float


cdef extern from "Python.h":
    ctypedef struct PyCFunctionObject:
        PyMethodDef* m_ml

    ctypedef struct PyMethodDescrObject:
        PyMethodDef* d_method

    bint PyCFunction_Check(object)
    Py_ssize_t count_of_names "PyTuple_GET_SIZE"(PyObject*)
    PyObject* name_at "PyTuple_GET_ITEM"(PyObject*, Py_ssize_t)


# `given` has `count` arguments by position, and then one for each of `names`, a tuple or NULL.
ctypedef object (*Call)(PyObject* owner, PyObject** given, Py_ssize_t count, PyObject* names)


cdef inline Call add_shortcut(object function, Call shortcut) except NULL:
    # `function` is a `def` of the calling module, or of one of its classes. Returns its own entry.
    cdef PyMethodDef* definition
    if PyCFunction_Check(function):
        definition = (<PyCFunctionObject*><PyObject*>function).m_ml
    else:
        definition = (<PyMethodDescrObject*><PyObject*>function).d_method
    cdef Call own_entry = <Call>definition.ml_meth
    if definition.ml_flags == METH_FASTCALL | METH_KEYWORDS:
        definition.ml_meth = <void*>shortcut
    return own_entry


cdef inline bint is_one_float(PyObject** given, Py_ssize_t count, PyObject* names) noexcept:
    return likely(count == 1) and likely(names == NULL) and likely(is_exact_float(given[0]))


cdef inline PyObject* sole_keyword(
    PyObject** given, Py_ssize_t count, PyObject* names, PyObject* name, PyObject* default
) noexcept:
    # The value of the keyword `name`, or `default` if the call has none. NULL if it has another.
    if likely(names == NULL):
        return default
    return given[count] if count_of_names(names) == 1 and name_at(names, 0) == name else NULL


cdef inline PyObject* timeout_in(PyObject** given, Py_ssize_t count, PyObject* names) noexcept:
    return sole_keyword(given, count, names, <PyObject*>"timeout", <PyObject*>None)
