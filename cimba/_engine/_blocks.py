"""Tells whether a `with entity:` block has any way to acquire the entity, or to ask its `held()`.

The source gives the calls that the block may make, and the running objects say what those are.
A call that cannot be seen into counts as a way, so doubt never fails a trial.
"""

import ast
import builtins
import inspect
import logging
import math
import random
import re
import sys
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache, partial
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from cimba import random as draws
from cimba._engine import _mistakes, _stats

_ACQUIRES = {"acquire", "preempt", "work", "acquire_all", "acquire_any"}
_ALWAYS_WAITS = {"hold", "suspend", "wait_for", "wait_event", "wait_process"}
_WAITS = {*_ALWAYS_WAITS, *_ACQUIRES, "put", "take", "take_batch", "take_any", "until_up"}
_OTHER_VERBS = {
    *("now", "current", "priority", "set_priority", "interrupt", "resume", "signal", "schedule"),
    *("release", "held", "available", "in_use", "level", "length", "space", "capacity"),
    *("timer_add", "timer_set", "timer_cancel", "timers_clear", "log_user", "spawn"),
}
_LIBRARIES = {*sys.stdlib_module_names, "cimba", "numpy", "scipy", "pandas"}
_MOST_REMEMBERED = 10_000

Namespace = Mapping[str, Any]
Possibilities = list[Any] | None  # all that an expression may be; None if that is not known


class _Scope(NamedTuple):
    tree: ast.Module
    variables: Mapping[str, Possibilities]
    namespace: Namespace


class WithBlock:
    def __init__(self, filename: str, tree: ast.Module, node: ast.With):
        self.place = filename, node.lineno
        self.sound: set[str] = set()  # the names of the entities that it is known to acquire
        self._tree, self._node = tree, node
        self._managed = [ast.unparse(item.context_expr) for item in node.items]

    def plainly_acquires(self) -> bool:
        """Whether it or its helpers spell out each entity. Such a block then costs nothing."""
        calls = [each for each in _nodes(self._node.body) if isinstance(each, ast.Call)]
        unseen = dict(_definitions(self._tree))
        for call in calls:
            helpers = unseen.pop(_name(call) or "", ())
            calls += [each for each in _nodes(helpers) if isinstance(each, ast.Call)]
        verbs = (call.func for call in calls if _name(call) in _ACQUIRES)
        receivers = {ast.unparse(each.value) for each in verbs if isinstance(each, ast.Attribute)}
        return receivers.issuperset(self._managed)

    def may_acquire(self, entity: Any, variables: Namespace, namespace: Namespace) -> bool:
        """True also if it never waits, and so needs nothing."""
        search = _VerbHunt(entity, _ACQUIRES)
        is_idle = not search.finds(self._node.body, self._scope(variables, namespace))
        if is_idle and search.waits and not self._may_be_handed(entity):
            return False
        if len(self.sound) > _MOST_REMEMBERED:
            self.sound.clear()
        self.sound.add(entity.name)
        return True

    def _may_be_handed(self, entity: Any) -> bool:
        """Whether its file has a `hand_over` that is not plainly another field's."""
        names = {*re.findall(r"\w+", " ".join([entity.name, *self._managed]))}
        verbs = (x for x in ast.walk(self._tree) if isinstance(x, ast.Attribute))
        givers = (each.value for each in verbs if each.attr == "hand_over")
        return any(not isinstance(x, ast.Attribute) or x.attr in names for x in givers)

    def may_ask(self, entity: Any, variables: Namespace, namespace: Namespace) -> bool:
        return _VerbHunt(entity, {"held"}).finds(self._node.body, self._scope(variables, namespace))

    def _scope(self, variables: Namespace, namespace: Namespace) -> _Scope:
        """What varies from one pass to another is unknown, whatever it is in this one."""
        known: dict[str, Possibilities] = {
            name: _contents(each) for name, each in variables.items()
        }
        functions = (each for each in ast.walk(self._tree) if isinstance(each, ast.FunctionDef))
        around = [each for each in functions if each.lineno <= self._node.lineno <= _end(each)]
        for function in around:
            for index, name in enumerate(_parameters(function)):
                value = (known.get(name) or [None])[0]
                is_owner = index == 0 and (name == "self" or hasattr(type(value), "_cimba_kinds"))
                if not is_owner and name not in self._managed:
                    known[name] = None
            known |= dict.fromkeys(_assigned(function, ast.Name))
        for function in around[-1:]:  # compiled code does not show its locals
            known |= dict.fromkeys(_locals(function))
        return _Scope(self._tree, known, namespace)


def block_at(code: CodeType, offset: int) -> tuple[WithBlock, set[str] | None] | None:
    """The block, and its `sound` unless it acquires all its entities. None if there is no source.

    `offset` is in `code`, or is minus a line.
    """
    line = -offset if offset < 0 else _mistakes.line_at(code, offset)
    return _block_in(code.co_filename, _mistakes.parsed(code.co_filename), line)


@lru_cache(maxsize=256)
def _block_in(
    filename: str, tree: ast.Module, line: int
) -> tuple[WithBlock, set[str] | None] | None:
    blocks = (node for node in ast.walk(tree) if isinstance(node, ast.With))
    here = [each for each in blocks if each.lineno <= line <= _end(each.items[-1].context_expr)]
    if not here:
        return None
    block = WithBlock(filename, tree, here[-1])
    return block, None if block.plainly_acquires() else block.sound


class _VerbHunt:
    """Looks for a call of one of `verbs` on `entity`, through all the helpers that may run."""

    def __init__(self, entity: Any, verbs: set[str]):
        self._entity, self._verbs = entity, verbs
        self._seen: set[tuple[Any, ...]] = set()
        self.waits = False

    def finds(self, body: Sequence[ast.AST], scope: _Scope) -> bool:
        yielded = set()
        for node in _nodes(body):
            self.waits |= isinstance(node, ast.Yield) or _name(node) in _WAITS
            match node:
                case ast.Yield(value) | ast.YieldFrom(value):
                    if not isinstance(value, ast.Call):  # a bare `yield` is a context manager's
                        return True
                    yielded.add(value)
                case ast.Attribute(owner, verb) if verb in self._verbs:
                    if self._may_be_entity(_values(owner, scope)):
                        return True
                case ast.Call():
                    callees = _values(node.func, scope)
                    if callees is None:
                        if self._finds_by_name(node, scope):
                            return True
                    elif any(self._finds_in(x, node, scope, node in yielded) for x in callees):
                        return True
        return False

    def _may_be_entity(self, values: Possibilities) -> bool:
        return values is None or any(each is self._entity for each in values)

    def _finds_by_name(self, call: ast.Call, scope: _Scope) -> bool:
        name, is_method = _name(call) or "", isinstance(call.func, ast.Attribute)
        if name in _assigned(scope.tree, ast.Attribute if is_method else ast.Name):
            return True
        if not is_method and name in scope.variables:
            return True
        if definitions := _definitions(scope.tree).get(name):
            unknown = scope._replace(variables=dict.fromkeys(scope.variables))
            return any(self._finds_below(each, {}, unknown) for each in definitions)
        is_joint = name in self._verbs and name.startswith("acquire_")
        return is_joint or not is_method or name not in _harmless_names()

    def _finds_in(self, callee: Any, call: ast.Call, scope: _Scope, is_yielded: bool) -> bool:
        name, owner = getattr(callee, "__name__", ""), getattr(callee, "__self__", None)
        function = getattr(callee, "__func__", callee)
        package = _package_of(function)
        if package == "cimba" and name in self._verbs and name.startswith("acquire_"):
            wanted = [*call.args, *(each.value for each in call.keywords if each.arg != "timeout")]
            return any(self._may_be_entity(_members(each, scope)) for each in wanted)
        if package in _LIBRARIES and not isinstance(function, partial):
            is_verb = owner is self._entity and name in self._verbs
            return is_verb or (is_yielded and package != "cimba")
        arguments = [_values(each, scope) for each in call.args]
        keywords = {each.arg or "": _values(each.value, scope) for each in call.keywords}
        if any(each and self._may_be_entity(each) for each in (*arguments, *keywords.values())):
            return True
        if isinstance(function, type):  # what it makes is judged where that is called
            return is_yielded or hasattr(function, "__enter__")
        # One that is decorated may do anything, and one under another name may be one of several.
        is_plain = type(function) is FunctionType and not hasattr(function, "__wrapped__")
        if not is_plain or function.__code__.co_name != _name(call):
            return True
        code = function.__code__
        cells = zip(code.co_freevars, map(_contents, function.__closure__ or ()), strict=True)
        tree = _mistakes.parsed(code.co_filename)
        # Its namesakes count too, since the block may serve a subclass that overrides it.
        homes = [_Scope(tree, dict(cells), function.__globals__)]
        homes += [scope._replace(variables={})] * (scope.tree is not tree)
        if name not in _definitions(tree):
            return True
        if any(isinstance(each, ast.Starred) for each in call.args):
            arguments = []
        given = [*([[owner]] if inspect.ismethod(callee) else []), *arguments]
        return any(
            self._finds_below(
                each, dict(zip(_parameters(each), given, strict=False)) | keywords, home
            )
            for home in homes
            for each in _definitions(home.tree).get(name, ())
        )

    def _finds_below(
        self, function: ast.FunctionDef, given: Mapping[str, Possibilities], home: _Scope
    ) -> bool:
        key = function, *((name, id(x)) for name, each in given.items() for x in _steady(each))
        if key in self._seen:
            return False
        self._seen.add(key)
        if not any(map(_does_something, ast.walk(function))):  # a hook, for a subclass to fill in
            return True
        variables = {**home.variables, **{name: given.get(name) for name in _parameters(function)}}
        variables |= dict.fromkeys(_locals(function))
        return self.finds(function.body, home._replace(variables=variables))


def _steady(values: Possibilities) -> list[Any]:
    """Without bound methods and numbers, which are new at each look."""
    return [each for each in values or () if not callable(each) and type(each) not in (int, float)]


def _values(node: ast.expr, scope: _Scope) -> Possibilities:
    match node:
        case ast.Name(name) if name in scope.variables:
            return scope.variables[name]
        case ast.Name(name) if name not in _rebound(scope.tree):
            homes = (each for each in (scope.namespace, vars(builtins)) if name in each)
            return next(([each[name]] for each in homes), None)
        case ast.Attribute(owner, name) if name not in _assigned(scope.tree, ast.Attribute):
            return _joined([_attribute(each, name) for each in _values(owner, scope) or ()])
        case ast.Subscript(owner):
            return _members(owner, scope)
        case ast.IfExp(_, body, orelse):
            return _joined([_values(body, scope), _values(orelse, scope)])
    return None


def _members(node: ast.expr, scope: _Scope) -> Possibilities:
    """The entities in a collection, or the entity itself."""
    match node:
        case ast.List(parts) | ast.Tuple(parts) | ast.Set(parts):
            return _joined([_members(each, scope) for each in parts])
        case ast.Dict(keys) if all(keys):
            return _joined([_values(each, scope) for each in keys if each])
        case ast.Constant():
            return []
    found = []
    for each in _values(node, scope) or [None]:
        if _has_units(each):
            found.append(each)
            continue
        # A collection may change, unless it is the field that its entities are named after.
        members = list(each.values()) if isinstance(each, Mapping) else each
        if not isinstance(node, ast.Attribute) or not isinstance(members, list | tuple):
            return None
        if not members or not all(_has_units(x) and node.attr in x.name for x in members):
            return None
        found += members
    return found


def _has_units(value: Any) -> bool:
    return _package_of(type(value)) == "cimba" and hasattr(type(value), "preempt")


def _joined(parts: list[Possibilities]) -> Possibilities:
    if not parts or any(each is None for each in parts):
        return None
    return [value for each in parts for value in each or ()]


def _attribute(owner: Any, name: str) -> Possibilities:
    """It runs none of the model's code."""
    try:
        found = inspect.getattr_static(owner, name)
        is_computed = hasattr(type(found), "__get__") and _package_of(type(found)) != "builtins"
        if isinstance(found, property | cached_property) or (is_computed and not callable(found)):
            return None
        return [getattr(owner, name)]
    except AttributeError:
        return None


def _contents(value: Any) -> Possibilities:
    try:
        return [value.cell_contents if type(value) is CellType else value]
    except ValueError:
        return None


def _package_of(callee: Any) -> str:
    owner = getattr(callee, "__self__", None)
    if inspect.isbuiltin(callee) and owner is not None and not isinstance(owner, ModuleType):
        callee = owner if isinstance(owner, type) else type(owner)
    elif not isinstance(callee, type) and not inspect.isroutine(callee):
        callee = type(callee)
    return str(getattr(callee, "__module__", None)).partition(".")[0]


def _end(node: ast.stmt | ast.expr) -> int:
    return node.end_lineno or node.lineno


def _name(node: ast.AST) -> str | None:
    """The last name in what a call calls; None if it is no call."""
    if not isinstance(node, ast.Call):
        return None
    return getattr(node.func, "attr", None) or getattr(node.func, "id", "")


def _nodes(body: Sequence[ast.AST]) -> Iterator[ast.AST]:
    pending = list(body)
    for node in pending:
        yield node
        if _name(node) != "spawn":  # what another process acquires is its own
            pending += ast.iter_child_nodes(node)


def _parameters(function: ast.FunctionDef) -> list[str]:
    given = function.args
    every = *given.posonlyargs, *given.args, *given.kwonlyargs
    return [each.arg for each in every]


@lru_cache(maxsize=256)
def _locals(function: ast.FunctionDef) -> set[str]:
    """Those of the functions inside it too, but not its own named parameters."""
    nodes = list(ast.walk(function))
    inner = Counter(each.arg for each in nodes if isinstance(each, ast.arg))
    stored = {x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}
    return stored | set(inner - Counter(_parameters(function)))


@lru_cache(maxsize=256)
def _assigned(root: ast.AST, kind: type[ast.Name | ast.Attribute]) -> set[str]:
    """The variables or attributes that are assigned there, unless just once, to a new object."""
    nodes = list(ast.walk(root))
    targets = [x for x in nodes if isinstance(x, kind) and isinstance(x.ctx, ast.Store)]
    counts = Counter(map(_last_name, targets))
    for node in nodes:
        match node:
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.Call() as value):
                is_new = isinstance(target, kind) and (_name(value) or "")[:1].isupper()
                if is_new and counts[_last_name(target)] == 1:
                    del counts[_last_name(target)]
    return set(counts)


def _last_name(node: Any) -> str:
    return str(getattr(node, "attr", None) or node.id)


@lru_cache(maxsize=32)
def _rebound(tree: ast.Module) -> set[str]:
    statements = (each for each in ast.walk(tree) if isinstance(each, ast.Global | ast.Nonlocal))
    return {name for each in statements for name in each.names}


@lru_cache(maxsize=32)
def _definitions(tree: ast.Module) -> dict[str, list[ast.FunctionDef]]:
    found: dict[str, list[ast.FunctionDef]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            found.setdefault(node.name, []).append(node)
    return found


def _does_something(node: ast.AST) -> bool:
    is_result = isinstance(node, ast.Return) and node.value is not None
    return is_result or isinstance(node, ast.Call | ast.Assign | ast.AugAssign)


@cache
def _harmless_names() -> set[str]:
    plain = math, random, draws, np.random.Generator, list, dict, set, deque, str, logging.Logger
    owners = *plain, _stats.Dataset, _stats.Counter
    return {name for owner in owners for name in dir(owner)} | _WAITS | _OTHER_VERBS
