"""Chooses a distribution for some data, and says how well it does."""

import html
import math
import textwrap
import warnings
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import numpy as np

from cimba._engine._arguments import finite_number
from cimba._engine._errors import suggestion
from cimba._engine._evidence import Estimate, Evidence, evidence_of
from cimba._engine._series import Floats
from cimba._experiment.design import as_column
from cimba._experiment.report import Report, report
from cimba.inputs import _checks
from cimba.inputs._candidates import COUNTS, SIGNED, TIMES, Candidate
from cimba.inputs._data import TimeUnit, column, durations, flags, title_of
from cimba.inputs._distribution import Distribution
from cimba.inputs._empirical import Empirical, observed
from cimba.inputs._likelihood import FamilyForm, Fitted, fitted
from cimba.inputs._observations import ROUNDINGS, Flags, Grid, Observations, step_of

FEWEST, FEWEST_DISTINCT = 10, 5
LEVEL = 0.05


class FitWarning(UserWarning):
    """No family fits the data, or its values are not independent."""


class Problem(NamedTuple):
    """The data, and the families that may describe it."""

    values: Floats
    unended: Flags
    grid: Grid
    families: tuple[str, ...]

    def samples(self) -> Observations:
        return Observations(self.values, self.unended, self.grid)

    def ranked(self) -> list[Fitted]:
        """The fits that can give the data, the best first."""
        samples = self.samples()
        usable = (x for x in _menu(self.grid) if x.takes_censored or not self.unended.any())
        forms = [FamilyForm(each) for each in usable if each.name in self.families]
        forms += [FamilyForm(each.candidate, True) for each in forms if samples.zeros.any()]
        fits = [fitted(form, samples) for form in forms]
        fits = [
            x for x in fits if x.score < np.inf and x.form.has_extra_zeros == (x.extra_zeros > 0)
        ]
        return sorted(fits, key=lambda each: each.score.item())

    def digits(self) -> int:
        """Enough for the parameters, even of values that lie close together."""
        return 6 + max(0, int(math.log10(abs(self.values).max() / self.values.std() / 10)))

    def resampled(self, generator: np.random.Generator) -> Distribution:
        rows = generator.integers(len(self.values), size=len(self.values))
        other = self._replace(values=self.values[rows], unended=self.unended[rows])
        if len(set(other.values[~other.unended])) > 1 and (fits := other.ranked()):
            return fits[0].distribution(other.digits())
        return Empirical(other.typed())  # of few values, a resample may have only one

    def typed(self) -> Any:
        is_whole = self.grid.step == 1 and not (self.values % 1).any()
        return self.values.astype(np.int64) if is_whole else self.values


def _menu(grid: Grid) -> tuple[Candidate, ...]:
    return SIGNED if grid.is_signed else TIMES + COUNTS


def fit(
    data: Any,
    *,
    censored: Any = None,
    unit: TimeUnit = None,
    counts: bool | None = None,
    families: str | Iterable[str] | None = None,
    step: float | None = None,
    rounding: Literal["nearest", "up", "down"] = "nearest",
) -> "Fit":
    """The distribution that best describes the data. Print it for the verdict and the candidates.

    `censored` is True for each time that has not ended. Timedeltas are counted in `unit`, such as
    "minutes". Whole numbers may be `counts` or rounded times; by default small ones are counts,
    and else the better fit decides. `families` limits the choice. The `step` that values were
    rounded to is found from the data unless it is given, with 0 for exact values; `rounding` says
    which way they went.

    It gives a FitWarning if no family fits, or the values' order matters, but not inside a trial.

    `data` is a list, an array or a pandas Series, and the result is a `Fit`. Raises ValueError for
    missing values, fewer than 10 values, or too few different ones.

    ```python
    random.seed(1)
    minutes = [random.lognormal(2, 0.8) for _ in range(200)]
    service = inputs.fit(minutes)
    assert service.family == "lognormal" and service.fits
    ```
    """
    array = column(data, "the data", takes_censored=True)
    values, unended = durations(array, "the data", unit), flags(censored, data, len(array))
    _check_amount(values, unended)
    if array.dtype == bool:  # or a Poisson might give a 2
        families = families or "binomial"
    problem = _problem(values, unended, array.dtype.kind == "m", counts, families, step, rounding)
    result = Fit(problem, evidence_of([values, unended], len(values), title_of(data), unit))
    if not result._evidence.is_from_trial:  # the test would take longer than most trials
        for doubt in [result.verdict] * (not result.fits) + result._order_notes:
            about = f"{title_of(data)}: " * bool(title_of(data))
            warnings.warn(about + doubt, FitWarning, stacklevel=2)
    return result


def _problem(
    values: Floats,
    unended: Flags,
    are_spans: bool,
    counts: bool | None,
    families: str | Iterable[str] | None,
    step: float | None,
    rounding: str,
) -> Problem:
    if rounding not in ROUNDINGS:
        raise ValueError(f'rounding must be "nearest", "up" or "down", not {rounding!r}')
    is_whole = not ((values % 1).any() or (values < 0).any() or unended.any())
    may_count = is_whole and step is None and rounding == "nearest"
    if counts and not may_count:
        raise ValueError("counts must be whole numbers from 0 up, neither censored nor rounded")
    step = step_of(values[~unended]) if step is None else finite_number(step, "step", 0)
    grid = Grid(step, ROUNDINGS[rounding], bool((values < -step / 4).any()))
    snapped = grid.snapped(values, unended)
    if (moves := abs(snapped - values)).max() > step / 4:
        odd = values[moves.argmax()]
        raise ValueError(f"the data has {odd:g}, so it was not rounded to a step of {step:g}")
    # A few steps would fit nearly any family of times, with nearly any mean.
    is_coarse = (distinct := len(np.unique(snapped[~unended]))) < FEWEST_DISTINCT
    if counts is None and not (may_count and step <= 1 and not are_spans):
        counts = False
    elif counts is None and (is_coarse or (values.mean() < 3 and families is None)):
        counts = True
    if is_coarse and not counts:
        raise ValueError(
            f"the data has only {distinct} different values, which say too little of a "
            "distribution's shape; use inputs.Empirical(data)"
        )
    grid = grid if counts is False else grid._replace(step=1.0)
    allowed = [each.name for each in _menu(grid) if counts in (None, each.is_count)]
    return Problem(snapped, unended, grid, _chosen(families, allowed))


def _check_amount(values: Floats, unended: Flags) -> None:
    ended = values[~unended]
    if len(ended) < FEWEST:
        which = " that have ended" * bool(unended.any())
        raise ValueError(
            f"a fit needs at least {FEWEST} values{which}, and has {len(ended)}. With so few, "
            "use inputs.Empirical(data), or inputs.triangular with the least, likeliest and most"
        )
    if np.ptp(ended) <= 1e-11 * abs(ended).max():
        raise ValueError(f"every value is {ended[0]:g}; use inputs.constant({ended[0]:g})")


def _chosen(families: str | Iterable[str] | None, allowed: list[str]) -> tuple[str, ...]:
    names = [families] if isinstance(families, str) else allowed if families is None else families
    chosen = tuple(getattr(each, "__name__", each) for each in names)
    for name in chosen or [None]:
        if name not in allowed:
            raise ValueError(
                f"the families for this data are {', '.join(allowed)}, and not {name!r}"
                f"{suggestion(str(name), allowed)}"
            )
    return chosen


class Fit(Distribution):
    """The best distribution for some data, as `fit` gives it, with the evidence for that choice.

    Its `repr` and its `code` are the Python that makes the same distribution without the data.
    """

    __slots__ = ("_best", "_evidence", "_problem", "_ranked")
    _problem: Problem
    _evidence: Evidence
    _ranked: list[Fitted]
    _best: Distribution

    def __init__(self, problem: Problem, evidence: Evidence, best: Distribution | None = None):
        if not (ranked := problem.ranked()):
            raise ValueError(f"this data cannot come from {' or '.join(problem.families)}")
        best = best or ranked[0].distribution(problem.digits())
        super().__init__(best._call, best._law)
        titled = evidence._replace(title=evidence.title or best.__name__)
        self._set(_problem=problem, _evidence=evidence, _ranked=ranked, _best=best)
        self._set(_estimate=Estimate(titled, None, problem.resampled))

    @property
    def family(self) -> str:
        """The name of the best family, such as "gamma"."""
        return self._ranked[0].form.candidate.name

    @property
    def p_value(self) -> float:
        """The p-value of the Anderson-Darling test that the data comes from the best family.

        It is found by simulation, and is never below 0.0025.
        """
        details = self._ranked, self._best, self._evidence.key
        return self._once("p", lambda: _checks.p_value(self._problem.samples(), *details))

    @property
    def fits(self) -> bool:
        """Whether the best family passes the test, with a `p_value` above 0.05."""
        return self.p_value > LEVEL

    @property
    def verdict(self) -> str:
        """The outcome of the test, in words, with a hint if the values were read as counts."""
        is_count = self._ranked[0].form.candidate.is_count
        return f"{self._outcome} {self.notes[0]}" if is_count and self._is_open else self._outcome

    @property
    def _is_open(self) -> bool:
        """Whether the values might have been either counts or times."""
        problem = self._problem
        return len({x.is_count for x in _menu(problem.grid) if x.name in problem.families}) > 1

    @property
    def _outcome(self) -> str:
        sign = "<=" if self.p_value == _checks.LEAST_P_VALUE else "="
        test = f"the Anderson-Darling test, with p {sign} {self.p_value:.2g}"
        if self.fits:
            return f"The {self.family} fits: it passes {test}."
        return (
            f"Nothing fits: the best family, {self.family}, fails {test}. Look at its plot(), "
            "and consider its .empirical, which is inputs.Empirical(data)."
        )

    @property
    def empirical(self) -> Empirical:
        """The distribution of the data itself."""

        def make() -> Empirical:
            empirical = Empirical(self._problem.typed(), censored=self._problem.unended)
            title = self._evidence.title or empirical.__name__
            empirical.__setstate__(self._evidence._replace(title=title))
            return empirical

        return self._once("empirical", make)

    @property
    def candidates(self) -> Report:
        """A row for each family, the best first. One with a `score` below 2 is nearly as good."""
        best: dict[str, Fitted] = {}  # with extra zeros or without
        for each in self._ranked:
            best.setdefault(each.form.candidate.name, each)
        made = [each.distribution(self._problem.digits()) for each in best.values()]
        scores = np.array([each.score.item() for each in best.values()])
        columns = {
            "family": as_column(list(best)),
            "score": (scores - scores[0]).round(1),
            "mean": np.array([each.mean() for each in made]),
            "p99": np.array([each.quantile(0.99) for each in made], float),
            "distribution": as_column(made),
        }
        table = report(columns, len(made))
        table.uncut = ("distribution",)  # so that it can be pasted
        return table

    @property
    def notes(self) -> list[str]:
        """How the data was read, and what about it calls for care."""
        problem, best = self._problem, self._ranked[0]
        size, going = len(problem.values), int(problem.unended.sum())
        notes = []
        if best.form.candidate.is_count:
            notes.append(f"The {size} values were read as counts. For times, say counts=False.")
        elif problem.grid.step:
            advice = " For counts, say counts=True." * self._is_open
            notes.append(
                f"The {size} values were read as rounded to {problem.grid.step:g}.{advice}"
            )
        if best.form.has_extra_zeros:
            notes.append(f"Zeros have a share of their own, {best.extra_zeros.item():.1%}.")
        if going:
            beyond = 1 - self._best.cdf(problem.values.max())
            guess = f" {beyond:.0%} of draws lie beyond all the data." * (beyond > 0.05)
            notes.append(f"{going} of the {size} times have not ended.{guess}")
        return notes + self._order_notes

    @property
    def _order_notes(self) -> list[str]:
        return _checks.notes_on_order(self._problem.values, self._problem.unended)

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the density over the data, and a Q-Q plot, on a pair of axes. Returns the pair."""
        from cimba.inputs._plots import plot_fit

        seen = Distribution(self._call, observed(self._problem.typed(), self._problem.unended))
        return plot_fit(ax, self._best, seen, self._problem.samples(), self._evidence.title)

    def __str__(self) -> str:
        remarks = (textwrap.fill(each, 100) for each in (self._outcome, *self.notes))
        return "\n".join([self.code, *remarks, "", str(self.candidates)])

    def _repr_html_(self) -> str:
        remarks = "".join(f"<p>{html.escape(each)}</p>" for each in (self._outcome, *self.notes))
        return f"<pre>{html.escape(self.code)}</pre>{remarks}{self.candidates._repr_html_()}"

    def __reduce__(self) -> Any:
        return Fit, (self._problem, self._evidence, self._best)

    def _cimba_essence(self) -> list[Any]:
        return [*super()._cimba_essence(), self._evidence.key, self._problem.families]
