"""Analysis of one function: where its names live, what they mean, and which calls wait."""

import ast
import dis
import re
from collections.abc import Iterator
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from cimba._compile.unit import Mode, Untranslatable
from cimba._compile.uses import Uses
from cimba._model.call_sites import UNKNOWN, CallSites, Site, own_nodes, static_value
from cimba._model.source import mangled
from cimba._model.structs import Struct

COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_CLOSURES = (ast.Lambda, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.GeneratorExp)
_NEED_A_FRAME = {"locals", "vars", "dir", "eval", "exec", "breakpoint", "_getframe", "currentframe"}
# These are taken to keep their attributes through a run.
_FIXED_MODULES = re.compile(r"cimba(\..*)?|math")
_FIXED_CLASSES = (int, float, range)


def names_in(node: ast.AST) -> set[str]:
    """Every variable that the node mentions, in nested scopes too."""
    names: set[str] = set()
    for each in ast.walk(node):
        names.update(_bound_by(each))
        if isinstance(each, ast.Name):
            names.add(each.id)
        elif isinstance(each, ast.Nonlocal):
            names.update(each.names)
    return names


def _bound_by(node: ast.AST) -> Iterator[str]:
    """The names that a node binds other than by an assignment."""
    match node:
        case ast.alias(name=name, asname=alias):
            yield alias or name.partition(".")[0]
        case ast.Name(id=name, ctx=ast.Del()) | ast.MatchMapping(rest=str(name)):
            yield name
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            yield name
        case ast.MatchAs(name=str(name)) | ast.MatchStar(name=str(name)):
            yield name


def _outer_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes of a function's own scope. Those that open another are given but not entered."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, (*_CLOSURES, *COMPREHENSIONS)):
            yield from _outer_nodes(child)


class Scope:
    def __init__(
        self, function: FunctionType, definition: ast.FunctionDef, mode: Mode, sites: CallSites
    ):
        self.function, self.code, self.mode = function, function.__code__, mode
        self.body = ast.Module(definition.body, [])
        self.uses = Uses(self.body)
        self._shadowed = sites.changing_names(function, definition)
        self.may_be_reassigned = sites.may_be_reassigned
        nodes = list(_outer_nodes(self.body))
        self._refuse_the_untranslatable(definition)
        self.parameters = self.code.co_varnames[
            : self.code.co_argcount + self.code.co_kwonlyargcount
        ]
        self.free = self.code.co_freevars
        self.globals = {
            name for node in nodes if isinstance(node, ast.Global) for name in node.names
        }
        # A handler's name is unbound again at its end.
        self.transient = {n.name for n in nodes if isinstance(n, ast.ExceptHandler) and n.name}
        bound_in_python = {name for node in nodes for name in _bound_by(node)}
        assigned = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        others = (assigned | bound_in_python | self.transient) - self.globals
        names = dict.fromkeys([*self.parameters, *self.free, *sorted(others)])
        self.slots = {name: slot for slot, name in enumerate(names)}
        closures = (node for node in ast.walk(self.body) if isinstance(node, _CLOSURES))
        captured = {name for node in closures for name in names_in(node)} & {*self.code.co_cellvars}
        # These live in cells, which fragments of Python and nested functions share with us.
        self.shared = (captured | bound_in_python | set(self.free)) & names.keys()
        # The expressions that are only looked into, and so are unlikely to be numbers.
        self.owners = {n.value for n in nodes if isinstance(n, ast.Attribute | ast.Subscript)}
        self.sites: dict[ast.AST, Site] = {}
        for call in own_nodes(self.body):
            if isinstance(call, ast.Call):
                self._prepare(call, sites)
        for call, site in list(self.sites.items()):
            if site is Site.SPAWN:  # that call makes a process, and does not wait in it
                self.sites.pop(call.args[0], None)  # type: ignore[attr-defined]

    def _refuse_the_untranslatable(self, definition: ast.FunctionDef) -> None:
        if definition.args.vararg or definition.args.kwarg:
            raise Untranslatable(definition.lineno, "it takes *args or **kwargs")
        for node in own_nodes(self.body):
            line = getattr(node, "lineno", 0)
            if isinstance(node, ast.Name) and self.mangled(node.id) != node.id:
                raise Untranslatable(line, f"{node.id} is a private name")
            if getattr(self.value_of(node), "__name__", None) in _NEED_A_FRAME:
                raise Untranslatable(line, "it looks at its own frame")
            if isinstance(node, COMPREHENSIONS) and any(
                isinstance(each, ast.NamedExpr) for each in ast.walk(node)
            ):
                raise Untranslatable(line, "a comprehension assigns with :=")

    def _prepare(self, call: ast.Call, sites: CallSites) -> None:
        if self.mode is Mode.TWIN:
            site = sites.classify(call, self.function, self._shadowed)
            if site is not Site.PLAIN:
                self.sites[call] = site
        if self.value_of(call.func) is super and not call.args and "__class__" in self.free:
            names = ("__class__", *self.parameters[:1])
            call.args = [ast.copy_location(ast.Name(name, ast.Load()), call) for name in names]

    def is_own(self, node: ast.AST) -> bool:
        """Whether it is a variable that only this function's own statements can change."""
        return isinstance(node, ast.Name) and node.id in self.slots.keys() - self.shared

    def mangled(self, name: str) -> str:
        return mangled(name, self.code)

    def is_in_loop(self, line: int) -> bool:
        loops = (node for node in own_nodes(self.body) if isinstance(node, ast.For | ast.While))
        return any(loop.lineno <= line <= (loop.end_lineno or 0) for loop in loops)

    def raise_within(self, statement: ast.Assert) -> ast.AST:
        """The place that Python blames, which differs between versions if it has several lines."""
        lines = range(statement.lineno, (statement.end_lineno or 0) + 1)
        for step in dis.get_instructions(self.code) if len(lines) > 1 else ():
            if step.opname == "RAISE_VARARGS" and step.positions and step.positions.lineno in lines:
                place: dict[str, Any] = step.positions._asdict()
                return ast.Pass(**place)
        return statement

    def value_of(self, node: ast.AST) -> Any:
        """What a global name or a module's attribute is now; else UNKNOWN."""
        return static_value(node, self.function, self._shadowed)

    def fixed_value(self, node: ast.AST) -> Any:
        """What the node will be all through a run, if it is a built-in or ours; else UNKNOWN."""
        value = self.value_of(node)
        if isinstance(node, ast.Attribute):
            module = self.value_of(node.value)
            if isinstance(module, ModuleType) and _FIXED_MODULES.fullmatch(module.__name__):
                return value
        if isinstance(value, BuiltinFunctionType) or any(value is each for each in _FIXED_CLASSES):
            home = value.__module__ or type(value.__self__).__module__
            if home == "builtins":  # under its own name, and not a global's
                return UNKNOWN if getattr(node, "id", "") in self.function.__globals__ else value
            return value if _FIXED_MODULES.fullmatch(home) else UNKNOWN
        return value if isinstance(value, type) and issubclass(value, Struct) else UNKNOWN

    def is_wait(self, node: ast.AST) -> bool:
        is_call = self.sites.get(node, Site.SPAWN) is not Site.SPAWN
        return is_call or isinstance(node, ast.Yield | ast.YieldFrom)

    def interrupts(self, node: ast.AST) -> bool:
        """Whether an expression waits or assigns, and so must be split into statements."""
        nodes = () if isinstance(node, ast.Lambda) else (node, *own_nodes(node))
        return any(self.is_wait(each) or isinstance(each, ast.NamedExpr) for each in nodes)
