# The scheduler: a trial's clock and calendar, and its processes.
#
# A verb that may wait calls check_caller(), then either returns done(result), or starts its wait
# with begin_wait() or Host.enqueue() and returns WAITING.

cimport cython
from cpython.ref cimport Py_XDECREF, PyObject
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from cimba._engine._actions cimport Action
from cimba._engine._calendar cimport Calendar, calendar_insert, calendar_remove
from cimba._engine._cpython cimport PYGEN_NEXT, PYGEN_RETURN
from cimba._engine._generators cimport send_to
from cimba._heap cimport DETACHED, Entry, Heap, Node, HandleTable
from cimba._engine._hints cimport likely, unlikely
from cimba._engine._priorities cimport Fine, Priority
from cimba._engine._rounding cimport Rounding
from cimba._engine._stats cimport Window
from cimba._engine._values cimport Value, pointer, unpark


cdef enum Signal:
    SUCCESS = 0
    PREEMPTED = -1
    INTERRUPTED = -2
    STOPPED = -3
    CANCELLED = -4
    TIMEOUT = -5


cdef enum Progress:  # of a call that gives a signal
    FAILED = -1  # it raised
    DONE
    GAVE_UP  # it had a timeout of zero
    WAITS


cdef enum NodeKind:  # of a calendar node
    START  # Process.wake
    WAKE  # Process.wake: its wait ends with SUCCESS
    ERRAND  # Process.wake: as WAKE, but for its Errand
    REFUSAL  # Process.wake: its wait ends with STOPPED (wait_process) or CANCELLED
    HANDOVER  # Process.wake: its call is complete, whatever else comes, and gives its item
    TURN  # Process.wake: it may take what it waits in line for
    DEADLINE  # Request.deadline
    RESUME  # the rest are entries. A notice's owner is its target, and its value the signal.
    # If it tells of an eviction, its payload is the Facility, or a tuple of several
    INTERRUPT
    TIMER
    EVENT  # the owner is a Callback, and the payload its data
    BACKGROUND  # likewise, but it does not keep a trial from being idle
    STORED  # an entry that is never in the calendar


cdef enum Tag:  # of a handle
    PROCESS_TAG = 1
    CALENDAR_TAG = 2
    QUEUED_TAG = 3


cdef enum Verb:  # the call that a process waits in; VERB_NAMES follows this order
    NOT_WAITING
    HOLD
    SUSPEND
    WAIT_PROCESS
    WAIT_EVENT
    WAIT_FOR
    ACQUIRE
    PREEMPT
    PUT
    GET
    GET_ITEM  # gives (signal, item)
    TAKE_ITEM  # gives the item
    ACQUIRE_ALL
    ACQUIRE_ANY  # gives (signal, entity)
    WORK
    TAKE_BATCH  # gives a list
    TAKE_ANY  # gives (store, item)
    UNTIL_UP
    DECIDE  # gives the choice


cdef enum Phase:  # of a trial's run
    WARMUP
    MEASURING
    COOLDOWN
    ENDED


cdef enum Life:
    NEW
    LIVE
    DOOMED  # stopped by a process that it is itself stopping
    STOPPING  # running its finally blocks
    DEFIANT  # it has tried to wait while stopping
    FINISHED


# Waiting processes, by priority and then arrival. Zeroed memory is an empty line, and
# line_free releases one.
cdef struct Line:
    Heap waiting  # of Request.place; each node's owner is the process
    PyObject* called  # borrowed: the one process in this line with a TURN pending, or NULL
    PyObject* log  # an owned LineLog, or NULL if it keeps no statistics
    Py_ssize_t passed, refused  # calls in the window that succeeded, or timed out, without waiting
    bint lifo  # the latest to arrive goes first


# A member of a ring of objects that does not own them. Each leaves the ring before it dies.
cdef struct RingLink:
    RingLink* previous  # NULL if it is in no ring
    RingLink* next
    PyObject* owner


cdef enum:
    MOST_SOURCES = 4


cdef class Trial
cdef class Process
cdef class Request


cdef class Facility:
    # Something that processes wait at, or hold, as the scheduler sees it. See `_lines.pxd`.
    cdef Trial trial
    cdef readonly str name  # None unless it is an entity
    cdef int32_t log_number  # its entity's in the event log; 0 until that has it
    cdef int32_t log_unit  # one more than its number there, if it is a unit of a pool

    cdef int enter_log(self) except -1  # sets those, and tells the log what it is like now
    cdef int serve(self) except -1
    cdef Value take_turn(self) except 0  # owned: the current process's result, or WAITING
    cdef object take_rest(self)  # likewise, when its take_batch() times out
    cdef int cancel_request(self, Request request, bint expired) except -1
    cdef int open(self, int64_t signal) except -1  # what they waited for has ended
    cdef tuple sought(self)  # the entities whose units those who wait here ask for
    cdef int rerank_request(self, Request request) except -1  # it has moved in its line
    cdef int rerank_holding(self, Entry* holding) except -1
    cdef int drop_holding(self, Entry* holding) except -1


@cython.final
cdef class Request:
    # A process's place in line. It is made at the first such wait, and reused.
    cdef Node place
    cdef Node deadline  # in the calendar while a timeout is pending
    cdef Line* line  # inside `facility`; NULL when not in line
    cdef Facility facility
    cdef int64_t amount, moved  # these four are the facility's to use
    cdef object item
    cdef bint flag
    cdef double joined  # when
    cdef double since  # the time from which its wait counts in the line's statistics; else NaN


@cython.final
cdef class Terms:
    # What a call asks beyond an amount. Its process has them until it leaves the line.
    cdef bint has_priority
    cdef Priority priority
    cdef Fine fine  # keeps that alive
    cdef object item  # for a line that dispatches
    cdef object where, key  # each is None, or chooses among units or items
    cdef list units  # None, or the only ones that will do
    cdef bint resumes  # it is work that was interrupted, which no dispatching rule holds back
    cdef int64_t refused_at  # see `_choosers.pxd`


cdef class Errand:
    # A verb of several waits. It stands between the scheduler and the process's body.
    cdef object advance(self, object result)  # given one wait's result: the verb's, or WAITING


@cython.no_gc
cdef class Handle:
    cdef Trial trial  # None only if made by hand
    cdef int64_t number  # a process's is 0 until it is needed

    cdef int64_t identity(self) except -1


cdef struct Resumable:
    # The start of a compiled function's activation.
    Value (*step)(Resumable* activation, Value sent) noexcept
    int state  # negative once it has returned


cdef class Body:
    # A compiled stand-in for a generator.
    cdef Resumable* resumable  # the scheduler steps it

    # Called after a step that did anything but wait. It finishes that step as PyIter_Send would.
    cdef int complete(self, Value result, PyObject** yielded) noexcept
    cdef tuple discarded_at(self)  # as `_unread.discarded_in`


@cython.final
cdef class Process(Handle):
    # Until it has FINISHED, it is in its trial's chain of processes, which owns a reference.
    # Only then may a heap point at it.
    cdef object body  # a generator or a Body; None once finished
    cdef Resumable* resumable  # its Body's, or NULL
    cdef Errand errand  # or None
    cdef Node wake
    cdef int64_t priority
    cdef Fine fine  # the rest of that, which `wake` borrows
    cdef Priority standing  # in lines: its own priority, unless its terms have one
    cdef Terms terms  # or None
    cdef Verb verb
    cdef Life life
    cdef char executing  # its body is on the C stack
    cdef char converted  # its number was given out, so its Struct must outlast it
    cdef char is_named  # its label is its own, and not its kind's
    cdef int32_t log_number  # 0 until the event log has it
    cdef Request request  # or None
    cdef Entry* timers  # a chain of TIMER entries
    cdef Entry* holdings  # a chain of entries whose payload is the Facility
    cdef Entry* marks  # likewise: the least that it has held there within each `with` block
    cdef int64_t eviction  # the handle of its latest PREEMPTED notice, which may be spent; or 0
    cdef dict lapses  # see `_unread.pxd`
    cdef uint32_t[MOST_SOURCES] sources  # the serials of the last bounded stocks that it took from
    cdef Facility joiners  # a Gate, or None
    cdef object record  # its Struct, or None
    cdef object label  # None to go by the body's name
    cdef PyObject* older
    cdef PyObject* newer

    cdef int64_t as_integer(self) except -1
    cdef void forget_number(self) noexcept

    cdef inline Priority own_priority(self) noexcept:
        return Priority(self.priority, self.wake.fine)

    cdef inline bint has_own_standing(self) noexcept:
        return unlikely(self.terms is not None) and self.terms.has_priority

    cdef inline void set_terms(self, Terms terms) noexcept:
        self.terms = terms
        self.standing = self.own_priority()
        if terms is not None and terms.has_priority:
            self.standing = terms.priority


cdef class Callback:
    cdef int fire(self, object data) except -1
    cdef bint is_awaited(self) except -1  # whether, in the background, it may yet end a wait


@cython.final
@cython.no_gc
cdef class Decision:
    # While it is its trial's `decision`, the trial is halted, so nothing can end the asker's wait.
    cdef Process asker  # None once it has the choice, or its trial is closed
    cdef object policy  # answers if no caller steps the trial
    cdef object choice
    cdef readonly object observation
    cdef readonly double time
    cdef readonly bint is_answered


@cython.final
cdef class Trial(Window):
    cdef Calendar calendar
    cdef HandleTable table
    cdef uint64_t next_rank  # shared by the calendar, lines and holdings
    cdef Process current  # the last to run; None in callbacks, predicates and collectors
    cdef PyObject* ready  # what `current` may yield without waiting, or NULL. Only compared
    cdef object ready_float  # keeps that alive if it is a float, whose address the next would get
    # True only while it is the running trial, and a LIVE process that does not wait is executing.
    # Whatever changes one of those resets it. A verb then has nothing more to check.
    cdef bint is_clear
    cdef bint halted  # by end_trial(), a fault or a decision
    cdef bint ends_when_idle
    cdef bint was_cleared  # by clear_events(), so the calendar says nothing of the model's future
    cdef bint has_refused  # a call has timed out at once, and compiled code is to judge that
    cdef double started_at
    cdef Rounding rounding  # None until a delay is below least_ample()
    cdef double ample_delay  # at least least_ample(now) whenever a process or an event runs
    cdef RingLink stocks  # the head of a ring of its Queues, Stores and PQueues
    cdef bint searching  # a predicate runs, so lines and stores must not change
    cdef Py_ssize_t background  # how many of the calendar's entries are
    cdef Py_ssize_t fruitless  # how many of those have run in a row, with nothing else to do
    cdef uint64_t rank_when_idle
    # Every so many events and calls, we look whether the clock has moved since the last look.
    cdef int64_t instant_limit, until_look, since_moving
    cdef double last_seen
    cdef object fault  # an error found where it could not be raised
    cdef int64_t firing  # the running entry's handle, or 0 if it has none yet
    cdef PyObject* oldest
    cdef PyObject* newest
    cdef Py_ssize_t parked  # the size of the parking when it began
    cdef object routines  # where compiled code finds its functions; None unless some has run
    cdef int sites_to_note
    cdef int stopping  # how many calls of stop_process() are on the C stack
    cdef object site_code  # where the latest wait began; None once sites are no longer noted
    cdef int site_offset  # or minus its line, or 0 if only the function is known
    cdef unsigned long thread
    cdef Trial outer  # the trial in which this one runs, or None
    cdef bint used, closed
    cdef readonly Py_ssize_t index
    cdef readonly uint64_t seed
    cdef Phase phase
    cdef double phase_ends, duration, cooldown
    cdef object before_cooldown  # None, or what to call as a cooldown begins
    cdef public bint is_stepped  # a caller runs it piece by piece, and answers its decisions
    cdef readonly Decision decision  # or None

    cdef int next_phase(self, bint goes_on) except -1
    cdef int give_choice(self) except -1
    cdef Process add_process(self, object body, Priority priority)
    cdef bint advance(self, double limit) except -1
    cdef bint is_over(self, Node* next_node) except -1
    cdef bint is_idle(self) except -1
    cdef int watch_clock(self, PyObject* culprit) except -1
    cdef int dispatch(self, Node* node) except -1
    cdef int give_turn(self) except -1
    cdef int wait_on(self) except -1
    cdef int deliver(self, int64_t signal, bint expired, object lost) except -1
    cdef tuple discarded_at(self)  # where the current process will discard its signal, or None
    cdef int note_unread(self, tuple place, int64_t signal, bint expired, object lost) except -1
    cdef int check_refusal(self) except -1  # a call is about to time out without waiting
    cdef int note_fine_delay(self, double delay) except -1
    cdef int fire(self, Entry* entry) except -1
    cdef int run_entry(self, Entry* entry) except -1
    cdef int resume(self, Value value) except -1
    cdef int run_errand(self, object value) except -1
    cdef int complete_step(self, Value result) except -1
    cdef int conclude(self, PyObject* yielded, bint returned) except -1
    cdef int unwind(self, Process process) except -1
    cdef int finish(self, Process process, int64_t signal) except -1
    cdef void report(self, object fault) noexcept
    cdef int abort(self, object fault) except -1  # reports it and raises it, unless it is None
    cdef int check_thread(self) except -1
    cdef int refuse_call(self) except -1
    cdef int check_call(self) except -1
    cdef int check_wait(self, Verb verb) except -1
    cdef int check_and_hold(self, double delay) except -1
    cdef int cancel_wait(self, Process process, bint expired) except -1
    cdef Entry* add_entry(self, NodeKind kind, owner, double time, Priority priority) except NULL
    cdef int notify(
        self, Process process, NodeKind kind, int64_t signal, Priority priority
    ) except -1
    cdef int cancel_entry(self, Entry* entry) except -1
    cdef int clear_timers(self, Process process) except -1
    cdef int64_t spent_handle(self, Tag tag) except -1

    # These are methods because Cython counts no reference for `self`, as it would for an argument.

    cdef inline int check_running(self) except -1:
        return refuse_outside() if unlikely(self is not running or self is None) else 0

    cdef inline int check_readable(self) except -1:
        # For a call that only looks, which the caller of a live trial may make between its runs.
        if self is not None and self.is_stepped and not self.closed:
            return 0
        return self.check_running()

    cdef inline bint must_look(self) noexcept:
        # It counts an event or a call.
        self.until_look -= 1
        return self.until_look < 0

    cdef inline int check_caller(self) except -1:
        # Every call that may wait, or that changes a line or a store, starts here. `self` is not
        # None: where it might be, check_running() goes first.
        if unlikely(not self.is_clear):
            self.check_call()
        if unlikely(self.must_look()):
            self.watch_clock(<PyObject*>self.current)
        return 0

    cdef inline int note(
        self, PyObject* process, PyObject* entity, Action action, double amount
    ) except -1:
        # A row of the event log. The process and the entity, a Facility, may each be None.
        return 0 if likely(self.log is None) else write_log(process, entity, action, amount)

    cdef inline int note_item(
        self, PyObject* process, PyObject* store, Action action, Value item
    ) except -1:
        return 0 if likely(self.log is None) else write_item(process, store, action, item)

    cdef inline object done(self, object result):
        self.ready = <PyObject*>result
        return result

    cdef inline object signal_for(self, Progress progress):
        if progress == WAITS:
            return WAITING
        return self.done(SUCCEEDED) if progress == DONE else self.done(<int>TIMEOUT)

    cdef inline int schedule(
        self, Node* node, NodeKind kind, double time, int64_t priority
    ) except -1:
        node.kind = kind
        node.time = time
        node.priority = priority
        node.rank = self.next_rank
        self.next_rank += 1
        return calendar_insert(&self.calendar, node)

    cdef inline int check_delay(self, double delay) except -1:
        return self.note_fine_delay(delay) if unlikely(delay < self.ample_delay) else 0

    cdef inline void unschedule(self, Node* node) noexcept:
        if unlikely(node.position != DETACHED):
            calendar_remove(&self.calendar, node)

    cdef inline int begin_wait(self, Verb verb) except -1:
        if unlikely(not self.is_clear):
            self.check_wait(verb)
        self.current.verb, self.is_clear = verb, False
        return 0

    cdef inline int begin_hold(self, double delay) except -1:
        # `delay` is zero or more, and has been through check_delay().
        if unlikely(not self.is_clear or self.until_look <= 0):
            return self.check_and_hold(delay)  # apart, so that the rest saves no registers
        return self.hold_for(delay)

    cdef inline int hold_for(self, double delay) except -1:
        self.check_caller()
        self.begin_wait(HOLD)
        return self.schedule(&self.current.wake, WAKE, self.now + delay, self.current.priority)

    cdef inline void begin_running(self) noexcept:
        self.ready, self.is_clear = NULL, self.sites_to_note == 0
        self.current.verb = NOT_WAITING
        self.current.executing = True

    # These two run the current process until it waits or ends: as a generator, and compiled.

    cdef inline int send(self, PyObject* value) except -1:
        cdef PyObject* yielded
        self.begin_running()
        status = send_to(<PyObject*>self.current.body, value, &yielded)
        while status == PYGEN_NEXT and yielded == self.ready and self.current.verb == NOT_WAITING:
            value, self.ready = yielded, NULL
            status = send_to(<PyObject*>self.current.body, value, &yielded)
            Py_XDECREF(value)
        self.current.executing = False
        if likely(status == PYGEN_NEXT and yielded == <PyObject*>WAITING and self.current.verb):
            Py_XDECREF(yielded)
            return 0
        return self.conclude(yielded, status == PYGEN_RETURN)

    cdef inline int step(self, Value sent) except -1:
        cdef Resumable* resumable = self.current.resumable
        self.begin_running()
        cdef Value result = resumable.step(resumable, sent)
        if unlikely(pointer(result) != <PyObject*>WAITING) or unlikely(resumable.state < 0):
            return self.complete_step(result)
        if unlikely(self.current.verb == NOT_WAITING):
            return self.complete_step(result)
        unpark(self.parked)
        self.current.executing = False
        return 0


cdef Trial running  # None outside a trial
cdef object WAITING
cdef object SUCCEEDED  # SUCCESS, as a Python object
cdef tuple VERB_NAMES

cdef int refuse_outside() except -1
cdef int write_log(PyObject* process, PyObject* entity, Action action, double amount) except -1
cdef int write_item(PyObject* process, PyObject* store, Action action, Value item) except -1
cdef int close_body(Trial trial, object body) except -1
cdef object outcome(Verb verb, int64_t signal, bint expired)


cdef inline void unlink(RingLink* link) noexcept:
    if link.previous != NULL:
        link.previous.next, link.next.previous = link.next, link.previous


cdef inline bint is_handed_over(Process process) noexcept:
    return process.wake.kind == HANDOVER and process.wake.position != DETACHED


cdef inline Trial active():
    running.check_running()
    return running
