"""Struct: the fields that each process carries."""

from typing import TYPE_CHECKING, Any, ClassVar, SupportsIndex, get_origin

from cimba._engine._errors import ModelError
from cimba._engine._processes import StructRecipe, view_struct
from cimba._model.fields import annotations_of


class _StructType(type):
    def __new__(mcs, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> Any:
        # With no __dict__, a misspelt field is an error. The slots are in the storage class.
        return super().__new__(mcs, name, bases, {"__slots__": (), **body, "_layout": None})

    if not TYPE_CHECKING:
        __call__ = view_struct


class Struct(metaclass=_StructType):
    """Fields that belong to one process. They start at zero, or at their declared value.

    Subclass it with annotations, as in `arrived: float`. `Visitor(handle)` then gives the Struct of
    that process, and a process is given its own if its last argument is annotated with the class.
    Assigning an undeclared field raises AttributeError. A subclass with an `__init__`, or with a
    default that can change such as a list, raises ModelError.
    """

    _zeros: ClassVar[dict[str, Any]] = {}
    _layout: ClassVar[StructRecipe | None]

    if TYPE_CHECKING:

        def __init__(self, process: SupportsIndex, /) -> None: ...

    def __init_subclass__(cls) -> None:
        if "__init__" in vars(cls):
            raise ModelError(f"{cls.__name__} cannot have an __init__: set fields after spawn()")
        cls._zeros = {
            name: annotation() if annotation in (float, bool) else 0
            for name, annotation in annotations_of(cls).items()
            if ClassVar not in (annotation, get_origin(annotation))
        }
        for name, value in cls._initial_values().items():
            if value.__hash__ is None:
                raise ModelError(f"all processes would share the default of {cls.__name__}.{name}")

    def __repr__(self) -> str:
        fields = (f"{name}={getattr(self, name)!r}" for name in vars(type(self))["__slots__"])
        return f"{type(self).__name__}({', '.join(fields)})"

    @classmethod
    def _initial_values(cls) -> dict[str, Any]:
        zeros = {}
        for base in reversed(cls.__mro__):
            zeros.update(vars(base).get("_zeros", {}))
        return {name: getattr(cls, name, zero) for name, zero in zeros.items()}

    @classmethod
    def _make_layout(cls) -> StructRecipe:
        initial = cls._initial_values()
        body = {"__slots__": tuple(initial), "__module__": cls.__module__}
        cls._layout = StructRecipe(_StructType(cls.__name__, (cls,), body), initial)
        return cls._layout
