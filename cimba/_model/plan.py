"""A snapshot of a model's template, from which each trial constructs its own."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from types import FunctionType
from typing import TYPE_CHECKING, Any, TypeVar

from cimba._core import Trial
from cimba._engine._dates import PROVISIONAL, Dates
from cimba._engine._errors import ModelError, suggestion
from cimba._experiment.generators import turn
from cimba._experiment.objects import instances, nested_codes, package_of
from cimba._experiment.outside import Outside
from cimba._experiment.survey import Survey, code_in
from cimba._model.ambient import ambient
from cimba._model.assemblies import Assembly, needs_copy
from cimba._model.construction import Construction
from cimba._model.dating import counting
from cimba._model.drafts import NO_WINDOW, idle_trial
from cimba._model.entries import Change, Gatherer, Snapshot
from cimba._model.fleets import (
    Fleets,
    Provenance,
    may_list_objects,
    objects_of,
    origins_in,
    origins_of,
)
from cimba._model.holdings import Wire
from cimba._model.kits import Kit
from cimba._model.lessons import Hints, Lessons
from cimba._model.nudges import Effect, Nudge, check_sources, unfollowed
from cimba._model.parts import Part
from cimba._model.recipes import Argument, recipe_of
from cimba._model.starting import callbacks_of
from cimba._model.world import World

if TYPE_CHECKING:
    from cimba._model._moulds import Mould

T = TypeVar("T")
WINDOW_NAMES = tuple(NO_WINDOW)
MOST_ATTEMPTS = 100


class Plan:
    """`settings` are the model's attributes that tell of the window."""

    dates: Dates | None = None  # for a pickle that has none

    def __init__(
        self, model: Any, settings: Mapping[str, Any] = NO_WINDOW, dates: Dates | None = PROVISIONAL
    ):
        recipe, self.dates = recipe_of(model), dates
        self.settings, self.registered = settings, dict(recipe.registered)
        for each in (model, *recipe.made.values()):
            recipe_of(each).note_changes()
        ambient.reads = {}
        gatherer = Gatherer(lambda each: each.home is None)
        gatherer.include(model)
        self.entries = sorted(gatherer.entries(), key=lambda each: each.serial != recipe.serial)
        self.origins = gatherer.origins()
        self.given: list[Provenance] = []  # of the objects in its experiment's parameters
        Argument.forget()
        self.kits: dict[type, Kit] = {}
        self._add_kits(self.entries, gatherer.strays)
        self.hints: dict[tuple[str, ...], Hints] = {}  # by the names of the inputs
        self.attributes: dict[type, set[str]] = {}  # as far as the probes have seen
        functions = [function for function, _ in self.registered.values()]
        self.packages = frozenset(package_of(each.__module__) for each in (*self.kits, *functions))
        # Whether its components, or the defaults of their parameters, may differ by design point.
        self.is_dynamic = any(
            kit.has_init or any(map(self._may_be_counted, kit.collections))
            for kit in self.kits.values()
        )

    def _may_be_counted(self, name: str) -> bool:
        """Whether a collection of that name may be sized by a parameter."""
        values = [kit.shared.get(name) for kit in self.kits.values()]
        for entry in self._all_entries():
            values += [
                entry.keywords.get(name),
                *(x.edit.value for x in entry.changes if x.name == name),
            ]
        return str in map(type, values)

    def roots(self) -> list[Any]:
        """The code that its trials share."""
        values: list[Any] = [(x.arguments, x.keywords, x.changes) for x in self._all_entries()]
        values += [(x.shared, x.declarations, x.mutable) for x in self.kits.values()]
        return [
            *self.kits,
            *(function for function, _ in self.registered.values()),
            *code_in(values),
        ]

    def _cimba_essence(self) -> list[Any]:
        essence = [self.entries, self.kits[self.entries[0].cls], list(self.registered.items())]
        return essence if self.dates is None else [*essence, self.dates]

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name != "_outside"}
        if self.origins or self.given or any(kit.origins for kit in self.kits.values()):
            portable = objects_of(Survey(self.roots(), self.packages)).portable
            kits = {cls: copy(kit) for cls, kit in self.kits.items()}
            for kit in kits.values():
                kit.origins = portable(kit.origins)
            state |= {
                "origins": portable(self.origins),
                "given": portable(self.given),
                "kits": kits,
            }
        return state

    def _all_entries(self) -> list[Snapshot]:
        return [*self.entries, *(entry for kit in self.kits.values() for entry in kit.entries)]

    def _add_kits(self, entries: list[Snapshot], strays: list[Any]) -> None:
        templates = (each._owner if type(each) is Wire else each for each in strays)
        for cls in {**{x.cls: None for x in entries}, **{x.__class__: None for x in templates}}:
            self._add_kit(cls)

    def _add_kit(self, cls: type) -> None:
        if cls not in self.kits:
            kit = self.kits[cls] = Kit(cls)
            self._add_kits(kit.entries, kit.strays)
            for name, holder in kit.children.items():
                if name in kit.collections and isinstance(kit.shared.get(name), int | str):
                    self._add_kit(holder.item)

    def in_world(
        self,
        use: Callable[[Trial, World], T],
        new_trial: Callable[[], Trial],
        inputs: Mapping[str, Any],
        seed: int,
        outside: Outside | None,
        runs_inits: bool = True,
    ) -> T:
        """Construct the model in a new trial, and call `use` there."""
        lessons = Lessons(self.hints.setdefault(tuple(inputs), Hints()) if runs_inits else Hints())
        settings, may_be_misled = {**self.settings, "seed": seed}, True
        for attempt in range(MOST_ATTEMPTS):
            if attempt and outside is not None:
                outside.restore_unremarked()
                outside.seed(seed)
            with (
                new_trial() as trial,
                self._construction(settings, inputs, lessons, outside) as made,
            ):
                made.deferred = None if runs_inits else []
                try:
                    Assembly(made, self.entries, self.origins, None).build()
                    world = World(made, outside.survey.seen if outside else ())
                    is_settled = world.settle()
                except Exception:
                    if not (made.has_learnt or (may_be_misled and lessons.hints.clear())):
                        raise
                    may_be_misled &= made.has_learnt
                    continue
                doubts = _doubts(made) if is_settled and made.has_run_init else {}
                if is_settled and not doubts:
                    return use(trial, world)
                may_be_misled = False
            for (cls, name), part in doubts.items():
                nudged = partial(self._nudged, settings, inputs, lessons, outside)
                check_sources(part, name, nudged)
                lessons.hints.nudged.add((cls, name))
        raise ModelError(
            f"{self.entries[0].cls.__name__} comes out differently each time that it is "
            "constructed from the same parameters and seed"
        )

    def _construction(
        self,
        settings: Mapping[str, Any],
        inputs: Mapping[str, Any],
        lessons: Lessons,
        outside: Outside | None,
    ) -> Construction:
        made = Construction(self.kits, settings, inputs, lessons)
        made.fleets = (
            None
            if outside is None
            else Fleets(objects_of(outside.survey), lessons.shared, self.given)
        )
        return made

    def _nudged(
        self,
        settings: Mapping[str, Any],
        inputs: Mapping[str, Any],
        lessons: Lessons,
        outside: Outside | None,
        nudge: Nudge,
    ) -> Effect:
        if outside is not None:
            outside.restore_unremarked()
            outside.seed(settings["seed"])
        lessons = replace(lessons, nudge=nudge, guards_all=True)
        trial = idle_trial(settings["start_time"])
        with trial, self._construction(settings, inputs, lessons, outside) as made:
            Assembly(made, self.entries, self.origins, None).build()
            return nudge.effect(made.parts)

    def mould(self, inputs: Mapping[str, Any], outside: Outside) -> "Mould | None":
        """None if the model's layout depends on more than its declarations."""
        from cimba._model._moulds import Mould

        changes = (change for entry in self._all_entries() for change in entry.changes)
        may_be_late = any(needs_copy(change) or change.edit.is_late for change in changes)
        try:
            world = self.in_world(lambda _, world: world, idle_trial, inputs, 0, None, False)
        except Exception:
            return None
        if (may_be_late and world.construction.deferred) or not Mould.suits(world):
            return None
        if any(map(may_list_objects, world.construction.claims.values())):
            return None
        return Mould(world, outside.survey.seen)

    @cached_property
    def _outside(self) -> Outside:
        with turn():
            return Outside(self.roots(), self.packages)

    @contextmanager
    def probing(self) -> Iterator[None]:
        """Keeps what the probes' constructors do from the outside state."""
        try:
            yield
        finally:
            vars(self).pop("_outside", None)

    def probe(self, inputs: Callable[[], Mapping[str, Any]]) -> World:
        """The model as a trial with these inputs would have it at its start. It does not run."""
        outside = self._outside if self.is_dynamic else None
        with turn() if outside is None else outside.lent(), counting(self.dates):
            try:
                if outside is not None:
                    outside.seed(0)
                start = self.settings["start_time"]
                return self.in_world(self._checked, lambda: idle_trial(start), inputs(), 0, outside)
            finally:
                if outside is not None:
                    outside.restore_unremarked()

    def note_given(self, values: list[Any], probes: list[World]) -> None:
        """Values of parameters, which may be defaults that were read from those probes."""
        copiers = (each for world in probes for each in world.construction.copiers)
        snapshots = (each.origins for each in self.kits.values())
        known = chain(
            self.origins,
            self.given,
            chain.from_iterable(chain(snapshots, map(origins_in, copiers))),
        )
        self.given += origins_of(values, known)

    def _checked(self, trial: Trial, world: World) -> World:
        for part in world.parts:
            if part.cls not in self.kits:  # one that an `__init__` made
                self._add_kit(part.cls)
                self.kits[part.cls].shapes = part.kit.shapes
            self.attributes.setdefault(part.cls, set()).update(part.shape.known)
        callbacks = list(callbacks_of(world, world.parts, self.registered))
        for part, binding in callbacks:
            self.attributes[part.cls].update([binding.field] if binding.field else ())
        steps = [world.start_entities, *(each.copies for each in callbacks)]
        for step in steps if not any(part.lacking for part in world.parts) else ():
            try:
                step()
            except ModelError:
                raise
            except (TypeError, ValueError, AttributeError, OverflowError):
                pass  # a parameter's value is at fault, which fails only its own trials
        return world

    def check(self, world: World) -> None:
        """What needs to be checked only once."""
        for entry in self._all_entries():
            for change in entry.changes:
                if change.is_new:
                    self._check_name(entry, change, world)

    def _check_name(self, entry: Snapshot, change: Change, world: World) -> None:
        """An attribute that is not declared is taken for a misspelling, unless the code uses it."""
        construction, name = world.construction, change.name
        for like in construction.likes(entry.serial, change.address):
            part = construction.part_of(like)
            if part is not None and not self._is_used(part.cls, name):
                known = sorted(each for each in part.shape.known - {name} if each[0] != "_")
                problem = f"was assigned, but is not a field or attribute{suggestion(name, known)}"
                raise part.error(name, problem + change.edit.cited())

    def _is_used(self, cls: type, name: str) -> bool:
        """As a size, or by the class's own code, or by other code if it is nobody else's."""
        kits = self.kits.values()
        declared = (x for kit in kits for x in (*kit.declarations.values(), *kit.shared.values()))
        if any(type(each) is str and each == name for each in declared):
            return True
        own = [each for base in cls.__mro__ for each in code_in(vars(base).values())]
        own += [function for function, _ in self.registered.values()]
        codes = (x for each in instances(own, FunctionType) for x in nested_codes(each.__code__))
        if any(name in code.co_names for code in codes):
            return True
        is_anothers = any(name in kit.kinds or name in kit.shared for kit in kits)
        return not is_anothers and name in self._outside.survey.names


def _doubts(made: Construction) -> dict[tuple[type, str], Part]:
    """The Params that are yet to be nudged, by class and name, each with a part that has it."""
    found = (((x.cls, name), x) for x in made.parts if x.attempts for name in unfollowed(x))
    return {key: part for key, part in found if key not in made.hints.nudged}
