"""The processes of a model: entities that arrive, and each one's turn at a task."""

from collections.abc import Callable
from typing import Any, Self, final

from cimba.flow._config import TaskConfig
from cimba.flow._environment import DynamicRealtimeEnvironment
from cimba.flow._resource import DynamicResource
from cimba.flow._spells import TaskTimes
from cimba.simpy import Process
from cimba.simpy.events import ProcessGenerator

@final
class Entity:
    """A customer or job that flows through the tasks. A task's function may take it as `entity`.

    `arrival` is the name of its source, and `attributes` its dict of values. `payload` is that of
    the latest task that it finished.
    """

    arrival: str
    attributes: dict[str, Any]
    payload: Any
    log_number: int
    @property
    def key(self) -> str:
        """The name of its arrival and its number, as in "orders-1"."""

@final
class Task:
    def __new__(
        cls, env: DynamicRealtimeEnvironment, name: str, entities: dict[Process, Entity], place: str
    ) -> Self: ...
    def configure(
        self,
        config: TaskConfig,
        *,
        path_id: str | None,
        draw: Callable[[], float] | None,
        resource: DynamicResource | None,
        priority: Callable[[int, Entity], Any] | None,
        patience: Callable[[int, Entity], float] | None,
        balk: Callable[[Entity], Any] | None,
        check_resolution: Callable[[], None],
        spells: TaskTimes | None,
        payload: Callable[[int, Entity], Any],
        route: Callable[[Entity], Task | None] | None,
        after_abandoning: Task | None,
    ) -> None: ...
    def interrupt(self, where: Callable[[Entity], Any] | None, cause: Any) -> int: ...

def arrive(
    env: DynamicRealtimeEnvironment,
    name: str,
    draw_gap: Callable[[], float],
    new_attributes: Callable[[], dict[str, Any]],
    first: Task,
    place: str,
) -> ProcessGenerator: ...
def pass_through(task: Task, entity: Entity, instance: int) -> ProcessGenerator: ...
def serve(task: Task, entity: Entity, instance: int) -> ProcessGenerator: ...
