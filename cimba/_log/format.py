"""The one format of every event log: its actions, its columns and its tables of names."""

import datetime
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from enum import IntEnum
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cimba._engine._dates import settled
from cimba._engine._series import Floats as Floats

Integers: TypeAlias = NDArray[np.int64]
EntityKind: TypeAlias = Literal["resource", "store", "container", "condition", "level", "status"]

NO_UNIT = -1


class Action(IntEnum):
    """Saved studies hold these numbers, and `_engine/_actions.pxd` repeats them."""

    NONE = 0  # in no row. It is the ending of a spell that outlasts the log
    START = 1
    END = 2
    STOP = 3  # the process was stopped, or raised an exception
    WAIT = 4  # it joins the line to acquire or to get
    WAIT_TO_PUT = 5
    SERVED = 6  # it leaves a line with what it waited for
    LEAVE = 7  # it leaves a line without that
    BALK = 8  # it would have had to wait, and does not
    ACQUIRE = 9
    RELEASE = 10
    PREEMPTED = 11  # by another process, a breakdown or the end of a shift
    PUT = 12
    GET = 13
    CANCEL = 14  # an item is withdrawn from a store
    SIGNAL = 15  # the amount is how many it woke
    CAPACITY = 16  # the amount is the new one. A unit's is 0 off duty, and 1 on duty
    FAIL = 17
    REPAIR = 18
    LEVEL = 19  # the amount is the new value
    STATUS = 20  # the item is the new label


def selection(chosen: Any) -> Any:
    """An index in the form that is quickest to use on many columns. It may give views."""
    if not isinstance(chosen, np.ndarray) or chosen.dtype != bool:
        return chosen
    return slice(None) if chosen.all() else np.flatnonzero(chosen)


@dataclass(frozen=True)
class Rows:
    """The columns, in the order in which things happened.

    A number is a place in the log's table of that name, and 0 is nobody or nothing. Units count
    from 0 within their entity. Several that change hands at once have a row each: the first has
    the whole amount, and the others 0. In the rows of a wait, `unit` only tells apart the waits
    that one process has at one entity.
    """

    time: Floats
    action: NDArray[np.uint8]
    process: Integers
    entity: Integers
    unit: Integers
    item: Integers
    amount: Floats
    priority: Integers

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, chosen: Any) -> "Rows":
        chosen = selection(chosen)
        return Rows(*(getattr(self, each.name)[chosen] for each in fields(self)))

    def of(self, *actions: int) -> Integers:
        """The numbers of the rows that have one of those actions."""
        is_wanted = np.zeros(256, bool)
        is_wanted[list(actions)] = True
        return np.flatnonzero(is_wanted.take(self.action))

    def by_entity(self, chosen: Integers, count: int) -> list[Integers]:
        """Those rows, parted among all `count` entities."""
        entity = self.entity[chosen]
        ends = np.cumsum(np.bincount(entity, minlength=count))
        order = np.argsort(entity.astype(np.min_scalar_type(count)), kind="stable")  # a radix sort
        return np.split(chosen[order], ends[:-1])


@dataclass(frozen=True)
class LoggedEntity:
    """`capacity` and `level` are as they were before its first row."""

    name: str
    kind: EntityKind
    capacity: float = np.inf
    level: float = 0.0
    units: tuple[str, ...] = ()  # their names, if they have any
    made_at: float = -np.inf
    is_single: bool = False  # it is a sim.Resource, whose one unit needs no name
    requests: int = 0  # to acquire or to get. Only a SimPy program's log counts them

    def unit_name(self, unit: int) -> str:
        return self.units[unit] if 0 <= unit < len(self.units) else str(unit)


@dataclass(frozen=True)
class NameTable:
    """The processes or the items, by number. Each has a kind, and may have a name of its own."""

    kinds: list[str]  # a process's function, or an item's class. The first is ""
    kind: NDArray[Any]  # each one's place in `kinds`
    own: Mapping[int, str] = field(default_factory=dict)
    values: Floats = field(default_factory=lambda: np.zeros(0))  # the last items are these numbers

    def __len__(self) -> int:
        return len(self.kind)

    @cached_property
    def ordinal(self) -> Integers:
        """Each one's place among those of its kind, from 1."""
        order = np.argsort(self.kind, kind="stable")
        kinds = self.kind[order]
        ordinal = np.empty(len(self), np.int64)
        ordinal[order] = np.arange(1, len(self) + 1) - np.searchsorted(kinds, kinds)
        return ordinal

    @cached_property
    def _counts(self) -> Integers:
        return np.bincount(self.kind)

    def name(self, number: int) -> str:
        """Its own, or else such as "patient 17"; or "doorman", if that is the only one."""
        if number in self.own:
            return self.own[number]
        if (place := number - len(self) + len(self.values)) >= 0:
            return repr(float(self.values[place])).removesuffix(".0")
        kind = self.kind[number]
        is_alone = self._counts[kind] == 1 or number == 0
        return self.kinds[kind] if is_alone else f"{self.kinds[kind]} {self.ordinal[number]}"

    def find(self, name: str) -> list[int]:
        """The numbers of all that `name()` calls so."""
        found = [number for number, own in self.own.items() if own == name]
        kind, _, ordinal = name.rpartition(" ")
        likely = []
        if name in self.kinds:
            likely += np.flatnonzero(self.kind == self.kinds.index(name))[:1].tolist()
        if kind in self.kinds and ordinal.isdecimal():
            alike = np.flatnonzero(self.kind == self.kinds.index(kind))
            likely += alike[int(ordinal) - 1 : int(ordinal)].tolist()
        with suppress(ValueError):
            equal = np.flatnonzero(self.values == float(name))
            likely += (equal + len(self) - len(self.values)).tolist()
        return sorted({*found, *(x for x in likely if x and self.name(x) == name)})

    def names(self, numbers: NDArray[Any]) -> NDArray[np.str_]:
        distinct, places = np.unique(numbers, return_inverse=True)
        return np.array(self.listed(distinct), str)[places]

    def listed(self, numbers: NDArray[Any]) -> list[str]:
        """`name()` of each, but sooner."""
        kinds, own = self.kind[numbers], self.own
        is_usual = (self._counts[kinds] > 1) & (numbers > 0)
        is_usual &= numbers < len(self) - len(self.values)
        columns = numbers, kinds, self.ordinal[numbers], is_usual
        return [
            f"{self.kinds[kind]} {ordinal}" if usual and number not in own else self.name(number)
            for number, kind, ordinal, usual in zip(*(x.tolist() for x in columns), strict=True)
        ]


@dataclass(frozen=True)
class Clock:
    """The log covers `start` to `end`, and statistics cover `opens` to `closes`."""

    start: float
    opens: float
    closes: float
    end: float
    start_date: datetime.datetime | None = None  # when the clock reads 0
    time_unit: float | None = None  # in seconds
    run_end: float | None = None  # if the run went on after the log had reached its limit

    def dates(self, times: Floats) -> NDArray[np.datetime64]:
        assert self.start_date is not None and self.time_unit is not None
        microseconds = np.round(settled(times * self.time_unit) * 1e6)
        start = np.datetime64(self.start_date, "us")
        return np.asarray(start + microseconds.astype("timedelta64[us]"))


@dataclass(frozen=True, eq=False, repr=False)
class LogContents:
    """All that a log holds. Number 0 of `entities` stands for none."""

    rows: Rows
    processes: NameTable
    entities: list[LoggedEntity]
    items: NameTable
    clock: Clock
