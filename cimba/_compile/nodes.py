"""The nodes that translation adds to a syntax tree, and the shapes of Python's own."""

import ast
from collections.abc import Sequence
from typing import Any

MOST_OPERANDS = 30  # `_frames.pxd` has room for these, and for what a call adds to them


class CVariable(ast.expr):
    """A value that the translation has in a C variable, which does not outlast a wait."""

    _fields = ("name",)
    name: str


class Temporary(ast.Name):
    """A value that the translation has put in a slot."""

    slot: int
    stands_for: ast.expr


class InPlace(ast.BinOp):
    """The operation of an augmented assignment."""


def line_of(node: Any) -> int:
    """The line that Python blames."""
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        node = node.func
    line: int = (node.end_lineno or node.lineno) if isinstance(node, ast.Attribute) else node.lineno
    return line


def are_plain(nodes: Sequence[ast.expr]) -> bool:
    return len(nodes) <= MOST_OPERANDS and not any(isinstance(n, ast.Starred) for n in nodes)


def is_plain_index(index: ast.expr) -> bool:
    return are_plain(index.elts) if isinstance(index, ast.Tuple) else True
