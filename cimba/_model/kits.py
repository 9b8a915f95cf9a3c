"""What a class gives each of its instances: its fields, and a snapshot of its defaults."""

import inspect
import typing
from collections.abc import Mapping, Sequence
from copy import copy
from operator import is_
from typing import Any, ClassVar, NamedTuple

from cimba._engine._errors import ModelError
from cimba._experiment.copies import BUILT_IN_METHODS, is_immutable
from cimba._experiment.design import plain
from cimba._experiment.objects import instances, reachable
from cimba._experiment.watches import is_bookkeeping
from cimba._model._declared import Default
from cimba._model.callbacks import role_of
from cimba._model.classes import is_users_init
from cimba._model.entries import Gatherer, unbound
from cimba._model.fields import (
    ENTITY_TYPES,
    INITIAL_VALUES,
    Kind,
    Unresolved,
    annotations_of,
    kind_of,
)
from cimba._model.frozen import Frozen
from cimba._model.holdings import held_in, replaced
from cimba._model.recipes import Recipe, identifying, recipe_of
from cimba._model.templates import Component, Template

_TAKE_FUNCTIONS = (Kind.PARAM, Kind.CONST, Kind.TRACE, None)
_CONTAINERS = {list: list, tuple: list, Sequence: list, dict: dict, Mapping: dict}


class Holder(NamedTuple):
    """A field that is annotated to hold components or entities."""

    item: Any  # their class
    container: Any  # list, dict, tuple for a PQueues, or None for one component


class Kit:
    def __init__(self, cls: Any):
        self.cls = cls
        self.kinds: dict[str, Kind | None] = cls._cimba_kinds
        self.has_init = is_users_init(cls.__init__)
        self.params = [name for name, kind in self.kinds.items() if kind is Kind.PARAM]
        self.pointing = {  # the fields that must be given a value
            n: kind for n, kind in self.kinds.items() if kind in (Kind.CONST, Kind.REF, Kind.REFS)
        }
        holders = _holders(cls)
        self.children = {n: x for n, x in holders.items() if issubclass(x.item, Component)}
        self.collections = {name: each for name, each in holders.items() if each.container}
        self.entities = {  # the single ones, with their classes
            name: ENTITY_TYPES[kind]
            for name, kind in self.kinds.items()
            if kind in ENTITY_TYPES and kind is not Kind.PQUEUES
        }
        values = class_values(cls)
        self.shared: dict[str, Any] = {}  # what each instance is given as it is
        self.declarations: dict[str, Any] = {}  # of single entities, likewise
        mutable = {}
        for name in self.kinds | values:
            if (value := self._default(name, values)) is not _MISSING:
                if not is_immutable(value) and self.kinds.get(name) is not Kind.TRACE:
                    mutable[name] = value
                else:
                    (self.declarations if name in self.entities else self.shared)[name] = value
        gatherer = Gatherer(_owned_by(cls, [values[n] for n in self.children if n in values]))
        in_order = sorted(mutable.items(), key=lambda each: type(each[1]) in BUILT_IN_METHODS)
        self.mutable = gatherer.copies(f"{cls.__name__}.", dict(in_order))
        self.entries, self.strays = gatherer.entries(), gatherer.strays
        self.origins = gatherer.origins()
        self.reads = [
            read
            for base in cls.__mro__
            for read in unbound(vars(base).get("_cimba_reads", ()))
            if not read.target or _definer(cls, read.target) in (base, None)
        ]
        self.shapes: list[Any] = []  # see Part.attributes
        self.bindings: Any = None  # see callbacks_of

    def __getstate__(self) -> dict[str, Any]:
        # Copies of the class's methods would have copies of the globals, which no trial seeds.
        return vars(self) | {"bindings": None}

    def _default(self, name: str, values: dict[str, Any]) -> Any:
        kind, value = self.kinds.get(name), plain(values.get(name, _MISSING))
        if kind in INITIAL_VALUES:
            return initial_value(
                self.cls, name, INITIAL_VALUES[kind] if value is _MISSING else value
            )
        if name not in self.kinds and (meant := kind_of(value)):
            raise ModelError(
                f"{self.cls.__name__}.{name} is set to a kind of field; declare it as "
                f"`{name}: sim.{meant.value}`"
            )
        return 1 if value is _MISSING and kind is Kind.PQUEUES else value

    def _cimba_essence(self) -> list[Any]:
        kinds = [(name, kind and kind.value) for name, kind in self.kinds.items()]
        return [self.cls, kinds, self.shared, self.declarations, self.mutable, self.entries]


_MISSING: Any = object()


def initial_value(cls: Any, name: str, value: Any) -> int | float:
    """Of a State, a FloatState or an Output."""
    if not isinstance(value := plain(value), int | float):
        raise ModelError(f"{cls.__name__}.{name} must start as a number, not {value!r}")
    return value if cls._cimba_kinds[name] is Kind.STATE else float(value)


class _KeptKit(NamedTuple):
    kit: Kit
    attributes: list[Any]  # of its class and the bases, as it was made
    mutable: list[Any]  # those that could change in place
    digest: Any  # of them

    def holds(self, attributes: list[Any]) -> bool:
        is_same = len(attributes) == len(self.attributes) and all(
            map(is_, attributes, self.attributes)
        )
        return is_same and self.digest == _state_of(self.mutable)


def draft_kit(cls: Any) -> Kit:
    """A script may make thousands of one component, so the latest kit is kept while it holds."""
    stand_ins = vars(cls)["_cimba_stand_ins"]
    attributes = [value for base in cls.__mro__[:-1] for value in vars(base).values()]
    kept: _KeptKit | None = stand_ins.get(Kit)
    if kept is None or not kept.holds(attributes):
        kit = Kit(cls)
        mutable = [value for name, value in class_values(cls).items() if name in kit.mutable]
        kept = stand_ins[Kit] = _KeptKit(kit, attributes, mutable, _state_of(mutable))
    return kept.kit


def _state_of(values: list[Any]) -> Any:
    if not values:
        return None
    templates = instances(reachable(values, (Template,)), Frozen)
    recipes = [recipe_of(x) for top in templates for x in (top, *recipe_of(top).made.values())]
    edited = [(each.edits, each.attributes()) for each in recipes if each.may_be_edited]
    return identifying([values, edited])


def class_values(cls: Any) -> dict[str, Any]:
    """The class attributes that are data, and so may be a field's value or default."""
    bases = (base for base in cls.__mro__[-2::-1] if not str(base.__module__).startswith("cimba."))
    attributes = {name: raw for base in bases for name, raw in vars(base).items()}
    values = {}
    for name, raw in attributes.items():
        annotation = cls._cimba_annotations.get(name)
        is_ours = name.startswith("__") or (is_bookkeeping(name) and name != "_layout")
        if is_ours or ClassVar in (annotation, typing.get_origin(annotation)):
            continue
        value = raw.value if type(raw) is Default else raw
        value = raw.__wrapped__ if type(raw) is staticmethod else value
        if inspect.isfunction(value):  # a method, unless it is the default of a field
            is_data = name in cls._cimba_kinds and cls._cimba_kinds[name] in _TAKE_FUNCTIONS
            is_data = is_data and not role_of(value)
        else:
            is_data = type(raw) is Default or not hasattr(type(raw), "__get__")
        if is_data:
            values[name] = value
    return values


def _definer(cls: type, name: str) -> type | None:
    return next((base for base in cls.__mro__ if name in vars(base)), None)


def _holders(cls: Any) -> dict[str, Holder]:
    holders = {}
    for name, annotation in cls._cimba_annotations.items():
        if cls._cimba_kinds[name] is Kind.PQUEUES:
            holders[name] = Holder(ENTITY_TYPES[Kind.PQUEUES], tuple)
        elif cls._cimba_kinds[name] is None:
            holder = _holder(annotation)
            if holder.item is Unresolved:  # its class may have been defined since
                owner = next(x for x in cls.__mro__ if name in inspect.get_annotations(x))
                holder = _holder(annotations_of(owner)[name])
            is_class = inspect.isclass(holder.item) and typing.get_origin(holder.item) is None
            if is_class and (issubclass(holder.item, Component) or holder.item in _ENTITY_CLASSES):
                holders[name] = holder
            elif holder.container and (kind := kind_of(holder.item)) and not hasattr(cls, name):
                raise ModelError(
                    f"{cls.__name__}.{name} cannot be a collection of {kind.value}; use one of "
                    "components that each have one"
                )
    return holders


_ENTITY_CLASSES = tuple(ENTITY_TYPES.values())


def _holder(annotation: Any) -> Holder:
    container = _CONTAINERS.get(typing.get_origin(annotation))
    arguments = typing.get_args(annotation)
    if container is None or len(arguments) < 1 + (container is dict):
        return Holder(annotation, None)
    return Holder(arguments[container is dict], container)


def _label(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def _owned_by(cls: type, children: list[Any]) -> Any:
    """Tells the templates of which each instance has its own like. It only points at the others."""
    homes = {_label(base) for base in cls.__mro__} | ({None} if _is_model(cls) else set())
    held = {id(each.thing) for value in children for each in held_in(value, set())}

    def is_own(recipe: Recipe) -> bool:
        return recipe.home in homes or id(recipe.template) in held

    return is_own


def _is_model(cls: type) -> bool:
    return not issubclass(cls, Component)


def claim_templates(cls: Any, made_in_body: list[Any]) -> None:
    """Make a new class the home of its defaults. One that it has twice is copied."""
    seen: set[int] = set()

    def sole(thing: Any) -> Any:
        if isinstance(thing, Frozen) and id(thing) in seen:
            made_in_body.append(thing := copy(thing))
        seen.add(id(thing))
        return thing

    own = {name: value for name, value in class_values(cls).items() if name in vars(cls)}
    for name, annotation in cls._cimba_annotations.items():
        item = _holder(annotation).item
        holds_components = isinstance(item, type(Template)) and cls._cimba_kinds[name] is None
        if name in own and holds_components and (new := replaced(own[name], sole)) is not own[name]:
            type.__setattr__(cls, name, new)
    held = (each.thing for value in own.values() for each in held_in(value, set()))
    for template in [*made_in_body, *(x for x in held if id(x) in seen or _is_model(cls))]:
        if isinstance(template, Frozen) and recipe_of(template).home is None:
            recipe_of(template).home = _label(cls)
