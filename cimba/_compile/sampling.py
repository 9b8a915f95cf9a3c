"""Runs a model for about a second, and notes where its time goes.

That happens in a process of its own, which can be ended at any moment and leaves nothing behind.
A timer's signal takes the samples: a thread would get most of its turns where a library lets go
of the GIL.
"""

import builtins
import ctypes
import gc
import inspect
import io
import logging
import multiprocessing
import os
import signal
import sys
import time
import traceback
from collections import defaultdict
from itertools import takewhile
from types import FrameType
from typing import Any, NamedTuple, NoReturn

import numpy as np

from cimba._compile.culprits import Culprit, Culprits, Operation
from cimba._compile.stretches import Stretches
from cimba._experiment.batch import run_batch
from cimba._experiment.job import Job
from cimba._experiment.workers import _starting_a_worker, start_method
from cimba._model.trials import ModelTrials

INTERVAL = 0.001  # between samples, in seconds
REMINDER = 0.1  # a signal that comes just before a call blocks does not interrupt it
TRACED, TRACED_EVERY = 0.004, 10  # the length of a trace, and the samples from one to the next
ENOUGH, TOO_LITTLE = 1.0, 0.2  # seconds of processor time
LONGEST, GRACE = 4.0, 1.0  # seconds on the clock
LONGEST_START = 60.0  # a new interpreter has to import the model's libraries

if sys.platform == "win32":
    _SIGNAL, _clock = signal.SIGINT, time.perf_counter  # its processor time moves in steps of 16 ms

    def _signal_after(seconds: float) -> None:
        # The system's own thread calls this function of Python's, which needs no GIL.
        if seconds:
            interrupt = ctypes.pythonapi.PyErr_SetInterrupt
            ctypes.windll.winmm.timeSetEvent(round(1000 * seconds), 0, interrupt, None, 0)
else:
    _SIGNAL, _clock = signal.SIGALRM, time.process_time

    def _signal_after(seconds: float) -> None:
        signal.setitimer(signal.ITIMER_REAL, seconds, REMINDER)


class Profile(NamedTuple):
    """Processor time by culprit; or else the `trouble` that kept it from being measured."""

    seconds: dict[Culprit, float]
    trouble: str = ""


def profile(job: Job) -> Profile:
    """Of the first design point."""
    if files := job.outside.survey.files:
        return Profile({}, f"a trial would use the open file in {files[0]}")
    method = start_method()
    try:
        cargo = job if method == "fork" else job.pickled
    except TypeError as error:
        return Profile({}, f"the model cannot be sent to another process ({error.__cause__})")
    context: Any = multiprocessing.get_context(method)
    with _starting_a_worker():
        ours, theirs = context.Pipe(duplex=False)
        process = context.Process(target=_serve, args=(cargo, theirs), name="cimba-report")
        process.start()
        theirs.close()
    try:
        if ours.poll(LONGEST_START) and ours.recv() and ours.poll(LONGEST + GRACE):
            found: Profile = ours.recv()
            return found
        return Profile({}, "the trial was stuck in a call that could not be interrupted")
    except EOFError:
        return Profile({}, "the trial ended its process")
    finally:
        process.kill()
        process.join()
        ours.close()


def _serve(cargo: Job | bytes, parent: Any) -> None:
    _silence()
    gc.freeze()  # or a collection would copy all the parent's pages, at some line's expense
    signal.set_wakeup_fd(-1)  # or a notebook's event loop would be told of our signals
    try:
        job = cargo if isinstance(cargo, Job) else Job.unpickled(cargo)
    except RuntimeError as error:
        parent.send(True)
        parent.send(Profile({}, f"another process cannot load the model ({error.__cause__})"))
    else:
        parent.send(True)
        _Profiler(job, parent).run()


def _silence() -> None:
    """What the model prints, logs or writes to a file is still worked out, and then dropped."""
    nowhere = sys.stdout = sys.stderr = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
    for descriptor in (1, 2):
        os.dup2(nowhere.fileno(), descriptor)
    logging.Handler.handle = logging.Handler.format  # type: ignore[assignment, method-assign]
    real_open = open

    def open_to_read(file: Any, mode: str = "r", *arguments: Any, **keywords: Any) -> Any:
        if not isinstance(file, int) and set(mode) & set("wax+"):
            file, mode = os.devnull, mode.replace("x", "w")
        return real_open(file, mode, *arguments, **keywords)

    builtins.open = io.open = open_to_read


def _is_left_out(frame: FrameType) -> bool:
    """Whether it measures, imports or reads the model's source, as a long run hardly does."""
    is_lasting = frame.f_code.co_flags & inspect.CO_GENERATOR
    module = str(frame.f_globals.get("__name__"))
    prefixes = "importlib._bootstrap", "cimba._reader.", "cimba._compile."
    return module.startswith(prefixes) and not is_lasting


class _Profiler:
    def __init__(self, job: Job, parent: Any):
        self._job, self._parent = job, parent
        self._culprits = Culprits(job.subject.packages, _Profiler.run.__code__)
        self._stretches, self._count = Stretches(self._culprits, globals()), 0
        self._seconds: dict[Operation, float] = defaultdict(float)
        # The making of the model counts only if its trial ends, or it would seem too large a part.
        self._making: dict[Operation, float] = defaultdict(float)
        self._total = 0.0
        self._deadline, self._since = time.monotonic() + LONGEST, _clock()

    def run(self) -> None:
        signal.signal(_SIGNAL, self._sample)
        self._set_timer(INTERVAL)
        replications = 0
        while True:
            trials = [(0, 0, replications + each) for each in range(100)]
            batch = run_batch(self._job, np.array(trials, np.int32), 0.02)
            replications += len(trials)
            for _, text in batch.failures.values():
                self._finish(Profile({}, f"the trial failed:\n{text.rstrip()}"))
            if batch.refusal:
                self._finish(Profile({}, f"the trial failed:\n{batch.refusal}"))
            while self._making:
                self._charge(*self._making.popitem())

    def _set_timer(self, interval: float) -> None:
        self._since = _clock()
        _signal_after(interval)

    def _charge(self, step: Operation, seconds: float) -> None:
        self._seconds[step] += seconds
        self._total += seconds

    def _sample(self, _: int, innermost: Any) -> None:
        # Of a trace's time, only what a long call took beyond its end is the model's.
        seconds = _clock() - self._since - TRACED * bool(sys.gettrace())
        sys.settrace(None)
        _signal_after(0)  # which cancels the reminder
        frames = [frame for frame, _ in traceback.walk_stack(innermost)]
        stack = list(takewhile(lambda each: each.f_code is not _Profiler.run.__code__, frames))
        step = self._culprits.step_of(innermost)
        is_models = not any(map(_is_left_out, stack))
        if is_models and seconds > 0:
            if any(each.f_code is ModelTrials._run.__code__ for each in stack):
                self._charge(step, seconds)
            else:
                self._making[step] += seconds
        if self._total < ENOUGH and time.monotonic() < self._deadline:
            self._count += is_models
            if is_models and self._count % TRACED_EVERY == 0:
                self._set_timer(TRACED)
                return self._stretches.trace_from(innermost)
            return self._set_timer(INTERVAL)
        if self._total >= TOO_LITTLE:
            self._finish(Profile(self._stretches.shared_out(self._seconds)))
        culprit = step.culprit
        place = f", and was at line {culprit.line} of {culprit.filename}" * bool(culprit.line)
        self._finish(Profile({}, f"the trial had hardly run after {LONGEST:g} seconds{place}"))

    def _finish(self, found: Profile) -> NoReturn:
        signal.signal(_SIGNAL, signal.SIG_IGN)
        self._parent.send(found)
        os._exit(0)
