"""Text reports of datasets, histories and entities. Each is a list of lines.

Those for files are `exact`: a number that its usual form would round is written in full.
A correlogram is only a drawing, and is the same in a file.
"""

import math
import os
import re
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np

from cimba._engine._arguments import finite_number, whole_number
from cimba._engine._series import Floats, central_moment

RULE = "-" * 80
HISTOGRAM_WIDTH = 50
CORRELOGRAM_WIDTH = 33
MOST_BINS = 100_000
_POINT_ZERO = re.compile(r"\.0\b")

_TITLES = {
    "Queue": "Buffer levels for {}",
    "Pool": "Pool resource utilization for {}:",
    "Resource": "Resource utilization for {}:",
    "Store": "Queue lengths for {}:",
    "PQueue": "Queue lengths for {}:",
}


def _text(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def show(lines: list[str]) -> None:
    sys.stdout.write(_text(lines))


def save(path: str | os.PathLike[str], append: int, lines: list[str]) -> None:
    # One write at the end of the file, so that parallel trials' reports stay whole.
    with open(os.fspath(path), "ab") as file, _taking_turns(file):
        if not append:
            file.truncate(0)
        file.write(_text(lines).encode())


@contextmanager
def _taking_turns(file: BinaryIO) -> Iterator[None]:
    """On Windows an append is a seek and then a write, between which another may come."""
    if sys.platform != "win32" or not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        yield
    else:
        import msvcrt

        def lock(mode: int) -> None:
            file.seek(1 << 40)  # beyond the data, since a locked byte cannot be read either
            msvcrt.locking(file.fileno(), mode, 1)

        while True:
            try:
                lock(msvcrt.LK_NBLCK)  # LK_LOCK would sleep for a second at a time
                break
            except PermissionError:
                time.sleep(0.001)
        try:
            yield
        finally:
            lock(msvcrt.LK_UNLCK)


def _too_little(recorder: Any, what: str) -> list[str]:
    return [f"Warning: {recorder.name} has too little data for {what}"]


def _number(form: str, number: float, exact: bool) -> str:
    text = format(number, form)
    return repr(float(number)).rjust(len(text)) if exact and float(text) != number else text


def listing(recorder: Any, exact: bool = False) -> list[str]:
    table = recorder.table()
    form = "\t".join(["%r" if exact else "%g"] * table.shape[1])
    # In blocks, since a Python float takes four times the memory, and a call takes twice the time.
    blocks = (table[start : start + 1000] for start in range(0, len(table), 1000))
    texts = ["\n".join([form] * len(block)) % tuple(block.ravel().tolist()) for block in blocks]
    if exact:
        texts = [_POINT_ZERO.sub("", text) for text in texts]
    return texts or _too_little(recorder, "a listing")


def fivenum(recorder: Any, exact: bool = False) -> list[str]:
    if math.isnan(recorder.median()):
        return _too_little(recorder, "a five-number summary")
    numbers = {
        "Min": recorder.min(),
        "First_Q": recorder.quantile(0.25),
        "Median": recorder.median(),
        "Third_Q": recorder.quantile(0.75),
        "Max": recorder.max(),
    }
    return [_labelled(numbers, exact)]


def _labelled(numbers: dict[str, float], exact: bool) -> str:
    return "  ".join(f"{label} {_number('#8.4g', each, exact)}" for label, each in numbers.items())


def _bar(length: float) -> str:
    length = round(length, 9)  # so that rounding adds no mark to a whole bar
    remainder = length % 1
    return "#" * int(length) + ("=" if remainder >= 0.5 else "-" if remainder else "")


def histogram(recorder: Any, bins: int, low: float, high: float, exact: bool = False) -> list[str]:
    bins = whole_number(bins, "bins", 1)
    if bins > MOST_BINS:
        raise ValueError(f"bins must be at most {MOST_BINS:,}, not {bins:,}")
    low = finite_number(low, "low")
    high = finite_number(high, "high", low)
    values, weights = recorder.distribution()
    finite = values[np.isfinite(values)]
    if len(finite) == 0:
        return _too_little(recorder, "a histogram")
    if low == high:
        low = recorder.min() if math.isfinite(recorder.min()) else finite[0]
        high = recorder.max() if math.isfinite(recorder.max()) else finite[-1]
        high = high if high > low else low + 1
    # Multiplying first puts a value that is exactly on an edge in the bin that it opens.
    # Scaling by a power of two changes no digit, and keeps a huge range from overflowing.
    scale = 2.0**20 if max(abs(low), abs(high)) > 1 else 1.0
    start, span = low / scale, high / scale - low / scale
    edges = np.append((start + span * np.arange(bins) / bins) * scale, high)
    totals = np.bincount(edges.searchsorted(values, "right"), weights, bins + 2)
    labels = [_number("#10.4g", edge, exact) for edge in edges]
    width = max(map(len, labels)) if exact else 0
    lower = [f"({' -Infinity':>{width}}", *(f"[{label:>{width}}" for label in labels)]
    upper = [label.rjust(width) for label in (*labels, " Infinity ")]
    lengths = totals / totals.max() * HISTOGRAM_WIDTH
    rows = [f"{a}, {b})   |{_bar(n)}" for a, b, n in zip(lower, upper, lengths, strict=True)]
    return [RULE, *rows, RULE]


def correlogram(recorder: Any, lags: int, correlate: Callable[[Floats, int], Floats]) -> list[str]:
    lags = whole_number(lags, "lags", 1)
    values = recorder.values()
    if len(values) <= lags or not np.isfinite(values).all():
        return _too_little(recorder, f"a correlogram of {lags} lags")
    lines = [f"{' ' * 11}-1.0{' ' * 30}0.0{' ' * 30}1.0", RULE]
    for lag, correlation in enumerate(correlate(values, lags)[1:], 1):
        bar = _bar(min(abs(correlation), 1) * CORRELOGRAM_WIDTH)
        left, right = (bar[::-1], "") if correlation < 0 else ("", bar)
        lines.append(f"{lag:4d}  {correlation:6.3f} {left:>{CORRELOGRAM_WIDTH}}|{right}")
    return [*lines, RULE]


def entity_report(entity: Any, exact: bool = False) -> list[str]:
    kind, history = type(entity).__name__, entity.history()
    title = _TITLES[kind].format(entity.name)
    rows = history._lasting_rows()
    if rows == 0:
        return _too_little(history, "a report")
    if kind == "PQueue":
        top = int(history.max()) + 1
        bins = min(10, top)
    elif entity.capacity_history()._was_unbounded():
        top, bins = 0, 20  # an empty range asks for one that fits the data
    else:
        top = int(max(entity.capacity_history().quantile(1), history.max())) + 1
        bins = min(20, top)
    return [title, _summary(history, rows, exact), *histogram(history, bins, 0, top, exact)]


def _summary(history: Any, rows: int, exact: bool) -> str:
    values, durations = history.distribution()
    m2, m3, m4 = (central_moment(values, durations, order) for order in (2, 3, 4))
    numbers = {"Mean": history.mean()}
    if rows >= 2:
        numbers |= {"StdDev": math.sqrt(m2), "Variance": m2}
    if rows >= 3:
        numbers["Skewness"] = m3 / m2**1.5 if m2 else math.nan
    if rows >= 4:
        numbers["Kurtosis"] = m4 / m2**2 - 3 if m2 else math.nan
    return f"N {rows:8d}  {_labelled(numbers, exact)}"
