"""Makes a model's objects. Each gets its parameters and entities, and then its `__init__` runs."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple, Self

from cimba._engine._errors import ModelError
from cimba._experiment.copies import Copier
from cimba._experiment.generators import reseed
from cimba._experiment.objects import ABSENT, ATOMS
from cimba._model import aliases, likeness, pins
from cimba._model.ambient import ambient
from cimba._model.assemblies import Assembly, needs_copy
from cimba._model.declarations import complete_fields
from cimba._model.entities import Claim, size_early
from cimba._model.entries import Change, Gatherer, address_of, presets, unbound
from cimba._model.fields import Kind
from cimba._model.fleets import Fleets, Provenance
from cimba._model.frozen import Frozen
from cimba._model.holdings import item_at
from cimba._model.inputs import input_for
from cimba._model.kits import Kit, draft_kit
from cimba._model.lessons import Lessons
from cimba._model.parts import Part, assign
from cimba._model.reads import Read
from cimba._model.recipes import Address, AttributePath, identifying, recipe_of
from cimba._model.templates import Template
from cimba.random import fmix64

Edits = list[tuple[Change, Assembly]]


class AppliedEdit(NamedTuple):
    """One that an `__init__` could change, with its value's digests before and after its own."""

    part: Part
    change: Change
    before: str
    after_init: str


class Construction:
    """One attempt at making a trial's objects, or a template. It is ambient in its `with` block.

    `settings` are attributes of the model, and `inputs` the experiment's values by flat name.
    Without `lessons` it is a draft.
    """

    def __init__(
        self,
        kits: Mapping[type, Kit],
        settings: Mapping[str, Any],
        inputs: Mapping[str, Any] = {},
        lessons: Lessons | None = None,
    ):
        self.is_draft = lessons is None
        self.lessons = lessons or Lessons()
        self.hints = self.lessons.hints
        self.parts: list[Part] = []
        self.origins: dict[int, list[Part]] = {}  # by the serial of the template
        self.claims: dict[int, Claim] = {}  # by the id of each declared entity
        self.assumptions: list[tuple[Read, Part | None]] = []
        self.registered: dict[str, Any] = {}  # the callbacks that the model's `__init__` has added
        self.edited: list[AppliedEdit] = []
        self.copiers: list[Copier] = []
        self.fleets: Fleets | None = None
        self.once_kept: list[Any] = []
        self.seeded: dict[int, Any] = {}  # random generators
        self.awaited: dict[int, Edits] = {}  # by the number of the part
        self.learnt_targets: dict[tuple[int, Address], int] = {}
        self.refusal: ModelError | None = None  # which stands if no guess was wrong
        self.has_learnt = self.has_run_init = self.is_settled = False
        self.world: Any = None  # once it is settled
        self.deferred: list[Part] | None = None  # if a list: those whose `__init__` is left out
        self.inputs, self._seed = inputs, settings.get("seed", 0)
        self._kits, self._settings = dict(kits), settings
        self._edits: dict[int, Edits] = {}
        self._making: Part | None = None
        self._by_name: set[str] = set()  # the pins that the running `__init__` got as arguments

    def __enter__(self) -> Self:
        self._outer, ambient.construction = ambient.construction, self
        return self

    def __exit__(self, *exception: object) -> None:
        ambient.construction = self._outer

    def reopen(self, inputs: Mapping[str, Any], seed: int) -> None:
        """For another trial, whose objects take the places of the last one's."""
        self.inputs, self._seed, self.is_settled, self.deferred = inputs, seed, False, None

    def close(self) -> None:
        """Break its cycles, or a trial's samples would wait for the garbage collector."""
        self.world, self.fleets, self.awaited, self._edits = None, None, {}, {}
        for part in self.parts:
            part.parent = part.maker = None
        for copier in self.copiers:
            copier.stand_in = None

    def progress(self) -> object:
        """It changes whenever the user's code asks something of the construction."""
        made = len(self.parts), len(self.assumptions), len(self.registered), len(self.seeded)
        return *made, len(self._kits), self.has_learnt, self.refusal

    def part_of(self, thing: Any) -> Part | None:
        number = getattr(thing, "_cimba_number", -1) if isinstance(thing, Template) else -1
        is_ours = 0 <= number < len(self.parts) and self.parts[number].instance is thing
        return self.parts[number] if is_ours else None

    def find(self, top: Part, address: Address) -> Any:
        """The instance or the entity there; None if there is none."""
        thing = top.instance
        for step in address:
            if type(step) is AttributePath:
                for name, steps in step.hops:
                    thing = item_at(getattr(thing, name, None), steps)
            else:
                part = self.part_of(thing)
                thing = part and part.made.get(step)
        return thing

    def likes(self, serial: int, address: Address) -> list[Any]:
        """What this trial has made of a template, or of something in it."""
        found = (self.find(top, address) for top in self.origins.get(serial, ()))
        return [each for each in found if each is not None]

    def has_like(self, template: Any) -> bool:
        return address_of(template)[0] in self.origins or recipe_of(template).serial in self.origins

    def forget_kits(self, changed: type) -> None:
        """The user's code has assigned a class's attribute, which later instances are to have."""
        self._kits = {cls: kit for cls, kit in self._kits.items() if not issubclass(cls, changed)}

    def assume(self, read: Read, holder: Part | None = None) -> None:
        if self.is_settled:
            self.world.assumptions.check(*unbound([read]), holder)
        elif not self.is_draft:
            self.assumptions.append((*unbound([read]), holder))  # type: ignore[arg-type]

    def refuse_later(self, error: ModelError) -> None:
        if self.is_settled:
            raise error
        self.refusal = self.refusal or error

    def seed_generators(self, generators: list[Any]) -> None:
        if not self.is_draft and (new := [x for x in generators if id(x) not in self.seeded]):
            reseed(new, fmix64(self._seed, len(self.seeded)))
            self.seeded.update({id(each): each for each in new})

    def new_copier(self, origins: list[Provenance], stand_in: Any = None) -> Copier:
        """`origins` are those of the snapshots that it is to copy."""
        self.copiers.append(copier := Copier(stand_in))
        if self.fleets is not None:
            self.fleets.oversee(copier, origins)
        return copier

    def declare(self, entity: Any, part: Part, name: str, declaration: Any) -> None:
        claim = self.claims[id(entity)] = Claim(entity, part, name, declaration)
        size_early(claim)

    def complete_fields(self, part: Part, is_final: bool = False) -> None:
        complete_fields(self, part, is_final)

    def complete_fields_of(self, instance: Any) -> None:
        if part := self.part_of(instance):
            complete_fields(self, part)

    def make(
        self,
        cls: type,
        arguments: tuple[Any, ...],
        keywords: dict[str, Any],
        maker: Part | None = None,
        made_as: Any = None,
    ) -> Any:
        """A component that the user's code, or a field's count, asks for."""
        is_in_process = self.is_settled and self._making is None and maker is None
        maker = maker or self._making or (self.parts[0] if self.parts else None)
        part = self.allocate(cls, maker, presets(cls, keywords), [])
        part.made_as, part.is_called = made_as, True
        self.open(part)
        self.initialise(part, arguments, keywords)
        if is_in_process:
            self.world.admit(part)
        return part.instance

    def duplicate(self, original: Any) -> Any:
        """A new component like that one, which is a template or one of this trial's."""
        if isinstance(original, Frozen):
            return self.build_like(original).instance
        source = self.part_of(original)
        assert source is not None
        self.once_kept.append(original)
        return likeness.duplicate(self, source)

    def build_like(self, template: Any) -> Part:
        """For a template that the user's code brought in, as from a global."""
        gatherer = Gatherer(
            lambda recipe: recipe.home is None and recipe.serial not in self.origins
        )
        gatherer.include(template)
        entries = gatherer.entries()
        assembly = Assembly(self, entries, gatherer.origins(), self._making or self.parts[0])
        assembly.build()
        if self.is_settled and self._making is None:
            self.world.admit(assembly.parts[recipe_of(template).serial])
        return assembly.parts[recipe_of(template).serial]

    def allocate(self, cls: type, maker: Part | None, preset: dict[str, Any], edits: Edits) -> Part:
        """An object with all that needs no copying: defaults, entities and the trial's values."""
        if (kit := self._kits.get(cls)) is None:
            kit = self._kits[cls] = draft_kit(cls) if self.is_draft else Kit(cls)
        instance: Any = object.__new__(cls)
        number = len(self.parts)
        self.parts.append(part := Part(instance, number, kit, maker))
        assign(instance, "_cimba_number", number)
        for name, value in kit.shared.items():
            assign(instance, name, value)
        for name, make in kit.entities.items():
            entity = part.made[name] = make()
            assign(instance, name, entity)
            self.claims[id(entity)] = Claim(entity, part, name, kit.declarations.get(name))
        part.preset = preset
        for name, value in (preset if number else preset | self._settings).items():  # type: ignore[operator]
            assign(instance, name, value)
        if edits := [*edits, *self.awaited.get(number, ())]:
            self._edits[number] = edits
        self._pin(part, edits)
        for read in kit.reads:
            self.assumptions.append((read, part))
        return part

    def _pin(self, part: Part, edits: Edits) -> None:
        pinned = {x.name: x.edit.value for x, _ in edits if not (needs_copy(x) or x.edit.is_late)}
        if self.is_settled:
            given = {}
        elif part.number:
            pinned = self.lessons.assigned.get(part.number, {}) | pinned
            dues = self.hints.dues.get(part.number, ())
            given = {x.name: input_for(self.inputs, x) for x in dues if x.name in part.kit.kinds}
            given = {name: value for name, value in given.items() if value is not ABSENT}
        else:
            given = {name: value for name, value in self.inputs.items() if name in part.kit.kinds}
        if (nudge := self.lessons.nudge) and nudge.number == part.number:
            pinned = nudge.pins | pinned
        if given:
            part.swept = frozenset(given)
            pinned |= {n: x if type(x) in ATOMS else self._own(x) for n, x in given.items()}
        if pinned:
            part.pins = pinned
            for name, value in pinned.items():
                assign(part.instance, name, value)

    def _own(self, value: Any) -> Any:
        copier = self.new_copier(self.fleets.given if self.fleets else [])
        twin = copier.copy(value)
        self.seed_generators(copier.generators)
        return twin

    def open(self, part: Part) -> None:
        """Give it its own copies of its class's defaults, with the components among them."""
        kit = part.kit
        if kit.mutable:
            outer, self._making = self._making, part
            try:
                assembly = Assembly(self, kit.entries, kit.origins, part)
                for serial, made in assembly.parts.items():
                    part.made[serial], made.made_as = made.instance, serial
                part.preset = self._give(
                    part, assembly, [n for n in kit.mutable if part.kind(n) is Kind.PARAM]
                )
                assembly.build()
                part.preset = self._give(
                    part, assembly, [n for n in kit.mutable if n not in part.preset]
                )
            finally:
                self._making = outer
        for name in kit.declarations:
            size_early(self.claims[id(part.made[name])])
        if kit.collections or kit.mutable or part.pins or part.preset:
            complete_fields(self, part)

    def _give(self, part: Part, assembly: Assembly, names: list[str]) -> dict[str, Any]:
        wanted = (name for name in names if name not in part.pins and name not in part.preset)
        values = {name: assembly.copy(part.kit.mutable[name]) for name in wanted}
        for name, value in values.items():
            assign(part.instance, name, value)
        return part.preset | values

    def initialise(self, part: Part, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        kit, number = part.kit, part.number
        part.arguments, part.keywords = arguments, keywords
        if not kit.has_init and (arguments or keywords or not number):
            plain = {name: value for name, value in keywords.items() if name not in part.pins}
            kit.cls.__init__(part.instance, *arguments, **plain)
        edited = self._apply_edits(part) if number in self._edits else []
        if kit.has_init and self.deferred is not None:
            self.deferred.append(part)
        elif kit.has_init:
            self.run_init(part, arguments, keywords)
            complete_fields(self, part)
        if kit.has_init or self.is_draft:
            part.note_initial()
        for change, before in edited:
            after_init = identifying(part.pins[change.name])
            self.edited.append(AppliedEdit(part, change, before, after_init))
        if self.lessons.guards_all or number in self.hints.guarded:
            self._guard(part)

    def _guard(self, part: Part) -> None:
        if not self.is_settled and not isinstance(part.instance, pins.Guarded):
            pins.guard(part)

    def _apply_edits(self, part: Part) -> list[tuple[Change, str]]:
        """Those that need copying. Each that is applied comes back with its value's digest."""
        applied = []
        for change, assembly in {
            x.name: (x, assembly) for x, assembly in self._edits[part.number]
        }.values():
            if change.name in part.swept or not (needs_copy(change) or change.edit.is_late):
                continue
            is_late = change.edit.is_late or (part.number, change.name) in self.lessons.late
            is_late |= self.is_draft and change.edit.was is not None
            if is_late or not assembly.can_copy(change.needs):
                assembly.postpone(part, change)
            else:
                part.pins = part.pins | {change.name: assembly.copy(change.edit.value)}
                assign(part.instance, change.name, part.pins[change.name])
                applied.append(change)
        complete_fields(self, part)
        may_change = any(each.kit.has_init for each in part.lineage())
        return [(x, identifying(part.pins[x.name])) for x in applied if may_change]

    def run_init(self, part: Part, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        instance, given = part.instance, (arguments, keywords)
        for name in part.kit.params:
            if name in keywords and name not in part.pins:
                assign(instance, name, keywords[name])
        if part.pins:
            keywords = {
                name: part.pins.get(name, x) if part.kind(name) is Kind.PARAM else x
                for name, x in keywords.items()
            }
        is_final = self.is_draft or self.is_settled  # there will be no second attempt
        if self.lessons.guards_all or part.number in self.hints.guarded or (is_final and part.pins):
            pins.guard(part)
        outer = self._making, self._by_name
        self._making, self._by_name, self.has_run_init = part, set(), True
        try:
            self._call_init(part, arguments, keywords)
        except AttributeError as error:
            if self.is_settled or (lacking := self._lacking(error)) is None:
                raise
            part.lacking, part.failure = lacking, error
        finally:
            by_name, (self._making, self._by_name) = self._by_name, outer
            if is_final:
                pins.release(part)
        if part.pins:
            self.enforce_pins(part)
        if part.attempts and not is_final and not self.lessons.nudge:
            self.has_learnt |= aliases.learn_aliases(part, self.lessons, given, by_name)

    def _call_init(self, part: Part, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        if part.pins and any((part.number, name) in self.hints.aliases for name in part.pins):
            with ExitStack() as undo:
                given = aliases.with_aliases(part, self.lessons, (arguments, keywords), undo)
                part.cls.__init__(part.instance, *given[0], **given[1])
        else:
            part.cls.__init__(part.instance, *arguments, **keywords)

    def enforce_pins(self, part: Part) -> None:
        for name, attempt in pins.overwritten(part).items():
            part.attempts = part.attempts | {name: attempt}
            assign(part.instance, name, part.pins[name])
            if part.number not in self.hints.guarded:
                self.hints.guarded.add(part.number)
                self.has_learnt = True

    def _lacking(self, error: AttributeError) -> str | None:
        """The parameter that it is for want of, which a later attempt may have."""
        kinds = type(error.obj)._cimba_kinds if isinstance(error.obj, Template) else {}
        if kinds.get(str(error.name)) in (Kind.PARAM, Kind.TRACE):
            return error.name
        if isinstance(error.obj, Frozen):
            return recipe_of(error.obj).lacking
        owner = self.part_of(error.obj)
        return owner.lacking if owner else None

    def arguments_for(
        self, init: Callable[..., None], instance: Any, arguments: Any, keywords: Any
    ) -> aliases.Arguments:
        part = self.part_of(instance)
        if part is None or not part.pins:
            return arguments, keywords
        if (nudge := self.lessons.nudge) and nudge.number == part.number:
            arguments, keywords = nudge.arguments(init, (arguments, keywords))
        values = {name: x for name, x in part.pins.items() if part.kind(name) is Kind.PARAM}
        given, names = aliases.with_values(init, (arguments, keywords), values)
        self._by_name.update(names)
        return given
