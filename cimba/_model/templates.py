"""The bases of the classes that users write."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

from cimba._engine._errors import ModelError, suggestion
from cimba._engine._index import lasting_hashes
from cimba._entities import Named
from cimba._experiment.objects import dict_of, slot_values
from cimba._experiment.survey import Sealed
from cimba._model.ambient import ambient
from cimba._model.classes import TemplateType
from cimba._model.fields import ENTITY_TYPES, Kind

_CONSTRUCTOR_KINDS = {Kind.PARAM, Kind.CONST, Kind.REF, Kind.REFS, Kind.TRACE, None, *ENTITY_TYPES}


class Template(Sealed, metaclass=TemplateType):
    """An instance made outside a trial records how it was made, and each trial makes its own."""

    if TYPE_CHECKING:
        _cimba_number: int  # its place in the order of construction

    def __init__(self, /, **values: Any):
        kinds = type(self)._cimba_kinds
        for name, value in values.items():
            if kinds.get(name, Kind.STATE) not in _CONSTRUCTOR_KINDS:
                known = [each for each, kind in kinds.items() if kind in _CONSTRUCTOR_KINDS]
                raise ModelError(
                    f"{type(self).__name__}() does not take {name!r}{suggestion(name, known)}"
                )
            setattr(self, name, value)
        if values and ambient.construction is not None:
            ambient.construction.complete_fields_of(self)

    def __hash__(self) -> int:
        """The same in every run, so that a set of components has one order."""
        return self._cimba_number

    def __copy__(self) -> Self:
        construction = ambient.construction
        if construction is not None and not construction.is_settled:
            twin: Self = construction.duplicate(self)
            return twin
        twin = object.__new__(type(self))  # a record of its fields, which does not run
        for name, value in (dict_of(self) | slot_values(self)).items():
            object.__setattr__(twin, name, value)
        return twin

    def __deepcopy__(self, memo: Any) -> Self:
        from copy import deepcopy

        if getattr(memo, "stand_in", None):
            return self
        twin = memo[id(self)] = self.__copy__()
        if ambient.construction is None or ambient.construction.is_settled:
            for name, value in (dict_of(twin) | slot_values(twin)).items():
                object.__setattr__(twin, name, deepcopy(value, memo))
        return twin

    def _cimba_code(self) -> Iterable[Any]:
        return [type(self)]

    @classmethod
    def _cimba_make(cls, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if ambient.construction is not None and issubclass(cls, Component):
            return ambient.construction.make(cls._cimba_real, arguments, keywords)
        from cimba._model.drafts import draft

        return draft(cls._cimba_real, arguments, keywords)

    @classmethod
    def _cimba_declared(cls, templates: list[Any]) -> None:
        """Called as the class is defined, with the templates that its body made."""
        if not cls.__module__.startswith("cimba."):
            from cimba._model.kits import claim_templates

            claim_templates(cls, templates)


lasting_hashes.update((Template.__hash__, Named.__hash__))


class Component(Template):
    """A part of a model, with its own fields and callbacks, which take `(self, env)`.

    `env` is the model. Declare a component in the class of the model or of another component, or
    make it in `__init__` or in a process. Keywords set its parameters, constants and references,
    and make it share entities, as `finished=lathe.finished` would. An unknown keyword raises
    ModelError. Outside the model, its fields have names such as `lathe__made`.

    ```python
    class Machine(sim.Component):
        minutes: sim.Param
        made: sim.Counter

        @sim.process
        def work(self, env):
            while True:
                yield sim.hold(self.minutes)
                self.made.add()


    class Shop(sim.Model):
        lathe: Machine = Machine(minutes=2.0)


    exp = Shop().experiment(duration=11)
    exp.run()
    assert exp["lathe__made"][0] == 5
    ```
    """


class StandIn(Template):
    """The base of the mixins whose subclasses stand in for a user's class."""

    __slots__ = ()

    def __init_subclass__(cls) -> None:
        pass


def switch_class(instance: Any, cls: type) -> None:
    vars(object)["__class__"].__set__(instance, cls)
