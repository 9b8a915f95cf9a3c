"""The background events that take an entity through its shifts and its breakdowns."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

from cimba._arguments import finite_number
from cimba._model.setups import Setup
from cimba._pools import Pool, Units
from cimba._processes import now
from cimba._timetables import Background, Timetable


def follow_shifts(entity: Any, table: Timetable, preempt: bool) -> None:
    changes = table.changes(now())
    line = entity.line if isinstance(entity, Units) else entity.put_line
    coming = 0.0

    def plan(event: Background) -> None:
        nonlocal coming
        time, coming = next(changes, (math.inf, 0.0))
        event.schedule_at(time)

    def change(event: Background) -> None:
        entity.set_capacity(coming, preempt)
        plan(event)

    def is_awaited() -> bool:
        return bool(line.length()) and entity.capacity() < table.peak()

    if isinstance(entity, Units):
        entity._expect(int(table.peak()), preempt and table.period != math.inf)
    plan(Background(f"{entity.name}'s shifts", change, is_awaited))


def start_failure_clock(entity: Pool, setup: Setup, drawer: Callable[[Any], Any]) -> None:
    """`drawer(span)` gives the function that draws one of the setup's two times."""
    is_down: bool | None = None  # until the clock starts
    drawer = cache(drawer)  # first called then, when the whole model exists

    def turn(event: Background) -> None:
        nonlocal is_down
        is_down = is_down is False
        entity._break_down(is_down, setup.failures_interrupt)
        what = f"the {'repair time' if is_down else 'time to failure'} of {entity.name}"
        span = drawer(setup.repair if is_down else setup.time_to_failure)()
        event.schedule_at(span if span == math.inf else now() + finite_number(span, what, 0))

    def is_awaited() -> bool:
        return bool(is_down and entity.line.length())

    entity._expect(0, setup.failures_interrupt)
    Background(f"{entity.name}'s failure clock", turn, is_awaited).schedule_at(now())
