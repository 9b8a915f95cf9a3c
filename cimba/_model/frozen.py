"""How a template behaves once it is made: it records its edits, and notes what is read of it."""

from collections.abc import Iterable
from copy import deepcopy
from functools import cached_property
from typing import Any

from cimba._engine._errors import ModelError
from cimba._experiment.copies import is_immutable
from cimba._experiment.objects import dict_of, slot_values
from cimba._experiment.survey import code_in
from cimba._model import reads
from cimba._model.ambient import ambient
from cimba._model.classes import stand_in
from cimba._model.fields import Kind
from cimba._model.holdings import held_in
from cimba._model.recipes import Edit, Recipe, recipe_of
from cimba._model.templates import StandIn


class Frozen(StandIn):
    """A template's class derives from this and the user's. A trial's objects do not."""

    __slots__ = ()

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self)._cimba_real

    def __getattribute__(self, name: str) -> Any:
        if name == "__dict__":
            recipe_of(self).expose()
        if name.startswith(("__", "_cimba")):
            return object.__getattribute__(self, name)
        recipe = recipe_of(self)
        if type(member := _member(self, name)) is cached_property and name not in recipe.known:
            return member.func(self)  # or it would outlast an edit
        try:
            value = super().__getattribute__(name)
        except AttributeError as error:
            if recipe.lacking and name != recipe.lacking:
                error.add_note(
                    f"Its __init__ can run only in a trial: {recipe.lacking} has no value."
                )
            raise
        if name in recipe.known or name in recipe.edits:
            _note_read(self, recipe, name, value)
        return value

    def __setattr__(self, name: str, value: Any) -> None:
        construction, member = ambient.construction, _member(self, name)
        if construction is not None and not construction.is_draft and construction.has_like(self):
            raise _misuse(self, name)
        recipe = recipe_of(self)
        is_same = value is _state(self).get(name)  # as after `+=`
        super().__setattr__(name, value)
        if construction is not None and construction.is_draft:  # a trial will do this again
            recipe.known |= {name}
            recipe.lent.pop(name, None)
        elif not name.startswith("__") and not isinstance(member, property):
            frame = reads.users_frame()
            place = frame and (frame.f_code.co_filename, frame.f_lineno)
            behind = reads.reads_behind(frame)
            if type(self)._cimba_kinds.get(name) is Kind.PARAM:  # a sweep replaces this edit too
                behind = [each for each in behind if not _is_of(each, self, name)]
            was = loan.vague if (loan := recipe.lent.pop(name, None)) else None
            if is_same and name in recipe.edits:
                behind, was = [*recipe.edits[name].reads, *behind], recipe.edits[name].was
            recipe.edits[name] = Edit(value, behind, place, was if is_same else None)

    def __delattr__(self, name: str) -> None:
        raise ModelError(f"{type(self).__name__}.{name} cannot be deleted; assign it a new value")

    def __copy__(self) -> Any:
        from cimba._model.drafts import duplicate

        construction = ambient.construction
        return duplicate(self) if construction is None else construction.duplicate(self)

    def __deepcopy__(self, memo: Any) -> Any:
        if getattr(memo, "stand_in", None):
            return memo.stand_in(self)
        if ambient.construction is not None:
            return self.__copy__()
        if (top := recipe_of(self).top) is not None and id(top) not in memo:
            from cimba._model.drafts import duplicate

            return duplicate(self, is_deep=True)
        twin = memo[id(self)] = _blank(self.__class__, self._cimba_number)
        _fill(twin, deepcopy(_state(self), memo))
        recipe_of(twin).renew()
        return twin

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _blank, (self.__class__, self._cimba_number), _state(self), None, None, _fill

    def _cimba_code(self) -> Iterable[Any]:
        recipe = recipe_of(self)
        return [self.__class__, *code_in([recipe.arguments, recipe.keywords, recipe.edits])]

    def _cimba_essence(self) -> list[Any]:
        recipe = recipe_of(self)
        edits = {name: edit.value for name, edit in recipe.edits.items()}
        given = [*recipe.arguments, *recipe.keywords.values(), *edits.values()]
        return [*recipe.keywords, *edits, *(each for each in given if not held_in(each, set()))]


def _member(template: Frozen, name: str) -> Any:
    return next((vars(cls)[name] for cls in type(template).__mro__ if name in vars(cls)), None)


def _is_of(read: reads.Read, template: Any, name: str) -> bool:
    is_class = isinstance(read.subject, type) and isinstance(template, read.subject)
    return read.name == name and (is_class or read.subject is template)


def _note_read(template: Frozen, recipe: Recipe, name: str, value: Any) -> None:
    construction, kind = ambient.construction, type(template)._cimba_kinds.get(name)
    is_constant = kind in (None, Kind.CONST, Kind.REF, Kind.REFS)
    if construction is None:
        if kind is Kind.PARAM and (id(template), name) not in ambient.reads:
            recipe.note_changes()
        recipe.lend(name, value)
    elif construction.is_settled and construction.has_like(template):
        is_fixed = kind is Kind.PARAM or (is_constant and is_immutable(value))
        if not is_fixed:
            raise _misuse(template, name)
    if name in recipe.edits and construction is None:
        reads.note_again(recipe.edits[name].reads)
    is_derived = name in recipe.derived and name not in recipe.edits and name != "name"
    if kind is Kind.PARAM:
        reads.note(template, name, value)
    elif is_constant and is_derived and is_immutable(value):
        # An edit does not run the template's `__init__` again, so the value may be stale already.
        top = recipe if recipe.top is None else recipe_of(recipe.top)
        reads.note(template, name, value, is_strict=bool(recipe.edits or top.edits))


def _misuse(template: Frozen, name: str) -> ModelError:
    return ModelError(
        f"{type(template).__name__}.{name} is used on the template, the instance that was made "
        "outside the trial. Each trial has its own: reach that through `self` or `env`"
    )


def _state(template: Frozen) -> dict[str, Any]:
    return dict_of(template) | slot_values(template)


def _blank(cls: Any, number: int) -> Any:
    template: Any = object.__new__(stand_in(cls, Frozen))
    object.__setattr__(template, "_cimba_number", number)
    return template


def _fill(template: Frozen, state: dict[str, Any]) -> None:
    for name, value in state.items():
        object.__setattr__(template, name, value)
