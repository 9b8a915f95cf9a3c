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
    def put(self, item: Any, *, timeout: Duration | None = None) -> int: ...
    def get(
        self,
        item: Any = ...,
        *,
        where: _Where = None,
        key: _Key = None,
        timeout: Duration | None = None,
    ) -> tuple[int, Any]: ...
    def take(
        self,
        item: Any = ...,
        *,
        where: _Where = None,
        key: _Key = None,
        timeout: Duration | None = None,
    ) -> Any: ...
    def take_batch(
        self,
        least: _Size,
        most: _Size | None = None,
        *,
        by: _Key = None,
        key: _Key = None,
        timeout: Duration | None = None,
    ) -> list[Any]: ...
    @property
    def put_line(self) -> WaitingLine: ...
    def position(self, item: Any) -> int: ...

@final
class QueueEntry(Handle): ...

@final
class PQueue(Stock):
    def __new__(cls, *, name: str | None = None) -> Self: ...
    def put(self, item: Any, priority: Priority = 0) -> QueueEntry: ...
    def get(
        self,
        item: Any = ...,
        *,
        where: _Where = None,
        key: _Key = None,
        timeout: Duration | None = None,
    ) -> tuple[int, Any]: ...
    def take(
        self,
        item: Any = ...,
        *,
        where: _Where = None,
        key: _Key = None,
        timeout: Duration | None = None,
    ) -> Any: ...
    def take_batch(
        self,
        least: _Size,
        most: _Size | None = None,
        *,
        by: _Key = None,
        key: _Key = None,
        timeout: Duration | None = None,
    ) -> list[Any]: ...
    def cancel(self, entry: SupportsIndex) -> int: ...
    def reprioritize(self, entry: SupportsIndex, priority: Priority) -> int: ...
    def position(self, entry: SupportsIndex) -> int: ...

def f2i(value: float) -> int: ...
def i2f(value: int) -> float: ...
