from collections.abc import Container, Mapping
from typing import Any, Self, final

from cimba._core import Trial
from cimba._experiment.generators import GENERATOR_TYPES as GENERATOR_TYPES
from cimba._experiment.objects import ABSENT as ABSENT
from cimba._experiment.objects import ATOMS as ATOMS
from cimba._model.parts import Part
from cimba._model.world import World

@final
class Casting:
    def __new__(cls, part: Part, things: set[int]) -> Self: ...

@final
class Mould:
    def __new__(cls, world: World, outside: Container[int]) -> Self: ...
    @property
    def world(self) -> World: ...
    @property
    def uses(self) -> int: ...
    @staticmethod
    def suits(world: World) -> bool: ...
    def fill(self, trial: Trial, inputs: Mapping[str, Any], seed: int) -> bool: ...

def itself(template: Any) -> Any: ...
