"""The waiting line. `_lines.pxd` has the parts that callers inline."""

cimport cython
from cpython.ref cimport Py_CLEAR
from cpython.sequence cimport PySequence_Fast_ITEMS
from cpython.tuple cimport PyTuple_GET_SIZE
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX

from cimba._core cimport DEADLINE, HANDOVER, REFUSAL, SUCCESS, WAKE
from cimba._engine._cpython cimport PyGen_CheckExact, PyObject_Vectorcall
from cimba._heap cimport heap_free, heap_in_order
from cimba._engine._priorities cimport fine_of, priority_of

from heapq import heappop, heappush

from cimba._engine import _mistakes
from cimba._engine._errors import SimulationError


cdef Request specimen = Request.__new__(Request)
PLACE_OFFSET = <char*>&specimen.place - <char*><PyObject*>specimen


class NoItem:
    def __repr__(self):
        return "..."


NO_ITEM = NoItem()


cdef int check_function(object function, str name) except -1:
    if function is not None and not callable(function):
        raise TypeError(f"{name}= must be a function, not {function!r}")
    return 0


cdef Terms terms_of(object priority, object item, object where, object key):
    cdef Terms terms = Terms.__new__(Terms)
    check_function(where, "where")
    check_function(key, "key")
    terms.item, terms.where, terms.key = item, where, key
    if priority is not None:
        terms.has_priority, terms.fine = True, fine_of(priority)
        terms.priority = priority_of(priority, terms.fine)
    return terms


cdef inline bint has_nan(object rank) noexcept:
    if isinstance(rank, float):
        return <double>rank != <double>rank
    if type(rank) is tuple:
        for part in <tuple>rank:
            if isinstance(part, float) and <double>part != <double>part:
                return True
    return False


cdef inline object call_with(object function, object item):
    cdef PyObject* argument = <PyObject*>item
    return PyObject_Vectorcall(function, &argument, 1, NULL)


cdef inline object rank_by(object key, object item):
    rank = call_with(key, item)
    if unlikely(has_nan(rank)):  # it compares as false with everything, and so spoils the order
        raise ValueError(f"the key of {item!r} is {rank!r}, and NaN cannot be ranked")
    return rank


cdef object answers(object function, list items):
    cdef list found = [function(item) for item in items]
    if found and PyGen_CheckExact(found[0]):
        raise SimulationError(f"the function {found[0].__name__} must not yield")
    return found


cdef object index_of_least(object key, list items):
    cdef Py_ssize_t index, best = 0
    least = rank_by(key, items[0])
    for index in range(1, len(items)):
        rank = rank_by(key, items[index])
        if rank < least:
            best, least = index, rank
    return best


cdef object indices_in_order(object key, list items):
    cdef list ranks = [rank_by(key, item) for item in items], indices = list(range(len(items)))
    indices.sort(key=ranks.__getitem__)
    return indices


cdef void line_free(Line* line) noexcept:
    heap_free(&line.waiting)
    Py_CLEAR(line.log)


cdef list requests_in(Line* line):
    cdef list requests = []
    cdef Node* place = NULL if line == NULL else heap_in_order(&line.waiting)
    while place != NULL:
        requests.append(<object>request_at(place))
        place = place.later
    return requests


cdef int count_from(Request request, double since) except -1:
    cdef LineLog log = <LineLog>request.line.log
    log.track(request.since, -1)
    request.since = since
    return log.track(since, 1)


cdef Unfinished unfinished_of(list requests):
    cdef Unfinished unfinished = Unfinished.__new__(Unfinished)
    cdef Request request
    unfinished.starts, unfinished.ended, unfinished.changes_left = [], [], 3 * len(requests)
    for request in requests:
        if request.since == request.since:
            unfinished.change(request.since, 1)
    return unfinished


@cython.final
cdef class Unfinished:
    cdef int change(self, double since, int sign) except -1:
        if self.count == 0:
            self.origin, self.total, self.squares = since, 0, 0
        self.count, self.changes_left = self.count + sign, self.changes_left - 1
        self.total += sign * (since - self.origin)
        self.squares += sign * (since - self.origin) * (since - self.origin)
        heappush(self.starts if sign > 0 else self.ended, since)
        return 0

    cdef int add_to(self, Waits waits, double now) except -1:
        if self.count == 0:
            return 0
        while self.ended and self.ended[0] == self.starts[0]:
            heappop(self.ended)
            heappop(self.starts)
        waits.add(now - <double>self.starts[0], 0)  # the longest
        cdef double lead = now - self.origin - waits.first
        waits.total += self.count * lead - self.total
        waits.squares += self.count * lead * lead - 2 * lead * self.total + self.squares
        waits.waiting += self.count
        return 0


@cython.final
cdef class LineLog:
    def __cinit__(self):
        self.served_at = -INFINITY

    cdef int track(self, double since, int sign) except -1:
        if self.unfinished is not None and since == since:
            self.unfinished.change(since, sign)
            if self.unfinished.changes_left <= 0:
                self.unfinished = None
        return 0


cdef class Host(Facility):
    cdef int open_log(self, Line* line) except -1:
        return 0

    @cython.final
    cdef int enqueue(self, Line* line, Verb verb, double timeout) except -1:
        # The current process starts to wait. The caller fills in its request, and serves.
        if unlikely(timeout != INFINITY):
            self.trial.check_delay(timeout)
        self.trial.begin_wait(verb)
        cdef PyObject* process = <PyObject*>self.trial.current
        if unlikely((<Process>process).request is None):
            (<Process>process).request = Request.__new__(Request)
        self.join(<PyObject*>(<Process>process).request, line, process, self.trial.next_rank)
        self.trial.next_rank += 1
        if unlikely(timeout != INFINITY):
            (<Process>process).request.deadline.fine = (<Process>process).wake.fine
            self.trial.schedule(
                &(<Process>process).request.deadline, DEADLINE,
                self.trial.now + timeout, (<Process>process).priority,
            )
        return 0

    cdef int cancel_request(self, Request request, bint expired) except -1:
        if expired:
            self.audit(request)
        cdef bint was_head = head_of(request.line) == request.place.owner
        self.leave(<PyObject*>request, False)
        return self.withdraw(request, was_head, expired)

    cdef int withdraw(self, Request request, bint was_head, bint expired) except -1:
        return self.serve()

    cdef int audit(self, Request request) except -1:
        return 0

    @cython.final
    cdef int wake(self, PyObject* process, int64_t signal) except -1:
        self.leave(<PyObject*>(<Process>process).request, True)
        return self.trial.schedule(
            &(<Process>process).wake, WAKE if signal == SUCCESS else REFUSAL,
            self.trial.now, (<Process>process).priority,
        )

    @cython.final
    cdef int complete(self, PyObject* process, object result) except -1:
        # The other party has gone on, so no timeout or notice may end this call first.
        self.leave(<PyObject*>(<Process>process).request, True)
        (<Process>process).request.item = result
        return self.trial.schedule(&(<Process>process).wake, HANDOVER, self.trial.now, INT64_MAX)

    @cython.final
    cdef bint test(self, object predicate, tuple arguments) except -1:
        trial = self.trial
        trial.check_thread()
        caller, was_searching, was_clear = trial.current, trial.searching, trial.is_clear
        trial.current, trial.searching, trial.is_clear = None, True, False
        cdef bint passes
        try:
            verdict = PyObject_Vectorcall(
                predicate, PySequence_Fast_ITEMS(arguments), PyTuple_GET_SIZE(arguments), NULL
            )
            if unlikely(PyGen_CheckExact(verdict)):
                raise SimulationError(f"the predicate {verdict.__name__} must not yield")
            passes = verdict
        finally:
            trial.current, trial.searching = caller, was_searching
        trial.is_clear = was_clear
        return passes

    @cython.final
    cdef object look(self, Reading reading, object function, list items, Process asker):
        trial = self.trial
        trial.check_thread()
        caller, was_searching, was_clear = trial.current, trial.searching, trial.is_clear
        trial.current, trial.searching, trial.is_clear = None, True, False
        try:
            found = reading(function, items)
        except Exception as error:
            if asker is not None and not asker.executing:  # so its line is in no traceback
                place = _mistakes.cite(*_mistakes.position(asker.body))
                error.add_note(f"in choosing at {self.name}, for the call at:\n{place}")
            trial.report(error)
            raise
        finally:
            trial.current, trial.searching = caller, was_searching
        trial.is_clear = was_clear
        return found

    @cython.final
    cdef list ask_each(self, object function, list items, Process asker):
        return self.look(answers, function, items, asker)

    @cython.final
    cdef Py_ssize_t first_by(self, object key, list items, Process asker) except -1:
        return self.look(index_of_least, key, items, asker)

    @cython.final
    cdef list sorted_by(self, object key, list items, Process asker):
        return self.look(indices_in_order, key, items, asker)


@cython.final
cdef class Gate(Host):
    def __dealloc__(self):
        line_free(&self.line)

    cdef int open(self, int64_t signal) except -1:
        while self.line.waiting.size:
            self.wake(head_of(&self.line), signal)
        return 0
