from collections.abc import Callable
from typing import Any, NamedTuple

from ..core import BoundClass as BoundClass
from ..core import Environment as Environment
from . import base

class StorePut(base.Put[Store]):
    item: Any
    def __init__(self, store: Store, item: Any) -> None: ...

class StoreGet(base.Get[Store]): ...

class FilterStoreGet(StoreGet):
    filter: Callable[[Any], bool]
    def __init__(self, resource: FilterStore, filter: Callable[[Any], bool] = ...) -> None: ...

class Store(base.BaseResource[StorePut, StoreGet]):
    items: list[Any]
    def __init__(self, env: Environment, capacity: float = ...) -> None: ...
    def put(self, item: Any) -> StorePut: ...
    def get(self) -> StoreGet: ...

class PriorityItem(NamedTuple):
    priority: Any
    item: Any

class PriorityStore(Store): ...

class FilterStore(Store):
    def get(self, filter: Callable[[Any], bool] = ...) -> FilterStoreGet: ...
