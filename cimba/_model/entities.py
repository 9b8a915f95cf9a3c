"""Makes one trial's entities, with the shifts and failure clocks that they are declared with."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from cimba._arguments import finite_number, whole_number
from cimba._entities import Queue
from cimba._model.clocks import follow_shifts, start_failure_clock
from cimba._model.fields import ENTITY_TYPES, Kind
from cimba._model.plan import Arrangement, Field, Lookup, Size
from cimba._model.setups import Setup
from cimba._pools import Resource
from cimba._processes import now
from cimba._stats import Dataset
from cimba._timetables import Timetable, steps_of

assign = object.__setattr__  # a frozen dataclass may be a component too

# One trial's instances of the user's classes, in the order of `plan.parts`.
World = list[Any]
Step = Callable[[World], None]
Reader = Callable[[Any], Any]  # gives what a name stands for in this trial, and else its argument


def size_in(size: Size, world: World) -> Any:
    return getattr(world[size.part], size.name) if type(size) is Lookup else size


def _read(arrangement: Arrangement, world: World, value: Any) -> Any:
    is_name = isinstance(value, str) and value in arrangement.lookups
    return size_in(arrangement.lookups[value], world) if is_name else value


def entity_step(field: Field) -> Step:
    make, flat = ENTITY_TYPES[field.kind], field.flat
    has_history = field.kind not in (Kind.DATASET, Kind.CONDITION)
    places = [(part.number, size) for part, size in zip(field.owners, field.sizes, strict=True)]

    def entity(index: int | None, number: int, size: Size, world: World) -> Any:
        name = flat if index is None else f"{flat}_{index}"
        if size is None:
            made = make(name=name)
        elif type(size) is Arrangement:
            owners = world[number], world[0]
            made = _set_up(size.setup, make, name, partial(_read, size, world), owners)
        else:
            made = make(size_in(size, world), name=name)
        if has_history:
            made.history().key = flat, index
        elif make is Dataset:
            made.key = flat, index
        return made

    def add_entities(world: World) -> None:
        for index, (number, size) in enumerate(places):
            made = entity(index if field.in_collection else None, number, size, world)
            assign(world[number], field.name, made)

    def add_queues(world: World) -> None:
        end = 0
        for number, size in places:
            start, end = end, end + whole_number(size_in(size, world), f"the count of {flat}", 0)
            queues = tuple(entity(i, number, None, world) for i in range(start, end))
            assign(world[number], field.name, queues)

    return add_queues if field.kind is Kind.PQUEUES else add_entities


def _set_up(setup: Setup, cls: Any, name: str, read: Reader, owners: tuple[Any, Any]) -> Any:
    """One trial's entity. `owners` are the part that declares it, and the model."""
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
        follow_shifts(entity, table, setup.shifts_preempt)
    if setup.time_to_failure is not None:
        start_failure_clock(entity, setup, lambda span: _drawer(read(span), owners))
    return entity


def _capacity(value: Any, cls: type, name: str) -> float:
    what = f"a capacity in the timetable of {name}"
    number = finite_number(value, what, 0) if cls is Queue else whole_number(value, what, 0)
    if cls is Resource and number > 1:
        raise ValueError(f"{name} is a Resource, so its capacity is 0 or 1, not {value}")
    return number


def _drawer(span: Any, owners: tuple[Any, Any]) -> Callable[[], Any]:
    if not callable(span):
        return lambda: span
    try:
        parameters = inspect.signature(span).parameters.values()
    except ValueError:  # some built-in functions have none
        return partial(span)
    required = sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)
    return partial(span, *owners[:required])
