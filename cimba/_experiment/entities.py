"""The statistics that every trial gives of each entity, across replications."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cimba._engine._figures import FIGURES
from cimba._engine._series import SHARE
from cimba._experiment.analysis import MeanEstimate, estimate_mean
from cimba._experiment.batch import FIGURES_NAME
from cimba._experiment.report import ItemKeys, Report, report
from cimba._experiment.summaries import long_form
from cimba._experiment.table import DONE, TrialTable


def entity_names(table: TrialTable) -> set[str]:
    return {name for chunk in table.chunks(FIGURES_NAME) for name in chunk.keys or ()}


class EntityMeans(NamedTuple):
    """The arrays are by design point, and then by entity."""

    names: list[str]
    is_present: NDArray[np.bool_]
    figures: dict[str, MeanEstimate]


def entity_means(table: TrialTable) -> EntityMeans:
    chunks = table.chunks(FIGURES_NAME)
    if not chunks:
        raise KeyError("no trial has given statistics of entities")
    lists = [_distinct(chunk.keys or ()) for chunk in chunks]
    names = list(dict.fromkeys(name for each in lists for name in each))
    places = {name: place for place, name in enumerate(names)}
    figures = np.full((len(table), len(names), len(FIGURES)), np.nan)
    has_it = np.zeros((table.design.points, len(names)), bool)
    for chunk, own in zip(chunks, lists, strict=True):
        columns = np.array([places[name] for name in own], np.int64)
        figures[np.ix_(chunk.trials, columns)] = chunk.values
        has_it[np.ix_(np.unique(table.point[chunk.trials]), columns)] = True
    figures[table.status != DONE] = np.nan
    by_figure = {
        name: estimate_mean(table.by_point(figures[:, :, index]))
        for index, name in enumerate(FIGURES)
    }
    return EntityMeans(names, has_it, by_figure)


def entity_table(table: TrialTable, confidence: float, caption: str, keys: ItemKeys) -> Report:
    """Without the rows of entities that a design point does not have."""
    means, swept = entity_means(table), table.design.swept_columns()

    def heading(name: str) -> str:
        """A swept parameter keeps its own name."""
        return f"entity_{name}" if name in swept or f"{name}_hw" in swept else name

    summed = [
        {heading(name): each.mean, f"{heading(name)}_hw": each.half_width(confidence)}
        for name, each in means.figures.items()
    ]
    entity: NDArray[Any] = np.array(means.names, object)
    rows = long_form(table, {"entity_name" if "entity" in swept else "entity": entity}, summed)
    columns = {name: column[means.is_present.ravel()] for name, column in rows.items()}
    ranges = {heading(name): SHARE for name in ("utilization", "availability")}
    return report(columns, int(means.is_present.sum()), caption, keys, ranges)


def _distinct(names: tuple[str, ...]) -> list[str]:
    """A user may have given several entities one name."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(f"{name} #{seen[name]}" if seen[name] > 1 else name)
    return distinct
