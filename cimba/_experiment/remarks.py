"""What the user is told on stderr at the end of a run."""

from collections.abc import Iterator

import numpy as np

from cimba._experiment.analysis import estimate_mean
from cimba._experiment.table import TrialTable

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
    is_same, has_values = table.counts() > 1, np.zeros(table.design.points, bool)
    for name in table.names:
        if not is_same.any():
            break
        errors = estimate_mean(table.by_point(table.column(name))).standard_error
        errors = errors.reshape(len(errors), -1)
        is_same &= ~(errors > 0).any(axis=1)
        has_values |= (errors == 0).any(axis=1)
    return int(np.count_nonzero(is_same & has_values))
