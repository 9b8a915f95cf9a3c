# The event list. A few nodes are simply a heap. With more, those that are not near wait unsorted
# on a wheel of time slots (Brown's calendar queue), which adds and cancels in constant time. The
# order is always the heap's, so a wheel that is badly tuned costs only time.

from libc.stdint cimport int64_t

from cimba._heap cimport DETACHED, Heap, Node, heap_insert, heap_remove, heap_top, run_unlink
from cimba._engine._hints cimport likely, unlikely


cdef enum:
    ON_WHEEL = -2  # Node.position; `earlier` is then the address of the pointer to the node
    FEW_NODES = 24


# A time's slot is the whole part of slot_of(). Every node on the wheel is in `next_slot` or a later
# one, and is chained from chains[slot & mask]; all chains end in one dummy node, which spares a
# branch that could not be predicted. Any node may be in `near`, which has room for all.
# Zeroed memory is an empty calendar; calendar_free releases one.
cdef struct Calendar:
    Heap near
    Py_ssize_t on_wheel
    Py_ssize_t bias  # FEW_NODES while the wheel is in use, else 0
    double origin, rate, next_slot
    Node** chains
    Py_ssize_t mask
    Py_ssize_t budget  # it is tuned again when this much more work is done
    double latest  # the last time added since then; infinity unless they have come in order


cdef int add_to_many(Calendar* calendar, Node* node) except -1
cdef Node* turn_wheel(Calendar* calendar) noexcept
cdef int calendar_move(Calendar* calendar, Node* node, double time, int64_t priority) except -1
cdef Heap* calendar_as_heap(Calendar* calendar) noexcept  # it holds all, until the next insertion
cdef bint has_more_due(Calendar* calendar, Py_ssize_t allowed) noexcept  # at finite times
cdef void calendar_free(Calendar* calendar) noexcept


cdef inline Py_ssize_t calendar_size(Calendar* calendar) noexcept:
    return calendar.near.size + calendar.on_wheel


cdef inline double slot_of(Calendar* calendar, double time) noexcept:
    # It never falls as the time rises.
    return (time - calendar.origin) * calendar.rate


cdef inline bint is_near(Calendar* calendar, Node* node) noexcept:
    return node != NULL and slot_of(calendar, node.time) < calendar.next_slot


cdef inline Node* calendar_top(Calendar* calendar) noexcept:
    # NULL if there is none. It is in `near`.
    if likely(calendar.near.in_tree | calendar.on_wheel == 0):
        return calendar.near.first
    cdef Node* node = heap_top(&calendar.near)
    return turn_wheel(calendar) if calendar.on_wheel and not is_near(calendar, node) else node


cdef inline int calendar_insert(Calendar* calendar, Node* node) except -1:
    if likely(calendar.near.size + calendar.bias < FEW_NODES):
        return heap_insert(&calendar.near, node)
    return add_to_many(calendar, node)


cdef inline void take_off_wheel(Calendar* calendar, Node* node) noexcept:
    (<Node**>node.earlier)[0] = node.later
    node.later.earlier = node.earlier
    node.position = DETACHED
    calendar.on_wheel -= 1


cdef inline void calendar_pop(Calendar* calendar, Node* top) noexcept:
    if likely(top == calendar.near.first):
        run_unlink(&calendar.near, top, NULL)
    else:
        calendar_remove(calendar, top)


cdef inline void calendar_remove(Calendar* calendar, Node* node) noexcept:
    if unlikely(node.position == ON_WHEEL):
        take_off_wheel(calendar, node)
    else:
        heap_remove(&calendar.near, node)
