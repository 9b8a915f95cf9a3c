"""One trial's objects, once their constructors have returned."""

from collections import Counter
from collections.abc import Callable, Container, Mapping
from typing import Any, NamedTuple

from cimba._experiment.generators import GENERATOR_TYPES
from cimba._experiment.objects import instances
from cimba._model import pins
from cimba._model.assumptions import Assumptions
from cimba._model.construction import Construction
from cimba._model.directory import Directory, Filing, FlatField
from cimba._model.fields import Kind
from cimba._model.parts import Part
from cimba._model.placing import Placer, components_among
from cimba._model.review import guesses_hold
from cimba._model.wiring import Housing, Wiring


class Arrangement(NamedTuple):
    """Where a World's entities are, before they are started."""

    fields: list[tuple[FlatField, list[Any]]]  # each with its entities
    filings: list[Filing]
    wiring: Housing


class World:
    """`skipped` has the ids of the objects that are outside it."""

    start: "Callable[[World, list[Part]], None]"  # starts the callbacks of what a process has made

    def __init__(self, construction: Construction, skipped: Container[int]):
        self.construction = construction
        self.model, self._skipped = construction.parts[0], skipped
        self._wiring = Wiring(construction)
        self._directory = Directory(self._wiring)
        self.fields, self.parts = self._directory.fields, self._directory.parts
        self.assumptions = Assumptions(construction, self.parts)
        self.has_latecomers = False
        self._by_kinds: dict[tuple[Kind, ...], list[FlatField]] = {}
        self._nameless: list[Part] = []
        self._counts: Counter[type] | None = None  # of the nameless, by class
        self._hidden: list[Any] = []  # all that the parts' attributes hold
        placer = Placer(construction, is_strict=True)
        placer.place([self.model])
        if construction.has_run_init or len(placer.placed) < len(construction.parts):
            self._place_hidden(placer, skipped)
        if not any(part.lacking for part in construction.parts):
            placer.check_references()
        self._wiring.add(placer.placed, is_strict=True)
        for top in (self.model, *self._nameless):
            self._directory.add(top)

    def _place_hidden(self, placer: Placer, skipped: Container[int]) -> None:
        """The components that are kept in other objects than lists and dicts."""
        count = -1
        while count != (count := len(placer.placed)):
            self._hidden = placer.hidden(skipped)
            for part in components_among(self.construction, self._hidden):
                if not part.is_placed:
                    self._place_nameless(placer, part)

    def _place_nameless(self, placer: Placer, part: Part) -> None:
        self._counts = self._counts or Counter()
        placer.place_nameless(part, self._counts[part.cls])
        self._counts[part.cls] += 1
        self._nameless.append(part)

    def fields_of(self, *kinds: Kind) -> list[FlatField]:
        if (found := self._by_kinds.get(kinds)) is None:
            found = [each for each in self.fields.values() if each.kind in kinds and each.is_named]
            self._by_kinds[kinds] = found
        return found

    def named_parts(self) -> list[Part]:
        return [part for part in dict.fromkeys(self.parts) if part.is_named]

    def settle(self) -> bool:
        """End the construction. False if it has to be tried again."""
        construction = self.construction
        if not guesses_hold(construction, self._directory):
            return False
        if construction.refusal is not None:
            raise construction.refusal
        if construction.hints.guarded or construction.lessons.guards_all:
            for part in construction.parts:
                pins.release(part)
        for read, holder in construction.assumptions:
            if holder is None or holder.is_placed:
                self.assumptions.check(read, holder)
        construction.seed_generators(instances(self._hidden, GENERATOR_TYPES))
        construction.is_settled, construction.world = True, self
        return True

    def layout(self) -> Arrangement:
        fields = [(field, field.entities) for field in self.fields.values() if field.entities]
        return Arrangement(fields, self._directory.filings, self._wiring.layout())

    def take_layout(self, layout: Arrangement, twins: Mapping[int, Any]) -> None:
        """End the construction of another trial. `twins` has its objects, by the former's ids."""
        for field, entities in layout.fields:
            field.entities = [twins[id(each)] for each in entities]
        for entity, name, key in layout.filings:
            twins[id(entity)]._file_as(name, key)
        self._wiring.take_layout(layout.wiring, twins)
        self.assumptions.forget()
        self.construction.is_settled = True

    def start_entities(self) -> None:
        self._wiring.start([each for field in self.fields.values() for each in field.entities])

    def admit(self, part: Part) -> None:
        """Start a component that a process has made. It gets its name when the trial ends."""
        placer, own = Placer(self.construction, is_strict=True), Directory(self._wiring)
        self._place_nameless(placer, part)
        placer.check_references()
        self._wiring.add(placer.placed, is_strict=True)
        if any(each.kit.has_init for each in placer.placed):
            made = placer.hidden(self._skipped)
            self.construction.seed_generators(instances(made, GENERATOR_TYPES))
        own.add(part)
        self.parts += own.parts
        for each in own.parts:
            for read in each.kit.reads:
                self.assumptions.check(read, each)
        self._wiring.start(each for field in own.fields.values() for each in field.entities)
        self.start(self, own.parts)

    def name_latecomers(self) -> None:
        """Give what the processes made, and the model has kept, its place in the results."""
        named, self.has_latecomers, self._by_kinds = self.named_parts(), True, {}
        nameless = {x: (x.parent, x.children) for x in self.parts if not x.is_named}
        for part in nameless:
            part.is_placed, part.children = False, {}
            self._wiring.forget(part)
        counts = {part: {name: len(x) for name, x in part.children.items()} for part in named}
        self._wiring.homes = {}
        placer = Placer(self.construction, is_strict=False)
        placer.place(named)
        self._wiring.add(placer.placed, is_strict=False)
        count = len(self.parts)
        for part in named:
            for name, entities in self._wiring.homes.get(part, {}).items():
                for held in entities:
                    self._directory.add_entity(part, name, held)
            for name, children in part.children.items():
                for child in children[counts[part].get(name, 0) :]:
                    self._directory.add(child)
        del self.parts[count:]  # they are there already
        for part, former in nameless.items():
            if not part.is_placed:
                part.is_placed, (part.parent, part.children) = True, former
