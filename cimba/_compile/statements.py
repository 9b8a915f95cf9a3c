"""Code generation for statements: control flow becomes jumps between a Step's states."""

import ast
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from cimba._compile.expressions import (
    LOG_CALLS,
    Expressions,
    InPlace,
    Observer,
    Register,
    are_plain,
    is_plain_index,
    line_of,
    padded,
    register_at,
)
from cimba._compile.scope import Scope
from cimba._compile.unit import RETURNED, Unit, Untranslatable
from cimba._compile.waits import Waits
from cimba._compile.writer import Label, Writer, at
from cimba._model.call_sites import Site, own_nodes
from cimba._model.source import template

_SIMPLE = (ast.Expr, ast.Assign, ast.AnnAssign, ast.AugAssign)
_SET_ITEM = "set_item({}, {}, {})"
_COLD = (ast.Raise, ast.Import, ast.ImportFrom)


@dataclass
class _Block:
    """A statement that `break`, `continue` or `return` may have to leave."""

    handler: Label | None  # as they were outside it
    handled: str
    on_leaving: Callable[[], None]
    loop: tuple[Label, Label] | None = None  # where `continue` and `break` go


def translate(scope: Scope, observer: Observer) -> Unit:
    unit = Unit(scope.function, scope.mode)
    unit.has_handlers = any(isinstance(node, ast.Try | ast.With) for node in own_nodes(scope.body))
    _Statements(scope, Writer(unit, len(scope.slots)), observer).function()
    return unit


class _Statements(ast.NodeVisitor):
    def __init__(self, scope: Scope, out: Writer, observer: Observer):
        self._scope, self._out, self._observer = scope, out, observer
        self._expressions = Expressions(scope, out, observer)
        self._value = self._expressions.value
        self._waits = Waits(self._expressions, self._store)
        self._blocks: list[_Block] = []

    def function(self) -> None:
        self._out.bound = frozenset(self._scope.parameters) - self._scope.transient
        for name in sorted(self._scope.shared - set(self._scope.free)):
            self._out.write(f"share(slots + {self._scope.slots[name]})")
        self._run(self._scope.body.body)
        self._return(ast.Constant(None))
        self._out.finish()

    def _run(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            if self._out.reachable:
                with self._out.statement(statement.lineno):
                    self.visit(statement)
                    # The objects that its calls made and dropped may have finalizers.
                    if isinstance(statement, _SIMPLE) and self._may_leave_objects(statement):
                        self._out.write("unpark(parked)")

    def _may_leave_objects(self, statement: Any) -> bool:
        # The scheduler lets go of them whenever a process waits.
        value = statement.value.value if isinstance(statement.value, ast.Yield) else statement.value
        if isinstance(statement, ast.Expr) and self._scope.is_wait(statement.value):
            return not self._waits.always_waits(value)
        return not self._expressions.is_pure(statement)

    def generic_visit(self, node: Any) -> None:
        if any(isinstance(each, ast.Return | ast.Break | ast.Continue) for each in _inside(node)):
            raise Untranslatable(node.lineno, f"it has a {type(node).__name__} statement")
        if not isinstance(node, _COLD):
            self._observer.stays(self._scope, node.lineno, "this statement")
        self._out.write(f"({self._expressions.fragment([node])})")

    def _nothing(self, node: ast.stmt) -> None:
        pass

    visit_Pass = visit_Global = visit_Nonlocal = _nothing

    def visit_Raise(self, node: ast.Raise) -> None:
        self._out.leave(f"return ({self._expressions.fragment([node])})")

    def visit_Assert(self, node: ast.Assert) -> None:
        if not sys.flags.optimize:
            failure = template("assert False", self._scope.raise_within(node))
            failure.msg = node.msg
            failed = ast.copy_location(ast.UnaryOp(ast.Not(), node.test), node)
            self._waits.branch(failed, lambda: self.visit_Raise(failure), None)

    def visit_Expr(self, node: ast.Expr) -> None:
        value, site = self._waits.settled(node.value), self._scope.sites.get(node.value)
        if self._is_log_call(value):  # Python makes the call, so that it names the user's line
            arguments = [self._waits.kept(argument) for argument in value.args]
            call = ast.copy_location(ast.Call(value.func, arguments, []), value)
            logged = self._expressions.fragment([template("CALL", node, CALL=call)])
            self._out.write(f"({logged})", f"is_logged({self._value(arguments[0])})")
        elif isinstance(node.value, ast.Call) and site is not Site.WAITS:
            result = self._expressions.discarded(value)
            self._out.write(f"discard(frame, {line_of(node.value)}, {result})")
        elif not isinstance(value, Register | ast.Constant):
            self._out.write(f"received({self._value(value)})")

    def _is_log_call(self, node: ast.expr) -> bool:
        match node:
            case ast.Call(function, [_, *_] as arguments, []) if are_plain(arguments):
                return any(self._scope.fixed_value(function) is each for each in LOG_CALLS)
        return False

    # Assignments

    def _held(self, node: ast.expr) -> Register:
        """Evaluate an expression now, to last until the statement's end."""
        name = self._out.register()
        self._out.write(f"{name} = keep_alive({self._value(node, True)})")
        return register_at(node, name)

    def visit_Assign(self, node: ast.Assign) -> None:
        value = self._waits.settled(node.value)
        value = self._held(value) if len(node.targets) > 1 else value
        for target in node.targets:
            self._store(target, value)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value is not None:
            self._store(node.target, self._waits.settled(node.value))

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        target: Any = node.target
        if isinstance(target, ast.Subscript) and not is_plain_index(target.slice):
            return self.generic_visit(node)
        waits = self._scope.interrupts(node)

        def once(operand: ast.expr) -> ast.expr:
            if waits:
                return self._waits.kept(operand)  # type: ignore[no-any-return]
            return operand if self._scope.is_own(operand) else self._held(operand)

        if isinstance(target, ast.Attribute):
            target = ast.Attribute(once(target.value), target.attr, ast.Load())
        elif isinstance(target, ast.Subscript):
            target = ast.Subscript(once(target.value), once(target.slice), ast.Load())
        ast.copy_location(target, node.target)
        left, right = once(target) if waits else target, self._waits.settled(node.value)
        self._store(target, ast.copy_location(InPlace(left, node.op, right), node))

    def _computed(self, value: str, place: ast.AST) -> Register:
        name = self._out.register()
        self._out.write(f"{name} = ({value})")
        return register_at(place, name)

    def _store(self, target: ast.expr, value: ast.expr) -> None:
        if self._scope.interrupts(target):
            raise Untranslatable(target.lineno, "the target of an assignment may wait")

        match target:
            case ast.Name(name):
                self._store_variable(name, self._value(value, True))
            case ast.Attribute(owner, name):
                field = self._out.field(self._scope.mangled(name))
                beside = self._out.double()
                new = self._expressions.number(value, beside, self._expressions.is_quiet(owner))
                text = f"set_field({new}, {beside}, {field}, {self._value(owner, True)})"
                self._out.write(f"({at(line_of(target), text)})")
            case ast.Subscript(container, index) if is_plain_index(index):
                operands = [value, container, index]
                self._out.write(f"({self._expressions.apply(_SET_ITEM, target, operands)})")
            case ast.Tuple(targets) | ast.List(targets):
                for each, item in zip(targets, self._unpacked(targets, value), strict=True):
                    self._store(each.value if isinstance(each, ast.Starred) else each, item)
            case _:
                kept = self._waits.kept(value)
                self.generic_visit(template("TARGET = VALUE", target, TARGET=target, VALUE=kept))

    def _store_variable(self, name: str, value: str) -> None:
        if name not in self._scope.slots:
            self._out.write(f"set_global({value}, {self._out.site(name)})")
        elif name in self._scope.shared:
            self._out.write(f"set_shared({value}, slots[{self._scope.slots[name]}])")
        else:
            self._out.write(f"assign(slots + {self._scope.slots[name]}, {value})")
            self._out.bound |= {name} - self._scope.transient

    def _unpacked(self, targets: list[ast.expr], value: ast.expr) -> list[Register]:
        is_simple = not any(isinstance(each, ast.Starred) for each in targets)
        match value:
            case ast.Tuple(parts) if is_simple and are_plain(parts) and len(parts) == len(targets):
                return [self._held(part) for part in parts]
        # Python unpacks whatever is not a tuple of the right length, and words the errors.
        whole, kept = self._held(value), self._expressions.temporary(value)
        names = [f"_cimba_item_{number}" for number in range(len(targets))]
        stars = ("*" * isinstance(each, ast.Starred) for each in targets)
        pattern = ", ".join(star + name for star, name in zip(stars, names, strict=True))
        unpack = self._expressions.fragment(
            [
                template(f"[{pattern}] = VALUE", targets[0] if targets else value, VALUE=kept),
                template(f"return (*[{', '.join(names)}],)", value),
            ]
        )
        self._out.write(
            f"assign(slots + {kept.slot}, {whole.name}); {whole.name} = ({unpack})",
            f"not is_tuple_of({whole.name}, {len(targets)})" if is_simple else None,
        )
        items = (f"tuple_item({whole.name}, {number})" for number in range(len(targets)))
        return [self._computed(item, value) for item in items]

    # Control flow

    def visit_If(self, node: ast.If) -> None:
        otherwise = (lambda: self._run(node.orelse)) if node.orelse else None
        self._waits.branch(node.test, lambda: self._run(node.body), otherwise)

    def visit_Match(self, node: ast.Match) -> None:
        # Python picks the case, and binds its names.
        self._observer.stays(self._scope, node.lineno, "matching a pattern")
        cases = [
            ast.match_case(case.pattern, case.guard, [template(f"return {number}", case.pattern)])
            for number, case in enumerate(node.cases)
        ]
        pick = ast.copy_location(ast.Match(self._waits.settled(node.subject), cases), node)
        picked = self._computed(self._expressions.fragment([pick]), node)
        end = self._out.label()
        for number, case in enumerate(node.cases):
            other = self._out.label()
            self._out.jump(other, f"{picked.name} != small_int({number})")
            self._run(case.body)
            self._out.jump(end)
            self._out.start(other)
        self._out.start(end)

    def visit_While(self, node: ast.While) -> None:
        def test(exhausted: Label) -> None:
            if not (isinstance(node.test, ast.Constant) and node.test.value):
                condition = self._expressions.condition(self._waits.settled(node.test))
                self._out.jump(exhausted, f"not {condition}")

        self._loop(node, test, lambda: None)

    def visit_For(self, node: ast.For) -> None:
        source, slot = self._waits.settled(node.iter), self._out.slots(3)
        bounds = self._range_bounds(source)
        if bounds:
            operands = padded(self._expressions.operands(bounds), 3)
            self._out.write(f"start_range(slots + {slot}, {operands})")
        else:
            self._out.write(f"start_loop(slots + {slot}, {self._value(source)})")

        def test(exhausted: Label) -> None:
            item = register_at(node, self._out.register())
            self._out.jump(exhausted, f"not next_in(slots + {slot}, &{item.name}, {bool(bounds)})")
            self._store(node.target, item)

        self._loop(node, test, lambda: self._out.write(f"assign(slots + {slot}, small_int(0))"))

    def _range_bounds(self, source: ast.expr) -> list[ast.expr]:
        """The arguments, if it is a plain call of `range`."""
        match source:
            case ast.Call(function, bounds, []) if len(bounds) <= 3 and are_plain(bounds):
                return bounds if self._scope.fixed_value(function) is range else []
        return []

    def _loop(
        self,
        node: ast.While | ast.For,
        test: Callable[[Label], None],
        on_leaving: Callable[[], None],
    ) -> None:
        top, exhausted, end = self._out.label(), self._out.label(), self._out.label()
        self._out.start(top)
        self._out.write("next_round(parked)")
        test(exhausted)
        with self._block(on_leaving, loop=(top, end)):
            self._run(node.body)
        self._out.jump(top)
        self._out.start(exhausted)
        self._run(node.orelse)
        if end.bound is not None:
            self._out.start(end)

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
        result = self._waits.kept(value) if has_cleanup else self._waits.settled(value)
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
                body, orelse = (lambda: self._run(node.body)), (lambda: self._run(node.orelse))
                self._guarded(body, lambda: None, orelse, handle)
            else:
                self._run(node.body)

        def clean_up(*_: object) -> None:
            self._run(node.finalbody)

        if node.finalbody:
            self._guarded(attempt, clean_up, clean_up, clean_up)
        else:
            attempt()

    def _handler(self, handler: ast.ExceptHandler, error: str, end: Label) -> None:
        other, name = self._out.label(), handler.name
        if handler.type is not None:
            classes = self._value(self._waits.settled(handler.type))
            self._out.jump(other, f"not catches({error}, {classes})")
        if name is not None:
            self._store_variable(name, error)

        def unbind() -> None:
            if name in self._scope.slots and name not in self._scope.shared:
                self._out.write(f"unbind(slots + {self._scope.slots[name]})")

        with self._block(unbind):
            self._run(handler.body)
        unbind()
        self._out.jump(end)
        self._out.start(other)

    def visit_With(self, node: ast.With, first: int = 0) -> None:
        if first == len(node.items):
            return self._run(node.body)
        item, slot = node.items[first], self._out.slots()
        manager = self._value(self._waits.settled(item.context_expr))
        entered = self._computed(f"open_context(slots + {slot}, {manager})", node)

        def body() -> None:
            if item.optional_vars is not None:
                self._store(item.optional_vars, entered)
            self.visit_With(node, first + 1)

        def closing(error: str) -> str:
            return f"close_context(frame, {node.lineno}, slots[{slot}], {error})"

        def close() -> None:
            self._out.write(f"({at(node.lineno, closing('0'))})")

        def close_after(error: str, end: Label) -> None:
            self._out.jump(end, closing(error))

        self._guarded(body, close, close, close_after)


def _inside(node: ast.AST) -> Iterator[ast.AST]:
    is_definition = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    return iter(()) if is_definition else own_nodes(node)
