"""What a trial leaves for diagnosis: who was waiting at its end, and its event log."""

from dataclasses import dataclass
from typing import Any

LOG = "log"  # as `_log/packed.py` describes it, with its "clock"
FIRST_LOG = "event log"  # what studies that earlier versions saved have: a structured array


@dataclass(frozen=True)
class Stall:
    """A group of processes that were waiting when a trial ended, as `exp.stalls()` lists them.

    `count` processes named `process` were waiting in `call`, on `entity` if that has one. `holders`
    has the entity's units, by the name of the processes that held them.
    """

    process: str
    call: str
    entity: str
    holders: dict[str, int]  # the entity's units, by the name of the processes that held them
    count: int

    def __str__(self) -> str:
        who = f"{self.process} waits" if self.count == 1 else f"{self.count} x {self.process} wait"
        held = ", ".join(f"{name} ({units})" for name, units in self.holders.items())
        where = f" on {self.entity}" if self.entity else ""
        return f"{who} in {self.call}(){where}" + (f", held by {held}" if held else "")


class Stalls(tuple[Stall, ...]):
    """A tuple of `Stall`, which prints a line for each."""

    @classmethod
    def of(cls, waiting: Any) -> "Stalls":
        """From the scheduler's groups, each with its count."""
        return cls(
            Stall(process, call, entity, dict(holders), count)
            for (process, call, entity, holders), count in waiting
        )

    def __repr__(self) -> str:
        return "\n".join(map(str, self)) or "Nobody is waiting."
