"""The reports that a model's `stats` asks for, with desflow's names and definitions."""

import math
from collections.abc import Iterator, Mapping
from itertools import count

from cimba.flow._config import LEVELS, Blueprint, StatsConfig
from cimba.flow._environment import DynamicRealtimeEnvironment
from cimba.flow._resource import DynamicResource
from cimba.flow._spells import TaskTimes
from cimba.flow._stalls import LAP, check_progress
from cimba.simpy.events import ProcessGenerator

Readings = dict[str, float | None]

_OUTCOMES = "balked", "reneged", "failed", "interrupted", "preempted", "resumed"


class _Load:
    """The percentage of a resource's units that are in use, and its mean over time."""

    def __init__(self, resource: DynamicResource) -> None:
        self._resource = resource
        self._config = resource.env.registry.get_config(
            f"{resource.sim_id}.resources.{resource.name}"
        )
        self._units = self._earlier_units = self._config.current_cap
        self._percent = self._area = self._start = self._since = 0.0
        resource.watcher = self._update

    def is_down(self) -> bool:
        return self._resource.is_down

    def reset(self) -> None:
        self._update()
        self._area, self._start = 0.0, self._since

    def readings(self) -> Readings:
        self._update()
        # The queue has yet to answer a change of capacity at this instant, so that is left out.
        capacity = 0 if self._resource.is_down else self._earlier_units
        percent, span = self._percent_of(capacity), self._since - self._start
        return {
            "capacity": None if math.isinf(capacity) else capacity,
            "in_use": self._resource.count,
            "queue_length": self._resource.waiting,
            "utilization": percent,
            "utilization_avg": self._area / span if span else percent,
        }

    def _update(self) -> None:
        now = self._resource.env.now
        if now > self._since:
            self._area += self._percent * (now - self._since)
            self._since, self._earlier_units = now, self._units
        self._units = self._config.current_cap
        self._percent = self._percent_of(self._resource.capacity)

    def _percent_of(self, capacity: float) -> float:
        return self._resource.count / capacity * 100 if capacity else 0.0


class Telemetry:
    """Publishes the readings at each interval. The tasks must report to their `spells`."""

    def __init__(
        self,
        env: DynamicRealtimeEnvironment,
        model: Blueprint,
        stats: StatsConfig,
        resources: Mapping[str, DynamicResource],
        place: str,
    ) -> None:
        self._env, self._model, self._place = env, model, place
        self._levels, self._interval = LEVELS[: LEVELS.index(stats.level) + 1], stats.interval
        self._loads = {name: _Load(each) for name, each in resources.items()}
        self.spells = {
            name: TaskTimes(with_percentiles="all" in self._levels)
            for name, task in model.tasks.items()
            if task.service is not None and "typical" in self._levels
        }
        self._begun: set[tuple[str, str]] = set()  # owners and names of the warm-up's readings

    def reset(self) -> None:
        """Start afresh after a warm-up. Call this before `env.stats.reset()`."""
        for owner, readings in self._readings():
            self._begun |= {(owner, name) for name in readings}
        for load in self._loads.values():
            load.reset()
        for spells in self.spells.values():
            spells.reset()

    def publish(self) -> None:
        """Give the sinks a record of each reading."""
        if self._env.sinks:
            for owner, readings in self._readings():
                prefix = f"{self._model.simulation.sim_id}.stats.{owner}"
                for name, value in readings.items():
                    self._env.publish_telemetry(f"{prefix}.{name}", value)

    def reports(self) -> ProcessGenerator:
        """A process that publishes after each interval, but not at the end of the run."""
        env, lap_start = self._env, 0.0
        for number in count(1):
            # A sum of intervals would drift, and put a second report just before the last.
            at = number * self._interval
            if math.isclose(at, env._end, rel_tol=1e-15):
                return
            yield env.timeout(at - env.now)
            self.publish()
            if number % LAP == 0:
                lap_start = check_progress(env, lap_start, self._place, "reports")

    def _readings(self) -> Iterator[tuple[str, Readings]]:
        for name in self._loads:
            yield f"resources.{name}", self._of_resource(name)
        for name in self._model.tasks:
            yield f"tasks.{name}", self._of_task(name)
        if "basic" in self._levels:
            for name in self._env.stats.flows:
                yield f"flows.{name}", self._of_flow(name)

    def _of_resource(self, name: str) -> Readings:
        readings, tally = self._loads[name].readings(), self._env.stats.resources[name]
        breaks = self._model.resources[name].breakdown is not None
        if breaks:
            readings["down"] = int(self._loads[name].is_down())
        if "basic" not in self._levels:
            del readings["utilization_avg"]
            return readings
        queue = tally.waiting.history().mean()
        readings["queue_length_avg"] = tally.waiting.value if math.isnan(queue) else queue
        if breaks:
            readings |= {"downtime": tally.downtime(), "failures": tally.failures}
        return readings

    def _of_task(self, name: str) -> Readings:
        tally, owner = self._env.stats.tasks[name], f"tasks.{name}"
        readings: Readings = {}
        has_entered = tally.arrived > tally.balked or (owner, "in_progress") in self._begun
        if has_entered and self._model.tasks[name].service is not None:
            readings["in_progress"] = tally.in_progress
        if "basic" not in self._levels:
            return readings
        more: Readings = {each: getattr(tally, each) for each in _OUTCOMES if getattr(tally, each)}
        if name in self.spells:
            more |= self.spells[name].readings()
        if more or tally.finished or (owner, "finished") in self._begun:
            readings["finished"] = tally.finished
        return readings | more

    def _of_flow(self, name: str) -> Readings:
        tally, owner = self._env.stats.flows[name], f"flows.{name}"
        readings: Readings = {}
        if tally.finished or (owner, "finished") in self._begun:
            readings["finished"] = tally.finished
        if tally.entered or (owner, "started") in self._begun:
            readings |= {"started": tally.entered, "in_system": tally.inside.value}
        if tally.failed:
            readings["failed"] = tally.failed
        return readings
