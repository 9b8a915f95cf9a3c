"""Keeps the event log of a run. Each entity is a process there, through all of its tasks."""

from typing import TYPE_CHECKING

from cimba._engine._logbook import Logbook
from cimba._experiment.event_log import Log
from cimba._log.format import Action, Clock
from cimba._log.stations import Station
from cimba.simpy import Environment, Event, Process

if TYPE_CHECKING:
    from cimba.flow._tasks import Entity


class Recorder:
    """`entities` has the entity of each process that is an instance of a task."""

    def __init__(self, env: Environment, entities: "dict[Process, Entity]"):
        self._env, self._entities, self._book = env, entities, Logbook()
        self._others: dict[Event, int] = {}  # the live low-level processes that have made requests

    def station(self, name: str, capacity: float) -> Station:
        return Station(self._book, lambda: self._env.now, name, "resource", capacity)

    def arrive(self, kind: str, name: str | None) -> int:
        number = self._book.processes.add(kind, name)
        self._book.write(self._env.now, Action.START, number)
        return number

    def depart(self, number: int, action: Action = Action.END) -> None:
        self._book.write(self._env.now, action, number)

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
        end = float(self._env.now)
        return Log.unpacked(self._book.close(), Clock(0.0, warmup, end, end, time_unit=1.0))
