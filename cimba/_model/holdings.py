"""Finds the components and entities in an attribute, within its lists, tuples and dicts."""

from collections import deque
from collections.abc import Callable, Iterable
from copy import copy
from typing import Any, NamedTuple

from cimba._experiment.keys import plain_key
from cimba._experiment.objects import are_atoms
from cimba._model.fields import ENTITY_TYPES
from cimba._model.templates import Template

Subscripts = tuple[Any, ...]  # a position or a plain key for each container on the way
CONTAINERS = (list, tuple, dict, deque)
_DEEPEST = 4


class Wire:
    """An entity of a template. Assigned to another entity's field, it makes the two one entity."""

    def __init__(self, owner: Any, address: tuple[Any, ...], name: str):
        self._owner, self._address, self._name = owner, address, name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):
            raise AttributeError(attribute)
        raise AttributeError(
            f"{self._name} exists only inside a trial: use it through the `self` or `env` of a "
            "process or callback"
        )

    def __deepcopy__(self, memo: Any) -> Any:
        from copy import deepcopy

        if stand_in := getattr(memo, "stand_in", None):
            return stand_in(self)
        return Wire(deepcopy(self._owner, memo), self._address, self._name)

    def _cimba_essence(self) -> list[Any]:
        return [self._name]


ENTITIES = tuple(ENTITY_TYPES.values())
THINGS = (Template, Wire, *ENTITIES)
HOLDERS = (*THINGS, *CONTAINERS)


class Held(NamedTuple):
    thing: Any
    steps: Subscripts
    is_keyed: bool  # one of the containers is a dict


def held_in(value: Any, barren: set[int], depth: int = 0) -> list[Held]:
    """`barren` has the ids of living containers that are known to hold none, and gets more."""
    if issubclass(type(value), THINGS):
        return [Held(value, (), False)]
    if depth > _DEEPEST or not issubclass(type(value), CONTAINERS) or id(value) in barren:
        return []
    is_dict = isinstance(value, dict)
    items = value.values() if is_dict else value
    found = []
    if not are_atoms(items):
        keys = plain_keys(value) if is_dict else range(len(value))
        for key, item in zip(keys, items, strict=True):
            if issubclass(type(item), THINGS):
                found.append(Held(item, (key,), is_dict))
            elif issubclass(type(item), CONTAINERS):
                for thing, steps, is_keyed in held_in(item, barren, depth + 1):
                    found.append(Held(thing, (key, *steps), is_dict or is_keyed))
    if not found and len(value) > 20:
        barren.add(id(value))
    return found


def plain_keys(mapping: Iterable[Any]) -> list[Any]:
    """Keys that would read alike are told apart by their positions."""
    keys: dict[Any, None] = {}
    for position, key in enumerate(mapping):
        plain = plain_key(key, position)
        keys[plain if plain not in keys else f"{plain} #{position}"] = None
    return list(keys)


def key_of(steps: Subscripts) -> Any:
    """How results name an item, when there is a dict on the way to it."""
    return steps[0] if len(steps) == 1 else steps


def item_at(value: Any, steps: Subscripts) -> Any:
    """None if there is none."""
    for step in steps:
        if isinstance(value, dict):
            by_key = (
                value
                if step in value
                else dict(zip(plain_keys(value), value.values(), strict=True))
            )
            value = by_key.get(step)
        else:
            is_there = isinstance(value, CONTAINERS) and type(step) is int and step < len(value)
            value = value[step] if is_there else None
    return value


def replaced(value: Any, replace: Callable[[Any], Any], depth: int = 0) -> Any:
    """With `replace(thing)` for each thing in it. A container that changes is copied first."""
    if issubclass(type(value), THINGS):
        return replace(value)
    if depth > _DEEPEST or not issubclass(type(value), CONTAINERS):
        return value
    old = list(value.values() if isinstance(value, dict) else value)
    new = old if are_atoms(old) else [replaced(each, replace, depth + 1) for each in old]
    if all(one is other for one, other in zip(old, new, strict=True)):
        return value
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(new)
    twin = copy(value)
    for key, item in zip(value if isinstance(value, dict) else range(len(new)), new, strict=True):
        twin[key] = item
    return twin
