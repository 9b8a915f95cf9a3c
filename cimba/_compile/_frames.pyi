from collections.abc import Callable
from types import CellType, CodeType, FunctionType
from typing import Any, Self, final

from cimba._compile._sites import Site
from cimba._compile.unit import Unit
from cimba._core import Body

@final
class Routine:
    def __new__(cls, step: object, unit: Unit, sites: tuple[Site, ...]) -> Self: ...

@final
class Linkage:
    def __new__(
        cls,
        find: Callable[[FunctionType], Routine | None],
        dispatch: Callable[..., Any] | None = None,
        latest: CellType | None = None,
    ) -> Self: ...

@final
class Frame(Body):
    def throw(self, error: type[BaseException]) -> Any: ...
    @property
    def __name__(self) -> str: ...
    @property
    def gi_code(self) -> CodeType: ...
    @property
    def paused_at(self) -> Any: ...

@final
class Entry:
    def __new__(
        cls, routine: Routine, function: FunctionType, fallback: Callable[..., Any]
    ) -> Self: ...
    def caller(self) -> Callable[..., Any]: ...
