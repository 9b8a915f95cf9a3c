"""What an executor's worker does with a task.

Other threads of its process may draw from the global random generators, as Dask's do, and so
change a trial's numbers. Where there are such threads, trials run in a child process.
"""

import os
import pickle
import threading
import uuid
from collections import OrderedDict
from typing import NamedTuple

from cimba._experiment.backlog import Backlog
from cimba._experiment.batch import Batch, Job, Trials, pickled, run_batch
from cimba._experiment.workers import Workers

BATCH_SECONDS = 0.25
JOBS_KEPT = 4
LINGER_SECONDS = 3.0  # how long a child process waits for its job's next task

own_jobs: dict[str, Job] = {}  # of runs that this process started
_received_jobs: OrderedDict[str, Job] = OrderedDict()
_receiving = threading.Lock()
_idle_children: dict[threading.Timer, tuple[str, Workers]] = {}
_MACHINE = uuid.uuid4().hex  # with the process id, this tells workers apart


class Task(NamedTuple):
    token: str  # names the job
    serial: int  # or Dask would answer a repeated task from its cache
    trials: Trials
    threads_are_ours: bool
    job: bytes | None


class Answer(NamedTuple):
    process: str
    thread: int
    pickled_batches: bytes | None  # None asks for the job

    @property
    def batches(self) -> list[Batch]:
        return [] if self.pickled_batches is None else pickle.loads(self.pickled_batches)


def run_trials(message: bytes) -> Answer:
    task: Task = pickle.loads(message)
    job = own_jobs.get(task.token) or _received_job(task)
    if job is None:
        batches = None
    elif job.time_limit is None and (task.threads_are_ours or threading.active_count() == 1):
        batches = pickled([run_batch(job, task.trials, 2 * BATCH_SECONDS)])
    else:
        batches = pickled(_run_in_child(job, task))
    return Answer(f"{_MACHINE}-{os.getpid()}", threading.get_ident(), batches)


def _received_job(task: Task) -> Job | None:
    with _receiving:
        if task.token not in _received_jobs and task.job is not None:
            _received_jobs[task.token] = pickle.loads(task.job)
            if len(_received_jobs) > JOBS_KEPT:
                _received_jobs.popitem(last=False)
        return _received_jobs.get(task.token)


def _run_in_child(job: Job, task: Task) -> list[Batch]:
    child = _idle_child(task.token) or Workers(job, 1)
    batches: list[Batch] = []
    backlog = Backlog(task.trials, batches.append)
    try:
        while backlog.unsettled and sum(each.seconds for each in batches) < 2 * BATCH_SECONDS:
            child.step(backlog)
    except BaseException:
        child.close()
        raise
    timer = threading.Timer(LINGER_SECONDS, lambda: _expire(timer))
    timer.daemon = True
    _idle_children[timer] = task.token, child
    timer.start()
    return batches


def _idle_child(token: str) -> Workers | None:
    for timer, (owner, child) in _idle_children.copy().items():
        # Of several threads, only one succeeds in the pop.
        if owner == token and _idle_children.pop(timer, None) is not None:
            timer.cancel()
            return child
    return None


def _expire(timer: threading.Timer) -> None:
    if idle := _idle_children.pop(timer, None):
        idle[1].close()


def forget(token: str) -> None:
    """The run that this process started is over."""
    del own_jobs[token]
    while child := _idle_child(token):
        child.close()
