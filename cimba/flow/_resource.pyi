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
    def cancel(self) -> None: ...

@disjoint_base
class DynamicResource:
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
    def capacity(self) -> float: ...
    @property
    def count(self) -> int: ...
    @property
    def waiting(self) -> int: ...
    @property
    def users(self) -> tuple[Request, ...]: ...
    @property
    def queue(self) -> tuple[Request, ...]: ...
    def request(self, priority: SupportsFloat = 0, preempt: bool = True) -> Request: ...
    def release(self, request: Request) -> Event: ...
    def fail(self, interrupt_work: bool = True) -> int: ...
    def repair(self) -> None: ...
    def _break_down(self, interrupt_work: bool) -> Event | None: ...
    def _end_breakdown(self) -> None: ...
