"""What a subject declares. A copy, so that results can be read without the model."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cimba._engine._arguments import finite_number
from cimba._engine._dates import SPANS, seconds_of, settled, unit_of
from cimba._engine._series import Floats
from cimba._experiment.table import ItemsByName

_UNIT_NAMES = {0.001: "ms", 1: "s", 60: "min", 3600: "h", 86_400: "days", 604_800: "weeks"}


@dataclass(frozen=True)
class Layout:
    items: ItemsByName = field(
        default_factory=dict
    )  # the results, and the parameters of collections
    outputs: Sequence[str] | None = None  # what a summary covers by default; None for all
    datasets: ItemsByName = field(default_factory=dict)
    histories: ItemsByName = field(default_factory=dict)
    start_time: float = 0.0
    start_date: datetime.datetime | None = None  # when the clock reads 0
    time_unit: float | None = None  # in seconds

    @property
    def monday(self) -> datetime.date | None:
        """The latest, at the start."""
        start = self.start_date
        return None if start is None else start.date() - datetime.timedelta(start.weekday())

    @property
    def cycle_origin(self) -> float:
        """The time at which that Monday began, from which days and weeks are counted."""
        if self.start_date is None or self.monday is None:
            return 0.0
        midnight = datetime.datetime.combine(self.monday, datetime.time())
        return (midnight - self.start_date).total_seconds() / self._unit("a date")

    @property
    def time_label(self) -> str:
        """For an axis."""
        unit = self.time_unit
        return "time" if unit is None else f"time ({_UNIT_NAMES.get(unit, f'{unit:g} s')})"

    def hours_since_monday(self, times: Floats, purpose: str) -> Floats:
        unit = self._unit(purpose)
        hours: Floats = np.round((settled(times * unit) - self.cycle_origin * unit) / 3600, 9)
        return hours

    def dates(self, times: Floats) -> NDArray[np.datetime64]:
        microseconds = np.round(settled(times * self._unit("a date")) * 1e6)
        start = np.datetime64(self.start_date, "us")
        return np.asarray(start + microseconds.astype("timedelta64[us]"))

    def number(self, value: Any, name: str) -> float:
        """A timedelta is counted in the clock's unit."""
        if isinstance(value, SPANS):
            return seconds_of(value, name) / self._unit(f"{name}, a timedelta,")
        return finite_number(value, name)

    def span(self, value: Any, name: str) -> float:
        """A positive length of time, which may be text such as "15min"."""
        if isinstance(value, str):
            return unit_of(value, name) / self._unit(f"{name}={value!r}")
        if (length := self.number(value, name)) <= 0:
            raise ValueError(f"{name} must be more than zero, not {value!r}")
        return length

    def _unit(self, purpose: str) -> float:
        if self.time_unit is None:
            raise ValueError(f'{purpose} needs a time unit, as in experiment(time_unit="h")')
        return self.time_unit
