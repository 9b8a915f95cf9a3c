from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self, final

from typing_extensions import disjoint_base

from cimba._equipment import Upkeep
from cimba.random import Stream

def steps_of(table: object, period: float | None) -> tuple[list[tuple[float, Any]], float]: ...
def first(pair: tuple[float, Any]) -> float: ...

@disjoint_base
class Timetable:
    def __new__(
        cls,
        table: Mapping[Any, float] | Iterable[tuple[float, float]],
        period: float | None = None,
    ) -> Self: ...
    @property
    def period(self) -> float: ...
    def value_at(self, time: float) -> float: ...
    def peak(self) -> float: ...
    def changes(self, after: float) -> Iterator[tuple[float, float]]: ...

@final
class RateProfile(Timetable):
    def gap(self, scale: float = 1.0, stream: Stream | None = None) -> float: ...

@final
class Background(Upkeep):
    def __new__(
        cls,
        entity: Any,
        role: str,
        function: Callable[[Background], object],
        awaited: Callable[[], bool],
    ) -> Self: ...
    def cancel(self) -> None: ...
    def schedule(self, delay: float) -> None: ...
    def schedule_at(self, time: float) -> None: ...
