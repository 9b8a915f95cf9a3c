"""Numbers the units that a model does not tell apart, so that a run need not spend time on it."""

import numpy as np

from cimba._log.dealing import deal
from cimba._log.format import NO_UNIT, Action, Integers, LoggedEntity, Rows

MOST_AT_ONCE = 16  # a pool that deals in more holds stuff, and not things
# Not an Action, since no finished log has it: the model has begun to number a pool's units itself,
# and gives this number to one that the process holds.
NUMBER = 21


def numbered(rows: Rows, entities: list[LoggedEntity]) -> Rows:
    """A request gets the lowest free numbers, and a release gives back the latest."""
    chosen = rows.of(Action.ACQUIRE, Action.RELEASE, Action.PREEMPTED, NUMBER)
    is_single = np.array([each.is_single for each in entities])[rows.entity[chosen]]
    rows.unit[chosen[is_single]] = 0
    copies, units = np.ones(len(rows), np.uint32), {}
    copies[rows.action == NUMBER] = 0
    for own in rows.by_entity(chosen[~is_single], len(entities)):
        is_blank = rows.unit[own] == NO_UNIT
        blank = own[is_blank]
        if len(blank) and (rows.amount[blank].max() <= MOST_AT_ONCE or not is_blank.all()):
            copies[blank] = rows.amount[blank]
            units[rows.entity[own[0]]] = _numbers(rows, blank, own[rows.action[own] == NUMBER])
    if (copies != 1).any():
        source = np.arange(len(rows)).repeat(copies)
        rows = rows[source]
        rows.amount[1:][source[1:] == source[:-1]] = 0
        chosen = rows.of(Action.ACQUIRE, Action.RELEASE, Action.PREEMPTED)
    blanks = rows.by_entity(chosen[rows.unit[chosen] == NO_UNIT], len(entities))
    for entity, numbers in units.items():
        rows.unit[blanks[entity]] = numbers
    return rows


def _numbers(rows: Rows, blank: Integers, given: Integers) -> Integers:
    """Of each unit in the `blank` rows, to agree with those that the model has `given` since."""
    amounts = rows.amount[blank].astype(np.int64)
    changes = np.where(rows.action[blank] == Action.ACQUIRE, amounts, -amounts)
    numbers, held, free = deal(rows.process[blank], changes)
    if not len(given):
        return numbers
    holders = dict.fromkeys(rows.process[given].tolist())
    before = [unit for each in holders for unit in held.get(each, ())]
    renumbered = np.arange(numbers.max(initial=-1) + 1)
    renumbered[before + sorted(free)] = np.arange(len(renumbered))
    return renumbered[numbers]
