"""Chooses where trials run, and sees a table's unfinished ones through."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from cimba._engine._arguments import finite_number, whole_number
from cimba._engine._errors import ModelError
from cimba._experiment.backlog import POLL_SECONDS, Backlog
from cimba._experiment.batch import Batch, run_batch
from cimba._experiment.generators import in_trial
from cimba._experiment.job import Job
from cimba._experiment.progress import ProgressBar
from cimba._experiment.relay import forgiving_stdout
from cimba._experiment.table import TrialTable

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from cimba._experiment.checkpoint import Checkpoint
    from cimba._experiment.runner import Runner
    from cimba._experiment.workers import Workers


@dataclass
class Options:
    """The keywords of `run()`, checked."""

    workers: "int | Workers | None" = None
    compile: bool = False
    executor: "Executor | None" = None
    time_limit: float | None = None
    progress: bool = True
    checkpoint: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if hasattr(self.workers, "_hire"):
            if self.executor is not None:
                raise TypeError("give either kept workers or an executor, not both")
        elif self.workers is not None:
            self.workers = whole_number(self.workers, "workers", 1)
        if self.time_limit is not None:
            self.time_limit = finite_number(self.time_limit, "time_limit")
            if not 0 < self.time_limit < 1e8:
                raise ValueError(f"time_limit must be between 0 and 1e8, not {self.time_limit:g}")
        if self.checkpoint is not None and not isinstance(self.checkpoint, str | os.PathLike):
            raise TypeError(f"checkpoint must be the path of a file, not {self.checkpoint!r}")
        if self.executor is not None:
            from concurrent.futures import Executor

            if not isinstance(self.executor, Executor):
                hint = "; use its get_executor()" * hasattr(self.executor, "get_executor")
                raise TypeError(
                    f"executor must be a concurrent.futures.Executor, not {self.executor!r}{hint}"
                )

    def workers_for(self, trials: int) -> "int | Workers":
        # Inside a trial the cores are taken, and other threads would wait for the trial to end.
        return 1 if in_trial() or trials == 1 else self.workers or usable_cores()

    def uses_executor(self) -> bool:
        return self.executor is not None and not in_trial()

    def leaves_this_process(self, trials: int) -> bool:
        if self.time_limit is not None:
            return True
        if self.uses_executor():
            from concurrent.futures import ThreadPoolExecutor

            return not isinstance(self.executor, ThreadPoolExecutor)
        return self.workers_for(trials) != 1


class _InThisProcess:
    def __init__(self, job: Job):
        self._job = job

    def step(self, backlog: Backlog) -> None:
        trials = backlog.take(2 * POLL_SECONDS, 1)
        backlog.settle(trials, run_batch(self._job, trials, 4 * POLL_SECONDS))

    def salvage(self) -> list[Batch]:
        return []


def check_files(job: Job, options: Options, trials: int) -> None:
    if (files := job.outside.survey.files) and options.leaves_this_process(trials):
        raise ModelError(
            f"trials use the open file in {files[0]}, which worker processes cannot share: their "
            "writes would be lost, and their reads mixed up. Read it before run(), open it "
            "inside the trial, or use run(workers=1) with no time_limit"
        )


def finish(
    table: TrialTable,
    job: Job,
    options: Options,
    add_trials: Callable[[TrialTable], None] | None,
    checkpoint: "Checkpoint | None",
) -> None:
    """Run the unfinished trials, and then those that `add_trials` adds, until it adds none."""
    with under_way(job, options, len(table), table.add, checkpoint) as (step, progress):
        before = -1
        while len(table) != before:
            before = len(table)
            if checkpoint:
                checkpoint.carry_on(table)
            backlog = Backlog(table.unfinished(), table.add)
            while backlog.unsettled:
                step(backlog)
                progress.show(len(table) - backlog.unsettled, len(table), len(table.failures))
                if checkpoint:
                    checkpoint.save_if_due()
            if add_trials:
                add_trials(table)


class Run(NamedTuple):
    step: Callable[[Backlog], None]  # settles some of its trials
    progress: ProgressBar


@contextmanager
def under_way(
    job: Job,
    options: Options,
    trials: int,
    receive: Callable[[Batch], None],
    checkpoint: "Checkpoint | None" = None,
) -> Iterator[Run]:
    """Keeps the workers and the progress bar. After Ctrl-C, `receive` gets what they have done."""
    with ExitStack() as stack:
        stack.enter_context(_terminable())
        stack.enter_context(forgiving_stdout())
        stack.callback(job.outside.release_generators)
        if checkpoint:
            stack.callback(checkpoint.save)
        progress = stack.enter_context(closing(ProgressBar(options.progress and not in_trial())))
        runner = _runner_for(job, options, trials, stack)
        try:
            yield Run(runner.step, progress)
        except KeyboardInterrupt:
            with suppress(Exception):
                for batch in runner.salvage():
                    receive(batch)
            raise


def _runner_for(
    job: Job, options: Options, trials: int, stack: ExitStack
) -> "Runner | _InThisProcess":
    workers = options.workers_for(trials)
    if workers == 1 and job.time_limit is None and not options.uses_executor():
        return _InThisProcess(job)
    from cimba._experiment.runner import Runner
    from cimba._experiment.workers import Workers

    hire: Any
    if options.uses_executor():
        from cimba._experiment.cluster import Cluster

        hire = partial(Cluster, options.executor, options.workers)  # type: ignore[arg-type]
    else:
        hire = (
            stack.enter_context(Workers(workers)) if isinstance(workers, int) else workers
        )._hire
    return stack.enter_context(closing(Runner(job, hire)))


@contextmanager
def _terminable() -> Iterator[None]:
    """SIGTERM acts as Ctrl-C does, unless the program has its own plans for it."""
    is_main = threading.current_thread() is threading.main_thread() and not in_trial()
    if not is_main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
