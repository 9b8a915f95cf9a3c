"""Decides which field each entity belongs to, and gives it what all wired to it declare."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from cimba._model import entities
from cimba._model.construction import Construction
from cimba._model.entities import Claim, MergedClaims, as_made
from cimba._model.holdings import ENTITIES, Held, held_in, replaced
from cimba._model.parts import Part, assign
from cimba._model.placing import not_in_the_model


class Housing(NamedTuple):
    """The entities that are housed, and the guests' claims, before any is started."""

    housed: list[Any]
    guests: list[Claim]


class Wiring:
    """`homes` has, by part and attribute, the entities that live there but for its own single ones.

    `guests` has, by an entity's id, the claims of the other fields that are wired to it.
    """

    def __init__(self, construction: Construction):
        self.homes: dict[Part, dict[str, list[Held]]] = {}
        self.guests: dict[int, list[Claim]] = {}
        self._construction = construction
        self._housed: dict[int, Any] = {}
        self._terms: dict[int, MergedClaims] = {}  # of the entities that have been started

    def is_declared(self, entity: Any) -> bool:
        """As against made by the user's code."""
        return id(entity) in self._construction.claims

    def add(self, parts: list[Part], is_strict: bool) -> None:
        holdings = [
            (part, name)
            for part in parts
            for name, held in part.held.items()
            if any(isinstance(each.thing, ENTITIES) for each in held)
        ]
        if is_strict:
            self._follow_chains(holdings)
        holdings.sort(key=lambda each: not _is_declared(*each))
        for part, name in holdings:
            for held in part.held[name]:
                if isinstance(held.thing, ENTITIES):
                    self._house(part, name, held, is_strict)

    def layout(self) -> Housing:
        guests = [each for claims in self.guests.values() for each in claims]
        return Housing([*self._housed.values()], guests)

    def take_layout(self, layout: Housing, twins: Mapping[int, Any]) -> None:
        """For other entities. `twins` has each by the id of the one that it stands in place of."""
        self._housed, self.guests, self._terms = {}, {}, {}
        for entity in layout.housed:
            self._housed[id(twins[id(entity)])] = twins[id(entity)]
        for claim in layout.guests:
            twin = twins[id(claim.entity)]
            self.guests.setdefault(id(twin), []).append(claim._replace(entity=twin))

    def forget(self, part: Part) -> None:
        """Its entities are to be housed anew."""
        for held in self.homes.pop(part, {}).values():
            for each in held:
                del self._housed[id(each.thing)]

    def start(self, new: Iterable[Any]) -> None:
        """Give new entities what their holders declare, and running ones what new guests do."""
        claims = self._construction.claims
        for entity in new:
            claim = claims.get(id(entity))
            if claim is None or id(entity) in self.guests or not entities.is_as_declared(claim):
                self._start(entity)
        for claim, *_ in list(self.guests.values()):
            self._start(claim.entity)

    def _start(self, entity: Any) -> None:
        own, guests = self._construction.claims.get(id(entity)), self.guests.pop(id(entity), [])
        is_new = id(entity) not in self._terms
        terms = before = self._terms.get(id(entity), MergedClaims())
        for claim in [own, *guests] if is_new and own else guests:
            terms = entities.merged(terms, claim)
        self._terms[id(entity)] = terms
        if is_new and entities.is_bounded(entity):
            if own is None:
                before = before._replace(sizer=terms.sizer)  # it was made with that
            elif terms.sizer is None:
                entity._resize(None, None)  # a name stood for something else at first
        fleets = self._construction.fleets
        if fleets and terms.sizer and terms.sizer is not before.sizer:
            fleets.start(terms.sizer)
        if terms is not before:
            entities.start(entity, terms, before, self._construction.parts[0].instance)

    def _follow_chains(self, holdings: list[tuple[Part, str]]) -> None:
        """Whoever has a field's own entity gets the one that the field has been wired to since."""
        onward = {
            id(part.made[name]): (part, name, part.held[name][0].thing)
            for part, name in holdings
            if name in part.kit.entities
        }

        def last(thing: Any) -> Any:
            for _ in range(len(onward) + 1):
                if id(thing) not in onward:
                    return thing
                part, name, thing = onward[id(thing)]
            raise part.error(name, "is wired in a circle, so no component owns the entity")

        for part, name in holdings if onward else ():
            if any(id(each.thing) in onward for each in part.held[name]):
                assign(part.instance, name, value := replaced(getattr(part.instance, name), last))
                part.held[name] = held_in(value, set())

    def _house(self, part: Part, name: str, held: Held, is_strict: bool) -> None:
        entity, claims = held.thing, self._construction.claims
        maker = claims.get(id(entity))
        is_own = maker is not None and maker.part is part and maker.name == name
        is_home = id(entity) not in self._housed and (maker is None or (is_own and held.steps))
        if is_home:
            self._housed[id(entity)] = entity
            self.homes.setdefault(part, {}).setdefault(name, []).append(held)
        if not is_strict or is_own:
            return
        if maker is not None and not maker.part.is_placed:
            raise not_in_the_model(part, name, maker.part.instance)
        if _is_declared(part, name):
            self._check_kind(part, name, entity, maker)
            own = part.made.get(name if name in part.kit.entities else (name, *held.steps))
            claim = Claim(
                entity, part, name, claims[id(own)].declaration if id(own) in claims else None
            )
            if maker is None and is_home:
                claim = as_made(claim)
            self.guests.setdefault(id(entity), []).append(claim)
        elif maker is None and is_home:
            self.guests.setdefault(id(entity), []).append(as_made(Claim(entity, part, name, None)))

    def _check_kind(self, part: Part, name: str, entity: Any, maker: Claim | None) -> None:
        cls = part.kit.entities.get(name) or part.kit.collections[name].item
        if type(entity) is not cls:
            source = "that it was given" if maker is None else maker.part.describe(maker.name)
            problem = f"is a {cls.__name__}, but is wired to the {type(entity).__name__} {source}"
            raise part.error(name, problem)


def _is_declared(part: Part, name: str) -> bool:
    return name in part.kit.entities or name in part.kit.collections
