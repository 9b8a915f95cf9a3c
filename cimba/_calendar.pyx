"""The event list's wheel. `_calendar.pxd` describes it."""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.math cimport INFINITY
from libc.string cimport memset

from cimba._heap cimport IN_RUN, ROOT, heap_free, heap_reserve
from cimba._hints cimport prefetch, unlikely

cdef enum:
    SAMPLES = 32
    # Tuning visits every node, so it waits for this much work for each. Passing a slot or a node
    # is one unit of work, and a visit to the heap's tree is worth a node's whole share.
    WORK_PER_NODE = 64
    LEAST_BUDGET = 8192
    CACHED_CHAINS = 2048  # with more, the next nodes are worth fetching ahead

cdef double NODES_PER_SLOT = 2, LAST_SLOT = 2.0**52
cdef Node chain_end
chain_end.later = &chain_end


cdef inline bint put_on_wheel(Calendar* calendar, Node* node) noexcept:
    # False if it belongs in the heap.
    cdef double slot = slot_of(calendar, node.time)
    if not calendar.next_slot <= slot < LAST_SLOT:
        return False
    cdef Node** chain = calendar.chains + (<int64_t>slot & calendar.mask)
    node.position, node.earlier, node.later = ON_WHEEL, <Node*>chain, chain[0]
    chain[0].earlier = <Node*>&node.later
    chain[0] = node
    calendar.on_wheel += 1
    return True


cdef inline void put_near(Calendar* calendar, Node* node) noexcept:
    heap_insert(&calendar.near, node)  # which has room, and so cannot fail
    if unlikely(node.position != IN_RUN):
        calendar.budget -= WORK_PER_NODE


cdef int add_to_many(Calendar* calendar, Node* node) except -1:
    if unlikely(ROOT + calendar_size(calendar) >= calendar.near.allocated):
        heap_reserve(&calendar.near, calendar_size(calendar) + 1)
    calendar.budget -= 1
    if unlikely(calendar.budget < 0 or calendar.on_wheel > 4 * calendar.mask):
        tune(calendar)
    if not put_on_wheel(calendar, node):
        put_near(calendar, node)
    return 0


cdef Node* turn_wheel(Calendar* calendar) noexcept:
    # Until the heap's top is surely the first of all, which it returns.
    cdef Node* node
    cdef Node* later
    cdef int64_t slot
    while True:
        slot = <int64_t>calendar.next_slot
        calendar.next_slot += 1
        calendar.budget -= 1
        if unlikely(calendar.mask > CACHED_CHAINS):
            fetch_ahead(calendar, slot)
        later = calendar.chains[slot & calendar.mask]
        while later != &chain_end:
            node, later = later, later.later
            calendar.budget -= 1
            if likely(is_near(calendar, node)):  # else it is for a later lap
                take_off_wheel(calendar, node)
                put_near(calendar, node)
        if unlikely(calendar.budget < 0):
            tune(calendar)
        node = heap_top(&calendar.near)
        if is_near(calendar, node) or calendar.on_wheel == 0:
            return node


cdef inline void fetch_ahead(Calendar* calendar, int64_t slot) noexcept:
    # Each link of a chain is known only once the one before it has come.
    cdef Node* node
    cdef int links
    for links in range(3):
        node = calendar.chains[(slot + 3 - links) & calendar.mask]
        for _ in range(links):
            node = node.later
        prefetch(node)
        prefetch(<char*>node + sizeof(Node) - 1)


cdef Node* take_all(Calendar* calendar) noexcept:
    # As a list through `later`. The run comes first, and keeps its order.
    cdef Heap* near = &calendar.near
    cdef Node* first = near.first
    cdef Node** end = &first if first == NULL else &near.last.later
    cdef Py_ssize_t index
    for index in range(ROOT, ROOT + near.in_tree):
        end[0] = near.cells[index].node
        end = &end[0].later
    for index in range(calendar.mask + 1 if calendar.on_wheel else 0):
        end[0], calendar.chains[index] = calendar.chains[index], &chain_end
        while end[0] != &chain_end:
            end = &end[0].later
    end[0] = NULL
    near.first = near.last = NULL
    near.size = near.in_tree = calendar.on_wheel = 0
    return first


cdef void choose_slots(Calendar* calendar, Node* node, Py_ssize_t count) noexcept:
    # They suit the earliest quarter of the list's times, or as many more as it takes to differ.
    cdef double[SAMPLES] times
    cdef Py_ssize_t place, taken = 0, stride = count // SAMPLES + 1, until_sample = 0
    calendar.origin = INFINITY
    while node != NULL:
        calendar.origin = min(calendar.origin, node.time)
        if until_sample == 0:
            place, taken, until_sample = taken, taken + 1, stride
            while place and times[place - 1] > node.time:
                times[place], place = times[place - 1], place - 1
            times[place] = node.time
        node, until_sample = node.later, until_sample - 1
    for place in range(taken // 4, taken):
        if calendar.origin < times[place]:
            rate = (place + 1) * stride / NODES_PER_SLOT / (times[place] - calendar.origin)
            if 0 < rate < INFINITY:
                calendar.rate, calendar.next_slot = rate, 0
            return


cdef void tune(Calendar* calendar) noexcept:
    cdef Py_ssize_t index, count = calendar_size(calendar), chains = 16
    cdef Node* later = take_all(calendar)
    cdef Node* node
    while chains < count:
        chains *= 2
    if chains != calendar.mask + 1:
        PyMem_Free(calendar.chains)
        calendar.chains = <Node**>PyMem_Malloc(chains * sizeof(Node*))
        calendar.mask = 0 if calendar.chains == NULL else chains - 1
        for index in range(0 if calendar.chains == NULL else chains):
            calendar.chains[index] = &chain_end
    calendar.bias = FEW_NODES if 3 * count > 2 * FEW_NODES else 0
    calendar.next_slot = INFINITY  # which leaves every node to the heap
    if calendar.bias and calendar.chains != NULL:
        choose_slots(calendar, later, count)
    while later != NULL:
        node, later = later, later.later
        if not put_on_wheel(calendar, node):
            put_near(calendar, node)
    calendar.budget = WORK_PER_NODE * count + LEAST_BUDGET if calendar.bias else 0


cdef int calendar_move(Calendar* calendar, Node* node, double time, int64_t priority) except -1:
    calendar_remove(calendar, node)
    node.time, node.priority = time, priority
    return calendar_insert(calendar, node)


cdef Heap* calendar_as_heap(Calendar* calendar) noexcept:
    cdef Node* later = take_all(calendar) if calendar.on_wheel else NULL
    cdef Node* node
    while later != NULL:
        node, later = later, later.later
        put_near(calendar, node)
    return &calendar.near


cdef bint has_more_due(Calendar* calendar, Py_ssize_t allowed) noexcept:
    # It looks no further than it must.
    cdef Py_ssize_t position = ROOT
    cdef Node* node = calendar.near.first
    allowed -= calendar.on_wheel
    while allowed >= 0 and node != NULL and node.time < INFINITY:
        allowed, node = allowed - 1, node.later
    while allowed >= 0 and position < ROOT + calendar.near.in_tree:
        allowed, position = allowed - (calendar.near.cells[position].time < INFINITY), position + 1
    return allowed < 0


cdef void calendar_free(Calendar* calendar) noexcept:
    heap_free(&calendar.near)
    PyMem_Free(calendar.chains)
    memset(calendar, 0, sizeof(Calendar))
