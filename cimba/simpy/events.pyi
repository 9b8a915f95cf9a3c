"""Events, processes and conditions."""

from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, ClassVar, Self, TypeAlias, TypeVar

from ._record import Instance
from .core import Environment, SimTime
from .exceptions import Interrupt as Interrupt

PENDING: object
EventPriority: TypeAlias = int
URGENT: EventPriority
NORMAL: EventPriority

EventType = TypeVar("EventType", bound=Event)
EventCallback: TypeAlias = Callable[[EventType], None]
EventCallbacks: TypeAlias = list[EventCallback[EventType]]
ProcessGenerator: TypeAlias = Generator[Event, Any, Any]

class Event(Instance):
    """Something that may happen. A process waits for it with `yield`, and gets its value.

    `env.event()` makes one, for your code to `succeed()` or `fail()`. It is *triggered* once it
    has a value and is scheduled, and *processed* once the environment has called its callbacks.
    `a | b` is an event for either of two, and `a & b` for both.

    - `env` is its environment.
    - `callbacks` lists the functions to call with it, and is None once it is processed.
    """

    env: Environment
    """`env` is its environment."""
    callbacks: EventCallbacks[Any]
    """`callbacks` lists the functions to call with it, and is None once it is processed."""
    _ok: bool
    _value: Any
    _defused: bool
    def __init__(self, env: Environment) -> None: ...
    def _desc(self) -> str: ...
    @property
    def triggered(self) -> bool:
        """Whether the event has a value."""
    @property
    def processed(self) -> bool:
        """Whether the callbacks have been called."""
    @property
    def ok(self) -> bool:
        """Whether the event succeeded. An AttributeError until it is triggered."""
    @property
    def defused(self) -> bool:
        """Whether a failure has been handled. Assigning anything marks it so."""
    @defused.setter
    def defused(self, value: bool) -> None: ...
    @property
    def value(self) -> Any:
        """The result, or the exception of a failure. An AttributeError until it is triggered."""
    def trigger(self, event: Event) -> None:
        """Take on the outcome of `event`. Made to be one of its callbacks."""
    def succeed(self, value: Any = None) -> Self:
        """Trigger the event with `value`, which those who wait for it get, and return it.

        Raises RuntimeError if it has been triggered already.
        """
    def fail(self, exception: BaseException) -> Self:
        """Trigger the event so that `exception` is raised in those who wait, and return it.

        If nobody handles it, `run()` raises it. Raises RuntimeError if the event has been triggered
        already, and TypeError if it is given something other than an exception.
        """
    def __and__(self, other: Event) -> Condition: ...
    def __or__(self, other: Event) -> Condition: ...

class Timeout(Event):
    """An event that happens after `delay`, with that `value`: `yield env.timeout(5)`.

    It counts as triggered from the start. Raises ValueError if `delay` is negative.
    """

    _delay: SimTime
    def __init__(self, env: Environment, delay: SimTime, value: Any = None) -> None: ...

class Initialize(Event):
    """The event that starts `process`, ahead of the ordinary events that are due now."""
    def __init__(self, env: Environment, process: Process) -> None: ...

class Interruption(Event):
    """The event that throws an `Interrupt` with that `cause` into its `process`."""

    process: Process
    def __init__(self, process: Process, cause: Any) -> None: ...
    def _interrupt(self, event: Event) -> None: ...

class Process(Event):
    """Runs a `generator` that yields events. `env.process(generator)` starts one.

    It is an event too, which happens when the generator ends. Its value is what that returns,
    and it fails if that raises. Raises ValueError if it is not given a generator.
    """

    _generator: ProcessGenerator
    _target: Event
    def __init__(self, env: Environment, generator: ProcessGenerator) -> None: ...
    @property
    def target(self) -> Event:
        """The event that the process waits for, or None once it has ended."""
    @property
    def name(self) -> str:
        """The name of the generator."""
    @property
    def is_alive(self) -> bool:
        """Whether the generator has yet to end."""
    def interrupt(self, cause: Any = None) -> None:
        """Raise `Interrupt(cause)` in the process, ahead of the ordinary events due now.

        The event that it was waiting for still happens, and it may yield that again. Raises
        RuntimeError if the process has ended, or is the caller.
        """
    def _resume(self, event: Event) -> None: ...

class ConditionValue(Instance):
    """The value of a condition, which maps each operand that has happened to its value.

    `events` lists those operands, in the order in which the condition was given them.
    """

    events: list[Event]
    __hash__: ClassVar[None]  # type: ignore[assignment]
    def __init__(self) -> None: ...
    def __getitem__(self, key: Event) -> Any: ...
    def __contains__(self, key: Event) -> bool: ...
    def __eq__(self, other: object) -> bool: ...
    def __iter__(self) -> Iterator[Event]: ...
    def keys(self) -> Iterator[Event]:
        """Iterate over the operands that have happened."""
    def values(self) -> Iterator[Any]:
        """Iterate over the values of the operands that have happened."""
    def items(self) -> Iterator[tuple[Event, Any]]:
        """Iterate over `(event, value)` for the operands that have happened."""
    def todict(self) -> dict[Event, Any]:
        """Return a dict of each operand that has happened, and its value."""

class Condition(Event):
    """An event that happens once `evaluate(events, how_many_have_happened)` is true.

    Its value is a ConditionValue, and it fails if one of `events` does. Raises ValueError if
    they belong to different environments.
    """

    _events: tuple[Event, ...]
    def __init__(
        self,
        env: Environment,
        evaluate: Callable[[tuple[Event, ...], int], bool],
        events: Iterable[Event],
    ) -> None: ...
    def _populate_value(self, value: ConditionValue) -> None: ...
    def _build_value(self, event: Event) -> None: ...
    def _remove_check_callbacks(self) -> None: ...
    def _check(self, event: Event) -> None: ...
    @staticmethod
    def all_events(events: tuple[Event, ...], count: int) -> bool:
        """Whether every operand has been processed."""
    @staticmethod
    def any_events(events: tuple[Event, ...], count: int) -> bool:
        """Whether an operand has been processed, or there are none."""

class AllOf(Condition):
    """An event that happens once all of `events` have, or at once if there are none.

    Its value maps each of them to its value, and it fails if one of them does.
    """
    def __init__(self, env: Environment, events: Iterable[Event]) -> None: ...

class AnyOf(Condition):
    """An event that happens once one of `events` has, or at once if there are none.

    Its value maps those that have happened to their values. It fails if one fails first.
    """
    def __init__(self, env: Environment, events: Iterable[Event]) -> None: ...
