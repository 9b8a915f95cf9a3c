# The waiting line: joining it, leaving it, whose turn it is, and its statistics.
# Requests and processes are passed as borrowed pointers, so that Cython counts no references.

cimport cython
from cpython.ref cimport PyObject
from libc.math cimport NAN
from libc.stdint cimport int64_t, uint64_t

from cimba._engine._actions cimport LOG_LEAVE, LOG_SERVED, LOG_WAIT, LOG_WAIT_TO_PUT
from cimba._core cimport PUT, TURN, Facility, Line, Process, Request, Terms, Verb
from cimba._heap cimport Node, heap_insert, heap_remove, heap_top, priority_at
from cimba._engine._hints cimport likely, unlikely
from cimba._engine._priorities cimport Priority, compare_priorities
from cimba._engine._stats cimport History, Waits


@cython.final
cdef class Unfinished:
    # Sums up the waits that have not ended, so that reading a long line's statistics is quick.
    cdef Py_ssize_t count
    cdef Py_ssize_t changes_left  # it is then dropped, with the rounding that it has gathered
    cdef double origin, total, squares  # the sums are of each request's `since`, less the origin
    cdef list starts, ended  # heaps of `since`: all that it was given, and those that have left

    cdef int change(self, double since, int sign) except -1
    cdef int add_to(self, Waits waits, double now) except -1


@cython.final
cdef class LineLog:
    cdef History length  # of all the lines that share this log
    cdef Waits waits  # those that have ended
    cdef Unfinished unfinished  # None unless waits() has lately been asked of a long line
    cdef double served_at  # when a waiter was last served; minus infinity until one is

    cdef int track(self, double since, int sign) except -1  # tells `unfinished`


ctypedef object (*Reading)(object function, list items)


cdef class Host(Facility):
    # It calls serve() after every change, so that whoever can make progress has a turn pending,
    # and nobody else has.
    cdef int open_log(self, Line* line) except -1  # when the line is first joined
    cdef int withdraw(self, Request request, bint was_head, bint expired) except -1  # it has left
    cdef int audit(self, Request request) except -1  # its `where` must not have changed its mind
    cdef int wake(self, PyObject* process, int64_t signal) except -1  # from a line without turns
    cdef int complete(self, PyObject* process, object result) except -1  # its call is complete
    cdef int enqueue(self, Line* line, Verb verb, double timeout) except -1
    cdef bint test(self, object predicate, tuple arguments) except -1  # it may only look
    # These three call a function of the user's on each item, on behalf of `asker`. It may only
    # look, and if it raises the trial fails. The last two give indices, and ties keep their order.
    cdef list ask_each(self, object function, list items, Process asker)
    cdef Py_ssize_t first_by(self, object key, list items, Process asker) except -1
    cdef list sorted_by(self, object key, list items, Process asker)
    cdef object look(self, Reading reading, object function, list items, Process asker)

    cdef inline int join(
        self, PyObject* request, Line* line, PyObject* process, uint64_t rank
    ) except -1:
        if unlikely(line.log == NULL):
            self.open_log(line)
        (<Request>request).place.owner = (<Request>request).deadline.owner = process
        (<Request>request).place.priority = (<Process>process).standing.whole
        (<Request>request).place.fine = (<Process>process).standing.fine
        (<Request>request).place.rank = ~rank if line.lifo else rank
        heap_insert(&line.waiting, &(<Request>request).place)
        (<Request>request).line = line
        (<Request>request).facility = self
        (<Request>request).moved = 0
        if likely(line.log != NULL):
            (<Request>request).joined = self.trial.now
            (<Request>request).since = self.trial.now if likely(self.trial.is_open) else NAN
            if unlikely((<LineLog>line.log).unfinished is not None):
                (<LineLog>line.log).track((<Request>request).since, 1)
            (<LineLog>line.log).length.change_by(1)
            if unlikely(self.trial.log is not None):
                action = LOG_WAIT_TO_PUT if (<Process>process).verb == PUT else LOG_WAIT
                self.trial.note(process, <PyObject*>self, action, 0)
        return 0

    cdef inline int leave(self, PyObject* request, bint served) except -1:
        # The request lets go of the host, so the caller owns a reference to that.
        cdef Line* line = (<Request>request).line
        cdef PyObject* process = (<Request>request).place.owner
        cdef double since = (<Request>request).since
        if likely(line.log != NULL):
            (<LineLog>line.log).length.change_by(-1)
            if served:
                (<LineLog>line.log).served_at = self.trial.now
            self.trial.note(process, <PyObject*>self, LOG_SERVED if served else LOG_LEAVE, 0)
            if likely(since == since):
                (<LineLog>line.log).waits.add(self.trial.now - since, 1)
                (<LineLog>line.log).waits.served += served
                (<LineLog>line.log).waits.gave_up += not served
                if unlikely((<LineLog>line.log).unfinished is not None):
                    (<LineLog>line.log).track(since, -1)
        if unlikely(line.called == process):
            self.call_next(line, NULL)
        heap_remove(&line.waiting, &(<Request>request).place)
        self.trial.unschedule(&(<Request>request).deadline)
        (<Request>request).line = NULL
        (<Request>request).facility = None
        if unlikely((<Request>request).item is not None):
            (<Request>request).item = None
        if unlikely((<Process>process).terms is not None):
            (<Process>process).set_terms(None)
        return 0

    cdef inline bint goes_before(self, Node* place, Line* line) noexcept:
        # Whether the caller may go ahead of that place.
        cdef Priority mine = Priority(0, NULL)
        if likely(self.trial.current is not None):
            mine = self.trial.current.standing
        cdef int order = compare_priorities(mine, priority_at(place))
        return order > 0 or (line.lifo and order == 0)

    cdef inline bint outranks(self, Line* line) noexcept:
        return likely(line.waiting.size == 0) or self.goes_before(heap_top(&line.waiting), line)

    cdef inline int call_next(self, Line* line, PyObject* process) except -1:
        # Gives the line's pending turn to `process`, or to nobody if it is NULL.
        if line.called != process:
            if unlikely(line.called != NULL):
                self.trial.unschedule(&(<Process>line.called).wake)
            line.called = process
            if process != NULL:
                self.trial.schedule(
                    &(<Process>process).wake, TURN, self.trial.now, (<Process>process).priority
                )
        return 0


@cython.final
cdef class Gate(Host):
    # Those who wait for a process or an event.
    cdef Line line


cdef Py_ssize_t PLACE_OFFSET  # within a Request
cdef object NO_ITEM  # in place of a request's item

cdef Terms terms_of(object priority, object item, object where, object key)
cdef int check_function(object function, str name) except -1  # or None
cdef void line_free(Line* line) noexcept
cdef list requests_in(Line* line)  # first to last; none if it is NULL
cdef int count_from(Request request, double since) except -1  # it is in a line that has a log
cdef Unfinished unfinished_of(list requests)


cdef inline PyObject* request_at(Node* place) noexcept:
    return <PyObject*>(<char*>place - PLACE_OFFSET)


cdef inline PyObject* head_of(Line* line) noexcept:
    return heap_top(&line.waiting).owner if line.waiting.size else NULL
