"""Store and PQueue: objects that wait to be taken, first come or by priority."""

from collections.abc import Callable
from typing import Any, Self, SupportsIndex, TypeAlias, final

from cimba._core import Handle
from cimba._engine._dates import Duration
from cimba._engine._priorities import Priority
from cimba._engine._stocks import Stock
from cimba._entities import WaitingLine

_Where: TypeAlias = Callable[[Any], object] | None
_Key: TypeAlias = Callable[[Any], Any] | None
_Size: TypeAlias = float | Callable[[Any], float]

@final
class Store(Stock):
    """Objects of any kind that wait to be taken, first in, first out.

    Declare it as `jobs: sim.Store`, with `= 10` for a capacity, or make it with `Store(10)` in
    `__init__` or in a process. With a capacity of 0, each item passes straight from a process that
    puts to one that takes. `list(store)` has the items in the order in which `take()` would give
    them. `len(store)` counts them, and an empty store is false.

    - `name` is the name of its field.

    ```python
    class Kitchen(sim.Model):
        orders: sim.Store

        @sim.process
        def waiter(self):
            yield self.orders.put("soup")

        @sim.process
        def cook(self):
            assert (yield self.orders.take()) == "soup"
            assert (yield self.orders.take(timeout=5)) == sim.TIMEOUT


    assert Kitchen().experiment(duration=None).run() == 0
    ```
    """
    def put(self, item: Any, *, timeout: Duration | None = None) -> int:
        """Add `item`, which is any object, once there is space for it. Gives a signal.

        Unless that is SUCCESS, as after a `timeout`, the item has not been added.
        """
    def get(
        self,
        item: Any = ...,
        *,
        where: _Where = None,
        key: _Key = None,
        timeout: Duration | None = None,
    ) -> tuple[int, Any]:
        """Wait for an item and take it. Gives `(signal, item)`, with None unless it succeeds.

        It takes the first item, or the first that equals `item` or passes `where(item)`. Such a
        request holds up nobody behind it. With `key`, it takes the one of those with the least
        `key(item)` when it is served. After `timeout` the signal is TIMEOUT.

        In full, the call is `get(item=..., *, where=None, key=None, timeout=None)`.
        """
    def take(
        self,
        item: Any = ...,
        *,
        where: _Where = None,
        key: _Key = None,
        timeout: Duration | None = None,
    ) -> Any:
        """As `get`, but gives the item alone.

        In its place it gives TIMEOUT if it timed out, and None if another signal ended it.

        In full, the call is `take(item=..., *, where=None, key=None, timeout=None)`.
        """
    def take_batch(
        self,
        least: _Size,
        most: _Size | None = None,
        *,
        by: _Key = None,
        key: _Key = None,
        timeout: Duration | None = None,
    ) -> list[Any]:
        """Wait for `least` items, and take up to `most` at one instant. Gives a list of them.

        `most` is `least` by default, and may be infinite. The items all have the same `by(item)`,
        and each size may be a function of that value. They are the first, or those with the least
        `key(item)`, of the group that has the first such item. It holds up nobody behind it.
        On a timeout it takes what there is, which may be nothing; if interrupted, it takes nothing.
        """
    @property
    def put_line(self) -> WaitingLine:
        """The WaitingLine of those who wait to put."""
    def position(self, item: Any) -> int:
        """The place of the first item equal to `item`, from 1; 0 if there is none."""

@final
class QueueEntry(Handle):
    """The handle of an item in a PQueue, which `put` returns. It converts to an integer."""

@final
class PQueue(Stock):
    """Objects that wait to be taken, the highest priority first, and among equals the oldest.

    Declare some with a `PQueues` field, or make one in `__init__` or in a process. It has no
    capacity. `len()` and iteration work as on a Store.

    - `name` is the name of its field.

    ```python
    class Triage(sim.Model):
        lines: sim.PQueues

        @sim.process
        def nurse(self):
            line = self.lines[0]
            cough = line.put("cough")
            line.put("fracture", priority=5)
            assert line.position(cough) == 2
            assert (yield line.take()) == "fracture"


    assert Triage().experiment(duration=None).run() == 0
    ```
    """
    def __new__(cls, *, name: str | None = None) -> Self: ...
    def put(self, item: Any, priority: Priority = 0) -> QueueEntry:
        """Add `item` with that `priority`, and return its QueueEntry. It never waits."""
    def get(
        self,
        item: Any = ...,
        *,
        where: _Where = None,
        key: _Key = None,
        timeout: Duration | None = None,
    ) -> tuple[int, Any]:
        """As `Store.get`, with the highest priority first. Gives `(signal, item)`.

        In full, the call is `get(item=..., *, where=None, key=None, timeout=None)`.
        """
    def take(
        self,
        item: Any = ...,
        *,
        where: _Where = None,
        key: _Key = None,
        timeout: Duration | None = None,
    ) -> Any:
        """As `Store.take`, with the highest priority first. Gives the item.

        In full, the call is `take(item=..., *, where=None, key=None, timeout=None)`.
        """
    def take_batch(
        self,
        least: _Size,
        most: _Size | None = None,
        *,
        by: _Key = None,
        key: _Key = None,
        timeout: Duration | None = None,
    ) -> list[Any]:
        """As `Store.take_batch`, with the highest priority first. Gives a list of items."""
    def cancel(self, entry: SupportsIndex) -> int:
        """Remove the `entry` that `put` returned. Returns 1 if it was still there, else 0."""
    def reprioritize(self, entry: SupportsIndex, priority: Priority) -> int:
        """Change an entry's priority. Returns 1 if it was still there, else 0."""
    def position(self, entry: SupportsIndex) -> int:
        """An entry's place in the queue, from 1; 0 once it has left."""

def f2i(value: float) -> int:
    """Return the 64-bit integer that has the same bits as the float `value`.

    Only a model that must also run on Cimba Python needs it, since a Store here holds any object.
    """

def i2f(value: int) -> float:
    """Return the float that has the same bits as the 64-bit integer `value`. It undoes `f2i`."""
