"""Differences between design points and a baseline."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cimba._engine._errors import suggestion
from cimba._engine._series import Floats
from cimba._experiment.analysis import (
    MeanEstimate,
    Samples,
    checked_confidence,
    paired_difference,
    welch_difference,
)
from cimba._experiment.design import Design, identity, plain
from cimba._experiment.measures import Measures
from cimba._experiment.report import ItemKeys, Report, columns_by_item, joined, label, report

COLUMNS = ("difference", "difference_hw", "difference_n", "p_value", "significant")


def compare(
    design: Design,
    title: str,
    outputs: list[Samples],
    labels: Mapping[str, NDArray[Any]],
    baseline: Any,
    confidence: float,
) -> Report:
    """The `labels` are columns that tell the `outputs` apart."""
    checked_confidence(confidence)
    points, bases, open_names = pairing(design, baseline)
    paired = design.seeding == "common"
    difference = paired_difference if paired else welch_difference
    estimates = [difference(samples, points, bases) for samples in outputs]
    estimate = MeanEstimate._make(map(np.concatenate, zip(*estimates, strict=True)))
    # Bonferroni's bound holds however the comparisons depend on each other.
    comparisons = int(np.count_nonzero(estimate.size)) or 1
    half_width = estimate.half_width(1 - (1 - confidence) / comparisons)
    p_value = np.minimum(1, comparisons * estimate.p_value())
    values = estimate.mean, half_width, estimate.size, p_value, abs(estimate.mean) > half_width
    swept, count = design.swept_columns(), len(outputs)
    columns = joined(
        {name: column.repeat(len(points)) for name, column in labels.items()},
        {name: column[points * count] for name, column in swept.items()},
        {f"baseline_{name}": swept[name][bases * count] for name in open_names},
        dict(zip(COLUMNS, values, strict=True)),
    )
    described = "the first design point" if baseline is None else _described(baseline)
    caption = (
        f"{title}, minus its value at {described}; "
        f"{'paired' if paired else 'Welch'} {100 * confidence:g}% interval"
        f"{f's that hold for all {comparisons} together' if comparisons > 1 else ''}."
    )
    return report(columns, len(estimate.mean), caption)


def one_by_one(measures: Measures, keys: ItemKeys) -> tuple[list[Floats], dict[str, NDArray[Any]]]:
    """Each output's values for each group or item, and the columns that tell them apart."""
    if not measures.values:
        raise ValueError("name the outputs to compare")
    if not measures.groups:
        columns = columns_by_item(measures.values, keys)
        return list(columns.values()), {"output": np.array(list(columns), object)}
    count = len(next(iter(measures.groups.values())))
    labels = {name: np.tile(x, len(measures.values)) for name, x in measures.groups.items()}
    if len(measures.values) > 1:
        labels = {"output": np.array(list(measures.values), object).repeat(count), **labels}
    return [column for values in measures.values.values() for column in values.T], labels


def refuse_as_baseline(design: Design, result: str, output: Any) -> None:
    """Unless a scenario has the result's name."""
    if "scenario" not in design.columns or (result,) not in design.keys(["scenario"]):
        raise TypeError(
            f"{result!r} is a column, and no baseline; to compare several, give a list, as in "
            f"compare([{output!r}, {result!r}])"
        )


def _described(baseline: Any) -> str:
    if isinstance(baseline, Mapping):
        return ", ".join(f"{name}={label(value)}" for name, value in baseline.items())
    return label(baseline)


class Pairing(NamedTuple):
    points: list[int]
    bases: list[int]  # the baseline of each
    open_names: list[str]  # the parameters that tell those apart


def pairing(design: Design, baseline: Any) -> Pairing:
    """Which design points to compare with which.

    Where several points match the baseline, each serves those that share what sets it apart from
    the rest. A point with a value that none of them has is compared with each.
    """
    bases = [0] if baseline is None else _matching(design, baseline)
    if len(bases) == design.points:
        raise ValueError("every design point is the baseline, so there is nothing to compare")
    columns = {name: design.keys([name]) for name in design.swept}
    offered = {name: {column[base] for base in bases} for name, column in columns.items()}
    apart = [name for name in columns if len(offered[name]) > 1]
    keys = design.keys(apart)
    base_for = {keys[base]: base for base in reversed(bases)}
    pairs: list[tuple[int, int]] = []
    open_names: list[str] = []
    for point in sorted(set(range(design.points)) - set(bases)):
        if keys[point] in base_for:
            pairs.append((point, base_for[keys[point]]))
            continue
        shared = [columns[name] for name in apart if columns[name][point] in offered[name]]
        distinct = sorted(base_for.values())
        alike = [base for base in distinct if all(x[base] == x[point] for x in shared)]
        pairs += [(point, base) for base in alike or distinct]
        open_names = apart
    return Pairing([point for point, _ in pairs], [base for _, base in pairs], open_names)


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
        if not found:
            hint = suggestion(label(value), dict.fromkeys(map(label, design.point_column(name))))
            raise ValueError(f"no design point has {_described({name: value})}{hint}")
        matches &= found
    if not matches:
        raise ValueError(f"no design point has {_described(baseline)}")
    return sorted(matches)
