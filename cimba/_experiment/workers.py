"""Our own worker processes. Each is a ProcessPoolExecutor, so that it can die alone."""

import multiprocessing
import multiprocessing.connection
import os
import signal
import sys
import threading
import time
import warnings
import weakref
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, Self

from cimba._engine._arguments import whole_number
from cimba._experiment import tasks
from cimba._experiment.alarms import Alarms
from cimba._experiment.batch import Batch, Fault, Trials
from cimba._experiment.job import Job
from cimba._experiment.relay import Relay
from cimba._experiment.runner import Future
from cimba._experiment.running import usable_cores
from cimba._experiment.tasks import WorkOrder
from cimba._experiment.worker_process import IDLE, overtime, run_task, serve

# Long enough to hide the cost of sending a batch, and short enough to keep the load even.
BATCH_SECONDS = 0.05
# How long a worker has to answer an alarm before it is killed.
GRACE_SECONDS = 0.3
# Deaths outside any trial, in a row and per worker, after which workers are taken not to start.
FALSE_STARTS = 3

_starting = threading.RLock()


@contextmanager
def _starting_a_worker() -> Iterator[None]:
    """One at a time, so that none inherits the far end of another's pipe."""
    with _starting, warnings.catch_warnings():
        # The other workers' executors have threads, but those hold no lock that a child needs.
        warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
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


def start_method() -> str:
    """Asking for the default context would fix the start method for the user's program."""
    method = multiprocessing.get_start_method(allow_none=True)
    return method or multiprocessing.get_all_start_methods()[0]


class _Worker:
    """It is its executor's `mp_context` too, which is how it comes to know the process."""

    def __init__(self, method: str, folder: str | None):
        self._context: Any = multiprocessing.get_context(method)
        self._folder = folder
        self._executor: ProcessPoolExecutor | None = None
        self._results: Any = None
        self.process: Any = None
        self.running = self._context.RawValue("q", IDLE)  # it can be read after a crash
        self.alarms = Alarms(self._context)
        self.tokens = set(tasks.own_jobs if method == "fork" else ())  # of the jobs that it has
        self.was_killed = False
        self._watched, self._since = IDLE, 0.0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def SimpleQueue(self) -> Any:
        self._results = self._context.SimpleQueue()
        return self._results

    def Process(self, target: Any, args: tuple[Any, ...]) -> Any:
        arguments = self.running, self.alarms, self._folder, self._results, partial(target, *args)
        self.process = self._context.Process(target=serve, args=arguments, name="cimba-worker")
        return self.process

    def submit(self, task: WorkOrder) -> Future:
        self.running.value = self._watched = IDLE
        self.tokens.add(task.token)
        if self._executor is not None:
            environment = None if task.job is None else dict(os.environ)
            return self._executor.submit(run_task, task, 2 * BATCH_SECONDS, environment)
        with _starting_a_worker():
            self._executor = ProcessPoolExecutor(1, self)  # type: ignore[call-overload]
            future = self.submit(task)
            # Or the executor would wait for ever for the rest of a dead worker's last message.
            self._results._writer.close()
        return future

    def is_overdue(self, limit: float) -> bool:
        if self.running.value != self._watched:
            self._watched, self._since = self.running.value, time.monotonic()
        return self._watched != IDLE and time.monotonic() - self._since > limit + GRACE_SECONDS

    def kill(self) -> None:
        if self.process is not None and self.process.pid is not None:
            self.process.kill()

    def end(self) -> int:
        """Return the exit code."""
        self.kill()
        if self._executor is not None:
            self._executor.shutdown()
        code: int = getattr(self.process, "exitcode", None) or 0
        return code


class Workers:
    """Worker processes that are kept between runs, to save the time of starting them.

    Give it to `run()` as `workers`, and end it with `close()` or a `with` block. `count`
    defaults to all usable cores. Results are the same as on new workers. Runs that share it
    take turns.
    """

    def __init__(self, count: int | None = None, *, _relays: bool = True):
        self.count = usable_cores() if count is None else whole_number(count, "count", 1)
        self._method = start_method()
        self._all: list[_Worker] = []
        self._in_use = threading.Lock()
        self._relay = Relay() if _relays else None
        self._end = weakref.finalize(self, _end_all, self._all, self._relay, os.getpid())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """End the processes. A later run that is given these workers raises RuntimeError."""
        self._end()

    def _hire(self, token: str, job: Job) -> "_LocalCrew":
        if not self._end.alive:
            raise RuntimeError("these workers have been closed")
        return _LocalCrew(self, token, job)


def _end_all(workers: list[_Worker], relay: Relay | None, owner: int) -> None:
    if os.getpid() == owner:
        with ExitStack() as stack:  # so that a second Ctrl-C leaves none
            if relay:
                stack.callback(relay.close)
            for worker in workers:
                stack.callback(worker.end)
                worker.kill()


class _LocalCrew:
    """Each worker has one batch at a time, so that none waits behind a long trial."""

    batch_seconds = BATCH_SECONDS

    def __init__(self, workers: Workers, token: str, job: Job):
        self._workers, self._token, self._job = workers, token, job
        self._busy: dict[Future, _Worker] = {}
        self._false_starts = 0
        workers._in_use.acquire()

    def size(self) -> int:
        return self._workers.count

    room = size

    def submit(self, trials: Trials) -> Future:
        pool = self._workers
        worker = next((each for each in pool._all if each not in self._busy.values()), None)
        if worker is None:
            folder = pool._relay.folder if pool._relay else None
            pool._all.append(worker := _Worker(pool._method, folder))
        job = None if self._token in worker.tokens else self._job.pickled
        try:
            self._busy[future := worker.submit(WorkOrder(self._token, trials, job))] = worker
        except BrokenProcessPool:  # it died while it was idle
            self._remove(worker)
            return self.submit(trials)
        return future

    def batches(self, future: Future) -> list[Batch]:
        worker = self._busy.pop(future)
        if worker.was_killed or isinstance(future.exception(), BrokenProcessPool):
            return [self._bury(worker)]
        self._false_starts = 0
        if (batch := future.result()) is None:
            worker.tokens.discard(self._token)
        return [] if batch is None else [batch]

    def _remove(self, worker: _Worker) -> int:
        code = worker.end()
        self._workers._all.remove(worker)
        return code

    def _bury(self, worker: _Worker) -> Batch:
        """Fail the trial that a dead worker was running. The rest of its batch runs again."""
        # Its pipe closes just before it has an exit code. Only the executor may join it, since a
        # fork server tells that code once.
        multiprocessing.connection.wait([worker.process.sentinel], GRACE_SECONDS)
        code = self._remove(worker)
        cause = f"exit code {code}" if code >= 0 else f"signal {-code}: {signal.strsignal(-code)}"
        if worker.was_killed and self._job.time_limit:
            reason = (
                f"TimeLimitExceeded: {overtime(self._job.time_limit)}, and its worker was killed"
            )
            return Batch(failures={worker._watched: Fault(None, f"{reason}\n")})
        if worker.running.value != IDLE:
            self._false_starts = 0
            reason = f"The worker process died during this trial ({cause}).\n"
            return Batch(failures={worker.running.value: Fault(None, reason)})
        self._false_starts += 1
        if self._false_starts >= FALSE_STARTS * self.size():
            raise RuntimeError(
                f"worker processes die before their first trial ({cause}); "
                "see what they printed, or use run(workers=1)"
            )
        return Batch()

    def tend(self) -> None:
        if limit := self._job.time_limit:
            for worker in self._busy.values():
                if worker.is_overdue(limit):
                    worker.was_killed = True
                    worker.kill()
        if self._workers._relay is not None:
            self._workers._relay.forward()

    def interrupt(self) -> float:
        for future, worker in self._busy.items():
            with suppress(OSError):
                if not future.done():
                    worker.alarms.ask_to_stop(worker.process.pid)
        return GRACE_SECONDS

    def dismiss(self) -> None:
        try:
            for worker in self._busy.values():
                worker.kill()
            for worker in self._busy.values():
                self._remove(worker)
            if self._workers._relay is not None:
                self._workers._relay.forward(last=True)
        finally:
            self._workers._in_use.release()
