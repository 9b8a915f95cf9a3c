"""Frees finished trials that are caught in reference cycles.

Python looks for cycles only after so many new containers, however large they are. A trial may make
few and still hold a hundred megabytes of samples, so dead trials would pile up.
"""

import gc
import time
from collections.abc import Iterator

_PATIENCE = 50  # trials run for so many times as long as a sweep took, before the next

_due_in = 0.5  # seconds of trials


def sweeping(trials: Iterator[None]) -> Iterator[None]:
    """Take the steps of `trials`, each after a sweep if one is due."""
    global _due_in
    while True:
        started = time.perf_counter()
        if _due_in <= 0 and gc.isenabled():
            gc.collect()
            _due_in = _PATIENCE * (time.perf_counter() - started)
        if next(trials, True):
            return
        _due_in -= time.perf_counter() - started
        yield
