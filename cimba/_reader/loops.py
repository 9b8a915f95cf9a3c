"""Writes comprehensions, and calls such as `min(items, key=...)`, as plain loops.

A loop can wait, which a comprehension cannot, and the compiler needs to know nothing else.
"""

import ast
import itertools
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from cimba._reader.names import Names, own_nodes
from cimba._reader.source import copied_tree, node_at, template, templates

COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Loop(ast.expr):
    """An expression that runs its statements, and then is its `result`."""

    _fields = ("operands", "before", "loop", "result")
    operands: list[ast.Assign]  # their values belong to the code around it
    before: list[ast.stmt]
    loop: ast.For
    result: ast.expr
    original: ast.expr
    is_generator: bool  # so a StopIteration in `loop` must become a RuntimeError
    needs_scope: bool  # a function in it keeps its variables, so they have kept their own names


class Source(ast.Name):
    """The variable for what a loop runs through. It is read once, and need not keep that alive."""


class Known(ast.expr):
    """An object that a loop needs, whatever the user's code calls by its name."""

    _fields = ()
    value: Any


class _LoopText(NamedTuple):
    """Its variables start with `$`. ITEM is what the comprehension gives in each round."""

    before: str
    each: str
    result: str = "$result"


_LIST = _LoopText("$result = []", "$result.append(ITEM)")
_DISPLAYS: dict[type, _LoopText] = {
    ast.ListComp: _LIST,
    ast.SetComp: _LoopText("$result = SET()", "$result.add(ITEM)"),
    ast.DictComp: _LoopText("$result = {}", "$key = KEY\n$result[$key] = ITEM"),
}
_SEARCHES: dict[Any, _LoopText] = {
    any: _LoopText("$result = False", "if ITEM: $result = True; break"),
    all: _LoopText("$result = True", "if not ITEM: $result = False; break"),
    next: _LoopText("$result = $1", "$result = ITEM; break"),
}
_SUM = _LoopText("$result = START", "$result = $result + ITEM")
if sys.version_info >= (3, 12):  # it compensates for rounding, while the items are plain numbers
    _SUM = _LoopText(
        "$numbers, $result = [], START",
        "$item = ITEM\n"
        "if $numbers is None: $result = $result + $item\n"
        "elif IS_A($item, NUMBERS): $numbers.append($item)\n"
        "else: $numbers, $result = None, CALLEE($numbers, $result) + $item",
        "CALLEE($numbers, $result) if $numbers else $result",
    )
_KNOWN = {"SET": set, "ITER": iter, "IS_A": isinstance, "NUMBERS": (float, int, complex)}
_READ_WHOLE = (sum, list, tuple, set, frozenset, dict, sorted)


def can_move(node: ast.AST, names: Names) -> bool:
    """Whether it would mean the same in another function."""
    calls = (each for each in own_nodes(node) if isinstance(each, ast.Call))
    return not any(names.value_of(call.func) is super and not call.args for call in calls)


def runs_through(call: ast.Call, names: Names) -> bool:
    """Whether it is a built-in that takes the items of its first argument, and can be a loop."""
    callee, keywords = names.built_in(call.func), {each.arg for each in call.keywords}
    if not call.args or None in keywords or any(isinstance(x, ast.Starred) for x in call.args):
        return False
    is_generator = isinstance(call.args[0], ast.GeneratorExp)
    if callee is min or callee is max:
        fits = len(call.args) == 1 and keywords <= {"key", "default"}
        fits &= is_generator or "key" in keywords
    elif callee is any or callee is all or callee is next:
        fits = is_generator and not keywords and len(call.args) == 1 + (callee is next)
    elif getattr(call.func, "attr", "") == "join":
        fits = is_generator and not keywords and _is_text(call.func.value)  # type: ignore[attr-defined]
    else:
        fits = is_generator and any(callee is each for each in _READ_WHOLE)
        fits &= keywords <= {"key", "reverse", "start"}
    return fits and can_move(call, names)


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) is str


def write_loops(
    definition: ast.FunctionDef, names: Names, is_wanted: Callable[[ast.expr], bool]
) -> None:
    definition.body = list(map(_Looper(names, is_wanted).visit, definition.body))


class _Looper(ast.NodeTransformer):
    def __init__(self, names: Names, is_wanted: Callable[[ast.expr], bool]):
        self._names, self._is_wanted = names, is_wanted
        self._prefixes = (f"_cimba_loop{number}_" for number in itertools.count())

    def visit(self, node: Any) -> Any:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda):
            return node
        is_display = type(node) in _DISPLAYS and can_move(node, self._names)
        is_call = isinstance(node, ast.Call) and runs_through(node, self._names)
        if (is_display or is_call) and self._is_wanted(node):
            node = _LoopWriter(node, self._names, next(self._prefixes)).written()
        return node if isinstance(node, COMPREHENSIONS) else self.generic_visit(node)


class _LoopWriter:
    def __init__(self, node: Any, names: Names, prefix: str):
        self._original, self._names, self._prefix = node, names, prefix
        self._node = copied_tree(node)
        self._parts = {name: node_at(Known, node, value=each) for name, each in _KNOWN.items()}
        self._operands: dict[str, ast.expr] = {}

    def written(self) -> Loop:
        node = self._node
        items: Any = node.args[0] if isinstance(node, ast.Call) else node
        is_generator = isinstance(items, ast.GeneratorExp)
        if items is not node and not is_generator:
            items = self._statement("($each for $each in SOURCE)", SOURCE=items).value
        first = items.generators[0]
        self._operands["0"] = first.iter
        if is_generator and not _has_quiet_arguments(node):  # they might change the source
            begun = template("ITER(SOURCE)", items, ITER=self._parts["ITER"], SOURCE=first.iter)
            self._operands["0"] = begun.value
        first.iter = node_at(Source, node, id=f"{self._prefix}0", ctx=ast.Load())
        targets = [ast.walk(each.target) for each in items.generators]
        variables = {
            each.id
            for each in itertools.chain(*targets)
            if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)
        }
        self._needs_scope = not self._rename(items, {x: f"{self._prefix}of_{x}" for x in variables})
        is_dict = isinstance(items, ast.DictComp)
        self._parts |= {"KEY": items.key, "ITEM": items.value} if is_dict else {"ITEM": items.elt}
        recipe = self._recipe_of_call() if isinstance(node, ast.Call) else _DISPLAYS[type(node)]
        return node_at(
            Loop,
            node,
            operands=[self._statement(f"${n} = VALUE", VALUE=x) for n, x in self._operands.items()],
            before=self._statements(recipe.before),
            loop=self._nested(items.generators, recipe.each),
            result=self._statement(recipe.result).value,
            original=self._original,
            is_generator=is_generator,
            needs_scope=self._needs_scope,
        )

    def _recipe_of_call(self) -> _LoopText:
        call = self._node
        callee, self._parts["CALLEE"] = self._names.built_in(call.func), call.func
        others = {str(number): each for number, each in enumerate(call.args) if number}
        self._operands |= others | {each.arg: each.value for each in call.keywords}
        if callee is min or callee is max:
            return self._extreme("<" if callee is min else ">")
        if callee is sum and [*self._operands] in (["0"], ["0", "1"], ["0", "start"]):
            start = "".join(f"CALLEE((), ${name})" for name in self._operands if name != "0")
            return _SUM._replace(before=_SUM.before.replace("START", start or "0"))
        if callee in _SEARCHES:
            return _SEARCHES[callee]
        given = [f"${name}" if name in others else f"{name}=${name}" for name in self._operands]
        return _LIST._replace(result=f"CALLEE($result, {', '.join(given[1:])})")

    def _extreme(self, beats: str) -> _LoopText:
        key: Any = self._operands.get("key")
        score = "$item"
        fits = _takes_only_an_item(key) and not self._needs_scope  # whose names would hide its own
        if fits and self._rename(key, {_parameter(key): f"{self._prefix}item"}):
            self._parts["SCORE"], score = self._operands.pop("key").body, "SCORE"  # type: ignore[attr-defined]
        elif key is not None:
            score = "$item if $key is None else $key($item)"
        has_default = "default" in self._operands
        return _LoopText(
            f"$is_empty, $best, $result = True, None, {'$default' if has_default else None}",
            f"$item = ITEM\n$score = {score}\n"
            f"if $is_empty or $score {beats} $best: $is_empty = False; $best = $score; "
            "$result = $item",
            "$result" if has_default else "CALLEE(()) if $is_empty else $result",
        )

    def _nested(self, generators: list[ast.comprehension], each: str) -> ast.stmt:
        body = self._statements(each)
        for generator in reversed(generators):
            for test in reversed(generator.ifs):
                body = [ast.copy_location(ast.If(test, body, []), test)]
            loop = ast.copy_location(
                ast.For(generator.target, generator.iter, body, []), self._node
            )
            body = [loop]
            if "break" in each:  # it has to leave the outer loops too
                loop.orelse = self._statements("continue") * (generator is not generators[0])
                body += self._statements("break")
        return loop

    def _rename(self, scope: ast.AST, renamed: dict[str, str]) -> bool:
        """Give a scope's variables new names, unless one of them may outlive its round."""
        for function in self._functions_in(scope):
            if any(_name_in(each) in renamed for each in ast.walk(function)):
                return False
        for node in ast.walk(scope):
            if (name := _name_in(node)) in renamed:
                setattr(node, "id" if isinstance(node, ast.Name) else "arg", renamed[name])
        return True

    def _functions_in(self, scope: ast.AST) -> Iterator[ast.AST]:
        """Its lambdas and generators, but for those that will be part of a loop."""
        inlined = {scope}
        for node in ast.walk(scope):
            if isinstance(node, ast.Call) and runs_through(node, self._names):
                keys = (each.value for each in node.keywords if each.arg == "key")
                is_extreme = self._names.built_in(node.func) in (min, max)
                inlined.update(filter(_takes_only_an_item, keys if is_extreme else ()))
                inlined.update(x for x in node.args[:1] if isinstance(x, ast.GeneratorExp))
            elif isinstance(node, ast.Lambda | ast.GeneratorExp) and node not in inlined:
                yield node

    def _statements(self, text: str) -> list[ast.stmt]:
        return templates(text.replace("$", self._prefix), self._node, **self._parts)

    def _statement(self, text: str, **parts: ast.AST) -> Any:
        return template(text.replace("$", self._prefix), self._node, **self._parts, **parts)


def _has_quiet_arguments(call: ast.Call) -> bool:
    """Whether evaluating those after the first surely runs no code."""
    later = [*call.args[1:], *(each.value for each in call.keywords)]
    return all(isinstance(x, ast.Constant | ast.Name) or _takes_only_an_item(x) for x in later)


def _name_in(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else node.arg if isinstance(node, ast.arg) else ""


def _parameter(key: Any) -> str:
    return str(key.args.args[0].arg)


def _takes_only_an_item(key: Any) -> bool:
    """Whether it is a lambda of one parameter, whose body can stand in place of its call."""
    match key:
        case ast.Lambda(ast.arguments([], [_], None, [], [], None, []), body):
            has_scope = ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Lambda
            return not any(isinstance(each, has_scope) for each in ast.walk(body))
    return False
