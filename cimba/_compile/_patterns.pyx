"""The usual subjects of `match`, and of assignments with `*`."""

from cpython.dict cimport PyDict_GetItemWithError
from cpython.object cimport PyObject
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM

from cimba._compile._containers cimport is_sequence
from cimba._compile._objects cimport (
    Class, Py_None, Py_SIZE, class_attribute, class_of, is_class, is_dict, is_text, is_tuple,
    items_of,
)
from cimba._compile._untraced cimport *
from cimba._engine._cpython cimport Py_NewRef
from cimba._engine._values cimport OBJECT, box, kind_of, park, pointer, reference


cdef extern from "Python.h":
    unsigned long Py_TPFLAGS_SEQUENCE, Py_TPFLAGS_MAPPING

cdef object MISSING = object()


cdef inline Value none_unless(unsigned long flag, Value subject) noexcept:
    is_one = kind_of(subject) == OBJECT and class_of(pointer(subject)).tp_flags & flag
    return 0 if is_one else reference(Py_None)


cdef inline void put(tuple parts, Py_ssize_t index, object part) noexcept:
    PyTuple_SET_ITEM(parts, index, <object>Py_NewRef(part))


cdef Value sequence_parts(Value subject, int count, int star, bint wants_rest) except? 0:
    if not is_sequence(subject):
        return none_unless(Py_TPFLAGS_SEQUENCE, subject)
    cdef Py_ssize_t i, extra = Py_SIZE(pointer(subject)) - count
    if extra != 0 if star < 0 else extra < -1:
        return reference(Py_None)
    whole = box(subject)
    parts, rest = PyTuple_New(count), whole[star : star + extra + 1] if wants_rest else None
    if Py_SIZE(<PyObject*>whole) != count + extra:  # a finalizer has run meanwhile
        return 0
    for i in range(count):
        if i != star:
            put(parts, i, <object>items_of(<PyObject*>whole)[i + extra if i > star else i])
    if star >= 0:
        put(parts, star, list(rest) if type(rest) is tuple else rest)
    return park(parts)


cdef Value mapping_parts(Value subject, Value keys) except? 0:
    if kind_of(subject) != OBJECT or not is_dict(pointer(subject)):
        return none_unless(Py_TPFLAGS_MAPPING, subject)
    mapping, parts = box(subject), PyTuple_New(Py_SIZE(pointer(keys)))
    for i, key in enumerate(<tuple>pointer(keys)):
        found = PyDict_GetItemWithError(mapping, key)
        if found == NULL:
            return reference(Py_None)
        put(parts, i, <object>found)
    return park(parts)


cdef Value instance_parts(Value subject, Value cls, int positional, Value keywords) except? 0:
    instance, kind, names = box(subject), box(cls), <tuple>pointer(keywords)
    if not is_class(<PyObject*>kind):
        return 0
    if not isinstance(instance, kind):
        return reference(Py_None)
    cdef Py_ssize_t i, earlier
    if positional:
        listed = class_attribute(<Class*><PyObject*>kind, "__match_args__")
        if listed == NULL or not is_tuple(listed) or Py_SIZE(listed) < positional:
            return 0
        if class_attribute(class_of(<PyObject*>kind), "__match_args__") != NULL:  # a metaclass's
            return 0
        names = (<tuple>listed)[:positional] + names
        for i in range(len(names)):
            if not is_text(<PyObject*>names[i]):
                return 0
            for earlier in range(min(i, positional)):
                if <str>names[i] == <str>names[earlier]:
                    return 0
    parts = PyTuple_New(len(names))
    for i in range(len(names)):
        part = getattr(instance, names[i], MISSING)
        if part is MISSING:
            return reference(Py_None)
        put(parts, i, part)
    return park(parts)
