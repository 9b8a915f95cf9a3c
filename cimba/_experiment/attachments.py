"""What a trial leaves for diagnosis: who was waiting at its end, and its event log."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Stall:
    """`count` processes of one name were waiting in `call`, on `entity` if it has one."""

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
    @classmethod
    def of(cls, waiting: Any) -> "Stalls":
        """From the scheduler's groups, each with its count."""
        return cls(
            Stall(process, call, entity, dict(holders), count)
            for (process, call, entity, holders), count in waiting
        )

    def __repr__(self) -> str:
        return "\n".join(map(str, self)) or "Nobody is waiting."


def event_table(rows: list[tuple[Any, ...]], renamed: Mapping[int, Any]) -> NDArray[np.void]:
    """The scheduler's rows as a structured array. Processes are numbered from 1 as they appear.

    `renamed` has, by the id of a name, that name and the one to show in its place.
    """
    numbers = {id(None): 0}
    time, handles, process, priority, entity, action, amount, unit = (
        zip(*rows, strict=True) if rows else [()] * 8
    )
    if renamed:
        process, entity = (
            tuple(renamed.get(id(x), (x, x))[1] for x in xs) for xs in (process, entity)
        )
    columns = {
        "time": np.array(time, np.float64),
        "process": np.array(process, str),
        "process_id": np.array(
            [numbers.setdefault(id(each), len(numbers)) for each in handles], np.int64
        ),
        "entity": np.array(entity, str),
        "action": np.array(action, str),
        "amount": np.array(amount, np.float64),
        "priority": np.array(priority, np.int64),
        "unit": np.array(unit, str),
    }
    dtype = [(name, column.dtype) for name, column in columns.items()]
    return np.asarray(np.rec.fromarrays(list(columns.values()), dtype))
