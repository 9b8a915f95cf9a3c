"""One run of a checked model, put together from the low-level parts."""

import inspect
from bisect import bisect_right
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import accumulate
from numbers import Real
from typing import Any

from cimba.flow._breakdowns import run_breakdowns
from cimba.flow._checks import changes_in, instants
from cimba.flow._config import Blueprint, InterruptConfig, Route, Step, TaskConfig
from cimba.flow._environment import DynamicRealtimeEnvironment
from cimba.flow._expressions import Expression
from cimba.flow._families import mean_of
from cimba.flow._mistakes import KeyPath, Locator, describe
from cimba.flow._resource import DynamicResource, as_priority
from cimba.flow._sampling import Sampler
from cimba.flow._statistics import Summary
from cimba.flow._tasks import Entity, Task, arrive
from cimba.flow._telemetry import Telemetry
from cimba.simpy import Process

OfInstance = Callable[[int, Entity], Any]


class BlueprintRun:
    """`context` is what a task's function gets if it asks for one.

    The event log stops soon after `log_rows` rows, and with 0 there is none.
    """

    def __init__(
        self,
        model: Blueprint,
        locate: Locator,
        context: object,
        seed: int | None,
        factor: float,
        until: float,
        log_rows: float = 0,
    ) -> None:
        self._sim_id, self._locate, self._context = model.simulation.sim_id, locate, context
        self._until = until
        self.sampler = Sampler(seed=seed)
        env = self.env = DynamicRealtimeEnvironment(factor=factor)
        env._warmup, env._end = model.simulation.warmup, until
        entities: dict[Process, Entity] = {}
        if log_rows:
            from cimba.flow._recorder import FlowRecorder

            env._recorder = FlowRecorder(env, entities, log_rows)
        # The check has warned of what the model itself holds, with the lines.
        warn, env.registry.warn = env.registry.warn, lambda path, message: None
        env.registry.register_sim_parameter(model.parameters())
        env.registry.warn = warn
        env.registry.warned |= {step.path for step in model.scenario if step.path is not None}
        self.resources = {
            name: DynamicResource(env, self._sim_id, name, config.queue, config.preempt)
            for name, config in model.resources.items()
        }
        self._telemetry = None
        if model.stats is not None and model.stats.level != "none":
            place = describe(locate, ("stats",))
            self._telemetry = Telemetry(env, model, model.stats, self.resources, place)
            env.process(self._telemetry.reports())
        if env._warmup:
            env._call_at(env._warmup, self._end_warmup)
        self._tasks = {
            name: Task(env, name, entities, describe(locate, ("tasks", name)))
            for name in model.tasks
        }
        for name, task in model.tasks.items():
            self._configure(name, task)
        for name, resource in model.resources.items():
            if resource.breakdown is not None:
                env.process(run_breakdowns(env, self.resources[name], self.sampler))
        for name, arrival in model.arrivals.items():
            if arrival.spawn is not None:
                gap, first = self._source("arrival", name), self._tasks[arrival.spawn]
                place = describe(locate, ("arrivals", name))
                env.process(arrive(env, name, gap, _copier(arrival.attributes), first, place))
        for at, steps in instants(model.scenario):
            if at < until:
                env._call_at(at, partial(self._apply, steps))

    def run(self) -> Summary:
        self.env.sync()
        self.env.run(self._until)
        if self._telemetry is not None:
            self._telemetry.publish()
        summary, recorder = self.env.stats.summary(), self.env._recorder
        return summary if recorder is None else replace(summary, log=recorder.log(summary.start))

    def interrupt(self, action: InterruptConfig, path: KeyPath) -> int:
        where = None if action.where is None else self._bind(action.where, *path, "where")
        return self._tasks[action.task].interrupt(where, action.cause)

    def _source(self, kind: str, name: str) -> Callable[[], float]:
        return self.sampler.source(self.env.registry.get_config(f"{self._sim_id}.{kind}.{name}"))

    def _bind(self, expression: Expression, *path: str | int) -> Callable[[Entity], Any]:
        return expression.bind(self, describe(self._locate, path))

    def _end_warmup(self) -> None:
        if self._telemetry is not None:
            self._telemetry.reset()
        self.env.stats.reset()

    def _apply(self, steps: dict[int, Step]) -> None:
        changes = changes_in(steps)
        for index, step in steps.items():
            if step.interrupt is not None:
                self.interrupt(step.interrupt, ("scenario", index, "interrupt"))
            elif changes:
                self.env.registry.update_all(changes)
                changes = {}

    def _check_resolution(self, service: str) -> None:
        # Most families give a tiny time now and then, and the loss of those does no harm.
        mean = mean_of(self.env.registry.get_config(f"{self._sim_id}.service.{service}").config)
        if self.env.now + mean == self.env.now:
            raise ValueError(
                f"{describe(self._locate, ('services', service))}: at time {self.env.now:g} the "
                f"clock's rounding swallows a time of {mean:g} s; write 0 if it is meant as none"
            )

    def _configure(self, name: str, config: TaskConfig) -> None:
        service = config.service
        self._tasks[name].configure(
            config,
            path_id=service and f"{self._sim_id}.service.{service}",
            draw=None if service is None else self._source("service", service),
            resource=self.resources.get(config.resource or ""),
            priority=None if config.priority is None else self._priority(name, config.priority),
            patience=None if config.patience is None else self._patience(name, config.patience),
            balk=None if config.balk is None else self._bind(config.balk, "tasks", name, "balk"),
            check_resolution=partial(self._check_resolution, service or ""),
            spells=None if self._telemetry is None else self._telemetry.spells.get(name),
            payload=self._call(config.payload) if callable(config.payload) else _literal(config),
            route=None if config.next is None else self._route(name, config.next),
            after_abandoning=self._tasks.get(config.on_interrupt_next or ""),
        )

    def _priority(self, name: str, priority: Expression | Callable[..., Any]) -> OfInstance:
        path = "tasks", name, "priority"
        if isinstance(priority, Expression):
            evaluate = self._bind(priority, *path)
            return lambda instance, entity: evaluate(entity)

        def checked(instance: int, entity: Entity) -> Any:
            value = priority(instance, entity.attributes)
            try:
                return as_priority(value)
            except ValueError as error:
                raise ValueError(f"{describe(self._locate, path)}: {error}") from None

        return checked

    def _patience(self, name: str, patience: Any) -> OfInstance:
        if isinstance(patience, float):
            return lambda instance, entity: patience
        place = describe(self._locate, ("tasks", name, "patience"))
        evaluate = patience.bind(self, place) if isinstance(patience, Expression) else None

        def checked(instance: int, entity: Entity) -> float:
            value = patience(instance, entity.attributes) if evaluate is None else evaluate(entity)
            if isinstance(value, bool) or not isinstance(value, Real) or not float(value) >= 0:
                raise ValueError(
                    f"{place}: expected 0 or more seconds for {entity.key} at time "
                    f"{self.env.now:g}, not {value!r:.60}"
                )
            return float(value)

        return checked

    def _call(self, function: Callable[..., Any]) -> OfInstance:
        declared = inspect.signature(function).parameters
        if "context" in declared:
            function = partial(function, context=self._context)
        if "entity" in declared:
            return lambda instance, entity: function(instance, entity=entity)
        return lambda instance, entity: function(instance)

    def _route(self, name: str, route: Route) -> Callable[[Entity], Task | None]:
        if route.weights is not None:
            tasks = [self._tasks[target] for target in route.weights]
            totals = list(accumulate(route.weights.values()))
            shares = [total / totals[-1] for total in totals]
            chance = self.sampler.generator(f"route.{name}").random
            return lambda entity: tasks[bisect_right(shares, chance())]
        default = self._tasks.get(route.default or "")
        branches = [
            (self._bind(each.condition, "tasks", name, "next", "when", index), each.task)
            for index, each in enumerate(route.when)
        ]

        def choose(entity: Entity) -> Task | None:
            for holds, target in branches:
                if holds(entity):
                    return self._tasks[target]
            return default

        return choose


def _copier(fields: dict[str, Any]) -> Callable[[], dict[str, Any]]:
    is_flat = all(isinstance(value, str | int | float | None) for value in fields.values())
    return fields.copy if is_flat else partial(deepcopy, fields)


def _literal(config: TaskConfig) -> OfInstance:
    copy, names = _copier(config.payload), config.attributes

    def build(instance: int, entity: Entity) -> dict[str, Any]:
        payload = copy()
        for name in names:
            payload[name] = entity.attributes.get(name)
        return payload

    return build
