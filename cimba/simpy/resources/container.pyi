"""A resource that holds an amount of something."""

from typing import TypeAlias

from ..core import BoundClass as BoundClass
from ..core import Environment as Environment
from . import base

ContainerAmount: TypeAlias = int | float

class ContainerPut(base.Put[Container]):
    """A request to add `amount`, which is granted once all of it fits.

    Raises ValueError unless `amount` is above 0.
    """

    amount: ContainerAmount
    def __init__(self, container: Container, amount: ContainerAmount) -> None: ...

class ContainerGet(base.Get[Container]):
    """A request to take `amount`, which is granted once there is that much.

    Raises ValueError unless `amount` is above 0.
    """

    amount: ContainerAmount
    def __init__(self, container: Container, amount: ContainerAmount) -> None: ...

class Container(base.BaseResource[ContainerPut, ContainerGet]):
    """Holds an amount of something, such as fuel: `init` at first, and at most `capacity`.

    Yield its `put(amount)` and `get(amount)`. By default it has no limit. Raises ValueError
    unless `capacity` is above 0 and `init` is from 0 to `capacity`.
    """

    _level: ContainerAmount
    def __init__(
        self, env: Environment, capacity: ContainerAmount = ..., init: ContainerAmount = 0
    ) -> None: ...
    @property
    def level(self) -> ContainerAmount:
        """The amount held."""
    def put(self, amount: ContainerAmount) -> ContainerPut:
        """A request to add `amount`, which is granted once all of it fits.

        Raises ValueError unless `amount` is above 0.
        """
    def get(self, amount: ContainerAmount) -> ContainerGet:
        """A request to take `amount`, which is granted once there is that much.

        Raises ValueError unless `amount` is above 0.
        """
