"""Makes a newly constructed component like the one that it is a copy of."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from cimba._experiment.copies import Copier
from cimba._experiment.objects import dict_of, slot_values
from cimba._model.holdings import held_in
from cimba._model.parts import Part, assign
from cimba._model.templates import Template

if TYPE_CHECKING:
    from cimba._model.construction import Construction


def counterparts(one: Any, twin: Any, is_new: Callable[[Any], bool]) -> Iterator[tuple[Any, Any]]:
    """Each thing in `one` with what is in the same place in `twin`, if that was made with it."""
    pairs, seen = [(one, twin)], {id(twin)}
    for old, new in pairs:
        yield old, new
        if isinstance(old, Template):
            theirs = dict_of(new) | slot_values(new)
            for name, value in (dict_of(old) | slot_values(old)).items():
                places = {each.steps: each.thing for each in held_in(theirs.get(name), set())}
                for thing, steps, _ in held_in(value, set()):
                    like = places.get(steps)
                    if type(like) is type(thing) and id(like) not in seen and is_new(like):
                        seen.add(id(like))
                        pairs.append((thing, like))


def duplicate(construction: "Construction", source: Part) -> Any:
    """Its `__init__` runs anew, and then it gets what has been done to the source."""
    twin = construction.make(source.cls, source.arguments, source.keywords)
    first, copier = twin._cimba_number, Copier(lambda thing: thing)

    def is_new(thing: Any) -> bool:
        return not isinstance(thing, Template) or thing._cimba_number > first

    pairs = [
        (old, new) for old, new in counterparts(source.instance, twin, is_new) if old is not new
    ]
    copier.update({id(old): new for old, new in pairs})
    for old, new in pairs:
        if (part := construction.part_of(old)) and (like := construction.part_of(new)):
            _carry_over(construction, part, like, copier)
        elif (claim := construction.claims.get(id(old))) and id(new) in construction.claims:
            own = construction.claims[id(new)]
            if own.name not in own.part.pins:
                construction.declare(new, own.part, own.name, claim.declaration)
    return twin


def _carry_over(construction: "Construction", part: Part, like: Part, copier: Copier) -> None:
    for name, value in part.attributes().items():
        # What its own `__init__` made of its own pins is to stay.
        is_derived = like.pins and like.kit.has_init and not part.was_changed(name, value)
        if name == "_cimba_number" or name in like.pins or (is_derived and name not in part.pins):
            continue
        for thing, _, _ in held_in(value, set()):
            child = construction.part_of(thing)
            if child is None:
                copier.setdefault(id(thing), thing)  # an entity that it is wired to
            elif id(thing) not in copier and part in child.lineage():
                copier[id(thing)] = duplicate(construction, child)
        assign(like.instance, name, copier.copy(value))
