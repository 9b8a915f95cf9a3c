"""Short texts that are equal for equal values and equal code, in any process."""

import marshal
import sys
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum
from functools import cached_property, lru_cache
from hashlib import blake2b
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from cimba._experiment.caches import CACHED_FUNCTION
from cimba._experiment.copies import reduced
from cimba._experiment.generators import GENERATOR_TYPES
from cimba._experiment.objects import (
    ATOMS,
    are_atoms,
    is_installed,
    is_plain_class,
    name_in_library,
    package_of,
    slot_values,
)
from cimba._experiment.survey import Survey

Fingerprint = dict[str, str]  # a digest for each of the user's functions and variables


def fingerprint(survey: Survey) -> Fingerprint:
    """Comments, docstrings, the order of definitions and generators' states make no difference."""
    digests: dict[str, list[str]] = {}
    for function in survey.functions:
        digests.setdefault(f"{function.__name__}()", []).append(function_digest(function))
    for holder, _, label, value in survey.variables:
        if type(holder) is not CACHED_FUNCTION:
            digests.setdefault(label, []).append(digest(value))
    return {label: " ".join(sorted(set(each))) for label, each in digests.items()}


def differences(one: Fingerprint, other: Fingerprint) -> str:
    """The names that differ, for a message; empty if none does."""
    names = [name for name in one | other if one.get(name) != other.get(name)]
    return ", ".join(names[:5]) + ", ..." * (len(names) > 5)


def digest(value: Any, vague: tuple[type, ...] = (), unique: tuple[type, ...] = ()) -> str:
    """Instances of `vague` all count as equal, and those of `unique` each as itself alone.

    An object may give its `_cimba_essence()`.
    """
    if type(value) in ATOMS and type(value) is not str:
        return repr(value) if type(value) is not int else hex(value)
    if type(value) is FunctionType:
        return function_digest(value)
    if type(value) is ModuleType:
        return value.__name__
    summary = blake2b(digest_size=12)
    seen: dict[int, tuple[int, Any]] = {}
    pending = [value]
    while pending:  # with no recursion, since a chain of objects may be long
        each = pending.pop()
        kind = type(each)
        if kind in ATOMS or kind is bytes:
            summary.update(marshal.dumps(each, 2))
        elif id(each) in seen:
            summary.update(b"@%d" % seen[id(each)][0])
        elif issubclass(kind, unique):
            summary.update(b"#%d" % id(each))
        elif not issubclass(kind, vague):
            # Sharing the others means nothing, since they are values.
            hashing: object = kind.__hash__
            if hashing in (None, object.__hash__) or is_plain_class(kind):
                seen[id(each)] = len(seen), each
            parts = _parts(each)
            summary.update(f"{kind.__name__} {len(parts)}".encode())
            if are_atoms(parts):
                summary.update(marshal.dumps(parts, 2))
            else:
                pending += parts
    return summary.hexdigest()


def _parts(value: Any) -> list[Any]:
    kind = type(value)
    if hasattr(kind, "_cimba_essence"):
        return list(kind._cimba_essence(value))
    if kind is list or kind is tuple:
        return list(value)
    if kind is dict:
        return [*value, *value.values()]
    if kind is set or kind is frozenset:
        return sorted(map(digest, value))
    if kind is FunctionType:
        return [function_digest(value)]
    if issubclass(kind, type | ModuleType):
        return [value.__name__]
    if issubclass(kind, Enum):
        return [value.name, value.value]
    if issubclass(kind, GENERATOR_TYPES):
        return []
    if kind is np.ndarray:
        data = value.tolist() if value.dtype.hasobject else value.tobytes()
        return [str(value.dtype), value.shape, data]
    if kind.__module__ in sys.stdlib_module_names and (name := name_in_library(value)):
        return list(name)
    if is_plain_class(kind):
        return _lasting(kind, getattr(value, "__dict__", {}) | slot_values(value))
    if package_of(kind.__module__) == "pandas" and hasattr(value, "axes"):  # reading rearranges it
        columns = [each for _, each in value.items()] if value.ndim == 2 else [value]
        return [np.asarray(each) for each in (*value.axes, *columns)]
    if issubclass(kind, staticmethod | classmethod | property):
        return [getattr(value, "__func__", None) or value.fget]
    with suppress(Exception):  # else it is no data: a file, say
        if not isinstance(parts := reduced(value), str):
            return [*parts[:3], *(list(each or ()) for each in parts[3:5])]
    return []


def _lasting(cls: type, attributes: dict[str, Any]) -> list[Any]:
    """Without those that an object works out as it is read."""
    names = [
        name
        for name in sorted(attributes)
        if type(getattr(cls, name, None)) is not cached_property and not name.endswith("cache__")
    ]
    return [*names, *map(attributes.get, names)]


def function_digest(function: FunctionType) -> str:
    while "_cimba_wraps" in vars(function):
        function = vars(function)["_cimba_wraps"]
    code = function.__code__
    if is_installed(code.co_filename):
        return code.co_qualname
    has_docstring = function.__doc__ is not None and code.co_consts[:1] == (function.__doc__,)
    return _code_digest(code, has_docstring)


@lru_cache(maxsize=4096)
def _code_digest(code: CodeType, has_docstring: bool = False) -> str:
    constants: Iterable[Any] = (
        _code_digest(each) if type(each) is CodeType else each
        for each in code.co_consts[has_docstring:]
    )
    shape = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
    names = code.co_names, code.co_varnames, code.co_freevars
    return digest([code.co_code, code.co_exceptiontable, shape, names, *constants])
