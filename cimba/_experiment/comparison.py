"""Differences between design points and a baseline."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cimba._errors import suggestion
from cimba._experiment.analysis import (
    Samples,
    checked_confidence,
    paired_difference,
    welch_difference,
)
from cimba._experiment.design import Design, identity, plain
from cimba._experiment.report import Report, joined, label, report

COLUMNS = ("difference", "difference_hw", "difference_n", "p_value", "significant")


def compare(
    design: Design, name: str, samples: Samples, baseline: Any, confidence: float
) -> Report:
    checked_confidence(confidence)
    against = _baselines(design, baseline)
    points, paired = list(against), design.seeding == "common"
    difference = paired_difference if paired else welch_difference
    estimate = difference(samples, points, list(against.values()))
    # Bonferroni's bound holds however the comparisons depend on each other.
    comparisons = estimate.mean.size
    half_width = estimate.half_width(1 - (1 - confidence) / comparisons)
    p_value = np.minimum(1, comparisons * estimate.p_value())
    values = estimate.mean, half_width, estimate.size, p_value, abs(estimate.mean) > half_width
    columns = dict(zip(COLUMNS, values, strict=True))
    swept = {name: column[points] for name, column in design.swept_columns().items()}
    described = "the first design point" if baseline is None else _described(baseline)
    caption = (
        f"{name}, minus its value at {described}; "
        f"{'paired' if paired else 'Welch'} {100 * confidence:g}% interval"
        f"{f's that hold for all {comparisons} together' if comparisons > 1 else ''}."
    )
    return report(joined(swept, columns), len(points), caption)


def _described(baseline: Any) -> str:
    if isinstance(baseline, Mapping):
        return ", ".join(f"{name}={label(value)}" for name, value in baseline.items())
    return label(baseline)


def _baselines(design: Design, baseline: Any) -> dict[int, int]:
    """Each design point that is not a baseline, and the one that it is compared with."""
    bases = [0] if baseline is None else _matching(design, baseline)
    if len(bases) == design.points:
        raise ValueError("every design point is the baseline, so there is nothing to compare")
    # Where several points match, each serves those that share what sets it apart from the rest.
    apart = []
    for name in design.swept:
        values = design.keys([name])
        if len({values[base] for base in bases}) > 1:
            apart.append(name)
    keys = design.keys(apart)
    base_for = {keys[base]: base for base in reversed(bases)}
    others = sorted(set(range(design.points)) - set(bases))
    for point in others:
        if keys[point] not in base_for:
            raise ValueError(
                f"{len(bases)} design points match the baseline, but none has the same "
                f"{', '.join(apart)} as point {point}; give those in the baseline too"
            )
    return {point: base_for[keys[point]] for point in others}


def _matching(design: Design, baseline: Any) -> list[int]:
    if not isinstance(baseline, Mapping):
        if "scenario" not in design.columns:
            example = f"{{{design.swept[0]!r}: {baseline!r}}}" if design.swept else "a dict"
            raise TypeError(f"the baseline gives parameters by name, as in {example}")
        baseline = {"scenario": baseline}
    matches = set(range(design.points))
    for name, value in baseline.items():
        if name not in design.columns:
            raise KeyError(f"there is no parameter {name!r}{suggestion(str(name), design.columns)}")
        wanted = identity(plain(value))
        levels = [key for (key,) in design.keys([name])]
        found = {point for point, level in enumerate(levels) if level == wanted}
        if not found:  # a study that was loaded has the names of objects
            found = {point for point, level in enumerate(levels) if level == label(value)}
        if not found and isinstance(wanted, float):  # 0.3 means the 0.30000000000000004 of a range
            found = {
                point
                for point, level in enumerate(levels)
                if isinstance(level, float) and abs(level - wanted) <= 1e-12 * abs(wanted)
            }
        matches &= found
    if not matches:
        raise ValueError(f"no design point has {_described(baseline)}")
    return sorted(matches)
