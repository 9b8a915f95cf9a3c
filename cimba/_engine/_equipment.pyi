"""Being down and coming up again, and the background events that bring that about."""

from typing import Self, final

from typing_extensions import disjoint_base

from cimba._core import Callback
from cimba._engine._dates import Duration
from cimba._engine._lines import Host
from cimba._entities import Entity

@disjoint_base
class Upkeep(Callback):
    def __new__(cls, *arguments: object, **options: object) -> Self: ...
    @property
    def name(self) -> str: ...

@final
class Uptime(Host): ...

@disjoint_base
class Equipment(Entity):
    def capacity(self) -> int: ...
    def fail(self, interrupt: bool = True) -> None:
        """Break down until `repair()` is called. Nothing is granted meanwhile.

        The holders lose their units and get PREEMPTED, or with `interrupt=False` are left to
        finish. Failures may overlap, and it is up again when each has had its `repair()`.
        """
    def repair(self) -> None:
        """End one call of `fail()`. With none outstanding, it does nothing."""
    def is_down(self) -> bool:
        """Whether a failure has yet to be repaired. Being off duty is not being down."""
    def until_up(self, *, timeout: Duration | None = None) -> int:
        """Wait until it is not down, which may be now, without acquiring it.

        It gives SUCCESS, TIMEOUT after `timeout`, or any other signal that ended the wait.
        """
    def availability(self) -> float:
        """The share of the time on duty in which it was not down, weighted by capacity.

        A unit that is left to finish its job counts as down from when it is released.
        """
    def _expect(self, peak: int, evictions: bool) -> None: ...
    def _is_missed(self) -> bool: ...
