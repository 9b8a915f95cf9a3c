"""A study's results and comparisons, as its page shows them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cimba._engine._series import ANY_NUMBER, SHARE, Floats, Range
from cimba._experiment import comparison
from cimba._experiment.analysis import Samples, estimate_mean
from cimba._experiment.design import Design
from cimba._experiment.fitted import fitted_remark
from cimba._experiment.measures import Measures
from cimba._experiment.records import TIME_TYPES, Records, tables_in
from cimba._experiment.remarks import NO_SPREAD
from cimba._experiment.report import label
from cimba._experiment.results import Results
from cimba._experiment.showing import ReportOptions
from cimba._experiment.statistics import _is_share, described
from cimba._experiment.study_labels import name_for
from cimba._experiment.table import DONE
from cimba._page import charts, wording
from cimba._page.charts import ChartEstimate, ChartLine, Scale
from cimba._page.content import (
    Block,
    Figure,
    Fold,
    Gallery,
    PageTable,
    Plot,
    TableCell,
    Text,
    Tile,
    Title,
)
from cimba._page.wording import counted, listed, quoted

MOST_TILES = 4
MOST_CHARTS = 8
MOST_INTERVALS = 12  # in one chart
MOST_LINES = 6
MOST_COLUMNS = 6
MOST_CELLS = 1500  # in one table
MOST_ITEMS_COMPARED = 24  # of one output, since each comparison widens all the intervals
MOST_TABLES = 12  # of outputs with items


@dataclass
class ShownOutput:
    """An output, or one statistic of a table's column. The last axis is that of its `items`."""

    title: Title
    items: list[str]  # one empty name, if it is a single number
    samples: Samples
    mean: Floats  # by design point
    margin: Floats
    ends: Range
    difference: Floats = field(default_factory=lambda: np.zeros((0, 0)))  # by pair
    difference_margin: Floats = field(default_factory=lambda: np.zeros((0, 0)))

    @property
    def is_single(self) -> bool:
        return self.items == [""]

    @property
    def is_share(self) -> bool:
        return self.ends is SHARE

    @property
    def is_cut(self) -> bool:
        return self.ends.cuts(self.mean, self.margin)

    def figure(self, mean: float, margin: float = math.nan) -> Figure:
        return self._figure(mean, margin, self.ends)

    def _figure(self, mean: float, margin: float, ends: Range) -> Figure:
        return (wording.percent if self.is_share else wording.figure)(mean, margin, ends=ends)

    def change(self, mean: float, margin: float) -> Figure:
        text, margin_text = self._figure(mean, margin, ANY_NUMBER)
        return Figure(
            "+" * bool(mean > 0 and text.strip("0.%")) + text.replace("%", " points"), margin_text
        )

    def at(self, point: int, item: int = 0) -> Figure:
        return self.figure(self.mean[point, item], self.margin[point, item])

    def name(self, item: int) -> str:
        return self.title.text if self.is_single else f"{self.title.text}, {self.items[item]}"


class Outcomes:
    def __init__(self, results: Results, wishes: ReportOptions):
        self._results, self._wishes, self._design = results, wishes, results._design
        self._remarks: list[str] = []
        self._gaps: list[str] = []
        self._gap_advice = ""
        self.points = point_names(self._design, wishes)
        self._pairs: list[tuple[int, int]] = []
        if self._design.points > 1 or wishes.baseline is not None:
            pairing = comparison.pairing(self._design, wishes.baseline)
            self._pairs = list(zip(pairing.points, pairing.bases, strict=True))
        self.base = min((base for _, base in self._pairs), default=0)
        has_results = DONE in results._finished().status
        names = self._names() if has_results else []
        tables = tables_in(results._finished())
        has_table = any(each.partition(".")[0] in tables for each in names)
        if names and not has_table and (wishes.by or wishes.stat is not None):
            raise ValueError("by= and stat= are for tables, and there is none among the outputs")
        self._has_one_column = sum("." in each for each in names) == 1  # of a table
        found = [each for name in names for each in self._read(name)]
        if wishes.outputs is None:  # a counter that stays at 0 makes a poor headline
            found.sort(key=lambda each: not np.nan_to_num(each.mean).any())
        self._singles = [each for each in found if each.is_single]
        self._sets = [each for each in found if not each.is_single]
        self._compared = [x for x in found if self._pairs and len(x.items) <= MOST_ITEMS_COMPARED]
        self._compare()

    def _names(self) -> list[str]:
        wanted, table = self._wishes.outputs, self._results._finished()
        if wanted is not None:
            return [wanted] if isinstance(wanted, str) else list(wanted)
        names = list(self._results._outputs())
        for source, pieces in tables_in(table).items():
            sorts = {(name, x.sort) for each in pieces for name, x in each.columns.items()}
            others = {
                "time",
                *(name for name, sort in sorts if sort == "labels" or sort in TIME_TYPES),
            }
            columns = Records(table, self._results._layout, source).names
            names += [*(f"{source}.{each}" for each in columns if each not in others), source]
        return list(dict.fromkeys([*names, *table.names]))

    def _read(self, name: str) -> Iterator[ShownOutput]:
        results, wishes, table = self._results, self._wishes, self._results._finished()
        source, _, column = ("", "", "") if name in table else name.partition(".")
        pieces = tables_in(table).get(source, ())
        sorts = {x.columns[column].sort for x in pieces if column in x.columns}
        stat = wishes.stat if column and sorts != {"booleans"} else None
        for by in (None, wishes.by) if source and wishes.by else (None,):
            measures = results._measures([name], by, stat)
            if by is None and not source:
                self._remarks.append(measures.remark)
            elif by is None:
                self._remarks.append("" if stat is None else described(stat, name))
                self._note_missing(name, measures)
            groups = zip(*(x.tolist() for x in measures.groups.values()), strict=True)
            keys = list(groups) or (not source and table.keys(name))
            items = [self._item_name(each) for each in keys] if keys else [""]
            for own, (measured, values) in zip(
                _statistic_names(stat), measures.values.items(), strict=True
            ):
                if not values.size:
                    continue
                samples = table.by_point(values.reshape(len(values), -1))
                estimate = estimate_mean(samples)
                ends = measures.ranges.get(measured, ANY_NUMBER)
                title = self._title(name, source, column, own, ends is SHARE)
                if by:
                    title = Title(
                        f"{title.text} by {listed(list(map(wishes.label, measures.groups)))}"
                    )
                margin = estimate.half_width(wishes.confidence)
                yield ShownOutput(title, items, samples, estimate.mean, margin, ends)

    def _note_missing(self, name: str, measures: Measures) -> None:
        if count := max((int(each.sum()) for each in measures.missing.values()), default=0):
            source = name.partition(".")[0]
            pieces = tables_in(self._results._finished())[source]
            rows = sum(each.rows for each in pieces)
            self._gaps.append(f"{name} ({count:,} of {rows:,})")
            self._gap_advice += measures.advice

    def warnings(self) -> list[str]:
        text = (
            f"Rows that were never completed are left out of {listed(self._gaps)}. They may be the "
            f"longest cases; a longer cooldown lets more of them end.{self._gap_advice}"
        )
        return [text] * bool(self._gaps)

    def _item_name(self, key: Any) -> str:
        steps = key if type(key) is tuple else (key,)
        return ", ".join(self._wishes.label(label(each)) for each in steps)

    def _title(self, name: str, source: str, column: str, stat: str, is_share: bool) -> Title:
        """In words, with the name that the code has beside them."""
        wishes = self._wishes
        words = (column or name).replace("__", ": ").replace("_", " ")
        if source and not column:
            words = f"number of {words}"
        elif source and not stat and not is_share:
            words = f"mean {words}"
        words = str(wishes.labels.get(name, words[:1].upper() + words[1:]))
        # A statistic with a name such as "Stays over four hours" speaks for itself.
        if self._has_one_column and (stat in wishes.labels or stat[:1].isupper()):
            words = wishes.label(stat)
        elif stat:
            words = f"{words}, {wishes.label(stat)}"
        is_plain = name in wishes.labels or name.lower().replace("_", " ") == words.lower()
        return Title(words, "" if is_plain else name)

    def _compare(self) -> None:
        """All at once, so that no difference looks clear only because there are many."""
        if not self._compared:
            return
        columns = [x.samples._replace(values=y) for x in self._compared for y in x.samples.values.T]
        wishes = self._wishes
        found = comparison.compare(
            self._design, "", columns, {}, wishes.baseline, wishes.confidence
        )
        edges = np.cumsum([len(each.items) for each in self._compared])[:-1]
        means, margins = (
            np.split(found[name].reshape(len(columns), -1).T, edges, axis=1)
            for name in ("difference", "difference_hw")
        )
        for outcome, mean, margin in zip(self._compared, means, margins, strict=True):
            outcome.difference, outcome.difference_margin = mean, margin

    def tiles(self) -> list[Tile]:
        where = f"in {quoted(self.points[self.base])}" * (len(self.points) > 1)
        known = [x for x in self._singles if not np.isnan(x.mean[self.base, 0])]
        return [Tile(x.title.text, x.at(self.base), where) for x in known[:MOST_TILES]]

    def findings(self) -> list[str]:
        """Only of differences that are clear. Which way is better, a report cannot know."""
        leading = self._singles[:MOST_TILES]
        if not self._pairs or not leading:
            return []
        if len(self._pairs) > 4:
            return [self._range_of(each) for each in leading[:3] if np.isfinite(each.mean).any()]
        if all(np.isnan(each.difference_margin).all() for each in leading):
            return [
                "There are too few runs to tell a real difference between scenarios from chance."
            ]
        found = []
        for pair, (point, base) in enumerate(self._pairs):
            if all(np.isnan(each.difference_margin[pair, 0]) for each in leading):
                continue
            clear = [
                x for x in leading if abs(x.difference[pair, 0]) > x.difference_margin[pair, 0]
            ]
            changes = [_change_in_words(each, point, base, pair) for each in clear]
            text = listed(changes) or "none of the figures above clearly differs"
            found.append(
                f"From {quoted(self.points[base])} to {quoted(self.points[point])}, {text}."
            )
        return found

    def _range_of(self, outcome: ShownOutput) -> str:
        low, high = int(np.nanargmin(outcome.mean)), int(np.nanargmax(outcome.mean))
        if low == high:
            return f"{outcome.title.text} is {outcome.at(low)} in every scenario that has a result."
        mean, margin = outcome.mean[:, 0], outcome.margin[:, 0]
        if mean[low] + margin[low] >= mean[high] - margin[high]:
            return (
                f"{outcome.title.text} ranges from {outcome.at(low)} to {outcome.at(high)}, and "
                "those margins overlap."
            )
        return (
            f"{outcome.title.text} ranges from {outcome.at(low)} in {quoted(self.points[low])} to "
            f"{outcome.at(high)} in {quoted(self.points[high])}."
        )

    def results(self) -> list[Block]:
        if not self._singles and not self._sets:
            return []
        blocks: list[Block] = [Text(self._how_to_read())]
        if len(self.points) > 1 and self._singles:
            blocks.append(Gallery([self._chart(each) for each in self._singles[:MOST_CHARTS]]))
        is_charted = 1 < len(self.points) <= MOST_INTERVALS and len(self._singles) <= MOST_CHARTS
        if self._singles and not is_charted:
            cells = [[x.at(point) for point in range(len(self.points))] for x in self._singles]
            blocks += self._grid([x.title for x in self._singles], self.points, cells)
        for place, each in enumerate(self._sets[:MOST_TABLES]):
            items = range(min(len(each.items), MOST_CELLS))
            points = range(min(len(self.points), MOST_CELLS // len(items) + MOST_COLUMNS))
            cells = [[each.at(point, item) for point in points] for item in items]
            grid = self._grid(list(map(Title, each.items)), self.points, cells, each.title.text)
            blocks += grid if place < 2 else [Fold(each.title.text, grid)]
        notes = "".join(dict.fromkeys(self._remarks)) + fitted_remark(self._results._finished())
        if any((each.margin == 0).any() for each in self._singles):
            notes += f" {NO_SPREAD}"
        if rest := [each.title.text for each in self._sets[MOST_TABLES:]]:
            notes += f" This page leaves out {listed(rest)}."
        return blocks + [Text(notes.strip(), is_note=True)] * bool(notes)

    def _how_to_read(self) -> str:
        if all(np.isnan(each.margin).all() for each in (*self._singles, *self._sets)):
            return "These figures have no intervals, and another run would give other ones."
        return (
            "Each figure is the mean over the runs. The number after ± is the margin for chance: "
            f"the true mean of the model lies within it with {100 * self._wishes.confidence:g}% "
            "confidence."
        ) + (
            " Where that would reach impossible values, the range is given in brackets."
            * any(each.is_cut for each in (*self._singles, *self._sets))
        )

    def _grid(
        self, names: Sequence[Title], points: list[str], cells: list[list[Figure]], title: str = ""
    ) -> list[Block]:
        """`cells` are by name and point, or the first of them. Many points go down the page."""
        if len(points) <= MOST_COLUMNS:
            headings = ["", *(points if len(self.points) > 1 else ["Mean"])]
            rows: list[list[TableCell]] = [[x, *row] for x, row in zip(names, cells, strict=False)]
            total = len(names)
        else:
            headings = ["Scenario", *(each.text for each in names[: 4 * MOST_COLUMNS])]
            columns = cells[: len(headings) - 1]
            rows = [[Title(x), *row] for x, *row in zip(points, *columns, strict=False)]
            total = len(points)
        rows = rows[: MOST_CELLS // (len(headings) - 1)]
        blocks: list[Block] = [
            PageTable(headings, rows, title, shown=8 if len(points) > MOST_INTERVALS else 15)
        ]
        if len(rows) * (len(headings) - 1) < len(names) * len(points):
            text = f"This is a part of the table, which has {counted(total, 'row')} in full."
            blocks.append(Text(text, is_note=True))
        return blocks

    def _chart(self, outcome: ShownOutput) -> Any:
        points, title = list(range(len(self.points))), outcome.title
        if len(points) > MOST_INTERVALS:
            if plot := self._sweep(outcome):
                return plot
            order = [x for x in np.argsort(outcome.mean[:, 0]) if not np.isnan(outcome.mean[x, 0])]
            points = list(dict.fromkeys(order[:4] + order[-4:]))
            title = title._replace(remark="the four lowest and the four highest")
        estimates = [
            ChartEstimate(self.points[x], outcome.mean[x, 0], outcome.margin[x, 0]) for x in points
        ]
        return charts.intervals(
            title, estimates, outcome.figure, outcome.is_share, possible=outcome.ends
        )

    def _sweep(self, outcome: ShownOutput) -> Plot | None:
        """Against the number that takes the most values, if the rest make only a few lines."""
        columns = self._design.swept_columns()
        numeric = [
            name
            for name, x in columns.items()
            if x.ndim == 1 and x.dtype.kind in "iuf" and np.isfinite(x).all()
        ]
        if not numeric:
            return None
        across = max(numeric, key=lambda name: len(np.unique(columns[name])))
        lines = defaultdict(list)
        names = point_names(self._design, self._wishes, without=across)
        for point in np.argsort(columns[across], kind="stable"):
            lines[names[point]].append(point)
        if len(lines) > MOST_LINES:
            return None
        x, factor = columns[across].astype(float), 100 if outcome.is_share else 1
        curves = [
            ChartLine(name, x[own], factor * outcome.mean[own, 0], factor * outcome.margin[own, 0])
            for name, own in lines.items()
        ]
        scale, x_label = Scale.around(x), self._wishes.label(across)
        unit = "%" * outcome.is_share
        return charts.plot(
            outcome.title, curves, scale, scale.ticks(), x_label, unit, outcome.ends.times(factor)
        )

    def comparisons(self) -> list[Block]:
        if all(np.isnan(each.difference).all() for each in self._compared):
            return []
        has_one_base = len({base for _, base in self._pairs}) == 1
        pairs = [
            self.points[point] + f" against {self.points[base]}" * (not has_one_base)
            for point, base in self._pairs
        ]
        blocks: list[Block] = [Text(self._how_to_compare(has_one_base))]
        charted = self._singles[:MOST_CHARTS] if len(pairs) <= MOST_INTERVALS else []
        gallery = [
            charts.intervals(
                x.title,
                list(map(ChartEstimate, pairs, x.difference[:, 0], x.difference_margin[:, 0])),
                x.change,
                x.is_share,
                are_differences=True,
            )
            for x in charted
        ]
        rest = [x for x in self._compared if not any(x is each for each in charted)]
        names = [Title(x.name(item)) for x in rest for item in range(len(x.items))]
        cells = [
            [_starred(x, pair, item) for pair in range(min(len(pairs), MOST_CELLS))]
            for x in rest
            for item in range(len(x.items))
        ]
        grid = [*self._grid(names, pairs, cells), Text("* A clear difference.", is_note=True)]
        if not gallery:
            return blocks + grid
        return [*blocks, Gallery(gallery), *[Fold("Other differences", grid)] * bool(rest)]

    def _how_to_compare(self, has_one_base: bool) -> str:
        base = quoted(self.points[self.base]) if has_one_base else "its baseline"
        method = "The scenarios met the same random numbers, so their runs are compared in pairs. "
        return (
            f"Each figure is a scenario's mean minus that of {base}. A difference is clear when it "
            "is larger than its margin; one that is not clear may still be real. "
            f"{method * (self._design.seeding == 'common')}The margins hold all together, with "
            f"{100 * self._wishes.confidence:g}% confidence."
        )


def point_names(design: Design, wishes: ReportOptions, without: str = "") -> list[str]:
    """A scenario's name stands for the parameters that it sets."""
    names = [each for each in design.swept if each != without]
    if "scenario" in names:
        count = len(set(design.keys(["scenario"])))
        names = [
            x for x in names if x == "scenario" or len(set(design.keys(["scenario", x]))) > count
        ]
    columns = [
        [
            wishes.label(label(x))
            if name == "scenario" and type(x) is str
            else f"{wishes.label(name)} = {_value_label(x, wishes)[:60]}"
            for x in design.point_column(name).tolist()
        ]
        for name in names
    ]
    return list(map(", ".join, zip(*columns, strict=True))) or [""] * design.points


def _value_label(value: Any, wishes: ReportOptions) -> str:
    return wishes.label(name_for(value) if name_for(value) in wishes.labels else label(value))


def _statistic_names(stat: Any) -> list[str]:
    """That of the default is empty."""
    if isinstance(stat, Mapping):
        return list(map(str, stat))

    def name_of(each: Any) -> str:
        if _is_share(each):
            return f"share {each[0]} {each[1]}"
        return f"p{100 * each:g}" if isinstance(each, float) else label(each)

    several = stat if isinstance(stat, list | tuple) and not _is_share(stat) else [stat]
    return ["" if each is None else name_of(each) for each in several]


def _change_in_words(outcome: ShownOutput, point: int, base: int, pair: int) -> str:
    # Rounded as the baseline is, unless the two would then look the same.
    margin = min(outcome.margin[base, 0] or math.inf, abs(outcome.difference[pair, 0]))
    before, after = (outcome.figure(outcome.mean[x, 0], margin).text for x in (base, point))
    title, verb = outcome.title.text, "rises" if outcome.difference[pair, 0] > 0 else "falls"
    title = title[:1].lower() + title[1:] if title[1:2].islower() else title
    return f"{title} {verb} from {before} to {after}"


def _starred(outcome: ShownOutput, pair: int, item: int) -> Figure:
    mean, margin = outcome.difference[pair, item], outcome.difference_margin[pair, item]
    figure = outcome.change(mean, margin)
    return figure._replace(text="* " * bool(abs(mean) > margin) + figure.text)
