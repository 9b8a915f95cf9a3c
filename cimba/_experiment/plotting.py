"""The part of an Experiment that draws its results. Each method returns the matplotlib axes."""

from collections.abc import Sequence
from typing import Any

from cimba._engine._errors import suggestion
from cimba._experiment import charts, plots
from cimba._experiment.analysis import estimate_mean
from cimba._experiment.measures import By
from cimba._experiment.results import Results, title_of
from cimba._experiment.statistics import is_single, statistic_name


class Plotting(Results):
    def plot(
        self,
        output: str | Sequence[str],
        x: str | None = None,
        by: By = None,
        *,
        stat: Any = None,
        confidence: float = 0.95,
        ax: Any = None,
    ) -> Any:
        """Plot means and intervals against `x`, with a line for each value of `by`.

        Both may name swept parameters, or groups as in `summary()`. They default to the first
        swept parameter, or else the first group, and to the others. Intervals that overlap may
        yet differ: `plot_differences()` shows that.
        """
        names = [output] if isinstance(output, str) else list(output)
        splits = [by] if isinstance(by, str) else list(by or ())
        groups = [each for each in (x, *splits) if each and each not in self._design.columns]
        is_plain = len(names) == 1 and names[0] in self._finished() and stat is None
        if is_plain and "key" not in groups:
            estimate = estimate_mean(self._samples(names[0]))
            figures = self._rows().keys(names[0]), estimate.mean, estimate.half_width(confidence)
            ax = plots.plot_means(ax, self._design, names[0], *figures, x, by)
            return plots.with_remark(ax, self._caveats())
        table = self.summary(*names, by=groups, stat=stat, confidence=confidence)
        known = [*self._design.swept, *groups]
        x = x or next((each for each in known if each not in splits), None)
        x = x or next(iter(groups), None)
        if x is None or x not in known:
            raise ValueError(f"give a swept parameter or a group as x={suggestion(str(x), known)}")
        statistic = statistic_name(stat) if stat is not None and is_single(stat) else ""
        return charts.plot_groups(ax, table, x, [each for each in known if each != x], statistic)

    def plot_differences(
        self, output: str | Sequence[str], baseline: Any = None, *, ax: Any = None, **options: Any
    ) -> Any:
        """Plot the intervals of `compare()`, which takes the other keywords, against zero."""
        return charts.plot_differences(ax, self.compare(output, baseline, **options))

    def plot_series(
        self, name: str, every: Any, period: Any = None, *, index: Any = None, ax: Any = None
    ) -> Any:
        """Plot the means of `series()`, in the band from its `low` to its `high`."""
        table = self.series(name, every, period, index=index)
        ax = charts.plot_series(
            ax, table, title_of(name, index), self._design.swept, self._layout.time_label
        )
        return plots.with_remark(ax, self._caveats())

    def plot_shares(self, name: str, *, ax: Any = None) -> Any:
        """Plot a Status's mean shares of the time, as a bar for each design point and item."""
        if name not in (known := self._finished().noted("shares")):
            raise KeyError(f"there is no Status named {name!r}{suggestion(str(name), known)}")
        return charts.plot_shares(ax, self.summary(name, by="key"), name, self._design.swept)

    def plot_history(self, name: str, trial: int = 0, index: Any = None, *, ax: Any = None) -> Any:
        """Plot a captured history as steps over time. The arguments are those of `history()`."""
        times, levels, _ = self.history(name, trial, index).T
        return plots.plot_history(ax, title_of(name, index), times, levels, self._layout)

    def plot_dataset(
        self, name: str, trial: int = 0, index: Any = None, *, bins: Any = 40, ax: Any = None
    ) -> Any:
        """Plot a histogram of what `dataset()` gives. `bins` is as in matplotlib's `hist`."""
        return plots.plot_dataset(ax, title_of(name, index), self.dataset(name, trial, index), bins)

    def plot_warmup(
        self, name: str, index: Any = None, *, window: int | None = None, ax: Any = None
    ) -> Any:
        """Welch's plot: the mean over replications, smoothed over `window` steps to each side.

        A dotted line marks what `warmup_advice()` says.
        """
        curves = self._curves(name, index)
        layout = self._layout if self._captured().kind_of(name) == "history" else None
        return plots.plot_welch(ax, self._design, title_of(name, index), curves, window, layout)
