"""Code generation for expressions that do not wait. Each becomes one C expression."""

import ast
import operator
import sys
from collections.abc import Sequence
from typing import Any, Protocol

from cimba._compile.fragments import Temporary, make_fragment
from cimba._compile.intrinsics import EXTREMES, FUNCTIONS, METHODS, Intrinsic, Result
from cimba._compile.scope import COMPREHENSIONS, Scope
from cimba._compile.unit import Link, Untranslatable
from cimba._compile.uses import span_of
from cimba._compile.writer import Writer, at
from cimba._engine import _logging, _processes
from cimba._model.call_sites import UNKNOWN, WAITING_METHODS, Site, own_nodes
from cimba._model.source import template
from cimba._model.structs import Struct

MOST_OPERANDS = 6
LOG_CALLS = (_logging.log_user, _logging.log_user_i64, _logging.log_user_f64)
_COMPARISONS: dict[type, str] = {
    **{ast.Eq: "Py_EQ", ast.NotEq: "Py_NE", ast.Lt: "Py_LT"},
    **{ast.LtE: "Py_LE", ast.Gt: "Py_GT", ast.GtE: "Py_GE"},
}
_UNARY: dict[type, str] = {ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert"}
_FOLDED: dict[type, Any] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub},
    **{ast.Mult: operator.mul, ast.Div: operator.truediv},
}
_DESCRIPTIONS: dict[type, str] = {
    **dict.fromkeys(COMPREHENSIONS, "a comprehension"),
    **{ast.JoinedStr: "an f-string", ast.Lambda: "a lambda", ast.Dict: "a dict", ast.Set: "a set"},
    **{ast.Subscript: "this index", ast.Call: "a call of this shape"},
}


class Register(ast.expr):
    """A value that the translation has in a C variable."""

    _fields = ("name",)
    name: str


class InPlace(ast.BinOp):
    """The operation of an augmented assignment."""


def register_at(place: ast.AST, name: str) -> Register:
    fields: dict[str, Any] = {"name": name}
    return ast.copy_location(Register(**fields), place)


class Observer(Protocol):
    """Is told what the function calls, and what in it stays in Python."""

    def calls(self, scope: Scope, callee: ast.expr, link: Link) -> None: ...
    def stays(self, scope: Scope, line: int, reason: str) -> None: ...
    def is_attribute(self, name: str) -> bool: ...


def line_of(node: Any) -> int:
    """The line that Python blames."""
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        node = node.func
    line: int = (node.end_lineno or node.lineno) if isinstance(node, ast.Attribute) else node.lineno
    return line


def padded(values: Sequence[str], count: int = MOST_OPERANDS) -> str:
    return ", ".join([*values, *["0"] * (count - len(values))])


class Expressions:
    def __init__(self, scope: Scope, writer: Writer, observer: Observer):
        self.scope, self.out, self.observer = scope, writer, observer

    def value(self, node: ast.expr, fleeting: bool = False) -> str:
        """A Value. If `fleeting`, it need last only until some Python code runs."""
        constant = self._constant_of(node)
        if constant is not UNKNOWN:
            return self.literal(constant)
        if self._is_computed(node):
            beside = self.out.double()
            return f"as_value({self._computed(node, beside)}, {beside})"
        text = self._native(node)
        if text is not None and not fleeting and self._is_borrowed(node):
            return f"keep_alive({text})"
        if text is None:
            reason = _DESCRIPTIONS.get(type(node), "this expression")
            self.observer.stays(self.scope, node.lineno, reason)
            text = self.fragment([template("return VALUE", node, VALUE=node)])
        return text

    def _is_borrowed(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Name) and not isinstance(node, Temporary):
            return not self.scope.is_own(node)
        if isinstance(node, ast.Call):
            intrinsic = self._function_intrinsic(node)
            return intrinsic.is_borrowed if intrinsic else self._is_struct_view(node)
        return isinstance(node, ast.Attribute | ast.Subscript)

    def _is_struct_view(self, call: ast.Call) -> bool:
        target = self.scope.fixed_value(call.func)
        is_struct = isinstance(target, type) and issubclass(target, Struct)
        return is_struct and len(call.args) == 1 and are_plain(call.args) and not call.keywords

    def number(self, node: ast.expr, beside: str, fleeting: bool = False) -> str:
        """A Value, or IN_DOUBLE with the float in `beside`."""
        constant = self._constant_of(node)
        if is_common_float(constant):
            return f"real_number({constant!r}, {beside})"
        if constant is UNKNOWN and isinstance(node, ast.Attribute):
            field = self.out.field(self.scope.mangled(node.attr))
            text = self.apply(f"get_number({field}, {{}}, {beside})", node, [node.value])
            return text if fleeting else f"keep_alive({text})"
        if constant is UNKNOWN and self._is_computed(node):
            return self._computed(node, beside)
        return f"number({self.value(node, fleeting)}, {beside})"

    def _is_computed(self, node: ast.expr) -> bool:
        """Whether it is arithmetic, or a call that gives a float."""
        if isinstance(node, ast.Call):
            return self._gives(node) in (Result.DOUBLE, Result.NUMBER)
        is_unary = isinstance(node, ast.UnaryOp) and type(node.op) in _UNARY
        return is_unary or isinstance(node, ast.BinOp)

    def _computed(self, node: ast.expr, beside: str) -> str:
        match node:
            case ast.BinOp(left, op, right):
                name = type(op).__name__ + " | IN_PLACE" * isinstance(node, InPlace)
                return at(node.lineno, f"arithmetic({name}, {self._pair(left, right, beside)})")
            case ast.UnaryOp(op, operand):
                function = _UNARY[type(op)]
            case ast.Call() if self._gives(node) is Result.DOUBLE:
                return f"real_number({self._intrinsic(node)}, {beside})"
            case ast.Call(func, [left, right]):
                operands = self._pair(left, right, beside, are_kept=True)
                name = EXTREMES[self.scope.fixed_value(func)]
                return at(line_of(node), f"extreme({name}, {operands})")
            case ast.Call(func, [operand]):
                function = self.scope.fixed_value(func).__name__
        given = self.number(operand, beside, fleeting=True)
        return at(line_of(node), f"apply(builtin_{function}, {given}, {beside})")

    def _pair(self, left: ast.expr, right: ast.expr, beside: str, are_kept: bool = False) -> str:
        """Two numbers and their doubles."""
        other = self.out.double()
        a = self.number(left, beside, self.is_quiet(right) and not are_kept)
        b = self.number(right, other, not are_kept)
        return f"{a}, {b}, {beside}, {other}"

    def _real(self, node: ast.expr, role: str, line: int) -> str:
        """A C double, converted as an argument of a hold or a draw is."""
        beside = self.out.double()
        return at(line, f"real_argument({self.number(node, beside, True)}, {beside}, {role})")

    def _native(self, node: ast.expr) -> str | None:
        unboxes = node not in self.scope.owners
        match node:
            case Register(name=name):
                return name
            case Temporary(slot=slot):
                return f"slots[{slot}]"
            case ast.Name(name):
                return self._variable(name, node.lineno)
            case ast.Attribute(owner, name):
                field = self.out.field(self.scope.mangled(name))
                return self.apply(f"get_field({field}, {{}}, {unboxes})", node, [owner])
            case ast.Subscript(container, ast.Tuple([row, column])) if are_plain([row, column]):
                return self.apply("get_cell({}, {}, {})", node, [container, row, column])
            case ast.Subscript(container, index) if is_plain_index(index):
                return self.apply(f"get_item({{}}, {{}}, {unboxes})", node, [container, index])
            case ast.Compare(left, [op], [right]) if type(op) in _COMPARISONS:
                form = f"comparison({_COMPARISONS[type(op)]}, {{}}, {{}})"
                return self.apply(form, node, [left, right])
            case ast.UnaryOp() | ast.Compare(ops=[_]):
                return f"boolean({self.condition(node)})"
            case ast.BoolOp():
                return self._short_circuit(node)
            case ast.IfExp(test, body, orelse):
                return f"({self.value(body)} if {self.condition(test)} else {self.value(orelse)})"
            case ast.Call():
                return self._unyielded(node)
        return self._display(node)

    def _short_circuit(self, node: ast.BoolOp) -> str:
        *firsts, last = node.values
        text, negation = self.value(last), "not " * isinstance(node.op, ast.And)
        for first in reversed(firsts):
            kept = self.out.register()
            test = at(node.lineno, f"truth(({kept} := {self.value(first)}))")
            text = f"({kept} if {negation}{test} else {text})"
        return text

    def _display(self, node: ast.expr) -> str | None:
        """A new tuple, list, dict or slice."""
        match node:
            case ast.Tuple(items) | ast.List(items) if are_plain(items):
                form = f"pack({isinstance(node, ast.List)}, {padded(['{}'] * len(items))})"
                return self.apply(form, node, items)
            case ast.Dict(keys, values) if all(keys) and 2 * len(keys) <= MOST_OPERANDS:
                items = [each for pair in zip(keys, values, strict=True) for each in pair if each]
                return at(node.lineno, f"new_dict({padded([*map(self.value, items)])})")
            case ast.Slice(start, stop, step):
                bounds = (self.value(n) if n else self.literal(None) for n in (start, stop, step))
                return f"new_slice({', '.join(bounds)})"
        return None

    def condition(self, node: ast.expr) -> str:
        """A C truth value."""
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return f"(not {self.condition(operand)})"
            case ast.BoolOp(op, values):
                return f"({f' {type(op).__name__.lower()} '.join(map(self.condition, values))})"
            case ast.Call() if self._gives(node) is Result.TRUTH:
                return f"({self._intrinsic(node)})"
            case ast.Compare(left, [op], [right]) if type(op) in _COMPARISONS:
                operands = self._pair(left, right, self.out.double())
                return at(node.lineno, f"compare({_COMPARISONS[type(op)]}, {operands})")
            case ast.Compare(left, [op], [right]):
                return self._compare(node, op, *self.operands([left, right]))
            case ast.Compare(left, ops, comparators):
                tests, previous = [], self.value(left)
                for op, right in zip(ops, comparators, strict=True):
                    kept = self.out.register()
                    tests.append(
                        self._compare(node, op, previous, f"({kept} := {self.value(right)})")
                    )
                    previous = kept
                return f"({' and '.join(tests)})"
        return at(node.lineno, f"truth({self.value(node, True)})")

    def _compare(self, node: ast.expr, op: ast.cmpop, left: str, right: str) -> str:
        if type(op) in _COMPARISONS:
            return at(node.lineno, f"compare_values({_COMPARISONS[type(op)]}, {left}, {right})")
        test = "is_same" if isinstance(op, ast.Is | ast.IsNot) else "contains"
        negation = "not " * isinstance(op, ast.IsNot | ast.NotIn)
        return f"({negation}{at(node.lineno, f'{test}({left}, {right})')})"

    def _constant_of(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.UnaryOp(ast.USub(), operand):
                value = self._constant_of(operand)
                return -value if type(value) in (int, float) else UNKNOWN
            case ast.BinOp(left, op, right) if type(op) in _FOLDED:
                a, b = self._constant_of(left), self._constant_of(right)
                if all(type(each) in (int, float) and 0 < abs(each) < 1e15 for each in (a, b)):
                    return _FOLDED[type(op)](a, b)
            case ast.Tuple(items):
                values = tuple(map(self._constant_of, items))
                return UNKNOWN if any(value is UNKNOWN for value in values) else values
        return UNKNOWN if isinstance(node, Temporary) else self.scope.fixed_value(node)

    def literal(self, value: Any) -> str:
        if value is None or isinstance(value, bool):
            return f"reference(Py_{value})"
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

    def is_quiet(self, node: ast.expr | None) -> bool:
        """Whether evaluating it surely runs no Python code."""
        if isinstance(node, ast.Call):
            return self.scope.fixed_value(node.func) in (_processes.now, _processes.current)
        is_simple = node is None or isinstance(node, ast.Name | Register)
        return is_simple or self._constant_of(node) is not UNKNOWN  # type: ignore[arg-type]

    def operands(self, nodes: Sequence[ast.expr | None]) -> list[str]:
        return [
            "0" if node is None else self.value(node, all(map(self.is_quiet, nodes[index + 1 :])))
            for index, node in enumerate(nodes)
        ]

    def apply(self, form: str, node: ast.AST, operands: Sequence[ast.expr | None]) -> str:
        return at(line_of(node), form.format(*self.operands(operands)))

    def discarded(self, node: ast.expr) -> str:
        """A Value that nothing will use."""
        intrinsic = self._function_intrinsic(node) if isinstance(node, ast.Call) else None
        if isinstance(node, ast.Call) and intrinsic and intrinsic.if_discarded:
            return self.apply(intrinsic.if_discarded, node, intrinsic.match(node) or [])
        return self.value(node)

    def _unyielded(self, call: ast.Call) -> str | None:
        text = self.call(call, Link.CALL)
        target = self.scope.fixed_value(call.func)
        names = getattr(call.func, "attr", None), getattr(target, "__name__", None)
        if text and not {*WAITING_METHODS, "hold", "suspend", "wait_process"}.isdisjoint(names):
            return f"unyielded(frame, {line_of(call)}, {text})"
        return text

    def call(self, call: ast.Call, link: Link) -> str | None:
        """None if it has to be a fragment."""
        text = self._call(call, link)
        if text is None or all(keyword.arg not in ("timeout", None) for keyword in call.keywords):
            return text
        return self.timed(call, text)

    def timed(self, call: ast.Call, text: str) -> str:
        """Judges a call that may time out at once.

        It passes the line if the result is discarded, minus that if it is returned, and else 0.
        """
        span, uses = span_of(call), self.scope.uses
        line = line_of(call) * ((span in uses.discarded) - (span in uses.returned))
        return at(line_of(call), f"timed(frame, {line}, {text})")

    def _call(self, call: ast.Call, link: Link) -> str | None:
        arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
        keywords = tuple(keyword.arg or "" for keyword in call.keywords)
        target = self.scope.fixed_value(call.func)
        if any(target is each for each in (globals, *LOG_CALLS)):
            return None
        if self._gives(call) in (Result.DOUBLE, Result.NUMBER):
            return self.value(call)
        if target is not UNKNOWN and (text := self._intrinsic(call)):
            return f"boolean({text})" if self._gives(call) is Result.TRUTH else text
        self.observer.calls(self.scope, getattr(call.func, "callee", None) or call.func, link)
        function, name = call.func, getattr(call.func, "attr", "")
        if not are_plain(arguments) or "" in keywords:
            return self._spread_call(call, link)
        if isinstance(function, ast.Attribute) and self.scope.value_of(function) is UNKNOWN:
            site = self.out.site(sys.intern(self.scope.mangled(name)), link, keywords)
            if name in METHODS and (matched := METHODS[name].match(call)) is not None:
                form = METHODS[name].form.replace("{}", site, 1)
                return self._owner_last(form, call, function.value, matched)
            if not self._may_change(name, arguments):
                owner, *values = map(self.value, [function.value, *arguments])
                return at(line_of(call), f"call_method({site}, {owner}, {padded(values)})")
        callee, body = self.value(function), self._spawned_body(call)
        values = [body, *map(self.value, arguments[1:])] if body else [*map(self.value, arguments)]
        site = self.out.site(None, link, keywords)
        return at(line_of(call), f"call({site}, {callee}, {padded(values)})")

    def _may_change(self, method: str, arguments: list[ast.expr]) -> bool:
        """Whether evaluating a call's arguments might reassign the attribute that it calls."""
        if self.observer.is_attribute(method):
            return True
        return not all(map(self.is_pure, arguments)) and self.scope.may_be_reassigned(method)

    def _spread_call(self, call: ast.Call, link: Link) -> str:
        """Python gathers the arguments, and words any error in them."""
        gather = template("(lambda *given, **named: (given, named))()", call).value
        gather.args, gather.keywords = call.args, call.keywords
        callee = self.value(call.func)
        packed = self.fragment([template("return GATHER", call, GATHER=gather)])
        return at(line_of(call), f"call_spread({self.out.site(None, link)}, {callee}, {packed})")

    def _owner_last(
        self, form: str, call: ast.Call, owner: ast.expr, arguments: list[ast.expr | None]
    ) -> str:
        are_pure = all(self.is_pure(each) for each in arguments if each is not None)
        if (are_pure and self._is_steady(owner)) or all(map(self._is_inert, arguments)):
            return self.apply(form, call, [*arguments, owner])
        first = self.out.register()
        found = f"({first} := {self.value(owner)})"
        return (
            f"({self.apply(form, call, [*arguments, register_at(owner, first)])} if {found} else 0)"
        )

    def _is_steady(self, node: ast.expr) -> bool:
        """Whether it is a variable, or a declared field of one: no draw or property."""
        if isinstance(node, ast.Attribute):
            return self.observer.is_attribute(node.attr) and self._is_steady(node.value)
        return isinstance(node, ast.Name)

    def _is_inert(self, node: ast.expr | None) -> bool:
        """Whether no call can change its value, and it cannot raise."""
        if isinstance(node, ast.Name):
            return self.scope.is_own(node) and node.id in self.out.bound
        return self.is_quiet(node)

    def is_pure(self, node: ast.AST) -> bool:
        """Whether it calls nothing that could change what another expression means."""
        calls = (each for each in ast.walk(node) if isinstance(each, ast.Call))
        return all((each := self._function_intrinsic(call)) and each.is_pure for call in calls)

    def _function_intrinsic(self, call: ast.Call) -> Intrinsic | None:
        target = self.scope.fixed_value(call.func)
        intrinsic = FUNCTIONS.get(target) if callable(target) else None
        return intrinsic if intrinsic and intrinsic.match(call) is not None else None

    def _gives(self, call: ast.Call) -> Result | None:
        intrinsic = self._function_intrinsic(call)
        return intrinsic.gives if intrinsic else None

    def _intrinsic(self, call: ast.Call) -> str | None:
        intrinsic = self._function_intrinsic(call)
        if self._is_struct_view(call):
            return self.apply("view_struct({}, {})", call, [call.func, *call.args])
        if intrinsic is None:
            return None
        matched, line = intrinsic.match(call) or [], line_of(call)
        if intrinsic.reals is not None:
            reals = (
                default if node is None else self._real(node, role, line)
                for node, (default, role) in zip(matched, intrinsic.reals, strict=True)
            )
            return at(line, intrinsic.form.format(*reals))
        if body := self._spawned_body(call):
            rest = ["0" if each is None else self.value(each) for each in matched[1:]]
            return at(line, intrinsic.form.format(body, *rest))
        return self.apply(intrinsic.form, call, matched)

    def _spawned_body(self, call: ast.Call) -> str | None:
        """The first argument of `spawn(f())`, made as a process and not run at once."""
        if self.scope.fixed_value(call.func) is not _processes.spawn or not call.args:
            return None
        link = Link.TWIN_SPAWN if self.scope.sites.get(call) is Site.SPAWN else Link.RUN
        body = self.call(call.args[0], link) if isinstance(call.args[0], ast.Call) else None
        return body and f"body_of({body})"

    def fragment(self, statements: list[ast.stmt]) -> str:
        """The Value that some Python statements return."""
        for statement in statements:
            for node in own_nodes(statement):
                if node in self.scope.sites or self.scope.is_wait(node):
                    raise Untranslatable(statement.lineno, "a call that may wait is in Python code")
            _Spiller(self).visit(statement)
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
        name = ast.copy_location(Temporary(f"_cimba_{slot}", ast.Load()), place)
        name.slot = slot
        return name


class _Spiller(ast.NodeTransformer):
    def __init__(self, expressions: Expressions):
        self._expressions = expressions

    def visit_Register(self, node: Register) -> Temporary:
        return self._expressions.spill(node.name, node)


def is_common_float(value: object) -> bool:
    return type(value) is float and (repr(value) == "0.0" or 1e-18 < abs(value) < 1e18)


def are_plain(nodes: Sequence[ast.expr]) -> bool:
    return len(nodes) <= MOST_OPERANDS and not any(isinstance(n, ast.Starred) for n in nodes)


def is_plain_index(index: ast.expr) -> bool:
    return are_plain(index.elts) if isinstance(index, ast.Tuple) else True
