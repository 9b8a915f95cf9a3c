"""Runs batches on any `concurrent.futures.Executor`.

An executor says nothing of its workers, and has no way to send each of them something once. So a
task names its job, and a worker that lacks the job answers by asking for it.
"""

import itertools
import pickle
import uuid
from collections import Counter
from concurrent import futures
from functools import cached_property

from cimba._experiment import remote
from cimba._experiment.backlog import POLL_SECONDS, Backlog
from cimba._experiment.batch import Batch, Job, Trials
from cimba._experiment.remote import Answer, Task

LEAST_IN_FLIGHT = 32
SMALL_JOB_BYTES = 50_000  # cheaper to send with every batch than to be asked for
ATTEMPTS = 3


class ExecutorRunner:
    def __init__(self, job: Job, executor: futures.Executor, workers: int | None):
        self._job = job
        self._executor = executor
        self._stated_workers = workers
        self._token = uuid.uuid4().hex
        self._serials = itertools.count()
        self._in_flight: dict[futures.Future[Answer], Task] = {}
        self._threads_seen: set[tuple[str, int]] = set()
        self._asking: set[str] = set()
        self._always_send = False
        self._losses: Counter[int] = Counter()  # by the first trial of the batch
        remote.own_jobs[self._token] = job

    @cached_property
    def _pickled_job(self) -> bytes:
        return self._job.pickled()

    def step(self, backlog: Backlog) -> None:
        workers = self._stated_workers or max(2, len(self._threads_seen))
        room = 2 * workers if self._stated_workers else max(LEAST_IN_FLIGHT, 3 * workers)
        while backlog.unsent and len(self._in_flight) < room:
            self._submit(backlog.take(remote.BATCH_SECONDS, workers))
        futures.wait(self._in_flight, POLL_SECONDS, futures.FIRST_COMPLETED)
        # wait() does not report a future that was cancelled before it started.
        for future in [future for future in self._in_flight if future.done()]:
            task = self._in_flight.pop(future)
            try:
                answer = future.result()
            except (futures.BrokenExecutor, futures.CancelledError):
                raise
            except Exception:
                # Trials' own exceptions stay inside their batch, so a worker may have died.
                first = int(task.trials[0, 0])
                self._losses[first] += 1
                if self._losses[first] >= ATTEMPTS:
                    raise
                backlog.put_back(task.trials)
            else:
                self._note_worker(task, answer)
                backlog.settle(task.trials, *answer.batches)

    def _submit(self, trials: Trials) -> None:
        on_their_way = sum(task.job is not None for task in self._in_flight.values())
        job = self._pickled_job if self._always_send or on_their_way < len(self._asking) else None
        threads_are_ours = isinstance(self._executor, futures.ThreadPoolExecutor)
        task = Task(self._token, next(self._serials), trials, threads_are_ours, job)
        self._in_flight[self._executor.submit(remote.run_trials, pickle.dumps(task))] = task

    def _note_worker(self, task: Task, answer: Answer) -> None:
        self._threads_seen.add((answer.process, answer.thread))
        if answer.pickled_batches is None:
            self._asking.add(answer.process)
            self._always_send = len(self._pickled_job) < SMALL_JOB_BYTES
        elif answer.process in self._asking:
            self._asking.remove(answer.process)
        elif task.job is not None and self._asking:
            self._asking.pop()  # it may be gone; if not, it will ask again

    def salvage(self) -> list[Batch]:
        done = [each for each in self._in_flight if each.done() and not each.cancelled()]
        return [batch for each in done if not each.exception() for batch in each.result().batches]

    def close(self) -> None:
        for future in self._in_flight:
            future.cancel()
        remote.forget(self._token)
