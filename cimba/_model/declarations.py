"""Makes the entities and components that a part's fields declare."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from cimba._engine._errors import ModelError
from cimba._experiment.design import plain
from cimba._experiment.objects import ABSENT
from cimba._model.holdings import CONTAINERS, THINGS, plain_keys
from cimba._model.kits import Holder
from cimba._model.parts import Counted, Part, assign
from cimba._model.setups import Setup
from cimba._model.templates import Component

if TYPE_CHECKING:
    from cimba._model.construction import Construction

_UNCOUNTED = Counted()


def complete_fields(construction: "Construction", part: Part, is_final: bool = False) -> None:
    """Turn each declaration that it has been assigned into what it declares.

    It is called again after each step that may assign one. Until it `is_final`, a size may be
    the name of something that is yet to be set.
    """
    instance = part.instance
    for name in part.kit.entities:
        value, own = getattr(instance, name), part.made[name]
        if value is not own and not isinstance(value, THINGS):
            construction.declare(own, part, name, value)
            _put(part, name, value, own)
    for name, holder in part.kit.collections.items():
        value = getattr(instance, name, ABSENT)
        size, counted, _ = part.counted.get(name, _UNCOUNTED)
        if is_final and value is ABSENT and name not in part.kit.children and not part.lacking:
            example = "{key: capacity, ...}" if holder.container is dict else "sim.count(3)"
            raise part.error(name, f"has no items; give it some, as in `= {example}`")
        if value is not counted and isinstance(plain(value), int | float | str):
            size = value
        elif value is not counted or value is ABSENT:
            _complete_items(construction, part, name, holder, value)
            continue
        if is_final:
            _complete_count(construction, part, name, holder, size)
        else:
            with suppress(ModelError, AttributeError):
                _complete_count(construction, part, name, holder, size)


def _put(part: Part, name: str, declaration: Any, made: Any) -> None:
    assign(part.instance, name, made)
    if part.pins.get(name, ABSENT) is declaration:
        part.pins[name] = made


def _complete_count(
    construction: "Construction", part: Part, name: str, holder: Holder, size: Any
) -> None:
    if holder.container is dict:
        raise part.error(name, f"is a dict, so it needs keys, and not the count {size!r}")
    count, value = part.size(name, size, "count"), getattr(part.instance, name)
    counted = part.counted.get(name, _UNCOUNTED)
    if value is counted.items and count == counted.length:
        return
    items = holder.container(_item(construction, part, name, i, None) for i in range(count))
    part.counted = part.counted | {name: Counted(size, items, count)}
    _put(part, name, value, items)


def _complete_items(
    construction: "Construction", part: Part, name: str, holder: Holder, value: Any
) -> None:
    """A collection of entities may be given as their capacities, or a dict of them as its keys."""
    if (
        issubclass(holder.item, Component)
        or not isinstance(value, CONTAINERS)
        or type(value) is Setup
    ):
        return
    given: Any = (
        dict.fromkeys(value) if holder.container is dict and not isinstance(value, dict) else value
    )
    is_dict = isinstance(given, dict)
    old = list(given.values() if is_dict else given)
    if all(isinstance(each, THINGS) for each in old):
        return
    keys = plain_keys(given) if is_dict else range(len(old))
    new = [
        each if isinstance(each, THINGS) else _item(construction, part, name, key, each)
        for key, each in zip(keys, old, strict=True)
    ]
    _put(part, name, value, dict(zip(given, new, strict=True)) if is_dict else new)


def _item(construction: "Construction", part: Part, name: str, key: Any, declaration: Any) -> Any:
    cls = part.kit.collections[name].item
    if issubclass(cls, Component):
        if (name, key) not in part.made:
            part.made[name, key] = construction.make(cls, (), {}, part, (name, key))
    else:
        if (name, key) not in part.made:
            part.made[name, key] = cls()
        construction.declare(part.made[name, key], part, name, declaration)
    return part.made[name, key]
