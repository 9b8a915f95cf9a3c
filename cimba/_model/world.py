"""Builds one trial's objects from a plan."""

import dis
import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from types import CodeType, MethodType
from typing import Any

from cimba._arguments import whole_number
from cimba._errors import suggestion
from cimba._events import Event
from cimba._experiment.copies import ATOMS, Memo, TrialCopies, copied
from cimba._experiment.reach import nested_codes
from cimba._mistakes import cite
from cimba._model.callbacks import Job
from cimba._model.entities import Step, World, assign, entity_step, size_in
from cimba._model.fields import ENTITY_TYPES
from cimba._model.plan import WINDOW_NAMES, Callback, Plan
from cimba._model.templates import Wire
from cimba._processes import Spawnable, spawn

Function = Callable[..., Any]


class Builder:
    """Whatever is the same for every trial is worked out here, once, into a list of steps.

    `prepare(callback)` gives the function to run for a callback; for a process, one that
    returns a generator.
    """

    def __init__(self, plan: Plan, classes: list[type], prepare: Callable[[Callback], Function]):
        self._plan = plan
        self._classes = classes
        # An entity's setup may read a constant before the trial has its own copy.
        self._constants = plan.constants + plan.copied
        self._entity_steps = [entity_step(field) for field in plan.fields_of(*ENTITY_TYPES)]
        self._callback_steps = [_callback_step(each, prepare(each)) for each in plan.callbacks]
        self._originals = [
            (id(value), part.number, name)
            for part in (plan.parts if plan.copies_hold_templates else ())
            for name, value in ((None, part.template), *vars(part.template).items())
            if name is None or (type(value) is Wire and part.kind(name) in ENTITY_TYPES)
        ]
        self._collectors = [(each.part.number, prepare(each)) for each in plan.collectors]

    def build(self, settings: Mapping[str, Any], seed: int, inputs: Mapping[str, Any]) -> World:
        """`settings` are attributes of the model; `inputs` are values by flattened name."""
        world: World = list(map(object.__new__, self._classes))
        for name, value in settings.items():
            assign(world[0], name, value)
        assign(world[0], "seed", seed)
        for number, name, value in self._constants:
            assign(world[number], name, value)
        for number, name, target in self._plan.links:
            if isinstance(target, list):
                assign(world[number], name, [world[each] for each in target])
            else:
                assign(world[number], name, None if target is None else world[target])
        copies = TrialCopies()
        memo = copies.memo() if self._plan.copied else None
        for name, value in inputs.items():
            field = self._plan.fields[name]
            for index, part in enumerate(field.owners):
                own = value[index] if field.in_collection else value
                assign(
                    world[part.number], field.name, own if type(own) in ATOMS else copies.of(own)
                )
        for step in self._entity_steps:
            step(world)
        for number, name, owner, source in self._plan.wires:
            assign(world[number], name, getattr(world[owner], source))
        if memo is not None:
            self._copy_constants(world, memo)
        copies.seed(seed)
        for step in self._callback_steps:
            step(world)
        return world

    def collect(self, world: World) -> None:
        for number, function in self._collectors:
            _bound(function, world, number)()

    def _copy_constants(self, world: World, memo: Memo) -> None:
        # Whatever refers to a template, or to its entity, comes to refer to this trial's.
        for key, number, entity in self._originals:
            memo[key] = world[number] if entity is None else getattr(world[number], entity)
        for number, name, value in self._plan.copied:
            assign(world[number], name, copied(value, memo))

    def check_attributes(self, world: World) -> None:
        """Refuse an attribute that the model assigned but never declared.

        It is checked after the run, because a `__setattr__` would slow every assignment.
        """
        for part, instance, known in zip(
            self._plan.parts, world, self._plan.attributes, strict=True
        ):
            if vars(instance).keys() <= known:
                continue
            for name in vars(instance):
                if name not in known and not isinstance(
                    getattr(part.cls, name, 0), cached_property
                ):
                    fields = sorted(filter(str.isidentifier, known - {*WINDOW_NAMES}))
                    raise AttributeError(
                        f"{part.describe(name)} was assigned, but is not a declared field or "
                        f"attribute (declare one as in `{name}: list = []`)"
                        f"{suggestion(name, fields)}"
                        f"{self._assignments(name)}"
                    )

    def _assignments(self, name: str) -> str:
        functions = [each.binding.function for each in self._plan.callbacks + self._plan.collectors]
        for cls in dict.fromkeys(base for part in self._plan.parts for base in part.cls.__mro__):
            functions += filter(inspect.isfunction, vars(cls).values())
        functions += [
            each
            for function in functions[:]
            for each in map(function.__globals__.get, function.__code__.co_names)
            if inspect.isfunction(each)
        ]
        codes = dict.fromkeys(inspect.unwrap(function).__code__ for function in functions)
        return "".join(f"\n{line}" for code in codes for line in _stores_in(code, name))


def _bound(function: Function, world: World, number: int) -> Function:
    method = MethodType(function, world[number])
    return MethodType(method, world[0]) if number else method


def _callback_step(callback: Callback, function: Function) -> Step:
    binding, number, label = callback.binding, callback.part.number, callback.label
    details = label, int(binding.role.priority), binding.struct, binding.takes_struct

    def started(body: Function, world: World) -> Any:
        copies = callback.copies
        if type(copies) is not int:
            copies = whole_number(size_in(copies, world), f"the copies of {label}", 0)
        if binding.takes_number:
            return tuple(spawn(Spawnable(partial(body, i), *details)) for i in range(copies))
        return tuple(map(spawn, (Spawnable(body, *details),) * copies))

    makers: dict[Job, Callable[[Function, World], Any]] = {
        Job.PROCESS: (lambda body, _: Spawnable(body, *details)) if binding.spawnable else started,
        Job.EVENT: lambda method, _: Event(method, label, binding.takes_number),
        Job.PREDICATE: lambda method, _: method,
    }
    make = makers[binding.role.job]

    def bind(world: World) -> None:
        made = make(_bound(function, world, number), world)
        if binding.field is not None:
            assign(world[number], binding.field, made)

    return bind


def _stores_in(code: CodeType, name: str) -> Iterator[str]:
    for each in nested_codes(code):
        for step in dis.get_instructions(each):
            if step.opname == "STORE_ATTR" and step.argval == name and step.positions:
                yield cite(each.co_filename, step.positions.lineno or each.co_firstlineno)
