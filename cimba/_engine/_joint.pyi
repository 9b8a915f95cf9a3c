from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, final

from cimba._core import Facility
from cimba._engine._claims import Claimant
from cimba._engine._dates import Duration
from cimba._engine._holdings import Units
from cimba._engine._priorities import Priority

_U = TypeVar("_U", bound=Units)

@final
class Party(Facility): ...

@final
class Joint(Claimant): ...

def acquire_all(
    amounts: Mapping[_U, float] | Iterable[Units],
    *,
    timeout: Duration | None = None,
    reserve: bool = False,
    priority: Priority | None = None,
) -> int: ...
def acquire_any(
    entities: Mapping[_U, float] | Iterable[Units],
    *,
    timeout: Duration | None = None,
    priority: Priority | None = None,
    item: Any = ...,
) -> tuple[int, Any]: ...
