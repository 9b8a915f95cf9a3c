"""Reads a trial's results from its objects, and from what its collectors return."""

import operator
from collections.abc import Mapping
from typing import Any

from cimba._core import Trial
from cimba._engine._errors import ModelError, suggestion
from cimba._engine._figures import figures_of
from cimba._engine._stats import Dataset
from cimba._experiment.batch import Figures
from cimba._experiment.design import plain
from cimba._experiment.job import Captures
from cimba._experiment.objects import are_atoms
from cimba._experiment.outputs import read_outputs
from cimba._experiment.records import Stored, stored_table
from cimba._model.directory import FlatField
from cimba._model.fields import INITIAL_VALUES, WITH_HISTORY, Kind
from cimba._model.holdings import key_of, plain_keys
from cimba._model.parts import Part, assign
from cimba._model.reads import are_same
from cimba._model.world import World

OUTPUT_KINDS = (Kind.OUTPUT, Kind.COUNTER)  # what a summary covers by default
RESULT_KINDS = (*INITIAL_VALUES, Kind.COUNTER)


def field_results(world: World) -> dict[str, Any]:
    results = {}
    for field in world.fields_of(*RESULT_KINDS):
        if field.in_collection or field.entities:
            results[field.flat] = _gathered(field, _values(field))
        else:
            results[field.flat] = _number(field, getattr(field.owners[0].instance, field.name))
    return results


def _values(field: FlatField) -> list[int | float]:
    if field.kind is Kind.COUNTER:
        for owner in field.owners:
            if isinstance(value := getattr(owner.instance, field.name), int | float):
                raise TypeError(
                    f"{owner.describe(field.name)} is a Counter, but was assigned {value!r}; "
                    "count with its add(), or declare it as a State"
                )
        return [counter.count() for counter in field.entities]
    return [_number(field, getattr(owner.instance, field.name)) for owner in field.owners]


def _number(field: FlatField, value: Any) -> int | float:
    if type(value) is float or (type(value) is int and field.kind is Kind.STATE):
        return value
    value = plain(value)
    if field.kind is Kind.STATE and hasattr(value, "__index__"):
        return int(operator.index(value))
    if not (hasattr(value, "__float__") or hasattr(value, "__index__")) or hasattr(value, "shape"):
        hint = "; was a call's `()` left out?" if callable(value) else ""
        raise TypeError(
            f"the {field.kind.value} {field.flat} must be a number, not {value!r}{hint}"
        )
    return float(value)


def _gathered(field: FlatField, values: list[Any]) -> Any:
    if not field.in_collection:
        return values[0]
    return tuple(values) if field.keyed is None else dict(zip(field.keyed, values, strict=True))


def params_seen(world: World, shown: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters whose values, as the trial starts, are not those that the design shows."""
    seen = {}
    for field in world.fields_of(Kind.PARAM):
        is_given = field.flat in world.construction.inputs
        if field.flat in shown and (field.in_collection or not is_given):
            values = [plain(getattr(owner.instance, field.name)) for owner in field.owners]
            value = _gathered(field, values)
            if are_atoms(values) and (is_given or not are_same(value, shown[field.flat])):
                seen[field.flat] = value
    return seen


def open_counts(world: World) -> tuple[str, ...]:
    """The collections of Counters, in which one that a trial never made stands for 0."""
    fields = (each for each in world.fields_of(Kind.COUNTER) if each.in_collection)
    return tuple(each.flat for each in fields if not each.owners[0].steps)


def shares_of(world: World) -> dict[str, dict[Any, float]]:
    """Of each Status, by label. In a collection, the item's key comes before the label."""
    results: dict[str, dict[Any, float]] = {}
    for field in world.fields_of(Kind.STATUS):
        own = results[field.flat] = {}
        for key, status in zip(field.keys() or [()], field.entities, strict=True):
            steps = key if type(key) is tuple else (key,)
            shares = status.shares()
            for label, share in zip(plain_keys(shares), shares.values(), strict=True):
                own[(*steps, label) if steps else label] = share
    return results


def tables_of(world: World) -> dict[tuple[str, Any], Stored]:
    tables = (table for field in world.fields_of(Kind.TABLE) for table in field.entities)
    return {table.key: stored_table(table) for table in tables}


def entity_figures(world: World) -> Figures:
    fields = world.fields_of(*WITH_HISTORY, Kind.CONDITION)
    return Figures(figures_of([entity for field in fields for entity in field.entities]))


def capture_history(world: World, name: str) -> None:
    """`name` is an entity's, perhaps with ".capacity" or the name of one of its lines."""
    flat, _, aspect = name.partition(".")
    for field in world.fields_of(*WITH_HISTORY, Kind.CONDITION):
        for entity in field.entities if field.flat == flat else ():
            if not hasattr(
                entity, "capacity_history" if aspect == "capacity" else aspect or "history"
            ):
                known = [x for x in ("line", "get_line", "put_line") if hasattr(entity, x)]
                raise ModelError(f"there is no history named {name!r}{suggestion(aspect, known)}")
            source = getattr(entity, aspect) if aspect.endswith("line") else entity
            (entity.capacity_history() if aspect == "capacity" else source.history()).capture()


def captures_of(trial: Trial) -> Captures:
    return {
        each.key: each.values() if isinstance(each, Dataset) else each.table()
        for each in dict.fromkeys(trial.captured)
    }


class Returns:
    """The outputs that one trial's collectors have returned, under their flattened names."""

    def __init__(self, world: World):
        self.numbers: dict[str, Any] = {}
        self.samples: Captures = {}
        self.tables: dict[tuple[str, Any], Stored] = {}
        self.zero_filled: dict[str, list[str]] = {"counts": [], "shares": []}  # by attachment
        self._world = world
        self._returned: set[tuple[str, Any]] = set()
        self._keys: dict[Part, Any] = {}

    def add(self, part: Part, outputs: Any) -> None:
        if not part.is_named:
            raise TypeError(
                f"a collector of a {part.cls.__name__} returns outputs, but that component has no "
                "name in the results; keep it in an attribute, a list or a dict of the model"
            )
        numbers, samples, tables, counts = read_outputs(outputs, ())
        key = self._key_of(part)
        self.zero_filled["counts" if key is None else "shares"] += (part.prefix + x for x in counts)
        for name in (*numbers, *samples, *tables):
            flat, is_number = part.prefix + name, name in numbers
            if is_number and part.kind(name) is Kind.OUTPUT:
                assign(part.instance, name, numbers[name])
            elif flat in self._world.fields or flat == "seed":
                raise TypeError(f"a collector returns {name!r}, but a field has that name")
            elif (flat, key) in self._returned:
                raise TypeError(f"two collectors return {name!r}")
            elif name in tables:
                self.tables[flat, key] = tables[name]
            elif not is_number:
                self.samples[flat, key] = samples[name]
            elif key is None:
                self.numbers[flat] = numbers[name]
            elif type(value := numbers[name]) is dict:
                steps = key if type(key) is tuple else (key,)
                self.numbers.setdefault(flat, {}).update({(*steps, k): value[k] for k in value})
            else:
                self.numbers.setdefault(flat, {})[key] = value
            self._returned.add((flat, key))

    def _key_of(self, part: Part) -> Any:
        if part.steps and part not in self._keys:
            group = [each for each in self._world.named_parts() if each.prefix == part.prefix]
            self._keys |= {
                each: key_of(each.steps) if each.is_keyed else n for n, each in enumerate(group)
            }
        return self._keys.get(part)
