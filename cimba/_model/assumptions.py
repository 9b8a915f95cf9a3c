"""Refuses a value that was worked out once, from a parameter that this trial has otherwise."""

from typing import Any

from cimba._model.construction import Construction
from cimba._model.fields import INITIAL_VALUES
from cimba._model.parts import Part
from cimba._model.reads import Read, are_same


class Assumptions:
    """`parts` are those that have a place in the model."""

    def __init__(self, construction: Construction, parts: list[Part]):
        self._construction, self._parts = construction, parts
        self._holding: set[tuple[Any, str]] = set()  # of the reads that trials make

    def forget(self) -> None:
        """Another trial begins."""
        self._holding.clear()

    def check(self, read: Read, holder: Part | None) -> None:
        """`holder` has the value. Without one, the trial itself made the read."""
        if holder is None and (read.subject, read.name) in self._holding:
            return
        if holder is not None and _is_overridden(holder, read):
            return
        for part in self._subjects(read, holder):
            value = getattr(part.instance, read.name, read.value)
            if part is holder and read.name == read.target:  # as after `gap *= 2`
                value = part.attempts.get(read.name, read.value)
            if self._matters(read, holder, part) and not are_same(value, read.value):
                raise read.refusal(None if holder is None else holder.cls.__name__)
        if holder is None:
            self._holding.add((read.subject, read.name))

    def _subjects(self, read: Read, holder: Part | None) -> list[Part]:
        """The parts whose parameter the read stood for."""
        if isinstance(read.subject, tuple):
            likes = self._construction.likes(*read.subject)
            return [part for part in map(self._construction.part_of, likes) if part]
        if holder and (read.subject is None or isinstance(holder.instance, read.subject)):
            return [holder]
        return [part for part in self._parts if isinstance(part.instance, read.subject)]

    def _matters(self, read: Read, holder: Part | None, part: Part) -> bool:
        if read.name in part.swept:
            return True
        if isinstance(read.subject, type):
            is_given = read.name in part.pins or read.name in part.keywords
            return read.is_strict and part is holder and is_given
        is_edited = read.name in part.pins and read.name != read.target
        is_derived = not is_edited and bool(self._construction.inputs)
        return read.is_strict or holder is None or is_derived


def _is_overridden(holder: Part, read: Read) -> bool:
    """Whether the holder has another value in place of the one that was worked out."""
    target, kit = read.target, holder.kit
    if not any(read is each for each in kit.reads):
        return target in holder.swept
    if target in holder.pins or target in holder.keywords:
        return True
    is_converted = target in kit.collections or holder.kind(target) in INITIAL_VALUES
    return target in kit.shared and not is_converted and not holder.is_as_preset(target)
