"""What all entities share, and the Queue and the Condition."""

from collections.abc import Callable, Hashable
from os import PathLike
from typing import Any, Self, final

from typing_extensions import disjoint_base

from cimba._core import Process, Request
from cimba._engine._dates import Duration
from cimba._engine._lines import Host
from cimba._engine._stats import History, Waits

@final
class WaitingLine:
    """The processes that wait at an entity, and the statistics of their waits.

    A Resource, Pool or Condition has a `line`. A Queue or Store has a `put_line` and a `get_line`,
    and a PQueue only the second. `len(line)` is its `length()`.
    """

    lifo: bool
    """Whether the latest to arrive goes first, among equal priorities.

    You may assign it while the line is empty. At other times that raises SimulationError.
    """
    def __len__(self) -> int: ...
    def length(self) -> int:
        """Return how many are waiting now."""
    def waiters(self) -> list[Process]:
        """The handles of those in line, first to last."""
    def items(self) -> list[Any]:
        """What each waiter puts, or gave as `item=`, first to last; None for one that has none."""
    def ages(self) -> list[float]:
        """How long each has been in line, first to last."""
    def amount(self) -> Any:
        """The sum of the units, or of the amounts, that those in line still wait to have or put.

        At a Store, a PQueue or a Condition each waiter counts as 1.
        """
    def history(self) -> History:
        """The time-weighted history of the length."""
    def mean_length(self) -> float:
        """Return the mean length over the window so far, weighted by time."""
    def waits(self) -> Waits:
        """Return the `Waits` of all the calls that were made in the window so far.

        A call that did not have to wait counts as 0, and one that is still waiting counts with its
        wait so far. Calls that gave up count too.
        """

def rank_of(request: Request) -> tuple[Any, int]: ...

@disjoint_base
class Named(Host):
    def _file_as(self, name: str, key: Hashable) -> None: ...

@disjoint_base
class Entity(Named):
    def __new__(
        cls, capacity: float | None = None, *, name: str | None = None, maximum: int | None = None
    ) -> Self: ...
    def _resize(self, capacity: Any, maximum: Any) -> None: ...
    def capacity(self) -> Any:
        """Return the most that it can hold now, or `2**63 - 1` if it has no bound."""
    def set_capacity(self, capacity: float, preempt: bool = False) -> None:
        """Change the capacity. What a fall leaves no room for stays until it is taken.

        Raises ValueError above the declared maximum, or with `preempt=True`, which is for a
        Resource or a Pool. A PQueue has no capacity, and raises TypeError.
        """
    def history(self) -> History:
        """Return the History of its level: the units in use, or the amount or items in it."""
    def capacity_history(self) -> History:
        """Return the History of its capacity."""
    def utilization(self) -> float:
        """Return the time in use over the time on duty, both summed over the units, in the window.

        Overtime does not count, nor do units that a waiting request has only gathered. It is NaN if
        the capacity had no bound, or was always 0.
        """
    def overtime(self) -> float:
        """The time spent above the capacity, summed over the units that were."""
    def report(self) -> None:
        """Print a summary and a histogram of the level."""
    def report_file(self, path: str | PathLike[str], append: int = 1) -> None:
        """Write what `report()` prints to the file `path`, with every digit of each number.

        It adds to the file, or with `append=0` replaces it.
        """

@disjoint_base
class Buffer(Entity): ...

@final
class Queue(Buffer):
    """An amount of one thing, such as stock or fuel, that processes put and get.

    Declare it as `stock: sim.Queue`, with `= 100` for a capacity, or make it with `Queue(100)` in
    `__init__` or in a process. It starts empty. It counts whole numbers until it is first given a
    fraction, and is continuous from then on. Amounts move bit by bit, so they may exceed the
    capacity. With a capacity of 0, they pass straight from those who put to those who get.

    - `name` is the name of its field.

    ```python
    class Depot(sim.Model):
        stock: sim.Queue

        @sim.process
        def supplier(self):
            while True:
                yield sim.hold(1)
                yield self.stock.put(4)

        @sim.process
        def order(self):
            yield self.stock.get(10)
            assert (sim.now(), self.stock.level()) == (3, 2)


    assert Depot().experiment(duration=5).run() == 0
    ```
    """
    def put(
        self, amount: float = 1, *, timeout: Duration | None = None, whole: bool = False
    ) -> int:
        """Add `amount`, waiting for space. Gives a signal.

        It adds what fits as space comes free; with `whole=True`, all at one instant or nothing.

        A call that times out is undone as far as it can be, and one that is interrupted is not;
        `moved()` tells how much stays done. With `whole=True`, an amount above a fixed capacity
        raises ValueError.
        """
    def get(
        self, amount: float = 1, *, timeout: Duration | None = None, whole: bool = False
    ) -> int:
        """Remove `amount`, waiting for it to arrive. Gives a signal.

        It removes what there is as that arrives; with `whole=True`, all at one instant or nothing.

        A call that times out is undone as far as it can be, and one that is interrupted is not;
        `moved()` tells how much stays done. With `whole=True`, an amount above a fixed capacity
        raises ValueError.
        """
    def _allow_overtaking(self) -> None: ...
    # These three and capacity() are ints, or floats once it is continuous.
    def moved(self) -> Any:
        """After a `put` or `get` that did not succeed, how much of it stays done."""
    def level(self) -> Any:
        """Return the amount in it now: an int, or a float once it is continuous."""
    def space(self) -> Any:
        """Return how much more it has room for now."""
    def mean_level(self) -> float:
        """Return the mean level over the window so far, weighted by time."""
    @property
    def put_line(self) -> WaitingLine:
        """The WaitingLine of those who wait to put."""
    @property
    def get_line(self) -> WaitingLine:
        """The WaitingLine of those who wait to get."""

@final
class Condition(Named):
    """A place where processes wait, each until a `signal()` finds its own test true.

    Whoever changes something that a test depends on calls `signal()`.

    - `name` is the name of its field.

    ```python
    class Lock(sim.Model):
        level: sim.State
        changed: sim.Condition

        @sim.process
        def pump(self):
            for _ in range(5):
                yield sim.hold(2)
                self.level += 1
                self.changed.signal()

        @sim.process
        def gate(self):
            while self.level < 3:
                yield self.changed.wait_for(lambda: self.level >= 3)
            assert sim.now() == 6


    assert Lock().experiment(duration=None).run() == 0
    ```
    """
    def __new__(cls, *, name: str | None = None) -> Self: ...
    def wait_for(self, predicate: Callable[[], object], *, timeout: Duration | None = None) -> int:
        """Wait for a `signal()` at which `predicate()` is true. Gives a signal.

        It waits even if the test passes now, and the test may have stopped passing by the time that
        the process runs, so call it in a loop. With `timeout=0` it only tries the test. The test
        may not wait, or change a line or a store.
        """
    @property
    def line(self) -> WaitingLine:
        """The WaitingLine of those who wait here."""
    def signal(self) -> int:
        """Wake every waiter whose predicate is true, and return how many there were."""
