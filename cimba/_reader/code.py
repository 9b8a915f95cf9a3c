"""What the readers of a model's source need to know of its classes and functions."""

from collections.abc import Callable
from functools import cached_property
from types import FunctionType
from typing import Any

from cimba._experiment.objects import instances, operands
from cimba._experiment.survey import Survey, code_in
from cimba._model.bindings import Binding
from cimba._model.callbacks import role_of
from cimba._model.kits import class_values
from cimba._model.plan import WINDOW_NAMES, Plan
from cimba._model.starting import bindings_for
from cimba._model.templates import Component
from cimba._model.world import World


class ModelCode:
    """`sample()` gives the model as it is constructed at some design point, or None."""

    def __init__(self, plan: Plan, survey: Survey, sample: Callable[[], World | None], values: Any):
        self.packages, self.classes = plan.packages, survey.classes
        self._plan, self._sample, self._values = plan, sample, values
        self._variables = survey.variables
        components = [cls for cls in survey.classes if issubclass(cls, Component)]
        # By the class of each part that there may be: the attributes that its instances may have.
        self.attributes: dict[Any, set[str]] = {
            cls: {*plan.attributes.get(cls, ()), *cls._cimba_kinds, *class_values(cls)}  # type: ignore[attr-defined]
            for cls in (*plan.kits, *components)
        }
        self.attributes[plan.entries[0].cls].update(WINDOW_NAMES)
        self.names = {name for names in self.attributes.values() for name in names}
        # At another design point, an `__init__` may hide a method with an attribute.
        stored = {name for x in survey.functions for name in operands(x.__code__, "STORE_ATTR")}
        bases = [base for cls in self.attributes for base in cls.__mro__]
        members = [(name, each) for base in bases for name, each in vars(base).items()]
        self.names.update(n for n, x in members if n in stored and type(x) is FunctionType)
        self.names.update(n for n, x in members if (role := role_of(x)) and role.spawnable)

    @cached_property
    def bindings_and_values(self) -> tuple[list[Binding], list[FunctionType]]:
        """The callbacks of all those classes; and the functions that the model holds as values."""
        world = self._sample()
        held = (
            [each for part in world.parts for each in part.attributes().values()] if world else []
        )
        tables = (x.value for x in self._variables if type(x.value) in (dict, list, tuple))
        values = [*self._plan.roots(), *code_in([*held, *self._values, *tables])]
        bindings = [each for cls in self.attributes for each in bindings_for(cls, self._plan)]
        return bindings, instances(values, FunctionType)
