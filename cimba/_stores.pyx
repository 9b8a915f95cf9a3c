"""Store and PQueue: objects that wait to be taken, first come or by priority."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport (
    Py_EQ, PyObject_RichCompareBool, PyTypeObject, inquiry, traverseproc, visitproc,
)
from libc.stdint cimport INT64_MAX
from libc.string cimport memcpy

from cimba._arguments cimport as_integer, as_real, as_timeout
from cimba._core cimport (
    GET_ITEM, PUT, QUEUED_TAG, STORED, SUCCEEDED, SUCCESS, TAKE_ITEM, TIMEOUT, WAITING, WAITS,
    Process, outcome, running,
)
from cimba._handles cimport entry_number
from cimba._heap cimport (
    Node, handle_of, heap_count_before, heap_free, heap_in_order, heap_insert, heap_move,
    heap_owners, heap_remove, heap_top, keep, precedes, table_claim, table_find, table_release,
)
from cimba._hints cimport likely, unlikely
from cimba._index cimport is_key, new_index, wishes_in
from cimba._lines cimport Host, head_of, line_free, request_at, requests_in
from cimba._values cimport (
    OBJECT, box, box_owned, kind_of, pointer, reference, release, retain, small_int,
)

from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodDescriptorType, MethodType

from cimba import _mistakes
from cimba._errors import SimulationError

cdef enum:
    SHORT_QUEUE = 200  # up to here, counting entries is quicker than keeping them ranked
    SHORT_SEARCH = 16  # up to here, comparing each is quicker than keeping an index

cdef tuple FUNCTIONS = (
    FunctionType, MethodType, partial, BuiltinFunctionType, MethodDescriptorType,
)


class Anything:
    def __repr__(self):
        return "..."


ANYTHING = Anything()


def is_equal(wanted, item):
    return PyObject_RichCompareBool(item, wanted, Py_EQ)


cdef int refuse_function(object wanted) except -1:
    if isinstance(wanted, FUNCTIONS):
        raise TypeError(
            "this looks for an item that equals a function. To take the first item that the "
            "function accepts, write take(where=function)"
        )
    return 0


cdef inline object handed_over(Verb verb, object item):
    # The result of a call that got an item without waiting.
    if verb == GET_ITEM:
        return running.done((SUCCEEDED, item))
    if type(item) is float:
        running.ready_float = item
    return running.done(item)


cdef class Stock(Buffer):
    """What a Store and a PQueue have in common."""

    def __dealloc__(self):
        line_free(&self.pickers)

    cdef int open_log(self, Line* line) except -1:
        if line == &self.putters:
            return Buffer.open_log(self, line)
        Buffer.open_log(self, &self.getters)
        self.pickers.log = keep(<object>self.getters.log)
        return 0

    cdef Value remove(self, int64_t place) except 0:
        raise NotImplementedError

    cdef int64_t scan(self, object wanted, bint is_predicate, int64_t newest) except -2:
        raise NotImplementedError

    cdef list listing(self):
        raise NotImplementedError

    cdef int64_t place_in(self, tuple entry) except -2:
        raise NotImplementedError

    cdef bint came_before(self, int64_t place, int64_t arrivals) noexcept:
        return False

    @cython.final
    cdef int64_t search(self, object wanted, bint is_predicate, int64_t newest) except -2:
        if is_predicate or min(newest, self.record.level) <= SHORT_SEARCH or not is_key(wanted):
            return self.scan(wanted, is_predicate, newest)
        if self.index is None:
            self.index, self.is_indexed = new_index(self.record.level), True
            for item, entry in self.listing():
                self.index.add(item, entry)
        if self.index.is_partial:
            return self.scan(wanted, False, newest)
        cdef int64_t place = ABSENT
        while place == ABSENT and (entry := self.index.first(wanted)) is not None:
            place = self.place_in(entry)
            if place == ABSENT:
                self.index.drop_first(wanted)
        return place

    @cython.final
    cdef int index_arrival(self, object item, tuple entry) except -1:
        if self.index is not None and not self.index.add(item, entry):
            self.index = None
        if self.pickers.waiting.size == 0:
            self.wishes = None
        if self.wishes is not None:
            self.wishes.offer(item)
        self.is_indexed = self.index is not None or self.wishes is not None
        return 0

    @cython.final
    cdef int64_t search_again(self, Request picker) except -2:
        cdef int64_t place = self.search(picker.item, picker.flag, INT64_MAX)
        if picker.flag and place != ABSENT and self.came_before(place, picker.moved):
            body = (<Process>picker.place.owner).body
            self.trial.abort(_mistakes.changed_verdict(self.name, body))
        return place

    @cython.final
    cdef int audit(self, Request request) except -1:
        if request.line == &self.pickers and request.flag:
            self.search_again(request)
        return 0

    cdef int cancel_request(self, Request request, bint expired) except -1:
        if expired:
            self.audit(request)
        return Host.cancel_request(self, request, expired)

    cdef int rerank_request(self, Request request) except -1:
        self.wishes = None
        return self.serve()

    cdef int change_capacity(self, object capacity) except -1:
        self.is_paired = False
        return Buffer.change_capacity(self, capacity)

    cdef bint matches(self, object item, object wanted, bint is_predicate) except -1:
        if is_predicate:
            return self.test(wanted, (item,))
        if type(item) is int and type(wanted) is int or type(item) is str and type(wanted) is str:
            return item == wanted
        return self.test(is_equal, (wanted, item))  # __eq__ may be the user's code

    cdef PyObject* first_picker(self, PyObject* rival) except? NULL:
        # The first picker that has a match and is ahead of `rival`; else `rival`.
        cdef Process process
        cdef Request request
        cdef int64_t untried
        if self.all_tried == self.arrivals:
            return rival
        if self.wishes is None and self.pickers.waiting.size > SHORT_SEARCH:
            self.wishes, self.is_indexed = wishes_in(&self.pickers), True
        if self.wishes is not None and not self.wishes.index.is_partial:
            return self.first_wisher(rival)
        for process in heap_owners(&self.pickers.waiting):
            request = process.request
            if rival != NULL and precedes(&(<Process>rival).request.place, &request.place):
                return rival
            untried = self.arrivals - request.moved
            if untried:
                if self.search(request.item, request.flag, untried) != ABSENT:
                    return <PyObject*>process
                request.moved = self.arrivals
        self.all_tried = self.arrivals
        return rival

    @cython.final
    cdef PyObject* first_wisher(self, PyObject* rival) except? NULL:
        cdef Request request
        while (request := self.wishes.first_hopeful()) is not None:
            if rival != NULL and precedes(&(<Process>rival).request.place, &request.place):
                break
            if self.search(request.item, False, INT64_MAX) != ABSENT:
                return request.place.owner
            self.wishes.disappoint()
        return rival

    @cython.final
    cdef bint give_directly(self, object item, PyObject* putter) except -1:
        cdef PyObject* taker = head_of(&self.getters)
        cdef Request picker
        for picker in requests_in(&self.pickers):
            if taker != NULL and precedes(&(<Process>taker).request.place, &picker.place):
                break
            if self.matches(item, picker.item, picker.flag):
                taker = picker.place.owner
                break
        if taker == NULL:
            return False
        self.trial.note(putter, <PyObject*>self.name, "put", 1)
        self.trial.note(taker, <PyObject*>self.name, "get", 1)
        self.add_source(<Process>taker)
        self.hand_over(taker, (SUCCEEDED, item) if (<Process>taker).verb == GET_ITEM else item)
        return True

    @cython.final
    cdef bint take_directly(self, object wanted, bint is_predicate, Value* item) except -1:
        # The caller comes to own the item.
        cdef Node* place = heap_in_order(&self.putters.waiting)
        while place != NULL:
            offered = (<Request>request_at(place)).item
            if wanted is ANYTHING or self.matches(offered, wanted, is_predicate):
                self.trial.note(place.owner, <PyObject*>self.name, "put", 1)
                self.note("get", 1)
                self.note_taker()
                self.hand_over(place.owner, SUCCEEDED)
                self.serve_at_once(&self.getters)
                item[0] = retain(reference(<PyObject*>offered))
                return True
            place = place.later
        return False

    @cython.final
    cdef int pair_off(self) except -1:
        cdef Request putter
        for putter in requests_in(&self.putters):
            if self.give_directly(putter.item, putter.place.owner):
                self.hand_over(putter.place.owner, SUCCEEDED)
        self.is_paired = True
        return 0

    cdef int serve(self) except -1:
        if unlikely(self.is_direct()) and not self.is_paired:
            self.pair_off()
        cdef PyObject* getter = head_of(&self.getters) if self.record.level else NULL
        cdef PyObject* taker = getter
        if unlikely(self.pickers.waiting.size):
            if self.record.level:
                taker = self.first_picker(getter)
            self.call_next(&self.pickers, NULL if taker == getter else taker)
        self.call_next(&self.getters, getter if taker == getter else NULL)
        if self.putters.waiting.size:
            putter = head_of(&self.putters) if self.record.level < self.limit else NULL
            self.call_next(&self.putters, putter)
        return 0

    cdef Value take_turn(self) except 0:
        cdef PyObject* request = <PyObject*>self.trial.current.request
        cdef int64_t place = FIRST
        cdef Value result = small_int(SUCCESS)
        if unlikely((<Request>request).line == &self.pickers):
            place = self.search_again(<Request>request)
        if unlikely(place == ABSENT):
            (<Request>request).moved = self.arrivals
            Stock.serve(self)
            return retain(reference(<PyObject*>WAITING))
        if (<Request>request).line == &self.putters:
            (<Store>self).append(reference(<PyObject*>(<Request>request).item))
        else:
            result = self.remove(place)
        if self.trial.current.verb == GET_ITEM:
            pair = SUCCEEDED, box_owned(result)
            result = retain(reference(<PyObject*>pair))
        # Meanwhile Cython owns it, and so lets go of it if a picker's predicate raises.
        _held = box_owned(result) if kind_of(result) == OBJECT else None
        self.leave(request, True)
        self.serve_if_awaited()
        return retain(result)

    @cython.final
    cdef Progress await_first(self, Verb verb, double timeout) except FAILED:
        if unlikely(timeout == 0):
            return self.refuse_at_once(&self.getters)
        self.enqueue(&self.getters, verb, timeout)
        if self.record.level:
            Stock.serve(self)
        return WAITS

    @cython.final
    cdef object fetch(self, Verb verb, object wanted, object where, double timeout):
        cdef Value taken = 0
        if unlikely(wanted is not ANYTHING or where is not None):
            return self.await_item(verb, wanted, where, timeout)
        if take_at_once(<PyObject*>self, &taken):
            item = box_owned(taken)
            self.serve_if_awaited()
            return handed_over(verb, item)
        if self.await_first(verb, timeout) == WAITS:
            return WAITING
        return self.trial.done(outcome(verb, TIMEOUT, True))

    cdef object await_item(self, Verb verb, object wanted, object where, double timeout):
        self.trial.check_caller()
        if where is not None:
            if wanted is not ANYTHING or not callable(where):
                raise TypeError("give either the item to wait for, or where= a function of an item")
            wanted = where
        else:
            refuse_function(wanted)
        cdef Value taken = 0
        if self.is_direct() and self.take_directly(wanted, where is not None, &taken):
            return handed_over(verb, box_owned(taken))
        cdef int64_t place = self.search(wanted, where is not None, INT64_MAX)
        if place != ABSENT and self.outranks_takers():
            item = box_owned(self.remove(place))
            self.serve()
            self.serve_at_once(&self.getters)
            return handed_over(verb, item)
        if timeout == 0:
            self.refuse_at_once(&self.getters)
            return self.trial.done(outcome(verb, TIMEOUT, True))
        self.enqueue(&self.pickers, verb, timeout)
        cdef Request request = self.trial.current.request
        request.item, request.flag = wanted, where is not None
        if self.wishes is not None and not self.wishes.add(request):
            self.wishes = None
        if place == ABSENT:
            request.moved = self.arrivals
            return WAITING
        if self.wishes is not None:
            self.wishes.offer(wanted)
        self.all_tried = 0
        self.serve()
        return WAITING

    def recheck(self):
        """Ask each waiting `where` function about every item again.

        Such a function is asked about an item once. Call this when its answers may have changed;
        a trial in which they are found to have changed without it fails.
        """
        cdef Request picker
        self.trial.check_caller()
        for picker in requests_in(&self.pickers):
            picker.moved = 0
        self.all_tried, self.is_paired = 0, False
        self.serve()

    def __iter__(self):
        """The items as they are now, in the order in which `take()` would give them."""
        self.trial.check_running()
        return iter([item for item, _ in self.listing()])

    def __len__(self):
        return self.record.level

    def length(self):
        return self.record.level

    def space(self):
        return self.room()

    def mean_length(self):
        return self.record.average()

    @property
    def get_line(self):
        return self.view(&self.getters, &self.pickers)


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
        cdef Value* ring = <Value*>PyMem_Malloc(size * sizeof(Value))
        if ring == NULL:
            raise MemoryError
        for place in range(self.size):
            ring[(self.start + place) & (size - 1)] = self.at(place)[0]
        PyMem_Free(self.ring)
        self.ring, self.size = ring, size
        return 0

    cdef void close_holes(self) noexcept:
        cdef size_t place, kept = 0
        for place in range(self.span()):
            self.at(kept)[0] = self.at(place)[0]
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
        self.note("get", 1)
        return item

    cdef list listing(self):
        cdef size_t place
        return [
            (box(self.at(place)[0]), (self.start + place,))
            for place in range(self.span()) if self.at(place)[0]
        ]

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
        if unlikely(self.record.level >= self.limit) or not self.outranks(&self.putters):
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

    def get(self, item=ANYTHING, *, where=None, timeout=None):
        """Wait for the first item, or the first equal to `item` or passing `where`.

        Gives (signal, item); the item is None unless the signal is SUCCESS.
        """
        return self.fetch(GET_ITEM, item, where, as_timeout(timeout))

    def take(self, item=ANYTHING, *, where=None, timeout=None):
        """As `get`, but gives the item alone: None if interrupted, TIMEOUT if timed out."""
        return self.fetch(TAKE_ITEM, item, where, as_timeout(timeout))

    @property
    def put_line(self):
        return self.view(&self.putters, NULL)

    def position(self, item):
        """The place of the first item equal to `item`, from 1; 0 if there is none."""
        self.trial.check_running()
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


cdef tuple key_of(Node* node):
    return ~node.priority, node.rank


cdef tuple index_entry(Entry* entry):
    return ~entry.node.priority, entry.node.rank, handle_of(entry, QUEUED_TAG)


@cython.final
cdef class PQueue(Stock):
    """Objects of any kind and any number: the highest priority first, then the oldest."""

    def __cinit__(self, *, name=None):
        pass

    def __dealloc__(self):
        heap_free(&self.entries)

    cdef int change_capacity(self, object capacity) except -1:
        raise TypeError(f"{self.name} is a priority queue, which has no capacity")

    cdef QueueEntry insert(self, object item, int64_t priority):
        cdef QueueEntry handle = QueueEntry.__new__(QueueEntry)
        self.trial.check_caller()
        cdef Entry* entry = table_claim(&self.trial.table, STORED, item)
        handle.trial, handle.number = self.trial, handle_of(entry, QUEUED_TAG)
        self.latest = handle.number
        entry.payload = keep(self)
        entry.node.time = -<double>priority  # the same order, and it spares the tree a visit
        entry.node.priority = priority
        entry.node.rank = self.arrivals
        self.arrivals += 1
        heap_insert(&self.entries, &entry.node)
        self.record.change_by(1)
        if unlikely(self.ranking is not None):
            self.ranking.add(key_of(&entry.node))
        if unlikely(self.is_indexed):
            self.index_arrival(item, index_entry(entry))
        self.note("put", 1)
        self.serve_if_awaited()
        return handle

    cdef Entry* find(self, object entry) except? NULL:
        # NULL if the entry has left.
        self.trial.check_running()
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
        self.note("get", 1)
        cdef Entry* first = <Entry*>heap_top(&self.entries)
        item = self.extract(first if place == FIRST else table_find(&self.trial.table, place))
        return retain(reference(<PyObject*>item))

    cdef list listing(self):
        cdef list pairs = []
        cdef Node* node = heap_in_order(&self.entries)
        while node != NULL:
            pairs.append((<object>node.owner, index_entry(<Entry*>node)))
            node = node.later
        return pairs

    cdef int64_t place_in(self, tuple entry) except -2:
        cdef Entry* found = table_find(&self.trial.table, entry[2])
        return entry[2] if found != NULL and ~found.node.priority == entry[0] else ABSENT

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
        return self.trial.done(self.insert(item, as_integer(priority, "priority")))

    def get(self, item=ANYTHING, *, where=None, timeout=None):
        """As `Store.get`."""
        return self.fetch(GET_ITEM, item, where, as_timeout(timeout))

    def take(self, item=ANYTHING, *, where=None, timeout=None):
        """As `Store.take`."""
        return self.fetch(TAKE_ITEM, item, where, as_timeout(timeout))

    def cancel(self, entry):
        """Remove an entry. Returns 1 if it was still there, else 0."""
        return <int>self.withdraw_entry(entry)

    cdef bint withdraw_entry(self, object entry) except -1:
        self.trial.check_caller()
        cdef Entry* found = self.find(entry)
        if found != NULL:
            self.note("cancel", 1)
            _item = self.extract(found)  # freed only when the lines are served
            self.serve_if_awaited()
        return found != NULL

    def reprioritize(self, entry, priority):
        """Change an entry's priority. Returns 1 if it was still there, else 0."""
        cdef int64_t rank = as_integer(priority, "priority")
        self.trial.check_caller()
        cdef Entry* found = self.find(entry)
        if found == NULL:
            return 0
        if self.ranking is not None:
            self.ranking.remove(key_of(&found.node))
            self.ranking.add((~rank, found.node.rank))
        heap_move(&self.entries, &found.node, -<double>rank, rank)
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
