"""Notes the parameters that are read where nothing can be run again: a class body, or a script.

What is assigned next is taken to depend on them. A trial that has another value is refused.
"""

import dis
import sys
from collections.abc import Iterable
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any, NamedTuple

from cimba._errors import ModelError
from cimba._experiment.copies import copied, is_immutable
from cimba._experiment.digests import digest
from cimba._experiment.objects import ATOMS, is_installed, package_of
from cimba._mistakes import cite
from cimba._model.ambient import ambient


class Read(NamedTuple):
    subject: Any  # a class, a template, or None for the instance of the class being defined
    name: str
    value: Any
    filename: str
    line: int
    target: str = ""  # what was then assigned
    is_strict: bool = False  # it is stale whoever changes the value, and not only an experiment

    def _cimba_essence(self) -> list[Any]:
        return []

    def refusal(self, holder: str | None) -> ModelError:
        if holder is None:
            source = "its class" if isinstance(self.subject, type) else "the template"
            return ModelError(
                f"{self.name} is read from {source}, and this trial has another value; read it "
                f"through `self` or `env`\n{cite(self.filename, self.line)}"
            )
        return ModelError(
            f"{holder}{'.' * bool(self.target)}{self.target} is set once from the value of "
            f"{self.name}, and would not follow its value in this experiment. Work it out in "
            f"__init__ or a process, from self.{self.name}; for a size, give its name: "
            f'"{self.name}"\n{cite(self.filename, self.line)}'
        )


def are_same(one: Any, other: Any, vague: tuple[type, ...] = ()) -> bool:
    if one is other or (type(one) in ATOMS and type(other) in ATOMS):
        return one is other or bool(one == other)
    return digest(one, vague) == digest(other, vague)


def users_frame() -> FrameType | None:
    """The frame that called into cimba, unless it is Python's own, as a debugger's would be."""
    frame: Any = sys._getframe(1)
    while frame is not None and package_of(frame.f_globals.get("__name__")) == "cimba":
        frame = frame.f_back
    return None if frame is None or _is_a_tool(frame) else frame


def _is_a_tool(frame: FrameType) -> bool:
    return is_installed(frame.f_code.co_filename) and "sim" not in frame.f_globals


def read_at(frame: FrameType, subject: Any, name: str, value: Any) -> Read:
    return Read(subject, name, value, frame.f_code.co_filename, frame.f_lineno)


def note(subject: Any, name: str, value: Any) -> None:
    if (frame := users_frame()) is None:
        return
    read = read_at(frame, subject, name, value)
    if ambient.construction is not None:
        ambient.construction.assume(read)
    elif not is_assertion(frame):
        key = id(subject), name
        if key in ambient.reads:
            read = read._replace(value=ambient.reads[key][0].value)
        elif not is_immutable(value):
            read = read._replace(value=copied(value, lambda template: template))
        ambient.reads[key] = read, frame.f_code, frame.f_lasti


def is_assertion(frame: FrameType) -> bool:
    return cite(frame.f_code.co_filename, frame.f_lineno).partition("\n    ")[2][:7] == "assert "


def reads_behind(values: Iterable[Any]) -> list[Read]:
    """Those that the values may have been computed from, which are then no longer pending."""
    pending, frame = ambient.reads, users_frame()
    if not pending or (frame is not None and _are_literals(values, frame)):
        return []
    ambient.reads = {}
    return [read for read, _, _ in pending.values()]


def _are_literals(values: Iterable[Any], frame: FrameType) -> bool:
    """Whether the running line spells them out, and no branch has been taken since a read."""
    code, line = frame.f_code, frame.f_lineno
    literals, jumps = _literals_and_jumps(code)
    for read, where, offset in ambient.reads.values():
        since = offset if where is code and offset < frame.f_lasti else 0
        if (where is code and read.line >= line) or any(since < j < frame.f_lasti for j in jumps):
            return not list(values)
    return all(any(value is each for each in literals.get(line, ())) for value in values)


@lru_cache(maxsize=64)
def _literals_and_jumps(code: CodeType) -> tuple[dict[int | None, list[Any]], list[int]]:
    literals: dict[int | None, list[Any]] = {}
    steps = list(dis.get_instructions(code))
    for step in steps:
        if step.opname in ("LOAD_CONST", "LOAD_SMALL_INT") and step.positions:
            literals.setdefault(step.positions.lineno, []).append(step.argval)
    return literals, [step.offset for step in steps if "JUMP" in step.opname]
