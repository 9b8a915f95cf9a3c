# The hashheap: a priority queue whose members are moved and removed in O(log n), and a
# table that finds them by integer handle. The hot paths are here so that callers inline them.

from cpython.ref cimport Py_CLEAR, Py_XDECREF, Py_XINCREF, PyObject
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from cimba._engine._hints cimport likely, unlikely
from cimba._engine._priorities cimport Priority


cdef extern from "Python.h":
    PyObject* keep "Py_NewRef"(object)  # a reference for a struct field to own


cdef enum:
    DETACHED = 0  # Node.position of a node in no heap, so zeroed memory is a valid node
    IN_RUN = -1
    SHORT_RUN = 24  # up to this size, walking the run is quicker than sifting the tree
    ROOT = 3  # with the root here, each group of four siblings starts at a multiple of four


# Nodes sort by lowest time, highest priority, then lowest rank. A node lives inside its
# owner, is in at most one heap, and must leave it before the owner dies or its key changes.
cdef struct Node:
    double time  # never NaN
    int64_t priority  # its whole part
    PyObject* fine  # see `_priorities.pxd`. Borrowed, unless the node is an Entry's
    uint64_t rank  # unique within a heap
    int32_t position  # DETACHED, IN_RUN or an index of Heap.cells
    int32_t kind  # the owner's. If negative, `priority` is inverted, and so the lowest goes first
    PyObject* owner  # borrowed, as far as the heap is concerned
    Node* earlier  # neighbours, while IN_RUN
    Node* later


cdef struct Cell:
    double time  # a copy of node.time, so that sifting rarely visits nodes
    Node* node


# A node that sorts before or after all of the "run", a sorted list, joins it in O(1): that
# is every node of a first-come-first-served line. In a small heap the rest join it too; in a large
# one they go to a four-way tree.
# Zeroed memory is an empty heap; heap_free releases the tree.
cdef struct Heap:
    Node* first  # the run
    Node* last
    Cell* cells  # the tree: cells[ROOT : ROOT + in_tree], no child before its parent
    Py_ssize_t in_tree
    Py_ssize_t allocated
    Py_ssize_t size  # run and tree together
    size_t has_had_fine


cdef int heap_reserve(Heap* heap, Py_ssize_t count) except -1  # room in the tree for so many
cdef int tree_insert(Heap* heap, Node* node) except -1
cdef void tree_remove(Heap* heap, Node* node) noexcept
cdef int heap_move(Heap* heap, Node* node, double time, Priority priority) except -1
cdef int insert_finely(Heap* heap, Node* node) except -1
cdef bint finely_precedes(Node* a, Node* b) noexcept
cdef Py_ssize_t heap_count_before(Heap* heap, Node* node) noexcept
cdef void empty_tree(Heap* heap) noexcept  # into the run
cdef list heap_owners(Heap* heap)  # in order
cdef void heap_free(Heap* heap) noexcept


cdef inline Priority priority_at(Node* node) noexcept:
    return Priority(node.priority, node.fine)


cdef inline bint sorts_before(Node* a, Node* b, bint may_be_fine) noexcept:
    if a.time < b.time:
        return True
    if a.time > b.time:
        return False
    if unlikely(a.priority != b.priority):
        return a.priority > b.priority
    return finely_precedes(a, b) if may_be_fine and unlikely(a.fine != b.fine) else a.rank < b.rank


cdef inline bint precedes(Node* a, Node* b) noexcept:
    return sorts_before(a, b, True)


cdef inline Node* heap_top(Heap* heap) noexcept:
    # NULL if the heap is empty.
    if unlikely(heap.in_tree):
        if heap.first == NULL or precedes(heap.cells[ROOT].node, heap.first):
            return heap.cells[ROOT].node
    return heap.first


cdef inline Node* heap_in_order(Heap* heap) noexcept:
    # The first node, or NULL. Until the next insertion, `later` leads through all the rest.
    if unlikely(heap.in_tree):
        empty_tree(heap)
    return heap.first


cdef inline void run_link(Heap* heap, Node* node, Node* earlier, Node* later) noexcept:
    node.position = IN_RUN
    node.earlier = earlier
    node.later = later
    if earlier == NULL:
        heap.first = node
    else:
        earlier.later = node
    if later == NULL:
        heap.last = node
    else:
        later.earlier = node


cdef inline int place_node(Heap* heap, Node* node, bint may_be_fine) except -1:
    cdef Node* later
    if heap.last == NULL or sorts_before(heap.last, node, may_be_fine):
        run_link(heap, node, heap.last, NULL)
    elif likely(heap.size < SHORT_RUN) or sorts_before(node, heap.first, may_be_fine):
        later = heap.first
        while sorts_before(later, node, may_be_fine):
            later = later.later
        run_link(heap, node, later.earlier, later)
    else:
        return tree_insert(heap, node)
    heap.size += 1
    return 0


cdef inline int heap_insert(Heap* heap, Node* node) except -1:
    # A call in the midst of the comparisons would slow the models that never make it.
    if unlikely(<size_t>node.fine | heap.has_had_fine):
        return insert_finely(heap, node)
    return place_node(heap, node, False)


cdef inline void run_unlink(Heap* heap, Node* node, Node* earlier) noexcept:
    cdef Node* later = node.later
    if earlier == NULL:
        heap.first = later
    else:
        earlier.later = later
    if later == NULL:
        heap.last = earlier
    else:
        later.earlier = earlier
    node.position = DETACHED
    heap.size -= 1


cdef inline void heap_remove(Heap* heap, Node* node) noexcept:
    if likely(node.position == IN_RUN):
        run_unlink(heap, node, node.earlier)
    else:
        tree_remove(heap, node)
        node.position = DETACHED
        heap.size -= 1


# A handle is a tag, a generation and an index. It fits in 53 bits, so it survives a float.
cdef enum:
    INDEX_BITS = 26
    GENERATION_BITS = 25
    TAG_SHIFT = INDEX_BITS + GENERATION_BITS
    BLOCK_BITS = 8


# A node that a HandleTable stores. While in use it owns node.owner, node.fine, payload and watchers
# (the last three may be NULL); while free, all four are NULL and `next` is the free list.
cdef struct Entry:
    Node node  # first, so that a Node* converts to its Entry*
    int64_t value
    PyObject* payload
    PyObject* watchers
    Entry* previous  # a chain of entries that belong together, such as a process's timers
    Entry* next
    uint32_t index
    uint32_t generation  # rises at each release, so an old handle never finds a new entry


# Entries never move. Zeroed memory is an empty table; table_free releases what is left.
cdef struct HandleTable:
    Entry** blocks
    Entry* free
    uint32_t created
    uint32_t first_generation  # under 2**24; differs between tables, to tell their handles apart


cdef int table_grow(HandleTable* table) except -1
cdef bint table_issued(HandleTable* table, int64_t handle) noexcept
cdef void table_free(HandleTable* table) noexcept


cdef inline Entry* entry_at(HandleTable* table, uint32_t index) noexcept:
    return &table.blocks[index >> BLOCK_BITS][index & ((1 << BLOCK_BITS) - 1)]


cdef inline uint32_t index_in(int64_t handle) noexcept:
    return handle & ((1 << INDEX_BITS) - 1)


cdef inline uint32_t generation_in(int64_t handle) noexcept:
    return (handle >> INDEX_BITS) & ((1 << GENERATION_BITS) - 1)


cdef inline Entry* table_find(HandleTable* table, int64_t handle) noexcept:
    # NULL once released.
    if index_in(handle) >= table.created:
        return NULL
    cdef Entry* entry = entry_at(table, index_in(handle))
    return entry if entry.generation == generation_in(handle) and entry.node.owner else NULL


cdef inline Entry* table_claim(HandleTable* table, int32_t kind, object owner) except NULL:
    if unlikely(table.free == NULL):
        table_grow(table)
    cdef Entry* entry = table.free
    table.free = entry.next
    entry.node.kind = kind
    entry.node.owner = keep(owner)
    return entry


cdef inline void table_release(HandleTable* table, Entry* entry) noexcept:
    # May run finalizers.
    cdef PyObject* owner = entry.node.owner
    cdef PyObject* payload = entry.payload
    cdef PyObject* watchers = entry.watchers
    entry.node.owner = entry.payload = entry.watchers = NULL
    if unlikely(entry.node.fine != NULL):
        Py_CLEAR(entry.node.fine)
    entry.generation += 1
    if likely(entry.generation < 1 << GENERATION_BITS):  # otherwise it has no unused handle left
        entry.next = table.free
        table.free = entry
    Py_XDECREF(owner)
    Py_XDECREF(payload)
    if unlikely(watchers != NULL):
        Py_XDECREF(watchers)


cdef inline void own_fine(Entry* entry, PyObject* fine) noexcept:
    # If the entry is in a heap, it must be moved there next.
    if unlikely(entry.node.fine != fine):
        Py_XINCREF(fine)
        Py_XDECREF(entry.node.fine)
        entry.node.fine = fine


cdef inline int64_t handle_of(Entry* entry, int64_t tag) noexcept:
    return tag << TAG_SHIFT | <int64_t>entry.generation << INDEX_BITS | entry.index


cdef inline void chain_add(Entry** chain, Entry* entry) noexcept:
    entry.previous = NULL
    entry.next = chain[0]
    if chain[0] != NULL:
        chain[0].previous = entry
    chain[0] = entry


cdef inline void chain_remove(Entry** chain, Entry* entry) noexcept:
    if entry.previous == NULL:
        chain[0] = entry.next
    else:
        entry.previous.next = entry.next
    if entry.next != NULL:
        entry.next.previous = entry.previous
