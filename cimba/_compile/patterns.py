"""Code generation for the patterns of `match`."""

import ast
from copy import copy
from typing import Any

from cimba._compile.expressions import Expressions
from cimba._compile.nodes import Temporary
from cimba._compile.writer import Label, at
from cimba._reader.source import template

Captures = dict[str, Temporary]


class Patterns:
    def __init__(self, expressions: Expressions):
        self._expressions, self._out = expressions, expressions.out

    def test(self, pattern: ast.pattern, subject: Temporary, other: Label) -> Captures:
        """Write what jumps to `other` unless the subject fits. It binds no name yet."""
        match pattern:
            case ast.MatchValue(value) | ast.MatchSingleton(value):
                text = "A == B" if isinstance(pattern, ast.MatchValue) else f"A is {value}"
                test = template(text, pattern, A=subject, B=value).value  # type: ignore[arg-type]
                self._out.jump(other, f"not {self._expressions.condition(test)}")
                return {}
            case ast.MatchAs(name=name) | ast.MatchStar(name=name):
                inner = getattr(pattern, "pattern", None)
                captures = self.test(inner, subject, other) if inner else {}
                return captures | ({name: subject} if name else {})
            case ast.MatchOr(alternatives):
                return self._any(alternatives, subject, other)
        parts = self._expressions.spill(self._parts(pattern, subject), pattern)
        self._out.jump(other, f"slots[{parts.slot}] == reference(Py_None)")
        captures = {}
        for index, each in enumerate(_subpatterns(pattern)):
            if not _is_wildcard(each):
                part = self._expressions.spill(f"tuple_item(slots[{parts.slot}], {index})", each)
                captures |= self.test(each, part, other)
        return captures

    def _any(self, alternatives: list[ast.pattern], subject: Temporary, other: Label) -> Captures:
        captures: Captures = {}
        found = self._out.label()
        for each in alternatives:
            later = self._out.label()
            for name, kept in self.test(each, subject, later).items():
                value = self._expressions.value(kept)
                captures[name] = self._expressions.spill(value, each, captures.get(name))
            self._out.jump(found)
            self._out.start(later)
        self._out.jump(other)
        self._out.start(found)
        return captures

    def _parts(self, pattern: Any, subject: Temporary) -> str:
        """A Value as `_patterns.pxd` gives one, for which Python sees to the unusual cases."""
        names = [f"_cimba_item_{number}" for number in range(len(_subpatterns(pattern)))]
        stand_ins = list(map(_stand_in, _subpatterns(pattern), names))
        flat, count = copy(pattern), len(pattern.patterns)
        flat.patterns, flat.kwd_patterns = stand_ins[:count], stand_ins[count:]
        flat.rest = getattr(pattern, "rest", None) and names[-1]
        items = "".join(f"{each.name}, " for each in stand_ins)
        case = ast.match_case(flat, None, [template(f"return ({items})", pattern)])
        in_python = self._expressions.fragment(
            [ast.copy_location(ast.Match(subject, [case]), pattern)]
        )
        if quick := self._quick_parts(pattern, f"slots[{subject.slot}]"):
            return f"({at(pattern.lineno, quick)} or {in_python})"
        self._expressions.leave_to_python(pattern, "this pattern")
        return in_python

    def _quick_parts(self, pattern: ast.pattern, subject: str) -> str | None:
        literal = self._expressions.literal
        match pattern:
            case ast.MatchSequence(items):
                star = next((i for i, x in enumerate(items) if isinstance(x, ast.MatchStar)), -1)
                wants_rest = star >= 0 and not _is_wildcard(items[star])
                return f"sequence_parts({subject}, {len(items)}, {star}, {wants_rest})"
            case ast.MatchClass(cls, items, keywords):
                given = f"{self._expressions.owner(cls)}, {len(items)}, {literal(tuple(keywords))}"
                return f"instance_parts({subject}, {given})"
            case ast.MatchMapping(keys, _, None) if all(type(x) is ast.Constant for x in keys):
                return f"mapping_parts({subject}, {literal(tuple(x.value for x in keys))})"  # type: ignore[attr-defined]
        return None


def _subpatterns(pattern: Any) -> list[Any]:
    rest = [ast.MatchAs(None, pattern.rest)] if getattr(pattern, "rest", None) else []
    located = (ast.copy_location(each, pattern) for each in rest)
    return [*pattern.patterns, *getattr(pattern, "kwd_patterns", ()), *located]


def _is_wildcard(pattern: ast.pattern) -> bool:
    return isinstance(pattern, ast.MatchAs | ast.MatchStar) and pattern.name is None


def _stand_in(pattern: ast.pattern, name: str) -> Any:
    """Captures what the pattern would be tried on. A wildcard stays, since Python may skip it."""
    capture = ast.MatchStar(name) if isinstance(pattern, ast.MatchStar) else ast.MatchAs(None, name)
    return pattern if _is_wildcard(pattern) else ast.copy_location(capture, pattern)
