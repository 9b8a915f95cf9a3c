"""What is sent to a worker, and the jobs that each process knows."""

from collections import OrderedDict
from typing import NamedTuple

from cimba._experiment.batch import Trials, forget_latest_job
from cimba._experiment.generators import turn
from cimba._experiment.job import Job

JOBS_KEPT = 4

own_jobs: dict[str, Job] = {}  # of the runs that this process started, or inherited by a fork
_received_jobs: OrderedDict[str, Job] = OrderedDict()


class WorkOrder(NamedTuple):
    token: str  # names the job
    trials: Trials
    job: bytes | None


def job_for(task: WorkOrder) -> Job | None:
    """None if this process has yet to be sent it."""
    if task.token in own_jobs:
        return own_jobs[task.token]
    with turn():
        if task.token not in _received_jobs and task.job is not None:
            _received_jobs[task.token] = Job.unpickled(task.job)
            forget_latest_job()
            if len(_received_jobs) > JOBS_KEPT:
                _received_jobs.popitem(last=False)
        return _received_jobs.get(task.token)
