"""Links a model's built functions to one run: their sites, their callers and their objects."""

import inspect
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

from cimba._compile._entries import Entry
from cimba._compile._frames import Linkage, Routine
from cimba._compile._sites import Site
from cimba._compile.analysis import Analysis
from cimba._compile.build import load_steps
from cimba._compile.unit import Link, Unit
from cimba._model.bindings import Binding
from cimba._model.callbacks import Job, role_of
from cimba._model.classes import subclass
from cimba._model.code import ModelCode
from cimba._model.kits import class_values
from cimba._model.source import nested_codes
from cimba._model.yield_free import Translator

# Code that uses these could tell a storage class from the user's own.
_INTROSPECTION = frozenset(("type", "vars", "__class__", "__dict__"))


class _Storage:
    """Goes first among a storage class's bases, to keep the user's hooks from seeing it."""

    __slots__ = ()
    _cimba_sealed = True

    def __init_subclass__(cls) -> None:
        pass


class Program:
    def __init__(self, code: ModelCode, translator: Translator):
        self._code = code
        self._analysis = Analysis(code, translator)
        helpers, bodies = translator.helpers, translator.bodies
        self._linkages = {
            Link.CALL: self._linkage(Link.CALL),
            Link.RUN: self._linkage(Link.RUN),
            Link.TWIN_CALL: self._linkage(Link.TWIN_CALL, helpers.caller(), helpers.latest),
            Link.TWIN_SPAWN: self._linkage(Link.TWIN_SPAWN, bodies.caller()),
        }
        units = self._analysis.units
        steps = load_steps(units.values())
        self._routines = {key: self._link(unit, *steps[unit.digest]) for key, unit in units.items()}
        self._compiled_codes = {code for code, _ in units}

    def _linkage(self, link: Link, *dispatch: Any) -> Linkage:
        return Linkage(partial(self._routine, link=link), *dispatch)

    def _link(self, unit: Unit, step: Any, first_line: int) -> Routine:
        unit.first_line = first_line
        sites = []
        for spec in unit.sites:
            context = self._linkages[spec.link] if spec.link else unit.namespace
            sites.append(Site(spec.subject, context, spec.keywords))
        return Routine(step, unit, tuple(sites))

    def _routine(self, function: FunctionType, link: Link) -> Routine | None:
        if id(function.__code__) not in self._compiled_codes:
            return None
        mode = self._analysis.mode_for(function, link)
        return self._routines.get((id(function.__code__), mode)) if mode else None

    def entry(self, binding: Binding, as_python: Callable[[Binding], Any]) -> Any:
        """What to call for a callback: its compiled form if it has one."""
        function: Any = binding.function
        routine = self._routine(function, self._analysis.link_of(binding))
        if routine is None:
            return as_python(binding)
        return Entry(routine, function, lambda *a, **k: as_python(binding)(*a, **k)).caller()

    def storage(self) -> dict[type, type]:
        """What to make in place of each of the user's classes: it has a slot for each attribute."""
        if self._looks_at_classes():
            return {}
        classes = self._code.attributes.items()
        return {cls: subclass(cls, _Storage, _slots(cls, names)) for cls, names in classes}

    def _looks_at_classes(self) -> bool:
        bases = {base for cls in self._code.attributes for base in cls.__mro__}
        methods = (each for cls in bases for each in vars(cls).values() if inspect.isfunction(each))
        functions: list[Any] = [
            *(inspect.unwrap(x) for x in methods if not x.__module__.startswith("cimba.")),
            *self._analysis.functions.values(),
            *(each.function for each in self._code.bindings_and_values[0]),
        ]
        codes = (code for function in functions for code in nested_codes(function.__code__))
        return any(_INTROSPECTION.intersection(code.co_names) for code in codes)


def _slots(cls: type, names: set[str]) -> tuple[str, ...]:
    """A slot hides whatever the class has by that name, so every trial must assign it."""
    values = class_values(cls)

    def suits_a_slot(name: str) -> bool:
        member = inspect.getattr_static(cls, name, None)
        is_bound = (role := role_of(member)) and not role.field and role.job is not Job.FUNCTION
        return name in values or bool(is_bound) or not hasattr(cls, name)

    usable = (name for name in names if name.isidentifier() and not name.startswith("__"))
    return tuple(sorted(filter(suits_a_slot, usable)))
