"""All that a replay draws, as marks: who or what is where, in which role, from when to when."""

from dataclasses import dataclass, fields, replace
from enum import IntEnum
from typing import Any, Self

import numpy as np

from cimba._log import spells
from cimba._log.format import NO_UNIT, Action, Floats, Integers, LogContents, selection
from cimba._log.spells import Spells, StepFunction
from cimba._page.items import ItemTraffic, Mask, begun_within, number_within, staff

NOBODY = 0
# As places, the gates follow the entities. Each has the verb for those who go there from a station.
GATES = {"Arrived": "", "Left": "leave", "Gave up": "give up"}
_NAMELESS = {"", "number", "text", "tuple", "list", "dict", "str", "bool", "object", "NoneType"}


class MarkRole(IntEnum):
    WAITING = 0
    SERVED = 1
    STORED = 2
    BLOCKED = 3  # it waits for room
    BLOCKING = 4  # likewise, but on the unit that has served it
    PASSING = 5  # through a gate, or taking or giving at once
    MOVING = 6  # to its place, from the one that `unit` names
    DOWN = 7  # from here on they are nobody's
    OFF = 8
    LEVEL = 9
    CAPACITY = 10


@dataclass(frozen=True)
class Marks:
    who: Integers
    place: Integers  # an entity or a gate; later, a station
    unit: Integers
    role: Integers
    amount: Floats
    start: Floats
    end: Floats  # infinite if it outlasts the log
    row: Integers  # of the log, at which it began

    @classmethod
    def new(cls, **columns: Any) -> Self:
        """A column may be one number for all."""
        columns = {"who": NOBODY, "unit": NO_UNIT, "amount": 1, "row": -1} | columns
        arrays = dict(zip(columns, np.broadcast_arrays(*columns.values()), strict=True))
        reals = "amount", "start", "end"
        return cls(**{n: x.astype(float if n in reals else np.int64) for n, x in arrays.items()})

    @classmethod
    def of(cls, found: Spells, role: Any, **changes: Any) -> Self:
        end = np.where(found.ending == Action.NONE, np.inf, found.end)
        columns = {"place": found.entity, "unit": found.unit, "start": found.start, "end": end}
        return cls.new(**columns | {"role": role, "row": found.first_row} | changes)

    @classmethod
    def joined(cls, *parts: Self) -> Self:
        return cls(*(np.concatenate([getattr(x, f.name) for x in parts]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.who)

    def __getitem__(self, chosen: Any) -> Self:
        chosen = selection(chosen)
        return type(self)(*(getattr(self, each.name)[chosen] for each in fields(self)))

    def by_customer(self) -> Self:
        return self[np.lexsort((self.row, self.start, self.who))]

    def firsts(self) -> Integers:
        """Where each customer's marks begin, once they are sorted."""
        return np.flatnonzero(np.diff(self.who, prepend=-1))


class Customers:
    """The processes and the items that use entities. Items are numbered after the processes.

    `marks` has each one's in order. What a member of staff does while it has an item is shown as
    that item's doing.
    """

    def __init__(self, log: LogContents):
        self._log, self._lives, self.items = log, spells.lives(log), ItemTraffic.of(log)
        self.is_staff = staff(log, self._lives, self.items)
        self.lends = self.items.lends
        self._kinds = np.array([each.kind for each in log.entities])
        self.all_waits = spells.waits(log)
        self._waits, self._holds = self.all_waits, spells.holds(log)
        self._owner = self._owners()
        carries = self.items.carries
        self._handled = carries[self.is_staff[carries.process] & ~self.lends[carries.entity]]
        # Staff who wait at a store are only idle.
        is_idle = self.is_staff[self._waits.process] & (self._waits.beginning == Action.WAIT)
        is_idle &= ((self._kinds == "store") & ~self.lends)[self._waits.entity]
        self._idle, self._waits = self._waits[is_idle], self._waits[~is_idle]
        uses, is_used = self._uses()
        stays = self.items.stays
        stored = Marks.of(stays, MarkRole.STORED, who=self._owner)[~self.lends[stays.entity]]
        parts = uses, stored, self._at_desks(is_used), self._loans(), self._passes()
        marks = Marks.joined(*parts)
        marks = marks[marks.who != NOBODY].by_customer()
        self._keep_blocked_on_units(marks)
        self.marks = self._with_gates(marks)

    def feeds(self) -> dict[int, set[int]]:
        """By resource: the stores at which the staff who use it take their work."""
        stores: dict[int, set[int]] = {}
        for process, store in _pairs(Spells.joined(self._handled, self._idle)):
            stores.setdefault(process, set()).add(store)
        found: dict[int, set[int]] = {}
        for process, resource in _pairs(self._holds[self.is_staff[self._holds.process]]):
            found.setdefault(resource, set()).update(stores.get(process, ()))
        return found

    def come_and_go(self, who: Integers) -> Mask:
        """Staff do not, though they may wait and be served."""
        return (who >= len(self.is_staff)) | ~self.is_staff[np.minimum(who, len(self.is_staff) - 1)]

    def kinds(self, who: Integers) -> tuple[list[str], Integers]:
        """The names of the kinds, and each one's place among them."""
        processes, items = self._log.processes, self._log.items
        names = [each.replace("__", ".").lstrip("_") for each in processes.kinds]
        names += ["item" if each in _NAMELESS else each for each in items.kinds]
        distinct, places = np.unique(names, return_inverse=True)
        of_items = len(processes.kinds) + items.kind[self.items.stays.item].astype(np.int64)
        kind, heads = np.concatenate([processes.kind, of_items]), self.items.heads
        # The item that a member of staff is still making has no number yet.
        heads = heads[self.is_staff[self.items.stays.process[heads]]]
        kind[self.items.stays.process[heads]] = of_items[heads]
        return distinct.tolist(), places[kind[who]]

    def names(self, who: Integers) -> list[str]:
        """An item whose object has no name to tell it by is numbered in order of appearance."""
        processes, items = self._log.processes, self._log.items
        is_item = who >= len(processes)
        stay = who[is_item] - len(processes)
        item = self.items.stays.item[stay]
        has_name = np.array([each not in _NAMELESS for each in items.kinds])[items.kind[item]]
        has_name = (has_name | np.isin(item, list(items.own))) & self.items.is_distinct[stay]
        ordinal = self.items.heads.searchsorted(stay) + 1
        names = np.empty(len(who), object)
        names[~is_item] = processes.listed(who[~is_item])
        names[is_item] = [
            items.name(number) if is_named else f"item {place}"
            for number, is_named, place in zip(
                item.tolist(), has_name.tolist(), ordinal.tolist(), strict=True
            )
        ]
        return list(names)

    def _owners(self) -> Integers:
        """By stay: its customer. One who has queued elsewhere, and puts one item, goes on as it."""
        items, count = self.items, len(self._log.processes)
        maker = items.stays.process[items.thread]
        made = np.bincount(maker[items.heads], minlength=count)
        goes_on = (made == 1) & ~self.is_staff & np.isin(np.arange(count), self._holds.process)
        return np.where(goes_on[maker], maker, count + items.thread)

    def _uses(self) -> tuple[Marks, Mask]:
        """The waits and the holds; and for each item that staff handled, whether it had a hold."""
        waits, holds, makings = self._waits, self._holds, self.items.makings(self._log)
        makings = makings[self.is_staff[makings.process] & ~self.lends[makings.entity]]
        role = np.where(waits.beginning == Action.WAIT_TO_PUT, MarkRole.BLOCKED, MarkRole.WAITING)
        parts, is_used = [], np.zeros(len(self._handled), bool)
        for found, marks in (
            (waits, Marks.of(waits, role, who=waits.process)),
            (holds, Marks.of(holds, MarkRole.SERVED, who=holds.process, amount=holds.amount)),
        ):
            is_own = np.ones(len(found), bool)
            for having in self._handled, makings:
                (free,) = np.nonzero(is_own)
                item, spell = begun_within(self._log, having, found[is_own])
                spell = free[spell]
                amount = np.zeros(len(spell))  # the items of a batch share what they hold
                distinct, first = np.unique(spell, return_index=True)
                amount[first], is_own[distinct] = marks.amount[distinct], False
                who = self._owner[having.item[item]]
                parts.append(replace(marks[spell], who=who, amount=amount))
                if found is holds and having is self._handled:
                    is_used[item] = True
            parts.append(marks[is_own])
        return Marks.joined(*parts), is_used

    def _at_desks(self, is_used: Mask) -> Marks:
        """Staff who work on items without any resource are the units of the store."""
        carries = self._handled
        carries = carries[~np.isin(carries.process, carries.process[is_used])]
        carries = carries[np.isin(carries.entity, carries.entity[carries.end > carries.start])]
        unit = number_within(carries.entity, carries.process)
        marks = Marks.of(carries, MarkRole.SERVED, who=self._owner[carries.item], unit=unit)
        blocked = self._waits[self._waits.beginning == Action.WAIT_TO_PUT]
        carry, wait = begun_within(self._log, carries, blocked)
        np.minimum.at(marks.end, carry, blocked.start[wait])
        return marks

    def _loans(self) -> Marks:
        """The items of a store that lends them are its units."""
        carries = self.items.carries[self.lends[self.items.carries.entity]]
        unit = self.items.lent_units[carries.item]
        return Marks.of(carries, MarkRole.SERVED, who=carries.process, unit=unit)

    def _passes(self) -> Marks:
        """Balks, and the gets and puts that show in no other mark."""
        rows = self._log.rows
        chosen = rows.of(Action.GET, Action.PUT, Action.BALK)
        entity, action = rows.entity[chosen], rows.action[chosen]
        is_taken = (action == Action.GET) & ~self.lends[entity]
        is_shown = ~self.is_staff[rows.process[chosen]] & (is_taken | (action == Action.BALK))
        chosen = chosen[is_shown | (self._kinds[entity] == "container")]
        time, who, place = rows.time[chosen], rows.process[chosen], rows.entity[chosen]
        return Marks.new(
            who=who, place=place, role=MarkRole.PASSING, start=time, end=time, row=chosen
        )

    def _keep_blocked_on_units(self, marks: Marks) -> None:
        """A machine that only one process uses stands still while its part waits for room."""
        (after,) = np.nonzero(marks.role[1:] == MarkRole.BLOCKED)
        if not len(after):
            return
        size = len(self.lends)
        pairs = np.unique(self._holds.process * size + self._holds.entity)
        users = np.bincount(pairs % size, minlength=size)
        served, blocked = marks[after], marks[after + 1]
        stays = (served.who == blocked.who) & (served.role == MarkRole.SERVED)
        stays &= (served.end == blocked.start) & (served.unit != NO_UNIT)
        stays &= (users[served.place] <= 1) & ~self.lends[served.place]
        chosen = after[stays] + 1
        marks.place[chosen], marks.unit[chosen] = served.place[stays], served.unit[stays]
        marks.role[chosen] = MarkRole.BLOCKING

    def _with_gates(self, marks: Marks) -> Marks:
        if not len(marks):
            return marks
        log, lives, firsts = self._log, self._lives, marks.firsts()
        size = len(log.processes) + len(self.items.stays)
        born, gone = np.full(size, np.inf), np.full(size, -np.inf)
        born[lives.process], gone[lives.process] = lives.start, Marks.of(lives, 0).end
        np.maximum.at(gone, self._owner[self._handled.item], Marks.of(self._handled, 0).end)
        who, last = marks.who[firsts], marks[np.append(firsts[1:], len(marks)) - 1]
        born = np.minimum(born[who], marks.start[firsts])
        gone = np.maximum(gone[who], np.maximum.reduceat(marks.end, firsts))
        quits = np.append(
            log.rows.of(Action.BALK), self._waits.first_row[self._waits.ending == Action.LEAVE]
        )
        way_out = len(log.entities) + 1 + np.isin(last.row, quits)
        comes = self.come_and_go(who)
        gate = {"who": who, "role": MarkRole.PASSING}
        arrivals = Marks.new(**gate, place=len(log.entities), start=born, end=born)
        exits = Marks.new(**gate, place=way_out, start=gone, end=gone, row=len(log.rows))
        return Marks.joined(marks, arrivals[comes], exits[comes & (gone < np.inf)]).by_customer()


def _pairs(found: Spells) -> list[tuple[int, int]]:
    stride = int(found.entity.max(initial=0)) + 1
    return [divmod(x, stride) for x in np.unique(found.process * stride + found.entity).tolist()]


def of_steps(entity: int, role: MarkRole, steps: StepFunction) -> Marks:
    end = np.append(steps.time[1:], np.inf)
    marks = Marks.new(place=entity, role=role, amount=steps.value, start=steps.time, end=end)
    return marks[(marks.end > marks.start) & (marks.amount != 0)]
