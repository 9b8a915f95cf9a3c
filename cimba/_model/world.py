"""Builds one trial's objects from a plan."""

import dis
import inspect
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from functools import cached_property, partial
from types import CodeType, MethodType
from typing import Any

from cimba._arguments import whole_number
from cimba._errors import suggestion
from cimba._events import Event
from cimba._mistakes import cite
from cimba._model import setups
from cimba._model.callbacks import Job
from cimba._model.fields import ENTITY_TYPES, Kind
from cimba._model.plan import (
    WINDOW_NAMES,
    Arrangement,
    Callback,
    Field,
    Lookup,
    Plan,
    Size,
    is_immutable,
)
from cimba._model.templates import Wire
from cimba._processes import Spawnable, spawn
from cimba._stats import Dataset

assign = object.__setattr__  # a frozen dataclass may be a component too

# One trial's instances of the user's classes, in the order of `plan.parts`.
World = list[Any]
Step = Callable[[World], None]
Function = Callable[..., Any]


class Builder:
    """Whatever is the same for every trial is worked out here, once, into a list of steps.

    `prepare(callback)` gives the function to run for a callback; for a process, one that
    returns a generator.
    """

    def __init__(self, plan: Plan, classes: list[type], prepare: Callable[[Callback], Function]):
        self._plan = plan
        self._classes = classes
        self._steps: list[Step] = [_entity_step(field) for field in plan.fields_of(*ENTITY_TYPES)]
        if plan.wires:
            self._steps.append(self._wire)
        if plan.copied:
            self._steps.append(self._copy_values)
        self._steps += [_callback_step(each, prepare(each)) for each in plan.callbacks]
        self._collectors = [(each.part.number, prepare(each)) for each in plan.collectors]

    def build(self, settings: Mapping[str, Any], inputs: Mapping[str, Any]) -> World:
        """`settings` are attributes of the model; `inputs` are values by flattened name."""
        world: World = list(map(object.__new__, self._classes))
        for name, value in settings.items():
            assign(world[0], name, value)
        for number, name, value in self._plan.constants:
            assign(world[number], name, value)
        for number, name, target in self._plan.links:
            if isinstance(target, list):
                assign(world[number], name, [world[each] for each in target])
            else:
                assign(world[number], name, None if target is None else world[target])
        for name, value in inputs.items():
            field = self._plan.fields[name]
            for index, part in enumerate(field.owners):
                own = value[index] if field.in_collection else value
                assign(world[part.number], field.name, own if is_immutable(own) else deepcopy(own))
        for step in self._steps:
            step(world)
        return world

    def collect(self, world: World) -> None:
        for number, function in self._collectors:
            _bound(function, world, number)()

    def _wire(self, world: World) -> None:
        for number, name, owner, source in self._plan.wires:
            assign(world[number], name, getattr(world[owner], source))

    def _copy_values(self, world: World) -> None:
        # Whatever refers to a template, or to its entity, comes to refer to this trial's.
        memo: dict[int, Any] = {}
        for part, instance in zip(self._plan.parts, world, strict=True):
            memo[id(part.template)] = instance
            for name, value in vars(part.template).items():
                if type(value) is Wire and part.kind(name) in ENTITY_TYPES:
                    memo[id(value)] = getattr(instance, name)
        for number, name, value, from_class in self._plan.copied:
            # Instances that were given one list go on sharing it; a class's default is not shared.
            scope: Any = ChainMap({}, memo) if from_class else memo
            assign(world[number], name, deepcopy(value, scope))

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
                    raise AttributeError(
                        f"{part.describe(name)} was assigned, but is not a declared field or "
                        f"attribute (declare one as in `{name}: list = []`)"
                        f"{suggestion(name, sorted(known - {'', *WINDOW_NAMES}))}"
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


def _size(size: Size, world: World) -> Any:
    return getattr(world[size.part], size.name) if type(size) is Lookup else size


def _read(arrangement: Arrangement, world: World, value: Any) -> Any:
    is_name = isinstance(value, str) and value in arrangement.lookups
    return _size(arrangement.lookups[value], world) if is_name else value


def _bound(function: Function, world: World, number: int) -> Function:
    method = MethodType(function, world[number])
    return MethodType(method, world[0]) if number else method


def _entity_step(field: Field) -> Step:
    make, flat = ENTITY_TYPES[field.kind], field.flat
    has_history = field.kind not in (Kind.DATASET, Kind.CONDITION)
    places = [(part.number, size) for part, size in zip(field.owners, field.sizes, strict=True)]

    def entity(index: int | None, size: Size, world: World) -> Any:
        name = flat if index is None else f"{flat}_{index}"
        if size is None:
            made = make(name=name)
        elif type(size) is Arrangement:
            made = setups.make(size.setup, make, name, partial(_read, size, world), world[0])
        else:
            made = make(_size(size, world), name=name)
        if has_history:
            made.history().key = flat, index
        elif make is Dataset:
            made.key = flat, index
        return made

    def add_entities(world: World) -> None:
        for index, (number, size) in enumerate(places):
            made = entity(index if field.in_collection else None, size, world)
            assign(world[number], field.name, made)

    def add_queues(world: World) -> None:
        end = 0
        for number, size in places:
            start, end = end, end + whole_number(_size(size, world), f"the count of {flat}", 0)
            assign(
                world[number], field.name, tuple(entity(i, None, world) for i in range(start, end))
            )

    return add_queues if field.kind is Kind.PQUEUES else add_entities


def _callback_step(callback: Callback, function: Function) -> Step:
    binding, number, label = callback.binding, callback.part.number, callback.label
    details = label, int(binding.role.priority), binding.struct, binding.takes_struct

    def started(body: Function, world: World) -> Any:
        copies = callback.copies
        if type(copies) is not int:
            copies = whole_number(_size(copies, world), f"the copies of {label}", 0)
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
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            yield from _stores_in(step.argval, name)
        elif step.opname == "STORE_ATTR" and step.argval == name and step.positions:
            yield cite(code.co_filename, step.positions.lineno or code.co_firstlineno)
