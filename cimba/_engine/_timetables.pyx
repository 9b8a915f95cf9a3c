"""Timetables of capacities and of arrival rates."""

cimport cython
from libc.math cimport INFINITY, NAN, exp, fabs, floor, fmod, isnan, remainder, sqrt
from libc.stdint cimport UINT64_MAX, int64_t

from cimba._engine._arguments cimport as_real
from cimba._core cimport active
from cimba._engine._samplers cimport epoch
from cimba.random cimport main_stream

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from cimba._engine._arguments import finite_number
from cimba._engine._dated_tables import DatedTable, dated_table, is_dated
from cimba._engine._dates import required
from cimba.random import fmix64


def steps_of(table, period, holidays=None, on_holidays=None):
    """The checked (time, value) pairs of a dict or a list of pairs, and the period as a float.

    If they depend on the experiment's unit or date, it gives a DatedTable and infinity.
    """
    if type(table) is DatedTable:
        return table, INFINITY
    try:
        pairs = table.items() if hasattr(table, "items") else table
        steps = [(time, value) for time, value in pairs]
    except (TypeError, ValueError):
        raise TypeError(f"a timetable is a dict or a list of pairs, not {table!r}") from None
    if holidays is not None or on_holidays is not None or needs_dates(steps, period):
        return dated_table(steps, period, holidays, on_holidays), INFINITY
    repeats = period is not None and period != INFINITY
    period = finite_number(period, "period", 0) if repeats else INFINITY
    steps = [(finite_number(time, "a timetable's time"), value) for time, value in steps]
    steps = sorted(steps, key=first) if isinstance(table, Mapping) else steps
    times = [time for time, _ in steps]
    if not times or sorted(set(times)) != times:
        raise ValueError(f"a timetable needs times that rise, not {times}")
    if period != INFINITY and not (0 <= times[0] and max(times) < period):
        raise ValueError(f"the times must be from 0 to below the period, {period:g}, not {times}")
    return tuple(steps), period


cdef bint needs_dates(list steps, object period) except -1:
    for time in [period, *[time for time, _ in steps]]:
        if not (time is None or type(time) is float or type(time) is int) and is_dated(time):
            return True
    return False


def checked_value(value):
    return finite_number(value, "a timetable's value", 0)


def first(pair):
    return pair[0]


cdef class Timetable:
    """Values that hold from given times. Before the first, a one-off table's value is zero."""

    def __cinit__(self, table, period=None, *, holidays=None, on_holidays=None):
        steps, self.cycle = steps_of(table, period, holidays, on_holidays)
        if type(steps) is DatedTable:
            self.dated, steps = steps.with_values(checked_value), ()
        steps = list(steps)
        if self.cycle == INFINITY:
            steps.insert(0, (-INFINITY, 0))
        elif steps[0][0] > 0:
            steps.insert(0, (0, steps[len(steps) - 1][1]))
            self.wraps = True
        self.times = np.array([time for time, _ in steps], np.float64)
        self.values = np.array([checked_value(each) for _, each in steps])

    def __reduce__(self):
        if self.dated is not None:
            return type(self), (self.dated,)
        steps = list(zip(self.times, self.values))
        return type(self), (steps[self.wraps or self.cycle == INFINITY :], self.cycle)

    cdef Py_ssize_t step_at(self, double phase) noexcept:
        return last_at(&self.times[0], self.times.shape[0], phase)

    cdef double end_of(self, Py_ssize_t step) noexcept:
        return self.times[step + 1] if step + 1 < self.times.shape[0] else self.cycle

    def _placed(self):
        """It on the running trial's clock; None if its times are those of any clock."""
        return None if self.dated is None else placed(self.dated)

    @property
    def period(self):
        """Infinity if it does not repeat."""
        on_clock = self._placed()
        return self.cycle if on_clock is None else on_clock.period

    def value_at(self, time):
        if (on_clock := self._placed()) is not None:
            return on_clock.value_at(time)
        return self.own_value_at(finite_number(time, "time"))

    cdef double own_value_at(self, double time) noexcept:
        return self.values[self.step_at(phase_of(time, self.cycle))]

    def peak(self):
        on_clock = self._placed()
        return max(self.values) if on_clock is None else on_clock.peak()

    def changes(self, after):
        """Each later time at which a value starts, with that value."""
        if (on_clock := self._placed()) is not None:
            return on_clock.changes(after)
        return self._own_changes(as_real(after, "time"))

    def _own_changes(self, double after):
        cdef double phase = phase_of(after, self.cycle)
        cdef double turns = floor((after - phase) / self.cycle + 0.5)
        cdef Py_ssize_t step = self.step_at(phase)
        while self.end_of(step) != INFINITY:
            step = (step + 1) % self.times.shape[0]
            turns += step == 0
            if step or not self.wraps:
                yield self.times[step] + (turns * self.cycle if turns else 0), self.values[step]


cdef inline Py_ssize_t last_at(const double* times, Py_ssize_t high, double time) noexcept:
    cdef Py_ssize_t middle, low = 0
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if times[middle] <= time else (low, middle)
    return low


cdef double phase_of(double time, double period) noexcept:
    cdef double phase
    if 0 <= time < 2.0**52 and 1 <= period < 2.0**52 and period == <int64_t>period:
        phase = time - <int64_t>(time / period) * period  # exact, and far quicker than fmod()
        if phase >= 0:
            return phase
    phase = fmod(time, period)
    return phase + period if phase < 0 and period != INFINITY else phase


@cython.final
cdef class Swings:
    """Lognormal factors with a mean of 1: one for each day, times one that drifts within it."""

    def __cinit__(self, Py_ssize_t steps, double daily, double passing, double persistence, tag):
        self.daily, self.passing, self.persistence, self.tag = daily, passing, persistence, tag
        self.stream, self.factors, self.day = Stream(), np.ones(max(steps, 1)), NAN

    def of_days(self, uint64_t seed, Py_ssize_t days):
        """The factors in a trial with that seed, with a row for each day."""
        cdef Py_ssize_t step, steps = self.factors.shape[0]
        return np.reshape([self.factor(seed, step) for step in range(days * steps)], (days, steps))

    cdef double factor(self, uint64_t seed, double step) except -1:
        cdef Py_ssize_t i, steps = self.factors.shape[0]
        cdef double level, drift, day = floor(step / steps)
        cdef double renewal = sqrt(1 - self.persistence * self.persistence)
        if day != self.day or seed != self.seed:
            self.stream.restart(fmix64(fmix64(seed, self.tag), int(day) % 2**64))
            self.day, self.seed = day, seed
            level = self.stream.draw_normal(-(self.daily**2 + self.passing**2) / 2, self.daily)
            drift = self.stream.draw_normal(0, self.passing)
            for i in range(steps):
                self.factors[i] = exp(level + drift)
                drift = self.stream.draw_normal(self.persistence * drift, renewal * self.passing)
        return self.factors[min(<Py_ssize_t>phase_of(step, steps), steps - 1)]


cdef class RateProfile(Timetable):
    """Poisson arrivals whose rate steps through `{time: rate}`, and repeats with a `period`.

    Times may be clock times such as "Mon-Fri 09:00", dates or timedeltas. Rates are then for one
    `time_unit` of the experiment. `holidays` and `on_holidays` are as in `sim.shifts`.
    """

    def __cinit__(self, table, period=None, *, holidays=None, on_holidays=None):
        cdef Py_ssize_t step
        for step in range(self.times.shape[0] if self.cycle != INFINITY else 0):
            self.per_period += self.values[step] * (self.end_of(step) - self.times[step])
        self.good_until = UINT64_MAX if self.dated is None else 0

    @staticmethod
    def from_timestamps(times, *, period, step, **options):
        """The profile of the arrivals at `times`, with a rate for each `step` of the `period`.

        `cimba.inputs.FittedProfile` has the options, and is what this returns.
        """
        from cimba.inputs import FittedProfile

        return FittedProfile(times, period=period, step=step, **options)

    def _swing(self, Swings swings):
        self.swings = swings

    def _follow(self):
        """From now on, `_current()` gives the profile that draws for it in each trial."""
        self.good_until = 0

    def _current(self):
        return None

    def gap(self, scale=1.0, Stream stream=None):
        """The time from now to the next arrival, with every rate multiplied by `scale`.

        It is infinite if there will be none.
        """
        cdef double factor = as_real(scale, "scale")
        if not 0 <= factor < INFINITY:
            raise ValueError(f"scale must be zero or more, and finite, not {scale!r}")
        cdef Trial trial = active()
        if self.good_until < epoch:
            self.stand_in, self.placed, self.good_until = self._current(), self._placed(), epoch
        cdef double left = (main_stream if stream is None else stream).draw_exponential(1) / factor
        if self.placed is not None:
            return self.placed.walk(trial, left)
        return (self if self.stand_in is None else self.stand_in).walk(trial, trial.now, left)

    cdef double expected_by(self, double time) noexcept:
        # The arrivals since some fixed time, at the mean rates.
        cdef double phase = phase_of(time, self.cycle), total = 0
        cdef Py_ssize_t step
        if self.cycle != INFINITY:
            total = floor((time - phase) / self.cycle + 0.5) * self.per_period
        for step in range(self.step_at(phase) + 1):
            if self.values[step] > 0:
                total += self.values[step] * (min(self.end_of(step), phase) - self.times[step])
        return total

    cdef double walk(self, Trial trial, double now, double left) except -1:
        # Inversion: walk on until the expected number of arrivals reaches an exponential draw.
        cdef double phase = phase_of(now, self.cycle), gap = 0, span, rate, number = 0
        cdef Py_ssize_t step = self.step_at(phase), steps = self.times.shape[0]
        if not left < INFINITY or (self.cycle != INFINITY and self.per_period == 0):
            return INFINITY
        # Whole periods are skipped, but with swings only so many that those average out.
        if self.cycle != INFINITY and left > self.per_period * (1 if self.swings is None else 1e4):
            gap, left = floor(left / self.per_period) * self.cycle, fmod(left, self.per_period)
        if self.swings is not None:
            number = floor((now + gap - phase) / self.cycle + 0.5) * steps + step
            if not number < INFINITY:
                return INFINITY
        while True:
            span, rate = self.end_of(step) - phase, self.values[step]
            if rate > 0 and self.swings is not None:
                rate *= self.swings.factor(trial.seed, number)
            if rate > 0 and left < rate * span:
                return gap + left / rate
            if span == INFINITY:
                return INFINITY
            gap, left = gap + span, left - rate * span
            step, number = (step + 1) % steps, number + 1
            phase = self.times[step]


def placed(table):
    """A DatedTable of numbers, on the running trial's clock."""
    return placed_by(table, required("a timetable has clock times, dates or timedeltas"))


def place(table, dates):
    return Placed(RateProfile(*table.usual(dates)), 0, dates.unit, 1, table.exceptions(dates))


cdef object placed_by = lru_cache(maxsize=256)(place)


@cython.final
cdef class Placed:
    """A timetable that has its own unit and zero, and perhaps holidays, on a trial's clock."""

    def __cinit__(
        self, RateProfile usual not None, double origin, double pace, double gain, exceptions=()
    ):
        self.usual, self.origin, self.pace, self.gain = usual, origin, pace, gain
        steps = [(-INFINITY, None), *exceptions, (INFINITY, None)]
        self.times = np.array([time for time, _ in steps], np.float64)
        self.values = np.array([NAN if value is None else value for _, value in steps], np.float64)
        self.highest = gain * max(list(usual.values) + [x for _, x in steps if x is not None])

    cdef Py_ssize_t exception_at(self, double time) noexcept:
        return last_at(&self.times[0], self.times.shape[0] - 1, time)

    cdef double own_time(self, object time) except? -1:
        # Rounding must not put the time of a step just before that step.
        cdef double own = self.origin + self.pace * finite_number(time, "time")
        return own + 1e-15 * fabs(own)

    cdef double own_value_at(self, double time) noexcept:
        cdef double value = self.values[self.exception_at(time)]
        return self.usual.own_value_at(time) if isnan(value) else value

    @property
    def period(self):
        return self.usual.cycle / self.pace

    def value_at(self, time):
        return self.gain * self.own_value_at(self.own_time(time))

    def peak(self):
        return self.highest

    def changes(self, after):
        for time, value in self._own_changes(self.own_time(after)):
            yield (time - self.origin) / self.pace, self.gain * value

    def _own_changes(self, double time):
        cdef Py_ssize_t i
        cdef double end, value = self.own_value_at(time), then
        for i in range(self.exception_at(time), self.times.shape[0] - 1):
            end = self.times[i + 1]
            for step in self.usual._own_changes(time) if isnan(self.values[i]) else ():
                if step[0] >= end:
                    break
                value = step[1]
                yield step
            if end != INFINITY:
                time, then = end, self.own_value_at(end)
                if then != value or self.is_entry(i + 1):
                    yield time, then
                value = then

    cdef bint is_entry(self, Py_ssize_t i) except -1:
        # A holiday's midnights bring no fresh crew, unless the usual table has an entry then too.
        cdef double time = self.times[i]
        if not (isnan(self.values[i]) or self.is_midnight(i)):
            return True
        return next(self.usual._own_changes(time - 0.5), (NAN,))[0] == time

    cdef bint is_midnight(self, Py_ssize_t i) noexcept:
        return fabs(remainder(self.times[i] - self.times[1], 86400)) < 1e-3

    cdef double walk(self, Trial trial, double left) except -1:
        cdef double start = self.origin + self.pace * trial.now, time = start, end, gap, rate
        cdef Py_ssize_t i = self.exception_at(time)
        left *= self.pace / self.gain
        while True:
            end, rate = self.times[i + 1], self.values[i]
            if isnan(rate):
                gap = self.usual.walk(trial, time, left)
            else:
                gap = left / rate if rate > 0 else INFINITY
            if end == INFINITY or time + gap < end:
                return (time - start + gap) / self.pace
            if isnan(rate):
                left -= self.usual.expected_by(end) - self.usual.expected_by(time)
            else:
                left -= rate * (end - time)
            left, time, i = max(left, 0.0), end, i + 1


@cython.final
cdef class Background(Upkeep):
    """Calls `function(self)`, and keeps a trial going only while `awaited()`."""

    def __cinit__(self, entity, str role, function, awaited):
        self.attend(entity, role)
        self.function, self.awaited = function, awaited

    cdef int fire(self, object data) except -1:
        self.function(self)
        return 0

    cdef bint is_awaited(self) except -1:
        return self.awaited()

    def schedule(self, double delay):
        self.plan_after(delay)

    def schedule_at(self, double time):
        self.plan_at(time)

    def cancel(self):
        self.unplan()
