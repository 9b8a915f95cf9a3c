"""Checks the guesses of one attempt at constructing a model, and notes lessons for the next."""

from collections.abc import Mapping

from cimba._engine._errors import ModelError
from cimba._experiment.by_identity import ByIdentity
from cimba._experiment.copies import is_immutable
from cimba._experiment.digests import digest
from cimba._experiment.objects import ABSENT, reachable
from cimba._model.callbacks import role_of
from cimba._model.construction import Construction
from cimba._model.directory import Directory, FlatField
from cimba._model.entries import Change
from cimba._model.holdings import THINGS
from cimba._model.lessons import Due
from cimba._model.parts import UNSET, Part
from cimba._model.reads import are_same
from cimba._model.recipes import identifying
from cimba._model.templates import Template


def guesses_hold(construction: Construction, directory: Directory) -> bool:
    hints, dues = construction.hints, _dues(construction, directory.fields)
    if dues != hints.dues or construction.learnt_targets:
        hints.dues = dues
        hints.targets.update(construction.learnt_targets)
        construction.lessons.assigned.clear()
        return False
    if construction.has_run_init:
        for edited in construction.edited:
            _review_edit(construction, *edited)
        for part in directory.parts:
            _review_values(construction, part)
        if not construction.has_learnt and not any(part.lacking for part in directory.parts):
            _review_dropped(construction)
    if construction.fleets and not construction.has_learnt:
        return not construction.fleets.learn(construction.claims.values())
    return not construction.has_learnt


def _dues(construction: Construction, fields: Mapping[str, FlatField]) -> dict[int, list[Due]]:
    dues: dict[int, list[Due]] = {}
    for flat in construction.inputs:
        if "__" in flat and (entry := fields.get(flat)) and entry.owners[0].number:
            keys = entry.keys()
            for position, owner in enumerate(entry.owners):
                place = (-1, None, 1) if keys is None else (position, keys[position], len(keys))
                dues.setdefault(owner.number, []).append(Due(entry.name, flat, *place))
    return dues


def _review_values(construction: Construction, part: Part) -> None:
    if part.pins:
        construction.enforce_pins(part)
    # A parameter that its parent assigned is an edit too, so belongs before its __init__.
    for name in part.kit.params if part.initial else ():
        own, value = part.initial.get(name, UNSET).value, getattr(part.instance, name, ABSENT)
        if name not in part.pins and is_immutable(value) and not are_same(value, own):
            construction.lessons.assigned.setdefault(part.number, {})[name] = value
            construction.has_learnt = True


def _review_edit(
    construction: Construction, part: Part, change: Change, before: str, after_init: str
) -> None:
    """An edit that an `__init__` adds to, taking it for its own, has to come afterwards."""
    name, was, pin = change.name, change.edit.was, part.pins[change.name]
    is_container = hasattr(type(pin), "__setitem__") or isinstance(pin, set)
    is_replaced = name in part.attempts and (part.number, name) not in construction.hints.aliases
    if was is not None:  # it was made in place, so on what `__init__` had left
        is_other = is_replaced and digest(part.attempts[name], vague=THINGS) != was
        is_late = is_other or identifying(pin) != before
    else:
        since = before if name in part.attempts else after_init
        is_late = is_container and identifying(pin) != since
    if is_late:
        construction.lessons.late.add((part.number, name))
        construction.has_learnt = True


def _review_dropped(construction: Construction) -> None:
    """A component that was replaced is not to run. One that was never kept is a mistake."""
    dropped = [part for part in construction.parts if not part.is_placed and _is_made_to_run(part)]
    if not dropped:
        return
    given = [(part.arguments, part.keywords, part.attempts) for part in construction.parts]
    kept = ByIdentity((x, None) for x in reachable([*construction.once_kept, *given], (Template,)))
    for part in dropped:
        if part.instance not in kept and part.maker is not None and part.maker.is_placed:
            if construction.lessons.guards_all:
                raise ModelError(
                    f"the __init__ of {part.maker.cls.__name__} makes a {part.cls.__name__} but "
                    "does not keep it, so it would never run; keep it in an attribute, a list or "
                    "a dict"
                )
            construction.lessons.guards_all = construction.has_learnt = True
            return


def _is_made_to_run(part: Part) -> bool:
    members = (value for base in part.cls.__mro__ for value in vars(base).values())
    return part.made_as is None and part.is_called and any(map(role_of, members))
