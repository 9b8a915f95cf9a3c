"""How the values of a parameter are given to the items of a collection.

A trial gets them as a tuple with one for each item, or as a dict by key, where `...` means all.
"""

from collections.abc import Mapping
from typing import Any

from cimba._engine._errors import ModelError
from cimba._experiment.design import is_sweep, levels_of, plain
from cimba._experiment.keys import plain_key
from cimba._experiment.objects import ABSENT
from cimba._model.lessons import Due

ByItem = tuple[Any, ...] | dict[Any, Any]


def levels_by_item(flat: str, value: Any) -> list[ByItem]:
    if not is_sweep(value):
        return [_by_key(value) if isinstance(value, Mapping) else {...: plain(value)}]
    rows = levels_of(flat, value)
    if not is_sweep(rows[0]):
        return [tuple(rows)]
    levels = [levels_of(flat, row) for row in rows]
    is_for_all = all(len(row) == 1 for row in levels)
    return [{...: row[0]} if is_for_all else tuple(row) for row in levels]


def _by_key(values: Mapping[Any, Any]) -> dict[Any, Any]:
    return {plain_key(key): plain(value) for key, value in values.items()}


def misfit(flat: str, count: int) -> str:
    return (
        f"{flat} belongs to {count} items. Give one value for all, {count} values, "
        f"rows of {count} values or of one to sweep, or {{key: value}}"
    )


def input_for(inputs: Mapping[str, Any], due: Due) -> Any:
    """ABSENT if the item keeps its default."""
    value = inputs[due.flat]
    if due.position < 0:
        return value
    if type(value) is dict:
        return value.get(due.key, value.get(..., ABSENT))
    if len(value) != due.items:
        raise ModelError(misfit(due.flat, due.items))
    return value[due.position]
