from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, final

from cimba._lines import Host
from cimba._pools import Units

_U = TypeVar("_U", bound=Units)

@final
class Joint(Host): ...

def acquire_all(
    amounts: Mapping[_U, float] | Iterable[Units], *, timeout: float | None = None
) -> int: ...
def acquire_any(
    entities: Mapping[_U, float] | Iterable[Units], *, timeout: float | None = None
) -> tuple[int, Any]: ...
