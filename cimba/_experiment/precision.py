"""Decides how many replications each design point needs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cimba._engine._arguments import finite_number, whole_number
from cimba._experiment.analysis import checked_confidence, estimate_mean, squared_skewness
from cimba._experiment.layout import Layout
from cimba._experiment.measures import By, Measures
from cimba._experiment.table import DONE, TrialTable

HalfWidths = float | Mapping[str, float] | None  # one for all outputs, or by output
MOST_GROWTH = 4  # in a round, since few replications tell the variance only roughly
# An outcome that one trial in twenty has is missed in so many only 2% of the time.
USUAL_MINIMUM = 75
# For each unit of squared skewness. Cochran's rule asks for 25, but a sample understates a tail.
VALUES_FOR_SKEW = 50


class Precision:
    by: By = None
    stat: Any = None

    def __init__(
        self,
        outputs: Sequence[str],
        absolute: HalfWidths,
        relative: HalfWidths,
        minimum: int,
        cap: int,
        confidence: float,
        by: By = None,
        stat: Any = None,
    ):
        of_stat = list(map(str, stat)) if isinstance(stat, Mapping) else []
        by_name = [
            name for each in (absolute, relative) if isinstance(each, Mapping) for name in each
        ]
        self.outputs = [x for x in dict.fromkeys([*outputs, *by_name]) if x not in of_stat]
        if not self.outputs:
            raise TypeError("name the outputs that are to reach the precision")
        self._targets = {
            name: (_target(absolute, "absolute", name), _target(relative, "relative", name))
            for name in (*self.outputs, *(each for each in of_stat if each in by_name))
        }
        has_own = bool(of_stat) and set(of_stat) <= set(by_name)  # so a column needs none
        for name, targets in self._targets.items():
            if not any(targets) and not (has_own and "." in name):
                raise TypeError(f"give a positive absolute= or relative= half-width for {name}")
        self.minimum = whole_number(minimum, "min_replications", 2)
        self.cap = whole_number(cap, "max_replications", self.minimum)
        self.confidence, self.by, self.stat = checked_confidence(confidence), by, stat

    def shortfall(self, table: TrialTable, layout: Layout) -> NDArray[np.float64]:
        """By design point, how many times its replications it seems to need; up to 1 is enough."""
        ratios = []
        for values, (absolute, relative) in self._values(table, layout):
            samples = table.by_point(values)
            estimate = estimate_mean(samples)
            half_width = estimate.half_width(self.confidence)
            with np.errstate(all="ignore"):
                ratio = (half_width / np.maximum(absolute, relative * abs(estimate.mean))) ** 2
                for_skew = VALUES_FOR_SKEW * squared_skewness(samples, estimate) / estimate.size
            # Values that all agree tell nothing of a rare one, and come out as NaN here.
            ratio = np.maximum(ratio, for_skew)
            ratio[np.isnan(ratio) | (estimate.size < self.minimum)] = np.inf
            ratio, is_absent = (
                ratio.reshape(len(ratio), -1),
                estimate.size.reshape(len(ratio), -1) == 0,
            )
            ratio[is_absent & ~is_absent.all(axis=1, keepdims=True)] = (
                0  # an item that a point lacks
            )
            ratios.append(ratio.max(axis=1, initial=0))
        worst: NDArray[np.float64] = np.max(ratios, axis=0)
        return worst

    def _values(
        self, table: TrialTable, layout: Layout
    ) -> Iterator[tuple[Any, tuple[float, float]]]:
        for name in self.outputs:
            stat = self.stat if "." in name and name not in table else None
            for title, values in Measures(table, layout, [name], self.by, stat).values.items():
                has_own = isinstance(stat, Mapping) and title in self._targets
                yield values, self._targets[title if has_own else name]

    def add_trials(self, table: TrialTable, layout: Layout) -> None:
        """Go straight to the predicted number, as in Stein's method.

        Adding one at a time would stop on a variance that is low by chance, and cover too rarely.
        """
        succeeded = np.bincount(table.point, table.status == DONE) > 0
        if not succeeded.any():
            return
        have, shortfall = table.counts(), self.shortfall(table, layout)
        growth = np.where(np.isinf(shortfall), 2, np.minimum(shortfall, MOST_GROWTH))
        wanted = np.minimum(np.ceil(have * growth), self.cap).astype(np.intp)
        table.replicate(np.where(succeeded & (shortfall > 1), wanted, have))


def _target(half_widths: Any, kind: str, output: str) -> float:
    value = half_widths.get(output) if isinstance(half_widths, Mapping) else half_widths
    return 0.0 if value is None else finite_number(value, kind, 0)
