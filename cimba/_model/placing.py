"""Gives each component its place in the model, once the constructors have returned."""

from collections import deque
from collections.abc import Iterable
from typing import Any

from cimba._experiment.objects import ABSENT, ATOMS, instances, reachable_with_closures
from cimba._model.construction import Construction
from cimba._model.entries import address_of
from cimba._model.fields import INITIAL_VALUES, Kind
from cimba._model.frozen import Frozen
from cimba._model.holdings import HOLDERS, Held, Wire, held_in, replaced
from cimba._model.kits import initial_value
from cimba._model.parts import Part, assign
from cimba._model.recipes import recipe_of
from cimba._model.templates import Template

_POINTING = (Kind.REF, Kind.REFS)
_HOLD_NOTHING = (Kind.PARAM, Kind.TRACE)


class Placer:
    """A component lives in the first annotated field that holds it, or the nearest attribute.

    Unless it `is_strict`, the trial has run, and only what its processes made is looked for.
    """

    def __init__(self, construction: Construction, is_strict: bool):
        self.placed: list[Part] = []
        self._construction, self._is_strict = construction, is_strict
        self._barren: set[int] = set()
        self._unsearched: deque[Part] = deque()

    def place(self, tops: Iterable[Part]) -> None:
        """Place all that they hold. They have their own places already."""
        first = len(self.placed)
        for top in tops:
            self._take_in(top)
        while self._unsearched:
            part = self._unsearched.popleft()
            for name in list(part.held):
                if name not in part.kit.children and part.kind(name) not in _POINTING:
                    self._adopt_all(part, name)
        for part in self.placed[first:] if self._is_strict else ():
            for name in list(part.held):
                if any(isinstance(each.thing, Frozen | Wire) for each in part.held[name]):
                    self._replace(part, name, self._nearest_like)

    def place_nameless(self, part: Part, count: int) -> None:
        model = self._construction.parts[0]
        _settle_in(part, model, part.cls.__name__, Held(None, (count,), True))
        part.is_named = False
        self.place([part])

    def hidden(self, skipped: Any) -> list[Any]:
        """All the objects in the attributes of those placed, but for what they only point at."""
        return reachable_with_closures(
            [x for part in self.placed for x in part.loose], (Template,), skipped
        )

    def check_references(self) -> None:
        for part in self.placed:
            for name, kind in part.kit.pointing.items():
                value = getattr(part.instance, name, ABSENT)
                if value is ABSENT:
                    raise part.error(name, f"is a {kind.value}, but was given no value")
                if kind is Kind.REFS and not isinstance(value, list | tuple):
                    raise part.error(name, f"must be a list of components, not {value!r}")
                if kind is not Kind.CONST and not (kind is Kind.REF and value is None):
                    for each in value if kind is Kind.REFS else (value,):
                        target = self._construction.part_of(each)
                        if target is None or not target.is_placed:
                            raise not_in_the_model(part, name, each)

    def _take_in(self, part: Part) -> None:
        construction, kit = self._construction, part.kit
        part.is_placed = True
        self.placed.append(part)
        if self._is_strict and (kit.collections or construction.has_run_init):
            construction.complete_fields(part, is_final=True)
        held, made, kinds = {}, part.made, kit.kinds
        known = None if self._is_strict else part.shape
        part.loose = []
        for name, value in part.attributes().items():
            if type(value) in ATOMS or value is made.get(name):
                continue
            if kinds.get(name) not in _POINTING:
                part.loose.append(value)
            if not isinstance(value, HOLDERS):
                continue
            if kinds.get(name) not in _HOLD_NOTHING and (found := held_in(value, self._barren)):
                held[name] = found
        part.shape = known or part.shape
        if self._is_strict and (part.pins or construction.has_run_init):
            for name, kind in kinds.items():
                if kind in INITIAL_VALUES:
                    assign(
                        part.instance,
                        name,
                        initial_value(part.cls, name, getattr(part.instance, name)),
                    )
        part.held = held
        for name in kit.children:
            if self._is_strict:
                self._check_children(part, name)
            if name in held:
                self._adopt_all(part, name)
        if held:
            self._unsearched.append(part)

    def _check_children(self, part: Part, name: str) -> None:
        (cls, container), value = part.kit.children[name], getattr(part.instance, name, ABSENT)
        if value is ABSENT:
            if part.lacking:
                return
            example = {None: "{}()", list: "[{}(), ...]", dict: "{{key: {}(), ...}}"}[container]
            problem = f"has no component; give it one, as in `= {example.format(cls.__name__)}`"
            raise part.error(name, problem)
        fits = container is None or isinstance(value, dict if container is dict else list | tuple)
        items = [value] if container is None or not fits else value
        items = items.values() if isinstance(items, dict) else items
        if not fits or not all(isinstance(each, cls) for each in items):
            wanted = f"a {container.__name__} of " if container else "a "
            raise part.error(name, f"must be {wanted}{cls.__name__}, not {value!r}")

    def _adopt_all(self, part: Part, name: str) -> None:
        construction, is_declared = self._construction, name in part.kit.children
        if self._is_strict and any(isinstance(each.thing, Frozen) for each in part.held[name]):
            self._replace(part, name, self._own_like)
        for held in part.held[name]:
            child = construction.part_of(held.thing)
            if child is None or child.number == 0:
                continue
            if not child.is_placed:
                _settle_in(child, part, name, held)
                self._take_in(child)
            elif is_declared and self._is_strict and not _is_second_list(child, part, name, held):
                raise part.error(
                    name,
                    f"holds the component that is already at {child.path}; to point at it, "
                    "declare the field as sim.Ref or sim.Refs",
                )

    def _replace(self, part: Part, name: str, replace: Any) -> None:
        value = replaced(getattr(part.instance, name), lambda thing: replace(part, name, thing))
        assign(part.instance, name, value)
        part.held[name] = held_in(value, self._barren)

    def _own_like(self, part: Part, name: str, thing: Any) -> Any:
        """A template from elsewhere is made now, unless the attribute only points at it."""
        if not isinstance(thing, Frozen):
            return thing
        likes = self._likes(thing)
        if name in part.kit.children:
            spare = (x for x in likes if not self._construction.parts[x._cimba_number].is_placed)
            return (
                next((x for x in spare if recipe_of(thing).home is None), None)
                or self._construction.build_like(thing).instance
            )
        if likes:
            return thing
        if part.number and name in part.kit.mutable and name not in part.keywords:
            raise part.error(
                name,
                f"holds a {type(thing).__name__} that was made outside its class. Annotate it as "
                "one to give each instance its own, or as a sim.Ref to share the model's",
            )
        return self._construction.build_like(thing).instance

    def _likes(self, thing: Any) -> list[Any]:
        template, within = (thing._owner, thing._address) if type(thing) is Wire else (thing, ())
        serial, address = address_of(template)
        likes = self._construction.likes(serial, (*address, *within))
        return likes or self._construction.likes(recipe_of(template).serial, within)

    def _nearest_like(self, part: Part, name: str, thing: Any) -> Any:
        if not isinstance(thing, Frozen | Wire):
            return thing
        construction, template = self._construction, thing._owner if type(thing) is Wire else thing
        owners = [construction.part_of(each) for each in self._likes(template)]
        placed = [each for each in owners if each is not None and each.is_placed]
        for ancestor in part.lineage():
            if near := [each for each in placed if ancestor in each.lineage()]:
                if len(near) > 1:
                    places = f"both {near[0].path} and {near[1].path}"
                    raise part.error(name, f"refers to a component in several places: {places}")
                found = construction.find(near[0], thing._address if type(thing) is Wire else ())
                if found is not None:
                    return found
        raise not_in_the_model(part, name, template)


def _settle_in(child: Part, parent: Part, name: str, held: Held) -> None:
    child.parent, child.place, child.prefix = parent, (name, held.steps), f"{parent.prefix}{name}__"
    child.steps, child.is_keyed = parent.steps + held.steps, parent.is_keyed or held.is_keyed
    child.depth, child.is_named = parent.depth + 1, parent.is_named
    if held.thing is not None:
        if not parent.children:
            parent.children = {}
        parent.children.setdefault(name, []).append(child)


def _is_second_list(child: Part, part: Part, name: str, held: Held) -> bool:
    """As the idle vehicles of a fleet are. A component that a process made may join any."""
    is_sibling = child.parent is part and child.place[0] != name and bool(held.steps)
    return is_sibling or not part.is_named


def not_in_the_model(part: Part, name: str, thing: Any) -> Exception:
    what = f"a {type(thing).__name__}" if isinstance(thing, Template) else repr(thing)
    return part.error(name, f"refers to {what}, which is not a component of this model")


def components_among(construction: Construction, objects: list[Any]) -> list[Part]:
    parts = map(construction.part_of, instances(objects, Template))
    return [part for part in parts if part is not None]
