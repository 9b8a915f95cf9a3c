"""What the user is told on stderr at the end of a run."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cimba._engine._series import Floats
from cimba._experiment.batch import FIGURES_NAME
from cimba._experiment.job import Captures
from cimba._experiment.records import StoredColumn
from cimba._experiment.table import DONE, TrialTable

NO_SPREAD = (
    "An interval of ± 0 means only that the replications agreed. Unless that is as it should be, "
    "look for a fixed seed in the model, or for a draw made outside its trials."
)


def remarks(table: TrialTable) -> Iterator[str]:
    if table.changed:
        names = ", ".join(sorted(table.changed))
        yield (
            f"Trials changed {names}, outside the model. Each trial started from the state at "
            "run(), and that is back in place. To get results out, use an Output, a State or a "
            "captured Dataset, or return them from the function; rerun(trial) keeps its changes."
        )
    if any(name.startswith("the cache of") for name in table.changed):
        yield "To fill a cache only once, call its function before run()."
    if table.has_drawn and (points := points_without_spread(table)):
        where = f" at {points} of the design points" * (table.design.points > 1)
        yield f"Trials drew random numbers, yet all gave the same results{where}. {NO_SPREAD}"


def points_without_spread(table: TrialTable) -> int:
    """How many design points have replications that agree in all that they gave."""
    is_same, has_values = table.counts() > 1, np.zeros(table.design.points, bool)
    for name in table.names:
        if not is_same.any():
            return 0
        samples = table.by_point(table.column(name))
        values, starts = samples.values.reshape(len(table), -1), samples.starts()
        is_same &= ~(np.fmin.reduceat(values, starts) < np.fmax.reduceat(values, starts)).any(1)
        has_values |= (np.add.reduceat(np.isfinite(values), starts, dtype=int) > 1).any(1)
    agreeing = np.flatnonzero(is_same & has_values)
    if not len(agreeing):
        return 0
    is_suspect = (table.status == DONE) & (is_same & has_values)[table.point]
    figures = table.rows(FIGURES_NAME, is_suspect)
    suspects = np.flatnonzero(is_suspect)
    suspects = suspects[table.point[suspects].argsort(kind="stable")]

    def others_agree(trials: NDArray[np.intp]) -> bool:
        each = (_data_of(table.captures.get(x, {}), figures.get(x)) for x in trials.tolist())
        usual = next(each)
        return all(data == usual for data in each)

    starts = np.searchsorted(table.point[suspects], agreeing[1:])
    return sum(map(others_agree, np.split(suspects, starts)))


def _data_of(captures: Captures, figures: Floats | None) -> dict[Any, Any]:
    """What a trial gave besides its results: its entities' statistics, captures and Tables."""
    data: dict[Any, Any] = {key: x.tobytes() for key, x in captures.items() if type(key) is tuple}
    for source, stored in captures.get("tables", {}).items():
        for name, column in zip(stored, map(StoredColumn._make, stored.values()), strict=True):
            data[source, name] = column.cells.tobytes(), column.labels
    return data | {FIGURES_NAME: None if figures is None else figures.tobytes()}
