"""Frees finished trials that are caught in reference cycles.

Python looks for cycles only after so many new containers, however large they are. A trial may make
few and still hold a hundred megabytes of samples, so dead trials would pile up.
"""

import gc
import math
import time

_PATIENCE = 50  # the process works for so many times as long as a sweep took, before the next

_swept_at = math.inf  # in processor time, which starts again in a forked process
_pause = 0.0


def sweep_if_due() -> None:
    """Call it before a trial."""
    global _swept_at, _pause
    now = time.process_time()
    if now < _swept_at:
        _swept_at, _pause = now, _PATIENCE * 0.005
    elif now - _swept_at >= _pause and gc.isenabled():
        started = time.perf_counter()
        gc.collect()
        _swept_at, _pause = now, _PATIENCE * (time.perf_counter() - started)
