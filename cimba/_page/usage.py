"""What one log says of its entities: their statistics, and their levels over time."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cimba._log import spells
from cimba._log.format import Action, Floats, LogContents
from cimba._log.spells import Spells, StepFunction
from cimba._page import charts
from cimba._page.charts import ChartLine, Scale
from cimba._page.content import Block, Gallery, Plot, Text, Tick, Title
from cimba._page.entities import Mean, Usage
from cimba._page.floor import Floor
from cimba._page.items import ItemTraffic
from cimba._page.stations import FloorStation
from cimba._page.wording import DAY, ClockFace, counted

MOST_STEPS = 100
MOST_PLOTS = 6
LEAST_DAYS, MOST_DAYS = 7, 1000  # in an average day
DAILY = 4  # how many times as much as by chance the hours must differ, for that


def clock_of(log: LogContents) -> ClockFace:
    return ClockFace(log.clock.time_unit, log.clock.start_date)


def means(steps: StepFunction, edges: Floats) -> Floats:
    """Between each edge and the next. The value is 0 before the first step."""
    times = np.append(steps.time, max(edges[-1], steps.time[-1]))

    def mean_of(values: Floats) -> Floats:
        areas = np.append(0, np.cumsum(values * np.diff(times)))
        return np.asarray(np.diff(np.interp(edges, times, areas)) / np.diff(edges))

    if (is_finite := np.isfinite(steps.value)).all():
        return mean_of(steps.value)
    unbounded = mean_of(1.0 * ~is_finite) > 0
    return np.where(unbounded, np.inf, mean_of(np.where(is_finite, steps.value, 0)))


def usages(
    log: LogContents, items: ItemTraffic, waits: Spells, levels: list[StepFunction]
) -> list[Usage]:
    """For a SimPy program's run, which has no breakdowns and no warm-up.

    As in `Experiment.entities()`, a wait that had not ended counts as far as it had gone, and
    those who wait to put have a row of their own.
    """
    rows, clock, found = log.rows, log.clock, []
    capacities = spells.capacities(log)
    puts = rows.of(Action.PUT)
    puts = np.bincount(rows.entity[puts[rows.process[puts] != 0]], minlength=len(log.entities))
    waits = waits[np.argsort(waits.entity, kind="stable")]
    bounds = np.searchsorted(waits.entity, np.arange(len(log.entities) + 1))
    for number, entity in enumerate(log.entities):
        edges = np.array([max(clock.start, entity.made_at), clock.end])
        if not number or (span := edges[1] - edges[0]) <= 0:
            continue
        level, capacity = (float(means(each[number], edges)[0]) for each in (levels, capacities))
        is_resource = entity.kind == "resource"
        if items.lends[number]:  # a store of nurses, say, whose use is what it lacks
            loans = items.carries[items.carries.entity == number]
            lent = (loans.end - loans.start).sum() / span
            level, capacity, is_resource = lent, lent + level, True
        own = waits[bounds[number] : bounds[number + 1]]
        taking, putting = own[own.beginning == Action.WAIT], own[own.beginning != Action.WAIT]
        quitters = int(np.count_nonzero(taking.ending == Action.LEAVE))
        usage = Usage(
            entity.name,
            Mean(level / capacity if 0 < capacity < math.inf else math.nan),
            Mean(1.0 if is_resource else math.nan),
            Mean(level if entity.kind != "condition" else math.nan),
            *_line_figures(taking, entity.requests, span),
            remark=counted(entity.requests, "request") + f", {quitters:,} gave up" * (quitters > 0),
        )
        found.append(usage)
        if (putting.end > putting.start).any():
            count = puts[number] + np.count_nonzero(putting.ending != Action.SERVED)
            figures = _line_figures(putting, count, span)
            found.append(Usage(entity.name, Mean(), Mean(), Mean(), *figures, "waiting for room"))
    return found


class _LineFigures(NamedTuple):
    line: Mean
    wait: Mean
    wait_p95: Mean


def _line_figures(waits: Spells, requests: int, span: float) -> _LineFigures:
    lengths = np.append(waits.end - waits.start, np.zeros(max(requests - len(waits), 0)))
    if not len(lengths):
        return _LineFigures(Mean(0.0), Mean(), Mean())
    return _LineFigures(
        Mean(lengths.sum() / span), Mean(lengths.mean()), Mean(np.quantile(lengths, 0.95))
    )


def over_time(floor: Floor, first: Sequence[str], label: Callable[[str], str]) -> list[Block]:
    """Plots of the stations and Levels, with those that are named in `first` in that order."""
    log, clock = floor.log, clock_of(floor.log)
    start, end = log.clock.opens, log.clock.closes
    if not start < end:
        return []
    histories, across = Histories(floor), Scale(start, end)
    subjects = [replace(x, name=floor.title(x, str).text) for x in floor.stations]
    subjects += [FloorStation([n], x.name) for n, x in enumerate(log.entities) if x.kind == "level"]
    rank = {name: place for place, name in enumerate(dict.fromkeys(first))}
    subjects.sort(
        key=lambda x: (log.entities[x.members[0]].kind != "level", rank.get(x.name, len(rank)))
    )
    edges, plots = _edges(start, end, clock), []
    remark = f"only until {clock.moment(end)}" * (log.clock.run_end is not None)
    for station in subjects[:MOST_PLOTS]:
        name, curves = station.name, list(histories.curves(station, edges))
        if not any(each.y.any() for each in curves if not each.is_limit):
            continue
        steps = [ChartLine.of_steps(x.label, edges, x.y, x.is_limit) for x in curves]
        plots.append(
            charts.plot(Title(label(name), remark), steps, across, across.time_ticks(clock))
        )
        plots += _average_day(histories, label(name), station)
    text = f"Each step is the mean over {clock.span(edges[1] - edges[0])}."
    if log.clock.run_end is not None:
        text += f" The run is too long to plot whole, so they end at {clock.moment(end)}."
    if len(subjects) > MOST_PLOTS:
        text += f" Only the busiest of {len(subjects):,} are plotted."
    return [Gallery(plots), Text(text, is_note=True)] if plots else []


def _edges(start: float, end: float, clock: ClockFace) -> Floats:
    """The steps fit the day, so that the time of day makes no false pattern."""
    least = (end - start) / MOST_STEPS
    if clock.unit and least * clock.unit >= 1:
        step = charts.clock_step(least * clock.unit) / clock.unit
    else:
        step = charts.round_step(least)
    return np.append(np.arange(start, end - step / 2, step), end)


class Histories:
    def __init__(self, floor: Floor):
        self.log, self._lends = floor.log, floor.customers.lends
        self._levels, self._capacities = floor.levels, floor.capacities
        self._lines = spells.line_lengths(floor.log)

    def curves(self, station: FloorStation, edges: Floats) -> Iterator[ChartLine]:
        members, store = station.members, station.store

        def total(histories: list[StepFunction], chosen: list[int]) -> Floats:
            return np.asarray(sum(means(histories[each], edges) for each in chosen))

        kind = self.log.entities[members[0]].kind
        level, line = total(self._levels, members), total(self._lines, members)
        line += total(self._levels, [store]) if store else 0
        if kind != "condition":
            words = {"resource": "in use", "level": "level"}.get(kind, "held")
            yield ChartLine("free" if self._lends[members[0]] else words, edges, level)
        if line.any() or kind == "condition":
            yield ChartLine("waiting" if kind == "resource" else "waiting to use it", edges, line)
        capacity = total(self._capacities, members)
        if np.isfinite(capacity).all() and 0 < capacity.max() <= 10 * level.max():
            yield ChartLine("capacity", edges, capacity, is_limit=True)


def _average_day(histories: Histories, name: str, station: FloorStation) -> list[Plot]:
    """If the time of day matters to it."""
    clock = histories.log.clock
    if clock.time_unit is None:
        return []
    day, start = DAY / clock.time_unit, clock_of(histories.log).date(clock.opens)
    since_midnight = (start - start.replace(hour=0, minute=0, second=0)).total_seconds()
    first = clock.opens + (-since_midnight % DAY) / clock.time_unit
    days = min(int((clock.closes - first) / day + 1e-9), MOST_DAYS)
    if days < LEAST_DAYS:
        return []
    curves = list(histories.curves(station, first + np.arange(24 * days + 1) * day / 24))
    by_day = [each.y.reshape(days, 24) for each in curves]
    if not any(x.mean(axis=0).var() > DAILY * x.var(axis=0).mean() / days + 1e-9 for x in by_day):
        return []
    steps = [
        ChartLine.of_steps(each.label, np.arange(25.0), values.mean(axis=0), each.is_limit)
        for each, values in zip(curves, by_day, strict=True)
    ]
    ticks = [Tick(100 * hour / 24, f"{hour:02}:00") for hour in range(0, 25, 6)]
    remark = "on an average day" + f" of the first {days:,}" * (
        clock.run_end is not None or days == MOST_DAYS
    )
    return [charts.plot(Title(name, remark), steps, Scale(0, 24), ticks)]
