# Samples and time-weighted histories. Both follow their trial's Window by looking at it when
# they are used, so a trial keeps no list of them and an unused one costs nothing.

cimport cython
from libc.stdint cimport INT64_MAX, int64_t


cdef class Window:
    # The clock and the measuring period: it opens once, then closes once.
    cdef readonly double now
    cdef double opened_at  # infinity until then
    cdef double closed_at  # likewise
    cdef bint is_open
    cdef bint warmed_up  # samples from before this was set are discarded
    cdef Py_ssize_t row_limit
    cdef readonly list captured  # the recorders on which capture() was called


cdef class Recorder:
    cdef Window window  # never None
    cdef readonly str name
    cdef public object key  # where an experiment files a capture; None if made by hand
    cdef object memory  # owns the samples or rows; None while there are none
    cdef size_t size_in_bytes  # of `memory`

    cdef void* grow(self, void* old, size_t most) except NULL
    cdef int request_capture(self) except -1


@cython.final
cdef class Dataset(Recorder):
    cdef double* samples  # no sample is NaN
    cdef Py_ssize_t size, allocated
    cdef bint warmed_up  # the window's flag when the samples were last touched
    # Queries fold in the samples that are new, so polling a statistic is not quadratic.
    cdef Py_ssize_t summed, squared
    cdef double total, total_error, low, high, centre, squares

    cdef int append(self, double sample) except -1
    cdef void discard_warmup(self) noexcept
    cdef void sum_up(self) noexcept


cdef struct Row:
    double time
    double level


@cython.final
cdef class History(Recorder):
    # An entity's level, which is never negative. Everything below `level` describes the
    # window from its opening up to `since`, and is meaningless until `changes` is positive.
    cdef int64_t level
    cdef int64_t closing_level  # once `outlived`
    cdef bint outlived  # the level has changed since the window closed
    cdef double created_at
    cdef double since  # when the level last changed
    cdef double area  # the integral of the level
    cdef int64_t low, high
    cdef Py_ssize_t changes  # rows so far, without the closing one
    cdef Py_ssize_t lasting  # rows that have ended and had a positive duration
    cdef double* time_at  # owned; indexed by level, below `levels`
    cdef int64_t levels
    cdef dict time_at_sparse  # levels too far above the others for time_at
    cdef Row* rows  # all `changes` rows, or NULL once they pass the limit
    cdef Py_ssize_t allocated  # -1 once they do
    cdef bint drops_rows  # from the first change on
    # How many levels make a unit: 1, or more for continuous amounts. Those take too many values
    # to keep the time at each, so `squares` (of deviations) serves in place of time_at.
    cdef int64_t scale
    cdef double squares
    cdef History excess  # the level above `bound`; None unless a capacity has varied
    cdef int64_t bound

    cdef bint begin(self) except -1
    cdef double end(self) noexcept
    cdef int64_t last_level(self) noexcept
    cdef int add_time(self, double duration) except -1
    cdef int add_row(self, int64_t level) except -1
    cdef double average(self) except? -1
    cdef double total(self) except? -1  # the integral of the level so far
    cdef int change_to(self, int64_t level) except -1  # which may be the current level
    cdef int rescale(self, int64_t factor) except -1
    cdef History sibling(self, str suffix, int64_t level)  # as if it had had `level` all along

    cdef inline int set_level(self, int64_t level) except -1:
        # `level` differs from the current one.
        cdef double now, duration
        if self.window.is_open:
            now = self.window.now
            if self.changes < self.allocated:
                self.rows[self.changes] = Row(now, level)
            elif self.allocated >= 0:
                self.add_row(level)
            self.changes += 1
            duration = now - self.since
            self.since = now
            self.area += self.level * duration
            self.lasting += duration > 0
            if self.level < self.levels:
                self.time_at[self.level] += duration
            else:
                self.add_time(duration)
            self.low = min(self.low, level)
            self.high = max(self.high, level)
        elif not self.outlived and self.window.closed_at <= self.window.now:
            self.closing_level, self.outlived = self.level, True
        self.level = level
        return 0 if self.excess is None else self.excess.change_to(max(0, level - self.bound))


@cython.final
cdef class Waits:
    # A summary of the waits that began in the window, in memory that does not grow.
    cdef readonly Py_ssize_t served, gave_up, waiting
    cdef double longest
    # The sums are of differences from the first wait, so that equal waits have no spread.
    cdef double first, total, squares

    cdef inline void add(self, double wait, Py_ssize_t times) noexcept:
        # The caller counts them afterwards.
        if self.served + self.gave_up + self.waiting == 0:
            self.first = wait
        self.total += (wait - self.first) * times
        self.squares += (wait - self.first) * (wait - self.first) * times
        self.longest = max(self.longest, wait)


cdef void set_running_window(Window window) noexcept
cdef History new_history(str name)


cdef inline int64_t scaled(int64_t level, int64_t factor) noexcept:
    # No bound stays no bound.
    return level * factor if level <= INT64_MAX // factor else INT64_MAX
