"""Reads the packed form of a log, which a Logbook writes and a study keeps.

It is plain data. `times` has an entry for each row. `blocks` has the other columns, for
`block_rows` rows at a time: for each column its least value and a width of 0, 1, 2 or 4, as int32,
and then what each cell exceeds that by, in so many bytes, padded to a multiple of four. An amount,
a priority or an item that no int32 can stand for has a mark in its cell, and is the next entry of
`amounts`, `priorities` or `values`.
"""

import struct
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cimba._log.format import Clock, LogContents, LoggedEntity, NameTable, Rows
from cimba._log.numbering import numbered

ELSEWHERE, LARGE_PRIORITY = -1, -(2**31)
_CELLS = {1: "<u1", 2: "<u2", 4: "<u4"}


def unpacked(packed: Mapping[str, Any], clock: Clock) -> LogContents:
    types = np.uint8, np.int64, np.int64, np.int64, np.int64, np.float64, np.int64
    columns: list[NDArray[Any]] = [np.zeros(len(packed["times"]), each) for each in types]
    _fill(columns, packed["blocks"], packed["block_rows"])
    rows = Rows(packed["times"].copy(), *columns)
    rows.amount[rows.amount == ELSEWHERE] = packed["amounts"]
    rows.priority[rows.priority == LARGE_PRIORITY] = packed["priorities"]
    items = NameTable(**packed["items"])
    values, places = np.unique(packed["values"], return_inverse=True)
    if len(values):
        rows.item[rows.item == ELSEWHERE] = len(items) + places
        kind = np.append(items.kind, np.full(len(values), len(items.kinds), np.int32))
        items = replace(items, kinds=[*items.kinds, "number"], kind=kind, values=values)
    entities = [LoggedEntity(**each) for each in packed["entities"]]
    return LogContents(
        numbered(rows, entities), NameTable(**packed["processes"]), entities, items, clock
    )


def _fill(columns: list[NDArray[Any]], blocks: NDArray[np.uint8], block_rows: int) -> None:
    offset = 0
    for first in range(0, len(columns[0]), block_rows):
        for column in columns:
            cells = column[first : first + block_rows]
            least, width = struct.unpack_from("<ii", blocks.data, offset)
            if width:
                cells[:] = np.frombuffer(blocks, _CELLS[width], len(cells), offset + 8)
            if least:
                cells += least
            offset += 8 + (len(cells) * width + 3) // 4 * 4
