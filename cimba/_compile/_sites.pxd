# Constants and variables, as compiled code reaches them.

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport uint64_t

from cimba._compile._attributes cimport Field
from cimba._compile._frames cimport Linkage
from cimba._engine._cpython cimport PyMethodDef
from cimba._engine._hints cimport likely
from cimba._engine._values cimport Value, peek, pointer, reference


cdef extern from *:
    """
    #if PY_VERSION_HEX < 0x030E0000
    _Py_COMP_DIAG_PUSH
    _Py_COMP_DIAG_IGNORE_DEPR_DECLS
    static inline uint64_t cimba_dict_version(PyObject* dict) {
        return ((PyDictObject*)dict)->ma_version_tag;
    }
    _Py_COMP_DIAG_POP
    #else
    #define cimba_dict_version(dict) 0
    #endif
    """
    # It changes with the dict's contents; 0 if this Python keeps none.
    uint64_t dict_version "cimba_dict_version"(PyObject*) noexcept
    PyObject* PyCell_GET(PyObject* cell) noexcept


@cython.final
cdef class Site:
    # A place in compiled code that needs a Python object, with what it has learnt there.
    # Generated code passes it as a PyObject*, so that Cython counts no references.
    cdef object subject  # a constant, a name, or a fragment of Python; `...` for a spread call
    cdef object namespace  # the globals
    cdef Value value  # `subject` as a Value; for a global, its value, borrowed
    cdef object number  # a global's, held so that it is never overwritten unseen
    cdef uint64_t version  # of `namespace` when it had that global; at first, one that no dict has
    cdef uint64_t builtins_version  # likewise, if the value is a built-in; else 0
    # For a call:
    cdef Linkage linkage
    cdef tuple keywords  # they name its last arguments; or None
    cdef Field method
    cdef PyMethodDef* definition  # of the method in C that was last called here
    cdef unsigned int owners_version  # that of its class, which has no dicts
    cdef unsigned int class_version  # of the class that was last called here
    cdef PyObject* initialiser  # borrowed from that: its `__init__`, or NULL
    cdef object stand_in  # an Initialiser that does what that would, or None
    cdef bint makes_tuples  # it is a named tuple, and the arguments are its items
    cdef Py_ssize_t credit  # for a typed loop: see `_typed.pxd`


cdef Value unbound(PyObject* site, bint is_free) except 0
# What these and the get_ functions give is borrowed.
cdef Value find_global(PyObject* site) except 0
cdef Value glance_global(PyObject* site) noexcept  # zero if there is none

cdef int set_global(Value value, PyObject* site) except -1
cdef int set_shared(Value value, Value cell) except -1
cdef int share(Value* slot) except -1  # puts what the slot holds, if anything, in a new cell


cdef inline Value constant(PyObject* site) noexcept:
    return (<Site>site).value


cdef inline Value constant_object(PyObject* site) noexcept:
    return reference(<PyObject*>(<Site>site).subject)


cdef inline Value local(PyObject* site, Value value) except 0:
    return value if likely(value != 0) else unbound(site, False)


cdef inline Value get_global(PyObject* site) except 0:
    if likely(dict_version(<PyObject*>(<Site>site).namespace) == (<Site>site).version):
        if likely((<Site>site).builtins_version == 0):
            return (<Site>site).value
    return find_global(site)


cdef inline Value glance_shared(Value cell) noexcept:
    cdef PyObject* value = PyCell_GET(pointer(cell))
    return peek(value) if likely(value != NULL) else 0


cdef inline Value get_shared(PyObject* site, Value cell, bint is_free) except 0:
    cdef Value value = glance_shared(cell)
    return value if likely(value != 0) else unbound(site, is_free)
