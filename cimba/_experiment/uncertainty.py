"""Intervals that include the error of estimating a model's inputs from data."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cimba._engine._arguments import whole_number
from cimba._engine._series import Columns, Floats
from cimba._experiment.analysis import MeanEstimate, Samples, checked_confidence, estimate_mean
from cimba._experiment.design import as_column
from cimba._experiment.fitted import inputs_used, names_of
from cimba._experiment.keys import item_name
from cimba._experiment.report import Report, joined, report
from cimba._experiment.reruns import RerunDesign, RerunSubject, Scheme
from cimba._experiment.summaries import estimates

if TYPE_CHECKING:
    from cimba._experiment.experiment import Experiment

NOISE = "(replications)"
_INTERVAL = "mean", "mean_hw", "low", "high", "needs_data"
_SHARE = "source", "observations", "share", "share_hw"


@dataclass(frozen=True)
class InputUncertainty:
    """What `input_uncertainty()` found. It prints as its two tables.

    `intervals` has a row for each design point and output: the experiment's `mean` and `mean_hw`,
    the `low` and `high` that include the inputs' error, and the input that most `needs_data`.
    `shares` has a row for each input of those, with its `share` of the error's variance.
    """

    intervals: Report
    shares: Report

    def __repr__(self) -> str:
        return f"{self.intervals}\n\n{self.shares}"

    def _repr_html_(self) -> str:
        return f"{self.intervals._repr_html_()}{self.shares._repr_html_()}"


def input_uncertainty(
    experiment: "Experiment",
    outputs: Sequence[str],
    resamples: int,
    replications: int | None,
    confidence: float,
    options: dict[str, Any],
) -> InputUncertainty:
    if "checkpoint" in options:
        raise TypeError("input_uncertainty() takes no checkpoint")
    table = experiment._finished()
    outputs = list(dict.fromkeys(outputs or experiment._outputs()))
    usual = {}
    for name in outputs:
        (values,) = experiment._measures([name], None, None).values.values()
        usual[name] = estimates(table, name, values, checked_confidence(confidence))
    for name in set(outputs).intersection([*table.design.columns, "seed"]):
        raise ValueError(f"{name} is no result of the trials")
    if not (used := inputs_used(table)):
        raise ValueError(
            "no trial used an input from inputs.fit, inputs.Empirical or RateProfile."
            "from_timestamps. A number that was read from one before the trials does not count"
        )
    if replications is None:  # or their noise would hide an error as large as the experiment's
        replications = max(5, int(table.counts().max()) // 5)
    scheme = Scheme(
        experiment.seed,
        tuple(each.key for each in used),
        whole_number(resamples, "resamples", math.ceil(2 / (1 - confidence) - 1.001)),
        whole_number(replications, "replications", 2),
    )
    subject, design = experiment._check_addable(), experiment._design
    names = names_of(used, experiment._finished(), experiment._unchanged().survey, subject)
    rerun = RerunSubject(subject, scheme, design.replications, outputs)
    reruns = type(experiment)(rerun, RerunDesign(design, scheme))
    if failures := reruns.run(**options):
        raise RuntimeError(
            f"{failures} of {len(reruns)} trials failed with refitted inputs, and an interval "
            f"without them would mislead. {reruns.errors[0]}"
        )

    rows = list(_rows(experiment, usual, reruns, outputs, scheme, confidence))
    missing = sum(row.missing for row in rows)
    caption = (
        f"low and high bound a {100 * confidence:g}% interval that includes the error of the "
        f"inputs,\nfrom {resamples} refits. The mean's own interval leaves that out."
        + f" {missing} results were NaN, and are left out."
        * (missing > 0)
    )
    sizes = [each.size for each in used]
    return InputUncertainty(
        _intervals(experiment, rows, names, caption), _shares(experiment, rows, names, sizes)
    )


class _ErrorBudget(NamedTuple):
    point: int
    output: str
    mean: float
    half_width: float
    low: float
    high: float
    variances: Floats  # from each input, and last from the replications
    margins: Floats  # their half-widths
    replications: int  # of the experiment
    missing: int


def _rows(
    experiment: "Experiment",
    usual: dict[str, Columns],
    reruns: "Experiment",
    outputs: Sequence[str],
    scheme: Scheme,
    confidence: float,
) -> Iterator[_ErrorBudget]:
    results = {name: reruns[name].astype(np.float64) for name in outputs}
    for point in range(experiment._design.points):
        for name in outputs:
            values = results[name][point * scheme.size : (point + 1) * scheme.size]
            own = np.array([column[point] for column in usual[name].values()])
            if values.ndim == 1:
                yield _row(point, name, own, values, scheme, confidence)
                continue
            places = {key: place for place, key in enumerate(reruns.item_keys(name))}
            for place, key in enumerate(experiment.item_keys(name)):
                item = values[:, places[key]] if key in places else np.full(len(values), np.nan)
                yield _row(point, item_name(name, key), own[:, place], item, scheme, confidence)


def _by_row(values: Floats) -> MeanEstimate:
    return estimate_mean(Samples(values.ravel(), np.full(len(values), values.shape[1])))


@np.errstate(all="ignore")
def _row(
    point: int, output: str, own: Floats, values: Floats, scheme: Scheme, confidence: float
) -> _ErrorBudget:
    """A percentile interval, with the reruns' noise taken out and the experiment's put in."""
    from scipy.special import ndtri

    (mean, half_width, count), (refits, groups) = own, scheme.split(values)
    each = _by_row(refits)
    means, known = each.mean[each.size > 0], each.size > 1
    if len(means) < 2 or not known.any() or not count:
        unknown = np.full(len(scheme.keys) + 1, np.nan)
        return _ErrorBudget(point, output, mean, half_width, np.nan, np.nan, unknown, unknown, 0, 0)
    noise = np.mean((each.standard_error**2 * each.size)[known])  # the variance of one trial
    spread = means.var(ddof=1)
    from_inputs = max(spread - noise * np.mean(1 / each.size[each.size > 0]), 0)
    tail = (1 - confidence) / 2
    z = -ndtri(tail)
    own_width = half_width if count > 1 else z * noise**0.5
    ends = np.quantile(means, [tail, 1 - tail], method="weibull") - means.mean()
    below, above = np.hypot(ends * (from_inputs / (spread or 1)) ** 0.5, own_width)
    # The refits' mean is the centre of a percentile interval, and the experiment's of a usual one.
    own_variance = (own_width / z) ** 2
    centre = mean + (means.mean() - mean) * from_inputs / (from_inputs + own_variance or 1)

    variances, margins = np.array([from_inputs]), np.array([np.nan])
    if scheme.pairs:
        doubt = np.var((means - means.mean()) ** 2) / len(means)
        variances, errors = _parts(groups, from_inputs, doubt)
        margins = z * errors
    parts_with_noise = np.r_[variances, own_variance], np.r_[margins, np.nan]
    bounds, missing = (centre - below, centre + above), int(np.isnan(refits).sum())
    return _ErrorBudget(
        point, output, mean, half_width, *bounds, *parts_with_noise, int(count), missing
    )


def _parts(groups: Floats, total: float, doubt: float) -> tuple[Floats, Floats]:
    """Each input's variance and its standard error. `doubt` is the variance of their `total`."""
    # The two of a pair have independent noise, which adds nothing to the mean of their product.
    parts = _by_row((groups[1:] - groups[0]).prod(axis=-1))
    # A refitted profile shifts every later arrival, so its part is best known from the total.
    doubts = parts.standard_error**2
    weights = doubts / (doubts.sum() + doubt or 1)
    variances = parts.mean + weights * (total - parts.mean.sum())
    return np.maximum(variances, 0), np.sqrt(doubts * (1 - weights))


def _table(
    experiment: "Experiment",
    rows: list[_ErrorBudget],
    headings: Sequence[str],
    cells: Any,
    caption: str,
) -> Report:
    points = [row.point for row in rows]
    swept = {
        f"param_{name}" if name in ("output", *_INTERVAL, *_SHARE) else name: each[points]
        for name, each in experiment._design.swept_columns().items()
    }
    columns = dict(zip(headings, map(as_column, zip(*cells, strict=True)), strict=True))
    outputs = {"output": as_column([row.output for row in rows])}
    return report(joined(swept, outputs, columns), len(rows), caption)


def _intervals(
    experiment: "Experiment", rows: list[_ErrorBudget], names: list[str], caption: str
) -> Report:
    def neediest(row: _ErrorBudget) -> str:
        variances = np.nan_to_num(row.variances[:-1])
        return names[variances.argmax()] if variances.any() else ""

    cells = [(*map(float, (x.mean, x.half_width, x.low, x.high)), neediest(x)) for x in rows]
    return _table(experiment, rows, _INTERVAL, cells, caption)


def _shares(
    experiment: "Experiment", rows: list[_ErrorBudget], names: list[str], sizes: list[int]
) -> Report:
    listed, cells = [], []
    for row in rows:
        total = np.nansum(row.variances) or np.nan
        sources = zip(
            [*names, NOISE], [*sizes, row.replications], row.variances, row.margins, strict=True
        )
        for name, size, variance, margin in sorted(sources, key=lambda each: -each[2]):
            listed.append(row)
            cells.append((name, size, round(float(variance / total), 3), float(margin / total)))
    caption = "Shares of the error's variance. Twice the observations would halve a source's part."
    return _table(experiment, listed, _SHARE, cells, caption)
