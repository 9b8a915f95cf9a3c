"""Refuses a new value for a parameter whose default was used to build the model.

A class body and `__init__` run once, so what they derive from a parameter follows no sweep.
"""

import ast
import inspect
from collections.abc import Iterable, Iterator
from functools import lru_cache
from types import FunctionType
from typing import Any, TypeGuard

from cimba._errors import ModelError
from cimba._experiment.reach import nested_codes, users_bases
from cimba._mistakes import cite
from cimba._model.fields import Kind
from cimba._model.source import definition_of

_CONSTRUCTORS = ("__init__", "__post_init__")


def check_may_vary(cls: type, param: str) -> None:
    for target, filename, line in _derived_from(cls, param):
        raise ModelError(
            f"{cls.__name__}.{target} is set from the default of the parameter {param}, and would "
            f"not follow the value that the experiment gives it. Read {param} in a process, a "
            f'callback or a cached_property; for a size, give its name: "{param}"\n'
            f"{cite(filename, line)}"
        )


@lru_cache(maxsize=256)
def _derived_from(cls: Any, param: str) -> list[tuple[str, str, int]]:
    """Each attribute, with the file and line that set it."""
    found = []
    for base in users_bases(cls):
        found += [use[1:] for use in vars(base).get("_body_uses", ()) if use[0] == param]
        for function in map(vars(base).get, _CONSTRUCTORS):
            if inspect.isfunction(function):
                found += _derived_in(inspect.unwrap(function), cls, param)
    # Another default may be meant to stay, and a name is only a label.
    harmless = {"name", "__init__", *(n for n, kind in cls._kinds.items() if kind is Kind.PARAM)}
    return [use for use in found if use[0] not in harmless]


def _derived_in(function: FunctionType, cls: type, param: str) -> Iterator[tuple[str, str, int]]:
    code = function.__code__
    definition = definition_of(function) if _may_use(function, cls, param) else None
    if definition is None:
        return
    this = code.co_varnames[0]
    statements = list(_split(definition.body))
    aliases = {name for each in statements for name in _given_to(each, this, param)}
    for statement in statements:
        nodes = list(_with_helpers(statement, this, cls, set()))
        names = [node for node in nodes if isinstance(node, ast.Name)]
        reads = (_is_field(n, this) and n.attr == param and type(n.ctx) is ast.Load for n in nodes)
        own = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
        if any(reads) or any(name.id in aliases and type(name.ctx) is ast.Load for name in own):
            aliases |= {name.id for name in names if type(name.ctx) is ast.Store}
            for target in _changed(nodes, this):
                yield target, code.co_filename, statement.lineno


def _may_use(function: FunctionType, cls: type, param: str) -> bool:
    """A quick look, which spares most models the reading of their source."""
    codes = list(nested_codes(function.__code__))
    names = {name for code in codes for name in code.co_names}
    calls = "__init__" in names or any(inspect.isfunction(getattr(cls, n, None)) for n in names)
    return bool(function.__code__.co_argcount) and (param in names or calls)


def _split(statements: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Takes `a, b = c, d` as two assignments."""
    for statement in statements:
        match statement:
            case ast.Assign([ast.Tuple(names)], ast.Tuple(values)) if len(names) == len(values):
                for name, value in zip(names, values, strict=True):
                    yield ast.copy_location(ast.Assign([name], value), name)
            case _:
                yield statement


def _given_to(statement: ast.stmt, this: str, param: str) -> Iterator[str]:
    """The variables whose value becomes the parameter's."""
    for node in ast.walk(statement):
        match node:
            case ast.Assign([target], ast.Name(name)) | ast.AnnAssign(target, _, ast.Name(name)):
                if _is_field(target, this) and target.attr == param:
                    yield name
            case ast.Call(ast.Attribute(attr="__init__"), _, keywords):
                given = (each.value for each in keywords if each.arg == param)
                yield from (each.id for each in given if isinstance(each, ast.Name))


def _with_helpers(root: ast.AST, this: str, cls: type, seen: set[str]) -> Iterator[ast.AST]:
    """Its nodes, and those of the object's own methods that it calls."""
    for node in ast.walk(root):
        yield node
        if isinstance(node, ast.Call) and _is_field(node.func, this) and node.func.attr not in seen:
            seen.add(node.func.attr)
            method = getattr(cls, node.func.attr, None)
            if inspect.isfunction(method) and (definition := definition_of(method)):
                yield from _with_helpers(definition, this, cls, seen)


def _changed(nodes: Iterable[ast.AST], this: str) -> Iterator[str]:
    for node in nodes:
        match node:
            case ast.Attribute(ast.Name(owner), name, ast.Store()) if owner == this:
                yield name
            case ast.Attribute(field, _, ast.Store()) | ast.Subscript(field, _, ast.Store()):
                yield from [field.attr] if _is_field(field, this) else []
            case ast.Expr(ast.Call(ast.Attribute(field))) if _is_field(field, this):
                yield field.attr


def _is_field(node: ast.AST, this: str) -> TypeGuard[ast.Attribute]:
    return isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == this
