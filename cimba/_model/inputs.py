"""Matches the keywords of `experiment()` to a model's parameters and traces."""

from collections.abc import Mapping
from typing import Any

from cimba._errors import suggestion
from cimba._experiment.design import is_sweep, levels_of, plain
from cimba._model.fields import Kind
from cimba._model.parts import MISSING
from cimba._model.plan import Field, Plan
from cimba._model.stale_uses import check_values
from cimba._model.traces import TraceSource


def parameter_levels(plan: Plan, given: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Each parameter's levels, in order of declaration. A collection's are tuples by item."""
    known = dict.fromkeys(field.flat for field in plan.fields_of(Kind.PARAM, Kind.TRACE))
    for name in given:
        if name not in known:
            model = plan.parts[0].cls.__name__
            raise TypeError(f"{model} has no parameter or trace {name!r}{suggestion(name, known)}")
    levels = {}
    for field in plan.fields_of(Kind.PARAM):
        if field.in_collection:
            levels[field.flat] = _levels_by_item(field, given.get(field.flat, {}))
        else:
            value = given[field.flat] if field.flat in given else _default(field, 0)
            levels[field.flat] = levels_of(field.flat, value)
        rows = levels[field.flat] if field.in_collection else zip(levels[field.flat])
        for owner, values in zip(field.owners, zip(*rows, strict=True), strict=True):
            check_values(owner, field.name, values)
    return levels


def trace_sources(plan: Plan, given: Mapping[str, Any], trials: int) -> dict[str, TraceSource]:
    sources = {}
    for field in plan.fields_of(Kind.TRACE):
        items = len(field.owners)
        value = given.get(field.flat, {})
        if isinstance(value, Mapping) and (field.in_collection or field.flat not in given):
            by_item = _with_defaults(field, value)
        else:
            by_item = [value] * items
        sources[field.flat] = TraceSource(field.flat, by_item, trials)
    return sources


def _default(field: Field, item: int) -> Any:
    owner = field.owners[item]
    value = owner.values.get(field.name, MISSING)
    if value is MISSING:
        raise TypeError(f"{owner.describe(field.name)} has no default, so give {field.flat}=...")
    return value


def _with_defaults(field: Field, by_index: Mapping[Any, Any]) -> list[Any]:
    items = range(len(field.owners))
    for index in by_index:
        if index not in items:
            raise IndexError(f"{field.flat} has items 0 to {items[-1]}, and none is {index!r}")
    return [by_index[item] if item in by_index else _default(field, item) for item in items]


def _levels_by_item(field: Field, value: Any) -> list[tuple[Any, ...]]:
    items = len(field.owners)
    if isinstance(value, Mapping):
        points = [_with_defaults(field, value)]
    elif not is_sweep(value):
        points = [[value] * items]
    else:
        rows = levels_of(field.flat, value)
        points = [levels_of(field.flat, row) for row in rows] if is_sweep(rows[0]) else [rows]
    if any(len(point) != items or any(map(is_sweep, point)) for point in points):
        raise ValueError(
            f"{field.flat} belongs to {items} items. Give one value for all, {items} values, "
            f"rows of {items} values to sweep, or {{index: value}}"
        )
    return [tuple(map(plain, point)) for point in points]
