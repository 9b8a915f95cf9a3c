from collections.abc import Callable, Generator, Sequence
from typing import Annotated, Any, TypeAlias

from typing_extensions import TypeVar

from cimba._core import Process
from cimba._engine._stores import PQueue

_T = TypeVar("_T")
_Value = TypeVar("_Value", default=float)
_Result = TypeVar("_Result", default=None)

Param: TypeAlias = Annotated[_Value, "Param"]
Output: TypeAlias = float
State: TypeAlias = int
FloatState: TypeAlias = float
Const: TypeAlias = Annotated[_T, "Const"]
Ref: TypeAlias = Annotated[_T, "Ref"]
Refs: TypeAlias = Sequence[_T]
PQueues: TypeAlias = Sequence[PQueue]
Processes: TypeAlias = Sequence[Process]
Spawnable: TypeAlias = Callable[..., Any]
Predicate: TypeAlias = Callable[[], bool]
Body: TypeAlias = Generator[Any, Any, _Result]
