"""Who waited where, and who held what, from when to when: the one reading of a log's rows."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cimba._log.format import NO_UNIT, Action, Floats, Integers, LogContents, selection

MOST_UNITS = 10_000  # a larger capacity stands for no bound, so only the units in use count


@dataclass(frozen=True)
class Spells:
    """Columns with an entry for each spell, in order of their first rows.

    The first five are those of the row that began it. One that outlasts the log ends when that
    does, with the ending NONE.
    """

    process: Integers
    entity: Integers
    unit: Integers
    item: Integers
    amount: Floats
    start: Floats
    end: Floats
    beginning: NDArray[np.uint8]  # the actions of the two rows
    ending: NDArray[np.uint8]
    first_row: Integers  # -1 if it was so from the start
    last_row: Integers  # the number of rows, if it outlasts the log

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, chosen: Any) -> Self:
        """Those that a mask, a slice or an array of places chooses."""
        chosen = selection(chosen)
        return type(self)(*(getattr(self, each.name)[chosen] for each in fields(self)))

    @classmethod
    def joined(cls, *parts: Self) -> Self:
        columns = (np.concatenate([getattr(x, each.name) for x in parts]) for each in fields(cls))
        whole = cls(*columns)
        return whole[np.argsort(whole.first_row, kind="stable")]


class StepFunction(NamedTuple):
    """A value that holds from each time until the next, and from the last until the log's end."""

    time: Floats
    value: Floats


def _between(log: LogContents, first: Integers, last: Integers) -> Spells:
    rows, order = log.rows, np.argsort(first, kind="stable")
    first, last = first[order], last[order]
    has_ended, within = last < len(rows), np.minimum(last, len(rows) - 1)
    return Spells(
        rows.process[first],
        rows.entity[first],
        rows.unit[first],
        rows.item[first],
        rows.amount[first],
        rows.time[first],
        np.where(has_ended, rows.time[within], log.clock.end),
        rows.action[first],
        rows.action[within] * has_ended,
        first,
        last,
    )


class _Groups:
    """Some rows, sorted so that those which agree in the columns `by` follow each other."""

    def __init__(self, log: LogContents, chosen: Integers, *by: Integers):
        keys = [column[chosen] for column in by]
        sizes = [int(each.max(initial=0)) + 2 for each in keys]  # a unit may be -1
        if math.prod(sizes) < 2**62:
            keys = [np.ravel_multi_index([each + 1 for each in keys], sizes, order="F")]
        order = np.lexsort(keys)
        self.rows = chosen[order]
        self.is_first = np.arange(len(chosen)) == 0
        for key in keys:
            self.is_first[1:] |= np.diff(key[order]) != 0
        # The next row of each one's group, or else the number of rows.
        self.following = np.where(np.roll(self.is_first, -1), len(log.rows), np.roll(self.rows, -1))

    def totals(self, changes: NDArray[Any]) -> NDArray[Any]:
        """The running sum within each group."""
        sums = np.cumsum(changes)
        return np.asarray(sums - (sums - changes)[self.is_first][np.cumsum(self.is_first) - 1])


def _until_next(log: LogContents, begin: list[Action], end: list[Action], *by: Integers) -> Spells:
    groups = _Groups(log, log.rows.of(*begin, *end), *by)
    begins = np.isin(log.rows.action[groups.rows], begin)
    return _between(log, groups.rows[begins], groups.following[begins])


def lives(log: LogContents) -> Spells:
    """Each process, from its start to its END or STOP."""
    return _until_next(log, [Action.START], [Action.END, Action.STOP], log.rows.process)


def waits(log: LogContents) -> Spells:
    """Each stay in a line. It begins with WAIT or WAIT_TO_PUT, and ends with SERVED or LEAVE."""
    rows, begin = log.rows, [Action.WAIT, Action.WAIT_TO_PUT]
    found = _until_next(
        log, begin, [Action.SERVED, Action.LEAVE], rows.unit, rows.process, rows.entity
    )
    return replace(found, unit=np.full(len(found), NO_UNIT))


def holds(log: LogContents) -> Spells:
    """Each time that a process held a unit, until a RELEASE or until it was PREEMPTED.

    Where the units have no numbers, a spell lasts while the amount that the process holds is the
    same, so it may also begin with a release, or end with an ACQUIRE.
    """
    rows = log.rows
    chosen = rows.of(Action.ACQUIRE, Action.RELEASE, Action.PREEMPTED)
    groups = _Groups(log, chosen, rows.process, rows.unit, rows.entity)
    sizes = np.where(rows.unit[groups.rows] == NO_UNIT, rows.amount[groups.rows], 1)
    held = groups.totals(np.where(rows.action[groups.rows] == Action.ACQUIRE, sizes, -sizes))
    first = groups.rows[held > 0]
    found = _between(log, first, groups.following[held > 0])
    return replace(found, amount=held[held > 0][np.argsort(first)])


def stays(log: LogContents) -> Spells:
    """Each item's time in a store, until a GET or a CANCEL. The process is the one that put it.

    Of an item that is there several times over, the first to come is the first to go.
    """
    rows = log.rows
    chosen = rows.of(Action.PUT, Action.GET, Action.CANCEL)
    groups = _Groups(log, chosen[rows.item[chosen] != 0], rows.item, rows.entity)
    is_put = rows.action[groups.rows] == Action.PUT
    # The nth to leave a group is the nth to have come.
    earlier_puts = np.cumsum(is_put) - groups.totals(is_put.astype(np.int64))
    places = earlier_puts + groups.totals((~is_put).astype(np.int64)) - 1
    last = np.full(np.count_nonzero(is_put), len(rows))
    last[places[~is_put]] = groups.rows[~is_put]
    return _between(log, groups.rows[is_put], last)


def carries(log: LogContents) -> Spells:
    """Each time that a process had an item which it took from a store, the spell's entity.

    That lasts until the item's next PUT. If there is none, it lasts until the process next waits
    or takes at that store, at a later time or after something else, or until it ends.
    """
    rows = log.rows
    moves = rows.of(Action.PUT, Action.GET)
    moves = moves[rows.item[moves] != 0]
    groups = _Groups(log, moves, rows.item)
    is_get = rows.action[groups.rows] == Action.GET
    first, last = groups.rows[is_get], groups.following[is_get]
    is_put_on = np.append(rows.action, Action.NONE)[last] == Action.PUT
    if not len(first):
        return _between(log, first, last)
    return _between(log, first, np.where(is_put_on, last, _next_errand(log)[first]))


def _next_errand(log: LogContents) -> Integers:
    """For each row of a GET: where its process came back for more, or else ended."""
    rows, life = log.rows, lives(log)
    groups = _Groups(log, rows.of(Action.GET, Action.WAIT), rows.process, rows.entity)
    # A batch is taken in rows that follow each other at one time.
    is_get = rows.action[groups.rows] == Action.GET
    joins_next = is_get & np.roll(is_get, -1) & (groups.following == groups.rows + 1)
    joins_next &= groups.following < len(rows)
    joins_next &= rows.time[groups.rows] == np.roll(rows.time[groups.rows], -1)
    (batch_ends,) = np.nonzero(~joins_next)
    following = groups.following[batch_ends[np.searchsorted(batch_ends, np.arange(len(is_get)))]]
    ends, found = np.full(len(log.processes), len(rows)), np.zeros(len(rows), np.int64)
    ends[life.process] = life.last_row
    found[groups.rows] = np.minimum(following, ends[rows.process[groups.rows]])
    return np.maximum(found, np.arange(len(rows)))


def downs(log: LogContents) -> Spells:
    """Each breakdown: of one unit, or with NO_UNIT of the whole entity."""
    return _until_next(log, [Action.FAIL], [Action.REPAIR], log.rows.unit, log.rows.entity)


def states(log: LogContents) -> Spells:
    """Each time that a Status had one label, which is the spell's item."""
    return _until_next(log, [Action.STATUS], [], log.rows.entity)


def unit_counts(log: LogContents) -> Integers:
    """By entity, how many units it has ever had. It is 0 unless they are numbered."""
    rows = log.rows
    sizes = [x.capacity if x.capacity <= MOST_UNITS else 0 for x in log.entities]
    counts = np.array(
        [max(size, len(x.units)) for size, x in zip(sizes, log.entities, strict=True)]
    )
    changes, taken = rows.of(Action.CAPACITY), rows.of(Action.ACQUIRE)
    changes = changes[rows.amount[changes] <= MOST_UNITS]
    counts = counts.astype(np.float64)
    np.maximum.at(counts, rows.entity[changes], rows.amount[changes])
    np.maximum.at(counts, rows.entity[taken], rows.unit[taken] + 1.0)
    counts[rows.entity[taken[rows.unit[taken] == NO_UNIT]]] = 0
    counts[[each.kind != "resource" for each in log.entities]] = 0
    return counts.astype(np.int64)


def off_duty(log: LogContents) -> Spells:
    """Each time that a unit was off duty. It may be held meanwhile, which is overtime.

    Where only the whole entity has a capacity, the units with the highest numbers are off duty.
    """
    rows, counts = log.rows, unit_counts(log)
    changes = rows.by_entity(rows.of(Action.CAPACITY), len(log.entities))
    own = _until_next(log, [Action.CAPACITY], [], rows.unit, rows.entity)
    parts = [own[(own.unit != NO_UNIT) & (own.amount == 0)]]
    for number, entity in enumerate(log.entities):
        if counts[number] and not entity.units and len(changes[number]):
            parts.append(_above_capacity(log, number, changes[number], counts[number]))
    found = Spells.joined(*parts)
    return found[found.end > found.start]


def _above_capacity(log: LogContents, entity: int, changes: Integers, units: int) -> Spells:
    levels = np.minimum([units, log.entities[entity].capacity, *log.rows.amount[changes]], units)
    levels = np.append(levels, units).astype(np.int64)
    at, steps = np.array([-1, *changes, len(log.rows)]), np.diff(levels)

    def crossings(sign: int) -> tuple[Integers, Integers]:
        sizes = np.maximum(sign * steps, 0)
        lowest = np.minimum(levels[:-1], levels[1:])
        unit = np.arange(sizes.sum()) + (lowest - np.cumsum(sizes) + sizes).repeat(sizes)
        order = np.argsort(unit, kind="stable")
        return unit[order], at.repeat(sizes)[order]

    (unit, first), (_, last) = crossings(-1), crossings(1)
    found, order = _between(log, first, last), np.argsort(first, kind="stable")
    start = np.where(found.first_row < 0, _made_at(log, entity), found.start)
    none = np.zeros(len(found), np.int64)
    found = replace(
        found, process=none, item=none, amount=np.zeros(len(found)), entity=none + entity
    )
    beginning = np.full(len(found), Action.CAPACITY, np.uint8)
    return replace(found, unit=unit[order], start=start, beginning=beginning)


def _made_at(log: LogContents, entity: int) -> float:
    return max(log.clock.start, log.entities[entity].made_at)


_SIGNS = np.zeros(len(Action))
_SIGNS[[Action.ACQUIRE, Action.PUT]] = 1
_SIGNS[[Action.RELEASE, Action.PREEMPTED, Action.GET, Action.CANCEL]] = -1


def _steps(
    log: LogContents, entity: int, chosen: Integers, first: float, values: Floats
) -> StepFunction:
    return StepFunction(
        np.append(_made_at(log, entity), log.rows.time[chosen]), np.append(first, values)
    )


def levels(log: LogContents) -> list[StepFunction]:
    """By entity: the units in use, the items or the amount in it, or a Level's value."""
    rows, found = log.rows, []
    chosen = np.flatnonzero((_SIGNS[rows.action] != 0) | (rows.action == Action.LEVEL))
    for number, own in enumerate(rows.by_entity(chosen, len(log.entities))):
        entity, values = log.entities[number], rows.amount[own]
        if entity.kind != "level":
            values = entity.level + np.cumsum(_SIGNS[rows.action[own]] * values)
        found.append(_steps(log, number, own, entity.level, values))
    return found


def capacities(log: LogContents) -> list[StepFunction]:
    """By entity: its capacity, which breakdowns do not change."""
    rows, changes = log.rows, log.rows.of(Action.CAPACITY)
    changes = changes[rows.unit[changes] == NO_UNIT]
    return [
        _steps(log, number, own, log.entities[number].capacity, rows.amount[own])
        for number, own in enumerate(rows.by_entity(changes, len(log.entities)))
    ]


def line_lengths(log: LogContents) -> list[StepFunction]:
    """By entity: how many wait there, whether to acquire, to get or to put."""
    rows, found = log.rows, []
    chosen = rows.of(Action.WAIT, Action.WAIT_TO_PUT, Action.SERVED, Action.LEAVE)
    for number, own in enumerate(rows.by_entity(chosen, len(log.entities))):
        changes = np.where(rows.action[own] <= Action.WAIT_TO_PUT, 1.0, -1.0)
        found.append(_steps(log, number, own, 0, np.cumsum(changes)))
    return found
