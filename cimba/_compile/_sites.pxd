# Constants, variables and attributes, as compiled code reaches them.

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t

from cimba._values cimport OBJECT, Value, kind_of, peek, pointer


cdef extern from "Python.h":
    ctypedef struct TypeHeader "PyTypeObject":
        unsigned int tp_version_tag  # changes with the class, and is never reused; 0 if unknown

    TypeHeader* type_of "Py_TYPE"(PyObject*) noexcept


# Where a class keeps an attribute. Generated code has these as statics, which start zeroed.
cdef struct SlotCache:
    int64_t version  # the class's version tag plus one
    Py_ssize_t offset


@cython.final
cdef class Site:
    # A place in compiled code that needs a Python object, with what it has learnt there.
    # Generated code passes it as a PyObject*, so that Cython counts no references.
    cdef Value value  # `subject` as a Value
    cdef Py_ssize_t position  # a global's last one in `context`
    cdef int64_t method_version  # of the class that has `method`; at first -1
    cdef object method
    cdef object code  # of the latest function that was called here
    cdef object callee  # the Routine for `code`, or None
    cdef object subject  # a constant, a name, or a fragment of Python
    cdef object context  # the globals, or a call's Linkage
    cdef tuple keywords  # they name a call's last arguments; or None


cdef Value unbound(PyObject* site, bint is_free) except 0
# What these three give lasts only until Python code runs, unless it is kept alive.
cdef Value get_global(PyObject* site) except 0
cdef Value get_shared(PyObject* site, Value cell, bint is_free) except 0
cdef Value find_field(SlotCache* cache, PyObject* site, Value owner) except 0

cdef int set_global(Value value, PyObject* site) except -1
cdef int set_shared(Value value, Value cell) except -1
cdef int share(Value* slot) except -1  # puts what the slot holds, if anything, in a new cell
cdef int set_field(Value value, SlotCache* cache, PyObject* site, Value owner) except -1
cdef PyObject* find_method(PyObject* site, Value owner) noexcept  # NULL unless the class decides


cdef inline Value constant(PyObject* site) noexcept:
    return (<Site>site).value


cdef inline Value local(PyObject* site, Value value) except 0:
    return value if value else unbound(site, False)


cdef inline PyObject** slot_of(SlotCache* cache, Value owner) noexcept:
    if kind_of(owner) == OBJECT and type_of(pointer(owner)).tp_version_tag + 1LL == cache.version:
        return <PyObject**>(<char*>pointer(owner) + cache.offset)
    return NULL


cdef inline Value get_field(SlotCache* cache, PyObject* site, Value owner) except 0:
    cdef PyObject** slot = slot_of(cache, owner)
    return peek(slot[0]) if slot != NULL and slot[0] != NULL else find_field(cache, site, owner)
