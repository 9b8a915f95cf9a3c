"""The lookups behind the caches of `_sites.pxd`."""

cimport cython
from cpython.cellobject cimport PyCell_New, PyCell_Set
from cpython.dict cimport PyDict_Next
from cpython.object cimport PyObject_GetAttr, PyObject_SetAttr
from cpython.ref cimport Py_XDECREF

from cimba._cpython cimport Py_NewRef, Py_REFCNT, PyFloatObject
from cimba._values cimport FLOAT, assign, box, float_in, is_exact_float, park, reference

import builtins
from types import FunctionType, MemberDescriptorType, MethodDescriptorType


cdef extern from "structmember.h":
    ctypedef struct PyMemberDef:
        int type
        Py_ssize_t offset
        int flags

    ctypedef struct PyMemberDescrObject:
        PyMemberDef* d_member

    ctypedef struct Accessors "PyTypeObject":
        void* tp_getattro
        void* tp_setattro
        Py_ssize_t tp_dictoffset

    int T_OBJECT_EX
    void* PyObject_GenericGetAttr
    void* PyObject_GenericSetAttr
    PyObject* type_lookup "_PyType_Lookup"(TypeHeader* cls, object name)
    PyObject* PyCell_GET(PyObject* cell)


cdef object member_type = MemberDescriptorType


@cython.final
cdef class Site:
    def __cinit__(self, subject, context=None, tuple keywords=None):
        self.subject = subject
        self.value = peek(<PyObject*>subject)
        self.context = context
        self.keywords = keywords or None
        self.method_version = -1


cdef Value unbound(PyObject* site, bint is_free) except 0:
    name = (<Site>site).subject
    problem = f"variable {name!r} where it is not associated with a value"
    if is_free:
        raise NameError(f"cannot access free {problem} in enclosing scope", name=name)
    raise UnboundLocalError(f"cannot access local {problem}")


cdef Value get_global(PyObject* site) except 0:
    cdef PyObject* key
    cdef PyObject* value
    cdef Py_ssize_t position = (<Site>site).position
    if PyDict_Next((<Site>site).context, &position, &key, &value):
        if key == <PyObject*>(<Site>site).subject:
            return peek(value)
    name, namespace = (<Site>site).subject, (<Site>site).context
    if name not in namespace:
        if not hasattr(builtins, name):
            raise NameError(f"name {name!r} is not defined", name=name)
        return park(getattr(builtins, name))
    position = (<Site>site).position = 0
    while PyDict_Next(namespace, &position, &key, &value):
        if type(<object>key) is str and <str>key == name:
            (<Site>site).subject = <object>key
            break
        (<Site>site).position = position
    return park(namespace[name])


cdef int set_global(Value value, PyObject* site) except -1:
    (<Site>site).context[(<Site>site).subject] = box(value)
    return 0


cdef Value get_shared(PyObject* site, Value cell, bint is_free) except 0:
    cdef PyObject* value = PyCell_GET(pointer(cell))
    return unbound(site, is_free) if value == NULL else peek(value)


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


cdef int learn_slot(SlotCache* cache, PyObject* site, Value owner) except -1:
    cdef TypeHeader* cls = NULL if cache == NULL else <TypeHeader*>plain_class(owner)
    cdef PyObject* found = NULL if cls == NULL else type_lookup(cls, (<Site>site).subject)
    if found == NULL or <PyObject*>found.ob_type != <PyObject*>member_type:
        return 0
    cdef PyMemberDef* member = (<PyMemberDescrObject*>found).d_member
    if member.type == T_OBJECT_EX and member.flags == 0 and cls.tp_version_tag:
        cache.version, cache.offset = cls.tp_version_tag + 1LL, member.offset
    return 0


cdef Value find_field(SlotCache* cache, PyObject* site, Value owner) except 0:
    target = box(owner)
    value = PyObject_GetAttr(target, (<Site>site).subject)
    learn_slot(cache, site, owner)  # only now is the descriptor known to suit the object
    return park(value)


cdef int set_field(Value value, SlotCache* cache, PyObject* site, Value owner) except -1:
    cdef PyObject** slot = slot_of(cache, owner)
    cdef PyObject* old
    if slot == NULL:
        target = box(owner)
        try:
            PyObject_SetAttr(target, (<Site>site).subject, box(value))
        except AttributeError as error:
            error.obj = target  # for the suggestion of a name
            raise
        return learn_slot(cache, site, owner)
    old = slot[0]
    if kind_of(value) == FLOAT and old != NULL and is_exact_float(old) and Py_REFCNT(old) == 1:
        (<PyFloatObject*>old).ob_fval = float_in(value)
    else:
        slot[0] = Py_NewRef(box(value))
        Py_XDECREF(old)
    return 0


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
