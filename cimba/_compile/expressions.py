"""Code generation for expressions that do not wait. Each becomes one C expression."""

import ast
import sys
from collections.abc import Sequence
from functools import reduce
from typing import Any

from cimba._compile.calls import Calls
from cimba._compile.effects import Effects
from cimba._compile.fragments import make_fragment
from cimba._compile.intrinsics import EXTREMES, Result
from cimba._compile.nodes import CVariable, InPlace, Temporary, are_plain, is_plain_index, line_of
from cimba._compile.operators import COMPARISONS, UNARY, constant_of, is_common_float
from cimba._compile.scope import LexicalScope, is_wait, names_in
from cimba._compile.unit import PythonLine, Untranslatable
from cimba._compile.writer import Writer, at
from cimba._reader.loops import COMPREHENSIONS, Loop, Source
from cimba._reader.names import UNKNOWN, own_nodes
from cimba._reader.source import copied_tree, node_at, template
from cimba._reader.waits import Start

_DISPLAYS: dict[type, str] = {ast.Tuple: "new_tuple", ast.List: "new_list", ast.Set: "new_set"}
_DESCRIPTIONS: dict[type, str] = {
    **dict.fromkeys((*COMPREHENSIONS, Loop), "a comprehension"),
    **{ast.GeneratorExp: "a generator expression", ast.Lambda: "a lambda", ast.Set: "a set"},
    **{ast.Subscript: "this index", ast.Call: "a call of this shape"},
}


class Expressions:
    """Where a method takes `used_at_once`, what it gives may then be borrowed."""

    def __init__(self, scope: LexicalScope, out: Writer):
        self.scope, self.out = scope, out
        self.effects = Effects(scope, out)
        self.calls = Calls(self)
        self.left_to_python = 0  # nodes, but for those that seldom run

    def value(self, node: ast.expr, used_at_once: bool = False, as_object: bool = False) -> str:
        """A Value. `as_object` says that there is no use in taking a number out of its object."""
        constant = constant_of(node, self.scope)
        if constant is not UNKNOWN:
            return self.literal(constant, as_object)
        if self._is_computed(node):
            beside = self.out.double()
            return f"as_value({self._computed(node, beside)}, {beside})"
        text = self._native(node, not as_object)
        if text is None:
            self.leave_to_python(node, _DESCRIPTIONS.get(type(node), "this expression"))
            return self.in_python(node)
        return text if used_at_once or not self.effects.is_borrowed(node) else f"keep_alive({text})"

    def number(self, node: ast.expr, beside: str, used_at_once: bool = False) -> str:
        """A Value, or IN_DOUBLE with the float in `beside`."""
        constant = constant_of(node, self.scope)
        if is_common_float(constant):
            return f"real_number({constant!r}, {beside})"
        if constant is UNKNOWN and isinstance(node, ast.Attribute):
            field = self.out.field(self.scope.mangled(node.attr))
            text = at(line_of(node), f"get_number({field}, {self.owner(node.value)}, {beside})")
            return text if used_at_once else f"keep_alive({text})"
        if constant is UNKNOWN and self._is_computed(node):
            return self._computed(node, beside)
        return f"number({self.value(node, used_at_once)}, {beside})"

    def owner(self, node: ast.expr) -> str:
        """A Value that is only to be looked into."""
        return self.value(node, used_at_once=True, as_object=True)

    def _is_computed(self, node: ast.expr) -> bool:
        """Whether it is arithmetic, or a call that gives a float."""
        if isinstance(node, ast.UnaryOp):
            return type(node.op) in UNARY
        return isinstance(node, ast.BinOp) or self.calls.gives(node) in (
            Result.DOUBLE,
            Result.NUMBER,
        )

    def _computed(self, node: ast.expr, beside: str) -> str:
        match node:
            case ast.BinOp(left, op, right):
                name = type(op).__name__ + " | IN_PLACE" * isinstance(node, InPlace)
                return at(node.lineno, f"arithmetic({name}, {self._pair(left, right, beside)})")
            case ast.UnaryOp(op, operand):
                function = UNARY[type(op)]
            case ast.Call() if self.calls.gives(node) is Result.DOUBLE:
                return f"real_number({self.calls.direct(node)}, {beside})"
            case ast.Call(func, [left, right]):
                operands = self._pair(left, right, beside, are_kept=True)
                name = EXTREMES[self.scope.fixed_value(func)]
                return at(line_of(node), f"extreme({name}, {operands})")
            case ast.Call(func, [operand]):
                function = self.scope.fixed_value(func).__name__
        given = self.number(operand, beside, used_at_once=True)
        return at(line_of(node), f"apply(builtin_{function}, {given}, {beside})")

    def _pair(self, left: ast.expr, right: ast.expr, beside: str, are_kept: bool = False) -> str:
        """Two numbers and their doubles."""
        other = self.out.double()
        a = self.number(left, beside, self.effects.is_quiet(right) and not are_kept)
        b = self.number(right, other, not are_kept)
        return f"{a}, {b}, {beside}, {other}"

    def _native(self, node: ast.expr, unboxes: bool) -> str | None:
        match node:
            case CVariable(name=name):
                return name
            case Temporary(slot=slot):
                return f"slots[{slot}]"
            case Source(id=name):
                return f"take(slots + {self.scope.slots[name]})"
            case ast.Name(name):
                return self._variable(name, node.lineno)
            case ast.Attribute(owner, name):
                field = self.out.field(self.scope.mangled(name))
                return at(line_of(node), f"get_field({field}, {self.owner(owner)}, {unboxes})")
            case ast.Subscript(container, ast.Tuple([row, column])) if are_plain([row, column]):
                return self.apply("get_cell({}, {}, {})", node, [container, row, column])
            case ast.Subscript(container, index) if is_plain_index(index):
                return at(node.lineno, f"get_item({self.item(container, index)}, {unboxes})")
            case ast.Compare(left, [op], [right]) if type(op) in COMPARISONS:
                form = f"comparison({COMPARISONS[type(op)]}, {{}}, {{}})"
                return self.apply(form, node, [left, right])
            case ast.Compare(ops=[_, _, *_]):
                return self._short_circuit(self._unchained(node))
            case ast.UnaryOp() | ast.Compare():
                return f"boolean({self.condition(node)})"
            case ast.BoolOp():
                return self._short_circuit(node)
            case ast.IfExp(test, body, orelse):
                return f"({self.value(body)} if {self.condition(test)} else {self.value(orelse)})"
            case ast.Call():
                return self.calls.unyielded(node)
            case ast.Lambda():
                return self.function(node)
        text = self._display(node)
        return text and at(node.lineno, text)

    def item(self, container: ast.expr, index: ast.expr) -> str:
        """Two arguments: a container and an index."""
        first = self.value(container, self.effects.is_quiet(index), as_object=True)
        return f"{first}, {self.value(index, used_at_once=True)}"

    def _short_circuit(self, node: ast.BoolOp) -> str:
        *firsts, last = node.values
        text, negation = self.value(last), "not " * isinstance(node.op, ast.And)
        for first in reversed(firsts):
            kept = self.out.declare("Value")
            test = at(node.lineno, f"truth(({kept} := {self.value(first)}))")
            text = f"({kept} if {negation}{test} else {text})"
        return text

    def _display(self, node: ast.expr) -> str | None:
        """A new container, slice or string."""
        match node:
            case ast.Set() if not names_in(node):
                return None  # Python has a frozenset for it, which gives it its own order
            case ast.Tuple(items) | ast.List(items) | ast.Set(items) if are_plain(items):
                return f"{_DISPLAYS[type(node)]}({self._objects(items)})"
            case ast.Tuple(items) | ast.List(items):
                entries = [
                    each.value if isinstance(each, ast.Starred) else [each] for each in items
                ]
                made = self._pieced("list", entries, node.lineno)
                return f"as_tuple({made})" if isinstance(node, ast.Tuple) else made
            case ast.Dict(keys, values):
                pairs = zip(keys, values, strict=True)
                return self._pieced("dict", [[k, v] if k else v for k, v in pairs], node.lineno)
            case ast.Slice(start, stop, step):
                bounds = (self.value(n) if n else self.literal(None) for n in (start, stop, step))
                return f"new_slice({', '.join(bounds)})"
            case ast.JoinedStr([ast.FormattedValue() as part]):
                return self._display(part)
            case ast.JoinedStr(parts) if are_plain(parts):
                return f"new_text({self._objects(parts)})"
            case ast.FormattedValue(shown, conversion, None):
                return f"formatted({self.value(shown)}, {conversion}, 0)"
            case ast.FormattedValue(shown, conversion, ast.JoinedStr([ast.Constant() as form])):
                return f"formatted({self.value(shown)}, {conversion}, {self.value(form)})"
        return None

    def _pieced(self, kind: str, entries: Sequence[list[ast.expr] | ast.expr], line: int) -> str:
        """A list or a dict. An entry has an item, or a key and a value; or it is to be unpacked."""
        pieces: list[Any] = [[]]
        for each in entries:
            if type(each) is type(pieces[-1]) is list and are_plain([*pieces[-1], *each]):
                pieces[-1] = [*pieces[-1], *each]
            else:
                pieces.append(each)
        first, *later = (
            at(line, f"new_{kind}({self._objects(each)})")
            if type(each) is list
            else self.value(each)
            for each in pieces
        )
        return reduce(lambda text, more: at(line, f"joined_{kind}({text}, {more})"), later, first)

    def _objects(self, nodes: Sequence[ast.expr]) -> str:
        return self.out.array([self.value(each, as_object=True) for each in nodes])

    def function(self, node: ast.Lambda | ast.FunctionDef) -> str | None:
        """A new function, if it is nothing but its code and its cells."""
        code, parameters = self.scope.code_of(node), list(ast.walk(node.args))
        extras = (
            getattr(node, name, None) for name in ("decorator_list", "returns", "type_params")
        )
        if code is None or any(extras) or any(isinstance(x, ast.expr) for x in parameters):
            return None
        cells = self.out.array([f"slots[{self.scope.slots[name]}]" for name in code.co_freevars])
        return f"new_function({self.out.site(code)}, {cells})"

    def condition(self, node: ast.expr) -> str:
        """A C truth value."""
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return f"(not {self.condition(operand)})"
            case ast.BoolOp(op, values):
                return f"({f' {type(op).__name__.lower()} '.join(map(self.condition, values))})"
            case ast.Call() if self.calls.gives(node) is Result.TRUTH:
                return f"({self.calls.direct(node)})"
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as op], [ast.Constant(str(text))]):
                interned = f"constant_object({self.out.site(sys.intern(text))})"
                form = f"compare_text({COMPARISONS[type(op)]}, {self.owner(left)}, {interned})"
                return at(node.lineno, form)
            case ast.Compare(left, [op], [right]) if type(op) in COMPARISONS:
                operands = self._pair(left, right, self.out.double())
                return at(node.lineno, f"compare({COMPARISONS[type(op)]}, {operands})")
            case ast.Compare(left, [ast.In() | ast.NotIn() as op], [ast.Set(items)]) if all(
                isinstance(each, ast.Constant) for each in items
            ):
                members = self.literal(frozenset(each.value for each in items))  # type: ignore[attr-defined]
                return self._compare(node, op, self.value(left), members)
            case ast.Compare(left, [op], [right]):
                return self._compare(node, op, *self.operands([left, right]))
            case ast.Compare():
                return self.condition(self._unchained(node))
        return at(node.lineno, f"truth({self.value(node, True)})")

    def _unchained(self, chain: ast.Compare) -> ast.BoolOp:
        """`a < b < c` as `a < b and b < c`, with `b` evaluated once."""
        tests, left = [], self.value(chain.left)
        for op, operand in zip(chain.ops, chain.comparators, strict=True):
            kept = self.out.declare("Value")
            right = f"({kept} := {self.value(operand)})"
            a, b = (node_at(CVariable, chain, name=each) for each in (left, right))
            tests.append(node_at(ast.Compare, chain, left=a, ops=[op], comparators=[b]))
            left = kept
        return node_at(ast.BoolOp, chain, op=ast.And(), values=tests)

    def _compare(self, node: ast.expr, op: ast.cmpop, left: str, right: str) -> str:
        if type(op) in COMPARISONS:
            return at(node.lineno, f"compare_values({COMPARISONS[type(op)]}, {left}, {right})")
        test = "is_same" if isinstance(op, ast.Is | ast.IsNot) else "contains"
        negation = "not " * isinstance(op, ast.IsNot | ast.NotIn)
        return f"({negation}{at(node.lineno, f'{test}({left}, {right})')})"

    def literal(self, value: object, as_object: bool = False) -> str:
        if value is None or isinstance(value, bool):
            return f"reference(Py_{value})"
        if as_object or type(value) is str:
            value = self.scope.texts.get(value, value) if type(value) is str else value
            return f"constant_object({self.out.site(value)})"
        if type(value) is int and abs(value) < 2**30:
            return f"small_int({value})"
        if is_common_float(value):
            return f"small_float({value!r})"
        return f"constant({self.out.site(value)})"

    def _variable(self, name: str, line: int) -> str:
        if name not in self.scope.slots:
            return at(line, f"get_global({self.out.site(name)})")
        slot = f"slots[{self.scope.slots[name]}]"
        if name in self.scope.shared:
            return at(line, f"get_shared({self.out.site(name)}, {slot}, {name in self.scope.free})")
        return slot if name in self.out.bound else at(line, f"local({self.out.site(name)}, {slot})")

    def operands(
        self, nodes: Sequence[ast.expr | None], before: ast.expr | None = None
    ) -> list[str]:
        """Values that last until they, and then `before`, have all been evaluated."""
        return [
            "0"
            if node is None
            else self.value(node, all(map(self.effects.is_quiet, [*nodes[index + 1 :], before])))
            for index, node in enumerate(nodes)
        ]

    def apply(self, form: str, node: ast.AST, operands: Sequence[ast.expr | None]) -> str:
        return at(line_of(node), form.format(*self.operands(operands)))

    def leave_to_python(self, node: ast.expr | ast.stmt | ast.pattern, what: str) -> None:
        self.left_to_python += sum(1 for _ in own_nodes(node))
        line = PythonLine(self.scope.code.co_filename, node.lineno, f"Python evaluates {what}")
        self.out.unit.python_lines.add(line)

    def in_python(self, node: ast.expr) -> str:
        if isinstance(node, ast.FormattedValue):
            node = node_at(ast.JoinedStr, node, values=[node])
        return self.fragment([template("return VALUE", node, VALUE=node)])

    def fragment(self, statements: list[ast.stmt]) -> str:
        """The Value that some Python statements return."""
        statements = list(map(_AsPython(self).visit, copied_tree(statements)))
        for node in own_nodes(ast.Module(statements, [])):
            if is_wait(node) or isinstance(node, Start):
                raise Untranslatable(line_of(node), "it may wait in code that Python has to run")
            if isinstance(node, ast.NamedExpr):
                raise Untranslatable(node.lineno, "it assigns with := in code that Python runs")
        code, subject = make_fragment(self.scope, statements, self.out.bound)
        self.out.unit.fragments.append(code)
        first = statements[0]
        adds_no_line = isinstance(first, ast.Raise) and first.exc is None  # to the traceback
        return at(0 if adds_no_line else first.lineno, f"fragment(frame, {self.out.site(subject)})")

    def spill(self, value: str, place: ast.AST, into: Temporary | None = None) -> Temporary:
        """Keep a Value in a slot, where it outlasts waits and fragments can reach it."""
        into = into or self.temporary(place)
        self.out.write(f"assign(slots + {into.slot}, {value})")
        return into

    def temporary(self, place: ast.AST) -> Temporary:
        slot = self.out.slots()
        return node_at(Temporary, place, id=f"_cimba_{slot}", ctx=ast.Load(), slot=slot)


class _AsPython(ast.NodeTransformer):
    def __init__(self, expressions: Expressions):
        self._expressions = expressions

    def visit_CVariable(self, node: CVariable) -> Temporary:
        return self._expressions.spill(node.name, node)

    def visit_Loop(self, node: Loop) -> ast.expr:
        return node.original
