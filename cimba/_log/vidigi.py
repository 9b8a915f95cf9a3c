"""A log as the two tables that vidigi animates: the events, and where each is drawn."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from cimba._log import spells
from cimba._log.format import Action, LogContents
from cimba._log.spells import Spells

CustomerChoice = Literal["processes", "items"]

EVENT_COLUMNS = ["entity_id", "time", "event_type", "event", "resource_id", "name"]
_WIDTH, _ROW_HEIGHT = 300, 120


class _Happening(NamedTuple):
    """The middle ones of EVENT_COLUMNS."""

    time: float
    event_type: str
    event: str
    resource_id: int | None = None


class _Visit(NamedTuple):
    customer: int
    place: str
    unit: int | None  # from 1; None in a line
    start: float
    end: float
    first_row: int
    last_row: int | None  # None if it outlasts the log

    def begun(self, time: float) -> _Happening:
        if self.unit is None:
            return _Happening(time, "queue", f"{self.place}_wait")
        return _Happening(time, "resource_use", f"{self.place}_use", self.unit)

    def ended(self, time: float) -> Iterator[_Happening]:
        if self.unit is not None:
            yield _Happening(time, "resource_use_end", f"{self.place}_use_end", self.unit)


def _visits(found: Spells, customers: Any, places: Any, units: Any = None) -> Iterator[_Visit]:
    last_rows = np.where(found.ending == Action.NONE, None, found.last_row)  # type: ignore[call-overload]
    units = np.full(len(found), None) if units is None else units
    columns = customers, places, units, found.start, found.end, found.first_row, last_rows
    return map(_Visit, *(column.tolist() for column in columns))


def _all_visits(log: LogContents, customers: CustomerChoice) -> list[_Visit]:
    entities = np.array([each.name for each in log.entities], object)
    if customers == "processes":
        waits, holds = spells.waits(log), spells.holds(log)
        return [
            *_visits(waits, waits.process, entities[waits.entity]),
            *_visits(holds, holds.process, entities[holds.entity], np.maximum(holds.unit, 0) + 1),
        ]
    stays, carries = spells.stays(log), spells.carries(log)
    kinds = np.array(log.processes.kinds, object)[log.processes.kind[carries.process]]
    return [
        *_visits(stays, stays.item, entities[stays.entity]),
        *_visits(carries, carries.item, kinds, log.processes.ordinal[carries.process]),
    ]


def _story(visits: list[_Visit], start: float, end: float | None) -> Iterator[_Happening]:
    """vidigi draws a customer at its latest event, so one that holds a unit returns there."""
    yield _Happening(start, "arrival_departure", "arrival")
    changes = [(x.first_row, x.start, x) for x in visits]
    changes += [(x.last_row, x.end, x) for x in visits if x.last_row is not None]
    changes.sort(key=lambda change: (change[0], change[0] == change[2].first_row))
    going: list[_Visit] = []
    for place, (row, time, visit) in enumerate(changes):
        if row == visit.first_row and visit not in going:
            going.append(visit)
            yield visit.begun(time)
            continue
        going.remove(visit)
        yield from visit.ended(time)
        is_last_now = place + 1 == len(changes) or changes[place + 1][1] > time
        if going and is_last_now and (visit.unit or going[-1].first_row < visit.first_row):
            yield from going[-1].ended(time)
            yield going[-1].begun(time)
    if end is not None:
        yield _Happening(end, "arrival_departure", "depart")


def vidigi_events(log: LogContents, customers: CustomerChoice) -> list[tuple[Any, ...]]:
    """Rows of EVENT_COLUMNS, in order of time."""
    by_customer: dict[int, list[_Visit]] = defaultdict(list)
    for visit in sorted(_all_visits(log, customers), key=lambda visit: visit.first_row):
        by_customer[visit.customer].append(visit)
    by_customer.pop(0, None)
    spans = {}
    if customers == "processes":
        life = spells.lives(log)
        spans = {x.customer: x for x in _visits(life, life.process, life.unit)}
    names, events = log.processes if customers == "processes" else log.items, []
    for customer, visits in by_customer.items():
        first, last = spans.get(customer, visits[0]), spans.get(customer, visits[-1])
        name, end = names.name(customer), None if last.last_row is None else last.end
        events += [(customer, *each, name) for each in _story(visits, first.start, end)]
    return sorted(events, key=lambda event: event[1])


def vidigi_positions(events: list[tuple[Any, ...]]) -> list[dict[str, Any]]:
    """A row of the picture for each place, in order of first use: its line, and then its units."""
    shown = dict.fromkeys(x[3] for x in events if x[2] in ("queue", "resource_use"))
    places = list(dict.fromkeys(event.rpartition("_")[0] for event in shown))
    top = _ROW_HEIGHT * (len(places) + 1)
    positions = [{"event": "arrival", "x": 50, "y": top, "label": "arrival"}]
    for event in shown:
        place, _, part = event.rpartition("_")
        x, label = (_WIDTH, f"waiting for {place}") if part == "wait" else (2 * _WIDTH, place)
        y = top - _ROW_HEIGHT * (places.index(place) + 1)
        positions.append({"event": event, "x": x, "y": y, "label": label})
    return [*positions, {"event": "depart", "x": 2 * _WIDTH, "y": 10, "label": "departure"}]
