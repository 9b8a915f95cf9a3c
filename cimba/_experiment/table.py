"""The results of one run, gathered from its batches."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cimba._experiment.batch import Batch, Captures, TrialFailure
from cimba._experiment.design import Design


class Table:
    def __init__(self, design: Design, shapes: Mapping[str, tuple[int, ...]]):
        self._design = design
        self._shapes = shapes
        self._columns: dict[str, NDArray[Any]] = {}
        self._succeeded = np.zeros(len(design), bool)
        self.captures: dict[int, Captures] = {}
        self.failures: dict[int, TrialFailure] = {}

    def add(self, batch: Batch) -> None:
        rows = np.array(batch.succeeded, np.intp)
        self._succeeded[rows] = True
        for name, values in batch.columns.items():
            column = self._columns.get(name)
            if column is None:
                column = np.zeros((len(self._design), *self._shapes[name]), values.dtype)
            if values.dtype == object:
                values = np.array(values.tolist(), object)
            self._columns[name] = column.astype(np.result_type(column, values), copy=False)
            self._columns[name][rows] = values
        self.captures.update(batch.captures)
        for trial, (time, traceback) in batch.failures.items():
            params, seed = self._design.params(trial), self._design.trial_seed(trial)
            self.failures[trial] = TrialFailure(trial, params, seed, time, traceback)

    def column(self, name: str) -> NDArray[Any]:
        """A row per trial. Trials without a result have NaN, even in a column of integers."""
        column = self._columns.get(name)
        if column is None:
            return np.full((len(self._design), *self._shapes[name]), np.nan)
        if self._succeeded.all():
            return column.copy()
        column = column.astype(np.result_type(column, np.float64))
        column[~self._succeeded] = np.nan
        return column
