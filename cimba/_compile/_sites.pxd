# Constants, variables and attributes, as compiled code reaches them.

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint32_t, uint64_t

from cimba._engine._cpython cimport Py_REFCNT, PyFloatObject
from cimba._engine._hints cimport likely
from cimba._engine._values cimport (
    FLOAT, IN_DOUBLE, INT, OBJECT, Value, compact_value, decref, float_value, incref, int_in,
    is_compact, is_exact_float, is_exact_int, kind_of, number, peek, peek_if, pointer, real_number,
)


cdef extern from "Python.h":
    ctypedef struct TypeHeader "PyTypeObject":
        unsigned int tp_version_tag  # changes with the class, and is never reused; 0 if unknown

    TypeHeader* type_of "Py_TYPE"(PyObject*) noexcept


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
    uint32_t* digits_of "__Pyx_PyLong_Digits"(PyObject*) noexcept
    int64_t PyLong_MASK  # the largest digit
    PyObject* PyCell_GET(PyObject* cell) noexcept


# Where a class keeps an attribute. Generated code has these as statics, set by name_field().
cdef struct SlotCache:
    unsigned int version  # the class's version tag
    unsigned int slotless  # likewise, the version of a class that has no slot for it
    Py_ssize_t offset
    PyObject* name  # owned for good, and interned
    bint is_in_instance  # that class leaves it to its instances
    Py_ssize_t index  # if so, its place among their values, or -1


@cython.final
cdef class Site:
    # A place in compiled code that needs a Python object, with what it has learnt there.
    # Generated code passes it as a PyObject*, so that Cython counts no references.
    cdef Value value  # `subject` as a Value; for a global, its value, borrowed
    cdef uint64_t version  # of `context` when it had that global; at first, one that no dict has
    cdef uint64_t builtins_version  # likewise, if the value is a built-in; else 0
    cdef int64_t method_version  # of the class that has `method`; at first -1
    cdef object method
    cdef object code  # of the latest function that was called here
    cdef object callee  # the Routine for `code`, or None
    cdef object subject  # a constant, a name, or a fragment of Python
    cdef object context  # the globals, or a call's Linkage
    cdef tuple keywords  # they name a call's last arguments; or None


cdef PyObject* small_ints[257]

cdef int name_field(SlotCache* cache, str name) except -1
cdef Value unbound(PyObject* site, bint is_free) except 0
# What the get_ and find_ functions give lasts only until Python code runs, unless it is kept alive.
cdef Value find_global(PyObject* site) except 0
cdef Value find_field(SlotCache* cache, Value owner) except 0

cdef int set_global(Value value, PyObject* site) except -1
cdef int set_shared(Value value, Value cell) except -1
cdef int share(Value* slot) except -1  # puts what the slot holds, if anything, in a new cell
cdef int store_field(Value new, double beside, SlotCache* cache, Value owner) except -1
cdef object special_method(object owner, str name)  # bound, as Python finds it; or None
cdef PyObject* find_method(PyObject* site, Value owner) noexcept  # NULL unless the class decides


cdef inline Value constant(PyObject* site) noexcept:
    return (<Site>site).value


cdef inline Value local(PyObject* site, Value value) except 0:
    return value if likely(value != 0) else unbound(site, False)


cdef inline Value get_global(PyObject* site) except 0:
    if likely(dict_version(<PyObject*>(<Site>site).context) == (<Site>site).version):
        if likely((<Site>site).builtins_version == 0):
            return (<Site>site).value
    return find_global(site)


cdef inline Value get_shared(PyObject* site, Value cell, bint is_free) except 0:
    cdef PyObject* value = PyCell_GET(pointer(cell))
    return peek(value) if likely(value != NULL) else unbound(site, is_free)


cdef inline bint has_slot(SlotCache* cache, Value owner) noexcept:
    return likely(kind_of(owner) == OBJECT) and likely(
        type_of(pointer(owner)).tp_version_tag == cache.version
    )


cdef inline PyObject** slot_of(SlotCache* cache, Value owner) noexcept:
    return <PyObject**>(<char*>pointer(owner) + cache.offset)


cdef inline Value get_field(SlotCache* cache, Value owner, bint unboxes) except 0:
    if has_slot(cache, owner) and likely(slot_of(cache, owner)[0] != NULL):
        return peek_if(unboxes, slot_of(cache, owner)[0])
    return find_field(cache, owner)


cdef inline Value get_number(SlotCache* cache, Value owner, double* beside) except 0:
    # A field, for arithmetic.
    cdef Value value
    cdef PyObject* found
    if has_slot(cache, owner) and likely(slot_of(cache, owner)[0] != NULL):
        found = slot_of(cache, owner)[0]
        value = peek(found)  # a float that no Value holds stays one object
        return real_number(float_value(found), beside) if kind_of(value) == FLOAT else value
    return number(find_field(cache, owner), beside)


cdef inline bint swap_small_int(PyObject** slot, Value new) noexcept:
    # Python has one object for each of these, so a count that stays small is never overwritten.
    cdef PyObject* old = slot[0]
    if kind_of(new) != INT or not 0 <= int_in(new) <= 256 or old == NULL or not is_exact_int(old):
        return False
    slot[0] = small_ints[int_in(new)]
    incref(slot[0])
    decref(old)
    return True


cdef inline bint overwrite(PyObject* old, Value new, double* beside) noexcept:
    # Puts a number into the object that it replaces, if nobody else can see that.
    if old == NULL or Py_REFCNT(old) != 1:
        return False
    if new == IN_DOUBLE and is_exact_float(old):
        (<PyFloatObject*>old).ob_fval = beside[0]
        return True
    if kind_of(new) == INT and 256 < int_in(new) <= PyLong_MASK:
        if is_exact_int(old) and is_compact(old) and compact_value(old) > 0:
            digits_of(old)[0] = int_in(new)
            return True
    return False


cdef inline int set_field(Value new, double* beside, SlotCache* cache, Value owner) except -1:
    if has_slot(cache, owner):
        if overwrite(slot_of(cache, owner)[0], new, beside):
            return 0
        if swap_small_int(slot_of(cache, owner), new):
            return 0
    return store_field(new, beside[0], cache, owner)
