from typing import Any, final

from cimba._core import Process
from cimba._engine._equipment import Equipment
from cimba._engine._holdings import Register
from cimba._engine._pools import Pool

@final
class Unit(Equipment):
    @property
    def number(self) -> int: ...
    @property
    def object(self) -> Any: ...
    @property
    def pool(self) -> Pool: ...
    def holder(self) -> Process | None: ...

@final
class Roster(Register): ...
