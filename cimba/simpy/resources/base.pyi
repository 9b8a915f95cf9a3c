"""The base of all resources: two queues of requests, and the scans that serve them."""

from collections.abc import Callable, MutableSequence
from types import TracebackType
from typing import Any, ClassVar, Generic, Self, TypeVar

from .._record import Instance
from ..core import BoundClass as BoundClass
from ..core import Environment as Environment
from ..events import Event as Event
from ..events import Process as Process

ResourceType = TypeVar("ResourceType", bound=BaseResource[Any, Any])
PutType = TypeVar("PutType", bound=Put[Any])
GetType = TypeVar("GetType", bound=Get[Any])

class _Request(Event, Generic[ResourceType]):
    resource: ResourceType
    proc: Process | None
    def __enter__(self) -> Self: ...
    def __exit__(
        self,
        exc_type: type[BaseException] | None,
        exc_value: BaseException | None,
        traceback: TracebackType | None,
    ) -> None: ...
    def cancel(self) -> None: ...

class Put(_Request[ResourceType]):
    """A request to put something into `resource`. Leaving its `with` block cancels it.

    `proc` is the process that made it.
    """
    def __init__(self, resource: ResourceType) -> None: ...

class Get(_Request[ResourceType]):
    """A request to get something from `resource`. Leaving its `with` block cancels it.

    `proc` is the process that made it.
    """
    def __init__(self, resource: ResourceType) -> None: ...

class BaseResource(Instance, Generic[PutType, GetType]):
    """A resource whose subclass decides, in `_do_put` and `_do_get`, when to grant a request.

    Those two trigger the request if they can, and return true to be offered the next one.

    Requests that are not yet granted wait in `put_queue` and `get_queue`. A subclass may set
    `PutQueue` and `GetQueue` to other classes for those two lists.
    """

    PutQueue: ClassVar[type[MutableSequence[Any]]]
    GetQueue: ClassVar[type[MutableSequence[Any]]]
    put_queue: list[PutType]
    get_queue: list[GetType]
    put: Callable[..., PutType]
    """A request to put something into `resource`. Leaving its `with` block cancels it.

    `proc` is the process that made it.
    """
    get: Callable[..., GetType]
    """A request to get something from `resource`. Leaving its `with` block cancels it.

    `proc` is the process that made it.
    """
    _env: Environment
    _capacity: float
    def __init__(self, env: Environment, capacity: float) -> None: ...
    @property
    def capacity(self) -> float:
        """The most that the resource holds."""
    def _do_put(self, event: PutType) -> bool | None: ...
    def _do_get(self, event: GetType) -> bool | None: ...
    def _trigger_put(self, get_event: GetType | None) -> None: ...
    def _trigger_get(self, put_event: PutType | None) -> None: ...
