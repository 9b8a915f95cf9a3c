"""The names that generated code has for Python's operators, and expressions that are constants."""

import ast
import operator
from typing import Any

from cimba._compile.scope import LexicalScope
from cimba._reader.loops import Known
from cimba._reader.names import UNKNOWN

COMPARISONS: dict[type, str] = {
    **{ast.Eq: "Py_EQ", ast.NotEq: "Py_NE", ast.Lt: "Py_LT"},
    **{ast.LtE: "Py_LE", ast.Gt: "Py_GT", ast.GtE: "Py_GE"},
}
UNARY: dict[type, str] = {ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert"}
_FOLDED: dict[type, Any] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub},
    **{ast.Mult: operator.mul, ast.Div: operator.truediv},
}


def constant_of(node: ast.expr, scope: LexicalScope) -> Any:
    """What it is all through a run; else UNKNOWN."""
    match node:
        case ast.Constant(value=value) | Known(value=value):
            return value
        case ast.UnaryOp(ast.USub(), operand):
            value = constant_of(operand, scope)
            return -value if type(value) in (int, float) else UNKNOWN
        case ast.BinOp(left, op, right) if type(op) in _FOLDED:
            a, b = constant_of(left, scope), constant_of(right, scope)
            if all(type(each) in (int, float) and 0 < abs(each) < 1e15 for each in (a, b)):
                return _FOLDED[type(op)](a, b)
        case ast.Tuple(items):
            values = tuple(constant_of(each, scope) for each in items)
            return UNKNOWN if any(value is UNKNOWN for value in values) else values
        case ast.Call(callee, [ast.Constant("inf" | "-inf" as text)], []):
            return float(text) if scope.fixed_value(callee) is float else UNKNOWN
    return scope.fixed_value(node)


def is_common_float(value: object) -> bool:
    """Whether it can be written as a Value."""
    return type(value) is float and (repr(value) == "0.0" or 1e-18 < abs(value) < 1e18)
