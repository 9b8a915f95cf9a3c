# cython: binding=True, boundscheck=True, wraparound=True
"""Lists that stay cheap when they are long. See `_lines.pxd`."""

cimport cython
from cpython.list cimport PyList_Check, PyList_Insert, PyList_SetSlice
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from ..._heap cimport (
    Heap,
    Node,
    heap_free,
    heap_insert,
    heap_owners,
    heap_remove,
    heap_top,
    precedes,
)
from .._capi cimport PyBaseObject_Type, PyGC_Disable, PyGC_Enable, PySequence_Fast_ITEMS, type_of
from .._numbers cimport as_double
from .._record cimport (
    KEY,
    is_unshared,
    key_edits,
    load,
    look_up,
    replace_in_slots,
    slot_of,
)
from .._recursion cimport count_depth_in

from contextlib import suppress
from operator import attrgetter

cdef enum:
    APPENDS_BEFORE_PACKING = 64  # about what packing and unpacking cost, in plain appends
    ABSENT = -1
    UNKNOWN = -2

cdef object DECLINED = object()
key_of = attrgetter("key")


class SortedQueue(list):
    """A list of requests that is sorted by their `key` at each `append`."""

    __module__ = "cimba.simpy.resources.resource"

    def __init__(self, maxlen=None):
        super().__init__()
        self.maxlen = maxlen

    def append(self, item):
        """Add `item` in order. Raises RuntimeError if there are `maxlen` already."""
        require_room(self, len(self))
        if not insert_if_sorted(self, item):
            super().append(item)
            super().sort(key=key_of)


count_depth_in(SortedQueue)

cdef object SORTED_QUEUE = SortedQueue
cdef object STOCK_APPEND = SortedQueue.append
cdef object LIST_POP = SortedQueue.pop, LIST_REMOVE = SortedQueue.remove


cdef int require_room(object queue, Py_ssize_t length) except -1:
    maxlen = queue.maxlen
    if maxlen is not None and length >= maxlen:
        raise RuntimeError("Cannot append event. Queue is full.")
    return 0


cdef inline bint read_key(object request, Node* node) noexcept:
    # Turns the usual key, (number, number, bool), into a Node that sorts the same way.
    cdef PyObject** slot = slot_of(request, KEY)
    cdef double time = 0
    cdef int64_t bits = 0
    if slot == NULL or slot[0] == NULL or type(<object>slot[0]) is not tuple:
        return False
    key = <tuple>slot[0]
    if len(key) != 3 or type(key[2]) is not bool:
        return False
    if not (as_double(key[0], &node.time) and as_double(key[1], &time)):
        return False
    cdef double magnitude = abs(time)
    memcpy(&bits, &magnitude, sizeof(bits))  # non-negative doubles order as their bits do
    node.priority = bits if time < 0 else -bits
    node.rank = <uint64_t>(key[2] is True) << 63
    return True


cdef bint insert_if_sorted(object queue, object request) except -1:
    # Members and their keys can be edited at any time, so every one has to be looked at.
    cdef Node new, previous, current
    cdef Py_ssize_t i, place = 0
    if type(queue) is not SORTED_QUEUE or not read_key(request, &new):
        return False
    for i in range(PyList_GET_SIZE(queue)):
        if not read_key(<object>PySequence_Fast_ITEMS(queue)[i], &current):
            return False
        if i and precedes(&current, &previous):
            return False
        place += not precedes(&new, &current)
        previous = current
    PyList_Insert(queue, place, request)
    return True


cdef class Line(Packed):
    cdef object at(self, Py_ssize_t index):
        return DECLINED

    cdef object pop(self, Py_ssize_t index):
        return DECLINED

    cdef bint append(self, object member) except -1:
        return False


@cython.final
@cython.internal
cdef class Backlog(Line):
    """A list whose members are its last `size` elements. Those before are None."""

    cdef inline Py_ssize_t start(self) noexcept:
        return PyList_GET_SIZE(self.plain) - self.size

    cdef object at(self, Py_ssize_t index):
        return (<list>self.plain)[self.start() + index]

    cdef object pop(self, Py_ssize_t index):
        cdef Py_ssize_t start = self.start()
        member = self.at(index)
        (<list>self.plain)[start + index] = None
        cdef PyObject** members = PySequence_Fast_ITEMS(self.plain) + start
        memmove(members + 1, members, index * sizeof(PyObject*))
        members[0] = <PyObject*>None
        self.size -= 1
        if start > self.size + LONG:
            del (<list>self.plain)[:self.start()]
        return member

    cdef bint append(self, object member) except -1:
        (<list>self.plain).append(member)
        self.size += 1
        return True

    cdef int unpack(self, Record* owner) except -1:
        del (<list>self.plain)[:self.start()]
        return replace_in_slots(owner, self, self.plain)


@cython.final
@cython.internal
cdef class Ticket:
    cdef Node node  # its owner is the request that this ticket is filed under


@cython.final
@cython.internal
cdef class Ranking(Line):
    """The members of a SortedQueue, on the hashheap. The queue itself is empty meanwhile."""

    cdef Heap heap
    cdef dict tickets  # by request; owns every node in the heap
    cdef uint64_t arrivals
    cdef uint64_t key_edits  # the count at which the nodes were known to match the keys

    def __dealloc__(self):
        heap_free(&self.heap)

    cdef object at(self, Py_ssize_t index):
        return <object>heap_top(&self.heap).owner if index == 0 and self.size else DECLINED

    cdef object pop(self, Py_ssize_t index):
        request = self.at(index)
        if request is not DECLINED and not self.remove(request):
            return DECLINED
        return request

    cdef bint append(self, object request) except -1:
        if self.key_edits != key_edits or not self.size or not is_stock_queue(self.plain):
            return False
        require_room(self.plain, self.size)
        return self.admit(request)

    cdef bint admit(self, object request) except -1:
        cdef Ticket ticket = Ticket.__new__(Ticket)
        if not has_identity(request) or not read_key(request, &ticket.node):
            return False
        if self.tickets.setdefault(request, ticket) is not ticket:
            return False
        ticket.node.owner = <PyObject*>request
        ticket.node.rank |= self.arrivals
        heap_insert(&self.heap, &ticket.node)
        self.arrivals += 1
        self.size += 1
        return True

    cdef bint remove(self, object request) except -1:
        cdef Ticket ticket = self.tickets.pop(request, None) if has_identity(request) else None
        if ticket is None:
            return False
        heap_remove(&self.heap, &ticket.node)
        self.size -= 1
        return True

    cdef int unpack(self, Record* owner) except -1:
        cdef bint was_collecting = PyGC_Disable()  # a finalizer might cancel a request
        try:
            PyList_SetSlice(self.plain, 0, 0, heap_owners(&self.heap))
        finally:
            if was_collecting:
                PyGC_Enable()
        return replace_in_slots(owner, self, self.plain)


cdef inline bint has_identity(object member) noexcept:
    return (
        type_of(member).tp_richcompare == PyBaseObject_Type.tp_richcompare
        and type_of(member).tp_hash == PyBaseObject_Type.tp_hash
    )


cdef bint is_stock_queue(object queue) except -1:
    return (
        type(queue) is SORTED_QUEUE
        and SORTED_QUEUE.append is STOCK_APPEND
        and SORTED_QUEUE.pop is LIST_POP
        and SORTED_QUEUE.remove is LIST_REMOVE
        and len(queue.__dict__) == 1
    )


cdef inline PyObject* packable(object resource, Name name) noexcept:
    # The list in the field, if it is long and private to the resource.
    cdef PyObject** slot = slot_of(resource, name)
    if slot == NULL or slot[0] == NULL or not PyList_Check(<object>slot[0]):
        return NULL
    if PyList_GET_SIZE(<object>slot[0]) < LONG or not is_unshared(<Record*>resource, slot[0]):
        return NULL
    return slot[0]


cdef int try_backlog(object resource, Name name) except -1:
    if packable(resource, name) == NULL or type(load(resource, name)) is not list:
        return 0
    cdef Backlog backlog = Backlog.__new__(Backlog)
    cdef PyObject* plain = packable(resource, name)  # again, since allocating can run finalizers
    if plain != NULL and type(<object>plain) is list:
        backlog.plain = <object>plain
        backlog.size = PyList_GET_SIZE(backlog.plain)
        replace_in_slots(<Record*>resource, backlog.plain, backlog)
    return 0


cdef int try_ranking(object resource, Name name) except -1:
    # The queue must have just been sorted.
    cdef Record* record = <Record*>resource
    record.plain_operations += 1
    if record.plain_operations < APPENDS_BEFORE_PACKING:
        return 0
    record.plain_operations = 0
    queue = <object>packable(resource, name)
    if not is_stock_queue(queue) or queue.__weakref__ is not None:
        return 0
    cdef Ranking ranking
    cdef bint was_collecting = PyGC_Disable()  # a finalizer might cancel a request
    try:
        ranking = Ranking.__new__(Ranking)
        ranking.plain, ranking.tickets, ranking.key_edits = queue, {}, key_edits
        for request in queue:
            if not ranking.admit(request):
                return 0
        del queue[:]
        return replace_in_slots(record, queue, ranking)
    finally:
        if was_collecting:
            PyGC_Enable()


cdef object plain_line(object resource, Name name):
    line = load(resource, name)
    return look_up(resource, name) if isinstance(line, Line) else line


cdef Py_ssize_t any_length(object resource, Name name) except -1:
    line = load(resource, name)
    return (<Line>line).size if isinstance(line, Line) else len(line)


cdef object any_member_at(object resource, Name name, Py_ssize_t index):
    line = load(resource, name)
    if type(line) is list:
        return (<list>line)[index]
    if isinstance(line, Line):
        member = (<Line>line).at(index)
        return plain_line(resource, name)[index] if member is DECLINED else member
    return line[index]


cdef int any_append(object resource, Name name, object member) except -1:
    line = load(resource, name)
    if type(line) is list:
        (<list>line).append(member)
    elif not (isinstance(line, Line) and (<Line>line).append(member)):
        del line
        plain_line(resource, name).append(member)
        if packable(resource, name) != NULL:
            try_ranking(resource, name)
    return 0


cdef object any_pop(object resource, Name name, Py_ssize_t index):
    try_backlog(resource, name)
    line = load(resource, name)
    if type(line) is list:
        return (<list>line).pop(index)
    member = (<Line>line).pop(index) if isinstance(line, Line) else DECLINED
    return plain_line(resource, name).pop(index) if member is DECLINED else member


cdef int remove_member(object resource, Name name, object member, bint required) except -1:
    # Removes the first equal member. Its absence is a ValueError if it is `required`.
    try_backlog(resource, name)  # now, so that nothing runs between finding and removing
    line = load(resource, name)
    if type(line) is Ranking and (<Ranking>line).remove(member):
        return 0
    cdef Py_ssize_t index = index_by_identity(line, member)
    del line
    if index >= 0:
        pop_member(resource, name, index)
    elif required:
        plain_line(resource, name).remove(member)
    elif index == UNKNOWN:
        with suppress(ValueError):
            plain_line(resource, name).remove(member)
    return 0


cdef Py_ssize_t index_by_identity(object line, object member) except -3:
    # Without calling __eq__, which could do anything.
    cdef Py_ssize_t i, start = 0
    if type(line) is Backlog:
        start = (<Backlog>line).start()
        line = (<Backlog>line).plain
    elif type(line) is not list and not is_stock_queue(line):
        return UNKNOWN
    cdef PyObject** members = PySequence_Fast_ITEMS(line)
    cdef bint is_plain = has_identity(member)
    for i in range(start, PyList_GET_SIZE(line)):
        if members[i] == <PyObject*>member:
            return i - start
        if not (is_plain and has_identity(<object>members[i])):
            return UNKNOWN
    return ABSENT
