"""One of a trial's objects: how it was made, and then its place in the model."""

import gc
import inspect
from collections import deque
from collections.abc import Iterator
from functools import reduce
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from cimba._engine._arguments import whole_number
from cimba._engine._errors import ModelError, suggestion
from cimba._experiment.keys import item_name
from cimba._experiment.objects import ABSENT, dict_of, slot_values
from cimba._model.fields import Kind
from cimba._model.holdings import Held, Subscripts
from cimba._model.templates import Template

if TYPE_CHECKING:
    from cimba._model.kits import Kit

assign = object.__setattr__  # a frozen dataclass may be a component too
_NOTHING: Any = {}  # for the many parts that never need a dict of their own
_MOST_SHAPES = 8


class Shape(NamedTuple):
    """The attributes that some instances of a class have."""

    names: tuple[str, ...]
    read: Any  # gives their values
    known: frozenset[str]  # with the fields


class Counted(NamedTuple):
    """A list that was made from a size."""

    size: Any = None  # a number, or a name
    items: Any = ABSENT
    length: int = 0


class Initial(NamedTuple):
    """An attribute as its own `__init__` left it."""

    value: Any
    length: int


UNSET = Initial(ABSENT, 0)


class Part:
    """The model, which is number 0, or a component."""

    arguments: tuple[Any, ...] = ()
    keywords: dict[str, Any] = _NOTHING
    made_as: Any = None  # its key in its maker's `made`; None if the user's code made it
    is_called = False  # it is not the like of a template
    preset: dict[str, Any] = _NOTHING  # what it had been given before `__init__`, but for `shared`
    pins: dict[str, Any] = _NOTHING  # the values that stand, whatever an `__init__` assigns
    swept: frozenset[str] = frozenset()  # the pins that the experiment gave
    attempts: dict[str, Any] = _NOTHING  # what an `__init__` would have put in their place
    initial: dict[str, Initial] = _NOTHING
    counted: dict[str, Counted] = _NOTHING
    lacking: str | None = None  # the parameter for want of which `__init__` stopped
    failure: Exception | None = None  # with which it stopped

    parent: "Part | None" = None
    is_placed = False
    is_named = True  # it is in an attribute, or in its lists and dicts, of a part that is named
    prefix = ""  # of its fields' flattened names
    place: tuple[str, Subscripts] = ("", ())  # in its parent
    steps: Subscripts = ()  # through all the collections from the model down
    is_keyed = False  # one of those is a dict
    depth = 0
    children: dict[str, list["Part"]] = _NOTHING
    held: dict[str, list[Held]] = _NOTHING  # by attribute, but for its own single entities
    loose: list[Any]  # the values of its attributes that may hold other objects
    shape: Shape
    bindings: list[Any]  # of its callbacks

    def __init__(self, instance: Any, number: int, kit: "Kit", maker: "Part | None"):
        self.instance, self.number, self.kit, self.maker = instance, number, kit, maker
        # What its declarations made: entities by name, items by (name, key), defaults by serial.
        self.made: dict[Any, Any] = {}

    @property
    def cls(self) -> Any:
        return self.kit.cls

    def kind(self, name: str) -> Kind | None:
        return self.kit.kinds.get(name)

    def attributes(self) -> dict[str, Any]:
        """Asking for its `__dict__` would slow the trial, so a known shape is tried first."""
        instance = self.instance
        held = gc.get_referents(instance)
        for shape in self._likely_shapes():
            if len(shape.names) == len(held) - 1:
                try:
                    values = shape.read(instance)
                except AttributeError:
                    continue
                if sum(map(id, values)) == sum(map(id, held)):
                    self._take_shape(shape)
                    return dict(zip(shape.names, values, strict=False))
        attributes = slot_values(instance) | dict_of(instance)
        self._take_shape(self._shape_of(tuple(attributes)))
        return attributes

    def _likely_shapes(self) -> Iterator[Shape]:
        yield from self.kit.shapes
        # A template lacks the Params that have no default, and a trial's instance has them.
        for shape in self.kit.shapes:
            yield self._shape_of(tuple(dict.fromkeys((*shape.names, *self.pins))))

    def _shape_of(self, names: tuple[str, ...]) -> Shape:
        return Shape(names, attrgetter(*names, "__class__"), frozenset((*names, *self.kit.kinds)))

    def _take_shape(self, shape: Shape) -> None:
        self.shape, shapes = shape, self.kit.shapes
        if shape not in shapes and all(each.names != shape.names for each in shapes):
            shapes[:] = [shape, *shapes[: _MOST_SHAPES - 1]]

    def note_initial(self) -> None:
        self.initial = {name: Initial(x, _length(x)) for name, x in self.attributes().items()}

    def was_changed(self, name: str, value: Any) -> bool:
        """Whether others have assigned the attribute, or added to it, since its own `__init__`."""
        old, length = self.initial.get(name, UNSET)
        return value is not old or _length(value) != length

    def is_as_preset(self, name: str) -> bool:
        """Whether the attribute is the very one that it was given, and no `__init__` set it."""
        value = getattr(self.instance, name, ABSENT)
        return any(value is given.get(name, self) for given in (self.preset, self.kit.shared))

    def lineage(self) -> Iterator["Part"]:
        """Until it is placed, its maker is taken for its parent."""
        part: Part | None = self
        while part is not None:
            yield part
            part = part.parent if part.is_placed else part.maker

    @property
    def path(self) -> str:
        """As the user would write it."""
        places = (each.place for each in self.lineage() if each.parent is not None)
        return ".".join(reversed([reduce(item_name, steps, name) for name, steps in places]))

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

    def look_up(self, name: str, size: str, what: str) -> tuple[Any, Kind | None]:
        """The value and the kind of what `size` stands for in the declaration of `name`."""
        owner, attribute = self._owner_of(name, size, what)
        return getattr(owner, attribute), type(owner)._cimba_kinds.get(attribute)

    def kind_named(self, size: str) -> Any:
        owner, attribute = self._owner_of(size, size, "size")
        return type(owner)._cimba_kinds.get(attribute)

    def _owner_of(self, name: str, size: str, what: str) -> tuple[Any, str]:
        """Of the nearest parameter or constant called `size`, from here up to the model."""
        *path, attribute = [size] if "." in size else size.split("__")
        owners = []
        for part in self.lineage():
            owner = reduce(lambda holder, step: getattr(holder, step, None), path, part.instance)
            if isinstance(owner, Template):
                if _may_be_named(owner, attribute):
                    return owner, attribute
                owners.append(owner)
        names = ((each, n) for each in owners for n in _likely_names(type(each)))
        known = [n for each, n in names if n[0] != "_" and _may_be_named(each, n)]
        raise self.error(
            name,
            f"takes its {what} from {size!r}, which is no parameter or constant"
            f"{suggestion(size, known)}",
        )

    def size(self, name: str, size: Any, what: str) -> int:
        """A count in the declaration of `name`. A parameter's bad value fails only its trials."""
        if isinstance(size, str):
            value, kind = self.look_up(name, size, what)
            if kind is Kind.PARAM:
                return whole_number(value, f"the {what} of {self.prefix}{name}", 0)
            what, size = f"{what} ({size})", value
        return self.whole_number(name, size, f"its {what}", 0)


def _length(value: Any) -> int:
    return len(value) if isinstance(value, (list, dict, set, deque)) else 0


def _likely_names(cls: Any) -> list[str]:
    """`dir` of an instance would make its `__dict__`, and a trial may go on after this error."""
    inits = (inspect.unwrap(vars(base).get("__init__")) for base in cls.__mro__)
    assigned = (
        name for each in inits if inspect.isfunction(each) for name in each.__code__.co_names
    )
    return [*dir(cls), *cls._cimba_kinds, *assigned]


def _may_be_named(owner: Any, name: str) -> bool:
    kind = type(owner)._cimba_kinds.get(name)
    if kind is not None:
        return kind in (Kind.PARAM, Kind.CONST)
    member = inspect.getattr_static(type(owner)._cimba_real, name, None)
    is_method = inspect.isfunction(member) and name not in type(owner)._cimba_kinds
    return not is_method and hasattr(owner, name)
