"""`env.stats`, and the summary that it gives."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from cimba.flow._tallies import FlowTally, ResourceTally, TaskTally
from cimba.simpy import Environment

if TYPE_CHECKING:
    from cimba._experiment.event_log import Log

FiguresByName = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Summary:
    """The figures of a run, such as `tasks["pack"]["wait_mean"]`. Print it for its tables.

    `flows`, `tasks` and `resources` each have a dict of figures for each name. Times are in
    seconds, and a figure with no value is NaN. They cover the time from `start`, which is the end
    of any warm-up, to `time`. `log` is the event log of a run with `event_log=True`, or else None.
    """

    time: float
    flows: FiguresByName
    tasks: FiguresByName
    resources: FiguresByName
    start: float = 0.0
    log: "Log | None" = field(default=None, repr=False, compare=False)  # with `event_log=True`

    def readings(self) -> dict[str, float]:
        """All the figures, with names such as "tasks.pack.wait_mean"."""
        return {
            f"{group}.{name}.{figure}": value
            for group in ("flows", "tasks", "resources")
            for name, row in getattr(self, group).items()
            for figure, value in row.items()
        }

    def __str__(self) -> str:
        groups = {"flow": self.flows, "task": self.tasks, "resource": self.resources}
        return "\n\n".join(
            table(
                [heading, *next(iter(rows.values()))], ([n, *r.values()] for n, r in rows.items())
            )
            for heading, rows in groups.items()
            if rows
        )


def table(headings: list[str], rows: Iterable[list[str | float]]) -> str:
    """A name, then figures, on each row."""
    from tabulate import tabulate  # slow to import

    cells = [[_cell(value) for value in row] for row in rows]
    alignment = ["left"] + ["right"] * (len(headings) - 1)
    return tabulate(cells, headings, disable_numparse=True, colalign=alignment if cells else None)


def _cell(value: str | float) -> str:
    if isinstance(value, str | int):
        return str(value)
    if math.isnan(value):
        return "-"
    return f"{value:.0f}" if 1000 <= value < 1e15 else f"{value:.4g}"


class Statistics:
    """The figures of a run so far. It is `env.stats`.

    Resources report here by themselves, and a low-level process reports its flow and its tasks.
    `instance` is anything hashable that tells one instance of a task from the others. Reporting on
    one that is not under way raises ValueError.
    """

    def __init__(self, env: Environment) -> None:
        self._env = env
        self._start = 0.0
        self.flows: dict[str, FlowTally] = defaultdict(lambda: FlowTally(env))
        self.tasks: dict[str, TaskTally] = defaultdict(TaskTally)
        self.resources: dict[str, ResourceTally] = {}
        self._waiting: set[tuple[str, Hashable]] = set()  # for their first start

    def flow_started(self, flow: str) -> None:
        """Report that an entity of the named flow has entered the model."""
        self.flows[flow].enter()

    def flow_finished(self, flow: str) -> None:
        """Report that an entity of the named flow has left the model."""
        self.flows[flow].leave()

    def task_queued(self, task: str, instance: Hashable) -> None:
        """Report that the instance has joined the queue, which starts its wait."""
        if instance in self.tasks[task]:
            raise ValueError(f"instance {instance!r} of the task {task!r} is already under way")
        self.tasks[task].enter(instance, self._env.now)
        self._waiting.add((task, instance))

    def task_started(self, task: str, instance: Hashable) -> None:
        """Report that the instance is being served. Only its first start ends a wait."""
        if instance not in self.tasks[task]:
            self.task_queued(task, instance)
        if (task, instance) in self._waiting:
            self._waiting.remove((task, instance))
            self.tasks[task].start(instance, self._env.now)

    def task_resumed(self, task: str, instance: Hashable) -> None:
        """Report that the instance is being served again after an interruption."""
        self._under_way(task, instance).resume()

    def task_interrupted(self, task: str, instance: Hashable, preempted: bool = False) -> None:
        """Report that the instance was interrupted, or with `preempted=True` evicted."""
        self._under_way(task, instance).interrupt(preempted)

    def task_finished(self, task: str, instance: Hashable) -> None:
        """Report that the instance has finished."""
        self._ending(task, instance).finish(instance, self._env.now)

    def task_dropped(self, task: str, instance: Hashable) -> None:
        """Report that the instance was abandoned."""
        self._ending(task, instance).drop(instance, False)

    def task_failed(self, task: str, instance: Hashable) -> None:
        """Report that the instance ended in an error."""
        self._ending(task, instance).drop(instance, True)

    def task_balked(self, task: str, instance: Hashable) -> None:
        """Report that the instance did not join the queue, in place of `task_queued`."""
        if instance in self.tasks[task]:
            raise ValueError(f"instance {instance!r} of the task {task!r} has already queued")
        self.tasks[task].balk()

    def task_reneged(self, task: str, instance: Hashable) -> None:
        """Report that the instance ran out of patience, and left the queue."""
        self._ending(task, instance).renege(instance)

    def reset(self) -> None:
        """End a warm-up: the figures start afresh, and what is under way stays so."""
        self._start = self._env.now
        for tallies in self.flows, self.tasks, self.resources:
            for tally in tallies.values():
                tally.reset()

    def summary(self) -> Summary:
        """The figures from time 0, or from the latest `reset`, until now."""
        return Summary(
            self._env.now,
            {name: _flow_row(tally) for name, tally in self.flows.items()},
            {name: _task_row(tally) for name, tally in self.tasks.items()},
            {name: _resource_row(tally) for name, tally in self.resources.items()},
            self._start,
        )

    def _ending(self, task: str, instance: Hashable) -> TaskTally:
        self._waiting.discard((task, instance))
        return self._under_way(task, instance)

    def _under_way(self, task: str, instance: Hashable) -> TaskTally:
        if instance not in self.tasks.get(task, ()):
            raise ValueError(
                f"instance {instance!r} of the task {task!r} is not under way: "
                "report task_queued or task_started first"
            )
        return self.tasks[task]


def _flow_row(tally: FlowTally) -> dict[str, float]:
    inside = tally.inside.history()
    return {"entered": tally.entered, "left": tally.left, "inside_mean": inside.mean()}


def _task_row(tally: TaskTally) -> dict[str, float]:
    counts = "arrived", "finished", "preempted", "interrupted", "abandoned", "failed"
    return {name: getattr(tally, name) for name in (*counts, "balked", "reneged")} | {
        "wait_mean": tally.waits.mean(),
        "wait_p95": tally.waits.sample.quantile(0.95),
        "wait_max": tally.waits.max(),
        "time_mean": tally.stays.mean(),
    }


def _resource_row(tally: ResourceTally) -> dict[str, float]:
    busy = tally.busy.history().mean()
    capacity = tally.capacity.history().mean()
    on_duty = max(busy - tally.excess.history().mean(), 0.0)
    is_limited = capacity > 0 and tally.unlimited.history().mean() == 0
    return {
        "utilisation": min(on_duty / capacity, 1.0) if is_limited else math.nan,
        "busy_mean": busy,
        "queue_mean": tally.waiting.history().mean(),
        "preemptions": tally.preemptions,
        "failures": tally.failures,
        "downtime": tally.downtime(),
        "availability": tally.availability(),
    }
