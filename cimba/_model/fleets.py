"""The objects of a `sim.units(...)` that the model's code also reaches as outside state.

A trial takes those as they are, since a copy would part from what the code sees. They are put
back after it, with the rest of that state. Nobody looks for them beforehand: a construction copies
everything, sees which copies have become units, and is tried again if they should not be copies.
"""

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from cimba._engine._errors import ModelError
from cimba._experiment.by_identity import ByIdentity
from cimba._experiment.copies import Copier, is_immutable
from cimba._experiment.digests import digest
from cimba._experiment.objects import ABSENT, ATOMS, CODE, are_atoms, dict_of, slot_values
from cimba._experiment.survey import Survey
from cimba._model.setups import Setup
from cimba._model.templates import Template

if TYPE_CHECKING:
    from cimba._model.entities import Claim
    from cimba._model.parts import Part

_ENDS = (*CODE, Setup, Template)
_PLAIN = (list, dict, set, tuple, np.ndarray)


class OutsidePlace(NamedTuple):
    """Where an object is in the outside state, in terms that hold in another process too."""

    variable: str
    position: int | None  # among all that the variable holds; None if it is in a set
    kind: str


class Provenance(NamedTuple):
    """What a copy was made from: the object, or its OutsidePlace once the copy has been pickled."""

    copy: Any
    source: Any


def origins_in(copier: Copier) -> list[Provenance]:
    originals = (each for each in copier._originals if not isinstance(each, Template))
    return [Provenance(copier[id(each)], each) for each in originals]


def origins_of(values: list[Any], known: Iterable[Provenance]) -> list[Provenance]:
    """Of the objects in some parameters' values. A default's are copies, perhaps of copies."""
    # The design makes its own copies of plain data.
    objects = [x for _, x in _contents(values) if not (type(x) in _PLAIN or is_immutable(x))]
    sources = ByIdentity((each.copy, each.source) for each in (known if objects else ()))

    def first(thing: Any) -> Any:
        while sources.get(thing, thing) is not thing:
            thing = sources[thing]
        return thing

    return [Provenance(each, first(each)) for each in objects]


class OutsideObjects:
    """The objects in the outside state. They are listed only if somebody asks."""

    def __init__(self, survey: Survey):
        self._variables = survey.variables

    @cached_property
    def _objects(self) -> list[tuple[OutsidePlace, Any]]:
        """All that the variables hold, other than the defaults of models and components."""
        from cimba._model.kits import class_values

        return [
            (OutsidePlace(label, position, type(each).__name__), each)
            for holder, name, label, value in self._variables
            if not isinstance(holder, type(Template)) or name not in class_values(holder)
            for position, each in _contents(value)
        ]

    @cached_property
    def _places(self) -> ByIdentity[OutsidePlace]:
        return ByIdentity((each, place) for place, each in reversed(self._objects))

    @cached_property
    def _by_place(self) -> dict[OutsidePlace, Any]:
        return dict(self._objects)

    def portable(self, origins: list[Provenance]) -> list[Provenance]:
        """Those that are in the outside state, as they can be pickled."""
        places = ((each.copy, self._places.get(self.find(each.source))) for each in origins)
        return [Provenance(copy, x) for copy, x in places if x and x.position is not None]

    def find(self, source: Any) -> Any:
        """The object that an origin's source stands for; ABSENT if it is not outside state."""
        if type(source) is OutsidePlace:
            return self._by_place.get(source, ABSENT)
        return source if source in self._places else ABSENT

    def holder_of_equal(self, thing: Any) -> str | None:
        return self._digests.get(digest(thing)) if type(thing).__name__ in self._kinds else None

    @cached_property
    def _kinds(self) -> set[str]:
        return {place.kind for place, _ in self._objects}

    @cached_property
    def _digests(self) -> dict[str, str]:
        return {digest(each): place.variable for place, each in self._objects}


_OBJECTS: WeakKeyDictionary[Survey, OutsideObjects] = WeakKeyDictionary()


def objects_of(survey: Survey) -> OutsideObjects:
    return _OBJECTS.get(survey) or _OBJECTS.setdefault(survey, OutsideObjects(survey))


def units_of(claim: "Claim") -> list[Any]:
    """The objects that it declares as units, if they could change."""
    objects = claim.declaration.objects if type(claim.declaration) is Setup else None
    if isinstance(objects, str):
        with suppress(ModelError, AttributeError):  # which is reported when the pool is started
            objects = claim.part.look_up(claim.name, objects, "setup")[0]
    if not isinstance(objects, Collection) or isinstance(objects, str):
        return []
    return [each for each in objects if not is_immutable(each) and not isinstance(each, Template)]


def may_list_objects(claim: "Claim") -> bool:
    """Whether it takes its units from an attribute that is not plainly their number."""
    name = claim.declaration.objects if type(claim.declaration) is Setup else None
    return isinstance(name, str) and type(getattr(claim.part.instance, name, None)) is not int


class Fleets:
    """Of one construction. `shared` has, by id, what earlier attempts have learnt not to copy.

    `given` are the origins of the objects in the experiment's parameters.
    """

    def __init__(self, outside: OutsideObjects, shared: dict[int, Any], given: list[Provenance]):
        self._outside, self._shared, self.given = outside, shared, given
        self._copiers: list[Copier] = []
        self._origins: list[list[Provenance]] = []
        self._reviewed: ByIdentity[None] = ByIdentity()  # the objects that are units
        self._owners: ByIdentity[Part] = ByIdentity()  # of each shared object

    def oversee(self, copier: Copier, origins: list[Provenance]) -> None:
        """`origins` are those of the snapshots that it is about to copy."""
        self._copiers.append(copier)
        self._origins.append(origins)
        if self._shared:
            found = ((each.copy, self._outside.find(each.source)) for each in origins)
            copier.update({id(copy): x for copy, x in found if id(x) in self._shared})
            copier.update(self._shared)

    def learn(self, claims: Iterable["Claim"]) -> bool:
        """Whether some of their units are copies of outside objects, to be shared next time."""
        units = [(claim, each) for claim in claims for each in units_of(claim)]
        units = [(claim, each) for claim, each in units if each not in self._reviewed]
        if not units:
            return False
        self._reviewed.update((each, None) for _, each in units)
        snapshots = ByIdentity[Any](x for each in self._copiers for x in origins_in(each))
        lists = ByIdentity((each, None) for each in self._origins)
        sources = ByIdentity[Any](x for each in lists for x in each)
        before = len(self._shared)
        for claim, unit in (each for each in units if each[1] in snapshots):
            snapshot = snapshots[unit]
            original = self._outside.find(sources.get(snapshot, snapshot))
            if original is not ABSENT:
                self._shared[id(original)] = original
            elif snapshot not in sources and (name := self._outside.holder_of_equal(snapshot)):
                raise _unclear(claim, f"are equal to objects that the code reaches through {name}")
        return len(self._shared) > before

    def start(self, claim: "Claim") -> None:
        """Its pool is being started, so there can be no other attempt."""
        if self.learn([claim]):  # a process has made its part
            raise _unclear(claim, "the code also reaches through a global")
        for unit in units_of(claim) if self._shared else ():
            # A default promises each part its own copies, which a global's objects cannot be.
            owner = self._owners.setdefault(unit, claim.part)
            if id(unit) in self._shared and owner is not claim.part:
                others = "another part of the model has too, and that the code also reaches"
                raise _unclear(claim, f"{others} through a global")


def _unclear(claim: "Claim", which: str) -> ModelError:
    return claim.part.error(
        claim.name,
        f"has units that {which}, so it is unclear whether they are shared or copied. Call "
        "sim.units() in __init__, with that variable's objects or with new ones",
    )


def _contents(value: Any) -> Iterator[tuple[int | None, Any]]:
    """It and the objects in it, in an order that is the same in every process."""
    seen: set[int] = set()
    ordered, in_sets = deque([value]), deque[Any]()
    for pending in ordered, in_sets:
        while pending:
            each = pending.popleft()
            if type(each) in ATOMS or id(each) in seen or isinstance(each, _ENDS):
                continue
            yield len(seen) if pending is ordered else None, each
            seen.add(id(each))
            if not are_atoms(items := _items(each)):
                (in_sets if isinstance(each, set | frozenset) else pending).extend(items)


def _items(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, list | tuple | deque | set | frozenset):
        return list(value)
    if isinstance(value, np.ndarray):
        return list(value.flat) if value.dtype == object else []
    attributes = dict_of(value) if type(value).__dictoffset__ else {}
    return list((attributes | slot_values(value)).values())
