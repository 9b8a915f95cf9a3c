"""The background events that take an entity through its shifts and its repairs."""

import math
from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import Any

from cimba._engine._equipment import Equipment
from cimba._engine._failures import FailureClock
from cimba._engine._pools import Pool
from cimba._engine._processes import SUCCESS, now, spawn
from cimba._engine._timetables import Background, Placed, Timetable
from cimba._engine._work import Repair, defer_eviction
from cimba._model.setups import Breakdown

# Before the model's processes, but after interrupted work has got its place in line back.
_REPAIR_PRIORITY = 2**63 - 2


def follow_shifts(
    entity: Any, table: Timetable | Placed, preempt: bool, handover: bool = False
) -> None:
    changes = table.changes(now())
    is_held = isinstance(entity, Equipment)
    is_missed = entity._is_missed if is_held else entity.put_line.length
    set_capacity = entity._change_crew if handover else entity.set_capacity
    coming = 0.0

    def plan(event: Background) -> None:
        nonlocal coming
        time, coming = next(changes, (math.inf, 0.0))
        event.schedule_at(time)

    def change(event: Background) -> None:
        kept = 0 if handover else coming
        is_deferred = preempt and is_held and defer_eviction(entity, kept, handover)
        set_capacity(coming, preempt and not is_deferred)
        plan(event)

    def is_awaited() -> bool:
        return bool(is_missed()) and (handover or entity.capacity() < table.peak())

    if is_held:
        entity._expect(int(table.peak()), handover or (preempt and table.period != math.inf))
    if handover:
        entity._allow_handover()
    plan(Background(entity, "shifts", change, is_awaited))


def start_failure_clock(
    entity: Equipment, clock: Breakdown, draws: Sequence[Callable[[], float]], crew: Pool | None
) -> None:
    """`draws` give the clock's first life, its later ones, and its repair times."""
    mend = None if crew is None else partial(_call_crew, entity, crew, clock.crew_priority)
    first, life, repair = draws
    FailureClock(entity, clock.counts, first, life, repair, clock.interrupts, mend)


def _call_crew(entity: Equipment, crew: Pool, priority: Any, clock: FailureClock) -> None:
    repair = _repair(entity, crew, priority, clock)
    spawn(repair, priority=_REPAIR_PRIORITY, name=f"{entity.name}'s repair")


def _repair(
    entity: Equipment, crew: Pool, priority: Any, clock: FailureClock
) -> Generator[Any, Any, None]:
    """As `crew.work()`, but in the background, so that repairs alone keep no trial going."""

    def is_awaited() -> bool:
        others = crew.line.items()
        is_needed = (not isinstance(x, Equipment) or x._is_missed() for x in (entity, *others))
        return any(is_needed)

    repair = Repair(entity, clock.draw_repair, is_awaited)
    while (yield repair.work(crew, priority)) != SUCCESS:
        pass
    clock.finish_repair()
