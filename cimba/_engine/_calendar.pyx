"""The event list's wheel. `_calendar.pxd` describes it."""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.math cimport INFINITY
from libc.string cimport memset

from cimba._heap cimport (
    IN_RUN, ROOT, Cell, empty_tree, heap_free, heap_reserve, precedes, run_link,
)
from cimba._engine._hints cimport prefetch, unlikely

cdef enum:
    SAMPLES = 32
    # Tuning visits every node, so it waits for this much work for each. A slot, or a node that
    # joins the heap, is one unit of work; what good tuning would have spared is more.
    WORK_PER_NODE = 64
    TREE_WORK = 64
    LAP_WORK = 16
    LEAST_BUDGET = 8192
    AHEAD = 8  # how far ahead tuning fetches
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
    calendar.budget -= 1 if likely(node.position == IN_RUN) else TREE_WORK


cdef inline bint comes_after(Node* node, Node* other) noexcept:
    # A heap must be told of a node that has a Fine, so this is false of those.
    return node.fine == NULL and precedes(other, node)


cdef int add_to_many(Calendar* calendar, Node* node) except -1:
    if unlikely(ROOT + calendar_size(calendar) >= calendar.near.allocated):
        heap_reserve(&calendar.near, calendar_size(calendar) + 1)
    cdef Node* last = calendar.near.last
    if unlikely(calendar.on_wheel == 0) and last != NULL and comes_after(node, last):
        run_link(&calendar.near, node, last, NULL)  # a wheel cannot beat a line
        calendar.near.size += 1
        return 0
    calendar.latest = node.time if node.time >= calendar.latest else INFINITY
    if unlikely(calendar.budget <= 0):
        tune(calendar)
    if not put_on_wheel(calendar, node):
        put_near(calendar, node)
    return 0


cdef Node* turn_wheel(Calendar* calendar) noexcept:
    # Until the heap's top is surely the first of all, which it returns.
    cdef Node* node
    cdef Node* later
    cdef int64_t slot
    cdef Py_ssize_t turns = 0
    if unlikely(calendar.on_wheel > 2 * calendar.mask + FEW_NODES):
        calendar.budget = 0  # it has outgrown its slots
        tune(calendar)
        if calendar.on_wheel == 0:
            return heap_top(&calendar.near)
    while True:
        turns += 1
        if unlikely(turns > FEW_NODES + (calendar.mask >> 3)):
            skip_lull(calendar)
            turns = 0
        slot = <int64_t>calendar.next_slot
        calendar.next_slot += 1
        calendar.budget -= 1
        if unlikely(calendar.mask > CACHED_CHAINS):
            fetch_ahead(calendar, slot)
        later = calendar.chains[slot & calendar.mask]
        while later != &chain_end:
            node, later = later, later.later
            if likely(is_near(calendar, node)):
                take_off_wheel(calendar, node)
                put_near(calendar, node)
            else:
                calendar.budget -= LAP_WORK
        if unlikely(calendar.budget < 0):
            tune(calendar)
        node = heap_top(&calendar.near)
        if is_near(calendar, node) or calendar.on_wheel == 0:
            return node


cdef void skip_lull(Calendar* calendar) noexcept:
    # Goes straight to the slot of the earliest node on the wheel, as between bursts.
    cdef double earliest = INFINITY
    cdef Py_ssize_t slot
    cdef Node* node
    for slot in range(calendar.mask + 1):
        node = calendar.chains[slot]
        while node != &chain_end:
            earliest, node = min(earliest, node.time), node.later
    calendar.next_slot = <int64_t>slot_of(calendar, earliest)
    calendar.budget -= calendar.on_wheel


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


cdef Py_ssize_t take_out(Calendar* calendar) noexcept:
    # Lists the nodes in the cells of the emptied tree, and returns how many. Those of the run that
    # tie with its first stay: there may be a million, as when a trial starts.
    cdef Heap* near = &calendar.near
    cdef Cell* end = near.cells + ROOT + near.in_tree
    cdef Node* node
    cdef Py_ssize_t slot
    near.size, near.in_tree = near.size - near.in_tree, 0
    while near.last != NULL and near.last.time > near.first.time:
        end[0], end = Cell(near.last.time, near.last), end + 1
        heap_remove(near, near.last)
    for slot in range(calendar.mask + 1 if calendar.on_wheel else 0):
        fetch_ahead(calendar, slot + AHEAD)
        node, calendar.chains[slot] = calendar.chains[slot], &chain_end
        while node != &chain_end:
            end[0], end = Cell(node.time, node), end + 1
            node = node.later
    calendar.on_wheel = 0
    return end - (near.cells + ROOT)


cdef void put_back(Calendar* calendar, Py_ssize_t count) noexcept:
    # The tree grows into the cells that have been read.
    cdef Cell* cells = calendar.near.cells + ROOT
    cdef Py_ssize_t index
    for index in range(count):
        prefetch(&cells[min(index + AHEAD, count - 1)].node.position)
        if not put_on_wheel(calendar, cells[index].node):
            put_near(calendar, cells[index].node)


cdef void choose_slots(Calendar* calendar, Cell* cells, Py_ssize_t count) noexcept:
    # They suit the earliest quarter of the times, or as many more as it takes to differ.
    cdef double[SAMPLES] times
    cdef Py_ssize_t index, place, taken = 0, stride = count // SAMPLES + 1
    calendar.origin = INFINITY
    for index in range(count):
        calendar.origin = min(calendar.origin, cells[index].time)
    while taken * stride < count:
        place, time = taken, cells[taken * stride].time
        while place and times[place - 1] > time:
            times[place], place = times[place - 1], place - 1
        times[place], taken = time, taken + 1
    for place in range(taken // 4, taken):
        if calendar.origin < times[place]:
            rate = (place + 1) * stride / NODES_PER_SLOT / (times[place] - calendar.origin)
            if 0 < rate < INFINITY:
                calendar.rate, calendar.next_slot = rate, 0
            return


cdef bint resize_wheel(Calendar* calendar, Py_ssize_t count) noexcept:
    # It is empty. False if there is no memory, which costs only time.
    cdef Py_ssize_t slot, slots = 16
    while slots < count:
        slots *= 2
    if slots != calendar.mask + 1:
        PyMem_Free(calendar.chains)
        calendar.chains = <Node**>PyMem_Malloc(slots * sizeof(Node*))
        calendar.mask = 0 if calendar.chains == NULL else slots - 1
        for slot in range(0 if calendar.chains == NULL else slots):
            calendar.chains[slot] = &chain_end
    return calendar.chains != NULL


cdef void tune(Calendar* calendar) noexcept:
    calendar.bias = FEW_NODES if 3 * calendar_size(calendar) > 2 * FEW_NODES else 0
    # If all have come in order for a whole budget, as with one period, they are better in line.
    cdef bint is_in_order = calendar.budget < 0 and calendar.on_wheel and calendar.latest < INFINITY
    cdef Py_ssize_t count = take_out(calendar)
    calendar.next_slot = INFINITY  # which leaves every node to the heap
    if calendar.bias and not is_in_order and resize_wheel(calendar, count):
        choose_slots(calendar, calendar.near.cells + ROOT, count)
    put_back(calendar, count)
    if is_in_order and calendar.near.in_tree:
        empty_tree(&calendar.near)
    calendar.budget = WORK_PER_NODE * count + LEAST_BUDGET if calendar.bias else 0
    calendar.latest = -INFINITY


cdef int calendar_move(Calendar* calendar, Node* node, double time, int64_t priority) except -1:
    calendar_remove(calendar, node)
    node.time, node.priority = time, priority
    return calendar_insert(calendar, node)


cdef Heap* calendar_as_heap(Calendar* calendar) noexcept:
    if calendar.on_wheel:
        calendar.next_slot, calendar.budget = INFINITY, 0
        put_back(calendar, take_out(calendar))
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
