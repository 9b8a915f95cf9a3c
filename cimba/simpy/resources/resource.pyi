"""Resources with a number of slots, which processes request and release."""

from typing import Any

from .._sorted_queue import SortedQueue as SortedQueue
from ..core import BoundClass as BoundClass
from ..core import Environment as Environment
from ..core import SimTime as SimTime
from ..events import Process
from . import base

class Preempted:
    """The cause of the interrupt that a user gets when it loses its slot.

    `by` is the process that took it, `usage_since` is when the loser was granted it, and `resource`
    is where that happened.
    """

    by: Process | None
    usage_since: SimTime | None
    resource: Resource
    def __init__(
        self, by: Process | None, usage_since: SimTime | None, resource: Resource
    ) -> None: ...

class Request(base.Put[Resource]):
    """A request for a slot, which happens when that is granted. Yield it to wait.

    Leaving its `with` block releases the slot, or leaves the queue. `usage_since` is when it
    was granted, or None.
    """

    usage_since: SimTime | None

class Release(base.Get[Resource]):
    """Frees the slot that `request` holds, if any. It succeeds at once."""

    request: Request
    def __init__(self, resource: Resource, request: Request) -> None: ...

class PriorityRequest(Request):
    """A request for a slot, which waits behind those with a lower `priority`.

    At a PreemptiveResource it may take a user's slot, unless `preempt` is false. `time` is when
    it was made. Requests are ranked by `key`, which is `(priority, time, not preempt)`.
    """

    priority: Any
    preempt: bool
    time: SimTime
    key: tuple[Any, ...]
    def __init__(self, resource: Resource, priority: Any = 0, preempt: bool = True) -> None: ...

class Resource(base.BaseResource[Request, Release]):
    """Has `capacity` slots, which processes request and release, first come, first served.

    Raises ValueError unless `capacity` is above 0.

    - `users` lists the requests that hold a slot.
    - `queue` lists those that wait for one.

    ```python
    def customer(env, till):
        with till.request() as turn:
            yield turn
            yield env.timeout(5)


    env = simpy.Environment()
    till = simpy.Resource(env, capacity=1)
    env.process(customer(env, till))
    env.process(customer(env, till))
    env.run()
    assert env.now == 10
    ```
    """

    users: list[Request]
    """`users` lists the requests that hold a slot."""
    queue: list[Request]
    """`queue` lists those that wait for one."""
    def __init__(self, env: Environment, capacity: int = 1) -> None: ...
    @property
    def count(self) -> int:
        """The number of slots in use."""
    def request(self) -> Request:
        """A request for a slot, which happens when that is granted. Yield it to wait.

        Leaving its `with` block releases the slot, or leaves the queue. `usage_since` is when it
        was granted, or None.
        """
    def release(self, request: Request) -> Release:
        """Frees the slot that `request` holds, if any. It succeeds at once."""

class PriorityResource(Resource):
    """A Resource whose `request(priority)` is served in order of priority, the lowest first."""
    def request(self, priority: Any = 0, preempt: bool = True) -> PriorityRequest:
        """A request for a slot, which waits behind those with a lower `priority`.

        At a PreemptiveResource it may take a user's slot, unless `preempt` is false. `time` is when
        it was made. Requests are ranked by `key`, which is `(priority, time, not preempt)`.
        """
    def release(self, request: Request) -> Release:
        """Frees the slot that `request` holds, if any. It succeeds at once."""

class PreemptiveResource(PriorityResource):
    """A PriorityResource at which a request can take the slot of a user that ranks worse.

    The user with the greatest `key` loses, and its process gets an Interrupt whose cause is a
    `Preempted`.
    """
