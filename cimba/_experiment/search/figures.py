"""The statistics of a search's samples, and the tables that show them."""

import html
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cimba._engine._series import ANY_NUMBER, Floats, Range
from cimba._experiment.analysis import Samples, estimate_mean, squared_skewness
from cimba._experiment.batch import TrialFailure
from cimba._experiment.printing import USUAL_WIDTH
from cimba._experiment.report import Report, label, report
from cimba._experiment.search.lab import Lab, Sample


@dataclass(frozen=True)
class Interval:
    """A `mean`, and the `half_width` of its confidence interval, from so many `trials`.

    Its `low` and `high` stay within 0 and 1 for a share, and within the data for a quantile.
    """

    mean: float
    half_width: float
    trials: int
    _ends: Range = field(default=ANY_NUMBER, repr=False, compare=False)

    @property
    def low(self) -> float:
        """The interval's lower end."""
        return float(self._ends.cut(self.mean, self.half_width).low)

    @property
    def high(self) -> float:
        """The interval's upper end."""
        return float(self._ends.cut(self.mean, self.half_width).high)

    def _text(self, form: str, width_form: str) -> str:
        if self._ends.cuts(self.mean, self.half_width):
            return f"{self.mean:{form}} ({self.low:{form}} to {self.high:{form}})"
        return f"{self.mean:{form}} ± {self.half_width:{width_form}}"


def interval_columns(name: str, found: Sequence[Interval]) -> dict[str, NDArray[Any]]:
    means, widths = [each.mean for each in found], [each.half_width for each in found]
    return {name: np.array(means, float), f"{name}_hw": np.array(widths, float)}


def intervals(values: Floats, confidence: float, ranges: Sequence[Range] = ()) -> list[Interval]:
    """For each column. Student's interval is widened by Cornish and Fisher's term for skewness.

    That is doubled, since the samples that miss a long tail also understate it.
    """
    if not len(values):
        return [Interval(np.nan, np.nan, 0)] * values.shape[1]
    samples = Samples(values, np.array([len(values)]))
    estimate = estimate_mean(samples)
    with np.errstate(all="ignore"):
        width, error = estimate.half_width(confidence), estimate.standard_error
        skewness = np.sqrt(squared_skewness(samples, estimate) / estimate.size)
        width = width + np.nan_to_num(skewness * (2 * width**2 / error + error) / 3)
    figures = (each[0].tolist() for each in (estimate.mean, width, estimate.size))
    return list(map(Interval, *figures, ranges or [ANY_NUMBER] * values.shape[1]))


@np.errstate(all="ignore")
def completed(values: Floats) -> Floats:
    """Without NaNs, yet each column has the mean and standard error of the values that it had.

    A column that lacks most of its values, or has an infinite one, becomes all NaN.
    """
    if (is_present := np.isfinite(values)).all():
        return values
    share = is_present.mean(axis=0)
    mean = np.where(is_present, values, 0).mean(axis=0) / share
    mean[(share < 0.5) | np.isinf(values).any(axis=0)] = np.nan
    filled: Floats = mean + np.where(is_present, values - mean, 0) / share
    return filled


def ratio(top: Floats, bottom: Floats) -> Floats:
    """With 0 for 0 / 0."""
    with np.errstate(all="ignore"):
        return np.where(top == 0, 0.0, top / bottom)


def designs_table(
    lab: Lab, samples: Sequence[Sample], confidence: float, **more: NDArray[Any]
) -> Report:
    """A row for each: its parameters, the mean of each output, and how many trials it had."""
    columns = lab.points.columns([each.point for each in samples])
    found = [intervals(each.values, confidence) for each in samples]
    added: dict[str, NDArray[Any]] = {}
    for column, output in enumerate(lab.outputs):
        own = interval_columns(output.title, [each[column] for each in found])
        if output.formula is None:
            added |= own
        elif output.name not in columns:
            added[output.title] = own[output.title]
    added |= {"trials": np.array(list(map(len, samples)), np.int64), **more}
    columns = {f"param_{name}" if name in added else name: x for name, x in columns.items()}
    ranges = {x.title: ends for x, ends in zip(lab.outputs, lab.ranges(samples), strict=True)}
    return report(columns | added, len(samples), ranges=ranges)


def written(params: Mapping[str, Any]) -> str:
    def text(value: Any) -> str:
        if isinstance(value, dict):
            return f"{{{', '.join(f'{key}: {label(each)}' for key, each in value.items())}}}"
        return label(list(value) if isinstance(value, tuple | np.ndarray) else value)

    return ", ".join(f"{name}={text(value)}" for name, value in params.items())


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class SearchResult:
    """What every search tells. It shows as its paragraphs and tables, in text and in a notebook."""

    trials: int
    errors: tuple[TrialFailure, ...]
    finished: bool
    _output: str  # the title of the first
    _remarks: str

    def _parts(self) -> list[str | Report]:
        raise NotImplementedError

    def __repr__(self) -> str:
        parts = self._parts()
        return "\n".join(
            textwrap.fill(x, USUAL_WIDTH) if isinstance(x, str) else str(x) for x in parts
        )

    def _repr_html_(self) -> str:
        markup = "".join(
            f"<p>{html.escape(x)}</p>" if isinstance(x, str) else x._repr_html_() or ""
            for x in self._parts()
        )
        return f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>'


def told_by(lab: Lab, finished: bool, remarks: str) -> dict[str, Any]:
    """The fields of a SearchResult."""
    counts = {"trials": lab.spent, "errors": tuple(lab.errors), "finished": finished}
    return counts | {"_output": lab.outputs[0].title, "_remarks": remarks}
