from collections.abc import Callable
from typing import Any, Self, final

from cimba._engine._equipment import Equipment, Upkeep
from cimba._engine._holdings import Units, Use

@final
class Work(Use):
    @property
    def repair(self) -> Repair | None: ...

@final
class Repair(Upkeep):
    def __new__(
        cls, equipment: Equipment, draw: Callable[[], float], awaited: Callable[[], bool]
    ) -> Self: ...
    @property
    def equipment(self) -> Equipment: ...
    def work(self, crew: Units, priority: Any) -> int: ...

@final
class Eviction(Upkeep):
    def __new__(cls, entity: Equipment, kept: float, is_handover: bool) -> Self: ...

def defer_eviction(entity: Equipment, kept: float, is_handover: bool = False) -> bool: ...
