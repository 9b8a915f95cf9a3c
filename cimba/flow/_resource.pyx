# cython: binding=True, boundscheck=True, nonecheck=True
"""A resource whose capacity changes, and which breaks down."""

cimport cython
from libc.math cimport isinf

from cimba.flow._tallies cimport WHOLE
from cimba.simpy._record cimport (
    ACTIVE_PROCESS,
    NOW,
    PROC,
    RESOURCE,
    USAGE_SINCE,
    load,
    store,
)
from cimba.simpy.events cimport initialise_event, succeed

from heapq import heapify, heappop, heappush
from numbers import Real

import numpy as np

from cimba.flow._config import QUEUES
from cimba.flow._mistakes import require_known
from cimba.simpy.resources import resource as simpy_resource


class Request(simpy_resource.Request):
    """Succeeds when it is granted a unit. Leaving its `with` block releases it."""

    def cancel(self):
        """Leave the queue, unless the request has been granted."""
        (<DynamicResource?>self.resource).withdraw(self)


cdef object REQUEST = Request, new_instance = object.__new__


@cython.final
cdef class RequestHeap:
    def __cinit__(self):
        self.entries, self.live = [], {}

    cdef int add(self, tuple entry) except -1:
        heappush(self.entries, entry)
        self.live[request_in(entry)] = entry
        return 0

    cdef bint remove(self, request) except -1:
        entry = self.live.pop(request, None)
        if entry is None:
            return False
        if entry is self.entries[0]:
            heappop(self.entries)
        elif len(self.entries) > 2 * len(self.live) + 16:
            self.entries = list(self.live.values())
            heapify(self.entries)
        return True

    cdef tuple first(self):
        while request_in(self.entries[0]) not in self.live:
            heappop(self.entries)
        return self.entries[0]


cdef inline object request_in(tuple entry):
    return entry[len(entry) - 1]


cdef class DynamicResource:
    """Units that low-level processes request and release, as at a SimPy resource.

    It has as many as `env.registry` says at `SIM.resources.NAME`, for that `sim_id` and
    `resource_id`, and follows changes there. `queue` is "fifo", "lifo" or "priority". With the
    last, `preempt=True` lets a request evict a holder, and otherwise it raises ValueError.

    It keeps its `env`, `sim_id`, `name` and `preempt`. `is_down` tells whether it has failed.
    `watcher` is None, or a function to call after any change of `count` or `capacity`.
    """

    def __cinit__(self):
        self.line, self.holders, self.victims = RequestHeap(), {}, RequestHeap()
        self.on_vacated = []

    def __init__(
        self, env, str sim_id not None, str resource_id not None, queue="fifo", preempt=False
    ):
        require_known("queue", queue, QUEUES)
        if preempt and queue != "priority":
            raise ValueError('preempt needs queue="priority"')
        if not hasattr(env, "registry"):
            raise TypeError(f"expected a DynamicRealtimeEnvironment, not {env!r}")
        self.live = env.registry.get_config(f"{sim_id}.resources.{resource_id}")
        if resource_id in env.stats.resources:
            raise ValueError(f"the environment already has a resource named {resource_id!r}")
        self.env, self.sim_id, self.name, self.preempt = env, sim_id, resource_id, preempt
        self.by_priority, self.newest_first = queue == "priority", queue == "lifo"
        self.retry = self._retry
        self.tally = env.stats.resources[resource_id] = ResourceTally(env)
        if env._recorder is not None:
            self.station = env._recorder.station(resource_id, self.live.current_cap)
        self.live.watchers.append(self._capacity_changed)
        self._resize()

    @property
    def capacity(self):
        """The units that can be granted: `current_cap`, or 0 while it is down."""
        return 0 if self.is_down else self.live.current_cap

    @property
    def count(self):
        """The number of units in use."""
        return len(self.holders)

    @property
    def waiting(self):
        """The number of requests in the queue."""
        return len(self.line.live)

    @property
    def users(self):
        """The granted requests, oldest first."""
        return tuple(self.holders)

    @property
    def queue(self):
        """The waiting requests, from the head."""
        return tuple([request_in(entry) for entry in sorted(self.line.live.values())])

    cpdef request(self, priority=0, preempt=True):
        """Ask for a unit, and return a request to yield. Leaving its `with` block releases.

        In a priority queue, the lowest `priority` is served first. With `preempt=False` the request
        waits even where it could evict a holder.
        """
        if self.tally is None:
            raise TypeError("DynamicResource.__init__ has not been called")
        if self.by_priority:
            rank = as_priority(priority), load(self.env, NOW), not preempt
        elif priority == 0:
            rank = ()
        else:
            raise ValueError(f'a priority needs queue="priority" on the resource {self.name!r}')
        self.requests += 1
        request = new_instance(REQUEST)
        initialise_event(request, self.env)
        store(request, RESOURCE, self)
        store(request, PROC, load(self.env, ACTIVE_PROCESS))
        order = -self.requests if self.newest_first else self.requests
        self.line.add((rank, order, self.preempt and bool(preempt), request))
        if self.station is not None:
            self.station.expect(request, self.env._recorder.number_of(request.proc))
        self.try_head()
        if self.station is not None:
            self.station.wait(request)
        self.record()
        return request

    cpdef release(self, request):
        """Give back the unit of `request`, or its place in the queue, if it still has either."""
        if type(request) is not REQUEST or load(request, RESOURCE) is not self:
            raise ValueError(f"{request!r} is not a request of the resource {self.name!r}")
        if not self.take_back(request):
            self.withdraw(request)
        self.record()
        return self.soon(self.retry)

    def fail(self, interrupt_work=True):
        """Go down until `repair()`. Returns how many holders are interrupted with "breakdown".

        Failures may overlap, and it is up again when each has had its `repair()`.
        """
        self.faults += 1
        return self.go_down(interrupt_work)

    def repair(self):
        """End one call of `fail()`. With none outstanding, it does nothing."""
        self.faults -= self.faults > 0
        self.come_up()

    def _break_down(self, interrupt_work):
        """Returns None if the repair can start, or else an event for when it can."""
        self.breakdowns += 1
        self.go_down(interrupt_work)
        if not self.is_draining:
            return None
        event = self.env.event()
        self.on_vacated.append(event)
        return event

    def _end_breakdown(self):
        self.breakdowns -= 1
        self.come_up()

    cdef Py_ssize_t go_down(self, bint interrupt_work) except -1:
        if not self.is_down:
            self.env.publish_event(self.name, {"status": "down", "reason": "failure"})
            self.is_down = self.is_draining = True
            self.tally.failures += 1
            if self.station is not None:
                self.station.fail()
        # Nothing is granted while it is down, so no holder needs a second interrupt.
        holders = self.users if interrupt_work and self.is_draining else ()
        self.is_draining &= not interrupt_work
        self.record()
        processes = dict.fromkeys([request.proc for request in holders])
        victims = [each for each in processes if can_interrupt(each)]
        if self.station is not None:
            self.station.doom([request for request in holders if can_interrupt(request.proc)])
        for process in victims:
            process.interrupt("breakdown")
        return len(victims)

    cdef int come_up(self) except -1:
        if self.is_down and not self.faults and not self.breakdowns:
            self.env.publish_event(self.name, {"status": "repaired", "reason": "failure"})
            self.is_down = self.is_draining = False
            if self.station is not None:
                self.station.repair()
            self.record_outage()
            self._grant_all()
        return 0

    cdef int record_outage(self) except -1:
        self.is_draining &= len(self.holders) > 0
        self.tally.down.set(self.is_down and not self.is_draining)
        cdef double busy = len(self.holders)
        is_partly_idle = self.is_draining and busy < self.units and not isinf(self.units)
        cdef double idle = 1 - busy / self.units if is_partly_idle else 0
        self.tally.draining.set(<int64_t>(idle * <double>WHOLE))
        while self.on_vacated and not self.is_draining:
            self.on_vacated.pop(0).succeed()
        return 0

    def _retry(self, event):
        if self.try_head():
            self.record()

    def _grant_all(self, event=None):
        while self.try_head():
            pass
        self.record()

    def _resize(self):
        self.units = self.live.current_cap
        if self.station is not None:
            self.station.resize(self.units)
        self.tally.unlimited.set(isinf(self.units) != 0)
        self.tally.capacity.set(0 if isinf(self.units) else <int64_t>self.units)
        self.record()

    def _capacity_changed(self):
        if self.units != self.live.current_cap:
            self._resize()
            # Two turns, so that the releases due at this instant have their retries first.
            self.soon(lambda _: self.soon(self._grant_all))

    cdef object soon(self, callback):
        event = self.env.timeout(0)
        event.callbacks.append(callback)
        return event

    cdef int withdraw(self, request) except -1:
        if self.line.remove(request):
            if self.station is not None:
                self.station.leave(request)
            self.record()
        return 0

    cdef bint take_back(self, request) except -1:
        self.victims.remove(request)
        if self.station is not None:
            self.station.release(request)
        return self.holders.pop(request, False)

    cdef bint try_head(self) except -1:
        if self.is_down or not self.line.live:
            return False
        cdef tuple entry = self.line.first()
        if len(self.holders) >= self.units and not self.evict_for(entry):
            return False
        request = request_in(entry)
        self.line.remove(request)
        self.holders[request] = True
        if self.station is not None:
            self.station.acquire(request)
        if self.preempt:
            self.grants += 1
            self.victims.add((negated(entry[0]), self.grants, request))
        store(request, USAGE_SINCE, load(self.env, NOW))
        succeed(request)
        return True

    cdef bint evict_for(self, tuple entry) except -1:
        if not entry[2] or not self.holders or len(self.holders) > self.units:
            return False
        worst, _, victim = self.victims.first()
        if not worst < negated(entry[0]):
            return False
        process = victim.proc
        if process is not None and process.is_alive:
            winner = request_in(entry).proc
            process.interrupt(simpy_resource.Preempted(winner, victim.usage_since, self))
        if self.station is not None:
            self.station.doom([victim])
        self.take_back(victim)
        self.tally.preemptions += 1
        return True

    cdef int record(self) except -1:
        cdef Py_ssize_t held = len(self.holders)
        self.tally.busy.set(held)
        self.tally.excess.set(held - <int64_t>self.units if held > self.units else 0)
        if self.is_down:
            self.record_outage()
        if self.watcher is not None:
            self.watcher()
        return self.tally.waiting.set(len(self.line.live))


cpdef as_priority(value):
    """`value`, as a number that can be ranked and negated."""
    if type(value) is int or (type(value) is float and value == value):
        return value
    if isinstance(value, np.generic):  # NumPy's unsigned integers wrap when negated
        value = value.item()
    if not isinstance(value, Real) or value != value:
        raise ValueError(f"a priority must be a number, not {value!r:.60}")
    return value


cdef tuple negated(tuple rank):
    priority, time, yields = rank
    return -priority, -time, not yields


cdef bint can_interrupt(process) except -1:
    # A holder that calls fail() knows of it already.
    return process is not None and process.is_alive and process is not process.env.active_process
