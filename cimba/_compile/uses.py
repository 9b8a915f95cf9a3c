"""Which of a function's expressions give a result that is discarded, or only returned.

`cimba/_engine/_fates.py` reads the same from the bytecode of functions that are not compiled.
"""

import ast
from collections.abc import Iterator
from typing import Any, NamedTuple

from cimba._reader.names import own_nodes
from cimba._reader.waits import Wait


class Extent(NamedTuple):
    line: int
    column: int
    end_line: int
    end_column: int


def span_of(node: Any) -> Extent:
    """What a node has in common with the copies that translation makes of it."""
    return Extent(node.lineno, node.col_offset, node.end_lineno, node.end_col_offset)


class Uses:
    def __init__(self, body: ast.Module):
        nodes = list(own_nodes(body))
        # Python runs a block's clean-up before it returns, and the bytecode is not followed there.
        guards = (node for node in nodes if isinstance(node, ast.With) or _has_finally(node))
        guarded = {each for guard in guards for each in own_nodes(guard)}
        dropped = [node.value for node in nodes if isinstance(node, ast.Expr)]
        returns = (node for node in nodes if isinstance(node, ast.Return) and node not in guarded)
        self.discarded = {span_of(each) for value in dropped for each in _sources(value)}
        self.returned = {span_of(each) for node in returns for each in _sources(node.value)}


def _has_finally(node: ast.AST) -> bool:
    return isinstance(node, ast.Try) and bool(node.finalbody)


def _sources(node: ast.expr | None) -> Iterator[ast.expr]:
    """The expressions whose result may become that of `node`, with nothing looking at it."""
    match node:
        case ast.IfExp(_, body, orelse):
            yield from (*_sources(body), *_sources(orelse))
        case ast.BoolOp(_, [*_, last]):
            yield from _sources(last)
        case ast.Yield(value):
            yield from (node, *_sources(value))
        case ast.Call() | ast.YieldFrom() | Wait():
            yield node
