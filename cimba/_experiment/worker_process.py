"""The life of one of our own worker processes."""

import faulthandler
import gc
import multiprocessing
import multiprocessing.connection
import os
import shutil
import signal
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from cimba._experiment.alarms import Alarms
from cimba._experiment.batch import Batch, run_batch
from cimba._experiment.job import FailedTrial, Job, Outcome
from cimba._experiment.relay import redirect_output
from cimba._experiment.tasks import WorkOrder, job_for

IDLE = -1

_running: Any = None  # a number that the parent shares: the trial that is running, or IDLE
_alarms: Alarms


class TimeLimitExceeded(BaseException):
    """Not an Exception, so that a model's own `except Exception` lets it through."""


def overtime(limit: float) -> str:
    return f"the trial ran for longer than time_limit={limit:g} seconds"


class _WatchedTrials:
    """Tells the parent which trial is running, and lets an alarm end that trial."""

    def __init__(self, job: Job):
        self._function = job.function
        self._limit = job.time_limit
        self._in_trial = self._stopping = False
        self._expired: TimeLimitExceeded | None = None
        _alarms.handle(self._stop, self._expire if self._limit else None)

    def _stop(self, *signal_and_frame: object) -> None:
        """The parent asks for the part of the batch that is done."""
        self._stopping = True
        if self._in_trial:
            raise KeyboardInterrupt

    def _expire(self, *signal_and_frame: object) -> None:
        if self._in_trial and self._limit:
            self._expired = TimeLimitExceeded(overtime(self._limit))
            raise self._expired

    def __call__(self, params: Mapping[str, Any], seed: int, index: int) -> Outcome:
        if self._stopping:
            raise KeyboardInterrupt
        _running.value = index
        self._expired = None
        try:
            self._in_trial = True
            if self._limit:
                _alarms.set_timer(self._limit)
            outcome = self._function(params, seed, index)
        finally:
            self._in_trial = False
            if self._limit:
                _alarms.set_timer(0)
        # A bare `except` may have swallowed our exception, and with it a part of the trial.
        if self._stopping:
            raise KeyboardInterrupt
        if self._expired is not None:
            raise FailedTrial(outcome.time, outcome.captures) from self._expired
        return outcome


def serve(
    running: Any, alarms: Alarms, folder: str | None, results: Any, loop: Callable[[], None]
) -> None:
    """`loop` is the executor's, and `results` its queue. What we print goes to `folder`."""
    global _running, _alarms
    _running, _alarms = running, alarms
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C does
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.set_wakeup_fd(-1)  # or a notebook's event loop would be told of our signals
    if hasattr(os, "register_at_fork"):  # or a trial's own child would hide our death
        os.register_at_fork(after_in_child=results.close)
    descriptors = []
    if folder is not None:
        redirect_output(folder)
        faulthandler.enable(all_threads=False)
        descriptors = [sys.stdout.fileno(), sys.stderr.fileno()]
    threading.Thread(target=_exit_with_parent, args=(folder, descriptors), daemon=True).start()
    gc.freeze()  # so that a sweep neither visits the parent's objects nor copies their pages
    loop()


def run_task(task: WorkOrder, seconds: float, environment: dict[str, str] | None) -> Batch | None:
    """None asks for the job. The caller's `environment` comes with that."""
    if environment is not None and environment != os.environ:
        os.environ.clear()
        os.environ.update(environment)
    if (job := job_for(task)) is None:
        return None
    batch = run_batch(job, task.trials, seconds, _WatchedTrials(job))
    _running.value = IDLE
    sys.stdout.flush()
    sys.stderr.flush()
    return batch


def _exit_with_parent(folder: str | None, descriptors: list[int]) -> None:
    parent = multiprocessing.parent_process()
    if parent is not None:
        multiprocessing.connection.wait([parent.sentinel])
        for descriptor in descriptors:  # Windows deletes no file that is open
            with suppress(OSError):
                os.close(descriptor)
        if folder is not None:
            shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)
