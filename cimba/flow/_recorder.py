"""Keeps the event log of a run. Each entity is a process there, through all of its tasks."""

import math
from typing import TYPE_CHECKING

from cimba._experiment.event_log import Log
from cimba._log.format import Action
from cimba._log.scribe import Scribe
from cimba._log.stations import Station
from cimba.simpy import Environment, Event, Process

if TYPE_CHECKING:
    from cimba.flow._tasks import Entity


class FlowRecorder:
    """`entities` has the entity of each process that is an instance of a task."""

    def __init__(
        self, env: Environment, entities: "dict[Process, Entity]", most_rows: float = math.inf
    ):
        self._env, self._entities = env, entities
        self._scribe = Scribe(0.0, most_rows, lambda: env.now)
        self._others: dict[Event, int] = {}  # the live low-level processes that have made requests

    def station(self, name: str, capacity: float) -> Station:
        self._scribe.move_to(self._env.now)
        return Station(self._scribe, name, "resource", capacity)

    def arrive(self, kind: str, name: str | None) -> int:
        return self._scribe.arrive(kind, name)

    def depart(self, number: int, action: Action = Action.END) -> None:
        self._scribe.write(action, number)

    def number_of(self, process: Process | None) -> int:
        if process is None:
            return 0
        if process in self._entities:
            return self._entities[process].log_number
        if process not in self._others:
            self._others[process] = self.arrive(process.name, None)
            process.callbacks.append(self._note_end)
        return self._others[process]

    def _note_end(self, process: Event) -> None:
        self.depart(self._others.pop(process), Action.END if process.ok else Action.STOP)

    def log(self, warmup: float) -> Log:
        self._scribe.move_to(self._env.now)
        return Log.unpacked(self._scribe.book.close(), self._scribe.span(warmup, time_unit=1.0))
