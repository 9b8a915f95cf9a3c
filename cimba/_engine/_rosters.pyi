"""The units of a pool, one by one: their numbers or objects, their holders and their duty."""

from typing import Any, final

from cimba._core import Process
from cimba._engine._equipment import Equipment
from cimba._engine._holdings import Register
from cimba._engine._pools import Pool

@final
class Unit(Equipment):
    """One unit of a Pool, as `pool.member(unit)` gives it. It is acquired through its `pool`.

    It has its own `history()`, and its own `utilization()` if the pool's capacity is fixed. In a
    pool of `sim.units(...)` it always has that, and its own `availability()`, `fail()` and
    `repair()`, and `set_capacity(0)` takes it off duty.

    It has no line.

    - `name` is its pool's name with its number, as in "nurses[0]".
    - `number` is its place in the pool, from 0.
    - `object` is what `pool.unit()` gives for it.
    """
    @property
    def number(self) -> int:
        """`number` is its place in the pool, from 0."""
    @property
    def object(self) -> Any:
        """`object` is what `pool.unit()` gives for it."""
    @property
    def pool(self) -> Pool:
        """The Pool that it belongs to."""
    def holder(self) -> Process | None:
        """The handle of the process that holds it, or None."""

@final
class Roster(Register): ...
