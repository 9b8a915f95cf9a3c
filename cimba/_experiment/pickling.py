"""Pickles functions and classes by value, where they cannot be imported by name."""

import importlib
import io
import marshal
import pickle
import sys
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cached_property, lru_cache
from types import CellType, CodeType, FunctionType
from typing import Any

import cloudpickle

from cimba._experiment.caches import CACHED_FUNCTION
from cimba._experiment.copies import is_immutable, set_state
from cimba._experiment.generators import GLOBAL_GENERATORS, global_generator
from cimba._experiment.objects import (
    ABSENT,
    global_value,
    is_importable,
    is_installed,
    is_plain_class,
    name_in_library,
    slot_values,
)
from cimba._experiment.sources import excerpt, keep_sources

# cloudpickle gives a class that comes back to its own process the copies of its methods, which
# have copies of the globals. Only a worker wants that.
_native_classes: weakref.WeakSet[type] = weakref.WeakSet()
_loading = threading.local()


class _Namespace:
    """Stands for the globals of a module that the receiver imports."""

    def __init__(self, name: str):
        self._name = name

    def __reduce__(self) -> Any:
        return _namespace_of, (self._name,)


def _namespace_of(name: str) -> dict[str, Any]:
    return vars(importlib.import_module(name))


class _Blank:
    def __reduce__(self) -> Any:
        return _blank_cell, ()


def _blank_cell() -> CellType:
    return CellType()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """With `is_flat`, what plain objects hold is left in `unfilled`, to be pickled after them."""

    def __init__(self, file: io.BytesIO, modules: Collection[str], is_flat: bool):
        super().__init__(file)
        self.lines: dict[str, set[int]] = defaultdict(set)  # where its code begins, by file
        self.unfilled: list[tuple[Any, Any]] | None = [] if is_flat else None
        self._namespaces = {name: _Namespace(name) for name in modules}
        self._cells: dict[int, Any] = defaultdict(_Blank)
        self._is_from_library: dict[type, bool] = {}

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind is CodeType:  # cloudpickle would drop its file's name
            self.lines[value.co_filename].add(value.co_firstlineno)
            return marshal.loads, (marshal.dumps(value),)
        for index, generator in enumerate(GLOBAL_GENERATORS):
            if value is generator:  # no trial would seed a copy
                return global_generator, (index,)
        if kind is CACHED_FUNCTION and not is_importable(value):
            return _cached, (value.__wrapped__, value.cache_parameters())
        if kind is cached_property:  # it has a lock before Python 3.12
            return cached_property, (value.func,), {"attrname": value.attrname}
        parts = super().reducer_override(value)
        if parts is NotImplemented:
            return self._reduce_object(value)
        if kind is FunctionType:
            _import_lazy_names(parts[2][1]["__globals__"], value.__globals__)
            return parts[0], self._sharing(value, *parts[1]), *parts[2:]
        if len(parts) == 6:  # a class
            _native_classes.update(() if "_cimba_came" in vars(value) else (value,))
            return *parts[:2], (parts[5], parts[2]), None, None, _fill_class
        return parts

    def _sharing(self, function: FunctionType, code: CodeType, namespace: Any, *rest: Any) -> Any:
        """Copies of functions go on sharing their cells, and their module's globals."""
        module = function.__globals__.get("__name__", "")
        if module in self._namespaces and function.__globals__ is vars(sys.modules[module]):
            namespace = self._namespaces[module]
        cells = function.__closure__ and tuple(self._cells[id(x)] for x in function.__closure__)
        return code, namespace, *rest[:-1], cells

    def _reduce_object(self, value: Any) -> Any:
        kind = type(value)
        if not is_plain_class(kind):
            return NotImplemented
        if kind not in self._is_from_library:
            module = sys.modules.get(kind.__module__)
            self._is_from_library[kind] = is_installed(str(getattr(module, "__file__", "")))
        if self._is_from_library[kind] and (name := name_in_library(value)):
            return _library_object, name
        if self.unfilled is None:
            return NotImplemented
        state = getattr(value, "__dict__", {}), slot_values(value)
        self.unfilled.append((value, state))
        # A set or a dict may ask for its hash before it is filled.
        early = tuple({name: x for name, x in each.items() if is_immutable(x)} for each in state)
        return _new, (kind,), early, None, None, set_state


def _import_lazy_names(named: dict[str, Any], namespace: dict[str, Any]) -> None:
    """The proxy that a `lazy import` leaves cannot be pickled."""
    for name in named.keys() & namespace.keys():
        named[name] = global_value(namespace, name)
        if named[name] is ABSENT:
            del named[name]


def _new(cls: type) -> Any:
    return object.__new__(cls)


def _library_object(module: str, name: str) -> Any:
    return _namespace_of(module)[name]


def _cached(function: FunctionType, options: dict[str, Any]) -> Any:
    return lru_cache(**options)(function)


def _fill_class(cls: type, state: tuple[Callable[[type, Any], None], Any]) -> None:
    if cls not in _native_classes or getattr(_loading, "overwrites", False):
        state[0](cls, state[1])
        type.__setattr__(cls, "_cimba_came", True)


def dumps(value: object, modules: Collection[str] = ()) -> bytes:
    """`modules` are those whose own globals the copies of their functions are to use."""
    try:
        return _dumps(value, modules, is_flat=False)
    except pickle.PicklingError as error:
        if not isinstance(error.__cause__, RecursionError):
            raise
    return _dumps(value, modules, is_flat=True)


def _dumps(value: object, modules: Collection[str], is_flat: bool) -> bytes:
    file = io.BytesIO()
    pickler = _Pickler(file, modules, is_flat)
    pickler.dump(value)
    while unfilled := pickler.unfilled:
        pickler.unfilled = []
        pickler.dump(unfilled)
    pickler.dump({n: excerpt(n, x) for n, x in pickler.lines.items() if not is_installed(n)})
    return file.getvalue()


def loads(data: bytes, overwrites: bool = False) -> Any:
    """With `overwrites`, a class that this process has already takes the pickle's attributes."""
    _loading.overwrites = overwrites
    unpickler = pickle.Unpickler(io.BufferedReader(io.BytesIO(data)))
    value = unpickler.load()
    while type(more := unpickler.load()) is list:
        for instance, state in more:
            set_state(instance, state)
    keep_sources(more)
    return value
