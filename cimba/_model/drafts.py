"""Makes a template: constructs the object as a trial would, and then freezes it."""

from collections import deque
from typing import Any

from cimba._core import Trial
from cimba._engine._dates import PROVISIONAL
from cimba._experiment.by_identity import ByIdentity
from cimba._experiment.copies import copied, is_immutable
from cimba._experiment.generators import turn
from cimba._experiment.objects import instances, reachable
from cimba._model.ambient import ambient
from cimba._model.classes import running_body, stand_in
from cimba._model.construction import Construction
from cimba._model.dating import counting
from cimba._model.fields import Kind
from cimba._model.frozen import Frozen
from cimba._model.holdings import ENTITIES, THINGS, Wire, held_in, replaced
from cimba._model.kits import draft_kit
from cimba._model.likeness import counterparts
from cimba._model.parts import Part, assign
from cimba._model.reads import reads_behind, users_frame
from cimba._model.recipes import (
    Address,
    Argument,
    AttributePath,
    Edit,
    Recipe,
    recipe_of,
    replayable,
)
from cimba._model.templates import Component, switch_class

# What a model's `__init__` sees of the window, before there is an experiment.
NO_WINDOW = {"start_time": 0.0, "warmup_s": 0.0, "duration_s": 1.0, "cooldown_s": 0.0, "seed": 0}


def idle_trial(start_time: float = 0.0) -> Trial:
    """One that never runs, in which entities can be made."""
    return Trial(0, 0, start_time, 1000, 1_000_000, False)


def draft(cls: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    kit, is_model = draft_kit(cls), not issubclass(cls, Component)
    behind = reads_behind(users_frame()) if ambient.reads and (arguments or keywords) else []
    mutable: ByIdentity[Argument] = ByIdentity()
    if kit.has_init:
        arguments = tuple(map(replayable, arguments))
        keywords = {name: replayable(value) for name, value in keywords.items()}
        for value in (*arguments, *keywords.values()):
            may_change = not is_immutable(value) and not isinstance(value, THINGS)
            if may_change and (argument := Argument.of(value, is_model)):
                mutable[value] = argument
    settings = NO_WINDOW if is_model else {}
    with turn(), counting(PROVISIONAL), idle_trial(), Construction({cls: kit}, settings) as made:
        template = made.make(cls, arguments, keywords)
    for argument in mutable.values():
        argument.note_use(is_model)
    _freeze(made)
    recipe = recipe_of(template)
    recipe.mutable_arguments = mutable
    recipe.reads = [
        read._replace(is_strict=read.is_strict or ambient.body is not None)
        for read in behind
        if not (read.name in keywords and isinstance(read.subject, type))
    ]
    if (body := running_body()) is not None:
        body.templates.append(template)
    return template


def duplicate(template: Any, is_deep: bool = False) -> Any:
    """A template with the same arguments and edits."""
    recipe = recipe_of(template)
    given = recipe.as_given({})
    twin = draft(template.__class__, given.arguments, given.keywords)
    recipe_of(twin).reads, recipe_of(twin).registered = recipe.reads, dict(recipe.registered)
    made = ByIdentity((each, None) for each in recipe_of(twin).made.values())
    pairs = list(counterparts(template, twin, made.__contains__))
    own = ByIdentity(pairs)
    likes = {(): twin, **recipe_of(twin).made}
    pairs += [(x, likes[at]) for at, x in recipe.made.items() if at in likes and x not in own]
    own = ByIdentity(pairs)

    def like(thing: Any) -> Any:
        if type(thing) is Wire and thing._owner in own:
            return Wire(own[thing._owner], thing._address, thing._name)
        return own.get(thing, thing)

    for old, new in pairs:
        # What a maker did is done again, if that is copied too.
        inherited = recipe_of(old).inherited if recipe.top is not None else {}
        for name, edit in (inherited | recipe_of(old).as_given({}).edits).items():
            value = replaced(edit.value, like)
            value = copied(value, lambda thing: thing) if is_deep else value
            assign(new, name, value)
            recipe_of(new).edits[name] = edit._replace(value=value)
    return twin


def _freeze(construction: Construction) -> None:
    top, parts = construction.parts[0], construction.parts
    attributes = {part: part.attributes() for part in parts}
    paths = _paths(construction, attributes)
    addresses: dict[Part, Address | None] = {top: ()}
    for part in parts[1:]:  # makers come first
        if part.made_as is None:
            addresses[part] = (paths[part.instance],) if part.instance in paths else None
        else:
            assert part.maker is not None
            base = addresses[part.maker]
            addresses[part] = None if base is None else (*base, part.made_as)
    wires = _wires(construction, paths)
    for part in parts:
        recipe = Recipe(part.instance, part.arguments, part.keywords)
        own = attributes[part]
        recipe.known, recipe.lacking = frozenset(own), part.lacking
        recipe.derived = frozenset(n for n in own if not part.is_as_preset(n) and part.kit.has_init)
        if part is not top and addresses[part] is not None:
            recipe.top, recipe.address = top.instance, addresses[part] or ()
            recipe_of(top.instance).made[recipe.address] = part.instance
            recipe.inherited = _inherited(part, own)
        assign(part.instance, "_cimba_recipe", recipe)
        for name, value in own.items():
            if (new := replaced(value, lambda thing: wires.get(thing, thing))) is not value:
                assign(part.instance, name, new)
        switch_class(part.instance, stand_in(part.cls, Frozen))


def _inherited(part: Part, attributes: dict[str, Any]) -> dict[str, Edit]:
    """What its makers did to its data, which it must keep if it is copied or given away."""
    return {
        name: Edit(value, [], None, is_late=not is_immutable(value))
        for name, value in attributes.items()
        if (name in part.pins or part.was_changed(name, value))
        and not instances(reachable([value], THINGS), THINGS)
    }


def _paths(
    construction: Construction, attributes: dict[Part, dict[str, Any]]
) -> ByIdentity[AttributePath]:
    """The shortest to each component and entity."""
    paths: ByIdentity[AttributePath] = ByIdentity()
    barren: set[int] = set()
    pending = deque([(construction.parts[0], AttributePath(()))] * construction.has_run_init)
    while pending:
        part, path = pending.popleft()
        # A reference may be nearer than the place where it lives, and may differ by design point.
        kinds = part.kit.kinds
        names = (n for n in attributes[part] if kinds.get(n) not in (Kind.REF, Kind.REFS))
        for name in sorted(names, key=lambda name: name not in part.kit.children):
            for thing, steps, _ in held_in(attributes[part][name], barren):
                if thing not in paths:
                    paths[thing] = AttributePath((*path.hops, (name, steps)))
                    if (child := construction.part_of(thing)) and child.number:
                        pending.append((child, paths[thing]))
    return paths


def _wires(construction: Construction, paths: ByIdentity[AttributePath]) -> ByIdentity[Wire]:
    top = construction.parts[0]
    wires = ByIdentity(
        (thing, Wire(top.instance, (path,), f"{top.cls.__name__}.{path.hops[-1][0]}"))
        for thing, path in paths.items()
        if isinstance(construction.find(top, (path,)), ENTITIES)
    )
    for part in construction.parts:
        for key, thing in part.made.items():
            if isinstance(thing, ENTITIES):
                name = key if type(key) is str else key[0]
                wires[thing] = Wire(part.instance, (key,), f"{part.cls.__name__}.{name}")
    return wires
