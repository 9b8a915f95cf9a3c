"""Turns the outputs that an analysis names into one number for each trial and group."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cimba._engine._series import SHARE, Floats, Range
from cimba._experiment.design import as_column
from cimba._experiment.job import Captures
from cimba._experiment.layout import Layout
from cimba._experiment.records import (
    TIME_TYPES,
    Records,
    StoredColumn,
    no_result,
    row_count,
    tables_in,
)
from cimba._experiment.statistics import Cells, described, named_statistics, range_of
from cimba._experiment.table import DONE, TrialTable

By = str | Sequence[str] | None
Group = tuple[Any, ...]
MOST_CELLS = 20_000_000  # trials times groups
_ONE_EMPTY_CELL = Cells(np.empty(0, np.intp), np.zeros(1, np.intp), np.zeros(1, np.intp))


class Measure(NamedTuple):
    groups: list[Group]
    values: Floats  # by trial, then group
    missing: NDArray[np.intp] | None = None  # likewise: the rows that have no value
    absent: Floats | float = np.nan  # by trial: its value for a group that only others have


class Measures:
    """`values` has a row for each trial. With `groups`, it has a column for each of their rows.

    `column(name)` gives a result that is no table's.
    """

    def __init__(
        self,
        table: TrialTable,
        layout: Layout,
        names: Sequence[str],
        by: By = None,
        stat: Any = None,
        column: Callable[[str], NDArray[Any]] | None = None,
    ):
        self._table, self._layout, self._stat = table, layout, stat
        self._by = [by] if isinstance(by, str) else list(dict.fromkeys(by or ()))
        self._groupings: dict[str, tuple[list[Group], NDArray[np.intp]]] = {}
        self._column = column or self._result
        self.advice = ""  # on the latest column whose missing values may have been meant as False
        self.values: dict[str, NDArray[Any]] = {}
        self.missing: dict[str, NDArray[np.intp]] = {}  # where some rows have no value
        self.groups: dict[str, NDArray[Any]] = {}
        self.ranges: dict[str, Range] = {}
        names = list(dict.fromkeys(names))
        of_tables = [name for name in names if self._split(name)]
        is_count = of_tables and stat == "count"
        if stat is not None and not is_count and not any("." in name for name in of_tables):
            raise ValueError('stat= is for a column of a table, such as "visits.stay"')
        columns, tables = (
            [x for x in of_tables if ("." in x) is is_column] for is_column in (True, False)
        )
        self.remark = described(stat, " and ".join(columns)) if columns else ""
        self.remark += described("count", " and ".join(tables)) if tables else ""
        measures: dict[str, Measure] = {}
        for name in names:
            if name in of_tables:
                found = self._of_table(name, self._title(name, names), len(of_tables) > 1)
                for title in found.keys() & {*measures, *names, *self._by} - {name}:
                    raise ValueError(f"two columns would be named {title!r}; rename a statistic")
                measures |= found
            elif self._by:
                measures[name] = self._by_key(name)
            else:
                self.values[name] = self._column(name)
            if name not in of_tables and _is_a_share(table, name):
                self.ranges[name] = SHARE
            if name not in of_tables and _has_absent_items(table, name):
                self.remark += (
                    f" Trials that did not have an item of {name} are left out of its mean. If "
                    "that stands for 0, return a collections.Counter."
                )
        if measures:
            self._align(measures)

    def _result(self, name: str) -> NDArray[Any]:
        if name not in self._table.names:
            raise no_result(self._table, name)
        return self._table.column(name)

    def _split(self, name: str) -> tuple[str, str] | None:
        """The table and the column that it names. The latter is empty for a count of rows."""
        if not isinstance(name, str) or name in self._table:
            return None
        table, _, column = name.partition(".")
        return (table, column) if column or table in tables_in(self._table) else None

    def _title(self, name: str, names: list[str]) -> str:
        """A column goes by its own name, if nothing else has that."""
        short = name.partition(".")[2]
        others = [each.partition(".")[2] or each for each in names if each != name]
        is_taken = short in (*others, *self._by, *self._table.design.swept)
        return name if is_taken or not short else short

    def _of_table(self, name: str, title: str, is_among_others: bool) -> dict[str, Measure]:
        source, _, column_name = name.partition(".")
        records = Records(self._table, self._layout, source)
        if source not in self._groupings:
            self._groupings[source] = self._grouped(records)
        groups, cells = self._groupings[source]
        shape = len(self._table), len(groups)
        rows = np.bincount(cells, minlength=shape[0] * shape[1])
        stat, values, counts = self._stat if column_name else "count", np.empty(0), rows
        if column_name:
            values, cells, counts = _present(records, column_name, cells, rows)
        missing = (rows - counts).reshape(shape)
        self._note_missing(name if is_among_others else "", int(missing.sum()), int(rows.sum()))
        if missing.any() and records.holds_booleans(column_name) and np.all(values == 1):
            self.advice = f" {name} is never False; if those rows mean False, assign that too."
            self.remark += self.advice
        failed, measures = self._table.status != DONE, {}
        pools = (self._table.point[:, None] * len(groups) + np.arange(len(groups))).ravel()
        for suffix, statistic in named_statistics(stat, self._layout).items():
            results = statistic(values, Cells(cells, counts, pools)).reshape(shape)
            results[failed] = np.nan
            of_nothing = statistic(np.empty(0), _ONE_EMPTY_CELL)[0]
            is_own_name = isinstance(stat, dict) and not is_among_others
            full = suffix if is_own_name else f"{title}_{suffix}" if suffix else title
            absent = np.where(failed, np.nan, of_nothing)
            measures[full] = Measure(groups, results, missing if missing.any() else None, absent)
            self.ranges[full] = range_of(statistic, values, records.holds_booleans(column_name))
        return measures

    def _note_missing(self, name: str, missing: int, rows: int) -> None:
        if missing:
            which = f"the {rows:,} rows of {name}" if name else f"its {rows:,} rows"
            self.remark += (
                f" {missing:,} of {which} were never completed, and are left out of "
                "that. They may be the longest; a longer cooldown lets more of them end."
            )

    def _grouped(self, records: Records) -> tuple[list[Group], NDArray[np.intp]]:
        """The groups that occur, in order, and each row's cell among trials times groups."""
        if self._by == ["key"] and "key" not in records.names and records.is_keyed:
            keys = records.keys()
            assert keys.labels is not None
            cells = records.trials * len(keys.labels) + keys.cells.astype(np.intp)
            return [(key,) for key in keys.labels], cells  # also those that have no rows
        groups: list[Group] = [()]
        codes: NDArray[np.intp] | int = 0
        for name in self._by:
            levels, own = _levels(records.column(name))
            pairs, codes = _compacted(codes * len(levels) + own, len(groups) * len(levels))
            groups = [(*groups[n // len(levels)], levels[n % len(levels)]) for n in pairs.tolist()]
            if len(groups) * len(self._table) > MOST_CELLS:
                raise ValueError(
                    f"{records.name}.{name} makes {len(groups):,} groups, too many for "
                    f"{len(self._table):,} trials; record a column of classes, and group by that"
                )
        return groups, records.trials * len(groups) + codes

    def _by_key(self, name: str) -> Measure:
        values, keys = self._column(name), self._table.keys(name)
        if self._by != ["key"] or keys is None:
            raise ValueError(
                f"{name} cannot be grouped by {', '.join(self._by)}. Group a table's column, such "
                'as "visits.stay", by its other columns, or a collection\'s result by "key"'
            )
        return Measure([(key,) for key in keys], np.asarray(values, np.float64))

    def _align(self, measures: dict[str, Measure]) -> None:
        groups = list(dict.fromkeys(group for each in measures.values() for group in each.groups))
        places = {group: place for place, group in enumerate(groups)}
        for position, name in enumerate(self._by):
            self.groups[name] = _group_column([group[position] for group in groups])
        shape = len(self._table), len(groups)
        for name, measure in measures.items():
            columns = [places[group] for group in measure.groups]
            aligned, lacking = np.empty(shape), np.zeros(shape, np.intp)
            aligned.T[:], aligned[:, columns] = measure.absent, measure.values
            self.values[name] = aligned if self._by else aligned[:, 0]
            if measure.missing is not None:
                lacking[:, columns] = measure.missing
                self.missing[name] = lacking if self._by else lacking[:, 0]


def _is_a_share(table: TrialTable, name: str) -> bool:
    """Whether a result is a Status's shares of the time."""
    return name in table.noted("shares") and not any(
        (x.values > 1).any() for x in table.chunks(name)
    )


def _has_absent_items(table: TrialTable, name: str) -> bool:
    """Whether trials of one design point gave different keys, and the rest are not taken as 0."""
    if len(chunks := table.chunks(name)) < 2 or name in table.noted("counts") | table.noted(
        "shares"
    ):
        return False
    keys_at: dict[int, set[Any]] = {}
    for chunk in chunks:
        keys = set(chunk.keys or ())
        if any(keys_at.setdefault(x, keys) != keys for x in np.unique(table.point[chunk.trials])):
            return True
    return False


def rows_in_trial(captures: Captures, name: str) -> Floats | None:
    """One trial's values of a table's column; for the table itself, a 1 for each row.

    None if the trial has no such table.
    """
    source, _, column = name.partition(".")
    pieces = [stored for (each, _), stored in captures.get("tables", {}).items() if each == source]
    if not pieces:
        return None
    if not column:
        return np.ones(sum(map(row_count, pieces)))
    columns = [StoredColumn(*stored[column]) for stored in pieces if column in stored]
    for each in columns:
        _check_numeric(source, column, each)
    cells = np.concatenate([[], *(each.cells for each in columns)])
    present: Floats = cells[~np.isnan(cells)]
    return present


def of_trials(rows: Sequence[Floats], name: str, stat: Any, layout: Layout) -> Floats:
    """One statistic of what `rows_in_trial` gave for each replication of a design point."""
    (statistic,) = named_statistics(stat if "." in name else "count", layout).values()
    counts = np.array(list(map(len, rows)), np.intp)
    cells = Cells(np.arange(len(rows)).repeat(counts), counts, np.zeros(len(rows), np.intp))
    return statistic(np.concatenate(rows), cells)


def holds_booleans(captures: Captures, name: str) -> bool:
    """Of a table's column in one trial."""
    source, _, column = name.partition(".")
    pieces = (stored for (each, _), stored in captures.get("tables", {}).items() if each == source)
    return {StoredColumn(*x[column]).sort for x in pieces if column in x} == {"booleans"}


def _check_numeric(source: str, name: str, column: StoredColumn) -> None:
    if column.labels is not None:
        raise TypeError(
            f"{source}.{name} holds labels. To count them, write summary({source!r}, by={name!r})"
        )
    if column.sort in TIME_TYPES:
        raise TypeError(
            f"{source}.{name} holds {column.sort}; return numbers, as from "
            "column / pandas.Timedelta(hours=1)"
        )


class _Present(NamedTuple):
    """The rows that have a value in some column."""

    values: Floats
    cells: NDArray[np.intp]
    counts: NDArray[np.intp]  # by cell


def _present(
    records: Records, name: str, cells: NDArray[np.intp], rows: NDArray[np.intp]
) -> _Present:
    column = records.column(name)
    _check_numeric(records.name, name, column)
    if not (lacking := np.isnan(column.cells)).any():
        return _Present(column.cells, cells, rows)
    counts = rows - np.bincount(cells[lacking], minlength=len(rows))
    return _Present(column.cells[~lacking], cells[~lacking], counts)


def _levels(column: StoredColumn) -> tuple[list[Any], NDArray[np.intp]]:
    """Its values in order, with None last for the rows that have none; and each row's place."""
    if column.labels is not None:
        return [*column.labels, None], np.fmin(column.cells, len(column.labels)).astype(np.intp)
    low = np.fmin.reduce(column.cells, initial=np.inf)
    span = np.fmax.reduce(column.cells, initial=-np.inf) - low + 1
    if column.sort != "reals" and 0 < span <= 10_000:  # which needs no sorting
        distinct = low + np.arange(span)
        places = np.fmin(column.cells - low, span).astype(np.intp)
    else:
        distinct, places = np.unique(column.cells, return_inverse=True)
        distinct = distinct[~np.isnan(distinct)]
    return [*StoredColumn(column.sort, distinct).values().tolist(), None], places


def _compacted(codes: NDArray[np.intp], size: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """As `np.unique` with its inverse, of numbers below `size`."""
    if size > len(codes):
        return np.unique(codes, return_inverse=True)
    is_used = np.bincount(codes, minlength=size) > 0
    return np.flatnonzero(is_used), (is_used.cumsum() - 1)[codes]


def _group_column(values: list[Any]) -> NDArray[Any]:
    has_tuples = any(type(each) is tuple for each in values)
    return np.fromiter(values, object, len(values)) if has_tuples else as_column(values)
