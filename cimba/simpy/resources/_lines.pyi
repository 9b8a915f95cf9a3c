from typing import Any

from typing_extensions import disjoint_base

from .._record import Packed

@disjoint_base
class Line(Packed): ...

class SortedQueue(list[Any]):
    maxlen: int | None
    def __init__(self, maxlen: int | None = None) -> None: ...
    def append(self, item: Any) -> None: ...
