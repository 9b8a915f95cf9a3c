"""Finds what an `__init__` makes from the same argument as a Param that has been given a value.

With `self.minutes = 60 * hours` and `self.shift = hours`, nothing can make `shift` follow a sweep
of `minutes`. However that is written, it shows when the model is constructed again with the
argument nudged: both what `__init__` would assign to the Param and the other attribute move.
"""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import timedelta
from numbers import Integral, Real
from types import FunctionType
from typing import Any, NamedTuple

from cimba._experiment.copies import is_immutable
from cimba._experiment.digests import digest
from cimba._experiment.objects import ABSENT, instances, reachable_with_closures
from cimba._model.aliases import Arguments
from cimba._model.fields import Kind
from cimba._model.holdings import THINGS, Subscripts, held_in
from cimba._model.parts import Part
from cimba._model.reads import are_same

MOST_ITEMS = 100  # more than that are a table of data, and not settings
DEEPEST = 4


class Ingredient(NamedTuple):
    """An argument, or an item of one. `call` numbers a class's and its bases' constructors."""

    call: int
    steps: Subscripts
    value: Any


class Effect(NamedTuple):
    """Digests of what one construction came to."""

    attempt: str  # what `__init__` would have assigned to the Param
    others: dict[str, str]  # by the path of each other attribute


class Nudge:
    """Makes one construction give a part's constructors the values of these `changes`."""

    def __init__(self, original: Part, name: str, changes: list[Ingredient]):
        self.number, self.name = original.number, name
        self.sources: list[Ingredient] = []  # that the constructors turned out to have
        # What is made from the part's other Params is to stay as it is.
        params = {n: getattr(original.instance, n, ABSENT) for n in original.kit.params}
        self.pins = {n: x for n, x in params.items() if x is not ABSENT and is_immutable(x)}
        self._changes, self._calls = changes, 0

    def arguments(self, init: Callable[..., None], given: Arguments) -> Arguments:
        bound = inspect.signature(init).bind_partial(None, *given[0], **given[1])
        bound.apply_defaults()
        self.sources += _sources(self._calls, (), bound.arguments)
        for change in self._changes:
            if change.call == self._calls:
                bound.arguments = _with_value(bound.arguments, change.steps, change.value)
        self._calls += 1
        return bound.args[1:], bound.kwargs

    def effect(self, parts: list[Part]) -> Effect:
        top = parts[self.number]
        others: dict[str, str] = {}
        for part in (each for each in parts[self.number :] if top in each.lineage()):
            for name, value in part.attributes().items():
                if part is top and part.kind(name) is Kind.PARAM:
                    continue
                path = name if part is top else f"a {part.cls.__name__}'s {name}"
                sizes = [
                    x.thing.capacity() for x in held_in(value, set()) if _has_capacity(x.thing)
                ]
                others[path] = digest([others.get(path), value, sizes, _enclosed(value)], THINGS)
        return Effect(digest(top.attempts.get(self.name), THINGS), others)


def unfollowed(part: Part) -> list[str]:
    """The Params to which `__init__` would give other values than they have in this trial."""
    names = (name for name in part.attempts if name in part.pins and part.kind(name) is Kind.PARAM)
    return [name for name in names if not are_same(part.attempts[name], part.pins[name], THINGS)]


def check_sources(part: Part, name: str, construct: Callable[[Nudge], Effect]) -> None:
    """Refuse the model if something else comes from the argument that the Param would come from."""

    def effect_of(nudge: Nudge) -> Effect | None:
        try:
            return construct(nudge)
        except Exception:  # the model need not accept a nudged value
            return None

    def effect(changes: list[Ingredient]) -> Effect | None:
        return effect_of(Nudge(part, name, changes))

    if (usual := effect_of(first := Nudge(part, name, []))) is None:
        return
    pending = [[each for each in first.sources if _other_values(each, part, name)]]
    while pending:
        sources = pending.pop()
        if len(sources) > 1:
            moved = effect([_other_values(each, part, name)[0] for each in sources])
            if moved is None or moved.attempt != usual.attempt:
                pending += sources[: len(sources) // 2], sources[len(sources) // 2 :]
        elif sources:
            changes = _other_values(sources[0], part, name)
            effects = [x for each in changes if (x := effect([each]))]
            if any(each.attempt != usual.attempt for each in effects):
                moving = {path for each in effects for path in _differing(usual, each)}
                if moving and (moving := moving - _differing(usual, effect([]) or usual)):
                    raise part.error(name, _problem(part, name, sources[0], min(moving)))


def _problem(part: Part, name: str, source: Ingredient, other: str) -> str:
    argument = f"{source.steps[0]}{''.join(f'[{each!r}]' for each in source.steps[1:])}"
    code = inspect.unwrap(part.cls.__init__).__code__
    return (
        f"is {part.pins[name]!r} in this trial, but __init__ sets both it and {other} from its "
        f"argument {argument}, so {other} would keep its old value. If it should follow, work it "
        f"out from self.{name}; if not, make it a Param too, or give it an argument of its own\n"
        f'  File "{code.co_filename}", line {code.co_firstlineno}'
    )


def _differing(one: Effect, other: Effect) -> set[str]:
    return {path for path, _ in one.others.items() ^ other.others.items()}


def _other_values(source: Ingredient, part: Part, name: str) -> list[Ingredient]:
    """One that is near, and some that are far enough to cross a threshold."""
    value = source.value
    others: list[Any] = []
    if isinstance(value, bool):
        others = [not value]
    elif isinstance(value, Integral):
        others = [int(value) + 1, 10 * int(value), int(value) // 10 or 1]
    elif isinstance(value, Real | timedelta):
        size: Any = value
        others = [1.25 * size or 0.25, 10 * size, size / 10]
    if type(value) is type(part.attempts[name]) and are_same(value, part.attempts[name], THINGS):
        others.append(part.pins[name])
    return [source._replace(value=each) for each in others]


def _items(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, dict) or (hasattr(value, "iloc") and value.ndim == 1):
        return dict(value.items()) if len(value) <= MOST_ITEMS else {}
    if isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1:
        return dict(enumerate(value)) if len(value) <= MOST_ITEMS else {}
    return {} if callable(value) or is_immutable(value) else getattr(value, "__dict__", {})


def _sources(call: int, steps: Subscripts, value: Any) -> Iterator[Ingredient]:
    for key, item in _items(value).items() if len(steps) < DEEPEST else ():
        if not isinstance(item, THINGS):
            yield Ingredient(call, (*steps, key), item)
            yield from _sources(call, (*steps, key), item)


def _with_value(holder: Any, steps: Subscripts, value: Any) -> Any:
    """A copy, since others may have the holder too."""
    if not steps:
        return value
    key, items = steps[0], _items(holder)
    item = _with_value(items[key], steps[1:], value)
    if isinstance(holder, tuple):
        return getattr(holder, "_make", tuple)({**items, key: item}.values())
    twin = copy.copy(holder)
    (vars(twin) if items is getattr(holder, "__dict__", None) else twin)[key] = item
    return twin


def _has_capacity(thing: Any) -> bool:
    return not hasattr(thing, "_cimba_number") and hasattr(thing, "capacity")


def _enclosed(value: Any) -> list[Any]:
    """What the functions in it have in their cells and defaults."""
    held: list[Any] = []
    for function in instances(reachable_with_closures([value], THINGS, ()), FunctionType):
        held.append(function.__defaults__)
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # it is empty
                held.append(cell.cell_contents)
    return held
