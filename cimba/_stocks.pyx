"""What a Store and a PQueue have in common: who takes which item, and when."""

cimport cython
from cpython.object cimport Py_EQ, PyObject_RichCompareBool
from libc.stdint cimport INT64_MAX

from cimba._core cimport SUCCESS, TIMEOUT, WAITING, WAITS, outcome
from cimba._heap cimport Node, heap_in_order, heap_owners, keep, precedes
from cimba._index cimport is_key, new_index, wishes_in
from cimba._lines cimport Host, head_of, line_free, request_at, requests_in
from cimba._values cimport OBJECT, box_owned, kind_of, reference, retain, small_int

from cimba import _mistakes

cdef enum:
    SHORT_SEARCH = 16  # up to here, comparing each is quicker than keeping an index


class Anything:
    def __repr__(self):
        return "..."


ANYTHING = Anything()


def is_equal(wanted, item):
    return PyObject_RichCompareBool(item, wanted, Py_EQ)


cdef int refuse_function(object wanted) except -1:
    if callable(wanted) and _mistakes.is_function(wanted):
        raise TypeError(
            "this looks for an item that equals a function. To take the first item that the "
            "function accepts, write take(where=function)"
        )
    return 0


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

    cdef int admit(self, Value item) except -1:
        raise NotImplementedError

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
            self.admit(reference(<PyObject*>(<Request>request).item))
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
