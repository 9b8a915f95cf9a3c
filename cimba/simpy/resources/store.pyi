"""Resources that hold objects."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..core import BoundClass as BoundClass
from ..core import Environment as Environment
from . import base

class StorePut(base.Put[Store]):
    """A request to add `item`, granted once there is room."""

    item: Any
    def __init__(self, store: Store, item: Any) -> None: ...

class StoreGet(base.Get[Store]):
    """A request for the next item, which becomes its value: `item = yield store.get()`."""

class FilterStoreGet(StoreGet):
    """A request for the first item that `filter` accepts, which becomes its value.

    The default filter accepts any item.
    """

    filter: Callable[[Any], bool]
    def __init__(self, resource: FilterStore, filter: Callable[[Any], bool] = ...) -> None: ...

class Store(base.BaseResource[StorePut, StoreGet]):
    """Holds up to `capacity` objects, and gives out the oldest first.

    Yield its `put(item)` and `get()`. By default it has no limit. Raises ValueError unless
    `capacity` is above 0.

    - `items` lists what it holds.
    """

    items: list[Any]
    """`items` lists what it holds."""
    def __init__(self, env: Environment, capacity: float = ...) -> None: ...
    def put(self, item: Any) -> StorePut:
        """A request to add `item`, granted once there is room."""
    def get(self) -> StoreGet:
        """A request for the next item, which becomes its value: `item = yield store.get()`."""

class PriorityItem(NamedTuple):
    """An `item` that a PriorityStore orders by `priority` alone."""

    priority: Any
    item: Any

class PriorityStore(Store):
    """A Store that gives out its least item first. Its `items` are a `heapq` list.

    Wrap items that cannot be compared in a `PriorityItem`.
    """

class FilterStore(Store):
    """A Store whose `get(filter)` waits for the first item for which `filter(item)` is true.

    A request that no item matches holds up no other.
    """
    def get(self, filter: Callable[[Any], bool] = ...) -> FilterStoreGet:
        """A request for the first item that `filter` accepts, which becomes its value.

        The default filter accepts any item.
        """
