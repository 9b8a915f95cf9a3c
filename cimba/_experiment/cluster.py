"""Any `concurrent.futures.Executor` as a crew.

An executor says nothing of its workers, and has no way to send each of them something once. So a
task names its job, and a worker that lacks the job answers by asking for it.
"""

import itertools
import pickle
import time
from collections import Counter
from concurrent import futures
from contextlib import suppress

from cimba._experiment import remote
from cimba._experiment.batch import Batch, Trials
from cimba._experiment.job import Job
from cimba._experiment.remote import TaskReply
from cimba._experiment.runner import Future
from cimba._experiment.tasks import WorkOrder

LEAST_IN_FLIGHT = 32
SMALL_JOB_BYTES = 50_000  # cheaper to send with every batch than to be asked for
ATTEMPTS = 3
PARTING_SECONDS = 2.0  # how long we try to reach the workers that keep a child process


class Cluster:
    batch_seconds = remote.BATCH_SECONDS

    def __init__(self, executor: futures.Executor, workers: int | None, token: str, job: Job):
        self._executor, self._stated_workers = executor, workers
        self._token, self._job = token, job
        self._threads_are_ours = isinstance(executor, futures.ThreadPoolExecutor)
        self._serials = itertools.count()  # or Dask would answer a repeated task from its cache
        self._tasks: dict[Future, WorkOrder] = {}
        self._threads_seen: set[tuple[str, int]] = set()
        self._asking: set[str] = set()
        self._parents: set[str] = set()  # the processes that keep children for this job
        self._always_send = False
        self._losses: Counter[int] = Counter()  # by the first trial of the batch

    def size(self) -> int:
        return self._stated_workers or max(2, len(self._threads_seen))

    def room(self) -> int:
        return 2 * self.size() if self._stated_workers else max(LEAST_IN_FLIGHT, 3 * self.size())

    def submit(self, trials: Trials) -> Future:
        on_their_way = sum(task.job is not None for task in self._tasks.values())
        is_wanted = self._always_send or on_their_way < len(self._asking)
        task = WorkOrder(self._token, trials, self._job.pickled if is_wanted else None)
        message = pickle.dumps((task, self._threads_are_ours, next(self._serials)))
        self._tasks[future := self._executor.submit(remote.run_task, message)] = task
        return future

    def batches(self, future: Future) -> list[Batch]:
        task = self._tasks.pop(future)
        try:
            answer: TaskReply = future.result()
        except (futures.BrokenExecutor, futures.CancelledError):
            raise
        except Exception:
            # Trials' own exceptions stay inside their batch, so a worker may have died.
            first = int(task.trials[0, 0])
            self._losses[first] += 1
            if self._losses[first] >= ATTEMPTS:
                raise
            return []
        self._note_worker(task, answer)
        return [] if answer.batches is None else list(pickle.loads(answer.batches))

    def _note_worker(self, task: WorkOrder, answer: TaskReply) -> None:
        self._threads_seen.add((answer.process, answer.thread))
        self._parents.update([answer.process] * answer.keeps_child)
        if answer.batches is None:
            self._asking.add(answer.process)
            self._always_send = len(self._job.pickled) < SMALL_JOB_BYTES
        elif answer.process in self._asking:
            self._asking.remove(answer.process)
        elif task.job is not None and self._asking:
            self._asking.pop()  # it may be gone; if not, it will ask again

    def tend(self) -> None:
        pass

    def interrupt(self) -> float:
        return 0.0

    def dismiss(self) -> None:
        for future in self._tasks:
            future.cancel()
        self._parents.discard(remote.end_job(self._token, 0))
        deadline = time.monotonic() + PARTING_SECONDS
        with suppress(Exception):  # the executor may be broken
            while self._parents and time.monotonic() < deadline:
                # No task can be addressed, so we send enough for each worker to take one.
                serials = itertools.islice(self._serials, 2 * len(self._threads_seen))
                sent = [self._executor.submit(remote.end_job, self._token, n) for n in serials]
                done, _ = futures.wait(sent, deadline - time.monotonic())
                self._parents.difference_update(future.result() for future in done)
