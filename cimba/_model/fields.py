"""The kinds of field that a model declares, and reading them from a class's annotations."""

import builtins
import enum
import inspect
import sys
import typing
from collections import ChainMap
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from cimba._engine._errors import ModelError, suggestion
from cimba._engine._events import Event
from cimba._engine._levels import Level
from cimba._engine._pools import Pool, Resource
from cimba._engine._stats import Counter, Dataset
from cimba._engine._status import Status
from cimba._engine._stores import PQueue, Store
from cimba._engine._tables import Table
from cimba._entities import Condition, Queue
from cimba._model.traces import Trace


class Kind(enum.Enum):
    PARAM = "Param"
    OUTPUT = "Output"
    STATE = "State"
    FLOAT_STATE = "FloatState"
    TRACE = "Trace"
    QUEUE = "Queue"
    RESOURCE = "Resource"
    POOL = "Pool"
    STORE = "Store"
    PQUEUES = "PQueues"
    CONDITION = "Condition"
    DATASET = "Dataset"
    COUNTER = "Counter"
    STATUS = "Status"
    LEVEL = "Level"
    TABLE = "Table"
    PROCESSES = "Processes"
    SPAWNABLE = "Spawnable"
    EVENT = "Event"
    PREDICATE = "Predicate"
    CONST = "Const"
    REF = "Ref"
    REFS = "Refs"

    __hash__ = object.__hash__  # an Enum's is written in Python


ENTITY_TYPES: dict[Kind, Any] = {
    Kind.QUEUE: Queue,
    Kind.RESOURCE: Resource,
    Kind.POOL: Pool,
    Kind.STORE: Store,
    Kind.PQUEUES: PQueue,
    Kind.CONDITION: Condition,
    Kind.DATASET: Dataset,
    Kind.COUNTER: Counter,
    Kind.STATUS: Status,
    Kind.LEVEL: Level,
    Kind.TABLE: Table,
}
WITH_HISTORY = (Kind.QUEUE, Kind.RESOURCE, Kind.POOL, Kind.STORE, Kind.PQUEUES, Kind.LEVEL)
WITH_CAPACITY = {Kind.QUEUE, Kind.POOL, Kind.STORE}
WITH_CALLBACK = {Kind.PROCESSES, Kind.SPAWNABLE, Kind.EVENT, Kind.PREDICATE}
INITIAL_VALUES = {Kind.OUTPUT: float("nan"), Kind.STATE: 0, Kind.FLOAT_STATE: 0.0}
_KINDS_BY_TYPE = {Event: Kind.EVENT, Trace: Kind.TRACE} | {
    entity: kind for kind, entity in ENTITY_TYPES.items() if kind is not Kind.PQUEUES
}

T = TypeVar("T")  # the pickles of models find it here


class FieldType(type):
    """The class of `sim.Param` and its like. Each acts as its alias, but has its own `help()`."""

    _alias: Any

    def __getitem__(cls, item: Any) -> Any:
        return cls._alias[item]

    @property
    def __call__(cls) -> Any:
        return cls._alias  # help() would show a method here as the way to call the class


def count(number: int | str) -> Any:
    """Declare how many items a PQueues field, or a list of entities or components, has.

    `number` is a whole number, or the name of a parameter or constant. With the name of a Param you
    can sweep the number, as in `porters: list[Porter] = sim.count("n")`.
    """
    return number


class Unresolved:
    """Stands, in an annotation, for a name that is not defined yet."""

    def __class_getitem__(cls, item: object) -> type:
        return cls


class _AnnotationScope(ChainMap[str, Any]):
    def __missing__(self, name: str) -> Any:
        return Unresolved


def names_around(module: str) -> Mapping[str, Any]:
    """The names visible to the code of `module` that is now defining a class or function."""
    frames = []
    frame: Any = sys._getframe()
    while frame is not None:
        if frame.f_globals.get("__name__") == module:
            frames.append(frame)
        frame = frame.f_back
    scopes = [frame.f_locals for frame in frames if frame.f_code.co_flags & inspect.CO_OPTIMIZED]
    loaded = getattr(sys.modules.get(module), "__dict__", {})
    return _AnnotationScope(*scopes, *(frame.f_globals for frame in frames), loaded, vars(builtins))


def resolve(annotation: Any, names: Mapping[str, Any], where: str) -> Any:
    """Evaluate a postponed or quoted annotation, which may mean something only to type checkers."""
    for _pass in range(2):  # it may be both
        if isinstance(annotation, str):
            try:
                annotation = eval(annotation, {}, names)
            except (AttributeError, TypeError, SyntaxError) as error:
                if isinstance(error, AttributeError) and error.obj is sys.modules.get("cimba.sim"):
                    hint = suggestion(str(error.name), vars(error.obj)["__all__"])
                    raise ModelError(
                        f"{where} names sim.{error.name}, which does not exist{hint}"
                    ) from None
                generic, bracket, _ = annotation.partition("[")
                return resolve(generic, names, where) if bracket else Unresolved
    return annotation


def annotations_of(cls: type) -> dict[str, Any]:
    """The class's own annotations. Call it as the class is defined, to see local names."""
    annotations = inspect.get_annotations(cls)
    names = names_around(cls.__module__) if annotations else {}
    return {
        name: resolve(annotation, names, f"{cls.__name__}.{name}")
        for name, annotation in annotations.items()
    }


def kind_of(annotation: Any) -> Kind | None:
    if type(annotation) is FieldType:
        annotation = annotation._alias
    if typing.get_origin(annotation) is Annotated:
        kinds = [mark for mark in annotation.__metadata__ if isinstance(mark, Kind)]
        return kinds[0] if kinds else kind_of(annotation.__origin__)
    return _KINDS_BY_TYPE.get(annotation) if isinstance(annotation, type) else None
