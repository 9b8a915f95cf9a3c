"""Gives a function that waits without `yield` a generator twin, made from its syntax tree."""

import __future__

import ast
from collections.abc import Callable, Generator
from functools import partial, wraps
from types import CellType, CodeType, FunctionType
from typing import Any

from cimba._model._calls import Dispatcher, waiting_token
from cimba._model.call_sites import (
    CallSites,
    Identity,
    Site,
    identity,
    local_names,
    own_nodes,
    static_value,
)
from cimba._model.plan import Plan
from cimba._model.source import enclosing_class, nested_codes

# What each kind of call becomes, and below, the names that the twin gets for it.
_FORMS = {
    Site.WAITS: "(yield CALL)",
    Site.VERB: "(yield _cimba_r) if (_cimba_r := CALL) is _cimba_waiting else _cimba_r",
    Site.ANY: "(yield from _cimba_r) if (_cimba_r := CALL) is _cimba_latest else _cimba_r",
}
_READ_WHOLE = (sum, list, tuple, set, frozenset, dict, sorted, min, max)
# What a comprehension's loops do with each item, and what they give at the end.
_KEEP = "_cimba_items += (ITEM,)"
_LOOPS: dict[Any, tuple[str, str]] = {
    ast.ListComp: (_KEEP, "_cimba_items"),
    ast.SetComp: (_KEEP, "{*_cimba_items}"),
    ast.DictComp: (_KEEP, "{key: value for key, value in _cimba_items}"),
    any: ("if ITEM: return True", "False"),
    all: ("if not ITEM: return False", "True"),
}
_LOOP_PREFIX = "_cimba_loop_"


class Translator:
    """Makes and remembers twins for one run. A function that has a `yield` is never touched."""

    def __init__(self, plan: Plan):
        self._sites = CallSites(plan)
        self._codes: dict[Identity, CodeType | None] = {}
        self._returns_value: dict[Identity, bool] = {}
        helpers, bodies = Dispatcher(self._twin), Dispatcher(self._spawned_body)
        self._cells = {
            "_cimba_waiting": CellType(waiting_token()),
            "_cimba_latest": helpers.latest,
            "_cimba_call": CellType(helpers.caller()),
            "_cimba_defer": CellType(bodies.caller()),
        }

    def body(self, function: Any) -> Callable[..., Any]:
        """A generator function that runs the plain `function` as a process."""
        twin = self._twin(function)
        if twin is not None and not self._has_result(function):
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
        if not self._has_result(function):
            return self.body(function)
        return self._twin(function) if self._sites.has_hold(function) else None

    def _has_result(self, function: FunctionType) -> bool:
        key = identity(function)
        if key not in self._returns_value:
            definition = self._sites.definition(function)
            self._returns_value[key] = definition is None or any(
                isinstance(node, ast.Return) and not isinstance(node.value, ast.Constant | None)
                for node in own_nodes(definition)
            )
        return self._returns_value[key]

    def _twin(self, function: FunctionType) -> FunctionType | None:
        key = identity(function)
        if key not in self._codes:
            self._codes[key] = self._compile(function) if self._sites.may_wait(function) else None
        original, code = function.__code__, self._codes[key]
        if code is None:
            return None
        cells = self._cells | dict(
            zip(original.co_freevars, function.__closure__ or (), strict=True)
        )
        closure = tuple(cells[name] if name in cells else CellType() for name in code.co_freevars)
        twin = FunctionType(code, function.__globals__, None, function.__defaults__, closure)
        twin.__kwdefaults__ = function.__kwdefaults__
        return twin

    def _compile(self, function: FunctionType) -> CodeType:
        original = function.__code__
        definition = self._sites.definition(function)
        assert definition is not None
        _Rewriter(self._sites, function, local_names(function, definition)).rewrite(definition)
        definition.decorator_list = []
        # The function provides the free variables, and the class mangles private names as before.
        free = ", ".join(dict.fromkeys([*original.co_freevars, *self._cells]))
        module: Any = ast.parse(f"def _({free}):\n class ___{enclosing_class(original)}: pass")
        module.body[0].body[0].body = [definition]
        flags = original.co_flags & __future__.annotations.compiler_flag
        compiled = compile(module, original.co_filename, "exec", flags, dont_inherit=True)
        _module, _function, _class, *inner = nested_codes(compiled)
        code = next(each for each in inner if each.co_name == definition.name)
        return _with_loops_named(code, code.co_name).replace(co_qualname=original.co_qualname)


def _with_loops_named(code: CodeType, name: str) -> CodeType:
    """Tracebacks and log lines name the user's function, and not the loops made from it."""
    constants = tuple(
        _with_loops_named(each, name)
        if isinstance(each, CodeType) and each.co_name.startswith(_LOOP_PREFIX)
        else each
        for each in code.co_consts
    )
    return code.replace(co_name=name, co_consts=constants)


def _template(text: str, place: ast.AST, **parts: ast.AST) -> Any:
    """The statement `text`, located at `place`, with its capitalised names replaced by `parts`."""

    class Filler(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            if isinstance(node, ast.Name) and node.id in parts:
                return parts[node.id]
            return ast.copy_location(self.generic_visit(node), place)

    return Filler().visit(ast.parse(text).body[0])


class _Rewriter(ast.NodeTransformer):
    def __init__(self, sites: CallSites, function: FunctionType, shadowed: frozenset[str]):
        self._classify = partial(sites.classify, function=function, shadowed=shadowed)
        self._value_of = partial(static_value, function=function, shadowed=shadowed)
        self._code = function.__code__
        self._hoisted: list[ast.stmt] = []
        self._declared: set[str] = set()

    def rewrite(self, definition: ast.FunctionDef) -> None:
        self._rewrite_body(definition)
        # A `:=` that moved into a loop function must still find its variable here.
        start = definition.body[0]
        definition.body[:0] = [_template(f"{name}: 0", start) for name in sorted(self._declared)]

    def _rewrite_body(self, definition: ast.FunctionDef) -> None:
        outer, self._hoisted = self._hoisted, []
        body = [self.visit(statement) for statement in definition.body]
        # They run on entry, which must not count as covering the lines that they came from.
        hoisted = [ast.copy_location(each, body[0]) for each in self._hoisted]
        always_a_generator = _template("if 0: yield", body[0])
        definition.body = [*hoisted, always_a_generator, *body]
        self._hoisted = outer

    def _leave(self, node: ast.AST) -> ast.AST:
        return node

    visit_FunctionDef = visit_AsyncFunctionDef = visit_ClassDef = _leave
    visit_Lambda = visit_GeneratorExp = _leave

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.target, node.value = self.visit(node.target), node.value and self.visit(node.value)
        return node

    def visit_Call(self, call: ast.Call) -> Any:
        site = self._classify(call)
        match call.args:
            case [ast.GeneratorExp() as lazy, *rest] if self._can_unroll(lazy):
                reader = self._value_of(call.func)
                if reader is any or reader is all:
                    return self._loops(lazy, *_LOOPS[reader])
                # These two call their key between items, an order that a list would change.
                interleaves = (reader is min or reader is max) and any(
                    each.arg != "default" for each in call.keywords
                )
                if any(reader is each for each in _READ_WHOLE) and not interleaves:
                    whole = ast.copy_location(ast.ListComp(lazy.elt, lazy.generators), lazy)
                    call.args = [whole, *rest]
            case [ast.Call() as made, *_] if site is Site.SPAWN:
                _route(made, "_cimba_defer")
        if isinstance(call.func, ast.Name) and call.func.id == "_cimba_defer":
            site = Site.PLAIN
        self.generic_visit(call)
        if site is Site.ANY:
            _route(call, "_cimba_call")
        return _template(_FORMS[site], call, CALL=call).value if site in _FORMS else call

    def _can_unroll(self, node: ast.AST) -> bool:
        """Whether a comprehension may wait, and would mean the same in a function of its own."""
        calls = [each for each in own_nodes(node) if isinstance(each, ast.Call)]
        if any(self._value_of(call.func) is super and not call.args for call in calls):
            return False
        return any(self._classify(call) is not Site.PLAIN for call in calls)

    def _unroll(self, node: ast.ListComp | ast.SetComp | ast.DictComp) -> Any:
        return self._loops(node, *_LOOPS[type(node)]) if self._can_unroll(node) else node

    def _loops(self, node: Any, for_item: str, result: str) -> Any:
        """A comprehension cannot yield, so it becomes a generator function of loops."""
        if isinstance(node, ast.DictComp):
            item = _template("(KEY, VALUE)", node, KEY=node.key, VALUE=node.value).value
        else:
            item = node.elt
        declarations = [_template(self._share(name), node) for name in _walrus_targets(node)]
        step = _template(for_item, node, ITEM=item)
        source = self.visit(node.generators[0].iter)
        node.generators[0].iter = _template("_cimba_source", node).value
        for loop in reversed(node.generators):
            for test in reversed(loop.ifs):
                step = ast.copy_location(ast.If(test, [step], []), node)
            step = ast.copy_location(ast.For(loop.target, loop.iter, [step], []), node)
        name = f"{_LOOP_PREFIX}{len(self._hoisted)}"
        helper = _template(f"def {name}(_cimba_source): _cimba_items = []; return {result}", node)
        helper.body.insert(1, step)
        self._rewrite_body(helper)
        helper.body[:0] = declarations
        self._hoisted.append(helper)
        return _template(f"(yield from {name}(SOURCE))", node, SOURCE=source).value

    def _share(self, name: str) -> str:
        """The statement that lets a loop function assign to a variable of the user's function."""
        owner = enclosing_class(self._code).lstrip("_")
        is_private = owner and name.startswith("__") and not name.endswith("__")
        stored = f"_{owner}{name}" if is_private else name
        if stored in (*self._code.co_varnames, *self._code.co_cellvars):
            self._declared.add(name)
        elif stored not in self._code.co_freevars:
            return f"global {name}"
        return f"nonlocal {name}"

    visit_ListComp = visit_SetComp = visit_DictComp = _unroll


def _walrus_targets(node: ast.AST) -> list[str]:
    return sorted({each.target.id for each in own_nodes(node) if isinstance(each, ast.NamedExpr)})


def _route(call: ast.Call, through: str) -> None:
    call.args.insert(0, call.func)
    call.func = ast.copy_location(ast.Name(through, ast.Load()), call)
