"""Hands batches of trials to a pool of worker processes."""

import multiprocessing
import multiprocessing.connection
import os
import pickle
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from types import ModuleType
from typing import Any

from cimba._experiment.batch import Batch, TrialFunction, run_batch
from cimba._experiment.design import Design
from cimba._experiment.relay import Relay, redirect_stdout

# Long enough to hide the cost of sending a batch, and short enough to keep the load even.
BATCH_SECONDS = 0.05
POLL_SECONDS = 0.1


@dataclass
class _Work:
    function: TrialFunction
    design: Design

    def __reduce__(self) -> tuple[Any, ...]:
        # A forked worker inherits this object, so only the other start methods get here.
        import cloudpickle

        try:
            return _unpack, (cloudpickle.dumps((self.function, self.design)),)
        except Exception as error:
            raise TypeError(
                f"the model and its parameters cannot be sent to worker processes ({error}); "
                "make that object inside the trial, or use run(workers=1)"
            ) from error


def _unpack(pickled: bytes) -> _Work:
    return _Work(*pickle.loads(pickled))


_work: _Work


def _start_worker(work: _Work, folder: str) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C does
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    redirect_stdout(folder)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    if parent is not None:
        multiprocessing.connection.wait([parent.sentinel])
        os._exit(1)


def _run_in_worker(trials: range) -> Batch:
    try:
        return run_batch(_work.function, _work.design, trials, 4 * BATCH_SECONDS)
    finally:
        sys.stdout.flush()


class _Context:
    """A multiprocessing context that remembers its processes, so that they can be killed."""

    def __init__(self) -> None:
        method = multiprocessing.get_start_method(allow_none=True)
        self._context: Any = multiprocessing.get_context(
            method or multiprocessing.get_all_start_methods()[0]
        )
        self.processes: list[BaseProcess] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def Process(self, **arguments: Any) -> BaseProcess:
        self.processes.append(self._context.Process(**arguments))
        return self.processes[-1]


_hiding_main = threading.Lock()


@contextmanager
def _main_script_hidden() -> Iterator[None]:
    """Keep new workers from running the user's script again: they get its model by value."""
    with _hiding_main:
        main: ModuleType = sys.modules["__main__"]
        saved: dict[str, Any] = {
            name: vars(main)[name] for name in ("__file__", "__spec__") if name in vars(main)
        }
        vars(main).update(dict.fromkeys(saved))
        try:
            yield
        finally:
            vars(main).update(saved)


def run_in_pool(
    function: TrialFunction, design: Design, workers: int, receive: Callable[[Batch], None]
) -> None:
    context: Any = _Context()
    with Relay() as relay:
        work = _Work(function, design)
        pool = ProcessPoolExecutor(workers, context, _start_worker, (work, relay.folder))
        try:
            for batch in _batches(pool, len(design), workers, relay.forward):
                receive(batch)
        except BaseException:
            for process in context.processes:
                if process.pid is not None:
                    process.kill()
            raise
        finally:
            pool.shutdown(cancel_futures=True)


def _batches(
    pool: ProcessPoolExecutor, count: int, workers: int, poll: Callable[[], None]
) -> Iterator[Batch]:
    unsent = deque([range(count)])
    running: dict[Future[Batch], range] = {}
    size = 1
    while unsent or running:
        while unsent and len(running) < 2 * workers:
            trials = unsent.popleft()
            share = max(1, min(size, count // (4 * workers)))
            if len(trials) > share:
                unsent.appendleft(trials[share:])
            with _main_script_hidden():
                running[pool.submit(_run_in_worker, trials[:share])] = trials[:share]
        for future in wait(running, POLL_SECONDS, FIRST_COMPLETED).done:
            batch = future.result()
            if left_over := running.pop(future)[len(batch.ran) :]:
                unsent.appendleft(left_over)
            count -= len(batch.ran)
            size = int(BATCH_SECONDS * len(batch.ran) / max(batch.seconds, 1e-6))
            yield batch
        poll()
