"""Runs batches in worker processes, and replaces any that dies or overruns.

A ProcessPoolExecutor would not do: it cannot kill one worker, and gives up all when one dies.
"""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from multiprocessing.connection import wait
from typing import Any

from cimba._experiment.backlog import POLL_SECONDS, Backlog
from cimba._experiment.batch import Batch, Job, Trials
from cimba._experiment.relay import Relay
from cimba._experiment.worker_process import IDLE, STOP, overtime, serve

# Long enough to hide the cost of sending a batch, and short enough to keep the load even.
BATCH_SECONDS = 0.05
# How long a worker has to answer a signal, or to leave, before it is killed.
GRACE_SECONDS = 0.3
# Deaths outside any trial, in a row and per worker, after which workers are taken not to start.
FALSE_STARTS = 3

_starting = threading.RLock()


@contextmanager
def _starting_a_worker() -> Iterator[None]:
    """One at a time, so that none inherits the far end of another's pipe."""
    with _starting:
        # Without these two, a spawned worker does not run the user's script again.
        main = vars(sys.modules["__main__"])
        saved: dict[str, Any] = {
            name: main[name] for name in ("__file__", "__spec__") if name in main
        }
        main.update(dict.fromkeys(saved))
        # A daemon may have no children, lest they outlive it. Ours leave when their parent does.
        caller = multiprocessing.current_process()
        was_daemon, caller.daemon = caller.daemon, False
        try:
            yield
        finally:
            main.update(saved)
            caller.daemon = was_daemon


class _Worker:
    def __init__(self, context: Any):
        self.running = context.RawValue("q", IDLE)  # the trial; it can be read after a crash
        self.pipe, self.far_end = context.Pipe()
        self.process: Any = None
        self.sent: Trials | None = None
        self._watched, self._since = IDLE, 0.0

    def send(self, trials: Trials) -> None:
        self.running.value = self._watched = IDLE
        self.sent = trials
        with suppress(OSError):  # if it is dead, the next look at it will tell
            self.pipe.send(trials)

    def receive(self) -> Batch | None:
        """None if the worker is dead."""
        with suppress(EOFError, OSError):
            if self.pipe.poll():
                batch: Batch = self.pipe.recv()
                return batch
        return None

    def overdue_trial(self, limit: float) -> int | None:
        if self.running.value != self._watched:
            self._watched, self._since = self.running.value, time.monotonic()
        overdue = time.monotonic() - self._since > limit + GRACE_SECONDS
        return self._watched if overdue and self._watched != IDLE else None

    def end(self, patience: float) -> int | None:
        """Return the exit code."""
        self.pipe.close()
        self.far_end.close()
        if self.process is None or self.process.pid is None:
            return None
        try:
            self.process.join(patience)
        finally:
            self.process.kill()
            self.process.join()
        code: int = self.process.exitcode
        return code


class Workers:
    """Each worker has one batch at a time, so that none waits behind a long trial."""

    def __init__(self, job: Job, count: int):
        # Asking for the default context would fix the start method for the user's program.
        method = multiprocessing.get_start_method(allow_none=True)
        self._method = method or multiprocessing.get_all_start_methods()[0]
        self._job = job
        self._count = count
        self._workers: list[_Worker] = []
        self._false_starts = 0
        self._relay = Relay()

    @cached_property
    def _pickled_job(self) -> bytes:
        return self._job.pickled()

    def step(self, backlog: Backlog) -> None:
        idle = [worker for worker in self._workers if worker.sent is None]
        wanted = min(self._count, backlog.unsettled) - len(self._workers)
        for worker in idle + self._start(wanted if backlog.unsent else 0):
            if backlog.unsent:
                worker.send(backlog.take(BATCH_SECONDS, self._count))
        busy = [(worker, worker.sent) for worker in self._workers if worker.sent is not None]
        ready = wait([worker.pipe for worker, _ in busy], POLL_SECONDS)
        limit = self._job.time_limit
        for worker, sent in busy:
            if worker.pipe in ready or not worker.process.is_alive():
                worker.sent = None  # first: after Ctrl-C, half a message cannot be salvaged
                if batch := worker.receive():
                    self._false_starts = 0
                backlog.settle(sent, batch or self._bury(worker))
            elif limit and (trial := worker.overdue_trial(limit)) is not None:
                self._remove(worker, 0)
                reason = f"TimeLimitExceeded: {overtime(limit)}, and its worker was killed\n"
                backlog.settle(sent, Batch(failures={trial: (None, reason)}))
        self._relay.forward()

    def _start(self, count: int) -> list[_Worker]:
        if count <= 0:
            return []
        context: Any = multiprocessing.get_context(self._method)
        inherited, pickled = (
            (self._job, b"") if self._method == "fork" else (None, self._pickled_job)
        )
        for _ in range(count):
            with _starting_a_worker():
                self._workers.append(worker := _Worker(context))
                channels = worker.far_end, worker.running, self._relay.folder
                arguments = inherited, *channels, 2 * BATCH_SECONDS
                worker.process = context.Process(target=serve, args=arguments, name="cimba-worker")
                worker.process.start()
                worker.far_end.close()
        for worker in self._workers[-count:] if pickled else ():
            with suppress(OSError):
                worker.pipe.send_bytes(pickled)
        return self._workers[-count:]

    def _remove(self, worker: _Worker, patience: float) -> int | None:
        code = worker.end(patience)
        self._workers.remove(worker)
        return code

    def _bury(self, worker: _Worker) -> Batch:
        """Fail the trial that a dead worker was running. The rest of its batch runs again."""
        code = self._remove(worker, GRACE_SECONDS) or 0
        cause = f"exit code {code}" if code >= 0 else f"signal {-code}: {signal.strsignal(-code)}"
        if worker.running.value != IDLE:
            self._false_starts = 0
            reason = f"The worker process died during this trial ({cause}).\n"
            return Batch(failures={worker.running.value: (None, reason)})
        self._false_starts += 1
        if self._false_starts >= FALSE_STARTS * self._count:
            raise RuntimeError(
                f"worker processes die before their first trial ({cause}); "
                "see what they printed, or use run(workers=1)"
            )
        return Batch()

    def salvage(self) -> list[Batch]:
        busy = [worker for worker in self._workers if worker.sent is not None]
        for worker in busy:
            if worker.process.is_alive():
                os.kill(worker.process.pid, STOP)
        deadline = time.monotonic() + GRACE_SECONDS
        batches = []
        for worker in busy:
            if wait([worker.pipe], max(0, deadline - time.monotonic())):
                batches.append(worker.receive() or Batch())
                worker.sent = None
        return batches

    def close(self) -> None:
        try:
            for worker in self._workers:
                with suppress(OSError):
                    if worker.sent is None:
                        worker.pipe.send(None)
                    else:
                        worker.process.kill()
            deadline = time.monotonic() + GRACE_SECONDS
            for worker in self._workers[:]:
                self._remove(worker, max(0, deadline - time.monotonic()))
        finally:
            for worker in self._workers:  # a second Ctrl-C leaves some
                worker.end(0)
            self._relay.close()
