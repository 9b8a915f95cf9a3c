"""Gives an entity the capacity, shifts and failure clock that its holders declare."""

import inspect
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from cimba._arguments import finite_number, whole_number
from cimba._entities import Queue
from cimba._experiment.design import plain
from cimba._model.clocks import follow_shifts, start_failure_clock
from cimba._model.fields import Kind
from cimba._model.parts import Part
from cimba._model.reads import are_same
from cimba._model.setups import Setup
from cimba._pools import Pool, Resource
from cimba._processes import now
from cimba._stores import Store
from cimba._timetables import Timetable, steps_of

UNBOUNDED = 2**63 - 1
_WITH_CAPACITY = (Queue, Pool, Store)
# The fields of a Setup that only one side of a wire may declare, or both alike.
_SIZE = ("capacity", "maximum", "is_continuous", "timetable", "period", "shifts_preempt")
_CLOCK = ("time_to_failure", "repair", "failures_interrupt")
_NONE = Setup()


class Claim(NamedTuple):
    """What the field `name` of a part declares of the entity that it was given."""

    entity: Any
    part: Part
    name: str
    declaration: Any


class Terms(NamedTuple):
    """The claims on one entity together, with names looked up, and who made each kind."""

    setup: Setup = _NONE
    sizer: Claim | None = None
    breaker: Claim | None = None


def size_early(claim: Claim) -> None:
    """So that `__init__` may use it. What is wrong with the declaration is reported later."""
    entity = claim.entity
    if type(entity) not in _WITH_CAPACITY:
        return
    if (size := _plain_size(claim)) is not None:
        entity._resize(size, None)
    else:
        with suppress(TypeError, ValueError, AttributeError, OverflowError):
            setup = _resolved(claim)
            table = _table(setup, entity)
            entity._resize(setup.capacity if table is None else table.value_at(now()), None)


def is_as_declared(claim: Claim) -> bool:
    """Whether nothing is left to do for it."""
    entity, declaration = claim.entity, claim.declaration
    if type(entity) not in _WITH_CAPACITY:
        return declaration is None
    return bool(entity.capacity() == _plain_size(claim))


def _plain_size(claim: Claim) -> int | None:
    """The capacity, if that is all that it declares, as a whole number or as its own parameter."""
    _, part, _, size = claim
    if type(size) is str and part.kit.kinds.get(size) is Kind.PARAM:
        size = getattr(part.instance, size, size)
    return (
        UNBOUNDED if size is None else size if type(size) is int and 0 <= size < UNBOUNDED else None
    )


def is_bounded(entity: Any) -> bool:
    return type(entity) in _WITH_CAPACITY and entity.capacity() != UNBOUNDED


def as_made(claim: Claim) -> Claim:
    """The capacity that the user's code made an entity with replaces that of the field's class."""
    if not is_bounded(claim.entity):
        return claim
    setup = claim.declaration if type(claim.declaration) is Setup else _NONE
    size = _aspect(Setup(claim.entity.capacity()), _SIZE)
    return claim._replace(declaration=setup._replace(**size))


def merged(terms: Terms, claim: Claim) -> Terms:
    setup = _resolved(claim)
    for fields, who, what in (_SIZE, "sizer", "capacity"), (_CLOCK, "breaker", "breakdowns"):
        if (theirs := _aspect(setup, fields)) == _aspect(_NONE, fields):
            continue
        if (first := getattr(terms, who)) is None:
            terms = terms._replace(setup=terms.setup._replace(**theirs), **{who: claim})
        elif not all(map(are_same, _aspect(terms.setup, fields).values(), theirs.values())):
            raise claim.part.error(
                claim.name,
                f"is wired to {first.part.describe(first.name)}, but they differ in their {what}; "
                "declare that on one side only",
            )
    return terms._replace(setup=terms.setup._replace(is_lifo=True)) if setup.is_lifo else terms


def _aspect(setup: Setup, fields: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(setup, name) for name in fields}


def _resolved(claim: Claim) -> Setup:
    entity, part, name, declaration = claim
    cls = type(entity)
    if declaration is None:
        return _NONE
    if type(declaration) is not Setup:
        if cls not in _WITH_CAPACITY:
            raise part.error(
                name, f"is a {cls.__name__}, which takes no value, not {declaration!r}"
            )
        return Setup(_capacity_of(part, name, plain(declaration)))
    if misfit := declaration.misfit(cls):
        raise part.error(name, f"is a {cls.__name__}, but is declared with {misfit}")

    def read(value: Any) -> Any:
        return part.look_up(name, value, "setup")[0] if isinstance(value, str) else value

    setup = Setup._make(map(read, declaration))
    if setup.timetable is None:
        return setup
    steps = steps_of(setup.timetable, setup.period)[0]
    return setup._replace(timetable=tuple((time, read(each)) for time, each in steps))


def _capacity_of(part: Part, name: str, size: Any) -> Any:
    what = "capacity"
    if isinstance(size, str):
        value, kind = part.look_up(name, size, what)
        if kind is Kind.PARAM:  # a bad value fails only its trials
            return None if value == math.inf else value
        what, size = f"{what} ({size})", value
    return (
        None
        if size is None or size == math.inf
        else part.whole_number(name, size, f"its {what}", 0)
    )


def start(entity: Any, terms: Terms, before: Terms, model: Any) -> None:
    """Apply what `terms` adds to `before`."""
    setup, cls = terms.setup, type(entity)
    table = _table(setup, entity) if terms.sizer is not before.sizer else None
    if table is not None or (setup.is_continuous and terms.sizer is not before.sizer):
        if cls is not Resource:
            entity._resize(1, setup.maximum)
        entity._start_at(setup.capacity if table is None else table.value_at(now()))
    elif cls in _WITH_CAPACITY and terms.sizer is not before.sizer:
        entity._resize(setup.capacity, setup.maximum)
    if setup.is_lifo and not before.setup.is_lifo:
        for line in ("line", "put_line", "get_line"):
            if hasattr(entity, line):
                getattr(entity, line).lifo = True
    if table is not None:
        follow_shifts(entity, table, setup.shifts_preempt)
    if terms.breaker is not None and terms.breaker is not before.breaker:
        owners = terms.breaker.part.instance, model
        start_failure_clock(entity, setup, partial(_drawer, owners=owners))


def _table(setup: Setup, entity: Any) -> Timetable | None:
    if setup.timetable is None:
        return None
    steps: Any = setup.timetable
    return Timetable([(time, _capacity(each, entity)) for time, each in steps], setup.period)


def _capacity(value: Any, entity: Any) -> float:
    what, cls = f"a capacity in the timetable of {entity.name}", type(entity)
    number = finite_number(value, what, 0) if cls is Queue else whole_number(value, what, 0)
    if cls is Resource and number > 1:
        raise ValueError(f"{entity.name} is a Resource, so its capacity is 0 or 1, not {value}")
    return number


def _drawer(span: Any, owners: tuple[Any, Any]) -> Callable[[], Any]:
    """`owners` are the part that declares the entity, and the model."""
    if not callable(span):
        return lambda: span
    try:
        parameters = inspect.signature(span).parameters.values()
    except ValueError:  # some built-in functions have none
        return partial(span)
    required = sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)
    return partial(span, *owners[:required])
