# Units that processes hold and give back.

cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t

from cimba._engine._actions cimport LOG_ACQUIRE, LOG_RELEASE
from cimba._core cimport FAILED, Callback, Errand, Line, Process, Progress, Request, Terms, Verb
from cimba._engine._equipment cimport Equipment
from cimba._heap cimport (
    Entry, Heap, Node, chain_add, chain_remove, heap_insert, heap_remove, heap_top, keep, own_fine,
    table_claim, table_release,
)
from cimba._engine._hints cimport likely, unlikely
from cimba._engine._priorities cimport Priority, compare_priorities
from cimba._engine._unread cimport forget_lapse


cdef enum:  # the kinds of a holding's node. They are negative, so the lowest priority sorts first
    HOLDING = -1  # it has its process's priority
    FIXED_HOLDING = -2  # it has its request's


cdef class Register:
    # Knows which units each holding has; see `_rosters.pxd`. Each of the first four is called
    # just after the event log's row for the change, and before the holding shrinks.
    cdef int assign(self, Entry* holding, int64_t amount) except -1
    cdef int vacate(self, Entry* holding, int64_t amount, bint finishes, bint is_release) except -1
    cdef list detach(self, Entry* holding, int64_t amount)  # they stay in use,
    cdef int pass_to(self, Entry* holding, list units) except -1  # and go to this holding
    cdef int settle(self) except -1  # corrects the pool's limit and statistics
    cdef int64_t idle_and_down(self) noexcept


cdef class Rule(Callback):
    # Serves a line in place of the pool's own head-first rule; see `_choosers.pxd`.
    cdef int serve(self) except -1  # somebody is in `waiters`
    cdef Progress contend(self, Verb verb, int64_t amount, double timeout) except FAILED
    cdef bint admits(self, int64_t amount, Request claim) except -1  # None for a call not in line
    cdef int check_terms(self, Terms terms) except -1
    cdef int audit(self, Request request) except -1
    cdef bint ranks_by_key(self) noexcept


cdef inline bint is_below(Node* holding, Priority priority) noexcept:
    return compare_priorities(Priority(~holding.priority, holding.fine), priority) < 0


cdef class Units(Equipment):
    # The level is the units in use: `gathered` plus every holding's value.
    # A holding is a table entry whose owner is the process and whose payload is this entity.
    # It is in `holdings` and in the process's chain, and its value is positive.
    # A request's flag says that it preempts at each turn. Its item is None, or the Claimant that
    # speaks for a process which waits in several lines.
    cdef Line waiters
    cdef Line aside  # claims that others may pass; see `_joint.pxd`. It shares the log of `waiters`
    cdef dict parties  # of those who have such claims, in either line; or None. Each is a Facility
    cdef Heap holdings  # the first to be robbed on top
    cdef int64_t gathered  # towards the request of whoever heads the line; at most its amount
    cdef double gathered_area, gathered_at  # its integral over the window, up to that time in it
    cdef bint is_single  # it is a Resource
    cdef bint is_watched  # false only if it has no register and no meters
    cdef Register register  # or None
    cdef Rule rule  # or None

    cdef int lower_marks(self, PyObject* process, int64_t held) noexcept
    cdef int rank_holding(self, Entry* holding, Priority priority) except -1
    cdef int restate(self) except -1  # gives what the current process holds its request's priority
    cdef int note_gain(self, Entry* holding, int64_t amount) except -1
    cdef int reduce_holding(
        self, Entry* holding, int64_t amount, bint finishes, bint is_release
    ) except -1
    cdef int64_t evict(self, Entry* holding, bint is_robbery) except -1  # how many; still in use
    cdef int pass_units(self, object process, object amount) except -1
    cdef int check_taker(self, Process taker) except -1
    cdef int check_unusual_request(self, int64_t amount) except -1
    cdef int serve_head(self) except -1
    cdef int serve_parties(self) except -1
    cdef int trim_gathered(self, int64_t most) except -1
    cdef int64_t robbable(self, Priority priority, int64_t enough) except -1
    cdef int64_t rob(self, Priority priority, int64_t wanted) except -1
    cdef bint gather(self, int64_t amount, bint robs, bint first) except -1
    cdef Progress request(self, Verb verb, int64_t amount, double timeout) except FAILED
    cdef Progress request_on(
        self, Terms terms, Verb verb, int64_t amount, double timeout
    ) except FAILED
    cdef Progress contend(self, Verb verb, int64_t amount, double timeout) except FAILED
    cdef int give_back(self, int64_t amount) except -1
    cdef int give_back_part(self, Entry* holding, int64_t amount) except -1
    cdef int open_block(self) except -1
    # The block is at `line` of compiled `code`; or that is None, and Python is leaving the block.
    cdef int close_block(self, bint by_error, object code, int line) except -1
    cdef int check_idle_block(self, object code, int line) except -1
    cdef int64_t held_by(self, PyObject* process) noexcept

    cdef inline int change_use(self, int64_t change) except -1:
        return self.record.change_by(change) if change else 0

    cdef inline void set_gathered(self, int64_t gathered) noexcept:
        if gathered != self.gathered:
            self.gathered_area += self.gathered * (self.trial.measured() - self.gathered_at)
            self.gathered, self.gathered_at = gathered, self.trial.measured()

    cdef inline bint is_awaited(self) noexcept:
        return (self.waiters.waiting.size | self.aside.waiting.size) != 0

    cdef inline int serve_if_awaited(self) except -1:
        return self.serve_head() if self.is_awaited() else 0

    cdef inline int64_t tell_held(self, PyObject* process) except -1:
        # As held_by(), for the model. A process that asks about itself knows what it has lost.
        if unlikely((<Process>process).lapses is not None) and len((<Process>process).lapses):
            if process == <PyObject*>self.trial.current:
                forget_lapse((<Process>process).lapses, self)
        return self.held_by(process)

    cdef inline int check_request(self, int64_t amount) except -1:
        self.trial.check_caller()
        if unlikely(self.trial.current is None or amount > self.nominal):
            self.check_unusual_request(amount)
        elif self.is_single and unlikely(self.holdings.size and self.trial.current.holdings):
            self.check_unusual_request(amount)
        return 0

    cdef inline Entry* holding_of(self, PyObject* process) noexcept:
        cdef Entry* holding = (<Process>process).holdings
        if likely(holding == NULL or holding.payload == <PyObject*>self):
            return holding
        if self.holdings.size <= 1:  # spares a process that holds many resources the search
            holding = <Entry*>heap_top(&self.holdings)
            return holding if holding != NULL and holding.node.owner == process else NULL
        while holding != NULL and holding.payload != <PyObject*>self:
            holding = holding.next
        return holding

    cdef inline Entry* enter_holding(self, PyObject* process, int64_t amount) except NULL:
        cdef Entry* holding = self.holding_of(process)
        if unlikely(holding != NULL):
            holding.value += amount
            return holding
        holding = table_claim(&self.trial.table, HOLDING, <object>process)
        holding.payload = keep(self)
        holding.value = amount
        holding.node.time = 0
        holding.node.priority = ~(<Process>process).priority  # the lowest priority first,
        holding.node.rank = ~self.trial.next_rank  # and the most recent among equals
        own_fine(holding, (<Process>process).wake.fine)
        self.trial.next_rank += 1
        chain_add(&(<Process>process).holdings, holding)
        heap_insert(&self.holdings, &holding.node)
        return holding

    cdef inline int add_holding(self, PyObject* process, int64_t amount) except -1:
        self.trial.note(process, <PyObject*>self, LOG_ACQUIRE, amount)
        cdef Entry* holding = self.enter_holding(process, amount)
        return self.note_gain(holding, amount) if unlikely(self.is_watched) else 0

    cdef inline void unlink_holding(self, Entry* holding) noexcept:
        if unlikely((<Process>holding.node.owner).marks != NULL):
            self.lower_marks(holding.node.owner, 0)
        heap_remove(&self.holdings, &holding.node)
        chain_remove(&(<Process>holding.node.owner).holdings, holding)
        table_release(&self.trial.table, holding)

    cdef inline int release_all(self, Entry* holding) except -1:
        self.trial.note(holding.node.owner, <PyObject*>self, LOG_RELEASE, holding.value)
        self.record.change_by(-holding.value)
        if unlikely(self.is_watched):
            self.reduce_holding(holding, holding.value, True, True)
        else:
            self.unlink_holding(holding)
        if unlikely(self.faults):
            self.note_idle()
        return self.serve_if_awaited()

    cdef inline int64_t reach(self, bint first) noexcept:
        # What a request has without robbing: free units only if it is `first` in rank.
        # It is negative while more are in use than there are.
        cdef int64_t spare = self.limit - self.record.level
        return self.gathered + spare if first else min(0, spare)

    cdef inline bint can_rob(self, Priority priority) noexcept:
        return self.holdings.size and is_below(heap_top(&self.holdings), priority)


cdef inline bint frees_a_holder(Request request, bint expired) noexcept:
    # Whether it was another's doing that ended the wait, and the process holds something.
    return not expired and (<Process>request.place.owner).holdings != NULL


@cython.no_gc
cdef class Use(Errand):
    # What a pool must know of a call of work(); see `_work.pyx`.
    cdef Units units
    cdef bint is_working  # else it waits in line
    cdef bint keeps  # it works on what the process held, and goes on holding that
    cdef int64_t held_before  # what else the process holds there
    cdef double left  # the length of this spell of work; NaN until it is known
    cdef double ends_at

    cdef bint is_over(self) noexcept

    cdef inline bint is_last_use(self) noexcept:
        return not self.keeps and self.is_over()
