"""What an executor's worker does with a task.

Other threads of its process may draw from the global random generators, as Dask's do, and so
change a trial's numbers. Where there are such threads, trials run in a child process.
"""

import os
import pickle
import threading
import time
import uuid
from collections import deque
from contextlib import closing, suppress
from multiprocessing.util import Finalize
from typing import NamedTuple

from cimba._experiment.backlog import Backlog
from cimba._experiment.batch import Batch, run_batch
from cimba._experiment.job import Job
from cimba._experiment.runner import Runner
from cimba._experiment.tasks import WorkOrder, job_for
from cimba._experiment.workers import Workers

BATCH_SECONDS = 0.25

_MACHINE = uuid.uuid4().hex  # with the process id, this tells workers apart
_idle_children: "deque[_Child]" = deque()
_ended: deque[str] = deque(maxlen=100)


class TaskReply(NamedTuple):
    process: str
    thread: int
    batches: bytes | None  # None asks for the job
    keeps_child: bool


class _Child(NamedTuple):
    token: str  # of its job
    runner: Runner
    end: Finalize


def _this_process() -> str:
    return f"{_MACHINE}-{os.getpid()}"


def run_task(message: bytes) -> TaskReply:
    task, threads_are_ours, _ = pickle.loads(message)
    if (job := job_for(task)) is None:
        return TaskReply(_this_process(), threading.get_ident(), None, False)
    is_alone = threads_are_ours or threading.active_count() == 1
    if in_child := job.time_limit is not None or not is_alone:
        batches = _run_in_child(job, task)
    else:
        batches = [run_batch(job, task.trials, 2 * BATCH_SECONDS)]
    return TaskReply(_this_process(), threading.get_ident(), pickle.dumps(batches), in_child)


def _run_in_child(job: Job, task: WorkOrder) -> list[Batch]:
    child = _idle_child(task.token) or _new_child(job, task.token)
    batches: list[Batch] = []
    backlog = Backlog(task.trials, batches.append)
    try:
        while backlog.unsettled and sum(each.seconds for each in batches) < 2 * BATCH_SECONDS:
            child.runner.step(backlog)
    except BaseException:
        child.end()
        if not batches or batches[-1].refusal is None:
            raise
    else:
        _idle_children.append(child)
        if task.token in _ended:
            end_job(task.token, 0)
    return batches


def _new_child(job: Job, token: str) -> _Child:
    workers = Workers(1, _relays=False)
    runner = Runner(job, workers._hire)

    def end() -> None:
        with closing(workers):
            runner.close()

    # Also if the process ends first: it would wait for its children.
    return _Child(token, runner, Finalize(None, end, exitpriority=20))


def _idle_child(token: str) -> _Child | None:
    for child in list(_idle_children):
        with suppress(ValueError):  # another thread took it
            if child.token == token:
                _idle_children.remove(child)
                return child
    return None


def end_job(token: str, serial: int) -> str:
    """End this process's children for a run that is over, and say which process it is."""
    _ended.append(token)
    while child := _idle_child(token):
        child.end()
    time.sleep(0.005 * bool(serial))  # so that another worker takes the next of these tasks
    return _this_process()
