"""The verb work(): acquire, hold and release, and take up again what is interrupted."""

cimport cython
from cpython.ref cimport PyObject
from libc.math cimport INFINITY, NAN
from libc.stdint cimport INT64_MAX, int64_t, uint64_t

from cimba._engine._arguments cimport as_span, as_timeout
from cimba._core cimport (
    ACQUIRE, ERRAND, FAILED, PREEMPT, PREEMPTED, SUCCEEDED, SUCCESS, WAITING, WAITS, WORK, Line,
    Process, Progress, Request, Trial, Verb,
)
from cimba._engine._equipment cimport Equipment, Upkeep
from cimba._heap cimport DETACHED, Entry, heap_insert, heap_remove
from cimba._engine._hints cimport unlikely
from cimba._engine._holdings cimport FIXED_HOLDING, Use
from cimba._engine._lines cimport NO_ITEM, LineLog, count_from, terms_of
from cimba._engine._priorities cimport Fine, Priority
from cimba._engine._rosters cimport Roster, Unit, units_of
from cimba._engine._unread cimport new_lapse
from cimba._engine._values cimport small_int

from cimba._engine import _mistakes
from cimba._engine._errors import SimulationError


cdef enum Policy:
    RESUME_WORK
    RESTART_WORK
    ABANDON_WORK


cdef object RESUME = "resume"


cdef inline Policy policy_named(object name) except *:
    if name is RESUME or name == RESUME:
        return RESUME_WORK
    if name not in ("restart", "abandon"):
        raise ValueError(f"on_interrupt must be resume, restart or abandon, not {name!r}")
    return RESTART_WORK if name == "restart" else ABANDON_WORK


cdef Work spare = None  # the last to end. Making and freeing one would be a fifth of the verb


cdef inline Work blank_work():
    global spare
    if spare is None:
        return Work.__new__(Work)
    work, spare = spare, None
    return work


cdef object start_work(
    Units units, duration, int64_t amount, on_interrupt, preempt, timeout, Terms terms, held
):
    cdef Work work = blank_work()
    work.units, work.duration, work.terms = units, duration, terms
    work.on_interrupt = policy_named(on_interrupt)
    work.left = NAN if callable(duration) else as_span(duration, "duration")
    work.amount, work.verb = amount, PREEMPT if preempt else ACQUIRE
    return work.start(as_timeout(timeout), held)


cdef object start_plain_work(Units units, double duration):
    cdef Work work = blank_work()
    work.units, work.left, work.on_interrupt = units, duration, RESUME_WORK
    work.amount, work.verb = 1, ACQUIRE
    return work.start(INFINITY, None)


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
    cdef object duration  # a function that draws one; or anything else, if `left` was given
    cdef Policy on_interrupt
    cdef Verb verb  # how it asks
    cdef Terms terms  # or None
    cdef int64_t amount
    cdef uint64_t rank  # its first place in line, which it gets back
    # The line's statistics hold the job once, with the sum of its spells in line so far.
    cdef double since  # as in its request, while it is in line
    cdef double waited  # NaN if the job began outside the window, or held its units already
    cdef bint has_queued  # else the line counts it among those that passed
    cdef readonly Repair repair  # None unless it is a crew's

    cdef inline object start(self, double timeout, object held):
        self.units.trial.check_caller()
        cdef PyObject* process = <PyObject*>self.units.trial.current
        cdef Entry* holding = NULL if process == <PyObject*>None else self.units.holding_of(process)
        self.since = NAN
        if unlikely(holding != NULL or held is not None):
            self.held_before = 0 if holding == NULL else holding.value
            if held is None and self.terms is not None:
                if (self.terms.where, self.terms.key) != (None, None):
                    held = False  # it chooses, so it wants more
            self.keeps = uses_held(self.units, self.held_before, self.amount, held)
        if unlikely(self.keeps):
            self.keep(holding)
            result = self.advance(SUCCEEDED)
        else:
            result = self.ask(timeout)
        if result is WAITING:
            (<Process>process).errand = self
        return result

    cdef int keep(self, Entry* holding) except -1:
        # If it loses what it holds, it asks for just that again, ahead of all its equals.
        self.amount, self.held_before, self.waited = holding.value, 0, NAN
        if self.terms is not None and self.terms.has_priority:
            holding.node.kind = FIXED_HOLDING
            self.units.rank_holding(holding, self.terms.priority)
            self.units.serve()  # one who waits may now be able to rob it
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
        self.rank, self.waited = self.units.trial.next_rank, 0 if self.units.trial.is_open else NAN
        self.units.trial.next_rank += 1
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

    cdef inline object ended(self, object signal):
        # Nothing reads it from now on.
        global spare
        self.units = self.duration = self.terms = self.repair = None
        self.is_working = self.keeps = self.has_queued = False
        self.held_before = self.rank = 0
        spare = self
        return signal

    cdef object advance(self, object signal):
        cdef Trial trial = self.units.trial
        if not self.is_working:
            if signal is not SUCCEEDED and signal != SUCCESS:
                return signal
            if self.since == self.since:
                self.waited, self.since = trial.now - self.since, NAN
            if self.repair is not None:
                return self.repair.begin(self)
            if self.left != self.left:
                self.left = drawn_span(self.duration, trial.current.body)
                trial.check_caller()  # the function may have begun a wait
            trial.check_delay(self.left)
            self.is_working, self.ends_at = True, trial.now + self.left
            trial.begin_wait(WORK)
            trial.schedule(&trial.current.wake, ERRAND, self.ends_at, trial.current.priority)
            return WAITING
        self.is_working = False
        if self.repair is not None:
            self.repair.pause(self)
        if self.units.held_by(<PyObject*>trial.current) or self.amount == 0:
            if not self.keeps:
                self.units.give_back(self.amount)
            return self.ended(signal)
        # The units are gone, and SUCCESS is evict() waking it to decide what comes next.
        if signal != SUCCESS or self.is_last_use():
            return signal
        if self.is_over():  # but its caller counts on having them still
            self.left = 0
        elif self.on_interrupt == ABANDON_WORK:
            place = trial.discarded_at()
            if place is not None:
                lapse = new_lapse(place, PREEMPTED, True, NAN)
                trial.abort(lapse.error(trial.current.name, self.units))
            trial.clear_timers(trial.current)
            return PREEMPTED
        elif self.on_interrupt == RESUME_WORK:
            self.left = self.ends_at - trial.now
        elif callable(self.duration):
            self.left = NAN
        return self.ask_again()


@cython.final
cdef class Repair(Upkeep):
    """A crew's work on `equipment`, which keeps a trial going only while `awaited()`."""

    cdef readonly Equipment equipment
    cdef object draw, awaited
    cdef Process process  # None unless it is working
    cdef double left  # NaN until it is drawn

    def __cinit__(self, Equipment equipment not None, draw, awaited):
        self.attend(equipment, "repair")
        self.equipment, self.draw, self.awaited, self.left = equipment, draw, awaited, NAN

    def work(self, Units crew not None, priority):
        """As `crew.work()`, for the time that is left."""
        cdef Work work = Work.__new__(Work)
        work.units, work.amount, work.verb, work.since = crew, 1, ACQUIRE, NAN
        work.terms, work.repair = terms_of(priority, self.equipment, None, None), self
        result = work.ask(INFINITY)
        if result is WAITING:
            self.trial.current.errand = work
        return result

    cdef object begin(self, Work work):
        if self.left != self.left:
            self.left = self.draw()
            self.trial.check_caller()  # the function may have begun a wait
        self.plan_after(self.left)
        work.is_working, work.left, work.ends_at = True, self.left, self.trial.now + self.left
        self.process = self.trial.current
        self.trial.begin_wait(WORK)
        return WAITING

    cdef int pause(self, Work work) except -1:
        self.process, self.left = None, work.ends_at - self.trial.now
        return self.unplan()

    cdef bint is_awaited(self) except -1:
        return self.awaited()

    cdef int fire(self, object data) except -1:
        cdef Process process = self.process
        if process.errand is not None and process.wake.position == DETACHED:  # else it is evicted
            self.trial.schedule(&process.wake, ERRAND, self.trial.now, process.priority)
        return 0


cdef Process finishing_victim(Equipment entity, double kept):
    # One that an eviction down to `kept` units would meet just as its held work ends; or None.
    cdef Process holder
    cdef Work work
    cdef double excess = entity.record.level - kept
    if excess <= 0:
        return None
    cdef Units units = entity.pool if type(entity) is Unit else entity
    for holder in units.holders() if units is entity else [entity.holder()]:
        work = <Work>holder.errand if type(holder.errand) is Work else None
        if work is not None and work.units is units and work.keeps and work.is_working:
            if work.is_over() and holder.wake.position != DETACHED:
                return holder
        excess -= units.holding_of(<PyObject*>holder).value
        if excess <= 0:
            break
    return None


def defer_eviction(Equipment entity not None, double kept, bint is_handover=False):
    """Whether an eviction down to `kept` units meets work on held units just as that ends.

    If so, that work returns first, and the eviction follows at the same instant.
    """
    if finishing_victim(entity, kept) is None:
        return False
    Eviction(entity, kept, is_handover)
    return True


@cython.final
cdef class Eviction(Upkeep):
    """One that `defer_eviction` has put off."""

    cdef double kept
    cdef bint is_handover

    def __cinit__(self, Equipment entity not None, double kept, bint is_handover):
        self.attend(entity, "eviction")
        self.kept, self.is_handover = kept, is_handover
        self.plan_at(self.trial.now)

    cdef bint is_awaited(self) except -1:
        return True

    cdef int fire(self, object data) except -1:
        cdef Process finishing = finishing_victim(self.entity, self.kept)
        if finishing is not None:
            self.plan_at(self.trial.now)
            self.trial.unschedule(&finishing.wake)
            self.trial.current, self.trial.firing = finishing, 0
            return self.trial.resume(small_int(SUCCESS))
        if not self.is_handover:
            return (<Equipment>self.entity).apply_limit(<int64_t>self.kept)
        cdef Units pool = self.entity
        for holder in pool.holders():  # some may have a fresh unit by now
            holding = pool.holding_of(<PyObject*>holder)
            if any([(<Unit>each).is_relieved for each in units_of(holding)]):
                pool.change_use(-pool.evict(holding, False))
        return pool.apply_limit(INT64_MAX)
