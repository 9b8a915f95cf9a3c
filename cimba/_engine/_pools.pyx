"""Resource and Pool, as a model calls them."""

cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport INT64_MAX, int64_t

from cimba._engine._arguments cimport as_amount, as_timeout
from cimba._engine._choosers cimport chooser_of
from cimba._core cimport ACQUIRE, PREEMPT, Process, Request, Terms, Verb
from cimba._engine._handles cimport find_process
from cimba._heap cimport Entry
from cimba._engine._hints cimport likely, unlikely
from cimba._engine._lines cimport NO_ITEM, requests_in, terms_of
from cimba._engine._logbook cimport name_of
from cimba._engine._rosters cimport Roster, Unit, roster_for, units_of
from cimba._engine._shortcuts cimport Call, add_shortcut, is_one_float, timeout_in
from cimba._engine._values cimport float_value
from cimba._engine._work cimport start_plain_work, start_work

from cimba._engine._errors import SimulationError

cdef object ONE = 1


cdef inline int64_t count_of(object amount) except -1:
    return 1 if likely(amount is ONE) else as_amount(amount, "amount")


cdef Roster roster_of(Units pool):
    pool.trial.check_readable()
    if pool.register is None:
        pool.trial.check_running()
        roster_for(pool, None)
    return <Roster>pool.register


cdef list held_units(Units pool, object process):
    pool.trial.check_running()
    roster_of(pool)
    cdef Process holder = pool.trial.current if process is None else find_process(process)
    if holder is None or not pool.tell_held(<PyObject*>holder):
        return []
    return units_of(pool.holding_of(<PyObject*>holder))


cdef inline bint is_plain(priority, item, where, key) noexcept:
    return likely(priority is None and item is NO_ITEM and where is None and key is None)


cdef Terms terms_at(Units pool, priority, item, where, key):
    cdef Terms terms = terms_of(priority, item, where, key)
    if where is not None or key is not None:
        if pool.holdings.size and pool.register is None:
            raise SimulationError(
                f"where= or key= chooses among the units of {pool.name}, but some were taken "
                "before they had numbers, so it is unknown which are free. Declare it as in "
                "`= sim.units(3)`, or call members() at the start"
            )
        roster_of(pool).is_told_apart = True
        chooser_of(pool)
    return terms


cdef inline object ask(
    PyObject* pool, Verb verb, int64_t amount, timeout, priority, item, where, key
):
    cdef double patience = as_timeout(timeout)
    if is_plain(priority, item, where, key):
        progress = (<Units>pool).request(verb, amount, patience)
    else:
        progress = (<Units>pool).request_on(
            terms_at(<Units>pool, priority, item, where, key), verb, amount, patience
        )
    return (<Units>pool).trial.signal_for(progress)


cdef class Servers(Units):
    """What a declaration may ask of a Resource or a Pool."""

    def _dispatch_by(self, key):
        if self.is_awaited():
            raise SimulationError(f"{self.name}'s line cannot change order while in use")
        chooser_of(self).key = key

    def _allow_overtaking(self):
        chooser_of(self).overtakes = True

    def _allow_handover(self):
        chooser_of(self)
        roster_of(self)

    def _change_crew(self, capacity, bint preempt):
        """All who are on duty go off, and so many fresh ones come on."""
        self._allow_handover()
        self.change_capacity(capacity)
        roster_of(self).relieve()
        self.apply_limit(0 if preempt else INT64_MAX)


@cython.final
cdef class Resource(Servers):
    """One unit that one process holds at a time, such as a machine or a lock.

    Declare it as `name: sim.Resource`, or make it in `__init__` or in a process. It is a Pool of
    one, whose calls take no amount. A `with resource:` block acquires nothing, but releases on exit
    what was acquired inside it.

    - `name` is the name of its field.
    """

    def __cinit__(self, *, name=None):
        self.limit = self.nominal = self.maximum = 1
        self.is_single = True

    def acquire(self, *, timeout=None, priority=None, item=NO_ITEM):
        """Wait for the resource, and then hold it. Gives SUCCESS, or the signal that ended the
        wait.

        `timeout`, `priority` and `item` are as in `Pool.acquire`. It is an error to acquire a
        Resource that the caller holds already.

        In full, the call is `acquire(*, timeout=None, priority=None, item=...)`.
        """
        return ask(<PyObject*>self, ACQUIRE, 1, timeout, priority, item, None, None)

    def preempt(self, *, timeout=None, priority=None, item=NO_ITEM):
        """Take the resource from a holder of lower priority, or else wait as `acquire` does.

        The holder's timers are cancelled, and the call in which it waits gives PREEMPTED.

        In full, the call is `preempt(*, timeout=None, priority=None, item=...)`.
        """
        return ask(<PyObject*>self, PREEMPT, 1, timeout, priority, item, None, None)

    def release(self):
        """Give the resource back. Raises SimulationError unless the caller holds it."""
        self.give_back(1)

    def work(
        self, duration, amount=1, *, on_interrupt="resume", preempt=False, timeout=None,
        priority=None, item=NO_ITEM,
    ):
        """Acquire, hold for `duration` and release, as `Pool.work` does. Gives a signal.

        A caller that holds the resource already works on it, and still holds it afterwards.

        In full, the call is `work(duration, amount=1, *, on_interrupt="resume", preempt=False,
        timeout=None, priority=None, item=...)`.
        """
        cdef Terms terms = None
        if not is_plain(priority, item, None, None):
            terms = terms_at(self, priority, item, None, None)
        cdef int64_t units = count_of(amount)
        return start_work(self, duration, units, on_interrupt, preempt, timeout, terms, None)

    def hand_over(self, process):
        """Make `process` the holder in the caller's place. It is never free between the two.

        `process` must not have ended, and must not be waiting here.
        """
        self.pass_units(process, None)


@cython.final
cdef class Pool(Servers):
    """Units that processes hold in any amounts, such as staff, beds or berths.

    Declare it as `doctors: sim.Pool = 2`, or make it with `Pool(2)` in `__init__` or in a process.
    With no capacity it has no limit, and with 0 all requests wait. `maximum` is as in `capacity()`.
    Each unit is a number from 0, or one of the objects of `sim.units(objects)`.

    A `with pool:` block acquires nothing, but releases on exit what was acquired inside it. A
    process that ends gives back all that it holds.

    - `name` is the name of its field.

    ```python
    class Bank(sim.Model):
        tellers: sim.Pool = 2
        gave_up: sim.Counter

        @sim.process(copies=3)
        def customer(self):
            with self.tellers:
                if (yield self.tellers.acquire(timeout=5)) == sim.SUCCESS:
                    yield sim.hold(10)
                else:
                    self.gave_up.add()


    exp = Bank().experiment(duration=None)
    exp.run()
    assert exp["gave_up"][0] == 1
    ```
    """

    cdef dict description(self):
        cdef Roster roster = <Roster>self.register
        members = roster.members if roster is not None and roster.is_named else ()
        names = [name_of((<Unit>each).object) or str((<Unit>each).number) for each in members]
        return Servers.description(self) | {"units": tuple(names)}

    cdef bint is_out(self) noexcept:
        # Also if all the units on duty are down; or, with none on duty, all that there are.
        if self.faults or self.register is None or not (<Roster>self.register).is_named:
            return self.faults != 0
        cdef list members = (<Roster>self.register).members
        for unit in members:
            if not (<Unit>unit).faults and ((<Unit>unit).nominal or not self.nominal):
                return False
        return len(members) != 0

    def acquire(self, amount=1, *, timeout=None, priority=None, item=NO_ITEM, where=None, key=None):
        """Wait for `amount` more units, and then hold them.

        It gives SUCCESS, TIMEOUT after `timeout`, or any other signal that ended the wait. Unless
        it succeeds, it has taken nothing. Raises ValueError if `amount` is above a fixed capacity.

        - `priority` ranks this request, and what it comes to hold, in place of the process's own.
        - `item` is what the key of a line that dispatches is given.
        - Only units that pass `where(unit)` will do, and while too few are free it holds nobody up.
          Of those that will do, it gets those with the least `key(unit)`, and else the lowest
          numbers.

        In full, the call is `acquire(amount=1, *, timeout=None, priority=None, item=...,
        where=None, key=None)`.
        """
        cdef int64_t units = count_of(amount)
        return ask(<PyObject*>self, ACQUIRE, units, timeout, priority, item, where, key)

    def preempt(self, amount=1, *, timeout=None, priority=None, item=NO_ITEM, where=None, key=None):
        """As `acquire`, but take units from holders of lower priority if too few are free.

        It takes from the lowest priority first, and among equals from the latest to come, and then
        waits for any that it still lacks. A victim loses all that it holds here, its timers are
        cancelled, and the call in which it waits gives PREEMPTED.

        In full, the call is `preempt(amount=1, *, timeout=None, priority=None, item=...,
        where=None, key=None)`.
        """
        cdef int64_t units = count_of(amount)
        return ask(<PyObject*>self, PREEMPT, units, timeout, priority, item, where, key)

    def release(self, amount=1, *, unit=NO_ITEM):
        """Give back the `amount` of units that the caller acquired last, or else that one `unit`.

        It never waits. Raises SimulationError if the caller does not hold them.

        In full, the call is `release(amount=1, *, unit=...)`.
        """
        if unit is not NO_ITEM:
            single_out(self, amount, unit, None)
        self.give_back(count_of(amount))

    def work(
        self, duration, amount=1, *, on_interrupt="resume", preempt=False, timeout=None,
        priority=None, item=NO_ITEM, where=None, key=None, held=None,
    ):
        """Acquire `amount` units, hold them for `duration`, and release them. Gives a signal.

        - `duration` is a length of time, or a distribution or function that draws one.
        - `on_interrupt` says what to do if the units are lost to a preemption, a shift or a
          breakdown. With "resume" it waits for them again and works for the time that was left.
          With "restart" it does the whole duration again, which it draws anew if it can. With
          "abandon" it gives PREEMPTED. Any other signal ends the call, and the units are released.
        - With `preempt=True` it gets its units as `preempt` does.
        - `timeout` limits only the first wait in line. `priority`, `item`, `where` and `key` are as
          in `acquire`.
        - With `held=True` it works on all that the caller holds here, and the caller still holds
          that afterwards. This is the default in a pool of `sim.units(...)`, for a caller that
          holds `amount` and gives neither `where` nor `key`.

        In full, the call is `work(duration, amount=1, *, on_interrupt="resume", preempt=False,
        timeout=None, priority=None, item=..., where=None, key=None, held=None)`.
        """
        cdef Terms terms = None
        if not is_plain(priority, item, where, key):
            terms = terms_at(self, priority, item, where, key)
        cdef int64_t units = count_of(amount)
        return start_work(self, duration, units, on_interrupt, preempt, timeout, terms, held)

    def hand_over(self, process, amount=None, *, unit=NO_ITEM):
        """Give `process` all that the caller holds here, or `amount` of it, or that one `unit`.

        The units are never free between the two, and `process` is to release them.

        `process` must not have ended, and must not be waiting here.

        In full, the call is `hand_over(process, amount=None, *, unit=...)`.
        """
        if unit is not NO_ITEM:
            amount = single_out(self, 1 if amount is None else amount, unit, find_process(process))
        self.pass_units(process, amount)

    def unit(self, process=None):
        """Return the unit that `process`, by default the caller, was given last.

        That is its object, or its number. Raises SimulationError if the process holds none.
        """
        cdef list units = held_units(self, process)
        if not units:
            raise SimulationError(f"unit() is asked of a process that holds none of {self.name}")
        return (<Unit>units[len(units) - 1]).object

    def units(self, process=None):
        """A list of the units that `process`, by default the caller, holds. The latest is last."""
        return [(<Unit>each).object for each in held_units(self, process)]

    def members(self):
        """A list of a `sim.Unit` for each unit, by number, with its own statistics and state.

        Raises SimulationError if an ordinary Pool was used in the window before its units were
        first asked about. A pool of `sim.units(...)` has no such limit.
        """
        cdef Roster roster = roster_of(self)
        if roster.is_late:
            raise SimulationError(
                f"{self.name} was in use before its units were asked about, so their statistics "
                "are unknown. Declare it as in `= sim.units(3)`, or call members() at the start"
            )
        roster.extend()
        return list(roster.members)

    def member(self, unit):
        """Return the `sim.Unit` of one unit, which is given as `unit()` gives it.

        Raises ValueError if the pool has no such unit.
        """
        found = roster_of(self).find(self.members(), unit)
        if found is None:
            raise ValueError(f"{unit!r} is not a unit of {self.name}")
        return found

    def recheck(self):
        """Ask each waiting `where` function about every free unit again.

        Call this when its answers may have changed; a trial in which they are found to have
        changed without it fails.
        """
        self.trial.check_caller()
        for request in requests_in(&self.waiters):
            terms = (<Process>(<Request>request).place.owner).terms
            if terms is not None:
                terms.refused_at = 0
        self.serve()

    def set_capacity(self, capacity, preempt=False):
        """Change the capacity. After a fall, holders finish, unless `preempt` evicts them.

        Raises ValueError above the declared maximum, and SimulationError in a pool of
        `sim.units(...)`, where you set each member's capacity instead.
        """
        if self.register is not None and (<Roster>self.register).is_named:
            raise SimulationError(
                f"the capacity of {self.name} is the number of its units that are on duty. Change "
                "that of one unit, as in `pool.member(unit).set_capacity(0)`"
            )
        Servers.set_capacity(self, capacity, preempt)

    def _enlist(self, list objects not None):
        """Have a unit for each object, before anything else happens."""
        if self.holdings.size or self.register is not None:
            raise SimulationError(
                f"{self.name} gets its units when the model has been constructed, so ask about "
                "them in a process"
            )
        self._resize(len(objects), len(objects))
        cdef Roster roster = roster_for(self, objects)
        roster.is_told_apart = True
        self.update_log()
        chooser_of(self)


cdef inline object ask_plainly(PyObject* pool, int64_t amount, PyObject* timeout):
    progress = (<Units>pool).request(ACQUIRE, amount, as_timeout(<object>timeout))
    return (<Units>pool).trial.signal_for(progress)


cdef object quick_acquire(PyObject* pool, PyObject** given, Py_ssize_t count, PyObject* names):
    cdef PyObject* timeout = timeout_in(given, count, names)
    if unlikely(count > 1 or timeout == NULL):
        return any_acquire(pool, given, count, names)
    return ask_plainly(pool, count_of(<object>given[0]) if count else 1, timeout)


cdef object quick_acquire_one(PyObject* unit, PyObject** given, Py_ssize_t count, PyObject* names):
    cdef PyObject* timeout = timeout_in(given, count, names)
    if unlikely(count != 0 or timeout == NULL):
        return any_acquire_one(unit, given, count, names)
    return ask_plainly(unit, 1, timeout)


cdef object quick_release(PyObject* pool, PyObject** given, Py_ssize_t count, PyObject* names):
    if unlikely(count > 1 or names != NULL):
        return any_release(pool, given, count, names)
    (<Units>pool).give_back(count_of(<object>given[0]) if count else 1)


cdef object quick_work(PyObject* pool, PyObject** given, Py_ssize_t count, PyObject* names):
    if is_one_float(given, count, names) and likely(float_value(given[0]) >= 0):
        return start_plain_work(<Units>pool, float_value(given[0]))
    cdef PyObject* timeout = timeout_in(given, count, names)
    if unlikely(count != 1 or timeout == NULL):
        return (any_work_one if (<Units>pool).is_single else any_work)(pool, given, count, names)
    duration = <object>given[0]
    return start_work(<Units>pool, duration, 1, "resume", False, <object>timeout, None, None)


cdef Call any_acquire = add_shortcut(Pool.__dict__["acquire"], quick_acquire)
cdef Call any_acquire_one = add_shortcut(Resource.__dict__["acquire"], quick_acquire_one)
cdef Call any_release = add_shortcut(Pool.__dict__["release"], quick_release)
cdef Call any_work = add_shortcut(Pool.__dict__["work"], quick_work)
cdef Call any_work_one = add_shortcut(Resource.__dict__["work"], quick_work)


cdef int single_out(Pool pool, object amount, object unit, Process taker) except -1:
    # Makes it the caller's latest, if it is sure to go, and returns how many are to go.
    if amount != 1:
        raise TypeError("give either an amount or unit=, and not both")
    pool.trial.check_caller()
    cdef Roster roster = roster_of(pool)
    process = pool.trial.current
    cdef Entry* holding = NULL if process is None else pool.holding_of(<PyObject*>process)
    if taker is not None:
        if taker is process and roster.find(units_of(holding), unit) is not None:
            return 0
        pool.check_taker(taker)
    roster.put_last(holding, unit)
    return 1
