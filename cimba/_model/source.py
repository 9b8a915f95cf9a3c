"""Finds the syntax tree of a function, and checks that it is the code that was loaded."""

import __future__

import ast
import dis
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any, cast

from cimba._engine._mistakes import first_line
from cimba._experiment.objects import nested_codes as nested_codes
from cimba._experiment.sources import sources_of

# These differ with how a module was compiled (as a notebook's cell, say), not with its meaning.
_INCIDENTAL_STEPS = {"PUSH_NULL", "EXTENDED_ARG", "NOP", "RESUME"}
_SYNONYMS = {"LOAD_METHOD": "LOAD_ATTR"}


def definition_of(function: FunctionType) -> ast.FunctionDef | None:
    """A copy of the definition. None if there is no source, or it has changed since loading."""
    code = function.__code__
    for source in sources_of(code.co_filename, function.__globals__):
        found = _definitions(source).get((code.co_name, code.co_firstlineno))
        if found is not None and _matches(code, *found):
            return cast(ast.FunctionDef, copied_tree(found[0]))
    return None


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


def template(text: str, place: ast.AST, **parts: ast.AST) -> Any:
    """The statement `text`, located at `place`, with its capitalised names replaced by `parts`."""

    class Filler(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            if isinstance(node, ast.Name) and node.id in parts:
                return parts[node.id]
            return ast.copy_location(self.generic_visit(node), place)

    return Filler().visit(ast.parse(text).body[0])


def compile_within(definition: ast.FunctionDef, original: CodeType, free: list[str]) -> CodeType:
    """Compile a function as if it stood where `original` does, with these free variables."""
    parameters = ", ".join(dict.fromkeys(free))
    # The class mangles private names as the original's did.
    module: Any = ast.parse(f"def _({parameters}):\n class ___{_enclosing_class(original)}: pass")
    module.body[0].body[0].body = [definition]
    flags = original.co_flags & __future__.annotations.compiler_flag
    compiled = compile(module, original.co_filename, "exec", flags, dont_inherit=True)
    _module, _function, _class, *inner = nested_codes(compiled)
    return next(each for each in inner if each.co_name == definition.name)


@lru_cache(maxsize=64)
def _definitions(source: str) -> dict[tuple[str, int], tuple[ast.FunctionDef, CodeType]]:
    with suppress(SyntaxError), warnings.catch_warnings(action="ignore"):
        tree = ast.parse(source)
        module = compile(tree, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        codes = {(code.co_name, code.co_firstlineno): code for code in nested_codes(module)}
        nodes = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
        by_key = {(node.name, first_line(node)): node for node in nodes}
        return {key: (node, codes[key]) for key, node in by_key.items() if key in codes}
    return {}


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


def _steps(function: CodeType) -> Iterator[tuple[str, str, Any]]:
    for code in nested_codes(function):
        for step in dis.get_instructions(code):
            if step.opname not in _INCIDENTAL_STEPS:
                is_offset = step.opcode in dis.hasjrel or isinstance(step.argval, CodeType)
                value = None if is_offset else step.argval
                value = code.co_consts[step.arg or 0] if step.opname == "KW_NAMES" else value
                text = repr(sorted(value, key=repr) if isinstance(value, frozenset) else value)
                yield _SYNONYMS.get(step.opname, step.opname), text, step.positions
