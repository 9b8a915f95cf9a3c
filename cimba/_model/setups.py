"""Declaring an entity with a maximum, shifts, breakdowns or a LIFO line."""

import math
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any, Literal, NamedTuple

from cimba._arguments import finite_number
from cimba._entities import Condition, Queue
from cimba._errors import ModelError
from cimba._model.classes import running_body
from cimba._pools import Resource, Units
from cimba._timetables import steps_of

# A number, or the name of a parameter or constant.
Amount = float | str
Table = Mapping[Any, Any] | Iterable[tuple[float, Amount]]
Span = Amount | Callable[[], float] | Callable[[Any], float] | Callable[[Any, Any], float]


class Setup(NamedTuple):
    capacity: Amount | None = None
    maximum: Amount | None = None
    is_continuous: bool = False
    is_lifo: bool = False
    timetable: str | tuple[tuple[float, Amount], ...] | None = None
    period: float | None = None
    shifts_preempt: bool = False
    time_to_failure: Span | None = None
    repair: Span | None = None
    failures_interrupt: bool = True

    def misfit(self, cls: type) -> str | None:
        """What it asks for that the entity cannot do."""
        is_held = issubclass(cls, Units)
        if not is_held and (self.time_to_failure is not None or self.shifts_preempt):
            return "breakdowns or preemption, which need a Resource or a Pool"
        if self.is_continuous and cls is not Queue:
            return "continuous amounts, which need a Queue"
        if not hasattr(cls, "line") and not hasattr(cls, "put_line"):
            return "what only a Resource, Pool, Queue, Store or Condition can"
        if (cls is Condition and self.timetable) or (
            cls in (Resource, Condition) and (self.capacity, self.maximum) != (None, None)
        ):
            return "a capacity"
        return None


def _based_on(base: Any) -> Setup:
    return base if isinstance(base, Setup) else Setup(capacity=base)


def capacity(size: int | str, *, maximum: int | str | None = None) -> Any:
    """An entity's capacity: a whole number, or the name of a parameter or constant.

    With a `maximum`, it may start at zero, and a pool's requests wait unless they exceed that.
    """
    return size if maximum is None else Setup(size, maximum)


def continuous(size: Amount) -> Any:
    """A Queue's capacity, which need not be whole."""
    return Setup(size, is_continuous=True)


def lifo(base: Any = None) -> Any:
    """The entity that `base` declares, with lines in which the latest to arrive goes first."""
    return _based_on(base)._replace(is_lifo=True)


def shifts(
    timetable: Table | str,
    *,
    period: float | None = None,
    preempt: bool = False,
    maximum: int | str | None = None,
) -> Any:
    """A capacity that follows `{time: capacity}`, and repeats if there is a `period`."""
    steps = timetable if isinstance(timetable, str) else tuple(steps_of(timetable, period)[0])
    return Setup(maximum=maximum, timetable=steps, period=period, shifts_preempt=preempt)


def breakdowns(
    base: Any = None,
    *,
    time_to_failure: Span,
    repair: Span,
    work: Literal["interrupt", "finish"] = "interrupt",
) -> Any:
    """The Resource or Pool that `base` declares, with a failure clock.

    Each time is a number, a name, or a function that draws one. That takes nothing, or `self`
    (the model or component that declares the entity), or `self` and the model.
    """
    if _based_on(base).time_to_failure is not None:
        raise ValueError("an entity has one failure clock; call fail() and repair() for a second")
    if work not in ("interrupt", "finish"):
        raise ValueError(f'work must be "interrupt" or "finish", not {work!r}')
    for name, span in (("time_to_failure", time_to_failure), ("repair", repair)):
        if not isinstance(span, str) and not callable(span) and span != math.inf:
            finite_number(span, name, 0)
    body = running_body()
    is_fixed = any(isinstance(span, Real) for span in (time_to_failure, repair))
    if body is not None and is_fixed and body.has_drawn():
        raise ModelError(
            "breakdowns() is given a number that is drawn once, as the class is defined, and "
            "would be the same for every failure in every trial. Give a function that draws, as "
            "in `time_to_failure=lambda: random.exponential(40)`"
        )
    return _based_on(base)._replace(
        time_to_failure=time_to_failure,
        repair=repair,
        failures_interrupt=work == "interrupt",
    )
