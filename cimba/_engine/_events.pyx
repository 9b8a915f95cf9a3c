"""Timers, scheduled events, and the verbs that act on the whole calendar."""

cimport cython
from cpython.ref cimport Py_CLEAR, PyObject

from cimba._engine._arguments cimport as_integer, as_real, as_span, as_timeout
from cimba._engine._calendar cimport calendar_move, calendar_remove, calendar_size, calendar_top
from cimba._core cimport (
    CALENDAR_TAG, CANCELLED, DEADLINE, EVENT, FINISHED, TIMEOUT, TURN, WAITING, WAIT_EVENT,
    active,
)
from cimba._engine._cpython cimport PyGen_CheckExact
from cimba._engine._handles cimport entry_number, find_process
from cimba._heap cimport Node, handle_of, keep, priority_at, table_find
from cimba._engine._lines cimport Gate
from cimba._engine._priorities cimport as_stated, fine_of, priority_of

from cimba._engine._errors import SimulationError


cdef inline EventHandle new_handle(Trial trial, int64_t number):
    cdef EventHandle handle = EventHandle.__new__(EventHandle)
    handle.trial = trial
    handle.number = number
    return handle


cdef double as_future(Trial trial, object at) except? -1:
    cdef double time = as_real(at, "at")
    if not time >= trial.now:
        raise ValueError(f"at must be now ({trial.now!r}) or later, not {at!r}")
    return time


@cython.final
@cython.no_gc
cdef class EventHandle(Handle):
    """A scheduled event or a timer. `EventHandle(number)` restores one from its integer."""

    def __init__(self, handle):
        cdef Trial trial = active()
        self.number = entry_number(handle, CALENDAR_TAG, "an event or timer")
        self.trial = trial

    cdef Entry* pending(self) except? NULL:
        self.trial.check_running()
        return table_find(&self.trial.table, self.number)

    cdef Entry* required(self) except NULL:
        cdef Entry* entry = self.pending()
        if entry == NULL:
            raise SimulationError("stale handle: the event has already run, or been cancelled")
        return entry

    def scheduled(self):
        """1 if it is pending, else 0."""
        return int(self.pending() != NULL)

    def time(self):
        """When it is due. It must be pending."""
        return self.required().node.time

    def priority(self):
        """Its priority. It must be pending."""
        return as_stated(priority_at(&self.required().node))

    def cancel(self):
        """Cancel it. Returns 1 if it was pending, else 0."""
        cdef Entry* entry = self.pending()
        if entry != NULL:
            self.trial.cancel_entry(entry)
        return int(entry != NULL)

    def reschedule(self, at):
        """Move it to the absolute time `at`. Returns 1 if it was pending, else 0."""
        cdef double time = as_future(active(), at)
        cdef Entry* entry = self.pending()
        if entry != NULL:
            calendar_move(&self.trial.calendar, &entry.node, time, entry.node.priority)
        return int(entry != NULL)

    def reprioritize(self, priority):
        """Change its priority. Returns 1 if it was pending, else 0."""
        fine = fine_of(priority)
        cdef Priority rank = priority_of(priority, fine)
        cdef Entry* entry = self.pending()
        if entry != NULL:
            own_fine(entry, rank.fine)
            calendar_move(&self.trial.calendar, &entry.node, entry.node.time, rank.whole)
        return int(entry != NULL)

    def wait_event(self, *, timeout=None):
        """Wait for it. Gives SUCCESS once it has run; CANCELLED if it is, or is not pending."""
        cdef double patience = as_timeout(timeout)
        self.trial.check_running()
        self.trial.check_caller()
        cdef Gate gate = Gate.__new__(Gate)
        cdef Entry* entry = self.pending()
        if entry == NULL:
            return self.trial.done(CANCELLED)
        if patience == 0:
            self.trial.check_refusal()
            return self.trial.done(TIMEOUT)
        if entry.watchers == NULL:
            gate.trial = self.trial
            entry.watchers = keep(gate)
        gate = <Gate>entry.watchers
        gate.enqueue(&gate.line, WAIT_EVENT, patience)
        return WAITING


@cython.final
cdef class Event(Callback):
    """A callback that can be scheduled any number of times."""

    def __cinit__(self, function, str name="event", bint takes_data=False):
        self.trial = active()
        self.function = function
        self.name = name
        self.takes_data = takes_data

    def __repr__(self):
        return f"<Event {self.name}>"

    cdef int fire(self, object data) except -1:
        result = self.function(data) if self.takes_data else self.function()
        if PyGen_CheckExact(result):
            result.close()
            raise SimulationError(f"the event callback {result.__name__} cannot wait, or `yield`")
        return 0

    cdef double time_after(self, double delay) except? -1:
        self.trial.check_delay(delay)
        return self.trial.now + delay

    cdef EventHandle add(self, double time, object data, Priority priority):
        self.trial.check_running()
        cdef Entry* entry = self.trial.add_entry(EVENT, self, time, priority)
        entry.payload = keep(data)
        return new_handle(self.trial, handle_of(entry, CALENDAR_TAG))

    def schedule(self, delay, data=0, priority=0):
        """Run the callback after `delay`. Returns a handle."""
        cdef double time = self.time_after(as_span(delay, "delay"))
        fine = fine_of(priority)
        return self.add(time, data, priority_of(priority, fine))

    def schedule_at(self, at, data=0, priority=0):
        """Run the callback at the absolute time `at`. Returns a handle."""
        fine = fine_of(priority)
        return self.add(as_future(self.trial, at), data, priority_of(priority, fine))


def schedule(Event event not None, env, delay, data=0, priority=0):
    """The same as `event.schedule(delay, data, priority)`."""
    return event.schedule(delay, data, priority)


def schedule_at(Event event not None, env, at, data=0, priority=0):
    """The same as `event.schedule_at(at, data, priority)`."""
    return event.schedule_at(at, data, priority)


def wait_event(handle, *, timeout=None):
    """Wait for an event or a timer, as `handle.wait_event()` does."""
    return EventHandle(handle).wait_event(timeout=timeout)


cdef EventHandle add_timer(Trial trial, Process process, double delay, int64_t signal):
    if process.life == FINISHED:
        return new_handle(trial, trial.spent_handle(CALENDAR_TAG))
    return new_handle(trial, handle_of(arm_timer(process, delay, signal), CALENDAR_TAG))


def timer_add(process, delay, signal=TIMEOUT):
    """After `delay`, end whatever wait `process` is in with `signal`. Returns a handle."""
    cdef Trial trial = active()
    cdef Process target = find_process(process)
    return add_timer(trial, target, as_span(delay, "delay"), as_integer(signal, "signal"))


def timer_set(process, delay, signal=TIMEOUT):
    """`timers_clear`, then `timer_add`."""
    cdef Trial trial = active()
    cdef Process target = find_process(process)
    cdef double span = as_span(delay, "delay")
    cdef int64_t number = as_integer(signal, "signal")
    trial.clear_timers(target)
    return add_timer(trial, target, span, number)


def timer_cancel(process, handle):
    """Cancel one timer of `process`. Returns 1 if it was pending, else 0."""
    cdef Trial trial = active()
    cdef Process target = find_process(process)
    cdef int64_t number = entry_number(handle, CALENDAR_TAG, "a timer")
    cdef Entry* entry = table_find(&trial.table, number)
    if entry == NULL:
        return 0
    if entry.node.kind != TIMER or entry.node.owner != <PyObject*>target:
        raise SimulationError(f"{handle!r} is not a timer of process {target.name}")
    trial.cancel_entry(entry)
    return 1


def timers_clear(process):
    """Cancel every timer of `process`."""
    cdef Trial trial = active()
    trial.clear_timers(find_process(process))


def current_event():
    """The handle of the calendar entry that is running."""
    cdef Trial trial = active()
    if trial.firing == 0:
        trial.firing = trial.spent_handle(CALENDAR_TAG)
    return new_handle(trial, trial.firing)


def event_count():
    """The number of pending calendar entries: events, timers, holds and wake-ups."""
    return calendar_size(&active().calendar)


def clear_events():
    """Cancel all that is pending. The trial then ends as soon as the calendar is empty."""
    cdef Trial trial = active()
    cdef Node* node
    cdef Entry* entry
    cdef list gates = []
    if trial.searching:
        trial.refuse_call()
    trial.ends_when_idle = trial.was_cleared = True
    while calendar_size(&trial.calendar):
        node = calendar_top(&trial.calendar)
        if node.kind > DEADLINE:
            entry = <Entry*>node
            if entry.watchers != NULL:  # woken last, or their wake-ups would be cleared too
                gates.append(<Gate>entry.watchers)
                Py_CLEAR(entry.watchers)
            trial.cancel_entry(entry)
        else:
            calendar_remove(&trial.calendar, node)
            if node.kind == TURN:
                (<Process>node.owner).request.line.called = NULL
    for gate in gates:
        (<Gate>gate).open(CANCELLED)


def end_trial():
    """End the trial as soon as the caller waits or returns."""
    active().halted = True


def _keep_plain_heap():
    """For benchmarks, while little is pending: this trial's calendar is never to use its wheel."""
    active().calendar.bias = -(1 << 30)
