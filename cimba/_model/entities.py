"""Gives an entity the capacity, units, shifts, failure clocks and line that its holders declare."""

import inspect
import math
from collections.abc import Iterable, Set
from contextlib import suppress
from functools import partial
from itertools import repeat
from types import FunctionType
from typing import Any, NamedTuple

from cimba._engine._arguments import finite_number, whole_number
from cimba._engine._dated_tables import DatedTable
from cimba._engine._pools import Pool, Resource
from cimba._engine._processes import now
from cimba._engine._rosters import Unit
from cimba._engine._stores import Store
from cimba._engine._timetables import Placed, Timetable, placed, steps_of
from cimba._entities import Queue
from cimba._experiment.design import plain
from cimba._model.clocks import follow_shifts, start_failure_clock
from cimba._model.fields import Kind
from cimba._model.parts import Part
from cimba._model.reads import are_same
from cimba._model.setups import Pending, Setup, joined

UNBOUNDED = 2**63 - 1
_WITH_CAPACITY = (Queue, Pool, Store)
# The fields of a Setup that only one side of a wire may declare, or both alike.
_SIZE = (
    *("capacity", "maximum", "is_continuous", "objects", "each"),
    *("timetable", "period", "shifts_preempt", "shifts_hand_over"),
)
_ASPECTS = (
    (_SIZE, "sizer", "capacity"),
    (("clocks",), "breaker", "breakdowns"),
    (("dispatch_key",), "ranker", "dispatching"),
)
_NONE = Setup()


class Claim(NamedTuple):
    """What the field `name` of a part declares of the entity that it was given."""

    entity: Any
    part: Part
    name: str
    declaration: Any


class MergedClaims(NamedTuple):
    """The claims on one entity together, with names looked up, and who made each kind."""

    setup: Setup = _NONE
    sizer: Claim | None = None
    breaker: Claim | None = None
    ranker: Claim | None = None


def size_early(claim: Claim) -> None:
    """So that `__init__` may use it. What is wrong with the declaration is reported later."""
    entity = claim.entity
    if claim.declaration is not None and hasattr(entity, "_begin_with"):
        try:
            entity._begin_with(claim.declaration)
        except (TypeError, ValueError) as error:
            raise claim.part.error(claim.name, f"is declared wrongly: {error}") from None
    if type(entity) not in _WITH_CAPACITY:
        return
    if (size := _plain_size(claim)) is not None:
        entity._resize(size, None)
    else:
        with suppress(TypeError, ValueError, AttributeError, OverflowError):
            setup = _resolved(claim)
            table = _table(setup, entity)
            first = setup.capacity if setup.objects is None else len(_objects(setup, entity))
            entity._resize(first if table is None else table.value_at(now()), None)


def is_as_declared(claim: Claim) -> bool:
    """Whether nothing is left to do for it."""
    entity, declaration = claim.entity, claim.declaration
    if type(entity) not in _WITH_CAPACITY:
        return declaration is None or hasattr(entity, "_begin_with")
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


def merged(terms: MergedClaims, claim: Claim) -> MergedClaims:
    setup = _resolved(claim)
    for fields, who, what in _ASPECTS:
        theirs = _aspect(setup, fields)
        if all(map(_is_default, fields, theirs.values())):
            continue
        if (first := getattr(terms, who)) is None:
            terms = terms._replace(setup=terms.setup._replace(**theirs), **{who: claim})
        elif not all(map(are_same, _aspect(terms.setup, fields).values(), theirs.values())):
            raise claim.part.error(
                claim.name,
                f"is wired to {first.part.describe(first.name)}, but they differ in their {what}; "
                "declare that on one side only",
            )
    flags: Any = {name: True for name in ("is_lifo", "overtakes") if getattr(setup, name)}
    return terms._replace(setup=terms.setup._replace(**flags)) if flags else terms


def _is_default(name: str, value: Any) -> bool:
    default = getattr(_NONE, name)
    return value is None if default is None else not value


def _aspect(setup: Setup, fields: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(setup, name) for name in fields}


def _resolved(claim: Claim) -> Setup:
    entity, part, name, declaration = claim
    cls = type(entity)
    if declaration is None or hasattr(entity, "_begin_with"):
        return _NONE
    if type(declaration) is not Setup:
        if cls not in _WITH_CAPACITY:
            raise part.error(
                name, f"is a {cls.__name__}, which takes no value, not {declaration!r}"
            )
        return Setup(_capacity_of(part, name, plain(declaration)))
    if misfit := declaration.misfit(cls):
        what = (
            "has units that each= declares"
            if cls is Unit
            else f"is a {cls.__name__}, but is declared"
        )
        raise part.error(name, f"{what} with {misfit}")

    def read(value: Any) -> Any:
        return part.look_up(name, value, "setup")[0] if isinstance(value, str) else value

    setup = Setup._make(map(read, declaration))
    if setup.clocks:
        clocks = (
            x._replace(
                first=read(x.first), time_to_failure=read(x.time_to_failure), repair=read(x.repair)
            )
            for x in setup.clocks
        )
        setup = setup._replace(clocks=tuple(clocks))
    if setup.timetable is None:
        return setup
    if type(given := setup.timetable) is Pending:
        table, holidays = read(given.timetable), read(given.holidays)
        steps = steps_of(table, setup.period, holidays, given.on_holidays)[0]
    else:
        steps = steps_of(given, setup.period)[0]
    if isinstance(steps, DatedTable):
        return setup._replace(timetable=steps.with_values(read))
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


def start(entity: Any, terms: MergedClaims, before: MergedClaims, model: Any) -> None:
    """Apply what `terms` adds to `before`."""
    setup = terms.setup
    if setup.is_lifo and not before.setup.is_lifo:
        for line in ("line", "put_line", "get_line"):
            if hasattr(entity, line):
                getattr(entity, line).lifo = True
    if setup.overtakes and not before.setup.overtakes:
        entity._allow_overtaking()
    if terms.ranker is not None and terms.ranker is not before.ranker:
        if not callable(setup.dispatch_key):
            problem = f"dispatches by {setup.dispatch_key!r}, which is no function"
            raise terms.ranker.part.error(terms.ranker.name, problem)
        entity._dispatch_by(bound(setup.dispatch_key, (terms.ranker.part.instance,), 1))
    if terms.sizer is not None and terms.sizer is not before.sizer:
        if setup.objects is None:
            _size(entity, setup)
        else:
            _enlist(terms.sizer._replace(entity=entity), setup, model)
    if terms.breaker is not None and terms.breaker is not before.breaker:
        _start_clocks(terms.breaker._replace(entity=entity), setup, model)


def _size(entity: Any, setup: Setup) -> None:
    table, cls = _table(setup, entity), type(entity)
    if table is not None or setup.is_continuous:
        if cls in _WITH_CAPACITY:
            entity._resize(1, setup.maximum)
        entity._start_at(setup.capacity if table is None else table.value_at(now()))
    elif cls in _WITH_CAPACITY:
        entity._resize(setup.capacity, setup.maximum)
    if table is not None:
        follow_shifts(entity, table, setup.shifts_preempt, setup.shifts_hand_over)


def _objects(setup: Setup, entity: Any) -> list[Any]:
    if isinstance(setup.objects, Set | str):
        raise TypeError(f"the units of {entity.name} must be in a list, not {setup.objects!r}")
    if isinstance(setup.objects, Iterable):
        return list(setup.objects)
    return list(range(whole_number(setup.objects, f"the number of units of {entity.name}", 0)))


def _enlist(claim: Claim, setup: Setup, model: Any) -> None:
    claim.entity._enlist(_objects(setup, claim.entity))
    if setup.each is None:
        return
    declare = bound(setup.each, (claim.part.instance,), 1) if callable(setup.each) else None
    for unit in claim.entity.members():
        declaration = setup.each if declare is None else joined(declare(unit.object))
        if declaration is not None and type(declaration) is not Setup:
            problem = f"needs shifts(...), breakdowns(...) or None of each=, not {declaration!r}"
            raise claim.part.error(claim.name, problem)
        its_claim = claim._replace(entity=unit, declaration=declaration)
        _size(unit, its_setup := _resolved(its_claim))
        _start_clocks(its_claim, its_setup, model)


def _start_clocks(claim: Claim, setup: Setup, model: Any) -> None:
    owners = claim.part.instance, model
    for clock in setup.clocks:
        spans: Any = clock.first, clock.time_to_failure, clock.repair
        draws = [bound(x, owners, 0) if callable(x) else repeat(x).__next__ for x in spans]
        start_failure_clock(claim.entity, clock, draws, _crew(claim, clock.crew, owners))


def _crew(claim: Claim, crew: Any, owners: tuple[Any, Any]) -> Any:
    found = bound(crew, owners, 0)() if callable(crew) else crew
    if isinstance(crew, str):
        nearest = (getattr(part.instance, crew, None) for part in claim.part.lineage())
        found = next((each for each in nearest if each is not None), None)
    if crew is not None and type(found) not in (Resource, Pool):
        raise claim.part.error(claim.name, f"has the crew {crew!r}, which is no Resource or Pool")
    if found is claim.entity:
        raise claim.part.error(claim.name, "is its own crew, so it could never be repaired")
    return found


def _table(setup: Setup, entity: Any) -> Timetable | Placed | None:
    if setup.timetable is None:
        return None
    steps: Any = setup.timetable
    if type(steps) is DatedTable:
        return placed(steps.with_values(partial(_capacity, entity=entity)))
    return Timetable([(time, _capacity(each, entity)) for time, each in steps], setup.period)


def _capacity(value: Any, entity: Any) -> float:
    what, cls = f"a capacity in the timetable of {entity.name}", type(entity)
    number = finite_number(value, what, 0) if cls is Queue else whole_number(value, what, 0)
    if cls in (Resource, Unit) and number > 1:
        raise ValueError(
            f"{entity.name} is a {cls.__name__}, so its capacity is 0 or 1, not {value}"
        )
    return number


def bound(function: Any, owners: tuple[Any, ...], passed: int) -> Any:
    """`function`, given as many of `owners` as it requires before its `passed` other arguments."""
    if type(function) is FunctionType and not hasattr(function, "__wrapped__"):
        required = function.__code__.co_argcount - len(function.__defaults__ or ())  # it is quick
    else:
        try:
            parameters = inspect.signature(function).parameters.values()
        except ValueError:  # some built-in functions have none
            return function
        required = sum(
            each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD
            for each in parameters
        )
    return partial(function, *owners[: required - passed]) if required > passed else function
