"""Follows the items of stores, for models in which those are the customers.

A *thread* is the stays in stores that one customer had. A stay leads to the next stay of the same
object. Where that cannot be told, as with a number, a string or a tuple that is made anew at each
step, it leads to the next thing that its taker puts.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cimba._log import spells
from cimba._log.format import Action, Integers, LogContents
from cimba._log.spells import Spells

Mask = NDArray[np.bool_]
NOWHERE = -1
_REPAIR = "_repair"  # the kind of process with which a breakdown calls its crew
LEAST_ERRANDS = 3  # at one store, for a process to be staff
LEAST_RETURNED = 0.8  # of what is taken from a store, for its items to be servers
MOST_LOST = 0.5  # of its items, likewise


@dataclass
class ItemTraffic:
    stays: Spells
    carries: Spells  # each one's `item` is its stay's place in `stays`
    thread: Integers  # by stay: the first stay of its thread
    is_distinct: Mask  # by stay: its object is never in two places at once
    lends: Mask  # by entity: those who take its items bring them back, as with a store of nurses

    @classmethod
    def of(cls, log: LogContents) -> "ItemTraffic":
        stays = spells.stays(log)
        following, is_distinct = _next_of_same_object(stays)
        carries = _carries(log, stays)
        put = _next_put_by_taker(log, stays, carries, following)
        # Of several items that are made into one, the first goes on.
        onward, first = np.unique(put, return_index=True)
        following[carries.item[first[onward != NOWHERE]]] = onward[onward != NOWHERE]
        put = np.where(put == NOWHERE, following[carries.item], put)

        is_put_by_taker = (put != NOWHERE) & (stays.process[put] == carries.process)
        is_cut = is_put_by_taker | (put != NOWHERE) & (stays.first_row[put] < carries.last_row)
        carries = replace(
            carries,
            end=np.where(is_cut, stays.start[put], carries.end),
            last_row=np.where(is_cut, stays.first_row[put], carries.last_row),
            ending=np.where(is_cut, Action.PUT, carries.ending).astype(np.uint8),
        )
        is_returned = is_put_by_taker & (stays.entity[put] == carries.entity)
        ended, returned = (
            np.bincount(carries.entity[chosen], minlength=len(log.entities))
            for chosen in (carries.ending != Action.NONE, is_returned)
        )
        # Work that mostly goes round again, as in a round robin, does leave in the end.
        onward = following[carries.item]
        is_gone = (onward == NOWHERE) | (stays.entity[onward] != carries.entity)
        gone = carries.entity[is_gone & (carries.ending != Action.NONE)]
        lends = returned > LEAST_RETURNED * ended
        thread = _first_of_thread(following)
        for store in np.flatnonzero(lends).tolist():
            threads = np.unique(thread[stays.entity == store])
            lends[store] = np.count_nonzero(gone == store) <= MOST_LOST * len(threads)
        return cls(stays, carries, thread, is_distinct, lends)

    @property
    def heads(self) -> Integers:
        return np.flatnonzero(self.thread == np.arange(len(self.thread)))

    @cached_property
    def lent_units(self) -> Integers:
        """By stay in a store that lends: the number of its item there."""
        is_lent, units = self.lends[self.stays.entity], np.zeros(len(self.stays), np.int64)
        units[is_lent] = number_within(self.stays.entity[is_lent], self.thread[is_lent])
        return units

    @cached_property
    def stock(self) -> Integers:
        """By entity: how many items it has to lend."""
        counts = np.zeros(len(self.lends), np.int64)
        np.maximum.at(counts, self.stays.entity, self.lent_units + 1)
        return counts * self.lends

    def makings(self, log: LogContents) -> Spells:
        """The time before each thread's first put, since its maker last put or took anything."""
        rows, heads = log.rows, self.heads
        moves = rows.of(Action.PUT, Action.GET)
        moves = moves[rows.item[moves] != 0]
        moves = moves[np.argsort(rows.process[moves], kind="stable")]
        previous = np.full(len(rows), -1)
        is_same = rows.process[moves[1:]] == rows.process[moves[:-1]]
        previous[moves[1:][is_same]] = moves[:-1][is_same]
        first = self.stays[heads]
        return replace(
            first, item=heads, first_row=previous[first.first_row], last_row=first.first_row
        )


def staff(log: LogContents, lives: Spells, items: ItemTraffic) -> Mask:
    """By process: it works all the time, keeps coming back to one store, or does repairs."""
    is_staff = np.zeros(len(log.processes), bool)
    is_staff[lives.process] = (lives.start <= log.clock.start) & (lives.ending == Action.NONE)
    is_staff &= ~_only_visit(log, is_staff)
    is_staff[0] = True
    is_staff |= np.array([each == _REPAIR for each in log.processes.kinds])[log.processes.kind]
    for errands in items.stays, items.carries:
        errands = errands[~items.lends[errands.entity]]
        pairs, counts = np.unique(
            errands.process * len(log.entities) + errands.entity, return_counts=True
        )
        is_staff[pairs[counts >= LEAST_ERRANDS] // len(log.entities)] = True
    return is_staff


def _only_visit(log: LogContents, among: Mask) -> Mask:
    """By process: it has used nothing but resources, and has had none of them twice."""
    rows = log.rows[among[log.rows.process] & (log.rows.entity != 0)]
    is_resource = np.array([each.kind == "resource" for each in log.entities])
    taken = rows[(rows.action == Action.ACQUIRE) & (rows.amount > 0)]
    pairs, counts = np.unique(taken.process * len(is_resource) + taken.entity, return_counts=True)
    only_visits = np.zeros(len(among), bool)
    only_visits[rows.process] = True
    only_visits[rows.process[~is_resource[rows.entity]]] = False
    only_visits[pairs[counts > 1] // len(is_resource)] = False
    return only_visits


def begun_within(log: LogContents, outer: Spells, inner: Spells) -> tuple[Integers, Integers]:
    """The places of each pair of one process's spells in which the inner begins in the outer."""
    if not len(outer):
        return outer.process, outer.process
    stride = len(log.rows) + 2
    keys = inner.process * stride + inner.first_row
    order = np.argsort(keys, kind="stable")
    low, high = (
        np.searchsorted(keys[order], outer.process * stride + row)
        for row in (outer.first_row, outer.last_row)
    )
    counts = high - low
    return np.arange(len(outer)).repeat(counts), order[ranges(low, counts)]


def number_within(groups: Integers, members: Integers) -> Integers:
    """Numbers the distinct members of each group from 0."""
    stride = int(members.max(initial=0)) + 1
    pairs, places = np.unique(groups * stride + members, return_inverse=True)
    return np.asarray(places - np.searchsorted(pairs, groups * stride))


def ranges(starts: Integers, counts: Integers) -> Integers:
    """All of `range(start, start + count)`, one after another."""
    offsets = (starts - np.cumsum(counts) + counts).repeat(counts)
    return np.asarray(np.arange(len(offsets)) + offsets)


def _next_of_same_object(stays: Spells) -> tuple[Integers, Mask]:
    order = np.argsort(stays.item, kind="stable")
    is_same = stays.item[order[1:]] == stays.item[order[:-1]]
    earlier, later = order[:-1][is_same], order[1:][is_same]
    overlaps = stays.first_row[later] < stays.last_row[earlier]
    is_distinct = ~np.isin(stays.item, stays.item[earlier[overlaps]])
    following = np.full(len(stays), NOWHERE)
    following[earlier] = later
    return np.where(is_distinct, following, NOWHERE), is_distinct


def _carries(log: LogContents, stays: Spells) -> Spells:
    """With each stay as an item of its own, a carry lasts until its process comes back."""
    numbers = np.zeros(len(log.rows) + 1, np.int64)
    numbers[stays.first_row] = numbers[stays.last_row] = np.arange(1, len(stays) + 1)
    rows = replace(log.rows, item=numbers[:-1])
    found = spells.carries(LogContents(rows, log.processes, log.entities, log.items, log.clock))
    return replace(found, item=found.item - 1)


def _next_put_by_taker(
    log: LogContents, stays: Spells, carries: Spells, following: Integers
) -> Integers:
    """By carry whose object is not seen again: the first new stay that its process began."""
    is_new = np.ones(len(stays), bool)
    is_new[following[following != NOWHERE]] = False
    new, lost = np.flatnonzero(is_new), np.flatnonzero(following[carries.item] == NOWHERE)
    carry, stay = begun_within(log, carries[lost], stays[new])
    carry, first = np.unique(carry, return_index=True)
    put = np.full(len(carries), NOWHERE)
    put[lost[carry]] = new[stay[first]]
    return put


def _first_of_thread(following: Integers) -> Integers:
    first = np.arange(len(following))
    first[following[following != NOWHERE]] = np.flatnonzero(following != NOWHERE)
    while not np.array_equal(further := first[first], first):
        first = further
    return first
