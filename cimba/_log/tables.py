"""A log in words: all of its rows, or the journey of one process or item."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cimba._engine._series import Columns
from cimba._log import spells
from cimba._log.format import NO_UNIT, Action, LogContents
from cimba._log.spells import Spells

_SHOWN_AS = {Action.WAIT_TO_PUT: Action.WAIT, Action.BALK: Action.LEAVE}
_ACTIONS = np.array([_SHOWN_AS.get(each, each).name.lower() for each in Action])
_HOLDING = Action.ACQUIRE, Action.RELEASE, Action.PREEMPTED
_MOVING = Action.PUT, Action.GET, Action.CANCEL
_WITH_AMOUNT = *_HOLDING, *_MOVING, Action.SIGNAL, Action.CAPACITY, Action.LEVEL
_OUTCOMES = {
    Action.NONE: "unfinished",
    Action.STOP: "stopped",
    Action.LEAVE: "gave up",
    Action.PREEMPTED: "preempted",
    Action.CANCEL: "cancelled",
}


def event_columns(log: LogContents) -> Columns:
    """A row for each call. Being served has none, since the row for what it got says so."""
    is_holding = np.isin(log.rows.action, _HOLDING)
    is_more = is_holding & (log.rows.amount == 0)
    is_shown = ~is_more & (log.rows.action != Action.SERVED)
    rows, entity, unit = log.rows[is_shown], _entity_names(log), _unit_numbers(log, is_holding)
    for row in np.flatnonzero(is_more).tolist()[::-1]:
        unit[row - 1] += f" {unit[row]}"
    is_its_own = np.isin(rows.action, (Action.FAIL, Action.REPAIR, Action.CAPACITY))
    is_its_own &= rows.unit != NO_UNIT
    entity = entity[rows.entity]
    if is_its_own.any():
        entity = np.where(is_its_own, np.char.add(entity, np.char.mod("[%d]", rows.unit)), entity)
    processes = np.array(log.processes.kinds, object)[log.processes.kind]
    processes[list(log.processes.own)] = list(log.processes.own.values())
    dated = {} if log.clock.start_date is None else {"date": log.clock.dates(rows.time)}
    return {
        "time": rows.time,
        "process": processes.astype(str)[rows.process],
        "process_id": rows.process,
        "entity": entity,
        "action": _ACTIONS[rows.action],
        "amount": np.where(np.isin(rows.action, _WITH_AMOUNT), rows.amount, np.nan),
        "priority": rows.priority,
        "unit": unit[is_shown].astype(str),
        "item": log.items.names(rows.item),
        **dated,
    }


def _entity_names(log: LogContents) -> NDArray[np.str_]:
    return np.array([each.name for each in log.entities], str)


def _unit_numbers(log: LogContents, is_holding: NDArray[np.bool_]) -> NDArray[np.object_]:
    is_pool = np.array([not each.is_single for each in log.entities])[log.rows.entity]
    units = np.where(is_holding & is_pool, log.rows.unit, NO_UNIT)
    return np.array([*map(str, range(units.max(initial=0) + 1)), ""], object)[units]


class _JourneyLeg(NamedTuple):
    row: int
    start: float
    end: float
    activity: str
    entity: str = ""
    unit: str = ""
    other: str = ""  # the item of a process's journey, or the process of an item's
    amount: float = np.nan
    outcome: str = ""


def _legs(
    log: LogContents, found: Spells, activity: str, others: NDArray[np.str_]
) -> list[_JourneyLeg]:
    legs = []
    for place in range(len(found)):
        entity, unit = log.entities[found.entity[place]], int(found.unit[place])
        is_to_put = found.beginning[place] == Action.WAIT_TO_PUT
        leg = _JourneyLeg(
            found.first_row[place],
            found.start[place],
            found.end[place],
            "waits to put" if is_to_put else activity,
            entity.name,
            "" if unit == NO_UNIT or entity.is_single else entity.unit_name(unit),
            others[place],
            found.amount[place] or np.nan,
            _OUTCOMES.get(found.ending[place], ""),
        )
        legs.append(leg)
    return legs


def process_journey(log: LogContents, process: int) -> Columns:
    own = replace(log, rows=log.rows[log.rows.process == process])
    kinds = {"lives": spells.lives(own), "waits": spells.waits(own), "holds": spells.holds(own)}
    legs = [
        leg for name, x in kinds.items() for leg in _legs(log, x, name, log.items.names(x.item))
    ]
    rows = own.rows
    verbs = {Action.BALK: "balks", Action.PUT: "puts", Action.GET: "gets", Action.CANCEL: "cancels"}
    for row in rows.of(*verbs).tolist():
        time, entity = rows.time[row], log.entities[rows.entity[row]].name
        item, amount = log.items.name(rows.item[row]), rows.amount[row] or np.nan
        legs.append(_JourneyLeg(row, time, time, verbs[rows.action[row]], entity, "", item, amount))
    return _journey(log, legs, "item")


def item_journey(log: LogContents, item: int) -> Columns:
    stays, carries = (x[x.item == item] for x in (spells.stays(log), spells.carries(log)))
    legs = _legs(log, stays, "waits", np.full(len(stays), ""))
    carried = _legs(log, carries, "is with", log.processes.names(carries.process))
    columns = _journey(log, legs + [leg._replace(entity="") for leg in carried], "process")
    del columns["unit"], columns["amount"]
    return columns


def _journey(log: LogContents, legs: list[_JourneyLeg], other: str) -> Columns:
    legs.sort(key=lambda leg: leg.row)
    columns = {
        name: np.array([getattr(leg, name) for leg in legs]) for name in _JourneyLeg._fields[1:]
    }
    start, end = columns.pop("start"), columns.pop("end")
    times: Columns = {"start": start, "end": end, "duration": end - start}
    if log.clock.start_date is not None:
        times = {"date": log.clock.dates(start), **times}
    return times | {other if name == "other" else name: x for name, x in columns.items()}
