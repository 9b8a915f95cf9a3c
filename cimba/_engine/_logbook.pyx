"""Writes an event log, for any front end."""

cimport cython
from cpython.bytearray cimport PyByteArray_AS_STRING
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.ref cimport Py_INCREF, Py_XDECREF
from cpython.weakref cimport PyWeakref_NewRef
from libc.stdint cimport INT32_MAX, uint8_t, uint16_t, uint32_t, uint64_t

from cimba._engine._cpython cimport Py_REFCNT
from cimba._engine._values cimport (
    FLOAT, INT, OBJECT, box, float_in, int_in, kind_of, peek, pointer,
)

from enum import Enum
from inspect import getattr_static
from types import MemberDescriptorType

import numpy as np


cdef extern from "Python.h":
    int PyByteArray_Resize(object array, Py_ssize_t size) except -1


cdef int64_t EXACT = 2**53  # floats have every whole number up to here
cdef object FLOAT64 = np.float64, FLOAT32 = np.float32, INT64 = np.int64, INT32 = np.int32


cdef inline bint is_real(object thing) noexcept:
    return type(thing) is float or type(thing) is FLOAT64 or type(thing) is FLOAT32


cdef inline bint is_whole(object thing) noexcept:
    return type(thing) is int or type(thing) is INT64 or type(thing) is INT32


@cython.final
cdef class Tape:
    def __cinit__(self):
        self.memory = bytearray()

    cdef int grow(self, Py_ssize_t size) except -1:
        # A bytearray allocates an eighth more than it is asked for, so adding takes linear time.
        cdef Py_ssize_t used = len(self.memory) - self.room, room = max(size, 512, used // 64)
        PyByteArray_Resize(self.memory, used + room)
        self.cursor, self.room = PyByteArray_AS_STRING(self.memory) + used, room
        return 0

    cdef object close(self, str dtype):
        PyByteArray_Resize(self.memory, len(self.memory) - self.room)
        written, self.memory, self.room = self.memory, bytearray(), 0
        return np.frombuffer(written, dtype)


@cython.final
cdef class Roll:
    def __cinit__(self):
        self.kinds, self.own, self.kind, self.count = {}, {}, Tape(), -1
        self.add("", None)

    cpdef int32_t add(self, str kind, str name) except -1:
        """Give a number to one more, which is of that `kind` and may have a `name`."""
        if unlikely(self.count == INT32_MAX):
            raise OverflowError("an event log holds at most 2**31 - 1 processes, and as many items")
        if kind is not self.latest_kind:
            self.latest_number = self.kinds.setdefault(kind, len(self.kinds))
            self.latest_kind = kind
        memcpy(self.kind.claim(sizeof(int32_t)), &self.latest_number, sizeof(int32_t))
        self.count += 1
        if name is not None:
            self.own[self.count] = name
        return self.count

    cdef dict close(self):
        return {"kinds": list(self.kinds), "kind": self.kind.close("i4"), "own": self.own}


cpdef str name_of(object thing):
    """What a user would call it, or None. It runs none of the user's code."""
    if isinstance(thing, str):
        return str.__str__(thing)
    if isinstance(thing, Enum):
        return thing._name_
    if thing is None or type(thing) is bool or is_whole(thing) or is_real(thing):
        return str(thing)
    if isinstance(thing, tuple) and "name" in getattr(type(thing), "_fields", ()):
        name = thing[thing._fields.index("name")]
    else:
        name = getattr_static(thing, "name", None)
        if type(name) is MemberDescriptorType:
            name = getattr(thing, "name", None)
    return name if type(name) is str else None


@cython.final
@cython.internal
cdef class ItemClass:
    # The first item of a class shows whether the others are worth asking for their names.
    cdef str name
    cdef bint has_names, has_name_attribute, is_weak

    def __cinit__(self, first):
        cls = type(first)
        self.name, self.has_names = cls.__name__, name_of(first) is not None
        is_plain = cls.__getattribute__ is object.__getattribute__
        is_special = first is None or isinstance(first, (int, str, Enum))
        is_special = is_special or hasattr(cls, "__getattr__")
        self.has_name_attribute = self.has_names and is_plain and not is_special
        self.is_weak = cls.__weakrefoffset__ != 0

    cdef str name_for(self, object item):
        if not self.has_name_attribute:
            return name_of(item) if self.has_names else None
        name = getattr(item, "name", None)
        return name if type(name) is str else None


cdef inline bint is_alive(Sighting* sighting) except -1:
    if sighting.witness == sighting.address:
        return Py_REFCNT(sighting.witness) > 1
    return (<object>sighting.witness)() is not None


@cython.final
cdef class Items:
    def __cinit__(self):
        self.roll, self.by_value, self.classes = Roll(), {}, {}

    def __dealloc__(self):
        for place in range(self.size):
            Py_XDECREF(self.seen[place].witness)
        PyMem_Free(self.seen)

    cdef Sighting* place_of(self, PyObject* address) noexcept:
        cdef size_t place = (<uint64_t><size_t>address * 0x9E3779B97F4A7C15ULL) >> 32
        while True:
            place &= self.size - 1
            if self.seen[place].address == address or self.seen[place].address == NULL:
                return &self.seen[place]
            place += 1

    cdef int make_room(self) except -1:
        # Forgets the items that the model has let go of.
        cdef Sighting* old = self.seen
        cdef size_t place, old_size = self.size, size = 64, alive = 0
        cdef list gone = []  # freed last, since that may run the user's code
        for place in range(old_size):
            alive += old[place].address != NULL and is_alive(&old[place])
        while size < 4 * alive:
            size *= 2
        cdef Sighting* fresh = <Sighting*>PyMem_Calloc(size, sizeof(Sighting))
        if fresh == NULL:
            raise MemoryError
        self.seen, self.size, self.used = fresh, size, alive
        for place in range(old_size):
            if old[place].address != NULL and is_alive(&old[place]):
                self.place_of(old[place].address)[0] = old[place]
            elif old[place].address != NULL:
                gone.append(<object>old[place].witness)
                Py_XDECREF(old[place].witness)
        PyMem_Free(old)
        return 0

    cdef int32_t number_of(self, object item) except -1:
        if type(item) is str or is_whole(item):
            if item not in self.by_value:
                self.by_value[item] = self.roll.add(type(item).__name__, str(item))
            return self.by_value[item]
        cdef Sighting* sighting = self.place_of(<PyObject*>item) if self.size else NULL
        if sighting != NULL and sighting.address != NULL:
            if sighting.witness == sighting.address or is_alive(sighting):
                return sighting.number
        cdef ItemClass cls = self.classes.get(type(item))
        if cls is None:
            cls = self.classes[type(item)] = ItemClass(item)
        cdef int32_t number = self.roll.add(cls.name, cls.name_for(item))
        witness = PyWeakref_NewRef(item, None) if cls.is_weak else item
        while 2 * self.used >= self.size:
            self.make_room()
        sighting = self.place_of(<PyObject*>item)
        self.used += sighting.address == NULL
        Py_XDECREF(sighting.witness)  # a dead weak reference, if anything
        Py_INCREF(witness)
        sighting[0] = Sighting(<PyObject*>item, <PyObject*>witness, number)
        return number


cdef inline bint is_number(object item) except -1:
    return is_real(item) or (is_whole(item) and -EXACT <= item <= EXACT)


ctypedef fused Cell:
    uint8_t
    uint16_t
    uint32_t


cdef inline void narrow(int32_t* cells, Py_ssize_t count, int32_t least, Cell* packed) noexcept:
    for row in range(count):
        packed[row] = <Cell>(<uint32_t>cells[row] - <uint32_t>least)


cdef int pack_column(Tape tape, int32_t* cells, Py_ssize_t count) except -1:
    cdef int32_t least = cells[0], most = cells[0], differing = 0
    cdef Py_ssize_t row
    for row in range(count):  # most columns are constant, and this is the quickest way to see it
        differing |= cells[row] ^ least
    for row in range(count if differing else 0):
        least, most = min(least, cells[row]), max(most, cells[row])
    cdef int64_t span = <int64_t>most - least
    cdef int32_t width = 0 if span == 0 else 1 if span < 1 << 8 else 2 if span < 1 << 16 else 4
    cdef Py_ssize_t words = (count * width + 3) // 4
    cdef int32_t* packed = <int32_t*>tape.claim(4 * (2 + words))
    packed[1 + words] = 0  # the padding
    packed[0], packed[1] = least, width
    if width == 1:
        narrow(cells, count, least, <uint8_t*>(packed + 2))
    elif width == 2:
        narrow(cells, count, least, <uint16_t*>(packed + 2))
    elif width == 4:
        narrow(cells, count, least, <uint32_t*>(packed + 2))
    return 0


@cython.final
cdef class Logbook:
    """Takes rows in order of time. `close()` gives the packed log."""

    def __cinit__(self):
        self.blocks, self.times, self.amounts = Tape(), Tape(), Tape()
        self.priorities, self.values = Tape(), Tape()
        self.processes, self.items = Roll(), Items()
        self.entities = [{"name": "", "kind": "condition"}]

    cdef int pack_block(self) except -1:
        for column in range(<int>COLUMNS if self.filled else 0):
            pack_column(self.blocks, self.cells[column], self.filled)
        self.filled = 0
        return 0

    cdef int set_item(self, Value item) except -1:
        cdef Py_ssize_t row = self.filled - 1
        if kind_of(item) == OBJECT:
            item = peek(pointer(item))
        if kind_of(item) == FLOAT:
            self.values.add_real(float_in(item))
        elif kind_of(item) == INT and -EXACT <= int_in(item) <= EXACT:
            self.values.add_real(int_in(item))
        elif is_number(thing := box(item)):
            self.values.add_real(thing)
        else:
            self.cells[<int>ITEMS][row] = self.items.number_of(thing)
            return 0
        self.cells[<int>ITEMS][row] = ELSEWHERE
        return 0

    cdef int set_units(self, list numbers) except -1:
        cdef Py_ssize_t row = self.filled - 1
        cdef int32_t action = self.cells[<int>ACTIONS][row]
        cdef int32_t process = self.cells[<int>PROCESSES][row]
        cdef int32_t entity = self.cells[<int>ENTITIES][row]
        cdef int64_t priority = self.cells[<int>PRIORITIES][row]
        cdef double time = (<double*>self.times.cursor - 1)[0]
        if priority == INT32_MIN:
            priority = (<int64_t*>self.priorities.cursor - 1)[0]
        self.cells[<int>UNITS][row] = numbers[0]
        for index in range(1, len(numbers)):
            self.add(time, action, process, entity, numbers[index], 0, priority)
        return 0

    cpdef int32_t describe(self, int32_t entity, dict fields) except -1:
        """Set some fields of an entity, or with 0 of a new one. Returns its number."""
        if entity == 0:
            self.entities.append(fields)
            return len(self.entities) - 1
        with cython.boundscheck(True):
            self.entities[entity].update(fields)
        return entity

    def write(
        self, double time, int action, int32_t process, int32_t entity=0, double amount=0,
        int32_t unit=-1, int64_t priority=0,
    ):
        """Add a row that has no item."""
        self.add(time, action, process, entity, unit, amount, priority)

    def key_of(self, item):
        """What stands for `item` in `write_item`. It keeps nothing alive."""
        if is_number(item):
            return tuple([float(item)])
        return self.items.number_of(item)

    def write_item(self, double time, int action, int32_t process, int32_t entity, key):
        """Add a row for one item."""
        self.add(time, action, process, entity, -1, 1, 0)
        if type(key) is tuple:
            self.values.add_real(key[0])
        self.cells[<int>ITEMS][self.filled - 1] = ELSEWHERE if type(key) is tuple else key

    def close(self):
        """All that was written, as plain data. The logbook is of no more use."""
        self.pack_block()
        return {
            "block_rows": <int>BLOCK_ROWS,
            "blocks": self.blocks.close("u1"),
            "times": self.times.close("f8"),
            "amounts": self.amounts.close("f8"),
            "priorities": self.priorities.close("i8"),
            "values": self.values.close("f8"),
            "processes": self.processes.close(),
            "items": self.items.roll.close(),
            "entities": self.entities,
        }
