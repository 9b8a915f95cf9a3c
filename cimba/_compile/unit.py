"""What the translator makes of one function."""

import enum
import hashlib
import sys
from dataclasses import dataclass, field
from functools import cached_property
from types import CodeType, FrameType, FunctionType, TracebackType
from typing import Any

RETURNED = -1


class Mode(enum.Enum):
    """Where a function waits."""

    PLAIN = enum.auto()  # nowhere
    GENERATOR = enum.auto()  # where it yields
    TWIN = enum.auto()  # wherever its generator twin would


class Link(enum.Enum):
    """What a call does with its target."""

    CALL = enum.auto()
    RUN = enum.auto()  # `yield from` it, or spawn it
    TWIN_CALL = enum.auto()  # wait in it, if it waits
    TWIN_SPAWN = enum.auto()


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


@dataclass(eq=False)
class Unit:
    function: FunctionType
    mode: Mode
    size: int = 0  # of its activations, in slots
    has_handlers: bool = False
    body: list[str] = field(default_factory=list)  # lines of Cython
    # For each of those: the user's line, or 0 if it only passes an exception on; and the state
    # that handles its exceptions.
    origins: list[tuple[int, int]] = field(default_factory=list)
    waits_at: dict[int, int] = field(default_factory=dict)  # the user's line, by state
    discards: set[int] = field(default_factory=set)  # the states that discard what they are sent
    returns: set[int] = field(default_factory=set)  # and those that only return it
    sites: list[SiteSpec] = field(default_factory=list)
    fields: list[str] = field(default_factory=list)  # each has a cache
    fragments: list[CodeType] = field(default_factory=list)
    first_line: int = 0  # of `body` in the module that was built from it

    @property
    def code(self) -> CodeType:
        return self.function.__code__

    @property
    def namespace(self) -> dict[str, Any]:
        return self.function.__globals__

    @property
    def waits(self) -> bool:
        return self.mode is not Mode.PLAIN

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

    def locate(self, error: BaseException) -> int:
        """Put the user's line in place of the generated one, and return its handler's state."""
        traceback = error.__traceback__
        assert traceback is not None
        line, handler = self.origins[traceback.tb_lineno - self.first_line]
        while traceback and traceback.tb_frame.f_code.co_filename.endswith((".pyx", ".pxd")):
            traceback = traceback.tb_next
        shown = traceback and any(traceback.tb_frame.f_code is each for each in self.fragments)
        if line and not shown:
            traceback = TracebackType(traceback, self._frame, -1, line)
        error.__traceback__ = traceback
        return handler

    @cached_property
    def _frame(self) -> FrameType:
        code = (lambda: sys._getframe()).__code__.replace(
            co_filename=self.code.co_filename,
            co_name=self.code.co_name,
            co_qualname=self.code.co_qualname,
            co_firstlineno=self.code.co_firstlineno,
        )
        frame: FrameType = FunctionType(code, {"sys": sys})()
        return frame
