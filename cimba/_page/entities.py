"""The table of how busy each entity was, with the bottleneck first."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cimba._page.content import Bar, Figure, PageTable, TableCell, Text, Tile, Title
from cimba._page.wording import ABSENT, ClockFace, figure, percent

MOST_ROWS = 500
BUSY = 0.5  # an entity that is idle for longer than this holds nothing back
EXPLANATION = Text(
    "Utilisation is the share of its time on duty in which a resource was in use, and the red part "
    "of a bar is the time that it was down. The bottleneck is the resource that was busy or down "
    "for the largest share of its time. For a store, utilisation is how full it was, and the waits "
    "are of those who came to take from it.",
    is_note=True,
)


class Mean(NamedTuple):
    value: float = math.nan
    margin: float = math.nan


@dataclass
class Usage:
    """An entity's figures, as `Experiment.entities()` names them. Only a resource is available."""

    name: str
    utilization: Mean
    availability: Mean
    level: Mean
    line: Mean
    wait: Mean
    wait_p95: Mean
    remark: str = ""

    @property
    def load(self) -> float:
        """The share of the time that a resource was busy or down. NaN for other entities."""
        return self.utilization.value + 1 - self.availability.value


def ranked(entities: Sequence[Usage]) -> list[Usage]:
    """Resources by their load, then the others by how much they hold."""

    def rank(each: Usage) -> tuple[float, ...]:
        figures = each.load, each.level.value, each.line.value
        return tuple(math.inf if math.isnan(value) else -value for value in figures)

    return sorted(entities, key=rank)


def grouped(entities: Sequence[Usage], groups: Mapping[str, str]) -> list[Usage]:
    """One row for the resources of each group. Their intervals and waits cannot be combined."""
    members, rows = defaultdict(list), []
    for each in entities:
        if each.name in groups and not math.isnan(each.load):
            members[groups[each.name]].append(each)
        else:
            rows.append(each)
    stores = {each.name: each for each in rows if math.isnan(each.load) and not each.remark}
    for name, own in members.items():
        # A group that has the name of a store has that store for its line.
        queued = stores[name].level.value if name in stores and len(own) > 1 else 0
        rows = [each for each in rows if each is not stores.get(name) or len(own) == 1]
        shares = [each.utilization.value for each in own]
        least, most = f"{min(shares):.0%}", f"{max(shares):.0%}"
        together = Usage(
            name,
            utilization=Mean(sum(shares) / len(own)),
            availability=Mean(sum(each.availability.value for each in own) / len(own)),
            level=Mean(sum(each.level.value for each in own)),
            line=Mean(queued + sum(each.line.value for each in own)),
            wait=Mean(),
            wait_p95=Mean(),
            remark=f"{len(own):,} together, from {least} to {most}",
        )
        rows.append(together if len(own) > 1 else own[0])
    return rows


def has_bottleneck(first: Usage) -> bool:
    return first.load >= BUSY


def finding(entities: Sequence[Usage], clock: ClockFace, label: Callable[[str], str]) -> str:
    """A sentence on the first of some ranked entities, if that is a resource."""
    if not entities or not (first := entities[0]).load > 0:
        return ""
    role = "bottleneck" if has_bottleneck(first) else "busiest resource"
    text = (
        f"The {role} is {label(first.name)}: in use {_rough(first.utilization.value)} of the time"
    )
    if first.availability.value < 0.995:
        text += f", and down for {_rough(1 - first.availability.value)}"
    if first.wait.value > 0:
        wait = f"{clock.length(*_plain(first.wait))}{'' if clock.unit else ' time units'}"
        text += f". The mean wait for it is {wait}"
    return f"{text}."


def _rough(share: float) -> str:
    return f"{share:.0%}" if 0.01 <= share <= 0.99 else percent(share).text


def table(
    entities: Sequence[Usage],
    clock: ClockFace,
    label: Callable[[str], str],
    title: str = "",
    most_rows: int = MOST_ROWS,
) -> PageTable:
    """Of ranked entities, without the columns that say nothing."""
    if len(entities) > most_rows:
        title = f"{title} (the first {most_rows} of {len(entities):,})".lstrip()
    entities = entities[:most_rows]
    names = [Title(label(each.name), each.remark) for each in entities]
    if has_bottleneck(entities[0]):
        names[0] = names[0]._replace(badge="bottleneck")
    columns: dict[str, Sequence[TableCell]] = {
        "Utilisation": [_bar(each) for each in entities],
        "Availability": [percent(*_plain(each.availability)) for each in entities],
        "Mean in use or held": [figure(*_plain(each.level)) for each in entities],
        "Mean number waiting": [figure(*_plain(each.line)) for each in entities],
        "Mean wait": [clock.length(*_plain(each.wait)) for each in entities],
        "95% wait at most": [clock.length(*_plain(each.wait_p95)) for each in entities],
    }
    dull = {Figure(ABSENT), Figure("100%")}
    columns = {heading: cells for heading, cells in columns.items() if set(cells) - dull}
    return PageTable(["Name", *columns], list(zip(names, *columns.values(), strict=True)), title)


def _plain(mean: Mean) -> Mean:
    """A resource that never breaks down needs no "± 0"."""
    return mean if mean.margin else Mean(mean.value)


def _bar(entity: Usage) -> TableCell:
    if math.isnan(busy := entity.utilization.value):
        return Figure(ABSENT)
    down = 0 if math.isnan(entity.load) else 1 - entity.availability.value
    return Bar(percent(*_plain(entity.utilization)), round(100 * busy, 1), round(100 * down, 1))


def tiles(entities: Sequence[Usage], clock: ClockFace, label: Callable[[str], str]) -> list[Tile]:
    """Of the first of some ranked entities, for a page that has no results of its own."""
    first = entities[0]
    if math.isnan(first.availability.value):
        figures = {"Mean held": figure(*first.level), "How full": percent(*first.utilization)}
        figures["Mean wait to take from it"] = clock.length(*first.wait)
    else:
        figures = {
            "Utilisation": percent(*first.utilization),
            "Mean in use": figure(*first.level) if math.isnan(first.load) else Figure(ABSENT),
            "Mean wait": clock.length(*first.wait),
            "95% wait at most": clock.length(*first.wait_p95),
            "Mean number waiting": figure(*first.line),
        }
    return [Tile(name, x, label(first.name)) for name, x in figures.items() if x.text != ABSENT]
