"""Declaring an entity with a maximum, shifts, breakdowns or a LIFO line, and making it so."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from cimba._arguments import finite_number, whole_number
from cimba._entities import Condition, Queue
from cimba._pools import Pool, Resource, Units
from cimba._processes import now
from cimba._timetables import Background, Timetable, steps_of

# A number, or the name of a parameter or constant.
Amount = float | str
Table = Mapping[Any, Any] | Iterable[tuple[float, Amount]]
Span = Amount | Callable[[], float] | Callable[[Any], float]
Reader = Callable[[Any], Any]  # gives what a name stands for in this trial, and else its argument


@dataclass(frozen=True)
class Setup:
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

    def names(self) -> list[str]:
        steps = self.timetable if isinstance(self.timetable, tuple) else ()
        values = (*vars(self).values(), *(value for _, value in steps))
        return [value for value in values if isinstance(value, str)]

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
    return replace(_based_on(base), is_lifo=True)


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

    Each time is a number, a name, or a function of nothing or of the model that draws one.
    """
    if work not in ("interrupt", "finish"):
        raise ValueError(f'work must be "interrupt" or "finish", not {work!r}')
    for name, span in (("time_to_failure", time_to_failure), ("repair", repair)):
        if not isinstance(span, str) and not callable(span) and span != math.inf:
            finite_number(span, name, 0)
    changes = {"time_to_failure": time_to_failure, "repair": repair}
    return replace(_based_on(base), **changes, failures_interrupt=work == "interrupt")  # type: ignore[arg-type]


def make(setup: Setup, cls: Any, name: str, read: Reader, model: Any) -> Any:
    """One trial's entity."""
    options = {} if setup.maximum is None else {"maximum": read(setup.maximum)}
    table = None
    entity: Any
    if setup.timetable is not None:
        steps = steps_of(read(setup.timetable), setup.period)[0]
        table = Timetable(
            [(time, _capacity(read(each), cls, name)) for time, each in steps], setup.period
        )
    start = read(setup.capacity) if table is None else table.value_at(now())
    if table is None and not setup.is_continuous:
        entity = cls(name=name, **options) if start is None else cls(start, name=name, **options)
    else:
        entity = cls(name=name) if cls is Resource else cls(1, name=name, **options)
        entity._start_at(start)
    if setup.is_lifo:
        for line in ("line", "put_line", "get_line"):
            if hasattr(entity, line):
                getattr(entity, line).lifo = True
    if table is not None:
        _follow(entity, table, setup.shifts_preempt)
    if setup.time_to_failure is not None:
        to_failure, repair = (read(each) for each in (setup.time_to_failure, setup.repair))
        draws = _drawer(to_failure, model), _drawer(repair, model)
        _start_failure_clock(entity, *draws, setup.failures_interrupt)
    return entity


def _capacity(value: Any, cls: type, name: str) -> float:
    what = f"a capacity in the timetable of {name}"
    number = finite_number(value, what, 0) if cls is Queue else whole_number(value, what, 0)
    if cls is Resource and number > 1:
        raise ValueError(f"{name} is a Resource, so its capacity is 0 or 1, not {value}")
    return number


def _follow(entity: Any, table: Timetable, preempt: bool) -> None:
    changes = table.changes(now())
    line = entity.line if isinstance(entity, Units) else entity.put_line
    coming = [0.0]

    def plan(event: Background) -> None:
        time, coming[0] = next(changes, (math.inf, 0.0))
        event.schedule_at(time)

    def change(event: Background) -> None:
        entity.set_capacity(coming[0], preempt)
        plan(event)

    def is_awaited() -> bool:
        return bool(line.length()) and entity.capacity() < table.peak()

    if isinstance(entity, Units):
        entity._expect(int(table.peak()), preempt and table.period != math.inf)
    plan(Background(f"{entity.name}'s shifts", change, is_awaited))


def _drawer(span: Any, model: Any) -> Callable[[], Any]:
    if not callable(span):
        return lambda: span
    parameters = inspect.signature(span).parameters.values()
    takes_model = any(
        p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters
    )
    return (lambda: span(model)) if takes_model else span


def _start_failure_clock(
    entity: Pool, time_to_failure: Callable[[], Any], repair: Callable[[], Any], interrupt: bool
) -> None:
    is_down: list[bool | None] = [None]  # until the clock starts, when the whole model exists

    def turn(event: Background) -> None:
        down = is_down[0] = is_down[0] is False
        entity._break_down(down, interrupt)
        what = f"the {'repair time' if down else 'time to failure'} of {entity.name}"
        span = repair() if down else time_to_failure()
        event.schedule_at(span if span == math.inf else now() + finite_number(span, what, 0))

    def is_awaited() -> bool:
        return bool(is_down[0] and entity.line.length())

    entity._expect(0, interrupt)
    Background(f"{entity.name}'s failure clock", turn, is_awaited).schedule_at(now())
