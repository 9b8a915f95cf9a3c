"""What a trial leaves for diagnosis: who was waiting at its end, and its event log."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

LOG = "log"  # as `_log/packed.py` describes it, with its "clock"
FIRST_LOG = "event log"  # what studies that earlier versions saved have: a structured array


class Stuck(NamedTuple):
    """Processes of one name that look as if they will wait for ever."""

    process: str
    call: str
    entity: str
    number: int
    since: float


class LongLine(NamedTuple):
    """A line, or a stock, that is long as the window closes."""

    entity: str
    kind: str
    length: float
    quarters: tuple[float, ...]  # its mean length in each quarter of the window
    changes: int
    share: float  # of the trial until then, that those cover


class Troubles(NamedTuple):
    stuck: list[Stuck]
    long: list[LongLine]

    @classmethod
    def of(cls, attachment: Any) -> "Troubles":
        """From the plain tuples of `troubles` in `_engine/_stalls.pyx`, which studies store."""
        stuck, long = attachment or ((), ())
        return cls(list(map(Stuck._make, stuck)), list(map(LongLine._make, long)))


@dataclass(frozen=True)
class Stall:
    """A group of processes that were waiting when a trial ended, as `exp.stalls()` lists them.

    `count` processes named `process` were waiting in `call`, on `entity` if that has one. `holders`
    has the entity's units, by the name of the processes that held them.

    If they look stuck, `since` is the time from which they have waited, and otherwise it is None.
    """

    process: str
    call: str
    entity: str
    holders: dict[str, int]  # the entity's units, by the name of the processes that held them
    count: int
    since: float | None = field(default=None, compare=False)  # if they look stuck

    def __str__(self) -> str:
        who = f"{self.process} waits" if self.count == 1 else f"{self.count} x {self.process} wait"
        held = ", ".join(f"{name} ({units})" for name, units in self.holders.items())
        where = f" on {self.entity}" if self.entity else ""
        since = "" if self.since is None else f" since time {self.since:g}"
        return f"{who} in {self.call}(){where}{since}" + (f", held by {held}" if held else "")


class Stalls(tuple[Stall, ...]):
    """A tuple of `Stall`, which prints a line for each."""

    @classmethod
    def of(cls, waiting: Any, stuck: list[Stuck]) -> "Stalls":
        """From the scheduler's groups, each with its count."""
        since = {(each.process, each.call, each.entity): each.since for each in stuck}
        return cls(
            Stall(process, call, entity, dict(holders), count, since.get((process, call, entity)))
            for (process, call, entity, holders), count in waiting
        )

    def __repr__(self) -> str:
        return "\n".join(map(str, self)) or "Nobody is waiting."
