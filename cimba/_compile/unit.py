"""What the translator makes of one function."""

import ast
import enum
import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

from cimba._reader.names import Names

RETURNED = -1


class Link(enum.Enum):
    """What a call does with its target."""

    CALL = enum.auto()
    RUN = enum.auto()  # `yield from` it, or spawn it
    WAIT_IN = enum.auto()  # these two are for a `Wait` and a `Start`
    START = enum.auto()


class Untranslatable(Exception):
    """The function must run as Python, because of what is at `line`."""

    def __init__(self, line: int, reason: str):
        super().__init__(line, reason)
        self.line, self.reason = line, reason


@dataclass(frozen=True)
class SiteSpec:
    subject: Any
    link: Link | None = None  # for a call
    keywords: tuple[str, ...] = ()


class Origin(NamedTuple):
    """What to do with an exception that a generated line raises."""

    line: int  # the user's, or 0 if it only passes the exception on
    handler: int = RETURNED  # a state
    is_in_generator: bool = False  # as the user wrote it


class LinkedCall(NamedTuple):
    node: ast.Call
    link: Link


class PythonLine(NamedTuple):
    filename: str
    line: int
    reason: str


@dataclass(eq=False)
class TranslatedFunction:
    names: Names
    waits: bool
    size: int = 0  # of its activations, in slots
    has_handlers: bool = False
    body: list[str] = field(default_factory=list)  # lines of Cython
    origins: list[Origin] = field(default_factory=list)  # of each of those
    waits_at: dict[int, int] = field(default_factory=dict)  # the user's line, by state
    discards: set[int] = field(default_factory=set)  # the states that discard what they are sent
    returns: set[int] = field(default_factory=set)  # and those that only return it
    sites: list[SiteSpec] = field(default_factory=list)
    fields: list[str] = field(default_factory=list)  # each has a cache
    fragments: list[CodeType] = field(default_factory=list)
    calls: list[LinkedCall] = field(default_factory=list)  # but for those that go straight into C
    python_lines: set[PythonLine] = field(default_factory=set)  # where it has fragments
    first_line: int = 0  # of `body` in the module that was built from it

    @property
    def code(self) -> CodeType:
        return self.names.function.__code__

    @property
    def namespace(self) -> dict[str, Any]:
        return self.names.function.__globals__

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256("\n".join(self.body).encode()).hexdigest()[:32]

    def fates_by_state(self) -> list[tuple[str, int] | bool | None]:
        """Where each state discards what it is sent; else True if it returns that, or None."""
        return [
            (self.code.co_filename, self.waits_at[state])
            if state in self.discards
            else state in self.returns or None
            for state in range(max(self.waits_at, default=0) + 1)
        ]

    @cached_property
    def frame(self) -> FrameType:
        """What a traceback shows in place of the generated code."""
        code = (lambda: (yield)).__code__.replace(
            co_filename=self.code.co_filename,
            co_name=self.code.co_name,
            co_qualname=self.code.co_qualname,
            co_firstlineno=self.code.co_firstlineno,
        )
        # Any other frame would keep those of its callers, and so a whole trial.
        self._paused = FunctionType(code, {})()
        next(self._paused)
        frame: FrameType = self._paused.gi_frame
        return frame
