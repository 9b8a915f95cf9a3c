"""Decides how many replications each design point needs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cimba._arguments import finite_number, whole_number
from cimba._errors import suggestion
from cimba._experiment.analysis import checked_confidence, estimate_mean
from cimba._experiment.table import DONE, Table

HalfWidths = float | Mapping[str, float] | None  # one for all outputs, or by output
MOST_GROWTH = 4  # in a round, since few replications tell the variance only roughly


class Precision:
    def __init__(
        self,
        outputs: Sequence[str],
        absolute: HalfWidths,
        relative: HalfWidths,
        minimum: int,
        cap: int,
        confidence: float,
    ):
        by_name = [
            name for each in (absolute, relative) if isinstance(each, Mapping) for name in each
        ]
        self.outputs = list(dict.fromkeys([*outputs, *by_name]))
        if not self.outputs:
            raise TypeError("name the outputs that are to reach the precision")
        self._targets = {
            name: (_target(absolute, "absolute", name), _target(relative, "relative", name))
            for name in self.outputs
        }
        for name, targets in self._targets.items():
            if not any(targets):
                raise TypeError(f"give a positive absolute= or relative= half-width for {name}")
        self.minimum = whole_number(minimum, "min_replications", 2)
        self.cap = whole_number(cap, "max_replications", self.minimum)
        self.confidence = checked_confidence(confidence)

    def check_outputs(self, known: Sequence[str]) -> None:
        for name in self.outputs:
            if name not in known:
                raise KeyError(f"there is no result named {name!r}{suggestion(name, known)}")

    def excess(self, table: Table) -> NDArray[np.float64]:
        """By design point, the worst ratio of a half-width to its target; over 1 falls short."""
        ratios = []
        for name, (absolute, relative) in self._targets.items():
            estimate = estimate_mean(table.by_point(table.column(name)))
            half_width = estimate.half_width(self.confidence)
            with np.errstate(all="ignore"):
                ratio = half_width / np.maximum(absolute, relative * abs(estimate.mean))
            ratio[half_width == 0] = 0
            ratio[np.isnan(ratio) | (estimate.size < self.minimum)] = np.inf
            ratios.append(ratio.reshape(len(ratio), -1).max(axis=1, initial=0))
        worst: NDArray[np.float64] = np.max(ratios, axis=0)
        return worst

    def add_trials(self, table: Table) -> None:
        """Go straight to the predicted number, as in Stein's method.

        Adding one at a time would stop on a variance that is low by chance, and cover too rarely.
        """
        succeeded = np.bincount(table.point, table.status == DONE) > 0
        if not succeeded.any():
            return
        self.check_outputs(table.names)
        have, excess = table.counts(), self.excess(table)
        growth = np.where(np.isinf(excess), 2, np.minimum(excess, MOST_GROWTH**0.5) ** 2)
        wanted = np.minimum(np.ceil(have * growth), self.cap).astype(np.intp)
        table.replicate(np.where(succeeded & (excess > 1), wanted, have))


def _target(half_widths: Any, kind: str, output: str) -> float:
    value = half_widths.get(output) if isinstance(half_widths, Mapping) else half_widths
    return 0.0 if value is None else finite_number(value, kind, 0)
