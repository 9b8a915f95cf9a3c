"""A resource whose capacity changes, and which breaks down."""

from collections.abc import Callable
from typing import Any, SupportsFloat, final

from typing_extensions import disjoint_base

from cimba.flow._config import QUEUES as QUEUES
from cimba.flow._environment import DynamicRealtimeEnvironment
from cimba.simpy import Event
from cimba.simpy.resources import resource as simpy_resource

def as_priority(value: Any) -> float: ...

@final
class RequestHeap: ...

class Request(simpy_resource.Request):
    """Succeeds when it is granted a unit. Leaving its `with` block releases it."""
    def cancel(self) -> None:
        """Leave the queue, unless the request has been granted."""

@disjoint_base
class DynamicResource:
    """Units that low-level processes request and release, as at a SimPy resource.

    It has as many as `env.registry` says at `SIM.resources.NAME`, for that `sim_id` and
    `resource_id`, and follows changes there. `queue` is "fifo", "lifo" or "priority". With the
    last, `preempt=True` lets a request evict a holder, and otherwise it raises ValueError.

    It keeps its `env`, `sim_id`, `name` and `preempt`. `is_down` tells whether it has failed.
    `watcher` is None, or a function to call after any change of `count` or `capacity`.
    """

    env: DynamicRealtimeEnvironment
    sim_id: str
    name: str
    preempt: bool
    is_down: bool
    watcher: Callable[[], object] | None
    def __init__(
        self,
        env: DynamicRealtimeEnvironment,
        sim_id: str,
        resource_id: str,
        queue: str = "fifo",
        preempt: bool = False,
    ) -> None: ...
    @property
    def capacity(self) -> float:
        """The units that can be granted: `current_cap`, or 0 while it is down."""
    @property
    def count(self) -> int:
        """The number of units in use."""
    @property
    def waiting(self) -> int:
        """The number of requests in the queue."""
    @property
    def users(self) -> tuple[Request, ...]:
        """The granted requests, oldest first."""
    @property
    def queue(self) -> tuple[Request, ...]:
        """The waiting requests, from the head."""
    def request(self, priority: SupportsFloat = 0, preempt: bool = True) -> Request:
        """Ask for a unit, and return a request to yield. Leaving its `with` block releases.

        In a priority queue, the lowest `priority` is served first. With `preempt=False` the request
        waits even where it could evict a holder.
        """
    def release(self, request: Request) -> Event:
        """Give back the unit of `request`, or its place in the queue, if it still has either."""
    def fail(self, interrupt_work: bool = True) -> int:
        """Go down until `repair()`. Returns how many holders are interrupted with "breakdown".

        Failures may overlap, and it is up again when each has had its `repair()`.
        """
    def repair(self) -> None:
        """End one call of `fail()`. With none outstanding, it does nothing."""
    def _break_down(self, interrupt_work: bool) -> Event | None: ...
    def _end_breakdown(self) -> None: ...
