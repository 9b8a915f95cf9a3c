"""Priorities and conditions: a fixed set of syntax nodes, turned into closures."""

import ast
import operator
import unicodedata
import warnings
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, Protocol

import numpy as np

from cimba.flow._mistakes import Mistake, unsupported

MOST_CHARACTERS = 1000
MOST_NODES = 200

_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_UNARY: dict[type, Callable[[Any], Any]] = {
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
}
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: lambda a, b: _number(a) < _number(b),
    ast.LtE: lambda a, b: _number(a) <= _number(b),
    ast.Gt: lambda a, b: _number(a) > _number(b),
    ast.GtE: lambda a, b: _number(a) >= _number(b),
}
_UNSUPPORTED = ("level", "putters", "getters", "item", "wait", "process", "registry")
_READABLE = "attr.NAME, payload.NAME, queue.RESOURCE, users.RESOURCE and t"


class Surroundings(Protocol):
    """What an expression reads beside its entity."""

    @property
    def env(self) -> Any: ...
    @property
    def resources(self) -> Mapping[str, Any]: ...


_Term = Callable[[Any, Surroundings], Any]  # of an entity and its world


def _number(value: Any) -> Any:
    if type(value) in (int, float, bool) or isinstance(value, Real | np.bool_):
        return value
    raise ValueError(f"{value!r:.60} is not a number")


def _field(fields: Any, name: str, owner: str) -> Any:
    try:
        return fields[name]
    except (LookupError, TypeError):
        raise ValueError(f"{owner} {name!r}") from None


class Expression:
    """`resources` are the names that it reads through `queue` and `users`."""

    def __init__(self, text: str) -> None:
        if len(text) > MOST_CHARACTERS:
            raise Mistake(f"an expression may have at most {MOST_CHARACTERS:,} characters")
        self.text = " ".join(text.strip().splitlines())
        self.resources: list[str] = []
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(self.text, mode="eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            cause = getattr(error, "msg", "it cannot be parsed")
            raise Mistake(f"{self.text!r:.80} is not an expression: {cause}") from None
        if sum(isinstance(node, ast.expr) for node in ast.walk(tree)) > MOST_NODES:
            raise Mistake(f"an expression may have at most {MOST_NODES} terms and operators")
        self._term = self._translate(tree.body)

    def bind(self, world: Surroundings, place: str) -> Callable[[Any], Any]:
        """A function from an entity to a number or a truth value. Its errors start with `place`."""
        term = self._term

        def evaluate(entity: Any) -> Any:
            try:
                value = term(entity, world)
                if type(value) is not int and _number(value) != value:
                    raise ValueError("the result is not a number")
            except (ValueError, ArithmeticError) as error:
                when = f"for {entity.key} at time {world.env.now:g}"
                raise ValueError(
                    f"{place}: cannot evaluate {self.text!r} {when}: {error}"
                ) from None
            return value

        return evaluate

    def _translate(self, node: ast.expr) -> _Term:
        match node:
            case ast.Constant(int() | float() | str() as value):
                return lambda entity, world: value
            case ast.Name("true" | "false" as word):
                return lambda entity, world: word == "true"
            case ast.Name("t"):
                return lambda entity, world: world.env.now
            case ast.Attribute(ast.Name(source)):
                # The parser changes some letters of a name, such as the µ of a unit.
                written = self._source(node).rpartition(".")[2].strip()
                return self._reading(source, unicodedata.normalize("NFC", written))
            case ast.Subscript(ast.Name(source), ast.Constant(str(name))):
                return self._reading(source, name)
            case ast.UnaryOp(op, operand) if type(op) in _UNARY:
                unary, term = _UNARY[type(op)], self._numeric(operand)
                return lambda entity, world: unary(term(entity, world))
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                binary, a, b = _ARITHMETIC[type(op)], self._numeric(left), self._numeric(right)
                return lambda entity, world: binary(a(entity, world), b(entity, world))
            case ast.BoolOp(op, values):
                return _logical(isinstance(op, ast.Or), [self._numeric(each) for each in values])
            case ast.Compare(left, ops, others) if all(type(op) in _COMPARISONS for op in ops):
                tests = [_COMPARISONS[type(op)] for op in ops]
                terms = map(self._translate, others)
                return _comparison(self._translate(left), list(zip(tests, terms, strict=True)))
            case ast.IfExp(test, body, otherwise):
                c, a, b = self._numeric(test), self._translate(body), self._translate(otherwise)
                return lambda entity, world: (a if c(entity, world) else b)(entity, world)
            case ast.Call(ast.Name("count" | "items" as function)):
                raise unsupported(f"{function}() in an expression")
        raise Mistake(f"{self._source(node)!r:.80} is not allowed in an expression{_hint(node)}")

    def _source(self, node: ast.expr) -> str:
        return self.text.encode()[node.col_offset : node.end_col_offset].decode()

    def _numeric(self, node: ast.expr) -> _Term:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            raise Mistake(f"text such as {node.value!r:.60} can only be compared, with == or !=")
        term = self._translate(node)
        return lambda entity, world: _number(term(entity, world))

    def _reading(self, source: str, name: str) -> _Term:
        if source == "attr":
            return lambda entity, world: _field(entity.attributes, name, "it has no attribute")
        if source == "payload":
            return lambda entity, world: _field(entity.payload, name, "its payload has no field")
        self.resources.append(name)
        if source == "queue":
            return lambda entity, world: world.resources[name].waiting
        if source == "users":
            return lambda entity, world: world.resources[name].count
        if source in _UNSUPPORTED:
            raise unsupported(f"{source!r} in an expression")
        raise Mistake(f"an expression cannot read {source!r}, only {_READABLE}")


def _hint(node: ast.expr) -> str:
    if isinstance(node, ast.Name):
        return f", which reads {_READABLE}; put text in quotes"
    return "; write 0.5 for 0,5" if isinstance(node, ast.Tuple) else ""


def _logical(decisive: bool, terms: list[_Term]) -> _Term:
    def evaluate(entity: Any, world: Surroundings) -> Any:
        for term in terms:
            if bool(value := term(entity, world)) is decisive:
                break
        return value

    return evaluate


def _comparison(first: _Term, links: list[tuple[Callable[[Any, Any], Any], _Term]]) -> _Term:
    def evaluate(entity: Any, world: Surroundings) -> bool:
        left = first(entity, world)
        for holds, term in links:
            if not holds(left, right := term(entity, world)):
                return False
            left = right
        return True

    return evaluate
