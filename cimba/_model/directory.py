"""A trial's fields and entities, by the names that the results give them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cimba._experiment.keys import item_name
from cimba._model.fields import ENTITY_TYPES, INITIAL_VALUES, WITH_HISTORY, Kind
from cimba._model.holdings import Held, key_of
from cimba._model.parts import Part
from cimba._model.wiring import Wiring

_VALUE_KINDS = {Kind.PARAM, Kind.TRACE, *INITIAL_VALUES}
_MAY_BE_MIXED = {*WITH_HISTORY, Kind.CONDITION}  # in one collection
_KINDS_BY_CLASS = {cls: kind for kind, cls in ENTITY_TYPES.items()}


@dataclass(slots=True)
class FlatField:
    """All the parts' fields that share a flattened name."""

    name: str
    flat: str
    kind: Kind
    in_collection: bool
    is_named: bool  # as its owners are; if not, it is no part of the results
    keyed: dict[Any, int] | None  # each item's position, if they are in a dict
    owners: list[Part] = field(default_factory=list)
    entities: list[Any] = field(default_factory=list)  # by owner, if it is of such a kind

    def keys(self) -> tuple[Any, ...] | None:
        if not self.in_collection:
            return None
        return tuple(range(len(self.owners)) if self.keyed is None else self.keyed)


class Filing(NamedTuple):
    entity: Any
    name: str
    key: Any  # of its captures; None if it is no part of the results


class Directory:
    def __init__(self, wiring: Wiring):
        self.fields: dict[str, FlatField] = {}  # in order of declaration
        self.parts: list[Part] = []  # likewise
        self.filings: list[Filing] = []
        self._wiring = wiring

    def add(self, part: Part) -> None:
        """With all that lives in it."""
        self.parts.append(part)
        kinds, children, homes = part.kit.kinds, part.children, self._wiring.homes.get(part, {})
        for name in {**kinds, **children, **homes} if children or homes else kinds:
            kind = kinds.get(name)
            if kind in _VALUE_KINDS:
                self._add_field(part, name, kind, part.steps, part.is_keyed, None)
            elif name in part.kit.entities and name not in part.held:
                self._add_field(part, name, kind, part.steps, part.is_keyed, part.made[name])
            for held in homes.get(name, ()):
                self.add_entity(part, name, held)
            for child in children.get(name, ()):
                self.add(child)

    def add_entity(self, part: Part, name: str, held: Held) -> None:
        kind, is_keyed = _KINDS_BY_CLASS[type(held.thing)], held.is_keyed or part.is_keyed
        self._add_field(part, name, kind, part.steps + held.steps, is_keyed, held.thing)

    def _add_field(
        self, part: Part, name: str, kind: Any, steps: Any, is_keyed: bool, entity: Any
    ) -> None:
        flat = part.prefix + name
        entry = self.fields.get(where := flat if part.is_named else f"nameless {flat}")
        if entry is None:
            entry = FlatField(
                name, flat, kind, bool(steps), part.is_named, {} if is_keyed else None
            )
            self.fields[where] = entry
        elif (entry.name, entry.in_collection) != (name, bool(steps)) or (
            entry.kind is not kind and not {kind, entry.kind} <= _MAY_BE_MIXED
        ):
            other = entry.owners[0].describe(entry.name)
            raise part.error(name, f"clashes with {other}, as {flat}")
        key: Any = len(entry.owners) if steps else None
        position = key or 0
        if entry.keyed is not None:
            position = entry.keyed.setdefault(key := key_of(steps), position)
        # One that a process has put in the place of another takes that over.
        entry.owners[position : position + 1] = [part]
        if entity is not None:
            entry.entities[position : position + 1] = [entity]
            self._name(entity, entry, key)

    def _name(self, entity: Any, entry: FlatField, key: Any) -> None:
        if entity.name != type(entity).__name__.lower() and not self._wiring.is_declared(entity):
            name = entity.name  # the user's own
        elif key is None:
            name = entry.flat
        else:
            name = f"{entry.flat}_{key}" if entry.keyed is None else item_name(entry.flat, key)
        filed = (entry.flat, key) if entry.is_named else None
        self.filings.append(Filing(entity, name, filed))
        entity._file_as(name, filed)
