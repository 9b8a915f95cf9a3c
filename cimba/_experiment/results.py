"""The half of an Experiment that reads and analyses its results."""

import html
import operator
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cimba._engine._arguments import whole_number
from cimba._engine._series import Floats
from cimba._experiment import comparison, steady_state
from cimba._experiment.analysis import Samples
from cimba._experiment.attachments import Stalls, Troubles
from cimba._experiment.batch import Chunk, Keys, TrialFailure
from cimba._experiment.captures import Captured, attachment
from cimba._experiment.design import Design, as_column
from cimba._experiment.entities import entity_table
from cimba._experiment.fitted import fitted_remark
from cimba._experiment.keys import item_name, plain_key
from cimba._experiment.layout import Layout
from cimba._experiment.measures import By, Measures
from cimba._experiment.records import all_rows, no_result, tables_in
from cimba._experiment.remarks import NO_SPREAD, points_without_spread
from cimba._experiment.report import Report, data_frame, joined, report
from cimba._experiment.series import series_columns
from cimba._experiment.summaries import estimates, long_form, totals
from cimba._experiment.table import DONE, STATUS_NAMES, UNFINISHED, TrialTable
from cimba._experiment.troubles import growing_lines, stuck_remark


class Results:
    def __init__(self, layout: Layout, design: Design):
        self._layout = layout
        self._design = design
        self._table: TrialTable | None = None

    def __len__(self) -> int:
        return len(self._design if self._table is None else self._table)

    def __repr__(self) -> str:
        state = "not run" if self._table is None else f"{self.failures} failed"
        if self._table is not None and self.unfinished:
            state += f", {self.unfinished} unfinished"
        return f"<Experiment: {len(self)} trials at {self._design.points} design points, {state}>"

    def __str__(self) -> str:
        return str(self._overview() if self._has_numbers() else self._outline())

    def _repr_html_(self) -> str | None:
        return (
            self._overview()._repr_html_() if self._has_numbers() else html.escape(self._outline())
        )

    def _has_numbers(self) -> bool:
        return self._table is not None and bool(self._table.names)

    def _overview(self) -> Report:
        table = self.summary(*self._finished().names)
        table.caption += self._tables_remark()
        return table

    def _outline(self) -> str:
        if self._table is None or DONE not in self._table.status:
            return repr(self)
        return f"{self!r}\nIt has no outputs.{self._tables_remark()}{self._caveats()}"

    def _tables_remark(self) -> str:
        names = list(tables_in(self._finished()))
        return f" Its tables are {', '.join(names)}." if names else ""

    @property
    def seed(self) -> int:
        """The seed that was given, or drawn, for the whole experiment."""
        return self._design.seed

    @property
    def replications(self) -> int:
        """The number of trials planned at each design point. `run_to_precision()` adds others."""
        return self._design.replications

    @property
    def swept(self) -> tuple[str, ...]:
        """The parameters that take more than one value, after "scenario" if those have names."""
        return self._design.swept

    @property
    def failures(self) -> int:
        """How many trials failed in the latest run."""
        return 0 if self._table is None else len(self._table.failures)

    @property
    def unfinished(self) -> int:
        """How many trials have neither succeeded nor failed."""
        return int(np.count_nonzero(self._rows().status == UNFINISHED))

    @property
    def status(self) -> NDArray[Any]:
        """An array with "done", "failed" or "unfinished" for each trial."""
        rows = self._rows()
        return rows.derived("status", lambda: _read_only(STATUS_NAMES[rows.status]))

    @property
    def errors(self) -> tuple[TrialFailure, ...]:
        """A `TrialFailure` for each trial that failed, in the order of the trials."""
        table = self._finished()
        return table.derived(
            "errors", lambda: tuple(map(table.failures.__getitem__, sorted(table.failures)))
        )

    @property
    def trials(self) -> Report:
        """A structured array with a row per trial: parameters, seed and, once run, results."""
        return self._rows().derived("trials", self._trials).copy()

    def _trials(self) -> Report:
        columns = self._trial_columns()
        return report(columns, len(self), keys=self._keys(columns))

    def __getitem__(self, name: str) -> NDArray[Any]:
        """A parameter, output, final state or "seed", with a row per trial."""
        rows = self._rows()
        if name == "seed" or name in self._design.columns:
            return rows.derived(("input", name), lambda: self._input_column(name)).copy()
        # Until a trial succeeds, nobody knows what outputs are returned.
        if name not in rows and DONE in self._finished().status:
            raise no_result(rows, name, [*self._design.columns, "seed"])
        table = self._finished()
        return table.derived(("column", name), lambda: table.column(name)).copy()

    def item_keys(self, name: str) -> Keys:
        """The key of each item of a collection's result, parameter or capture, in order.

        A list's are its positions. They cover every trial, and a trial has NaN for an item that it
        did not have.
        """
        is_column = name in self._rows() or name in self._design.columns
        keys = self._rows().keys(name) if is_column else self._captured().keys(name)
        if keys is None:
            raise ValueError(f"{name} is not in a collection, so it has no items")
        return keys

    def _keys(self, names: Any) -> dict[str, Keys]:
        return {name: keys for name in names if (keys := self._rows().keys(name)) is not None}

    def to_pandas(self, summary: bool = False) -> Any:
        """Return a DataFrame of the trials, with their `replication` and `status`.

        With `summary=True` it is the `summary()` instead. It needs pandas.
        """
        if summary:
            return self.summary().to_pandas()
        columns = self._trial_columns()
        for name, column in ("replication", self._rows().replication), ("status", self.status):
            columns[f"trial_{name}" if name in columns else name] = column
        return data_frame(columns, self._keys(columns)).rename_axis("trial")

    def summary(
        self, *outputs: str | list[str], by: By = None, stat: Any = None, confidence: float = 0.95
    ) -> Report:
        """A row per design point: swept parameters, then `name`, `name_hw` and `name_n`.

        These are each output's mean, Student-t half-width, and count of trials that have a value.
        An output may be a table's column, such as "visits.stay", or a table, for its number of
        rows. Each trial then gives `stat` of its rows: "mean", "count", "sum", "std", "min", "max",
        a share such as (">", 4), or a function of an array. "median" and a quantile such as 0.95
        are of all replications' rows. `stat` may be a list or dict of those. If some rows lack the
        column, `name_missing` counts them.

        `by` gives a row for each group too. It names columns of the table, "hour", "weekday",
        "day", or "key" for the items of a collection.

        With no `outputs`, it covers the Outputs and Counters. `confidence` is the intervals' level.
        """
        names = [name for each in outputs for name in (each if isinstance(each, list) else [each])]
        table, measures = self._finished(), self._measures(names or self._outputs(), by, stat)
        figures, keys = [], self._keys(self._design.swept)
        for name, values in measures.values.items():
            figures.append(estimates(table, name, values, confidence))
            if name in measures.missing:
                figures[-1][f"{name}_missing"] = totals(table, measures.missing[name])
            if not measures.groups:
                keys |= {column: x for x in self._keys([name]).values() for column in figures[-1]}
        pairs = zip(measures.values, figures, strict=True)
        agreed = np.concatenate([[], *(x[name][x[f"{name}_hw"] == 0] for name, x in pairs)])
        # Something that never happened, in trials that differ otherwise, is rightly 0.
        is_odd = agreed.any() or (len(agreed) and points_without_spread(table))
        caption = f"{self._means_remark(confidence)}{measures.remark}{self._caveats()}"
        columns = long_form(table, measures.groups, figures)
        rows = len(next(iter(columns.values()))) if columns else self._design.points
        caption += f" {NO_SPREAD}" * bool(is_odd)
        return report(columns, rows, caption, keys, measures.ranges)

    def _means_remark(self, confidence: float) -> str:
        if self._finished().counts().max() > 1:
            return f"Means with {100 * confidence:g}% intervals."
        return "One trial has no interval."

    def _measures(self, outputs: Sequence[str], by: By, stat: Any) -> Measures:
        return Measures(self._finished(), self._layout, outputs, by, stat, self.__getitem__)

    def table(self, name: str) -> Report:
        """The rows of a `sim.Table` from all trials that succeeded, which `pandas.DataFrame` reads.

        Before its own columns come `trial`, `replication`, the swept parameters, the `key` of a
        collection's item, and the `date`. A value that was never filled in is NaN, or None.
        """
        columns = all_rows(self._finished(), self._layout, name)
        return report(columns, len(columns.get("trial_trial", columns["trial"])))

    def entities(self, *, confidence: float = 0.95) -> Report:
        """A row per design point and `entity`, with each figure's mean and its half-width, `_hw`.

        The figures are `utilization`, `availability`, the mean `level`, the mean length of the
        `line`, the mean `wait`, `wait_median` and `wait_p95` to within 1%, and how many were still
        `waiting` at the end, whose waits count as far as they had gone. NaN is for what does not
        apply. A Queue's or Store's line is of those who get; those who put have their own row.
        A figure that has the name of a swept parameter is called such as `entity_utilization`.
        """
        caption = self._means_remark(confidence) + self._caveats()
        return entity_table(self._finished(), confidence, caption, self._keys(self._design.swept))

    def series(
        self,
        name: str,
        every: Any,
        period: Any = None,
        *,
        index: Any = None,
        confidence: float = 0.95,
    ) -> Report:
        """A row per design point and step of `every`: the mean of a history over that step.

        `name` is an entity or a Level, or one such as "doctors.line" or "doctors.capacity". With a
        `period`, steps at the same phase are taken together. `low` and `high` are the 5th and 95th
        percentiles of the replications. Trials that did not capture that history are run again.

        With a `time_unit`, `every` and `period` may be timedeltas, or text such as "1h" and "day".
        """
        if len(lacking := self._captured().lacking(name)):
            self._capture(name, lacking)
        title, runs = name.rpartition(".")[2], self._captured().runs("history", name, index)
        if title in ("time", "date", "clock", "low", "high", *self._design.swept):
            title = name if "." in name else f"{name}.level"
        table = self._finished()
        columns = series_columns(table, self._layout, title, runs, every, period, confidence)
        caption = (
            f"{title_of(name, index)}: means over each step, with {100 * confidence:g}% intervals. "
            f"low and high are the replications' 5th and 95th percentiles.{self._caveats()}"
        )
        return report(columns, len(columns["time"]), caption, self._keys(self._design.swept))

    def _capture(self, name: str, trials: NDArray[np.intp]) -> None:
        raise NotImplementedError

    def _outputs(self) -> list[str]:
        table = self._finished()
        if self._layout.outputs is None:
            return table.names
        outputs = {*self._layout.outputs, *table.noted("outputs")}
        return [name for name in table.names if name in outputs]

    def compare(
        self,
        output: str | Sequence[str],
        baseline: Any = None,
        *,
        by: By = None,
        stat: Any = None,
        confidence: float = 0.95,
    ) -> Report:
        """Each design point's mean minus the baseline's, with intervals that hold all together.

        `output` is a name as in `summary()`, or a list of them, and `by` and `stat` are as there.
        `baseline` is a dict of parameter values or a scenario's name, and by default the first
        design point. If it leaves a swept parameter open, each of its values has a baseline.

        It returns a table with the `difference`, its half-width `difference_hw`, a `p_value` and
        whether it is `significant`. The intervals are paired if the seeding is common, and are
        Welch's otherwise. Both they and the p-values have Bonferroni's adjustment.
        """
        rows, names = self._finished(), [output] if isinstance(output, str) else list(output)
        if isinstance(baseline, str) and baseline in (*rows.names, *self._design.columns):
            comparison.refuse_as_baseline(self._design, baseline, output)
        measures, keys = self._measures(names, by, stat), self._keys([*self._design.swept, *names])
        labels: dict[str, NDArray[Any]]
        if isinstance(output, str) and len(measures.values) == 1 and not measures.groups:
            values, labels = list(measures.values.values()), {}
            keys |= dict.fromkeys(comparison.COLUMNS, keys[output]) if output in keys else {}
        else:
            values, labels = comparison.one_by_one(measures, keys)
        title = "Each output" if "output" in labels else names[0]
        samples = list(map(rows.by_point, values))
        table = comparison.compare(self._design, title, samples, labels, baseline, confidence)
        table.caption += measures.remark + self._caveats()
        table.item_keys = keys
        return table

    def dataset(self, name: str, trial: int = 0, index: Any = None) -> Floats:
        """Return the array of samples that a collector captured from the Dataset `name` in a trial.

        `index` is the key of a collection's item. Raises KeyError if it was not captured.
        """
        return self._captured().one("dataset", name, self._trial_number(trial), index)

    def history(self, name: str, trial: int = 0, index: Any = None) -> Floats:
        """Return the rows of time, value and duration that a collector captured in one trial.

        `name` is an entity or a Level, or one such as "doctors.line". `index` is the key of a
        collection's item. Raises KeyError if it was not captured.
        """
        return self._captured().one("history", name, self._trial_number(trial), index)

    def datasets(self, name: str) -> tuple[Any, ...]:
        """Return a tuple of `dataset(name)` for each trial, and within that for each item.

        It has None where a trial did not capture it.
        """
        return self._by_trial("dataset", name)

    def histories(self, name: str) -> tuple[Any, ...]:
        """Return a tuple of `history(name)` for each trial, and within that for each item.

        It has None where a trial did not capture it.
        """
        return self._by_trial("history", name)

    @property
    def results(self) -> Any:
        """The results and captures as nested attributes.

        `exp.results.lathe.made` is `exp["lathe__made"]`.
        """
        return self._finished().derived("results", self._nested_results)

    def stalls(self, trial: int = 0) -> Stalls:
        """Who was waiting for what when the trial ended, and who held it."""
        waiting = self._attachment("stalls", trial, "it is no model's")
        found = self._finished().captures[self._trial_number(trial)].get("troubles")
        return Stalls.of(waiting, Troubles.of(found).stuck)

    def warmup_advice(self, name: str, index: Any = None) -> Report:
        """By design point, what MSER-5 would drop from a history or a captured dataset.

        A history gives the `warmup` to use, and a dataset the number of samples to `discard`.
        A history is named as in `series()`. If no collector captured it, the trials are run again.
        Where no steady state shows, or any line in the model goes on growing, that is NaN and
        `steady` is False. The caption names the lines.
        """
        starts = np.array(list(map(steady_state.steady_from, self._curves(name, index))))
        growing = growing_lines(self._finished())
        starts[list(map(bool, growing))] = np.nan
        is_history = self._captured().kind_of(name) == "history"
        advice = {"warmup": starts - self._layout.start_time} if is_history else {"discard": starts}
        caption = f"MSER-5 on {name}, averaged over the replications."
        if unsteady := np.count_nonzero(np.isnan(starts)):
            caption += (
                f" No steady state shows at {unsteady} of {len(starts)} design points: "
                "the run is too short, or the system is unstable."
            )
        for line, count in Counter(line for lines in growing for line in lines).most_common(5):
            caption += f" At {count} of them, {line} goes on growing."
        columns = joined(self._design.swept_columns(), advice, {"steady": ~np.isnan(starts)})
        return report(columns, len(starts), caption)

    def batch_means(
        self,
        name: str,
        trial: int = 0,
        index: Any = None,
        *,
        batches: int = 20,
        confidence: float = 0.95,
    ) -> Report:
        """Return an interval for the mean of one long trial's captured history or dataset.

        The data is cut into `batches` equal parts, and the interval comes from their means. In the
        table, `independent` is False if neighbouring means are correlated, and the interval is then
        too narrow. `name`, `trial` and `index` are as in `history()`.
        """
        captured = self._captured()
        run = captured.one(captured.kind_of(name), name, self._trial_number(trial), index)
        return steady_state.batch_means(name, run, whole_number(batches, "batches", 2), confidence)

    def _finished(self) -> TrialTable:
        if self._table is None:
            raise RuntimeError("the experiment has no results yet; call run() first")
        return self._table

    def _rows(self) -> TrialTable:
        return self._planned if self._table is None else self._table

    @cached_property
    def _planned(self) -> TrialTable:
        return TrialTable(self._design, self._layout.items)

    def _input_column(self, name: str) -> NDArray[Any]:
        rows = self._rows()
        if name == "seed":
            return self._design.seeds(rows.point, rows.replication)
        column = self._design.point_column(name).take(rows.point, axis=0)
        if name not in rows:
            return column
        # The trials may have had other items, or their model may have set the parameter itself.
        keys, trials = rows.keys(name), np.arange(len(rows))
        if keys is None:
            return rows.column(name, [Chunk(name, keys, trials, column)])
        values, chunks = column.tolist(), []
        lengths = np.array([len(x) if type(x) in (list, tuple) else -1 for x in values])
        for length in np.unique(lengths[(lengths >= 0) & (lengths <= len(keys))]):
            shown = trials[lengths == length]
            items = as_column([item for trial in shown for item in values[trial]])
            chunks.append(Chunk(name, keys[:length], shown, items.reshape(len(shown), length)))
        return rows.column(name, chunks)

    def _trial_columns(self) -> dict[str, NDArray[Any]]:
        results = () if self._table is None else self._table.names
        return {name: self[name] for name in (*self._design.columns, "seed", *results)}

    def _samples(self, name: str) -> Samples:
        return self._finished().by_point(self[name])

    def _caveats(self) -> str:
        """Sentences for a caption, on trials that are missing or look stuck, and fitted inputs."""
        table = self._finished()
        counts = {"failed": self.failures, "unfinished": self.unfinished}
        missing = " and ".join(f"{count} {state}" for state, count in counts.items() if count)
        trials = f"{len(self)} trial{'s' * (len(self) != 1)}"
        left_out = f" Left out of {trials}: {missing}." if missing else ""
        stuck = f" {table.derived('stuck', lambda: stuck_remark(table))}".rstrip()
        return left_out + stuck + fitted_remark(table)

    def _trial_number(self, trial: int) -> int:
        if not -len(self) <= operator.index(trial) < len(self):
            raise IndexError(f"there are {len(self)} trials, so none is number {trial}")
        return operator.index(trial) % len(self)

    def _attachment(self, key: str, trial: int, if_absent: str) -> Any:
        return attachment(self._finished(), key, self._trial_number(trial), if_absent)

    def _captured(self) -> Captured:
        table, layout = self._finished(), self._layout
        return table.derived("captured", lambda: Captured(table, layout.datasets, layout.histories))

    def _by_trial(self, kind: str, name: str) -> tuple[Any, ...]:
        return self._finished().derived((kind, name), lambda: self._captured().by_trial(kind, name))

    def _curves(self, name: str, index: Any) -> list[steady_state.MeanCurve]:
        captured = self._captured()
        # A collector may capture a history in only some trials, and then those are enough.
        is_collected = name in captured.names and name not in self._finished().noted("sought")
        is_history = str(name).partition(".")[0] in self._layout.histories
        if is_history and not is_collected and len(lacking := captured.lacking(name)):
            self._capture(name, lacking)
        return list(map(steady_state.mean_curve, self._captured().by_point(name, index)))

    def _nested_results(self) -> SimpleNamespace:
        captured = self._captured()
        values: dict[str, Any] = {name: self[name] for name in self._finished().names}
        values |= {name: self._by_trial(captured.kind_of(name), name) for name in captured.names}
        root = SimpleNamespace()
        for name, value in values.items():
            *path, last = name.split("__")
            branch = root
            for step in path:
                branch = vars(branch).setdefault(step, SimpleNamespace())
            setattr(branch, last, value)
        return root


def title_of(name: str, key: Any) -> str:
    return name if key is None else item_name(name, plain_key(key))


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array
