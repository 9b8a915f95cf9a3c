"""What has no translation is compiled by Python, as a small function at the user's own lines."""

import ast
from types import CodeType, FunctionType
from typing import Any

from cimba._compile.nodes import Temporary
from cimba._compile.scope import LexicalScope, names_in
from cimba._reader.source import compile_within, nested_codes, template


def make_fragment(
    scope: LexicalScope, statements: list[ast.stmt], bound: frozenset[str]
) -> tuple[CodeType, tuple[Any, tuple[int, ...], tuple[int, ...]]]:
    """The code, and its site's subject: what to call, and the slots of its arguments and cells."""
    body = ast.Module(statements, [])
    slots = dict(scope.slots)
    for parent in ast.walk(body):
        for name, value in ast.iter_fields(parent):
            items = [_plain(item, slots) for item in (value if type(value) is list else [value])]
            setattr(parent, name, items if type(value) is list else items[0])
    names = sorted(names_in(body) & slots.keys())
    shared = [name for name in names if name in scope.shared]
    passed = [name for name in names if name not in scope.shared]
    heading = [f"global {name}" for name in sorted(scope.globals)]
    heading += [f"nonlocal {name}" for name in shared]
    heading += [
        f"if {name} is _cimba_unbound: del {name}"
        for name in passed
        if name in scope.slots and name not in bound
    ]
    place = statements[0]
    definition = template(f"def _({', '.join(['_cimba_unbound', *passed])}): pass", place)
    definition.name = scope.code.co_name
    definition.body = [*(template(line, place) for line in heading), *body.body]
    code = _with_original_functions(compile_within(definition, scope.code, shared), scope.code)
    # A fragment that says `super` has a `__class__` of its own, which it never reads.
    cells = tuple(slots.get(name, -1) for name in code.co_freevars)
    callee = code if cells else FunctionType(code, scope.function.__globals__)
    return code, (callee, tuple(slots[name] for name in passed), cells)


def _plain(node: Any, slots: dict[str, int]) -> Any:
    if not isinstance(node, Temporary):
        return node
    slots[node.id] = node.slot
    return ast.copy_location(ast.Name(node.id, ast.Load()), node)


def _with_original_functions(fragment: CodeType, original: CodeType) -> CodeType:
    """Have a nested `def` make the very function that it always did, which may be compiled too."""

    def identity(code: CodeType) -> tuple[Any, ...]:
        return code.co_name, code.co_firstlineno, code.co_freevars

    originals = {identity(code): code for code in list(nested_codes(original))[1:]}
    constants = tuple(
        originals.get(identity(each), each)
        if isinstance(each, CodeType) and each.co_name.isidentifier()
        else each
        for each in fragment.co_consts
    )
    return fragment.replace(co_consts=constants)
