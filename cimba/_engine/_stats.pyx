"""Datasets of samples, and time-weighted histories of entities' levels."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc, PyMem_Realloc
from cpython.object cimport PyObject
from libc.math cimport INFINITY, NAN, fabs, floor, isfinite, sqrt
from libc.stdint cimport INT64_MAX
from libc.string cimport memcpy, memset

from cimba._engine._arguments cimport as_real
from cimba._engine._memory cimport enlarged
from cimba._engine._rows cimport (
    LEAST_GAP, change_in, gap_in, is_wide, read_row, time_of, write_wide_row,
)
from cimba._engine._shortcuts cimport Call, add_shortcut, is_one_float
from cimba._engine._values cimport float_value

import numpy as np

from cimba._engine import _reports, _series
from cimba._engine._errors import SimulationError


cdef class Window:
    def __cinit__(self):
        self.opened_at = self.closed_at = INFINITY
        self.captured = []


cdef Window TIMELESS = Window()
cdef Window running_window = None
cdef size_t SCRATCH = 1024  # bytes, for the latest rows of a history that keeps none
cdef size_t LONGEST_STEP = 1 << 20


cdef void set_running_window(Window window) noexcept:
    global running_window
    running_window = window


cdef Window current_window():
    return TIMELESS if running_window is None else running_window


cdef double as_fraction(object q) except -1:
    cdef double fraction = as_real(q, "q")
    if not 0 <= fraction <= 1:
        raise ValueError(f"q must be between 0 and 1, not {q!r}")
    return fraction


@cython.final
cdef class Counter:
    """Counts what happens in the window, such as lost customers. Its total is reported.

    Declare it as `lost: sim.Counter`. What is added in `__init__`, in the warm-up, in the cooldown
    or in a collector is left out.

    - `name` is the name of its field.
    - `key` is what identifies it in the results.
    """

    def __cinit__(self, *, str name not None="counter"):
        self.window = current_window()
        self.name = name
        self.window.entities_made += 1

    def __repr__(self):
        return f"<Counter {self.name}>"

    def _file_as(self, str name not None, key):
        """Take the name of its place in the model, and the key of its result."""
        self.name, self.key = name, key

    def add(self, n=1):
        """Count `n` more, if the window is open. `n` may be a fraction or a bool.

        Raises ValueError if `n` is negative or is not finite.
        """
        cdef double amount = as_real(n, "n")
        if not 0 <= amount < INFINITY:
            raise ValueError(f"{self.name} counts finite amounts of zero or more, not {n!r}")
        if self.window.is_open or self.window is TIMELESS:
            self.total += amount
            self.has_fractions |= amount != floor(amount)

    def count(self):
        """The sum so far: an int, unless a fraction was added."""
        return self.total if self.has_fractions else int(self.total)

    def rate(self):
        """Return `count()` divided by the time for which the window has been open."""
        return self.total / (self.window.measured() or NAN)


cdef class Recorder:
    """What a Dataset, a History and a Level have in common.

    - `name` is the name of its field.
    - `key` is what identifies its capture in the results.
    """

    def __cinit__(self):
        self.window = current_window()
        self.name = "dataset"

    cdef void* grow(self) except NULL:
        cdef size_t used = self.size_in_bytes, wanted = used + min(3 * used + 256, LONGEST_STEP)
        self.memory, self.size_in_bytes = enlarged(self.memory, used, wanted), wanted
        return self.memory.start

    cdef int require_rows(self, Py_ssize_t count) except -1:
        if count > self.window.row_limit:
            raise SimulationError(
                f"the history of {self.name} has {count:,} rows, and only "
                f"{self.window.row_limit:,} are kept; raise it with experiment(history_limit=...)"
            )
        return 0

    cdef int request_capture(self) except -1:
        if self.key is None:
            raise SimulationError(
                f"{self.name} cannot be captured: only an entity that an attribute of the model or "
                "of a component holds can, in a collector"
            )
        self.window.captured.append(self)
        return 0

    def _file_as(self, str name not None, key):
        """Take the name of its place in the model, and the key of its capture."""
        self.name, self.key = name, key

    def median(self):
        """Return `quantile(0.5)`."""
        return self.quantile(0.5)

    def stddev(self):
        """The same as `std()`."""
        return self.std()

    def acf(self, lags=20):
        """Return an array of the autocorrelation of `values()` at lags 0 to `lags`.

        A history's rows are not weighted by their durations.
        """
        return _series.acf(self.values(), lags)

    def pacf(self, lags=20):
        """Return an array of the partial autocorrelation of `values()`, as `acf` does."""
        return _series.pacf(self.values(), lags)

    def print(self):
        """Print the samples, or a history's rows."""
        _reports.show(_reports.listing(self))

    def fivenum(self):
        """Print the minimum, the quartiles and the maximum."""
        _reports.show(_reports.fivenum(self))

    def histogram(self, bins=20, low=0, high=0):
        """Print a histogram with `bins` bins from `low` to `high`. Equal limits span the data."""
        _reports.show(_reports.histogram(self, bins, low, high))

    def correlogram(self, lags=20):
        """Print a chart of `acf(lags)`."""
        _reports.show(_reports.correlogram(self, lags, _series.acf))

    def pacf_correlogram(self, lags=20):
        """Print a chart of `pacf(lags)`."""
        _reports.show(_reports.correlogram(self, lags, _series.pacf))

    def print_file(self, path, append=1):
        """Write what `print()` shows to the file `path`, with every digit of each number.

        It adds to the file, or with `append=0` replaces it.
        """
        _reports.save(path, append, _reports.listing(self, True))

    def fivenum_file(self, path, append=1):
        """Write what `fivenum()` shows to a file, as `print_file` does."""
        _reports.save(path, append, _reports.fivenum(self, True))

    def histogram_file(self, path, append=1, bins=20, low=0, high=0):
        """Write what `histogram()` shows to a file, as `print_file` does."""
        _reports.save(path, append, _reports.histogram(self, bins, low, high, True))

    def correlogram_file(self, path, append=1, lags=20):
        """Write what `correlogram()` shows to the file `path`. `append=0` replaces the file."""
        _reports.save(path, append, _reports.correlogram(self, lags, _series.acf))

    def pacf_correlogram_file(self, path, append=1, lags=20):
        """Write what `pacf_correlogram()` shows to the file `path`. `append=0` replaces it."""
        _reports.save(path, append, _reports.correlogram(self, lags, _series.pacf))


@cython.final
cdef class Dataset(Recorder):
    """Samples, such as each customer's wait. Statistics of no samples are NaN.

    Declare it as `waits: sim.Dataset`. It is emptied when the warm-up ends, and goes on recording
    through the cooldown. The samples are dropped with the trial, unless a collector calls
    `capture()`. Outside a trial, `Dataset()` simply keeps all that it is given.

    - `name` is the name of its field.
    - `key` is what identifies its capture in the results.

    ```python
    waits = sim.Dataset()
    for minutes in (2, 4, 9):
        waits.add(minutes)
    assert (waits.count(), waits.mean(), waits.median()) == (3, 5, 4)
    ```
    """

    def __init__(self, *, str name not None="dataset"):
        self.name = name
        self.window.entities_made += 1

    cdef inline void discard_warmup(self) noexcept:
        if self.warmed_up != self.window.warmed_up:
            self.warmed_up = self.window.warmed_up
            self.size = self.summed = self.squared = 0
            self.ranking = None

    cdef int append_slowly(self, double sample) except -1:
        if sample != sample:
            raise ValueError(f"a sample for {self.name} is NaN")
        self.discard_warmup()
        if self.size == self.allocated:
            self.samples = <double*>self.grow()
            self.allocated = self.size_in_bytes // sizeof(double)
        return self.write(sample)

    cdef void sum_up(self) noexcept:
        self.discard_warmup()
        if self.summed == 0:
            self.total = self.total_error = 0
            self.low, self.high = INFINITY, -INFINITY
        cdef double total = self.total, error = self.total_error, low = self.low, high = self.high
        cdef double sample, grown, absorbed
        for sample in self.samples[self.summed : self.size]:
            grown = total + sample  # Knuth's two-sum keeps what this rounds away
            absorbed = grown - total
            error += (total - (grown - absorbed)) + (sample - absorbed)
            total = grown
            low, high = min(low, sample), max(high, sample)
        self.total, self.total_error, self.low, self.high = total, error, low, high
        self.summed = self.size

    def add(self, value):
        """Record one sample. Raises ValueError if it is NaN."""
        self.append(as_real(value, "a sample"))

    def count(self):
        """Return the number of samples."""
        self.discard_warmup()
        return self.size

    def mean(self):
        """Return the arithmetic mean of the samples."""
        self.sum_up()
        if self.size == 0:
            return NAN
        return (self.total + self.total_error if isfinite(self.total) else self.total) / self.size

    def min(self):
        """Return the least sample."""
        self.sum_up()
        return self.low if self.size else NAN

    def max(self):
        """Return the greatest sample."""
        self.sum_up()
        return self.high if self.size else NAN

    def std(self):
        """The standard deviation, with divisor n - 1; 0 for one sample."""
        self.discard_warmup()
        if self.size < 2:
            return 0.0 if self.size else NAN
        if self.squared == 0:
            self.centre = self.squares = 0
        cdef double sample, step
        for sample in self.samples[self.squared : self.size]:  # Welford's method
            sample -= self.samples[0]
            self.squared += 1
            step = sample - self.centre
            self.centre += step / self.squared
            self.squares += step * (sample - self.centre)
        return sqrt(fabs(self.squares) / (self.size - 1))

    def quantile(self, q):
        """Return the quantile at `q`, from 0 to 1, interpolated as by `numpy.quantile`."""
        fraction = as_fraction(q)
        self.discard_warmup()
        if self.size == 0:
            return NAN
        if self.ranking is None:
            self.ranking = _series.Ranking()
        cdef Py_ssize_t start = self.ranking.wanted_from(self.size)
        return self.ranking.quantile(copied(self.samples + start, self.size - start), fraction)

    def values(self):
        """A copy of the samples, in the order that they were added."""
        self.discard_warmup()
        return copied(self.samples, self.size)

    def table(self):
        """The samples, as an array with one column."""
        return self.values().reshape(-1, 1)

    def distribution(self):
        """The distinct samples, ascending, and how often each occurs."""
        return np.unique(self.values(), return_counts=True)

    def capture(self):
        """Keep the samples for `exp.dataset(name)`. Call it in a collector.

        Raises SimulationError unless an attribute of the model or of a component holds this.
        """
        self.request_capture()


cdef object quick_add(PyObject* dataset, PyObject** given, Py_ssize_t count, PyObject* names):
    if unlikely(not is_one_float(given, count, names)):
        return any_add(dataset, given, count, names)
    (<Dataset>dataset).append(float_value(given[0]))


cdef Call any_add = add_shortcut(Dataset.__dict__["add"], quick_add)


cdef object copied(double* numbers, Py_ssize_t count):
    array = np.empty(count)
    cdef double[::1] view = array
    if count:
        memcpy(&view[0], numbers, count * sizeof(double))
    return array


cdef inline double added_squares(double area, double span, double level, double duration) noexcept:
    # What the last stretch of `span`, which `area` includes, adds to the squared deviations.
    if duration >= span:
        return 0
    cdef double earlier_mean = (area - level * duration) / (span - duration)
    return duration * (level - earlier_mean) * (level - area / span)


cdef inline void sum_ordinary_rows(History history, uint64_t* pause) noexcept:
    # As History.sum_up(), for as long as the rows are narrow, and at levels that it has seen.
    cdef RowReader row = history.summed
    cdef int64_t level = row.level, low = history.low, high = min(history.high, history.levels - 1)
    cdef double* time_at = history.time_at
    cdef double duration, area = history.area, time = time_of(&row)
    cdef Py_ssize_t instants = 0
    cdef uint64_t word, levels_above = high - low
    if level > high:
        return
    while row.next != pause:
        word = row.next[0]
        if unlikely(is_wide(word) or <uint64_t>(level + change_in(word) - low) > levels_above):
            break
        row.time_bits += gap_in(word)
        duration, time = time_of(&row) - time, time_of(&row)
        area += level * duration
        time_at[level] += duration
        instants += word < LEAST_GAP
        level, row.next = level + change_in(word), row.next + 1
    history.changes += row.next - history.summed.next
    history.lasting += row.next - history.summed.next - instants
    history.summed, history.area = RowReader(row.next, row.time_bits, level), area


cdef History new_history(str name):
    cdef History history = History.__new__(History)
    history.name = name
    history.created_at = history.window.now
    return history


@cython.final
cdef class History(Recorder):
    """An entity's level through the window, as rows of time, value and duration.

    An entity's `history()` gives one. Each value counts for as long as it lasted. Its statistics
    are exact however long the trial runs, but it keeps at most the experiment's `history_limit` of
    rows. Past that, calls that need the rows raise SimulationError.

    - `name` is the name of its entity.
    - `key` is what identifies its capture in the results.
    """

    def __cinit__(self):
        self.scale = 1
        self.stride = self.until_milestone = 4

    def __dealloc__(self):
        PyMem_Free(self.time_at)
        PyMem_Free(self.milestones)

    cdef int begin(self) except -1:
        # Makes the opening row, if it is due.
        cdef double start = max(self.window.opened_at, self.created_at)
        if self.cursor == NULL and start <= self.end():
            self.make_room()
            self.created_at, self.changes = start, 1
            self.low = self.high = self.last_level()
            self.add_wide_row(start, self.last_level())
            self.summed = RowReader(self.cursor, self.written_at, self.last_level())
        return 0

    cdef Py_ssize_t make_room(self) except -1:
        # For one row, at least. Returns how many more narrow ones will then fit.
        cdef Py_ssize_t used = self.cursor - self.words, read = self.summed.next - self.words
        cdef Py_ssize_t allowed = self.window.row_limit - (used - self.wide_rows)
        if not self.has_lost_rows and (self.drops_rows or allowed <= 0):
            self.sum_up()
            self.has_lost_rows, self.memory, self.size_in_bytes, used, read = True, None, 0, 0, 0
        cdef bint is_full = <size_t>used + 2 > self.size_in_bytes // 8
        if is_full and self.has_lost_rows and self.size_in_bytes >= SCRATCH:
            self.sum_up()
            used = read = 0
        elif is_full:
            self.words = <uint64_t*>self.grow()
        self.cursor = self.stop = self.room_ends = self.words + used
        self.summed.next = self.words + read
        cdef Py_ssize_t spare = self.size_in_bytes // 8 - used - 2
        return spare if self.has_lost_rows else min(spare, allowed - 1)

    cdef void add_wide_row(self, double time, int64_t level) noexcept:
        self.written_at = bits_of(time)
        write_wide_row(self.cursor, self.written_at, level)
        self.cursor += 2
        self.wide_rows += 1

    cdef int change_slowly(self, int64_t change) except -1:
        cdef Py_ssize_t spare
        if self.window.is_open:
            if not (self.cursor < self.room_ends and self.add_narrow_row(change)):
                self.begin()
                spare = self.make_room()
                if not self.add_narrow_row(change):
                    self.add_wide_row(self.window.now, self.level + change)
                self.room_ends = self.cursor + spare
                self.stop = self.room_ends if self.excess is None else self.cursor
        elif not self.outlived and self.window.closed_at <= self.window.now:
            self.closing_level, self.outlived = self.level, True
        self.level += change
        return 0 if self.excess is None else self.excess.change_to(max(0, self.level - self.bound))

    cdef int change_to(self, int64_t level) except -1:
        return 0 if level == self.level else self.change_by(level - self.level)

    cdef int set_bound(self, int64_t bound) except -1:
        if self.excess is None:
            self.excess = self.sibling("excess", 0)
        self.bound, self.stop = bound, self.cursor
        return self.excess.change_to(max(0, self.level - bound))

    cdef bint catch_up(self) except -1:
        self.begin()
        self.sum_up()
        return self.changes > 0

    cdef int sum_up(self) except -1:
        cdef double duration
        cdef int64_t level
        cdef uint64_t* start
        cdef uint64_t* pause
        while self.summed.next != self.cursor:
            start = self.summed.next
            pause = start + min(self.cursor - start, self.until_milestone)
            sum_ordinary_rows(self, pause)
            if self.summed.next != pause:
                level, duration = self.summed.level, -time_of(&self.summed)
                read_row(&self.summed)
                duration += time_of(&self.summed)
                self.area += level * duration
                self.low = min(self.low, self.summed.level)
                self.high = max(self.high, self.summed.level)
                self.changes, self.lasting = self.changes + 1, self.lasting + (duration > 0)
                if level < self.levels:
                    self.time_at[level] += duration
                else:
                    self.add_time(level, duration)
            self.until_milestone -= self.summed.next - start
            if self.until_milestone <= 0:
                self.add_milestone()
        return 0

    cdef int add_milestone(self) except -1:
        cdef Py_ssize_t index
        if self.milestones == NULL:
            self.milestones = <Milestone*>PyMem_Malloc(MOST_MILESTONES * sizeof(Milestone))
            if self.milestones == NULL:
                raise MemoryError
        self.milestones[self.milestone_count] = Milestone(time_of(&self.summed), self.area)
        self.milestone_count += 1
        if self.milestone_count == MOST_MILESTONES:
            self.milestone_count, self.stride = MOST_MILESTONES // 2, 2 * self.stride
            for index in range(self.milestone_count):
                self.milestones[index] = self.milestones[2 * index + 1]
        self.until_milestone = self.stride
        return 0

    cdef tuple quarters(self):
        if not self.catch_up() or self.end() == self.created_at:
            return None
        known = [(each.time, each.area) for each in self.milestones[: self.milestone_count]]
        known += [(time_of(&self.summed), self.area), (self.end(), self.total())]
        return _series.quarter_means(self.created_at, known, self.scale)

    cdef double end(self) noexcept:
        return min(self.window.now, self.window.closed_at)

    cdef double lately(self) noexcept:
        # How long the last row has lasted.
        return self.end() - time_of(&self.summed)

    cdef int64_t last_level(self) noexcept:
        return self.closing_level if self.outlived else self.level

    cdef int add_time(self, int64_t level, double duration) except -1:
        self.lasted_unbounded |= level == INT64_MAX and duration > 0
        if self.scale != 1:
            span = time_of(&self.summed) - self.created_at
            self.squares += added_squares(self.area, span, level, duration)
            return 0
        # The array follows a level that climbs gradually, but not one that leaps.
        cdef int64_t levels = max(2 * self.levels, 32)
        while levels <= level and levels < 4096:
            levels *= 2
        if level < levels <= max(4096, 4 * self.changes):
            grown = <double*>PyMem_Realloc(self.time_at, levels * sizeof(double))
            if grown == NULL:
                raise MemoryError
            self.time_at = grown
            memset(self.time_at + self.levels, 0, (levels - self.levels) * sizeof(double))
            self.levels = levels
            self.time_at[level] = duration
        elif duration > 0:
            if self.time_at_sparse is None:
                self.time_at_sparse = {}
            self.time_at_sparse[level] = self.time_at_sparse.get(level, 0.0) + duration
        return 0

    cdef double total(self) except? -1:
        return self.area + self.last_level() * self.lately() if self.catch_up() else 0

    cdef double average(self) except? -1:
        if not self.catch_up() or self.end() == self.created_at:
            return NAN
        return self.total() / (self.end() - self.created_at) / self.scale

    cdef History sibling(self, str suffix, int64_t level):
        cdef History history = new_history(f"{self.name} ({suffix})")
        history.created_at, history.scale, history.level = self.created_at, self.scale, level
        return history

    cdef int rescale(self, int64_t factor) except -1:
        if self.catch_up() and self.end() > self.created_at:
            # What the stretch since the last change adds is counted when it ends.
            span = self.end() - self.created_at
            unfinished = added_squares(self.total(), span, self.last_level(), self.lately())
            self.squares = (self.std() ** 2 * span - unfinished) * factor * factor
        self.unscaled_rows, self.summed.level = self.changes, scaled(self.summed.level, factor)
        self.scale, self.area = factor, self.area * factor
        for index in range(self.milestone_count):
            self.milestones[index].area *= factor
        self.levels, self.time_at_sparse = 0, None
        self.low, self.high = scaled(self.low, factor), scaled(self.high, factor)
        self.level, self.bound = scaled(self.level, factor), scaled(self.bound, factor)
        self.closing_level = scaled(self.closing_level, factor)
        return 0 if self.excess is None else self.excess.rescale(factor)

    def count(self):
        """The number of rows: one at the window's opening, one per change, one at its close."""
        return self.changes + (not self.window.is_open) if self.catch_up() else 0

    def mean(self):
        """The mean, weighted by duration."""
        return self.average()

    def min(self):
        """The least value in the window, however briefly it lasted."""
        return <double>self.low / self.scale if self.catch_up() else NAN

    def max(self):
        """The greatest value in the window, however briefly it lasted."""
        return <double>self.high / self.scale if self.catch_up() else NAN

    def std(self):
        """The population standard deviation, weighted by duration."""
        if self.scale == 1 or self.average() != self.average():
            return sqrt(_series.central_moment(*self.distribution(), 2))
        cdef double span = self.end() - self.created_at
        unfinished = added_squares(self.total(), span, self.last_level(), self.lately())
        return sqrt(fabs(self.squares + unfinished) / span) / self.scale

    def quantile(self, q):
        """The smallest value whose cumulative duration reaches the fraction `q`."""
        return _series.lasting_quantile(self, as_fraction(q))

    def distribution(self):
        """The values that lasted any time, ascending, and the total time at each."""
        if not self.catch_up():
            return np.empty(0), np.empty(0)
        if self.scale == 1:
            sparse, lately = self.time_at_sparse or {}, self.lately()
            seen = np.concatenate([np.arange(self.levels), list(sparse), [self.last_level()]])
            spans = np.concatenate([copied(self.time_at, self.levels), [*sparse.values(), lately]])
        else:
            _, seen, spans = self.table().T
        return _series.time_at_each(seen, spans)

    def _was_unbounded(self):
        """Whether a capacity spent any time with no bound."""
        if not self.catch_up():
            return False
        return self.lasted_unbounded or (self.last_level() == INT64_MAX and self.lately() > 0)

    def _lasting_rows(self):
        return self.lasting + (self.lately() > 0) if self.catch_up() else 0

    def _require_rows(self):
        if self.drops_rows:
            raise SimulationError(
                f"the rows of {self.name} are kept only for a model whose own code captures a "
                "line's history, or with experiment(event_log=True)"
            )
        self.require_rows(self.count())

    def table(self):
        """The rows, as an array with the columns time, value and duration."""
        self._require_rows()
        table = np.empty((self.count(), 3))
        cdef double[:, ::1] cells = table
        cdef RowReader row = RowReader(self.words, 0, 0)
        cdef Py_ssize_t index, written = min(self.changes, len(table))
        for index in range(written):
            if index == self.unscaled_rows:
                row.level = scaled(row.level, self.scale)
            read_row(&row)
            cells[index, 0] = time_of(&row)
            cells[index, 1] = scaled(row.level, self.scale if index < self.unscaled_rows else 1)
        if written:
            table[written:, :2] = self.end(), self.last_level()
            table[:, 1] /= self.scale
            table[:, 2] = np.diff(table[:, 0], append=self.end())
        return table

    def values(self):
        """The value in each row."""
        return self.table()[:, 1]

    def capture(self):
        """Keep the rows for `exp.history(name)`. Call it in a collector."""
        self._require_rows()
        self.request_capture()


@cython.final
cdef class Waits:
    """The waits in one line, as `line.waits()` gives them. Statistics of no waits are NaN.

    - `served` counts the calls that succeeded.
    - `gave_up` counts those that timed out, or were ended in another way.
    - `waiting` counts those that are still in line.
    """

    def __repr__(self):
        counts = f"{self.served} served, {self.gave_up} gave up, {self.waiting} waiting"
        return f"<Waits: {counts}; mean {self.mean():g}>"

    def count(self):
        """Return how many waits there are: `served`, `gave_up` and `waiting` together."""
        return self.served + self.gave_up + self.waiting

    def mean(self):
        """Return the mean wait, of all that `count()` counts."""
        return self.first + self.total / self.count() if self.count() else NAN

    def std(self):
        """The standard deviation, with divisor n - 1; 0 for one wait."""
        cdef double count = self.count() or NAN
        return sqrt(fabs(self.squares - self.total * self.total / count) / (count - 1 or 1))

    def max(self):
        """Return the longest wait."""
        return self.longest if self.count() else NAN
