"""A log in the JSON trace format that Perfetto opens."""

import json
from collections.abc import Iterator
from itertools import count, islice
from typing import Any, NamedTuple, TextIO

import numpy as np

from cimba._log import spells
from cimba._log.format import NO_UNIT, Action, Floats, LogContents
from cimba._log.lanes import Lane, lanes
from cimba._log.spells import Spells, StepFunction

PerfettoEvent = dict[str, Any]

_EVENTS_PER_LINE = 200  # a call of json.dumps costs more than encoding one event
_LEVELS = {"resource": "in use", "store": "items", "container": "level", "level": "level"}


def write_trace(log: LogContents, file: TextIO) -> None:
    file.write('{"displayTimeUnit": "ms", "traceEvents": [')
    events, separator = _events(log), "\n"
    while some := list(islice(events, _EVENTS_PER_LINE)):
        file.write(separator + json.dumps(some)[1:-1])
        separator = ",\n"
    file.write("\n]}\n")


def _events(log: LogContents) -> Iterator[PerfettoEvent]:
    """An entity is a process of the trace, and each unit has threads there."""
    levels, lines, threads = spells.levels(log), spells.line_lengths(log), count(len(log.entities))
    for number, entity in list(enumerate(log.entities))[1:]:
        yield {"ph": "M", "name": "process_name", "pid": number, "args": {"name": entity.name}}
        if entity.kind in _LEVELS:
            yield from _counter(log, number, _LEVELS[entity.kind], levels[number])
        if len(lines[number].time) > 1:
            yield from _counter(log, number, "waiting", lines[number])
    for lane in lanes(log, range(len(log.entities))):
        for title, track, names in _tracks(log, lane):
            where = {"pid": lane.entity, "tid": next(threads)}
            yield {"ph": "M", "name": "thread_name", **where, "args": {"name": title}}
            starts, ends = _microseconds(log, track.start), _microseconds(log, track.end)
            endings = track.ending.tolist()
            for name, start, end, ending in zip(names, starts, ends, endings, strict=True):
                note = {"args": {"preempted": True}} if ending == Action.PREEMPTED else {}
                yield {"ph": "X", "name": name, **where, "ts": start, "dur": end - start, **note}


class _Track(NamedTuple):
    title: str
    spells: Spells
    names: list[str]  # of each spell


def _tracks(log: LogContents, lane: Lane) -> Iterator[_Track]:
    """The slices of one thread may not overlap, and work may go on into a breakdown or overtime."""
    is_status = log.entities[lane.entity].kind == "status"
    work = lane.work
    names = log.items.names(work.item) if is_status else log.processes.names(work.process)
    yield _Track(lane.name, work, names.tolist())
    is_whole = lane.down.unit == NO_UNIT
    outages = [lane.down[is_whole], lane.down[~is_whole], lane.off_duty]
    for state, track in zip(("down", "down", "off duty"), outages, strict=True):
        if len(track):
            yield _Track(f"{lane.name} ({state})", track, [state] * len(track))


def _counter(
    log: LogContents, entity: int, name: str, steps: StepFunction
) -> Iterator[PerfettoEvent]:
    is_last = np.append(np.diff(steps.time) > 0, True) & np.isfinite(steps.value)
    times, values = _microseconds(log, steps.time[is_last]), steps.value[is_last].tolist()
    for time, value in zip(times, values, strict=True):
        yield {"ph": "C", "name": name, "pid": entity, "ts": time, "args": {"value": value}}


def _microseconds(log: LogContents, times: Floats) -> list[int]:
    """Whole ones, so that a slice ends exactly where the next begins."""
    seconds = (times - log.clock.start) * (log.clock.time_unit or 1.0)
    return list(map(round, (seconds * 1e6).tolist()))
