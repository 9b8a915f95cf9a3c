# Samples and time-weighted histories. Both follow their trial's Window by looking at it when
# they are used, so a trial keeps no list of them and an unused one costs nothing.

cimport cython
from libc.stdint cimport INT64_MAX, int64_t, uint64_t

from cimba._engine._hints cimport likely, unlikely
from cimba._engine._memory cimport Memory
from cimba._engine._rows cimport RowReader, bits_of, is_narrow, narrow_row
from cimba._engine._sketches cimport Sketch


cdef class Window:
    # The clock and the measuring period: it opens once, then closes once.
    cdef readonly double now
    cdef double opened_at  # infinity until then
    cdef double closed_at  # likewise
    cdef bint is_open
    cdef bint is_a_trials, has_started, has_ended  # the last two are of that trial
    cdef public bint keeps_line_rows  # they would cost a busy pool 3%
    cdef bint warmed_up  # samples from before this was set are discarded
    cdef Py_ssize_t row_limit
    cdef readonly object log  # a Logbook, or None if the event log is off
    cdef readonly list captured  # the recorders on which capture() was called
    cdef readonly Py_ssize_t entities_made  # datasets and counters too

    cdef inline double measured(self) noexcept:
        # How long the window has been open.
        return max(0.0, min(self.now, self.closed_at) - self.opened_at)


@cython.final
cdef class Counter:
    cdef Window window  # never None
    cdef readonly str name
    cdef public object key
    cdef double total
    cdef bint has_fractions


cdef class Recorder:
    cdef Window window  # never None
    cdef readonly str name
    cdef public object key  # where an experiment files a capture; None until it has a place
    cdef Memory memory  # of the samples or rows; None while there are none
    cdef size_t size_in_bytes  # how much of that may be used

    cdef void* grow(self) except NULL  # returns the start of `memory`
    cdef int require_rows(self, Py_ssize_t count) except -1  # that so many have been kept
    cdef int request_capture(self) except -1


@cython.final
cdef class Dataset(Recorder):
    cdef double* samples  # no sample is NaN
    cdef Py_ssize_t size, allocated
    cdef bint warmed_up  # the window's flag when the samples were last touched
    # Queries fold in the samples that are new, so polling a statistic is not quadratic.
    cdef Py_ssize_t summed, squared
    cdef double total, total_error, low, high, centre, squares
    cdef object ranking  # a `_series.Ranking`, or None

    cdef int append_slowly(self, double sample) except -1
    cdef void discard_warmup(self) noexcept
    cdef void sum_up(self) noexcept

    cdef inline int append(self, double sample) except -1:
        cdef bint is_stale = self.warmed_up != self.window.warmed_up
        if unlikely(sample != sample or is_stale or self.size == self.allocated):
            return self.append_slowly(sample)
        return self.write(sample)

    cdef inline int write(self, double sample) noexcept:
        self.samples[self.size] = sample
        self.size += 1
        return 0


cdef enum:
    MOST_MILESTONES = 64


cdef struct Milestone:
    double time
    double area  # up to then


@cython.final
cdef class History(Recorder):
    # An entity's level, which is never negative. A change in the window only adds a row.
    cdef int64_t level
    cdef uint64_t* cursor  # where the next row goes; NULL until the opening row is made
    cdef uint64_t* stop  # rows that end here or before need no more thought
    cdef uint64_t* room_ends  # the same, but for `excess`, which needs to hear of every change
    cdef uint64_t written_at  # the bits of the last row's time
    cdef uint64_t* words  # the rows, in `memory`
    cdef Py_ssize_t wide_rows
    cdef bint has_lost_rows  # `memory` then holds only the latest, and is used over and over
    cdef bint drops_rows  # from the first on
    cdef int64_t closing_level  # once `outlived`
    cdef bint outlived  # the level has changed since the window closed
    cdef double created_at
    # The next eight sum up the rows that `summed` has read. They are whole after catch_up().
    cdef RowReader summed
    cdef double area  # the integral of the level
    cdef int64_t low, high
    cdef Py_ssize_t changes  # rows, without the closing one
    cdef Py_ssize_t lasting  # rows that have ended and had a positive duration
    cdef double* time_at  # owned; indexed by level, below `levels`
    cdef dict time_at_sparse  # levels too far above the others for time_at
    cdef int64_t levels
    # How many levels make a unit: 1, or more for continuous amounts. Those take too many values
    # to keep the time at each, so `squares` (of deviations) serves in place of time_at.
    cdef int64_t scale
    cdef Py_ssize_t unscaled_rows  # the first ones, if the scale was 1 when they were written
    cdef double squares
    cdef History excess  # the level above `bound`; None unless a capacity has varied
    cdef int64_t bound
    cdef bint lasted_unbounded  # some row that has been summed up spent time at INT64_MAX

    # The area at every so many words of rows, which shows a trend when the rows are gone.
    cdef Milestone* milestones  # owned; NULL until there is one
    cdef Py_ssize_t milestone_count, stride, until_milestone

    cdef int add_milestone(self) except -1
    cdef tuple quarters(self)  # the mean level in each, nearly; None if it has lasted no time
    cdef int begin(self) except -1
    cdef bint catch_up(self) except -1  # returns whether there are rows
    cdef int sum_up(self) except -1
    cdef double end(self) noexcept
    cdef double lately(self) noexcept
    cdef int64_t last_level(self) noexcept
    cdef int add_time(self, int64_t level, double duration) except -1
    cdef Py_ssize_t make_room(self) except -1
    cdef void add_wide_row(self, double time, int64_t level) noexcept
    cdef int change_slowly(self, int64_t change) except -1
    cdef double average(self) except? -1
    cdef double total(self) except? -1  # the integral of the level so far
    cdef int change_to(self, int64_t level) except -1  # which may be the current level
    cdef int set_bound(self, int64_t bound) except -1
    cdef int rescale(self, int64_t factor) except -1
    cdef History sibling(self, str suffix, int64_t level)  # as if it had had `level` all along

    cdef inline bint add_narrow_row(self, int64_t change) noexcept:
        # There is room for it. False if it would not be narrow.
        cdef uint64_t now = bits_of(self.window.now)
        if unlikely(not is_narrow(now - self.written_at, change)):
            return False
        self.cursor[0] = narrow_row(now - self.written_at, change)
        self.cursor += 1
        self.written_at = now
        return True

    cdef inline int change_by(self, int64_t change) except -1:
        # `change` is not zero.
        if likely(self.cursor < self.stop) and likely(self.window.is_open):
            if likely(self.add_narrow_row(change)):
                self.level += change
                return 0
        return self.change_slowly(change)


@cython.final
cdef class Waits:
    # A summary of the waits that began in the window, in memory that does not grow.
    cdef readonly Py_ssize_t served, gave_up, waiting
    cdef double longest
    # The sums are of differences from the first wait, so that equal waits have no spread.
    cdef double first, total, squares
    cdef Sketch sketch  # of the positive waits, in a line's own summary; else None

    cdef inline void add(self, double wait, Py_ssize_t times) noexcept:
        # The caller counts them afterwards.
        if unlikely(self.served + self.gave_up + self.waiting == 0):
            self.first = wait
        self.total += (wait - self.first) * times
        self.squares += (wait - self.first) * (wait - self.first) * times
        self.longest = max(self.longest, wait)
        if likely(wait > 0 and self.sketch is not None):
            self.sketch.add(wait, times)

    cdef inline void retract(self, double wait) noexcept:
        # One that was served goes on after all, so `longest` stands.
        self.add(wait, -1)
        self.served -= 1
        if self.served + self.gave_up == 0:
            self.total = self.squares = 0


cdef void set_running_window(Window window) noexcept
cdef Window current_window()  # outside a trial, one that never opens
cdef double as_fraction(object q) except -1
cdef History new_history(str name)


cdef inline int64_t scaled(int64_t level, int64_t factor) noexcept:
    # No bound stays no bound.
    return level * factor if level <= INT64_MAX // factor else INT64_MAX
