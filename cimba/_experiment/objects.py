"""Looking into the user's functions and objects, without running their code but to import it."""

import dis
import gc
import os
import sys
import types
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from types import CodeType, FrameType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any, TypeVar

T = TypeVar("T")
ATOMS = frozenset((type(None), bool, int, float, str))
ABSENT: Any = object()
CODE = (FunctionType, type, ModuleType)

_LAZY_IMPORT = getattr(types, "LazyImportType", None)  # from Python 3.15
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def are_atoms(values: Iterable[Any]) -> bool:
    return ATOMS.issuperset(map(type, values))


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_codes(constant)


@lru_cache(maxsize=4096)
def operands(function: CodeType, *operations: str) -> tuple[str, ...]:
    """The names on which the code, or code nested in it, does one of the operations."""
    wanted = [dis.opmap[each] for each in operations]
    codes = (c for c in nested_codes(function) if any(each in c.co_code[::2] for each in wanted))
    steps = (step for code in codes for step in dis.get_instructions(code))
    return tuple(dict.fromkeys(step.argval for step in steps if step.opcode in wanted))


def global_value(namespace: dict[str, Any], name: str, default: Any = ABSENT) -> Any:
    """What code would read from a module's variable. For a `lazy import`, that imports it now."""
    value = namespace.get(name, default)
    if type(value) is _LAZY_IMPORT or (name not in namespace and _is_lazy_module(namespace, name)):
        try:
            if name in namespace:
                return eval(name, namespace)  # which replaces the proxy
            return getattr(sys.modules[namespace["__name__"]], name)
        except Exception:  # the trial that gets as far as the name will say what is wrong
            return default
    return value


def _is_lazy_module(package: dict[str, Any], name: str) -> bool:
    """After `lazy import package.name`, the package has no such attribute until it is read."""
    prefix = f"{package.get('__name__')}.{name}."
    pending = getattr(sys, "lazy_modules", ()) if "__path__" in package else ()
    return any(f"{each}.".startswith(prefix) for each in list(pending))


def closed_over(function: FunctionType) -> dict[str, Any]:
    """The values of its free variables, but for those that are not assigned yet."""
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            values[name] = cell.cell_contents
    return values


def package_of(module: object) -> str:
    return str(module).partition(".")[0]


def is_model_module(namespace: dict[str, Any], packages: frozenset[str]) -> bool:
    """Whether a module may hold model code: it is the user's, in `packages`, or imports cimba."""
    package = package_of(namespace.get("__name__"))
    if package == "cimba" or package in packages:
        return package != "cimba"
    filename = str(namespace.get("__file__"))
    if package in sys.stdlib_module_names and not os.path.isabs(filename):
        return False
    return not is_installed(filename) or not namespace.keys().isdisjoint(("sim", "cimba", "hold"))


def is_installed(filename: str) -> bool:
    return filename.startswith(_STANDARD_LIBRARY) or "-packages" + os.sep in filename


def is_importable(thing: Any) -> bool:
    """Whether another process finds the function or class by its name."""
    module = getattr(thing, "__module__", None)
    found: Any = sys.modules.get(module) if module and module != "__main__" else None
    for name in getattr(thing, "__qualname__", "<none>").split("."):
        found = getattr(found, name, None)
    return found is thing


def name_in_library(value: Any) -> tuple[str, str] | None:
    """The module and the name of a library's own object, such as `os.environ`."""
    module = sys.modules.get(type(value).__module__)
    if module is not None and is_installed(str(getattr(module, "__file__", ""))):
        for name, each in list(vars(module).items()):
            if each is value:
                return module.__name__, name
    return None


def reachable(
    roots: Iterable[Any],
    ends: tuple[type, ...] = (),
    skipped: Container[int] = (),
    depth: int = sys.maxsize,
) -> list[Any]:
    """The roots and the objects that they hold, nearest first, without numbers and text.

    Functions, classes, modules and instances of `ends` are listed, but not looked into.
    """
    ends = (*CODE, FrameType, *ends)
    found: dict[int, Any] = {}
    level: Iterable[Any] = roots
    for _ in range(depth):
        new = {
            key: each
            for each in filter(gc.is_tracked, level)
            if (key := id(each)) not in found and key not in skipped
        }
        if not new:
            break
        found |= new
        level = gc.get_referents(*[x for x in new.values() if not issubclass(type(x), ends)])
    return list(found.values())


def reachable_with_closures(
    roots: Iterable[Any], ends: tuple[type, ...], skipped: Container[int]
) -> list[Any]:
    """As `reachable`, and on into the cells and defaults of the functions among them."""
    found: dict[int, Any] = {}
    while new := [each for each in reachable(roots, ends, skipped) if id(each) not in found]:
        found |= {id(each): each for each in new}
        roots = [x for f in instances(new, FunctionType) for x in (f.__closure__, f.__defaults__)]
        if not roots:
            break
    return list(found.values())


def instances(objects: Iterable[Any], classes: Any) -> list[Any]:
    """By their true types: `isinstance` would run the code of a proxy."""
    return [each for each in objects if issubclass(type(each), classes)]


def dict_of(instance: Any) -> dict[str, Any]:
    """As `vars`, after which CPython reads attributes 2.5 times as slowly unless we refill it."""
    own: dict[str, Any] = object.__getattribute__(instance, "__dict__")
    if type(own) is dict:
        items = list(own.items())
        own.clear()
        own.update(items)
    return own


def by_class(function: Callable[[type], T]) -> Callable[[type], T]:
    """Remembers its answers."""
    return lru_cache(maxsize=1024)(function)


@by_class
def slots_of(cls: type) -> dict[str, MemberDescriptorType]:
    bases = (vars(base) for base in reversed(cls.__mro__) if "__slots__" in vars(base))
    return {n: x for base in bases for n, x in base.items() if type(x) is MemberDescriptorType}


def slot_values(instance: Any) -> dict[str, Any]:
    values = {}
    for name, slot in slots_of(type(instance)).items():
        with suppress(AttributeError):
            values[name] = slot.__get__(instance)
    return values


@by_class
def is_plain_class(cls: type) -> bool:
    """Whether an instance is nothing but its attributes, and is copied in the usual way."""
    hooks = ("__reduce_ex__", "__reduce__", "__getstate__", "__setstate__", "__deepcopy__")
    is_usual = all(getattr(cls, name, None) is getattr(object, name, None) for name in hooks)
    new: Callable[..., Any] = cls.__new__
    return is_usual and new is object.__new__ and cls is not object and _is_python_class(cls)


def _is_python_class(cls: type) -> bool:
    immutable_type = 1 << 8  # as every class written in C is
    return not any(base.__flags__ & immutable_type for base in cls.__mro__[:-1])
