"""The environment: the clock, and the loop that processes events."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeAlias, TypeVar, overload

from typing_extensions import disjoint_base

from ._record import Instance
from .events import NORMAL as NORMAL
from .events import URGENT as URGENT
from .events import AllOf as AllOf
from .events import AnyOf as AnyOf
from .events import Event as Event
from .events import EventPriority as EventPriority
from .events import Process as Process
from .events import ProcessGenerator as ProcessGenerator
from .events import Timeout as Timeout

Infinity: float
SimTime: TypeAlias = int | float
T = TypeVar("T")

@disjoint_base
class _ClassAsMethod:
    cls: Any
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

class BoundClass(_ClassAsMethod, Generic[T]):
    """Makes a class act as a method: `instance.name(...)` is `cls(instance, ...)`."""

    cls: type[T]
    def __init__(self, cls: type[T]) -> None: ...
    @overload
    def __get__(self, instance: None, owner: type | None = None, /) -> type[T]: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None, /) -> Callable[..., T]: ...
    def __call__(self, *args: Any, **kwargs: Any) -> T: ...
    @staticmethod
    def bind_early(instance: object) -> None:
        """Store on `instance` the bound form of each BoundClass that its own class defines."""

class EmptySchedule(Exception):
    """Raised by `Environment.step` when no event is left."""

class StopSimulation(Exception):
    """Ends `Environment.run`, which returns its argument."""
    @classmethod
    def callback(cls, event: Event) -> None:
        """The callback by which `event` ends the run."""

class Environment(Instance):
    """A simulation's clock, which starts at `initial_time`, and its scheduled events.

    Start processes with `process()`, and then call `run()`.

    ```python
    def kettle(env):
        yield env.timeout(3)
        return "boiled"


    env = simpy.Environment()
    assert env.run(until=env.process(kettle(env))) == "boiled"
    assert env.now == 3
    ```
    """

    _now: SimTime
    _queue: list[tuple[SimTime, EventPriority, int, Event]]
    _eid: Iterator[int]
    _active_proc: Process | None
    def __init__(self, initial_time: SimTime = 0) -> None: ...
    @property
    def now(self) -> SimTime:
        """The simulated time."""
    @property
    def active_process(self) -> Process | None:
        """The process that is running, or None."""
    def process(self, generator: ProcessGenerator) -> Process:
        """Runs a `generator` that yields events. `env.process(generator)` starts one.

        It is an event too, which happens when the generator ends. Its value is what that returns,
        and it fails if that raises. Raises ValueError if it is not given a generator.
        """
    def timeout(self, delay: SimTime, value: Any = None) -> Timeout:
        """An event that happens after `delay`, with that `value`: `yield env.timeout(5)`.

        It counts as triggered from the start. Raises ValueError if `delay` is negative.
        """
    def event(self) -> Event:
        """Something that may happen. A process waits for it with `yield`, and gets its value.

        `env.event()` makes one, for your code to `succeed()` or `fail()`. It is *triggered* once it
        has a value and is scheduled, and *processed* once the environment has called its callbacks.
        `a | b` is an event for either of two, and `a & b` for both.

        - `env` is its environment.
        - `callbacks` lists the functions to call with it, and is None once it is processed.
        """
    def all_of(self, events: Iterable[Event]) -> AllOf:
        """An event that happens once all of `events` have, or at once if there are none.

        Its value maps each of them to its value, and it fails if one of them does.
        """
    def any_of(self, events: Iterable[Event]) -> AnyOf:
        """An event that happens once one of `events` has, or at once if there are none.

        Its value maps those that have happened to their values. It fails if one fails first.
        """
    def schedule(self, event: Event, priority: EventPriority = ..., delay: SimTime = 0) -> None:
        """Have `event` processed after `delay`. At one time, the lower priority goes first."""
    def peek(self) -> SimTime:
        """The time of the next event, or infinity if there is none."""
    def step(self) -> None:
        """Process the next event. Raises `EmptySchedule` if there is none."""
    def run(self, until: SimTime | Event | None = None) -> Any:
        """Process events until the time `until`, until the event `until`, or until none is left.

        What is due at exactly that time is left for the next run. With an event, it returns the
        event's value. An exception that no process handles is raised here. Raises ValueError unless
        the time is later than now, and RuntimeError if nothing is left to trigger the event.
        """
