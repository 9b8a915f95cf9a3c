"""Reads the table of text that a study saved by an earlier cimba has in place of a log."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cimba._log.format import NO_UNIT, Action, Clock, Entity, EntityKind, Names, Record, Rows


def record_of(table: NDArray[np.void], clock: Clock) -> Record:
    """That table has no items or capacities, and does not say when a wait was served."""
    names = ["", *(x for x in dict.fromkeys(table["entity"].tolist()) if x)]
    is_unit = {x: re.fullmatch(r"(.+)\[(\d+)\]", x) for x in names}
    used = set(table["entity"][~np.isin(table["action"], ("fail", "repair", "capacity"))].tolist())
    is_unit = {x: m for x, m in is_unit.items() if m and m[1] in names and x not in used}
    names = [x for x in names if x not in is_unit]
    numbers = {name: number for number, name in enumerate(names)}
    kinds: dict[int, EntityKind] = {}
    cells: list[list[Any]] = []
    waiting: dict[tuple[int, int], int] = {}
    held: dict[int, float] = defaultdict(float)
    most: dict[int, float] = defaultdict(float)
    units = table["unit"].tolist() if "unit" in (table.dtype.names or ()) else [""] * len(table)
    listed = table[["time", "process_id", "entity", "action", "amount", "priority"]].tolist()
    for (time, who, name, verb, amount, priority), unit in zip(listed, units, strict=True):
        if match := is_unit.get(name):
            name, unit = match[1], match[2]
        action, where = Action[verb.upper()], numbers[name]
        if action in (Action.ACQUIRE, Action.PUT, Action.GET) and (who, where) in waiting:
            place = waiting.pop((who, where))
            cells[place][1] = Action.WAIT_TO_PUT if action == Action.PUT else Action.WAIT
            cells.append([time, Action.SERVED, who, where, NO_UNIT, 0, 0, priority])
        elif action == Action.WAIT:
            waiting[who, where] = len(cells)
        elif action == Action.LEAVE and waiting.pop((who, where), None) is None:
            action = Action.BALK
        if action in (Action.PUT, Action.GET, Action.SIGNAL):
            kinds[where] = "condition" if action == Action.SIGNAL else "container"
        if action in (Action.ACQUIRE, Action.RELEASE, Action.PREEMPTED):
            held[where] += amount if action == Action.ACQUIRE else -amount
            most[where] = max(most[where], held[where])
            unit = unit or ("0" if most[where] == 1 else "")
        for each in unit.split() or [NO_UNIT]:
            cells.append([time, action, who, where, int(each), 0, np.nan_to_num(amount), priority])
            amount = 0
    types = np.float64, np.uint8, *[np.int64] * 4, np.float64, np.int64
    rows = Rows(*(np.array([x[i] for x in cells], kind) for i, kind in enumerate(types)))
    entities = [Entity(x, kinds.get(i, "resource")) for i, x in enumerate(names)]
    entities = [replace(x, capacity=most.get(i, np.inf)) for i, x in enumerate(entities)]
    ids, firsts = np.unique(np.append(0, table["process_id"]), return_index=True)
    bodies, kind = np.unique(np.append("", table["process"])[firsts], return_inverse=True)
    nothing = Names([""], np.zeros(1, np.int64))
    return Record(rows, Names(bodies.tolist(), kind), entities, nothing, clock)
