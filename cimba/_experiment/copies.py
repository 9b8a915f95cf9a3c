"""Gives each trial its own copy of whatever it could change."""

import ast
import copyreg
import datetime
import enum
import itertools
import re
import weakref
from collections.abc import Callable, Iterable
from numbers import Number
from pathlib import PurePath
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MethodType,
    MethodWrapperType,
    ModuleType,
)
from typing import Any

import numpy as np

from cimba._engine._samplers import Sampler
from cimba._engine._timetables import Timetable
from cimba._experiment.generators import GENERATOR_TYPES, GLOBAL_GENERATORS, reseed
from cimba._experiment.objects import (
    ABSENT,
    ATOMS,
    are_atoms,
    by_class,
    is_plain_class,
    slot_values,
)
from cimba.random import AliasSampler, Stream

BUILT_IN_METHODS = (BuiltinFunctionType, MethodWrapperType)
_CONTAINERS = (list, dict, set, tuple, np.ndarray)
_IMMUTABLE = (
    *(Number, str, bytes, range, enum.Enum, PurePath, np.generic, np.dtype, re.Pattern),
    *(datetime.date, datetime.time, datetime.timedelta, datetime.tzinfo, type(...), property),
    *(type, FunctionType, CodeType, ModuleType, weakref.ref, AliasSampler, Stream, Timetable),
)
# A SciPy distribution holds a global generator. A copy of that would repeat its draws.
_GLOBALS = {id(each): each for each in GLOBAL_GENERATORS}
_DEEPEST = 40  # levels of recursion, beyond which an object is filled in later


@by_class
def _is_immutable_type(kind: type) -> bool:
    return issubclass(kind, _IMMUTABLE)


def is_immutable(value: Any, depth: int = 0) -> bool:
    """Whether trials can share it."""
    kind: Any = type(value)
    if kind in ATOMS or _is_immutable_type(kind):
        return True
    if issubclass(kind, tuple | frozenset):
        return are_atoms(value) or (
            depth < _DEEPEST and all(is_immutable(each, depth + 1) for each in value)
        )
    if issubclass(kind, Sampler):
        return is_immutable(value._held, depth + 1)
    if issubclass(kind, np.ndarray):
        return not value.flags.writeable and value.dtype != object
    return kind is BuiltinFunctionType and is_immutable(value.__self__)


def _reduce_count(counter: Any) -> Any:
    """Python 3.14 no longer copies or pickles one, and many models number their customers so."""
    return itertools.count, ast.literal_eval(repr(counter).removeprefix("count")[:-1] + ",)")


copyreg.pickle(itertools.count, _reduce_count)


def reduced(value: Any) -> Any:
    """What `pickle` and `copy` take the value apart into."""
    reduce = copyreg.dispatch_table.get(type(value))
    return reduce(value) if reduce else value.__reduce_ex__(4)


def set_state(instance: Any, state: Any) -> None:
    """As `pickle` does."""
    if hasattr(type(instance), "__setstate__"):
        instance.__setstate__(state)
        return
    own, slots = state if type(state) is tuple else (state, None)
    if own:
        vars(instance).update(own)
    for name, value in (slots or {}).items():
        object.__setattr__(instance, name, value)


class Copier(dict[int, Any]):
    """A deep copier, and its memo: each copy, by the id of its original.

    Unlike `deepcopy` it follows chains of any length, is ten times as fast on tables, and binds
    a built-in method to the copy of its object. A `__deepcopy__` may ask `stand_in` for its copy.
    """

    def __init__(self, stand_in: Callable[[Any], Any] | None = None):
        super().__init__(_GLOBALS)
        self.stand_in = stand_in
        self.generators: list[Any] = []  # the random ones among the copies
        self._originals: list[Any] = []  # so that their ids stay their own
        self._unfilled: list[tuple[Any, Any]] = []
        self._shared_methods: list[Any] = []

    def copy(self, value: Any) -> Any:  # type: ignore[override]
        twin = self._copy(value, 0)
        while self._unfilled:
            self._fill(*self._unfilled.pop(), 0)
        return twin

    def check_methods(self) -> None:
        """Refuse a built-in method that was met before its object, and so works on the original."""
        for method in self._shared_methods:
            if id(method.__self__) in self and id(method.__self__) not in _GLOBALS:
                owner = type(method.__self__).__name__
                raise TypeError(
                    f"an object keeps the method {method.__name__} of a {owner}, which all trials "
                    f"would share; keep the {owner} itself"
                )

    def _copy(self, value: Any, depth: int) -> Any:
        kind: Any = type(value)
        if kind in ATOMS:
            return value
        if (twin := self.get(id(value), ABSENT)) is not ABSENT:
            return twin
        if kind is list or kind is set or kind is dict:
            twin = value.copy()
            if are_atoms(value) and (kind is not dict or are_atoms(value.values())):
                return self._keep(value, twin)
        elif is_immutable(value):
            return value
        elif is_plain_class(kind):
            twin = object.__new__(kind)
        else:
            return self._rebuilt(value, depth + 1)
        self._keep(value, twin)  # before its items, which may hold it
        # A set or a dict may soon ask for its hash, which could depend on anything in it.
        if depth > _DEEPEST and kind.__hash__ in (None, object.__hash__):
            self._unfilled.append((value, twin))
        else:
            self._fill(value, twin, depth + 1)
        return twin

    def _keep(self, value: Any, twin: Any) -> Any:
        self._originals.append(value)
        return self.setdefault(id(value), twin)

    def _fill(self, value: Any, twin: Any, depth: int) -> None:
        copy, kind = self._copy, type(value)
        if kind is list:
            twin[:] = [copy(each, depth) for each in value]
        elif kind is set or kind is dict:
            twin.clear()
            if kind is set:
                twin.update([copy(each, depth) for each in value])
            else:
                twin.update([(copy(key, depth), copy(x, depth)) for key, x in value.items()])
        else:
            attributes = getattr(value, "__dict__", {}) | slot_values(value)
            for name, each in attributes.items():  # first, for a hash that a cycle asks for
                _assign(twin, name, each)
            for name, each in attributes.items():
                if type(each) not in ATOMS:
                    _assign(twin, name, copy(each, depth))

    def _rebuilt(self, value: Any, depth: int) -> Any:
        copy, kind = self._copy, type(value)
        if kind is tuple:
            return self._keep(value, tuple([copy(each, depth) for each in value]))
        if kind is MethodType:
            return MethodType(value.__func__, copy(value.__self__, depth))
        if kind in BUILT_IN_METHODS:
            owner = value.__self__
            if id(owner) in self or isinstance(owner, (*GENERATOR_TYPES, itertools.count)):
                return getattr(copy(owner, depth), value.__name__)
            self._shared_methods.append(value)
            return value
        if hasattr(kind, "__deepcopy__"):
            return self._keep(value, kind.__deepcopy__(value, self))
        if isinstance(parts := reduced(value), str):
            return value
        make, arguments, state, items, pairs = parts + (None,) * (5 - len(parts))
        twin = self._keep(value, make(*self.copy(list(arguments))))
        if issubclass(kind, GENERATOR_TYPES):
            self.generators.append(twin)
        if state is not None:
            set_state(twin, self.copy(state))
        for item in items or ():
            twin.append(copy(item, depth))
        for key, item in pairs or ():
            twin[copy(key, depth)] = copy(item, depth)
        return twin


def _assign(instance: Any, name: str, value: Any) -> None:
    # CPython is quicker with an instance whose dictionary nobody has asked for.
    if isinstance(getattr(type(instance), name, None), property):
        vars(instance)[name] = value
    else:
        object.__setattr__(instance, name, value)


def copied(value: Any, stand_in: Callable[[Any], Any] | None = None) -> Any:
    if is_immutable(value):
        return value
    return Copier(stand_in).copy(value)


def own_copies(values: Iterable[Any], seed: int) -> list[Any]:
    """A copy of each value, in which the random generators follow the seed."""
    copiers = [(Copier(), each) for each in values]
    twins = [copier.copy(each) for copier, each in copiers]
    reseed([each for copier, _ in copiers for each in copier.generators], seed)
    return twins


def snapshot(value: Any) -> Any:
    """A copy of plain data, which its owner may go on to edit. Other objects stay themselves."""
    if is_immutable(value):
        return value
    copier = Copier()
    twin = copier.copy(value)
    copier.check_methods()
    is_data = all(type(copier[key]) in _CONTAINERS for key in copier.keys() - _GLOBALS.keys())
    return twin if is_data else value
