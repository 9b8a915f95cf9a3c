"""Code generation for calls: of the engine, of built-ins, and of anything else."""

import ast
import sys
from typing import TYPE_CHECKING

from cimba._compile.intrinsics import LOG_CALLS, METHODS, Intrinsic, Result, intrinsic_for
from cimba._compile.nodes import CVariable, Temporary, are_plain, line_of
from cimba._compile.unit import Link, LinkedCall
from cimba._compile.uses import span_of
from cimba._compile.writer import at
from cimba._engine._processes import spawn
from cimba._reader.call_graph import ALWAYS_WAITING, WAITING_METHODS
from cimba._reader.names import UNKNOWN
from cimba._reader.source import node_at, template
from cimba._reader.waits import Start

if TYPE_CHECKING:
    from cimba._compile.expressions import Expressions

_WAITING_NAMES = {*WAITING_METHODS, *(each.__name__ for each in ALWAYS_WAITING), "wait_process"}


class Calls:
    def __init__(self, expressions: "Expressions"):
        self._expressions, self._effects = expressions, expressions.effects
        self._scope, self._out = expressions.scope, expressions.out

    def unyielded(self, call: ast.Call) -> str | None:
        """A call that no `yield` follows. If it waits all the same, the error needs its line."""
        text = self.call(call, Link.CALL)
        target = self._scope.fixed_value(call.func)
        names = getattr(call.func, "attr", None), getattr(target, "__name__", None)
        if text and not _WAITING_NAMES.isdisjoint(names):
            return f"unyielded(frame, {line_of(call)}, {text})"
        return text

    def discarded(self, node: ast.expr) -> str:
        """A Value that nothing will use."""
        intrinsic = intrinsic_for(node, self._scope) if isinstance(node, ast.Call) else None
        if isinstance(node, ast.Call) and intrinsic and intrinsic.if_discarded:
            return self._expressions.apply(
                intrinsic.if_discarded, node, intrinsic.match(node) or []
            )
        return self._expressions.value(node)

    def call(self, call: ast.Call, link: Link) -> str | None:
        """None if it has to be a fragment."""
        text = self._call(call, link)
        if text is None or all(keyword.arg not in ("timeout", None) for keyword in call.keywords):
            return text
        return self.timed(call, text)

    def timed(self, call: ast.Call, text: str) -> str:
        """Judges a call that may time out at once.

        It passes the line if the result is discarded, minus that if it is returned, and else 0.
        """
        span, uses = span_of(call), self._scope.uses
        line = line_of(call) * ((span in uses.discarded) - (span in uses.returned))
        return at(line_of(call), f"timed(frame, {line}, {text})")

    def gives(self, node: ast.expr) -> Result | None:
        """What it gives, if it is a direct call into C."""
        intrinsic = intrinsic_for(node, self._scope) if isinstance(node, ast.Call) else None
        return intrinsic.gives if intrinsic else None

    def direct(self, call: ast.Call) -> str:
        """A call for which `gives` has an answer."""
        intrinsic, line = intrinsic_for(call, self._scope), line_of(call)
        assert intrinsic is not None
        matched = intrinsic.match(call) or []
        if intrinsic.reals is not None:
            reals = (
                default if node is None else self._real(node, role, line)
                for node, (default, role) in zip(matched, intrinsic.reals, strict=True)
            )
            return at(line, intrinsic.form.format(*reals))
        if body := self._spawned_body(call):
            rest = ["0" if each is None else self._expressions.value(each) for each in matched[1:]]
            return at(line, intrinsic.form.format(body, *rest))
        return self._expressions.apply(
            intrinsic.form, call, [call.func] * intrinsic.takes_callee + matched
        )

    def _real(self, node: ast.expr, role: str, line: int) -> str:
        """A C double, converted as an argument of a hold or a draw is."""
        beside = self._out.double()
        number = self._expressions.number(node, beside, used_at_once=True)
        return at(line, f"real_argument({number}, {beside}, {role})")

    def _call(self, call: ast.Call, link: Link) -> str | None:
        expressions, callee = self._expressions, call.func
        if any(self._scope.names.value_of(callee) is each for each in (globals, *LOG_CALLS)):
            return None
        if gives := self.gives(call):
            if gives is Result.TRUTH:
                return f"boolean({self.direct(call)})"
            return self.direct(call) if gives is Result.VALUE else expressions.value(call)
        self._out.unit.calls.append(LinkedCall(_as_written(call), link))
        arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
        keywords = tuple(keyword.arg or "" for keyword in call.keywords)
        if not are_plain(arguments) or "" in keywords:
            return self._spread(call, link)
        if isinstance(callee, ast.Attribute) and self._scope.names.value_of(callee) is UNKNOWN:
            name = sys.intern(self._scope.mangled(callee.attr))
            if name in METHODS and METHODS[name].match(call) is not None:
                site = self._out.site(name, link, keywords)
                return self._direct_method(METHODS[name], site, call, callee.value)
            if self._effects.method_can_go_last(name, arguments):
                values = self._out.array(expressions.operands([callee.value, *arguments]))
                site = self._out.site(name, link, keywords)
                return at(line_of(call), f"call_method({site}, {values})")
        if body := self._spawned_body(call):
            given = [expressions.value(callee), body, *map(expressions.value, arguments[1:])]
        else:
            given = expressions.operands([callee, *arguments])
        site = self._out.site(None, link, keywords)
        return at(line_of(call), f"call({site}, {self._out.array(given)})")

    def _direct_method(self, method: Intrinsic, site: str, call: ast.Call, owner: ast.expr) -> str:
        form, arguments = method.form.replace("{}", site, 1), method.match(call) or []
        if self._effects.owner_can_go_last(owner, arguments):
            given = self._expressions.operands(arguments, before=owner)
            return at(line_of(call), form.format(*given, self._expressions.owner(owner)))
        first = node_at(CVariable, owner, name=self._out.declare("Value"))
        found = f"({first.name} := {self._expressions.value(owner)})"
        return f"({self._expressions.apply(form, call, [*arguments, first])} if {found} else 0)"

    def _spread(self, call: ast.Call, link: Link) -> str | None:
        """A call with `*` or `**`."""
        value, first, rest = self._expressions.value, call.args, self._expressions.literal(())
        given = [value(call.func)]
        if first and isinstance(first[-1], ast.Starred):
            first = first[:-1]
        is_usual = all(
            each.arg is None and isinstance(each.value, ast.Name) for each in call.keywords
        )
        if are_plain([call.func, *first]) and is_usual and len(call.keywords) <= 1:
            given += map(value, first)
            given.append(rest if first is call.args else value(call.args[-1].value))  # type: ignore[attr-defined]
            given.append(
                value(call.keywords[0].value) if call.keywords else self._expressions.literal({})
            )
        elif self._scope.names.built_in(call.func) is not UNKNOWN:
            return None
        else:  # Python gathers the arguments, and words any error in them
            gather = template("(lambda *given, **named: (given, named))()", call).value
            gather.args, gather.keywords = call.args, call.keywords
            pair = self._out.declare("Value")
            given += [f"tuple_item(({pair} := {self._expressions.in_python(gather)}), 0)"]
            given += [f"tuple_item({pair}, 1)"]
        site = self._out.site(..., link)
        return at(line_of(call), f"call_spread({site}, {self._out.array(given)})")

    def _spawned_body(self, call: ast.Call) -> str | None:
        """The first argument of `spawn(f())`, made as a process and not run at once."""
        match call.args:
            case [Start(call=made), *_]:
                body = self.call(made, Link.START)
            case [ast.Call() as made, *_] if self._scope.fixed_value(call.func) is spawn:
                body = self.call(made, Link.RUN)
            case _:
                return None
        return body and f"body_of({body})"


def _as_written(call: ast.Call) -> ast.Call:
    if not isinstance(call.func, Temporary):
        return call
    return node_at(
        ast.Call, call, func=call.func.stands_for, args=call.args, keywords=call.keywords
    )
