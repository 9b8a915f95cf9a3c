"""The rows of one table of records, from all the trials together.

A trial's attachment "tables" has, by name and item's key, the table's `Stored` columns.
"""

import datetime
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cimba._engine._errors import suggestion
from cimba._engine._series import Floats
from cimba._experiment.keys import plain_key
from cimba._experiment.layout import Layout
from cimba._experiment.table import DONE, TrialTable

# By column: the fields of a StoredColumn, as the plain tuple that a study's file can hold.
Stored = Mapping[str, tuple[str, Floats, list[Any] | None]]
_NUMBERS = ("booleans", "integers", "reals")
TIME_TYPES = {"dates": "datetime64[us]", "timedeltas": "timedelta64[us]"}  # cells count those
WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
CALENDAR = ("hour", "weekday", "day", "date")


def stored_table(table: Any) -> Stored:
    """Of a `sim.Table`. An Enum goes by its name."""
    return {
        name: (sort, cells, labels and [plain_key(each) for each in labels])
        for name, (sort, cells, labels) in table._stored().items()
    }


def stored_frame(frame: Any) -> Stored:
    """Of a DataFrame. An index that has names becomes columns."""
    frame = frame.reset_index() if any(frame.index.names) else frame
    columns = {str(name): _stored_column(name, column) for name, column in frame.items()}
    return {name: (each.sort, each.cells, each.labels) for name, each in columns.items()}


def _stored_column(name: str, column: Any) -> "StoredColumn":
    if column.isna().all():  # so its type means nothing
        return StoredColumn("reals", np.full(len(column), np.nan))
    column = column.convert_dtypes() if column.dtype == object else column
    kind = column.dtype.kind
    if kind in "iu" and not -(2**53) <= column.min() <= column.max() <= 2**53:
        raise ValueError(f"the column {name} has integers beyond 2**53; give it astype(str)")
    if kind in "biuf":
        sort = "booleans" if kind == "b" else "reals" if kind == "f" else "integers"
        return StoredColumn(sort, column.to_numpy(float, na_value=np.nan, copy=True))
    if kind in "mM":
        sort = "dates" if kind == "M" else "timedeltas"
        times = (column.dt.tz_localize(None) if kind == "M" else column).to_numpy(TIME_TYPES[sort])
        return StoredColumn(sort, np.where(np.isnat(times), np.nan, times.astype(np.int64)))
    codes, labels = column.factorize()
    return StoredColumn("labels", np.where(codes < 0, np.nan, codes), list(map(plain_key, labels)))


class Piece(NamedTuple):
    """One trial's rows of a table, or of one item of a collection of tables."""

    trial: int
    key: Any
    columns: dict[str, "StoredColumn"]

    @property
    def rows(self) -> int:
        return row_count(self.columns)


def row_count(stored: Stored) -> int:
    return len(next(iter(stored.values()))[1]) if stored else 0


def tables_in(table: TrialTable) -> dict[str, list[Piece]]:
    """By name, from the trials that succeeded."""

    def gather() -> dict[str, list[Piece]]:
        found: dict[str, list[Piece]] = {}
        for trial, tables in table.attached("tables"):
            for (name, key), stored in tables.items():
                if table.status[trial] == DONE:
                    columns = dict(
                        zip(stored, map(StoredColumn._make, stored.values()), strict=True)
                    )
                    found.setdefault(name, []).append(Piece(trial, key, columns))
        return found

    return table.derived("tables", gather)


def no_result(table: TrialTable, name: str, inputs: Sequence[str] = ()) -> KeyError:
    """The error for an unknown result, which may be meant as a table or as a column of one."""
    tables = tables_in(table)
    columns = {f"{t}.{c}": c for t, pieces in tables.items() for x in pieces for c in x.columns}
    if name in tables or name in columns:
        source = name.partition(".")[0]
        hint = f"; use summary({name!r}), or table({source!r}) for its rows"
    elif meant := [full for full, column in columns.items() if column == name]:
        hint = f"; did you mean {meant[0]!r}?"
    else:
        hint = suggestion(str(name), [*table.names, *tables, *columns, *inputs])
    return KeyError(f"there is no result named {name!r}{hint}")


class StoredColumn(NamedTuple):
    sort: str
    cells: Floats  # NaN where a row has no value
    labels: list[Any] | None = None  # the cells are places among these, if it has any

    def values(self) -> NDArray[Any]:
        """In the type that was recorded, if that can show what is missing."""
        if self.labels is not None:
            labels = np.fromiter([*self.labels, None], object, len(self.labels) + 1)
            return labels[np.nan_to_num(self.cells, nan=-1).astype(np.intp)]
        if self.sort in TIME_TYPES:
            return self.cells.astype(TIME_TYPES[self.sort])
        if self.sort == "reals" or np.isnan(self.cells).any():
            return self.cells
        return self.cells.astype(bool if self.sort == "booleans" else np.int64)


class Records:
    def __init__(self, table: TrialTable, layout: Layout, name: str):
        tables = tables_in(table)
        if name not in tables:
            raise KeyError(f"there is no table named {name!r}{suggestion(str(name), tables)}")
        self.name, self._layout, self._pieces = name, layout, tables[name]
        self._sizes = [each.rows for each in self._pieces]
        self.names = list(dict.fromkeys(n for each in self._pieces for n in each.columns))
        self.is_keyed = any(each.key is not None for each in self._pieces)

    @cached_property
    def trials(self) -> NDArray[np.int64]:
        """Each row's."""
        return np.repeat([each.trial for each in self._pieces], self._sizes)

    def column(self, name: str) -> StoredColumn:
        """One that was recorded; or else "key", or a name in CALENDAR."""
        if name in self.names:
            return self._recorded(name)
        if name == "key" and self.is_keyed:
            return self.keys()
        if name in CALENDAR and "time" in self.names:
            return self._from_time(name)
        known = [*self.names, *CALENDAR, *["key"] * self.is_keyed]
        hint = suggestion(str(name), known)
        raise KeyError(f"{self.name} has no column {name!r} in any row{hint}")

    def holds_booleans(self, name: str) -> bool:
        return {x.columns[name].sort for x in self._pieces if name in x.columns} == {"booleans"}

    def keys(self) -> StoredColumn:
        """Of the item that each row's table belongs to."""
        keys = list(dict.fromkeys(each.key for each in self._pieces))
        places = {key: float(place) for place, key in enumerate(keys)}
        cells = np.repeat([places[each.key] for each in self._pieces], self._sizes)
        return StoredColumn("labels", cells, keys)

    def _recorded(self, name: str) -> StoredColumn:
        pieces = [each.columns.get(name) for each in self._pieces]
        sorts = {x.sort for x in pieces if x and (x.sort != "reals" or not np.isnan(x.cells).all())}
        if len(kinds := sorted({"numbers" if x in _NUMBERS else x for x in sorts})) > 1:
            raise TypeError(
                f"{self.name}.{name} has {kinds[0]} in some trials and {kinds[1]} in others"
            )
        distinct = {label for each in pieces if each for label in each.labels or ()}
        # Labels of two types may not compare.
        types: list[Any] = sorted(set(map(type, distinct)), key=str)
        labels = [y for kind in types for y in sorted(x for x in distinct if type(x) is kind)]
        places = {label: place for place, label in enumerate(labels)}
        cells, start = np.full(sum(self._sizes), np.nan), 0
        for piece, size in zip(pieces, self._sizes, strict=True):
            if piece and piece.labels:
                codes = np.array([*map(places.get, piece.labels), np.nan])
                cells[start : start + size] = codes[
                    np.fmin(piece.cells, len(piece.labels)).astype(int)
                ]
            elif piece:
                cells[start : start + size] = piece.cells
            start += size
        if "labels" in sorts:
            return StoredColumn("labels", cells, labels)
        widest = max(sorts, default="reals")  # which is the last in the alphabet
        return StoredColumn(widest, cells)

    def _from_time(self, name: str) -> StoredColumn:
        times, layout = self._recorded("time"), self._layout
        if times.sort == "labels":
            raise TypeError(f'by="{name}" reads {self.name}.time, which holds labels')
        if times.sort in TIME_TYPES:
            epoch = datetime.datetime(1970, 1, 1) if times.sort == "dates" else layout.start_date
            times, layout = (
                times._replace(cells=times.cells / 1e6),
                Layout(start_date=epoch, time_unit=1),
            )
        hours = layout.hours_since_monday(times.cells, f'by="{name}"')
        if name == "hour":
            return StoredColumn("integers", np.floor(hours) % 24)
        days = np.floor(hours / 24)
        if name == "weekday":
            return StoredColumn("labels", days % 7, WEEKDAYS)
        if (monday := layout.monday) is None:
            return StoredColumn("integers", days)
        distinct, places = np.unique(days, return_inverse=True)
        dates = np.datetime64(monday, "D") + distinct.astype(np.int64).astype("m8[D]")
        return StoredColumn("labels", places.astype(float), dates.tolist())


def all_rows(table: TrialTable, layout: Layout, name: str) -> dict[str, NDArray[Any]]:
    """A column that has the name of one of the table's own gets "trial_" before it."""
    records = Records(table, layout, name)
    trials = records.trials
    around: dict[str, NDArray[Any]] = {"trial": trials, "replication": table.replication[trials]}
    for parameter, column in table.design.swept_columns().items():
        if column.ndim > 1:  # which pandas would refuse
            column = np.fromiter(map(tuple, column.tolist()), object, len(column))
        around[parameter] = column[table.point[trials]]
    if records.is_keyed:
        around["key"] = records.keys().values()
    own = {each: records.column(each).values() for each in records.names}
    if layout.start_date is not None and "time" in own and own["time"].dtype.kind in "if":
        around["date"] = layout.dates(own["time"])
    return {f"trial_{n}" if n in own else n: x for n, x in around.items()} | own
