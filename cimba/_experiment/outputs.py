"""Reads the outputs that a function or a collector returns."""

import copy
import math
import operator
from collections.abc import Container, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from cimba._engine._series import Floats
from cimba._engine._tables import Table
from cimba._experiment.design import is_sweep, plain
from cimba._experiment.keys import plain_key
from cimba._experiment.records import Stored, stored_frame, stored_table


def is_mapping(value: Any) -> bool:
    """A pandas Series counts, and so do a named tuple and a dataclass."""
    is_record = hasattr(value, "_asdict") or hasattr(type(value), "__dataclass_fields__")
    return isinstance(value, Mapping) or _is_series(value) or is_record or type(value) is Table


def _is_series(value: Any) -> bool:
    return hasattr(value, "items") and hasattr(value, "index")


def _is_table(value: Any) -> bool:
    return type(value) is Table or (hasattr(value, "columns") and hasattr(value, "index"))


def _items(outputs: Any) -> Iterable[tuple[Any, Any]]:
    if _is_table(outputs):
        return [("table", outputs)]
    names = getattr(type(outputs), "_fields", getattr(type(outputs), "__dataclass_fields__", None))
    return outputs.items() if names is None else [(n, getattr(outputs, n)) for n in names]


class Outputs(NamedTuple):
    numbers: dict[str, Any]  # each a number, or a dict of them by key
    samples: dict[str, Floats]
    tables: dict[str, Stored]
    counts: list[str]  # the dicts in which an absent key stands for 0


def read_outputs(outputs: Any, taken: Container[str]) -> Outputs:
    """None may have a name that is `taken`. A table that is returned alone is called "table"."""
    numbers, samples, tables, counts = found = Outputs({}, {}, {}, [])
    for name, value in outputs.items() if type(outputs) is dict else _items(outputs):
        if not isinstance(name, str) or not name or name in taken:
            raise TypeError(f"{name!r} cannot name an output: use a string that no parameter has")
        if name in numbers or name in samples:
            raise TypeError(f"two outputs are named {name!r}")
        if type(value) is float or type(value) is int:
            numbers[name] = value
        elif _is_table(value):
            tables[name] = stored_table(value) if type(value) is Table else stored_frame(value)
        elif isinstance(value, Mapping) or _has_labels(name, value):
            numbers[name] = {plain_key(key): _number(name, each) for key, each in value.items()}
            counts += [name] * _has_zero_default(value)
        elif is_sweep(value):
            samples[name] = _samples(name, value)
        else:
            numbers[name] = _number(name, value)
    return found


def _has_labels(name: str, value: Any) -> bool:
    """Whether it is a Series with distinct labels, and not row numbers or times, as its index."""
    if not _is_series(value) or not (index := value.index).is_unique:
        return False
    is_default = type(index).__name__ == "RangeIndex" and index.name is None
    if index.dtype.kind in "Ob" or (_has_zero_default(value) and not is_default):
        return True
    if is_default or index.dtype.kind not in "iu":
        return False
    if index.name is None and value.name is None and len(value):
        raise TypeError(
            f"the output {name} is a Series whose index may be labels or the numbers of some rows. "
            "Return its .to_dict() for a result by label, or its .to_numpy() for a dataset"
        )
    return index.name is not None  # as after groupby(); else it is some rows of a column


def _has_zero_default(value: Any) -> bool:
    """As a Counter has, a Status's shares, and what pandas' `value_counts()` gives."""
    if not isinstance(value, Mapping):
        return isinstance(value.name, str) and value.name in ("count", "proportion")
    return hasattr(value, "__missing__") and copy.copy(value)[object()] == 0


def _samples(name: str, values: Any) -> Floats:
    values = values if hasattr(values, "dtype") else list(values)
    if type(values) is list:
        is_numeric = {float, int}.issuperset(map(type, values))
    else:  # a masked array has no number in some places
        is_numeric = values.ndim == 1 and not hasattr(values, "mask")
        is_numeric = (
            is_numeric and isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf"
        )
    return np.array(values if is_numeric else [_number(name, each) for each in values], float)


def _number(name: str, value: Any) -> int | float:
    if value is None or value is np.ma.masked:
        return math.nan
    value = plain(value)
    if not is_sweep(value):
        if hasattr(value, "__index__"):
            return int(operator.index(value))
        if hasattr(value, "__float__"):
            return float(value)
    raise TypeError(f"the output {name} must be a number or a list of them, but has {value!r:.80}")
