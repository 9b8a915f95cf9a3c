"""Keeps executors supplied with batches, whether they are our own workers or a cluster."""

import uuid
from collections.abc import Callable
from concurrent import futures
from typing import Any, Protocol

from cimba._experiment import tasks
from cimba._experiment.backlog import POLL_SECONDS, Backlog
from cimba._experiment.batch import Batch, Trials
from cimba._experiment.job import Job

Future = futures.Future[Any]


class Crew(Protocol):
    """The executors that run one job's tasks."""

    batch_seconds: float

    def size(self) -> int:
        """About how many trials it runs at a time."""

    def room(self) -> int:
        """How many tasks may be in flight."""

    def submit(self, trials: Trials) -> Future: ...

    def batches(self, future: Future) -> list[Batch]:
        """What came of a task that is done. Trials that they leave out are sent again."""

    def tend(self) -> None:
        """Called after each wait."""

    def interrupt(self) -> float:
        """Ask for what has been done so far. Returns how many seconds to wait for it."""

    def dismiss(self) -> None:
        """Stop all work on the job."""


class Runner:
    """`hire(token, job)` gives its crew."""

    def __init__(self, job: Job, hire: Callable[[str, Job], Crew]):
        self._token = uuid.uuid4().hex
        self._in_flight: dict[Future, Trials] = {}
        self._crew = hire(self._token, job)
        tasks.own_jobs[self._token], job.is_shared = job, True

    def step(self, backlog: Backlog) -> None:
        """Start what there is room for, wait a moment, and settle what has come back."""
        crew = self._crew
        while backlog.unsent and len(self._in_flight) < crew.room():
            trials = backlog.take(crew.batch_seconds, crew.size())
            self._in_flight[crew.submit(trials)] = trials
        futures.wait(self._in_flight, POLL_SECONDS, futures.FIRST_COMPLETED)
        crew.tend()
        # wait() does not report a future that was cancelled before it started.
        for future in [future for future in self._in_flight if future.done()]:
            backlog.settle(self._in_flight.pop(future), *crew.batches(future))

    def salvage(self) -> list[Batch]:
        """After Ctrl-C: what can be had at once of the batches that are under way."""
        futures.wait(self._in_flight, self._crew.interrupt())
        done = [each for each in self._in_flight if each.done() and not each.cancelled()]
        return [b for each in done if not each.exception() for b in self._crew.batches(each)]

    def close(self) -> None:
        try:
            self._crew.dismiss()
        finally:
            del tasks.own_jobs[self._token]
