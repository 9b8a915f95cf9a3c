"""Places the stations on a grid, so that the routes that were taken run from left to right."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from cimba._engine._series import Floats

MOST_COLUMNS = 5
MOST_ROWS = 5  # in one column; more stations at one stage go on in the next
LEAST_SHARE = 0.02  # of a station's departures and of another's arrivals, to get an arrow


class GridPosition(NamedTuple):
    column: int
    row: int


class Arrow(NamedTuple):
    origin: int
    target: int
    share: float  # of those who left the origin


def main_routes(moves: Floats) -> list[Arrow]:
    """`moves` counts them by origin and target."""
    onward = moves / np.maximum(moves.sum(axis=1, keepdims=True), 1)
    inward = moves / np.maximum(moves.sum(axis=0, keepdims=True), 1)
    pairs = np.argwhere((onward >= LEAST_SHARE) | (inward >= 0.5)).tolist()
    return [Arrow(origin, target, float(onward[origin, target])) for origin, target in pairs]


def flow_order(moves: Floats, exits: Sequence[int]) -> list[int]:
    """Each time, the station that gets the least share of its customers from those still left."""
    left = [each for each in range(len(moves)) if each not in exits]
    totals, order = np.maximum(moves.sum(axis=0), 1), []
    while left:
        pending = moves[np.ix_(left, left)].sum(axis=0) / totals[left]
        order.append(left.pop(int(pending.argmin())))
    return [*order, *exits]


def arranged(
    order: Sequence[int], routes: Sequence[Arrow], exits: Sequence[int]
) -> dict[int, GridPosition]:
    """A column for each stage. A long flow turns back below, and what is on no route comes last.

    The first of the `exits` ends the flow, and any other stands beside it.
    """
    rank = {station: place for place, station in enumerate(order)}
    before = defaultdict(list)
    for origin, target, _ in routes:
        if rank[origin] < rank[target]:
            before[target].append(origin)
    on_routes = {station for route in routes for station in route[:2]}
    stage: dict[int, int] = {}
    for station in (each for each in order if each in on_routes and each not in exits[:1]):
        stage[station] = 1 + max((stage[each] for each in before[station]), default=-1)
    stage |= dict.fromkeys(exits[:1], 1 + max(stage.values(), default=-1))

    columns: list[list[int]] = []
    height: dict[int, float] = {}
    for _, members in groupby(sorted(stage, key=stage.__getitem__), stage.__getitem__):
        # Each stays level with those that feed it, so that few arrows cross.
        level = {x: np.mean([height[each] for each in before[x]] or [0]) for x in members}
        own = sorted(level, key=lambda each: (each in exits, level[each]))
        height |= {station: place - len(own) / 2 for place, station in enumerate(own)}
        columns += [own[first : first + MOST_ROWS] for first in range(0, len(own), MOST_ROWS)]
    cells = _snaked(columns)
    width = max([3, *(cell.column + 1 for cell in cells.values())])
    top = max((cell.row + 1 for cell in cells.values()), default=0)
    for place, station in enumerate(each for each in order if each not in cells):
        cells[station] = GridPosition(place % width, top + place // width)
    return cells


def _snaked(columns: list[list[int]]) -> dict[int, GridPosition]:
    width = MOST_COLUMNS if len(columns) <= MOST_COLUMNS else MOST_COLUMNS - 1
    cells, top = {}, 0
    for band, first in enumerate(range(0, len(columns), width)):
        own = columns[first : first + width]
        rows = max(map(len, own))
        for place, stations in enumerate(own):
            column = width - 1 - place if band % 2 else place
            for row, station in enumerate(stations, top + (rows - len(stations)) // 2):
                cells[station] = GridPosition(column, row)
        top += rows
    return cells


def with_given(
    cells: Mapping[int, GridPosition], given: Mapping[int, GridPosition]
) -> dict[int, GridPosition]:
    """A station whose cell was given to another moves down to the first that is free."""
    placed = dict(given)
    for station, cell in cells.items():
        while station not in placed:
            if cell not in placed.values():
                placed[station] = cell
            cell = GridPosition(cell.column, cell.row + 1)
    return placed
