"""What users' models and components are until a trial runs: templates."""

import dis
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from types import CodeType
from typing import Any, ClassVar, Self

from cimba._errors import ModelError, suggestion
from cimba._model.fields import ENTITY_TYPES, Kind, annotations_of, kind_of

_CONSTRUCTOR_KINDS = {Kind.PARAM, Kind.CONST, Kind.REF, Kind.REFS, Kind.TRACE, None, *ENTITY_TYPES}


@dataclass(frozen=True, eq=False)
class Wire:
    """A template's entity field. Assigned to another such field, it makes the two one entity."""

    owner: "Template"
    name: str

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_") or attribute in ("owner", "name"):
            raise AttributeError(attribute)
        raise AttributeError(
            f"{type(self.owner).__name__}.{self.name} exists only inside a trial: use it through "
            "the `self` or `env` of a process or callback"
        )


class Template:
    """Each trial makes its own instance of the class, from this one's values."""

    _own_annotations: ClassVar[dict[str, Any]]
    _annotations: ClassVar[dict[str, Any]] = {}  # inherited ones included, as are the kinds
    _kinds: ClassVar[dict[str, Kind | None]] = {}
    # Each parameter that the class's own body reads, what it sets with it, and the file and line.
    _body_uses: ClassVar[list[tuple[str, str, str, int]]] = []

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._own_annotations = annotations_of(cls)
        cls._annotations = {}
        for base in reversed(cls.__mro__):
            if base is not Template:
                own = vars(base).get("_own_annotations")
                cls._annotations.update(annotations_of(base) if own is None else own)
        cls._kinds = {name: kind_of(annotation) for name, annotation in cls._annotations.items()}
        params = {name for name in vars(cls) if cls._kinds.get(name) is Kind.PARAM}
        body = _body_of(cls) if params else None
        cls._body_uses = list(_uses_in(body, params)) if body else []
        for name, value in list(vars(cls).items()):
            if isinstance(value, Template):
                # It reads the same, but CPython can now specialise the trial's attribute.
                setattr(cls, name, staticmethod(value))  # type: ignore[arg-type]

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        template = super().__new__(cls)
        for name, kind in cls._kinds.items():
            if kind in ENTITY_TYPES:
                vars(template)[name] = Wire(template, name)
        return template

    def __copy__(self) -> Self:
        # Or the copy's entities would be wired to the original's.
        twin = Template.__new__(type(self))
        vars(twin).update(given_values(self))
        if type(state := object.__getstate__(self)) is tuple:  # it has slots, as when compiled
            for name, value in state[1].items():
                object.__setattr__(twin, name, value)
        return twin

    def __init__(self, **values: Any):
        for name, value in values.items():
            if self._kinds.get(name, Kind.STATE) not in _CONSTRUCTOR_KINDS:
                known = [each for each, kind in self._kinds.items() if kind in _CONSTRUCTOR_KINDS]
                raise ModelError(
                    f"{type(self).__name__}() does not take {name!r}{suggestion(name, known)}"
                )
            setattr(self, name, value)


def _body_of(cls: type) -> CodeType | None:
    """The code of a class that is being defined; None if no `class` statement makes it."""
    frame: Any = sys._getframe()
    while frame is not None:
        codes = (each for each in frame.f_code.co_consts if isinstance(each, CodeType))
        named = (code for code in codes if code.co_qualname == cls.__qualname__)
        if begun := [code for code in named if code.co_firstlineno <= (frame.f_lineno or 0)]:
            return max(begun, key=lambda code: code.co_firstlineno)
        frame = frame.f_back
    return None


def _uses_in(body: CodeType, params: set[str]) -> Iterator[tuple[str, str, str, int]]:
    assigned: set[str] = set()
    read: set[str] = set()
    for before, step in pairwise(dis.get_instructions(body)):
        if step.opname == "LOAD_NAME":
            read |= assigned & {step.argval}
        elif step.opname == "STORE_NAME" and step.argval.isidentifier():
            line = (step.positions and step.positions.lineno) or body.co_firstlineno
            yield from ((param, step.argval, body.co_filename, line) for param in read)
            assigned |= params & {step.argval}
            read.clear()
        elif step.opname == "RAISE_VARARGS" or (before.opname, step.opname) == ("CALL", "POP_TOP"):
            read.clear()  # the statement only checked it


def given_values(template: Template) -> dict[str, Any]:
    """The instance's attributes, without the entity fields that nothing was assigned to."""
    return {
        name: value
        for name, value in vars(template).items()
        if not (isinstance(value, Wire) and value.owner is template and value.name == name)
    }


class Component(Template):
    """A part of a model, with its own fields and callbacks, which take `(self, env)`."""
