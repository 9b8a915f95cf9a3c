# cython: binding=True, boundscheck=True, wraparound=True
"""The event queue. `_calendar.pxd` describes its two forms."""

from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from cpython.ref cimport Py_DECREF, Py_XDECREF

from cimba._engine._hints cimport likely, prefetch
from ._capi cimport Py_REFCNT, Py_XSETREF, Type, keep, visitproc
from ._collector cimport pause_collector, resume_collector
from ._numbers cimport as_double, as_integer
from ._record cimport (
    EVENT_IDS,
    NOW,
    QUEUE,
    Name,
    load,
    look_up,
    replace_in_slots,
    slot_at,
    slot_of,
    store,
)

from heapq import heappop, heappush
from itertools import count

NO_EVENT = object()

cdef object ZERO = 0
cdef const int64_t ID_LIMIT = 1LL << 53
cdef const int64_t PRIORITY_LIMIT = 1 << 9
cdef const Py_ssize_t CACHED_ENTRIES = 4096  # more than this are worth fetching ahead


cdef inline bint precedes(Booking* a, Booking* b) noexcept:
    if likely(a.key != b.key):
        return a.key < b.key
    return a.order < b.order


cdef inline void sift_up(Booking* entries, Py_ssize_t hole, Booking entry) noexcept:
    while hole > 0 and precedes(&entry, &entries[(hole - 1) >> 1]):
        entries[hole] = entries[(hole - 1) >> 1]
        hole = (hole - 1) >> 1
    entries[hole] = entry


cdef inline void prefetch_descendants(Booking* entries, Py_ssize_t child) noexcept:
    # The eight entries two levels below `child` and its sibling.
    cdef Py_ssize_t pair
    for pair in range(5):
        prefetch(entries + 4 * child + 3 + 2 * pair)


cdef inline Booking pop_first(EventList calendar) noexcept:
    cdef Booking* entries = calendar.entries
    cdef Booking first = entries[0]
    calendar.size -= 1
    cdef Py_ssize_t hole = 0, child = 1, size = calendar.size
    while child < size:
        if size > CACHED_ENTRIES:
            prefetch_descendants(entries, child)
        if child + 1 < size:
            child += not precedes(&entries[child], &entries[child + 1])
        entries[hole] = entries[child]
        hole = child
        child = 2 * hole + 1
    sift_up(entries, hole, entries[size])
    if size > CACHED_ENTRIES:
        prefetch(entries[0].time)
        prefetch(entries[0].event)
        prefetch(<char*>entries[0].event + 64)
    return first


cdef class EventList(Packed):
    def __dealloc__(self):
        clear(<PyObject*>self)

    cdef int reserve(self, Py_ssize_t size) except -1:
        cdef Booking* entries = <Booking*>PyMem_Realloc(self.entries, size * sizeof(Booking))
        if entries == NULL:
            raise MemoryError
        self.entries, self.allocated = entries, size
        return 0

    cdef int unpack(self, Record* owner) except -1:
        cdef Booking entry
        cdef int64_t event_id
        cdef Py_ssize_t i
        cdef bint was_collecting = pause_collector()
        try:
            queue = []
            for i in range(self.size):
                entry = self.entries[i]
                event_id = entry.order & (ID_LIMIT - 1)
                priority = (entry.order - event_id) // ID_LIMIT
                queue.append((<object>entry.time, priority, event_id, <object>entry.event))
            ids = count(self.next_id)
        finally:
            resume_collector(was_collecting)
        Py_XSETREF(slot_at(<object>owner, EVENT_IDS)[0], keep(ids))
        return replace_in_slots(owner, self, queue)


cdef int traverse(PyObject* instance, visitproc visit, void* argument) noexcept:
    cdef Py_ssize_t i
    cdef int outcome
    for i in range((<EventList>instance).size):
        outcome = visit((<EventList>instance).entries[i].event, argument)
        if outcome:
            return outcome
    return 0


cdef int clear(PyObject* instance) noexcept:
    cdef Booking* entries = (<EventList>instance).entries
    cdef Py_ssize_t i, size = (<EventList>instance).size
    (<EventList>instance).entries = NULL
    (<EventList>instance).size = (<EventList>instance).allocated = 0
    for i in range(size):
        Py_XDECREF(entries[i].time)
        Py_XDECREF(entries[i].event)
    PyMem_Free(entries)
    return 0


# Cython traces only the attributes that are objects.
(<Type*>EventList).tp_traverse = traverse
(<Type*>EventList).tp_clear = clear


cdef inline PyObject* packed_calendar(object env) noexcept:
    # Borrowed, and good only until other code runs. NULL if the queue is plain.
    cdef PyObject** slot = slot_of(env, QUEUE)
    if slot != NULL and slot[0] != NULL and type(<object>slot[0]) is EventList:
        return slot[0]
    return NULL


cdef bint read_entry(object row, Booking* entry) noexcept:
    cdef int64_t priority = 0, event_id = 0
    if type(row) is not tuple or len(<tuple>row) != 4:
        return False
    time, event = (<tuple>row)[0], (<tuple>row)[3]
    if not (
        as_double(time, &entry.key)
        and as_integer((<tuple>row)[1], PRIORITY_LIMIT, &priority)
        and as_integer((<tuple>row)[2], ID_LIMIT, &event_id)
        and event_id >= 0
    ):
        return False
    entry.order = priority * ID_LIMIT + event_id
    entry.time, entry.event = keep(time), keep(event)
    return True


cdef inline bint is_private(PyObject** slot, object cls) noexcept:
    return (
        slot != NULL
        and slot[0] != NULL
        and type(<object>slot[0]) is cls
        and Py_REFCNT(slot[0]) == 1
    )


cdef int try_to_pack(object env) except -1:
    cdef EventList calendar = EventList.__new__(EventList)
    cdef PyObject** queue = slot_of(env, QUEUE)
    cdef PyObject** ids = slot_of(env, EVENT_IDS)
    if not (is_private(queue, list) and is_private(ids, count)):
        return 0
    # A count shows its position, and a step other than one, only in its repr.
    position = repr(<object>ids[0]).removeprefix("count(").removesuffix(")")
    if not position.isdigit() or not as_integer(int(position), ID_LIMIT // 2, &calendar.next_id):
        return 0
    calendar.reserve(len(<list>queue[0]))
    for row in <list>queue[0]:
        if not read_entry(row, &calendar.entries[calendar.size]):
            return 0
        calendar.size += 1
    Py_XSETREF(ids[0], keep(calendar))
    Py_XSETREF(queue[0], keep(calendar))
    return 0


cdef int reset_calendar(object env) except -1:
    env._queue = []
    env._eid = count()
    return try_to_pack(env)


cdef inline object later(object now, object delay):
    if type(now) is float and type(delay) is float:
        return PyFloat_AS_DOUBLE(now) + PyFloat_AS_DOUBLE(delay)
    if delay is ZERO and (type(now) is float or type(now) is int):
        return now
    return now + delay


cdef int push(object env, object event, object priority, object delay) except -1:
    cdef int64_t rank = 0
    time = later(load(env, NOW), delay)
    if as_integer(priority, PRIORITY_LIMIT, &rank):
        return push_at(env, event, rank, time)
    return push_plain(env, event, priority, time)


cdef int push_now(object env, object event, int priority) except -1:
    return push_at(env, event, priority, later(load(env, NOW), ZERO))


cdef int push_after(object env, object event, object delay) except -1:
    return push_at(env, event, NORMAL_PRIORITY, later(load(env, NOW), delay))


cdef inline int push_at(object env, object event, int64_t priority, object time) except -1:
    cdef double key = 0
    cdef bint fits = as_double(time, &key)
    cdef PyObject* calendar = packed_calendar(env)
    if calendar == NULL or not fits:
        return push_plain(env, event, priority, time)
    cdef Py_ssize_t size = (<EventList>calendar).size
    if size == (<EventList>calendar).allocated:
        (<EventList>calendar).reserve(size + size // 2 + 16)
    cdef int64_t order = priority * ID_LIMIT + (<EventList>calendar).next_id
    (<EventList>calendar).next_id += 1
    (<EventList>calendar).size += 1
    sift_up((<EventList>calendar).entries, size, Booking(key, order, keep(time), keep(event)))
    return 0


cdef int push_plain(object env, object event, object priority, object time) except -1:
    heappush(plain(env, QUEUE), (time, priority, next(plain(env, EVENT_IDS)), event))
    return 0


cdef inline object plain(object env, Name name):
    value = load(env, name)
    return look_up(env, name) if type(value) is EventList else value


cdef object advance(object env):
    cdef PyObject* packed = packed_calendar(env)
    if packed == NULL:
        return advance_plain(env)
    if (<EventList>packed).size == 0:
        return NO_EVENT
    cdef Booking first = pop_first(<EventList>packed)
    time, event = <object>first.time, <object>first.event
    Py_DECREF(time)
    Py_DECREF(event)
    store(env, NOW, time)
    return event


cdef object advance_plain(object env):
    cdef Record* record = <Record*>env
    queue = plain(env, QUEUE)
    try:
        time, _, _, event = heappop(queue)
    except IndexError:
        return NO_EVENT
    store(env, NOW, time)
    if slot_of(env, QUEUE) != NULL:
        # Waiting this long keeps the cost of changing form small beside the steps between.
        record.plain_operations += 1
        if record.plain_operations > 8 * len(queue) + 256:
            record.plain_operations = 0
            del queue
            try_to_pack(env)
    return event


cdef object next_time(object env, object default):
    cdef PyObject* packed = packed_calendar(env)
    if packed != NULL:
        return <object>(<EventList>packed).entries[0].time if (<EventList>packed).size else default
    try:
        return plain(env, QUEUE)[0][0]
    except IndexError:
        return default
