"""Tells from source whether a `with entity:` block waits and has no way to acquire the entity.

The scheduler asks only about a block that has ended with nothing to release. Any call that this
module cannot see into counts as a way to acquire, so doubt never fails a trial.
"""

import ast
import math
import random
import re
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from types import CodeType

import numpy as np

from cimba import _mistakes, _stats
from cimba import random as draws

_ACQUIRES = {"acquire", "preempt", "work", "acquire_all", "acquire_any"}
_ALWAYS_WAITS = {"hold", "suspend", "wait_for", "wait_event", "wait_process"}
_WAITS = {*_ALWAYS_WAITS, *_ACQUIRES, "put", "take", "take_batch", "take_any", "until_up"}
_OTHER_VERBS = {
    *("now", "current", "priority", "set_priority", "interrupt", "resume", "signal", "schedule"),
    *("release", "held", "available", "in_use", "level", "length", "space", "capacity"),
    *("timer_add", "timer_set", "timer_cancel", "timers_clear", "log_user", "spawn"),
}
_HARMLESS_BUILTINS = {"abs", "float", "int", "len", "max", "min", "print", "range", "round", "sum"}


def lacking_acquire(code: CodeType, offset: int) -> tuple[tuple[str, int], re.Pattern[str]] | None:
    """The place of the `with` statement, and a pattern for the names of the entities that it
    cannot acquire; or None. `offset` is in `code`, or is minus a line.
    """
    line = -offset if offset < 0 else _mistakes.line_at(code, offset)
    found = _judge(_mistakes.parsed(code.co_filename), line)
    return found and ((code.co_filename, found[0]), found[1])


@lru_cache(maxsize=256)
def _judge(tree: ast.Module, line: int) -> tuple[int, re.Pattern[str]] | None:
    blocks = [node for node in ast.walk(tree) if isinstance(node, ast.With)]
    here = [each for each in blocks if each.lineno <= line <= _last_line_of_heading(each)]
    if not here:
        return None
    block = here[-1]
    nodes = list(_reachable(tree, block.body))
    if any(_is_opaque(tree, node) for node in nodes) or not any(map(_is_wait, nodes)):
        return None
    # Another block's entity is surely not this one's. Any other receiver may be an alias.
    managed = {ast.unparse(item.context_expr) for each in blocks for item in each.items}
    acquired = {_receiver(node) for node in nodes if _name(node) in _ACQUIRES}
    if not acquired <= managed:
        return None
    lacking = [item.context_expr for item in block.items if not _spellings(item) & acquired]
    is_direct = {_receiver(node) for node in ast.walk(block) if _name(node) in _ACQUIRES}
    if acquired and (acquired != is_direct or not all(map(_is_field, lacking))):
        return None
    if len(lacking) == len(block.items):
        return block.lineno, re.compile(".*")
    names = "|".join(each.attr for each in lacking if isinstance(each, ast.Attribute))
    return (block.lineno, re.compile(rf"(.*__|.*\.)?({names})(_\d+)?")) if names else None


def _last_line_of_heading(block: ast.With) -> int:
    return block.items[-1].context_expr.end_lineno or block.lineno


def _spellings(item: ast.withitem) -> set[str]:
    return {ast.unparse(each) for each in (item.context_expr, item.optional_vars) if each}


def _is_field(node: ast.expr) -> bool:
    return isinstance(node, ast.Attribute)


def _name(node: ast.AST) -> str | None:
    """The last name in what a call calls; None if it is no call."""
    if not isinstance(node, ast.Call):
        return None
    return getattr(node.func, "attr", None) or getattr(node.func, "id", "")


def _receiver(call: ast.AST) -> str:
    match call:
        case ast.Call(ast.Attribute(ast.Attribute() as owner)):
            return ast.unparse(owner)
    return ""  # a variable may stand for any entity


def _reachable(tree: ast.Module, body: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """The block's nodes, and those of every function in the file that it may call."""
    pending, unseen = list(body), dict(_definitions(tree))
    for node in pending:
        yield node
        pending += unseen.pop(_name(node) or "", ())
        if _name(node) != "spawn":  # what another process acquires is its own
            pending += ast.iter_child_nodes(node)


@lru_cache(maxsize=32)
def _definitions(tree: ast.Module) -> dict[str, list[ast.FunctionDef]]:
    found: dict[str, list[ast.FunctionDef]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            found.setdefault(node.name, []).append(node)
    return found


def _is_opaque(tree: ast.Module, node: ast.AST) -> bool:
    match node:
        case ast.Yield(value):  # a bare `yield` is a context manager's
            return not isinstance(value, ast.Call)
        case ast.YieldFrom(value):
            return _name(value) not in _definitions(tree)
        case ast.FunctionDef():  # a hook, which a subclass elsewhere may fill in
            return not any(map(_does_something, ast.walk(node)))
        case ast.Call(ast.Name(name)) if name in _HARMLESS_BUILTINS:
            return False
        case ast.Call():
            return _name(node) not in _harmless_names() and _name(node) not in _definitions(tree)
    return False


def _does_something(node: ast.AST) -> bool:
    is_result = isinstance(node, ast.Return) and node.value is not None
    return is_result or isinstance(node, ast.Call | ast.Assign | ast.AugAssign)


def _is_wait(node: ast.AST) -> bool:
    return isinstance(node, ast.Yield) or _name(node) in _WAITS


@cache
def _harmless_names() -> set[str]:
    owners = math, random, draws, np.random.Generator, list, dict, set, deque, _stats.Dataset
    return {name for owner in owners for name in dir(owner)} | _WAITS | _OTHER_VERBS
