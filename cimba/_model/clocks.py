"""The background events that take an entity through its shifts and its breakdowns."""

import math
from collections.abc import Callable
from functools import cache, partial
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
    plan(Background(entity, "shifts", change, is_awaited))


def start_failure_clock(entity: Pool, setup: Setup, drawer: Callable[[Any], Any]) -> None:
    """`drawer(span)` gives the function that draws one of the setup's two times."""
    is_down = False
    step: Callable[[Background], None]  # what the clock's next event does
    drawer = cache(drawer)  # first called when the clock starts, and the whole model exists

    def wait(event: Background, span: Any, what: str, then: Callable[[Background], None]) -> None:
        nonlocal step
        step, time = then, drawer(span)()
        event.schedule(time if time == math.inf else finite_number(time, f"the {what}", 0))

    def come_up(event: Background) -> None:
        nonlocal is_down
        is_down = False
        entity._break_down(False, False)
        wait(event, setup.time_to_failure, f"time to failure of {entity.name}", break_down)

    def break_down(event: Background) -> None:
        nonlocal is_down, step
        is_down, step = True, begin_repair
        entity._break_down(True, setup.failures_interrupt)
        if not entity._when_vacated(partial(event.schedule, 0)):
            begin_repair(event)

    def begin_repair(event: Background) -> None:
        wait(event, setup.repair, f"repair time of {entity.name}", come_up)

    def is_awaited() -> bool:
        return bool(is_down and entity.line.length())

    step = come_up
    entity._expect(0, setup.failures_interrupt)
    Background(entity, "failure clock", lambda event: step(event), is_awaited).schedule(0)
