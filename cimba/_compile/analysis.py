"""Finds the functions that a model may run, translates each, and notes what stays in Python."""

import ast
import inspect
import re
from collections import deque
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType
from typing import Any, NamedTuple, cast

from cimba._compile.dataclass_methods import is_generated
from cimba._compile.scope import LexicalScope, inner_functions
from cimba._compile.statements import translate
from cimba._compile.unit import Link, LinkedCall, PythonLine, TranslatedFunction, Untranslatable
from cimba._experiment.objects import closed_over, instances
from cimba._model.bindings import Binding
from cimba._model.callbacks import Purpose
from cimba._reader.code import ModelCode
from cimba._reader.names import own_nodes
from cimba._reader.source import definition_of
from cimba._reader.twins import Twins

_ASYNC = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
# C code calls these methods, as `heapq` does, or compiled code does without naming them.
_OPERATORS = re.compile(
    "__(lt|le|gt|ge|eq|ne|hash|len|bool|getitem|setitem|contains|call|next|neg|abs|str"
    "|enter|exit|post_init|[ri]?(add|sub|mul|truediv|floordiv|mod|pow|and|or|xor))__"
)


class Form(NamedTuple):
    """One translation. A function without `yield` may have one that waits, and one that cannot."""

    code: int  # its id, since equal code may come from two files
    waits: bool


class Analysis:
    def __init__(self, code: ModelCode, twins: Twins):
        self._twins, self.graph = twins, twins.graph
        self.units: dict[Form, TranslatedFunction] = {}
        self.refusals: dict[Form, PythonLine] = {}  # why each of the others runs as Python
        self.passed: dict[FunctionType, None] = {}  # as values, so that anything may call them
        self._open_links = {Link.CALL}  # those of the calls whose targets are not known
        self._seen: set[tuple[FunctionType, Link]] = set()
        self._pending: deque[tuple[FunctionType, Link]] = deque()
        bindings, values = code.bindings_and_values
        for each in bindings:
            if link := self.link_of(each):
                self._want([cast(FunctionType, each.function)], link)
        self._pass(each for each in values if all(each is not x.function for x in bindings))
        self._pass(self.graph.methods_named(_OPERATORS))
        while self._pending:
            self._visit(*self._pending.popleft())

    def link_of(self, binding: Binding) -> Link | None:
        """How a callback is entered; None if it stays in Python."""
        function = cast(FunctionType, binding.function)
        if binding.role.job is not Purpose.PROCESS:
            return None if binding.role.job is Purpose.COLLECT else Link.CALL
        is_generator = function.__code__.co_flags & inspect.CO_GENERATOR
        return Link.START if is_generator or not self._twins.has_result(function) else None

    def form_for(self, function: FunctionType, link: Link) -> Form | None:
        """Which translation of the function a call needs; None if it needs the function itself."""
        code = function.__code__
        if (
            code.co_flags & _ASYNC
            or is_generated(function)
            or not self.graph.is_model_code(function)
        ):
            return None
        if code.co_flags & inspect.CO_GENERATOR:
            return Form(id(code), True) if link in (Link.RUN, Link.START) else None
        if link is Link.START:
            return Form(id(code), True) if self._twins.is_spawned_bare(function) else None
        return Form(id(code), link is Link.WAIT_IN and self.graph.may_wait(function))

    def _want(self, functions: Iterable[FunctionType], link: Link) -> None:
        for function in functions:
            if (function, link) not in self._seen:
                self._seen.add((function, link))
                self._pending.append((function, link))

    def _pass(self, values: Iterable[Any]) -> None:
        functions = list(filter(self.graph.is_model_code, instances(values, FunctionType)))
        self.passed |= dict.fromkeys(functions)
        for link in Link:
            self._want(functions if link in self._open_links else (), link)

    def _visit(self, function: FunctionType, link: Link) -> None:
        form = self.form_for(function, link)
        if form is None:
            return
        self._pass([*closed_over(function).values(), *(function.__defaults__ or ())])
        if form not in self.units and form not in self.refusals:
            self._translate(function, form)

    def _translate(self, function: FunctionType, form: Form) -> None:
        code = function.__code__
        try:
            definition = definition_of(function)
            if definition is None:
                raise Untranslatable(code.co_firstlineno, "its source is missing or has changed")
            scope = LexicalScope(function, definition, form.waits, self.graph)
            unit = self.units[form] = translate(scope)
        except Untranslatable as refusal:
            return self._refuse(form, code, refusal.line, refusal.reason)
        except RecursionError:
            return self._refuse(form, code, code.co_firstlineno, "it is nested too deeply")
        for call in unit.calls:
            self._follow(call, scope)
        self._pass([*inner_functions(function), *self._mentioned_in(scope)])

    def _refuse(self, form: Form, code: CodeType, line: int, reason: str) -> None:
        reason = f"all of {code.co_name}() runs as Python, because {reason}"
        self.refusals[form] = PythonLine(code.co_filename, line, reason)

    def _follow(self, call: LinkedCall, scope: LexicalScope) -> None:
        reach = self.graph.reach(call.node, scope.names)
        self._want(reach.helpers, call.link)
        if isinstance(cls := scope.names.value_of(call.node.func), type):
            initialiser = inspect.getattr_static(cls, "__init__")
            self._want(instances([initialiser], FunctionType), Link.CALL)
        if scope.names.built_in(call.node.func) is getattr:  # as in getattr(self, self.policy)
            self._pass(self.graph.helpers_of_parts())
        if reach.is_open and call.link not in self._open_links:
            self._open_links.add(call.link)
            self._want(self.passed, call.link)

    def _mentioned_in(self, scope: LexicalScope) -> Iterator[Any]:
        """What it names without calling it. A property's functions are among those."""
        nodes = list(own_nodes(scope.body))
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        for node in nodes:
            if isinstance(node, ast.Name | ast.Attribute) and node not in called:
                yield scope.names.value_of(node)
                yield from self.graph.functions_behind(scope.mangled(getattr(node, "attr", "")))
