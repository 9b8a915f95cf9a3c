from collections.abc import Hashable
from typing import Any, Self, final

from cimba._stats import Dataset, History

@final
class Level:
    def __new__(cls, env: Any) -> Self: ...
    def history(self) -> History: ...

@final
class Durations:
    count: int
    sample: Dataset
    def mean(self) -> float: ...
    def max(self) -> float: ...

@final
class TaskTally:
    arrived: int
    finished: int
    abandoned: int
    failed: int
    preempted: int
    interrupted: int
    waits: Durations
    stays: Durations
    def __contains__(self, instance: Hashable, /) -> bool: ...
    def enter(self, instance: Hashable, now: float) -> None: ...
    def start(self, instance: Hashable, now: float) -> None: ...
    def interrupt(self, preempted: bool) -> None: ...
    def finish(self, instance: Hashable, now: float) -> None: ...
    def drop(self, instance: Hashable, failed: bool) -> None: ...

@final
class FlowTally:
    entered: int
    left: int
    inside: Level
    def __new__(cls, env: Any) -> Self: ...
    def enter(self) -> None: ...
    def leave(self) -> None: ...

@final
class ResourceTally:
    preemptions: int
    failures: int
    busy: Level
    waiting: Level
    down: Level
    capacity: Level
    unlimited: Level
    def __new__(cls, env: Any) -> Self: ...
