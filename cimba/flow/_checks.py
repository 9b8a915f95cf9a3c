"""Checks of a whole model: that its parts agree with each other."""

from collections import defaultdict
from itertools import groupby

from cimba.flow._config import Blueprint, Step, TaskConfig, refusal
from cimba.flow._expressions import Expression
from cimba.flow._families import mean_of
from cimba.flow._mistakes import KeyPath, Locator, Mistake, describe, require_known
from cimba.flow._registry import Registry

Warnings = list[tuple[KeyPath, str]]


def check(model: Blueprint, locate: Locator, until: float | None) -> list[str]:
    """Raise BlueprintError unless the model can run to `until`. Returns warnings about it."""
    try:
        for name, arrival in model.arrivals.items():
            if arrival.spawn is not None:
                require_known("task", arrival.spawn, model.tasks, "arrivals", name, "spawn")
        for name, task in model.tasks.items():
            _check_task(model, task, ("tasks", name))
        _check_time_passes(model)
        if until is not None and until <= (warmup := model.simulation.warmup):
            cause = f"the warm-up ({warmup:.12g} s) must end before the run does ({until:.12g} s)"
            raise Mistake(cause, "simulation", "warmup")
        registry = Registry()
        warnings = _check_parameters(model, registry) + _check_scenario(model, registry)
    except Mistake as mistake:
        raise refusal([mistake], locate) from None
    return [f"{describe(locate, path)}: warning: {message}" for path, message in warnings]


def instants(steps: list[Step]) -> list[tuple[float, dict[int, Step]]]:
    """The times of a scenario in order, each with its steps by their positions."""
    ordered = sorted(enumerate(steps), key=lambda entry: entry[1].at)
    return [(at, dict(group)) for at, group in groupby(ordered, lambda entry: entry[1].at)]


def changes_in(steps: dict[int, Step]) -> dict[str, object]:
    return {step.path: step.value for step in steps.values() if step.path is not None}


def check_expression(model: Blueprint, expression: object, *path: str | int) -> None:
    if isinstance(expression, Expression):
        for name in expression.resources:
            require_known("resource", name, model.resources, *path)


def _check_task(model: Blueprint, task: TaskConfig, path: KeyPath) -> None:
    if task.service is not None:
        require_known("service", task.service, model.services, *path, "service")
    if task.resource is not None:
        require_known("resource", task.resource, model.resources, *path, "resource")
        if task.priority is not None and model.resources[task.resource].queue != "priority":
            cause = f"a priority needs queue: priority on the resource {task.resource!r}"
            raise Mistake(cause, *path, "priority")
    for key in "priority", "patience", "balk":
        check_expression(model, getattr(task, key), *path, key)
    if task.on_interrupt_next is not None:
        require_known("task", task.on_interrupt_next, model.tasks, *path, "on_interrupt_next")
    if task.next is not None:
        for keys, target in task.next.targets().items():
            # A bare name has no key "default" to show.
            shown = keys if task.next.when or task.next.weights else ()
            require_known("task", target, model.tasks, *path, "next", *shown)
        for index, branch in enumerate(task.next.when):
            check_expression(model, branch.condition, *path, "next", "when", index, "condition")


def _check_time_passes(model: Blueprint) -> None:
    """From every task, some route must lead to one that takes time, or out of the model."""
    changed = {step.path.rpartition(".")[0] for step in model.scenario if step.path is not None}
    instant = {
        name
        for name, service in model.services.items()
        if mean_of(service) == 0 and f"{model.simulation.sim_id}.service.{name}" not in changed
    }
    sources = defaultdict(list)
    trapped = {}
    for name, task in model.tasks.items():
        route = task.next
        takes_no_time = task.service is None or task.service in instant
        may_leave = task.balk is not None or task.patience is not None
        if takes_no_time and not may_leave and route and (route.weights or route.default):
            trapped[name] = task
            for target in route.targets().values():
                if not route.weights or route.weights[target] > 0:
                    sources[target].append(name)
    free = [name for name in model.tasks if name not in trapped]
    while free:
        free += [name for name in sources[free.pop()] if trapped.pop(name, None)]
    for name in trapped:
        cause = "this leads to an endless loop of tasks that take no time"
        raise Mistake(cause, "tasks", name, "next")


def _check_parameters(model: Blueprint, registry: Registry) -> Warnings:
    def in_blueprint(path: str) -> KeyPath:
        kind, _, name = path.removeprefix(f"{model.simulation.sim_id}.").partition(".")
        if kind != "breakdown":
            return f"{kind}s", name
        resource, _, half = name.rpartition(".")
        return "resources", resource, "breakdown", half

    warnings: Warnings = []
    registry.warn = lambda path, message: warnings.append((in_blueprint(path), message))
    try:
        registry.register_sim_parameter(model.parameters())
    except Mistake as mistake:
        path = str(mistake.path[0])
        raise Mistake(str(mistake).removeprefix(f"{path}: "), *in_blueprint(path)) from None
    return warnings


def _check_scenario(model: Blueprint, registry: Registry) -> Warnings:
    warnings: Warnings = []
    positions: dict[str | None, int] = {}  # of the steps of one instant, by path
    registry.warn = lambda path, message: warnings.append((("scenario", positions[path]), message))
    for _, steps in instants(model.scenario):
        positions.clear()
        for index, step in steps.items():
            if step.interrupt is not None:
                path = "scenario", index, "interrupt"
                require_known("task", step.interrupt.task, model.tasks, *path, "task")
                check_expression(model, step.interrupt.where, *path, "where")
            elif positions.setdefault(step.path, index) != index:
                raise Mistake(f"{step.path} is set twice at one time", "scenario", index)
        try:
            registry.update_all(changes_in(steps))
        except Mistake as mistake:
            raise Mistake(str(mistake), "scenario", positions[str(mistake.path[0])]) from None
    return warnings
