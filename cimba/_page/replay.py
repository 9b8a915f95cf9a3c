"""The replay of one run: its window of time, its cards, and the data for the viewer."""

import datetime
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cimba._engine._errors import suggestion
from cimba._log.format import Floats, Integers
from cimba._log.spells import StepFunction
from cimba._page import charts, layout
from cimba._page.content import Block, Card, Page, ReplayBlock, Section, Text, Title
from cimba._page.document import Document
from cimba._page.floor import Floor
from cimba._page.layout import GridPosition
from cimba._page.marks import GATES, MarkRole, Marks
from cimba._page.packing import Ticks, packed
from cimba._page.usage import clock_of, means
from cimba._page.wording import DAY, ClockFace, counted

MOST_ROWS = 4_000_000  # of a log that is made for a page. Reading each takes 350 bytes
MOST_MARKS = 2_000_000
MOST_BYTES = 4_950_000  # of the whole page
LEAST_BYTES = 500_000  # that the marks may take, whatever else the page has
_VIEWER_BYTES = 250_000  # enough for the script, the styles and the cards of most replays
MOST_IN_A_FLOW = 18  # stations
MOST_ARROWS = 2  # for each of them
MOST_TONES = 6
CROWD_STEPS = 400
_SECONDS_A_SECOND = (1, 5, 15, 60, 300, 900, 1800, 3600, 10_800, 21_600, DAY, 7 * DAY, 30 * DAY)


@dataclass
class Choices:
    """What the user may ask of a replay."""

    label: Callable[[str], str] = str
    positions: Mapping[str, GridPosition] = field(default_factory=dict)
    window: tuple[float, float] | None = None


@dataclass
class _Excerpt:
    start: float
    end: float
    marks: Marks
    customers: int
    ticks: Ticks
    legend: dict[str, str]
    data: str
    is_cut: bool = False


def add_replay(page: Page, floor: Floor, subject: str, choices: Choices) -> None:
    """As the first section of a page that has all its others. `subject` says which run it is."""
    section = Section("replay", "Replay", [])
    page.sections.insert(0, section)
    room = MOST_BYTES - Document(page).size - _VIEWER_BYTES
    while True:
        section.blocks = _replay(floor, subject, choices, max(room, LEAST_BYTES))
        if (excess := Document(page).size - MOST_BYTES) <= 0 or room <= LEAST_BYTES:
            return
        marks = sum(len(x.columns) for x in section.blocks if isinstance(x, ReplayBlock))
        room = min(room, marks) - excess - 1000


def _replay(floor: Floor, subject: str, choices: Choices, room: int) -> list[Block]:
    log = floor.log
    start, end = choices.window or (log.clock.start, log.clock.end)
    start, end = max(start, log.clock.start), min(end, log.clock.end)
    if choices.window and log.clock.run_end is not None and log.clock.end <= start:
        raise ValueError(
            f"window= starts after time {log.clock.end:g}, where the trial's log reached its limit "
            f"of {MOST_ROWS:,} rows. With experiment(event_log=True) the whole log is kept"
        )
    if choices.window and not start < end:
        raise ValueError(
            f"window= is outside the trial, which ran from {log.clock.start:g} to {log.clock.end:g}"
        )
    if not floor.stations or not start < end:
        return [Text("There is nothing to replay: no resource or store was used for any time.")]
    excerpt = _largest_excerpt(floor, start, end, choices, room)
    return [Text(_introduction(floor, excerpt, subject)), _block(floor, excerpt, choices)]


def _block(floor: Floor, excerpt: _Excerpt, choices: Choices) -> ReplayBlock:
    clock, crowd = clock_of(floor.log), _crowd(excerpt)
    routes, count = layout.main_routes(floor.moves), len(floor.stations)
    is_tangled = len(routes) > MOST_ARROWS * len(floor.moves) + 2
    is_grid = (count > MOST_IN_A_FLOW or is_tangled) and not choices.positions
    scene = {
        "marks": len(excerpt.marks),
        "roles": {each.name.lower(): each.value for each in MarkRole},
        "ticks": excerpt.ticks._asdict(),
        "first": int(excerpt.ticks.at(np.array(_busy_moment(floor, excerpt, crowd)))),
        "timeUnit": clock.unit,
        "epoch": clock.start and (clock.start - datetime.datetime(1970, 1, 1)).total_seconds(),
        "places": _places(floor, excerpt.marks, choices),
        "routes": routes,
        **_speeds(excerpt, clock),
    }
    across = charts.Scale(excerpt.start, excerpt.end)
    return ReplayBlock(
        cards=_cards(floor, routes, is_grid, choices),
        is_grid=is_grid,
        is_dense=is_grid and count > MOST_IN_A_FLOW,
        legend=excerpt.legend,
        crowd=_outline(crowd, across),
        ticks=across.time_ticks(clock),
        scene=scene,
        columns=excerpt.data,
    )


def _outline(crowd: StepFunction, across: charts.Scale) -> str:
    edges = np.linspace(*across, CROWD_STEPS + 1)
    heights = np.r_[0, means(crowd, edges).repeat(2), 0]
    return charts.path(edges.repeat(2), heights, across, charts.Scale(0, heights.max() or 1))


def _introduction(floor: Floor, excerpt: _Excerpt, subject: str) -> str:
    clock, whole, count = clock_of(floor.log), floor.log.clock, excerpt.customers
    customers = f", with {'all ' * (count > 2)}{counted(count, 'customer')}" * (count > 0)
    end = whole.end if whole.run_end is None else whole.run_end
    if (excerpt.start, excerpt.end) == (whole.start, end):
        return f"This is {subject}, from start to end{customers}."
    is_cut = excerpt.is_cut or excerpt.end == whole.end < end
    return (
        f"This is a window of {subject}: {clock.span(excerpt.end - excerpt.start)} of its "
        f"{clock.span(end - whole.start)}, from {clock.moment(excerpt.start)}"
        f"{customers}{' of that time' * (count > 0)}."
        f"{' The whole is too large for one page.' * is_cut}"
        f"{' All of this is in the warm-up.' * (excerpt.end <= whole.opens)}"
    )


def _largest_excerpt(
    floor: Floor, start: float, end: float, choices: Choices, room: int
) -> _Excerpt:
    """All from `start` to `end`; or else as much as fits, and by default after the warm-up."""
    starts = np.concatenate([floor.visits.start, floor.states.start])
    count, whole = int(np.count_nonzero((starts >= start) & (starts <= end))), (start, end)
    most = min(count, MOST_MARKS)
    while True:
        if most < count:
            opens = floor.log.clock.opens
            start = opens if opens < whole[1] and not choices.window else start
            later = starts[starts > start]
            end = min(end, float(np.partition(later, most)[most])) if len(later) > most else end
        excerpt = _excerpt(floor, start, end, choices.label)
        if len(excerpt.data) <= room or most < 1000:
            return replace(excerpt, is_cut=(start, end) != whole)
        most = int(0.9 * most * room / len(excerpt.data))


def _excerpt(floor: Floor, start: float, end: float, label: Callable[[str], str]) -> _Excerpt:
    visits, states = (x[(x.end >= start) & (x.start <= end)] for x in (floor.visits, floor.states))
    # Customers are numbered in order of arrival, so that neighbours have like times.
    firsts = visits.firsts()
    order = np.argsort(visits.start[firsts], kind="stable")
    names = floor.customers.names(visits.who[firsts][order])
    who = (np.argsort(order) + 1).repeat(np.diff(firsts, append=len(visits)))
    tones, legend = _tones(floor, visits, label)
    by_arrival = np.argsort(who, kind="stable")
    states = states[np.lexsort((states.start, states.unit, states.role, states.place))]
    marks = Marks.joined(states, replace(visits, who=who)[by_arrival])
    tones = np.append(np.zeros(len(states), np.int64), tones[by_arrival])
    ticks = Ticks.spanning(start, end, _length(marks, 0.1) or end - start)
    data = packed(marks, tones, ["", *names], ticks)
    count = int(floor.customers.come_and_go(visits.who[firsts]).sum())
    return _Excerpt(start, end, marks, count, ticks, legend, data)


def _length(marks: Marks, quantile: float) -> float:
    """Of the services; or of any marks, where there are none."""
    lengths = marks.end - marks.start
    is_timed = (lengths > 0) & (lengths < np.inf)
    is_service = is_timed & (marks.role == MarkRole.SERVED)
    lengths = lengths[is_service if is_service.any() else is_timed]
    return float(np.quantile(lengths, quantile)) if len(lengths) else 0.0


def _tones(
    floor: Floor, visits: Marks, label: Callable[[str], str]
) -> tuple[Integers, dict[str, str]]:
    """A colour for each kind of customer; or for each priority, if all are of one kind."""
    names, codes = floor.customers.kinds(visits.who)
    counts = np.bincount(codes[visits.end > visits.start], minlength=len(names))
    if np.count_nonzero(counts) == 1:
        is_ranked = (visits.role <= MarkRole.SERVED) & (visits.row >= 0)
        ranks = floor.log.rows.priority[visits.row[is_ranked]]
        priorities, places = np.unique(ranks, return_inverse=True)
        if 1 < len(priorities) <= MOST_TONES:
            own = np.zeros(visits.who.max() + 1, np.int64)
            own[visits.who[is_ranked][::-1]] = places[::-1]  # the first that it had
            legend = {f"tone{i}": label(f"priority {x}") for i, x in enumerate(priorities.tolist())}
            return own[visits.who], legend
    common = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    tones = np.zeros(len(counts), np.int64)
    tones[common] = np.minimum(np.arange(len(common)), MOST_TONES - 1)
    legend = {f"tone{i}": label(names[kind]) for i, kind in enumerate(common[:MOST_TONES])}
    return tones[codes], legend | {f"tone{MOST_TONES - 1}": "others" for _ in common[MOST_TONES:]}


def _crowd(excerpt: _Excerpt) -> StepFunction:
    """How many wait, anywhere; or else how much is in stock or in use."""
    marks, waiting = (
        excerpt.marks,
        (MarkRole.WAITING, MarkRole.STORED, MarkRole.BLOCKED, MarkRole.BLOCKING),
    )
    # Where nobody comes and goes, those who wait at a Queue are its idle servers.
    for roles in [waiting] * bool(excerpt.customers) + [
        (MarkRole.LEVEL,),
        waiting,
        (MarkRole.SERVED,),
    ]:
        chosen = marks[np.isin(marks.role, roles) & (marks.end > marks.start)]
        if len(chosen):
            times = np.append(chosen.start, chosen.end[chosen.end < np.inf])
            changes = np.append(chosen.amount, -chosen.amount[chosen.end < np.inf])
            order = np.argsort(times)
            return StepFunction(times[order], np.cumsum(changes[order]))
    return StepFunction(np.zeros(1), np.zeros(1))


def _busy_moment(floor: Floor, excerpt: _Excerpt, crowd: StepFunction) -> float:
    """Early, but with something to see, since the replay opens there and a printout shows it."""
    start = max(excerpt.start, floor.log.clock.opens)
    start = start if start < excerpt.end else excerpt.start
    times: Floats = np.linspace(start, start + (excerpt.end - start) / 4, 200)
    sizes = np.append(0, crowd.value)[np.searchsorted(crowd.time, times, "right")]
    return float(times[np.argmax(sizes >= np.quantile(sizes, 0.9))])


def _speeds(excerpt: _Excerpt, clock: ClockFace) -> dict[str, Any]:
    """In the model's time for each second. At the usual one, a service takes a second or two."""
    span = excerpt.end - excerpt.start
    usual = min((_length(excerpt.marks, 0.5) or span) / 1.5, span / 20)
    speeds = [charts.round_step(usual * 10 ** (power / 2)) for power in range(-2, 12)]
    if clock.unit and 1 <= usual * clock.unit <= 7 * DAY:
        speeds = [each / clock.unit for each in _SECONDS_A_SECOND]
    speeds = [each for each in speeds if usual / 20 <= each <= max(span / 10, 4 * usual)]
    return {
        "speeds": [[each, f"{clock.span(each)} a second"] for each in speeds],
        "speed": int(np.argmin([abs(math.log(each / usual)) for each in speeds])),
    }


def _places(floor: Floor, marks: Marks, choices: Choices) -> list[dict[str, Any]]:
    places = [floor.described(each, choices.label) for each in floor.stations]
    places += [{"kind": "gate", "units": [], "verb": GATES[each]} for each in floor.gates]
    marks = marks[marks.end > marks.start]
    has = np.zeros((len(places), len(MarkRole)), bool)
    has[marks.place, marks.role] = True
    levels, most = marks[marks.role == MarkRole.LEVEL], np.zeros(len(places))
    np.maximum.at(most, levels.place, levels.amount)
    for place, roles, fullest in zip(places, has, most.tolist(), strict=True):
        place |= {"roles": [role.name.lower() for role in MarkRole if roles[role]], "most": fullest}
    return places


def _cards(floor: Floor, routes: list[layout.Arrow], is_grid: bool, choices: Choices) -> list[Card]:
    label, count = choices.label, len(floor.stations)
    exits = [count + place for place, gate in enumerate(floor.gates) if GATES[gate]]
    order = layout.flow_order(floor.moves, exits)
    cells = layout.arranged(order, routes, exits)
    cells = layout.with_given(cells, _given_cells(floor, choices.positions))
    titles = [floor.title(x, label) for x in floor.stations] + [
        Title(label(x)) for x in floor.gates
    ]
    if is_grid:
        # A jumble of routes has no order to show, and names are easier to find in their own.
        is_a_flow = np.tril(floor.moves[np.ix_(order, order)]).sum() < 0.1 * floor.moves.sum()
        order = [x for x in (order if is_a_flow else range(count)) if x < count]
        order, titles = [*range(count, len(cells)), *order], _shortened(titles)
    return [Card(title, *cells[x], order.index(x)) for x, title in enumerate(titles)]


def _shortened(titles: list[Title]) -> list[Title]:
    """Such as families[3] for families[3].tools[0-9].unit, if that tells them apart."""
    parts = [re.fullmatch(r"(.+\])\.([^]]+\[.*)", each.text) for each in titles]
    short = [Title(*x.groups()) if x else title for title, x in zip(titles, parts, strict=True)]
    return short if len({each.text for each in short}) == len(short) else titles


def _given_cells(floor: Floor, positions: Mapping[str, GridPosition]) -> dict[int, GridPosition]:
    known = {gate: len(floor.stations) + place for place, gate in enumerate(floor.gates)}
    for place, station in enumerate(floor.stations):
        known |= {floor.log.entities[x].name: place for x in (*station.members, station.store) if x}
        known[station.name] = place
    for name in positions.keys() - known.keys() - set(GATES):
        hint = suggestion(str(name), known)
        raise KeyError(f"positions= names {name!r}, which is not in the replay{hint}")
    return {known[name]: cell for name, cell in positions.items() if name in known}
