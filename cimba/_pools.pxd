# Units that processes hold and give back.

cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint64_t

from cimba._core cimport Errand, Line, Process, Verb
from cimba._entities cimport Entity
from cimba._heap cimport Entry, Heap
from cimba._stats cimport History


cdef class Units(Entity):
    # The level is the units in use: `gathered` plus every holding's value.
    # A holding is a table entry whose owner is the process and whose payload is this entity.
    # It is in `holdings` and in the process's chain, and its value is positive.
    # A request's flag says that it preempts at each turn. Its item is None, or the Facility that
    # speaks for a process which waits in several lines.
    cdef Line waiters
    cdef Heap holdings  # the first to be robbed on top
    cdef int64_t gathered  # towards the request of whoever heads the line; at most its amount
    cdef int faults  # a bit for each cause of being down
    cdef History lost  # the capacity that is down, counting no bound as 1; None until it fails
    cdef int64_t peak  # the most that it has had, or that its timetable will give
    cdef bint frees_holders  # it has ended a holder's wait, or is set to evict

    cdef Entry* holding_of(self, Process process) noexcept
    cdef int add_holding(self, Process process, int64_t amount) except -1
    cdef void remove_holding(self, Entry* holding) noexcept
    cdef int lower_marks(self, Process process, int64_t held) noexcept
    cdef int64_t evict_first(self) except -1
    cdef int apply_limit(self, int64_t evict_above) except -1
    cdef int set_fault(self, int cause, bint present, bint evicts) except -1
    cdef int check_request(self, int64_t amount) except -1
    cdef int64_t reach(self, bint first) noexcept
    cdef bint can_rob(self, int64_t priority) noexcept
    cdef int64_t robbable(self, int64_t priority, int64_t enough) except -1
    cdef int64_t rob(self, int64_t priority, int64_t wanted) except -1
    cdef bint gather(self, Process process, int64_t amount, bint robs, bint first) except -1
    cdef object request(self, Verb verb, int64_t amount, double timeout)
    cdef int give_back(self, int64_t amount) except -1
    cdef int64_t held_by(self, PyObject* process) noexcept

    cdef inline int change_use(self, int64_t change) except -1:
        return self.record.set_level(self.record.level + change) if change else 0

    cdef inline int64_t free_units(self) noexcept:
        return self.room()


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

    cdef object ask(self, double timeout)


@cython.final
cdef class Resource(Units):
    pass


@cython.final
cdef class Pool(Units):
    pass
