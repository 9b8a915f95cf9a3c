from collections.abc import Callable, Iterable
from threading import RLock
from typing import Any, Self, TypeVar, final

from typing_extensions import disjoint_base

from cimba._core import Trial

_A = TypeVar("_A")
_R = TypeVar("_R")

@disjoint_base
class Exchange: ...

@final
class ExchangeByCall(Exchange):
    def __new__(cls, function: Callable[[], object]) -> Self: ...

@final
class Attribute(Exchange):
    def __new__(
        cls, owner: object, name: str, value: object, on_change: Callable[[], object] | None = None
    ) -> Self: ...

@final
class LocalAttribute(Exchange):
    def __new__(cls, owner: object, name: str, value: object) -> Self: ...

@final
class Contents(Exchange):
    def __new__(cls, first: object, second: object, base: type, has_pointers: bool) -> Self: ...

@final
class Glance:
    def __new__(
        cls,
        variables: Iterable[tuple[Any, ...]],
        sizes: Iterable[tuple[dict[Any, Any], int]],
        lists: Iterable[tuple[list[Any], list[Any]]],
        others: Iterable[Callable[[], bool]],
        absent: object,
    ) -> Self: ...
    def sees_change(self) -> bool: ...

@disjoint_base
class Turns:
    holder: int
    occupant: Switch | None
    @property
    def lock(self) -> RLock: ...
    def reset(self) -> None: ...
    def vacate(self) -> int: ...

@disjoint_base
class Switch:
    exchanges: list[Exchange]
    glance: Glance
    has_changes: bool
    def __init__(self, turns: Turns, exchanges: list[Exchange], glance: Glance) -> None: ...
    @property
    def is_in_force(self) -> bool: ...
    def call(
        self, function: Callable[[_A], _R], argument: _A, trial: Trial | None = None
    ) -> _R: ...
