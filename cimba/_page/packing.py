"""Packs marks into a few bytes each. viewer/scene.js undoes this."""

import base64
import json
import math
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cimba._log.format import Floats, Integers
from cimba._page.marks import Marks

MOST_TICKS = 2**29  # so that a doubled difference fits in 32 bits
TICKS_IN_A_SHORT_MARK = 32


class Ticks(NamedTuple):
    """The replay's clock. A mark is drawn at each tick from its start until before its end."""

    start: float
    size: float
    last: int

    @classmethod
    def spanning(cls, start: float, end: float, short: float) -> "Ticks":
        """The size is a power of two, so that events at whole times fall on ticks."""
        size = max(min(short / TICKS_IN_A_SHORT_MARK, (end - start) / 2000), 1e-300)
        size = 2.0 ** max(
            math.floor(math.log2(size)), math.ceil(math.log2((end - start) / MOST_TICKS))
        )
        return cls(start, size, math.floor((end - start) / size))

    def at(self, times: Floats) -> Integers:
        """Any time before the first tick is at -1, and any after the last is just after it."""
        ticks = np.ceil((times - self.start) / self.size)
        return np.where(times < self.start, -1, ticks.clip(0, self.last + 1)).astype(np.int64)


def packed(marks: Marks, tones: Integers, names: Sequence[str], ticks: Ticks) -> str:
    """The marks are in order of `who`, which counts from 0 for nobody, and has those `names`.

    A mark mostly starts when the one before it ends, or soon after the previous customer's first,
    so it keeps the difference. Each byte of each column is kept with its like, which deflates well.
    """
    start, end = ticks.at(marks.start), ticks.at(marks.end)
    step = np.diff(marks.who, prepend=0)
    expected, firsts = np.append(0, end)[:-1], np.flatnonzero(step)
    expected[firsts] = np.append(0, start[firsts])[:-1]
    gap = start - expected
    wholes = step, marks.place, marks.unit + 1, marks.role, tones, (gap << 1) ^ (gap >> 63)
    columns = [*(each.astype("<u4") for each in (*wholes, end - start)), marks.amount.astype("<f4")]
    planes = (each.view(np.uint8).reshape(-1, 4).T.tobytes() for each in columns)
    data = zlib.compress(b"".join([*planes, json.dumps(list(names)).encode()]), 4)
    return base64.b64encode(data).decode()
