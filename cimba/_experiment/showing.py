"""The part of an Experiment that writes its report as a web page."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from cimba._experiment.measures import By
from cimba._experiment.results import Results

if TYPE_CHECKING:
    from cimba._page.document import Document


@dataclass
class ReportOptions:
    """The arguments of `Experiment.report`."""

    title: str | None
    outputs: str | Sequence[str] | None
    by: By
    stat: Any
    baseline: Any
    confidence: float
    labels: Mapping[str, str]
    replay: bool | None
    trial: int | None
    window: tuple[Any, Any] | None
    positions: Mapping[str, tuple[int, int]]
    asked: set[str] = field(default_factory=set)  # the names that the page has sought labels for

    def label(self, name: str) -> str:
        self.asked.add(name)
        return str(self.labels.get(name, name))

    def label_by_path(self, paths: Mapping[str, str]) -> Callable[[str], str]:
        """The page calls an entity by its path, and the user may have used either name."""
        labels = {paths.get(name, name): str(words) for name, words in self.labels.items()}

        def label(name: str) -> str:
            self.asked.add(name)
            return labels.get(name, name)

        return label


class Showing(Results):
    def report(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        title: str | None = None,
        outputs: str | Sequence[str] | None = None,
        by: By = None,
        stat: Any = None,
        baseline: Any = None,
        confidence: float = 0.95,
        labels: Mapping[str, str] | None = None,
        replay: bool | None = None,
        trial: int | None = None,
        window: tuple[Any, Any] | None = None,
        positions: Mapping[str, tuple[int, int]] | None = None,
    ) -> "Document":
        """Write the study to `path` as one web page that opens offline, and return the page.

        It has a summary, the results and comparisons with their intervals, each entity's
        statistics, levels over time, any failures and stalls, the design, and a replay of one
        trial. A notebook shows the returned page inline, and its `html` is the text.

            exp.report("study.html", title="Winter rosters", baseline="today")

        `outputs` are names as in `summary()`: by default every result, and every table's number
        of rows and columns of numbers. `by` and `stat` apply to the tables among them, and
        `baseline` is as in `compare()`. `labels` gives the words to show in place of a name.

        The replay is of `trial`: by default the baseline's first that succeeded. That trial is
        run again from its seed, as for `log()`. `window` is the first and the last time or date to
        replay, and `positions` gives entities a (column, row) of their own, counted from 0.
        `replay=False` leaves the replay out. So does a study from `load()`, unless you give
        `replay=True`, because that runs the code in its file. A long trial is replayed as far as
        fits in 5 MB, and logged only for its first 4,000,000 rows.

        If the trial cannot be repeated, the page and stderr say why; with `replay=True` that
        raises RuntimeError. An unknown name in `outputs` or `positions` raises KeyError, as does a
        misspelt label. A label that may belong to another replay is only named on stderr. An
        existing file is replaced only once the new one is whole.
        """
        from cimba._experiment.archive import write_atomically
        from cimba._experiment.study_page import study_page
        from cimba._page.document import Document

        wishes = ReportOptions(
            title=title,
            outputs=outputs,
            by=by,
            stat=stat,
            baseline=baseline,
            confidence=confidence,
            labels={} if labels is None else labels,
            replay=replay,
            trial=trial,
            window=window,
            positions=positions or {},
        )
        document = Document(study_page(self, wishes))
        if path is not None:
            write_atomically(path, document.html.encode())
        return document
