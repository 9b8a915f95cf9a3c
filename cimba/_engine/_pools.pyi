from collections.abc import Callable
from typing import Any, Literal, Self, SupportsIndex, TypeAlias, final

from cimba._engine._dates import Duration
from cimba._engine._holdings import Units
from cimba._engine._priorities import Priority
from cimba._engine._rosters import Unit

_Choice: TypeAlias = Callable[[Any], Any] | None
_Policy: TypeAlias = Literal["resume", "restart", "abandon"]

class Servers(Units):
    def _dispatch_by(self, key: Callable[[Any], Any]) -> None: ...
    def _allow_overtaking(self) -> None: ...
    def _allow_handover(self) -> None: ...
    def _change_crew(self, capacity: float, preempt: bool) -> None: ...

@final
class Resource(Servers):
    def __new__(cls, *, name: str | None = None) -> Self: ...
    def acquire(
        self, *, timeout: Duration | None = None, priority: Priority | None = None, item: Any = ...
    ) -> int: ...
    def preempt(
        self, *, timeout: Duration | None = None, priority: Priority | None = None, item: Any = ...
    ) -> int: ...
    def release(self) -> None: ...
    def work(
        self,
        duration: Duration | Callable[[], Duration],
        amount: float = 1,
        *,
        on_interrupt: _Policy = "resume",
        preempt: bool = False,
        timeout: Duration | None = None,
        priority: Priority | None = None,
        item: Any = ...,
    ) -> int: ...
    def hand_over(self, process: SupportsIndex) -> None: ...

@final
class Pool(Servers):
    def acquire(
        self,
        amount: float = 1,
        *,
        timeout: Duration | None = None,
        priority: Priority | None = None,
        item: Any = ...,
        where: _Choice = None,
        key: _Choice = None,
    ) -> int: ...
    def preempt(
        self,
        amount: float = 1,
        *,
        timeout: Duration | None = None,
        priority: Priority | None = None,
        item: Any = ...,
        where: _Choice = None,
        key: _Choice = None,
    ) -> int: ...
    def release(self, amount: float = 1, *, unit: Any = ...) -> None: ...
    def work(
        self,
        duration: Duration | Callable[[], Duration],
        amount: float = 1,
        *,
        on_interrupt: _Policy = "resume",
        preempt: bool = False,
        timeout: Duration | None = None,
        priority: Priority | None = None,
        item: Any = ...,
        where: _Choice = None,
        key: _Choice = None,
        held: bool | None = None,
    ) -> int: ...
    def hand_over(
        self, process: SupportsIndex, amount: float | None = None, *, unit: Any = ...
    ) -> None: ...
    def unit(self, process: SupportsIndex | None = None) -> Any: ...
    def units(self, process: SupportsIndex | None = None) -> list[Any]: ...
    def members(self) -> list[Unit]: ...
    def member(self, unit: Any) -> Unit: ...
    def recheck(self) -> None: ...
    def _enlist(self, objects: list[Any]) -> None: ...
