"""Matches the keywords of `experiment()` to a model's parameters."""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from cimba._engine._errors import ModelError, suggestion
from cimba._experiment.copies import copied, is_immutable
from cimba._experiment.design import Cross, Levels, is_sweep, levels_of, plain
from cimba._experiment.objects import ABSENT, instances, reachable
from cimba._model.directory import FlatField
from cimba._model.fields import Kind
from cimba._model.inputs import ByItem, levels_by_item, misfit
from cimba._model.plan import Plan
from cimba._model.templates import Template
from cimba._model.traces import Traces
from cimba._model.world import World


class Matcher:
    """What parameters there are may depend on their values, so it constructs the model to see.

    `worlds` are those that it has made for the latest scenario.
    """

    def __init__(self, plan: Plan):
        self._plan = plan
        self.traces = Traces()
        self._bare: World | None = None
        self.worlds: list[World] = []

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_bare": None, "worlds": []}

    def forget_worlds(self) -> None:
        self._bare, self.worlds = None, []

    def bare(self) -> World:
        """With no parameter given."""
        if self._bare is None:
            self._bare = self._probe({})
        return self._bare

    def _probe(self, point: Mapping[str, Any]) -> World:
        return self._plan.probe(lambda: {**point, **self._sample_traces()})

    def _sample_traces(self) -> dict[str, Any]:
        with suppress(Exception):  # a function's fault is for its trials to report
            return self.traces.inputs({}, 0, 0, {}) if self._plan.is_dynamic else {}
        return {}

    def cross(self, given: Mapping[str, Any]) -> Cross:
        inputs = self._inputs(given)
        fields = {x.flat: x for world in reversed(self.worlds) for x in world.fields_of(Kind.PARAM)}
        ordered = dict.fromkeys(
            x.flat for world in self.worlds for x in world.fields_of(Kind.PARAM)
        )
        levels = {}
        for flat in ordered:
            if not fields[flat].in_collection:
                levels[flat] = inputs[flat] if flat in inputs else _defaults(fields[flat])
            else:
                levels[flat] = [self._shown(flat, each) for each in inputs.get(flat, [{}])]
        unset = (fields[flat] for flat in ordered if flat not in inputs)
        if sweeps := [x.flat for x in unset if not x.in_collection and is_sweep(_value(x, 0))]:
            self._plan.note_given([levels[flat] for flat in sweeps], self.worlds)
            return self.cross({**given, **{flat: levels[flat] for flat in sweeps}})  # by default
        self._plan.note_given(list(inputs.values()), self.worlds)
        return Cross(levels, {flat: inputs[flat] for flat in ordered if flat in inputs})

    def _inputs(self, given: Mapping[str, Any]) -> Levels:
        model = self._plan.entries[0].cls
        own = [name for name in given if model._cimba_kinds.get(name) is Kind.PARAM]
        inputs = {name: _levels(name, given[name], False) for name in own}
        for name in given:
            if model._cimba_kinds.get(name) is Kind.TRACE:
                self.traces.add(name, given[name], None)
        known = -1
        # Each may bring components, and they more parameters.
        while known != (known := len(inputs) + len(self.traces.sources)):
            self.worlds = self._probes(inputs, any("__" in name for name in given))
            for field in (x for w in self.worlds for x in w.fields_of(Kind.PARAM, Kind.TRACE)):
                flat = field.flat
                if flat in given and field.kind is Kind.TRACE:
                    self.traces.add(flat, given[flat], field.keys())
                elif flat in given and flat not in inputs:
                    inputs[flat] = _levels(flat, given[flat], field.in_collection)
        fields = {x.flat: x for w in self.worlds for x in w.fields_of(Kind.PARAM, Kind.TRACE)}
        for name in given:
            if name not in fields:
                hint = suggestion(name, fields)
                raise TypeError(f"{model.__name__} has no parameter or trace {name!r}{hint}")
        return inputs

    def _probes(self, inputs: Levels, wants_all: bool) -> list[World]:
        """One design point, or all that may differ in their components."""
        plan = self._plan
        if not plan.is_dynamic and not self.bare().construction.assumptions:
            return [self.bare()]
        worlds: list[World] = []
        failure = None
        for point in _points(inputs, wants_all and plan.is_dynamic):
            if worlds and not wants_all and not worlds[0].construction.assumptions:
                break
            try:
                worlds.append(self._probe(point))
            except ModelError:
                raise
            except Exception as error:  # it will fail the trials of that design point
                failure = failure or error
            worlds[:] = {_outline(world): world for world in reversed(worlds)}.values()
            worlds.reverse()
        if not worlds:
            with suppress(Exception):
                return [self.bare()]
            raise failure or AssertionError
        return worlds

    def _shown(self, flat: str, level: ByItem) -> Any:
        """As results show it: a value for each item, if those are the same at all design points."""
        fields = [world.fields[flat] for world in self.worlds if flat in world.fields]
        all_keys = dict.fromkeys(key for field in fields for key in field.keys() or ())
        values = level if type(level) is tuple else tuple(level.values())  # type: ignore[union-attr]
        for field in fields:
            count = len(field.owners)
            if any(map(is_sweep, values)) or (type(level) is tuple and len(level) != count):
                raise ValueError(misfit(flat, count))
        if not isinstance(level, dict):
            return level
        for key in level:
            if key is not ... and key not in all_keys:
                known = suggestion(str(key), map(str, all_keys))
                raise IndexError(f"{flat} has no item {key!r}{known}")
        if level and any(field.keys() != fields[0].keys() for field in fields):
            return level.get(..., level)
        keys = fields[0].keys() or ()
        given = (level.get(key, level.get(..., ABSENT)) for key in keys)
        return tuple(_value(fields[0], i) if x is ABSENT else x for i, x in enumerate(given))


def _outline(world: World) -> Any:
    return tuple((flat, field.keys()) for flat, field in world.fields.items())


def _points(inputs: Levels, crossed: bool) -> Iterator[dict[str, Any]]:
    """The first design point. Then all others, or else those that differ from it in one value."""
    if crossed:
        for values in itertools.product(*inputs.values()):
            yield dict(zip(inputs, values, strict=True))
        return
    first = {name: levels[0] for name, levels in inputs.items()}
    yield first
    for name, levels in inputs.items():
        for level in levels[1:20]:
            yield first | {name: level}


def _levels(flat: str, value: Any, in_collection: bool) -> list[Any]:
    levels = levels_by_item(flat, value) if in_collection else levels_of(flat, value)
    objects = [each for each in levels if not is_immutable(each)]
    for template in instances(reachable(objects, (Template,)), Template):
        raise ModelError(
            f"{flat} holds a {type(template).__name__} or one of its methods, but that is a "
            "template, which has no part in a trial; give a function or a plain object"
        )
    for each in objects:
        try:
            copied(each)
        except Exception as error:
            raise TypeError(f"{flat} cannot be copied for each trial: {error}") from error
    return levels


def _value(field: FlatField, position: int) -> Any:
    owner = field.owners[position]
    if not hasattr(owner.instance, field.name):
        raise TypeError(f"{owner.describe(field.name)} has no default, so give {field.flat}=...")
    return plain(getattr(owner.instance, field.name))


def _defaults(field: FlatField) -> list[Any]:
    return levels_of(field.flat, _value(field, 0))
