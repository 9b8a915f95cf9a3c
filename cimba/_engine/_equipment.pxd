# What can break down: a Resource, a Pool, or one unit of a Pool.

cimport cython
from libc.stdint cimport int64_t

from cimba._core cimport Callback, Line, Trial
from cimba._entities cimport Entity
from cimba._engine._lines cimport Host
from cimba._engine._stats cimport History


cdef class Upkeep(Callback):
    # A background event on an entity's behalf. It goes first at its time, and is in the calendar
    # at most once.
    cdef Trial trial  # never None
    cdef object entity
    cdef readonly str name
    cdef int64_t planned  # the handle of its latest entry, which may be spent; or 0

    cdef int attend(self, object entity, str role) except -1
    cdef int plan_at(self, double time) except -1  # infinity is never
    cdef int plan_after(self, double delay) except -1
    cdef int unplan(self) except -1
    # If it is one of an Equipment's meters: who holds that has changed, and so many units have
    # finished a use. Only after a release may it take the entity down before it returns.
    cdef int note_use(self, int64_t finished, bint is_release) except -1


cdef class Equipment


@cython.final
cdef class Uptime(Host):
    # Those who wait in until_up(). Each takes a turn, so none goes on while it is down again.
    cdef Line line
    cdef Equipment equipment


cdef class Equipment(Entity):
    cdef Py_ssize_t faults  # how many have yet to be repaired, the failure clocks' among them
    cdef Py_ssize_t clock_faults
    cdef list on_vacated  # the Upkeeps to run once its last holder has left; or None
    cdef list meters  # the Upkeeps that follow its use; or None
    cdef History lost  # the capacity that is down and idle, no bound being 1; None until it fails
    cdef Uptime uptime  # None until somebody waits there
    cdef int64_t peak  # the most that it has had, or that its timetable will give
    cdef bint frees_holders  # it is set to evict
    cdef bint lost_waiter  # a holder's wait here, or an until_up(), has been ended from outside

    cdef bint is_out(self) noexcept  # down, for whatever reason
    cdef bint is_held(self) noexcept
    cdef bint is_missed(self) noexcept  # somebody waits for it
    cdef int64_t idle_and_down(self) noexcept
    cdef int apply_limit(self, int64_t evict_above) except -1  # its faults or capacity changed
    cdef int add_meter(self, Upkeep meter) except -1
    cdef int add_faults(self, int change, bint evicts) except -1
    cdef int note_idle(self) except -1  # after a change in its faults, or in its use while down

    cdef inline int tell_meters(self, int64_t finished, bint is_release) except -1:
        if self.meters is not None:
            for meter in self.meters:
                (<Upkeep>meter).note_use(finished, is_release)
        return 0
