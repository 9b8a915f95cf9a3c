"""The hashheap's tree and handle table. `_heap.pxd` describes the types."""

from cpython.mem cimport PyMem_Free, PyMem_Malloc, PyMem_Realloc
from libc.stdint cimport INT32_MAX
from libc.string cimport memset

from cimba._engine._hints cimport prefetch
from cimba._engine._priorities cimport compare_fines

cdef extern from "<stdlib.h>":  # with the GIL, which comparing two Fines needs
    void qsort(void*, size_t, size_t, int (*)(const void*, const void*) noexcept)

cdef enum:
    CACHED_CELLS = 4096  # a larger tree's lower levels are worth fetching ahead


cdef inline Py_ssize_t parent_of(Py_ssize_t position) noexcept:
    return (position >> 2) + 2


cdef inline Py_ssize_t first_child_of(Py_ssize_t position) noexcept:
    return (position - 2) << 2


cdef inline bint cell_precedes(Cell* a, Cell* b) noexcept:
    if a.time != b.time:
        return a.time < b.time
    return precedes(a.node, b.node)


cdef inline void put_cell(Cell* cells, Py_ssize_t position, Cell cell) noexcept:
    cells[position] = cell
    cell.node.position = <int32_t>position


cdef inline void sift_up(Cell* cells, Py_ssize_t hole, Cell cell) noexcept:
    while hole > ROOT and cell_precedes(&cell, &cells[parent_of(hole)]):
        put_cell(cells, hole, cells[parent_of(hole)])
        hole = parent_of(hole)
    put_cell(cells, hole, cell)


cdef inline Py_ssize_t least_of(Cell* cells, Py_ssize_t start, Py_ssize_t end) noexcept:
    cdef Py_ssize_t position, least = start
    for position in range(start + 1, end):
        if cell_precedes(&cells[position], &cells[least]):
            least = position
    return least


cdef inline Py_ssize_t least_of_four(Cell* cells, Py_ssize_t start) noexcept:
    # Arithmetic in place of branches, which random times would mispredict at every level.
    cdef double a = cells[start].time, b = cells[start + 1].time
    cdef double c = cells[start + 2].time, d = cells[start + 3].time
    cdef Py_ssize_t left = start + (b < a), right = start + 2 + (d < c)
    if (a == b) | (c == d) | (cells[left].time == cells[right].time):
        return least_of(cells, start, start + 4)
    return left + ((right - left) & -<Py_ssize_t>(cells[right].time < cells[left].time))


cdef int heap_reserve(Heap* heap, Py_ssize_t count) except -1:
    cdef Py_ssize_t allocated = 2 * (ROOT + count) + 10
    cdef Cell* cells = NULL
    if allocated <= INT32_MAX:
        cells = <Cell*>PyMem_Realloc(heap.cells, allocated * sizeof(Cell))
    if cells == NULL:
        raise MemoryError
    heap.cells, heap.allocated = cells, allocated
    return 0


cdef int tree_insert(Heap* heap, Node* node) except -1:
    cdef Py_ssize_t end = ROOT + heap.in_tree
    if end >= heap.allocated:
        heap_reserve(heap, heap.in_tree + 1)
    heap.in_tree, heap.size = heap.in_tree + 1, heap.size + 1
    sift_up(heap.cells, end, Cell(node.time, node))
    return 0


cdef void tree_remove(Heap* heap, Node* node) noexcept:
    # The last cell nearly always belongs at the bottom, so sink the hole before placing it.
    heap.in_tree -= 1
    cdef Cell* cells = heap.cells
    cdef Py_ssize_t child, hole = node.position, end = ROOT + heap.in_tree
    if hole == end:
        return
    # Moving cells on the way down would make each level's loads wait for the last one's stores.
    cdef Py_ssize_t[16] path
    cdef Py_ssize_t level, depth = 0
    child = first_child_of(hole)
    while child < end:
        if end > CACHED_CELLS:
            for level in range(5):
                prefetch(cells + first_child_of(child) + 4 * level)
        child = least_of_four(cells, child) if child + 4 <= end else least_of(cells, child, end)
        path[depth] = child
        depth += 1
        child = first_child_of(child)
    for level in range(depth):
        put_cell(cells, hole, cells[path[level]])
        hole = path[level]
    sift_up(cells, hole, cells[end])


cdef int heap_move(Heap* heap, Node* node, double time, Priority priority) except -1:
    heap_remove(heap, node)
    node.time, node.priority, node.fine = time, priority.whole, priority.fine
    return heap_insert(heap, node)


cdef int insert_finely(Heap* heap, Node* node) except -1:
    heap.has_had_fine = True
    return place_node(heap, node, True)


cdef bint finely_precedes(Node* a, Node* b) noexcept:
    cdef int order = compare_fines(a.fine, b.fine)
    return a.rank < b.rank if order == 0 else (order > 0) != (a.kind < 0)


cdef Py_ssize_t heap_count_before(Heap* heap, Node* node) noexcept:
    cdef Py_ssize_t position, count = 0
    cdef Node* other = heap.first
    while other != NULL and precedes(other, node):
        count += 1
        other = other.later
    for position in range(ROOT, ROOT + heap.in_tree):
        count += precedes(heap.cells[position].node, node)
    return count


cdef int compare_cells(const void* a, const void* b) noexcept:
    return precedes((<Cell*>b).node, (<Cell*>a).node) - precedes((<Cell*>a).node, (<Cell*>b).node)


cdef void empty_tree(Heap* heap) noexcept:
    cdef Node* later = heap.first
    cdef Cell cell
    qsort(heap.cells + ROOT, heap.in_tree, sizeof(Cell), compare_cells)
    for cell in heap.cells[ROOT : ROOT + heap.in_tree]:
        while later != NULL and precedes(later, cell.node):
            later = later.later
        run_link(heap, cell.node, heap.last if later == NULL else later.earlier, later)
    heap.in_tree = 0


cdef list heap_owners(Heap* heap):
    cdef list owners = []
    cdef Node* node = heap_in_order(heap)
    while node != NULL:
        owners.append(<object>node.owner)
        node = node.later
    return owners


cdef void heap_free(Heap* heap) noexcept:
    PyMem_Free(heap.cells)
    memset(heap, 0, sizeof(Heap))


cdef int add_block(HandleTable* table) except -1:
    cdef size_t count = table.created >> BLOCK_BITS
    cdef Entry** blocks = <Entry**>PyMem_Realloc(table.blocks, (count + 1) * sizeof(Entry*))
    if blocks == NULL:
        raise MemoryError
    table.blocks = blocks
    blocks[count] = <Entry*>PyMem_Malloc(sizeof(Entry) << BLOCK_BITS)
    if blocks[count] == NULL:
        raise MemoryError
    return 0


cdef int table_grow(HandleTable* table) except -1:
    if table.created == 1 << INDEX_BITS:
        raise MemoryError(
            f"more than {table.created:,} timers, events, holdings and queue entries at once"
        )
    if table.created % (1 << BLOCK_BITS) == 0:
        add_block(table)
    cdef Entry* entry = entry_at(table, table.created)
    memset(entry, 0, sizeof(Entry))
    entry.index = table.created
    entry.generation = table.first_generation
    table.created += 1
    table.free = entry
    return 0


cdef bint table_issued(HandleTable* table, int64_t handle) noexcept:
    if index_in(handle) >= table.created or generation_in(handle) < table.first_generation:
        return False
    cdef Entry* entry = entry_at(table, index_in(handle))
    return generation_in(handle) < entry.generation + (entry.node.owner != NULL)


cdef void table_free(HandleTable* table) noexcept:
    cdef HandleTable old = table[0]  # finalizers must find the table already empty
    memset(table, 0, sizeof(HandleTable))
    cdef uint32_t index
    for index in range(old.created):
        if entry_at(&old, index).node.owner != NULL:
            table_release(&old, entry_at(&old, index))
    for index in range((old.created + (1 << BLOCK_BITS) - 1) >> BLOCK_BITS):
        PyMem_Free(old.blocks[index])
    PyMem_Free(old.blocks)
