"""What the names in a function stand for, as far as that can be told before it runs."""

import ast
import builtins
from collections.abc import Iterable, Iterator
from types import FunctionType, ModuleType
from typing import Any

from cimba._experiment.objects import closed_over, global_value

UNKNOWN: Any = object()
_OTHER_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, ast.expr_context)


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes that run in a function itself, with those of its comprehensions."""
    pending = list(ast.iter_child_nodes(node))
    for child in pending:
        if not isinstance(child, _OTHER_SCOPES):
            yield child
            pending += ast.iter_child_nodes(child)


class Names:
    """`changing` are globals whose present values say nothing of those to come."""

    def __init__(
        self, function: FunctionType, definition: ast.FunctionDef, changing: Iterable[str] = ()
    ):
        self.function, code = function, function.__code__
        nodes = (node for node in own_nodes(definition) if isinstance(node, ast.Name))
        stored = (node.id for node in nodes if not isinstance(node.ctx, ast.Load))
        self._variables = {*code.co_varnames, *code.co_cellvars, *stored, *changing}
        self._told: dict[ast.AST, Any] = {}

    def value_of(self, node: ast.AST) -> Any:
        """The value of a global name, or of a module's attribute; else UNKNOWN."""
        value = self._look_up(node)
        if value is not UNKNOWN:
            self._told[node] = value
        return value

    def still_hold(self) -> bool:
        """Whether each value that it has told is the same now."""
        return all(self._look_up(node) is value for node, value in self._told.items())

    def _look_up(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Attribute):
            owner = self._look_up(node.value)
            return getattr(owner, node.attr, UNKNOWN) if isinstance(owner, ModuleType) else UNKNOWN
        if not isinstance(node, ast.Name) or node.id in self._variables:
            return UNKNOWN
        if node.id in self.function.__code__.co_freevars:  # its other instances may hold others
            value = closed_over(self.function).get(node.id)
            return value if isinstance(value, ModuleType) else UNKNOWN
        return global_value(self.function.__globals__, node.id, getattr(builtins, node.id, UNKNOWN))

    def built_in(self, node: ast.AST) -> Any:
        """The value of a name that is neither a variable nor a global; else UNKNOWN."""
        is_free = isinstance(node, ast.Name) and node.id not in self.function.__globals__
        return self.value_of(node) if is_free else UNKNOWN
