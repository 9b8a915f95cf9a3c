"""The kinds of field that a model declares, and reading them from a class's annotations."""

import builtins
import enum
import inspect
import sys
import typing
from collections import ChainMap
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias, TypeVar

from cimba._core import Process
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

T = TypeVar("T")
if TYPE_CHECKING:
    import typing_extensions

    Value = typing_extensions.TypeVar("Value", default=float)
    Result = typing_extensions.TypeVar("Result", default=None)
else:
    Value = Result = T

Body: TypeAlias = Generator[Any, Any, Result]  # what a function that yields is annotated to return

# Type checkers see the first argument, and we see the second.
Param: TypeAlias = Annotated[Value, Kind.PARAM]
Output: TypeAlias = Annotated[float, Kind.OUTPUT]
State: TypeAlias = Annotated[int, Kind.STATE]
FloatState: TypeAlias = Annotated[float, Kind.FLOAT_STATE]
PQueues: TypeAlias = Annotated[Sequence[PQueue], Kind.PQUEUES]
Processes: TypeAlias = Annotated[Sequence[Process], Kind.PROCESSES]
Spawnable: TypeAlias = Annotated[Callable[..., Any], Kind.SPAWNABLE]
Predicate: TypeAlias = Annotated[Callable[[], bool], Kind.PREDICATE]
Const: TypeAlias = Annotated[T, Kind.CONST]
Ref: TypeAlias = Annotated[T, Kind.REF]
Refs: TypeAlias = Annotated[Sequence[T], Kind.REFS]


def count(number: int | str) -> Any:
    """How many items a PQueues, or a list of entities or components, has.

    It is a whole number, or the name of a parameter or constant.
    """
    return number


class Unresolved:
    """Stands, in an annotation, for a name that is not defined yet."""

    def __class_getitem__(cls, item: object) -> type:
        return cls


class _Names(ChainMap[str, Any]):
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
    return _Names(*scopes, *(frame.f_globals for frame in frames), loaded, vars(builtins))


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
    if typing.get_origin(annotation) is Annotated:
        kinds = [mark for mark in annotation.__metadata__ if isinstance(mark, Kind)]
        return kinds[0] if kinds else kind_of(annotation.__origin__)
    return _KINDS_BY_TYPE.get(annotation) if isinstance(annotation, type) else None
