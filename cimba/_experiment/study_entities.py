"""The figures of `entities()`, as a study's page shows them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from cimba._experiment.analysis import MeanEstimate
from cimba._experiment.entities import EntityMeans, entity_means, entity_names
from cimba._experiment.showing import ReportOptions
from cimba._experiment.study_model import entity_paths
from cimba._page import entities
from cimba._page.content import Block, Fold, Text, Tile
from cimba._page.entities import Mean, Usage
from cimba._page.floor import Floor
from cimba._page.wording import ClockFace, quoted

MOST_POINTS = 12
MOST_ROWS = 600  # in all their tables, after which no other is begun
FEW_ENTITIES = 30  # more are grouped as in the replay
OPEN_ROWS = 16  # with more, headings included, only the baseline's table is open
_FIGURES = "utilization", "availability", "level", "line", "wait", "wait_p95"


class _Point(NamedTuple):
    ranked: list[Usage]
    label: Callable[[str], str]


class Entities:
    """`paths` and `floor` are those of the design point that is `replayed`."""

    def __init__(
        self,
        experiment: Any,
        wishes: ReportOptions,
        names: list[str],
        base: int,
        replayed: int,
        paths: Mapping[str, str],
        floor: Floor | None,
    ):
        table, design, layout = experiment._finished(), experiment._design, experiment._layout
        self._names, self._base = names, base
        self._clock = ClockFace(layout.time_unit, layout.start_date)
        self._points: dict[int, _Point] = {}
        self.known: set[str] = set()  # all that a label may call an entity or a group
        if not entity_names(table):
            return
        means = entity_means(table)
        self.known.update(means.names)
        for point in dict.fromkeys([base, *range(min(design.points, MOST_POINTS))]):
            own_paths = paths if point == replayed else entity_paths(experiment, point)
            own = list(_usages(means, point, wishes.confidence, own_paths))
            # A design point that has other entities than the replay's may have other groups.
            if len(own) > FEW_ENTITIES and floor and own_paths == paths:
                own = entities.grouped(own, floor.groups())
            self.known.update(own_paths.values(), (each.name for each in own))
            if own:
                self._points[point] = _Point(entities.ranked(own), wishes.label_by_path(own_paths))
            if self._rows() > MOST_ROWS:
                break

    def _rows(self) -> int:
        return sum(len(each.ranked) for each in self._points.values())

    def ranking(self, point: int) -> list[str]:
        own = self._points.get(point) or self._points.get(self._base)
        return [each.name for each in own.ranked] if own else []

    def tiles(self) -> list[Tile]:
        own = self._points.get(self._base)
        return entities.tiles(own.ranked, self._clock, own.label) if own else []

    def findings(self) -> list[str]:
        own = self._points.get(self._base)
        if not own or not (text := entities.finding(own.ranked, self._clock, own.label)):
            return []
        if len(self._names) > 1:
            text = f"In {quoted(self._names[self._base])}, {text[0].lower()}{text[1:]}"
        return [text]

    def tables(self) -> list[Block]:
        blocks: list[Block] = []
        for point, (ranked, label) in self._points.items():
            title = self._names[point] * (len(self._names) > 1)
            if self._rows() + 2 * len(self._points) <= OPEN_ROWS or not blocks:
                blocks.append(entities.table(ranked, self._clock, label, title))
            else:
                blocks.append(Fold(title, [entities.table(ranked, self._clock, label)]))
        if 0 < len(blocks) < len(self._names):
            text = f"These are {len(blocks)} of the {len(self._names):,} scenarios."
            blocks.append(Text(f"{text} entities() gives them all.", is_note=True))
        return blocks and [*blocks, entities.EXPLANATION]


def _usages(
    means: EntityMeans, point: int, confidence: float, paths: Mapping[str, str]
) -> Iterator[Usage]:
    by_entity = {}
    for figure in _FIGURES:
        own = MeanEstimate._make(each[point] for each in means.figures[figure])
        by_entity[figure] = list(map(Mean, own.mean.tolist(), own.half_width(confidence).tolist()))
    for place in np.flatnonzero(means.is_present[point]).tolist():
        name, figures = means.names[place], {x: each[place] for x, each in by_entity.items()}
        entity = name.removesuffix(".put_line")
        if entity == name and not all(np.isnan(each.value) for each in figures.values()):
            yield Usage(paths.get(name, name), **figures, remark="")
        elif figures["line"].value > 0:
            yield Usage(paths.get(entity, entity), **figures, remark="waiting for room")
