from collections.abc import Callable
from types import CellType, FunctionType
from typing import Any, Self, final

from cimba._compile._sites import Site
from cimba._compile.unit import TranslatedFunction

@final
class Routine:
    def __new__(cls, step: object, unit: TranslatedFunction, sites: tuple[Site, ...]) -> Self: ...

@final
class Linkage:
    def __new__(
        cls,
        find: Callable[[FunctionType], Routine | None],
        dispatch: Callable[..., Any] | None = None,
        latest: CellType | None = None,
    ) -> Self: ...
