# The scheduler: a trial's clock and calendar, its processes, and the waiting line.
#
# A verb that may wait calls check_caller(), then either returns done(result), or starts its wait
# with begin_wait() or Trial.enqueue() and returns WAITING.

cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint64_t

from cimba._heap cimport (
    DETACHED, Entry, Heap, Node, Table, heap_insert, heap_remove, heap_top,
)
from cimba._stats cimport Window


cdef enum Signal:
    SUCCESS = 0
    PREEMPTED = -1
    INTERRUPTED = -2
    STOPPED = -3
    CANCELLED = -4
    TIMEOUT = -5


cdef enum Kind:  # of a calendar node
    START  # Process.wake
    WAKE  # Process.wake: its wait ends with Process.wake_signal
    TURN  # Process.wake: it may take what it waits in line for
    DEADLINE  # Request.deadline
    RESUME  # the rest are entries. A notice's owner is its target, and its value the signal
    INTERRUPT
    TIMER
    EVENT  # the owner is a Callback, and the payload its data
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


cdef enum Life:
    NEW
    LIVE
    DOOMED  # stopped by a process that it is itself stopping
    STOPPING  # running its finally blocks
    FINISHED


# Waiting processes, by priority and then arrival. Zeroed memory is an empty line.
cdef struct Line:
    Heap waiting  # of Request.place; each node's owner is the process
    PyObject* called  # borrowed: the one process in this line with a TURN pending, or NULL


cdef class Trial
cdef class Process
cdef class Request


cdef class Facility:
    # Something with lines. It calls serve() after every change, so that whoever can make
    # progress has a turn pending, and nobody else has.
    cdef Trial trial

    cdef int serve(self) except -1
    cdef object take_turn(self, Process process)  # the call's result, or WAITING
    cdef int withdraw(self, Request request, bint was_head, bint expired) except -1
    cdef int rerank_holding(self, Entry* holding) except -1
    cdef int drop_holding(self, Entry* holding) except -1


@cython.final
cdef class Gate(Facility):
    # Those who wait for a process or an event.
    cdef Line line

    cdef int open(self, int64_t signal) except -1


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


cdef class Handle:
    cdef Trial trial  # None only if made by hand
    cdef int64_t number


@cython.final
cdef class Process(Handle):
    # Until it has FINISHED, it is in its trial's chain of processes, which owns a reference.
    # Only then may a heap point at it.
    cdef object body  # a generator; None once finished
    cdef Node wake
    cdef int64_t priority
    cdef Verb verb
    cdef Life life
    cdef int wake_signal
    cdef bint executing  # its body is on the C stack
    cdef Request request  # or None
    cdef Entry* timers  # a chain of TIMER entries
    cdef Entry* holdings  # a chain of entries whose payload is the Facility
    cdef Gate joiners  # or None
    cdef object record  # its Struct, or None
    cdef object label  # None to go by the body's name
    cdef PyObject* older
    cdef PyObject* newer


cdef class Callback:
    cdef int fire(self, object data) except -1


@cython.final
cdef class Trial(Window):
    cdef Heap calendar
    cdef Table table
    cdef uint64_t next_rank  # shared by the calendar, lines and holdings
    cdef Process current  # None in callbacks, predicates and collectors
    cdef object ready  # the result that `current` may yield without waiting; else WAITING
    cdef bint halted  # by end_trial() or a fault
    cdef bint ends_when_idle
    cdef bint searching  # a predicate runs, so lines and stores must not change
    cdef object fault  # an error found where it could not be raised
    cdef int64_t firing  # the running entry's handle, or 0 if it has none yet
    cdef PyObject* oldest
    cdef PyObject* newest
    cdef int64_t first_number, next_number  # of processes
    cdef dict numbered  # the processes that were converted to integers and still matter
    cdef int sites_to_note
    cdef object site_code  # where the latest wait began; None once sites are no longer noted
    cdef int site_offset
    cdef Trial outer  # the trial in which this one runs, or None
    cdef bint used
    cdef readonly Py_ssize_t index
    cdef readonly uint64_t seed

    cdef Process add_process(self, object body, int64_t priority)
    cdef Process find_process(self, object handle)
    cdef bint advance(self, double limit) except -1
    cdef int dispatch(self, Node* node) except -1
    cdef int deliver(self, Process process, int64_t signal) except -1
    cdef int resume(self, Process process, object value) except -1
    cdef int conclude(self, Process process, PyObject* yielded, bint returned) except -1
    cdef int stop(self, Process process) except? -1
    cdef int unwind(self, Process process) except -1
    cdef int finish(self, Process process, int64_t signal) except -1
    cdef int refuse_call(self) except -1
    cdef int check_wait(self, Verb verb) except -1
    cdef Request enqueue(self, Facility facility, Line* line, Verb verb, double timeout)
    cdef void dequeue(self, Request request) noexcept
    cdef int cancel_wait(self, Process process, bint expired) except -1
    cdef int wake(self, Process process, int64_t signal) except -1
    cdef Entry* add_entry(self, Kind kind, object owner, double time, int64_t priority) except NULL
    cdef int notify(self, Process process, Kind kind, int64_t signal, int64_t priority) except -1
    cdef int cancel_entry(self, Entry* entry) except -1
    cdef int clear_timers(self, Process process) except -1
    cdef int64_t spent_handle(self) except -1
    cdef int64_t entry_number(self, object handle, Tag tag, str what) except -1
    cdef bint test(self, object predicate, tuple arguments) except -1


cdef Trial running  # None outside a trial
cdef object WAITING
cdef tuple VERB_NAMES

cdef int refuse_outside(Trial trial) except -1
cdef object outcome(Verb verb, int64_t signal, bint expired)


cdef inline Trial active():
    if running is None:
        refuse_outside(None)
    return running


cdef inline int check_running(Trial trial) except -1:
    if trial is not running or trial is None:
        refuse_outside(trial)
    return 0


cdef inline int check_caller(Trial trial) except -1:
    # Every call that may wait, or that changes a line or a store, starts here.
    if trial is not running or trial is None:
        refuse_outside(trial)
    if trial.searching if trial.current is None else trial.current.verb != NOT_WAITING:
        trial.refuse_call()
    return 0


cdef inline object done(Trial trial, object result):
    trial.ready = result
    return result


cdef inline int schedule(
    Trial trial, Node* node, Kind kind, double time, int64_t priority
) except -1:
    node.kind = kind
    node.time = time
    node.priority = priority
    node.rank = trial.next_rank
    trial.next_rank += 1
    return heap_insert(&trial.calendar, node)


cdef inline void unschedule(Trial trial, Node* node) noexcept:
    if node.position != DETACHED:
        heap_remove(&trial.calendar, node)


cdef inline int begin_wait(Trial trial, Verb verb) except -1:
    if trial.current is None or trial.current.life != LIVE or trial.sites_to_note:
        trial.check_wait(verb)
    trial.current.verb = verb
    return 0


cdef inline int begin_hold(Trial trial, double delay) except -1:
    # `delay` is zero or more.
    check_caller(trial)
    begin_wait(trial, HOLD)
    trial.current.wake_signal = SUCCESS
    return schedule(trial, &trial.current.wake, WAKE, trial.now + delay, trial.current.priority)


cdef inline bint outranks_line(Trial trial, Line* line) noexcept:
    # Whether the caller may go ahead of everyone. A callback counts as priority 0.
    if line.waiting.size == 0:
        return True
    return (0 if trial.current is None else trial.current.priority) > heap_top(&line.waiting).priority


cdef inline PyObject* head_of(Line* line) noexcept:
    return heap_top(&line.waiting).owner if line.waiting.size else NULL


cdef inline int call_next(Trial trial, Line* line, PyObject* process) except -1:
    # Gives the line's pending turn to `process`, or to nobody if it is NULL.
    if line.called != process:
        if line.called != NULL:
            unschedule(trial, &(<Process>line.called).wake)
        line.called = process
        if process != NULL:
            schedule(trial, &(<Process>process).wake, TURN, trial.now, (<Process>process).priority)
    return 0
