"""Makes the values that an experiment or an edit gives stand, whatever an `__init__` assigns."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from numbers import Real
from typing import Any

from cimba._experiment.objects import ABSENT, dict_of
from cimba._model.ambient import ambient
from cimba._model.classes import stand_in
from cimba._model.holdings import ENTITIES, THINGS
from cimba._model.lessons import Lessons
from cimba._model.parts import Part
from cimba._model.reads import are_same
from cimba._model.templates import StandIn, switch_class

Arguments = tuple[tuple[Any, ...], dict[str, Any]]
_signature = lru_cache(maxsize=256)(inspect.signature)


class Guarded(StandIn):
    """Only while it is constructed, and only if that is seen to be needed."""

    __slots__ = ()

    def __setattr__(self, name: str, value: Any) -> None:
        construction = ambient.construction
        part = construction.part_of(self)
        construction.once_kept.append(value)
        if part and name in part.pins and not _is_wiring(part, name, value):
            part.attempts = part.attempts | {name: value}
        else:
            super().__setattr__(name, value)


def guard(part: Part) -> None:
    switch_class(part.instance, stand_in(type(part.instance), Guarded))


def release(part: Part) -> None:
    if isinstance(part.instance, Guarded):
        switch_class(part.instance, type(part.instance).__bases__[0])
        dict_of(part.instance)


def _is_wiring(part: Part, name: str, value: Any) -> bool:
    """An edit of a capacity goes together with the wiring that `__init__` does."""
    return part.pins[name] is part.made.get(name) and isinstance(value, ENTITIES)


def overwritten(part: Part) -> list[str]:
    values = ((name, getattr(part.instance, name, ABSENT)) for name in part.pins)
    return [n for n, x in values if not _holds(part.pins[n], x) and not _is_wiring(part, n, x)]


def _holds(pin: Any, value: Any) -> bool:
    return value is pin or (isinstance(pin, Real | str) and are_same(pin, value))


def with_values(
    init: Callable[..., None], given: Arguments, values: Mapping[str, Any]
) -> Arguments:
    """The arguments of an `__init__`, with these values for those that have their names."""
    signature = _signature(init)
    if values.keys().isdisjoint(signature.parameters):
        return given
    bound = signature.bind_partial(None, *given[0], **given[1])
    for name, parameter in signature.parameters.items():
        if name in values and parameter.kind not in (
            parameter.VAR_KEYWORD,
            parameter.VAR_POSITIONAL,
        ):
            bound.arguments[name] = values[name]
    bound.apply_defaults()
    return bound.args[1:], bound.kwargs


def with_aliases(part: Part, lessons: Lessons, given: Arguments) -> Arguments:
    aliases = lessons.hints.aliases
    values = {
        aliases[part.number, n]: x for n, x in part.pins.items() if (part.number, n) in aliases
    }
    return with_values(part.cls.__init__, given, values) if values else given


def learn_aliases(part: Part, lessons: Lessons, given: Arguments, by_name: set[str]) -> bool:
    """Look for the argument that `__init__` set a pinned attribute from, as in `self.size = n`.

    The next attempt gives it the pin, and keeps it if the attribute then comes out so. Returns
    whether there is one to try, or to drop.
    """
    aliases, has_learnt = lessons.hints.aliases, False
    for name, attempt in part.attempts.items():
        if are_same(attempt, part.pins[name], THINGS):
            continue
        if name in by_name and isinstance(attempt, Real):
            raise part.error(
                name,
                f"is {part.pins[name]!r} in this trial, but given that as its argument {name}, "
                f"__init__ makes it {attempt!r}; give the argument another name",
            )
        if (failed := aliases.pop((part.number, name), None)) is not None:
            lessons.rejected.add((part.number, name, failed))
            has_learnt = True
            continue
        for argument in _equal_arguments(part.cls.__init__, given, attempt):
            if (part.number, name, argument) not in lessons.rejected and argument not in by_name:
                aliases[part.number, name], has_learnt = argument, True
                break
    return has_learnt


def _equal_arguments(init: Callable[..., None], given: Arguments, value: Any) -> Iterator[str]:
    bound = _signature(init).bind_partial(None, *given[0], **given[1])
    bound.apply_defaults()
    return (name for name, each in list(bound.arguments.items())[1:] if _holds(each, value))
