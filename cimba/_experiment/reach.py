"""Finds the globals and closed-over values that the user's functions can reach."""

import dis
import os
import sys
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice
from random import SystemRandom
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from cimba._experiment.copies import ATOMS
from cimba._experiment.generators import GENERATOR_TYPES, GLOBAL_GENERATORS

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_FUNCTION_WITHIN: dict[type, str] = {
    property: "fget",
    staticmethod: "__func__",
    classmethod: "__func__",
}
# Large data is searched only so far: items of one container, and objects in all.
_MOST_ITEMS, _MOST_OPENED = 1000, 20_000


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_codes(constant)


def closed_over(function: FunctionType) -> dict[str, Any]:
    """The values of its free variables, but for those that are not assigned yet."""
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            values[name] = cell.cell_contents
    return values


def users_bases(cls: type) -> list[type]:
    return [base for base in cls.__mro__[:-1] if not str(base.__module__).startswith("cimba.")]


def is_model_module(namespace: dict[str, Any], packages: frozenset[str]) -> bool:
    """Whether a module may hold model code: it is the user's, in `packages`, or imports cimba."""
    package = str(namespace.get("__name__")).partition(".")[0]
    if package == "cimba" or package in packages:
        return package != "cimba"
    filename = str(namespace.get("__file__"))
    if package in sys.stdlib_module_names and not os.path.isabs(filename):
        return False
    is_library = filename.startswith(_STANDARD_LIBRARY) or "-packages" + os.sep in filename
    return not is_library or not namespace.keys().isdisjoint(("sim", "cimba", "hold"))


@lru_cache(maxsize=256)
def _names_in(code: CodeType) -> list[str]:
    return list(dict.fromkeys(name for each in nested_codes(code) for name in each.co_names))


@lru_cache(maxsize=256)
def _globals_in(code: CodeType) -> list[str]:
    """Its names include its attributes', and `self.rng` is no use of a global `rng`."""
    steps = (step for each in nested_codes(code) for step in dis.get_instructions(each))
    return [step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]


class Reach:
    """Starts at `values`, and follows the helpers, methods and objects that their code names.

    `uses` lists each function with the name and value of something outside it. `generators` has
    the random generators among those, by names that are the same in any process.
    """

    def __init__(self, values: Iterable[Any], classes: Collection[type] = ()):
        self.uses: list[tuple[FunctionType, str, Any]] = []
        self.generators: dict[str, Any] = {}
        self._names = {"__call__"}
        self._seen: dict[tuple[int, bool], Any] = {}
        self._unnamed: dict[str, list[tuple[str, Any]]] = defaultdict(list)
        self._opened: Counter[bool] = Counter()  # within `values`, and outside them
        # Each comes with its path, which is empty within `values`: trials have copies of those.
        self._pending = deque(("", value) for value in values if type(value) not in ATOMS)
        homes = classes or [each for _, each in self._pending if type(each) is FunctionType][:1]
        self._packages = frozenset(str(each.__module__).partition(".")[0] for each in homes)
        for cls in classes:
            for base in users_bases(cls):  # a trial's instances are made without `__init__`
                self._is_new(vars(base).get("__init__"))
                self._add_attributes(base)
        while self._pending:
            self._visit(*self._pending.popleft())

    def _is_new(self, value: Any, is_shared: bool = True) -> bool:
        known = len(self._seen)
        self._seen[id(value), is_shared] = value
        return len(self._seen) > known

    def _visit(self, path: str, value: Any) -> None:
        kind = type(value)
        if issubclass(kind, type | ModuleType):
            self._add_scope(value)
        elif not self._is_new(value, bool(path) or kind is FunctionType):
            return
        elif kind is FunctionType:
            self._follow(value)
        elif issubclass(kind, GENERATOR_TYPES):
            if path and value not in GLOBAL_GENERATORS and kind is not SystemRandom:
                while path in self.generators:
                    path += "'"
                self.generators[path] = value
        elif self._opened[bool(path)] < _MOST_OPENED:
            self._opened[bool(path)] += 1
            for key, item in list(islice(self._contents(value), _MOST_ITEMS)):
                if type(item) not in ATOMS:
                    self._pending.append((path and f"{path}.{key}", item))

    def _contents(self, value: Any) -> Iterable[tuple[Any, Any]]:
        kind = type(value)
        if any(str(base.__module__).startswith("cimba.") for base in kind.__mro__):
            return ()
        if kind is MethodType or kind is BuiltinFunctionType:
            return enumerate((value.__self__, getattr(value, "__func__", None)))
        if kind is partial:
            return enumerate((value.func, value.args, value.keywords))
        self._add_scope(kind)
        if issubclass(kind, list | tuple | deque | dict):
            return enumerate(dict.values(value) if issubclass(kind, dict) else value)
        with suppress(Exception):  # a proxy may raise anything
            state: Any = object.__getstate__(value)
            own, slots = state if type(state) is tuple else (state, None)
            return {**(own or {}), **(slots or {})}.items()
        return ()

    def _follow(self, function: FunctionType) -> None:
        code, namespace = function.__code__, function.__globals__
        if not (is_model_module(namespace, self._packages) or hasattr(function, "__wrapped__")):
            return
        outer = {name: namespace[name] for name in _globals_in(code) if name in namespace}
        for name, value in (outer | closed_over(function)).items():
            self.uses.append((function, name, value))
            self._pending.append((name, value))
        self._pending.append((code.co_name, (function.__defaults__, function.__kwdefaults__)))
        self._names.update(_names_in(code))
        for name in _names_in(code):
            self._pending += self._unnamed.pop(name, ())

    def _add_scope(self, scope: Any) -> None:
        """A class or a module, if it is the user's."""
        if isinstance(scope, ModuleType):
            if (id(scope), True) not in self._seen and is_model_module(vars(scope), self._packages):
                self._add_attributes(scope)
            return
        for base in users_bases(scope):
            if (id(base), True) not in self._seen:
                module = sys.modules.get(base.__module__)
                if module is None or is_model_module(vars(module), self._packages):
                    self._add_attributes(base)
                    self._pending.append(("", vars(base).get("__init__")))
                self._is_new(base)

    def _add_attributes(self, scope: Any) -> None:
        """Each is followed once some code has named it."""
        for name, held in list(vars(scope).items()) if self._is_new(scope) else ():
            within = _FUNCTION_WITHIN.get(type(held))
            value = getattr(held, within) if within else held
            if type(value) not in ATOMS:
                place = self._pending if name in self._names else self._unnamed[name]
                place.append((name, value))
