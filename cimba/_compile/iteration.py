"""Code generation for what a `for` runs through.

A `range`, a `zip` and a dict's items or values are stepped in C, with no object in between.
"""

import ast
from typing import Any, Protocol

from cimba._compile.expressions import Expressions
from cimba._compile.nodes import CVariable, are_plain, line_of
from cimba._compile.scope import LexicalScope
from cimba._compile.unit import Link, LinkedCall
from cimba._compile.writer import Label, at
from cimba._reader.source import node_at


class Assigner(Protocol):
    def held(self, node: ast.expr) -> CVariable: ...
    def store(self, target: ast.expr, value: ast.expr) -> None: ...
    def unpacked(self, target: Any, value: ast.expr) -> list[CVariable]: ...


def stepped_operands(source: ast.expr, target: ast.expr, scope: LexicalScope) -> list[ast.expr]:
    """What the call `source` is given, if the loop can do without what it would make."""
    parts = getattr(target, "elts", [])
    width = len(parts) if are_plain(parts) else 0
    match source:
        case ast.Call(ast.Attribute(owner, view), [], []):
            return [owner] if view == "values" or (view == "items" and width == 2) else []
        case ast.Call(function, given, []) if scope.fixed_value(function) is zip:
            return given if are_plain(given) and len(given) == width else []
    return scope.range_bounds(source)


class Iteration:
    """Making one writes the loop's start. `slots` has the first of each source's."""

    def __init__(
        self, node: ast.For, source: ast.expr, expressions: Expressions, assigner: Assigner
    ):
        self._target, self._assigner = node.target, assigner
        self._out = out = expressions.out
        operands = stepped_operands(source, node.target, expressions.scope)
        self._is_range = bool(expressions.scope.range_bounds(source))
        callee = source.func if operands and isinstance(source, ast.Call) else None
        self._view = "" if self._is_range else getattr(callee, "attr", "")
        self._is_zip = bool(operands) and not (self._is_range or self._view)
        self.slots = [out.slots(5 if self._view else 3)]
        loop = f"slots + {self.slots[0]}"
        if self._is_range:
            bounds = ", ".join(expressions.operands([*operands, None, None][:3]))
            out.write(f"({at(line_of(source), f'start_range({loop}, {bounds})')})")
        elif self._view:
            assert isinstance(source, ast.Call)
            out.unit.calls.append(LinkedCall(source, Link.CALL))
            owner, site = assigner.held(operands[0]).name, out.site(self._view, Link.CALL)
            view = at(line_of(source), f"call_instead({site}, {owner}, 0, 0, 0, 0)")
            out.write(f"start_loop({loop}, {view})", f"not start_entries({loop}, {owner})")
        elif self._is_zip:
            self.slots += [out.slots(3) for _ in operands[1:]]
            for slot, each in zip(self.slots, list(map(assigner.held, operands)), strict=True):
                out.write(f"({at(line_of(source), f'start_loop(slots + {slot}, {each.name})')})")
        else:
            line = getattr(node, "enumerated_at", node.lineno)
            out.write(f"({at(line, f'start_loop({loop}, {expressions.value(source)})')})")

    def advance(self, exhausted: Label) -> None:
        """Give the target its next value, or jump."""
        target = self._target
        if self._view:
            items = self._next_entry(exhausted)
        else:
            items = [self._next_item(slot, exhausted) for slot in self.slots]
        is_split = self._is_zip or self._view == "items"
        for each, item in zip(vars(target)["elts"] if is_split else [target], items, strict=True):
            self._assigner.store(each, item)

    def _next_item(self, slot: int, exhausted: Label) -> CVariable:
        item = self._variable()
        self._out.jump(exhausted, f"not next_in(slots + {slot}, &{item.name}, {self._is_range})")
        is_used_at_once = not self._is_zip and isinstance(self._target, ast.Name | ast.Tuple)
        return item if is_used_at_once else self._assigner.held(item)

    def _next_entry(self, exhausted: Label) -> list[CVariable]:
        out, key, value = self._out, self._variable(), self._variable()
        found = f"next_entry(slots + {self.slots[0]}, &{key.name}, &{value.name})"
        out.jump(exhausted, f"not {found}")
        if self._view == "values":
            return [self._assigner.held(value)]
        is_split = out.label()
        out.jump(is_split, key.name)
        first, second = self._assigner.unpacked(self._target, value)
        out.write(f"{key.name} = {first.name}; {value.name} = {second.name}")
        out.start(is_split)
        return [self._assigner.held(key), self._assigner.held(value)]

    def _variable(self) -> CVariable:
        return node_at(CVariable, self._target, name=self._out.declare("Value"))

    def let_go(self, is_exhausted: bool = False) -> None:
        """Of the iterators that may have items left, last first as `zip` does."""
        for slot in reversed(self.slots if self._is_zip or not is_exhausted else []):
            self._out.write(f"assign(slots + {slot}, small_int(0))")
