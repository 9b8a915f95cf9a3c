"""Keeps a log within a size, which a run of any length then cannot exceed."""

cimport cython
from libc.math cimport INFINITY

from cimba._engine._actions cimport LOG_START
from cimba._engine._stats cimport Window

from cimba._log.format import Clock


cpdef Py_ssize_t rows_in(Logbook book) except -1:
    return (len(book.times.memory) - book.times.room) // sizeof(double)


def stop_logging(Window trial not None):
    """Call it between two events. The trial goes on as one without a log does."""
    trial.log = None


@cython.final
cdef class Scribe:
    """It stops at the first new time at which it has more than `most_rows`."""

    def __init__(self, double start, double most_rows=INFINITY, clock=None):
        self.book, self.most_rows, self.clock = Logbook(), most_rows, clock
        self.start = self.end = self.now = start
        self.is_writing = True

    cpdef int move_to(self, double time) except -1:
        if time == INFINITY:  # as after run(until=inf). The run ended with its last finite event
            self.is_writing = False
        elif time > self.now:
            self.now = time
            if self.is_writing:
                self.end, self.is_writing = time, rows_in(self.book) <= self.most_rows
        return 0

    cpdef int32_t arrive(self, str kind, str name) except -1:
        """Start a process, and give its number."""
        cdef int32_t number = self.book.processes.add(kind, name) if self.is_writing else 0
        self.write(LOG_START, number)
        return number

    cpdef int write(
        self, int action, int32_t process, int32_t entity=0, double amount=0, int32_t unit=-1
    ) except -1:
        if self.clock is not None:
            self.move_to(self.clock())
        if self.is_writing:
            self.book.add(self.now, action, process, entity, unit, amount, 0)
        return 0

    def span(self, double warmup=0, time_unit=None):
        """The log's Clock."""
        opens = self.start + warmup
        run_end = self.now if self.now > self.end else None
        return Clock(self.start, opens, self.end, self.end, time_unit=time_unit, run_end=run_end)
