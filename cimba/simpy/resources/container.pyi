from typing import TypeAlias

from ..core import BoundClass as BoundClass
from ..core import Environment as Environment
from . import base

ContainerAmount: TypeAlias = int | float

class ContainerPut(base.Put[Container]):
    amount: ContainerAmount
    def __init__(self, container: Container, amount: ContainerAmount) -> None: ...

class ContainerGet(base.Get[Container]):
    amount: ContainerAmount
    def __init__(self, container: Container, amount: ContainerAmount) -> None: ...

class Container(base.BaseResource[ContainerPut, ContainerGet]):
    _level: ContainerAmount
    def __init__(
        self, env: Environment, capacity: ContainerAmount = ..., init: ContainerAmount = 0
    ) -> None: ...
    @property
    def level(self) -> ContainerAmount: ...
    def put(self, amount: ContainerAmount) -> ContainerPut: ...
    def get(self, amount: ContainerAmount) -> ContainerGet: ...
