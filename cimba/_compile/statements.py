"""Code generation for statements: control flow becomes jumps between a Step's states."""

import ast
import operator
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from cimba._compile.expressions import Expressions
from cimba._compile.intrinsics import LOG_CALLS
from cimba._compile.iteration import Iteration
from cimba._compile.nodes import CVariable, InPlace, are_plain, is_plain_index, line_of
from cimba._compile.patterns import Patterns
from cimba._compile.scope import LexicalScope, interrupts, is_wait, must_be_split
from cimba._compile.splitting import Splitter
from cimba._compile.typed_loops import typed_form
from cimba._compile.unit import RETURNED, TranslatedFunction, Untranslatable
from cimba._compile.writer import Label, Writer, at
from cimba._reader.call_graph import WhereItWaits
from cimba._reader.loops import Known
from cimba._reader.names import own_nodes
from cimba._reader.source import node_at, template, templates
from cimba._reader.waits import Wait

_SIMPLE = (ast.Expr, ast.Assign, ast.AnnAssign, ast.AugAssign)
_CALL_COST = 8  # in nodes of the syntax tree
_COLD = (ast.Import, ast.ImportFrom)


@dataclass
class _Block:
    """A statement that `break`, `continue` or `return` may have to leave."""

    handler: Label | None  # as they were outside it
    handled: str
    on_leaving: Callable[[], None]
    loop: tuple[Label, Label] | None = None  # where `continue` and `break` go


def translate(scope: LexicalScope) -> TranslatedFunction:
    unit, nodes = TranslatedFunction(scope.names, scope.waits), list(own_nodes(scope.body))
    unit.has_handlers = any(isinstance(node, ast.Try | ast.With) for node in nodes)
    expressions = Expressions(scope, Writer(unit, len(scope.slots)))
    _Translator(expressions).function()
    # A fragment costs more than it would in Python, which the rest has to repay.
    cost = expressions.left_to_python + _CALL_COST * len(unit.python_lines)
    has_helpers = any(scope.graph.reach(call.node, scope.names).helpers for call in unit.calls)
    if cost > len(nodes) / 2 and not has_helpers:  # which would stay in Python with it
        line = min(each.line for each in unit.python_lines)
        raise Untranslatable(line, "compiling would not make it faster")
    return unit


class _Translator(ast.NodeVisitor):
    def __init__(self, expressions: Expressions):
        self._scope, self._out = expressions.scope, expressions.out
        self._expressions, self._effects = expressions, expressions.effects
        self._value = expressions.value
        self._splitter = Splitter(expressions, self)
        self._labels: dict[ast.stmt, Label] = {}  # where a typed loop may hand over
        self._blocks: list[_Block] = []

    def function(self) -> None:
        self._out.bound = frozenset(self._scope.parameters) - self._scope.transient
        for name in sorted(self._scope.shared - set(self._scope.free)):
            self._out.write(f"share(slots + {self._scope.slots[name]})")
        self.run(self._scope.body.body)
        self._return(ast.Constant(None))
        self._out.finish()

    def run(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            if self._out.reachable:
                with self._out.statement(statement.lineno):
                    if statement in self._labels:
                        self._out.start(self._labels[statement])
                    self.visit(statement)
                    # The objects that its calls made and dropped may have finalizers.
                    if isinstance(statement, _SIMPLE) and self._may_leave_objects(statement):
                        self._out.write("unpark(parked)")

    def _may_leave_objects(self, statement: Any) -> bool:
        # The scheduler lets go of them whenever a process waits.
        value = statement.value
        value = (
            value.call
            if isinstance(value, Wait)
            else value.value
            if isinstance(value, ast.Yield)
            else value
        )
        if isinstance(statement, ast.Expr) and is_wait(statement.value):
            return not self._splitter.always_waits(value)
        return not self._effects.is_pure(statement)

    def generic_visit(self, node: Any) -> None:
        # A fragment can neither jump, nor assign to a variable that is in a slot.
        if type(node).__name__ in ("TryStar", "TypeAlias"):
            raise Untranslatable(node.lineno, "it has an `except*` or a `type` statement")
        if not isinstance(node, _COLD):
            self._expressions.leave_to_python(node, "this statement")
        self._out.write(f"({self._expressions.fragment([node])})")

    def _nothing(self, node: ast.stmt) -> None:
        pass

    visit_Pass = visit_Global = visit_Nonlocal = _nothing

    def visit_FunctionDef(self, node: ast.FunctionDef) -> None:
        if made := self._expressions.function(node):
            self._store_variable(node.name, made)
        else:
            self.generic_visit(node)

    def visit_Delete(self, node: ast.Delete) -> None:
        match node.targets:
            case [ast.Subscript(container, index)] if is_plain_index(index):
                delete = node_at(Known, node, value=operator.delitem)
                self.visit(template("F(A, B)", node.targets[0], F=delete, A=container, B=index))
            case _:
                self.generic_visit(node)

    def visit_Raise(self, node: ast.Raise | ast.Assert) -> None:
        if isinstance(node, ast.Raise) and node.exc and not interrupts(node):
            error, cause = self._value(node.exc), self._value(node.cause) if node.cause else 0
            self._out.leave(f"return ({at(node.lineno, f'throw({error}, {cause})')})")
        else:
            self._out.leave(f"return ({self._expressions.fragment([node])})")

    def visit_Assert(self, node: ast.Assert) -> None:
        if not sys.flags.optimize:
            failure = template("assert False", self._scope.raise_within(node))
            failure.msg = node.msg
            failed = ast.copy_location(ast.UnaryOp(ast.Not(), node.test), node)
            self._splitter.branch(failed, lambda: self.visit_Raise(failure), None)

    def visit_Expr(self, node: ast.Expr) -> None:
        value, call = self._splitter.settled(node.value), node.value
        if isinstance(call, Wait) and call.waiting is not WhereItWaits.ALWAYS:
            call = call.call
        if self._is_log_call(value):  # Python makes the call, so that it names the user's line
            arguments = [self._splitter.kept(argument) for argument in value.args]
            logged = self._expressions.in_python(
                node_at(ast.Call, value, func=value.func, args=arguments, keywords=[])
            )
            self._out.write(f"({logged})", f"is_logged({self._value(arguments[0])})")
        elif isinstance(call, ast.Call):
            result = self._expressions.calls.discarded(value)
            self._out.write(f"discard(frame, {line_of(call)}, {result})")
        elif not isinstance(value, CVariable | ast.Constant):
            self._out.write(f"received({self._value(value)})")

    def _is_log_call(self, node: ast.expr) -> bool:
        match node:
            case ast.Call(function, [_, *_] as arguments, []) if are_plain(arguments):
                return any(self._scope.names.value_of(function) is each for each in LOG_CALLS)
        return False

    # Assignments

    def held(self, node: ast.expr) -> CVariable:
        """Evaluate an expression now, to last until the statement's end."""
        return self._computed(f"keep_alive({self._value(node, used_at_once=True)})", node)

    def visit_Assign(self, node: ast.Assign) -> None:
        value = self._splitter.settled(node.value)
        value = self.held(value) if len(node.targets) > 1 else value
        for target in node.targets:
            self.store(target, value)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value is not None:
            self.store(node.target, self._splitter.settled(node.value))

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        target: Any = node.target
        if isinstance(target, ast.Subscript) and not is_plain_index(target.slice):
            return self.generic_visit(node)
        waits = interrupts(node)

        def once(operand: ast.expr) -> ast.expr:
            if waits:
                return self._splitter.kept(operand)  # type: ignore[no-any-return]
            return operand if self._scope.is_own(operand) else self.held(operand)

        if isinstance(target, ast.Attribute):
            target = ast.Attribute(once(target.value), target.attr, ast.Load())
        elif isinstance(target, ast.Subscript):
            target = ast.Subscript(once(target.value), once(target.slice), ast.Load())
        ast.copy_location(target, node.target)
        left, right = once(target) if waits else target, self._splitter.settled(node.value)
        self.store(target, ast.copy_location(InPlace(left, node.op, right), node))

    def _computed(self, value: str, place: ast.AST) -> CVariable:
        name = self._out.declare("Value")
        self._out.write(f"{name} = ({value})")
        return node_at(CVariable, place, name=name)

    def store(self, target: ast.expr, value: ast.expr) -> None:
        if must_be_split(target):
            raise Untranslatable(target.lineno, "the target of an assignment may wait")

        match target:
            case ast.Name(name):
                self._store_variable(name, self._value(value, True))
            case ast.Attribute(owner, name):
                field = self._out.field(self._scope.mangled(name))
                beside = self._out.double()
                new = self._expressions.number(value, beside, self._effects.is_quiet(owner))
                text = f"set_field({new}, {beside}, {field}, {self._expressions.owner(owner)})"
                self._out.write(f"({at(line_of(target), text)})")
            case ast.Subscript(container, index) if is_plain_index(index):
                beside, are_quiet = (
                    self._out.double(),
                    all(map(self._effects.is_quiet, [container, index])),
                )
                new = self._expressions.number(value, beside, are_quiet)
                text = f"put_item({new}, {beside}, {self._expressions.item(container, index)})"
                self._out.write(f"({at(target.lineno, text)})")
            case ast.Tuple(targets) | ast.List(targets):
                for each, item in zip(targets, self.unpacked(target, value), strict=True):
                    self.store(each.value if isinstance(each, ast.Starred) else each, item)
            case _:
                kept = self._splitter.kept(value)
                self.generic_visit(template("TARGET = VALUE", target, TARGET=target, VALUE=kept))

    def _store_variable(self, name: str, value: str) -> None:
        if name not in self._scope.slots:
            self._out.write(f"set_global({value}, {self._out.site(name)})")
        elif name in self._scope.shared:
            self._out.write(f"set_shared({value}, slots[{self._scope.slots[name]}])")
        else:
            self._out.write(f"assign(slots + {self._scope.slots[name]}, {value})")
            self._out.bound |= {name} - self._scope.transient

    def unpacked(self, target: ast.Tuple | ast.List, value: ast.expr) -> list[CVariable]:
        targets = target.elts
        star = next((i for i, each in enumerate(targets) if isinstance(each, ast.Starred)), -1)
        match value:
            case ast.Tuple(parts) if star < 0 and are_plain(parts) and len(parts) == len(targets):
                return [self.held(part) for part in parts]
        # Python unpacks whatever is not a sequence of the right length, and words the errors.
        whole, kept = self.held(value), self._expressions.temporary(value)
        names = [f"_cimba_item_{number}" for number in range(len(targets))]
        stars = ("*" * isinstance(each, ast.Starred) for each in targets)
        pattern = ", ".join(star + name for star, name in zip(stars, names, strict=True))
        unpack = self._expressions.fragment(
            [
                template(f"[{pattern}] = VALUE", target, VALUE=kept),
                template(f"return (*[{', '.join(names)}],)", value),
            ]
        )
        given = f"{whole.name}, {len(targets)}"
        quick = f"tuple_of({given})" if star < 0 else f"sequence_parts({given}, {star}, True)"
        found = self._computed(quick, value)
        unpacking = f"assign(slots + {kept.slot}, {whole.name}); {found.name} = ({unpack})"
        self._out.write(unpacking, f"not {found.name} or {found.name} == reference(Py_None)")
        items = (f"tuple_item({found.name}, {number})" for number in range(len(targets)))
        return [self._computed(item, value) for item in items]

    # Control flow

    def visit_If(self, node: ast.If) -> None:
        otherwise = (lambda: self.run(node.orelse)) if node.orelse else None
        self._splitter.branch(node.test, lambda: self.run(node.body), otherwise)

    def visit_Match(self, node: ast.Match) -> None:
        subject, end = self._splitter.kept(node.subject), self._out.label()
        for case in node.cases:
            other = self._out.label()
            for name, kept in (
                Patterns(self._expressions).test(case.pattern, subject, other).items()
            ):
                self._store_variable(name, self._value(kept))
            if case.guard:
                condition = self._expressions.condition(self._splitter.settled(case.guard))
                self._out.jump(other, f"not {condition}")
            self.run(case.body)
            self._out.jump(end)
            self._out.start(other)
        self._out.start(end)

    def visit_While(self, node: ast.While) -> None:
        def test(exhausted: Label) -> None:
            if not (isinstance(node.test, ast.Constant) and node.test.value):
                condition = self._expressions.condition(self._splitter.settled(node.test))
                self._out.jump(exhausted, f"not {condition}")

        self._loop(node, test)

    def visit_For(self, node: ast.For, is_generator: bool = False) -> None:
        iteration = Iteration(node, self._splitter.settled(node.iter), self._expressions, self)
        outer = self._out.is_in_generator
        self._out.is_in_generator |= is_generator
        self._loop(node, iteration.advance, iteration)
        self._out.is_in_generator = outer

    def _loop(
        self,
        node: ast.While | ast.For,
        test: Callable[[Label], None],
        iteration: Iteration | None = None,
    ) -> None:
        out = self._out
        top, exhausted, end, ordinary, entry = (out.label() for _ in range(5))
        out.start(top)
        out.write("next_round(parked)")
        if typed := typed_form(node, self._scope, out):
            site = out.site(None)
            self._labels |= typed.labels
            out.leave(f"go_to({entry.state})", f"is_worth_entering({site})")
            out.start(ordinary)
        test(exhausted)
        with self._block(iteration.let_go if iteration else lambda: None, loop=(top, end)):
            self.run(node.body)
        out.jump(top)
        if typed:
            typed.write(entry, ordinary, iteration.slots[0] if iteration else 0, site)
        out.start(exhausted)
        if iteration:
            iteration.let_go(is_exhausted=True)
        self.run(node.orelse)
        if end.bound is not None:
            out.start(end)

    def visit_Continue(self, node: ast.Continue) -> None:
        depth = max(index for index, block in enumerate(self._blocks) if block.loop)
        loop = self._blocks[depth].loop
        assert loop is not None
        leaves = isinstance(node, ast.Break)
        with self._unwound(depth + (not leaves)):
            self._out.jump(loop[leaves])

    visit_Break = visit_Continue  # type: ignore[assignment]

    def visit_Return(self, node: ast.Return) -> None:
        value = node.value or ast.copy_location(ast.Constant(None), node)
        has_cleanup = any(block.loop is None for block in self._blocks)
        result = self._splitter.kept(value) if has_cleanup else self._splitter.settled(value)
        with self._unwound(0 if has_cleanup else len(self._blocks)):
            self._return(result)

    def _return(self, result: ast.expr) -> None:
        value = self._value(result, True)
        is_lasting = isinstance(result, ast.Constant)  # its site holds it
        self._out.write(f"sent = ({value})" if is_lasting else f"sent = keep_alive({value})")
        self._out.give("sent", RETURNED)

    # Exceptions

    @contextmanager
    def _block(
        self,
        on_leaving: Callable[[], None],
        *,
        loop: tuple[Label, Label] | None = None,
        handler: Label | None = None,
        handled: str | None = None,
    ) -> Iterator[None]:
        out = self._out
        block = _Block(out.handler, out.handled, on_leaving, loop)
        self._blocks.append(block)
        if handler:
            out.lead_to(handler)
        self._set_context(handler or out.handler, handled or out.handled)
        yield
        self._blocks.pop()
        self._set_context(block.handler, block.handled)

    def _set_context(self, handler: Label | None, handled: str) -> None:
        if handled != self._out.handled:
            self._out.write(f"handling(frame, {handled})")
        self._out.handler, self._out.handled = handler, handled

    @contextmanager
    def _unwound(self, depth: int) -> Iterator[None]:
        """Write the leaving of the blocks from `depth` inwards, for a jump out of them."""
        blocks, context = self._blocks[:], (self._out.handler, self._out.handled)
        while len(self._blocks) > depth:
            block = self._blocks.pop()
            self._set_context(block.handler, block.handled)
            block.on_leaving()
        yield
        self._blocks = blocks
        self._set_context(*context)

    def _guarded(
        self,
        body: Callable[[], None],
        on_leaving: Callable[[], None],
        on_success: Callable[[], None],
        on_error: Callable[[str, Label], None],
    ) -> None:
        """`on_error` is given the exception, and where to jump so as not to raise it again."""
        handler, end, slot = self._out.label(), self._out.label(), self._out.slots()
        with self._block(on_leaving, handler=handler):
            body()
        on_success()
        self._out.jump(end)
        self._out.start(handler)
        self._out.write(f"assign(slots + {slot}, sent)")
        # As in Python, the loops that the exception has left let go of their iterators.
        self._out.write(f"clear_slots(slots + {slot + 1}, {self._out.unit.size - slot - 1})")
        with self._block(lambda: None, handled=f"slots[{slot}]"):
            on_error(f"slots[{slot}]", end)
        self._out.leave(f"return ({at(0, f'reraise(slots[{slot}])')})")
        self._out.start(end)

    def visit_Try(self, node: ast.Try) -> None:
        def handle(error: str, end: Label) -> None:
            for handler in node.handlers:
                with self._out.statement(handler.lineno):
                    self._handler(handler, error, end)

        def attempt() -> None:
            if node.handlers:
                body, orelse = (lambda: self.run(node.body)), (lambda: self.run(node.orelse))
                self._guarded(body, lambda: None, orelse, handle)
            else:
                self.run(node.body)

        def clean_up(*_: object) -> None:
            self.run(node.finalbody)

        if node.finalbody:
            self._guarded(attempt, clean_up, clean_up, clean_up)
        else:
            attempt()

    def _handler(self, handler: ast.ExceptHandler, error: str, end: Label) -> None:
        other, name = self._out.label(), handler.name
        if handler.type is not None:
            classes = self._value(self._splitter.settled(handler.type))
            self._out.jump(other, f"not catches({error}, {classes})")
        if name is not None:
            self._store_variable(name, error)

        def unbind() -> None:
            if name in self._scope.shared:
                deletion = templates(f"{name} = None; del {name}", handler)
                self._out.write(f"({self._expressions.fragment(deletion)})")
            elif name in self._scope.slots:
                self._out.write(f"unbind(slots + {self._scope.slots[name]})")

        with self._block(unbind):
            self.run(handler.body)
        unbind()
        self._out.jump(end)
        self._out.start(other)

    def visit_With(self, node: ast.With, first: int = 0) -> None:
        if first == len(node.items):
            return self.run(node.body)
        item, slot = node.items[first], self._out.slots()
        manager = self._value(self._splitter.settled(item.context_expr))
        entered = self._computed(f"open_context(slots + {slot}, {manager})", node)

        def body() -> None:
            if item.optional_vars is not None:
                self.store(item.optional_vars, entered)
            self.visit_With(node, first + 1)

        def closing(error: str) -> str:
            return f"close_context(frame, {node.lineno}, slots[{slot}], {error})"

        def close() -> None:
            self._out.write(f"({at(node.lineno, closing('0'))})")

        def close_after(error: str, end: Label) -> None:
            self._out.jump(end, closing(error))

        self._guarded(body, close, close, close_after)
