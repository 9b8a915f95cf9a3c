# All that compiled code knows of CPython's private layouts: an ordinary instance keeps its
# attributes in an array of values, in the order of its class's shared keys, until something asks
# for its `__dict__`. The interpreter reads them there, and the public API takes six times as long.
#
# `_attributes` tries these on an object of its own when it is imported, and uses none of them
# unless they pass. Nothing here owns anything.

from cpython.object cimport PyObject
from cpython.version cimport PY_MINOR_VERSION
from libc.stdint cimport uint8_t, uint32_t, uintptr_t


cdef extern from "Python.h":
    ctypedef struct Sized "PyTypeObject":
        unsigned long tp_flags
        Py_ssize_t tp_basicsize

    ctypedef struct PyDictObject:
        void* ma_keys

    ctypedef struct PyHeapTypeObject:
        void* ht_cached_keys

    unsigned long Py_TPFLAGS_MANAGED_DICT


cdef enum:
    INLINE_VALUES = 4  # Python 3.13's Py_TPFLAGS_INLINE_VALUES
    OWN_STRINGS = 1  # DICT_KEYS_UNICODE: the keys are strings, and are not shared
    CAPACITY = 0  # from Python 3.13 on, these bytes go before the values
    SIZE = 1
    IS_VALID = 3


cdef struct SharedKeys:  # the start of _dictkeysobject; a hash table and then the entries follow
    Py_ssize_t references
    uint8_t log2_size, log2_table_bytes, kind
    uint32_t version
    Py_ssize_t usable, count


cdef inline bint is_known_python() noexcept:
    return 11 <= PY_MINOR_VERSION <= 15 and sizeof(PyObject) == 16  # and not free-threaded


cdef inline bint has_managed_dict(PyObject* instance) noexcept:
    return (<Sized*>instance.ob_type).tp_flags & Py_TPFLAGS_MANAGED_DICT != 0


cdef inline bint may_have_values(PyObject* instance) noexcept:
    # For one with a managed dict. The answer is the same for its whole class.
    if PY_MINOR_VERSION >= 13 and not (<Sized*>instance.ob_type).tp_flags & INLINE_VALUES:
        return False
    return keys_of(instance) != NULL


cdef inline bint has_unusual_values(PyObject* instance) noexcept:
    # They come after its slots, where values_of does not look.
    cdef Sized* cls = <Sized*>instance.ob_type
    return PY_MINOR_VERSION >= 13 and may_have_values(instance) and cls.tp_basicsize != 16


cdef inline PyObject* managed_dict(PyObject* instance) noexcept:
    # NULL if it has none yet.
    cdef uintptr_t word = (<uintptr_t*>instance - 3)[0]
    return NULL if PY_MINOR_VERSION == 12 and word & 1 else <PyObject*>word


cdef inline PyObject** values_of(PyObject* instance) noexcept:
    # For one that may have them. NULL unless they are all that it has.
    cdef uintptr_t word = (<uintptr_t*>instance - 3)[0]
    if PY_MINOR_VERSION == 11:
        return (<PyObject***>instance - 4)[0]
    if PY_MINOR_VERSION == 12:
        return <PyObject**>(word + 1) if word & 1 else NULL
    cdef uint8_t* header = <uint8_t*>(instance + 1)
    return <PyObject**>(header + 8) if header[IS_VALID] and not word else NULL


cdef inline void note_insertion(PyObject** values, Py_ssize_t index) noexcept:
    # An instance remembers the order in which its attributes were first set.
    cdef uint8_t* header = <uint8_t*>values - (2 if PY_MINOR_VERSION < 13 else 8)
    if PY_MINOR_VERSION < 13:
        header[0] += 1
        (header - header[0])[0] = index
    else:
        (<uint8_t*>(values + header[CAPACITY]))[header[SIZE]] = index
        header[SIZE] += 1


cdef inline SharedKeys* keys_of(PyObject* instance) noexcept:
    return <SharedKeys*>(<PyHeapTypeObject*>instance.ob_type).ht_cached_keys


cdef inline PyObject** entries_of(SharedKeys* keys) noexcept:
    # If all are strings: a key, its value, the next key, ...
    return <PyObject**>(<char*>(keys + 1) + (1 << keys.log2_table_bytes))


cdef inline PyObject* value_in(PyObject* attributes, Py_ssize_t index, PyObject* name) noexcept:
    # NULL unless that entry of the dict has that name.
    cdef SharedKeys* keys = <SharedKeys*>(<PyDictObject*>attributes).ma_keys
    if keys.kind != OWN_STRINGS or <size_t>index >= <size_t>keys.count:
        return NULL
    return entries_of(keys)[2 * index + 1] if entries_of(keys)[2 * index] == name else NULL


cdef inline Py_ssize_t shared_index(PyObject* instance, PyObject* name) noexcept:
    # Its place among the values, or -1.
    cdef SharedKeys* keys = keys_of(instance)
    cdef PyObject** entries = entries_of(keys)
    cdef Py_ssize_t index
    for index in range(keys.count):
        if entries[2 * index] == name or <str>entries[2 * index] == <str>name:
            return index
    return -1
