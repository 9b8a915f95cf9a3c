"""Resource and Pool, as a model calls them."""

from collections.abc import Callable
from typing import Any, Literal, Self, SupportsIndex, TypeAlias, final

from cimba._engine._dates import Duration
from cimba._engine._holdings import Units
from cimba._engine._priorities import Priority
from cimba._engine._rosters import Unit

_Choice: TypeAlias = Callable[[Any], Any] | None
_Policy: TypeAlias = Literal["resume", "restart", "abandon"]

class Servers(Units):
    def _dispatch_by(self, key: Callable[[Any], Any]) -> None: ...
    def _allow_overtaking(self) -> None: ...
    def _allow_handover(self) -> None: ...
    def _change_crew(self, capacity: float, preempt: bool) -> None: ...

@final
class Resource(Servers):
    """One unit that one process holds at a time, such as a machine or a lock.

    Declare it as `name: sim.Resource`, or make it in `__init__` or in a process. It is a Pool of
    one, whose calls take no amount. A `with resource:` block acquires nothing, but releases on exit
    what was acquired inside it.

    - `name` is the name of its field.
    """
    def __new__(cls, *, name: str | None = None) -> Self: ...
    def acquire(
        self, *, timeout: Duration | None = None, priority: Priority | None = None, item: Any = ...
    ) -> int:
        """Wait for the resource, and then hold it. Gives SUCCESS, or the signal that ended the
        wait.

        `timeout`, `priority` and `item` are as in `Pool.acquire`. It is an error to acquire a
        Resource that the caller holds already.

        In full, the call is `acquire(*, timeout=None, priority=None, item=...)`.
        """
    def preempt(
        self, *, timeout: Duration | None = None, priority: Priority | None = None, item: Any = ...
    ) -> int:
        """Take the resource from a holder of lower priority, or else wait as `acquire` does.

        The holder's timers are cancelled, and the call in which it waits gives PREEMPTED.

        In full, the call is `preempt(*, timeout=None, priority=None, item=...)`.
        """
    def release(self) -> None:
        """Give the resource back. Raises SimulationError unless the caller holds it."""
    def work(
        self,
        duration: Duration | Callable[[], Duration],
        amount: float = 1,
        *,
        on_interrupt: _Policy = "resume",
        preempt: bool = False,
        timeout: Duration | None = None,
        priority: Priority | None = None,
        item: Any = ...,
    ) -> int:
        """Acquire, hold for `duration` and release, as `Pool.work` does. Gives a signal.

        A caller that holds the resource already works on it, and still holds it afterwards.

        In full, the call is `work(duration, amount=1, *, on_interrupt="resume", preempt=False,
        timeout=None, priority=None, item=...)`.
        """
    def hand_over(self, process: SupportsIndex) -> None:
        """Make `process` the holder in the caller's place. It is never free between the two.

        `process` must not have ended, and must not be waiting here.
        """

@final
class Pool(Servers):
    """Units that processes hold in any amounts, such as staff, beds or berths.

    Declare it as `doctors: sim.Pool = 2`, or make it with `Pool(2)` in `__init__` or in a process.
    With no capacity it has no limit, and with 0 all requests wait. `maximum` is as in `capacity()`.
    Each unit is a number from 0, or one of the objects of `sim.units(objects)`.

    A `with pool:` block acquires nothing, but releases on exit what was acquired inside it. A
    process that ends gives back all that it holds.

    - `name` is the name of its field.

    ```python
    class Bank(sim.Model):
        tellers: sim.Pool = 2
        gave_up: sim.Counter

        @sim.process(copies=3)
        def customer(self):
            with self.tellers:
                if (yield self.tellers.acquire(timeout=5)) == sim.SUCCESS:
                    yield sim.hold(10)
                else:
                    self.gave_up.add()


    exp = Bank().experiment(duration=None)
    exp.run()
    assert exp["gave_up"][0] == 1
    ```
    """
    def acquire(
        self,
        amount: float = 1,
        *,
        timeout: Duration | None = None,
        priority: Priority | None = None,
        item: Any = ...,
        where: _Choice = None,
        key: _Choice = None,
    ) -> int:
        """Wait for `amount` more units, and then hold them.

        It gives SUCCESS, TIMEOUT after `timeout`, or any other signal that ended the wait. Unless
        it succeeds, it has taken nothing. Raises ValueError if `amount` is above a fixed capacity.

        - `priority` ranks this request, and what it comes to hold, in place of the process's own.
        - `item` is what the key of a line that dispatches is given.
        - Only units that pass `where(unit)` will do, and while too few are free it holds nobody up.
          Of those that will do, it gets those with the least `key(unit)`, and else the lowest
          numbers.

        In full, the call is `acquire(amount=1, *, timeout=None, priority=None, item=...,
        where=None, key=None)`.
        """
    def preempt(
        self,
        amount: float = 1,
        *,
        timeout: Duration | None = None,
        priority: Priority | None = None,
        item: Any = ...,
        where: _Choice = None,
        key: _Choice = None,
    ) -> int:
        """As `acquire`, but take units from holders of lower priority if too few are free.

        It takes from the lowest priority first, and among equals from the latest to come, and then
        waits for any that it still lacks. A victim loses all that it holds here, its timers are
        cancelled, and the call in which it waits gives PREEMPTED.

        In full, the call is `preempt(amount=1, *, timeout=None, priority=None, item=...,
        where=None, key=None)`.
        """
    def release(self, amount: float = 1, *, unit: Any = ...) -> None:
        """Give back the `amount` of units that the caller acquired last, or else that one `unit`.

        It never waits. Raises SimulationError if the caller does not hold them.

        In full, the call is `release(amount=1, *, unit=...)`.
        """
    def work(
        self,
        duration: Duration | Callable[[], Duration],
        amount: float = 1,
        *,
        on_interrupt: _Policy = "resume",
        preempt: bool = False,
        timeout: Duration | None = None,
        priority: Priority | None = None,
        item: Any = ...,
        where: _Choice = None,
        key: _Choice = None,
        held: bool | None = None,
    ) -> int:
        """Acquire `amount` units, hold them for `duration`, and release them. Gives a signal.

        - `duration` is a length of time, or a distribution or function that draws one.
        - `on_interrupt` says what to do if the units are lost to a preemption, a shift or a
          breakdown. With "resume" it waits for them again and works for the time that was left.
          With "restart" it does the whole duration again, which it draws anew if it can. With
          "abandon" it gives PREEMPTED. Any other signal ends the call, and the units are released.
        - With `preempt=True` it gets its units as `preempt` does.
        - `timeout` limits only the first wait in line. `priority`, `item`, `where` and `key` are as
          in `acquire`.
        - With `held=True` it works on all that the caller holds here, and the caller still holds
          that afterwards. This is the default in a pool of `sim.units(...)`, for a caller that
          holds `amount` and gives neither `where` nor `key`.

        In full, the call is `work(duration, amount=1, *, on_interrupt="resume", preempt=False,
        timeout=None, priority=None, item=..., where=None, key=None, held=None)`.
        """
    def hand_over(
        self, process: SupportsIndex, amount: float | None = None, *, unit: Any = ...
    ) -> None:
        """Give `process` all that the caller holds here, or `amount` of it, or that one `unit`.

        The units are never free between the two, and `process` is to release them.

        `process` must not have ended, and must not be waiting here.

        In full, the call is `hand_over(process, amount=None, *, unit=...)`.
        """
    def unit(self, process: SupportsIndex | None = None) -> Any:
        """Return the unit that `process`, by default the caller, was given last.

        That is its object, or its number. Raises SimulationError if the process holds none.
        """
    def units(self, process: SupportsIndex | None = None) -> list[Any]:
        """A list of the units that `process`, by default the caller, holds. The latest is last."""
    def members(self) -> list[Unit]:
        """A list of a `sim.Unit` for each unit, by number, with its own statistics and state.

        Raises SimulationError if an ordinary Pool was used in the window before its units were
        first asked about. A pool of `sim.units(...)` has no such limit.
        """
    def member(self, unit: Any) -> Unit:
        """Return the `sim.Unit` of one unit, which is given as `unit()` gives it.

        Raises ValueError if the pool has no such unit.
        """
    def recheck(self) -> None:
        """Ask each waiting `where` function about every free unit again.

        Call this when its answers may have changed; a trial in which they are found to have
        changed without it fails.
        """
    def _enlist(self, objects: list[Any]) -> None: ...
