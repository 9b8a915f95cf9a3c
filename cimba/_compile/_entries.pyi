from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any, Self, final

from cimba._compile._frames import Routine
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
class Entry:
    def __new__(
        cls, routine: Routine, function: FunctionType, fallback: Callable[..., Any]
    ) -> Self: ...
    def caller(self) -> Callable[..., Any]: ...
