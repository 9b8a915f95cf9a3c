"""What a Store and a PQueue have in common: who takes which item, and when."""

cimport cython
from cpython.object cimport Py_EQ, PyObject_RichCompareBool
from libc.stdint cimport INT64_MAX, INT64_MIN

from cimba._engine._actions cimport LOG_GET, LOG_PUT
from cimba._engine._claims cimport Claimant
from cimba._core cimport DEADLINE, SUCCESS, TAKE_BATCH, TIMEOUT, WAITING, WAITS, outcome
from cimba._heap cimport Node, heap_in_order, heap_top, keep, precedes
from cimba._engine._index cimport is_key, new_index, wishes_in
from cimba._engine._lines cimport (
    NO_ITEM, check_function, head_of, line_free, request_at, requests_in, terms_of,
)
from cimba._engine._values cimport OBJECT, box_owned, kind_of, reference, retain, small_int

from cimba._engine import _mistakes

cdef enum:
    SHORT_SEARCH = 16  # up to here, comparing each is quicker than keeping an index


ANYTHING = NO_ITEM


def is_equal(wanted, item):
    return PyObject_RichCompareBool(item, wanted, Py_EQ)


cdef int refuse_function(object wanted) except -1:
    if callable(wanted) and _mistakes.is_function(wanted):
        raise TypeError(
            "this looks for an item that equals a function. To take the first item that the "
            "function accepts, write take(where=function)"
        )
    return 0


cdef class Order:
    cdef bint is_ready(self, Stock stock, Process asker, int64_t newest) except -1:
        raise NotImplementedError

    cdef list fill(self, Stock stock, bint with_any):
        raise NotImplementedError


cdef inline bint is_ahead(Stock stock, PyObject* getter, Request picker) noexcept:
    # `getter` is NULL, or heads the getters.
    return getter != NULL and precedes(heap_top(&stock.getters.waiting), &picker.place)


cdef int64_t place_by_key(Stock stock, Request request) except -2:
    wanted = request.item if request.line == &stock.pickers else ANYTHING
    return stock.place_of_least(wanted, request.flag, stock.trial.current.terms.key)


cdef int note_wish(Stock stock) except -1:
    # The current process has joined the pickers.
    if stock.wishes is not None and not stock.wishes.add(stock.trial.current.request):
        stock.wishes = None
    return 0


cdef inline PyObject* first_getter(PyObject* stock) noexcept:
    return request_at(heap_top(&(<Stock>stock).getters.waiting))


cdef class Stock(Buffer):
    """Items that wait to be taken."""

    def __dealloc__(self):
        line_free(&self.pickers)

    cdef int open_log(self, Line* line) except -1:
        if line == &self.putters:
            return Buffer.open_log(self, line)
        Buffer.open_log(self, &self.getters)
        self.pickers.log = keep(<object>self.getters.log)
        return 0

    cdef dict description(self):
        return Buffer.description(self) | {"kind": "store"}

    cdef int admit(self, Value item) except -1:
        raise NotImplementedError

    cdef Value remove(self, int64_t place) except 0:
        raise NotImplementedError

    cdef int64_t scan(self, object wanted, bint is_predicate, int64_t newest) except -2:
        raise NotImplementedError

    cdef list listing(self):
        raise NotImplementedError

    cdef list items(self, int64_t newest):
        raise NotImplementedError

    cdef int64_t place_at(self, Py_ssize_t index) except -2:
        raise NotImplementedError

    cdef list arrival_times(self):
        raise NotImplementedError

    cdef object item_of(self, Request request):
        return request.item if request.line == &self.putters else None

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

    cdef int audit(self, Request request) except -1:
        if request.line == &self.pickers and (<Process>request.place.owner).verb == TAKE_BATCH:
            request.item.audit(self, <Process>request.place.owner)
        elif request.line == &self.pickers and request.flag:
            self.search_again(request)
        return 0

    @cython.final
    cdef bint has_match(self, Request picker, int64_t newest) except -1:
        if (<Process>picker.place.owner).verb == TAKE_BATCH:
            return (<Order>picker.item).is_ready(self, <Process>picker.place.owner, newest)
        return self.search(picker.item, picker.flag, newest) != ABSENT

    @cython.final
    cdef Py_ssize_t choose(self, list items, wanted, bint is_predicate, key) except -2:
        # The index of the first that matches, or of the least if there is a key; or ABSENT.
        if wanted is ANYTHING and key is not None and items:
            return self.first_by(key, items, self.trial.current)
        cdef list indices = []
        for index, item in enumerate(items):
            if wanted is ANYTHING or self.matches(item, wanted, is_predicate):
                if key is None:
                    return index
                indices.append(index)
        if not indices:
            return ABSENT
        return indices[self.first_by(key, [items[index] for index in indices], self.trial.current)]

    @cython.final
    cdef int64_t place_of_least(self, object wanted, bint is_predicate, object key) except -2:
        cdef Py_ssize_t index = self.choose(self.items(INT64_MAX), wanted, is_predicate, key)
        return ABSENT if index == ABSENT else self.place_at(index)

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
        cdef Request request
        cdef int64_t untried
        if self.all_tried == self.arrivals:
            return rival
        if self.wishes is None and self.pickers.waiting.size > SHORT_SEARCH:
            self.wishes, self.is_indexed = wishes_in(&self.pickers), True
        if self.wishes is not None and not self.wishes.index.is_partial:
            return self.first_wisher(rival)
        cdef Node* place = heap_in_order(&self.pickers.waiting)
        while place != NULL:  # a test may only look, so the line stays as it is
            request, place = <Request>request_at(place), place.later
            if is_ahead(self, rival, request):
                return rival
            untried = self.arrivals - request.moved
            if untried:
                if self.has_match(request, untried):
                    return request.place.owner
                request.moved = self.arrivals
        self.all_tried = self.arrivals
        return rival

    @cython.final
    cdef PyObject* first_wisher(self, PyObject* rival) except? NULL:
        cdef Request request
        while (request := self.wishes.first_hopeful()) is not None:
            if is_ahead(self, rival, request):
                break
            if self.search(request.item, False, INT64_MAX) != ABSENT:
                return request.place.owner
            self.wishes.disappoint()
        return rival

    @cython.final
    cdef bint give_directly(self, object item, PyObject* putter) except -1:
        cdef PyObject* taker = head_of(&self.getters)
        cdef Request picker
        claimant = None if taker == NULL else (<Request>first_getter(<PyObject*>self)).item
        for picker in requests_in(&self.pickers):
            if is_ahead(self, taker, picker):
                break
            if not isinstance(picker.item, Order) and self.matches(item, picker.item, picker.flag):
                taker, claimant = picker.place.owner, None
                break
        if taker == NULL:
            return False
        self.trial.note_item(putter, <PyObject*>self, LOG_PUT, reference(<PyObject*>item))
        self.trial.note_item(taker, <PyObject*>self, LOG_GET, reference(<PyObject*>item))
        self.add_source(<Process>taker)
        if claimant is not None:
            (<Claimant>claimant).accept(self, item)
        else:
            self.complete(taker, (SUCCEEDED, item) if (<Process>taker).verb == GET_ITEM else item)
        return True

    @cython.final
    cdef bint take_directly(
        self, object wanted, bint is_predicate, object key, Value* item
    ) except -1:
        # The caller comes to own the item.
        cdef Request putter
        if self.putters.waiting.size == 0:
            return False
        if wanted is ANYTHING and key is None:
            putter = <Request>request_at(heap_top(&self.putters.waiting))
        else:
            putters = requests_in(&self.putters)
            offers = [(<Request>each).item for each in putters]
            index = self.choose(offers, wanted, is_predicate, key)
            if index == ABSENT:
                return False
            putter = putters[index]
        offered = putter.item
        cdef Value logged = reference(<PyObject*>offered)
        self.trial.note_item(putter.place.owner, <PyObject*>self, LOG_PUT, logged)
        self.note_item(LOG_GET, logged)
        self.note_taker()
        self.complete(putter.place.owner, SUCCEEDED)
        self.serve_at_once(&self.getters)
        item[0] = retain(reference(<PyObject*>offered))
        return True

    @cython.final
    cdef int pair_off(self) except -1:
        cdef Request putter
        for putter in requests_in(&self.putters):
            if self.give_directly(putter.item, putter.place.owner):
                self.complete(putter.place.owner, SUCCEEDED)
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
        if unlikely(taker != getter):
            getter = NULL
        elif getter != NULL and unlikely((<Request>first_getter(<PyObject*>self)).item is not None):
            (<Claimant>(<Request>first_getter(<PyObject*>self)).item).call()
            getter = NULL
        self.call_next(&self.getters, getter)
        if unlikely(self.putters.waiting.size):
            putter = head_of(&self.putters) if self.record.level < self.limit else NULL
            self.call_next(&self.putters, putter)
        return 0

    cdef Value take_turn(self) except 0:
        cdef PyObject* request = <PyObject*>self.trial.current.request
        cdef int64_t place = FIRST
        cdef Value result = small_int(SUCCESS)
        if unlikely((<Request>request).line == &self.pickers):
            if self.trial.current.verb == TAKE_BATCH:
                batch = self.fill_order(False)
                return retain(reference(<PyObject*>batch))
            place = self.search_again(<Request>request)
        if unlikely(self.trial.current.terms is not None) and place != ABSENT:
            place = place_by_key(self, <Request>request)
        if unlikely(place == ABSENT):
            (<Request>request).moved = self.arrivals
            Stock.serve(self)
            return retain(reference(<PyObject*>WAITING))
        if unlikely((<Request>request).line == &self.putters):
            self.admit(reference(<PyObject*>(<Request>request).item))
        else:
            result = self.remove(place)
        if unlikely(self.trial.current.verb == GET_ITEM):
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
    cdef object fill_order(self, bint with_any):
        cdef Request request = self.trial.current.request
        batch = (<Order>request.item).fill(self, with_any)
        if batch or with_any:
            self.leave(<PyObject*>request, len(batch) != 0)
        else:
            request.moved, batch = self.arrivals, WAITING
        self.serve()
        return batch

    cdef object take_rest(self):
        cdef Process process = self.trial.current
        cdef Request request = process.request
        cdef PyObject* taker = self.pickers.called
        if taker == NULL and self.record.level:
            taker = head_of(&self.getters)
        if taker != NULL and precedes(&(<Process>taker).request.place, &request.place):
            # One who is ahead is being served at this instant, and must not lose part of it.
            self.trial.schedule(&request.deadline, DEADLINE, self.trial.now, INT64_MIN)
            return WAITING
        return self.fill_order(True)

    @cython.final
    cdef object await_order(self, Order order, double timeout):
        self.trial.check_caller()
        cdef bint is_next = self.record.level == 0 or self.outranks_takers()
        cdef list batch = order.fill(self, timeout == 0) if is_next else []
        if batch:
            self.serve_if_awaited()
            self.serve_at_once(&self.getters)
        elif timeout == 0:
            self.refuse_at_once(&self.getters)
        else:
            self.enqueue(&self.pickers, TAKE_BATCH, timeout)
            self.trial.current.request.item, self.trial.current.request.flag = order, True
            note_wish(self)
            if is_next:
                self.trial.current.request.moved = self.arrivals
            else:
                self.all_tried = 0
                self.serve()
            return WAITING
        return self.trial.done(batch)

    @cython.final
    cdef object await_least(self, Verb verb, object key, double timeout):
        cdef Value taken = 0
        if self.is_direct() and self.take_directly(ANYTHING, False, key, &taken):
            return handed_over(verb, box_owned(taken))
        if self.record.level and self.outranks_takers():
            item = box_owned(self.remove(self.place_of_least(ANYTHING, False, key)))
            self.serve_if_awaited()
            self.serve_at_once(&self.getters)
            return handed_over(verb, item)
        if self.await_first(verb, timeout) != WAITS:
            return self.trial.done(outcome(verb, TIMEOUT, True))
        self.trial.current.set_terms(terms_of(None, NO_ITEM, None, key))
        return WAITING

    cdef object await_item(self, Verb verb, wanted, where, key, double timeout):
        self.trial.check_caller()
        check_function(key, "key")
        if wanted is ANYTHING and where is None:
            return self.await_least(verb, key, timeout)
        if where is not None:
            if wanted is not ANYTHING or not callable(where):
                raise TypeError("give either the item to wait for, or where= a function of an item")
            wanted = where
        else:
            refuse_function(wanted)
        cdef Value taken = 0
        if self.is_direct() and self.take_directly(wanted, where is not None, key, &taken):
            return handed_over(verb, box_owned(taken))
        cdef int64_t place = self.search(wanted, where is not None, INT64_MAX)
        if place != ABSENT and key is not None and self.outranks_takers():
            place = self.place_of_least(wanted, where is not None, key)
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
        if key is not None:
            self.trial.current.set_terms(terms_of(None, NO_ITEM, None, key))
        note_wish(self)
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
        self.trial.check_readable()
        return iter(self.items(INT64_MAX))

    def ages(self):
        """How long each item has been here, in the order of `list(store)`."""
        self.trial.check_readable()
        return [self.trial.now - time for time in self.arrival_times()]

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
