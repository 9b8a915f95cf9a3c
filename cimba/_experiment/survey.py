"""Finds the outside state: the variables that the user's code names, and all that they hold."""

import gc
import io
import queue
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import Enum
from functools import cached_property, partial, partialmethod
from itertools import chain
from types import CellType, CodeType, FunctionType, GeneratorType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from cimba._engine._levels import Level
from cimba._engine._stats import Counter, Dataset
from cimba._engine._status import Status
from cimba._engine._tables import Table
from cimba._experiment import watches
from cimba._experiment.caches import CACHED_FUNCTION, cache_entries, cached_generators, cached_items
from cimba._experiment.copies import BUILT_IN_METHODS, is_immutable
from cimba._experiment.generators import GENERATOR_TYPES
from cimba._experiment.mentions import globals_in, imports_in, names_in, users_module
from cimba._experiment.objects import (
    ABSENT,
    ATOMS,
    CODE,
    are_atoms,
    dict_of,
    global_value,
    instances,
    is_model_module,
    is_plain_class,
    name_in_library,
    package_of,
    reachable,
    slots_of,
)
from cimba._experiment.watches import StateWatch

_LOOKS_UP_ANY_NAME = frozenset(("getattr", "vars", "globals", "__dict__", "eval"))
_WRAPPERS = (MethodType, partial, partialmethod, property, cached_property, staticmethod)
_READINGS = {Dataset: "count", Counter: "count", Table: "count", Level: "value", Status: "label"}
_GLIMPSE = 6  # how many levels deep we look into what we cannot watch


class Variable(NamedTuple):
    """`holder` is a namespace, a class, a function with that cell, default or `.attribute`, or
    a function with a cache.
    """

    holder: Any
    name: str
    label: str
    value: Any


class Sealed:
    """An object of cimba's that no trial can change. `_cimba_code()` gives the code in it."""

    __slots__ = ()

    def _cimba_code(self) -> Iterable[Any]:
        return ()


def code_in(values: Iterable[Any]) -> list[Any]:
    """What trials share although each has a copy of the values: code, and built-in methods."""
    ends = (Sealed, CACHED_FUNCTION, *BUILT_IN_METHODS)
    return instances(reachable(values, ends), (*CODE, *ends))


class Survey:
    """Starts from `roots`. `packages` are the user's, even if they are installed."""

    def __init__(self, roots: Iterable[Any], packages: frozenset[str] = frozenset()):
        self.watches: list[StateWatch] = []
        self.variables: list[Variable] = []
        self.functions: list[FunctionType] = []  # the user's, as are the classes and modules
        self.classes: list[type] = []
        self.modules: list[ModuleType] = []
        self.generators: dict[str, list[Any]] = defaultdict(list)  # by label
        self.files: list[str] = []  # labels
        self.caches: list[tuple[str, Any]] = []
        self.names: set[str] = set()  # all that the user's functions mention
        self.seen: dict[int, Any] = {}
        self._packages = packages
        self._named: dict[int, tuple[dict[str, Any], dict[str, None]]] = {}  # by namespace
        self._pending: deque[tuple[str, Any]] = deque()
        self._in_library: set[int] = set()  # the objects within one that is known to pickle
        self.extend("the model", roots)

    def extend(self, label: str, values: Iterable[Any]) -> None:
        self._add(label, values)
        while self._pending:
            while self._pending:
                label, value = self._pending.popleft()
                self._visit(label, value)
            for module in self.modules:  # code that was found later may name more of theirs
                self._name_globals(vars(module), self._attributes_named(vars(module)))
            if "__subclasses__" in self.names:
                self._add(label, list(chain(*map(type.__subclasses__, self.classes))))
        self.watches += [watches.Globals(each, list(names)) for each, names in self._named.values()]
        self._named.clear()

    def _add(self, label: str, values: Iterable[Any]) -> None:
        seen = self.seen
        for value in values:
            if type(value) not in ATOMS and id(value) not in seen:
                seen[id(value)] = value
                self._pending.append((label, value))

    def _note(self, holder: Any, name: str, label: str, value: Any) -> None:
        self.variables.append(Variable(holder, name, label, value))
        self._add(label, (value,))

    def _watch(self, watch: StateWatch) -> None:
        self.watches.append(watch)
        if not are_atoms(watch.saved):
            if id(watch.target) in self._in_library:
                self._in_library.update(map(id, watch.saved))
            self._add(watch.label, watch.saved)

    def _visit(self, label: str, value: Any) -> None:
        kind = type(value)
        if kind is FunctionType:
            self._visit_function(label, value)
        elif issubclass(kind, type):
            self._visit_class(value)
        elif issubclass(kind, ModuleType):
            if is_model_module(vars(value), self._packages):
                self.modules.append(value)
        elif issubclass(kind, GENERATOR_TYPES):
            self.generators[label].append(value)
        elif issubclass(kind, Sealed):
            self._add(label, kind._cimba_code(value))
        elif kind is CACHED_FUNCTION:
            self._visit_cache(value)
        elif issubclass(kind, (*_WRAPPERS, classmethod)):
            self._add(label, gc.get_referents(value))
        elif kind in BUILT_IN_METHODS and type(value.__self__).__module__ != "itertools":
            self._add(label, (value.__self__,))
        else:
            self._visit_data(label, value)

    def _visit_function(self, label: str, function: FunctionType) -> None:
        code, namespace = function.__code__, function.__globals__
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        if not is_model_module(namespace, self._packages):  # it may be a decorator's wrapper
            # A singledispatch has its functions in a registry, and a cache that is its own affair.
            held = [value for name, value in vars(function).items() if name != "_clear_cache"]
            held += gc.get_referents(*function.__closure__ or ())
            held += vars(function).get("registry", {}).values()
            self._add(label, instances(held, (FunctionType, MethodType, partial)))
            return
        self.functions.append(function)
        self.names.update(names_in(code))
        self._name_globals(namespace, globals_in(code))
        if "globals" in code.co_names:
            self._add(label, (sys.modules.get(function.__module__),))
        for name, cell in cells:
            if id(cell) not in self.seen:
                self.seen[id(cell)] = cell
                self.watches.append(watch := watches.ClosureCell(name, cell))
                for value in watch.saved:
                    self._note(function, name, name, value)
        for name in ("__defaults__", "__kwdefaults__"):
            if defaults := getattr(function, name):
                self._note(function, name, f"a default of {code.co_name}()", defaults)
        for name, value in vars(function).items():
            self._note(function, f".{name}", f"{code.co_name}.{name}", value)
        if code.co_qualname.rpartition("<locals>.")[2].isidentifier():  # it is no method
            self.watches.append(watches.Entries(f"an attribute of {code.co_name}", vars(function)))
        for name in imports_in(code):
            self._add(label, users_module(name, namespace.get("__package__")))

    def _name_globals(self, namespace: dict[str, Any], names: Iterable[str]) -> None:
        _, known = self._named.setdefault(id(namespace), (namespace, {}))
        for name in names:
            if name not in known:
                known[name] = None
                if (value := global_value(namespace, name)) is not ABSENT:
                    self._note(namespace, name, name, value)

    def _attributes_named(self, namespace: dict[str, Any]) -> list[str]:
        """Of a module that code names as a whole. They may be ones that a trial will add."""
        named = (
            self.names if self.names.isdisjoint(_LOOKS_UP_ANY_NAME) else {*self.names, *namespace}
        )
        return sorted(name for name in named if not name.startswith("__"))

    def _is_users(self, cls: type) -> bool:
        module = sys.modules.get(cls.__module__)
        is_built_in = cls.__flags__ & 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE
        return not is_built_in and (module is None or is_model_module(vars(module), self._packages))

    def _visit_class(self, cls: type) -> None:
        if vars(cls).get("_cimba_real", cls) is not cls:
            self._add("", (vars(cls)["_cimba_real"],))
        elif self._is_users(cls):
            self.classes.append(cls)
            self.watches.append(watches.ClassAttributes(cls))
            self._add("", cls.__bases__)
            for name, value in sorted(vars(cls).items()):  # as a class that was sent has them
                if not watches.is_bookkeeping(name):
                    self._note(cls, name, f"{cls.__name__}.{name}", value)

    def _visit_cache(self, function: Any) -> None:
        wrapped = function.__wrapped__
        if type(wrapped) is FunctionType and is_model_module(wrapped.__globals__, self._packages):
            label = f"the cache of {wrapped.__name__}()"
            self._add(label, (wrapped,))
            self.caches.append((label, function))
            for name, generator in cached_generators(label, function).items():
                self._add(name, (generator,))
            self._add(label, [value for _, value in cached_items(function)])
            if function.cache_parameters()["maxsize"] is None:
                self._note(function, "cache", label, cache_entries(function))
            else:
                self.watches.append(watches.BoundedCache(label, function))

    def _visit_data(self, label: str, value: Any) -> None:
        kind = type(value)
        self._add(label, (kind,))
        is_users = self._is_users(kind)
        if issubclass(kind, dict):
            self._watch(watches.Entries(label, value))
        elif issubclass(kind, list | set | deque):
            self._watch(watches.Members(label, value))
        elif issubclass(kind, tuple | frozenset):
            self._add(label, () if are_atoms(value) else value)
        elif issubclass(kind, np.ndarray):
            if value.flags.writeable:
                self._watch(watches.ArrayContents(label, value))
        elif kind is CellType:
            self._watch(watches.ClosureCell(label, value))
        elif not is_users and not is_immutable(value):
            self._visit_foreign(label, value)
        if is_users:
            self._watch_attributes(label, value, partial(watches.OwnAttributes, cls=kind))

    def _watch_attributes(self, label: str, value: Any, watch: Callable[..., StateWatch]) -> None:
        if type(value).__dictoffset__:
            own = dict_of(value)
            self.seen[id(own)] = own
            if watch is watches.LibraryAttributes:
                self._in_library.add(id(own))
                self._watch_caches(label, own)
            self._watch(watch(label, own))
        if slots_of(type(value)):
            self._watch(watches.Slots(label, value))

    def _watch_caches(self, label: str, attributes: dict[str, Any]) -> None:
        for name, value in attributes.items():
            if type(value) is dict and "cache" in name and id(value) not in self.seen:
                self.seen[id(value)] = value
                self.watches.append(watches.Entries(label, value))
                self.watches[-1].quiet = True

    def _visit_foreign(self, label: str, value: Any) -> None:
        """An object from a library is data if it pickles. A lock, a queue or a socket is not."""
        kind = type(value)
        if issubclass(kind, io.IOBase) and kind not in (io.StringIO, io.BytesIO):
            return self._visit_file(label, value)
        if issubclass(kind, queue.Queue):
            return self._add(label, (value.queue,))
        if kind is GeneratorType or kind in _READINGS:
            self._watch(watches.Irreversible(label, value, _progress))
            return None
        if package_of(kind.__module__) == "cimba":
            return self._add(label, code_in([value]))
        if id(value) not in self._in_library and name_in_library(value):
            return None
        is_plain, whole = is_plain_class(kind), None
        try:
            if not (is_plain and id(value) in self._in_library):
                whole = watches.Pickled(label, value, self._is_apart)
        except RecursionError:
            pass
        except Exception:
            glimpsed = reachable([value], depth=_GLIMPSE)
            return self._add(label, instances(glimpsed, (*CODE, *GENERATOR_TYPES, io.IOBase)))
        if is_plain:
            self._watch_attributes(label, value, watches.LibraryAttributes)
        elif whole is not None:
            self._watch(whole)
        return None

    def _is_apart(self, value: Any) -> bool:
        kind = type(value)
        return issubclass(kind, (*CODE, *GENERATOR_TYPES, Sealed, Enum)) or self._is_users(kind)

    def _visit_file(self, label: str, file: Any) -> None:
        terminals = (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__)
        layers = reachable(terminals, depth=3)
        with suppress(OSError, ValueError):
            if not file.closed and not any(file is each for each in layers):
                self.files.append(label)
                if file.seekable() and not file.writable():
                    self.watches.append(watches.ReadPosition(label, file))


def _progress(thing: Any) -> list[Any]:
    if type(thing) in _READINGS:
        return [sys.intern(repr(getattr(thing, _READINGS[type(thing)])()))]
    place = "ended" if thing.gi_frame is None else str(thing.gi_frame.f_lasti)
    return [sys.intern(place), *(x for x in gc.get_referents(thing) if type(x) is not CodeType)]
