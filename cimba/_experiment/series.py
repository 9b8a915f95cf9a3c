"""Captured histories on a grid of times, across replications."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from cimba._engine._series import Columns, Floats
from cimba._experiment.layout import Layout
from cimba._experiment.records import WEEKDAYS
from cimba._experiment.summaries import estimates, long_form
from cimba._experiment.table import TrialTable

MOST_CELLS = 50_000_000  # trials times steps
BAND = 5, 95  # percentiles of the replications
_UNBOUNDED = 2.0**63, 2.0**63 / 1e9  # as a capacity shows, in whole units and in billionths
_SLACK = 1e-9  # of a step, for rounding


class StepMeans(NamedTuple):
    step: float
    times: Floats  # at which the steps begin; within the period, if there is one
    means: Floats  # by trial, then step


def series_columns(
    table: TrialTable,
    layout: Layout,
    title: str,
    runs: dict[int, Floats],
    every: Any,
    period: Any,
    confidence: float,
) -> Columns:
    found = step_means(table, layout, title, runs, every, period)
    figures = [estimates(table, title, found.means, confidence), _band(table, found.means)]
    cycle = None if period is None else len(found.times)
    calendar = _calendar(layout, found.times, cycle, found.step)
    return long_form(table, {"time": found.times} | calendar, figures)


def step_means(
    table: TrialTable, layout: Layout, title: str, runs: dict[int, Floats], every: Any, period: Any
) -> StepMeans:
    """`runs` has each trial's history."""
    step = layout.span(every, "every")
    runs = {trial: run for trial, run in runs.items() if len(run) and run[-1, 0] > run[0, 0]}
    if not runs:
        raise ValueError(f"the history of {title} covers no time")
    start, end = min(x[0, 0] for x in runs.values()), max(x[-1, 0] for x in runs.values())
    cycle = None if period is None else _steps_in(layout.span(period, "period"), step)
    origin = start if cycle is None else layout.cycle_origin
    first = int(np.floor((start - origin) / step + _SLACK))
    count = int(np.ceil((end - origin) / step - _SLACK)) - first
    if max(count, (cycle or count) * len(table)) > MOST_CELLS:
        raise ValueError(f"every={every} makes {count:,} steps, too many for {len(table):,} trials")
    edges = origin + step * np.arange(first, first + count + 1)
    places = np.arange(count) if cycle is None else np.arange(first, first + count) % cycle
    means = np.full((len(table), cycle or count), np.nan)
    for trial, run in runs.items():
        means[trial] = _means(run, edges, places, cycle or count)
    times: Any = edges[:-1] if cycle is None else step * np.arange(cycle)
    return StepMeans(step, times, means)


def _steps_in(period: float, step: float) -> int:
    steps = round(period / step)
    if steps < 1 or abs(period / step - steps) > _SLACK * steps:
        raise ValueError(f"the period, {period:g}, must be a multiple of every, {step:g}")
    return steps


def _means(run: Floats, edges: Floats, places: Any, size: int) -> Floats:
    """Over the part of each step that the run covers."""
    times, values, durations = run.T

    def integral(heights: Floats) -> Floats:
        areas = np.concatenate([[0], np.cumsum(heights * durations)[:-1]])
        return np.bincount(places, np.diff(np.interp(edges, times, areas)), size).astype(float)

    is_unbounded = np.isin(values, _UNBOUNDED) | np.isposinf(values)
    spans = np.bincount(places, np.diff(edges.clip(times[0], times[-1])), size)
    spans[spans <= _SLACK * (edges[1] - edges[0])] = np.nan
    means = integral(np.where(is_unbounded, 0, values)) / spans
    return np.where(integral(is_unbounded) > 0, np.inf, means) if is_unbounded.any() else means


def _band(table: TrialTable, means: Floats) -> Columns:
    samples = table.by_point(means)
    groups = np.split(samples.values, samples.starts()[1:])
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of no values
        percentile = np.nanpercentile if np.isnan(means).any() else np.percentile
        low, high = np.stack([percentile(each, BAND, axis=0) for each in groups], axis=1)
    return {"low": low, "high": high}


def _calendar(layout: Layout, times: Floats, cycle: int | None, step: float) -> Columns:
    """The `date` of each time; or its `clock`, if they are folded over a day or a week."""
    if cycle is None:
        return {} if layout.start_date is None else {"date": layout.dates(times)}
    unit = layout.time_unit or np.nan
    days = cycle * step * unit / 86_400
    if not np.isclose(days, [1, 7]).any():
        return {}
    minutes = np.round(times * unit / 60).astype(int).tolist()
    clocks = [
        f"{WEEKDAYS[each // 1440 % 7]} " * bool(days > 2) + f"{each // 60 % 24:02}:{each % 60:02}"
        for each in minutes
    ]
    return {"clock": np.array(clocks, object)}
