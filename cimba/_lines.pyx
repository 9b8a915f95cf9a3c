"""The waiting line. `_lines.pxd` has the parts that callers inline."""

cimport cython
from cpython.ref cimport Py_CLEAR
from libc.math cimport INFINITY

from cimba._core cimport DEADLINE, REFUSAL, SUCCESS, WAKE
from cimba._cpython cimport PyGen_CheckExact
from cimba._heap cimport heap_free, heap_in_order

from cimba._errors import SimulationError


cdef Request specimen = Request.__new__(Request)
PLACE_OFFSET = <char*>&specimen.place - <char*><PyObject*>specimen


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


@cython.final
cdef class LineLog:
    pass


cdef class Host(Facility):
    cdef int open_log(self, Line* line) except -1:
        return 0

    @cython.final
    cdef int enqueue(self, Line* line, Verb verb, double timeout) except -1:
        # The current process starts to wait. The caller fills in its request, and serves.
        self.trial.begin_wait(verb)
        cdef PyObject* process = <PyObject*>self.trial.current
        if unlikely((<Process>process).request is None):
            (<Process>process).request = Request.__new__(Request)
        self.join(<PyObject*>(<Process>process).request, line, process, self.trial.next_rank)
        self.trial.next_rank += 1
        if timeout != INFINITY:
            self.trial.schedule(
                &(<Process>process).request.deadline, DEADLINE,
                self.trial.now + timeout, (<Process>process).priority,
            )
        return 0

    cdef int cancel_request(self, Request request, bint expired) except -1:
        cdef bint was_head = head_of(request.line) == request.place.owner
        self.leave(<PyObject*>request, False)
        return self.withdraw(request, was_head, expired)

    cdef int withdraw(self, Request request, bint was_head, bint expired) except -1:
        return self.serve()

    @cython.final
    cdef int wake(self, PyObject* process, int64_t signal) except -1:
        self.leave(<PyObject*>(<Process>process).request, True)
        return self.trial.schedule(
            &(<Process>process).wake, WAKE if signal == SUCCESS else REFUSAL,
            self.trial.now, (<Process>process).priority,
        )

    @cython.final
    cdef bint test(self, object predicate, tuple arguments) except -1:
        trial = self.trial
        trial.check_thread()
        caller, was_searching = trial.current, trial.searching
        trial.current, trial.searching, trial.is_clear = None, True, False
        try:
            verdict = predicate(*arguments) if arguments else predicate()
            if verdict is True or verdict is False:
                return verdict is True
            if PyGen_CheckExact(verdict):
                raise SimulationError(f"the predicate {verdict.__name__} must not yield")
            return verdict
        finally:
            trial.current, trial.searching = caller, was_searching


@cython.final
cdef class Gate(Host):
    def __dealloc__(self):
        line_free(&self.line)

    cdef int open(self, int64_t signal) except -1:
        while self.line.waiting.size:
            self.wake(head_of(&self.line), signal)
        return 0
