"""A signed quantity, and its history."""

cimport cython
from libc.math cimport NAN, fabs, floor, isfinite, sqrt

from cimba._engine._actions cimport LOG_LEVEL
from cimba._engine._arguments cimport as_real
from cimba._engine._hints cimport unlikely
from cimba._engine._logbook cimport Logbook
from cimba._engine._stats cimport Recorder, as_fraction

import numpy as np

from cimba._engine import _series


@cython.final
cdef class Level(Recorder):
    """A quantity that may be negative or fractional, such as net stock. Nobody waits at it.

    Declare it as `net: sim.Level`. It starts at 0, or at its declared `value`, and a value that is
    not finite raises ValueError. It has a History's statistics, which cover the window and weigh
    each value by how long it lasted.
    """

    cdef double current
    cdef bint has_fractions
    cdef double created_at
    cdef double* rows  # in `memory`: pairs of time and value, up to the window's row limit
    cdef Py_ssize_t changes  # rows so far, kept or not; 0 until the opening one is made
    cdef double since, latest  # the last row
    # These are of the rows before it. The sums are of differences from the first value.
    cdef double first, area, squares
    cdef double low, high
    cdef int log_number  # 0 until the event log has it

    def __cinit__(self, value=0, *, str name not None="level"):
        self.name, self.created_at = name, self.window.now
        self.window.entities_made += 1
        self._begin_with(value)

    def __repr__(self):
        return f"<Level {self.name}>"

    def _begin_with(self, value):
        self.current = self.checked(as_real(value, "a level"))
        if self.window.log is not None:
            self.describe({"kind": "level", "level": self.current, "made_at": self.created_at})

    def _file_as(self, str name not None, key):
        self.name, self.key = name, key
        if self.window.log is not None:
            self.describe({})

    cdef int describe(self, dict fields) except -1:
        fields["name"] = self.name
        self.log_number = (<Logbook>self.window.log).describe(self.log_number, fields)
        return 0

    cdef int write_row(self) except -1:
        cdef Logbook log = <Logbook>self.window.log
        return log.add(self.window.now, LOG_LEVEL, 0, self.log_number, -1, self.current, 0)

    cdef double checked(self, double value) except? -1:
        if not isfinite(value):
            raise ValueError(f"{self.name} must be finite, not {value}")
        self.has_fractions |= value != floor(value)
        return value

    cdef double end(self) noexcept:
        return min(self.window.now, self.window.closed_at)

    cdef bint begin(self) except -1:
        # Makes the opening row if it is due, and returns whether there are rows.
        cdef double start = max(self.window.opened_at, self.created_at)
        if self.changes == 0 and start <= self.end():
            self.created_at = self.since = start
            self.first = self.latest = self.low = self.high = self.current
            self.add_row(start, self.current)
        return self.changes > 0

    cdef int add_row(self, double time, double value) except -1:
        if self.changes < self.window.row_limit:
            if <size_t>(self.changes + 1) * 2 * sizeof(double) > self.size_in_bytes:
                self.rows = <double*>self.grow()
            self.rows[2 * self.changes], self.rows[2 * self.changes + 1] = time, value
        cdef double deviation = self.latest - self.first
        self.area += deviation * (time - self.since)
        self.squares += deviation * deviation * (time - self.since)
        self.since, self.latest, self.changes = time, value, self.changes + 1
        self.low, self.high = min(self.low, value), max(self.high, value)
        return 0

    cdef int change_to(self, double value) except -1:
        if self.checked(value) != self.current:
            if self.begin() and self.window.is_open:
                self.add_row(self.window.now, value)
            self.current = value
            if unlikely(self.window.log is not None):
                self.write_row()
        return 0

    def set(self, value, /):
        """Give it this `value` from now on."""
        self.change_to(as_real(value, "a level"))

    def add(self, amount, /):
        """Change it by `amount`, which may be negative."""
        self.change_to(self.current + as_real(amount, "amount"))

    def value(self):
        """What it is now: an int, unless it has ever had a fraction."""
        return self.current if self.has_fractions else int(self.current)

    def history(self):
        """Return the Level itself, so that it can be read as an entity's history is."""
        return self

    cdef double moment(self, bint is_second) except? -1:
        if not self.begin() or self.end() == self.created_at:
            return NAN
        cdef double deviation = self.latest - self.first, lately = self.end() - self.since
        cdef double total = self.area + deviation * lately
        if is_second:
            total = self.squares + deviation * deviation * lately
        return total / (self.end() - self.created_at)

    def count(self):
        """The number of rows: one at the window's opening, one per change, one at its close."""
        return self.changes + (not self.window.is_open) if self.begin() else 0

    def mean(self):
        """The mean, weighted by duration."""
        return self.moment(False) + self.first

    def std(self):
        """The population standard deviation, weighted by duration."""
        return sqrt(fabs(self.moment(True) - self.moment(False) ** 2))

    def min(self):
        """The least value in the window, however briefly it lasted."""
        return self.low if self.begin() else NAN

    def max(self):
        """The greatest value in the window, however briefly it lasted."""
        return self.high if self.begin() else NAN

    def quantile(self, q):
        """The smallest value whose cumulative duration reaches the fraction `q`."""
        return _series.lasting_quantile(self, as_fraction(q))

    def distribution(self):
        """The values that lasted any time, ascending, and the total time at each."""
        _, values, durations = self.table().T
        return _series.time_at_each(values, durations)

    def table(self):
        """The rows, as an array with the columns time, value and duration."""
        self.require_rows(self.count())
        table = np.empty((self.count(), 3))
        if self.changes:
            table[: self.changes, :2] = <double[: self.changes, :2]>self.rows
            table[self.changes :, :2] = self.end(), self.latest
            table[:, 2] = np.diff(table[:, 0], append=self.end())
        return table

    def values(self):
        """The value in each row."""
        return self.table()[:, 1]

    def capture(self):
        """Keep the rows for `exp.history(name)` and `exp.series(name)`."""
        self.require_rows(self.count())
        self.request_capture()

    def _lasting_rows(self):
        return np.count_nonzero(self.table()[:, 2])
