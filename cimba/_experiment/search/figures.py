"""The statistics of a search's samples, and the tables that show them."""

import html
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cimba._engine._series import Floats
from cimba._experiment.analysis import Samples, estimate_mean, squared_skewness
from cimba._experiment.printing import USUAL_WIDTH
from cimba._experiment.report import Report, label, report
from cimba._experiment.search.lab import Lab, Sample


class Interval(NamedTuple):
    """A `mean`, and the `half_width` of its confidence interval, from so many `trials`."""

    mean: float
    half_width: float
    trials: int

    @property
    def low(self) -> float:
        """The interval's lower end."""
        return self.mean - self.half_width

    @property
    def high(self) -> float:
        """The interval's upper end."""
        return self.mean + self.half_width


def intervals(values: Floats, confidence: float) -> list[Interval]:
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
    return list(map(Interval, *(x[0].tolist() for x in (estimate.mean, width, estimate.size))))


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
    outputs = len(lab.outputs)
    found = [intervals(each.values, confidence) for each in samples]
    figures = np.array(found, float).reshape(len(samples), outputs, len(Interval._fields))
    added = {}
    for column, output in enumerate(lab.outputs):
        if output.formula is None or output.name not in columns:
            added[output.title] = figures[:, column, 0]
        if output.formula is None:
            added[f"{output.title}_hw"] = figures[:, column, 1]
    added |= {"trials": np.array(list(map(len, samples)), np.int64), **more}
    columns = {f"param_{name}" if name in added else name: x for name, x in columns.items()}
    return report(columns | added, len(samples))


def written(params: Mapping[str, Any]) -> str:
    def text(value: Any) -> str:
        if isinstance(value, dict):
            return f"{{{', '.join(f'{key}: {label(each)}' for key, each in value.items())}}}"
        return label(list(value) if isinstance(value, tuple | np.ndarray) else value)

    return ", ".join(f"{name}={text(value)}" for name, value in params.items())


class Printed:
    """A result that shows as its paragraphs and tables, in text and in a notebook."""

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
