"""Links a model's built functions to one run: their sites, their callers and their objects."""

import inspect
from collections.abc import Callable, Iterable
from functools import partial
from types import FunctionType
from typing import Any

from cimba._compile._entries import Entry
from cimba._compile._frames import Linkage, Routine
from cimba._compile._sites import Site
from cimba._compile.analysis import Analysis
from cimba._compile.build import load_steps
from cimba._compile.unit import Link, Unit
from cimba._model.parts import Part
from cimba._model.plan import Callback, Plan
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
    def __init__(self, plan: Plan, values: Iterable[Any], translator: Translator):
        self._plan = plan
        self._analysis = Analysis(plan, values, translator)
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

    def entry(self, callback: Callback, as_python: Callable[[Callback], Any]) -> Any:
        """What to call for a callback: its compiled form if it has one."""
        function: Any = callback.binding.function
        routine = self._routine(function, self._analysis.link_of(callback))
        if routine is None:
            return as_python(callback)
        return Entry(routine, function, lambda *a, **k: as_python(callback)(*a, **k)).caller()

    def classes(self) -> list[type]:
        """The class of each part's object: the user's, with a slot for each attribute."""
        if self._looks_at_classes():
            return [part.cls for part in self._plan.parts]
        fields = {(each.part, each.binding.field) for each in self._plan.callbacks}
        made: dict[tuple[type, tuple[str, ...]], type] = {}
        classes = []
        for part, names in zip(self._plan.parts, self._plan.attributes, strict=True):
            slots = tuple(name for name in sorted(names) if _suits_a_slot(part, name, fields))
            if (part.cls, slots) not in made:
                made[part.cls, slots] = _storage_class(part.cls, slots)
            classes.append(made[part.cls, slots])
        return classes

    def _looks_at_classes(self) -> bool:
        bases = {base for part in self._plan.parts for base in part.cls.__mro__}
        methods = (each for cls in bases for each in vars(cls).values() if inspect.isfunction(each))
        functions: list[Any] = [
            *(each for each in methods if not each.__module__.startswith("cimba.")),
            *self._analysis.functions.values(),
            *(each.binding.function for each in self._plan.collectors),
        ]
        codes = (code for function in functions for code in nested_codes(function.__code__))
        return any(_INTROSPECTION.intersection(code.co_names) for code in codes)


def _storage_class(cls: type, slots: tuple[str, ...]) -> type:
    body = {"__module__": cls.__module__, "__qualname__": cls.__qualname__, "__slots__": slots}
    metaclass: Callable[..., type] = type(cls)
    return metaclass(cls.__name__, (_Storage, cls), body)


def _suits_a_slot(part: Part, name: str, callback_fields: set[tuple[Part, str | None]]) -> bool:
    """A slot hides whatever the class has by that name, so the trial must assign it."""
    if not name.isidentifier() or name.startswith("__"):
        return False
    if not hasattr(part.cls, name):
        return True
    is_assigned = name in part.values or (part, name) in callback_fields
    return is_assigned and not inspect.isdatadescriptor(inspect.getattr_static(part.cls, name))
