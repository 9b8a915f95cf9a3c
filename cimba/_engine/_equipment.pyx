"""Being down and coming up again, and the background events that bring that about."""

cimport cython
from cpython.ref cimport PyObject
from libc.math cimport INFINITY, NAN
from libc.stdint cimport INT64_MAX

from cimba._engine._actions cimport LOG_FAIL, LOG_REPAIR
from cimba._engine._arguments cimport as_timeout
from cimba._core cimport (
    BACKGROUND, CALENDAR_TAG, SUCCEEDED, SUCCESS, TIMEOUT, UNTIL_UP, WAITING, Request, active,
)
from cimba._heap cimport Entry, handle_of, table_find
from cimba._engine._lines cimport head_of, line_free
from cimba._engine._priorities cimport Priority
from cimba._engine._values cimport Value, small_int


cdef class Upkeep(Callback):
    def __cinit__(self, *arguments, **options):
        self.trial = active()

    cdef int attend(self, object entity, str role) except -1:
        self.entity, self.name = entity, f"{entity.name}'s {role}"
        return 0

    cdef int plan_at(self, double time) except -1:
        cdef Entry* entry
        self.unplan()
        if time < INFINITY:
            time = max(time, self.trial.now)
            entry = self.trial.add_entry(BACKGROUND, self, time, Priority(INT64_MAX, NULL))
            self.planned = handle_of(entry, CALENDAR_TAG)
            self.trial.background += 1
        return 0

    cdef int plan_after(self, double delay) except -1:
        self.trial.check_delay(delay)
        return self.plan_at(self.trial.now + delay)

    cdef int unplan(self) except -1:
        self.trial.check_running()
        cdef Entry* entry = table_find(&self.trial.table, self.planned) if self.planned else NULL
        return 0 if entry == NULL else self.trial.cancel_entry(entry)

    cdef int note_use(self, int64_t finished, bint is_release) except -1:
        return 0


@cython.final
cdef class Uptime(Host):
    def __dealloc__(self):
        line_free(&self.line)

    cdef int serve(self) except -1:
        return self.call_next(&self.line, NULL if self.equipment.is_out() else head_of(&self.line))

    cdef int withdraw(self, Request request, bint was_head, bint expired) except -1:
        self.equipment.lost_waiter |= not expired
        return Host.withdraw(self, request, was_head, expired)

    cdef Value take_turn(self) except 0:
        self.leave(<PyObject*>self.trial.current.request, True)
        self.serve()
        return small_int(SUCCESS)


cdef class Equipment(Entity):
    """Something that can break down."""

    cdef bint is_out(self) noexcept:
        return self.faults != 0

    cdef bint is_held(self) noexcept:
        return self.record.level != 0

    cdef bint is_missed(self) noexcept:
        return self.uptime is not None and self.uptime.line.waiting.size != 0

    cdef int64_t idle_and_down(self) noexcept:
        # A unit that is finishing its job is not yet lost, so busy time never exceeds time up.
        weight = 1 if self.nominal == INT64_MAX else self.nominal
        return max(0, weight - self.record.level) if self.is_out() else 0

    cdef int apply_limit(self, int64_t evict_above) except -1:
        self.limit = 0 if self.faults else self.nominal
        return self.note_idle()

    cdef int add_meter(self, Upkeep meter) except -1:
        self.meters = [*(self.meters or ()), meter]
        return 0

    @cython.final
    cdef int note_idle(self) except -1:
        if self.lost is None:
            self.lost = self.record.sibling("down", 0)
        self.lost.change_to(self.idle_and_down())
        if self.on_vacated is not None and not self.is_held():
            waiting, self.on_vacated = self.on_vacated, None
            for each in waiting:
                (<Upkeep>each).plan_at(self.trial.now)
        return 0 if self.uptime is None else self.uptime.serve()

    @cython.final
    cdef int add_faults(self, int change, bint evicts) except -1:
        cdef bint was_down = self.faults != 0
        self.faults += change
        if was_down != (self.faults != 0):
            self.note(LOG_FAIL if self.faults else LOG_REPAIR, 0)
        return self.apply_limit(0 if evicts else INT64_MAX)

    def set_capacity(self, capacity, preempt=False):
        """Change the capacity. After a fall, holders finish, unless `preempt` evicts them."""
        self.peak = max(self.peak, self.nominal)
        self.change_capacity(capacity)
        self.apply_limit(self.nominal if preempt else INT64_MAX)

    def fail(self, interrupt=True):
        """Break down until `repair()` is called. Nothing is granted meanwhile.

        The holders lose their units and get PREEMPTED, or with `interrupt=False` are left to
        finish. Failures may overlap, and it is up again when each has had its `repair()`.
        """
        self.trial.check_caller()
        self.add_faults(1, interrupt)

    def repair(self):
        """End one call of `fail()`. With none outstanding, it does nothing."""
        self.trial.check_caller()
        self.add_faults(-(self.faults > self.clock_faults), False)

    def is_down(self):
        """Whether a failure has yet to be repaired. Being off duty is not being down."""
        return self.is_out()

    def until_up(self, *, timeout=None):
        """Wait until it is not down, which may be now, without acquiring it.

        It gives SUCCESS, TIMEOUT after `timeout`, or any other signal that ended the wait.
        """
        cdef double patience = as_timeout(timeout)
        self.trial.check_caller()
        if not self.is_out():
            return self.trial.done(SUCCEEDED)
        if patience == 0:
            self.trial.check_refusal()
            return self.trial.done(TIMEOUT)
        if self.uptime is None:
            self.uptime = Uptime.__new__(Uptime)
            self.uptime.trial, self.uptime.name, self.uptime.equipment = self.trial, self.name, self
        self.uptime.enqueue(&self.uptime.line, UNTIL_UP, patience)
        return WAITING

    def availability(self):
        """The share of the time on duty in which it was not down, weighted by capacity.

        A unit that is left to finish its job counts as down from when it is released.
        """
        cdef History capacities = self.capacity_history()
        if capacities.total() == 0 or self.lost is None:
            return 1.0 if capacities.total() else NAN
        if capacities.low == INT64_MAX:
            return 1 - self.lost.average()
        if capacities._was_unbounded():
            return NAN
        return 1 - self.lost.total() / capacities.total()

    def _expect(self, int64_t peak, bint evictions):
        """Its timetable or failure clock will bring these."""
        self.peak = max(self.peak, peak)
        self.frees_holders |= evictions

    def _is_missed(self):
        """Whether somebody waits for it."""
        return self.is_missed()
