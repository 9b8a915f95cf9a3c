"""Analysis of one function: where its names live, what they mean, and which calls wait."""

import ast
import dis
import itertools
import re
from collections.abc import Iterator
from functools import cached_property
from inspect import CO_GENERATOR, CO_OPTIMIZED, CO_VARARGS, CO_VARKEYWORDS
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, ModuleType
from typing import Any, TypeGuard

from cimba._compile.nodes import are_plain, line_of
from cimba._compile.unit import Untranslatable
from cimba._compile.uses import Uses, span_of
from cimba._experiment.objects import closed_over, nested_codes
from cimba._model.structs import Struct
from cimba._reader.call_graph import CallGraph
from cimba._reader.loops import COMPREHENSIONS, Loop, write_loops
from cimba._reader.names import UNKNOWN, own_nodes
from cimba._reader.source import definition_of, mangled, template, templates
from cimba._reader.waits import Wait, mark_waits

_CLOSURES = (ast.Lambda, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.GeneratorExp)
_NEED_A_FRAME = {"locals", "vars", "dir", "eval", "exec", "breakpoint", "_getframe", "currentframe"}
# These are taken to keep their attributes through a run.
_FIXED_MODULES = re.compile(r"cimba(\..*)?|math")
_FIXED_CLASSES = (int, float, range, str, zip, enumerate)


def names_in(node: ast.AST) -> set[str]:
    """Every variable that the node mentions, in nested scopes too."""
    names: set[str] = set()
    for each in ast.walk(node):
        names.update(_bound_by(each), _assigned_by(each))
        if isinstance(each, ast.Name):
            names.add(each.id)
        elif isinstance(each, ast.Nonlocal):
            names.update(each.names)
    return names


def _bound_by(node: ast.AST) -> Iterator[str]:
    """The names that a node binds or unbinds, if Python has to run it."""
    match node:
        case ast.alias(name=name, asname=alias):
            yield alias or name.partition(".")[0]
        case ast.Name(id=name, ctx=ast.Del()):
            yield name
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            yield name


def _assigned_by(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Name(id=name, ctx=ast.Store()) | ast.MatchMapping(rest=str(name)):
            yield name
        case ast.MatchAs(name=str(name)) | ast.MatchStar(name=str(name)):
            yield name


def _outer_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes of a function's own scope. Those that open another are given but not entered."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, (*_CLOSURES, *COMPREHENSIONS)):
            yield from _outer_nodes(child)


def inner_functions(outer: FunctionType) -> Iterator[FunctionType]:
    """A function like each that it defines, with the values that it has captured itself."""
    cells = {name: CellType(value) for name, value in closed_over(outer).items()}
    for code in list(nested_codes(outer.__code__))[1:]:
        if code.co_flags & CO_OPTIMIZED and (
            code.co_name.isidentifier() or code.co_name == "<lambda>"
        ):
            closure = tuple(cells.get(name, CellType()) for name in code.co_freevars)
            yield FunctionType(code, outer.__globals__, closure=closure)


def _check_loops(definition: ast.FunctionDef) -> None:
    """Python may run through a set of constants in another order than that set would have."""
    for source in (getattr(node, "iter", None) for node in own_nodes(definition)):
        if isinstance(source, ast.Set) and not names_in(source):
            raise Untranslatable(source.lineno, "it loops over a set of constants")


class _WithoutScopes(ast.NodeTransformer):
    """Puts back the comprehensions whose variables need a scope of their own."""

    def visit_Loop(self, loop: Loop) -> ast.AST:
        return loop.original if loop.needs_scope else self.generic_visit(loop)


class _Counters(ast.NodeTransformer):
    """Writes `for i, x in enumerate(items)` as a loop through the items, which counts them."""

    def __init__(self, scope: "LexicalScope"):
        self._scope = scope
        self._prefixes = (f"_cimba_counted{number}_" for number in itertools.count())

    def visit(self, node: Any) -> Any:
        if isinstance(node, (*_CLOSURES, *COMPREHENSIONS)):
            return node
        self.generic_visit(node)
        if isinstance(node, Loop):
            node.operands[0].value, start = self._counted(node.operands[0].value, node.loop)
            node.before += start
        elif isinstance(node, ast.For):
            node.iter, start = self._counted(node.iter, node)
            return [*start, node] if start else node
        return node

    def _counted(self, source: ast.expr, loop: ast.For) -> tuple[ast.expr, list[ast.stmt]]:
        """What the loop is now to run through, and the statements that go before it."""
        match source, loop.target:
            case ast.Call(function, [items, *more], named), ast.Tuple([index, item]):
                first = [*more, *(each.value for each in named if each.arg == "start")]
            case _:
                return source, []
        fits = len(more) + len(named) == len(first) <= 1 and are_plain([items, index, item])
        fits &= all(isinstance(each, ast.Constant) and type(each.value) is int for each in first)
        if not fits or self._scope.fixed_value(function) is not enumerate:
            return source, []
        prefix, place = next(self._prefixes), loop.target
        steps = f"INDEX = {prefix}next; {prefix}next += 1"
        if isinstance(index, ast.Name) and isinstance(item, ast.Name) and index.id != item.id:
            loop.target = item
        else:
            loop.target = template(f"{prefix}item = 0", place).targets[0]
            steps += f"; ITEM = {prefix}item"
        vars(loop)["enumerated_at"] = line_of(source)  # which Python blames if it has no items
        loop.body[:0] = templates(steps, place, INDEX=index, ITEM=item)
        return items, templates(f"{prefix}next = {ast.unparse(first[0]) if first else 0}", place)


class LexicalScope:
    def __init__(
        self, function: FunctionType, definition: ast.FunctionDef, waits: bool, graph: CallGraph
    ):
        code = function.__code__
        self.function, self.code, self.waits, self.graph = function, code, waits, graph
        self.names, self.free = graph.names(function, definition), code.co_freevars
        _check_loops(definition)
        if waits and not code.co_flags & CO_GENERATOR:
            mark_waits(definition, self.names, graph)
        write_loops(definition, self.names, lambda _: True)
        self.body = _WithoutScopes().visit(ast.Module(definition.body, []))
        self._check_names()
        _Counters(self).visit(self.body)
        self.uses = Uses(self.body)
        nodes = list(_outer_nodes(self.body))
        gathering = (code.co_flags & (CO_VARARGS | CO_VARKEYWORDS)).bit_count()
        self.parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + gathering]
        self.globals = {
            name for node in nodes if isinstance(node, ast.Global) for name in node.names
        }
        # A handler's name is unbound again at its end.
        self.transient = {n.name for n in nodes if isinstance(n, ast.ExceptHandler) and n.name}
        bound_in_python = {name for node in nodes for name in _bound_by(node)}
        assigned = {name for node in nodes for name in _assigned_by(node)}
        others = (assigned | bound_in_python | self.transient) - self.globals
        names = dict.fromkeys([*self.parameters, *self.free, *sorted(others)])
        self.slots = {name: slot for slot, name in enumerate(names)}
        closures = (node for node in ast.walk(self.body) if isinstance(node, _CLOSURES))
        captured = {name for node in closures for name in names_in(node)} & {*code.co_cellvars}
        # These live in cells, which fragments of Python and nested functions share with us.
        self.shared = (captured | bound_in_python | set(self.free)) & names.keys()
        for call in nodes:
            match call:
                case ast.Call(callee, []) if (
                    self.names.value_of(callee) is super and "__class__" in self.free
                ):
                    given = ("__class__", *self.parameters[: min(code.co_argcount, 1)])
                    call.args = [ast.copy_location(ast.Name(x, ast.Load()), call) for x in given]

    def _check_names(self) -> None:
        nodes = list(own_nodes(self.body))
        on_objects = {node.func for node in nodes if self._inspects_its_argument(node)}
        for node in nodes:
            line = getattr(node, "lineno", 0)
            for name in [node.id] if isinstance(node, ast.Name) else _assigned_by(node):
                if self.mangled(name) != name:
                    raise Untranslatable(line, f"{name} is a private name")
            if node not in on_objects and self._needs_a_frame(node):
                raise Untranslatable(line, "it looks at its own frame")

    def _inspects_its_argument(self, node: ast.AST) -> TypeGuard[ast.Call]:
        match node:
            case ast.Call(function, [argument], []) if not isinstance(argument, ast.Starred):
                return any(self.names.built_in(function) is each for each in (vars, dir))
        return False

    def _needs_a_frame(self, node: ast.AST) -> bool:
        match node:
            case ast.Call(ast.Attribute(attr="query" | "eval"), [text, *_]):
                return "@" in ast.dump(text)  # by which pandas names its caller's variables
        return getattr(self.names.value_of(node), "__name__", None) in _NEED_A_FRAME

    def is_own(self, node: ast.AST) -> bool:
        """Whether it is a variable that only this function's own statements can change."""
        return isinstance(node, ast.Name) and node.id in self.slots.keys() - self.shared

    def mangled(self, name: str) -> str:
        return mangled(name, self.code)

    def code_of(self, node: ast.Lambda | ast.FunctionDef) -> CodeType | None:
        """Of a function that it defines, if each variable that this captures is in a cell."""
        code = self._inner_codes.get(span_of(node))
        if code is None or not self.shared.issuperset(code.co_freevars):
            return None
        return (
            None
            if (names_in(node) & self.slots.keys())
            - self.shared
            - {*code.co_varnames, *code.co_cellvars}
            else code
        )

    @cached_property
    def _inner_codes(self) -> dict[Any, CodeType]:
        found = ((definition_of(each), each.__code__) for each in inner_functions(self.function))
        return {span_of(definition): code for definition, code in found if definition}

    @cached_property
    def texts(self) -> dict[str, str]:
        """The very objects that Python has for its texts, so that `is` and look-ups agree."""
        constants = (each for code in nested_codes(self.code) for each in code.co_consts)
        return {each: each for each in constants if type(each) is str}

    def range_bounds(self, source: ast.expr) -> list[ast.expr]:
        """The arguments, if it is a plain call of `range`."""
        match source:
            case ast.Call(function, bounds, []) if len(bounds) <= 3 and are_plain(bounds):
                return bounds if self.fixed_value(function) is range else []
        return []

    def raise_within(self, statement: ast.Assert) -> ast.AST:
        """The place that Python blames, which differs between versions if it has several lines."""
        lines = range(statement.lineno, (statement.end_lineno or 0) + 1)
        for step in dis.get_instructions(self.code) if len(lines) > 1 else ():
            if step.opname == "RAISE_VARARGS" and step.positions and step.positions.lineno in lines:
                place: dict[str, Any] = step.positions._asdict()
                return ast.Pass(**place)
        return statement

    def fixed_value(self, node: ast.AST) -> Any:
        """What the node will be all through a run, if it is a built-in or ours; else UNKNOWN."""
        value = self.names.value_of(node)
        if value is UNKNOWN or not names_in(node).isdisjoint(self.free):
            return UNKNOWN  # another closure of the same code may hold another module
        if isinstance(node, ast.Attribute):
            module = self.names.value_of(node.value)
            if isinstance(module, ModuleType) and _FIXED_MODULES.fullmatch(module.__name__):
                return value
        if isinstance(value, BuiltinFunctionType) or any(value is each for each in _FIXED_CLASSES):
            home = value.__module__ or type(value.__self__).__module__
            if home == "builtins":  # under its own name, and not a global's
                return self.names.built_in(node)
            return value if _FIXED_MODULES.fullmatch(home) else UNKNOWN
        return value if isinstance(value, type) and issubclass(value, Struct) else UNKNOWN


def is_wait(node: ast.AST) -> bool:
    return isinstance(node, Wait | ast.Yield | ast.YieldFrom)


def interrupts(node: ast.AST, by: Any = Loop) -> bool:
    """Whether an expression waits, assigns or has a loop, and so is to be split into statements."""
    nodes = () if isinstance(node, ast.Lambda) else (node, *own_nodes(node))
    return any(is_wait(each) or isinstance(each, (ast.NamedExpr, by)) for each in nodes)


def must_be_split(node: ast.AST) -> bool:
    """Likewise, but a loop does not count, since Python can run that as it was written."""
    return interrupts(node, by=())
