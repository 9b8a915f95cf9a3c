"""Saves a run as it goes, and carries on from what an earlier one saved."""

import os
import time

import numpy as np

from cimba._experiment.archive import write_atomically
from cimba._experiment.digests import differences
from cimba._experiment.files import contents_of
from cimba._experiment.study import Study
from cimba._experiment.table import UNFINISHED, TrialTable

SAVING_SECONDS = 2.0
MOST_SHARE = 0.1  # of a run's time that goes on saving


class Checkpoint:
    """`saved` is what the file had. Nothing is written until there is something new."""

    def __init__(self, path: str | os.PathLike[str]):
        self._path = path
        self.saved: Study | None = None
        if os.path.exists(path) and os.path.getsize(path):
            self.saved = Study.unpacked(contents_of(path), os.fspath(path))
        self._due = time.monotonic() + SAVING_SECONDS

    def follow(self, study: Study) -> None:
        """Refuse a study other than the saved one. It may have more trials, or fewer."""
        self._study = study
        self._finished = -1 if self.saved is None else _finished(self.saved.table)
        if self.saved is not None and (difference := _difference(self.saved, study)):
            raise self._refusal(difference)
        self.save()  # so that a path that cannot be written is found at once

    def _refusal(self, reason: str) -> RuntimeError:
        return RuntimeError(
            f"the run cannot carry on from {os.fspath(self._path)}, because {reason}. To start "
            "afresh, delete that file or give another checkpoint"
        )

    def carry_on(self, table: TrialTable) -> None:
        """Give the table those of its unfinished trials that the file has."""
        old = None if self.saved is None else self.saved.table
        if old is None:
            return
        numbers = _numbers_in(table, old)
        lacks_some = (old.status[numbers < 0] != UNFINISHED).any()
        table.add(old.as_batch(np.where(table.status[numbers] == UNFINISHED, numbers, -1)))
        if lacks_some and UNFINISHED in table.status:
            raise self._refusal("it has trials that this experiment does not, which would be lost")

    def save_if_due(self) -> None:
        if (started := time.monotonic()) > self._due:
            self.save()
            spent = time.monotonic() - started
            self._due = time.monotonic() + max(SAVING_SECONDS, spent / MOST_SHARE)

    def save(self) -> None:
        table, old = self._study.table, None if self.saved is None else self.saved.table
        if (finished := _finished(table)) <= self._finished:
            return
        if old is not None and table is not None:  # a refused run must lose nothing of the file's
            numbers = _numbers_in(table, old)[old.status != UNFINISHED]
            if (numbers < 0).any() or (table.status[numbers] == UNFINISHED).any():
                return
        write_atomically(self._path, self._study.packed())
        self._finished = finished


def _finished(table: TrialTable | None) -> int:
    return 0 if table is None else int(np.count_nonzero(table.status != UNFINISHED))


def _difference(saved: Study, study: Study) -> str | None:
    if saved.system != study.system:
        return f"it was made with {saved.system}"
    if names := differences(saved.fingerprint, study.fingerprint) if saved.fingerprint else "":
        return f"the model has changed since, in {names}"
    if (saved.design.seed, saved.design.seeding) != (study.design.seed, study.design.seeding):
        return f"it has seed={saved.design.seed} and seeding={saved.design.seeding!r}"
    if saved.digests[0] != study.digests[0]:
        return "it has another model, other settings of it, or another window"
    if any(map(str.__ne__, saved.digests, study.digests)):
        return "its parameters have other values"
    return None


def _numbers_in(table: TrialTable, other: TrialTable) -> np.ndarray[tuple[int], np.dtype[np.int64]]:
    """For each trial of `other`, the number of the same trial in `table`, or -1."""
    stride = 1 + max(table.replication.max(), other.replication.max())
    ours, theirs = (each.point * stride + each.replication for each in (table, other))
    order = ours.argsort()
    found = order[np.searchsorted(ours, theirs, sorter=order).clip(max=len(ours) - 1)]
    return np.where(ours[found] == theirs, found, -1)
