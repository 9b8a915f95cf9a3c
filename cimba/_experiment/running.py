"""Chooses where trials run, and sees a table's unfinished ones through."""

import os
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cimba._arguments import finite_number, whole_number
from cimba._experiment.backlog import POLL_SECONDS, Backlog, Runner
from cimba._experiment.batch import Batch, Job, TrialFunction, run_batch
from cimba._experiment.generators import in_trial
from cimba._experiment.progress import Progress
from cimba._experiment.table import Table

if TYPE_CHECKING:
    from concurrent.futures import Executor


@dataclass
class Options:
    """The keywords of `run()`, checked."""

    workers: int | None = None
    compile: bool = False
    executor: "Executor | None" = None
    time_limit: float | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        if self.workers is not None:
            self.workers = whole_number(self.workers, "workers", 1)
        if self.time_limit is not None:
            self.time_limit = finite_number(self.time_limit, "time_limit")
            if not 0 < self.time_limit < 1e8:
                raise ValueError(f"time_limit must be between 0 and 1e8, not {self.time_limit:g}")
        if self.executor is not None:
            from concurrent.futures import Executor

            if not isinstance(self.executor, Executor):
                hint = "; use its get_executor()" * hasattr(self.executor, "get_executor")
                raise TypeError(
                    f"executor must be a concurrent.futures.Executor, not {self.executor!r}{hint}"
                )

    def worker_count(self, trials: int) -> int:
        # Inside a trial the cores are taken, and other threads would wait for the trial to end.
        return 1 if in_trial() or trials == 1 else self.workers or _usable_cores()

    def spreads(self, trials: int) -> bool:
        """Whether the trials may run in several processes."""
        return self.worker_count(trials) > 1 or self.executor is not None


class _InThisProcess:
    def __init__(self, job: Job):
        self._job = job

    def step(self, backlog: Backlog) -> None:
        trials = backlog.take(2 * POLL_SECONDS, 1)
        backlog.settle(trials, run_batch(self._job, trials, 4 * POLL_SECONDS))

    def salvage(self) -> list[Batch]:
        return []

    def close(self) -> None:
        pass


def finish(
    table: Table, function: TrialFunction, options: Options, add_trials: Callable[[Table], None]
) -> None:
    """Run the unfinished trials, and then those that `add_trials` adds, until it adds none."""
    job = Job(function, table.design, options.time_limit, options.spreads(len(table)))
    with (
        closing(Progress(options.progress and not in_trial())) as progress,
        closing(_runner_for(job, options, len(table))) as runner,
    ):
        try:
            while True:
                backlog = Backlog(table.unfinished(), table.add)
                while backlog.unsettled:
                    runner.step(backlog)
                    progress.show(len(table) - backlog.unsettled, len(table), len(table.failures))
                before = len(table)
                add_trials(table)
                if len(table) == before:
                    break
        except KeyboardInterrupt:
            with suppress(Exception):
                for batch in runner.salvage():
                    table.add(batch)
            raise


def _runner_for(job: Job, options: Options, trials: int) -> Runner:
    if options.executor is not None and not in_trial():
        from cimba._experiment.executors import ExecutorRunner

        return ExecutorRunner(job, options.executor, options.workers)
    count = options.worker_count(trials)
    if count == 1 and job.time_limit is None:
        return _InThisProcess(job)
    from cimba._experiment.workers import Workers

    return Workers(job, count)


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return min(os.cpu_count() or 1, 61 if sys.platform == "win32" else sys.maxsize)
