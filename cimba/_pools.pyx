"""Resource and Pool: who holds how many units, who waits, and preemption."""

cimport cython

from cimba._arguments cimport as_amount, as_timeout
from cimba._core cimport (
    ACQUIRE, PREEMPT, PREEMPTED, RESUME, STORED, SUCCEEDED, TIMEOUT, WAITING, Request, head_of,
)
from cimba._heap cimport (
    Node, chain_add, chain_remove, heap_free, heap_insert, heap_move, heap_remove,
    heap_top, keep, table_claim, table_release,
)

from cimba._errors import SimulationError


cdef inline int change_use(Units units, int64_t change) except -1:
    return units.record.set_level(units.record.level + change) if change else 0


cdef class Units(Entity):
    """What a Resource and a Pool have in common."""

    def __dealloc__(self):
        heap_free(&self.line.waiting)
        heap_free(&self.holders)

    cdef Entry* holding_of(self, Process process) noexcept:
        cdef Entry* holding = process.holdings
        if self.holders.size <= 1:  # spares a process that holds many resources the search
            holding = <Entry*>heap_top(&self.holders)
            return holding if holding != NULL and holding.node.owner == <PyObject*>process else NULL
        while holding != NULL and holding.payload != <PyObject*>self:
            holding = holding.next
        return holding

    cdef int add_holding(self, Process process, int64_t amount) except -1:
        cdef Entry* holding = self.holding_of(process)
        if holding != NULL:
            holding.value += amount
            return 0
        holding = table_claim(&self.trial.table, STORED, process)
        holding.payload = keep(self)
        holding.value = amount
        holding.node.time = 0
        holding.node.priority = ~process.priority  # the lowest priority first,
        holding.node.rank = ~self.trial.next_rank  # and the most recent among equals
        self.trial.next_rank += 1
        chain_add(&process.holdings, holding)
        return heap_insert(&self.holders, &holding.node)

    cdef void remove_holding(self, Entry* holding) noexcept:
        heap_remove(&self.holders, &holding.node)
        chain_remove(&(<Process>holding.node.owner).holdings, holding)
        table_release(&self.trial.table, holding)

    cdef int rerank_holding(self, Entry* holding) except -1:
        heap_move(&self.holders, &holding.node, 0, ~(<Process>holding.node.owner).priority)
        return self.serve()

    cdef int drop_holding(self, Entry* holding) except -1:
        change_use(self, -holding.value)
        self.remove_holding(holding)
        return self.serve()

    cdef bint can_rob(self, int64_t priority) noexcept:
        return self.holders.size and ~heap_top(&self.holders).priority < priority

    cdef int64_t robbable(self, int64_t priority, int64_t enough) except -1:
        # Counts no further than `enough`, by lifting holders off the heap and putting them back.
        cdef list lifted = []
        cdef int64_t total = 0
        cdef Node* node
        while total < enough and self.can_rob(priority):
            node = heap_top(&self.holders)
            lifted.append(<size_t>node)
            total += (<Entry*>node).value
            heap_remove(&self.holders, node)
        for address in reversed(lifted):
            heap_insert(&self.holders, <Node*><size_t>address)
        return total

    cdef int64_t rob(self, int64_t priority, int64_t wanted) except -1:
        # Returns the units taken, which still count as in use.
        cdef int64_t taken = 0
        cdef Entry* holding
        cdef Process victim
        while taken < wanted and self.can_rob(priority):
            holding = <Entry*>heap_top(&self.holders)
            victim = <Process>holding.node.owner
            taken += holding.value
            self.remove_holding(holding)
            self.trial.cancel_wait(victim, False)
            self.trial.clear_timers(victim)
            self.trial.notify(victim, RESUME, PREEMPTED, victim.priority)
        return taken

    cdef bint gather(self, Process process, int64_t amount, bint robs, bint first) except -1:
        # Takes what `process` may have now: free units only if it is `first` in rank.
        # Returns whether that completes its request; if not, the units go to the line's head.
        cdef int64_t reachable = self.gathered + self.free_units() if first else 0
        cdef int64_t robbed = self.rob(process.priority, amount - reachable) if robs else 0
        cdef int64_t fresh, inherited
        if reachable + robbed < amount:
            fresh = self.free_units() if first else 0
            self.gathered += fresh + robbed
            change_use(self, fresh)
            return False
        inherited = min(self.gathered, amount) if first else 0
        self.gathered -= inherited
        self.add_holding(process, amount)
        change_use(self, amount - inherited - robbed)
        return True

    cdef int serve(self) except -1:
        cdef PyObject* head = head_of(&self.line)
        if head == NULL:
            return 0
        cdef Request request = (<Process>head).request
        if self.gathered > request.amount:
            change_use(self, request.amount - self.gathered)
            self.gathered = request.amount
        if not (
            self.free_units()
            or self.gathered == request.amount
            or request.flag and self.can_rob(request.place.priority)
        ):
            head = NULL
        return self.trial.call_next(&self.line, head)

    cdef object request(self, Verb verb, int64_t amount, double timeout):
        self.trial.check_caller()
        cdef Process process = self.trial.current
        if process is None:
            raise SimulationError(f"only a process can hold {self.name}: not a callback")
        if amount > self.limit:
            raise ValueError(f"{self.name} has a capacity of {self.limit}, so {amount} is too many")
        if type(self) is Resource and self.holding_of(process) != NULL:
            raise SimulationError(f"process {process.name} already holds {self.name}")
        if amount == 0:
            return self.trial.done(SUCCEEDED)
        cdef bint first = self.trial.outranks(&self.line), robs = verb == PREEMPT
        cdef int64_t reachable = self.gathered + self.free_units() if first else 0
        if reachable < amount and timeout == 0:
            if not robs or self.robbable(process.priority, amount - reachable) < amount - reachable:
                return self.trial.done(TIMEOUT)
        if self.gather(process, amount, robs, first):
            result = self.trial.done(SUCCEEDED)
        else:
            result = WAITING
            try:
                self.enqueue(&self.line, verb, timeout)
            except SimulationError:  # it may not wait, so what it gathered has no owner
                self.withdraw(None, first, False)
                raise
            process.request.amount = amount
            process.request.flag = robs and type(self) is Pool
        self.serve()
        return result

    cdef object take_turn(self):
        cdef Request request = self.trial.current.request
        if self.gather(self.trial.current, request.amount, request.flag, True):
            request.leave()
        self.serve()
        return SUCCEEDED if request.line == NULL else WAITING

    cdef int withdraw(self, Request request, bint was_head, bint expired) except -1:
        if was_head:
            change_use(self, -self.gathered)
            self.gathered = 0
        return self.serve()

    cdef int give_back(self, int64_t amount) except -1:
        self.trial.check_caller()
        cdef Process process = self.trial.current
        cdef Entry* holding = NULL if process is None else self.holding_of(process)
        cdef int64_t held = 0 if holding == NULL else holding.value
        if amount > held:
            who = "a callback" if process is None else f"process {process.name}"
            raise SimulationError(f"{who} releases {amount} of {self.name}, but holds {held}")
        if amount == 0:
            return 0
        if amount == held:
            return self.drop_holding(holding)
        holding.value -= amount
        change_use(self, -amount)
        return self.serve()

    cdef int64_t held_by(self, PyObject* process) noexcept:
        cdef Entry* holding = self.holding_of(<Process>process)
        cdef int64_t held = 0 if holding == NULL else holding.value
        return held + self.gathered if self.gathered and head_of(&self.line) == process else held

    def held(self, process=None):
        """How many units `process` holds; by default, the caller."""
        self.trial.check_running()
        holder = self.trial.current if process is None else self.trial.find_process(process)
        return 0 if holder is None else self.held_by(<PyObject*>holder)

    def available(self):
        return self.free_units()

    def in_use(self):
        return self.record.level

    def mean_in_use(self):
        return self.record.average()


@cython.final
cdef class Resource(Units):
    """One unit, which one process holds at a time."""

    def __cinit__(self, *, name=None):
        self.limit = 1

    def acquire(self, *, timeout=None):
        """Wait for the resource. Gives a signal."""
        return self.request(ACQUIRE, 1, as_timeout(timeout))

    def preempt(self, *, timeout=None):
        """Take the resource from a holder of lower priority, or else wait as `acquire` does."""
        return self.request(PREEMPT, 1, as_timeout(timeout))

    def release(self):
        self.give_back(1)


@cython.final
cdef class Pool(Units):
    """Interchangeable units, which processes hold in any amounts."""

    def acquire(self, amount=1, *, timeout=None):
        """Wait for `amount` more units. Gives a signal."""
        return self.request(ACQUIRE, as_amount(amount, "amount"), as_timeout(timeout))

    def preempt(self, amount=1, *, timeout=None):
        """Take free units, then all those of lower-priority holders, then wait for the rest."""
        return self.request(PREEMPT, as_amount(amount, "amount"), as_timeout(timeout))

    def release(self, amount=1):
        self.give_back(as_amount(amount, "amount"))
