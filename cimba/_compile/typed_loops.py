"""Gives a loop that only computes with numbers a second form, whose variables are C doubles.

That form is entered at the top of the ordinary loop. At a statement that it cannot run exactly as
Python would, it puts its variables back, and jumps to the same statement in the ordinary form.
"""

import ast
from collections.abc import Iterator
from typing import Any

from cimba._compile.intrinsics import EXTREMES, NUMBER_FUNCTIONS
from cimba._compile.operators import COMPARISONS, constant_of
from cimba._compile.scope import LexicalScope
from cimba._compile.unit import TranslatedFunction
from cimba._compile.writer import Label, Writer
from cimba._engine._processes import now
from cimba._reader.names import UNKNOWN, own_nodes

_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow)
_LEAST_WORK = 3  # operators; with fewer, the second form does not repay its build time


class _NotNumeric(Exception):
    pass


def typed_form(loop: ast.For | ast.While, scope: LexicalScope, out: Writer) -> "TypedLoop | None":
    scratch = Writer(TranslatedFunction(scope.names, scope.waits), 0)
    return TypedLoop(loop, scope, out) if TypedLoop(loop, scope, scratch).pays() else None


class TypedLoop:
    """`labels` has the start of each statement in the ordinary form."""

    def __init__(self, loop: ast.For | ast.While, scope: LexicalScope, out: Writer):
        self._loop, self._scope, self._out = loop, scope, out
        self.labels = {statement: out.label() for statement in _handed_over(loop.body)}
        nodes = list(own_nodes(ast.Module([loop], [])))
        stores = [x for x in nodes if isinstance(getattr(x, "ctx", None), ast.Store)]
        self._assigned = {x.id for x in stores if isinstance(x, ast.Name)}
        self._stored_attributes = {x.attr for x in stores if isinstance(x, ast.Attribute)}
        owners = (x.value for x in nodes if isinstance(x, ast.Attribute | ast.Subscript))
        # These stay in their slots.
        self._objects = {x.id for x in owners if isinstance(x, ast.Name)}
        self._is_range = isinstance(loop, ast.For) and bool(scope.range_bounds(loop.iter))
        if isinstance(loop, ast.For) and not self._is_range:
            self._objects.add(getattr(loop.target, "id", ""))
        self._counter = [
            out.declare("int64_t") for _ in range(3 * self._is_range)
        ]  # next, stop, step
        target = getattr(getattr(loop, "target", None), "id", "")
        is_counted = self._is_range and sum(getattr(x, "id", "") == target for x in stores) == 1
        self._counted = target if is_counted else ""  # only the range assigns that variable
        self._entry: dict[str, str] = {}  # by what is worked out on entry: its C variable
        self._numbers: dict[str, str] = {}  # likewise, by the name of a variable that changes
        self._work = 0

    def pays(self) -> bool:
        """Whether a usual round has nothing but arithmetic, and enough of it."""
        loop = self._loop
        try:
            if isinstance(loop, ast.While):
                self._real(loop.test)
            elif not self._scope.is_own(loop.target) or self._is_range == self._is_object(
                loop.target
            ):
                return False
            for statement in loop.body:
                self._check(statement)
        except _NotNumeric:
            return False
        return self._work >= _LEAST_WORK

    def _check(self, statement: ast.stmt) -> None:
        if isinstance(statement, ast.If):
            self._real(statement.test)
            for each in (*statement.body, *statement.orelse):
                self._attempt(self._check, each)
        elif not isinstance(statement, ast.Pass | ast.Break | ast.Continue):
            list(self._assignment(statement))

    def _attempt(self, action: Any, statement: ast.stmt) -> bool:
        try:
            action(statement)
        except _NotNumeric:
            return False
        return True

    # Statements

    def write(self, entry: Label, ordinary: Label, slot: int, site: str) -> None:
        """`ordinary` is where that form starts a round, and `slot` the first that a `for` has."""
        out = self._out
        self._top, self._exit = out.label(), out.label()
        self._target, rounds = out.declare("int"), out.declare("Py_ssize_t")
        self._exits: set[int] = set()
        counter = self._counter
        out.start_anyway(self._top)
        self._hand_over(ordinary, f"{rounds} > 10000")  # where Ctrl-C is heard
        self._next_round(ordinary, slot)
        out.write(f"{rounds} += 1")
        self._run(self._loop.body)
        out.jump(self._top)
        out.start_anyway(self._exit)
        for name, variable in self._numbers.items():
            out.write(f"put_back(slots + {self._scope.slots[name]}, {variable})")
        if counter:
            out.write(f"slots[{slot}] = small_int({counter[0]})")
        out.write(f"settle({site}, {rounds}); count_rounds({rounds})")
        for state in sorted(self._exits):
            out.leave(f"go_to({state})", f"{self._target} == {state}")
        out.start_anyway(entry)
        if isinstance(self._loop, ast.For):
            is_ours = f"is_exact_range(slots + {slot})" if counter else f"slots[{slot + 1}]"
            out.leave(f"go_to({ordinary.state})", f"not ({is_ours})")
        for offset, variable in enumerate(counter):
            out.write(f"{variable} = int_in(slots[{slot + offset}])")
        for name, variable in self._numbers.items():
            out.write(f"{variable} = real_of(slots[{self._scope.slots[name]}])")
        for text, variable in self._entry.items():
            out.write(f"{variable} = {text}")
        out.write(f"{rounds} = 0")
        out.jump(self._top)

    def _next_round(self, ordinary: Label, slot: int) -> None:
        """The ordinary form also takes the loop's last step, which finds that it is over."""
        loop: Any = self._loop
        if isinstance(loop, ast.While):
            test = self._evaluated(self._real(loop.test))
            self._hand_over(ordinary, f"is_spoilt({test}) or {test}.value == 0")
        elif self._counter:
            current, stop, step = self._counter
            self._hand_over(
                ordinary, f"({current} >= {stop} if {step} > 0 else {current} <= {stop})"
            )
            self._out.write(f"{self._number(loop.target.id)} = Real({current}, 0)")
            self._out.write(f"{current} += {step}")
        else:
            item = f"object_in(table_of(slots[{slot}]), int_in(slots[{slot + 1}]))"
            self._hand_over(
                ordinary, f"not rebind(slots + {self._scope.slots[loop.target.id]}, {item})"
            )
            self._out.write(f"slots[{slot + 1}] += small_int(1) - INT")

    def _hand_over(self, label: Label, condition: str | None = None) -> None:
        self._exits.add(label.state)
        self._out.leave(f"{self._target} = {label.state}; go_to({self._exit.state})", condition)

    def _run(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            if self._out.reachable and not self._attempt(self._statement, statement):
                self._hand_over(self.labels[statement])

    def _statement(self, statement: ast.stmt) -> None:
        out, label = self._out, self.labels[statement]
        if isinstance(statement, ast.If):
            test, other, end = self._evaluated(self._real(statement.test)), out.label(), out.label()
            self._hand_over(label, f"is_spoilt({test})")
            out.jump(other, f"{test}.value == 0")
            self._run(statement.body)
            out.jump(end)
            out.start(other)
            self._run(statement.orelse)
            out.start(end)
        elif isinstance(statement, ast.Continue):
            out.jump(self._top)
        elif not isinstance(statement, ast.Pass):
            for text, is_test in list(self._assignment(statement)):
                self._hand_over(label, f"not {text}") if is_test else out.write(text)

    def _assignment(self, statement: ast.stmt) -> Iterator[tuple[str, bool]]:
        """Its steps, each with whether it is a test. None has an effect before the last test."""
        match statement:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                pass
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                targets, values = [target], [value]
            case ast.AugAssign(target, op, value):
                targets, values = [target], [ast.BinOp(target, op, value)]
            case _:
                raise _NotNumeric
        match targets:
            case [ast.Name(name) as target] if self._scope.is_own(target) and self._is_object(
                target
            ):
                yield f"rebind(slots + {self._scope.slots[name]}, {self._object(values[0])})", True
            case [ast.Attribute(owner, name)]:
                field = self._out.field(self._scope.mangled(name))
                yield (
                    f"put_attribute({self._real(values[0])}, {field}, {self._object(owner)})",
                    True,
                )
            case [ast.Subscript() as target]:
                yield f"put_element({self._real(values[0])}, {self._place(target)})", True
            case _:
                if not all(self._scope.is_own(x) and not self._is_object(x) for x in targets):
                    raise _NotNumeric
                results = [self._out.declare("Real") for _ in values]
                for result, value in zip(results, values, strict=True):
                    yield f"{result} = {self._real(value)}", False
                    yield f"fits_value({result})", True
                for result, target in zip(results, targets, strict=True):
                    yield f"{self._number(target.id)} = {result}", False  # type: ignore[attr-defined]

    # Expressions

    def _real(self, node: ast.expr) -> str:
        constant = constant_of(node, self._scope)
        if type(constant) in (bool, int, float) and abs(constant) < 1e15:
            return f"Real({float(constant)!r}, {_TYPES[type(constant)]})"
        match node:
            case ast.Constant(value) if not isinstance(value, int | float):
                raise _NotNumeric
            case ast.Name(name) if name in self._assigned and not self._is_object(node):
                if not self._scope.is_own(node):
                    raise _NotNumeric
                return self._number(name)
            case ast.Name() | ast.Attribute() | ast.Constant():
                return self._hoisted(node, "Real", f"real_of({self._object(node)})")
            case ast.Subscript():
                return f"element_of({self._place(node)})"
        self._work += 1
        match node:
            case ast.BinOp(left, op, right) if isinstance(op, _OPERATORS):
                return f"compute({type(op).__name__}, {self._real(left)}, {self._real(right)})"
            case ast.UnaryOp(ast.USub(), operand):
                return f"transform(builtin_neg, {self._real(operand)})"
            case ast.UnaryOp(ast.Not(), operand):
                return f"negation({self._real(operand)})"
            case ast.IfExp(test, body, orelse):
                return f"choice({self._real(test)}, {self._real(body)}, {self._real(orelse)})"
            case ast.BoolOp(op, values):
                joint = "conjunction" if isinstance(op, ast.And) else "disjunction"
                return _folded(joint, list(map(self._real, values)))
            case ast.Compare(left, ops, others) if all(type(op) in COMPARISONS for op in ops):
                sides = list(map(self._real, [left, *others]))
                pairs = zip(ops, sides, sides[1:], strict=False)
                tests = [f"relation({COMPARISONS[type(op)]}, {a}, {b})" for op, a, b in pairs]
                return _folded("conjunction", tests)
            case ast.Call() if constant is not UNKNOWN:
                return self._on_entry("Real", f"real_of({self._object(node)})")
            case ast.Call(callee, arguments, []):
                return self._call(self._scope.fixed_value(callee), list(map(self._real, arguments)))
        raise _NotNumeric

    def _call(self, function: Any, arguments: list[str]) -> str:
        if function is now and not arguments:
            return self._on_entry("Real", "Real(verb_now(), IS_FLOAT)")
        if any(function is each for each in NUMBER_FUNCTIONS) and len(arguments) == 1:
            return f"transform(builtin_{function.__name__}, {arguments[0]})"
        if any(function is each for each in EXTREMES) and len(arguments) == 2:
            return f"utmost({EXTREMES[function]}, {arguments[0]}, {arguments[1]})"
        raise _NotNumeric

    def _object(self, node: ast.expr) -> str:
        """A Value, or zero."""
        scope, out = self._scope, self._out
        if (constant := constant_of(node, scope)) is not UNKNOWN:
            return f"constant({out.site(constant)})"
        match node:
            case ast.Name(name) if name in self._assigned and not scope.is_own(node):
                raise _NotNumeric
            case ast.Name(name) if name in self._assigned and not self._is_object(node):
                raise _NotNumeric
            case ast.Name(name) if name not in scope.slots:
                return self._on_entry("Value", f"glance_global({out.site(name)})")
            case ast.Name(name):
                slot = f"slots[{scope.slots[name]}]"
                return f"glance_shared({slot})" if name in scope.shared else slot
            case ast.Attribute(owner, name):
                field = out.field(scope.mangled(name))
                return self._hoisted(node, "Value", f"attribute_of({field}, {self._object(owner)})")
            case ast.Subscript():
                return f"object_in({self._place(node)})"
        raise _NotNumeric

    def _place(self, node: ast.Subscript) -> str:
        """Elements and an index."""
        match node.slice:
            case ast.Tuple([row, column]):
                table = f"row_of({self._table(node.value)}, {self._index(row)}, True)"
                return f"{table}, {self._index(column)}"
        return f"{self._table(node.value)}, {self._index(node.slice)}"

    def _index(self, node: ast.expr) -> str:
        if isinstance(node, ast.Name) and node.id == self._counted:
            return f"({self._counter[0]} - {self._counter[2]})"
        return f"index_of({self._real(node)})"

    def _table(self, node: ast.expr) -> str:
        if isinstance(node, ast.Subscript):
            return f"row_of({self._place(node)}, False)"
        return self._hoisted(node, "Elements", f"table_of({self._object(node)})")

    def _is_object(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and node.id in self._objects

    def _hoisted(self, node: ast.expr, kind: str, text: str) -> str:
        """Works it out on entry, if no round can change it."""
        while isinstance(node, ast.Attribute) and node.attr not in self._stored_attributes:
            node = node.value
        is_steady = isinstance(node, ast.Name) and node.id not in self._assigned
        return self._on_entry(kind, text) if is_steady or isinstance(node, ast.Constant) else text

    def _on_entry(self, kind: str, text: str) -> str:
        if text not in self._entry:
            self._entry[text] = self._out.declare(kind)
        return self._entry[text]

    def _number(self, name: str) -> str:
        if name not in self._numbers:
            self._numbers[name] = self._out.declare("Real")
        return self._numbers[name]

    def _evaluated(self, text: str) -> str:
        variable = self._out.declare("Real")
        self._out.write(f"{variable} = {text}")
        return variable


_TYPES = {int: "0", float: "IS_FLOAT", bool: "IS_BOOL"}


def _handed_over(statements: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in statements:
        yield statement
        if isinstance(statement, ast.If):
            yield from _handed_over([*statement.body, *statement.orelse])


def _folded(function: str, operands: list[str]) -> str:
    *firsts, text = operands
    for first in reversed(firsts):
        text = f"{function}({first}, {text})"
    return text
