"""The Experiment: what users run. `Results` is the half that they read."""

import pickle
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from cimba._experiment.batch import TrialFunction
from cimba._experiment.captures import Sizes
from cimba._experiment.design import Design
from cimba._experiment.generators import borrowed_generators, seed_generators
from cimba._experiment.precision import HalfWidths, Precision
from cimba._experiment.report import Report, joined, report
from cimba._experiment.results import Layout, Results
from cimba._experiment.running import Options, finish
from cimba._experiment.table import Table

if TYPE_CHECKING:
    from concurrent.futures import Executor


class Subject(Protocol):
    """What an experiment is about."""

    shapes: Mapping[str, tuple[int, ...]]  # of each result of one trial
    outputs: Sequence[str]  # the results that a summary covers by default
    datasets: Sizes
    histories: Sizes

    def trial_function(self, compile: bool) -> TrialFunction:
        """Called in the caller's process at the start of each run."""


class Experiment(Results):
    """A table of trials. `model.experiment()` and `cimba.experiment()` make one."""

    def __init__(
        self,
        subject: Subject,
        design: Design,
        start_time: float = 0.0,
        per_trial_inputs: Sequence[str] = (),
    ):
        declared = subject.shapes, subject.outputs, subject.datasets, subject.histories
        super().__init__(Layout(*declared, start_time), design)
        self._stored_subject: Subject | bytes | None = subject
        self._per_trial_inputs = per_trial_inputs
        self._precision: Precision | None = None

    def run(
        self,
        workers: int | None = None,
        *,
        compile: bool = False,
        executor: "Executor | None" = None,
        time_limit: float | None = None,
        progress: bool = True,
    ) -> int:
        """Run every trial afresh, print the first failure, and return how many failed.

        `workers` defaults to all usable cores. With one worker or one trial, the trials run in
        the calling process. `compile=True` builds the model with Cython first. An `executor`
        takes the place of the workers. A trial fails after `time_limit` seconds on the clock.
        """
        options = Options(workers, compile, executor, time_limit, progress)
        return self._finish(Table(self._design, self._layout.shapes), None, options)

    def run_to_precision(
        self,
        *outputs: str,
        absolute: HalfWidths = None,
        relative: HalfWidths = None,
        min_replications: int | None = None,
        max_replications: int = 1000,
        confidence: float = 0.95,
        **options: Any,
    ) -> Report:
        """Run afresh, adding replications at each design point until its intervals are narrow.

        An output is precise when its half-width is at most `absolute`, or `relative` times its
        mean; each is a number, or a dict by output. Other keywords are those of `run()`.
        Returns the summary, with the columns `replications` and `precise`.
        """
        if min_replications is None:
            min_replications = max(self.replications, min(10, max_replications))
        precision = Precision(
            outputs, absolute, relative, min_replications, max_replications, confidence
        )
        if precision.cap < self.replications:
            raise ValueError(f"max_replications is below the {self.replications} that are planned")
        if self._layout.shapes:
            precision.check_outputs(list(self._layout.shapes))
        for name in self._per_trial_inputs:
            raise ValueError(
                f"{name} has a row for each planned trial and none for added ones; "
                "give it as a function, or as one array"
            )
        table = Table(self._design, self._layout.shapes)
        table.replicate(np.full(self._design.points, precision.minimum))
        self._finish(table, precision, Options(**options))
        return self._precision_report(precision)

    def resume(self, workers: int | None = None, **options: Any) -> int:
        """Go on with an interrupted run, and keep what has finished. Otherwise as `run()`."""
        return self._finish(self._rows(), self._precision, Options(workers, **options))

    def rerun(self, trial: int, *, compile: bool = False) -> dict[str, Any]:
        """Repeat one trial in this process, and return its results or raise its exception.

        The experiment's own results stay as they are.
        """
        trial = self._trial_number(trial)
        params, seed = self._rows().inputs(trial)
        function = self._subject.trial_function(compile)
        with borrowed_generators():
            seed_generators(seed)
            return function(params, seed, trial)[0]

    def _finish(self, table: Table, precision: Precision | None, options: Options) -> int:
        function = self._subject.trial_function(options.compile)
        self._table, self._precision = table, precision
        try:
            finish(table, function, options, precision.add_trials if precision else lambda _: None)
        except BaseException as error:
            if 0 < self.unfinished < len(self):
                done = len(self) - self.unfinished
                error.add_note(f"{done} of {len(self)} trials finished; resume() runs the rest.")
            raise
        if table.failures:
            print(f"{self.errors[0]}{self.failures} of {len(self)} trials failed.", file=sys.stderr)
        if precision is not None:
            outcome = self._precision_report(precision)
            if len(short := outcome[~outcome["precise"]]):
                print(f"These design points fell short of the precision:\n{short}", file=sys.stderr)
        return self.failures

    def _precision_report(self, precision: Precision) -> Report:
        table = self._finished()
        summary = self.summary(*precision.outputs, confidence=precision.confidence)
        columns = joined(
            {name: summary[name] for name in summary.dtype.names or ()},
            {"replications": table.counts(), "precise": precision.excess(table) <= 1},
        )
        return report(columns, len(summary), summary.caption)

    @property
    def _subject(self) -> Subject:
        if self._stored_subject is None:
            raise RuntimeError("the model could not be pickled, so this copy has only its results")
        if isinstance(self._stored_subject, bytes):
            subject: Subject = pickle.loads(self._stored_subject)
            self._stored_subject = subject
        return self._stored_subject

    def __getstate__(self) -> bytes:
        # The model goes in a pickle of its own, which is opened only to run it again.
        from cimba._experiment.pickling import dumps

        subject = self._stored_subject
        if subject is not None and not isinstance(subject, bytes):
            try:
                subject = dumps(subject)
            except Exception:
                subject = None
        return dumps({**vars(self), "_stored_subject": subject})

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))
