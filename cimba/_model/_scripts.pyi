from collections.abc import Callable, Iterable
from typing import Any, Self, final

from cimba._model.bindings import Binding
from cimba._model.parts import Part
from cimba._model.starting import PartCallback

@final
class Cue:
    def __new__(cls, callback: PartCallback, function: Callable[..., Any]) -> Self: ...

def depth_of(cue: Cue) -> int: ...

@final
class Script:
    def __new__(
        cls,
        callbacks: Iterable[PartCallback] = (),
        function_for: Callable[[Binding], Any] | None = None,
    ) -> Self: ...
    def extend(self, other: Script) -> None: ...
    def start(self, model: Any) -> None: ...
    def labels(self) -> list[tuple[str, str]]: ...
    def collect(self, model: Any, receive: Callable[[Part, Any], None]) -> None: ...
