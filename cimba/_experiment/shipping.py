"""Sends the outside state with a job, to a process that was not forked from the caller."""

import importlib
import sys
from collections.abc import Iterator
from enum import Enum, EnumType
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from cimba._experiment.caches import CACHED_FUNCTION, cache_entries
from cimba._experiment.digests import digest, function_digest
from cimba._experiment.objects import ABSENT, closed_over, global_value, is_importable
from cimba._experiment.pickling import dumps, loads
from cimba._experiment.survey import Survey, Variable


class _Parcel(NamedTuple):
    cargo: Any
    # Variables that the receiver has its own of, because it imports their holders. A module is
    # given by its name. What does not pickle is `expected`, with its digest for a value.
    settings: list[Variable]
    expected: list[Variable]
    codes: list[tuple[FunctionType, str]]


def packed(cargo: Any, survey: Survey) -> bytes:
    imported = [each for each in (*survey.functions, *survey.classes) if is_importable(each)]
    modules = {each.__module__ for each in imported} | {each.__name__ for each in survey.modules}
    modules = {name for name in modules if name != "__main__" and name in sys.modules}
    settings = list(_settings(survey, modules))
    functions = (each for each in imported if type(each) is FunctionType)
    # Only pytest's own process rewrites a test's assertions.
    codes = [(f, function_digest(f)) for f in functions if "@pytest_ar" not in f.__globals__]
    try:
        return dumps(_Parcel(cargo, settings, [], codes), modules)
    except Exception:
        sent, expected = [], []
        for each in settings:
            if _pickles(each.value):
                sent.append(each)
            else:
                expected.append(each._replace(value=digest(each.value)))
    return dumps(_Parcel(cargo, sent, expected, codes), modules)


def _settings(survey: Survey, modules: set[str]) -> Iterator[Variable]:
    for cls in survey.classes:
        members: Any = cls if isinstance(cls, EnumType) and is_importable(cls) else ()
        for member in members:
            own = (name for name in vars(member) if not name.startswith("_"))
            yield from (Variable(member, n, f"{member}.{n}", vars(member)[n]) for n in own)
    for each in survey.variables:
        holder, name, _, value = each
        if type(holder) is dict:
            module = holder.get("__name__")
            if module in modules and holder is vars(sys.modules[module]):
                yield each._replace(holder=module)
        elif type(holder) is CACHED_FUNCTION or (
            is_importable(holder) and (type(holder) is FunctionType or _is_set(holder, name, value))
        ):
            yield each


def _is_set(cls: type, name: str, value: Any) -> bool:
    """Whether a class's attribute is one that a script may have assigned."""
    if isinstance(cls, EnumType) or (name.startswith("__") and type(value) is not FunctionType):
        return False
    if isinstance(value, staticmethod | classmethod | property):
        function = getattr(value, "fget", None) or getattr(value, "__func__", None)
        return getattr(function, "__qualname__", None) != f"{cls.__qualname__}.{name}"
    return not hasattr(type(value), "__set__")


def _pickles(value: Any) -> bool:
    try:
        dumps(value)
    except Exception:
        return False
    return True


def unpacked(data: bytes) -> Any:
    """Make the sender's settings, and return the cargo."""
    cargo, settings, expected, codes = loads(data, overwrites=True)
    for function, senders in codes:
        if function_digest(function) != senders:
            raise ValueError(f"its {function.__qualname__}() is not the code that the caller has")
    for holder, name, _, value in settings:
        _assign(_found(holder), name, value)
    for holder, name, label, senders in expected:
        if digest(_value(_found(holder), name)) != senders:
            raise ValueError(f"the caller has changed {label}, which cannot be pickled")
    return cargo


def _found(holder: Any) -> Any:
    return importlib.import_module(holder) if type(holder) is str else holder


def _value(holder: Any, name: str) -> Any:
    if type(holder) is CACHED_FUNCTION:
        return cache_entries(holder)
    if type(holder) is FunctionType:
        return closed_over(holder).get(name, getattr(holder, name.lstrip("."), ABSENT))
    return global_value(vars(holder), name)


def _assign(holder: Any, name: str, value: Any) -> None:
    if type(holder) is CACHED_FUNCTION:
        holder.cache_clear()
        cache_entries(holder).update(value)
    elif isinstance(holder, ModuleType | Enum):
        vars(holder)[name] = value
    elif isinstance(holder, type):
        type.__setattr__(holder, name, value)
    elif name in holder.__code__.co_freevars:
        holder.__closure__[holder.__code__.co_freevars.index(name)].cell_contents = value
    else:
        setattr(holder, name.lstrip("."), value)
