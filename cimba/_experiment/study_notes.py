"""What a study's page says of its design, its troubles, and how to repeat it."""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from cimba._experiment.analysis import estimate_mean
from cimba._experiment.report import label
from cimba._experiment.series import step_means
from cimba._experiment.showing import ReportOptions
from cimba._experiment.study import this_system
from cimba._experiment.study_model import model_name, window_of
from cimba._experiment.table import DONE, TrialTable
from cimba._experiment.troubles import _troubles, growing_lines
from cimba._page import charts, content
from cimba._page.charts import ChartLine, Scale
from cimba._page.content import Block, Facts, Figure, Fold, Gallery, Listing, Text, Title
from cimba._page.wording import ClockFace, counted, listed, quoted

MOST_FAILURES = 10  # kinds
MOST_ROWS = 200
MOST_PARAMETERS = 40
MOST_HISTORIES = 6
MOST_CURVES = 6
LONGEST_VALUE = 200
LONGEST_TRACEBACK = 6000
STEPS = 100
_UNIT_NAMES: dict[float, str] = {1: "seconds", 60: "minutes", 3600: "hours", 86_400: "days"}


def trial_name(table: TrialTable, points: list[str], trial: int) -> str:
    point = int(table.point[trial])
    count = table.counts()[point]
    run = f"run {table.replication[trial] + 1:,} of {count:,}" if count > 1 else "the only run"
    return (
        run
        + f" in {quoted(points[point])}" * (len(points) > 1)
        + " (it failed)" * (trial in table.failures)
    )


def _clock(experiment: Any) -> ClockFace:
    return ClockFace(experiment._layout.time_unit, experiment._layout.start_date)


def _runs(table: TrialTable) -> str:
    least, most = table.counts().min(), table.counts().max()
    return f"{least:,}" if least == most else f"{least:,} to {most:,}"


def lead(experiment: Any) -> str:
    table, window, clock = experiment._finished(), window_of(experiment), _clock(experiment)
    times = {"1": "once", "2": "twice"}.get(_runs(table), f"{_runs(table)} times")
    points = table.design.points
    text = f"{points:,} scenarios were each" if points > 1 else "The model was"
    text += f" simulated {times}"
    if window and window.duration is not None:
        text += f", for {clock.span(window.duration)}"
    if window and window.warmup:
        text += f" after a warm-up of {clock.span(window.warmup)}"
    return f"{text}."


def warnings(experiment: Any, points: list[str]) -> list[str]:
    table, found = experiment._finished(), []
    runs = counted(len(table), "run")
    if experiment.failures:
        found.append(
            f"{experiment.failures:,} of {runs} failed. The figures leave those out, and may be "
            "biased by that."
        )
    if experiment.unfinished:
        found.append(f"{experiment.unfinished:,} of {runs} did not finish, and are left out.")
    if stuck := sum(bool(found.stuck) for _, found in _troubles(table)):
        found.append(
            f"In {stuck:,} of {runs}, part of the model looks stuck. See Failures and stalls."
        )
    growing = defaultdict(list)
    for point, lines in enumerate(growing_lines(table)):
        for line in lines:
            growing[line].append(quoted(points[point]))
    if growing:
        where = list(dict.fromkeys(each for own in growing.values() for each in own))
        text = f"{listed(list(growing), 3)} {'go' if len(growing) > 1 else 'goes'} on growing"
        found.append(
            (f"In {listed(where, 3)}, {text}" if len(points) > 1 else text[0].upper() + text[1:])
            + ". The figures then depend on the length of the run."
        )
    if table.counts().max() == 1:
        found.append("One run cannot show how much of a figure is chance, so there are no margins.")
    return found


def troubles(experiment: Any, points: list[str]) -> list[Block]:
    table, clock = experiment._finished(), _clock(experiment)
    blocks: list[Block] = []
    by_message = defaultdict(list)
    for failure in experiment.errors:
        lines = failure.traceback.strip().splitlines() or [""]
        message = next((x for x in lines if not x.startswith((" ", "Traceback"))), lines[-1])
        by_message[_value(re.sub(r"^cimba[\w.]*\.", "", message))].append(failure)
    for message, failures in list(by_message.items())[:MOST_FAILURES]:
        first = failures[0]
        when = "" if first.time is None else f" at {clock.moment(first.time)}"
        where = f" in {quoted(points[table.point[first.trial]])}," * (len(points) > 1)
        blocks += [
            Text(f"{counted(len(failures), 'run')} failed with {message}"),
            Fold(
                f"Trial {first.trial},{where} seed {first.seed}, failed{when}",
                [Listing(first.traceback[-LONGEST_TRACEBACK:])],
            ),
        ]
    if (more := len(by_message) - MOST_FAILURES) > 0:
        blocks.append(Text(f"The experiment's errors have {more:,} more messages.", is_note=True))
    stalls: list[list[content.TableCell]] = [
        [Title(f"{trial}", points[table.point[trial]]), x.process, f"{x.call}() on {x.entity}",
         Figure(f"{x.number:,}"), clock.moment(x.since)]
        for trial, found in _troubles(table)
        for x in found.stuck
    ]  # fmt: skip
    if stalls:
        headings = "Trial", "Process", "Waits in", "How many", "Since"
        blocks.append(
            content.PageTable(headings, stalls[:MOST_ROWS], "Processes that look stuck", 6)
        )
        text = "report(trial=n) replays one of these trials, and stalls(n) says who held what."
        blocks.append(Text(text, is_note=True))
    return blocks


def histories(experiment: Any, points: list[str], wishes: ReportOptions) -> list[Block]:
    """Those that the trials have captured, as means over the runs."""
    table, layout, captured = experiment._finished(), experiment._layout, experiment._captured()
    plots: list[content.Plot] = []
    shown = min(len(points), MOST_CURVES)
    for name in captured.names:
        if captured.kind_of(name) != "history" or captured.keys(name) is not None:
            continue
        runs = {
            t: run
            for t, run in table.attached((name, None))
            if table.status[t] == DONE and len(run)
        }
        start = min((run[0, 0] for run in runs.values()), default=0)
        end = max((run[-1, 0] for run in runs.values()), default=0)
        if len(runs) < 2 or not start < end or len(plots) == MOST_HISTORIES or len(table) > 100_000:
            continue
        found = step_means(table, layout, name, runs, (end - start) / STEPS, None)
        estimate, middles = estimate_mean(table.by_point(found.means)), found.times + found.step / 2
        margin = estimate.half_width(wishes.confidence)
        curves = [ChartLine(points[i], middles, estimate.mean[i], margin[i]) for i in range(shown)]
        across, title = Scale(start, end), Title(wishes.label(name))
        plots.append(charts.plot(title, curves, across, across.time_ticks(_clock(experiment))))
    text = "These are means over the runs, in bands that show their margins."
    text += f" They are of the first {shown} scenarios." * (shown < len(points))
    return [Text(text), Gallery(plots)] if plots else []


def design(experiment: Any, label_of: Callable[[str], str]) -> list[Block]:
    table, window, clock = experiment._finished(), window_of(experiment), _clock(experiment)
    plan = table.design
    facts = {"Model": model_name(experiment), "Scenarios": f"{plan.points:,}"}
    facts["Runs of each" if plan.points > 1 else "Runs"] = _runs(table)
    if clock.start:
        facts["Start"] = clock.moment(experiment._layout.start_time)
    if window:
        facts["Warm-up, not measured"] = clock.span(window.warmup) * bool(window.warmup)
        is_open = window.duration is None or math.isinf(window.duration)
        facts["Measured"] = "until the model ended" if is_open else clock.span(window.duration)
        facts["Cooldown, not measured"] = clock.span(window.cooldown) * bool(window.cooldown)
    if clock.unit:
        facts["The model's unit of time"] = _unit_name(clock.unit)
    if plan.points > 1:
        is_common = plan.seeding == "common"
        facts["Random numbers"] = "the same in every scenario" if is_common else "independent"
    blocks: list[Block] = [Facts({term: fact for term, fact in facts.items() if fact})]
    columns = [
        plan.point_column(name)[:MOST_ROWS].tolist() for name in plan.swept[:MOST_PARAMETERS]
    ]
    if rows := [list(map(_value, row)) for row in zip(*columns, strict=True)]:
        title = "What differs between the scenarios"
        title += f" (the first {MOST_ROWS})" * (plan.points > MOST_ROWS)
        headings = list(map(label_of, plan.swept[:MOST_PARAMETERS]))
        blocks.append(content.PageTable(headings, rows, title, shown=8))
    fixed: list[list[content.TableCell]] = [
        [Title(label_of(n)), _value(x)] for n, x in plan.params(0).items() if n not in plan.swept
    ]
    if fixed:
        title = "What stays the same" if rows else "Parameters"
        blocks.append(content.PageTable(["Parameter", "Value"], fixed[:MOST_ROWS], title, shown=8))
    return blocks


def _unit_name(seconds: float) -> str:
    """As `time_unit=` takes it."""
    return _UNIT_NAMES.get(seconds, f"{seconds:.12g} s")


def _value(value: Any) -> str:
    text = (
        repr(value).removesuffix(".0")
        if type(value) is float and len(repr(value)) < 16
        else label(value)
    )
    return text if len(text) <= LONGEST_VALUE else f"{text[:LONGEST_VALUE]}\N{HORIZONTAL ELLIPSIS}"


def repeating(experiment: Any, trial: int) -> list[Block]:
    table, window, layout = experiment._finished(), window_of(experiment), experiment._layout
    plan = table.design
    keywords: dict[str, Any] = {"seed": plan.seed, "replications": plan.replications}
    keywords["seeding"] = plan.seeding
    if window:
        keywords["duration"] = window.duration
        keywords |= {x: getattr(window, x) for x in ("warmup", "cooldown") if getattr(window, x)}
    if layout.start_date or layout.start_time:
        keywords["start_time"] = layout.start_date or layout.start_time
    if layout.time_unit:
        keywords["time_unit"] = _unit_name(layout.time_unit)
    text = (
        "Make the experiment with the same model, the parameters under Design, and these settings."
    )
    if (table.counts() != plan.replications).any():
        text += " More runs were added to reach a precision."
    stored = experiment._stored
    facts = {
        "Software": stored.system if stored else f"{this_system()}, with NumPy {np.__version__}",
        f"Seed of trial {trial}": f"{table.seed_of(trial)}. rerun({trial}) repeats it alone.",
    }
    code = ", ".join(f"{name}={value!r}" for name, value in keywords.items())
    return [Text(text), Listing(code), Facts(facts)]
