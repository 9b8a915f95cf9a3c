"""Runs consecutive trials in this process, each on its own random numbers."""

import os
import random
import threading
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator
from numpy.typing import NDArray

from cimba._experiment.design import Design, as_column
from cimba.random import _main_stream, _seed_twister, fmix64

# A name, and the item's index if the name has several.
CaptureKey = tuple[str, int | None]
Captures = dict[CaptureKey, NDArray[np.float64]]


class TrialFunction(Protocol):
    time: float | None  # the simulated time at which the latest call ended, if known

    def __call__(
        self, params: Mapping[str, Any], seed: int, index: int
    ) -> tuple[dict[str, Any], Captures]:
        """Return the trial's results by name, and whatever raw data it captured."""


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
    """The results of the trials in `ran`. Each column has a row per trial in `succeeded`."""

    ran: range
    seconds: float = 0.0
    succeeded: list[int] = field(default_factory=list)
    columns: dict[str, NDArray[Any]] = field(default_factory=dict)
    captures: dict[int, Captures] = field(default_factory=dict)
    failures: dict[int, tuple[float | None, str]] = field(default_factory=dict)


class _Turns:
    """Trials share the process's random generators and scheduler, so threads take turns."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.RLock()
        self.holder: int | None = None


_turns = _Turns()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_turns.reset)


def in_trial() -> bool:
    return _turns.holder == threading.get_ident()


@contextmanager
def _borrowed_generators() -> Iterator[None]:
    with _turns.lock:
        holder, _turns.holder = _turns.holder, threading.get_ident()
        ours, standard = _main_stream()._save(), random.getstate()
        numpy_bits, numpy_state = get_bit_generator(), np.random.get_state(legacy=False)
        try:
            yield
        finally:
            _main_stream()._restore(ours)
            random.setstate(standard)
            set_bit_generator(numpy_bits)
            np.random.set_state(numpy_state)
            _turns.holder = holder


_twister = np.random.MT19937(0)


def _seed_generators(seed: int) -> None:
    _main_stream().seed(seed)
    random.seed(fmix64(seed, 1))
    _seed_twister(_twister, fmix64(seed, 2))
    set_bit_generator(_twister)  # which also drops a cached normal draw


def run_batch(function: TrialFunction, design: Design, trials: range, seconds: float) -> Batch:
    """Run at least one of `trials`, and go on until they are done or `seconds` have passed."""
    batch = Batch(trials)
    rows = []
    started = time.perf_counter()
    with _borrowed_generators():
        for index in trials:
            seed = design.trial_seed(index)
            _seed_generators(seed)
            try:
                row, captures = function(design.params(index), seed, index)
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                batch.failures[index] = function.time, _user_traceback(error)
            else:
                rows.append(row)
                batch.succeeded.append(index)
                if captures:
                    batch.captures[index] = captures
            batch.seconds = time.perf_counter() - started
            if batch.seconds > seconds:
                batch.ran = range(trials.start, index + 1)
                break
    for name in rows[0] if rows else ():
        batch.columns[name] = as_column([row[name] for row in rows])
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
