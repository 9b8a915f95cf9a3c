"""The statistics that every trial gives of each entity, across replications."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cimba._engine._figures import FIGURES
from cimba._experiment.batch import FIGURES_NAME
from cimba._experiment.summaries import Columns, estimates, long_form
from cimba._experiment.table import DONE, TrialTable


def entity_names(table: TrialTable) -> set[str]:
    return {name for chunk in table.chunks(FIGURES_NAME) for name in chunk.keys or ()}


def entity_columns(table: TrialTable, confidence: float) -> Columns:
    """Without the rows of entities that a design point does not have."""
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
    swept = table.design.swept_columns()

    def heading(name: str) -> str:
        """A swept parameter keeps its own name."""
        return f"entity_{name}" if name in swept or f"{name}_hw" in swept else name

    summed = [
        estimates(table, heading(name), figures[:, :, index], confidence, with_count=False)
        for index, name in enumerate(FIGURES)
    ]
    entity: NDArray[Any] = np.array(names, object)
    rows = long_form(table, {"entity_name" if "entity" in swept else "entity": entity}, summed)
    return {name: column[has_it.ravel()] for name, column in rows.items()}


def _distinct(names: tuple[str, ...]) -> list[str]:
    """A user may have given several entities one name."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(f"{name} #{seen[name]}" if seen[name] > 1 else name)
    return distinct
