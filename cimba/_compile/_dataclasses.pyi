from typing import Self, final

from cimba._compile._frames import Linkage
from cimba._compile.dataclass_methods import Assignment, Initialisation

@final
class Assigner:
    def __new__(cls, assignment: Assignment, plain: Linkage) -> Self: ...

@final
class Initialiser:
    def __new__(cls, initialisation: Initialisation, plain: Linkage) -> Self: ...
