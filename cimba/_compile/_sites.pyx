"""The lookups behind the caches of `_sites.pxd`."""

cimport cython
from cpython.cellobject cimport PyCell_New, PyCell_Set
from cpython.dict cimport PyDict_GetItemWithError, PyDict_SetItem
from cpython.object cimport PyObject_GetAttr, PyObject_SetAttr
from cpython.ref cimport Py_XDECREF
from libc.limits cimport UINT_MAX

from cimba._compile._instances cimport dict_of, has_known_layout, shared_index, values_of
from cimba._engine._cpython cimport T_OBJECT_EX, Py_NewRef, PyMemberDef, PyMemberDescrObject
from cimba._engine._values cimport as_value, assign, box, park, reference

import builtins
import sys
from types import FunctionType, MemberDescriptorType, MethodDescriptorType


cdef extern from "Python.h":
    ctypedef struct Accessors "PyTypeObject":
        void* tp_getattro
        void* tp_setattro
        Py_ssize_t tp_dictoffset
        void* tp_descr_get
        void* tp_descr_set
        unsigned long tp_flags

    unsigned long Py_TPFLAGS_IMMUTABLETYPE
    void* PyObject_GenericGetAttr
    void* PyObject_GenericSetAttr
    PyObject* type_lookup "_PyType_Lookup"(TypeHeader* cls, object name)


ctypedef object (*Binder)(object descriptor, object owner, object cls)

cdef object member_type = MemberDescriptorType
cdef dict builtin_names = vars(builtins)
for _count in range(257):
    small_ints[_count] = Py_NewRef(_count)


@cython.final
cdef class Site:
    def __cinit__(self, subject, context=None, tuple keywords=None):
        self.subject = subject
        self.value = peek(<PyObject*>subject)
        self.context = context
        self.keywords = keywords or None
        self.method_version = -1
        self.version = <uint64_t>-1


cdef int name_field(SlotCache* cache, str name) except -1:
    cache.name = Py_NewRef(sys.intern(name))
    cache.version = cache.slotless = UINT_MAX  # no class has it before four billion others
    return 0


cdef Value unbound(PyObject* site, bint is_free) except 0:
    name = (<Site>site).subject
    problem = f"variable {name!r} where it is not associated with a value"
    if is_free:
        raise NameError(f"cannot access free {problem} in enclosing scope", name=name)
    raise UnboundLocalError(f"cannot access local {problem}")


cdef Value find_global(PyObject* site) except 0:
    cdef uint64_t version = dict_version(<PyObject*>(<Site>site).context)
    cdef uint64_t builtins_version = dict_version(<PyObject*>builtin_names)
    if version == (<Site>site).version and builtins_version == (<Site>site).builtins_version:
        return (<Site>site).value
    name = (<Site>site).subject
    cdef PyObject* found = PyDict_GetItemWithError((<Site>site).context, name)
    if found == NULL:
        found = PyDict_GetItemWithError(builtin_names, name)
    else:
        builtins_version = 0
    if found == NULL:
        raise NameError(f"name {name!r} is not defined", name=name)
    if version:
        (<Site>site).version, (<Site>site).builtins_version = version, builtins_version
    (<Site>site).value = peek(found)
    return (<Site>site).value


cdef int set_global(Value value, PyObject* site) except -1:
    (<Site>site).context[(<Site>site).subject] = box(value)
    return 0


cdef int set_shared(Value value, Value cell) except -1:
    boxed = box(value)
    return PyCell_Set(<object>pointer(cell), <PyObject*>boxed)


cdef int share(Value* slot) except -1:
    cell = PyCell_New(NULL)
    if slot[0]:
        set_shared(slot[0], reference(<PyObject*>cell))
    assign(slot, reference(<PyObject*>cell))
    return 0


cdef inline Accessors* plain_class(Value owner) noexcept:
    # NULL if the class gets or sets attributes in its own way.
    if kind_of(owner) != OBJECT:
        return NULL
    cdef Accessors* cls = <Accessors*>type_of(pointer(owner))
    if cls.tp_getattro == <void*>PyObject_GenericGetAttr:
        if cls.tp_setattro == <void*>PyObject_GenericSetAttr:
            return cls
    return NULL


cdef inline bint is_inert(PyObject* class_attribute) noexcept:
    # Whether it is no descriptor, and cannot become one.
    cdef Accessors* cls = <Accessors*>type_of(class_attribute)
    return cls.tp_flags & Py_TPFLAGS_IMMUTABLETYPE and not (cls.tp_descr_get or cls.tp_descr_set)


cdef inline bint is_slotless(SlotCache* cache, Value owner) noexcept:
    if kind_of(owner) != OBJECT:
        return False
    return type_of(pointer(owner)).tp_version_tag == cache.slotless


cdef int learn_slot(SlotCache* cache, Value owner) except -1:
    if kind_of(owner) != OBJECT or type_of(pointer(owner)).tp_version_tag == 0:
        return 0
    cdef TypeHeader* cls = type_of(pointer(owner))
    cdef bint is_plain = plain_class(owner) != NULL
    cdef PyObject* found = type_lookup(cls, <object>cache.name) if is_plain else NULL
    cdef PyMemberDef* member
    if found != NULL and <PyObject*>found.ob_type == <PyObject*>member_type:
        member = (<PyMemberDescrObject*>found).d_member
        if member.type == T_OBJECT_EX and member.flags == 0:
            cache.version, cache.offset = cls.tp_version_tag, member.offset
            return 0
    cache.slotless = cls.tp_version_tag
    cache.is_in_instance = (
        is_plain and has_known_layout(pointer(owner)) and (found == NULL or is_inert(found))
    )
    if cache.is_in_instance:
        cache.index = shared_index(pointer(owner), cache.name)
    return 0


cdef inline PyObject** instance_slot(SlotCache* cache, Value owner) noexcept:
    # NULL unless the attribute has a value among the instance's.
    cdef PyObject** values = values_of(pointer(owner))
    if values == NULL or cache.index < 0 or values[cache.index] == NULL:
        return NULL
    return values + cache.index


cdef Value find_field(SlotCache* cache, Value owner) except 0:
    cdef PyObject* found
    if is_slotless(cache, owner) and cache.is_in_instance:
        if instance_slot(cache, owner) != NULL:
            return peek(instance_slot(cache, owner)[0])
        if dict_of(pointer(owner)) != NULL:
            found = PyDict_GetItemWithError(<object>dict_of(pointer(owner)), <object>cache.name)
            if found != NULL:
                return peek(found)
    target = box(owner)
    value = PyObject_GetAttr(target, <object>cache.name)
    if not is_slotless(cache, owner):
        learn_slot(cache, owner)  # only now is the descriptor known to suit the object
    return park(value)


cdef inline object box_result(Value new, double beside):
    return <object>beside if new == IN_DOUBLE else box(as_value(new, &beside))


cdef inline int replace(PyObject** slot, Value new, double beside) except -1:
    cdef PyObject* old = slot[0]
    if not overwrite(old, new, &beside):
        slot[0] = Py_NewRef(box_result(new, beside))
        Py_XDECREF(old)
    return 0


cdef int store_field(Value new, double beside, SlotCache* cache, Value owner) except -1:
    if has_slot(cache, owner):
        return replace(slot_of(cache, owner), new, beside)
    if is_slotless(cache, owner) and cache.is_in_instance:
        if instance_slot(cache, owner) != NULL:
            return replace(instance_slot(cache, owner), new, beside)
        if dict_of(pointer(owner)) != NULL:
            attributes = <object>dict_of(pointer(owner))
            return PyDict_SetItem(attributes, <object>cache.name, box_result(new, beside))
    target = box(owner)
    try:
        PyObject_SetAttr(target, <object>cache.name, box_result(new, beside))
    except AttributeError as error:
        error.obj = target  # for the suggestion of a name
        raise
    return 0 if is_slotless(cache, owner) else learn_slot(cache, owner)


cdef object special_method(object owner, str name):
    cdef PyObject* found = type_lookup(type_of(<PyObject*>owner), name)
    if found == NULL:
        return None
    method = <object>found
    cdef Binder bind = <Binder>(<Accessors*>type_of(found)).tp_descr_get
    return method if bind == NULL else bind(method, owner, type(owner))


cdef object sealed = "_cimba_sealed"


cdef PyObject* find_method(PyObject* site, Value owner) noexcept:
    if kind_of(owner) != OBJECT:
        return NULL
    cdef TypeHeader* cls = type_of(pointer(owner))
    cdef PyObject* found
    if cls.tp_version_tag != (<Site>site).method_version:
        method = None
        found = NULL if plain_class(owner) == NULL else type_lookup(cls, (<Site>site).subject)
        # An instance's dictionary could shadow the method, unless our own storage seals it.
        if found != NULL and ((<Accessors*>cls).tp_dictoffset == 0 or type_lookup(cls, sealed)):
            if type(<object>found) is FunctionType or type(<object>found) is MethodDescriptorType:
                method = <object>found
        (<Site>site).method_version = cls.tp_version_tag or -1
        (<Site>site).method = method
    return NULL if (<Site>site).method is None else <PyObject*>(<Site>site).method
