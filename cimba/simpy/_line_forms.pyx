# cython: binding=True, boundscheck=True, wraparound=True
"""Forms in which a list stays cheap when it is long. See `_lines.pxd`."""

cimport cython
from cpython.list cimport PyList_Check, PyList_GET_SIZE, PyList_SetSlice
from cpython.method cimport PyMethod_Check, PyMethod_GET_FUNCTION
from cpython.ref cimport PyObject
from libc.stdint cimport uint64_t
from libc.string cimport memmove

from .._heap cimport Heap, Node, heap_free, heap_insert, heap_owners, heap_remove, heap_top
from ._capi cimport PyBaseObject_Type, PySequence_Fast_ITEMS, type_of
from ._collector cimport pause_collector, resume_collector
from ._record cimport Record, is_unshared, key_edits, replace_in_slots, slot_of
from ._sorted_queue cimport (
    LONG,
    forget_order,
    has_constant_key,
    is_stock_queue,
    key_of,
    read_key,
    require_room,
)

from types import BuiltinMethodType

DECLINED = object()


cdef class Line(Packed):
    cdef object at(self, Py_ssize_t index):
        return DECLINED

    cdef object pop(self, Py_ssize_t index):
        member = self.at(index)
        return member if member is DECLINED or self.search(member) == REMOVED else DECLINED

    cdef bint append(self, object member) except -1:
        return False

    cdef Py_ssize_t search(self, object member) except -4:
        return UNKNOWN

    cdef object greatest(self):
        return DECLINED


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
            PyList_SetSlice(self.plain, 0, self.start(), ())
        return member

    cdef bint append(self, object member) except -1:
        if type(self.plain) is not list:
            return False
        (<list>self.plain).append(member)
        self.size += 1
        return True

    cdef Py_ssize_t search(self, object member) except -4:
        return index_by_identity(self.plain, self.start(), member)

    cdef int unpack(self, Record* owner) except -1:
        PyList_SetSlice(self.plain, 0, self.start(), ())
        return replace_in_slots(owner, self, self.plain)


@cython.internal
cdef class Indexed(Line):
    """Distinct members, found through a dict. The list itself is empty meanwhile."""

    cdef dict tickets  # by member, in order of arrival
    cdef uint64_t arrivals
    cdef uint64_t key_edits  # the count at which the tickets were known to match the keys

    cdef object ticket_for(self, object member):  # or None, if this form cannot hold it
        return None

    cdef bint file(self, object ticket) except -1:
        return False

    cdef int withdraw(self, object ticket) except -1:
        return 0

    cdef list members(self):
        return list(self.tickets)

    cdef bint append(self, object member) except -1:
        # Declining when empty is how a line that has drained becomes a plain list again.
        return self.size and self.takes_more() and self.admit(member)

    cdef bint takes_more(self) except -1:
        if self.key_edits != key_edits or not is_stock_queue(self.plain):
            return False
        require_room(self.plain, self.size)
        return True

    cdef bint admit(self, object member) except -1:
        ticket = self.ticket_for(member) if is_findable(member) else None
        if ticket is None or self.tickets.setdefault(member, ticket) is not ticket:
            return False
        if not self.file(ticket):
            del self.tickets[member]
            return False
        self.arrivals += 1
        self.size += 1
        return True

    cdef Py_ssize_t search(self, object member) except -4:
        if not is_findable(member):
            return UNKNOWN
        ticket = self.tickets.pop(member, None)
        if ticket is None:
            return ABSENT
        self.withdraw(ticket)
        self.size -= 1
        return REMOVED

    cdef int unpack(self, Record* owner) except -1:
        cdef bint was_collecting = pause_collector()
        try:
            PyList_SetSlice(self.plain, 0, 0, self.members())
        finally:
            resume_collector(was_collecting)
        return replace_in_slots(owner, self, self.plain)


@cython.final
@cython.internal
cdef class Ticket:
    cdef Node node  # its owner is the member that this ticket is filed under


@cython.internal
cdef class OnHeap(Indexed):
    cdef Heap heap  # of the nodes of all the tickets

    def __dealloc__(self):
        heap_free(&self.heap)

    cdef bint place(self, object member, Node* node) noexcept:
        return True

    cdef object ticket_for(self, object member):
        cdef Ticket ticket = Ticket.__new__(Ticket)
        if not self.place(member, &ticket.node):
            return None
        ticket.node.owner = <PyObject*>member
        ticket.node.rank |= self.arrivals
        return ticket

    cdef bint file(self, object ticket) except -1:
        heap_insert(&self.heap, &(<Ticket>ticket).node)
        return True

    cdef int withdraw(self, object ticket) except -1:
        heap_remove(&self.heap, &(<Ticket>ticket).node)
        return 0

    cdef object at(self, Py_ssize_t index):
        return <object>heap_top(&self.heap).owner if index == 0 and self.size else DECLINED


@cython.final
@cython.internal
cdef class Roll(OnHeap):
    """A list in order of arrival."""

    cdef bint takes_more(self) except -1:
        return type(self.plain) is list


@cython.final
@cython.internal
cdef class Ranking(OnHeap):
    """A SortedQueue whose keys are all of the usual kind."""

    cdef bint place(self, object member, Node* node) noexcept:
        return read_key(member, node)

    cdef list members(self):
        return heap_owners(&self.heap)


@cython.final
@cython.internal
cdef class Holders(OnHeap):
    """A list in order of arrival, whose heap has the greatest key on top."""

    cdef bint place(self, object member, Node* node) noexcept:
        if not read_key(member, node):
            return False
        node.time, node.priority = -node.time, -node.priority
        node.rank ^= <uint64_t>1 << 63
        return True

    cdef bint takes_more(self) except -1:
        return type(self.plain) is list

    cdef object at(self, Py_ssize_t index):
        return DECLINED

    cdef object greatest(self):
        return OnHeap.at(self, 0) if self.key_edits == key_edits else DECLINED


@cython.final
@cython.internal
cdef class GeneralRanking(Indexed):
    """A SortedQueue with other keys that cannot change, such as those with a tuple or a text."""

    cdef object order  # of the tickets, each (key, arrival, member)

    def __cinit__(self):
        from sortedcontainers import SortedList  # few programs need it

        self.order = SortedList()

    cdef object ticket_for(self, object member):
        return (key_of(member), self.arrivals, member) if has_constant_key(member) else None

    cdef bint file(self, object ticket) except -1:
        try:
            self.order.add(ticket)
        except TypeError:  # sorting the plain list will say so
            return False
        return True

    cdef int withdraw(self, object ticket) except -1:
        if ticket is self.order[0]:
            del self.order[0]
        else:
            self.order.remove(ticket)
        return 0

    cdef object at(self, Py_ssize_t index):
        return self.order[0][2] if index == 0 and self.size else DECLINED

    cdef list members(self):
        return [ticket[2] for ticket in self.order]

    # Unlike the others, this form allocates as it changes.

    cdef bint admit(self, object member) except -1:
        cdef bint was_collecting = pause_collector()
        try:
            return Indexed.admit(self, member)
        finally:
            resume_collector(was_collecting)

    cdef Py_ssize_t search(self, object member) except -4:
        cdef bint was_collecting = pause_collector()
        try:
            return Indexed.search(self, member)
        finally:
            resume_collector(was_collecting)


cdef inline bint has_identity(object member) noexcept:
    return (
        type_of(member).tp_richcompare == PyBaseObject_Type.tp_richcompare
        and type_of(member).tp_hash == PyBaseObject_Type.tp_hash
    )


cdef inline bint is_findable(object member) except -1:
    # Whether a dict finds what `==` would, and runs no Python code to do so.
    if PyMethod_Check(member):
        return has_identity(<object>PyMethod_GET_FUNCTION(member))
    return has_identity(member) or type(member) is BuiltinMethodType


cdef Py_ssize_t index_by_identity(object members, Py_ssize_t start, object member) noexcept:
    # Counted from `start` of a list. It does not call __eq__, which could do anything.
    cdef Py_ssize_t i
    cdef PyObject** items = PySequence_Fast_ITEMS(members)
    cdef bint is_plain = has_identity(member)
    for i in range(start, PyList_GET_SIZE(members)):
        if items[i] == <PyObject*>member:
            return i - start
        if not (is_plain and has_identity(<object>items[i])):
            return UNKNOWN
    return ABSENT


cdef int pack(object owner, Name name, Form form) except -1:
    cdef PyObject** slot = slot_of(owner, name)
    if slot == NULL or slot[0] == NULL or not PyList_Check(<object>slot[0]):
        return 0
    if PyList_GET_SIZE(<object>slot[0]) < LONG or not is_unshared(<Record*>owner, slot[0]):
        return 0
    cdef bint was_collecting = pause_collector()
    try:
        plain = <object>slot[0]
        if type(plain) is list or (is_stock_queue(plain) and plain.__weakref__ is None):
            line = packed(plain, form)
            if line is not None:
                replace_in_slots(<Record*>owner, plain, line)
                if form == RANKING:
                    forget_order(plain)
    finally:
        resume_collector(was_collecting)
    return 0


cdef Line packed(object plain, Form form):
    cdef Line line
    if form == BACKLOG:
        line = Backlog.__new__(Backlog)
        line.plain, line.size = plain, PyList_GET_SIZE(plain)
        return line
    if form == RANKING:
        line = filled(Ranking.__new__(Ranking), plain)
        return filled(GeneralRanking.__new__(GeneralRanking), plain) if line is None else line
    return filled(Roll.__new__(Roll) if form == ROLL else Holders.__new__(Holders), plain)


cdef Line filled(Indexed line, object plain):
    line.plain, line.tickets, line.key_edits = plain, {}, key_edits
    line.is_indexed = True
    for member in <list>plain:
        if not line.admit(member):
            return None
    PyList_SetSlice(plain, 0, line.size, ())
    return line
