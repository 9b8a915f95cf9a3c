from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, final

from cimba._core import Facility
from cimba._pools import Units

_U = TypeVar("_U", bound=Units)

@final
class Joint(Facility): ...

def acquire_all(
    amounts: Mapping[_U, float] | Iterable[Units], *, timeout: float | None = None
) -> int: ...
def acquire_any(
    entities: Mapping[_U, float] | Iterable[Units], *, timeout: float | None = None
) -> tuple[int, Any]: ...
