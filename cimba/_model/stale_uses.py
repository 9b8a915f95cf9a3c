"""Refuses a value of a parameter that parts of the model would not follow.

A class body and `__init__` run once, so what they derive from a parameter follows no sweep.
"""

import ast
import inspect
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from types import FunctionType
from typing import Any, NamedTuple

from cimba._errors import ModelError
from cimba._experiment.design import plain
from cimba._experiment.reach import users_bases
from cimba._mistakes import cite
from cimba._model.fields import Kind
from cimba._model.parts import MISSING, Part
from cimba._model.source import definition_of, mangled

_CONSTRUCTORS = ("__init__", "__post_init__")


class _Use(NamedTuple):
    target: str  # the attribute that is set from the parameter
    filename: str
    line: int


def check_values(part: Part, param: str, values: Sequence[Any]) -> None:
    for owner, use in _stale_uses(part, param, values):
        # Another default may be meant to stay, and a name is only a label.
        if use.target not in ("name", "__init__") and owner.kind(use.target) is not Kind.PARAM:
            raise ModelError(
                f"{owner.describe(use.target)} is set once from the parameter {param}, and would "
                f"not follow its value in this experiment. Read {param} in a process, a callback "
                f'or a cached_property; for a size, give its name: "{param}"\n'
                f"{cite(use.filename, use.line)}"
            )


def _stale_uses(part: Part, param: str, values: Sequence[Any]) -> Iterator[tuple[Part, _Use]]:
    for base in part.cls.__mro__:
        for read, target, *place in vars(base).get("_body_uses", ()):
            is_in_force = target not in part.given and _definer(part.cls, target) is base
            if read == param and is_in_force and _differ(values, vars(base).get(param, MISSING)):
                yield part, _Use(target, *place)
    if _differ(values, part.values.get(param, MISSING)):
        for owner in [part] if part.in_collection else part.lineage():
            path = f"{part.path}.{param}".removeprefix(owner.path).lstrip(".")
            cls: type = owner.cls
            yield from ((owner, use) for use in _constructors_uses(cls, path))


def _definer(cls: type, name: str) -> type | None:
    return next((base for base in cls.__mro__ if name in vars(base)), None)


def _differ(values: Sequence[Any], default: Any) -> bool:
    if default is MISSING:
        return False
    with suppress(ValueError):  # from comparing arrays
        return values.count(plain(default)) < len(values)
    return False


@lru_cache(maxsize=256)
def _constructors_uses(cls: type, path: str) -> list[_Use]:
    found = (vars(base).get(name) for base in users_bases(cls) for name in _CONSTRUCTORS)
    reader = _Reader(cls, path)
    for function in filter(inspect.isfunction, found):
        reader.read(inspect.unwrap(function), {path} & {*function.__code__.co_varnames})
    return reader.uses


class _Reader:
    """Follows a parameter through a constructor's statements, and the methods that they call."""

    def __init__(self, cls: type, path: str):
        self.uses: list[_Use] = []
        self._cls, self._path = cls, path
        self._open: list[FunctionType] = []
        self._derived: set[str] = set()  # the texts of the expressions that depend on it

    @property
    def _self(self) -> str:
        return self._open[-1].__code__.co_varnames[0]

    def read(self, function: FunctionType, arguments: set[str]) -> bool:
        """`arguments` name those that depend on the parameter. Returns whether the result does."""
        is_method = function.__code__.co_argcount and function not in self._open
        definition = definition_of(function) if is_method else None
        if definition is None:
            return False
        self._open.append(function)
        outer, self._derived = self._derived, {f"{self._self}.{self._path}", *arguments}
        self._derived.update(filter(None, map(self._given_by, ast.walk(definition))))
        returns_it = self._run(definition.body, False)
        self._derived = outer
        self._open.pop()
        return returns_it

    def _given_by(self, node: ast.AST) -> str | None:
        """The expression, if the node makes its value the parameter's."""
        match node:
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                given = {ast.unparse(name): each for name, each in _pairs(target, value)}
                found = given.get(f"{self._self}.{self._path}")
            case ast.Call(ast.Attribute(attr="__init__"), _, keywords):
                found = {each.arg: each.value for each in keywords}.get(self._path)
            case _:
                return None
        match found:
            case ast.Call(ast.Name("int" | "float"), [argument]):
                found = argument
        is_variable = isinstance(found, ast.Name | ast.Attribute | ast.Subscript)
        return ast.unparse(found) if found and is_variable else None

    def _run(self, statements: list[ast.stmt], is_controlled: bool) -> bool:
        returns_it = False
        for statement in statements:
            match statement:
                case ast.Assign([*targets], value):
                    for name, part in (pair for each in targets for pair in _pairs(each, value)):
                        self._store(name, self._depends(part) or is_controlled)
                case ast.AnnAssign(name, _, ast.expr() as value) | ast.AugAssign(name, _, value):
                    self._store(name, self._depends(value) or is_controlled)
                case ast.Expr(ast.Call(ast.Attribute(owner)) as call):
                    self._store(owner, self._depends(call) or is_controlled)
                case ast.Return(ast.expr() as value):
                    returns_it |= self._depends(value) or is_controlled
                case ast.If(test, body, orelse) | ast.While(test, body, orelse):
                    is_check = ast.unparse(test).endswith(" None") or type(body[-1]) is ast.Raise
                    decides = not is_check and self._depends(test)
                    returns_it |= self._run(body + orelse, is_controlled or decides)
                case ast.For(_, source, body, orelse):
                    returns_it |= self._run(body + orelse, self._depends(source) or is_controlled)
                case ast.With(body=body) | ast.Try(body=body):
                    returns_it |= self._run(body, is_controlled)
        return returns_it

    def _store(self, target: ast.expr, depends: bool) -> None:
        match target:
            case _ if not depends or ast.unparse(target) == f"{self._self}.{self._path}":
                pass
            case ast.Attribute(ast.Name(owner), name) if owner == self._self:
                filename = self._open[-1].__code__.co_filename
                self.uses.append(_Use(name, filename, target.lineno))
            case ast.Attribute(whole) | ast.Subscript(whole) | ast.Starred(whole):
                self._store(whole, True)
            case ast.Tuple(items) | ast.List(items):
                for item in items:
                    self._store(item, True)
            case ast.Name(name) if name != self._self:
                code = self._open[-1].__code__
                self._derived.update({name} & {*code.co_varnames, *code.co_cellvars})

    def _depends(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
            if ast.unparse(node) in self._derived:
                return True
            if isinstance(held := self._member(node), property):
                return inspect.isfunction(held.fget) and self.read(held.fget, set())
        if isinstance(node, ast.Call) and inspect.isfunction(method := self._member(node.func)):
            names = method.__code__.co_varnames[1:]
            given = [*zip(names, node.args, strict=False)]
            given += [(each.arg or "", each.value) for each in node.keywords]
            return self.read(method, {name for name, value in given if self._depends(value)})
        return any(map(self._depends, ast.iter_child_nodes(node)))

    def _member(self, node: ast.AST) -> Any:
        match node:
            case ast.Attribute(ast.Name(owner), name) if owner == self._self:
                stored = mangled(name, self._open[-1].__code__)
                return inspect.getattr_static(self._cls, stored, None)
        return None


def _pairs(target: ast.expr, value: ast.expr) -> list[tuple[ast.expr, ast.expr]]:
    """Takes `a, b = c, d` as two assignments."""
    match target, value:
        case ast.Tuple(names), ast.Tuple(values) if len(names) == len(values):
            return list(zip(names, values, strict=True))
    return [(target, value)]
