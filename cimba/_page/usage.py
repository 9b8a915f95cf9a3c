"""What one log says of its entities: their statistics, and their levels over time."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from cimba._log import spells
from cimba._log.format import Action, Floats, Record
from cimba._log.spells import Steps
from cimba._page import charts
from cimba._page.charts import Curve, Scale
from cimba._page.content import Block, Gallery, Name, Plot, Text, Tick
from cimba._page.entities import Mean, Usage
from cimba._page.floor import Floor
from cimba._page.items import Items
from cimba._page.wording import DAY, Clock, counted

MOST_STEPS = 100
MOST_PLOTS = 6
LEAST_DAYS = 7  # to show an average day
DAILY = 4  # how many times as much as by chance the hours must differ, for that


def clock_of(log: Record) -> Clock:
    return Clock(log.clock.time_unit, log.clock.start_date)


def means(steps: Steps, edges: Floats) -> Floats:
    """Between each edge and the next. The value is 0 before the first step."""
    times = np.append(steps.time, max(edges[-1], steps.time[-1]))

    def mean_of(values: Floats) -> Floats:
        areas = np.append(0, np.cumsum(values * np.diff(times)))
        return np.asarray(np.diff(np.interp(edges, times, areas)) / np.diff(edges))

    if (is_finite := np.isfinite(steps.value)).all():
        return mean_of(steps.value)
    unbounded = mean_of(1.0 * ~is_finite) > 0
    return np.where(unbounded, np.inf, mean_of(np.where(is_finite, steps.value, 0)))


def usages(log: Record, items: Items) -> list[Usage]:
    """For a run without breakdowns or a warm-up, as a SimPy program's is.

    As in `Experiment.entities()`, a wait that had not ended counts as far as it had gone.
    """
    rows, clock, found = log.rows, log.clock, []
    levels, capacities, waits = spells.levels(log), spells.capacities(log), spells.waits(log)
    served = rows.of(Action.ACQUIRE, Action.GET)
    met = np.bincount(rows.entity[served], minlength=len(log.entities))
    waits = waits[waits.beginning == Action.WAIT]
    waits = waits[np.argsort(waits.entity, kind="stable")]
    bounds = np.searchsorted(waits.entity, np.arange(len(log.entities) + 1))
    for number, entity in enumerate(log.entities):
        edges = np.array([max(clock.start, entity.made_at), clock.end])
        if not number or edges[0] >= edges[1]:
            continue
        level, capacity = (float(means(each[number], edges)[0]) for each in (levels, capacities))
        is_resource = entity.kind == "resource"
        if stock := items.stock[number]:  # a store of nurses, say, whose use is what it lacks
            loans = items.carries[items.carries.entity == number]
            level = (loans.end - loans.start).sum() / (edges[1] - edges[0])
            is_resource, capacity = True, stock
        own = waits[bounds[number] : bounds[number + 1]]
        at_once = met[number] - np.count_nonzero(own.ending == Action.SERVED)
        lengths = np.append(own.end - own.start, np.zeros(max(at_once, 0)))
        usage = Usage(
            entity.name,
            utilization=Mean(level / capacity if 0 < capacity < math.inf else math.nan),
            availability=Mean(1.0 if is_resource else math.nan),
            level=Mean(level),
            line=Mean(lengths.sum() / (edges[1] - edges[0])),
            wait=Mean(lengths.mean()) if len(lengths) else Mean(),
            wait_p95=Mean(np.quantile(lengths, 0.95)) if len(lengths) else Mean(),
            remark=counted(len(lengths), "request"),
        )
        found.append(usage)
    return found


def over_time(floor: Floor, first: Sequence[str], label: Callable[[str], str]) -> list[Block]:
    """Plots of the stations and Levels, with those that are named in `first` in that order."""
    log, clock = floor.log, clock_of(floor.log)
    start, end = log.clock.opens, log.clock.closes
    if not start < end:
        return []
    histories, across = Histories(floor), Scale(start, end)
    subjects = [(floor.title(x, str).text, x.members, x.store) for x in floor.stations]
    subjects += [(x.name, [n], 0) for n, x in enumerate(log.entities) if x.kind == "level"]
    rank = {name: place for place, name in enumerate(first)}
    subjects.sort(key=lambda x: (log.entities[x[1][0]].kind != "level", rank.get(x[0], len(rank))))
    edges, plots = _edges(start, end, clock), []
    for name, members, store in subjects[:MOST_PLOTS]:
        curves = list(histories.curves(members, store, edges))
        if not any(each.y.any() for each in curves if not each.is_limit):
            continue
        steps = [Curve.of_steps(x.label, edges, x.y, x.is_limit) for x in curves]
        plots.append(charts.plot(Name(label(name)), steps, across, across.time_ticks(clock)))
        plots += _average_day(histories, label(name), members, store)
    text = f"Each step is the mean over {clock.span(edges[1] - edges[0])}."
    if len(subjects) > MOST_PLOTS:
        text += f" Only the busiest of {len(subjects):,} are plotted."
    return [Gallery(plots), Text(text, is_note=True)] if plots else []


def _edges(start: float, end: float, clock: Clock) -> Floats:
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

    def curves(self, members: list[int], store: int, edges: Floats) -> Iterator[Curve]:
        def total(histories: list[Steps], chosen: list[int]) -> Floats:
            return np.asarray(sum(means(histories[each], edges) for each in chosen))

        kind = self.log.entities[members[0]].kind
        level, line = total(self._levels, members), total(self._lines, members)
        line += total(self._levels, [store]) if store else 0
        if kind != "condition":
            words = {"resource": "in use", "level": "level"}.get(kind, "held")
            yield Curve("free" if self._lends[members[0]] else words, edges, level)
        if line.any() or kind == "condition":
            yield Curve("waiting" if kind == "resource" else "waiting to use it", edges, line)
        capacity = total(self._capacities, members)
        if np.isfinite(capacity).all() and 0 < capacity.max() <= 10 * level.max():
            yield Curve("capacity", edges, capacity, is_limit=True)


def _average_day(histories: Histories, name: str, members: list[int], store: int) -> list[Plot]:
    """If the time of day matters to it."""
    clock = histories.log.clock
    if clock.time_unit is None:
        return []
    day, start = DAY / clock.time_unit, clock_of(histories.log).date(clock.opens)
    since_midnight = (start - start.replace(hour=0, minute=0, second=0)).total_seconds()
    first = clock.opens + (-since_midnight % DAY) / clock.time_unit
    days = min(int((clock.closes - first) / day + 1e-9), 1000)
    if days < LEAST_DAYS:
        return []
    curves = list(histories.curves(members, store, first + np.arange(24 * days + 1) * day / 24))
    by_day = [each.y.reshape(days, 24) for each in curves]
    if not any(x.mean(axis=0).var() > DAILY * x.var(axis=0).mean() / days + 1e-9 for x in by_day):
        return []
    steps = [
        Curve.of_steps(each.label, np.arange(25.0), values.mean(axis=0), each.is_limit)
        for each, values in zip(curves, by_day, strict=True)
    ]
    ticks = [Tick(100 * hour / 24, f"{hour:02}:00") for hour in range(0, 25, 6)]
    return [charts.plot(Name(name, "on an average day"), steps, Scale(0, 24), ticks)]
