"""Acquiring from several pools in one call: all of them, or any one."""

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
) -> int:
    """Wait to take all of `{entity: amount}` at one instant, or one of each in a list.

    Gives a signal. The caller keeps its place in every line, and holds none of it meanwhile.
    Those behind it in a line pass it while it is short of another entity's units. With
    `reserve=True` nobody passes, so units stand idle for it, and it cannot be starved.
    `priority` is as in `Pool.acquire`.

    Each entity is a Resource or a Pool, and you release each as usual. After a `timeout` it gives
    TIMEOUT and holds nothing. Raises SimulationError for a line that is last in, first out, or that
    dispatches, since two such calls could deadlock there.
    """

def acquire_any(
    entities: Mapping[_U, float] | Iterable[Units],
    *,
    timeout: Duration | None = None,
    priority: Priority | None = None,
    item: Any = ...,
) -> tuple[int, Any]:
    """Wait for one unit of any entity in a list, or for any one of `{entity: amount}`.

    Gives (signal, entity). If several could serve, the earliest in the list does.
    The call counts once in `line.waits()`: in the line that serves it, and else in the first.
    `priority` and `item` are as in `Pool.acquire`.

    Unless the signal is SUCCESS, the entity is None. Raises ValueError if there are no entities.

    In full, the call is `acquire_any(entities, *, timeout=None, priority=None, item=...)`.
    """
