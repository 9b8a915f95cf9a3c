"""Gives a function that waits without `yield` a generator twin, made from its syntax tree."""

import ast
from collections.abc import Callable, Generator
from functools import partial, wraps
from types import CellType, CodeType, FunctionType
from typing import Any

from cimba._model._calls import Dispatcher, waiting_token
from cimba._model.call_sites import CallSites, Site, local_names, own_nodes, static_value
from cimba._model.plan import Plan
from cimba._model.source import enclosing_class, nested_codes

# What each kind of call becomes, and below, the names that the twin gets for it.
_FORMS = {
    Site.WAITS: "(yield CALL)",
    Site.VERB: "(yield _cimba_r) if (_cimba_r := CALL) is _cimba_waiting else _cimba_r",
    Site.ANY: "(yield from _cimba_r) if (_cimba_r := CALL) is _cimba_latest else _cimba_r",
}
_READ_WHOLE = (sum, list, tuple, set, frozenset, dict, sorted, min, max)


class Translator:
    """Makes and remembers twins for one run. A function that has a `yield` is never touched."""

    def __init__(self, plan: Plan):
        self._sites = CallSites(plan)
        self._codes: dict[CodeType, CodeType] = {}
        self._returns_value: dict[CodeType, bool] = {}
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
        """In `spawn(f())`, a function that gives nothing to spawn must be the process itself."""
        return None if self._has_result(function) else self.body(function)

    def _has_result(self, function: FunctionType) -> bool:
        code = function.__code__
        if code not in self._returns_value:
            definition = self._sites.definition(function)
            self._returns_value[code] = definition is None or any(
                isinstance(node, ast.Return) and node.value for node in own_nodes(definition)
            )
        return self._returns_value[code]

    def _twin(self, function: FunctionType) -> FunctionType | None:
        if not self._sites.may_wait(function):
            return None
        original = function.__code__
        if original not in self._codes:
            self._codes[original] = self._compile(function)
        code = self._codes[original]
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
        compiled = compile(module, original.co_filename, "exec", _future_flags(original), True)
        code = next(
            each for each in list(nested_codes(compiled))[3:] if each.co_name == definition.name
        )
        return code.replace(co_qualname=original.co_qualname)


def _future_flags(code: CodeType) -> int:
    import __future__

    return code.co_flags & __future__.annotations.compiler_flag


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
        self._hoisted: list[ast.stmt] = []

    def rewrite(self, definition: ast.FunctionDef) -> None:
        outer, self._hoisted = self._hoisted, []
        body = [self.visit(statement) for statement in definition.body]
        always_a_generator = _template("if 0: yield", body[0])
        definition.body = [*self._hoisted, always_a_generator, *body]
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
            case [ast.GeneratorExp() as lazy] if self._may_wait(lazy):
                if any(self._value_of(call.func) is reader for reader in _READ_WHOLE):
                    call.args = [ast.copy_location(ast.ListComp(lazy.elt, lazy.generators), lazy)]
            case [ast.Call() as made, *_] if site is Site.SPAWN:
                _route(made, "_cimba_defer")
        if isinstance(call.func, ast.Name) and call.func.id == "_cimba_defer":
            site = Site.PLAIN
        self.generic_visit(call)
        if site is Site.ANY:
            _route(call, "_cimba_call")
        return _template(_FORMS[site], call, CALL=call).value if site in _FORMS else call

    def _may_wait(self, node: ast.AST) -> bool:
        calls = (each for each in own_nodes(node) if isinstance(each, ast.Call))
        return any(self._classify(call) is not Site.PLAIN for call in calls)

    def _unroll(self, node: ast.ListComp | ast.SetComp | ast.DictComp) -> Any:
        """A comprehension cannot yield, so it becomes a generator function of loops."""
        needs_outer_scope = any(
            isinstance(each, ast.NamedExpr) or getattr(each, "id", None) == "super"
            for each in ast.walk(node)
        )
        if needs_outer_scope or not self._may_wait(node):
            return node
        if isinstance(node, ast.DictComp):
            item: ast.expr = _template("(KEY, VALUE)", node, KEY=node.key, VALUE=node.value).value
        else:
            item = node.elt
        step = _template("_cimba_items += (ITEM,)", node, ITEM=item)
        source = self.visit(node.generators[0].iter)
        node.generators[0].iter = _template("_cimba_source", node).value
        for loop in reversed(node.generators):
            for test in reversed(loop.ifs):
                step = ast.copy_location(ast.If(test, [step], []), node)
            step = ast.copy_location(ast.For(loop.target, loop.iter, [step], []), node)
        name = f"_cimba_loop_{node.lineno}_{node.col_offset}"
        result = {
            ast.ListComp: "_cimba_items",
            ast.SetComp: "{*_cimba_items}",
            ast.DictComp: "{key: value for key, value in _cimba_items}",
        }[type(node)]
        helper = _template(f"def {name}(_cimba_source): _cimba_items = []; return {result}", node)
        helper.body.insert(1, step)
        self.rewrite(helper)
        self._hoisted.append(helper)
        return _template(f"(yield from {name}(SOURCE))", node, SOURCE=source).value

    visit_ListComp = visit_SetComp = visit_DictComp = _unroll


def _route(call: ast.Call, through: str) -> None:
    call.args.insert(0, call.func)
    call.func = ast.copy_location(ast.Name(through, ast.Load()), call)
