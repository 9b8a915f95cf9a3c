"""What all entities share, and the Queue and the Condition."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX

from cimba._arguments cimport as_amount, as_integer, as_timeout
from cimba._core cimport (
    GET, PUT, SUCCEEDED, SUCCESS, TIMEOUT, WAITING, WAIT_FOR, Request, active, head_of,
)
from cimba._heap cimport heap_free, heap_owners
from cimba._stats cimport new_history

from cimba import _reports


cdef class Named(Facility):
    def __cinit__(self, *arguments, str name=None):
        self.trial = active()
        self.name = name or type(self).__name__.lower()

    def __repr__(self):
        return f"<{type(self).__name__} {self.name}>"


cdef class Entity(Named):
    """Something with a level, whose history is recorded through the measuring window."""

    def __cinit__(self, capacity=None, *, name=None):
        self.record = new_history(self.name)
        self.limit = INT64_MAX
        if capacity is not None and capacity != INFINITY:
            self.limit = as_integer(capacity, f"the capacity of {self.name}")
            if self.limit < 1:
                raise ValueError(f"the capacity of {self.name} must be positive, not {capacity!r}")

    def capacity(self):
        """The highest level; 2**63 - 1 if there is no bound."""
        return self.limit

    def history(self):
        """The time-weighted history of the level."""
        return self.record

    def report(self):
        """Print a summary and a histogram of the level."""
        _reports.show(_reports.entity_report(self))

    def report_file(self, path, append=1):
        _reports.save(path, append, _reports.entity_report(self))


@cython.final
cdef class Queue(Entity):
    """A count of identical things. Transfers are incremental, so they may exceed capacity."""

    def __dealloc__(self):
        heap_free(&self.putters.waiting)
        heap_free(&self.getters.waiting)

    cdef inline int64_t room_for(self, Verb verb) noexcept:
        return self.limit - self.record.level if verb == PUT else self.record.level

    cdef inline int move(self, Verb verb, int64_t amount) except -1:
        if amount:
            self.record.set_level(self.record.level + (amount if verb == PUT else -amount))
        return 0

    cdef inline int serve(self) except -1:
        if self.getters.waiting.size:
            getter = head_of(&self.getters) if self.room_for(GET) else NULL
            self.trial.call_next(&self.getters, getter)
        if self.putters.waiting.size:
            putter = head_of(&self.putters) if self.room_for(PUT) else NULL
            self.trial.call_next(&self.putters, putter)
        return 0

    cdef inline object transfer(self, Verb verb, int64_t amount, double timeout):
        self.trial.check_caller()
        cdef Line* line = &self.putters if verb == PUT else &self.getters
        cdef int64_t room = self.room_for(verb) if self.trial.outranks(line) else 0
        cdef Request request
        if amount <= room:
            self.move(verb, amount)
            self.serve()
            return self.trial.done(SUCCEEDED)
        if timeout == 0:
            if self.trial.current is not None and self.trial.current.request is not None:
                self.trial.current.request.moved = 0
            return self.trial.done(TIMEOUT)
        self.enqueue(line, verb, timeout)
        request = self.trial.current.request
        request.amount, request.moved = amount, room
        self.move(verb, room)
        self.serve()
        return WAITING

    cdef object take_turn(self):
        cdef Request request = self.trial.current.request
        cdef Verb verb = self.trial.current.verb
        cdef int64_t amount = min(request.amount - request.moved, self.room_for(verb))
        self.move(verb, amount)
        request.moved += amount
        if request.moved == request.amount:
            request.leave()
        self.serve()
        return SUCCEEDED if request.line == NULL else WAITING

    cdef int withdraw(self, Request request, bint was_head, bint expired) except -1:
        cdef Verb reverse = GET if (<Process>request.place.owner).verb == PUT else PUT
        cdef int64_t undone = min(request.moved, self.room_for(reverse)) if expired else 0
        self.move(reverse, undone)
        request.moved -= undone
        return self.serve()

    def put(self, amount=1, *, timeout=None):
        """Add `amount`, waiting for space. Gives a signal."""
        return self.transfer(PUT, as_amount(amount, "amount"), as_timeout(timeout))

    def get(self, amount=1, *, timeout=None):
        """Remove `amount`, waiting for it to arrive. Gives a signal."""
        return self.transfer(GET, as_amount(amount, "amount"), as_timeout(timeout))

    def moved(self):
        """After a `put` or `get` that did not succeed, how much of it stays done."""
        process = active().current
        return 0 if process is None or process.request is None else process.request.moved

    def level(self):
        return self.record.level

    def space(self):
        return self.room_for(PUT)

    def mean_level(self):
        return self.record.average()


@cython.final
cdef class Condition(Named):
    """Processes wait here, each until a signal finds its predicate true."""

    def __cinit__(self, *, name=None):
        pass

    def __dealloc__(self):
        heap_free(&self.line.waiting)

    cdef inline bint is_waiting(self, Process process) noexcept:
        # Freeing one waiter's predicate may run code that stops another.
        return process.request is not None and process.request.line == &self.line

    def wait_for(self, predicate, *, timeout=None):
        """Wait for a `signal()` at which `predicate()` is true, even if it is true now."""
        return self.await_signal(predicate, as_timeout(timeout))

    cdef object await_signal(self, object predicate, double timeout):
        self.trial.check_caller()
        if not callable(predicate):
            raise TypeError(f"wait_for() needs a function to call at signals, not {predicate!r}")
        if timeout == 0:
            return self.trial.done(SUCCESS if self.trial.test(predicate, ()) else TIMEOUT)
        self.enqueue(&self.line, WAIT_FOR, timeout)
        self.trial.current.request.item = predicate
        return WAITING

    def signal(self):
        """Wake every waiter whose predicate is true, and return how many there were."""
        return self.wake_passing()

    cdef Py_ssize_t wake_passing(self) except -1:
        cdef Process process
        cdef Py_ssize_t woken = 0
        self.trial.check_caller()
        if self.line.waiting.size:
            for process in heap_owners(&self.line.waiting):
                if self.is_waiting(process) and self.trial.test(process.request.item, ()):
                    if self.is_waiting(process):
                        self.trial.wake(process, SUCCESS)
                        woken += 1
        return woken
