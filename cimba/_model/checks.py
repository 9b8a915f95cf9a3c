"""Refuses what would otherwise be left out of a trial in silence."""

import dis
from collections.abc import Iterable
from functools import cached_property
from types import FunctionType

from cimba._engine._errors import ModelError, suggestion
from cimba._engine._mistakes import cite
from cimba._experiment.objects import nested_codes
from cimba._model.callbacks import Purpose, role_of
from cimba._model.fields import Kind
from cimba._model.templates import Template
from cimba._model.world import World


def check_values(world: World) -> None:
    """Each parameter has one, and so each `__init__` ran to its end."""
    for entry in world.fields.values():
        for owner in entry.owners if entry.kind in (Kind.PARAM, Kind.TRACE) else ():
            if not hasattr(owner.instance, entry.name):
                advice = f"{entry.flat}=..." if entry.is_named else "it to the constructor"
                raise ModelError(f"{owner.describe(entry.name)} has no default, so give {advice}")
    for part in world.parts:
        if part.failure is not None:
            raise part.failure


def check_plain_classes(classes: list[type]) -> None:
    """A callback of a class that is no model or component, nor a base of one, would never run."""
    bases = {base for cls in classes if issubclass(cls, Template) for base in cls.__mro__}
    for cls in (each for each in classes if each not in bases):
        for name, member in vars(cls).items():
            role = role_of(member) if type(member) is FunctionType else None
            if role and role.job is not Purpose.FUNCTION and not _is_in(bases, member):
                raise ModelError(
                    f"{cls.__name__}.{name} is marked @sim.{role.job.value}, but would never run, "
                    f"since {cls.__name__} is no sim.Component\n"
                    f"{cite(member.__code__.co_filename, member.__code__.co_firstlineno)}"
                )


def _is_in(classes: Iterable[type], member: object) -> bool:
    return any(each is member for cls in classes for each in vars(cls).values())


def check_attributes(world: World, functions: Iterable[FunctionType]) -> None:
    """Refuse an attribute that one of the model's `functions` assigned, but is not declared.

    It is checked after the run, because a `__setattr__` would slow every assignment.
    """
    for part in world.parts:
        known = part.shape.known
        if known.issuperset(vars(part.instance)):
            continue
        for name in vars(part.instance).keys() - known:
            is_bound = any(name == binding.field for binding in part.bindings)
            if not is_bound and not isinstance(getattr(part.cls, name, 0), cached_property):
                fields = sorted(each for each in known if not each.startswith("_cimba"))
                raise AttributeError(
                    f"{part.describe(name)} was assigned, but is not a declared field or "
                    f"attribute (declare one as in `{name}: list = []`)"
                    f"{suggestion(name, fields)}{_assignments(name, functions)}"
                )


def _assignments(name: str, functions: Iterable[FunctionType]) -> str:
    outermost = dict.fromkeys(function.__code__ for function in functions)
    return "".join(
        f"\n{cite(code.co_filename, step.positions.lineno or code.co_firstlineno)}"
        for each in outermost
        for code in nested_codes(each)
        for step in dis.get_instructions(code)
        if step.opname == "STORE_ATTR" and step.argval == name and step.positions
    )
