"""The Experiment: what users run. `Results` is the half that they read."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cimba._engine._arguments import whole_number
from cimba._engine._errors import suggestion
from cimba._experiment.batch import FIGURES_NAME, Batch, run_alone
from cimba._experiment.design import Design, Scenarios
from cimba._experiment.digests import Fingerprint, differences, fingerprint
from cimba._experiment.entities import entity_names
from cimba._experiment.files import contents_of
from cimba._experiment.job import Job, Subject, outside_of
from cimba._experiment.logs import Logs
from cimba._experiment.measures import By
from cimba._experiment.outside import Outside
from cimba._experiment.plotting import Plotting
from cimba._experiment.precision import USUAL_MINIMUM, HalfWidths, Precision
from cimba._experiment.remarks import remarks
from cimba._experiment.repeats import repeated, rewound
from cimba._experiment.report import Report, joined, report
from cimba._experiment.results import Results
from cimba._experiment.running import Options, check_files, finish
from cimba._experiment.searching import Searching
from cimba._experiment.showing import Showing
from cimba._experiment.stepping import Stepping
from cimba._experiment.table import UNFINISHED, TrialTable

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from cimba._experiment.study import Study
    from cimba._experiment.uncertainty import InputUncertainty
    from cimba._experiment.workers import Workers


class Experiment(Logs, Plotting, Searching, Showing, Stepping):
    """A table of trials. `model.experiment()`, `cimba.experiment()` and `cimba.load()` make one.

    Each set of parameter values is a *design point*, and each trial there is a *replication*. Call
    `run()`, and then print the experiment for a summary. `exp[name]` is an array of a Param,
    Output, Counter, final State or "seed", with a row for each trial and NaN where a trial has no
    result. `len(exp)` is the number of trials.

    Reading results before a run raises RuntimeError. An unknown name raises KeyError, and a trial
    number that is out of range raises IndexError. Each method that plots needs matplotlib, draws on
    `ax` if you give one, and returns the axes.

    ```python
    class Oven(sim.Model):
        minutes: sim.Param = 10
        baked: sim.Counter

        @sim.process
        def bake(self):
            while True:
                yield sim.hold(random.exponential(self.minutes))
                self.baked.add()


    exp = Oven().experiment(minutes=[10, 20], duration=480, replications=30, seed=1)
    assert exp.run() == 0 and exp["baked"].shape == (60,)
    usual, slow = exp.summary("baked")
    assert abs(usual["baked"] - 48) < 2 * usual["baked_hw"]
    assert exp.compare("baked", baseline={"minutes": 10})["difference"][0] < 0
    ```
    """

    def __init__(self, subject: Subject, design: Design):
        super().__init__(subject.layout, design)
        self._subject: Subject | None = subject  # None until a stored study has to run
        self._stored: Study | None = None
        self._precision: Precision | None = None
        self._fingerprint: Fingerprint = {}  # as it was for the trials that have finished
        self._surveyed: tuple[Outside, Fingerprint] | None = None
        self._before: Outside | None = None  # the finished trials' state, if one has changed it

    def run(
        self,
        workers: "int | Workers | None" = None,
        *,
        compile: bool = False,
        executor: "Executor | None" = None,
        time_limit: float | None = None,
        progress: bool = True,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> int:
        """Run every trial afresh, print the first failure, and return how many failed.

        - `workers` is a number of processes, by default all usable cores, or a `cimba.Workers`.
          With one worker or one trial, the trials run in the calling process. The results are the
          same on any number.
        - `compile=True` builds the model with Cython first.
        - An `executor` from `concurrent.futures` takes the place of the workers.
        - A trial fails after `time_limit` real seconds.
        - `progress=False` hides the bar that a terminal or a notebook shows after a second.
        - The study is saved to the file `checkpoint` every few seconds, and trials that this file
          has already are not run again.

        An exception in a trial fails only that trial, and is kept in `errors`. Raises ModelError if
        a trial shows that the model as a whole is wrong. After Ctrl-C the finished trials can be
        read, and `resume()` runs the rest.
        """
        options = Options(workers, compile, executor, time_limit, progress, checkpoint)
        self._revive()
        return self._finish(TrialTable(self._design, self._layout.items), None, options)

    def run_to_precision(
        self,
        *outputs: str,
        absolute: HalfWidths = None,
        relative: HalfWidths = None,
        min_replications: int | None = None,
        max_replications: int = 1000,
        by: By = None,
        stat: Any = None,
        confidence: float = 0.95,
        **options: Any,
    ) -> Report:
        """Run afresh, adding replications at each design point until its intervals are narrow.

        An output is precise when its half-width is at most `absolute`, or `relative` times its
        mean; each is a number, or a dict by output or by a name in `stat`. A skewed output needs
        more replications, and one with no spread is never precise. `by` and `stat` are as in
        `summary()`, and every group must be precise. Other keywords are those of `run()`. Returns
        the summary, with the columns `replications` and `precise`.

        Each point gets at least `min_replications`, by default 75 or as many as were planned if
        that is more, and at most `max_replications`.
        """
        if min_replications is None:
            min_replications = max(self.replications, min(USUAL_MINIMUM, max_replications))
        precision = Precision(
            outputs, absolute, relative, min_replications, max_replications, confidence, by, stat
        )
        if precision.cap < self.replications:
            raise ValueError(f"max_replications is below the {self.replications} that are planned")
        self._check_addable()
        table = TrialTable(self._design, self._layout.items)
        table.replicate(np.full(self._design.points, precision.minimum))
        self._finish(table, precision, Options(**options))
        return self._precision_report(precision)

    def resume(self, workers: "int | Workers | None" = None, **options: Any) -> int:
        """Run only the unfinished trials of an interrupted run, and return how many have failed.

        The arguments are those of `run()`. Raises RuntimeError if the model's code, or a variable
        that it names, has changed.
        """
        checked = Options(workers, **options)
        self._revive()
        return self._finish(self._rows(), self._precision, checked)

    def extend(
        self, *, replications: int = 0, scenarios: Scenarios | None = None, **options: Any
    ) -> int:
        """Add trials, and run them and any unfinished ones. Otherwise as `resume()`.

        Each design point gets `replications` more. `scenarios` are as in `experiment()`, and get
        as many as are planned by then. Added trials follow the others, and have the seeds that
        they would have had from the start.
        """
        more, checked = whole_number(replications, "replications", 0), Options(**options)
        if not more and scenarios is None:
            raise TypeError("extend() needs replications=, scenarios= or both")
        subject = self._check_addable()
        design = self._design.extended(subject.levels_for, more, scenarios)
        old, table = self._rows(), TrialTable(design, self._layout.items)
        table.point, table.replication = old.point, old.replication
        table.status = np.full(len(old), UNFINISHED, np.int8)
        table.add(old.as_batch())
        counts = table.counts()
        table.replicate(np.where(counts > 0, counts + more, design.replications))
        return self._finish(table, None, checked)

    def input_uncertainty(
        self,
        *outputs: str,
        resamples: int = 200,
        replications: int | None = None,
        confidence: float = 0.95,
        **options: Any,
    ) -> "InputUncertainty":
        """Intervals that include the error of inputs from data, and each input's share of it.

        An output may be a table, for its number of rows, or a column, for its mean.
        It fits the inputs again to `resamples` resamples of their data, and runs each for
        `replications`: by default 5, or a fifth of the experiment's. Other keywords are those of
        `run()`, but for `checkpoint`. Raises RuntimeError if a trial fails, or the model has
        changed since it ran.
        """
        from cimba._experiment.uncertainty import input_uncertainty

        return input_uncertainty(self, outputs, resamples, replications, confidence, options)

    def rerun(self, trial: int, *, compile: bool = False) -> dict[str, Any]:
        """Repeat one trial in this process, and return its results or raise its exception.

        The experiment's own results stay as they are. What the trial does to globals stays done.
        """
        subject, trial, rows = self._revive(), self._trial_number(trial), self._rows()
        outside, current = self._survey(subject, self._design)
        job, params = (
            Job(subject, self._design, outside, compile),
            self._design.inputs(rows.point[trial]),
        )
        with self._keeping_changes(outside) if current == self._fingerprint else nullcontext():
            results = run_alone(job, params, rows.seed_of(trial), trial)
        hidden = {*self._design.columns, FIGURES_NAME}
        return {name: each for name, each in results.items() if name not in hidden}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the design and all results to a file that `cimba.load` opens on any Python.

        An existing file is replaced only once the new one is whole.
        """
        from cimba._experiment.archive import write_atomically

        write_atomically(path, self._study().packed())

    def _capture(self, name: str, trials: NDArray[np.intp]) -> None:
        """Run those trials again, to have that history of them too."""
        table, (entity, _, aspect) = self._finished(), str(name).partition(".")
        known = {*self._layout.histories, *(n.partition("[")[0] for n in entity_names(table))}
        if entity not in known or aspect not in ("", "capacity", "line", "get_line", "put_line"):
            raise KeyError(f"there is no history named {name!r}{suggestion(str(name), known)}")
        subject: Any = self._revive()
        try:
            again = self._repeated(subject.capturing(name), trials, f"to capture {name}")
        except RuntimeError as error:
            error.add_note("To have a history without that, capture it in a collector.")
            raise
        merged = {}
        for trial in trials.tolist():
            old, new = table.captures.get(trial, {}), again.captures.get(trial, {})
            found = {key: new[key] for key in new if type(key) is tuple and key[0] == name}
            merged[trial] = old | found | {"sought": (*old.get("sought", ()), name)}
        table.add(Batch(captures=merged))

    def _repeated(
        self, subject: Subject, trials: NDArray[np.intp], aim: str, is_quiet: bool = False
    ) -> TrialTable:
        """Those finished trials, run again with a subject that records more of them."""
        with rewound(self._before):
            job = Job(subject, self._design, self._unchanged())
            is_here = is_quiet or self._before is not None or job.outside.survey.files
            options = Options(1 if is_here else None, progress=not is_quiet)
            return repeated(self._finished(), job, trials, options, aim)

    @contextmanager
    def _keeping_changes(self, outside: Outside) -> Iterator[None]:
        """Around a trial whose changes stay. Remembers the state that it started from."""
        try:
            yield
        finally:
            if self._before is None and not outside.is_unchanged():
                self._before = outside

    def _check_addable(self) -> Subject:
        subject = self._revive()
        for name in subject.per_trial_inputs:
            raise ValueError(
                f"{name} has a row for each planned trial and none for added ones; "
                "give it as a function, or as one array"
            )
        return subject

    def _survey(self, subject: Subject, design: Design) -> tuple[Outside, Fingerprint]:
        if self._surveyed and design is self._design and self._surveyed[0].is_unchanged():
            self._surveyed[0].changed.clear()
            return self._surveyed
        outside = outside_of(subject, design)
        surveyed = outside, fingerprint(outside.survey)
        self._surveyed = None if outside.heavy or design is not self._design else surveyed
        return surveyed

    def _unchanged(self) -> Outside:
        """The outside state, which must be what the finished trials had."""
        outside, current = self._survey(self._revive(), self._design)
        self._check_unchanged(current)
        return outside

    def _check_unchanged(self, current: Fingerprint) -> None:
        if names := differences(self._fingerprint, current):
            raise RuntimeError(
                f"the model has changed since the first trials ran, in {names}, so new trials "
                "would not belong with them. Undo the change, or run() afresh. (What a single "
                "trial or rerun() does to a variable stays, and counts as a change.)"
            )

    def _finish(self, table: TrialTable, precision: Precision | None, options: Options) -> int:
        subject, design = self._revive(), table.design
        outside, current = self._survey(subject, design)
        if table.status.any():
            # New scenarios may bring code of their own.
            same = current if design is self._design else self._survey(subject, self._design)[1]
            self._check_unchanged(same)
        job = Job(subject, design, outside, options.compile, options.time_limit, len(table) == 1)
        check_files(job, options, len(table))
        checkpoint = self._checkpoint(options, table, precision, current)
        self._design, self._table = design, table
        self._precision, self._fingerprint, self._before = precision, current, None
        table.changed.clear()
        add_trials = partial(precision.add_trials, layout=self._layout) if precision else None
        try:
            with self._keeping_changes(outside) if job.keeps_changes else nullcontext():
                finish(table, job, options, add_trials, checkpoint)
        except BaseException as error:
            if 0 < self.unfinished < len(self):
                done = len(self) - self.unfinished
                error.add_note(f"{done} of {len(self)} trials finished; resume() runs the rest.")
            raise
        for remark in remarks(table) if len(table) > 1 else ():
            print(remark, file=sys.stderr)
        if table.failures:
            print(f"{self.errors[0]}{self.failures} of {len(self)} trials failed.", file=sys.stderr)
        if precision is not None:
            outcome = self._precision_report(precision)
            if len(short := outcome[~outcome["precise"]]):
                print(f"These design points fell short of the precision:\n{short}", file=sys.stderr)
        return self.failures

    def _precision_report(self, precision: Precision) -> Report:
        table = self._finished()
        outputs, by, stat = precision.outputs, precision.by, precision.stat
        summary = self.summary(*outputs, by=by, stat=stat, confidence=precision.confidence)
        is_precise, groups = (
            precision.shortfall(table, self._layout) <= 1,
            len(summary) // table.design.points,
        )
        columns = joined(
            {name: summary[name] for name in summary.dtype.names or ()},
            {"replications": table.counts().repeat(groups), "precise": is_precise.repeat(groups)},
        )
        return report(columns, len(summary), summary.caption, summary.item_keys, summary.ranges)

    def _checkpoint(
        self, options: Options, table: TrialTable, precision: Precision | None, current: Fingerprint
    ) -> Any:
        if options.checkpoint is None:
            return None
        from cimba._experiment.checkpoint import Checkpoint

        checkpoint, design = Checkpoint(options.checkpoint), table.design
        if checkpoint.saved and design.is_seed_drawn and self._table is None:
            design.reseed(checkpoint.saved.design.seed)
            vars(self).pop("_planned", None)
        checkpoint.follow(
            self._study(design, table=table, precision=precision, fingerprint=current)
        )
        return checkpoint

    def _study(self, design: Design | None = None, **changes: Any) -> "Study":
        from cimba._experiment.study import Study, model_parts

        if self._subject is None:
            assert self._stored is not None
            return self._stored
        design = design or self._design
        study = Study(self._layout, design, self._table, self._precision, self._fingerprint)
        study.digests, study.pickles = model_parts(self._subject, design)
        return replace(study, **changes)

    def _open(self, study: "Study") -> None:
        Results.__init__(self, study.layout, study.design)
        self._table, self._precision = study.table, study.precision
        self._fingerprint, self._surveyed, self._before = study.fingerprint, None, None
        self._subject, self._stored = None, study

    def _revive(self) -> Subject:
        if self._subject is None:
            assert self._stored is not None
            self._subject, self._design = self._stored.revived()
            self._rows().adopt(self._design)
            self._stored = None
        return self._subject

    def __getstate__(self) -> dict[str, bytes]:
        return {"study": self._study().packed()}

    def __setstate__(self, state: dict[str, bytes] | bytes) -> None:
        from cimba._experiment.first_pickles import migrated
        from cimba._experiment.study import Study

        if isinstance(state, bytes):
            self._open(migrated(state))
        else:
            self._open(Study.unpacked(state["study"], "the pickle", with_objects=True))


def load(path: str | os.PathLike[str]) -> Experiment:
    """Open a file that `save()` or a checkpoint wrote. That runs no code, and needs no model.

    A parameter's value that is not plain data, such as a function, is read as its name. Running
    more trials loads the model's code from the file, so do that only with a file that you trust.
    Raises ValueError if the file is damaged.
    """
    from cimba._experiment.study import Study

    experiment = object.__new__(Experiment)
    experiment._open(Study.unpacked(contents_of(path), os.fspath(path)))
    return experiment
