"""Builds one trial's objects from a plan."""

import dis
import inspect
from collections import ChainMap
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import cached_property, partial
from types import CodeType, MethodType
from typing import Any

from cimba._arguments import whole_number
from cimba._core import Trial
from cimba._errors import suggestion
from cimba._events import Event
from cimba._mistakes import cite
from cimba._model.callbacks import Job
from cimba._model.fields import ENTITY_TYPES, Kind
from cimba._model.plan import Callback, Field, Lookup, Plan, Size
from cimba._model.templates import Wire
from cimba._processes import Spawnable, spawn
from cimba._stats import Dataset

assign = object.__setattr__  # a frozen dataclass may be a component too

BodyMaker = Callable[[Callable[..., Any]], Callable[..., Any]]


class World:
    """One trial's instances of the user's classes, in the order of `plan.parts`."""

    def __init__(self, plan: Plan, trial: Trial):
        self._plan = plan
        self._trial = trial
        self.objects: list[Any] = [object.__new__(part.cls) for part in plan.parts]
        objects = self.objects
        for number, name, value in plan.constants:
            assign(objects[number], name, value)
        for number, name, target in plan.links:
            if isinstance(target, list):
                assign(objects[number], name, [objects[each] for each in target])
            else:
                assign(objects[number], name, None if target is None else objects[target])

    def write(self, field: Field, values: Any) -> None:
        for part, value in zip(field.owners, values, strict=True):
            assign(self.objects[part.number], field.name, value)

    def read(self, field: Field) -> list[Any]:
        return [getattr(self.objects[part.number], field.name) for part in field.owners]

    def populate(self, entities: list[Field], as_generator: BodyMaker) -> None:
        """Add what depends on the parameters: entities, copies of mutable values, callbacks."""
        for field in entities:
            self.write(field, self._entities(field))
        for number, name, owner, source in self._plan.wires:
            assign(self.objects[number], name, getattr(self.objects[owner], source))
        if self._plan.copied:
            self._copy_values()
        for callback in self._plan.callbacks:
            self._bind(callback, as_generator)

    def collect(self) -> None:
        for collector in self._plan.collectors:
            self._bound(collector, collector.binding.function)()

    def _size(self, size: Size) -> Any:
        return getattr(self.objects[size.part], size.name) if isinstance(size, Lookup) else size

    def _entities(self, field: Field) -> Iterator[Any]:
        index = 0
        for size in map(self._size, field.sizes):
            if field.kind is Kind.PQUEUES:
                count = whole_number(size, f"the count of {field.flat}", 0)
                yield tuple(self._entity(field, each, None) for each in range(index, index + count))
                index += count
            else:
                yield self._entity(field, index if field.in_collection else None, size)
                index += 1

    def _entity(self, field: Field, index: int | None, capacity: Any) -> Any:
        name = field.flat if index is None else f"{field.flat}_{index}"
        if field.kind is Kind.DATASET:
            entity = recorder = Dataset._measuring(self._trial, name)
        else:
            make = ENTITY_TYPES[field.kind]
            entity = make(name=name) if capacity is None else make(capacity, name=name)
            if field.kind is Kind.CONDITION:
                return entity
            recorder = entity.history()  # type: ignore[attr-defined]
        recorder.key = field.flat, index
        return entity

    def _copy_values(self) -> None:
        # Whatever refers to a template, or to its entity, comes to refer to this trial's.
        memo: dict[int, Any] = {}
        for part, instance in zip(self._plan.parts, self.objects, strict=True):
            memo[id(part.template)] = instance
            for name, value in vars(part.template).items():
                if type(value) is Wire and part.kind(name) in ENTITY_TYPES:
                    memo[id(value)] = getattr(instance, name)
        for number, name, value, from_class in self._plan.copied:
            # Instances that were given one list go on sharing it; a class's default is not shared.
            scope: Any = ChainMap({id(memo): []}, memo) if from_class else memo
            assign(self.objects[number], name, deepcopy(value, scope))

    def _bound(self, callback: Callback, function: Callable[..., Any]) -> Callable[..., Any]:
        method = MethodType(function, self.objects[callback.part.number])
        return MethodType(method, self.objects[0]) if callback.part.number else method

    def _bind(self, callback: Callback, as_generator: BodyMaker) -> None:
        binding = callback.binding
        value: Any
        if binding.role.job is Job.PROCESS:
            body = self._bound(callback, as_generator(binding.function))
            details = callback.label, int(binding.role.priority), binding.struct, binding.takes_struct
            if binding.spawnable:
                value = Spawnable(body, *details)
            else:
                copies = whole_number(self._size(callback.copies), f"copies of {callback.label}", 0)
                value = tuple(
                    spawn(Spawnable(partial(body, index) if binding.takes_number else body, *details))
                    for index in range(copies)
                )
        else:
            value = self._bound(callback, binding.function)
            if binding.role.job is Job.EVENT:
                value = Event(value, callback.label, binding.takes_number)
        if binding.field is not None:
            assign(self.objects[callback.part.number], binding.field, value)

    def check_attributes(self) -> None:
        """Refuse an attribute that the model assigned but never declared.

        It is checked after the run, because a `__setattr__` would slow every assignment.
        """
        for part, instance, known in zip(
            self._plan.parts, self.objects, self._plan.attributes, strict=True
        ):
            if vars(instance).keys() <= known:
                continue
            for name in vars(instance):
                if name not in known and not isinstance(getattr(part.cls, name, 0), cached_property):
                    raise AttributeError(
                        f"{part.describe(name)} was assigned, but is not a declared field or "
                        f"attribute{suggestion(name, sorted(known - {''}))}{self._assignments(name)}"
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


def _stores_in(code: CodeType, name: str) -> Iterator[str]:
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            yield from _stores_in(step.argval, name)
        elif step.opname == "STORE_ATTR" and step.argval == name and step.positions:
            yield cite(code.co_filename, step.positions.lineno or code.co_firstlineno)
