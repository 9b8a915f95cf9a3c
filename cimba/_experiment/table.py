"""The trials of one run and their results, gathered from batches in any order."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from cimba._experiment.analysis import Samples
from cimba._experiment.batch import FIGURES_NAME, Batch, Chunk, Fault, Keys, TrialFailure, Trials
from cimba._experiment.by_identity import ByIdentity
from cimba._experiment.design import Design
from cimba._experiment.job import Captures

T = TypeVar("T")
ItemsByName = Mapping[str, Keys | None]  # by name: the keys of its items, if it has several
UNFINISHED, DONE, FAILED = range(3)
STATUS_NAMES = np.array(["unfinished", "done", "failed"], object)


class TrialTable:
    """The planned trials come first. Added ones follow, so that no trial's number changes.

    `declared` are the results that are known beforehand. Trials may give others, and other items.
    A trial also gives any parameter that turned out to differ from what the design shows.
    """

    def __init__(self, design: Design, declared: ItemsByName):
        self.design = design
        self.point, self.replication = design.planned()
        self.status = np.full(len(design), UNFINISHED, np.int8)
        self.captures: dict[int, Captures] = {}
        self.failures: dict[int, TrialFailure] = {}
        self.changed: dict[str, None] = {}  # the outside variables that trials of this run changed
        self.has_drawn = False
        self._declared = declared
        self._chunks: dict[str, list[Chunk]] = defaultdict(list)
        self._first_seen: dict[str, tuple[int, int]] = {}
        self._derived: dict[object, Any] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._declared or name in self._chunks

    def derived(self, key: object, make: Callable[[], T]) -> T:
        """What `make` gives, kept until the table changes: users read results in loops."""
        if key not in self._derived:
            self._derived[key] = make()
        value: T = self._derived[key]
        return value

    def __len__(self) -> int:
        return len(self.status)

    @property
    def names(self) -> list[str]:
        """The declared results, then the others that trials gave, in order of first appearance."""
        given = sorted(self._first_seen, key=self._first_seen.__getitem__)
        hidden = {*self.design.columns, FIGURES_NAME}
        return [n for n in dict.fromkeys([*self._declared, *given]) if n not in hidden]

    def adopt(self, design: Design) -> None:
        """Take the same design, with its parameters' objects in place of their names."""
        self.design = design
        self.add(Batch(failures=self.as_batch().failures))

    def counts(self) -> NDArray[np.intp]:
        """How many replications each design point has."""
        return np.bincount(self.point, minlength=self.design.points)

    def replicate(self, counts: NDArray[Any]) -> None:
        """Add unfinished trials until each design point has that many."""
        have, self._derived = self.counts(), {}
        more = np.maximum(counts - have, 0)
        point = np.arange(len(have)).repeat(more)
        replication = np.arange(len(point)) + (have + more - more.cumsum())[point]
        self.point, self.replication, self.status = (
            np.concatenate([self.point, point]),
            np.concatenate([self.replication, replication]),
            np.concatenate([self.status, np.full(len(point), UNFINISHED, np.int8)]),
        )

    def unfinished(self) -> Trials:
        (trials,) = (self.status == UNFINISHED).nonzero()
        return np.array([trials, self.point[trials], self.replication[trials]], np.int32).T

    def seed_of(self, trial: int) -> int:
        return self.design.trial_seed(int(self.point[trial]), int(self.replication[trial]))

    def add(self, batch: Batch) -> None:
        self._derived = {}
        for position, chunk in enumerate(batch.chunks):
            self._chunks[chunk.name].append(chunk)
            seen = int(chunk.trials[0]), position
            self._first_seen[chunk.name] = min(seen, self._first_seen.get(chunk.name, seen))
        self.captures.update(batch.captures)
        self.changed.update(dict.fromkeys(batch.changed))
        self.has_drawn |= batch.drew
        for trial, (time, traceback) in batch.failures.items():
            params = self.design.params(int(self.point[trial]))
            self.failures[trial] = TrialFailure(trial, params, self.seed_of(trial), time, traceback)
            self.status[trial] = FAILED
        self.status[batch.succeeded] = DONE  # last, in case Ctrl-C comes in between

    def as_batch(self, numbers: NDArray[np.int64] | None = None) -> Batch:
        """All that has finished. With `numbers`, each trial has that one, or is left out for -1."""
        numbers = np.arange(len(self)) if numbers is None else numbers
        numbers = np.where(self.status == UNFINISHED, -1, numbers)
        listed = numbers.tolist()
        batch = Batch(succeeded=numbers[(self.status == DONE) & (numbers >= 0)].tolist())
        batch.captures = {listed[t]: each for t, each in self.captures.items() if listed[t] >= 0}
        failures = (each for each in self.failures.values() if listed[each.trial] >= 0)
        batch.failures = {listed[each.trial]: Fault(each.time, each.traceback) for each in failures}
        for name in sorted(self._first_seen, key=self._first_seen.__getitem__):
            for chunk in self.chunks(name):
                if (kept := numbers[chunk.trials] >= 0).any():
                    trials = numbers[chunk.trials[kept]]
                    batch.chunks.append(Chunk(name, chunk.keys, trials, chunk.values[kept]))
        return batch

    def stored(self) -> dict[str, Any]:
        batch = self.as_batch()
        places: ByIdentity[int] = ByIdentity()  # most are shared
        captors = [(t, places.setdefault(x, len(places))) for t, x in batch.captures.items()]
        return {
            "point": self.point,
            "replication": self.replication,
            "succeeded": np.array(batch.succeeded, np.int64),
            "chunks": [tuple(chunk) for chunk in batch.chunks],
            "failures": {trial: tuple(each) for trial, each in batch.failures.items()},
            "captures": list(places),
            "captors": np.array(captors, np.int64),
        }

    @classmethod
    def from_stored(cls, design: Design, declared: ItemsByName, stored: Mapping[str, Any]) -> Self:
        table = cls(design, declared)
        table.point, table.replication = stored["point"], stored["replication"]
        table.status = np.full(len(table.point), UNFINISHED, np.int8)
        batch = Batch(succeeded=stored["succeeded"].tolist())
        batch.failures = {trial: Fault(*each) for trial, each in stored["failures"].items()}
        batch.chunks = [Chunk(*each) for each in stored["chunks"]]
        batch.captures = {trial: stored["captures"][i] for trial, i in stored["captors"].tolist()}
        table.add(batch)
        return table

    def chunks(self, name: str) -> list[Chunk]:
        """A chunk for each list of keys, in order of first appearance, with its trials in order."""
        groups: dict[Keys | None, list[Chunk]] = defaultdict(list)
        for chunk in self._chunks.get(name, ()):
            groups[chunk.keys].append(chunk)
        merged = []
        for keys, chunks in groups.items():
            trials = np.concatenate([chunk.trials for chunk in chunks])
            order = trials.argsort(kind="stable")
            values = np.concatenate([chunk.values for chunk in chunks])
            merged.append(Chunk(name, keys, trials[order], values[order]))
        merged.sort(key=lambda chunk: chunk.trials[0])
        if merged:
            self._chunks[name] = merged
        return merged

    def rows(self, name: str, is_wanted: NDArray[np.bool_]) -> dict[int, Any]:
        """What the wanted trials gave, by trial. Unlike `chunks`, it copies nothing."""
        return {
            int(chunk.trials[row]): chunk.values[row]
            for chunk in self._chunks.get(name, ())
            for row in np.flatnonzero(is_wanted[chunk.trials])
        }

    def keys(self, name: str) -> Keys | None:
        """Of the items that a result has in any trial; None if it is one number."""

        def union() -> Keys | None:
            lists = [self._declared.get(name), *(chunk.keys for chunk in self.chunks(name))]
            known = [each for each in lists if each is not None]
            return tuple(dict.fromkeys(key for each in known for key in each)) if known else None

        return self.derived(("keys", name), union)

    def column(self, name: str, shown: list[Chunk] | None = None) -> NDArray[Any]:
        """A row per trial. Where there is no result it has NaN, even in a column of integers.

        Trials that gave none have what the chunks `shown` give them.
        """
        keys = self.keys(name)
        chunks = [*(shown or ()), *self.chunks(name)]
        places = {key: place for place, key in enumerate(keys or ())}
        shape = (len(self),) if keys is None else (len(self), len(keys))
        filled = np.zeros(shape, bool)
        kinds = [chunk.values.dtype for chunk in chunks if chunk.values.size] or [np.float64]
        column = np.zeros(shape, np.result_type(*kinds))
        for number, chunk in enumerate(chunks):
            kept = (self.status[chunk.trials] == DONE) | (number < len(shown or ()))
            rows = chunk.trials[kept]
            cells = (
                rows if keys is None else np.ix_(rows, [places[key] for key in chunk.keys or ()])
            )
            filled[rows] = False
            column[cells], filled[cells] = chunk.values[kept], True
        if name in self.noted("counts"):
            filled[self.status == DONE] = True
        if name in self.noted("shares"):
            _fill_shares(filled, keys or ())
        if not filled.all():
            column = column.astype(np.result_type(column, np.float64))
            column[~filled] = np.nan
        return column

    def attached(self, attachment: str | tuple[str, Any]) -> list[tuple[int, Any]]:
        """Each trial that has one, in order, and what it is."""
        kinds = self.derived("attachments", lambda: set().union(*self.captures.values()))
        everyone = self.captures.items() if attachment in kinds else ()
        return sorted((trial, each[attachment]) for trial, each in everyone if attachment in each)

    def noted(self, attachment: str) -> set[str]:
        """The names that any trial has listed in that attachment."""

        def gather() -> set[str]:
            return {name for _, names in self.attached(attachment) for name in names}

        return self.derived(("noted", attachment), gather)

    def by_point(self, column: NDArray[Any]) -> Samples:
        order = self.derived("order", lambda: self.point.argsort(kind="stable"))
        return Samples(np.asarray(column[order], np.float64), self.derived("counts", self.counts))


def _fill_shares(filled: NDArray[np.bool_], keys: Keys) -> None:
    """Where a trial has a Status, its share under any other label is 0."""
    by_item: dict[Any, list[int]] = defaultdict(list)
    for place, key in enumerate(keys):
        by_item[key[:-1] if type(key) is tuple else None].append(place)
    for places in by_item.values():
        filled[:, places] = filled[:, places].any(axis=1, keepdims=True)
