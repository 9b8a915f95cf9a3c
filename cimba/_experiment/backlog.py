"""The trials that are still to run, cut into batches that keep all workers busy to the end."""

from collections import deque
from collections.abc import Callable

import numpy as np

from cimba._experiment.batch import Batch, Trials

POLL_SECONDS = 0.05  # the longest that a runner's step waits
LARGEST_BATCH = 20_000


class Backlog:
    def __init__(self, trials: Trials, receive: Callable[[Batch], None]):
        self.unsent = deque([trials] if len(trials) else [])
        self.unsettled = len(trials)
        self._receive = receive
        self._trials_per_second = 0.0  # on one worker, in the latest batch
        self._least_seconds = 0.0

    def take(self, seconds: float, workers: int) -> Trials:
        """About `seconds` of work; less towards the end, so that the workers finish together."""
        fair_share = self.unsettled // (4 * workers)
        seconds = max(seconds, self._least_seconds)
        size = max(1, min(int(seconds * self._trials_per_second), fair_share, LARGEST_BATCH))
        worthwhile = int(self._least_seconds * self._trials_per_second)
        size = max(size, min(worthwhile, -(-self.unsettled // workers), LARGEST_BATCH))
        trials = self.unsent.popleft()
        self.put_back(trials[size:])
        return trials[:size]

    def put_back(self, trials: Trials) -> None:
        if len(trials):
            self.unsent.appendleft(trials)

    def settle(self, sent: Trials, *batches: Batch) -> None:
        """Pass on the results, and put back whichever of the trials sent they do not cover."""
        settled: list[int] = []
        for batch in batches:
            self._receive(batch)
            settled += [*batch.succeeded, *batch.failures]
        self.unsettled -= len(settled)
        if len(settled) < len(sent):
            self.put_back(sent[~np.isin(sent[:, 0], settled)])
        if seconds := sum(batch.seconds for batch in batches):
            self._trials_per_second = len(settled) / seconds
        for batch in batches:
            self._least_seconds = batch.least_seconds
            if batch.refusal is not None:
                raise batch.refusal
        if any(batch.interrupted for batch in batches):
            raise KeyboardInterrupt
