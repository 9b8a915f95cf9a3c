"""The objects of a `sim.units(...)` that the model's code also reaches as outside state.

A trial takes those as they are, since a copy would part from what the code sees. They are put
back after it, with the rest of that state.
"""

import gc
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from cimba._experiment.digests import digest
from cimba._experiment.objects import instances, reachable
from cimba._experiment.survey import Survey
from cimba._model.setups import Setup
from cimba._model.templates import Template

Listed = list[tuple[Any, Any]]  # each object's snapshot, and the object


def objects_in(values: Iterable[Any], by_name: Mapping[str, Any]) -> list[Any]:
    """Those of each `sim.units(...)` among the values, which may name its list."""
    setups = instances(reachable(values, (Setup, Template)), Setup)
    lists = (by_name.get(x.objects, ()) if type(x.objects) is str else x.objects for x in setups)
    return [x for each in lists if type(each) in (list, tuple) for x in each]


def listed_in(objects: list[Any], snapshots: Mapping[int, Any]) -> Listed:
    """`snapshots` are by the id of each original."""
    copied = {id(x): x for x in objects if id(x) in snapshots and not isinstance(x, Template)}
    return [(snapshots[key], each) for key, each in copied.items()]


class Fleets:
    def __init__(self, survey: Survey):
        self._variables = survey.variables
        self._found: dict[int, tuple[Listed, dict[int, Any]]] = {}

    @cached_property
    def _named(self) -> dict[int, Any]:
        """All that the variables hold, other than the defaults of models and components."""
        from cimba._model.kits import class_values

        values = [
            value
            for holder, name, _, value in self._variables
            if not isinstance(holder, type(Template)) or name not in class_values(holder)
        ]
        held = reachable(values, (Setup, Template))
        plain = instances(held, (list, tuple, dict))  # whose items the collector may not track
        return {id(each): each for each in (*values, *held, *gc.get_referents(*plain))}

    def shared(self, listed: Listed, cls: type | None) -> dict[int, Any]:
        """The objects that are not to be copied, by their snapshots' ids. `cls` lists them."""
        if id(listed) not in self._found:
            found = {id(twin): each for twin, each in listed if id(each) in self._named}
            self._found[id(listed)] = listed, found or self._found_again(listed, cls)
        return self._found[id(listed)][1]

    def _found_again(self, listed: Listed, cls: type | None) -> dict[int, Any]:
        """An experiment that was saved and loaded has only the likes of its class's objects."""
        from cimba._model.kits import class_values

        likes: dict[Any, list[Any]] = {}
        values = class_values(cls) if cls else {}
        objects = objects_in(values.values(), values)
        for each in {id(x): x for x in objects if id(x) in self._named}.values():
            likes.setdefault(digest(each), []).append(each)
        digests = ((twin, digest(each)) for twin, each in listed) if likes else ()
        return {id(twin): likes[key].pop(0) for twin, key in digests if likes.get(key)}


_FLEETS: WeakKeyDictionary[Survey, Fleets] = WeakKeyDictionary()


def fleets_of(survey: Survey) -> Fleets:
    return _FLEETS.get(survey) or _FLEETS.setdefault(survey, Fleets(survey))
