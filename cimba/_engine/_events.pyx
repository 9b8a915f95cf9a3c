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
    """The handle of a scheduled event or of a timer.

    It converts to an integer, and `EventHandle(number)` turns that back into a handle.
    """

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
        """Return 1 if it is still pending, and otherwise 0."""
        return int(self.pending() != NULL)

    def time(self):
        """Return the time at which it is due. Raises SimulationError unless it is pending."""
        return self.required().node.time

    def priority(self):
        """Return its priority. Raises SimulationError unless it is pending."""
        return as_stated(priority_at(&self.required().node))

    def cancel(self):
        """Cancel it. Returns 1 if it was pending, else 0."""
        cdef Entry* entry = self.pending()
        if entry != NULL:
            self.trial.cancel_entry(entry)
        return int(entry != NULL)

    def reschedule(self, at):
        """Move it to the absolute time `at`. Returns 1 if it was pending, else 0.

        Raises ValueError if `at` has passed.
        """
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
        """Wait for it, and give SUCCESS once it has run.

        It gives CANCELLED if it is cancelled or was not pending, and TIMEOUT after `timeout`.
        """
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
    """A callback that can be scheduled any number of times. `@sim.event` makes one of a method.

    - `name` is the name of its field.
    - `function` is its callback.

    ```python
    class Shop(sim.Model):
        takings: sim.State

        @sim.event
        def sale(self, data):
            self.takings += data

        @sim.process
        def owner(self):
            self.sale.schedule(1.0, data=100).cancel()
            yield self.sale.schedule(2.0, data=30).wait_event()
            assert self.takings == 30


    assert Shop().experiment(duration=None).run() == 0
    ```
    """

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
        """Run the callback after `delay`, and return an EventHandle.

        The callback gets `data`, if it takes that. `priority` ranks it among all else that is due
        at the same instant. Raises ValueError if `delay` is negative.
        """
        cdef double time = self.time_after(as_span(delay, "delay"))
        fine = fine_of(priority)
        return self.add(time, data, priority_of(priority, fine))

    def schedule_at(self, at, data=0, priority=0):
        """As `schedule`, but at the absolute time `at`. Raises ValueError if that has passed."""
        fine = fine_of(priority)
        return self.add(as_future(self.trial, at), data, priority_of(priority, fine))


def schedule(Event event not None, env, delay, data=0, priority=0):
    """The same as `event.schedule(delay, data, priority)`. `env` is ignored."""
    return event.schedule(delay, data, priority)


def schedule_at(Event event not None, env, at, data=0, priority=0):
    """The same as `event.schedule_at(at, data, priority)`. `env` is ignored."""
    return event.schedule_at(at, data, priority)


def wait_event(handle, *, timeout=None):
    """Wait for an event or a timer, as `handle.wait_event()` does."""
    return EventHandle(handle).wait_event(timeout=timeout)


cdef EventHandle add_timer(Trial trial, Process process, double delay, int64_t signal):
    if process.life == FINISHED:
        return new_handle(trial, trial.spent_handle(CALENDAR_TAG))
    return new_handle(trial, handle_of(arm_timer(process, delay, signal), CALENDAR_TAG))


def timer_add(process, delay, signal=TIMEOUT):
    """Set a timer that ends, after `delay`, whatever wait `process` is then in with `signal`.

    The default signal is TIMEOUT. Returns an EventHandle. The timer stays set from one call to the
    next, so cancel it once you no longer want it. An interrupt or a preemption cancels it too.

    In full, the call is `timer_add(process, delay, signal=...)`.
    """
    cdef Trial trial = active()
    cdef Process target = find_process(process)
    return add_timer(trial, target, as_span(delay, "delay"), as_integer(signal, "signal"))


def timer_set(process, delay, signal=TIMEOUT):
    """Cancel every timer of `process`, then set one as `timer_add` does, and return its handle.

    In full, the call is `timer_set(process, delay, signal=...)`.
    """
    cdef Trial trial = active()
    cdef Process target = find_process(process)
    cdef double span = as_span(delay, "delay")
    cdef int64_t number = as_integer(signal, "signal")
    trial.clear_timers(target)
    return add_timer(trial, target, span, number)


def timer_cancel(process, handle):
    """Cancel the timer of `process` that has this handle. Returns 1 if it was pending, else 0.

    Raises SimulationError if the handle is that of an event, or of another process's timer.
    """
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
    """Return the EventHandle of the event, or other entry of the calendar, that is running."""
    cdef Trial trial = active()
    if trial.firing == 0:
        trial.firing = trial.spent_handle(CALENDAR_TAG)
    return new_handle(trial, trial.firing)


def event_count():
    """Return how many entries the calendar has pending: events, timers, holds and wake-ups."""
    return calendar_size(&active().calendar)


def clear_events():
    """Cancel all pending events, timers, holds and wake-ups.

    The trial then ends as soon as the calendar is empty, and the collectors run.
    """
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
    """End the trial as soon as the caller waits or returns. The collectors then run."""
    active().halted = True


def _keep_plain_heap():
    """For benchmarks, while little is pending: this trial's calendar is never to use its wheel."""
    active().calendar.bias = -(1 << 30)
