"""One trial's objects, by the names that the results give them."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from cimba._errors import ModelError, suggestion
from cimba._experiment.copies import is_immutable
from cimba._experiment.generators import GENERATOR_TYPES
from cimba._experiment.keys import item_name
from cimba._experiment.objects import ABSENT, instances, reachable
from cimba._model import entities, pins
from cimba._model.callbacks import role_of
from cimba._model.construction import Construction
from cimba._model.entities import Terms
from cimba._model.fields import ENTITY_TYPES, INITIAL_VALUES, Kind
from cimba._model.holdings import Steps
from cimba._model.lessons import Due
from cimba._model.parts import Part
from cimba._model.placing import Placer, components_among
from cimba._model.reads import Read, are_same
from cimba._model.templates import Template
from cimba._model.wiring import Wiring

_VALUE_KINDS = {Kind.PARAM, Kind.TRACE, *INITIAL_VALUES}
_KINDS_BY_CLASS = {cls: kind for kind, cls in ENTITY_TYPES.items()}


@dataclass(slots=True)
class Field:
    """All the parts' fields that share a flattened name."""

    name: str
    flat: str
    kind: Kind
    in_collection: bool
    owners: list[Part] = field(default_factory=list)
    entities: list[Any] = field(default_factory=list)  # by owner, if it is of such a kind
    keyed: dict[Any, int] | None = None  # each item's position, if they are in a dict

    def keys(self) -> tuple[Any, ...] | None:
        if not self.in_collection:
            return None
        return tuple(range(len(self.owners)) if self.keyed is None else self.keyed)


class World:
    """`start(parts)` starts the callbacks of components that a process has made."""

    def __init__(self, construction: Construction, skipped: Any):
        self.construction = construction
        self.model = construction.parts[0]
        self.fields: dict[str, Field] = {}  # in order of declaration
        self.parts: list[Part] = []  # likewise
        self.start: Callable[[list[Part]], None] | None = None
        self._wiring = Wiring(construction)
        self._terms: dict[int, Terms] = {}
        self._nameless: list[Part] = []
        self._counts: dict[type, int] = defaultdict(int)
        self._checked: set[tuple[Any, str]] = set()
        self._placer = placer = Placer(construction, is_strict=True)
        placer.place([self.model])
        is_all = len(placer.placed) == len(construction.parts)
        self._hidden = placer.hidden(skipped) if construction.has_run_init or not is_all else []
        while found := [x for x in components_among(construction, self._hidden) if not x.is_placed]:
            for part in found:
                self._place_nameless(placer, part) if not part.is_placed else None
            self._hidden = placer.hidden(skipped)
        if not any(part.lacking for part in construction.parts):
            placer.check_references()
        self._wiring.add(placer.placed, is_strict=True)
        for top in (self.model, *self._nameless):
            self._register(top, self.fields)

    def _place_nameless(self, placer: Placer, part: Part) -> None:
        placer.place_nameless(part, self._counts[part.cls])
        self._counts[part.cls] += 1
        self._nameless.append(part)

    def _register(self, part: Part, fields: dict[str, Field]) -> None:
        self.parts.append(part)
        children, homes = part.children, self._wiring.homes.get(part, {})
        kinds = part.kit.kinds
        for name in kinds | children | homes if children or homes else kinds:  # type: ignore[operator]
            kind = kinds.get(name)
            if kind in _VALUE_KINDS:
                self._add(fields, part, name, kind, part.steps, part.is_keyed, None)
            elif name in part.kit.entities and name not in part.held:
                self._add(fields, part, name, kind, part.steps, part.is_keyed, part.made[name])
            for entity, steps, is_keyed in homes.get(name, ()):
                kind, is_keyed = _KINDS_BY_CLASS[type(entity)], is_keyed or part.is_keyed
                self._add(fields, part, name, kind, part.steps + steps, is_keyed, entity)
            for child in children.get(name, ()):
                self._register(child, fields)

    def _add(
        self,
        fields: dict[str, Field],
        part: Part,
        name: str,
        kind: Any,
        steps: Steps,
        is_keyed: bool,
        entity: Any,
    ) -> None:
        flat = part.prefix + name if part.is_named else f"{part.prefix}{name}."
        entry = fields.get(flat)
        if entry is None:
            entry = fields[flat] = Field(
                name, flat, kind, bool(steps), keyed={} if is_keyed else None
            )
        elif (entry.name, entry.in_collection) != (name, bool(steps)) or (
            entry.kind is not kind and (entity is None or not entry.entities)
        ):
            raise part.error(
                name, f"clashes with {entry.owners[0].describe(entry.name)}, as {flat}"
            )
        key: Any = len(entry.owners) if steps else None
        position = len(entry.owners) if steps else 0
        if entry.keyed is not None:
            key = steps[0] if len(steps) == 1 else steps
            position = entry.keyed.setdefault(key, position)
        # One that a process has put in the place of another takes that over.
        entry.owners[position : position + 1] = [part]
        if entity is not None:
            entry.entities[position : position + 1] = [entity]
            self._name(entity, part, flat.rstrip("."), key, entry.keyed is not None)

    def _name(self, entity: Any, part: Part, flat: str, key: Any, is_keyed: bool) -> None:
        name = flat if key is None else item_name(flat, key) if is_keyed else f"{flat}_{key}"
        if (
            id(entity) not in self.construction.claims
            and entity.name != type(entity).__name__.lower()
        ):
            name = entity.name  # the user's own
        if self.construction.is_settled:
            self.renamed[id(entity.name)] = entity.name, name
        entity._file_as(name, (flat, key) if part.is_named else None)

    @cached_property
    def renamed(self) -> dict[int, tuple[str, str]]:
        """The names that things had before they had a place, and have now; by the former's id."""
        return {}

    def fields_of(self, *kinds: Kind) -> list[Field]:
        return [x for x in self.fields.values() if x.kind in kinds and not x.flat.endswith(".")]

    def settle(self) -> bool:
        """Check each guess that the construction made. False if it has to be tried again."""
        construction, hints = self.construction, self.construction.hints
        dues = self._dues()
        if dues != hints.dues or construction.learnt_targets:
            hints.dues = dues
            hints.targets.update(construction.learnt_targets)
            construction.lessons.assigned.clear()
            return False
        if construction.has_run_init:
            self._review_constructors()
        if construction.has_learnt:
            return False
        if construction.refusal is not None:
            raise construction.refusal
        for part in construction.parts if hints.guarded or construction.lessons.guards_all else ():
            pins.release(part)
        for read, holder in construction.assumptions:
            if holder is None or holder.is_placed:
                self.check_assumption(read, holder)
        construction.seed_generators(instances(self._hidden, GENERATOR_TYPES))
        construction.is_settled, construction.world = True, self
        return True

    def _dues(self) -> dict[int, list[Due]]:
        dues: dict[int, list[Due]] = {}
        for flat in self.construction.inputs:
            if "__" in flat and (entry := self.fields.get(flat)) and entry.owners[0].number:
                keys = entry.keys()
                for position, owner in enumerate(entry.owners):
                    place = (-1, None, 1) if keys is None else (position, keys[position], len(keys))
                    dues.setdefault(owner.number, []).append(Due(entry.name, flat, *place))
        return dues

    def _review_constructors(self) -> None:
        construction, lessons = self.construction, self.construction.lessons
        for part in self.parts:
            if part.pins:
                construction.enforce_pins(part)
            # A parameter that its parent assigned is an edit too, so belongs before its __init__.
            for name, own in part.own_params.items():
                value = getattr(part.instance, name, ABSENT)
                if name not in part.pins and is_immutable(value) and not are_same(value, own):
                    lessons.assigned.setdefault(part.number, {})[name] = value
                    construction.has_learnt = True
        dropped = [x for x in construction.parts if not x.is_placed and _is_made_to_run(x)]
        if dropped and not construction.has_learnt and not any(x.lacking for x in self.parts):
            self._check_dropped(dropped)

    def _check_dropped(self, dropped: list[Part]) -> None:
        """One that was replaced is not to run. One that was never kept is a mistake."""
        construction = self.construction
        given = [(part.arguments, part.keywords, part.attempts) for part in construction.parts]
        kept = {id(each) for each in reachable([*construction.once_kept, *given], (Template,))}
        for part in dropped:
            if id(part.instance) not in kept and part.maker is not None and part.maker.is_placed:
                if construction.lessons.guards_all:
                    raise ModelError(
                        f"the __init__ of {part.maker.cls.__name__} makes a {part.cls.__name__} but "
                        "does not keep it, so it would never run; keep it in an attribute, a list "
                        "or a dict"
                    )
                construction.lessons.guards_all = construction.has_learnt = True
                return

    def check_assumption(self, read: Read, holder: Part | None) -> None:
        """Refuse a value that was worked out from one that this trial does not have."""
        construction = self.construction
        if holder is None:
            if (read.subject, read.name) in self._checked:
                return
            self._checked.add((read.subject, read.name))
        elif _is_overridden(holder, read):
            return
        if isinstance(read.subject, tuple):
            subjects = [construction.part_of(each) for each in construction.likes(*read.subject)]
        elif read.subject is None or (holder and isinstance(holder.instance, read.subject)):
            subjects = [holder]
        else:
            subjects = [part for part in self.parts if isinstance(part.instance, read.subject)]
        for part in filter(None, subjects):
            if isinstance(read.subject, type):
                is_given = part is holder and (read.name in part.pins or read.name in part.keywords)
                matters = read.name in part.swept or (read.is_strict and is_given)
            else:
                is_derived = read.name not in part.pins and bool(construction.inputs)
                matters = read.is_strict or holder is None or read.name in part.swept or is_derived
            if matters and not are_same(getattr(part.instance, read.name, read.value), read.value):
                self._checked.discard((read.subject, read.name))
                raise read.refusal(holder and holder.cls.__name__)

    def check_values(self) -> None:
        """Each parameter has one, and so each `__init__` ran to its end."""
        for entry in self.fields.values():
            if entry.kind in (Kind.PARAM, Kind.TRACE):
                for owner in entry.owners:
                    if not hasattr(owner.instance, entry.name):
                        where = owner.describe(entry.name)
                        raise ModelError(
                            f"{where} has no default, so give {entry.flat.rstrip('.')}=..."
                        )
        for part in self.parts:
            if part.failure is not None:
                raise part.failure

    def check_plain_objects(self, skipped: Any) -> None:
        """A callback of a class that is no component would never run."""
        for cls in {type(each) for each in self._placer.hidden(skipped)}:
            if not issubclass(cls, Template):
                for name, value in (x for base in cls.__mro__[:-1] for x in vars(base).items()):
                    if type(value).__name__ == "function" and (role := role_of(value)):
                        if role.job.value != "function":
                            raise ModelError(
                                f"{cls.__name__}.{name} is marked @{role.job.value}, but would "
                                f"never run, since {cls.__name__} is no sim.Component"
                            )

    def start_entities(self, fields: dict[str, Field]) -> None:
        claims, guests = self.construction.claims, self._wiring.guests
        for entry in fields.values():
            for entity in entry.entities:
                claim = claims.get(id(entity))
                if claim is not None and id(entity) not in guests:
                    if entities.is_as_declared(claim):
                        continue
                self._start(entity)
        for claim, *_ in list(guests.values()):  # a new component's, on entities that are running
            self._start(claim.entity)

    def _start(self, entity: Any) -> None:
        own, guests = (
            self.construction.claims.get(id(entity)),
            self._wiring.guests.pop(id(entity), []),
        )
        before, is_new = self._terms.get(id(entity), Terms()), id(entity) not in self._terms
        terms = before if not is_new or own is None else entities.merged(before, own)
        for claim in guests:
            terms = entities.merged(terms, claim)
        if own is None and guests and is_new and entities.is_bounded(entity):
            before = before._replace(sizer=terms.sizer)  # it was made with that
        self._terms[id(entity)] = terms
        if own is not None and terms.sizer is None and entities.is_bounded(entity) and is_new:
            entity._resize(None, None)  # a name stood for something else at first
        if terms is not before:
            entities.start(entity, terms, before, self.model.instance)

    def admit(self, part: Part) -> None:
        """Start a component that a process has made. It gets its name when the trial ends."""
        placer, first, fields = Placer(self.construction, is_strict=True), len(self.parts), {}  # type: ignore[var-annotated]
        self._place_nameless(placer, part)
        placer.check_references()
        self._wiring.add(placer.placed, is_strict=True)
        self._register(part, fields)
        for each in placer.placed:
            for read in each.kit.reads:
                self.check_assumption(read, each)
        self.start_entities(fields)
        assert self.start is not None
        self.start(self.parts[first:])

    def name_latecomers(self) -> None:
        """Give what the processes made, and the model has kept, its place in the results."""
        nameless = [part for part in self.parts if not part.is_named]
        named = [part for part in self.parts if part.is_named]
        former = {part: (part.parent, part.children) for part in nameless}
        for part in nameless:
            part.is_placed, part.children = False, {}
            self._wiring.forget(part)
        counts = {part: {name: len(x) for name, x in part.children.items()} for part in named}
        self._wiring.homes = {}
        placer = Placer(self.construction, is_strict=False)
        placer.place(named)
        self._wiring.add(placer.placed, is_strict=False)
        parts, self.parts = self.parts, []
        for part in named:
            for name, held in self._wiring.homes.get(part, {}).items():
                for entity, steps, is_keyed in held:
                    kind, is_keyed = _KINDS_BY_CLASS[type(entity)], is_keyed or part.is_keyed
                    self._add(self.fields, part, name, kind, part.steps + steps, is_keyed, entity)
            for name, children in part.children.items():
                for child in children[counts[part].get(name, 0) :]:
                    self._register(child, self.fields)
        self.parts = parts
        for part, (parent, children) in former.items():
            if not part.is_placed:
                part.is_placed, part.parent, part.children = True, parent, children

    def check_attributes(self, cite: Callable[[str], str]) -> None:
        """Refuse an attribute that the model assigned but never declared.

        It is checked after the run, because a `__setattr__` would slow every assignment.
        """
        for part in self.parts:
            known = part.shape.known
            for name in vars(part.instance).keys() - known:
                is_bound = any(name == binding.field for binding in part.kit.bindings)
                if not is_bound and not isinstance(getattr(part.cls, name, 0), cached_property):
                    fields = sorted(each for each in known if not each.startswith("_cimba"))
                    raise AttributeError(
                        f"{part.describe(name)} was assigned, but is not a declared field or "
                        f"attribute (declare one as in `{name}: list = []`)"
                        f"{suggestion(name, fields)}{cite(name)}"
                    )


def _is_made_to_run(part: Part) -> bool:
    members = (value for base in part.cls.__mro__ for value in vars(base).values())
    return part.made_as is None and part.is_called and any(map(role_of, members))


def _is_overridden(holder: Part, read: Read) -> bool:
    target, kit = read.target, holder.kit
    if not any(read is each for each in kit.reads):
        return target in holder.swept
    was_replaced = target in kit.shared and not holder.is_as_preset(target)
    return (
        target in holder.pins
        or target in holder.keywords
        or (
            was_replaced
            and target not in kit.collections
            and holder.kind(target) not in INITIAL_VALUES
        )
    )
