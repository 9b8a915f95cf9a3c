"""The decorators that make a function a process, an event, a predicate or a collector."""

import enum
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, overload

from cimba._engine._errors import ModelError
from cimba._engine._events import Event
from cimba._experiment.survey import Sealed
from cimba._model.fields import names_around, resolve
from cimba._model.structs import Struct

F = TypeVar("F", bound=Callable[..., Any])


class Purpose(enum.Enum):
    PROCESS = "process"
    EVENT = "event"
    PREDICATE = "predicate"
    COLLECT = "collect"
    FUNCTION = "function"

    __hash__ = object.__hash__  # an Enum's is written in Python


@dataclass(frozen=True)
class CallbackRole(Sealed):
    job: Purpose
    field: str | None = None
    copies: int | str = 1
    priority: float | tuple[float, ...] = 0
    spawnable: bool = False
    struct: type[Struct] | None = None
    last_annotation: Any = None  # kept as text if it names something that is defined later

    def _cimba_code(self) -> list[Any]:
        return [self.struct, self.last_annotation]


def role_of(function: object) -> CallbackRole | None:
    return getattr(function, "__dict__", {}).get("_cimba_role")


def _marker(function: Any, job: Purpose, **options: Any) -> Any:
    def mark(function: F) -> F:
        if not inspect.isfunction(function):
            raise ModelError(f"@{job.value} takes a function, not {function!r}")
        annotation = _last_annotation(function) if job is Purpose.PROCESS else None
        vars(function)["_cimba_role"] = CallbackRole(job, last_annotation=annotation, **options)
        return function

    return mark if function is None else mark(function)


def _last_annotation(function: Callable[..., Any]) -> Any:
    parameters = list(inspect.signature(function).parameters.values())
    if len(parameters) < 2:
        return None
    annotation = parameters[-1].annotation
    resolved = resolve(annotation, names_around(function.__module__), function.__qualname__)
    return resolved if is_struct(resolved) else annotation


def is_struct(annotation: object) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Struct)


@overload
def process(function: F, /) -> F: ...
@overload
def process(
    *,
    copies: int | str = 1,
    priority: float | tuple[float, ...] = 0,
    spawnable: bool = False,
    struct: type[Struct] | None = None,
    field: str | None = None,
) -> Callable[[F], F]: ...
def process(
    function: Any = None,
    /,
    *,
    copies: int | str = 1,
    priority: float | tuple[float, ...] = 0,
    spawnable: bool = False,
    struct: type[Struct] | None = None,
    field: str | None = None,
) -> Any:
    """Mark a method as a process, which starts with each trial. Use it bare or with options.

    A model's process takes `(self)`, and a component's `(self, env)`. It may also take the index of
    its copy, and then an argument that is annotated with a Struct class.

    - `copies` is how many to start. It may be the name of a parameter or constant.
    - `priority` is their place in every line, and at one instant. The highest goes first.
    - With `spawnable=True` none starts by itself, and `sim.spawn(self.name, self)` starts one.
    - `struct` is a Struct class, of which each copy gets one.
    - `field` names the `Processes` or `Spawnable` field that refers to it.

    Raises ModelError if what it marks is not a function.
    """
    options = {"copies": copies, "priority": priority, "spawnable": spawnable, "struct": struct}
    return _marker(function, Purpose.PROCESS, field=field, **options)


@overload
def event(function: Callable[..., object], /) -> Event: ...
@overload
def event(*, field: str | None = None) -> Callable[[F], F]: ...
def event(function: Any = None, /, *, field: str | None = None) -> Any:
    """Mark a method as the callback of an `Event`, which you can then schedule.

    The Event has the method's name, or is the field that `field` names. The callback takes
    `(self)`, or `(self, env)` in a component, and then `data` if it wants that. It may not wait.
    """
    return _marker(function, Purpose.EVENT, field=field)


@overload
def predicate(function: F, /) -> F: ...
@overload
def predicate(*, field: str | None = None) -> Callable[[F], F]: ...
def predicate(function: Any = None, /, *, field: str | None = None) -> Any:
    """Mark a method as a test for `Condition.wait_for`. An unmarked method does as well.

    The test has the method's name, or is the Predicate field that `field` names. It takes `(self)`,
    or `(self, env)` in a component, and may only look at the model.
    """
    return _marker(function, Purpose.PREDICATE, field=field)


def collect(function: F, /) -> F:
    """Mark a method as a collector, which runs at the end of each trial and may not wait.

    It takes `(self)`, or `(self, env)` in a component. It assigns the Outputs, or returns a mapping
    of outputs by name, and calls `capture()` on any data that is to be kept. Components' collectors
    run before the model's.
    """
    marked: F = _marker(function, Purpose.COLLECT)
    return marked


def function(function: F, /) -> F:
    """Mark an ordinary method that never waits, and return it. The mark is optional."""
    marked: F = _marker(function, Purpose.FUNCTION)
    return marked
