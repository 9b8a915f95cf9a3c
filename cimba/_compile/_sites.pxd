# Constants, variables and attributes, as compiled code reaches them.

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t

from cimba._values cimport OBJECT, Value, keep_alive, kind_of, peek, pointer


cdef extern from "Python.h":
    ctypedef struct TypeHeader "PyTypeObject":
        unsigned int tp_version_tag  # changes with the class, and is never reused; 0 if unknown

    TypeHeader* type_of "Py_TYPE"(PyObject*) noexcept


@cython.final
cdef class Site:
    # A place in compiled code that needs a Python object, with what it has learnt there.
    # Generated code passes it as a PyObject*, so that Cython counts no references.
    cdef Value value  # `subject` as a Value
    cdef int64_t version  # of the class that has a slot for it at `offset`; at first -1
    cdef Py_ssize_t offset  # or for a global, its last position in `context`
    cdef int64_t method_version  # of the class that has `method`; at first -1
    cdef object method
    cdef object code  # of the latest function that was called here
    cdef object callee  # the Routine for `code`, or None
    cdef object subject  # a constant, a name, or a fragment of Python
    cdef object context  # the globals, or a call's Linkage
    cdef tuple keywords  # they name a call's last arguments; or None


cdef Value unbound(PyObject* site, bint is_free) except 0
cdef Value get_global(PyObject* site) except 0
cdef int set_global(Value value, PyObject* site) except -1
cdef Value get_shared(PyObject* site, Value cell, bint is_free) except 0
cdef int set_shared(Value value, Value cell) except -1
cdef int share(Value* slot) except -1  # puts what the slot holds, if anything, in a new cell
cdef Value find_field(PyObject* site, Value owner) except 0
cdef int set_field(Value value, PyObject* site, Value owner) except -1
cdef PyObject* find_method(PyObject* site, Value owner) noexcept  # NULL unless the class decides


cdef inline Value constant(PyObject* site) noexcept:
    return (<Site>site).value


cdef inline Value local(PyObject* site, Value value) except 0:
    return value if value else unbound(site, False)


cdef inline PyObject** slot_of(PyObject* site, Value owner) noexcept:
    if kind_of(owner) == OBJECT and type_of(pointer(owner)).tp_version_tag == (<Site>site).version:
        return <PyObject**>(<char*>pointer(owner) + (<Site>site).offset)
    return NULL


cdef inline Value peek_field(PyObject* site, Value owner) except 0:
    # The result lasts only until Python code runs.
    cdef PyObject** slot = slot_of(site, owner)
    return peek(slot[0]) if slot != NULL and slot[0] != NULL else find_field(site, owner)


cdef inline Value get_field(PyObject* site, Value owner) except 0:
    return keep_alive(peek_field(site, owner))
