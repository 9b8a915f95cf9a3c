"""Learns and takes the ways to attributes. `_attributes.pxd` describes them."""

from cpython.dict cimport PyDict_GetItemWithError, PyDict_Next, PyDict_SetItem
from cpython.object cimport PyObject_SetAttr
from libc.limits cimport UINT_MAX

from cimba._compile._frames cimport call_back
from cimba._compile._layouts cimport (
    has_managed_dict, has_unusual_values, is_known_python, keys_of, managed_dict, may_have_values,
    note_insertion, shared_index, value_in,
)
from cimba._compile._objects cimport (
    Class, Py_SIZE, adopt, class_attribute, is_class, is_dict, is_function, replace,
)
from cimba._compile._untraced cimport *
from cimba._engine._cpython cimport T_OBJECT_EX, Py_NewRef, PyMemberDef, PyMemberDescrObject
from cimba._engine._values cimport as_value, box

import collections
import enum
import sys
from types import MemberDescriptorType, ModuleType


cdef extern from "Python.h":
    void* PyObject_GenericSetAttr
    unsigned long Py_TPFLAGS_IMMUTABLETYPE, Py_TPFLAGS_METHOD_DESCRIPTOR
    PyObject* get_attribute "PyObject_GetAttr"(object owner, object name)
    PyObject* tuple_item "PyTuple_GET_ITEM"(PyObject*, Py_ssize_t)


ctypedef object (*Binder)(object descriptor, object owner, object cls)

cdef enum:
    REMEMBERED = 1024
    PATIENCE = 32

# For places that see several classes. A version is never reused, so a stale entry never matches.
cdef Field[2][REMEMBERED] remembered
cdef object tuple_getter = type(collections.namedtuple("Pair", "first").first)
cdef object member_type = MemberDescriptorType
cdef object objects_lookup = vars(object)["__getattribute__"]
cdef object modules_lookup = vars(ModuleType)["__getattribute__"]
cdef object classes_lookup = vars(type)["__getattribute__"]
cdef object enums_value = vars(enum.Enum)["value"], enums_name = vars(enum.Enum)["name"]
cdef str VALUE = sys.intern("_value_"), NAME = sys.intern("_name_")
# It may compute in advance with a number that it finds in a module or a class.
cdef bint has_jit = hasattr(sys, "_jit") and sys._jit.is_enabled()
for _count in range(257):
    small_ints[_count] = Py_NewRef(_count)


cdef bint check_layout() except -1:
    probe = type("Probe", (), {})()
    probe.first, probe.second, probe.third = VALUE, VALUE, NAME
    del probe.first
    cdef PyObject* instance = <PyObject*>probe
    if not (is_known_python() and has_managed_dict(instance) and may_have_values(instance)):
        return False
    cdef PyObject** values = values_of(instance)
    if values == NULL or keys_of(instance).count != 3 or values[2] != <PyObject*>NAME:
        return False
    if values[0] != NULL or shared_index(instance, <PyObject*>"third") != 2:
        return False
    values[0] = Py_NewRef(NAME)
    note_insertion(values, 0)
    own, other = vars(probe), {NAME: VALUE, VALUE: NAME}
    if value_in(<PyObject*>other, 1, <PyObject*>VALUE) != <PyObject*>NAME:
        return False
    return list(own) == ["second", "third", "first"] and managed_dict(instance) == <PyObject*>own


cdef bint layout_is_known = check_layout()


def knows_layout():
    """Whether compiled code reads instances directly on this Python."""
    return layout_is_known


cdef int name_field(Field* field, str name) except -1:
    field.key = field.name = Py_NewRef(sys.intern(name))
    field.direct = field.unhidden = field.known = UINT_MAX
    return 0


cdef inline Way way_to(Field* field, Value owner, bint writes) except *:
    if kind_of(owner) != OBJECT:
        return BY_ASKING
    cdef unsigned int version = class_of(pointer(owner)).tp_version_tag
    if unlikely(version != field.known):
        if version == 0 or not recall(field, pointer(owner), writes):  # asking will give it one
            return BY_ASKING
    return field.way


cdef bint recall(Field* field, PyObject* instance, bint writes) except -1:
    cdef unsigned int version = class_of(instance).tp_version_tag
    cdef Field* entry = &remembered[writes][(31 * version + (<size_t>field.name >> 4)) % REMEMBERED]
    if entry.known != version or entry.name != field.name:
        # A class with a counter of its own may change too often for learning to pay.
        field.strangers += 1
        if field.strangers > PATIENCE and field.strangers % PATIENCE:
            return False
        entry.known, entry.name, entry.key = UINT_MAX, field.name, field.name
        entry.direct = entry.unhidden = entry.owner_version = UINT_MAX
        entry.is_in_values, entry.hint = False, -1
        entry.way = learn(entry, instance, writes)
        entry.known = version
    entry.strangers = field.strangers
    field[0] = entry[0]
    return True


cdef Way learn(Field* field, PyObject* instance, bint writes) except *:
    cdef Class* cls = class_of(instance)
    cdef PyObject* lookup = class_attribute(cls, "__getattribute__")
    cdef PyObject* found = class_attribute(cls, <object>field.name)
    if writes and cls.tp_setattro != <void*>PyObject_GenericSetAttr:
        return BY_ASKING
    if lookup == <PyObject*>classes_lookup and found == NULL and is_class(instance) and not writes:
        return IN_CLASS
    if lookup != <PyObject*>objects_lookup and lookup != <PyObject*>modules_lookup and not writes:
        if not has_plain_lookup(cls):
            return BY_ASKING
    if not writes and (found == <PyObject*>enums_value or found == <PyObject*>enums_name):
        field.key, found = <PyObject*>(VALUE if found == <PyObject*>enums_value else NAME), NULL
    if found != NULL and class_of(found).tp_descr_set != NULL:
        return through_descriptor(field, <object>instance, <object>found, writes)
    field.found = found
    field.is_method = found != NULL and class_of(found).tp_flags & Py_TPFLAGS_METHOD_DESCRIPTOR
    field.is_constant = found != NULL and class_of(found).tp_descr_get == NULL
    if not has_managed_dict(instance):
        return IN_INSTANCE if cls.tp_dictoffset >= 0 else BY_ASKING
    if not layout_is_known or has_unusual_values(instance):
        return BY_ASKING
    if may_have_values(instance):
        field.is_in_values = True
        find_index(field, instance)
    return IN_INSTANCE


cdef inline bint has_plain_lookup(Class* cls) noexcept:
    return cls.tp_getattro == (<Class*>object).tp_getattro


cdef Way through_descriptor(Field* field, object instance, object found, bint writes) except *:
    cdef Class* cls = class_of(<PyObject*>instance)
    cdef PyMemberDef* member
    if type(found) is member_type and found.__objclass__ in type(instance).__mro__:
        member = (<PyMemberDescrObject*><PyObject*>found).d_member
        if member.type == T_OBJECT_EX and member.flags == 0:
            field.direct, field.index = cls.tp_version_tag, member.offset // sizeof(PyObject*)
            return IN_SLOT
    elif writes:
        return BY_ASKING
    elif type(found) is tuple_getter and isinstance(instance, tuple):
        field.index = found.__reduce__()[1][0]
        return IN_TUPLE
    elif type(found) is property and has_plain_lookup(cls):  # else it has a `__getattr__` to try
        getter = found.fget
        field.found = <PyObject*>getter
        return BY_GETTER if is_function(field.found) else BY_ASKING
    return BY_ASKING


cdef void find_index(Field* field, PyObject* instance) noexcept:
    field.index, field.keys = shared_index(instance, field.key), keys_of(instance).count
    cdef unsigned int version = class_of(instance).tp_version_tag
    field.direct = version if field.index >= 0 else UINT_MAX
    field.unhidden = version if field.index < 0 and field.is_method else UINT_MAX


cdef inline PyObject** own_values(Field* field, PyObject* instance) noexcept:
    cdef PyObject** values = values_of(instance) if field.is_in_values else NULL
    if values != NULL and field.index < 0 and unlikely(field.keys != keys_of(instance).count):
        find_index(field, instance)
    return values


cdef inline PyObject* own_dict(PyObject* instance) noexcept:
    if has_managed_dict(instance):
        return managed_dict(instance)
    cdef Py_ssize_t offset = class_of(instance).tp_dictoffset
    return (<PyObject**>(<char*>instance + offset))[0] if offset else NULL


cdef inline PyObject* own_attribute(Field* field, PyObject* instance) except? NULL:
    cdef PyObject** values = own_values(field, instance)
    if likely(values != NULL):
        return values[field.index] if field.index >= 0 else NULL
    cdef PyObject* attributes = own_dict(instance)
    return NULL if attributes == NULL else look_up(field, attributes)


cdef inline PyObject* at_hint(Field* field, PyObject* attributes) noexcept:
    return value_in(attributes, field.hint, field.key) if likely(layout_is_known) else NULL


cdef PyObject* look_up(Field* field, PyObject* attributes) except? NULL:
    cdef PyObject* key
    cdef PyObject* value = at_hint(field, attributes)
    cdef Py_ssize_t position = 0
    if value != NULL:
        return value
    cdef PyObject* found = PyDict_GetItemWithError(<object>attributes, <object>field.key)
    if found != NULL and field.hint < 0:
        while PyDict_Next(<object>attributes, &position, &key, &value) and key != field.key:
            pass
        field.hint = max(position - 1, 0)
    return found


cdef inline PyObject* at_hand(Field* field, PyObject* instance, Way way) except? NULL:
    # NULL where finding it might run Python code.
    cdef PyObject* found
    if way == IN_INSTANCE:
        found = own_attribute(field, instance)
        return field.found if found == NULL and field.is_constant else found
    if way == IN_TUPLE:
        return tuple_item(instance, field.index) if field.index < Py_SIZE(instance) else NULL
    if way == IN_CLASS:
        if unlikely((<Class*>instance).tp_version_tag != field.owner_version):
            found = class_attribute(<Class*>instance, <object>field.name)
            field.found = found if found != NULL and class_of(found).tp_descr_get == NULL else NULL
            field.owner_version = (<Class*>instance).tp_version_tag or UINT_MAX
        return field.found
    return (<PyObject**>instance)[field.index] if way == IN_SLOT else NULL


cdef inline PyObject* as_last_time(Field* field, Value owner) noexcept:
    # For a module, or an instance whose `__dict__` has been asked for, as a model's often has.
    cdef PyObject* instance = pointer(owner)
    if kind_of(owner) != OBJECT or class_of(instance).tp_version_tag != field.known:
        return NULL
    cdef PyObject* attributes = own_dict(instance) if field.way == IN_INSTANCE else NULL
    return NULL if attributes == NULL else at_hint(field, attributes)


cdef Value find_field(Field* field, Value owner) except 0:
    cdef PyObject* found = as_last_time(field, owner)
    return peek(found) if found != NULL else find_another_way(field, owner)


cdef Value find_another_way(Field* field, Value owner) except 0:
    cdef Way way = way_to(field, owner, False)
    if way == BY_GETTER:
        return call_back(field.found, owner)
    cdef PyObject* found = at_hand(field, pointer(owner), way)
    return peek(found) if found != NULL else adopt(get_attribute(box(owner), <object>field.name))


cdef Value glance(Field* field, Value owner) noexcept:
    cdef PyObject* found = at_hand(field, pointer(owner), way_to(field, owner, False))
    return 0 if found == NULL else peek(found)


cdef PyObject** place_to_write(Field* field, Value owner) noexcept:
    way_to(field, owner, True)
    return place_of(field, owner)


cdef PyObject* find_method(Field* field, Value owner) except? NULL:
    if way_to(field, owner, False) == IN_INSTANCE and field.is_method:
        if own_attribute(field, pointer(owner)) == NULL:
            return field.found
    return NULL


cdef int store_field(Value new, double beside, Field* field, Value owner) except -1:
    cdef PyObject* old = as_last_time(field, owner)
    if old != NULL and field.is_in_values and overwrite(old, new, &beside):
        return 0
    cdef Way way = way_to(field, owner, True)
    cdef PyObject* instance = pointer(owner)
    cdef PyObject** values = own_values(field, instance) if way == IN_INSTANCE else NULL
    if way == IN_SLOT:
        return replace(<PyObject**>instance + field.index, new, &beside)
    if values != NULL and field.index >= 0:
        if values[field.index] != NULL:
            return replace(values + field.index, new, &beside)
        replace(values + field.index, new, &beside)
        note_insertion(values, field.index)
        return 0
    return store_elsewhere(new, beside, field, box(owner), way)


cdef int store_elsewhere(Value new, double beside, Field* field, object owner, Way way) except -1:
    cdef PyObject* attributes = own_dict(<PyObject*>owner) if way == IN_INSTANCE else NULL
    if type(owner) is type and not (<Class*><PyObject*>owner).tp_flags & Py_TPFLAGS_IMMUTABLETYPE:
        attributes = (<Class*><PyObject*>owner).tp_dict  # so the class keeps its version
    cdef PyObject* old = NULL if attributes == NULL else look_up(field, attributes)
    if old != NULL and not has_jit and overwrite(old, new, &beside):
        return 0
    value = box(as_value(new, &beside))
    if old != NULL and way == IN_INSTANCE and is_dict(attributes):
        return PyDict_SetItem(<object>attributes, <object>field.name, value)
    try:
        return PyObject_SetAttr(owner, <object>field.name, value)
    except AttributeError as error:
        error.obj = owner  # for the suggestion of a name
        raise


cdef object special_method(object owner, str name):
    cdef PyObject* found = class_attribute(class_of(<PyObject*>owner), name)
    if found == NULL:
        return None
    method = <object>found
    cdef Binder bind = <Binder>class_of(found).tp_descr_get
    return method if bind == NULL else bind(method, owner, type(owner))
