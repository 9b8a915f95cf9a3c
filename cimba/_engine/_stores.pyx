"""Store and PQueue: objects that wait to be taken, first come or by priority."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport PyTypeObject, inquiry, traverseproc, visitproc
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX
from libc.string cimport memcpy

from cimba._engine._actions cimport LOG_CANCEL
from cimba._engine._arguments cimport as_integer, as_real, as_timeout
from cimba._engine._batches cimport take_batch
from cimba._core cimport (
    GET_ITEM, PUT, QUEUED_TAG, STORED, TAKE_ITEM, TIMEOUT, WAITING, WAITS, Verb, outcome,
)
from cimba._engine._handles cimport entry_number
from cimba._heap cimport (
    Node, handle_of, heap_count_before, heap_free, heap_in_order, heap_insert, heap_move,
    heap_owners, heap_remove, heap_top, keep, own_fine, priority_at, table_claim, table_find,
    table_release,
)
from cimba._engine._priorities cimport Fine, fine_of, priority_of, sort_key
from cimba._engine._shortcuts cimport Call, add_shortcut, sole_keyword
from cimba._engine._stocks cimport ABSENT, handed_over, refuse_function
from cimba._engine._values cimport OBJECT, box, box_owned, kind_of, pointer, release

from cimba._engine._errors import SimulationError

cdef enum:
    SHORT_QUEUE = 200  # up to here, counting entries is quicker than keeping them ranked


cdef object fetch(PyObject* stock, Verb verb, wanted, where, key, double timeout):
    if unlikely(wanted is not ANYTHING or where is not None or key is not None):
        return (<Stock>stock).await_item(verb, wanted, where, key, timeout)
    return fetch_first(stock, verb, timeout)


cdef inline object fetch_first(PyObject* stock, Verb verb, double timeout):
    cdef Value taken = 0
    if take_at_once(stock, &taken):
        item = box_owned(taken)
        (<Stock>stock).serve_if_awaited()
        return handed_over(verb, item)
    if (<Stock>stock).await_first(verb, timeout) == WAITS:
        return WAITING
    return (<Stock>stock).trial.done(outcome(verb, TIMEOUT, True))


@cython.final
@cython.no_gc_clear
@cython.trashcan(True)
cdef class Store(Stock):
    """Objects of any kind, first in, first out.

    With a capacity of 0, each item passes straight from a process that puts to one that takes.
    """

    def __dealloc__(self):
        empty_ring(<PyObject*>self)

    cdef int grow(self) except -1:
        cdef size_t place, size = 2 * self.size or 8
        cdef Value* ring = <Value*>PyMem_Malloc(size * (sizeof(Value) + sizeof(double)))
        if ring == NULL:
            raise MemoryError
        cdef double* times = <double*>(ring + size)
        for place in range(self.size):
            times[(self.start + place) & (size - 1)] = self.time_at(place)[0]
            ring[(self.start + place) & (size - 1)] = self.at(place)[0]
        PyMem_Free(self.ring)
        self.ring, self.times, self.size = ring, times, size
        return 0

    cdef int admit(self, Value item) except -1:
        return self.append(item)

    cdef void close_holes(self) noexcept:
        cdef size_t place, kept = 0
        for place in range(self.span()):
            self.at(kept)[0], self.time_at(kept)[0] = self.at(place)[0], self.time_at(place)[0]
            kept += self.at(place)[0] != 0
        self.holes, self.index = 0, None

    cdef Value remove(self, int64_t place) except 0:
        cdef Value item
        if likely(place == FIRST):
            return self.shift()
        item = self.at(place)[0]
        self.record.change_by(-1)
        self.at(place)[0], self.holes = 0, self.holes + 1
        if self.holes > <size_t>self.record.level:
            self.close_holes()
        self.note_taker()
        self.note_item(LOG_GET, item)
        return item

    cdef list listing(self):
        cdef size_t place
        return [
            (box(self.at(place)[0]), (self.start + place,))
            for place in range(self.span()) if self.at(place)[0]
        ]

    cdef list items(self, int64_t newest):
        cdef int64_t place, span = self.span()
        cdef int64_t first = max(0, span - newest)
        return [box(self.at(place)[0]) for place in range(first, span) if self.at(place)[0]]

    cdef int64_t place_at(self, Py_ssize_t index) except -2:
        cdef int64_t place = 0 if self.holes else index
        while self.holes and (index or not self.at(place)[0]):
            index, place = index - (self.at(place)[0] != 0), place + 1
        return place

    cdef list arrival_times(self):
        cdef size_t place
        return [self.time_at(place)[0] for place in range(self.span()) if self.at(place)[0]]

    cdef int index_last(self) except -1:
        cdef size_t place = self.span() - 1
        return self.index_arrival(box(self.at(place)[0]), (self.start + place,))

    cdef int64_t place_in(self, tuple entry) except -2:
        cdef int64_t place = <int64_t>entry[0] - <int64_t>self.start
        return place if place >= 0 and self.at(place)[0] else ABSENT

    cdef bint came_before(self, int64_t place, int64_t arrivals) noexcept:
        return place < <int64_t>self.span() - (self.arrivals - arrivals)

    cdef int64_t scan(self, object wanted, bint is_predicate, int64_t newest) except -2:
        cdef int64_t place, span = self.span()
        for place in range(max(0, span - newest), span):
            if self.at(place)[0] and self.matches(box(self.at(place)[0]), wanted, is_predicate):
                return place
        return ABSENT

    cdef Progress deposit(self, Value item, double timeout) except FAILED:
        self.trial.check_caller()
        if unlikely(self.record.level >= self.limit or not self.outranks(&self.putters)):
            return self.await_space(item, timeout)
        self.append(item)
        self.serve_if_awaited()
        return self.serve_at_once(&self.putters)

    cdef Progress await_space(self, Value item, double timeout) except FAILED:
        boxed = box(item)
        if self.is_direct() and self.give_directly(boxed, <PyObject*>self.trial.current):
            return self.serve_at_once(&self.putters)
        if timeout == 0:
            return self.refuse_at_once(&self.putters)
        self.enqueue(&self.putters, PUT, timeout)
        self.trial.current.request.item = boxed
        Stock.serve(self)
        return WAITS

    def put(self, item, *, timeout=None):
        """Add `item`, waiting for space. Gives a signal."""
        return self.trial.signal_for(self.deposit(reference(<PyObject*>item), as_timeout(timeout)))

    def get(self, item=ANYTHING, *, where=None, key=None, timeout=None):
        """Wait for the first item, or the first equal to `item` or passing `where`.

        With `key`, it gets the one of those with the least `key(item)` when it is served.
        Gives (signal, item); the item is None unless the signal is SUCCESS.
        """
        return fetch(<PyObject*>self, GET_ITEM, item, where, key, as_timeout(timeout))

    def take(self, item=ANYTHING, *, where=None, key=None, timeout=None):
        """As `get`, but gives the item alone: None if interrupted, TIMEOUT if timed out."""
        return fetch(<PyObject*>self, TAKE_ITEM, item, where, key, as_timeout(timeout))

    def take_batch(self, least, most=None, *, by=None, key=None, timeout=None):
        """Wait for `least` items, and take up to `most` at one instant. Gives a list of them.

        `most` is `least` by default, and may be infinite. The items all have the same `by(item)`,
        and each size may be a function of that value. They are the first, or those with the least
        `key(item)`, of the group that has the first such item. It holds up nobody behind it.
        On a timeout it takes what there is, which may be nothing; if interrupted, it takes nothing.
        """
        return take_batch(self, least, most, by, key, as_timeout(timeout))

    @property
    def put_line(self):
        return self.view(&self.putters, NULL)

    def position(self, item):
        """The place of the first item equal to `item`, from 1; 0 if there is none."""
        self.trial.check_readable()
        refuse_function(item)
        cdef int64_t earlier, place = self.search(item, False, INT64_MAX), holes = 0
        for earlier in range(place if self.holes else 0):
            holes += self.at(earlier)[0] == 0
        return place - holes + 1


# Cython cannot see the references in a store's ring, so we show them to the garbage collector.
cdef traverseproc traverse_fields = (<PyTypeObject*>Store).tp_traverse


cdef int traverse_store(PyObject* store, visitproc visit, void* argument) noexcept:
    cdef size_t place
    cdef int stop
    cdef Value item
    for place in range((<Store>store).span() if (<Store>store).ring != NULL else 0):
        item = (<Store>store).at(place)[0]
        stop = visit(pointer(item), argument) if item and kind_of(item) == OBJECT else 0
        if stop:
            return stop
    return traverse_fields(store, visit, argument)


cdef int empty_ring(PyObject* store) noexcept:
    cdef Value* ring = (<Store>store).ring
    cdef size_t place, start = (<Store>store).start, size = (<Store>store).size
    cdef size_t count = 0 if ring == NULL else (<Store>store).span()
    if ring != NULL:
        (<Store>store).ring, (<Store>store).size, (<Store>store).record.level = NULL, 0, 0
        (<Store>store).holes = 0
    for place in range(start, start + count):
        release(ring[place & (size - 1)])
    PyMem_Free(ring)
    return 0


(<PyTypeObject*>Store).tp_traverse = <traverseproc>traverse_store
(<PyTypeObject*>Store).tp_clear = <inquiry>empty_ring


@cython.final
@cython.no_gc
cdef class QueueEntry(Handle):
    """The handle of an item in a PQueue."""


cdef int refuse_entry(PQueue holder, PQueue asked) except -1:
    raise SimulationError(f"the entry is in {holder.name}, not in {asked.name}")


cdef inline double time_for(Priority priority) noexcept:
    # It never rises with the priority, and so spares the heap most visits to nodes and Fines.
    cdef double fraction = 0 if priority.fine == NULL else (<Fine>priority.fine).fraction
    return -(<double>priority.whole + (fraction if -1 < fraction < 1 else 0))


cdef tuple key_of(Node* node):
    return sort_key(priority_at(node)), node.rank


cdef tuple index_entry(Entry* entry):
    return *key_of(&entry.node), handle_of(entry, QUEUED_TAG)


@cython.final
cdef class PQueue(Stock):
    """Objects of any kind and any number: the highest priority first, then the oldest."""

    def __cinit__(self, *, name=None):
        pass

    def __dealloc__(self):
        heap_free(&self.entries)

    cdef int change_capacity(self, object capacity) except -1:
        raise TypeError(f"{self.name} is a priority queue, which has no capacity")

    cdef QueueEntry insert(self, object item, Priority priority):
        cdef QueueEntry handle = QueueEntry.__new__(QueueEntry)
        self.trial.check_caller()
        cdef Entry* entry = table_claim(&self.trial.table, STORED, item)
        handle.trial, handle.number = self.trial, handle_of(entry, QUEUED_TAG)
        self.latest = handle.number
        entry.payload = keep(self)
        entry.node.time = time_for(priority)
        entry.node.priority = priority.whole
        own_fine(entry, priority.fine)
        memcpy(&entry.value, &self.trial.now, sizeof(double))
        entry.node.rank = self.arrivals
        self.arrivals += 1
        heap_insert(&self.entries, &entry.node)
        self.record.change_by(1)
        if unlikely(self.ranking is not None):
            self.ranking.add(key_of(&entry.node))
        if unlikely(self.is_indexed):
            self.index_arrival(item, index_entry(entry))
        self.note_item(LOG_PUT, reference(<PyObject*>item))
        self.serve_if_awaited()
        return handle

    cdef Entry* find(self, object entry) except? NULL:
        # NULL if the entry has left.
        self.trial.check_readable()
        cdef int64_t number
        if likely(type(entry) is QueueEntry and (<QueueEntry>entry).trial is self.trial):
            number = (<QueueEntry>entry).number
        else:
            number = entry_number(entry, QUEUED_TAG, "a queue entry")
        cdef Entry* found = table_find(&self.trial.table, number)
        if unlikely(found != NULL and found.payload != <PyObject*>self):
            refuse_entry(<PQueue>found.payload, self)
        return found

    cdef object extract(self, Entry* entry):
        item = <object>entry.node.owner
        if self.ranking is not None:
            self.ranking.remove(key_of(&entry.node))
            self.ranking = self.ranking or None
        heap_remove(&self.entries, &entry.node)
        table_release(&self.trial.table, entry)
        self.record.change_by(-1)
        return item

    cdef Value remove(self, int64_t place) except 0:
        cdef Entry* first = <Entry*>heap_top(&self.entries)
        item = self.extract(first if place == FIRST else table_find(&self.trial.table, place))
        self.note_item(LOG_GET, reference(<PyObject*>item))
        return retain(reference(<PyObject*>item))

    cdef list listing(self):
        cdef list pairs = []
        cdef Node* node = heap_in_order(&self.entries)
        while node != NULL:
            pairs.append((<object>node.owner, index_entry(<Entry*>node)))
            node = node.later
        return pairs

    cdef list items(self, int64_t newest):
        cdef Entry* entry = table_find(&self.trial.table, self.latest) if newest == 1 else NULL
        return heap_owners(&self.entries) if entry == NULL else [<object>entry.node.owner]

    cdef int64_t place_at(self, Py_ssize_t index) except -2:
        cdef Node* node = heap_in_order(&self.entries)
        for _ in range(index):
            node = node.later
        return handle_of(<Entry*>node, QUEUED_TAG)

    cdef list arrival_times(self):
        cdef list times = []
        cdef Node* node = heap_in_order(&self.entries)
        while node != NULL:
            times.append(i2f((<Entry*>node).value))
            node = node.later
        return times

    cdef int64_t place_in(self, tuple entry) except -2:
        cdef Entry* found = table_find(&self.trial.table, entry[2])
        return entry[2] if found != NULL and key_of(&found.node)[0] == entry[0] else ABSENT

    cdef bint came_before(self, int64_t place, int64_t arrivals) noexcept:
        return <int64_t>table_find(&self.trial.table, place).node.rank < arrivals

    cdef int64_t scan(self, object wanted, bint is_predicate, int64_t newest) except -2:
        cdef Entry* entry = table_find(&self.trial.table, self.latest)
        if newest == 1:
            found = entry != NULL and self.matches(<object>entry.node.owner, wanted, is_predicate)
            return self.latest if found else ABSENT
        cdef Node* node = heap_in_order(&self.entries)
        while node != NULL:
            if self.arrivals - <int64_t>node.rank <= newest:
                if self.matches(<object>node.owner, wanted, is_predicate):
                    return handle_of(<Entry*>node, QUEUED_TAG)
            node = node.later
        return ABSENT

    def put(self, item, priority=0):
        """Add `item`, which never waits. Returns the handle of its entry."""
        fine = fine_of(priority)
        return self.trial.done(self.insert(item, priority_of(priority, fine)))

    def get(self, item=ANYTHING, *, where=None, key=None, timeout=None):
        """As `Store.get`."""
        return fetch(<PyObject*>self, GET_ITEM, item, where, key, as_timeout(timeout))

    def take(self, item=ANYTHING, *, where=None, key=None, timeout=None):
        """As `Store.take`."""
        return fetch(<PyObject*>self, TAKE_ITEM, item, where, key, as_timeout(timeout))

    def take_batch(self, least, most=None, *, by=None, key=None, timeout=None):
        """As `Store.take_batch`."""
        return take_batch(self, least, most, by, key, as_timeout(timeout))

    def cancel(self, entry):
        """Remove an entry. Returns 1 if it was still there, else 0."""
        return <int>self.withdraw_entry(entry)

    cdef bint withdraw_entry(self, object entry) except -1:
        self.trial.check_caller()
        cdef Entry* found = self.find(entry)
        if found != NULL:
            self.note_item(LOG_CANCEL, reference(found.node.owner))
            _item = self.extract(found)  # freed only when the lines are served
            self.serve_if_awaited()
        return found != NULL

    def reprioritize(self, entry, priority):
        """Change an entry's priority. Returns 1 if it was still there, else 0."""
        fine = fine_of(priority)
        cdef Priority rank = priority_of(priority, fine)
        self.trial.check_caller()
        cdef Entry* found = self.find(entry)
        if found == NULL:
            return 0
        if self.ranking is not None:
            self.ranking.remove(key_of(&found.node))
            self.ranking.add((sort_key(rank), found.node.rank))
        own_fine(found, rank.fine)
        heap_move(&self.entries, &found.node, time_for(rank), rank)
        if self.is_indexed:
            self.index_arrival(<object>found.node.owner, index_entry(found))
        return 1

    def position(self, entry):
        """An entry's place in the queue, from 1; 0 once it has left."""
        return self.place_of(entry)

    cdef Py_ssize_t place_of(self, object entry) except -1:
        cdef Entry* found = self.find(entry)
        if found == NULL:
            return 0
        if self.entries.size <= SHORT_QUEUE:
            self.ranking = None if self.entries.size < SHORT_QUEUE // 2 else self.ranking
            return heap_count_before(&self.entries, &found.node) + 1
        if self.ranking is None:
            self.ranking = ranked_keys(&self.entries)
        return self.ranking.bisect_left(key_of(&found.node)) + 1


cdef object quick_put(PyObject* store, PyObject** given, Py_ssize_t count, PyObject* names):
    if unlikely(count != 1 or names != NULL):
        return any_put(store, given, count, names)
    return (<Store>store).trial.signal_for((<Store>store).deposit(reference(given[0]), INFINITY))


cdef object quick_take(PyObject* store, PyObject** given, Py_ssize_t count, PyObject* names):
    if unlikely(count != 0 or names != NULL):
        return any_take(store, given, count, names)
    return fetch_first(store, TAKE_ITEM, INFINITY)


cdef object quick_take_ranked(PyObject* queue, PyObject** given, Py_ssize_t count, PyObject* names):
    cdef PyObject* key = sole_keyword(given, count, names, <PyObject*>"key", <PyObject*>None)
    if unlikely(count != 0 or key == NULL):
        return any_take_ranked(queue, given, count, names)
    return fetch(queue, TAKE_ITEM, ANYTHING, None, <object>key, INFINITY)


cdef Call any_put = add_shortcut(Store.__dict__["put"], quick_put)
cdef Call any_take = add_shortcut(Store.__dict__["take"], quick_take)
cdef Call any_take_ranked = add_shortcut(PQueue.__dict__["take"], quick_take_ranked)


cdef object ranked_keys(Heap* entries):
    from sortedcontainers import SortedList

    cdef list keys = []
    cdef Node* node = heap_in_order(entries)
    while node != NULL:
        keys.append(key_of(node))
        node = node.later
    return SortedList(keys)


def f2i(value):
    """The int64 that has the same bits as a float."""
    cdef double number = as_real(value, "value")
    cdef int64_t bits = 0
    memcpy(&bits, &number, sizeof(bits))
    return bits


def i2f(value):
    """The float that has the same bits as an int64."""
    cdef int64_t bits = as_integer(value, "value")
    cdef double number = 0
    memcpy(&number, &bits, sizeof(number))
    return number
