"""A model's declarations, checked and laid out once, so that each trial's world is cheap."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from cimba._errors import suggestion
from cimba._experiment.copies import ATOMS, is_immutable
from cimba._experiment.design import plain
from cimba._model.bindings import Binding, Callbacks, bindings_of
from cimba._model.callbacks import Job
from cimba._model.constants import Mutable, Snapshots
from cimba._model.fields import ENTITY_TYPES, INITIAL_VALUES, WITH_CAPACITY, Kind, kind_of
from cimba._model.parts import MISSING, Part, Tree
from cimba._model.setups import Setup
from cimba._model.template_uses import check_reach
from cimba._model.templates import Template, Wire

WINDOW_NAMES = ("start_time", "warmup_s", "duration_s", "cooldown_s", "seed")


@dataclass(frozen=True)
class Lookup:
    """A size that each trial reads from an attribute of one of its objects."""

    part: int
    name: str


@dataclass(frozen=True)
class Arrangement:
    """A setup, and where each trial finds what its names stand for."""

    setup: Setup
    lookups: dict[str, Lookup]


Size = int | Lookup | Arrangement | None


@dataclass
class Field:
    """All the parts' fields that share a flattened name."""

    name: str
    flat: str
    kind: Kind
    in_collection: bool
    owners: list[Part] = field(default_factory=list)
    sizes: list[Size] = field(default_factory=list)  # by owner: the capacity or number of queues


@dataclass(frozen=True)
class Callback:
    part: Part
    binding: Binding
    copies: int | Lookup

    @cached_property
    def label(self) -> str:
        return self.part.prefix + self.binding.name


class Plan:
    """Parts are named by their numbers, which index `parts` and each trial's objects."""

    def __init__(self, model: Template, registered: Callbacks):
        self._tree = Tree(model)
        self.parts = self._tree.parts
        self.fields: dict[str, Field] = {}  # in order of declaration
        self.constants: list[tuple[int, str, Any]] = []
        self.links: list[tuple[int, str, int | list[int] | None]] = []
        self.wires: list[tuple[int, str, int, str]] = []
        self._mutables: list[Mutable] = []
        self._is_immutable: dict[int, bool] = {}  # many parts may have one long tuple
        self._add(self._tree.root)
        snapshots = Snapshots(self._tree, self._mutables)
        self.copied = snapshots.values  # constants that each trial copies
        callbacks = list(self._callbacks(registered))
        self.callbacks = [each for each in callbacks if each.binding.role.job is not Job.COLLECT]
        collectors = [each for each in callbacks if each.binding.role.job is Job.COLLECT]
        self.collectors = sorted(collectors, key=lambda each: -each.part.depth)
        self.attributes = [set(part.cls._kinds) | set(part.values) for part in self.parts]
        self.attributes[0].update(WINDOW_NAMES)
        for each in self.callbacks:
            self.attributes[each.part.number].add(each.binding.field or "")
        # By id(), so they mean nothing once the plan has been pickled.
        self.templates = {id(part.template): part for part in self.parts}
        values = (value for _, _, value in self.constants + self.copied)
        functions = (each.binding.function for each in callbacks)
        self.roots = [each for each in (*functions, *values) if type(each) not in ATOMS]
        check_reach([*self.roots, *snapshots.shared], self.templates)
        for number, name, value in self.copied:
            self.parts[number].values[name] = value
        self.copies_hold_templates = snapshots.hold_templates
        if not snapshots.hold_templates:
            self._let_go_of_templates()
        del self._tree, self._mutables, self._is_immutable

    def _let_go_of_templates(self) -> None:
        """They point at each other, and a long chain of them is too deep to pickle."""
        links = [(number, name) for number, name, _ in self.links]
        for number, name in links + [(number, name) for number, name, _, _ in self.wires]:
            self.parts[number].values[name] = None
        for part in self.parts:
            part.template, part.defaults = object.__new__(part.cls), {}

    def fields_of(self, *kinds: Kind) -> list[Field]:
        return [each for each in self.fields.values() if each.kind in kinds]

    def _add(self, part: Part) -> None:
        for name in dict.fromkeys([*part.cls._kinds, *part.values]):
            kind, value = part.kind(name), part.values.get(name, MISSING)
            if name in part.children:
                child = part.children[name]
                numbers = (
                    [each.number for each in child] if isinstance(child, list) else child.number
                )
                self.links.append((part.number, name, numbers))
                for each in part.members(name):
                    self._add(each)
            elif kind in (Kind.CONST, Kind.REF, Kind.REFS) and value is MISSING:
                raise part.error(name, f"is a {kind.value}, but was given no value")
            elif kind in (Kind.REF, Kind.REFS):
                self.links.append((part.number, name, self._targets(part, name, value)))
            elif isinstance(value, Wire) and kind not in (None, Kind.CONST):
                owner, source = self._source_of(part, name)
                self.wires.append((part.number, name, owner.number, source))
            elif kind in (None, Kind.CONST):
                self._add_constant(part, name, value, name not in vars(part.template))
            else:
                self._add_field(part, name, kind, value)

    def _targets(self, part: Part, name: str, value: Any) -> int | list[int] | None:
        if part.kind(name) is Kind.REF:
            return None if value is None else self._tree.find(value, part, name).number
        if not isinstance(value, list | tuple):
            raise part.error(name, f"must be a list of components, not {value!r}")
        return [self._tree.find(each, part, name).number for each in value]

    def _source_of(self, part: Part, name: str) -> tuple[Part, str]:
        owner, source = part, name
        seen = set()
        while isinstance(wire := owner.values.get(source), Wire):
            if (owner, source) in seen:
                raise part.error(name, "is wired in a circle, so no component owns the entity")
            seen.add((owner, source))
            owner, source = self._tree.find(wire.owner, owner, source), wire.name
            ours, theirs = part.kind(name), owner.kind(source)
            if ours and theirs and ours is not theirs:
                raise part.error(
                    name,
                    f"is a {ours.value}, but is wired to the {theirs.value} "
                    f"{owner.describe(source)}",
                )
        return owner, source

    def _add_constant(self, part: Part, name: str, value: Any, is_default: bool) -> None:
        if value is MISSING:
            return
        if name not in part.cls._kinds and (kind := kind_of(value)):
            raise part.error(
                name, f"is set to a kind of field; declare it as `{name}: sim.{kind.value}`"
            )
        if id(value) not in self._is_immutable:
            self._is_immutable[id(value)] = is_immutable(value)
        if self._is_immutable[id(value)]:
            self.constants.append((part.number, name, plain(value)))
        else:
            self._mutables.append(Mutable(part, name, value, is_default))

    def _add_field(self, part: Part, name: str, kind: Kind, value: Any) -> None:
        flat = part.prefix + name
        entry = self.fields.setdefault(flat, Field(name, flat, kind, part.in_collection))
        if (entry.kind, entry.name, entry.in_collection) != (kind, name, part.in_collection):
            raise part.error(
                name, f"clashes with {entry.owners[0].describe(entry.name)}, as {flat}"
            )
        entry.owners.append(part)
        if kind in INITIAL_VALUES:
            if value is not MISSING and not isinstance(plain(value), int | float):
                raise part.error(name, f"must start as a number, not {value!r}")
            initial = INITIAL_VALUES[kind] if value is MISSING else plain(value)
            self.constants.append(
                (part.number, name, initial if kind is Kind.STATE else float(initial))
            )
        elif isinstance(value, Setup) and kind in ENTITY_TYPES:
            entry.sizes.append(self._arrangement(part, name, kind, value))
        elif kind is Kind.PQUEUES:
            entry.sizes.append(self._size(part, name, 1 if value is MISSING else value, "count", 0))
        elif kind in WITH_CAPACITY and value is not MISSING and value not in (None, math.inf):
            entry.sizes.append(self._size(part, name, value, "capacity", 1))
        elif kind in ENTITY_TYPES:
            if kind not in WITH_CAPACITY and value is not MISSING:
                raise part.error(name, f"is a {kind.value}, which takes no value, not {value!r}")
            entry.sizes.append(None)

    def _arrangement(self, part: Part, name: str, kind: Kind, setup: Setup) -> Arrangement:
        if misfit := setup.misfit(ENTITY_TYPES[kind]):
            raise part.error(name, f"is a {kind.value}, but is declared with {misfit}")
        for span in ("time_to_failure", "repair"):
            if callable(draw := getattr(setup, span)):  # it may have state, as any constant may
                alias: Any = f"{name}.{span}"
                part.values[alias] = draw
                self._add_constant(part, alias, draw, name not in vars(part.template))
                setup = replace(setup, **{span: alias})
        places = {each: _owner_of(part, name, each, "setup") for each in setup.names()}
        lookups = {each: Lookup(owner.number, found) for each, (owner, found) in places.items()}
        return Arrangement(setup, lookups)

    def _size(self, part: Part, name: str, size: Any, what: str, least: int) -> int | Lookup:
        if isinstance(size, str):
            owner, attribute = _owner_of(part, name, size, what)
            if owner.kind(attribute) is Kind.PARAM:
                return Lookup(owner.number, attribute)
            what, size = f"{what} ({size})", owner.values[attribute]
        return part.whole_number(name, size, f"its {what}", least)

    def _callbacks(self, registered: Callbacks) -> Iterator[Callback]:
        """In starting order: single components, collections, then the model."""
        groups: dict[str, list[Part]] = defaultdict(list)
        for part in sorted(self.parts, key=lambda part: (part.parent is None, part.in_collection)):
            groups[part.prefix].append(part)
        bindings: dict[type, list[Binding]] = {}
        for parts in groups.values():
            by_method: dict[str, list[Callback]] = defaultdict(list)
            for part in parts:
                if part.cls not in bindings:
                    bindings[part.cls] = bindings_of(part, {} if part.parent else registered)
                for binding in bindings[part.cls]:
                    by_method[binding.name].append(
                        Callback(part, binding, self._copies(part, binding))
                    )
            for callbacks in by_method.values():
                yield from callbacks

    def _copies(self, part: Part, binding: Binding) -> int | Lookup:
        copies = self._size(part, binding.name, binding.role.copies, "copies", 0)
        name = binding.field
        if name is not None and name in part.values:
            if part.kind(name) is not Kind.PROCESSES:
                raise part.error(
                    name, f"is bound to the callback {binding.name}, so it takes no value"
                )
            if self._size(part, name, part.values[name], "number", 0) != copies:
                raise part.error(
                    name,
                    f"is {part.values[name]!r}, but {binding.name} has "
                    f"copies={binding.role.copies!r}",
                )
        return copies


def _owner_of(part: Part, name: str, size: str, what: str) -> tuple[Part, str]:
    """The nearest parameter or constant called `size`, from `part` up to the model."""
    *path, attribute = [size] if "." in size else size.split("__")
    owners = []
    for owner in part.lineage():
        found: Any = owner
        for step in path:
            found = found.children.get(step) if isinstance(found, Part) else None
        if isinstance(found, Part):
            if _may_be_named(found, attribute):
                return found, attribute
            owners.append(found)
    known = [n for o in owners for n in {**o.cls._kinds, **o.values} if _may_be_named(o, n)]
    raise part.error(
        name,
        f"takes its {what} from {size!r}, which is no parameter or constant"
        f"{suggestion(size, known)}",
    )


def _may_be_named(part: Part, name: str) -> bool:
    kind = part.kind(name)
    return kind is Kind.PARAM or (kind in (None, Kind.CONST) and name in part.values)
