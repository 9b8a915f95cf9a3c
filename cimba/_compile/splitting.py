"""Code generation for the waits, assignments and loops inside an expression.

They are written first, in Python's order of evaluation, leaving an expression that is free of them.
"""

import ast
from collections.abc import Callable, Iterator
from copy import copy
from typing import Any, NamedTuple, Protocol

from cimba._compile.expressions import Expressions
from cimba._compile.iteration import stepped_operands
from cimba._compile.nodes import CVariable, Temporary, line_of
from cimba._compile.scope import interrupts, is_wait, must_be_split
from cimba._compile.unit import Link, Untranslatable
from cimba._compile.uses import span_of
from cimba._compile.writer import Label
from cimba._reader.call_graph import ALWAYS_WAITING, WAITING_METHODS, WhereItWaits
from cimba._reader.loops import COMPREHENSIONS, Loop
from cimba._reader.names import UNKNOWN
from cimba._reader.source import node_at, template
from cimba._reader.waits import Start, Wait


class Statements(Protocol):
    def run(self, statements: list[Any]) -> None: ...
    def visit_For(self, node: ast.For, is_generator: bool) -> None: ...
    def store(self, target: ast.expr, value: ast.expr) -> None: ...


class _Operand(NamedTuple):
    """Where `parent` has an operand: in one of its lists, or among its attributes."""

    parent: ast.AST
    holder: Any
    key: Any

    @property
    def operand(self) -> Any:
        return self.holder[self.key]


class Splitter:
    def __init__(self, expressions: Expressions, statements: Statements):
        self._expressions, self._statements = expressions, statements
        self._scope, self._out = expressions.scope, expressions.out

    def settled(self, node: Any) -> Any:
        """Write what interrupts the expression, and return what is left to evaluate."""
        if not interrupts(node):
            return node
        match node:
            case ast.NamedExpr(target, value):
                kept = self.kept(value)
                self._statements.store(target, kept)
                return kept
            case ast.BoolOp(op, values):
                result, end = self._expressions.temporary(node), self._out.label()
                for value in values:
                    self.kept(value, result)
                    if value is not values[-1]:
                        negation = "not " * isinstance(op, ast.And)
                        self._out.jump(end, negation + self._expressions.condition(result))
                self._out.start(end)
                return result
            case ast.IfExp(test, body, orelse):
                result = self._expressions.temporary(node)
                self.branch(
                    test, lambda: self.kept(body, result), lambda: self.kept(orelse, result)
                )
                return result
            case ast.Compare(comparators=[_, *later]) if any(map(interrupts, later)):
                return _whole(node, "a chained comparison")
            case ast.FormattedValue(format_spec=ast.expr() as form) if interrupts(form):
                return _whole(node, "a format")
            case Loop():
                return self._loop(node)
            case Wait(call=call):
                return self._wait(node, self._with_settled_operands(call))
            case ast.Yield(value):
                return self._yield(node, value and self.settled(value))
            case ast.YieldFrom(value):
                return self._yield_from(node, self.settled(value))
        if isinstance(node, COMPREHENSIONS):
            return _whole(node, "a comprehension")
        return self._with_settled_operands(node)

    def _loop(self, loop: Loop) -> Any:
        operands, statement = loop.operands, copy(loop.loop)
        source = operands[0].value
        is_alone = len(operands) == 1 and not interrupts(source)
        if is_alone and stepped_operands(source, statement.target, self._scope):
            operands, statement.iter = [], source  # so that it is stepped in C
        self._statements.run([*operands, *loop.before])
        with self._out.statement(statement.lineno):
            # In a plain run, one that waits is a generator too.
            waits = any(map(is_wait, ast.walk(statement)))
            self._statements.visit_For(statement, loop.is_generator or waits)
        return loop.result

    def kept(self, node: ast.expr, into: Any = None) -> Any:
        """Evaluate an expression now, into a slot."""
        value = self._expressions.value(self.settled(node), used_at_once=True)
        return self._expressions.spill(value, node, into)

    def branch(
        self, test: ast.expr, then: Callable[[], object], otherwise: Callable[[], object] | None
    ) -> None:
        end = self._out.label()
        other = self._out.label() if otherwise else end
        self._out.jump(other, f"not {self._expressions.condition(self.settled(test))}")
        then()
        if otherwise:
            self._out.jump(end)
            self._out.start(other)
            otherwise()
        self._out.start(end)

    def _with_settled_operands(self, node: Any) -> Any:
        # A `finally` block is written more than once, so the tree itself must not change.
        duplicate = self._copy(node)
        places = list(self._operand_places(duplicate))
        while places and not interrupts(places[-1].operand):
            places.pop()
        for place in places[:-1]:
            place.holder[place.key] = self._kept_operand(place.parent, place.operand)
        for place in places[-1:]:
            place.holder[place.key] = self.settled(place.operand)
        return duplicate

    def _kept_operand(self, parent: ast.AST, operand: ast.expr) -> ast.expr:
        if isinstance(operand, ast.Constant):
            return operand
        if form := _unpacking_of(parent, operand):
            operand = template(form, operand, VALUE=self.kept(operand)).value
        if isinstance(operand, ast.FormattedValue):
            whole = ast.copy_location(ast.JoinedStr([operand]), operand)
            return ast.copy_location(ast.FormattedValue(self.kept(whole), -1, None), operand)
        kept: Temporary = self.kept(operand)
        kept.stands_for = operand
        return kept

    def _copy(self, node: Any) -> Any:
        duplicate = copy(node)
        vars(duplicate).update((k, list(v)) for k, v in vars(node).items() if type(v) is list)
        return duplicate

    def _operand_places(self, node: Any) -> Iterator[_Operand]:
        """In order of evaluation."""
        places: list[tuple[Any, Any]] = []
        for name, value in ast.iter_fields(node):
            if type(value) is list:
                places += [(value, index) for index in range(len(value))]
            else:
                places.append((vars(node), name))
        if isinstance(node, ast.Dict):
            places.sort(key=lambda place: place[1])
        for holder, key in places:
            child = holder[key]
            is_callee = isinstance(node, ast.Call) and child is node.func
            is_spawned = isinstance(node, Start)
            if is_callee and self._scope.names.value_of(child) is not UNKNOWN:
                continue
            is_method = is_callee and isinstance(child, ast.Attribute)
            is_method = is_method and not self._scope.graph.may_be_reassigned(child.attr)
            if is_spawned or is_method or isinstance(child, _WRAPPERS):
                holder[key] = self._copy(child)
                inner = self._operand_places(holder[key])
                # Python unpacks a call's only positional argument after its keywords.
                is_late = type(child) is ast.Starred and getattr(node, "args", ()) == [holder[key]]
                yield from (each._replace(parent=node) for each in inner) if is_late else inner
            elif isinstance(child, ast.expr):
                yield _Operand(node, holder, key)

    def _linked(self, node: ast.expr, link: Link) -> str:
        text = self._expressions.calls.call(node, link) if isinstance(node, ast.Call) else None
        return text or self._expressions.value(node)

    def always_waits(self, node: ast.expr | None) -> bool:
        target = isinstance(node, ast.Call) and self._scope.fixed_value(node.func)
        return any(target is verb for verb in ALWAYS_WAITING)

    def _yield(self, node: ast.expr, value: ast.expr | None) -> CVariable:
        yielded = self._linked(value, Link.CALL) if value else self._expressions.literal(None)
        condition = None if self.always_waits(value) else "not is_ready(sent)"
        if condition and isinstance(value, ast.Call) and not _is_timed_or_a_verb(value):
            yielded = self._expressions.calls.timed(
                value, yielded
            )  # a helper may give a verb's result
        return self._suspend(node, yielded, condition)

    def _wait(self, wait: Wait, call: ast.Call) -> CVariable:
        if wait.waiting is WhereItWaits.ANYWHERE:
            text = self._expressions.calls.call(call, Link.WAIT_IN)
            if text is None:
                raise Untranslatable(call.lineno, "a call of this shape may wait")
            return self._delegate(call, f"enter(frame, {text})")
        condition = None if wait.waiting is WhereItWaits.ALWAYS else "sent == waiting"
        return self._suspend(call, self._linked(call, Link.CALL), condition)

    def _yield_from(self, node: ast.expr, value: ast.expr) -> CVariable:
        return self._delegate(node, f"enter_iterable(frame, {self._linked(value, Link.RUN)})")

    def _resumption(self, node: ast.expr) -> Label:
        resume = self._out.label()
        if span_of(node) in self._scope.uses.discarded:
            self._out.unit.discards.add(resume.state)
        elif span_of(node) in self._scope.uses.returned:
            self._out.unit.returns.add(resume.state)
        return resume

    def _suspend(self, node: ast.expr, yielded: str, condition: str | None) -> CVariable:
        resume = self._resumption(node)
        outer, self._out.line = self._out.line, line_of(node)
        self._out.write(f"sent = ({yielded})")
        self._out.suspend(resume, "sent", condition)
        self._out.start(resume)
        self._out.write("received(sent)")
        self._out.line = outer
        return node_at(CVariable, node, name="sent")

    def _delegate(self, node: ast.expr, first: str) -> CVariable:
        resume = self._resumption(node)
        outer, self._out.line = self._out.line, line_of(node)
        self._out.write(f"sent = {first}")
        self._out.write(f"frame.state = {resume.state}")  # tells the fate of its result
        self._out.start(resume)
        self._out.write("sent = delegate(frame, sent)")
        self._out.suspend(resume, "sent", "must_yield(frame, sent)")
        self._out.line = outer
        return node_at(CVariable, node, name="sent")


def _whole(node: ast.expr, what: str) -> ast.expr:
    """Python will run its loops."""
    if must_be_split(node):
        raise Untranslatable(node.lineno, f"{what} may wait, or assigns with :=")
    return node


def _is_timed_or_a_verb(call: ast.Call) -> bool:
    is_timed = any(keyword.arg in ("timeout", None) for keyword in call.keywords)
    return is_timed or getattr(call.func, "attr", None) in WAITING_METHODS


def _unpacking_of(parent: ast.AST, operand: ast.expr) -> str | None:
    """What takes the operand's items now, if `parent` unpacks it."""
    match parent:
        case ast.Starred():
            return "[*VALUE]"
        case ast.keyword(None):
            return "{**VALUE}"
        case ast.Dict(keys, values) if (None, operand) in zip(keys, values, strict=True):
            return "{**VALUE}"
    return None


# These are not values of their own, but hold some.
_WRAPPERS = (ast.keyword, ast.Starred, ast.Slice, Start)
