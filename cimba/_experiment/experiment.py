"""The Experiment: what users run, and read results from."""

import multiprocessing
import os
import sys
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from cimba._arguments import whole_number
from cimba._errors import suggestion
from cimba._experiment.analysis import mean_with_interval, structured
from cimba._experiment.batch import TrialFailure, TrialFunction, in_trial, run_batch
from cimba._experiment.design import Design
from cimba._experiment.table import Table

Floats = NDArray[np.float64]


class Subject(Protocol):
    """What an experiment is about."""

    shapes: Mapping[str, tuple[int, ...]]  # of each result of one trial
    outputs: Sequence[str]  # the results that a summary covers by default
    datasets: Mapping[str, int | None]  # what may be captured, and its number of items if several
    histories: Mapping[str, int | None]

    def trial_function(self, compile: bool) -> TrialFunction:
        """Called in the caller's process at the start of each run."""


class Experiment:
    """A table of trials: every design point, replicated. `model.experiment()` makes one."""

    def __init__(self, subject: Subject, design: Design):
        self._subject = subject
        self._design = design
        self._table: Table | None = None

    def __len__(self) -> int:
        return len(self._design)

    def __repr__(self) -> str:
        state = "not run" if self._table is None else f"{self.failures} failed"
        return f"<Experiment: {self._design.points} x {self.replications} trials, {state}>"

    @property
    def seed(self) -> int:
        """The seed that was given, or drawn, for the whole experiment."""
        return self._design.seed

    @property
    def replications(self) -> int:
        return self._design.replications

    @property
    def swept(self) -> tuple[str, ...]:
        """The parameters that take more than one value."""
        return self._design.swept

    @property
    def failures(self) -> int:
        """How many trials failed in the latest run."""
        return 0 if self._table is None else len(self._table.failures)

    @property
    def errors(self) -> tuple[TrialFailure, ...]:
        """Each failed trial's parameters, seed, simulated time and traceback."""
        failures = self._finished().failures
        return tuple(failures[trial] for trial in sorted(failures))

    @property
    def trials(self) -> NDArray[np.void]:
        """A structured array with a row per trial: parameters, seed and, once run, results."""
        results = () if self._table is None else self._subject.shapes
        names = [*self._design.levels, "seed", *results]
        return structured({name: self[name] for name in names}, len(self))

    def run(self, workers: int | None = None, *, compile: bool = False) -> int:
        """Run every trial afresh, print the first failure, and return how many failed.

        `workers` defaults to all usable cores. With one worker or one trial, the trials run in
        the calling process. `compile=True` builds the model with Cython first.
        """
        count = _default_workers() if workers is None else whole_number(workers, "workers", 1)
        count = 1 if in_trial() else min(count, len(self))
        function = self._subject.trial_function(compile)
        self._table = None
        table = Table(self._design, self._subject.shapes)
        if count > 1:
            from cimba._experiment.workers import run_in_pool

            run_in_pool(function, self._design, count, table.add)
        else:
            trials = range(len(self))
            while trials:
                batch = run_batch(function, self._design, trials, 0.2)
                table.add(batch)
                trials = trials[len(batch.ran) :]
        self._table = table
        if table.failures:
            print(f"{self.errors[0]}{self.failures} of {len(self)} trials failed.", file=sys.stderr)
        return self.failures

    def __getitem__(self, name: str) -> NDArray[Any]:
        """A parameter, output, final state or "seed", with a row per trial."""
        if name == "seed":
            return self._design.seeds()
        if name in self._design.levels:
            return self._design.point_column(name).repeat(self.replications, axis=0)
        if name not in self._subject.shapes:
            known = [*self._subject.shapes, *self._design.levels, "seed"]
            raise KeyError(f"there is no result named {name!r}{suggestion(str(name), known)}")
        return self._finished().column(name)

    def summary(self, *outputs: str, confidence: float = 0.95) -> NDArray[np.void]:
        """A row per design point: swept parameters, then `name`, `name_hw` and `name_n`.

        These are each output's mean, Student-t half-width, and count of values that are not NaN.
        """
        self._finished()
        columns = {name: self._design.point_column(name) for name in self.swept}
        for name in dict.fromkeys(outputs or self._subject.outputs):
            values = self[name].astype(np.float64)
            samples = values.reshape(self._design.points, self.replications, *values.shape[1:])
            headings = (name, f"{name}_hw", f"{name}_n")
            for heading in columns.keys() & headings:
                raise ValueError(f"the summary would have two columns named {heading!r}")
            columns.update(zip(headings, mean_with_interval(samples, confidence), strict=True))
        return structured(columns, self._design.points)

    def dataset(self, name: str, trial: int = 0, index: int | None = None) -> Floats:
        """The samples that a collector captured. `index` picks an item of a collection."""
        return self._capture("dataset", self._subject.datasets, name, trial, index)

    def history(self, name: str, trial: int = 0, index: int | None = None) -> Floats:
        """The rows (time, value, duration) that a collector captured."""
        return self._capture("history", self._subject.histories, name, trial, index)

    def datasets(self, name: str) -> tuple[Any, ...]:
        """`dataset(name)` by trial, then by item; None where a trial did not capture it."""
        return self._captures("dataset", self._subject.datasets, name)

    def histories(self, name: str) -> tuple[Any, ...]:
        """`history(name)` by trial, then by item; None where a trial did not capture it."""
        return self._captures("history", self._subject.histories, name)

    @property
    def results(self) -> Any:
        """Results and captures as attributes, nested as their `a__b` names are."""
        captured = {name for keys in self._finished().captures.values() for name, _ in keys}
        values: dict[str, Any] = {name: self[name] for name in self._subject.shapes}
        values |= {name: self.datasets(name) for name in self._subject.datasets if name in captured}
        values |= {
            each: self.histories(each) for each in self._subject.histories if each in captured
        }
        root = SimpleNamespace()
        for name, value in values.items():
            *path, last = name.split("__")
            branch = root
            for step in path:
                branch = vars(branch).setdefault(step, SimpleNamespace())
            setattr(branch, last, value)
        return root

    def _finished(self) -> Table:
        if self._table is None:
            raise RuntimeError("the experiment has no results yet; call run() first")
        return self._table

    def _capture(
        self, kind: str, sizes: Mapping[str, int | None], name: str, trial: int, index: int | None
    ) -> Floats:
        items = _items_of(kind, sizes, name)
        if not -len(self) <= trial < len(self):
            raise IndexError(f"there are {len(self)} trials, so none is number {trial}")
        if index is None and items not in (None, 1):
            raise ValueError(f"{name} has several items; choose one with index=")
        if index is not None and items is None:
            raise ValueError(f"{name} is not in a collection, so it takes no index")
        key = name, None if items is None else index or 0
        trial %= len(self)
        if key not in self._finished().captures.get(trial, {}):
            failed = trial in self._finished().failures
            why = "it failed" if failed else "call its capture() in a collector"
            which = name if index is None else f"{name}[{index}]"
            raise KeyError(f"trial {trial} did not capture the {kind} {which}: {why}")
        return self._finished().captures[trial][key]

    def _captures(self, kind: str, sizes: Mapping[str, int | None], name: str) -> tuple[Any, ...]:
        items = _items_of(kind, sizes, name)
        by_trial = [self._finished().captures.get(trial, {}) for trial in range(len(self))]
        indices = [index for captures in by_trial for each, index in captures if each == name]
        if not indices:
            raise KeyError(
                f"no trial captured the {kind} {name}: call its capture() in a collector"
            )
        if items is None:
            return tuple(captures.get((name, None)) for captures in by_trial)
        items = max(items, *((index or 0) + 1 for index in indices))
        return tuple(tuple(each.get((name, i)) for i in range(items)) for each in by_trial)


def _items_of(kind: str, sizes: Mapping[str, int | None], name: str) -> int | None:
    if name not in sizes:
        raise KeyError(f"there is no {kind} named {name!r}{suggestion(name, sizes)}")
    return sizes[name]


def _default_workers() -> int:
    if multiprocessing.current_process().daemon:  # it may have no children
        return 1
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return min(os.cpu_count() or 1, 61 if sys.platform == "win32" else sys.maxsize)
