# Units that processes hold and give back.

cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint64_t

from cimba._core cimport FAILED, STORED, Errand, Line, Process, Progress, Request, Verb
from cimba._entities cimport Entity
from cimba._heap cimport (
    Entry, Heap, chain_add, chain_remove, heap_insert, heap_remove, heap_top, keep, table_claim,
    table_release,
)
from cimba._hints cimport likely, unlikely
from cimba._lines cimport Host
from cimba._stats cimport History
from cimba._unread cimport without_lapse


cdef class Units(Entity):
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
    cdef Py_ssize_t faults  # how many have yet to be repaired, the failure clock's among them
    cdef bint clock_is_down
    cdef object on_vacated  # what to call once it is down and its last holder has left; or None
    cdef History lost  # the capacity that is down and idle, no bound being 1; None until it fails
    cdef int64_t peak  # the most that it has had, or that its timetable will give
    cdef bint frees_holders  # it has ended a holder's wait, or is set to evict

    cdef int lower_marks(self, PyObject* process, int64_t held) noexcept
    cdef int64_t evict_first(self, bint is_robbery) except -1
    cdef int apply_limit(self, int64_t evict_above) except -1
    cdef int add_faults(self, int change, bint evicts) except -1
    cdef int note_idle(self) except -1  # after a change in its faults, or in its use while down
    cdef int check_unusual_request(self, int64_t amount) except -1
    cdef int serve_head(self) except -1
    cdef int serve_parties(self) except -1
    cdef int trim_gathered(self, int64_t most) except -1
    cdef int64_t robbable(self, int64_t priority, int64_t enough) except -1
    cdef int64_t rob(self, int64_t priority, int64_t wanted) except -1
    cdef bint gather(self, int64_t amount, bint robs, bint first) except -1
    cdef Progress request(self, Verb verb, int64_t amount, double timeout) except FAILED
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
        if unlikely((<Process>process).lapses is not None):
            if process == <PyObject*>self.trial.current:
                (<Process>process).lapses = without_lapse((<Process>process).lapses, self)
        return self.held_by(process)

    cdef inline int check_request(self, int64_t amount) except -1:
        self.trial.check_caller()
        cdef bint is_taken = self.maximum == 1 and self.holdings.size
        if unlikely(self.trial.current is None or amount > self.nominal or is_taken):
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

    cdef inline int add_holding(self, PyObject* process, int64_t amount) except -1:
        self.trial.note(process, <PyObject*>self.name, "acquire", amount)
        cdef Entry* holding = self.holding_of(process)
        if holding != NULL:
            holding.value += amount
            return 0
        holding = table_claim(&self.trial.table, STORED, <object>process)
        holding.payload = keep(self)
        holding.value = amount
        holding.node.time = 0
        holding.node.priority = ~(<Process>process).priority  # the lowest priority first,
        holding.node.rank = ~self.trial.next_rank  # and the most recent among equals
        self.trial.next_rank += 1
        chain_add(&(<Process>process).holdings, holding)
        return heap_insert(&self.holdings, &holding.node)

    cdef inline void remove_holding(self, Entry* holding) noexcept:
        if unlikely((<Process>holding.node.owner).marks != NULL):
            self.lower_marks(holding.node.owner, 0)
        heap_remove(&self.holdings, &holding.node)
        chain_remove(&(<Process>holding.node.owner).holdings, holding)
        table_release(&self.trial.table, holding)

    cdef inline int release_all(self, Entry* holding) except -1:
        self.trial.note(holding.node.owner, <PyObject*>self.name, "release", holding.value)
        self.record.change_by(-holding.value)
        self.remove_holding(holding)
        if unlikely(self.faults):
            self.note_idle()
        return self.serve_if_awaited()

    cdef inline int64_t reach(self, bint first) noexcept:
        # What a request has without robbing: free units only if it is `first` in rank.
        # It is negative while more are in use than there are.
        cdef int64_t spare = self.limit - self.record.level
        return self.gathered + spare if first else min(0, spare)

    cdef inline bint can_rob(self, int64_t priority) noexcept:
        return self.holdings.size and ~heap_top(&self.holdings).priority < priority


cdef class Claimant(Host):
    # It speaks for a process that waits in several pools' lines.
    cdef int serve_claim(self, Units units, Request claim) except -1  # which heads the line there


cdef inline bint frees_a_holder(Request request, bint expired) noexcept:
    # Whether it was another's doing that ended the wait, and the process holds something.
    return not expired and (<Process>request.place.owner).holdings != NULL


@cython.final
cdef class Work(Errand):
    # Its process either waits in the line of `units` or, if is_working, holds for `left`.
    cdef Units units
    cdef object duration  # a number, or a function that draws one
    cdef str on_interrupt
    cdef Verb verb  # how it asks
    cdef int64_t amount, held_before
    cdef uint64_t rank  # its first place in line, which it gets back
    cdef bint is_working
    cdef double left  # NaN until it is known
    cdef double ends_at
    # The line's statistics hold the job once, with the sum of its spells in line so far.
    cdef double since  # as in its request, while it is in line
    cdef double waited  # NaN if the job began outside the window
    cdef bint has_queued  # else the line counts it among those that passed

    cdef double rounding(self) noexcept
    cdef object ask(self, double timeout)
    cdef object ask_again(self)
    cdef int take_place(self) except -1


@cython.final
cdef class Resource(Units):
    pass


@cython.final
cdef class Pool(Units):
    pass
