"""Writes the rows of one resource, for the front ends whose processes wait on request objects."""

cimport cython

from cimba._engine._actions cimport (
    LOG_ACQUIRE,
    LOG_BALK,
    LOG_CAPACITY,
    LOG_FAIL,
    LOG_LEAVE,
    LOG_PREEMPTED,
    LOG_RELEASE,
    LOG_REPAIR,
    LOG_SERVED,
    LOG_WAIT,
)

cdef enum:
    NO_UNIT = -1


@cython.final
@cython.freelist(8)
cdef class Asker:
    pass


cdef class Station:
    """A request is known by any key. It is expected, may wait, and is served or leaves.

    One that has acquired is known until its release. A call about an unknown one does nothing.
    """

    def __init__(self, Scribe scribe not None, str name, str kind, double capacity):
        self.scribe, self.capacity = scribe, capacity
        self.fields = {"name": name, "kind": kind, "capacity": capacity, "made_at": scribe.now}
        self.number = scribe.book.describe(0, self.fields)
        self.asking, self.holding, self.waiters = {}, {}, set()

    cdef int write(self, int action, int32_t process, double amount) except -1:
        return self.scribe.write(action, process, self.number, amount)

    cpdef int expect(self, key, int32_t process) except -1:
        cdef Asker asker = Asker.__new__(Asker)
        asker.process, asker.ending = process, LOG_RELEASE
        self.asking[key] = asker
        return 0

    cpdef int wait(self, key, int action=LOG_WAIT) except -1:
        """Unless it has been served at once."""
        cdef Asker asker = self.asking.get(key)
        if asker is None:
            return 0
        asker.is_waiting, asker.ticket = True, NO_UNIT
        if asker.process in self.waiters:
            asker.ticket = self.tickets = self.tickets % 2_000_000_000 + 1
        self.waiters.add(asker.process)
        return self.scribe.write(action, asker.process, self.number, 0, asker.ticket)

    cdef Asker dismiss(self, key, int action):
        cdef Asker asker = self.asking.pop(key, None)
        if asker is not None and asker.is_waiting:
            if asker.ticket == NO_UNIT:
                self.waiters.remove(asker.process)
            self.scribe.write(action, asker.process, self.number, 0, asker.ticket)
        return asker

    cpdef int32_t serve(self, key) except -1:
        """Gives the number of its process, or 0."""
        cdef Asker asker = self.dismiss(key, LOG_SERVED)
        return 0 if asker is None else asker.process

    cpdef int leave(self, key) except -1:
        self.dismiss(key, LOG_LEAVE)
        return 0

    def balk(self, int32_t process):
        self.write(LOG_BALK, process, 0)

    cpdef int acquire(self, key) except -1:
        cdef Asker asker = self.dismiss(key, LOG_SERVED)
        if asker is None:
            return 0
        self.holding[key] = asker
        return self.write(LOG_ACQUIRE, asker.process, 1)

    def doom(self, keys):
        """These holders are being thrown out, so their releases are preemptions."""
        for key in keys:
            (<Asker?>self.holding[key]).ending = LOG_PREEMPTED

    cpdef int release(self, key) except -1:
        cdef Asker asker = self.holding.pop(key, None)
        return 0 if asker is None else self.write(asker.ending, asker.process, 1)

    cpdef int resize(self, double capacity) except -1:
        # A capacity that is no number is NaN each time, which is no change.
        if capacity != self.capacity and capacity == capacity:
            self.capacity = capacity
            self.write(LOG_CAPACITY, 0, capacity)
        return 0

    def fail(self):
        self.write(LOG_FAIL, 0, 0)

    def repair(self):
        self.write(LOG_REPAIR, 0, 0)
