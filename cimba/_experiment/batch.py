"""Runs a batch of trials in this process, each from the same outside state and its own seed."""

import os
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cimba._engine import _logging
from cimba._engine._errors import ModelError
from cimba._engine._evidence import ATTACHMENT, ledger
from cimba._engine._figures import FIGURES
from cimba._experiment.design import as_column
from cimba._experiment.generators import next_draws
from cimba._experiment.job import Captures, FailedTrial, Job, Outcome, Refusal
from cimba._experiment.sweeping import sweep_if_due

# A row per trial: its number, its design point and its replication number.
Trials = NDArray[np.int32]
Keys = tuple[Any, ...]  # of a collection's items

LOOKS_IN_A_BATCH = 20  # a batch lasts as long as so many looks at the heavy data, or longer

FIGURES_NAME = " entities"  # of the result that has every entity's statistics

_latest = 0, 0  # this process, and the job that it ran last


@dataclass(frozen=True)
class TrialFailure:
    """What is needed to understand a failed trial, as `exp.errors` lists it. Print it.

    `trial` is its number, which `exp.rerun()` takes, and `params` and `seed` are its inputs. `time`
    is the simulated time of the failure, or None if that is unknown. `traceback` is the error as
    text.
    """

    trial: int
    params: dict[str, Any]
    seed: int
    time: float | None
    traceback: str

    def __str__(self) -> str:
        when = "" if self.time is None else f" at time {self.time:g}"
        inputs = "".join(f"{name}={value!r}, " for name, value in self.params.items())
        return f"Trial {self.trial} failed{when} ({inputs}seed={self.seed}):\n{self.traceback}"


class Figures(tuple[tuple[str, ...], bytes]):
    """A result that has a row of doubles for each key, and is no column of the trials."""


class Chunk(NamedTuple):
    """One result of some trials. If it has `keys`, each row of `values` has an item for each."""

    name: str
    keys: Keys | None
    trials: NDArray[np.int64]
    values: NDArray[Any]


class Fault(NamedTuple):
    """What a worker knows of a trial's failure."""

    time: float | None
    traceback: str


@dataclass
class Batch:
    """What became of some of the trials that were sent. The others have to be sent again."""

    seconds: float = 0.0
    least_seconds: float = 0.0  # that a batch should last, to make up for its overhead
    interrupted: bool = False
    refusal: ModelError | None = None
    succeeded: list[int] = field(default_factory=list)
    chunks: list[Chunk] = field(default_factory=list)
    captures: dict[int, Captures] = field(default_factory=dict)
    failures: dict[int, Fault] = field(default_factory=dict)
    changed: list[str] = field(default_factory=list)  # the outside variables that trials changed
    drew: bool = False  # its first trial was seen to use a global generator


def forget_latest_job() -> None:
    global _latest
    _latest = 0, 0


@contextmanager
def _running(job: Job) -> Iterator[None]:
    global _latest
    with job.outside.lent():
        # Another job may have made its settings, or been in a trial when this process was forked.
        if job.is_shared and _latest != (os.getpid(), id(job)):
            job.outside.restore_unremarked()
        _latest = os.getpid(), id(job)
        flags, _logging.settings.flags = _logging.settings.flags, job.log_flags
        try:
            yield
        finally:
            _logging.settings.flags = flags


def _attempt(
    job: Job, function: Callable[..., Outcome], params: Mapping[str, Any], seed: int, trial: int
) -> Outcome:
    sweep_if_due()
    outside, outer = job.outside, ledger.open()
    try:
        outside.seed(seed)
        outcome = function(params, seed, trial)
        while outside.survey.caches and outside.adopt_generators():
            outside.restore_unremarked()
            outside.seed(seed)
            outcome = function(params, seed, trial)
    finally:
        used = ledger.close(outer)
    if not used:
        return outcome
    return outcome._replace(captures={**outcome.captures, ATTACHMENT: tuple(map(tuple, used))})


def run_alone(job: Job, params: Mapping[str, Any], seed: int, trial: int) -> dict[str, Any]:
    """One trial's results, or its exception. Its changes to the outside state stay."""
    with _running(job):
        try:
            return _attempt(job, job.function, params, seed, trial).results
        except (Refusal, FailedTrial) as ending:
            error = ending.__cause__
    assert error is not None
    raise error


def run_batch(
    job: Job, trials: Trials, seconds: float, function: Callable[..., Outcome] | None = None
) -> Batch:
    """Run at least one of `trials`, and go on until they are done or `seconds` have passed.

    `function` stands in for the job's. Ctrl-C ends the batch, with what it has so far.
    """
    batch, outside = Batch(), job.outside
    rows: dict[int, dict[str, Any]] = {}
    if outside.heavy and not job.has_begun:  # most models that change it do so at once
        trials = trials[:1]
    with _running(job):
        started, heavy = time.perf_counter(), len(outside.heavy)
        try:
            for _ in _run_each(job, function or job.function, trials, batch, rows):
                if time.perf_counter() - started > max(seconds, job.least_seconds):
                    break
        except KeyboardInterrupt:
            batch.interrupted = True
        except ModelError as error:
            batch.refusal = error
        batch.seconds = time.perf_counter() - started
        if not job.keeps_changes:
            batch = _checked(job, batch, rows, heavy)
    batch.succeeded, batch.chunks = list(rows), _chunks(rows)
    batch.changed, batch.least_seconds = list(outside.changed), job.least_seconds
    return batch


def _run_each(
    job: Job,
    function: Callable[..., Outcome],
    trials: Trials,
    batch: Batch,
    rows: dict[int, dict[str, Any]],
) -> Iterator[None]:
    design, outside = job.design, job.outside
    latest, params = None, {}
    for trial, point, replication in trials.tolist():
        if point != latest:
            latest, params = point, design.inputs(point)
        seed = design.trial_seed(point, replication)
        try:
            outcome = _attempt(job, function, params, seed, trial)
        except KeyboardInterrupt:
            raise
        except Refusal as refusal:
            raise _with_place(refusal.__cause__) from None
        except FailedTrial as failed:
            assert failed.__cause__ is not None
            batch.failures[trial] = Fault(failed.time, _user_traceback(failed.__cause__))
            if failed.captures:
                batch.captures[trial] = failed.captures
        except BaseException as error:
            batch.failures[trial] = Fault(None, _user_traceback(error))
        else:
            if outcome.captures:
                batch.captures[trial] = outcome.captures
            rows[trial] = outcome.results
        if not job.keeps_changes:
            if not job.has_begun:
                job.has_begun, batch.drew = True, _has_drawn(job, seed)
            outside.restore()
        yield


def _has_drawn(job: Job, seed: int) -> bool:
    after = next_draws()
    job.outside.seed(seed)
    return next_draws() != after


def _checked(job: Job, batch: Batch, rows: dict[int, dict[str, Any]], heavy: int) -> Batch:
    """Put the outside state back. If heavy data has changed, only the first trial can stand."""
    started = time.perf_counter()
    try:
        job.outside.restore()
        job.outside.restore_heavy()
        is_sound = len(job.outside.heavy) == heavy
    except ModelError as error:
        batch.refusal, is_sound = error, False
    job.least_seconds = LOOKS_IN_A_BATCH * (time.perf_counter() - started) * is_sound
    if not is_sound and len(rows) + len(batch.failures) > 1:
        rows.clear()
        return Batch(interrupted=batch.interrupted, refusal=batch.refusal)
    return batch


def _chunks(rows: dict[int, dict[str, Any]]) -> list[Chunk]:
    groups: dict[tuple[str, Any], dict[int, Any]] = defaultdict(dict)
    for trial, row in rows.items():
        for name, value in row.items():
            if type(value) is tuple:
                groups[name, len(value)][trial] = value
            elif type(value) is Figures:
                groups[name, value[0]][trial] = value[1]
            elif type(value) is dict:
                groups[name, tuple(value)][trial] = tuple(value.values())
            else:
                groups[name, None][trial] = value
    chunks = []
    for (name, shape), values in groups.items():
        keys = tuple(range(shape)) if type(shape) is int else shape
        if keys is None:
            array = as_column(list(values.values()))
        elif name == FIGURES_NAME:
            array = np.frombuffer(b"".join(values.values())).reshape(
                len(values), len(keys), len(FIGURES)
            )
        else:
            array = as_column([x for row in values.values() for x in row])
            array = array.reshape(len(values), len(keys))
        chunks.append(Chunk(name, keys, np.array(list(values), np.int64), array))
    return chunks


def _with_place(error: Any) -> ModelError:
    """An exception loses its traceback on the way from a worker."""
    place = "".join(_users_frames(traceback.extract_tb(error.__traceback__)).format()[-1:])
    return ModelError(f"{error}\n{place}".rstrip())


def _users_frames(stack: traceback.StackSummary) -> traceback.StackSummary:
    ours = (f"{Path(__file__).parents[1]}{os.sep}", "<stringsource>")
    return traceback.StackSummary.from_list(
        frame
        for frame in stack
        if not frame.filename.startswith(ours)
        and not (frame.filename.startswith("cimba/") and frame.filename.endswith(("x", "d")))
    )


def _user_traceback(error: BaseException) -> str:
    """The traceback without our own frames, so that it ends at the user's line."""
    report = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = report
    while link is not None:
        link.stack = _users_frames(link.stack)
        link = link.__cause__ or link.__context__
    return "".join(report.format())
