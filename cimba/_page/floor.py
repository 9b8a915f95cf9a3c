"""A log as stations, with the marks at each and the moves between them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from cimba._log import spells
from cimba._log.format import NO_UNIT, Action, Floats, Integers, LogContents
from cimba._page.content import Title
from cimba._page.items import ranges
from cimba._page.marks import GATES, Customers, MarkRole, Marks, of_steps
from cimba._page.stations import FloorStation, stations

MOST_UNITS = 500  # at one station. A larger one shows only its customers
MOST_UNITS_IN_ALL = 5000
_USES = Action.WAIT, Action.ACQUIRE, Action.PUT, Action.GET


class Floor:
    """The places are the `stations`, and then the `gates` that anybody passed.

    The marks of `visits` are customers', by customer and in order. `states` are nobody's.
    """

    def __init__(self, log: LogContents):
        self.log, self.customers = log, Customers(log)
        self.levels, self.capacities = spells.levels(log), spells.capacities(log)
        marks, entities = self.customers.marks, log.entities
        kinds = "resource", "store", "container"
        is_used = np.bincount(marks.place, minlength=len(entities) + len(GATES)) > 0
        shown = [n for n, x in enumerate(entities) if n and (x.kind in kinds or is_used[n])]
        unused = set(shown) - set(np.unique(log.rows.entity[log.rows.of(*_USES)]).tolist())
        self.stations = stations(entities, shown, self.customers.feeds(), unused)
        passed = np.flatnonzero(is_used[len(entities) :])
        self.gates = [list(GATES)[each] for each in passed]

        self._place = np.zeros(len(is_used), np.int64)
        self._place[len(entities) + passed] = len(self.stations) + np.arange(len(passed))
        self._units = self._unit_counts(marks, len(is_used))
        self._first_unit = np.zeros(len(is_used), np.int64)
        for number, station in enumerate(self.stations):
            counts = self._units[station.members]
            self._place[[*station.members, station.store]] = number
            self._first_unit[station.members] = np.cumsum(counts) - counts
        visits = self._placed(marks)
        self.moves, moving = self._moves(visits)
        self.visits = Marks.joined(visits, moving).by_customer() if len(moving) else visits
        self.states = self._placed(self._states())

    def groups(self) -> dict[str, str]:
        """For each entity that is drawn with others, the name that they go by."""
        return {
            self.log.entities[member].name: self.title(station, str).text
            for station in self.stations
            for member in station.members
            if len(station.members) > 1
        }

    def title(self, station: FloorStation, label: Callable[[str], str]) -> Title:
        """A group is better known by the name of its queue."""
        if not station.store:
            return Title(label(station.name))
        own, store = label(station.name), label(self.log.entities[station.store].name)
        return Title(store, own) if len(station.members) > 1 else Title(own, f"from {store}")

    def described(self, station: FloorStation, label: Callable[[str], str]) -> dict[str, Any]:
        """For viewer/cards.js."""
        entities = [self.log.entities[each] for each in station.members]
        units = [
            f"{entity.name} {entity.unit_name(unit)}" if count > 1 else entity.name
            for entity, count in zip(entities, self._units[station.members].tolist(), strict=True)
            for unit in range(count)
        ]
        is_own_line = station.store and len(entities) == 1
        return {
            "kind": "resource" if self.customers.lends[station.members[0]] else entities[0].kind,
            "units": list(map(label, units)),
            "areAlike": len(entities) == 1 and not entities[0].units,
            "store": label(self.log.entities[station.store].name) if is_own_line else "",
        }

    def _unit_counts(self, marks: Marks, size: int) -> Integers:
        """By entity. It is 0 for all of a station whose units are not drawn."""
        counts = np.zeros(size, np.int64)
        counts[: len(self.log.entities)] = spells.unit_counts(self.log) + self.customers.items.stock
        served = marks[marks.role == MarkRole.SERVED]
        np.maximum.at(counts, served.place, served.unit + 1)
        counts[served.place[served.unit == NO_UNIT]] = 0
        for number, entity in enumerate(self.log.entities):
            counts[number] *= entity.kind != "resource" or entity.capacity < np.inf
        room = MOST_UNITS_IN_ALL
        for station in sorted(self.stations, key=lambda each: counts[each.members].sum()):
            own = counts[station.members]
            room -= own.sum()
            counts[station.members] *= room >= 0 and own.sum() <= MOST_UNITS and own.all()
            counts[station.store] = 0
        return counts

    def _placed(self, marks: Marks) -> Marks:
        has_unit = (marks.unit != NO_UNIT) & (self._units[marks.place] > 0)
        unit = np.where(has_unit, marks.unit + self._first_unit[marks.place], NO_UNIT)
        return replace(marks, place=self._place[marks.place], unit=unit)

    def _moves(self, visits: Marks) -> tuple[Floats, Marks]:
        """How many went from each place to each other; and the marks of those who took time."""
        rows, size = self.log.rows, len(self.stations) + len(self.gates)
        before, after = visits[:-1], visits[1:]
        is_move = (before.who == after.who) & (before.place != after.place)
        # What staff do after they have put something is a new job.
        is_staff = ~self.customers.come_and_go(before.who)
        is_move &= ~(is_staff & (np.append(rows.action, Action.NONE)[before.row] == Action.PUT))
        # To wait in several lines at once is not to move between them.
        is_move &= (
            (before.role != MarkRole.WAITING)
            | (after.role != MarkRole.WAITING)
            | (before.end <= after.start)
        )
        pairs = before.place[is_move] * size + after.place[is_move]
        moves = np.bincount(pairs, minlength=size * size).reshape(size, size).astype(float)

        # The latest end so far, within each customer: ranks let one running maximum serve all.
        ends, rank = np.unique(before.end, return_inverse=True)
        offset = before.who * len(ends)
        free_from = ends[np.maximum.accumulate(offset + rank) - offset]
        moving = replace(after, unit=before.place, start=free_from, end=after.start)
        moving = moving[is_move & (free_from < after.start)]
        return moves, replace(moving, role=np.full(len(moving), MarkRole.MOVING.value))

    def _states(self) -> Marks:
        log = self.log
        found, sizes = spells.downs(log), np.array([each.value.max() for each in self.capacities])
        amount = np.where(found.unit == NO_UNIT, sizes[found.entity], 1)  # the units that are down
        downs = Marks.of(found, MarkRole.DOWN, amount=amount)
        counts = np.where(downs.unit == NO_UNIT, self._units[downs.place], 0)
        each_unit = downs[np.arange(len(downs)).repeat(counts)]
        endless = replace(log.clock, end=np.inf)  # or a shift that ends with the log is lost
        off = Marks.of(spells.off_duty(replace(log, clock=endless)), MarkRole.OFF)
        parts = [
            downs[counts == 0],
            replace(each_unit, unit=ranges(np.zeros_like(counts), counts)),
            off[self._units[off.place] > 0],
        ]
        for number in (x for each in self.stations for x in (*each.members, each.store) if x):
            kind = log.entities[number].kind
            if kind == "container":
                parts.append(of_steps(number, MarkRole.LEVEL, self.levels[number]))
            is_in_units = kind == "resource" or self.customers.lends[number]
            if not (is_in_units and self._units[number]):
                parts.append(of_steps(number, MarkRole.CAPACITY, self.capacities[number]))
        return Marks.joined(*parts)
