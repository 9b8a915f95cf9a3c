from collections.abc import Callable
from typing import Self, final

from cimba._engine._equipment import Equipment, Upkeep

@final
class FailureClock(Upkeep):
    def __new__(
        cls,
        equipment: Equipment,
        clock: str,
        first: Callable[[], float],
        life: Callable[[], float],
        repair: Callable[[], float],
        interrupts: bool,
        mend: Callable[[FailureClock], object] | None,
    ) -> Self: ...
    def draw_repair(self) -> float: ...
    def finish_repair(self) -> None: ...
