from typing import Any

from .._sorted_queue import SortedQueue as SortedQueue
from ..core import BoundClass as BoundClass
from ..core import Environment as Environment
from ..core import SimTime as SimTime
from ..events import Process
from . import base

class Preempted:
    by: Process | None
    usage_since: SimTime | None
    resource: Resource
    def __init__(
        self, by: Process | None, usage_since: SimTime | None, resource: Resource
    ) -> None: ...

class Request(base.Put[Resource]):
    usage_since: SimTime | None

class Release(base.Get[Resource]):
    request: Request
    def __init__(self, resource: Resource, request: Request) -> None: ...

class PriorityRequest(Request):
    priority: Any
    preempt: bool
    time: SimTime
    key: tuple[Any, ...]
    def __init__(self, resource: Resource, priority: Any = 0, preempt: bool = True) -> None: ...

class Resource(base.BaseResource[Request, Release]):
    users: list[Request]
    queue: list[Request]
    def __init__(self, env: Environment, capacity: int = 1) -> None: ...
    @property
    def count(self) -> int: ...
    def request(self) -> Request: ...
    def release(self, request: Request) -> Release: ...

class PriorityResource(Resource):
    def request(self, priority: Any = 0, preempt: bool = True) -> PriorityRequest: ...
    def release(self, request: Request) -> Release: ...

class PreemptiveResource(PriorityResource): ...
