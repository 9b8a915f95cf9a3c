from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, final

from cimba._core import Facility
from cimba._pools import Claimant, Units

_U = TypeVar("_U", bound=Units)

@final
class Party(Facility): ...

@final
class Joint(Claimant): ...

def acquire_all(
    amounts: Mapping[_U, float] | Iterable[Units],
    *,
    timeout: float | None = None,
    reserve: bool = False,
) -> int: ...
def acquire_any(
    entities: Mapping[_U, float] | Iterable[Units], *, timeout: float | None = None
) -> tuple[int, Any]: ...
