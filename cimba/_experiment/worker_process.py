"""The life of a worker process: it runs the batches that come down its pipe."""

import faulthandler
import multiprocessing
import multiprocessing.connection
import os
import pickle
import signal
import sys
import threading
from collections.abc import Mapping
from typing import Any

from cimba._experiment.batch import Captures, Job, pickled, run_batch
from cimba._experiment.relay import redirect_output

IDLE = -1
STOP = getattr(signal, "SIGUSR1", signal.SIGTERM)  # asks for the part of the batch that is done


class TimeLimitExceeded(BaseException):
    """Not an Exception, so that a model's own `except Exception` lets it through."""


def overtime(limit: float) -> str:
    return f"the trial ran for longer than time_limit={limit:g} seconds"


class _WatchedTrials:
    """Tells the parent which trial is running, and lets signals end that trial."""

    def __init__(self, job: Job, running: Any):
        self._function = job.function
        self._limit = job.time_limit if hasattr(signal, "setitimer") else None
        self._running = running
        self._in_trial = self._stopping = False
        self._expired: TimeLimitExceeded | None = None
        signal.signal(STOP, self._stop)
        if self._limit:
            signal.signal(signal.SIGALRM, self._expire)

    def _stop(self, *signal_and_frame: object) -> None:
        self._stopping = True
        if self._in_trial:
            raise KeyboardInterrupt

    def _expire(self, *signal_and_frame: object) -> None:
        if self._in_trial and self._limit:
            self._expired = TimeLimitExceeded(overtime(self._limit))
            raise self._expired

    def __call__(
        self, params: Mapping[str, Any], seed: int, index: int
    ) -> tuple[dict[str, Any], Captures]:
        if self._stopping:
            raise KeyboardInterrupt
        self._running.value = index
        self._expired = None
        try:
            self._in_trial = True
            if self._limit:
                signal.setitimer(signal.ITIMER_REAL, self._limit)
            outcome = self._function(params, seed, index)
        finally:
            self._in_trial = False
            if self._limit:
                signal.setitimer(signal.ITIMER_REAL, 0)
        # A bare `except` may have swallowed our exception, and with it a part of the trial.
        if self._stopping:
            raise KeyboardInterrupt
        if self._expired is not None:
            raise self._expired
        return outcome


def serve(job: Job | None, pipe: Any, running: Any, folder: str, seconds: float) -> None:
    """A forked worker inherits its job. Any other is sent it, ahead of its first batch."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C does
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.set_wakeup_fd(-1)  # or a notebook's event loop would be told of our signals
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    redirect_output(folder)
    faulthandler.enable(all_threads=False)
    loaded: Job = job or pickle.loads(pipe.recv_bytes())
    function = _WatchedTrials(loaded, running)
    while (trials := pipe.recv()) is not None:
        batch = run_batch(loaded, trials, seconds, function)
        sys.stdout.flush()
        sys.stderr.flush()
        pipe.send_bytes(pickled(batch))


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    if parent is not None:
        multiprocessing.connection.wait([parent.sentinel])
        os._exit(1)
