"""Tables of results: structured arrays that print well."""

import html
import importlib
import math
from collections.abc import Mapping
from functools import reduce
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cimba._engine._series import ANY_NUMBER, Range
from cimba._experiment.keys import item_name
from cimba._experiment.printing import MOST_ROWS, fitted, tabulated

ItemKeys = dict[str, tuple[Any, ...]]  # by column, for those with a value per item


class Report(np.ndarray[Any, np.dtype[np.void]]):
    """A table of results, as `summary()` and its like return. It is a NumPy structured array.

    It prints as text that fits the terminal, and shows as HTML in a notebook. `table[name]` is a
    column, as an array. `caption` is the text under it. Where a column has a value for each item of
    a collection, `item_keys[name]` has the items' keys.
    """

    caption = ""
    item_keys: ItemKeys
    ranges: dict[str, Range]  # by column, or by "column of output"
    uncut: tuple[str, ...] = ()  # the columns that are printed whole, however wide

    def __array_finalize__(self, source: Any) -> None:
        self.item_keys = getattr(source, "item_keys", {})
        self.ranges = getattr(source, "ranges", {})

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        return np.asarray(part) if isinstance(part, Report) and not part.dtype.names else part

    def __array_wrap__(self, array: Any, *details: Any) -> Any:
        return np.asarray(array)

    def __str__(self) -> str:
        if not self._is_table():
            return str(np.asarray(self))
        return fitted(self._cells(), self._leading(), self.caption, self.uncut)

    __repr__ = __str__

    def _repr_html_(self) -> str | None:
        if not self._is_table():
            return None
        markup = tabulated(self._cells(), "html")
        if self.caption:
            markup += f"<p>{html.escape(self.caption)}</p>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>'  # "$" is text too

    def to_pandas(self) -> Any:
        """A DataFrame. A column with a value per item becomes one `name[key]` for each."""
        return data_frame({name: self[name] for name in self.dtype.names or ()}, self.item_keys)

    def _is_table(self) -> bool:
        return self.ndim == 1 and bool(self.dtype.names)

    def _leading(self) -> list[str]:
        """The columns that tell the rows apart."""
        names = self.dtype.names or ()
        leading = list(takewhile(lambda name: f"{name}_hw" not in names, names))
        return leading if len(leading) < len(names) else leading[:1]

    def _ranges_of(self, name: str, rows: "Report") -> list[Range]:
        """By row. Where each row is of another output, its first column names that."""
        if name in self.ranges or not (names := self.dtype.names) or names[0] != "output":
            return [self.ranges.get(name, ANY_NUMBER)] * len(rows)
        return [self.ranges.get(f"{name} of {each}", ANY_NUMBER) for each in rows["output"]]

    def _cells(self) -> dict[str, list[str]]:
        half = MOST_ROWS // 2
        shown = self if len(self) <= MOST_ROWS else self[np.r_[:half, -half:0]]
        names = self.dtype.names or ()
        widths = {f"{name}_hw" for name in names}.intersection(names)
        cells: dict[str, list[str]] = {}
        for name in names:
            if f"{name}_hw" in widths:
                by_item = columns_by_item({name: shown[f"{name}_hw"]}, self.item_keys)
                for heading, means in columns_by_item({name: shown[name]}, self.item_keys).items():
                    ends = self._ranges_of(name, shown)
                    cells[heading] = list(map(_interval, means, by_item[heading], ends))
            elif name.endswith("_n") and f"{name[:-2]}_hw" in widths and shown[name].ndim > 1:
                cells[name] = [_span_of(counts) for counts in shown[name]]
            elif name not in widths:
                form = "{:.2g}".format if name == "p_value" and shown[name].ndim == 1 else label
                cells[name] = list(map(form, _listed(shown[name])))
        for column in cells.values() if len(shown) < len(self) else ():
            column.insert(half, "...")
        return cells


def report(
    columns: Mapping[str, NDArray[Any]],
    rows: int,
    caption: str = "",
    keys: ItemKeys | None = None,
    ranges: Mapping[str, Range] | None = None,
) -> Report:
    table = Report(rows, [(name, each.dtype, each.shape[1:]) for name, each in columns.items()])
    for name, column in columns.items():
        table[name] = column
    table.caption, table.item_keys, table.ranges = caption, keys or {}, dict(ranges or {})
    return table


def joined(*groups: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    columns: dict[str, NDArray[Any]] = {}
    for group in groups:
        for name in columns.keys() & group.keys():
            raise ValueError(f"the table would have two columns named {name!r}; rename the field")
        columns.update(group)
    return columns


def data_frame(columns: Mapping[str, NDArray[Any]], keys: ItemKeys) -> Any:
    return optional_module("pandas", "pandas").DataFrame(columns_by_item(columns, keys))


def optional_module(name: str, extra: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        advice = f'in a clone of cimba, pip install ".[{extra}]"'
        raise ModuleNotFoundError(f"this needs {name}: {advice}") from error


def label(value: Any) -> str:
    """A short form of a parameter's value."""
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, np.timedelta64 | np.datetime64) and not np.isnat(value):
        return _time_label(value)
    if isinstance(value, list):
        return f"[{', '.join(map(label, value))}]"
    return str(getattr(value, "__name__", value))


def _time_label(value: Any) -> str:
    """As Python's own timedelta or datetime prints, if it has a fine unit."""
    is_fine = np.datetime_data(value.dtype)[0] in ("s", "ms", "us", "ns")
    return str(value.astype(f"{value.dtype.kind}8[us]").item() if is_fine else value)


def columns_by_item(columns: Mapping[str, NDArray[Any]], keys: ItemKeys) -> dict[str, NDArray[Any]]:
    split = {}
    for name, column in columns.items():
        has_keys = column.shape[1:2] == (len(keys.get(name, ())),)
        for item in np.ndindex(column.shape[1:]):
            steps = (keys[name][item[0]], *item[1:]) if has_keys else item
            split[reduce(item_name, steps, name)] = column[:, *item]
    return split


def _span_of(counts: NDArray[Any]) -> str:
    """For the counts of a collection's items."""
    low, high = counts.min(initial=counts.max(initial=0)), counts.max(initial=0)
    return str(low) if low == high else f"{low} to {high}"


def _listed(column: NDArray[Any]) -> list[Any]:
    """A date is shown without its microseconds."""
    if column.dtype == "datetime64[us]":
        return list(column.astype("datetime64[s]").tolist())
    return list(column.tolist())


def _interval(mean: float, half_width: float, ends: Range) -> str:
    """To the half-width's second digit."""
    if not 0 < half_width < math.inf:
        return f"{mean:.6g} ± 0" if half_width == 0 else "-" if mean != mean else f"{mean:.6g}"
    decimals = 1 - math.floor(math.log10(half_width))
    is_extreme = decimals > 8 or abs(mean) + half_width > 1e12
    form = ".6g" if is_extreme else f".{max(decimals, 0)}f"
    if ends.cuts(mean, half_width):
        low, high = ends.cut(mean, half_width)
        return f"{mean:{form}} ({low:{form}} to {high:{form}})"
    return f"{mean:{form}} ± {half_width:{'.2g' if is_extreme else form}}"
