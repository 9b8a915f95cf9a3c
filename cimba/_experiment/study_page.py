"""Puts together the page of a study."""

import operator
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cimba._engine._dates import MOMENTS, Dates
from cimba._experiment import study_notes
from cimba._experiment.analysis import checked_confidence
from cimba._experiment.attachments import LOG
from cimba._experiment.entities import entity_columns, entity_names
from cimba._experiment.measures import By
from cimba._experiment.study_outcomes import Outcomes
from cimba._experiment.table import DONE, FAILED
from cimba._page import entities, usage
from cimba._page.content import Block, Fold, Page, Text
from cimba._page.entities import Mean, Usage
from cimba._page.floor import Floor
from cimba._page.layout import Cell
from cimba._page.replay import Choices, replay
from cimba._page.wording import Clock, quoted

MOST_POINTS = 12  # with a table of their entities
MOST_ROWS = 1200  # in those tables together
FEW_ENTITIES = 30  # more are grouped as in the replay


@dataclass
class Wishes:
    """The arguments of `Experiment.report`."""

    title: str | None
    outputs: str | Sequence[str] | None
    by: By
    stat: Any
    baseline: Any
    confidence: float
    labels: Mapping[str, str]
    replay: bool | None
    trial: int | None
    window: tuple[Any, Any] | None
    positions: Mapping[str, tuple[int, int]]

    def label(self, name: str) -> str:
        return str(self.labels.get(name, name))


def study_page(experiment: Any, wishes: Wishes) -> Page:
    table, layout = experiment._finished(), experiment._layout
    checked_confidence(wishes.confidence)
    clock = Clock(layout.time_unit, layout.start_date)
    choices = Choices(wishes.label, _cells(wishes.positions), _times(wishes.window, experiment))
    outcomes = Outcomes(experiment, wishes)
    points = outcomes.points
    trial = _trial_to_replay(experiment, wishes.trial, outcomes.base)
    floor, excuse = _floor(experiment, trial, wishes.replay)
    subject = study_notes.trial_name(table, points, trial)

    title = wishes.title or study_notes.model_name(experiment) or "Simulation study"
    page = Page(str(title), study_notes.lead(experiment))
    page.warnings = study_notes.warnings(experiment, points) + outcomes.warnings
    page.tiles, page.findings = outcomes.tiles(), outcomes.findings()
    usages = _usages(experiment, wishes, outcomes.base, floor)
    if own := usages.get(outcomes.base):
        page.tiles = page.tiles or entities.tiles(own, clock, wishes.label)
        where = f"In {quoted(points[outcomes.base])}, "
        if finding := entities.finding(own, clock, wishes.label):
            page.findings.append(
                where + finding[0].lower() + finding[1:] if len(points) > 1 else finding
            )

    page.add("replay", "Replay", replay(floor, subject, choices) if floor else excuse)
    page.add("results", "Results", outcomes.results())
    page.add("comparisons", "Comparisons", outcomes.comparisons())
    page.add("entities", "Resources and queues", _entity_tables(usages, points, clock, wishes))
    first = [each.name for each in usages.get(int(table.point[trial]), ())]
    levels = usage.over_time(floor, first, wishes.label) if floor else []
    levels = (
        [Text(f"These are from {subject}. Other runs differ by chance."), *levels] if levels else []
    )
    page.add("levels", "Over time", levels + study_notes.histories(experiment, points, wishes))
    page.add("troubles", "Failures and stalls", study_notes.troubles(experiment, points))
    page.add("design", "Design", study_notes.design(experiment, wishes.label))
    page.add("repeat", "To repeat this study", study_notes.repeating(experiment, trial))
    return page


def _cells(positions: Mapping[str, tuple[int, int]]) -> dict[str, Cell]:
    cells: dict[str, Cell] = {}
    for name, position in positions.items():
        try:
            cell = Cell(*map(operator.index, position))
        except TypeError:
            cell = Cell(-1, -1)
        if not 0 <= min(cell) <= max(cell) < 100:
            raise ValueError(
                f"the position of {name!r} must be a (column, row) of whole numbers from 0 to 99, "
                f"not {position!r}"
            )
        for other in (each for each in cells if cells[each] == cell):
            raise ValueError(f"{other!r} and {name!r} have the same position, {position!r}")
        cells[name] = cell
    return cells


def _times(window: Any, experiment: Any) -> tuple[float, float] | None:
    if window is None:
        return None
    if not isinstance(window, tuple | list) or len(window) != 2:
        raise TypeError(f"window must be two times or dates, as in (0, 48), not {window!r}")
    layout = experiment._layout
    dates = Dates(layout.time_unit or 1, layout.start_date)
    start, end = (
        dates.seconds_to(x, "window") / dates.unit
        if isinstance(x, MOMENTS)
        else layout.number(x, "window")
        for x in window
    )
    if not start < end:
        raise ValueError(f"window must end after it starts, and {window!r} does not")
    return start, end


def _trial_to_replay(experiment: Any, wanted: int | None, base: int) -> int:
    if wanted is not None:
        return int(experiment._trial_number(wanted))
    table = experiment._finished()
    merit = 4 * (table.status == DONE) + 2 * (table.status == FAILED) + (table.point == base)
    return int(merit.argmax())


def _floor(experiment: Any, trial: int, wanted: bool | None) -> tuple[Floor | None, list[Block]]:
    """Or else why there is no replay, if the reader might expect one."""
    table = experiment._finished()
    is_of_function = experiment._layout.outputs is None
    if wanted is None and not is_of_function:
        if experiment._subject is None and LOG not in table.captures.get(trial, {}):
            reason = (
                "This study was read from a file, and a replay would run the code in that file. "
                "If you trust it, give report() the argument replay=True."
            )
            return None, [Text(reason, is_note=True)]
        try:
            log = experiment.log(trial)
        except (RuntimeError, KeyError) as error:
            reason = f"The report has no replay, because trial {trial} could not be logged: {error.args[0]}"
            print(reason, file=sys.stderr)
            return None, [Text(reason, is_note=True)]
        return Floor(log), []
    return Floor(experiment.log(trial)) if wanted else None, []


def _usages(
    experiment: Any, wishes: Wishes, base: int, floor: Floor | None
) -> dict[int, list[Usage]]:
    """By design point, the baseline's first, and each ranked."""
    table = experiment._finished()
    if not entity_names(table):
        return {}
    columns, names = entity_columns(table, wishes.confidence), experiment._design.swept
    keys = experiment._design.keys(names)
    rows = study_notes.keys_of(columns, names, len(columns["entity"]))
    figures = "utilization", "availability", "level", "line", "wait", "wait_p95"
    found: dict[int, list[Usage]] = {}
    for point in dict.fromkeys([base, *range(min(len(keys), MOST_POINTS))]):
        # Two scenarios may be alike but for their names, which are among the keys.
        own = [
            Usage(
                columns["entity"][row],
                *(Mean(float(columns[x][row]), float(columns[f"{x}_hw"][row])) for x in figures),
            )
            for row, key in enumerate(rows)
            if key == keys[point] and not np.isnan([columns[x][row] for x in figures]).all()
        ]
        if len(own) > FEW_ENTITIES and floor:
            own = entities.grouped(own, floor.groups())
        if own:
            found[point] = entities.ranked(own)
        if sum(min(len(each), entities.MOST_ROWS) for each in found.values()) > MOST_ROWS:
            break
    return found


def _entity_tables(
    usages: dict[int, list[Usage]], points: list[str], clock: Clock, wishes: Wishes
) -> list[Block]:
    blocks: list[Block] = []
    is_short = sum(map(len, usages.values())) <= 16
    for point, own in usages.items():
        title = points[point] * (len(points) > 1)
        if is_short or not blocks:
            blocks.append(entities.table(own, clock, wishes.label, title))
        else:
            blocks.append(Fold(title, [entities.table(own, clock, wishes.label)]))
    if blocks and len(usages) < len(points):
        text = (
            f"These are {len(usages)} of the {len(points):,} scenarios. entities() gives them all."
        )
        blocks.append(Text(text, is_note=True))
    return blocks and [*blocks, entities.EXPLANATION]
