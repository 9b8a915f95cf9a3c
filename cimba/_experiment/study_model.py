"""What a page tells of a study's model. A function or a loaded study has less to tell."""

import copy
from collections import Counter
from typing import Any

import numpy as np

from cimba._experiment.keys import item_name
from cimba._experiment.table import DONE, Table

POINT = " point"


def by_point_number(table: Table) -> Table:
    """Its analyses have the column POINT in place of the parameters, whose names might clash."""
    numbered, numbers = copy.copy(table), {POINT: np.arange(table.design.points)}
    numbered.design = copy.copy(table.design)
    vars(numbered.design)["swept_columns"] = lambda: numbers
    return numbered


def model_name(experiment: Any) -> str:
    subject = experiment._subject
    if hasattr(subject, "plan"):
        return str(subject.plan.entries[0].cls.__name__)
    return "" if subject is None else str(getattr(subject.roots[0], "__name__", ""))


def window_of(experiment: Any) -> Any:
    """Its warm-up, duration and cooldown, or None."""
    return getattr(experiment._subject, "window", None)


def entity_paths(experiment: Any, point: int) -> dict[str, str]:
    """Such as families[3].tools[5].unit for families__tools__unit_47, which hides the family."""
    table = experiment._finished()
    has_run = DONE in table.status[table.point == point]
    if (plan := getattr(experiment._subject, "plan", None)) is None or not has_run:
        return {}
    try:
        experiment._unchanged()
    except RuntimeError:  # so it would now be built otherwise
        return {}
    with plan.probing():
        world = plan.probe(lambda: experiment._design.inputs(point))
    paths = {}
    for field in (each for each in world.fields.values() if each.is_named and each.entities):
        counts, seen = Counter(field.owners), Counter[Any]()
        keys = field.keys() or [None]
        for key, owner, entity in zip(keys, field.owners, field.entities, strict=False):
            path = f"{owner.path}.{field.name}".lstrip(".")
            if counts[owner] > 1 or (field.in_collection and not owner.steps):
                own_key = key[len(owner.steps) :] if type(key) is tuple else key
                path = item_name(path, seen[owner] if field.keyed is None else own_key)
            seen[owner] += 1
            if entity.name in (field.flat, f"{field.flat}_{key}", item_name(field.flat, key)):
                paths[entity.name] = path
    return paths
