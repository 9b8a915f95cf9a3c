"""The loop of `numbering.py`."""

from libc.stdint cimport int64_t

import numpy as np
from heapq import heappop, heappush


def deal(const int64_t[:] processes, const int64_t[:] changes):
    """Each process takes or gives back so many units, in turn.

    Gives the number of each unit that changed hands; and at the end, the numbers that each process
    holds, and those that are free.
    """
    numbers = np.empty(np.abs(changes).sum(), np.int64)
    cdef int64_t[:] dealt = numbers
    cdef Py_ssize_t row, place = 0, count = 0, kept
    cdef dict held = {}
    cdef list own, free = []
    for row in range(len(changes)):
        process = <object>processes[row]
        own = held.get(process)
        if own is None:
            own = held[process] = []
        for _ in range(changes[row]):
            if free:
                own.append(free.pop() if len(free) == 1 else heappop(free))
            else:
                own.append(count)
                count += 1
            dealt[place] = own[len(own) - 1]
            place += 1
        if changes[row] < 0:
            kept = max(len(own) + changes[row], 0)
            for unit in own[kept:]:
                heappush(free, unit)
                dealt[place] = unit
                place += 1
            del own[kept:]
        if not own:
            del held[process]
    return numbers[:place], held, free
