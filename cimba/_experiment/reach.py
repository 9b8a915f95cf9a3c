"""Finds the globals and closed-over values that the user's functions can reach."""

import dis
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType
from typing import Any

from cimba._experiment.generators import GENERATOR_TYPES, GLOBAL_GENERATORS

# Code with these names may well be seeding its generator for each trial.
_SEEDING = frozenset(("seed", "default_rng", "Generator", "Random", "RandomState"))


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


@lru_cache(maxsize=256)
def _names_in(code: CodeType) -> list[str]:
    return list(dict.fromkeys(name for each in nested_codes(code) for name in each.co_names))


@lru_cache(maxsize=256)
def _globals_in(code: CodeType) -> list[str]:
    """Its names include its attributes', and `self.rng` is no use of a global `rng`."""
    steps = (step for each in nested_codes(code) for step in dis.get_instructions(each))
    return [step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]


class Reach:
    """Starts at the functions among `values`, and follows the helpers and methods that they name.

    `uses` lists each function with the name and value of something outside it.
    """

    def __init__(self, values: Iterable[Any], classes: Iterable[type] = ()):
        self.uses: list[tuple[FunctionType, str, Any]] = []
        self._names = {"__call__"}
        self._seen: set[int] = set()
        self._unnamed: dict[str, list[FunctionType]] = defaultdict(list)
        self._pending: list[Any] = list(values)
        for cls in classes:
            # A trial's instances are made without `__init__`.
            self._seen.update(id(vars(base).get("__init__")) for base in users_bases(cls))
            self._add_methods(cls)
        for value in self._pending:
            if id(value) not in self._seen:
                self._seen.add(id(value))
                if type(value) is FunctionType:
                    self._follow(value)
                elif type(value) is tuple:
                    self._pending += value
                elif type(value) is partial:
                    self._pending.append(value.func)

    def _follow(self, function: FunctionType) -> None:
        names, namespace = _names_in(function.__code__), function.__globals__
        outer = {
            name: namespace[name] for name in _globals_in(function.__code__) if name in namespace
        }
        for name, value in (outer | closed_over(function)).items():
            self.uses.append((function, name, value))
            if type(value) is FunctionType:
                if value.__globals__ is namespace or hasattr(function, "__wrapped__"):
                    self._pending.append(value)
            elif issubclass(type(value), type) and value.__module__ == function.__module__:
                self._add_methods(value)
                self._pending.append(vars(value).get("__init__"))
        self._names.update(names)
        for name in names:
            self._pending += self._unnamed.pop(name, ())

    def _add_methods(self, cls: type) -> None:
        for base in users_bases(cls):
            if id(base) not in self._seen:
                self._seen.add(id(base))
                for name, value in vars(base).items():
                    method = value.fget if type(value) is property else value
                    if type(method) is FunctionType:
                        is_named = name in self._names
                        (self._pending if is_named else self._unnamed[name]).append(method)

    def unseeded_generators(self) -> list[str]:
        """The names of the random generators that no trial's seed reaches."""
        if not _SEEDING.isdisjoint(self._names):
            return []
        return sorted({name for _, name, value in self.uses if _is_own_generator(value)})


def _is_own_generator(value: Any) -> bool:
    owner = value.__self__ if type(value) in (MethodType, BuiltinFunctionType) else value
    return issubclass(type(owner), GENERATOR_TYPES) and owner not in GLOBAL_GENERATORS
