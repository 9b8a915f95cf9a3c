"""`sensitivity()`: Sobol indices of a noisy output's mean.

Each row of the plan has two designs, A and B, and for each input one that is A with B's value of
it. A row's designs share their seed, and every estimate is a product of two of their differences.
Where noise is left in those, the row has a second seed and the factors come one from each, so that
the noise adds nothing to their mean. `scipy.stats.sobol_indices` would count it as an effect.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import qmc

from cimba._engine._series import SHARE, Floats
from cimba._experiment.analysis import Samples, estimate_mean
from cimba._experiment.design import as_column
from cimba._experiment.plots import as_text, new_axes, with_remark
from cimba._experiment.report import Report, report
from cimba._experiment.search.figures import Interval, SearchResult, interval_columns, told_by
from cimba._experiment.search.lab import Lab, Sample
from cimba._experiment.search.polynomial import Polynomial
from cimba._experiment.search.space import Space

PILOT_ROWS = 16  # at least; they show whether common random numbers cancel the noise
ROWS_IN_A_ROUND = 256


@dataclass(frozen=True, repr=False, eq=False)
class Sensitivity(SearchResult):
    """What `sensitivity()` found. Print it.

    `indices` has a row for each `input`, the most important first, with its `first` and `total`
    index and their half-widths, `first_hw` and `total_hw`. `first` and `total` have the same as an
    Interval by name. They are shares of the variance of the output's mean over the designs.
    `noise` is an Interval for the share of one trial's variance that comes from its seed.
    `trials` counts those that were run, and `errors` has those that failed. `finished` is False
    after Ctrl-C.
    """

    indices: Report
    first: dict[str, Interval]
    total: dict[str, Interval]
    noise: Interval

    def _parts(self) -> list[str | Report]:
        return [self.indices, self._remarks]

    def plot(self, *, ax: Any = None) -> Any:
        """Plot both indices of each input as bars, and return the matplotlib axes."""
        table, places = self.indices, np.arange(len(self.indices))
        ax = new_axes(ax, f"share of the variance of the mean {self._output}", "")
        for name, title, shift in ("first", "alone", -0.2), ("total", "with interactions", 0.2):
            arms = SHARE.arms(table[name], table[f"{name}_hw"])
            ax.barh(places + shift, table[name], 0.4, xerr=arms, label=title)
        ax.set_yticks(places, list(map(as_text, table["input"])))
        ax.set_ylim(len(table) - 0.5, -0.5)
        ax.legend()
        return with_remark(ax, self._remarks)


class Sobol:
    def __init__(self, lab: Lab, space: Space, confidence: float):
        self._lab, self._space, self._confidence = lab, space, confidence
        self._designs = len(space.axes) + 2  # in a row
        if lab.budget < (least := 2 * PILOT_ROWS * self._designs):
            raise ValueError(f"budget must be at least {least} for {len(space.axes)} inputs")
        self._rounds: list[Floats] = []  # each by row, design and seed
        self._shares_of_rows = np.empty((0, 2 * len(space.axes)))  # A's, then B's
        self._is_finished = False

    def run(self) -> None:
        lab, designs = self._lab, self._designs
        sequence = qmc.Sobol(2 * len(self._space.axes), seed=lab.random)
        shares = sequence.random_base2(math.ceil(math.log2(lab.budget / designs)))
        self._shares_of_rows = shares
        done = max(PILOT_ROWS, min(lab.budget // (40 * designs), ROWS_IN_A_ROUND))
        self._rounds.append(self._measure(shares[:done], repeats_all=True))
        repeats_all = not _cancels(self._rounds[0])
        cost = 2 * designs if repeats_all else designs + bool(np.diff(self._rounds[0]).any())
        rows = min(done + lab.left // cost, len(shares))
        for start in range(done, rows, ROWS_IN_A_ROUND):
            end = min(start + ROWS_IN_A_ROUND, rows)
            self._rounds.append(self._measure(shares[start:end], repeats_all, cost > designs))
        self._is_finished = True
        if self.result() is None:
            raise lab.nothing_worked()

    def _measure(self, shares: Floats, repeats_all: bool, repeats_first: bool = True) -> Floats:
        """A design that is not repeated gets the second value that A's change implies."""
        lab, space, size = self._lab, self._space, len(self._space.axes)
        repeated = self._designs if repeats_all else int(repeats_first)
        rows = []
        for both in shares:
            a, b, first = space.at(both[:size]), space.at(both[size:]), lab.new_seeds(2)
            points = [a, b, *((*a[:n], b[n], *a[n + 1 :]) for n in range(size))]
            again = [Sample(each, first + 1) for each in points[:repeated]]
            rows.append([Sample(each, first) for each in points] + again)
        lab.fill((sample for row in rows for sample in row), 1)
        values = np.array([[sample.values[0, 0] for sample in row] for row in rows])
        values[np.isinf(values)] = np.nan
        one, other = values[:, : self._designs], values[:, self._designs :]
        if not repeats_all:
            other = one + (other - one[:, :1] if repeated else 0)
        return np.stack([one, other], axis=-1)

    def result(self) -> Sensitivity | None:
        """As far as it has come."""
        lab, names = self._lab, [axis.title for axis in self._space.axes]
        every = np.concatenate([np.empty((0, self._designs, 2)), *self._rounds])
        if len(values := every[~np.isnan(every).any(axis=(1, 2))]) < 2:
            return None
        parts = _variances(values)
        if len(values) == len(every):  # or the rows that are left would not be uniform
            parts = parts - self._errors_of_plan(values, parts)
        variance, alone, in_all = np.split(parts, [1, 1 + len(names)], axis=1)
        first, total = self._shares(alone, variance), self._shares(in_all, variance)
        by_seed = (np.diff(values) ** 2).mean(axis=1) / 2
        (noise,) = self._shares(by_seed, variance + by_seed)
        order = np.argsort([-each.mean for each in total], kind="stable")
        columns = {"input": as_column(names)[order]}
        for name, found in ("first", first), ("total", total):
            columns |= interval_columns(name, [found[each] for each in order])
        output = lab.outputs[0].title
        remarks = (
            f"Shares of the variance of the mean {output}, with {100 * self._confidence:g}% "
            "intervals: first is an input's own, and total includes its interactions. Noise is "
            f"{noise._text('.1%', '.1%')} of one trial's variance. {lab.spent:,} "
            f"trials were run{'' if self._is_finished else ' before the interruption'}."
        )
        if not variance.mean() > 2 * variance.std() / len(variance) ** 0.5:
            remarks += " These inputs are not shown to have any effect, so the shares mean little."
        if lost := len(every) - len(values):
            remarks += (
                f" {lost:,} of {len(every):,} groups of trials lacked a value and are left out, "
                "which may bias the shares."
            )
        return Sensitivity(
            indices=report(columns, len(names), ranges={"first": SHARE, "total": SHARE}),
            first=dict(zip(names, first, strict=True)),
            total=dict(zip(names, total, strict=True)),
            noise=noise,
            **told_by(lab, self._is_finished, remarks + lab.remark()),
        )

    def _errors_of_plan(self, values: Floats, parts: Floats) -> Floats:
        """By how much each row's `parts` are off, for a polynomial that is like the output."""
        size = len(self._space.axes)
        a, b = np.split(self._shares_of_rows[: len(values), None], 2, axis=-1)
        shares = np.concatenate([a, b, np.where(np.eye(size, dtype=bool), b, a)], axis=1)
        totals = parts[:, -size:].mean(axis=0)
        inputs = [n for n in np.argsort(-totals, kind="stable").tolist() if totals[n] > 0]
        fitted = Polynomial(shares, values.mean(axis=-1), inputs)
        return _variances(fitted(shares)[..., None]) - fitted.variances()

    def _shares(self, parts: Floats, whole: Floats) -> list[Interval]:
        """The ratio of each column's mean to that of `whole`, with the delta method's interval."""
        scale = whole.mean() if whole.mean() > 0 else math.nan
        shares = parts.mean(axis=0) / scale
        errors = Samples((parts - shares * whole) / scale, np.array([len(parts)]))
        widths = estimate_mean(errors).half_width(self._confidence)[0]
        pairs = zip(np.clip(shares, 0, 1).tolist(), widths.tolist(), strict=True)
        return [Interval(share, width, self._lab.spent, SHARE) for share, width in pairs]


def _variances(values: Floats) -> Floats:
    """Each row's estimates, in the order of `Polynomial.variances`."""
    a, b, mixed = values[:, :1], values[:, 1:2], values[:, 2:]
    alone = _product(b - (mixed + a) / 2, mixed - a)
    return np.hstack([_product(b - a, b - a) / 2, alone, _product(mixed - a, mixed - a) / 2])


def _product(one: Floats, other: Floats) -> Floats:
    """Of differences, each from a different seed."""
    product: Floats = (one * other[..., ::-1]).mean(axis=-1)
    return product


def _cancels(values: Floats) -> bool:
    """Whether a change of seed moves all designs of a row alike, but for rounding."""
    shifts = np.diff(values)[..., 0]
    if np.isnan(shifts).any():
        return False
    scale = np.abs(values).max()
    # Outputs that take few values may have agreed by chance.
    is_varied = len(np.unique(values[:, 0, 0])) > len(values) / 2
    return bool(is_varied and np.ptp(shifts, axis=1).max() <= 1e-12 * scale)
