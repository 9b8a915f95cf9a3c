"""What a trial leaves for diagnosis: who was waiting at its end, and its event log."""

from dataclasses import dataclass, field
from typing import Any

LOG = "log"  # as `_log/packed.py` describes it, with its "clock"
FIRST_LOG = "event log"  # what studies that earlier versions saved have: a structured array


@dataclass(frozen=True)
class Stall:
    """`count` processes of one name were waiting in `call`, on `entity` if it has one."""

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
    @classmethod
    def of(cls, waiting: Any, stuck: Any) -> "Stalls":
        """From what `stalls` and `troubles` in `_engine/_stalls.pyx` give."""
        since = {(process, call, entity): time for process, call, entity, _, time in stuck}
        return cls(
            Stall(process, call, entity, dict(holders), count, since.get((process, call, entity)))
            for (process, call, entity, holders), count in waiting
        )

    def __repr__(self) -> str:
        return "\n".join(map(str, self)) or "Nobody is waiting."
