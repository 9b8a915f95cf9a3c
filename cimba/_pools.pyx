"""Resource and Pool: who holds how many units, who waits, and preemption."""

cimport cython
from cpython.ref cimport Py_XDECREF
from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport INT64_MAX, UINT64_MAX

from cimba._arguments cimport as_amount, as_span, as_timeout
from cimba._core cimport (
    ACQUIRE, CALENDAR_TAG, DONE, ERRAND, PREEMPT, PREEMPTED, RESUME, SUCCESS, WAITING, WAITS,
    STOPPING, WORK, Facility, Trial, is_handed_over, running,
)
from cimba._handles cimport find_process
from cimba._heap cimport Node, handle_of, heap_free, heap_move, heap_owners, table_find
from cimba._lines cimport LineLog, count_from, head_of, line_free, request_at
from cimba._unread cimport block_at, idle_block, lapsed_block
from cimba._values cimport Value, reference, retain, small_int

from cimba import _mistakes
from cimba._errors import SimulationError


cdef uint64_t HAS_HELD = UINT64_MAX  # in place of a block's rank, once units have gone from it


cdef inline bint is_only_working(Process process, Units units) noexcept:
    # Whether all that it holds there is what its call of work() took.
    if type(process.errand) is not Work:
        return False
    cdef Work work = <Work>process.errand
    return work.units is units and work.is_working and not work.held_before


cdef class Claimant(Host):
    cdef int serve_claim(self, Units units, Request claim) except -1:
        return 0


cdef int add_loss(Entry* notice, Units units) except -1:
    told = <object>notice.payload
    Py_XDECREF(notice.payload)
    notice.payload = keep((*told, units) if type(told) is tuple else (told, units))
    return 0


cdef class Units(Entity):
    """What a Resource and a Pool have in common."""

    def __dealloc__(self):
        line_free(&self.waiters)
        line_free(&self.aside)
        heap_free(&self.holdings)

    cdef int open_log(self, Line* line) except -1:
        Entity.open_log(self, &self.waiters)
        self.aside.log = keep(<object>self.waiters.log)
        return 0

    cdef tuple sought(self):
        return (self,)

    cdef double unused_area(self) noexcept:
        return self.gathered_area + self.gathered * (self.trial.measured() - self.gathered_at)

    cdef int rerank_holding(self, Entry* holding) except -1:
        heap_move(&self.holdings, &holding.node, 0, ~(<Process>holding.node.owner).priority)
        return self.serve_if_awaited()

    cdef int drop_holding(self, Entry* holding) except -1:
        return self.release_all(holding)

    @cython.final
    cdef int lower_marks(self, PyObject* process, int64_t held) noexcept:
        cdef Entry* mark = (<Process>process).marks
        while mark != NULL:
            if mark.payload == <PyObject*>self:
                mark.value, mark.node.rank = min(mark.value, held), HAS_HELD
            mark = mark.next
        return 0

    @cython.final
    cdef int64_t robbable(self, int64_t priority, int64_t enough) except -1:
        # Counts no further than `enough`, by lifting holders off the heap and putting them back.
        cdef list lifted = []
        cdef int64_t total = 0
        cdef Node* node
        while total < enough and self.can_rob(priority):
            node = heap_top(&self.holdings)
            lifted.append(<size_t>node)
            total += (<Entry*>node).value
            heap_remove(&self.holdings, node)
        for address in reversed(lifted):
            heap_insert(&self.holdings, <Node*><size_t>address)
        return total

    @cython.final
    cdef int64_t evict_first(self, bint is_robbery) except -1:
        # Returns the units taken, which still count as in use.
        cdef Entry* holding = <Entry*>heap_top(&self.holdings)
        cdef Process victim = <Process>holding.node.owner
        cdef int64_t taken = holding.value
        self.trial.note(<PyObject*>victim, <PyObject*>self.name, "preempted", taken)
        self.remove_holding(holding)
        if not is_handed_over(victim):
            self.trial.cancel_wait(victim, False)
        if is_only_working(victim, self):  # the process itself need never hear of it
            self.trial.schedule(&victim.wake, ERRAND, self.trial.now, victim.priority)
        else:
            self.trial.clear_timers(victim)
            # Shifts that end together are one event to a process that held from each.
            notice = table_find(&self.trial.table, victim.eviction) if victim.eviction else NULL
            if is_robbery or notice == NULL:
                notice = self.trial.add_entry(RESUME, victim, self.trial.now, victim.priority)
                notice.value, victim.eviction = PREEMPTED, handle_of(notice, CALENDAR_TAG)
                notice.payload = keep(self)
            else:
                add_loss(notice, self)
        return taken

    @cython.final
    cdef int64_t rob(self, int64_t priority, int64_t wanted) except -1:
        cdef int64_t taken = 0
        while taken < wanted and self.can_rob(priority):
            taken += self.evict_first(True)
        return taken

    @cython.final
    cdef bint gather(self, int64_t amount, bint robs, bint first) except -1:
        # Takes what the current process may have now. Returns whether that completes its request;
        # if not, the units go to the line's head.
        cdef int64_t supply = self.reach(first)
        if amount > self.limit:
            return False
        cdef int64_t robbed = self.rob(self.trial.current.priority, amount - supply) if robs else 0
        cdef int64_t gain, inherited
        if supply + robbed < amount:
            gain = max(0, supply + robbed) - (self.gathered if first else 0)
            self.set_gathered(self.gathered + gain)
            self.change_use(gain - robbed)
            return False
        inherited = min(self.gathered, amount) if first else 0
        self.set_gathered(self.gathered - inherited)
        self.add_holding(<PyObject*>self.trial.current, amount)
        self.change_use(amount - inherited - robbed)
        return True

    cdef int serve(self) except -1:
        return self.serve_if_awaited()

    @cython.final
    cdef int serve_parties(self) except -1:
        for party in self.parties.values():  # none joins or leaves meanwhile
            (<Facility>party).serve()
        return 0

    @cython.final
    cdef int trim_gathered(self, int64_t most) except -1:
        cdef int64_t kept = min(self.gathered, most, max(0, self.reach(True)))
        self.change_use(kept - self.gathered)
        self.set_gathered(kept)
        return 0

    @cython.final
    cdef int serve_head(self) except -1:
        if unlikely(self.parties is not None):
            self.serve_parties()
            if self.waiters.waiting.size == 0:
                return 0
        cdef Node* place = heap_top(&self.waiters.waiting)
        cdef PyObject* request = request_at(place)
        cdef int64_t amount = (<Request>request).amount
        cdef bint gathers = amount <= self.limit and (<Request>request).item is None
        cdef int64_t kept = self.gathered
        if kept and not (gathers and kept <= amount and self.record.level <= self.limit):
            self.trim_gathered(amount if gathers else 0)
        cdef bint may_go = gathers and (
            self.room()
            or self.gathered == amount
            or (<Request>request).flag and self.can_rob(place.priority)
        )
        self.call_next(&self.waiters, place.owner if may_go else NULL)
        if (<Request>request).item is not None:
            (<Claimant>(<Request>request).item).serve_claim(self, <Request>request)
        return 0

    @cython.final
    cdef int check_unusual_request(self, int64_t amount) except -1:
        if self.trial.current is None:
            raise SimulationError(f"only a process can hold {self.name}: not a callback")
        if amount > self.nominal and self.maximum:
            # Once its capacity has varied, it may come to have enough. A sweep may begin at 0.
            varies = self.record.excess is not None or self.maximum != INT64_MAX
            if amount > self.maximum or (self.nominal and not varies):
                what, bound = ("maximum", self.maximum) if varies else ("capacity", self.nominal)
                raise ValueError(f"{self.name} has a {what} of {bound}, so {amount} is too many")
        if type(self) is Resource and self.holding_of(<PyObject*>self.trial.current):
            raise SimulationError(f"process {self.trial.current.name} already holds {self.name}")
        return 0

    @cython.final
    cdef Progress request(self, Verb verb, int64_t amount, double timeout) except FAILED:
        self.check_request(amount)
        if unlikely(amount == 0):
            return DONE
        if self.is_awaited() or amount > self.limit - self.record.level:
            return self.contend(verb, amount, timeout)
        self.add_holding(<PyObject*>self.trial.current, amount)
        self.record.change_by(amount)
        return self.serve_at_once(&self.waiters)

    @cython.final
    cdef Progress contend(self, Verb verb, int64_t amount, double timeout) except FAILED:
        cdef bint first = self.outranks(&self.waiters), robs = verb == PREEMPT
        cdef int64_t lacking = amount - self.reach(first)
        if lacking > 0 and unlikely(timeout == 0):
            may_rob = robs and amount <= self.limit
            if not may_rob or self.robbable(self.trial.current.priority, lacking) < lacking:
                return self.refuse_at_once(&self.waiters)
        if (first or robs) and self.gather(amount, robs, first):
            self.serve_if_awaited()
            return self.serve_at_once(&self.waiters)
        if likely(self.trial.is_clear):  # `try` would cost a sixth of this call
            self.enqueue(&self.waiters, verb, timeout)
        else:
            try:
                self.enqueue(&self.waiters, verb, timeout)
            except SimulationError:  # it may not wait, so what it gathered has no owner
                self.withdraw(None, first, True)
                raise
        self.trial.current.request.amount = amount
        self.trial.current.request.flag = robs and type(self) is Pool
        if first or robs:  # else nothing has changed at the head
            self.serve_head()
        return WAITS

    cdef Value take_turn(self) except 0:
        cdef PyObject* request = <PyObject*>self.trial.current.request
        if not self.gather((<Request>request).amount, (<Request>request).flag, True):
            self.serve_if_awaited()
            return retain(reference(<PyObject*>WAITING))
        self.leave(request, True)
        self.serve_if_awaited()
        return small_int(SUCCESS)

    cdef int withdraw(self, Request request, bint was_head, bint expired) except -1:
        self.frees_holders |= frees_a_holder(request, expired)
        if was_head and self.gathered:
            self.trim_gathered(0)
        return self.serve()

    cdef int apply_limit(self, int64_t evict_above) except -1:
        self.limit = 0 if self.faults else self.nominal
        self.peak = max(self.peak, self.nominal)
        self.serve()  # which frees what was gathered and no longer fits
        while self.holdings.size and self.record.level > evict_above:
            self.change_use(-self.evict_first(False))
        if self.lost is not None:
            self.note_idle()
        return self.serve()

    cdef int note_idle(self) except -1:
        # A unit that is finishing its job is not yet lost, so busy time never exceeds time up.
        weight = 1 if self.nominal == INT64_MAX else self.nominal
        self.lost.change_to(max(0, weight - self.record.level) if self.faults else 0)
        if self.on_vacated is not None and self.holdings.size == 0:
            callback, self.on_vacated = self.on_vacated, None
            callback()
        return 0

    cdef int add_faults(self, int change, bint evicts) except -1:
        self.trial.check_caller()
        cdef bint was_down = self.faults != 0
        if self.lost is None:
            self.lost = self.record.sibling("down", 0)
        self.faults += change
        if was_down != (self.faults != 0):
            self.note("fail" if self.faults else "repair", NAN)
        return self.apply_limit(0 if evicts else INT64_MAX)

    @cython.final
    cdef int give_back(self, int64_t amount) except -1:
        self.trial.check_caller()
        cdef Entry* holding = NULL
        if likely(self.trial.current is not None):
            holding = self.holding_of(<PyObject*>self.trial.current)
        if holding != NULL and amount == holding.value:
            return self.release_all(holding)
        return self.give_back_part(holding, amount)

    @cython.final
    cdef int give_back_part(self, Entry* holding, int64_t amount) except -1:
        cdef int64_t held = 0 if holding == NULL else holding.value
        if amount > held:
            process = self.trial.current
            who = "a callback" if process is None else f"process {process.name}"
            raise SimulationError(f"{who} releases {amount} of {self.name}, but holds {held}")
        if amount == 0:
            return 0
        holding.value -= amount
        self.note("release", amount)
        self.lower_marks(holding.node.owner, holding.value)
        self.record.change_by(-amount)
        if unlikely(self.faults):
            self.note_idle()
        return self.serve_if_awaited()

    @cython.final
    cdef int64_t held_by(self, PyObject* process) noexcept:
        cdef Entry* holding = self.holding_of(process)
        cdef int64_t held = 0 if holding == NULL else holding.value
        return held + self.gathered if self.gathered and head_of(&self.waiters) == process else held

    def held(self, process=None):
        """How many units `process` holds; by default, the caller."""
        self.trial.check_running()
        holder = self.trial.current if process is None else find_process(process)
        return 0 if holder is None else self.tell_held(<PyObject*>holder)

    def holders(self):
        """How many units each holder has, by handle, the first to be evicted first."""
        self.trial.check_running()
        holders = heap_owners(&self.holdings)
        return {each: self.holding_of(<PyObject*>each).value for each in holders}

    @property
    def line(self):
        return self.view(&self.waiters, &self.aside)

    def __enter__(self):
        self.open_block()
        return self

    def __exit__(self, kind, error, traceback):
        """Release whatever the process took here inside the block, and still holds."""
        self.close_block(error is not None, None, 0)

    @cython.final
    cdef int open_block(self) except -1:
        self.trial.check_caller()
        if self.trial.current is None:
            self.check_unusual_request(0)
        cdef Entry* mark = table_claim(&self.trial.table, STORED, None)
        mark.payload, mark.value = keep(self), self.held_by(<PyObject*>self.trial.current)
        mark.node.rank = self.trial.next_rank  # which any wait advances
        chain_add(&self.trial.current.marks, mark)
        return 0

    @cython.final
    cdef int close_block(self, bint by_error, object code, int line) except -1:
        cdef Process process = self.trial.current if self.trial is running else None
        cdef Entry* mark = NULL if process is None else process.marks
        while mark != NULL and mark.payload != <PyObject*>self:
            mark = mark.next
        if mark == NULL:
            return 0
        taken = self.held_by(<PyObject*>process) - mark.value
        cdef bint is_idle = taken == 0 and mark.node.rank < self.trial.next_rank
        chain_remove(&process.marks, mark)
        table_release(&self.trial.table, mark)
        if by_error and process.verb:  # a forgotten `yield` is being reported
            return 0
        self.give_back(taken)
        if unlikely(process.lapses is not None) and self in process.lapses:
            if not by_error or process.life == STOPPING and self.trial.fault is None:
                now, body = self.trial.now, process.body if by_error else None
                fault = lapsed_block(self, process.name, process.lapses, now, body, code, line)
                self.trial.abort(fault)
        # A process may stay in its block until it is stopped.
        if is_idle and (not by_error or process.life == STOPPING):
            self.check_idle_block(code, line)
        return 0

    @cython.final
    cdef int check_idle_block(self, object code, int line) except -1:
        found = block_at(code, line) if self.trial.fault is None else None
        if found is not None and found[1] is not None:
            self.trial.abort(idle_block(found, self, self.trial.current.body, code))
        return 0

    def set_capacity(self, capacity, preempt=False):
        """Change the capacity. After a fall, holders finish, unless `preempt` evicts them."""
        self.peak = max(self.peak, self.nominal)
        self.change_capacity(capacity)
        self.apply_limit(self.nominal if preempt else INT64_MAX)

    def fail(self, interrupt=True):
        """Break down until `repair()`. The holders are preempted, or else left to finish.

        Failures may overlap, and it is up again when each has had its `repair()`.
        """
        self.add_faults(1, interrupt)

    def repair(self):
        """End one call of `fail()`. With none outstanding, it does nothing."""
        self.add_faults(-(self.faults > self.clock_is_down), False)

    def _break_down(self, bint down, bint interrupt):
        change, self.clock_is_down = down - self.clock_is_down, down
        self.add_faults(change, down and interrupt)

    def _when_vacated(self, callback):
        """It is down. If it has holders, return True, and call this when the last has left."""
        self.on_vacated = callback if self.holdings.size else None
        return self.holdings.size != 0

    def _expect(self, int64_t peak, bint evictions):
        """Its timetable or failure clock will bring these."""
        self.peak = max(self.peak, peak)
        self.frees_holders |= evictions

    def is_down(self):
        return self.faults != 0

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

    def work(self, duration, amount=1, *, on_interrupt="resume", preempt=False, timeout=None):
        """Acquire, hold for `duration` and release. Gives a signal.

        If the units are lost to a preemption or a breakdown, `on_interrupt` says whether to
        "resume", "restart" or "abandon". `timeout` limits the first wait in line.
        """
        return start_work(self, duration, amount, on_interrupt, preempt, timeout)

    def available(self):
        return self.room()

    def in_use(self):
        return self.record.level

    def mean_in_use(self):
        return self.record.average()


cdef object start_work(Units units, duration, amount, on_interrupt, preempt, timeout):
    if on_interrupt not in ("resume", "restart", "abandon"):
        raise ValueError(f"on_interrupt must be resume, restart or abandon, not {on_interrupt!r}")
    cdef Work work = Work.__new__(Work)
    work.units, work.duration, work.on_interrupt = units, duration, str(on_interrupt)
    work.left = NAN if callable(duration) else as_span(duration, "duration")
    work.since = NAN
    work.amount, work.verb = as_amount(amount, "amount"), PREEMPT if preempt else ACQUIRE
    cdef double patience = as_timeout(timeout)
    units.check_request(work.amount)
    cdef Trial trial = units.trial
    work.held_before, work.rank = units.held_by(<PyObject*>trial.current), trial.next_rank
    trial.next_rank += 1
    work.waited = 0 if trial.is_open else NAN
    result = work.ask(patience)
    if result is WAITING:
        trial.current.errand = work
    return result


cdef double drawn_span(object draw, object body) except -1:
    try:
        return as_span(draw(), "duration")
    except Exception as error:  # after a wait, the body is not in the traceback
        error.add_note(f"in the duration of work():\n{_mistakes.cite(*_mistakes.position(body))}")
        raise


@cython.final
cdef class Work(Errand):
    cdef object ask(self, double timeout):
        cdef Progress progress = self.units.request(self.verb, self.amount, timeout)
        if progress != WAITS:
            return self.advance(self.units.trial.signal_for(progress))
        self.take_place()
        return WAITING

    cdef object ask_again(self):
        cdef Line* line = &self.units.waiters
        cdef Py_ssize_t passed = line.passed
        cdef Progress progress = self.units.request(self.verb, self.amount, INFINITY)
        line.passed = passed
        if progress != WAITS:
            return self.advance(self.units.trial.signal_for(progress))
        if self.waited == self.waited and self.has_queued:
            (<LineLog>line.log).waits.retract(self.waited)
        elif self.waited == self.waited:
            line.passed -= 1
        self.take_place()
        return WAITING

    cdef int take_place(self) except -1:
        cdef Request request = self.units.trial.current.request
        self.since, self.has_queued = self.units.trial.now - self.waited, True
        if request.line == NULL:
            return 0
        if request.since != self.since:
            count_from(request, self.since)
        if not request.line.lifo and request.place.rank > self.rank + 1:
            heap_remove(&request.line.waiting, &request.place)
            request.place.rank = self.rank
            heap_insert(&request.line.waiting, &request.place)
            self.units.serve()
        return 0

    cdef double rounding(self) noexcept:
        # Forty jobs of 0.2 end just after 8, and that sliver must not wait for the next shift.
        return min(1e-12 * fabs(self.units.trial.now), 1e-6 * self.left)

    cdef object advance(self, object signal):
        if self.units is None:
            return signal
        cdef Trial trial = self.units.trial
        if not self.is_working:
            if signal != SUCCESS:
                return signal
            if self.since == self.since:
                self.waited, self.since = trial.now - self.since, NAN
            if self.left != self.left:
                self.left = drawn_span(self.duration, trial.current.body)
                trial.check_caller()  # the function may have begun a wait
            trial.check_delay(self.left)
            self.is_working, self.ends_at = True, trial.now + self.left
            trial.begin_wait(WORK)
            trial.schedule(&trial.current.wake, ERRAND, self.ends_at, trial.current.priority)
            return WAITING
        self.is_working = False
        if self.units.held_by(<PyObject*>trial.current) or self.amount == 0:
            self.units.give_back(self.amount)
            return signal
        # The units are gone, and SUCCESS is evict_first() waking it to decide what comes next.
        if signal != SUCCESS or self.ends_at - trial.now <= self.rounding():
            return signal
        if self.on_interrupt == "abandon":
            place = trial.discarded_at()
            if place is not None:
                lapse = place, <int>PREEMPTED, True
                trial.abort(_mistakes.unread_signal(trial.current.name, self.units.name, *lapse))
            trial.clear_timers(trial.current)
            return PREEMPTED
        if self.on_interrupt == "resume":
            self.left = self.ends_at - trial.now
        elif callable(self.duration):
            self.left = NAN
        return self.ask_again()


@cython.final
cdef class Resource(Units):
    """One unit, which one process holds at a time."""

    def __cinit__(self, *, name=None):
        self.limit = self.nominal = self.maximum = 1

    def acquire(self, *, timeout=None):
        """Wait for the resource. Gives a signal."""
        return self.trial.signal_for(self.request(ACQUIRE, 1, as_timeout(timeout)))

    def preempt(self, *, timeout=None):
        """Take the resource from a holder of lower priority, or else wait as `acquire` does."""
        return self.trial.signal_for(self.request(PREEMPT, 1, as_timeout(timeout)))

    def release(self):
        self.give_back(1)


@cython.final
cdef class Pool(Units):
    """Interchangeable units, which processes hold in any amounts. With none, requests wait."""

    def acquire(self, amount=1, *, timeout=None):
        """Wait for `amount` more units. Gives a signal."""
        cdef int64_t units = as_amount(amount, "amount")
        return self.trial.signal_for(self.request(ACQUIRE, units, as_timeout(timeout)))

    def preempt(self, amount=1, *, timeout=None):
        """Take free units, then all those of lower-priority holders, then wait for the rest."""
        cdef int64_t units = as_amount(amount, "amount")
        return self.trial.signal_for(self.request(PREEMPT, units, as_timeout(timeout)))

    def release(self, amount=1):
        self.give_back(as_amount(amount, "amount"))
