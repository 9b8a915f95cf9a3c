"""Means across replications, with their intervals, as tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cimba._engine._series import Columns
from cimba._experiment.analysis import estimate_mean
from cimba._experiment.report import joined
from cimba._experiment.table import TrialTable


def estimates(table: TrialTable, name: str, values: NDArray[Any], confidence: float) -> Columns:
    """`name`, `name_hw` and `name_n`, by design point."""
    estimate = estimate_mean(table.by_point(values))
    width = estimate.half_width(confidence)
    return {name: estimate.mean, f"{name}_hw": width, f"{name}_n": estimate.size}


def totals(table: TrialTable, counts: NDArray[Any]) -> NDArray[np.int64]:
    """By design point."""
    samples = table.by_point(counts)
    return np.add.reduceat(samples.values, samples.starts()).astype(np.int64)


def long_form(
    table: TrialTable, groups: Mapping[str, NDArray[Any]], figures: list[Columns]
) -> Columns:
    """A row for each design point and group. Each of the `figures` has those two axes."""
    swept = table.design.swept_columns()
    if not groups:
        return joined(swept, *figures)
    count, points = len(next(iter(groups.values()))), table.design.points
    return joined(
        {name: column.repeat(count, axis=0) for name, column in swept.items()},
        {name: np.tile(column, points) for name, column in groups.items()},
        *({name: column.ravel() for name, column in each.items()} for each in figures),
    )
