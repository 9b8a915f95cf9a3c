"""What each unit did, for a row of a Gantt chart or a track of a trace."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from cimba._log import spells
from cimba._log.format import NO_UNIT, LogContents
from cimba._log.spells import Spells


class Lane(NamedTuple):
    """One unit of a resource, or a Status, whose states are then its `work`."""

    name: str
    entity: int
    work: Spells
    down: Spells  # its own breakdowns and its whole entity's, which may overlap
    off_duty: Spells


def lane_counts(log: LogContents) -> list[int]:
    """By entity."""
    counts = spells.unit_counts(log).tolist()
    return [1 if x.kind == "status" else n for x, n in zip(log.entities, counts, strict=True)]


def lanes(log: LogContents, entities: Iterable[int]) -> list[Lane]:
    counts, found = lane_counts(log), []
    work = _Parted(Spells.joined(spells.holds(log), spells.states(log)))
    down, off_duty = _Parted(spells.downs(log)), _Parted(spells.off_duty(log))
    for number in entities:
        entity = log.entities[number]
        for unit in [NO_UNIT] if entity.kind == "status" else range(counts[number]):
            is_alone = counts[number] == 1 and not entity.units
            name = entity.name if is_alone else f"{entity.name} {entity.unit_name(unit)}"
            outages = Spells.joined(down.of(number, unit), down.of(number, NO_UNIT))
            found.append(
                Lane(name, number, work.of(number, unit), outages, off_duty.of(number, unit))
            )
    return found


class _Parted:
    def __init__(self, whole: Spells):
        self._spells = whole[np.lexsort((whole.unit, whole.entity))]
        self._keys = (self._spells.entity << 32) + self._spells.unit

    def of(self, entity: int, unit: int) -> Spells:
        key = (entity << 32) + unit
        return self._spells[slice(*np.searchsorted(self._keys, [key, key + 1]))]
