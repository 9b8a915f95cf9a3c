"""The clock that takes equipment down by the calendar or by wear, and brings it up again."""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int64_t

from cimba._engine._arguments cimport as_span
from cimba._engine._equipment cimport Equipment, Upkeep

from cimba._engine._work import defer_eviction


cdef enum Health:
    STARTING
    RUNNING
    WORN_OUT  # a release has taken it down, and the clock's event is to do the rest
    DRAINING  # its repair begins when the holders have left
    REPAIRING


@cython.final
cdef class FailureClock(Upkeep):
    """It starts as it is made. `first`, `life` and `repair` each draw a number.

    If there is a `mend`, that is called in place of `repair`, and must lead to `finish_repair()`.
    """

    cdef Equipment equipment
    cdef object first, life, repair, mend
    cdef bint counts_busy, counts_uses, interrupts
    cdef Health phase
    cdef double left, since  # the wear that it could still take at that time
    cdef bint is_wearing  # it has been held since then
    # Its event is due no later than the failure can be. That is looked at again when the event
    # runs, so most jobs cost the calendar nothing.
    cdef bint is_armed

    def __cinit__(
        self, Equipment equipment not None, str clock, first, life, repair, bint interrupts, mend
    ):
        self.attend(equipment, "failure clock")
        self.equipment, self.interrupts, self.mend = equipment, interrupts, mend
        self.first, self.life, self.repair = first, life, repair
        self.counts_busy, self.counts_uses = clock == "busy", clock == "uses"
        if self.counts_busy or self.counts_uses:
            equipment.add_meter(self)
        equipment._expect(0, interrupts)
        self.plan_at(self.trial.now)

    cdef bint is_awaited(self) except -1:
        return self.phase > RUNNING and self.equipment.is_missed()

    cdef int fire(self, object data) except -1:
        self.is_armed = False
        if self.phase == STARTING or self.phase == REPAIRING:
            return self.come_up()
        if self.phase == DRAINING:
            return self.begin_repair()
        if self.phase == RUNNING and self.counts_busy and not self.is_worn():
            return self.arm()
        evicts = self.interrupts and not defer_eviction(self.equipment, 0)
        self.set_fault(self.phase == RUNNING, evicts)
        if not self.equipment.is_held():
            return self.begin_repair()
        self.phase = DRAINING
        self.equipment.on_vacated = [*(self.equipment.on_vacated or ()), self]
        return 0

    cdef int set_fault(self, int change, bint evicts) except -1:
        self.phase = WORN_OUT  # so that it takes no notice of the evictions
        self.equipment.clock_faults += change
        return self.equipment.add_faults(change, evicts)

    cdef int come_up(self) except -1:
        draw = self.first if self.phase == STARTING else self.life
        self.set_fault(-(self.phase == REPAIRING), False)
        what = "the number of uses" if self.counts_uses else "the time"
        self.left = as_span(draw(), f"{what} to failure of {self.equipment.name}")
        self.phase, self.since, self.is_wearing = RUNNING, self.trial.now, self.equipment.is_held()
        if self.left == 0:
            return self.plan_at(self.trial.now)
        if self.counts_busy:
            return self.arm()
        return 0 if self.counts_uses else self.plan_after(self.left)

    cdef int begin_repair(self) except -1:
        self.phase = REPAIRING
        if self.mend is None:
            return self.plan_after(self.draw_repair())
        self.mend(self)
        return 0

    cdef bint is_worn(self) noexcept:
        if self.is_wearing:
            self.left -= self.trial.now - self.since
        self.since, self.is_wearing = self.trial.now, self.equipment.is_held()
        return self.left <= 1e-12 * fabs(self.trial.now)  # ten jobs of 0.1 are to wear out 1

    cdef int arm(self) except -1:
        if self.is_wearing and not self.is_armed:
            self.is_armed = True
            self.plan_at(self.trial.now + self.left)
        return 0

    cdef int note_use(self, int64_t finished, bint is_release) except -1:
        if self.phase != RUNNING:
            return 0
        if self.counts_uses:
            self.left -= finished
            if not finished or self.left > 0:
                return 0
        elif not (self.is_worn() and is_release):
            return self.arm()
        if is_release:  # nobody, not even the process that released it, may start another job
            self.set_fault(1, False)
        return self.plan_at(self.trial.now)

    def draw_repair(self):
        return as_span(self.repair(), f"the repair time of {self.equipment.name}")

    def finish_repair(self):
        if self.phase == REPAIRING:
            self.plan_at(self.trial.now)
