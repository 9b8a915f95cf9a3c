"""The units of a pool, one by one: their numbers or objects, their holders and their duty."""

cimport cython
from cpython.ref cimport Py_CLEAR, PyObject
from libc.stdint cimport INT64_MAX

from cimba._engine._actions cimport LOG_NUMBER
from cimba._core cimport Process
from cimba._heap cimport heap_owners, keep
from cimba._engine._logbook cimport Logbook

from operator import eq

from cimba._engine._errors import SimulationError

cdef Py_ssize_t MOST_NUMBERED = 1_000_000


@cython.final
cdef class Unit(Equipment):
    """One unit of a Pool, as `pool.member(unit)` gives it. It is acquired through its `pool`.

    It has its own `history()`, and its own `utilization()` if the pool's capacity is fixed. In a
    pool of `sim.units(...)` it always has that, and its own `availability()`, `fail()` and
    `repair()`, and `set_capacity(0)` takes it off duty.
    """

    cdef int check_named(self, str what) except -1:
        if self.roster is None or not self.roster.is_named:
            raise SimulationError(f"a unit has {what} only in a pool that is `= sim.units(...)`")
        return 0

    cdef int enter_log(self) except -1:
        if self.roster is None:
            return Equipment.enter_log(self)
        self.roster.pool.enter_log()
        self.log_number, self.log_unit = self.roster.pool.log_number, self.number + 1
        return 0

    cdef bint is_out(self) noexcept:
        return self.faults or (self.roster is not None and self.roster.pool.faults)

    cdef bint is_missed(self) noexcept:
        if self.roster is not None and self.roster.pool.is_missed():
            return True
        return Equipment.is_missed(self)

    cdef int change_capacity(self, object capacity) except -1:
        self.check_named("shifts of its own")
        return Equipment.change_capacity(self, capacity)

    cdef int apply_limit(self, int64_t evict_above) except -1:
        cdef Roster roster = self.roster
        cdef Units pool = roster.pool
        self.limit = 0 if self.faults else self.nominal
        roster.recount(self)
        on_duty = len(roster.members) - roster.counts[<int>AWAY] - roster.counts[<int>OVERTIME]
        if on_duty != pool.nominal:
            pool.change_capacity(on_duty)
        if self.holding != NULL and evict_above == 0:
            pool.frees_holders = True
            pool.change_use(-pool.evict(self.holding, False))
        self.note_idle()
        pool.note_idle()  # so that it has a record to keep if this unit is released while down
        return pool.apply_limit(INT64_MAX)

    def _start_at(self, capacity):
        Equipment._start_at(self, capacity)
        self.apply_limit(INT64_MAX)

    def _expect(self, int64_t peak, bint evictions):
        self.pool._expect(0, evictions)

    def fail(self, interrupt=True):
        """As `Pool.fail`, for this unit alone."""
        self.check_named("failures of its own")
        Equipment.fail(self, interrupt)

    def repair(self):
        """End one call of its own `fail()`."""
        self.check_named("failures of its own")
        Equipment.repair(self)

    def availability(self):
        """The share of its time on duty in which neither it nor its whole pool was down."""
        self.check_named("an availability of its own")
        return Equipment.availability(self)

    def capacity(self):
        """1 while it is on duty, and else 0."""
        check_duty(self)
        return self.nominal

    def capacity_history(self):
        """The time-weighted history of its being on duty."""
        check_duty(self)
        return Equipment.capacity_history(self)

    def overtime(self):
        """The time for which it was held while off duty."""
        check_duty(self)
        return Equipment.overtime(self)

    def holder(self):
        """The handle of the process that holds it, or None."""
        self.trial.check_readable()
        return None if self.holding == NULL else <Process>self.holding.node.owner

    @property
    def pool(self):
        if self.roster is None:
            raise TypeError("a unit belongs to a pool, as in `pool.member(unit)`")
        return self.roster.pool


cdef int check_duty(Unit unit) except -1:
    cdef Roster roster = unit.roster
    if roster is not None and not roster.is_named and roster.pool.record.excess is not None:
        raise SimulationError(
            f"the capacity of {roster.pool.name} varies, and does not say which units are on duty, "
            f"so {unit.name} has no capacity, utilization or overtime of its own. Ask the pool, or "
            "the unit's history(), or declare it as in `= sim.units(3, each=sim.shifts(...))`"
        )
    return 0


cdef Roster roster_for(Units pool, list objects):
    cdef Roster roster = Roster.__new__(Roster)
    cdef Entry* holding
    roster.pool, roster.members, roster.changes = pool, [], 1
    roster.is_named, roster.was_down = objects is not None, pool.faults != 0
    roster.is_late = pool.record.total() > 0
    for thing in objects or ():
        roster.add_member(thing)
    for holder in reversed(heap_owners(&pool.holdings)):
        holding = pool.holding_of(<PyObject*>holder)
        Py_CLEAR(holding.watchers)
        units = take_units(roster, holding, holding.value)
        pool.trial.note(<PyObject*>holder, <PyObject*>pool, LOG_NUMBER, 0)
        roster.log_numbers(units)
        roster.attach(holding, units)
    pool.register, pool.is_watched = roster, True
    return roster


cdef list take_units(Roster roster, Entry* holding, int64_t amount):
    cdef list picked = roster.picked, units = [] if picked is None else picked
    cdef Unit unit
    roster.picked = None
    if len(units) > amount:
        del units[amount:]
    for index in range(amount):
        if picked is None:
            units.append(roster.lowest_free())
        unit = <Unit>units[index]
        unit.holding = holding
        unit.record.change_by(1)
        roster.recount(unit)
        unit.tell_meters(0, False)
    return units


@cython.final
cdef class Roster(Register):
    cdef Unit add_member(self, object thing):
        cdef Py_ssize_t number = len(self.members)
        if number == MOST_NUMBERED:
            raise SimulationError(f"{self.pool.name} cannot number more than {number:,} units")
        cdef Unit unit = Unit.__new__(Unit, 1, name=f"{self.pool.name}[{number}]", maximum=1)
        unit.trial.entities_made -= 1  # asking about units must not change later entities' hashes
        unit.roster, unit.number, unit.serial = self, number, self.pool.serial + number
        unit.created_at = unit.record.created_at = self.pool.created_at
        unit.object = thing if self.is_named else number
        self.members.append(unit)
        self.counts[<int>FREE] += 1
        self.changes += 1
        unit.freed_at = self.changes
        return unit

    cdef int extend(self) except -1:
        if self.pool.nominal > MOST_NUMBERED:
            raise SimulationError(
                f"{self.pool.name} has too many units to list or choose among; give it a capacity"
            )
        wanted = 0 if self.is_named else self.pool.nominal + self.counts[<int>OVERTIME]
        while len(self.members) < wanted:
            self.add_member(None)
        return 0

    cdef void recount(self, Unit unit) noexcept:
        cdef Duty duty
        if unit.holding != NULL:
            duty = HELD if unit.nominal and not unit.is_relieved else OVERTIME
        else:
            duty = AWAY if unit.nominal == 0 else DOWN if unit.faults else FREE
        if duty == FREE and unit.duty != FREE:
            self.changes += 1
            unit.freed_at, self.first_free = self.changes, min(self.first_free, unit.number)
        self.counts[<int>unit.duty] -= 1
        self.counts[<int>duty] += 1
        unit.duty = duty

    cdef list free_units(self):
        cdef list free = []
        cdef Py_ssize_t number = self.first_free
        while len(free) < self.counts[<int>FREE]:
            if (<Unit>self.members[number]).duty == FREE:
                free.append(self.members[number])
            number += 1
        return free

    cdef Unit lowest_free(self):
        if self.counts[<int>FREE] == 0:
            self.add_member(None)
        while (<Unit>self.members[self.first_free]).duty != FREE:
            self.first_free += 1
        return self.members[self.first_free]

    cdef Unit find(self, list units, object thing):
        cdef Unit unit
        for unit in units:  # two nurses may be equal
            if unit.object is thing:
                return unit
        for unit in units:
            if self.pool.test(eq, (unit.object, thing)):
                return unit
        return None

    cdef int put_last(self, Entry* holding, object thing) except -1:
        cdef list units = units_of(holding)
        unit = self.find(units, thing)
        if unit is None:
            raise SimulationError(f"the caller does not hold unit {thing!r} of {self.pool.name}")
        cdef Py_ssize_t index = units.index(unit)
        units.append(units.pop(index))
        # The first `value` units are those from before a `with` block. This one is about to go.
        cdef Entry* mark = (<Process>holding.node.owner).marks
        while mark != NULL:
            if mark.payload == <PyObject*>self.pool and index < mark.value:
                mark.value -= 1
            mark = mark.next
        return 0

    cdef int relieve(self) except -1:
        cdef Unit unit
        for unit in self.members:
            unit.is_relieved = unit.holding != NULL
            self.recount(unit)
        return 0

    cdef int log_numbers(self, list units) except -1:
        if self.pool.trial.log is not None and units:
            (<Logbook>self.pool.trial.log).set_units([(<Unit>each).number for each in units])
        return 0

    cdef int attach(self, Entry* holding, list units) except -1:
        if holding.watchers == NULL:
            holding.watchers = keep(units)
        else:
            units_of(holding).extend(units)
        return 0

    cdef list detach(self, Entry* holding, int64_t amount):
        cdef list held = units_of(holding), units = held
        if amount == len(held):
            Py_CLEAR(holding.watchers)
        else:
            units = held[len(held) - amount :]
            del held[len(held) - amount :]
        self.log_numbers(units)
        return units

    cdef int assign(self, Entry* holding, int64_t amount) except -1:
        units = take_units(self, holding, amount)
        self.log_numbers(units)
        self.attach(holding, units)
        return self.settle()

    cdef int vacate(self, Entry* holding, int64_t amount, bint finishes, bint is_release) except -1:
        cdef list units = self.detach(holding, amount)
        cdef Unit unit
        for unit in units:
            unit.holding, unit.is_relieved = NULL, False
            unit.record.change_by(-1)
            self.recount(unit)
        self.settle()
        for unit in units:
            if unit.is_out():
                unit.note_idle()
            unit.tell_meters(finishes, is_release)
        return 0

    cdef int pass_to(self, Entry* holding, list units) except -1:
        for unit in units:
            (<Unit>unit).holding = holding
        self.log_numbers(units)
        return self.attach(holding, units)

    cdef int settle(self) except -1:
        cdef Units pool = self.pool
        if not pool.faults and pool.nominal != INT64_MAX:
            pool.limit = pool.nominal - self.counts[<int>DOWN] + self.counts[<int>OVERTIME]
        if pool.record.excess is not None and pool.rule is not None:  # so it has gathered none
            pool.record.set_bound(min(pool.nominal, self.counts[<int>HELD]))
        if pool.lost is not None:
            pool.lost.change_to(pool.idle_and_down())
        if self.was_down != (pool.faults != 0):
            self.was_down = pool.faults != 0
            for unit in self.members:
                (<Unit>unit).note_idle()
        return 0

    cdef int64_t idle_and_down(self) noexcept:
        if self.pool.faults:
            return max(0, self.pool.nominal - self.counts[<int>HELD])
        return self.counts[<int>DOWN]
