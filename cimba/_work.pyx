"""The verb work(): acquire, hold and release, and take up again what is interrupted."""

cimport cython
from cpython.ref cimport PyObject
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t, uint64_t

from cimba._arguments cimport as_span, as_timeout
from cimba._core cimport (
    ACQUIRE, ERRAND, FAILED, PREEMPT, PREEMPTED, SUCCEEDED, SUCCESS, WAITING, WAITS, WORK, Line,
    Progress, Request, Trial, Verb,
)
from cimba._heap cimport Entry, heap_insert, heap_remove
from cimba._holdings cimport FIXED_HOLDING, Use
from cimba._lines cimport NO_ITEM, LineLog, count_from, terms_of
from cimba._priorities cimport Fine, Priority
from cimba._rosters cimport Roster, units_of

from cimba import _mistakes
from cimba._errors import SimulationError


cdef enum Policy:
    RESUME_WORK
    RESTART_WORK
    ABANDON_WORK


cdef Policy policy_named(object name) except *:
    if name == "resume":
        return RESUME_WORK
    if name not in ("restart", "abandon"):
        raise ValueError(f"on_interrupt must be resume, restart or abandon, not {name!r}")
    return RESTART_WORK if name == "restart" else ABANDON_WORK


cdef object start_work(
    Units units, duration, int64_t amount, on_interrupt, preempt, timeout, Terms terms, held
):
    cdef Work work = Work.__new__(Work)
    work.units, work.duration, work.terms = units, duration, terms
    work.on_interrupt = policy_named(on_interrupt)
    work.left = NAN if callable(duration) else as_span(duration, "duration")
    work.since = NAN
    work.amount, work.verb = amount, PREEMPT if preempt else ACQUIRE
    cdef double patience = as_timeout(timeout)
    cdef Trial trial = units.trial
    trial.check_caller()
    cdef Entry* holding = NULL
    if trial.current is not None:
        holding = units.holding_of(<PyObject*>trial.current)
    if holding != NULL or held is not None:
        work.held_before = 0 if holding == NULL else holding.value
        if held is None and terms is not None and (terms.where, terms.key) != (None, None):
            held = False  # it chooses, so it wants more
        work.keeps = uses_held(units, work.held_before, work.amount, held)
    if work.keeps:
        work.keep(holding)
        result = work.advance(SUCCEEDED)
    else:
        work.rank, work.waited = trial.next_rank, 0 if trial.is_open else NAN
        trial.next_rank += 1
        result = work.ask(patience)
    if result is WAITING:
        trial.current.errand = work
    return result


cdef bint uses_held(Units units, int64_t held, int64_t amount, object is_told) except -1:
    if is_told is None:
        is_named = units.register is not None and (<Roster>units.register).is_named
        return 0 < amount <= held and (units.is_single or is_named)
    if is_told and held < max(1, amount):
        raise SimulationError(f"work(held=True) needs {amount} of {units.name}, and has {held}")
    return is_told


cdef double drawn_span(object draw, object body) except -1:
    try:
        return as_span(draw(), "duration")
    except Exception as error:  # after a wait, the body is not in the traceback
        error.add_note(f"in the duration of work():\n{_mistakes.cite(*_mistakes.position(body))}")
        raise


@cython.final
@cython.no_gc  # as its process is, for as long as that has it
cdef class Work(Use):
    cdef object duration  # a number, or a function that draws one
    cdef Policy on_interrupt
    cdef Verb verb  # how it asks
    cdef Terms terms  # or None
    cdef int64_t amount
    cdef uint64_t rank  # its first place in line, which it gets back
    # The line's statistics hold the job once, with the sum of its spells in line so far.
    cdef double since  # as in its request, while it is in line
    cdef double waited  # NaN if the job began outside the window, or held its units already
    cdef bint has_queued  # else the line counts it among those that passed

    cdef int keep(self, Entry* holding) except -1:
        # If it loses what it holds, it asks for just that again, ahead of all its equals.
        self.amount, self.held_before, self.waited = holding.value, 0, NAN
        if self.units.rule is None and holding.node.kind != FIXED_HOLDING:
            return 0
        if self.terms is None:
            self.terms = terms_of(None, NO_ITEM, None, None)
        if self.units.rule is not None and self.units.register is not None:
            if (<Roster>self.units.register).is_told_apart:
                self.terms.units = list(units_of(holding))
        if holding.node.kind == FIXED_HOLDING and not self.terms.has_priority:
            self.terms.has_priority = True
            self.terms.priority = Priority(~holding.node.priority, holding.node.fine)
            self.terms.fine = None if holding.node.fine == NULL else <Fine>holding.node.fine
        return 0

    cdef inline Progress request(self, double timeout) except FAILED:
        if self.terms is None:
            return self.units.request(self.verb, self.amount, timeout)
        return self.units.request_on(self.terms, self.verb, self.amount, timeout)

    cdef object ask(self, double timeout):
        cdef Progress progress = self.request(timeout)
        if progress != WAITS:
            return self.advance(self.units.trial.signal_for(progress))
        self.take_place()
        return WAITING

    cdef object ask_again(self):
        cdef Line* line = &self.units.waiters
        cdef Py_ssize_t passed = line.passed
        if self.terms is not None:
            self.terms.resumes, self.terms.refused_at = True, 0
        cdef Progress progress = self.request(INFINITY)
        line.passed = passed
        if progress != WAITS:
            return self.advance(self.units.trial.signal_for(progress))
        if self.waited == self.waited and self.has_queued:
            (<LineLog>line.log).waits.retract(self.waited)
        elif self.waited == self.waited:
            line.passed -= 1
        self.take_place()
        return WAITING

    cdef int take_place(self) except -1:
        cdef Request request = self.units.trial.current.request
        self.since, self.has_queued = self.units.trial.now - self.waited, True
        if request.line == NULL:
            return 0
        if request.since != self.since:
            count_from(request, self.since)
        if not request.line.lifo and request.place.rank > self.rank + 1:
            heap_remove(&request.line.waiting, &request.place)
            request.place.rank = self.rank
            heap_insert(&request.line.waiting, &request.place)
            self.units.serve()
        return 0

    cdef object advance(self, object signal):
        cdef Trial trial = self.units.trial
        if not self.is_working:
            if signal is not SUCCEEDED and signal != SUCCESS:
                return signal
            if self.since == self.since:
                self.waited, self.since = trial.now - self.since, NAN
            if self.left != self.left:
                self.left = drawn_span(self.duration, trial.current.body)
                trial.check_caller()  # the function may have begun a wait
            trial.check_delay(self.left)
            self.is_working, self.ends_at = True, trial.now + self.left
            trial.begin_wait(WORK)
            trial.schedule(&trial.current.wake, ERRAND, self.ends_at, trial.current.priority)
            return WAITING
        self.is_working = False
        if self.units.held_by(<PyObject*>trial.current) or self.amount == 0:
            if not self.keeps:
                self.units.give_back(self.amount)
            return signal
        # The units are gone, and SUCCESS is evict() waking it to decide what comes next.
        if signal != SUCCESS or self.is_last_use():
            return signal
        if self.is_over():  # but its caller counts on having them still
            self.left = 0
        elif self.on_interrupt == ABANDON_WORK:
            place = trial.discarded_at()
            if place is not None:
                lapse = place, <int>PREEMPTED, True
                trial.abort(_mistakes.unread_signal(trial.current.name, self.units.name, *lapse))
            trial.clear_timers(trial.current)
            return PREEMPTED
        elif self.on_interrupt == RESUME_WORK:
            self.left = self.ends_at - trial.now
        elif callable(self.duration):
            self.left = NAN
        return self.ask_again()
