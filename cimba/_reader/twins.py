"""Gives a function that waits without `yield` a generator twin, made from its syntax tree."""

import ast
import itertools
from collections.abc import Callable, Generator
from functools import wraps
from types import CellType, CodeType, FunctionType
from typing import Any, NamedTuple

from cimba._reader._dispatcher import Dispatcher, wait_from, waiting_token
from cimba._reader.call_graph import CallGraph, Identity, WhereItWaits, identity
from cimba._reader.code import ModelCode
from cimba._reader.loops import Known, Loop, write_loops
from cimba._reader.names import UNKNOWN, Names, own_nodes
from cimba._reader.source import compile_within, mangled, template
from cimba._reader.waits import Start, Wait, mark_waits

# What each kind of wait becomes, and below, the names that the twin gets for it.
_FORMS = {
    WhereItWaits.ALWAYS: "(yield CALL)",
    WhereItWaits.IN_VERB: "(yield _cimba_r) if (_cimba_r := CALL) is _cimba_waiting else _cimba_r",
    WhereItWaits.ANYWHERE: (
        "(yield from _cimba_r) if (_cimba_r := CALL) is _cimba_latest else _cimba_r"
    ),
}
_MOST_REPEATED = 200  # nodes; a shortcut repeats its call's arguments, and calls nest
_LOOP_PREFIX = "_cimba_loop_"


class Twins:
    """Makes and remembers twins for one run. A function that has a `yield` is never touched."""

    def __init__(self, code: ModelCode):
        self.graph = CallGraph(code)
        self._codes: dict[Identity, CodeType | None] = {}
        self._returns_value: dict[Identity, bool] = {}
        self.helpers, self.bodies = Dispatcher(self._twin), Dispatcher(self._spawned_body)
        self._cells = {
            "_cimba_type": CellType(type),
            "_cimba_waiting": CellType(waiting_token()),
            "_cimba_latest": self.helpers.latest,
            "_cimba_call": CellType(self.helpers.caller()),
            "_cimba_choose": CellType(self.helpers.chooser()),
            "_cimba_choose_method": CellType(self.helpers.method_chooser()),
            "_cimba_wait_from": CellType(wait_from),
            "_cimba_defer": CellType(self.bodies.caller()),
        }
        self._unfilled: list[tuple[CellType, Callable[[], object]]] = []

    def body(self, function: Any) -> Callable[..., Any]:
        """A generator function that runs the plain `function` as a process."""
        twin = self._twin(function)
        if twin is not None and not self.has_result(function):
            return twin

        @wraps(function)
        def run(*arguments: Any, **keywords: Any) -> Generator[Any, Any, None]:
            result = (twin or function)(*arguments, **keywords)
            result = (yield from result) if twin else result
            if isinstance(result, Generator):  # as from a decorator around a generator
                yield from result

        return run

    def _spawned_body(self, function: FunctionType) -> Callable[..., Any] | None:
        """In `spawn(f())`, `f` is the process itself, unless it may be making one to return."""
        if self._wraps_a_body(function) or not self.has_result(function):
            return self.body(function)
        if self.graph.has_hold(function):
            return self._twin(function)
        return self.body(function) if self.graph.acts_as_process(function) else None

    def _wraps_a_body(self, function: FunctionType) -> bool:
        wrapped = getattr(function, "__wrapped__", None)
        return type(wrapped) is FunctionType and self._spawned_body(wrapped) is not None

    def is_spawned_bare(self, function: FunctionType) -> bool:
        """Whether the process of `spawn(f())` ends with `f`, and runs nothing that it returns."""
        if not self.has_result(function):
            return True
        return self.graph.has_hold(function) and not self._wraps_a_body(function)

    def has_result(self, function: FunctionType) -> bool:
        key = identity(function)
        if key not in self._returns_value:
            definition = self.graph.definition(function)
            self._returns_value[key] = definition is None or any(
                isinstance(node, ast.Return) and not isinstance(node.value, ast.Constant | None)
                for node in own_nodes(definition)
            )
        return self._returns_value[key]

    def _twin(self, function: FunctionType) -> FunctionType | None:
        key = identity(function)
        if key not in self._codes:
            self._codes[key] = self._compile(function) if self.graph.may_wait(function) else None
            while self._unfilled:  # only now, since helpers may call each other
                cell, make = self._unfilled.pop()
                cell.cell_contents = make()
        original, code = function.__code__, self._codes[key]
        if code is None:
            return None
        own = dict(zip(original.co_freevars, function.__closure__ or (), strict=True))
        closure = tuple(
            own[name] if name in own else self._cells.get(name, CellType())
            for name in code.co_freevars
        )
        twin = FunctionType(code, function.__globals__, None, function.__defaults__, closure)
        twin.__kwdefaults__ = function.__kwdefaults__
        return twin

    def name_for(self, make: Callable[[], object]) -> str:
        """A new name, by which twins can read what `make` will give."""
        name = f"_cimba_{len(self._cells)}"
        self._cells[name] = CellType()
        self._unfilled.append((self._cells[name], make))
        return name

    def shortcut(self, callee: ast.expr, value: object, spawned: bool) -> tuple[str, str] | None:
        """A test that `callee` is the helper it seems to be, and a call of its stand-in.

        That saves a fifth of the time of the benchmark with nested helpers.
        """
        helper: Any = value
        expected, subject, receiver = value, "CALLEE", ""
        match callee:
            case ast.Attribute(ast.Name(owner), name) if value is UNKNOWN:
                expected, helper = self.graph.part_method(name) or (None, None)
                subject, receiver = f"_cimba_type({owner})", owner
        if type(helper) is not FunctionType or not self.graph.may_wait(helper):
            return None
        find = self._spawned_body if spawned else self._twin
        stand_in = self.name_for(lambda: find(helper) or helper)
        return f"{subject} is {self.name_for(lambda: expected)}", f"{stand_in}({receiver})"

    def _compile(self, function: FunctionType) -> CodeType:
        original = function.__code__
        definition = self.graph.definition(function)
        assert definition is not None
        names = self.graph.names(function, definition)
        mark_waits(definition, names, self.graph)
        write_loops(definition, names, _has_waits)
        _Rewriter(self, names).rewrite(definition)
        definition.decorator_list = []
        code = compile_within(definition, original, [*original.co_freevars, *self._cells])
        return _with_loops_named(code, code.co_name)


def _with_loops_named(code: CodeType, name: str) -> CodeType:
    """Tracebacks and log lines name the user's function, and not the loops made from it."""
    constants = tuple(
        _with_loops_named(each, name)
        if isinstance(each, CodeType) and each.co_name.startswith(_LOOP_PREFIX)
        else each
        for each in code.co_consts
    )
    return code.replace(co_name=name, co_consts=constants)


def _has_waits(node: ast.AST) -> bool:
    return any(isinstance(each, Wait | Start) for each in own_nodes(node))


class _Fork(NamedTuple):
    test: str
    direct: str  # the call of the stand-in that it finds
    otherwise: Any


class _Rewriter(ast.NodeTransformer):
    """Puts Python in the place of each Wait, Start and Loop."""

    def __init__(self, twins: Twins, names: Names):
        self._twins, self._names = twins, names
        self._temporaries = (f"_cimba_t{number}" for number in itertools.count())
        self._code = names.function.__code__
        self._hoisted: list[ast.stmt] = []
        self._declared: set[str] = set()

    def rewrite(self, definition: ast.FunctionDef) -> None:
        self._rewrite_body(definition)
        # A `:=` that moved into a loop function must still find its variable here.
        start = definition.body[0]
        definition.body[:0] = [template(f"{name}: 0", start) for name in sorted(self._declared)]

    def _rewrite_body(self, definition: ast.FunctionDef) -> None:
        outer, self._hoisted = self._hoisted, []
        body = [self.visit(statement) for statement in definition.body]
        # They run on entry, which must not count as covering the lines that they came from.
        hoisted = [ast.copy_location(each, body[0]) for each in self._hoisted]
        always_a_generator = template("if 0: yield", body[0])
        definition.body = [*hoisted, always_a_generator, *body]
        self._hoisted = outer

    def visit_Wait(self, wait: Wait) -> Any:
        call = self.visit(wait.call)
        if wait.waiting is WhereItWaits.ANYWHERE:
            return self._through_stand_in(call, spawned=False)
        return template(_FORMS[wait.waiting], call, CALL=call).value

    def visit_Start(self, start: Start) -> Any:
        return self._through_stand_in(self.visit(start.call), spawned=True)

    def visit_Known(self, known: Known) -> Any:
        return template(self._twins.name_for(lambda: known.value), known).value

    def _through_stand_in(self, call: ast.Call, spawned: bool) -> Any:
        """Call the twin of the call's target; or, for `spawn`, its form as a process."""
        general = _dispatched(call, "CALLEE", spawned)
        if len(list(ast.walk(call))) >= _MOST_REPEATED:
            return general
        if shortcut := self._twins.shortcut(call.func, self._names.value_of(call.func), spawned):
            test, direct = shortcut
        elif spawned:
            return general
        else:
            test, direct, general = self._choice(call)
        form = f"({'' if spawned else 'yield from'} DIRECT) if {test} else GENERAL"
        parts = {"DIRECT": _with_arguments_of(call, direct), "GENERAL": general}
        owner = getattr(call.func, "value", call.func)
        return template(form, call, **parts, CALLEE=call.func, OWNER=owner).value

    def _choice(self, call: ast.Call) -> _Fork:
        """A test that finds a stand-in at run time.

        The interpreter then makes the call itself, in half the time that the dispatcher takes.
        """
        target = next(self._temporaries)
        name = mangled(call.func.attr, self._code) if isinstance(call.func, ast.Attribute) else ""
        if self._twins.graph.is_method_name(name):
            chosen = f"_cimba_choose_method(_cimba_owner := OWNER, {name!r})"
            direct, otherwise = f"{target}(_cimba_owner)", _dispatched(call, target, False)
        else:
            chosen, direct = "_cimba_choose(CALLEE)", f"{target}()"
            form = _FORMS[WhereItWaits.IN_VERB].replace(
                "yield _cimba_r", f"yield from _cimba_wait_from({target})"
            )
            otherwise = template(form, call, CALL=_with_arguments_of(call, direct)).value
        return _Fork(f"({target} := {chosen}) is _cimba_latest", direct, otherwise)

    def visit_Loop(self, loop: Loop) -> Any:
        """An expression cannot hold statements, so they become a generator function."""
        arguments = [self.visit(each.value) for each in loop.operands]
        parameters = ", ".join(ast.unparse(each.targets[0]) for each in loop.operands)
        name = f"{_LOOP_PREFIX}{len(self._hoisted)}"
        helper = template(f"def {name}({parameters}): return RESULT", loop, RESULT=loop.result)
        helper.body[:0] = [*loop.before, loop.loop]
        declarations = [template(self._share(each), loop) for each in _walrus_targets(helper)]
        self._rewrite_body(helper)
        helper.body[:0] = declarations
        self._hoisted.append(helper)
        delegation = template(f"(yield from {name}())", loop).value
        delegation.value.args = arguments
        return delegation

    def _share(self, name: str) -> str:
        """The statement that lets a loop function assign to a variable of the user's function."""
        stored = mangled(name, self._code)
        if stored in (*self._code.co_varnames, *self._code.co_cellvars):
            self._declared.add(name)
        elif stored not in self._code.co_freevars:
            return f"global {name}"
        return f"nonlocal {name}"


def _walrus_targets(node: ast.AST) -> list[str]:
    return sorted({each.target.id for each in own_nodes(node) if isinstance(each, ast.NamedExpr)})


def _dispatched(call: ast.Call, target: str, spawned: bool) -> Any:
    """The form that serves any call: a dispatcher makes it."""
    made = _with_arguments_of(call, f"_cimba_{'defer' if spawned else 'call'}({target})")
    return made if spawned else template(_FORMS[WhereItWaits.ANYWHERE], call, CALL=made).value


def _with_arguments_of(call: ast.Call, start: str) -> Any:
    """The call `start`, with the arguments of `call` after its own."""
    made = template(start, call, CALLEE=call.func).value
    made.args, made.keywords = made.args + call.args, call.keywords
    return made
