from collections.abc import Callable, Iterable
from types import CodeType, FunctionType
from typing import Any, Self, final

from cimba._compile._frames import Linkage
from cimba._core import Body

@final
class Frame(Body):
    def throw(self, error: type[BaseException]) -> Any: ...
    @property
    def __name__(self) -> str: ...
    @property
    def gi_code(self) -> CodeType: ...
    def variables(self, code: CodeType) -> tuple[dict[str, Any], dict[str, Any]]: ...
    @property
    def paused_at(self) -> Any: ...

@final
class Shortcuts:
    def __new__(
        cls, plain: Linkage, functions: Iterable[FunctionType], classes: Iterable[type]
    ) -> Self: ...

@final
class CompiledCallback:
    def __new__(
        cls,
        linkage: Linkage,
        shortcuts: Shortcuts,
        function: FunctionType,
        fallback: Callable[..., Any],
    ) -> Self: ...
    def caller(self) -> Callable[..., Any]: ...
