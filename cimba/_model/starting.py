"""The callbacks of a trial's objects, in the order in which they start."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from cimba._engine._errors import ModelError
from cimba._experiment.keys import item_name
from cimba._model.bindings import Binding, Callbacks, bindings_of
from cimba._model.fields import Kind
from cimba._model.holdings import key_of
from cimba._model.kits import Kit
from cimba._model.parts import Part
from cimba._model.world import World


class PartCallback(NamedTuple):
    part: Part
    binding: Binding

    @property
    def label(self) -> str:
        """An item of a dict is named by its key. Those of a list share a name."""
        part = self.part
        name = part.prefix + self.binding.name
        if not part.is_keyed:
            return name
        return item_name(name, key_of(part.steps))

    def fixed_copies(self) -> int | None:
        """None if they depend on the trial's values."""
        part, copies, field = self.part, self.binding.role.copies, self.binding.field
        may_be_given = field is not None and (field in part.shape.names or part.kit.has_init)
        return copies if type(copies) is int and copies >= 0 and not may_be_given else None

    def copies(self) -> int:
        part, (name, _, role, field, *_) = self.part, self.binding
        copies = role.copies
        if type(copies) is not int or copies < 0:
            copies = part.size(name, copies, "copies")
        if field is not None and field in part.shape.names:
            value = getattr(part.instance, field)
            if part.kind(field) is not Kind.PROCESSES:
                raise part.error(field, f"is bound to the callback {name}, so it takes no value")
            if part.size(field, value, "number") != copies:
                raise part.error(field, f"is {value!r}, but {name} has copies={role.copies!r}")
        return copies


def callbacks_of(world: World, parts: list[Part], registered: Callbacks) -> Iterator[PartCallback]:
    """In starting order: single components, collections, then the model."""
    groups: dict[str, list[Part]] = {}
    for part in sorted(parts, key=lambda part: (part.number == 0, bool(part.steps))):
        groups.setdefault(part.prefix, []).append(part)
        if part.number == 0 and world.construction.registered:
            part.bindings = bindings_of(part, {**world.construction.registered, **registered})
            continue
        if part.kit.bindings is None:
            part.kit.bindings = bindings_of(part, {} if part.number else registered)
        part.bindings = part.kit.bindings
    for group in groups.values():
        by_method: dict[str, list[PartCallback]] = {}
        for part in group:
            for binding in part.bindings:
                by_method.setdefault(binding.name, []).append(PartCallback(part, binding))
        for callbacks in by_method.values():
            yield from callbacks


def bindings_for(cls: type, plan: Any) -> list[Binding]:
    """Of a class that a trial may make. None of one that is declared wrongly, or is only a base."""
    is_model = cls is plan.entries[0].cls
    with suppress(ModelError):
        part = Part(None, 0 if is_model else 1, plan.kits.get(cls) or Kit(cls), None)
        return bindings_of(part, plan.registered if is_model else {})
    return []
