"""The tree of a model's components, with each template's values sorted by what they are."""

import inspect
import typing
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from cimba._errors import ModelError
from cimba._model.callbacks import role_of
from cimba._model.fields import Kind, Unresolved
from cimba._model.templates import Component, Template, Wire

MISSING: Any = object()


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
    children: dict[str, "Part | list[Part]"] = field(default_factory=dict)

    @property
    def cls(self) -> type[Template]:
        return type(self.template)

    @cached_property
    def values(self) -> dict[str, Any]:
        """The class's plain values, then the instance's, without unassigned entity fields."""
        own = {
            name: value
            for name, value in vars(self.template).items()
            if not name.startswith("_cimba")
            and not (isinstance(value, Wire) and (value.owner, value.name) == (self.template, name))
        }
        return self.defaults | own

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


class Tree:
    def __init__(self, model: Template):
        self._defaults: dict[type, dict[str, Any]] = {}
        self._places: dict[int, list[Part]] = {}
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
        owners = [place.parent for each in held for place in self._places.get(id(each), [])]
        if name in vars(part.template):
            return not owners
        # Each instance of a class gets its own copy of the class's default.
        return all(owner and owner is not part and owner.cls is part.cls for owner in owners)

    def _place(
        self, template: Template, parent: Part | None, prefix: str, path: str, in_collection: bool
    ) -> Part:
        cls = type(template)
        if cls not in self._defaults:
            self._defaults[cls] = _class_values(cls)
        part = Part(template, parent, prefix, path, in_collection, self._defaults[cls])
        self._places.setdefault(id(template), []).append(part)
        for name, annotation in cls._annotations.items():
            value = part.values.get(name, MISSING)
            if part.kind(name) is None and _declares_children(part, name, annotation, value):
                self._adopt(part, name, value)
        return part

    def _adopt(self, part: Part, name: str, value: Any) -> None:
        for template in _components_in(value):
            for place in self._places.get(id(template), []):
                if name in vars(part.template) or place in part.lineage():
                    raise part.error(
                        name,
                        f"holds the component that is already at {place.path}; to point at it, "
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
        for ancestor in part.lineage():
            near = places if len(places) == 1 else [p for p in places if ancestor in p.lineage()]
            if near:
                break
        if len(near) > 1:
            raise part.error(
                name, f"refers to a component at both {near[0].path} and {near[1].path}"
            )
        return near[0]


def _components_in(value: object) -> list[Component]:
    items: list[Any] = list(value) if isinstance(value, list | tuple) else [value]
    return items if all(isinstance(item, Component) for item in items) else []


def _is_component_class(annotation: object) -> bool:
    return inspect.isclass(annotation) and issubclass(annotation, Component)


def _declares_children(part: Part, name: str, annotation: Any, value: object) -> bool:
    is_list = typing.get_origin(annotation) in (list, tuple, Sequence)
    declared = (
        typing.get_args(annotation)[0] if is_list and typing.get_args(annotation) else annotation
    )
    if declared is Unresolved or isinstance(declared, str):
        return bool(_components_in(value))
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
    values: dict[str, Any] = {}
    for base in reversed(cls.__mro__[:-1]):
        for name, raw in vars(base).items():
            values.pop(name, None)
            annotation = cls._annotations.get(name)
            value = raw.__wrapped__ if type(raw) is staticmethod else raw
            is_field = name in cls._annotations and not role_of(value)
            is_data = not hasattr(type(raw), "__get__") or isinstance(value, Template)
            is_ours = name.startswith(("__", "_abc_")) or name in (
                "_own_annotations",
                *vars(Template),
            )
            if (
                (
                    is_data
                    or (
                        is_field
                        and inspect.isfunction(value)
                        and cls._kinds[name] in _TAKE_FUNCTIONS
                    )
                )
                and not is_ours
                and ClassVar not in (annotation, typing.get_origin(annotation))
            ):
                values[name] = value
    return values


_TAKE_FUNCTIONS = (Kind.PARAM, Kind.CONST, Kind.TRACE, None)
