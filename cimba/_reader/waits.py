"""Makes explicit where a function without `yield` waits, and where it starts a process."""

import ast
from typing import Any

from cimba._reader.call_graph import CallGraph, WhereItWaits
from cimba._reader.loops import COMPREHENSIONS, can_move, runs_through
from cimba._reader.names import Names
from cimba._reader.source import node_at


class Wait(ast.expr):
    """A call in which the process may wait."""

    _fields = ("call",)
    call: ast.Call
    waiting: WhereItWaits


class Start(ast.expr):
    """The `f()` of `spawn(f())`. It makes the body of a process, and runs none of it."""

    _fields = ("call",)
    call: ast.Call


def mark_waits(definition: ast.FunctionDef, names: Names, graph: CallGraph) -> None:
    definition.body = list(map(_Marker(names, graph).visit, definition.body))


class _Marker(ast.NodeTransformer):
    def __init__(self, names: Names, graph: CallGraph):
        self._names, self._graph = names, graph

    def visit(self, node: ast.AST) -> Any:
        runs_later = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda
        if isinstance(node, runs_later | ast.GeneratorExp):
            return node
        if isinstance(node, COMPREHENSIONS) and not can_move(node, self._names):
            return node
        return super().visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.target, node.value = self.visit(node.target), node.value and self.visit(node.value)
        return node

    def visit_Call(self, call: Any) -> Any:
        waiting = self._graph.waiting_in(call, self._names)
        if waiting is WhereItWaits.IN_ANOTHER_PROCESS:
            if runs_through(call.args[0], self._names):  # it picks a body that was made before
                return self.generic_visit(call)
            made = call.args.pop(0)
            self.generic_visit(call)
            call.args.insert(0, node_at(Start, made, call=self.generic_visit(made)))
            return call
        if runs_through(call, self._names) and isinstance(call.args[0], ast.GeneratorExp):
            self.generic_visit(call.args[0])
        self.generic_visit(call)
        return (
            call
            if waiting is WhereItWaits.NEVER
            else node_at(Wait, call, call=call, waiting=waiting)
        )
