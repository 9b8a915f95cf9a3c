"""Puts together the page of a study."""

import operator
import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cimba._engine._dates import MOMENTS, Dates
from cimba._experiment import study_notes
from cimba._experiment.analysis import checked_confidence
from cimba._experiment.showing import ReportOptions
from cimba._experiment.study_entities import Entities
from cimba._experiment.study_labels import by_shown_name, check_labels, names_on
from cimba._experiment.study_model import (
    entity_paths,
    has_kept_log,
    is_of_a_model,
    log_to_replay,
    model_name,
)
from cimba._experiment.study_outcomes import Outcomes
from cimba._experiment.table import DONE, FAILED
from cimba._log.format import LogContents
from cimba._page import usage
from cimba._page.content import Block, Page, Text
from cimba._page.floor import Floor
from cimba._page.layout import GridPosition
from cimba._page.replay import Choices, add_replay


def study_page(experiment: Any, wishes: ReportOptions) -> Page:
    table = experiment._finished()
    checked_confidence(wishes.confidence)
    for name, given in ("labels", wishes.labels), ("positions", wishes.positions):
        if not isinstance(given, Mapping):
            raise TypeError(f"{name} must be a dict by name, not {given!r:.80}")
    wishes = replace(wishes, labels=by_shown_name(wishes.labels))
    cells, window = _cells(wishes.positions), _times(wishes.window, experiment)
    outcomes = Outcomes(experiment, wishes)
    points, trial = outcomes.points, _trial_to_replay(experiment, wishes.trial, outcomes.base)
    log, excuse = _log(experiment, trial, wishes.replay)
    point, subject = int(table.point[trial]), study_notes.trial_name(table, points, trial)
    paths = entity_paths(experiment, point)
    floor = None if log is None else _floor(log, paths)
    entities = Entities(experiment, wishes, points, outcomes.base, point, paths, floor)

    title = wishes.title or model_name(experiment) or "Simulation study"
    page = Page(str(title), study_notes.lead(experiment))
    page.warnings = study_notes.warnings(experiment, points) + outcomes.warnings()
    page.tiles = outcomes.tiles() or entities.tiles()
    page.findings = outcomes.findings() + entities.findings()
    levels: list[Block] = []
    label = wishes.label_by_path(paths)
    if floor is None:
        page.add("replay", "Replay", [Text(excuse, is_note=True)] * bool(excuse))
    elif levels := usage.over_time(floor, entities.ranking(point), label):
        levels.insert(0, Text(f"These are from {subject}. Other runs differ by chance."))
    page.add("results", "Results", outcomes.results())
    page.add("comparisons", "Comparisons", outcomes.comparisons())
    page.add("entities", "Resources and queues", entities.tables())
    page.add("levels", "Over time", levels + study_notes.histories(experiment, points, wishes))
    page.add("troubles", "Failures and stalls", study_notes.troubles(experiment, points))
    page.add("design", "Design", study_notes.design(experiment, wishes.label))
    page.add("repeat", "To repeat this study", study_notes.repeating(experiment, trial))
    if floor is not None:
        cells = {paths.get(name, name): cell for name, cell in cells.items()}
        add_replay(page, floor, subject, Choices(label, cells, window))
    others = [*entities.known, *(names_on(floor) if floor else ())]
    check_labels(experiment, wishes, others, floor is not None or not is_of_a_model(experiment))
    return page


def _cells(positions: Mapping[str, tuple[int, int]]) -> dict[str, GridPosition]:
    cells: dict[str, GridPosition] = {}
    for name, position in positions.items():
        try:
            cell = GridPosition(*map(operator.index, position))
        except TypeError:
            cell = GridPosition(-1, -1)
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


def _log(experiment: Any, trial: int, wanted: bool | None) -> tuple[LogContents | None, str]:
    """Or else why there is none, if the reader might expect one."""
    if wanted:
        return log_to_replay(experiment, trial), ""
    if wanted is not None or not is_of_a_model(experiment):
        return None, ""
    if experiment._subject is None and not has_kept_log(experiment, trial):
        return None, (
            "This study was read from a file, and a replay would run the code in that file. "
            "If you trust it, give report() the argument replay=True."
        )
    try:
        return log_to_replay(experiment, trial), ""
    except (RuntimeError, KeyError) as error:
        print(excuse := f"The report has no replay: {error.args[0]}.", file=sys.stderr)
        return None, excuse


def _floor(log: LogContents, paths: Mapping[str, str]) -> Floor:
    entities = [replace(each, name=paths.get(each.name, each.name)) for each in log.entities]
    return Floor(LogContents(log.rows, log.processes, entities, log.items, log.clock))
