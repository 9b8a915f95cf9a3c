# cython: binding=True, boundscheck=True, wraparound=True
"""Instances that behave as plain Python objects and are read at C speed. See `_record.pxd`."""

cimport cython
from cpython.ref cimport Py_DECREF, Py_XDECREF, Py_XINCREF
from cpython.version cimport PY_VERSION_HEX
from libc.stdint cimport UINT32_MAX

from ._capi cimport (
    Py_CLEAR,
    Py_EnterRecursiveCall,
    Py_LeaveRecursiveCall,
    Py_REFCNT,
    Py_SET_REFCNT,
    Py_SET_TYPE,
    Py_TPFLAGS_BASETYPE,
    Py_TPFLAGS_DEFAULT,
    Py_TPFLAGS_HAVE_GC,
    Py_TPFLAGS_HEAPTYPE,
    Py_TPFLAGS_IS_ABSTRACT,
    PyBaseObject_Type,
    PyDict_GetItem,
    PyGetSetDef,
    PyMethod_New,
    PyObject_ClearWeakRefs,
    PyObject_GC_Track,
    PyObject_GC_UnTrack,
    PyObject_GenericGetDict,
    PyObject_GenericSetDict,
    PyObject_Vectorcall,
    PyType_IsSubtype,
    PyType_Ready,
    PyType_Type,
    PyVectorcall_NARGS,
    type_lookup,
    visitproc,
)
from ._collector cimport pause_collector, resume_collector
from ._recursion cimport count_depth_in

cdef enum:
    SPARE_LIMIT = 16
    MOST_ARGUMENTS = 3  # of any of our initialisers

cdef Type layout
cdef PyObject* spares[SPARE_LIMIT]  # blank, untracked instances of sealed classes
cdef int spare_count = 0
cdef Initialiser initialisers[NATIVE_COUNT]  # beside `natives`
cdef Py_ssize_t initialiser_counts[NATIVE_COUNT]
cdef PyGetSetDef layout_attributes[2]
cdef object MISSING = object()
cdef list stock_objects = [MISSING]  # what Python sees of each of `natives`
cdef list stock_names = [None]
cdef dict NO_ATTRIBUTES = {}
cdef dict fields = {}  # by Name
cdef dict sealed = {}  # our classes, with their attributes as first defined


# A class without a version has the tag 0, and so the first row. No tag of that row is all ones.
cdef Answer NO_ANSWER = Answer(UINT32_MAX, UINT32_MAX, 0, 0, 0)
cdef int column
for column in range(<int>NAME_COUNT):
    answers[0][column] = NO_ANSWER


cdef inline PyObject* class_attribute(Type* cls, str spelling) noexcept:
    return type_lookup(cls, <PyObject*>spelling)


cdef dict namespace_of(object cls):
    # Only classes made at run time matter here, and built-in ones may have no tp_dict.
    if (<Type*>cls).tp_flags & Py_TPFLAGS_HEAPTYPE:
        return <dict>(<Type*>cls).tp_dict
    return NO_ATTRIBUTES


cdef class Packed:
    cdef int unpack(self, Record* owner) except -1:
        raise NotImplementedError


cdef inline bint is_packed(object value) noexcept:
    return not type_of(value).tp_flags & Py_TPFLAGS_HEAPTYPE and isinstance(value, Packed)


@cython.final
@cython.internal
cdef class SlotField:
    """An instance attribute that is kept in a slot whenever the class allows it."""

    cdef str spelling
    cdef Name name
    cdef object default
    cdef list owners  # the classes that define it
    cdef list rivals  # earlier fields with the same slot

    def __cinit__(self, permit, Name name, str spelling, default):
        if permit is not fields:
            raise TypeError("fields cannot be created from Python")
        self.name, self.spelling, self.default = name, spelling, default
        self.owners = []
        self.rivals = [fields[other] for other in fields if other % GROUP == <int>name % GROUP]

    def __get__(self, instance, cls):
        cdef PyObject** slot = NULL
        if instance is not None:
            slot = self.settled_slot(instance)
            if slot != NULL and slot[0] != NULL:
                return <object>slot[0]
            cls = type(instance)
        hidden = self.hidden_in(cls) if instance is None else self.hidden_from(instance)
        if instance is not None and type_of(hidden).tp_descr_set == NULL:
            value = dictionary_of(instance).get(self.spelling, MISSING)
            if value is not MISSING:
                return value
        if hidden is MISSING:
            raise self.missing_from(instance, cls)
        if type_of(hidden).tp_descr_get != NULL:
            return type(hidden).__get__(hidden, instance, cls)
        return hidden

    def __set__(self, instance, value):
        global key_edits
        cdef PyObject** slot = self.settled_slot(instance)
        if slot != NULL:
            key_edits += self.name == KEY and slot[0] != NULL
            Py_XSETREF(slot[0], keep(value))
            return
        hidden = self.hidden_from(instance)
        if type_of(hidden).tp_descr_set != NULL:
            type(hidden).__set__(hidden, instance, value)
        else:
            dictionary_of(instance)[self.spelling] = value

    def __delete__(self, instance):
        global key_edits
        cdef PyObject** slot = self.settled_slot(instance)
        key_edits += self.name == KEY
        if slot != NULL and slot[0] != NULL:
            Py_CLEAR(slot[0])
        elif dictionary_of(instance).pop(self.spelling, MISSING) is MISSING:
            raise self.missing_from(instance, type(instance))

    cdef PyObject** settled_slot(self, instance) except? NULL:
        # The slot, holding what Python code may see, or NULL if the field has none.
        cdef Record* record = <Record*>instance
        cdef PyObject** slot = slot_at(instance, self.name)
        if not resolve(type_of(instance), self.name).has_slot or record.spilled:
            return NULL
        if self.name == CALLBACKS and record.compact:
            expand_callbacks(record)
        elif slot[0] != NULL and is_packed(<object>slot[0]):
            packed = <Packed>slot[0]
            packed.unpack(record)
        return slot

    cdef bint is_in(self, Type* cls) noexcept:
        for owner in self.owners:
            if PyType_IsSubtype(cls, <Type*>owner):
                return True
        return False

    cdef object hidden_from(self, instance):
        if resolve(type_of(instance), self.name).hides:
            return self.hidden_in(type(instance))
        return self.default

    cdef object hidden_in(self, cls):
        # The class attribute that lookup would find if there were no fields.
        if isinstance(cls, type):
            for base in <tuple>(<Type*>cls).tp_mro:
                found = namespace_of(base).get(self.spelling, MISSING)
                if found is self and self.default is not MISSING:
                    return self.default
                if found is not MISSING and not isinstance(found, SlotField):
                    return found
        return MISSING

    cdef object missing_from(self, instance, cls):
        owner = f"type object {cls.__name__!r}" if instance is None else f"{cls.__name__!r} object"
        message = f"{owner} has no attribute {self.spelling!r}"
        return AttributeError(message, name=self.spelling, obj=instance)


cdef dict dictionary_of(object instance):
    return <dict>PyObject_GenericGetDict(instance, NULL)


cdef int define_fields(type cls, dict names, dict defaults=None) except -1:
    for spelling, name in names.items():
        if name not in fields:
            default = (defaults or {}).get(spelling, MISSING)
            fields[name] = SlotField(fields, name, spelling, default)
            spellings[<int>name] = keep(spelling)
        (<SlotField>fields[name]).owners.append(cls)
        setattr(cls, spelling, fields[name])
    return 0


cdef int define_stock(type cls, str spelling, Name name, Native native=NULL) except -1:
    assert len(stock_objects) < NATIVE_COUNT
    spellings[<int>name] = keep(spelling)
    natives[len(stock_objects)] = native
    stock_objects.append(namespace_of(cls)[spelling])
    stock_names.append(name)
    return 0


cdef int define_initialiser(type cls, Py_ssize_t count=-1, Initialiser initialiser=NULL) except -1:
    # What `cls.__init__` does when it is given `count` positional arguments, if that is common.
    initialisers[len(stock_objects)] = initialiser
    initialiser_counts[len(stock_objects)] = count
    return define_stock(cls, "__init__", INIT)


cdef int seal(tuple classes) except -1:
    for cls in classes:
        count_depth_in(cls)
        sealed[cls] = dict(namespace_of(cls))
        (<Type*>cls).tp_vectorcall = <void*>construct
    return 0


cdef int place_field(Type* cls, Name name, Answer* answer) except -1:
    # In a class with two bases that use one slot, the field defined first keeps it.
    cdef SlotField rival, field = fields.get(<int>name)
    if field is None or not field.is_in(cls):
        return 0
    hidden = field.hidden_in(<object>cls)
    answer.hides = hidden is not field.default
    answer.has_slot = type_of(hidden).tp_descr_set == NULL
    for rival in field.rivals:
        answer.has_slot &= not rival.is_in(cls)
    return 0


cdef bint has_stock_ancestry(Type* cls) except -1:
    cdef tuple ancestry = <tuple>cls.tp_mro
    cdef list ours = [base for base in ancestry if base in sealed]
    if not ours:
        return False
    cdef tuple expected = ours[0].__mro__
    expected = expected[:expected.index(Instance)]
    start = ancestry.index(ours[0])
    return ancestry[start:start + len(expected)] == expected and all(
        namespace_of(base).get(spelling) is sealed[base].get(spelling)
        for base in expected
        for spelling in ("__init__", "__exit__", "_do_put")
    )


cdef bint is_as_in_object(Type* cls, str spelling) noexcept:
    return class_attribute(cls, spelling) == class_attribute(&PyBaseObject_Type, spelling)


cdef bint has_plain_access(Type* cls) noexcept:
    return is_as_in_object(cls, "__getattribute__") and is_as_in_object(cls, "__setattr__")


cdef bint examine(Type* cls, Name name, Answer* answer) except -1:
    # Fills in `answer`, and returns whether the name is direct.
    cdef Py_ssize_t index
    if not PyType_IsSubtype(cls, &layout):
        return False
    if name == ANCESTRY:
        return has_stock_ancestry(cls)
    if name < PUBLIC_NOW:
        place_field(cls, name, answer)
    cdef PyObject* found = type_lookup(cls, spellings[<int>name])
    if found == NULL or not has_plain_access(cls):
        return False
    if isinstance(<object>found, SlotField):
        return (<SlotField>found).name == name and answer.has_slot and not answer.hides
    for index in range(len(stock_objects)):
        if found == <PyObject*>stock_objects[index] and stock_names[index] == name:
            answer.native = index
    return answer.native != 0


cdef inline Answer resolve(Type* cls, Name name) noexcept:
    cdef Answer* cached = cached_answer(cls, name)
    if likely(cached.version == cls.tp_version_tag):
        return cached[0]
    return resolve_afresh(cls, name)


cdef Answer resolve_afresh(Type* cls, Name name) noexcept:
    cdef Answer answer = NO_ANSWER
    class_attribute(cls, "__init__")  # any lookup gives the class a version, if it can have one
    cdef uint32_t version = cls.tp_version_tag
    answer.version = version
    if examine(cls, name, &answer):
        answer.direct_version = version
    if version != 0 and version == cls.tp_version_tag:
        cached_answer(cls, name)[0] = answer
    return answer


cdef bint resolves_directly(Type* cls, Name name) noexcept:
    cdef Answer answer = resolve(cls, name)
    return answer.direct_version == answer.version


cdef uint8_t resolve_method(object instance, Name name) noexcept:
    cdef uint8_t native = resolve(type_of(instance), name).native
    if native and has_attributes(instance):
        if PyDict_GetItem((<Record*>instance).attributes, spellings[<int>name]) != NULL:
            return 0
    return native


cdef inline bint is_spilled_field(object instance, Name name) noexcept:
    return (
        name < PUBLIC_NOW
        and resolves_directly(type_of(instance), name)
        and (<Record*>instance).spilled
        and (<Record*>instance).attributes != NULL
    )


cdef object look_up(object instance, Name name):
    cdef PyObject* value
    if is_spilled_field(instance, name):
        value = PyDict_GetItem((<Record*>instance).attributes, spellings[<int>name])
        if value != NULL:
            return <object>value
    return getattr(instance, <object>spellings[<int>name])


cdef int assign(object instance, Name name, object value) except -1:
    if is_spilled_field(instance, name):
        (<dict>(<Record*>instance).attributes)[<object>spellings[<int>name]] = value
    else:
        setattr(instance, <object>spellings[<int>name], value)
    return 0


cdef object bound_native(uint8_t native, object receiver):
    return PyMethod_New(stock_objects[native], receiver)


cdef int expand_callbacks(Record* record) except -1:
    cdef Record before = record[0]
    cdef bint was_collecting = pause_collector()
    try:
        callbacks = [
            bound_native(before.listeners[i], <object>before.slots[i])
            for i in range(2)
            if before.listeners[i]
        ]
    finally:
        resume_collector(was_collecting)
    record.compact = record.listeners[0] = record.listeners[1] = 0
    Py_CLEAR(record.slots[1])
    Py_XSETREF(record.slots[0], keep(callbacks))
    return 0


cdef int replace_in_slots(Record* owner, object old, object new) except -1:
    cdef Py_ssize_t i
    for i in range(SLOT_COUNT):
        if owner.slots[i] == <PyObject*>old:
            Py_XSETREF(owner.slots[i], keep(new))
    return 0


cdef inline bint is_sealed(Type* cls) noexcept:
    return cls.tp_vectorcall == <void*>construct  # subclasses do not inherit it


cdef void recycle(PyObject* instance) noexcept:
    # Most events die as soon as they are processed. Reusing them saves a tenth of an M/M/1 run.
    global spare_count
    cdef Record* record = <Record*>instance
    cdef Type* cls = <Type*>instance.ob_type
    if (
        Py_REFCNT(instance) == 1
        and is_sealed(cls)
        and cls.tp_finalize == NULL
        and record.weak_references == NULL
        and record.attributes == NULL
        and not record.spilled
        and spare_count < SPARE_LIMIT
    ):
        PyObject_GC_UnTrack(instance)
        clear_slots(record)
        if spare_count < SPARE_LIMIT:  # clearing can run anything
            spares[spare_count] = instance
            spare_count += 1
            return
        PyObject_GC_Track(instance)
    Py_XDECREF(instance)


cdef inline object allocate(Type* cls):
    global spare_count
    if spare_count == 0 or not is_sealed(cls):
        return cls.tp_alloc(cls, 0)
    spare_count -= 1
    cdef PyObject* spare = spares[spare_count]
    Py_XINCREF(<PyObject*>cls)
    Py_XDECREF(<PyObject*>spare.ob_type)
    Py_SET_TYPE(spare, cls)
    PyObject_GC_Track(spare)
    instance = <object>spare
    Py_DECREF(instance)
    return instance


cdef int prepare_for_calls(object instance) except -1:
    # Python 3.11 specialises method calls only on instances that have a dictionary, and later
    # versions only on those that have none.
    if PY_VERSION_HEX < 0x030C0000 and isinstance(instance, <object>&layout):
        dictionary_of(instance)
    return 0


cdef object construct(object cls, PyObject** arguments, size_t flags, PyObject* keywords):
    # `cls(...)` as a vectorcall, without a tuple of arguments or an instance dictionary.
    cdef Type* kind = <Type*>cls
    cdef Py_ssize_t count = PyVectorcall_NARGS(flags)
    cdef uint8_t native = 0
    Py_EnterRecursiveCall("")
    try:
        if (
            type_of(cls) == &PyType_Type
            and kind.tp_new == PyBaseObject_Type.tp_new
            and not kind.tp_flags & Py_TPFLAGS_IS_ABSTRACT
        ):
            native = resolve(kind, INIT).native
        if not native or count + (len(<tuple>keywords) if keywords != NULL else 0) > MOST_ARGUMENTS:
            return call_class(cls, arguments, count, keywords)
        instance = allocate(kind)
        if likely(keywords == NULL and count == initialiser_counts[native]):
            initialisers[native](instance, arguments)
        else:
            call_initialiser(stock_objects[native], instance, arguments, count, keywords)
        return instance
    finally:
        Py_LeaveRecursiveCall()


cdef object call_initialiser(
    object function, object instance, PyObject** arguments, Py_ssize_t count, PyObject* keywords
):
    cdef PyObject* stack[MOST_ARGUMENTS + 1]
    cdef Py_ssize_t i
    stack[0] = <PyObject*>instance
    for i in range(count + (len(<tuple>keywords) if keywords != NULL else 0)):
        stack[i + 1] = arguments[i]
    return PyObject_Vectorcall(function, stack, count + 1, keywords)


cdef object call_class(object cls, PyObject** arguments, Py_ssize_t count, PyObject* keywords):
    cdef Py_ssize_t i
    if type_of(cls) != &PyType_Type or not is_sealed(<Type*>cls):
        return PyObject_Vectorcall(cls, arguments, count, keywords)
    positional = tuple([<object>arguments[i] for i in range(count)])
    names = <tuple>keywords if keywords != NULL else ()
    named = {names[i]: <object>arguments[count + i] for i in range(len(names))}
    return PyType_Type.tp_call(cls, positional, <PyObject*>named)


cdef object spill(object instance, void* unused):
    # Whoever holds __dict__ expects to read and write every attribute there.
    global key_edits
    cdef Record* record = <Record*>instance
    cdef SlotField field
    cdef PyObject** slot
    cdef dict attributes = dictionary_of(instance)
    if record.spilled:
        return attributes
    for field in fields.values():
        slot = field.settled_slot(instance)
        if slot != NULL and slot[0] != NULL:
            attributes[field.spelling] = <object>slot[0]
            key_edits += field.name == KEY
    record.spilled = True
    clear_slots(record)
    return attributes


cdef int replace_dictionary(object instance, PyObject* attributes, void* unused) except -1:
    spill(instance, NULL)
    return PyObject_GenericSetDict(instance, attributes, NULL)


cdef inline void clear_slots(Record* record) noexcept:
    cdef Py_ssize_t i
    record.compact = record.listeners[0] = record.listeners[1] = 0
    for i in range(SLOT_COUNT):
        Py_CLEAR(record.slots[i])


cdef int traverse(PyObject* instance, visitproc visit, void* argument) noexcept:
    cdef Record* record = <Record*>instance
    cdef int i, outcome
    for i in range(SLOT_COUNT):
        if record.slots[i] != NULL:
            outcome = visit(record.slots[i], argument)
            if outcome:
                return outcome
    return visit(record.attributes, argument) if record.attributes != NULL else 0


cdef int clear(PyObject* instance) noexcept:
    clear_slots(<Record*>instance)
    Py_CLEAR((<Record*>instance).attributes)
    return 0


cdef void deallocate(PyObject* instance) noexcept:
    PyObject_GC_UnTrack(instance)
    if (<Record*>instance).weak_references != NULL:
        PyObject_ClearWeakRefs(instance)
    clear(instance)
    (<Type*>instance.ob_type).tp_free(instance)


cdef object ready_layout():
    # A cdef class would make each instance's dictionary at once, and could not trace `slots`.
    cdef Record sample
    layout_attributes[0].name = "__dict__"
    layout_attributes[0].get = <void*>spill
    layout_attributes[0].set = <void*>replace_dictionary
    Py_SET_REFCNT(<PyObject*>&layout, 1)
    layout.tp_name = "cimba.simpy._record.Layout"
    layout.tp_basicsize = sizeof(Record)
    layout.tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC
    layout.tp_dictoffset = <char*>&sample.attributes - <char*>&sample
    layout.tp_weaklistoffset = <char*>&sample.weak_references - <char*>&sample
    layout.tp_getset = layout_attributes
    layout.tp_new = PyBaseObject_Type.tp_new
    layout.tp_traverse = traverse
    layout.tp_clear = clear
    layout.tp_dealloc = deallocate
    PyType_Ready(&layout)
    return <object>&layout


class Instance(ready_layout()):
    """The base of environments, events and resources."""

    def __getstate__(self):
        vars(self)  # copying reads the fields from the dictionary
        return super().__getstate__()
