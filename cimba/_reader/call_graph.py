"""Tells, before they run, which functions a call may reach, and whether it may wait.

A call that is wrongly thought plain is caught as a forgotten `yield`, so doubt costs only speed.
"""

import ast
import enum
import inspect
import re
from collections import defaultdict, deque
from collections.abc import Sequence
from functools import cached_property
from types import BuiltinFunctionType, CodeType, FunctionType, MethodDescriptorType
from typing import Any, NamedTuple

import numpy as np

from cimba._engine import _any_store, _events, _joint, _processes
from cimba._engine._rosters import Unit
from cimba._engine._stats import History, Waits
from cimba._engine._timetables import RateProfile
from cimba._entities import WaitingLine
from cimba._experiment.by_identity import ByIdentity
from cimba._experiment.objects import is_model_module, operands
from cimba._model.callbacks import Purpose, role_of
from cimba._model.fields import ENTITY_TYPES
from cimba._reader.code import ModelCode
from cimba._reader.names import UNKNOWN, Names, own_nodes
from cimba._reader.source import definition_of, mangled
from cimba.random import AliasSampler, Stream

WAITING_METHODS = {
    *("acquire", "preempt", "work", "until_up"),
    *("put", "get", "take", "take_batch", "wait_for", "wait_event"),
}
_ENGINE_TYPES = (
    *ENTITY_TYPES.values(),
    *(History, _events.Event, _events.EventHandle, AliasSampler, Stream),
    *(WaitingLine, Waits, RateProfile, Unit),
)
_CONTAINER_TYPES = (list, dict, set, str, deque, np.ndarray, np.random.Generator)
ALWAYS_WAITING = (_processes.hold, _processes.suspend, _processes.decide)
_FUNCTION_VERBS = (
    *(_processes.wait_process, _events.wait_event),
    *(_joint.acquire_all, _joint.acquire_any, _any_store.take_any),
)
_METHOD_KINDS = (staticmethod, classmethod)
_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
ENGINE_METHODS = {name for cls in _ENGINE_TYPES for name in dir(cls)}
_CONTAINER_METHODS = {name for cls in _CONTAINER_TYPES for name in dir(cls)}
_NATIVE_METHODS = ENGINE_METHODS | _CONTAINER_METHODS


class WhereItWaits(enum.Enum):
    """Where a call may wait."""

    NEVER = enum.auto()
    ALWAYS = enum.auto()  # as `hold` does
    IN_VERB = enum.auto()  # but it is no helper of the user's
    ANYWHERE = enum.auto()
    IN_ANOTHER_PROCESS = enum.auto()  # it is spawn() of what a call makes


class Reach(NamedTuple):
    """What a call may run."""

    waiting: WhereItWaits  # if none of the helpers waits
    helpers: Sequence[FunctionType] = ()
    is_open: bool = False  # it may also be any function that is passed about as a value


class Identity(NamedTuple):
    """What functions that translate alike share."""

    code: CodeType
    filename: str  # since equal code may come from two files
    is_marked_plain: bool  # since a decorator's wrapper may serve several roles


def identity(function: FunctionType) -> Identity:
    return Identity(function.__code__, function.__code__.co_filename, _is_marked_plain(function))


def _is_marked_plain(function: FunctionType) -> bool:
    role = role_of(function)
    return role is not None and role.job is Purpose.FUNCTION


class CallGraph:
    def __init__(self, code: ModelCode):
        self._attributes = code.names
        self._part_classes: list[Any] = list(code.attributes)
        self._classes, self._packages = code.classes, code.packages
        self._calls: dict[Identity, list[Reach]] = {}
        self._may_wait: dict[Identity, bool] = {}
        self._acts_as_process: dict[Identity, bool] = {}
        self._rebound: ByIdentity[set[str]] = ByIdentity()  # by a module's globals

    def is_model_code(self, function: FunctionType) -> bool:
        return is_model_module(function.__globals__, self._packages)

    def definition(self, function: FunctionType) -> ast.FunctionDef | None:
        """The syntax tree of a plain function of the model's, if it can be trusted."""
        code = function.__code__
        if code.co_flags & _RESUMABLE or code.co_name == "<lambda>" or _is_marked_plain(function):
            return None
        return definition_of(function) if self.is_model_code(function) else None

    def names(self, function: FunctionType, definition: ast.FunctionDef) -> Names:
        """They say nothing of the globals that some function of its module assigns."""
        namespace = function.__globals__
        if namespace not in self._rebound:
            members = [*namespace.values()]
            classes = [*self._part_classes, *(m for m in members if issubclass(type(m), type))]
            members += [value for cls in classes for value in vars(cls).values()]
            functions = (each.__func__ if type(each) in _METHOD_KINDS else each for each in members)
            self._rebound[namespace] = {
                name
                for each in functions
                if type(each) is FunctionType and each.__globals__ is namespace
                for name in operands(each.__code__, "STORE_GLOBAL")
            }
        own = operands(function.__code__, "STORE_GLOBAL")
        return Names(function, definition, [*own, *self._rebound[namespace]])

    def may_be_reassigned(self, name: str) -> bool:
        """Whether an attribute that is called may be something other than a class's method."""
        if name in self._attributes or not (name in self._methods or name in _NATIVE_METHODS):
            return True
        codes = (f.__code__ for functions in self._methods.values() for f in functions)
        return any(name in c.co_names and name in operands(c, "STORE_ATTR") for c in codes)

    def is_attribute(self, name: str) -> bool:
        """Whether a part of the model may have an attribute of its own by that name."""
        return name in self._attributes

    def waiting_in(self, call: ast.Call, names: Names) -> WhereItWaits:
        reach = self.reach(call, names)
        return WhereItWaits.ANYWHERE if any(map(self.may_wait, reach.helpers)) else reach.waiting

    def functions_behind(self, name: str) -> list[FunctionType]:
        """The methods that an attribute of that name may be, or the functions that it may run."""
        found = [x for n, x in self._class_attributes if n == name]
        run = [each for x in found if type(x) is property for each in (x.fget, x.fset)]
        run += [x.func for x in found if type(x) is cached_property]
        return [*self._methods.get(name, ()), *(x for x in run if type(x) is FunctionType)]

    def methods_named(self, pattern: re.Pattern[str]) -> list[FunctionType]:
        return [x for name in filter(pattern.fullmatch, self._methods) for x in self._methods[name]]

    def helpers_of_parts(self) -> list[FunctionType]:
        """The ordinary methods of the model's and its components' classes."""
        names = (name for name in self._methods if not name.startswith("__"))
        return [found[1] for found in map(self.part_method, names) if found]

    def may_wait(self, function: FunctionType) -> bool:
        """Whether it, or a helper at any depth, has a call that is not plain."""
        key = identity(function)
        if key not in self._may_wait:
            seen, pending, found = {key}, [function], False
            while pending and not found:
                for reach in self._calls_in(pending.pop()):
                    found |= reach.waiting is not WhereItWaits.NEVER
                    pending += [each for each in reach.helpers if identity(each) not in seen]
                    seen.update(map(identity, reach.helpers))
            self._may_wait[key] = found
        return self._may_wait[key]

    def part_method(self, name: str) -> tuple[type, FunctionType] | None:
        """A class of the model's with that method. No trial may hide it with an attribute."""
        for cls in [] if name in self._attributes else self._part_classes:
            method = inspect.getattr_static(cls, name, None)
            is_ordinary = inspect.getattr_static(cls, "__getattribute__") is object.__getattribute__
            if type(method) is FunctionType and is_ordinary and not role_of(method):
                return cls, method
        return None

    def is_method_name(self, name: str) -> bool:
        """Whether an attribute of that name is most likely a method of the user's that waits."""
        return name not in self._attributes and any(map(self.may_wait, self._methods.get(name, [])))

    def has_hold(self, function: FunctionType) -> bool:
        """Whether the function itself has a call that always waits."""
        return any(each.waiting is WhereItWaits.ALWAYS for each in self._calls_in(function))

    def acts_as_process(self, function: FunctionType) -> bool:
        """Whether it surely calls a verb, at any depth, and does not make a generator to return."""
        key = identity(function)
        if key not in self._acts_as_process:
            self._acts_as_process[key] = False  # for a function that calls itself
            if definition := self.definition(function):
                self._acts_as_process[key] = self._uses_verbs(function, definition)
        return self._acts_as_process[key]

    def _uses_verbs(self, function: FunctionType, definition: ast.FunctionDef) -> bool:
        names = self.names(function, definition)
        nodes = list(own_nodes(ast.Module(definition.body, [])))
        results = [
            node.value
            for node in nodes
            if isinstance(node, ast.Return) and not isinstance(node.value, ast.Constant | None)
        ]

        def is_verb(node: ast.AST | None) -> bool:
            if not isinstance(node, ast.Call):
                return False
            reach = self.reach(node, names)
            if reach.waiting is WhereItWaits.ALWAYS or self._is_on_entity(node):
                return True
            if reach.helpers:
                return all(map(self.acts_as_process, reach.helpers))
            may_be_a_look_up = getattr(node.func, "attr", "") in _CONTAINER_METHODS
            return reach.waiting is WhereItWaits.IN_VERB and (
                node in results or not may_be_a_look_up
            )

        if results and all(map(is_verb, results)):
            return True
        helpers = (each for reach in self._calls_in(function) for each in reach.helpers)
        may_make_one = any(each.__code__.co_flags & _RESUMABLE for each in helpers) or any(
            isinstance(each, ast.Call) and self.reach(each, names).is_open for each in results
        )
        return not may_make_one and any(map(is_verb, nodes))

    def _is_on_entity(self, call: ast.Call) -> bool:
        """As `self.crew.work(1)` is, where `crew` is a field that declares an entity."""
        match call.func:
            case ast.Attribute(ast.Attribute(attr=field), verb) if verb in WAITING_METHODS:
                return any(x._cimba_kinds.get(field) in ENTITY_TYPES for x in self._part_classes)
        return False

    def _calls_in(self, function: FunctionType) -> list[Reach]:
        key = identity(function)
        if key not in self._calls:
            calls = []
            if definition := self.definition(function):
                names = self.names(function, definition)
                nodes = own_nodes(ast.Module(definition.body, []))
                calls = [self.reach(node, names) for node in nodes if isinstance(node, ast.Call)]
            self._calls[key] = calls
        return self._calls[key]

    def reach(self, call: ast.Call, names: Names) -> Reach:
        target = names.value_of(call.func)
        if any(target is verb for verb in ALWAYS_WAITING):
            return Reach(WhereItWaits.ALWAYS)
        if any(target is verb for verb in _FUNCTION_VERBS):
            return Reach(WhereItWaits.IN_VERB)
        if target is _processes.spawn and call.args and isinstance(call.args[0], ast.Call):
            return Reach(WhereItWaits.IN_ANOTHER_PROCESS)
        if isinstance(target, FunctionType):
            return Reach(WhereItWaits.NEVER, [target])
        if isinstance(target, BuiltinFunctionType | type | np.ufunc):
            return Reach(WhereItWaits.NEVER)
        if isinstance(getattr(call.func, "value", None), ast.Constant):  # as in ", ".join(...)
            return Reach(WhereItWaits.NEVER)
        if target is not UNKNOWN or not isinstance(call.func, ast.Attribute):
            return Reach(WhereItWaits.ANYWHERE, is_open=True)
        name = mangled(call.func.attr, names.function.__code__)
        methods = self._methods.get(name, [])
        if name in self._attributes or not (methods or name in _NATIVE_METHODS):
            return Reach(WhereItWaits.ANYWHERE, methods, is_open=True)
        if name not in WAITING_METHODS:
            return Reach(WhereItWaits.NEVER, methods)
        return Reach(
            WhereItWaits.ANYWHERE if name in self._lookalikes else WhereItWaits.IN_VERB, methods
        )

    @cached_property
    def _methods(self) -> dict[str, list[FunctionType]]:
        """The methods of all the user's classes, by name."""
        methods = defaultdict(list)
        for name, value in self._class_attributes:
            if type(value) is FunctionType:
                methods[name].append(value)
        return methods

    @cached_property
    def _lookalikes(self) -> set[str]:
        """The verbs' names that the user's classes also give to something we cannot read.

        It might hand back a wait, having run on past it, so it must not pass for the verb.
        """
        names = set()
        for name, value in self._class_attributes:
            if type(value) is not FunctionType:
                if name in WAITING_METHODS and type(value) is not MethodDescriptorType:
                    names.add(name)
            elif name in WAITING_METHODS and not value.__code__.co_flags & _RESUMABLE:
                names.update([name] if self.definition(value) is None else [])
            elif not WAITING_METHODS.isdisjoint(value.__code__.co_names):
                names.update(operands(value.__code__, "STORE_ATTR"))
        return names

    @cached_property
    def _class_attributes(self) -> list[tuple[str, Any]]:
        return [
            (name, value.__func__ if type(value) in _METHOD_KINDS else value)
            for cls in self._classes
            for name, value in vars(cls).items()
        ]
