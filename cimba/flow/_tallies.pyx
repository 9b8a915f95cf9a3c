# cython: nonecheck=True
"""Counts, durations and levels of tasks, flows and resources."""

cimport cython
from libc.math cimport NAN

from cimba._engine._stats cimport new_history

import random

cdef Py_ssize_t SAMPLE_SIZE = 50_000


@cython.final
cdef class Gauge:
    """A whole number over time. It is 0 from time 0 until it is first set."""

    def __cinit__(self, env):
        self.env = env
        self.restart(0, 0)

    cdef int restart(self, double now, int64_t level) except -1:
        self.window = Window()
        self.window.now = self.window.opened_at = now
        self.window.is_open = True
        self.window.row_limit = 1
        self.recorded = new_history("a level of a flow model")
        self.recorded.window = self.window
        self.recorded.created_at, self.recorded.level = now, level
        return 0

    cdef int set(self, int64_t level) except -1:
        if level != self.recorded.level:
            self.window.now = self.env._now
            self.recorded.change_to(level)
        return 0

    cdef int add(self, int64_t change) except -1:
        return self.set(self.recorded.level + change)

    def history(self):
        """The level up to now. It has every statistic, but no rows."""
        self.window.now = self.env.now
        return self.recorded

    @property
    def value(self):
        """The level now."""
        return self.recorded.level

    def area(self):
        """The integral of the level up to now."""
        levels, durations = self.history().distribution()
        return float(levels @ durations)

    def reset(self):
        """Keep the level, and forget its past."""
        self.restart(self.env.now, self.recorded.level)


@cython.final
cdef class Durations:
    """The count, mean and maximum are exact. Quantiles come from `sample`."""

    def __cinit__(self):
        self.sample = Dataset()

    cdef int add(self, double duration) except -1:
        self.count += 1
        self.total += duration
        self.longest = max(self.longest, duration)
        if self.sample.size < SAMPLE_SIZE:
            return self.sample.append(duration)
        if self.chance is None:
            self.chance = random.Random(0).random
        cdef Py_ssize_t place = <Py_ssize_t>(<double>self.chance() * self.count)
        if place < SAMPLE_SIZE:  # reservoir sampling
            self.sample.samples[place] = duration
            self.sample.summed = self.sample.squared = 0
        return 0

    def mean(self):
        return self.total / self.count if self.count else NAN

    def max(self):
        return self.longest if self.count else NAN


@cython.final
cdef class TaskTally:
    """`waits` end at an instance's first start, and `stays` at its finish."""

    def __cinit__(self):
        self.waits, self.stays = Durations(), Durations()
        self.entered_at = {}

    def __contains__(self, instance):
        return instance in self.entered_at

    cpdef enter(self, object instance, object now):
        self.arrived += 1
        self.entered_at[instance] = now

    cpdef start(self, object instance, object now):
        self.waits.add(<double>now - <double>self.entered_at[instance])

    cpdef interrupt(self, bint preempted):
        self.preempted += preempted
        self.interrupted += not preempted

    cpdef finish(self, object instance, object now):
        self.finished += 1
        self.stays.add(<double>now - <double>self.entered_at.pop(instance))

    cpdef drop(self, object instance, bint failed):
        del self.entered_at[instance]
        self.failed += failed
        self.abandoned += not failed

    cpdef balk(self):
        self.arrived += 1
        self.balked += 1

    cpdef renege(self, object instance):
        del self.entered_at[instance]
        self.reneged += 1

    cpdef resume(self):
        self.resumed += 1

    @property
    def in_progress(self):
        """The number of instances that wait or are being served."""
        return len(self.entered_at)

    def reset(self):
        """Count afresh. Instances that are under way keep the times at which they entered."""
        self.arrived = self.finished = self.abandoned = self.failed = 0
        self.preempted = self.interrupted = self.balked = self.reneged = self.resumed = 0
        self.waits, self.stays = Durations(), Durations()


@cython.final
cdef class FlowTally:
    """The entities of one arrival."""

    def __cinit__(self, env):
        self.inside = Gauge(env)

    cpdef enter(self):
        self.entered += 1
        self.inside.add(1)

    cpdef leave(self):
        if self.inside.recorded.level == 0:
            raise ValueError("more entities have finished this flow than have started it")
        self.left += 1
        self.inside.add(-1)

    def reset(self):
        """Count afresh."""
        self.entered = self.left = self.finished = self.failed = 0
        self.inside.reset()


@cython.final
cdef class ResourceTally:
    def __cinit__(self, env):
        self.busy, self.waiting, self.down = Gauge(env), Gauge(env), Gauge(env)
        self.capacity, self.unlimited, self.excess = Gauge(env), Gauge(env), Gauge(env)
        self.draining = Gauge(env)

    def downtime(self):
        """A unit that is left to finish its job is down from when it is released."""
        return self.down.area() + self.draining.area() / <double>WHOLE

    def availability(self):
        """The share of the time that was not `downtime()`."""
        return 1 - self.down.history().mean() - self.draining.history().mean() / <double>WHOLE

    def reset(self):
        """Count afresh."""
        self.preemptions = self.failures = 0
        self.draining.reset()
        for level in self.busy, self.waiting, self.down, self.capacity, self.unlimited, self.excess:
            level.reset()
