"""Timetables of capacities and of arrival rates."""

cimport cython
from libc.math cimport INFINITY, NAN, exp, floor, fmod, sqrt
from libc.stdint cimport UINT64_MAX

from cimba._arguments cimport as_real
from cimba._core cimport active
from cimba._samplers cimport epoch
from cimba.random cimport main_stream

from collections.abc import Mapping

import numpy as np

from cimba._arguments import finite_number
from cimba.random import fmix64


def steps_of(table, period):
    """The checked (time, value) pairs of a dict or a list of pairs, and the period as a float."""
    repeats = period is not None and period != INFINITY
    period = finite_number(period, "period", 0) if repeats else INFINITY
    try:
        pairs = table.items() if hasattr(table, "items") else table
        steps = [(time, value) for time, value in pairs]
    except (TypeError, ValueError):
        raise TypeError(f"a timetable is a dict or a list of pairs, not {table!r}") from None
    steps = [(finite_number(time, "a timetable's time"), value) for time, value in steps]
    steps = sorted(steps, key=first) if isinstance(table, Mapping) else steps
    times = [time for time, _ in steps]
    if not times or sorted(set(times)) != times:
        raise ValueError(f"a timetable needs times that rise, not {times}")
    if period != INFINITY and not (0 <= times[0] and max(times) < period):
        raise ValueError(f"the times must be from 0 to below the period, {period:g}, not {times}")
    return steps, period


def first(pair):
    return pair[0]


cdef class Timetable:
    """Values that hold from given times. Before the first, a one-off table's value is zero."""

    def __cinit__(self, table, period=None):
        steps, self.period = steps_of(table, period)
        if self.period == INFINITY:
            steps.insert(0, (-INFINITY, 0))
        elif steps[0][0] > 0:
            steps.insert(0, (0, steps[len(steps) - 1][1]))
            self.wraps = True
        self.times = np.array([time for time, _ in steps], np.float64)
        self.values = np.array([finite_number(each, "a timetable's value", 0) for _, each in steps])

    def __reduce__(self):
        steps = list(zip(self.times, self.values))
        return type(self), (steps[self.wraps or self.period == INFINITY :], self.period)

    cdef Py_ssize_t step_at(self, double phase) noexcept:
        cdef Py_ssize_t middle, low = 0, high = self.times.shape[0]
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if self.times[middle] <= phase else (low, middle)
        return low

    cdef double end_of(self, Py_ssize_t step) noexcept:
        return self.times[step + 1] if step + 1 < self.times.shape[0] else self.period

    def value_at(self, time):
        return self.values[self.step_at(phase_of(finite_number(time, "time"), self.period))]

    def peak(self):
        return max(self.values)

    def changes(self, double after):
        """Each later time at which a value starts, with that value."""
        cdef double phase = phase_of(after, self.period)
        cdef double cycle = floor((after - phase) / self.period + 0.5)
        cdef Py_ssize_t step = self.step_at(phase)
        while self.end_of(step) != INFINITY:
            step = (step + 1) % self.times.shape[0]
            cycle += step == 0
            if step or not self.wraps:
                yield self.times[step] + (cycle * self.period if cycle else 0), self.values[step]


cdef double phase_of(double time, double period) noexcept:
    cdef double phase = fmod(time, period)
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
            level = self.stream.normal(-(self.daily**2 + self.passing**2) / 2, self.daily)
            drift = self.stream.normal(0, self.passing)
            for i in range(steps):
                self.factors[i] = exp(level + drift)
                drift = self.stream.normal(self.persistence * drift, renewal * self.passing)
        return self.factors[min(<Py_ssize_t>phase_of(step, steps), steps - 1)]


cdef class RateProfile(Timetable):
    """Poisson arrivals whose rate steps through `{time: rate}`, and repeats with a `period`."""

    def __cinit__(self, table, period=None):
        cdef Py_ssize_t step
        for step in range(self.times.shape[0] if self.period != INFINITY else 0):
            self.per_period += self.values[step] * (self.end_of(step) - self.times[step])
        self.good_until = UINT64_MAX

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

    def gap(self, scale=1.0, Stream stream=None):
        """The time from now to the next arrival, with every rate multiplied by `scale`.

        It is infinite if there will be none.
        """
        cdef double factor = as_real(scale, "scale")
        if not 0 <= factor < INFINITY:
            raise ValueError(f"scale must be zero or more, and finite, not {scale!r}")
        cdef Trial trial = active()
        if self.good_until < epoch:
            self.stand_in, self.good_until = self._current(), epoch
        cdef double left = (main_stream if stream is None else stream).draw_exponential(1) / factor
        return (self if self.stand_in is None else self.stand_in).walk(trial, left)

    cdef double walk(self, Trial trial, double left) except -1:
        # Inversion: walk on until the expected number of arrivals reaches an exponential draw.
        cdef double phase = phase_of(trial.now, self.period), gap = 0, span, rate, number = 0
        cdef Py_ssize_t step = self.step_at(phase), steps = self.times.shape[0]
        if not left < INFINITY or (self.period != INFINITY and self.per_period == 0):
            return INFINITY
        # Whole periods are skipped, but with swings only so many that those average out.
        if self.period != INFINITY and left > self.per_period * (1 if self.swings is None else 1e4):
            gap, left = floor(left / self.per_period) * self.period, fmod(left, self.per_period)
        if self.swings is not None:
            number = floor((trial.now + gap - phase) / self.period + 0.5) * steps + step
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
