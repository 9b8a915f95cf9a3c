"""Finds cimba's public names, the classes that they return, and the docstring of each."""

import ast
import functools
import importlib
import inspect
import pkgutil
import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

import cimba

MODULES = ("sim", "random", "inputs", "bootstrap", "flow", "gym", "simpy")
ROOT = Path(__file__).parents[2]
# Classes that users meet as attributes, which no return annotation leads to.
HELD = {
    "cimba.sim": ["cimba._experiment.search.figures.Interval"],
    "cimba.flow": ["cimba.flow._registry.Registry", "cimba.flow._statistics.Statistics"],
}
# They have public spellings only so that other parts of cimba can use them.
INTERNAL = {
    *("log_number", "model_config", "of", "ranges", "started", "uncut", "unpacked"),
    "unsupported_keys",
}
INTERNAL_CLASSES = {"LogContents", "Blueprint", "Law", "LiveConfig", "Resampler"}

Definition = ast.FunctionDef | ast.ClassDef | ast.AnnAssign


@dataclass(frozen=True)
class Entry:
    """A public name, or a member of a public class."""

    name: str
    value: Any
    owner: Any  # the module that users find it in, or the class that defines it
    is_importable: bool = True

    @property
    def is_member(self) -> bool:
        return inspect.isclass(self.owner)

    @property
    def home(self) -> str:
        """The name of the module that defines it."""
        defined = self.owner if self.is_member else self.value
        return getattr(defined, "__module__", None) or self.owner.__name__

    @property
    def is_data(self) -> bool:
        """Whether it is an attribute or a constant, which its owner's docstring describes."""
        value = self.value
        if self.is_member and inspect.isclass(value):
            return not is_ours(value) or self.name[0].isupper()
        if isinstance(value, property) or inspect.isgetsetdescriptor(value):
            return not value.__doc__
        return not (inspect.isroutine(value) or inspect.isclass(value)) or not callable(value)

    @property
    def doc(self) -> str:
        """Its own docstring. For data, it is any item "- `name` ..." in its owner's."""
        if self.is_data:
            item = re.search(rf"(?m)^- (`{self.name}`.*(?:\n  .*)*)", own_doc(self.owner))
            return item[1].replace("\n  ", "\n") if item else ""
        return own_doc(self.value)

    @property
    def node(self) -> Definition | None:
        tree: Any = tree_of(self.home)
        if self.is_member:
            tree = definitions(tree).get(self.owner.__name__)
        return definitions(tree).get(self.name) if hasattr(tree, "body") else None


def own_doc(value: Any) -> str:
    doc = inspect.cleandoc(value.__doc__ or "")
    is_made_up = doc.startswith(f"{getattr(value, '__name__', None)}(")  # as a dataclass's is
    return "" if is_made_up else doc


def is_ours(value: Any) -> bool:
    return str(getattr(value, "__module__", "")).startswith("cimba")


def source_of(module: str) -> Path:
    """The file that an editor reads."""
    path = ROOT.joinpath(*module.split("."))
    path = path / "__init__" if path.is_dir() else path
    stub = path.with_suffix(".pyi")
    return stub if stub.exists() else path.with_suffix(".py")


@functools.cache
def tree_of(module: str) -> ast.Module:
    return ast.parse(source_of(module).read_text(encoding="utf-8"))


def name_of(node: ast.AST) -> str | None:
    return getattr(node, "name", None) or getattr(getattr(node, "target", None), "id", None)


def definitions(scope: ast.Module | ast.ClassDef) -> dict[str | None, Definition]:
    """Where a name has several, as a property with a setter does, the first."""
    return {name_of(node): node for node in reversed(scope.body) if isinstance(node, Definition)}


def members_of(cls: type) -> list[Entry]:
    """Its own first, and then those that it inherits from cimba's classes."""
    members: dict[str, Entry] = {}
    for base in filter(is_ours, cls.__mro__):
        if base.__name__ in INTERNAL_CLASSES:
            continue
        for name in (*vars(base), *inspect.get_annotations(base)):
            if not name.startswith("_") and name not in INTERNAL:
                members.setdefault(name, Entry(name, getattr(base, name, None), base))
    return list(members.values())


def exported_by(module: Any) -> Iterator[Entry]:
    names = dict.fromkeys(module.__all__)
    if module.__name__ == "cimba.simpy":  # its `__all__` is SimPy's, which is not all of its API
        names |= {name: None for name, each in vars(module).items() if inspect.isfunction(each)}
    for name in names:
        if not inspect.ismodule(value := getattr(module, name)):
            yield Entry(name, value, module)
    if module.__name__ == "cimba.simpy":
        for found in pkgutil.walk_packages(module.__path__, "cimba.simpy."):
            if "._" not in found.name:
                part = importlib.import_module(found.name)
                for name, value in vars(part).items():
                    is_defined = inspect.isclass(value) or inspect.isfunction(value)
                    if is_defined and value.__module__ == found.name and name[0] != "_":
                        yield Entry(name, value, part)


def returned_by(entry: Entry) -> Iterator[type]:
    """cimba's classes in its return annotation, which may be imported only for type checkers."""
    returns = getattr(entry.node, "returns", None)
    module = importlib.import_module(entry.home)
    for name in re.findall(r"\b[A-Z]\w+", ast.unparse(returns) if returns else ""):
        value = getattr(module, name, None)
        for node in ast.walk(tree_of(entry.home)) if value is None else ():
            if isinstance(node, ast.ImportFrom) and name in (each.name for each in node.names):
                origin = resolve_name("." * node.level + (node.module or ""), module.__package__)
                if origin.startswith("cimba"):
                    value = getattr(importlib.import_module(origin), name, None)
        if inspect.isclass(value) and is_ours(value) and name not in INTERNAL_CLASSES:
            yield value


@functools.cache
def public_names() -> dict[str, list[Entry]]:
    """By public module. A class or function is listed once, and under its own package if it can."""
    modules = [cimba, *(importlib.import_module(f"cimba.{name}") for name in MODULES)]
    found = {module.__name__: [] for module in modules}
    listed = set()

    def add(module: str, entry: Entry) -> None:
        if entry.is_data or entry.value not in listed:
            listed.add(entry.value)
            found[module].append(entry)

    for module in reversed(modules):
        for entry in exported_by(module):
            add(module.__name__, entry)
    for module in modules:
        for cls in map(pkgutil.resolve_name, HELD.get(module.__name__, ())):
            add(module.__name__, Entry(cls.__name__, cls, module, False))
    for module in (*modules[1:], cimba):
        for entry in found[module.__name__]:  # which grows meanwhile
            for each in members_of(entry.value) if inspect.isclass(entry.value) else [entry]:
                for cls in returned_by(each):
                    add(module.__name__, Entry(cls.__name__, cls, module, False))
    return found


def all_entries() -> list[Entry]:
    """Every public name, and every member of a public class, once."""
    entries = {}
    for entry in (each for names in public_names().values() for each in names):
        members = members_of(entry.value) if inspect.isclass(entry.value) else ()
        entries |= {(each.owner, each.name): each for each in (entry, *members)}
    return list(entries.values())
