# The one C layout under every environment, event and resource, so that any two can be bases
# of one class, and the rule that keeps it exact: compiled code reads a slot or calls a native
# function only if Python's attribute lookup would arrive at the same place. Otherwise it does
# that lookup. Every function here therefore accepts any object.

from cpython.ref cimport PyObject
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from cimba._engine._hints cimport likely
from ._capi cimport Py_XSETREF, PyDict_GET_SIZE, Type, keep, type_of


cdef enum:
    FIRST_FIELD_SLOT = 2  # the slots before it hold an event's callbacks
    SLOT_COUNT = 12
    GROUP = 16
    CACHED_TYPES = 256
    NATIVE_COUNT = 64


# The attributes that compiled code uses. Their spellings are given where they are defined.
cdef enum Name:
    # Fields. The slot is the number modulo GROUP: a constant, so that reading it does not have
    # to wait for the check. Unrelated classes reuse slots.
    CALLBACKS = 0
    ENV = FIRST_FIELD_SLOT, VALUE, OK, DELAY
    GENERATOR = 1 * GROUP + 5, TARGET, PROCESS, EVALUATE, OPERANDS, COUNT, EVENTS
    RESOURCE = 2 * GROUP + 5, PROC, USAGE_SINCE, PRIORITY, PREEMPT, TIME, KEY
    REQUEST = 3 * GROUP + 7, ITEM, AMOUNT, FILTER
    RESOURCE_ENV = 4 * GROUP + 2, CAPACITY, PUT_QUEUE, GET_QUEUE, USERS, QUEUE_ALIAS, ITEMS, LEVEL
    NOW = 5 * GROUP + 2, ACTIVE_PROCESS, QUEUE, EVENT_IDS
    # Properties
    PUBLIC_NOW, PUBLIC_ACTIVE_PROCESS, PUBLIC_CAPACITY, TRIGGERED
    # Methods
    INIT, SCHEDULE, STEP, SUCCEED, RESUME, INTERRUPT
    CHECK, BUILD_VALUE, POPULATE_VALUE, REMOVE_CHECKS
    CANCEL, DO_PUT, DO_GET, TRIGGER_PUT, TRIGGER_GET
    # Not an attribute: see `inherits_only_stock`
    ANCESTRY
    NAME_COUNT


# Zeroed memory is a record with no attributes.
cdef struct Record:
    PyObject head
    PyObject* attributes  # the instance dictionary, or NULL
    PyObject* weak_references
    PyObject* slots[SLOT_COUNT]  # owned; NULL for a field that has no value
    # While `compact`, the callbacks are not a list yet: slots[i] is the receiver of the native
    # method listeners[i], for i in 0 and 1, filled from 0. Listener 0 means none.
    uint8_t listeners[2]
    uint8_t compact
    uint8_t spilled  # __dict__ was asked for, so the fields now live there and no slot is used
    uint32_t plain_operations  # since the event list was last considered for packing


# What a name means for one version of one class. A class's version changes when it or a base
# is patched, which makes its answers stale.
cdef struct Answer:
    uint32_t version  # the type's version tag
    uint32_t direct_version  # the same only if lookup arrives at our field, property or method
    uint8_t native  # for a method, its index in `natives`
    uint8_t has_slot  # for a field: no other field of the class has claimed the slot
    uint8_t hides  # for a field: a later base has a class attribute of its name


ctypedef object (*Native)(object receiver, object argument)
ctypedef int (*Initialiser)(object instance, PyObject** arguments) except -1


# A faster form of a container that nothing but one record refers to. It takes the container's
# place in that record's slots, and gives it back before Python code can see it.
cdef class Packed:
    cdef int unpack(self, Record* owner) except -1


cdef Answer answers[CACHED_TYPES][<int>NAME_COUNT]
cdef PyObject* spellings[<int>NAME_COUNT]
cdef Native natives[NATIVE_COUNT]
cdef uint64_t key_edits  # rises whenever a request's `key` may have changed

cdef int define_fields(type cls, dict names, dict defaults=*) except -1
cdef int define_stock(type cls, str spelling, Name name, Native native=*) except -1
cdef int define_initialiser(type cls, Py_ssize_t count=*, Initialiser initialiser=*) except -1
cdef int seal(tuple classes) except -1

cdef bint resolves_directly(Type* cls, Name name) noexcept
cdef uint8_t resolve_method(object instance, Name name) noexcept
cdef void recycle(PyObject* instance) noexcept  # takes the caller's reference
cdef int prepare_for_calls(object instance) except -1
cdef object look_up(object instance, Name name)
cdef int assign(object instance, Name name, object value) except -1
cdef object bound_native(uint8_t native, object receiver)
cdef int expand_callbacks(Record* record) except -1  # they must be compact
cdef int replace_in_slots(Record* owner, object old, object new) except -1
cdef object construct(object cls, PyObject** arguments, size_t count, PyObject* keywords)


cdef inline Answer* cached_answer(Type* cls, Name name) noexcept:
    return &answers[cls.tp_version_tag % CACHED_TYPES][<int>name]


cdef inline bint is_direct(object instance, Name name) noexcept:
    # If true, `instance` is a Record.
    cdef Type* cls = type_of(instance)
    if likely(cached_answer(cls, name).direct_version == cls.tp_version_tag):
        return True
    return resolves_directly(cls, name)


cdef inline bint is_known_slot(object instance, Name name) noexcept:
    cdef Type* cls = type_of(instance)
    return likely(
        cached_answer(cls, name).direct_version == cls.tp_version_tag
        and not (<Record*>instance).spilled
    )


cdef inline PyObject** slot_at(object record, Name name) noexcept:
    return &(<Record*>record).slots[<unsigned int>name % GROUP]


cdef inline PyObject** slot_of(object instance, Name name) noexcept:
    # NULL unless `instance` is a Record whose slot is the attribute.
    if likely(is_direct(instance, name) and not (<Record*>instance).spilled):
        return slot_at(instance, name)
    return NULL


cdef inline object load(object instance, Name name):
    # Not for compact CALLBACKS. The result may be Packed if the field is the event list.
    if is_known_slot(instance, name) and likely(slot_at(instance, name)[0] != NULL):
        return <object>slot_at(instance, name)[0]
    return look_up(instance, name)


cdef inline int store(object instance, Name name, object value) except -1:
    # Not for CALLBACKS, nor for a field that may be Packed.
    if not is_known_slot(instance, name):
        return assign(instance, name, value)
    Py_XSETREF(slot_at(instance, name)[0], keep(value))
    return 0


cdef inline object load_public(object instance, Name public, Name field):
    # The value of a property that, unless overridden, returns a field.
    if is_direct(instance, public):
        return load(instance, field)
    return look_up(instance, public)


cdef inline bint has_attributes(object record) noexcept:
    cdef PyObject* attributes = (<Record*>record).attributes
    return attributes != NULL and PyDict_GET_SIZE(attributes) != 0


cdef inline uint8_t stock_method(object instance, Name name) noexcept:
    # An index of `natives`, or 0 if the class or the instance overrides the method.
    cdef Type* cls = type_of(instance)
    cdef Answer* answer = cached_answer(cls, name)
    if likely(answer.direct_version == cls.tp_version_tag and not has_attributes(instance)):
        return answer.native
    return resolve_method(instance, name)


cdef inline object invoke(object instance, Name name, object argument):
    cdef uint8_t native = stock_method(instance, name)
    if likely(native):
        return natives[native](instance, argument)
    return look_up(instance, name)(argument)


cdef inline bint inherits_only_stock(object instance) noexcept:
    # True if super(), from any of our classes, leads to that class's own unpatched base.
    return is_direct(instance, ANCESTRY)


cdef inline object create(object cls, object first, object second):
    cdef PyObject* arguments[2]
    arguments[0] = <PyObject*>first
    arguments[1] = <PyObject*>second
    return construct(cls, arguments, 2, NULL)
