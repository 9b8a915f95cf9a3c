"""Timetables of capacities and of arrival rates."""

cimport cython
from libc.math cimport INFINITY, floor, fmod

from cimba._arguments cimport as_real
from cimba._core cimport active
from cimba.random cimport Stream, main_stream

from collections.abc import Mapping

import numpy as np

from cimba._arguments import finite_number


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
cdef class RateProfile(Timetable):
    """Poisson arrivals whose rate steps through `{time: rate}`, and repeats with a `period`."""

    def __cinit__(self, table, period=None):
        cdef Py_ssize_t step
        for step in range(self.times.shape[0] if self.period != INFINITY else 0):
            self.per_period += self.values[step] * (self.end_of(step) - self.times[step])

    def gap(self, scale=1.0, Stream stream=None):
        """The time from now to the next arrival, with every rate multiplied by `scale`.

        It is infinite if there will be none.
        """
        cdef double factor = as_real(scale, "scale")
        if not 0 <= factor < INFINITY:
            raise ValueError(f"scale must be zero or more, and finite, not {scale!r}")
        cdef double phase = phase_of(active().now, self.period), gap = 0, span
        # Inversion: walk on until the expected number of arrivals reaches an exponential draw.
        cdef double left = (main_stream if stream is None else stream).draw_exponential(1) / factor
        cdef Py_ssize_t step = self.step_at(phase)
        if not left < INFINITY or (self.period != INFINITY and self.per_period == 0):
            return INFINITY
        if self.period != INFINITY and left > self.per_period:
            gap, left = floor(left / self.per_period) * self.period, fmod(left, self.per_period)
        while True:
            span = self.end_of(step) - phase
            if self.values[step] > 0 and left < self.values[step] * span:
                return gap + left / self.values[step]
            if span == INFINITY:
                return INFINITY
            gap, left = gap + span, left - self.values[step] * span
            step = (step + 1) % self.times.shape[0]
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
