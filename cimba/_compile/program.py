"""Links a model's built functions to one run: their sites, and their callers."""

from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

from cimba._compile._entries import CompiledCallback, Shortcuts
from cimba._compile._frames import Linkage, Routine
from cimba._compile._sites import Site
from cimba._compile.analysis import Analysis
from cimba._compile.build import load_steps
from cimba._compile.unit import Link, TranslatedFunction
from cimba._model.bindings import Binding
from cimba._reader.code import ModelCode
from cimba._reader.twins import Twins


class Program:
    def __init__(self, code: ModelCode, twins: Twins):
        self.analysis = Analysis(code, twins)
        self._linkages = {
            Link.CALL: self._linkage(Link.CALL),
            Link.RUN: self._linkage(Link.RUN),
            Link.WAIT_IN: self._linkage(Link.WAIT_IN, twins.helpers.caller(), twins.helpers.latest),
            Link.START: self._linkage(Link.START, twins.bodies.caller()),
        }
        units = self.analysis.units
        steps = load_steps(units.values())
        self._routines = {key: self._link(unit, *steps[unit.digest]) for key, unit in units.items()}
        passed = [each for each in self.analysis.passed if self.routine(each, Link.CALL)]
        self._shortcuts = Shortcuts(self._linkages[Link.CALL], passed, code.classes)

    def _linkage(self, link: Link, *dispatch: Any) -> Linkage:
        return Linkage(partial(self.routine, link=link), *dispatch)

    def _link(self, unit: TranslatedFunction, step: Any, first_line: int) -> Routine:
        unit.first_line = first_line
        sites = (
            Site(
                each.subject, unit.namespace, each.link and self._linkages[each.link], each.keywords
            )
            for each in unit.sites
        )
        return Routine(step, unit, tuple(sites))

    def is_current(self) -> bool:
        """Whether the names that it has taken to be fixed still mean the same."""
        return all(unit.names.still_hold() for unit in self.analysis.units.values())

    def routine(self, function: FunctionType, link: Link) -> Routine | None:
        form = self.analysis.form_for(function, link)
        return self._routines.get(form) if form else None

    def entry(self, binding: Binding, as_python: Callable[[Binding], Any]) -> Any:
        """What to call for a callback: its compiled form if it has one."""
        function: Any = binding.function
        link = self.analysis.link_of(binding)
        if link is None or self.routine(function, link) is None:
            return as_python(binding)

        def fallback(*arguments: Any, **keywords: Any) -> Any:
            return as_python(binding)(*arguments, **keywords)

        return CompiledCallback(self._linkages[link], self._shortcuts, function, fallback).caller()
