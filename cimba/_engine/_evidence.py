"""Notes which inputs from data a trial uses, and has them stand for resampled data when asked.

An input asks here whenever it is first used in a trial, so where the model keeps it cannot matter.
"""

from collections.abc import Callable
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np

from cimba._engine import _dates
from cimba._engine._errors import ModelError
from cimba._engine._samplers import new_epoch

ATTACHMENT = "fitted inputs"  # the key under which a trial tells of those that it used


class Evidence(NamedTuple):
    """The data behind an input. Inputs with the same `key` have the same data."""

    key: int
    size: int  # in observations
    title: str  # its column's name, or else the input as it prints
    is_from_trial: bool  # the input was made in one, perhaps of simulated data
    unit: float | None = None  # the seconds that it counts, if its data was timedeltas


# Gives the generator with which to resample the data, or None to leave it as it is.
ResampleSource = Callable[[Evidence], np.random.Generator | None]
Used = dict[Evidence, None]


class Ledger:
    def __init__(self) -> None:
        self.used: Used | None = None  # None outside trials
        self.resampler: ResampleSource | None = None

    def open(self) -> Used | None:
        """Begin a trial. `close` takes the result, since one trial may run others."""
        outer, self.used = self.used, {}
        new_epoch()
        return outer

    def close(self, outer: Used | None) -> Used:
        used, self.used = self.used or {}, outer
        if outer is not None:
            outer.update(used)
        return used

    def resample_with(self, resampler: ResampleSource | None) -> None:
        self.resampler = resampler
        new_epoch()


ledger = Ledger()


def evidence_of(arrays: list[Any], size: int, title: str, unit: Any = None) -> Evidence:
    summary = blake2b(digest_size=7)
    for each in arrays:
        summary.update(np.ascontiguousarray(each, np.float64).tobytes())
    seconds = None if unit is None else _dates.unit_of(unit, "unit")
    return Evidence(int.from_bytes(summary.digest()), size, title, ledger.used is not None, seconds)


class Estimate:
    """What was made of some data. `refit(generator)` makes the like of it from a resample."""

    def __init__(self, evidence: Evidence, value: Any, refit: Callable[[Any], Any]):
        self.evidence, self._value, self._refit = evidence, value, refit
        self._latest: tuple[ResampleSource | None, Any] = None, value

    def current(self) -> Any:
        """The value that stands in the running trial."""
        if ledger.used is not None:
            ledger.used[self.evidence] = None
            self._check_unit()
        resampler = ledger.resampler
        if resampler != self._latest[0]:
            generator = resampler and resampler(self.evidence)
            self._latest = resampler, self._refit(generator) if generator else self._value
        return self._latest[1]

    def _check_unit(self) -> None:
        unit, dates = self.evidence.unit, _dates.current
        if unit is not None and dates and dates is not _dates.PROVISIONAL and unit != dates.unit:
            raise ModelError(
                f"{self.evidence.title or 'an input'} was given a unit= of {unit:g} seconds, but "
                f"the experiment's time_unit is {dates.unit:g} seconds; give both the same"
            )
