"""Notes the parameters that are read where nothing can be run again: a class body, or a script.

What is assigned next is taken to depend on them. A trial that has another value is refused.
"""

import linecache
import re
import sys
import traceback
from collections.abc import Iterable
from types import FrameType
from typing import Any, NamedTuple

from cimba._engine._errors import ModelError
from cimba._engine._mistakes import cite
from cimba._experiment.copies import copied, is_immutable
from cimba._experiment.digests import digest
from cimba._experiment.objects import ATOMS, is_installed, package_of
from cimba._model.ambient import ambient
from cimba._model.flows import may_have_flowed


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
        if self.name == self.target:
            return ModelError(
                f"{holder}.{self.name} is edited from the value that the template had, but "
                f"__init__ gives it another in this trial; make the change in __init__\n"
                f"{cite(self.filename, self.line)}"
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


def note(subject: Any, name: str, value: Any, is_strict: bool = False) -> None:
    if (frame := users_frame()) is None:
        return
    read = read_at(frame, subject, name, value)._replace(is_strict=is_strict)
    if ambient.construction is not None:
        ambient.construction.assume(read)
    elif not is_only_shown(frame):
        if (id(subject), name) not in ambient.reads and not is_immutable(value):
            read = read._replace(value=copied(value, lambda template: template))
        _keep(read, frame)


def note_again(reads: Iterable[Read]) -> None:
    """A value that depends on them has been read."""
    if (frame := users_frame()) and not is_only_shown(frame):
        for read in reads:
            _keep(read, frame)


def _keep(read: Read, frame: FrameType) -> None:
    first, sites = ambient.reads.get(key := (id(read.subject), read.name), (read, set()))
    sites.update((each.f_code, each.f_lasti) for each, _ in traceback.walk_stack(frame))
    ambient.reads[key] = read._replace(value=first.value), sites


def is_only_shown(frame: FrameType) -> bool:
    """Whether the running line prints or checks what it reads, or is a notebook's bare name."""
    line = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
    return bool(re.match(r"\s*(assert |print\(|display\()[^;]*$|[\w.\[\]]+\s*$", line))


def reads_behind(frame: FrameType | None = None) -> list[Read]:
    """Those that the running statement may depend on, or else all. They are no longer pending."""
    pending = ambient.reads
    keys = [key for key in pending if frame is None or may_have_flowed(pending[key][1], frame)]
    return [pending.pop(key)[0] for key in keys]
