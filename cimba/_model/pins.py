"""Makes the values that an experiment or an edit gives stand, whatever an `__init__` assigns."""

from numbers import Real
from typing import Any

from cimba._experiment.objects import ABSENT, dict_of
from cimba._model.ambient import ambient
from cimba._model.classes import stand_in
from cimba._model.holdings import ENTITIES
from cimba._model.parts import Part
from cimba._model.reads import are_same
from cimba._model.templates import StandIn, switch_class


class Guarded(StandIn):
    """Only while it is constructed, and only if that is seen to be needed."""

    __slots__ = ()

    def __getattribute__(self, name: str) -> Any:
        """`__init__` may have written to its `__dict__`."""
        part = None if name.startswith(("__", "_cimba")) else ambient.construction.part_of(self)
        if part and name in part.pins and not isinstance(part.pins[name], ENTITIES):
            return part.pins[name]
        return super().__getattribute__(name)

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


def overwritten(part: Part) -> dict[str, Any]:
    """What has been put in the place of its pins."""
    values = {name: _unguarded(part.instance, name) for name in part.pins}
    return {
        n: x for n, x in values.items() if not holds(part.pins[n], x) and not _is_wiring(part, n, x)
    }


def _unguarded(instance: Any, name: str) -> Any:
    try:
        return object.__getattribute__(instance, name)
    except AttributeError:
        return ABSENT


def holds(pin: Any, value: Any) -> bool:
    return value is pin or (isinstance(pin, Real | str) and are_same(pin, value))
