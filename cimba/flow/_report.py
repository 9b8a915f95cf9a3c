"""The page that `cimba run --report` writes. Its figures are those that the command prints."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cimba._experiment.archive import write_atomically
from cimba._experiment.study import this_system
from cimba._log.format import LogContents
from cimba._page import entities, usage
from cimba._page.content import (
    Block,
    Facts,
    Figure,
    Fold,
    Listing,
    Page,
    PageTable,
    TableCell,
    Text,
    Tile,
    Title,
)
from cimba._page.document import Document
from cimba._page.entities import Mean, Usage
from cimba._page.floor import Floor
from cimba._page.replay import Choices, add_replay
from cimba._page.wording import ClockFace, figure

LONGEST_BLUEPRINT = 200_000
_CLOCK = ClockFace(unit=1)
_TIMES = {
    "wait_mean": "Mean wait",
    "wait_p95": "95% wait at most",
    "wait_max": "Longest wait",
    "time_mean": "Mean time in all",
}
_MISHAPS = "preempted", "interrupted", "abandoned", "failed", "balked", "reneged"
_HEADINGS = {
    "flows": {"entered": "Entered", "left": "Left", "inside_mean": "Mean number inside"},
    "tasks": {x: x.capitalize() for x in ("arrived", "finished", *_MISHAPS)} | _TIMES,
}


@dataclass
class ReportedRuns:
    """`readings` are named as a Summary's are. `log` is that of the first replication."""

    readings: Mapping[str, Mean]
    log: LogContents
    seed: int
    replications: int = 1


def write_report(path: Path, title: str, blueprint: str, outcome: ReportedRuns) -> None:
    log, runs, rows = outcome.log, outcome.replications, _rows(outcome.readings)
    end = log.clock.run_end or log.clock.end
    lead = f"The model was simulated {f'{runs:,} times' if runs > 1 else 'once'}"
    lead += f", for {_CLOCK.span(end - log.clock.opens)}"
    lead += f" after a warm-up of {_CLOCK.span(log.clock.opens)}" * (log.clock.opens > 0)
    page, floor = Page(title, f"{lead}."), Floor(log)
    if runs == 1:
        page.warnings.append(
            "One run cannot show how much of a figure is chance. --replications gives margins."
        )
    resources = entities.ranked([_usage(name, row) for name, row in rows["resources"].items()])
    page.tiles = _tiles(rows, resources)
    page.findings = [each for each in [entities.finding(resources, _CLOCK, str)] if each]
    results: list[Block] = [_table(group, rows[group]) for group in _HEADINGS if rows[group]]
    margins = Text("Each figure is the mean over the runs, with its margin at 95% confidence.")
    page.add("results", "Results", results and [margins] * (runs > 1) + results)
    if resources:
        tables: list[Block] = [entities.table(resources, _CLOCK, str), entities.EXPLANATION]
        page.add("entities", "Resources and queues", tables)
    page.add("levels", "Over time", usage.over_time(floor, [x.name for x in resources], str))
    command = f"cimba run {Path(blueprint).name} --until {end:.12g} --seed {outcome.seed}"
    command += f" --replications {runs}" * (runs > 1)
    repeating: list[Block] = [Listing(command), Facts({"Software": this_system()})]
    if Path(blueprint).is_file() and Path(blueprint).stat().st_size <= LONGEST_BLUEPRINT:
        repeating.append(
            Fold("The blueprint", [Listing(Path(blueprint).read_text("utf-8-sig", "replace"))])
        )
    page.add("repeat", "To repeat this study", repeating)
    add_replay(page, floor, f"run 1 of {runs:,}" if runs > 1 else "the run", Choices())
    write_atomically(path, Document(page).html.encode())


def _rows(readings: Mapping[str, Mean]) -> dict[str, dict[str, dict[str, Mean]]]:
    rows: dict[str, dict[str, dict[str, Mean]]] = {"flows": {}, "tasks": {}, "resources": {}}
    for reading, mean in readings.items():
        group, _, rest = reading.partition(".")
        name, _, key = rest.rpartition(".")
        rows[group].setdefault(name, {})[key] = mean
    return rows


def _usage(name: str, row: dict[str, Mean]) -> Usage:
    keys = "utilisation", "availability", "busy_mean", "queue_mean"
    utilization, availability, level, line = (row[each] for each in keys)
    return Usage(name, utilization, availability, level, line, wait=Mean(), wait_p95=Mean())


def _shown(key: str, mean: Mean) -> Figure:
    return _CLOCK.length(*mean) if key in _TIMES else figure(*mean)


def _table(group: str, rows: dict[str, dict[str, Mean]]) -> PageTable:
    """A mishap that never happened has no column."""
    keys = [
        x for x in _HEADINGS[group] if x not in _MISHAPS or any(y[x].value for y in rows.values())
    ]
    cells: list[list[TableCell]] = [
        [Title(name), *(_shown(key, row[key]) for key in keys)] for name, row in rows.items()
    ]
    return PageTable(["Name", *(_HEADINGS[group][key] for key in keys)], cells, group.capitalize())


def _tiles(rows: dict[str, dict[str, dict[str, Mean]]], resources: list[Usage]) -> list[Tile]:
    tiles = [Tile("Entered", figure(*x["entered"]), name) for name, x in rows["flows"].items()][:1]
    waited = {name: x for name, x in rows["tasks"].items() if not math.isnan(x["wait_mean"].value)}
    if waited:
        name = max(waited, key=lambda each: waited[each]["wait_mean"].value)
        keys = "wait_mean", "wait_p95"
        tiles += [Tile(_TIMES[key], _shown(key, waited[name][key]), name) for key in keys]
    return tiles + (entities.tiles(resources, _CLOCK, str)[:1] if resources else [])
