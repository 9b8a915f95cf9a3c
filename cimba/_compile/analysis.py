"""Finds the functions that a model may run, translates each, and notes what stays in Python."""

import ast
import inspect
import linecache
from collections import defaultdict
from dataclasses import dataclass
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any, cast

from cimba._compile.scope import Scope
from cimba._compile.statements import translate
from cimba._compile.unit import Link, Mode, Unit, Untranslatable
from cimba._experiment.objects import closed_over
from cimba._model.bindings import Binding
from cimba._model.call_sites import ENGINE_METHODS, UNKNOWN
from cimba._model.callbacks import Job
from cimba._model.code import ModelCode
from cimba._model.source import definition_of
from cimba._model.yield_free import Translator

_ASYNC = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


@dataclass(frozen=True, order=True)
class PythonLine:
    filename: str
    line: int
    reason: str

    def __str__(self) -> str:
        text = linecache.getline(self.filename, self.line).strip()
        return f'File "{self.filename}", line {self.line}: {self.reason}\n    {text}'


class CompileReport(tuple[PythonLine, ...]):
    """The lines that may run often and that stay in Python when the model is compiled."""

    def __repr__(self) -> str:
        return "\n".join(map(str, self)) or "Nothing on the hot path stays in Python."


class Analysis:
    def __init__(self, code: ModelCode, translator: Translator):
        self._translator, self._sites = translator, translator.sites
        self._attributes = code.names
        self.units: dict[tuple[int, Mode], Unit] = {}  # by the id of the code
        self.functions: dict[tuple[int, Mode], FunctionType] = {}  # with those not translated
        self._python_lines: set[PythonLine] = set()
        self._methods: dict[str, list[FunctionType]] = defaultdict(list)
        self._classes: set[type] = set()
        self._loose: list[FunctionType] = []  # what a variable or an attribute may hold
        self._wanted: dict[tuple[str, Link], list[PythonLine]] = defaultdict(list)
        bindings, values = code.bindings_and_values
        self._run_once = {
            each.function.__code__
            for each in bindings
            if each.role.job is Job.PROCESS and not each.spawnable
        }
        for value in (*code.attributes, *values):
            self._meet(value)
        for each in bindings:
            if each.role.job is not Job.COLLECT:
                self._add(cast(FunctionType, each.function), self.link_of(each))
        self._add_what_is_wanted()

    def report(self) -> CompileReport:
        unmatched = (
            line
            for (name, _), lines in self._wanted.items()
            if not self._candidates(name)
            for line in lines
        )
        return CompileReport(sorted({*self._python_lines, *unmatched}))

    def link_of(self, binding: Binding) -> Link:
        return Link.TWIN_SPAWN if binding.role.job is Job.PROCESS else Link.CALL

    def mode_for(self, function: FunctionType, link: Link) -> Mode | None:
        """Which translation of the function a call needs; None if it needs the function itself."""
        flags = function.__code__.co_flags
        if flags & _ASYNC or not self._sites.is_model_code(function):
            return None
        if flags & inspect.CO_GENERATOR:
            return Mode.GENERATOR if link in (Link.RUN, Link.TWIN_SPAWN) else None
        if link is Link.TWIN_SPAWN:
            return None if self._translator.has_result(function) else Mode.TWIN
        is_twin = link is Link.TWIN_CALL and self._sites.may_wait(function)
        return Mode.TWIN if is_twin else Mode.PLAIN

    def _meet(self, value: Any, depth: int = 0) -> None:
        if isinstance(value, FunctionType | MethodType):
            function = getattr(value, "__func__", value)
            if isinstance(function, FunctionType) and function not in self._loose:
                self._loose.append(function)
        elif isinstance(value, list | tuple | dict) and depth < 2:
            for item in list(value.values() if isinstance(value, dict) else value)[:100]:
                self._meet(item, depth + 1)
        for cls in (value if isinstance(value, type) else type(value)).__mro__:
            if cls not in self._classes:
                self._classes.add(cls)
                self._meet_methods(cls)

    def _meet_methods(self, cls: type) -> None:
        for name, value in vars(cls).items():
            method = value.__func__ if type(value) in (staticmethod, classmethod) else value
            if isinstance(method, FunctionType) and self._sites.is_model_code(method):
                self._methods[name].append(method)

    def _candidates(self, name: str) -> list[FunctionType]:
        loose = self._loose if name == "" or name in self._attributes else []
        return [*self._methods.get(name, []), *filter(self._sites.is_model_code, loose)]

    def _add_what_is_wanted(self) -> None:
        known = -1
        while known != len(self.functions):  # each function may bring more classes and calls
            known = len(self.functions)
            for name, link in list(self._wanted):
                for function in self._candidates(name):
                    self._add(function, link)

    def _add(self, function: FunctionType, link: Link) -> None:
        mode, code = self.mode_for(function, link), function.__code__
        if mode is None:
            if link is Link.TWIN_SPAWN and code in self._run_once:
                self._stays_whole(code, code.co_firstlineno, "it returns a value, or has no source")
            return
        if (id(code), mode) in self.functions:
            return
        self.functions[id(code), mode] = function
        for name in code.co_names:
            if not isinstance(value := function.__globals__.get(name), FunctionType):
                self._meet(value)
        for value in closed_over(function).values():
            if not isinstance(value, FunctionType):
                self._meet(value)
        try:
            definition = definition_of(function)
            if definition is None:
                raise Untranslatable(code.co_firstlineno, "its source is missing or has changed")
            scope = Scope(function, definition, mode, self._sites)
            self.units[id(code), mode] = translate(scope, self)
        except Untranslatable as refusal:
            self._stays_whole(code, refusal.line, refusal.reason)
        except RecursionError:
            self._stays_whole(code, code.co_firstlineno, "it is nested too deeply")

    def _stays_whole(self, code: CodeType, line: int, reason: str) -> None:
        reason = f"all of {code.co_name}() runs as Python, because {reason}"
        self._python_lines.add(PythonLine(code.co_filename, line, reason))

    # The translator's observer

    def is_attribute(self, name: str) -> bool:
        return name in self._attributes

    def stays(self, scope: Scope, line: int, reason: str) -> None:
        self._python_lines.update(self._if_hot(scope, line, f"Python evaluates {reason}"))

    def calls(self, scope: Scope, callee: ast.expr, link: Link) -> None:
        target, name = scope.value_of(callee), getattr(callee, "attr", "")
        if isinstance(callee, ast.Name) and target is UNKNOWN:
            target = _local_function(scope.function, callee.id)
        lines = self._if_hot(scope, callee.lineno, f"Python runs {ast.unparse(callee)}()")
        if isinstance(target, FunctionType) and self._sites.is_model_code(target):
            self._add(target, link)
        elif target is UNKNOWN:
            self._wanted[scope.mangled(name), link] += [] if name in ENGINE_METHODS else lines
        elif not _is_ours(target):
            self._python_lines.update(lines)

    def _if_hot(self, scope: Scope, line: int, reason: str) -> list[PythonLine]:
        is_hot = scope.code not in self._run_once or scope.is_in_loop(line)
        return [PythonLine(scope.code.co_filename, line, reason)] * is_hot


def _is_ours(target: Any) -> bool:
    owner = type(getattr(target, "__self__", None))
    return str(getattr(target, "__module__", None) or owner.__module__).startswith("cimba")


def _local_function(outer: FunctionType, name: str) -> Any:
    """A function like those that `outer` defines or has captured by that name; else UNKNOWN."""
    captured = closed_over(outer)
    nested = {each.co_name: each for each in outer.__code__.co_consts if isinstance(each, CodeType)}
    if name not in nested:
        return captured[name] if isinstance(captured.get(name), FunctionType) else UNKNOWN
    cells = defaultdict(CellType, {each: CellType(value) for each, value in captured.items()})
    for each, code in nested.items():  # they may call one another
        closure = tuple(cells[free] for free in code.co_freevars)
        cells[each].cell_contents = FunctionType(code, outer.__globals__, closure=closure)
    return cells[name].cell_contents
