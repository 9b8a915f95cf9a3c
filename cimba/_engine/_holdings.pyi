"""Who holds how many units of a Resource or a Pool, who waits for them, and preemption."""

from typing import Self, SupportsIndex

from typing_extensions import disjoint_base

from cimba._core import Callback, Errand, Process
from cimba._engine._equipment import Equipment
from cimba._entities import WaitingLine

@disjoint_base
class Use(Errand): ...

@disjoint_base
class Register: ...

class Rule(Callback): ...

@disjoint_base
class Units(Equipment):
    def held(self, process: SupportsIndex | None = None) -> int:
        """Return how many units `process` holds here. By default that is the caller."""
    def holders(self) -> dict[Process, int]:
        """Return a dict of the units that each process holds, in the order of eviction."""
    @property
    def line(self) -> WaitingLine:
        """The WaitingLine of those who wait to acquire."""
    def __enter__(self) -> Self: ...
    def __exit__(self, kind: object, error: object, traceback: object) -> None: ...
    def available(self) -> int:
        """Return how many units are free to be granted now."""
    def in_use(self) -> int:
        """Return how many units are held now, with any that a waiting request has gathered."""
    def mean_in_use(self) -> float:
        """Return the mean of `in_use()` over the window so far, weighted by time."""
