"""Writes a Step: the lines of Cython, divided into states, and where each came from."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from cimba._compile.unit import RETURNED, Link, Origin, SiteSpec, TranslatedFunction

_MARK = re.compile("\0(\\d+)\0")


def at(line: int, text: str) -> str:
    """An expression that may raise, marked with the user's line."""
    return f"\0{line}\0{text}"


@dataclass
class Label:
    state: int
    bound: frozenset[str] | None = None  # on every path to it; None if nothing leads there yet


class Writer:
    def __init__(self, unit: TranslatedFunction, variables: int):
        self.unit = unit
        self.line = unit.code.co_firstlineno
        self.bound: frozenset[str] = frozenset()  # the variables that surely have a value here
        self.reachable = True
        self.handler: Label | None = None
        self.handled = "0"  # the exception whose handler this is
        self.is_in_generator = False
        self._variables: list[str] = []  # their C types
        self._states = 1
        self._free_slot = unit.size = variables
        self._started: list[int] = []

    def _add(self, text: str, indent: int) -> None:
        # Cython reports the line of each call, so a call from another line starts a new one.
        pieces = _MARK.split(text)
        lines = [(self.line, ["    " * indent + pieces[0]])]
        for line, piece in zip(map(int, pieces[1::2]), pieces[2::2], strict=True):
            if line != lines[-1][0]:
                lines.append((line, ["    " * (indent + 1)]))
            lines[-1][1].append(piece)
        for line, code in lines:
            self.unit.body.append("".join(code))
            handler = self.handler.state if self.handler else RETURNED
            self.unit.origins.append(Origin(line, handler, self.is_in_generator))

    def write(self, statement: str, condition: str | None = None) -> None:
        if self.reachable:
            if condition:
                self._add(f"if ({condition}):", 1)
            self._add(statement, 2 if condition else 1)

    def leave(self, statement: str, condition: str | None = None) -> None:
        self.write(statement, condition or "always")
        self.reachable &= condition is not None

    def label(self) -> Label:
        self._states += 1
        return Label(self._states - 1)

    def lead_to(self, label: Label) -> None:
        if self.reachable:
            label.bound = self.bound if label.bound is None else label.bound & self.bound

    def jump(self, label: Label, condition: str | None = None) -> None:
        self.lead_to(label)
        self.leave(f"go_to({label.state})", condition)

    def start(self, label: Label) -> None:
        self.lead_to(label)
        if label.bound is not None:
            self.reachable, self.bound = True, label.bound
            self._started.append(label.state)
            self._add(f"label({label.state})", 1)
            if self.unit.has_handlers:
                self.write(f"handling(frame, {self.handled})")

    def start_anyway(self, label: Label) -> None:
        """For a label that only code which is yet to be written may lead to."""
        label.bound = frozenset()
        self.start(label)

    def suspend(self, resume: Label, yielded: str, condition: str | None) -> None:
        self.lead_to(resume)
        self.unit.waits_at[resume.state] = self.line
        self.give(yielded, resume.state, condition)

    def give(self, value: str, state: int, condition: str | None = None) -> None:
        """Return from the Step."""
        restore = "handling(frame, 0); " * (self.handled != "0")
        self.leave(f"{restore}frame.state = {state}; return {value}", condition)

    def site(self, subject: Any, link: Link | None = None, keywords: tuple[str, ...] = ()) -> str:
        self.unit.sites.append(SiteSpec(subject, link, keywords))
        return f"sites[{len(self.unit.sites) - 1}]"

    def field(self, name: str) -> str:
        """The cache for an attribute."""
        self.unit.fields.append(name)
        return f"fields + {len(self.unit.fields) - 1}"

    def declare(self, kind: str) -> str:
        """A new C variable, which does not outlast a wait."""
        self._variables.append(kind)
        return f"v{len(self._variables) - 1}"

    def double(self) -> str:
        """The address of a C double, to go beside a number."""
        return f"&{self.declare('double')}"

    def array(self, values: Sequence[str]) -> str:
        """Two arguments: the end of an array that has these Values, and their count."""
        text = self.declare(f"Value[{len(values)}]") if values else "slots"
        for value in values:
            text = f"push({text}, {value})"
        return f"{text}, {len(values)}"

    def slots(self, count: int = 1) -> int:
        """The first of some slots, which are the caller's until its statement ends."""
        self._free_slot += count
        self.unit.size = max(self.unit.size, self._free_slot)
        return self._free_slot - count

    @contextmanager
    def statement(self, line: int) -> Iterator[None]:
        outer = self.line, self._free_slot
        self.line = line
        yield
        self.line, self._free_slot = outer

    def finish(self) -> None:
        handlers = {each.handler for each in self.unit.origins}
        entries = sorted({*self.unit.waits_at, *handlers}.intersection(self._started))
        heading = [
            "    cdef int state = frame.state",
            "    cdef Value* slots = frame.slots",
            "    cdef PyObject** sites = frame.sites",
            f"    cdef Field* fields = FIELDS  # of {self.unit.fields!a}",
            "    cdef Py_ssize_t parked = parking.size",
            *(f"    cdef {kind} v{number}" for number, kind in enumerate(self._variables)),
            *(f"    if state == {state}: go_to({state})" for state in entries),
        ]
        self.unit.body[:0] = heading
        self.unit.origins[:0] = [Origin(0)] * len(heading)
