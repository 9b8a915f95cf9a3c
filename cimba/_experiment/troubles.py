"""What trials have noted of processes that look stuck, and of lines that grow."""

from collections import defaultdict
from typing import Any

import numpy as np

from cimba._experiment.attachments import LongLine, Troubles
from cimba._experiment.table import DONE, TrialTable

MOST_NAMED = 3
LEAST_GROWTH = 1.3  # from the second quarter of the window to the last
STANDARD_ERRORS = 3
EVEN, VERY_EVEN = 4, 20  # the mean step between quarters, in its standard errors
_LINES = {
    "line": "the line at",
    "put_line": "the line to put into",
    "get_line": "the line to get from",
    "level": "the level of",
}


def _troubles(table: TrialTable) -> list[tuple[int, Troubles]]:
    attached = table.attached("troubles")
    return [(trial, Troubles.of(each)) for trial, each in attached if table.status[trial] == DONE]


def stuck_remark(table: TrialTable) -> str:
    """Empty if nobody looks stuck."""
    found = [(trial, each.stuck) for trial, each in _troubles(table) if each.stuck]
    if not found:
        return ""
    trial, stuck = found[0]
    earliest = sorted(stuck, key=lambda each: each.since)
    named = [
        f"{f'{count} x ' * (count > 1)}{process} in {call}() on {entity} since time {since:g}"
        for process, call, entity, count, since in earliest[:MOST_NAMED]
    ]
    return (
        f"Processes look stuck in {len(found)} of {len(table)} trials. In trial {trial}: "
        f"{'; '.join(named)}{'; ...' * (len(stuck) > MOST_NAMED)}. See stalls({trial})."
    )


def growing_lines(table: TrialTable) -> list[list[str]]:
    """By design point, the lines that go on growing in most of its trials."""
    trends: dict[tuple[int, str, str], list[LongLine]] = defaultdict(list)
    for trial, found in _troubles(table):
        for line in found.long:
            trends[table.point[trial], line.kind, line.entity].append(line)
    finished = np.bincount(table.point, table.status == DONE)
    growing: list[list[str]] = [[] for _ in finished]
    for (point, kind, entity), rows in trends.items():
        if 2 * len(rows) <= finished[point]:
            continue
        quarters = np.array([each.quarters for each in rows])
        changes, shares = np.array([(each.changes, each.share) for each in rows]).T
        # A stock may have been filled on purpose, so its size proves nothing.
        has_piled_up = kind != "level" and _piles_up(quarters, changes.mean(), shares.mean())
        if has_piled_up or _grows(quarters, changes.sum()):
            growing[point].append(f"{_LINES[kind]} {entity}")
    return growing


def _piles_up(quarters: np.ndarray[Any, Any], changes: float, share: float) -> bool:
    """Whether it is longer than a random walk gets in the whole trial, and keeps half its pace."""
    first, *_, last = quarters.mean(axis=0)
    is_far = last > STANDARD_ERRORS * (changes / share) ** 0.5
    return bool(is_far and last - first > 0.5 * 0.75 * share * last)


def _grows(quarters: np.ndarray[Any, Any], changes: int) -> bool:
    """`quarters` has a row for each trial: the mean lengths in the four parts of its window.

    After a long warm-up a line grows by a small share, so that has to be surer: the trials
    agree, or the climb is even, and more than so many `changes` would give by chance.
    """
    steps, means = np.diff(quarters), quarters.mean(axis=0)
    if (steps.mean(axis=0) <= 0).any():
        return False
    if means[3] > LEAST_GROWTH * means[1]:
        return True
    errors = steps.std(axis=0, ddof=1) / len(steps) ** 0.5 if len(steps) > 2 else np.inf
    if (steps.mean(axis=0) > STANDARD_ERRORS * errors).all():
        return True
    chance = (2 / 3 * changes) ** 0.5  # the deviation of a random walk's rise between those means
    least = EVEN if steps.sum() > STANDARD_ERRORS * chance else VERY_EVEN
    error = steps.std(ddof=1) / steps.size**0.5
    return bool(means[3] - means[0] >= 1 and steps.mean() > least * error)
