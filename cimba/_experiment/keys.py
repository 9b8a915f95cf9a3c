"""How results name the items of a collection: by plain values, which any process can read."""

import datetime
from enum import Enum
from typing import Any

from cimba._experiment.design import plain
from cimba._experiment.objects import ATOMS


def plain_key(key: Any, otherwise: Any = None) -> Any:
    """Text, numbers, dates and tuples stay. Another object goes by its name, or how it prints."""
    kind = type(key := plain(key))
    if kind in ATOMS:
        return "None" if key is None else key
    if isinstance(key, Enum):
        return key.name
    if isinstance(key, tuple):
        return tuple(plain_key(each, otherwise) for each in key)
    if kind in (datetime.date, datetime.time) or (kind is datetime.datetime and not key.tzinfo):
        return key
    if isinstance(name := getattr(key, "name", getattr(key, "__name__", None)), str):
        return name
    if isinstance(key, frozenset):
        return tuple(sorted((plain_key(each, otherwise) for each in key), key=str))
    return otherwise if " at 0x" in (text := str(key)) else text


def item_name(name: str, key: Any) -> str:
    """As in `wards[east]` and `roads[1, 2]`."""
    return f"{name}[{', '.join(map(str, key)) if type(key) is tuple else key}]"
