# Where CPython keeps the attributes of an ordinary instance: in an array of values, in the order of
# its class's shared keys, until something asks for its `__dict__`. There is no API for this, and
# without it a model made of the user's own classes is a third slower compiled than plain.
# On a Python whose layout is not known here, no class has one.

from cpython.object cimport PyObject
from cpython.version cimport PY_MINOR_VERSION
from libc.stdint cimport uint8_t, uint32_t, uintptr_t


cdef extern from "Python.h":
    ctypedef struct Flagged "PyTypeObject":
        unsigned long tp_flags

    ctypedef struct PyHeapTypeObject:
        void* ht_cached_keys

    unsigned long Py_TPFLAGS_MANAGED_DICT


cdef enum:
    INLINE_VALUES = 4  # Python 3.13's Py_TPFLAGS_INLINE_VALUES


cdef struct SharedKeys:  # the start of _dictkeysobject; a hash table and then the entries follow
    Py_ssize_t references
    uint8_t log2_size, log2_table_bytes, kind
    uint32_t version
    Py_ssize_t usable, count


cdef inline bint has_known_layout(PyObject* instance) noexcept:
    if not 11 <= PY_MINOR_VERSION <= 13 or sizeof(PyObject) != 16:  # nor if it is free-threaded
        return False
    return (<Flagged*>instance.ob_type).tp_flags & Py_TPFLAGS_MANAGED_DICT != 0


cdef inline PyObject* dict_of(PyObject* instance) noexcept:
    # NULL if it has none yet.
    cdef uintptr_t word = (<uintptr_t*>instance - 3)[0]
    return NULL if word & 1 else <PyObject*>word


cdef inline PyObject** values_of(PyObject* instance) noexcept:
    # NULL unless they are all that it has.
    cdef uintptr_t word = (<uintptr_t*>instance - 3)[0]
    if PY_MINOR_VERSION == 11:
        return (<PyObject***>instance - 4)[0]
    if PY_MINOR_VERSION == 12:
        return <PyObject**>(word + 1) if word & 1 else NULL
    if word or not (<Flagged*>instance.ob_type).tp_flags & INLINE_VALUES:
        return NULL
    cdef uint8_t* header = <uint8_t*>(instance + 1)  # capacity, size, embedded, valid
    return <PyObject**>(header + 8) if header[3] else NULL


cdef inline Py_ssize_t shared_index(PyObject* instance, PyObject* name) noexcept:
    # Its place among the values, or -1. The name is interned.
    cdef SharedKeys* keys = <SharedKeys*>(<PyHeapTypeObject*>instance.ob_type).ht_cached_keys
    if keys == NULL:
        return -1
    cdef PyObject** entries = <PyObject**>(<char*>(keys + 1) + (1 << keys.log2_table_bytes))
    cdef Py_ssize_t index
    for index in range(keys.count):
        if entries[2 * index] == name:
            return index
    return -1
