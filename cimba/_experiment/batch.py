"""Runs a batch of trials in this process, each on its own random numbers."""

import os
import pickle
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from cimba._experiment.design import Design, as_column
from cimba._experiment.generators import borrowed_generators, seed_by_name, seed_generators
from cimba._experiment.reach import Reach

# Raw data goes by its name, and its item's index if the name has several. A plain string is the
# key of an attachment, which may be any small object that pickles.
CaptureKey = tuple[str, int | None] | str
Captures = dict[CaptureKey, Any]
# A row per trial: its number, its design point and its replication number.
Trials = NDArray[np.int64]


class TrialFunction(Protocol):
    time: float | None  # the simulated time at which the latest call ended, if known
    # It may also have `attachments`: what the latest call leaves, even if it failed.

    def __call__(
        self, params: Mapping[str, Any], seed: int, index: int
    ) -> tuple[dict[str, Any], Captures]:
        """Return the trial's results by name, and whatever it captured."""

    def reach(self, params: list[Any]) -> Reach:
        """What trials may use, given the objects among their parameters."""


@dataclass(frozen=True)
class Job:
    """All that a worker needs in order to run any of an experiment's trials."""

    function: TrialFunction
    design: Design
    time_limit: float | None = None
    is_spread: bool = False  # over several processes, which all start from the caller's globals

    def __reduce__(self) -> Any:
        # Without `global_generators`: each process must find its own, and not be sent copies.
        return Job, (self.function, self.design, self.time_limit, self.is_spread)

    @cached_property
    def global_generators(self) -> dict[str, Any]:
        """This process's copies of those whose draws the other processes would repeat."""
        return self.function.reach(self.design.objects()).generators if self.is_spread else {}

    def pickled(self) -> bytes:
        from cimba._experiment.pickling import dumps

        try:
            return dumps(self)
        except Exception as error:
            raise TypeError(
                f"the model and its parameters cannot be sent to worker processes ({error}); "
                "make that object inside the trial, or use run(workers=1)"
            ) from error


@dataclass(frozen=True)
class TrialFailure:
    """What is needed to understand a failed trial, and to repeat it."""

    trial: int
    params: dict[str, Any]
    seed: int
    time: float | None
    traceback: str

    def __str__(self) -> str:
        when = "" if self.time is None else f" at time {self.time:g}"
        inputs = "".join(f"{name}={value!r}, " for name, value in self.params.items())
        return f"Trial {self.trial} failed{when} ({inputs}seed={self.seed}):\n{self.traceback}"


@dataclass
class Batch:
    """What became of some of the trials that were sent. The others have to be sent again."""

    seconds: float = 0.0
    interrupted: bool = False
    succeeded: list[int] = field(default_factory=list)
    # By name: the trials that gave that result, and their values.
    columns: dict[str, tuple[list[int], NDArray[Any]]] = field(default_factory=dict)
    captures: dict[int, Captures] = field(default_factory=dict)
    failures: dict[int, tuple[float | None, str]] = field(default_factory=dict)


def pickled(results: Batch | list[Batch]) -> bytes:
    try:
        return pickle.dumps(results)
    except (pickle.PicklingError, AttributeError):  # it holds a class that came here by value
        from cimba._experiment.pickling import dumps

        return dumps(results)


def run_batch(
    job: Job, trials: Trials, seconds: float, function: Callable[..., Any] | None = None
) -> Batch:
    """Run at least one of `trials`, and go on until they are done or `seconds` have passed.

    `function` stands in for the job's. Ctrl-C ends the batch, with what it has so far.
    """
    batch = Batch()
    rows: dict[int, dict[str, Any]] = {}
    function, design = function or job.function, job.design
    latest, params = None, {}
    generators = job.global_generators
    with borrowed_generators(generators.values()):
        started = time.perf_counter()
        try:
            for trial, point, replication in trials.tolist():
                if point != latest:
                    latest, params = point, design.params(point)
                seed = design.trial_seed(point, replication)
                seed_generators(seed)
                if generators:
                    seed_by_name(generators, seed)
                try:
                    row, captures = function(params, seed, trial)
                except KeyboardInterrupt:
                    raise
                except BaseException as error:
                    batch.failures[trial] = job.function.time, _user_traceback(error)
                    if attachments := getattr(job.function, "attachments", None):
                        batch.captures[trial] = attachments
                else:
                    if captures:
                        batch.captures[trial] = captures
                    rows[trial] = row
                if time.perf_counter() - started > seconds:
                    break
        except KeyboardInterrupt:
            batch.interrupted = True
        batch.seconds = time.perf_counter() - started
    batch.succeeded = list(rows)
    by_name: dict[str, dict[int, Any]] = defaultdict(dict)
    for trial, row in rows.items():
        for name, value in row.items():
            by_name[name][trial] = value
    for name, values in by_name.items():
        batch.columns[name] = list(values), as_column(list(values.values()))
    return batch


def _user_traceback(error: BaseException) -> str:
    """The traceback without our own frames, so that it ends at the user's line."""
    ours = (f"{Path(__file__).parents[1]}{os.sep}", "<stringsource>")
    report = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = report
    while link is not None:
        link.stack[:] = [
            frame
            for frame in link.stack
            if not frame.filename.startswith(ours)
            and not (frame.filename.startswith("cimba/") and frame.filename.endswith(("x", "d")))
        ]
        link = link.__cause__ or link.__context__
    return "".join(report.format())
