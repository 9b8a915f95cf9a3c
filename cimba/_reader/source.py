"""Finds the syntax tree of a function, and checks that it is the code that was loaded."""

import __future__

import ast
import dis
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any, NamedTuple, TypeVar, cast

from cimba._engine._mistakes import first_line
from cimba._experiment.objects import nested_codes as nested_codes
from cimba._experiment.sources import sources_of

# These differ with how a module was compiled (as a notebook's cell, say), not with its meaning.
_INCIDENTAL_STEPS = {"PUSH_NULL", "EXTENDED_ARG", "NOP", "RESUME"}
_SYNONYMS = {"LOAD_METHOD": "LOAD_ATTR"}

AnyNode = TypeVar("AnyNode", bound=ast.AST)


def definition_of(function: FunctionType) -> ast.FunctionDef | None:
    """A copy of the definition. None if there is no source, or it has changed since loading.

    A lambda's is a function that returns its expression.
    """
    code = function.__code__
    for source in sources_of(code.co_filename, function.__globals__):
        for node, compiled in _definitions(source).get((code.co_name, code.co_firstlineno), ()):
            if _matches(code, node, compiled):
                return cast(ast.FunctionDef, copied_tree(node))
    return None


def node_at(cls: type[AnyNode], place: ast.AST, **attributes: Any) -> AnyNode:
    node = cls.__new__(cls)
    vars(node).update(attributes)
    return ast.copy_location(node, place)


def copied_tree(node: Any) -> Any:
    """As `deepcopy`, which would be half the time of starting a model."""
    if type(node) is list:
        return [copied_tree(item) for item in node]
    if not isinstance(node, ast.AST):
        return node
    duplicate = type(node).__new__(type(node))
    vars(duplicate).update({name: copied_tree(value) for name, value in vars(node).items()})
    return duplicate


def _enclosing_class(code: CodeType) -> str:
    """The name of the class whose private names the code uses; empty if there is none."""
    classes = re.sub(r"[^.]+\.<locals>\.", "", code.co_qualname).split(".")[:-1]
    return classes[-1] if classes else ""


def mangled(name: str, code: CodeType) -> str:
    """What a name that is written in the code is stored as."""
    owner = _enclosing_class(code).lstrip("_")
    is_private = owner and name.startswith("__") and not name.endswith("__")
    return f"_{owner}{name}" if is_private else name


def templates(text: str, place: ast.AST, **parts: ast.AST) -> list[Any]:
    """The statements `text`, located at `place`, with capitalised names replaced by `parts`."""

    def filled(node: Any) -> Any:
        if isinstance(node, ast.Name) and node.id in parts:
            return parts[node.id]
        if isinstance(node, ast.AST):
            vars(node).update({name: filled(value) for name, value in ast.iter_fields(node)})
            return ast.copy_location(node, place)
        return list(map(filled, node)) if type(node) is list else node

    return list(map(filled, ast.parse(text).body))


def template(text: str, place: ast.AST, **parts: ast.AST) -> Any:
    """Likewise, one statement."""
    return templates(text, place, **parts)[0]


def compile_within(definition: ast.FunctionDef, original: CodeType, free: list[str]) -> CodeType:
    """Compile a function as if it stood where `original` does, with these free variables."""
    parameters = ", ".join(dict.fromkeys(free))
    # The class mangles private names as the original's did.
    module: Any = ast.parse(f"def _({parameters}):\n class ___{_enclosing_class(original)}: pass")
    module.body[0].body[0].body = [definition]
    flags = original.co_flags & __future__.annotations.compiler_flag
    compiled = compile(module, original.co_filename, "exec", flags, dont_inherit=True)
    _module, _function, _class, *inner = nested_codes(compiled)
    code = next(each for each in inner if each.co_name == definition.name)
    return _requalified(code, code.co_qualname, original.co_qualname)


def _requalified(code: CodeType, old: str, new: str) -> CodeType:
    """It and what it defines, with `new` in place of `old` at the start of their names."""
    name = new + code.co_qualname[len(old) :] if code.co_qualname.startswith(old) else ""
    constants = (
        _requalified(each, old, new)
        if isinstance(each, CodeType)
        else (name if name and type(each) is str and each == code.co_qualname else each)
        for each in code.co_consts  # a class's body has its name among them
    )
    return code.replace(co_qualname=name or code.co_qualname, co_consts=tuple(constants))


@lru_cache(maxsize=64)
def _definitions(source: str) -> dict[tuple[str, int], list[tuple[ast.FunctionDef, CodeType]]]:
    """By name and first line."""
    nodes: dict[tuple[str, int], list[ast.FunctionDef]] = defaultdict(list)
    found: dict[tuple[str, int], list[tuple[ast.FunctionDef, CodeType]]] = defaultdict(list)
    with suppress(SyntaxError), warnings.catch_warnings(action="ignore"):
        tree = ast.parse(source)
        module = compile(tree, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        for node in ast.walk(tree):
            if isinstance(node, ast.Lambda):
                node = _as_definition(node)
            if isinstance(node, ast.FunctionDef):
                nodes[node.name, first_line(node)].append(node)
        for code in nested_codes(module):
            key = code.co_name, code.co_firstlineno
            # Lambdas may share a line. The walk has come to the innermost last.
            around = [x for x in nodes[key] if len(nodes[key]) == 1 or _is_within(code, x.body[0])]
            found[key] += [(node, code) for node in around[-1:]]
    return found


def _as_definition(node: ast.Lambda) -> ast.FunctionDef:
    definition: ast.FunctionDef = template("def _(): pass", node)
    definition.name, definition.args = "<lambda>", node.args
    definition.body = [ast.copy_location(ast.Return(node.body), node.body)]
    return definition


def _is_within(code: CodeType, node: ast.stmt) -> bool:
    start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
    places: list[Any] = [
        step.positions
        for step in dis.get_instructions(code)
        if step.positions and step.positions.end_col_offset and step.opname != "RETURN_VALUE"
    ]
    return bool(places) and all(
        start <= (each.lineno, each.col_offset) and (each.end_lineno, each.end_col_offset) <= end
        for each in places
    )


def _matches(loaded: CodeType, definition: ast.FunctionDef, compiled: CodeType) -> bool:
    if loaded == compiled:
        return True
    if not any("@pytest_ar" in code.co_names for code in nested_codes(loaded)):
        return list(_steps(loaded)) == list(_steps(compiled))
    # pytest has rewritten the assertions, and so moved the jumps around them.
    asserts = [node for node in ast.walk(definition) if isinstance(node, ast.Assert)]
    skipped = {n for node in asserts for n in range(node.lineno, (node.end_lineno or 0) + 1)}
    ours, theirs = (
        {
            (place, value)
            for name, value, place in _steps(code)
            if place.lineno not in skipped and value != "None" and "FAST" not in name
        }
        for code in (loaded, compiled)
    )
    return ours == theirs


class _Instruction(NamedTuple):
    name: str
    operand: str
    positions: Any


def _steps(function: CodeType) -> Iterator[_Instruction]:
    for code in nested_codes(function):
        for step in dis.get_instructions(code):
            if step.opname not in _INCIDENTAL_STEPS:
                is_offset = step.opcode in dis.hasjrel or isinstance(step.argval, CodeType)
                value = None if is_offset else step.argval
                value = code.co_consts[step.arg or 0] if step.opname == "KW_NAMES" else value
                text = repr(sorted(value, key=repr) if isinstance(value, frozenset) else value)
                yield _Instruction(_SYNONYMS.get(step.opname, step.opname), text, step.positions)
