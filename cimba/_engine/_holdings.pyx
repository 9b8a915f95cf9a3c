"""Who holds how many units of a Resource or a Pool, who waits for them, and preemption."""

cimport cython
from cpython.ref cimport Py_XDECREF
from libc.math cimport fabs
from libc.stdint cimport INT64_MAX, UINT64_MAX, uint64_t

from cimba._engine._actions cimport LOG_PREEMPTED
from cimba._engine._arguments cimport as_amount
from cimba._engine._claims cimport Claimant
from cimba._core cimport (
    CALENDAR_TAG, DONE, ERRAND, LIVE, NEW, PREEMPT, PREEMPTED, RESUME, STOPPING, STORED, SUCCESS,
    WAITING, WAITS, Facility, is_handed_over, running,
)
from cimba._engine._equipment cimport Upkeep
from cimba._engine._handles cimport find_process
from cimba._heap cimport handle_of, heap_free, heap_move, heap_owners, priority_at, table_find
from cimba._engine._lines cimport NO_ITEM, head_of, line_free, request_at
from cimba._engine._unread cimport block_at, idle_block, lapsed_block
from cimba._engine._values cimport Value, reference, retain, small_int

from cimba._engine._errors import SimulationError


cdef uint64_t HAS_HELD = UINT64_MAX  # in place of a block's rank, once units have gone from it


@cython.no_gc
cdef class Use(Errand):
    @cython.final
    cdef bint is_over(self) noexcept:
        # Forty jobs of 0.2 end just after 8, and that sliver must not wait for the next shift.
        cdef double now = self.units.trial.now
        return self.ends_at - now <= min(1e-12 * fabs(now), 1e-6 * self.left)


cdef inline bint is_only_working(Process process, Units units) noexcept:
    # Whether all that it holds there is what its call of work() uses.
    if not isinstance(process.errand, Use):
        return False
    cdef Use work = <Use>process.errand
    return work.units is units and work.is_working and not work.held_before


cdef class Register:
    cdef int assign(self, Entry* holding, int64_t amount) except -1:
        raise NotImplementedError

    cdef int vacate(self, Entry* holding, int64_t amount, bint finishes, bint is_release) except -1:
        raise NotImplementedError

    cdef list detach(self, Entry* holding, int64_t amount):
        raise NotImplementedError

    cdef int pass_to(self, Entry* holding, list units) except -1:
        raise NotImplementedError

    cdef int settle(self) except -1:
        raise NotImplementedError

    cdef int64_t idle_and_down(self) noexcept:
        return 0


cdef class Rule(Callback):
    cdef int serve(self) except -1:
        raise NotImplementedError

    cdef Progress contend(self, Verb verb, int64_t amount, double timeout) except FAILED:
        raise NotImplementedError

    cdef bint admits(self, int64_t amount, Request claim) except -1:
        raise NotImplementedError

    cdef int check_terms(self, Terms terms) except -1:
        raise NotImplementedError

    cdef int audit(self, Request request) except -1:
        raise NotImplementedError

    cdef bint ranks_by_key(self) noexcept:
        return False


cdef int add_loss(Entry* notice, Units units) except -1:
    told = <object>notice.payload
    Py_XDECREF(notice.payload)
    notice.payload = keep((*told, units) if type(told) is tuple else (told, units))
    return 0


cdef class Units(Equipment):
    """What a Resource and a Pool have in common."""

    def __dealloc__(self):
        line_free(&self.waiters)
        line_free(&self.aside)
        heap_free(&self.holdings)

    cdef int open_log(self, Line* line) except -1:
        Equipment.open_log(self, &self.waiters)
        self.aside.log = keep(<object>self.waiters.log)
        return 0

    cdef dict description(self):
        return Equipment.description(self) | {"kind": "resource", "is_single": self.is_single}

    cdef tuple sought(self):
        return (self,)

    cdef double unused_area(self) noexcept:
        return self.gathered_area + self.gathered * (self.trial.measured() - self.gathered_at)

    cdef int rerank_holding(self, Entry* holding) except -1:
        if holding.node.kind == HOLDING:
            self.rank_holding(holding, (<Process>holding.node.owner).own_priority())
        return self.serve_if_awaited()

    @cython.final
    cdef int rank_holding(self, Entry* holding, Priority priority) except -1:
        own_fine(holding, priority.fine)
        return heap_move(&self.holdings, &holding.node, 0, Priority(~priority.whole, priority.fine))

    @cython.final
    cdef int restate(self) except -1:
        cdef Process process = self.trial.current
        cdef Entry* holding = self.holding_of(<PyObject*>process)
        if holding == NULL:
            return 0
        holding.node.kind = FIXED_HOLDING if process.has_own_standing() else HOLDING
        return self.rank_holding(holding, process.standing)

    cdef bint is_held(self) noexcept:
        return self.holdings.size != 0

    cdef bint is_missed(self) noexcept:
        return self.is_awaited() or Equipment.is_missed(self)

    cdef int64_t idle_and_down(self) noexcept:
        if self.register is None or self.nominal == INT64_MAX:
            return Equipment.idle_and_down(self)
        return self.register.idle_and_down()

    cdef int add_meter(self, Upkeep meter) except -1:
        self.is_watched = True
        return Equipment.add_meter(self, meter)

    cdef object amount_awaited(self, list requests):
        return sum([(<Request>each).amount for each in requests])

    cdef object item_of(self, Request request):
        cdef Terms terms = (<Process>request.place.owner).terms
        return None if terms is None or terms.item is NO_ITEM else terms.item

    cdef int audit(self, Request request) except -1:
        return 0 if self.rule is None else self.rule.audit(request)

    @cython.final
    cdef int note_gain(self, Entry* holding, int64_t amount) except -1:
        if self.register is not None:
            self.register.assign(holding, amount)
        return self.tell_meters(0, False)

    @cython.final
    cdef int reduce_holding(
        self, Entry* holding, int64_t amount, bint finishes, bint is_release
    ) except -1:
        if unlikely(self.register is not None):
            self.register.vacate(holding, amount, finishes, is_release)
        holding.value -= amount
        if holding.value == 0:
            self.unlink_holding(holding)
        else:
            self.lower_marks(holding.node.owner, holding.value)
        return self.tell_meters(amount if finishes else 0, is_release)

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
    cdef int64_t robbable(self, Priority priority, int64_t enough) except -1:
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
    cdef int64_t evict(self, Entry* holding, bint is_robbery) except -1:
        cdef Process victim = <Process>holding.node.owner
        cdef int64_t taken = holding.value
        self.trial.note(<PyObject*>victim, <PyObject*>self, LOG_PREEMPTED, taken)
        cdef Use work = None
        if unlikely(victim.errand is not None) and is_only_working(victim, self):
            work = <Use>victim.errand
        self.reduce_holding(holding, taken, work is not None and work.is_last_use(), False)
        if not is_handed_over(victim) and victim.life != NEW:
            self.trial.cancel_wait(victim, False)
        if unlikely(work is not None):  # the process itself need never hear of it
            # Under a rule some units may be free meanwhile, and it must be in line before they go.
            urgency = victim.priority if self.rule is None else INT64_MAX
            self.trial.schedule(&victim.wake, ERRAND, self.trial.now, urgency)
        else:
            self.trial.clear_timers(victim)
            # Shifts that end together are one event to a process that held from each.
            notice = table_find(&self.trial.table, victim.eviction) if victim.eviction else NULL
            if likely(is_robbery or notice == NULL):
                notice = self.trial.add_entry(RESUME, victim, self.trial.now, victim.own_priority())
                notice.value, victim.eviction = PREEMPTED, handle_of(notice, CALENDAR_TAG)
                notice.payload = keep(self)
            else:
                add_loss(notice, self)
        return taken

    @cython.final
    cdef int64_t rob(self, Priority priority, int64_t wanted) except -1:
        cdef int64_t taken = 0
        while taken < wanted and self.can_rob(priority):
            taken += self.evict(<Entry*>heap_top(&self.holdings), True)
        return taken

    @cython.final
    cdef bint gather(self, int64_t amount, bint robs, bint first) except -1:
        # Takes what the current process may have now. Returns whether that completes its request;
        # if not, the units go to the line's head.
        cdef int64_t supply = self.reach(first)
        if unlikely(amount > self.limit):
            return False
        cdef int64_t robbed = self.rob(self.trial.current.standing, amount - supply) if robs else 0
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
        if unlikely(self.trial.current.has_own_standing()):
            self.restate()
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
        if unlikely(self.rule is not None):
            return self.rule.serve()
        cdef Node* place = heap_top(&self.waiters.waiting)
        cdef PyObject* request = request_at(place)
        cdef int64_t amount = (<Request>request).amount
        cdef bint gathers = amount <= self.limit and (<Request>request).item is None
        cdef int64_t kept = self.gathered
        if unlikely(kept and not (gathers and kept <= amount and self.record.level <= self.limit)):
            self.trim_gathered(amount if gathers else 0)
        cdef bint may_go = gathers and (
            self.room()
            or self.gathered == amount
            or (<Request>request).flag and self.can_rob(priority_at(place))
        )
        self.call_next(&self.waiters, place.owner if may_go else NULL)
        if unlikely((<Request>request).item is not None):
            (<Claimant>(<Request>request).item).serve_claim(self, <Request>request)
        return 0

    @cython.final
    cdef int check_unusual_request(self, int64_t amount) except -1:
        if self.trial.current is None:
            raise SimulationError(f"only a process can hold {self.name}: not a callback")
        if amount > self.nominal and self.maximum and (self.nominal or amount > self.maximum):
            self.check_size(amount)  # but a sweep may begin at 0
        if self.is_single and self.holding_of(<PyObject*>self.trial.current):
            raise SimulationError(f"process {self.trial.current.name} already holds {self.name}")
        return 0

    @cython.final
    cdef Progress request(self, Verb verb, int64_t amount, double timeout) except FAILED:
        self.check_request(amount)
        if unlikely(amount == 0):
            return DONE
        if self.is_awaited() or amount > self.limit - self.record.level or self.rule is not None:
            return self.contend(verb, amount, timeout)
        self.add_holding(<PyObject*>self.trial.current, amount)
        self.record.change_by(amount)
        return self.serve_at_once(&self.waiters)

    @cython.final
    cdef Progress request_on(
        self, Terms terms, Verb verb, int64_t amount, double timeout
    ) except FAILED:
        self.check_request(amount)
        if amount == 0:
            return DONE
        cdef Process process = self.trial.current
        process.set_terms(terms)
        try:
            return self.contend(verb, amount, timeout)
        finally:
            if process.request is None or process.request.line == NULL:
                process.set_terms(None)

    @cython.final
    cdef Progress contend(self, Verb verb, int64_t amount, double timeout) except FAILED:
        if unlikely(verb == PREEMPT and self.trial.current.holdings != NULL):
            self.restate()  # or it might rob itself
        if unlikely(self.rule is not None):
            return self.rule.contend(verb, amount, timeout)
        cdef bint first = self.outranks(&self.waiters), robs = verb == PREEMPT
        cdef int64_t lacking = amount - self.reach(first)
        if lacking > 0 and unlikely(timeout == 0):
            may_rob = robs and amount <= self.limit
            if not may_rob or self.robbable(self.trial.current.standing, lacking) < lacking:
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
        self.trial.current.request.flag = robs and not self.is_single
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
        self.lost_waiter |= frees_a_holder(request, expired)
        if was_head and self.gathered:
            self.trim_gathered(0)
        return self.serve()

    cdef int apply_limit(self, int64_t evict_above) except -1:
        self.limit = 0 if self.faults else self.nominal
        self.peak = max(self.peak, self.nominal)
        if self.register is not None:
            self.register.settle()
        self.serve()  # which frees what was gathered and no longer fits
        while self.holdings.size and self.record.level > evict_above:
            self.change_use(-self.evict(<Entry*>heap_top(&self.holdings), False))
        if self.lost is not None or self.idle_and_down() or self.faults:
            self.note_idle()
        return self.serve()

    @cython.final
    cdef int give_back(self, int64_t amount) except -1:
        self.trial.check_caller()
        cdef Entry* holding = NULL
        if likely(self.trial.current is not None):
            holding = self.holding_of(<PyObject*>self.trial.current)
        if likely(holding != NULL and amount == holding.value):
            return self.release_all(holding)
        return self.give_back_part(holding, amount)

    @cython.final
    cdef int give_back_part(self, Entry* holding, int64_t amount) except -1:
        cdef int64_t held = 0 if holding == NULL else holding.value
        if unlikely(amount > held):
            process = self.trial.current
            who = "a callback" if process is None else f"process {process.name}"
            raise SimulationError(f"{who} releases {amount} of {self.name}, but holds {held}")
        if amount == 0:
            return 0
        self.note(LOG_RELEASE, amount)
        self.record.change_by(-amount)
        self.reduce_holding(holding, amount, True, True)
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
        self.trial.check_readable()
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

    @cython.final
    cdef int pass_units(self, object process, object amount) except -1:
        # All that the caller holds, if `amount` is None.
        self.trial.check_caller()
        cdef Process giver = self.trial.current, taker = find_process(process)
        cdef Entry* holding = NULL if giver is None else self.holding_of(<PyObject*>giver)
        cdef int64_t held = 0 if holding == NULL else holding.value
        cdef int64_t count = max(1, held) if amount is None else as_amount(amount, "amount")
        if count > held:
            who = "a callback" if giver is None else f"process {giver.name}"
            raise SimulationError(f"{who} hands over {count} of {self.name}, but holds {held}")
        if count == 0 or taker is giver:
            return 0
        self.check_taker(taker)
        self.note(LOG_RELEASE, count)
        units = None if self.register is None else self.register.detach(holding, count)
        self.trial.note(<PyObject*>taker, <PyObject*>self, LOG_ACQUIRE, count)
        cdef Entry* gained = self.enter_holding(<PyObject*>taker, count)
        if units is not None:
            self.register.pass_to(gained, units)
        holding.value -= count
        self.lower_marks(<PyObject*>giver, holding.value)
        if holding.value == 0:
            self.unlink_holding(holding)
        return self.serve_if_awaited()

    @cython.final
    cdef int check_taker(self, Process taker) except -1:
        cdef Facility awaited = None if taker.request is None else taker.request.facility
        if taker.life > LIVE:
            problem = "has ended"
        elif awaited is not None and self in awaited.sought():
            problem = "waits in its line"
        elif isinstance(taker.errand, Use) and (<Use>taker.errand).units is self:
            problem = "is in work() there"
        elif self.is_single and self.holding_of(<PyObject*>taker) != NULL:
            problem = "holds it already"
        else:
            return 0
        raise SimulationError(f"{self.name} cannot be handed to a process that {problem}")

    def available(self):
        return self.room()

    def in_use(self):
        return self.record.level

    def mean_in_use(self):
        return self.record.average()
