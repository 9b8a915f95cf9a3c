"""The tree of a model's components, with each template's values sorted by what they are."""

import inspect
import typing
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from cimba._arguments import whole_number
from cimba._errors import ModelError
from cimba._model.callbacks import role_of
from cimba._model.fields import Kind, Unresolved, annotations_of, kind_of
from cimba._model.templates import Component, Template, given_values

MISSING: Any = object()
_TAKE_FUNCTIONS = (Kind.PARAM, Kind.CONST, Kind.TRACE, None)
_OURS = {"_own_annotations", *vars(Template)}


@dataclass(eq=False)
class Part:
    """One place in the tree: the model, a component, or an item of a collection."""

    template: Template
    parent: "Part | None"
    prefix: str  # of its fields' flattened names
    path: str  # as the user would write it
    in_collection: bool
    defaults: dict[str, Any]  # the class's plain values, shared by the parts of that class
    number: int = 0  # its place among all parts
    given: tuple[str, ...] = ()  # the names of the instance's own values
    children: dict[str, "Part | list[Part]"] = field(default_factory=dict)

    @property
    def cls(self) -> type[Template]:
        return type(self.template)

    @cached_property
    def values(self) -> dict[str, Any]:
        """The class's plain values, then the instance's, without unassigned entity fields."""
        own = given_values(self.template)
        return self.defaults | {name: own[name] for name in own if not self._is_derived(name)}

    def _is_derived(self, name: str) -> bool:
        # A cached property may depend on a parameter, so each trial works it out anew.
        return name.startswith("_cimba") or type(getattr(self.cls, name, 0)) is cached_property

    @cached_property
    def depth(self) -> int:
        return 0 if self.parent is None else self.parent.depth + 1

    def kind(self, name: str) -> Kind | None:
        return self.cls._kinds.get(name)

    def lineage(self) -> Iterator["Part"]:
        part: Part | None = self
        while part is not None:
            yield part
            part = part.parent

    def members(self, name: str) -> list["Part"]:
        child = self.children.get(name, [])
        return child if isinstance(child, list) else [child]

    def walk(self) -> Iterator["Part"]:
        yield self
        for name in self.children:
            for child in self.members(name):
                yield from child.walk()

    def describe(self, name: str) -> str:
        place = f" (at {self.path})" if self.parent else ""
        return f"{self.cls.__name__}.{name}{place}"

    def error(self, name: str, problem: str) -> ModelError:
        return ModelError(f"{self.describe(name)} {problem}")

    def whole_number(self, name: str, value: Any, what: str, least: int) -> int:
        """A number in the declaration of `name`."""
        try:
            return whole_number(value, what, least)
        except (TypeError, ValueError, OverflowError) as error:
            raise self.error(name, f"is declared wrongly: {error}") from None


class Tree:
    def __init__(self, model: Template):
        self._defaults: dict[type, dict[str, Any]] = {}
        self._places: dict[int, list[Part]] = {}  # by the id of the template
        self._places_under: dict[tuple[int, Part], list[Part]] = {}
        self.root = self._place(model, None, "", "", False)
        pending = deque(self.root.walk())
        while pending:
            part = pending.popleft()
            for name, value in part.values.items():
                if self._holds_undeclared(part, name, value):
                    self._adopt(part, name, value)
                    pending += [each for child in part.members(name) for each in child.walk()]
        self.parts = list(self.root.walk())
        for number, part in enumerate(self.parts):
            part.number = number

    def _holds_undeclared(self, part: Part, name: str, value: object) -> bool:
        """Whether an attribute with no annotation holds components that belong nowhere else."""
        held = _components_in(value)
        if not held or part.kind(name) is not None or name in part.children:
            return False
        firsts = [self._places[id(each)][0] for each in held if id(each) in self._places]
        return all(_repeats(first, part, name) for first in firsts)

    def is_repeated(self, template: object) -> bool:
        return len(self._places.get(id(template), [])) > 1

    def sole_place_within(self, part: Part) -> Part:
        """The outermost part in which this is the only place of its template."""
        places = self._places_under
        return [each for each in part.lineage() if len(places[id(part.template), each]) == 1][-1]

    def _place(
        self, template: Template, parent: Part | None, prefix: str, path: str, in_collection: bool
    ) -> Part:
        cls = type(template)
        if cls not in self._defaults:
            self._defaults[cls] = _class_values(cls)
        part = Part(template, parent, prefix, path, in_collection, self._defaults[cls])
        part.given = tuple(given_values(template))
        self._places.setdefault(id(template), []).append(part)
        for ancestor in part.lineage():
            self._places_under.setdefault((id(template), ancestor), []).append(part)
        for name, annotation in cls._annotations.items():
            value = part.values.get(name, MISSING)
            if part.kind(name) is None and _declares_children(part, name, annotation, value):
                self._adopt(part, name, value)
        return part

    def _adopt(self, part: Part, name: str, value: Any) -> None:
        for template in _components_in(value):
            for first in self._places.get(id(template), [])[:1]:
                is_default = name not in vars(part.template)
                is_ancestor = any(each.template is template for each in part.lineage())
                if is_ancestor or not (is_default or _repeats(first, part, name)):
                    raise part.error(
                        name,
                        f"holds the component that is already at {first.path}; to point at it, "
                        "declare the field as sim.Ref or sim.Refs",
                    )
        prefix, path = f"{part.prefix}{name}__", f"{part.path}.{name}".lstrip(".")
        if isinstance(value, Component):
            part.children[name] = self._place(value, part, prefix, path, part.in_collection)
        else:
            part.children[name] = [
                self._place(item, part, prefix, f"{path}[{index}]", True)
                for index, item in enumerate(value)
            ]

    def find(self, template: object, part: Part, name: str) -> Part:
        """The place of a template that `part` refers to: the nearest, if it has several."""
        places = self._places.get(id(template), [])
        if not places:
            what = (
                f"a {type(template).__name__}" if isinstance(template, Template) else repr(template)
            )
            raise part.error(name, f"refers to {what}, which is not a component of this model")
        near = next(
            filter(None, (self._places_under.get((id(template), each)) for each in part.lineage()))
        )
        if len(near) > 1:
            raise part.error(
                name, f"refers to a component at both {near[0].path} and {near[1].path}"
            )
        return near[0]


def _repeats(first: Part, part: Part, name: str) -> bool:
    """Whether `part.name` is the same declaration that put a component at `first`.

    Each instance of a class gets its own copy of the class's default, and of all that it holds.
    """
    owner = first.parent
    if owner is None or owner is part or first.prefix != f"{owner.prefix}{name}__":
        return False
    return owner.template is part.template if name in vars(part.template) else owner.cls is part.cls


def _components_in(value: object) -> list[Component]:
    items: Sequence[Any] = value if isinstance(value, list | tuple) else [value]
    return list(items) if all(isinstance(item, Component) for item in items) else []


def _is_component_class(annotation: object) -> bool:
    return inspect.isclass(annotation) and issubclass(annotation, Component)


def _item_type(annotation: Any) -> tuple[bool, Any]:
    """Whether it declares a list; and the type of the items, or else the annotation itself."""
    arguments = typing.get_args(annotation)
    is_list = typing.get_origin(annotation) in (list, tuple, Sequence)
    return is_list, arguments[0] if is_list and arguments else annotation


def _declares_children(part: Part, name: str, annotation: Any, value: object) -> bool:
    is_list, declared = _item_type(annotation)
    if declared is Unresolved and value is MISSING:  # its class may have been defined since
        owner = next(each for each in part.cls.__mro__ if name in inspect.get_annotations(each))
        is_list, declared = _item_type(annotations_of(owner)[name])
    if declared is Unresolved or isinstance(declared, str):
        return bool(_components_in(value))
    if is_list and value is MISSING and (kind := kind_of(declared)):
        raise part.error(
            name, f"cannot be a list of {kind.value}; use a list of components that each have one"
        )
    if not _is_component_class(declared):
        return False
    if value is MISSING:
        example = f"[{declared.__name__}(), ...]" if is_list else f"{declared.__name__}()"
        raise part.error(name, f"has no component; give it one, as in `= {example}`")
    items = value if is_list and isinstance(value, list | tuple) else [value]
    if is_list != (items is value) or not all(isinstance(item, declared) for item in items):
        wanted = f"a list of {declared.__name__}" if is_list else f"a {declared.__name__}"
        raise part.error(name, f"must be {wanted}, not {value!r}")
    return True


def _class_values(cls: type[Template]) -> dict[str, Any]:
    """The class attributes that are data, and so may be a field's value or default."""
    attributes = {name: raw for base in cls.__mro__[-2::-1] for name, raw in vars(base).items()}
    values = {}
    for name, raw in attributes.items():
        annotation = cls._annotations.get(name)
        is_ours = name.startswith(("__", "_abc_")) or name in _OURS
        if is_ours or ClassVar in (annotation, typing.get_origin(annotation)):
            continue
        value = raw.__wrapped__ if type(raw) is staticmethod else raw
        if inspect.isfunction(value):  # a method, unless it is the default of a field
            is_data = name in cls._kinds and cls._kinds[name] in _TAKE_FUNCTIONS
            is_data = is_data and not role_of(value)
        else:
            is_data = isinstance(value, Template) or not hasattr(type(raw), "__get__")
        if is_data:
            values[name] = value
    return values
