# Writes an event log in its packed form, which `cimba/_log/packed.py` describes and reads.

cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport INT32_MIN, int32_t, int64_t
from libc.string cimport memcpy

from cimba._engine._hints cimport likely, unlikely
from cimba._engine._values cimport Value


cdef enum LogColumn:
    ACTIONS
    PROCESSES
    ENTITIES
    UNITS
    ITEMS
    AMOUNTS
    PRIORITIES
    COLUMNS

cdef enum:
    BLOCK_ROWS = 1024
    ELSEWHERE = -1  # an item's or an amount's cell, if its value is the next on that tape


@cython.final
cdef class Tape:
    # Bytes that are only added to.
    cdef bytearray memory  # nothing else refers to it until close()
    cdef char* cursor
    cdef Py_ssize_t room  # after the cursor

    cdef int grow(self, Py_ssize_t size) except -1
    cdef object close(self, str dtype)  # as an array; the tape is empty again

    cdef inline char* claim(self, Py_ssize_t size) except NULL:
        if unlikely(size > self.room):
            self.grow(size)
        self.cursor += size
        self.room -= size
        return self.cursor - size

    cdef inline int add_real(self, double value) except -1:
        memcpy(self.claim(sizeof(value)), &value, sizeof(value))
        return 0


@cython.final
cdef class Roll:
    # Numbers things from 1, and notes the kind and the name of each.
    cdef dict kinds  # the number of each, in order
    cdef str latest_kind
    cdef int32_t latest_number  # of that kind
    cdef Tape kind
    cdef dict own  # names, by number
    cdef int32_t count

    cpdef int32_t add(self, str kind, str name) except -1  # the name may be None
    cdef dict close(self)


cdef struct Sighting:
    PyObject* address  # not owned; NULL in an empty place
    PyObject* witness  # owned: a weak reference to that object, or itself if it can have none
    int32_t number


@cython.final
cdef class Items:
    # Tells objects apart by identity, and text by value.
    cdef Roll roll
    cdef dict by_value
    cdef dict classes  # an ItemClass for each
    cdef Sighting* seen  # owned: a hash table by address, at most half full
    cdef size_t size, used  # the size is 0 or a power of two

    cdef int32_t number_of(self, object item) except -1
    cdef Sighting* place_of(self, PyObject* address) noexcept
    cdef int make_room(self) except -1


@cython.final
cdef class Logbook:
    # The latest rows wait in `cells`. A full block is packed only when another row comes, so the
    # latest row can always be changed.
    cdef int32_t[<int>COLUMNS][BLOCK_ROWS] cells
    cdef Py_ssize_t filled
    cdef Tape blocks, times, amounts, priorities, values
    cdef readonly Roll processes
    cdef Items items
    cdef readonly list entities  # for each, a dict of the fields of `format.LoggedEntity`

    cdef int pack_block(self) except -1
    cdef int set_item(self, Value item) except -1  # of the latest row
    cdef int set_units(self, list numbers) except -1  # likewise; it adds rows for all but the first
    cpdef int32_t describe(self, int32_t entity, dict fields) except -1

    cdef inline int add(
        self, double time, int action, int32_t process, int32_t entity, int32_t unit,
        double amount, int64_t priority,
    ) except -1:
        if unlikely(self.filled == BLOCK_ROWS):
            self.pack_block()
        cdef Py_ssize_t row = self.filled
        if likely(0 <= amount < 1e9 and amount == <int32_t>amount):
            self.cells[<int>AMOUNTS][row] = <int32_t>amount
        else:
            self.cells[<int>AMOUNTS][row] = ELSEWHERE
            self.amounts.add_real(amount)
        if unlikely(priority != <int32_t>priority or priority == INT32_MIN):
            memcpy(self.priorities.claim(sizeof(priority)), &priority, sizeof(priority))
            priority = INT32_MIN
        self.times.add_real(time)
        self.cells[<int>ACTIONS][row] = action
        self.cells[<int>PROCESSES][row] = process
        self.cells[<int>ENTITIES][row] = entity
        self.cells[<int>UNITS][row] = unit
        self.cells[<int>ITEMS][row] = 0
        self.cells[<int>PRIORITIES][row] = <int32_t>priority
        self.filled = row + 1
        return 0


cpdef str name_of(object thing)  # its own, or None
