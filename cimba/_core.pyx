"""The scheduler: it runs a trial's calendar and drives its processes' generators."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals, PyErr_Clear, PyErr_ExceptionMatches
from cpython.object cimport PyObject_RichCompare
from cpython.pythread cimport PyThread_get_thread_ident
from cpython.ref cimport Py_DECREF, Py_XDECREF
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport INT64_MAX

from cimba._engine._actions cimport LOG_END, LOG_START, LOG_STOP
from cimba._engine._calendar cimport (
    calendar_as_heap, calendar_free, calendar_pop, calendar_top, has_more_due,
)
from cimba._engine._cpython cimport (
    PYGEN_NEXT, PYGEN_RETURN, PyEval_GetFrame, PyFrame_GetCode, PyFrame_GetLasti,
    PyFrameObject, PyGen_CheckExact, PyObject_CallMethodOneArg,
    PyObject_GC_IsTracked, PyObject_GC_Track, PyObject_GC_UnTrack,
    Py_EnterRecursiveCall, Py_LeaveRecursiveCall, Py_REFCNT, raise_pending,
)
from cimba._engine._generators cimport has_ended, is_suspended, watch_generators
from cimba._heap cimport (
    chain_remove, handle_of, heap_owners, keep, own_fine, priority_at, table_claim, table_find,
    table_free, table_release,
)
from cimba._engine._hints cimport prefetch
from cimba._engine._priorities cimport compare_priorities
from cimba._engine._logbook cimport Logbook
from cimba._engine._rounding cimport least_ample
from cimba._engine._stats cimport set_running_window
from cimba._engine._unread cimport add_lapse, discarded_in, lapsed_end, new_lapse, refusal_here
from cimba._engine._values cimport (
    OBJECT, box, box_owned, fits_int, kind_of, parking, peek, reference, retain, small_int,
)

from cimba._engine import _mistakes
from cimba._engine._errors import SimulationError
from cimba._engine._rounding import spoilt_use

# Noting where a wait begins costs a tenth of a hold, so a trial notes only its first ones.
# A forgotten `yield` after those is looked up in the source.
cdef int SITES_TO_NOTE = 1000
cdef int MOST_UNWATCHED = 1 << 18  # events and calls between two looks at the clock and at Ctrl-C
cdef int MOST_FRUITLESS = 100_000  # background events in a row that end no wait

cdef enum:
    CACHED_PROCESSES = 2000  # more than this, and the next to run is worth fetching ahead


class Waiting:
    def __repr__(self):
        return "<a wait that was not yielded>"


WAITING = Waiting()
SUCCEEDED = <int>SUCCESS
VERB_NAMES = (
    "", "hold", "suspend", "wait_process", "wait_event", "wait_for", "acquire", "preempt",
    "put", "get", "get", "take", "acquire_all", "acquire_any", "work", "take_batch", "take_any",
    "until_up", "decide",
)
running = None


cdef int refuse_outside() except -1:
    if running is None:
        raise SimulationError(
            "no trial is running: this call belongs in a process or callback, during exp.run() "
            "or trial.run()"
        )
    raise SimulationError("this entity or handle belongs to another trial")


cdef inline bint gives_signal(Verb verb) noexcept:
    return verb not in (GET_ITEM, TAKE_ITEM, ACQUIRE_ANY, TAKE_BATCH, TAKE_ANY)


cdef inline bint asks_for_units(Verb verb) noexcept:
    return verb == ACQUIRE or verb == PREEMPT or verb == ACQUIRE_ALL or verb == ACQUIRE_ANY


cdef object outcome(Verb verb, int64_t signal, bint expired):
    # What a call gives when it ends empty-handed.
    if verb == GET_ITEM or verb == ACQUIRE_ANY:
        return signal, None
    if verb == TAKE_BATCH:
        return []
    if verb == TAKE_ANY:
        return None, outcome(TAKE_ITEM, signal, expired)
    return None if verb == TAKE_ITEM and not expired else signal


cdef inline bint is_urgent(Node* node) noexcept:
    return compare_priorities(priority_at(node), Priority(0, NULL)) > 0


cdef inline void prefetch_process(Node* node) noexcept:
    cdef int line
    cdef char* body
    if node != NULL and node.kind == WAKE:
        body = <char*>(<Process>node.owner).resumable
        body = <char*><PyObject*>(<Process>node.owner).body if body == NULL else body
        for line in range(3):
            prefetch(<char*>node.owner + 64 * line)
            prefetch(body + 64 * line)


cdef inline PyObject* trial_of(PyObject* process, PyObject* entity) noexcept:
    # A paused trial may be looked at while none is running.
    if entity == <PyObject*>None:
        return <PyObject*>(<Process>process).trial
    return <PyObject*>(<Facility>entity).trial


cdef int write_log(PyObject* process, PyObject* entity, Action action, double amount) except -1:
    cdef int32_t who = 0, where = 0, unit = -1
    cdef int64_t priority = 0
    if process != <PyObject*>None:
        if (<Process>process).log_number == 0:
            number_process(<Process>process)
        who, priority = (<Process>process).log_number, (<Process>process).priority
    if entity != <PyObject*>None:
        if unlikely((<Facility>entity).log_number == 0):
            (<Facility>entity).enter_log()
        where, unit = (<Facility>entity).log_number, (<Facility>entity).log_unit - 1
    cdef Trial trial = <Trial>trial_of(process, entity)
    return (<Logbook>trial.log).add(trial.now, action, who, where, unit, amount, priority)


cdef int write_item(PyObject* process, PyObject* store, Action action, Value item) except -1:
    write_log(process, store, action, 1)
    return (<Logbook>(<Facility>store).trial.log).set_item(item)


cdef int number_process(Process process) except -1:
    kind, name = process.label, None
    if process.is_named:
        kind, name = None, kind
    kind = kind or getattr(process.body, "__name__", "process")
    process.log_number = (<Logbook>process.trial.log).processes.add(kind, name)
    return 0


cdef class Facility:
    cdef int enter_log(self) except -1:
        return 0

    cdef int serve(self) except -1:
        return 0

    cdef Value take_turn(self) except 0:
        return retain(reference(<PyObject*>WAITING))

    cdef object take_rest(self):
        return WAITING

    cdef int cancel_request(self, Request request, bint expired) except -1:
        return 0

    cdef int open(self, int64_t signal) except -1:
        return 0

    cdef tuple sought(self):
        return ()

    cdef int rerank_request(self, Request request) except -1:
        return self.serve()

    cdef int rerank_holding(self, Entry* holding) except -1:
        return 0

    cdef int drop_holding(self, Entry* holding) except -1:
        return 0


@cython.final
@cython.no_gc
@cython.freelist(64)
cdef class Request:
    pass


@cython.final
@cython.freelist(16)
cdef class Terms:
    pass


cdef class Errand:
    cdef object advance(self, object result):
        return result


@cython.no_gc
@cython.freelist(16)
cdef class Handle:
    """Names something in a trial. It converts to a nonzero integer, and equals it."""

    cdef int64_t identity(self) except -1:
        return self.number

    def __index__(self):
        return self.number

    def __hash__(self):
        return hash(self.identity())

    def __richcmp__(self, other, int operation):
        if isinstance(other, Handle):
            other = (<Handle>other).identity()
        return PyObject_RichCompare(self.identity(), other, operation)

    def __repr__(self):
        return f"<{type(self).__name__} {self.number}>"


cdef class Body:
    cdef int complete(self, Value result, PyObject** yielded) noexcept:
        yielded[0] = keep(None)
        return PYGEN_RETURN

    cdef tuple discarded_at(self):
        return None


@cython.final
cdef class Process(Handle):
    """The handle of a process, as `spawn()` and `current()` give it.

    Every handle converts to a nonzero integer, and calls accept either form.

    - `name` is what logs, stalls and errors call the process while it lives.
    """

    def __index__(self):
        return self.as_integer()

    cdef int64_t as_integer(self) except -1:
        self.converted = True
        return self.identity()

    cdef int64_t identity(self) except -1:
        # A table entry finds the process by its number, for as long as that matters.
        if self.number == 0:
            if self.trial is None or self.trial.closed:
                self.number = <size_t><PyObject*>self | 1LL << 62  # no trial will accept it
            elif self.life == FINISHED and not (self.converted and self.record is not None):
                self.number = self.trial.spent_handle(PROCESS_TAG)
            else:
                self.number = handle_of(table_claim(&self.trial.table, STORED, self), PROCESS_TAG)
        return self.number

    cdef void forget_number(self) noexcept:
        # The caller owns a reference.
        cdef Entry* entry = table_find(&self.trial.table, self.number) if self.number else NULL
        if entry != NULL:
            table_release(&self.trial.table, entry)

    def __repr__(self):
        return f"<Process {self.name}>"

    @property
    def name(self):
        return self.label or getattr(self.body, "__name__", "finished")


cdef class Callback:
    cdef int fire(self, object data) except -1:
        return 0

    cdef bint is_awaited(self) except -1:
        return False


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Decision:
    """What a process asks with `sim.decide(observation)`, as `trial.run()` gives it to you.

    Call `answer(choice)`, and then run the trial again.

    - `observation` is what the process passed.
    - `time` is when it asked.
    - `is_answered` tells whether `answer()` has been called.
    """

    def answer(self, choice):
        """Make `choice` the value of the process's `sim.decide()`. The next `run()` delivers it.

        Raises RuntimeError if the decision has an answer already, or its trial is closed.
        """
        if self.is_answered:
            raise RuntimeError("this decision has been answered already")
        if self.asker is None:
            raise RuntimeError("the trial that asked for this decision is closed")
        self.choice, self.is_answered = choice, True

    def __repr__(self):
        return f"<Decision at time {self.time:g}: {self.observation!r}>"


@cython.final
cdef class Trial(Window):
    """One run of a model. Verbs act on it inside its `with` block, which it cleans up after."""

    def __cinit__(
        self, Py_ssize_t index, uint64_t seed, double start_time,
        Py_ssize_t row_limit, int64_t instant_limit, bint keeps_log,
    ):
        self.instant_limit, self.until_look, self.last_seen = instant_limit, INT64_MAX, NAN
        self.log, self.is_a_trials = Logbook() if keeps_log else None, True
        self.index = index
        self.seed = seed
        self.now = self.started_at = start_time
        self.ample_delay = least_ample(start_time)
        self.stocks.previous = self.stocks.next = &self.stocks
        self.row_limit = row_limit
        self.sites_to_note = SITES_TO_NOTE
        self.table.first_generation = seed >> 40

    def __dealloc__(self):
        unlink(&self.stocks)

    def __enter__(self):
        if self.used:
            raise SimulationError("a trial runs only once")
        self.used = True
        self.attach()
        return self

    def attach(self):
        """Make it the running trial, until `detach()`."""
        global running
        if self.closed or self is running:
            raise SimulationError("the trial is closed, or is running already")
        self.parked = parking.size
        self.thread = PyThread_get_thread_ident()
        if running is not None:
            running.is_clear = False
        self.outer, running = running, self
        set_running_window(self)
        watch_generators(inspect_dropped)

    def detach(self):
        """Leave it as it is, and go back to the trial that was running before, if any."""
        global running
        self.check_running()
        self.is_clear = False
        running, self.outer = self.outer, None
        set_running_window(running)
        if running is None:
            watch_generators(NULL)
        unpark(self.parked)

    def __exit__(self, kind, error, traceback):
        self.check_running()
        if self.decision is not None:
            self.decision.asker = None
        self.decision = self.before_cooldown = None
        self.searching, self.log, self.until_look = False, None, INT64_MAX
        failure = None
        while self.oldest != NULL:
            try:
                self.current = None
                oldest = <Process>self.oldest
                self.unwind(oldest)
            except BaseException as raised:
                if failure is None or isinstance(raised, KeyboardInterrupt):
                    failure = raised
        self.closed = True
        self.detach()
        calendar_free(&self.calendar)
        table_free(&self.table)
        self.captured.clear()
        self.current = None
        failure, self.fault = self.fault or failure, None
        if failure is not None and (error is None or isinstance(failure, KeyboardInterrupt)):
            raise failure

    def run(self, warmup, duration, cooldown, before_cooldown=None):
        """Run through the warm-up, the window and the cooldown."""
        self.begin(warmup, duration, cooldown, before_cooldown)
        self.proceed(INFINITY)

    def begin(self, double warmup, duration, double cooldown, before_cooldown=None):
        """As `run()`, but it leaves the running to `proceed()`."""
        self.check_running()
        self.ends_when_idle, self.has_started = duration is None, True
        self.until_look = 0
        self.phase_ends = self.now + warmup
        self.duration = INFINITY if duration is None else duration
        self.cooldown, self.before_cooldown = cooldown, before_cooldown
        if warmup == 0:
            self.next_phase(True)

    def proceed(self, double until):
        """Run to `until`, to a decision for the caller, or to the end. Returns whether it ended."""
        self.check_running()
        cdef bint goes_on
        while self.phase != ENDED:
            if self.decision is not None:
                self.give_choice()
            goes_on = self.advance(min(until, self.phase_ends))
            if self.decision is not None and self.fault is None:
                self.current = None
                if self.is_stepped:
                    return False
                self.decision.choice = self.decision.policy(self.decision.observation)
            elif goes_on and until < self.phase_ends:
                self.current = None
                self.fruitless -= 1  # is_idle() will be asked about the same entry again
                return False
            else:
                self.next_phase(goes_on)
        self.firing = 0
        self.current = None
        self.until_look, self.has_ended = INT64_MAX, True
        if self.rounding is not None:
            self.report(self.rounding.verdict(self.now - self.started_at))
        if self.fault is not None:
            raise self.fault
        return True

    cdef int next_phase(self, bint goes_on) except -1:
        self.warmed_up = True
        if self.phase == MEASURING:
            self.is_open, self.closed_at = False, self.now
        if not goes_on or self.phase == COOLDOWN:
            self.phase = ENDED
        elif self.phase == WARMUP:
            self.is_open, self.opened_at = True, self.now
            self.phase, self.phase_ends = MEASURING, min(self.now + self.duration, DBL_MAX)
        else:
            self.phase, self.phase_ends = COOLDOWN, self.now + self.cooldown
            if self.cooldown and self.before_cooldown is not None:
                self.before_cooldown()
        return 0

    cdef int give_choice(self) except -1:
        cdef Decision decision = self.decision
        self.decision, self.halted = None, self.fault is not None
        self.current, decision.asker = decision.asker, None
        return 0 if self.halted else self.resume(reference(<PyObject*>decision.choice))

    cdef bint advance(self, double limit) except -1:
        # Runs all that precedes a priority 0 entry at `limit` that is older than any other.
        # Returns whether the trial goes on.
        cdef Node* node
        cdef double horizon = -INFINITY  # up to which `ample_delay` will do; at most `limit`
        while likely(not self.halted):
            node = calendar_top(&self.calendar)
            if unlikely(node == NULL or node.time >= horizon or node.kind == BACKGROUND):
                if self.is_over(node):
                    return False
                if node == NULL or node.time > limit or node.time == limit and not is_urgent(node):
                    self.now = limit
                    return True
                horizon = min(limit, node.time + fabs(node.time))
                self.ample_delay = 2 * least_ample(node.time)
            calendar_pop(&self.calendar, node)
            if unlikely(self.calendar.on_wheel > CACHED_PROCESSES):
                prefetch_process(calendar_top(&self.calendar))
            self.now = node.time
            self.firing = 0
            if node.kind > DEADLINE:
                self.current = None
                self.fire(<Entry*>node)
                continue
            self.current = <Process>node.owner
            if node.kind != WAKE:
                if node.kind == TURN:
                    self.give_turn()
                else:
                    self.dispatch(node)
            elif self.current.resumable == NULL:
                self.send(<PyObject*>SUCCEEDED)
            else:
                self.step(small_int(SUCCESS))
        return False

    cdef bint is_over(self, Node* next_node) except -1:
        if not self.ends_when_idle:
            return False
        return next_node == NULL or next_node.time >= DBL_MAX or self.is_idle()

    cdef bint is_idle(self) except -1:
        # Whether nothing is due but shifts and breakdowns that nobody waits for.
        cdef Node* top = calendar_top(&self.calendar)
        cdef bint idle = True
        if top.kind != BACKGROUND or has_more_due(&self.calendar, self.background):
            return False
        for owner in heap_owners(calendar_as_heap(&self.calendar)):
            idle = idle and not (isinstance(owner, Callback) and (<Callback>owner).is_awaited())
        # Each background event takes one rank for its successor, and any process takes more.
        self.fruitless = self.fruitless + 1 if self.next_rank <= self.rank_when_idle + 1 else 0
        self.rank_when_idle = self.next_rank
        if self.fruitless > MOST_FRUITLESS:
            raise SimulationError("processes wait for shifts or repairs that never help them")
        return idle

    cdef int watch_clock(self, PyObject* culprit) except -1:
        cdef int64_t interval = min(self.instant_limit // 64 + 1, MOST_UNWATCHED)
        PyErr_CheckSignals()
        self.since_moving = self.since_moving + interval if self.now == self.last_seen else 0
        self.until_look, self.last_seen = interval - 1, self.now
        if self.since_moving < self.instant_limit:
            return 0
        who = <object>culprit
        body = (<Process>who).body if type(who) is Process else None
        return self.abort(_mistakes.zero_time_loop(who, body, self.now, self.instant_limit))

    cdef int give_turn(self) except -1:
        self.current.request.line.called = NULL
        facility = self.current.request.facility
        cdef Value result = facility.take_turn()
        if likely(kind_of(result) != OBJECT):
            return self.resume(result)
        boxed = box_owned(result)
        return self.wait_on() if boxed is WAITING else self.resume(result)

    cdef int wait_on(self) except -1:
        # No model code has run, yet two vast transfers may take turns for ever.
        return self.watch_clock(<PyObject*>self.current) if self.must_look() else 0

    cdef int dispatch(self, Node* node) except -1:
        # A node of the current process's own.
        if node.kind == START:
            if unlikely(Py_REFCNT(<PyObject*>self.current.body) > 1):
                _mistakes.check_unstarted(self.current.body)
            if unlikely(self.must_look()):
                self.watch_clock(node.owner)
            self.current.life = LIVE
            self.note(<PyObject*>self.current, <PyObject*>None, LOG_START, 0)
            return self.resume(reference(<PyObject*>None))
        if node.kind == ERRAND:
            if self.current.errand is not None:
                return self.run_errand(SUCCEEDED)
            return self.resume(small_int(SUCCESS))
        if node.kind == DEADLINE:
            return self.deliver(TIMEOUT, True, None)
        if node.kind == HANDOVER:
            result, self.current.request.item = self.current.request.item, None
            return self.resume(reference(<PyObject*>result))
        cdef int64_t signal = STOPPED if self.current.verb == WAIT_PROCESS else CANCELLED
        return self.deliver(signal, False, None)

    cdef int fire(self, Entry* entry) except -1:
        self.firing = handle_of(entry, CALENDAR_TAG)
        if likely(entry.watchers == NULL):
            return self.run_entry(entry)
        watchers = <Facility>entry.watchers
        self.run_entry(entry)
        return watchers.open(SUCCESS)

    cdef int run_entry(self, Entry* entry) except -1:
        cdef int kind = entry.node.kind
        if kind == EVENT or kind == BACKGROUND:
            callback = <Callback>entry.node.owner
            data = None if entry.payload == NULL else <object>entry.payload
            table_release(&self.table, entry)
            self.background -= kind == BACKGROUND
            if unlikely(self.must_look()):
                self.watch_clock(<PyObject*>callback)
            return callback.fire(data)
        cdef Process target = <Process>entry.node.owner
        cdef int64_t signal = entry.value
        lost = None if entry.payload == NULL else <object>entry.payload
        if kind == TIMER:
            chain_remove(&target.timers, entry)
        table_release(&self.table, entry)
        if unlikely(self.must_look()):
            self.watch_clock(<PyObject*>target)
        if unlikely(target.life != LIVE):
            return 0
        if kind == INTERRUPT:
            self.clear_timers(target)
        # Any other call would take SUCCESS to mean that it got what it asked for.
        if signal == SUCCESS and target.verb != HOLD and target.verb != SUSPEND:
            return 0
        self.current = target
        return self.deliver(signal, False, lost)

    cdef int deliver(self, int64_t signal, bint expired, object lost) except -1:
        if expired or lost is not None or asks_for_units(self.current.verb):
            place = self.discarded_at()
            if unlikely(place is not None):
                self.note_unread(place, signal, expired, lost)
        if unlikely(expired and self.current.verb == TAKE_BATCH):
            facility = self.current.request.facility
            result = facility.take_rest()
            return 0 if result is WAITING else self.resume(reference(<PyObject*>result))
        self.cancel_wait(self.current, expired)
        if likely(gives_signal(self.current.verb) and fits_int(signal)):
            return self.resume(small_int(signal))
        result = outcome(self.current.verb, signal, expired)
        return self.resume(reference(<PyObject*>result))

    cdef tuple discarded_at(self):
        if self.current.resumable == NULL:
            return discarded_in(self.current.body, None)
        return (<Body>self.current.body).discarded_at()

    cdef int note_unread(self, tuple place, int64_t signal, bint expired, object lost) except -1:
        cdef Process process = self.current
        if expired:
            return self.abort(_mistakes.unread_timeout(place))
        entities = lost  # one, or a tuple of them
        if lost is None:
            if process.request is None or process.request.facility is None:
                return 0
            entities = process.request.facility.sought()
        cdef bint are_several = type(entities) is tuple
        is_over = process.verb == HOLD and process.wake.time - self.now <= least_ample(self.now)
        lapse = new_lapse(place, signal, lost is not None, self.now if is_over else NAN)
        if process.errand is not None and process.verb != WORK:  # work() is a block of its own
            return self.abort(lapse.error(process.name, entities[0] if are_several else entities))
        if process.lapses is None:
            process.lapses = {}
        if not are_several:
            return add_lapse(process.lapses, entities, lapse)
        for entity in <tuple>entities:
            add_lapse(process.lapses, entity, lapse)
        return 0

    cdef int check_refusal(self) except -1:
        found = refusal_here()
        self.has_refused = found is None
        place = None if found is None else found[0]
        if place is True:
            is_compiled = self.current is not None and self.current.resumable != NULL
            place = self.discarded_at() if is_compiled else None
        return 0 if place is None else self.abort(_mistakes.unread_timeout(place))

    cdef int note_fine_delay(self, double delay) except -1:
        if not 0 < delay < least_ample(self.now):
            return 0
        if self.rounding is None:
            self.rounding = Rounding.__new__(Rounding)
        body = None if self.current is None else self.current.body
        self.abort(self.rounding.add(self.now, delay, body))
        cdef Entry* held = NULL if self.current is None else self.current.holdings
        while held != NULL:
            busy = (<object>held.payload).mean_in_use() * self.measured() / held.value
            self.abort(spoilt_use(self.rounding, self.now, delay, busy))
            held = held.next
        return 0

    cdef int resume(self, Value value) except -1:
        if unlikely(self.current.errand is not None):
            return self.run_errand(SUCCEEDED if value == small_int(SUCCESS) else box(value))
        if self.current.resumable != NULL:
            return self.step(peek(pointer(value)) if kind_of(value) == OBJECT else value)
        boxed = SUCCEEDED if likely(value == small_int(SUCCESS)) else box(value)
        return self.send(<PyObject*>boxed)

    cdef int run_errand(self, object value) except -1:
        errand = self.current.errand
        self.current.verb = NOT_WAITING
        result = errand.advance(value)
        if result is WAITING:
            return self.wait_on()
        self.current.errand = None
        return self.resume(reference(<PyObject*>result))

    cdef int complete_step(self, Value result) except -1:
        cdef PyObject* yielded
        cdef int status = (<Body>self.current.body).complete(result, &yielded)
        self.current.executing = False
        unpark(self.parked)
        if status != PYGEN_NEXT or yielded != <PyObject*>WAITING or not self.current.verb:
            return self.conclude(yielded, status == PYGEN_RETURN)
        Py_XDECREF(yielded)
        return 0

    cdef int conclude(self, PyObject* yielded, bint returned) except -1:
        # The body did something other than wait: it raised, returned or yielded nonsense.
        cdef Process process = self.current
        self.is_clear = False
        value = None if yielded == NULL else <object>yielded
        Py_XDECREF(yielded)
        if unlikely(yielded == NULL):
            try:
                raise_pending()
            except GeneratorExit:
                if process.life < STOPPING:
                    raise
            except Exception as error:
                if process.verb != NOT_WAITING and not isinstance(error, SimulationError):
                    raise forgotten_yield(self, error) from error
                raise
        elif unlikely(process.verb != NOT_WAITING):
            raise forgotten_yield(self)
        elif unlikely(not returned):
            raise _mistakes.wrong_yield(process.body, value)
        elif PyGen_CheckExact(value):
            raise _mistakes.returned_helper(process.body, value)
        elif unlikely(process.lapses is not None) and process.lapses and process.life == LIVE:
            self.abort(lapsed_end(process.name, process.lapses, self.now))
        self.current = None
        return self.finish(process, SUCCESS if process.life == LIVE else STOPPED)

    cdef Process add_process(self, object body, Priority priority):
        cdef Process process = Process.__new__(Process)
        process.trial = self
        process.body = body
        if not PyGen_CheckExact(body) and isinstance(body, Body):
            process.resumable = (<Body>body).resumable
        process.priority, process.standing = priority.whole, priority
        if unlikely(priority.fine != NULL):
            process.fine, process.wake.fine = <Fine>priority.fine, priority.fine
        process.wake.owner = <PyObject*>process
        self.schedule(&process.wake, START, self.now, priority.whole)
        process.older = self.newest
        if self.newest == NULL:
            self.oldest = keep(process)
        else:
            (<Process>self.newest).newer = keep(process)
        self.newest = <PyObject*>process
        # The chain keeps both alive, so the cycle collector's visits would be in vain.
        PyObject_GC_UnTrack(<PyObject*>process)
        if PyGen_CheckExact(body):
            PyObject_GC_UnTrack(<PyObject*>body)
        return process

    cdef int unwind(self, Process process) except -1:
        caller = self.current
        cdef PyObject* ready = self.ready
        self.current, self.is_clear = process, False
        cdef bint is_abandoned = process.life == DEFIANT and process.verb != NOT_WAITING
        process.life, process.errand = STOPPING, None
        process.executing = True
        try:
            self.cancel_wait(process, False)
            process.verb = NOT_WAITING
            if not is_abandoned:
                close_body(self, process.body)
        finally:
            self.cancel_wait(process, False)
            process.executing = False
            self.current, self.ready = caller, ready
            self.finish(process, STOPPED)
        return 0

    cdef int finish(self, Process process, int64_t signal) except -1:
        global retiring
        cdef PyObject* older = process.older
        cdef PyObject* newer = process.newer
        if older == NULL:
            self.oldest = newer
        else:
            (<Process>older).newer = newer
        if newer == NULL:
            self.newest = older
        else:
            (<Process>newer).older = older
        Py_DECREF(process)  # the chain's reference; the caller has another
        PyObject_GC_Track(<PyObject*>process)
        if PyGen_CheckExact(process.body) and not PyObject_GC_IsTracked(<PyObject*>process.body):
            PyObject_GC_Track(<PyObject*>process.body)
        process.life = FINISHED
        self.clear_timers(process)
        while unlikely(process.marks != NULL):
            mark = process.marks
            chain_remove(&process.marks, mark)
            table_release(&self.table, mark)
        while process.holdings != NULL:
            facility = <Facility>process.holdings.payload
            facility.drop_holding(process.holdings)
        self.note(<PyObject*>process, <PyObject*>None, LOG_STOP if signal else LOG_END, 0)
        if unlikely(process.joiners is not None):
            process.joiners.open(signal)
        if process.record is None or not process.converted:
            process.forget_number()
        retiring = <PyObject*>process.body
        process.body = process.request = process.lapses = None
        retiring = NULL
        return 0

    cdef void report(self, object fault) noexcept:
        if fault is not None and self.fault is None:
            self.fault, self.halted = fault, True

    cdef int abort(self, object fault) except -1:
        if fault is None:
            return 0
        self.report(fault)
        raise self.fault  # which stands even if the model catches it

    cdef int check_thread(self) except -1:
        # Before a call that runs model code: the trial's own thread might go on meanwhile.
        if self.thread != <unsigned long>PyThread_get_thread_ident():
            raise SimulationError("the trial is running in another thread")
        return 0

    cdef int refuse_call(self) except -1:
        if self.searching:
            raise SimulationError("a predicate may look at the model, but not wait or change it")
        raise forgotten_yield(self)

    cdef int check_call(self) except -1:
        self.check_running()
        if self.searching if self.current is None else self.current.verb != NOT_WAITING:
            self.refuse_call()
        return 0

    cdef int check_wait(self, Verb verb) except -1:
        if self.current is None:
            raise SimulationError(
                f"{VERB_NAMES[verb]}() has to wait, and only a process can: not an event "
                "callback, a predicate or a collector"
            )
        if self.current.life != LIVE:
            error = SimulationError(
                f"{VERB_NAMES[verb]}() has to wait, but process {self.current.name} is being "
                "stopped; do not wait in a `finally` block, or after catching GeneratorExit"
            )
            if self.current.life == STOPPING:
                self.current.life = DEFIANT
            elif self.current.life == DEFIANT:
                # It swallows errors too. Let it yield, and never run it again, even to free it.
                keep(self.current.body)
                self.report(error)
                return 0
            raise error
        if self.sites_to_note == 0:
            return 0
        self.sites_to_note -= 1
        self.site_code = None
        cdef PyFrameObject* frame = PyEval_GetFrame()
        if self.sites_to_note and frame != NULL:
            self.site_code = PyFrame_GetCode(frame)
            self.site_offset = PyFrame_GetLasti(frame)
        return 0

    cdef int check_and_hold(self, double delay) except -1:
        return self.hold_for(delay)

    cdef int cancel_wait(self, Process process, bint expired) except -1:
        # Leaves the process blocked, with nothing but its timers and notices to wake it.
        self.unschedule(&process.wake)
        if process.request is None or process.request.line == NULL:
            return 0
        request = process.request
        facility = request.facility
        return facility.cancel_request(request, expired)

    cdef Entry* add_entry(self, NodeKind kind, owner, double time, Priority priority) except NULL:
        cdef Entry* entry = table_claim(&self.table, kind, owner)
        own_fine(entry, priority.fine)
        self.schedule(&entry.node, kind, time, priority.whole)
        return entry

    cdef int notify(
        self, Process process, NodeKind kind, int64_t signal, Priority priority
    ) except -1:
        self.add_entry(kind, process, self.now, priority).value = signal
        return 0

    cdef int cancel_entry(self, Entry* entry) except -1:
        calendar_remove(&self.calendar, &entry.node)
        self.background -= entry.node.kind == BACKGROUND
        if entry.node.kind == TIMER:
            chain_remove(&(<Process>entry.node.owner).timers, entry)
        if entry.watchers != NULL:
            (<Facility>entry.watchers).open(CANCELLED)
        table_release(&self.table, entry)
        return 0

    cdef int clear_timers(self, Process process) except -1:
        while process.timers != NULL:
            self.cancel_entry(process.timers)
        return 0

    cdef int64_t spent_handle(self, Tag tag) except -1:
        # A handle for something that is gone.
        cdef Entry* entry = table_claim(&self.table, STORED, None)
        cdef int64_t handle = handle_of(entry, tag)
        table_release(&self.table, entry)
        return handle


cdef object forgotten_yield(Trial trial, object cause=None):
    site = None if trial.site_code is None else (trial.site_code, trial.site_offset)
    verb = VERB_NAMES[trial.current.verb]
    trial.report(_mistakes.forgotten_yield(verb, trial.current.body, site, cause))
    return trial.fault  # which stands even if the model catches it


cdef int close_body(Trial trial, object body) except -1:
    # Unlike close(), this lets a `finally` block yield the results of calls that need not wait.
    helper = getattr(body, "gi_yieldfrom", None)
    error = GeneratorExit
    if hasattr(helper, "throw"):
        Py_EnterRecursiveCall(" while stopping a process")
        try:
            close_body(trial, helper)
        except BaseException as raised:
            if trial.current.verb != NOT_WAITING:
                raise
            error = raised
        finally:
            Py_LeaveRecursiveCall()
    cdef PyObject* yielded = PyObject_CallMethodOneArg(body, "throw", error)
    while yielded != NULL:
        value = <object>yielded
        Py_DECREF(value)
        if yielded != trial.ready:
            raise trial.fault or _mistakes.wrong_yield(body, value)
        trial.ready = NULL
        yielded = PyObject_CallMethodOneArg(body, "send", value)
    if not (PyErr_ExceptionMatches(GeneratorExit) or PyErr_ExceptionMatches(StopIteration)):
        raise_pending()
    PyErr_Clear()
    return 0


# A helper that is called without `yield from` makes a generator that is freed unstarted, and
# leaves no other trace. So while a trial runs, we look at each generator as it is freed.
cdef PyObject* retiring = NULL  # a body that the scheduler itself is letting go of


cdef void inspect_dropped(PyObject* dropped) noexcept:
    if dropped == retiring:
        return
    generator = <object>dropped
    cdef Trial trial = running
    if is_suspended(generator) or trial.fault is not None:
        return
    if has_ended(generator):
        if trial.site_code is None and trial.current is not None and trial.current.verb:
            trial.site_code, trial.site_offset = generator.gi_code, 0  # it ended in mid-wait
        return
    try:
        body = None if trial.current is None else trial.current.body
        trial.report(_mistakes.dropped_helper(generator, body))
    except BaseException as error:
        trial.report(error)
