"""Whether a value that a script has read can have reached the statement that it is now running.

This only lifts suspicion, so any doubt counts as yes.
"""

import dis
from collections.abc import Collection
from functools import lru_cache
from types import BuiltinFunctionType, CodeType, FrameType, ModuleType
from typing import Any, NamedTuple

CodePoint = tuple[CodeType, int]  # where a frame was, at the time of a read
_VARIABLES = ("NAME", "FAST", "GLOBAL", "DEREF")
_ENDINGS = ("STORE_", "POP_TOP", "POP_JUMP", "RETURN_", "PRINT_EXPR", "DELETE_")


class _Statement(NamedTuple):
    offsets: range
    loaded: list[str]
    stored: list[str]
    branches: bool


def may_have_flowed(sites: Collection[CodePoint], frame: FrameType) -> bool:
    """`sites` has the frames of the stack at each time that the value was read."""
    offsets = [offset for code, offset in sites if code is frame.f_code]
    tainted: dict[str, bool] = {}  # any other variable is, if the read was in other code

    def is_tainted(name: str) -> bool:
        return tainted.get(name, not offsets) and not _is_inert(name, frame)

    for _ in range(2 if offsets else 1):  # a loop may bring it round
        is_decided = False  # by a test of it, as all that follows may be
        for statement in _statements(frame.f_code):
            has_read = any(offset in statement.offsets for offset in offsets)
            uses_it = has_read or any(map(is_tainted, statement.loaded))
            has_it = uses_it or is_decided
            if has_it and frame.f_lasti in statement.offsets:
                return True
            is_decided |= has_it and statement.branches
            # One that stores no variable may put it into an object, as `rates.append(rate)` does.
            for name in statement.stored or (statement.loaded[:1] if uses_it else ()):
                tainted[name] = has_it or tainted.get(name, False)
    return False


def _is_inert(name: str, frame: FrameType) -> bool:
    """What is read of a template is noted anyway."""
    scopes = (frame.f_locals, frame.f_globals, frame.f_builtins)
    value: Any = next((scope[name] for scope in scopes if name in scope), None)
    is_code = isinstance(value, type | ModuleType | BuiltinFunctionType)
    return is_code or name.startswith("__") or hasattr(type(value), "_cimba_real")


@lru_cache(maxsize=64)
def _statements(code: CodeType) -> list[_Statement]:
    """A statement ends at a store or a test that is the last step on its line."""
    loaded: list[str] = []
    stored: list[str] = []
    statements, start, branches = [], 0, False
    steps = list(dis.get_instructions(code))
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        names = step.argval if type(step.argval) is tuple else (step.argval,)
        if any(kind in step.opname for kind in _VARIABLES):
            stored += names if step.opname.startswith("STORE") else ()
            loaded += names if "LOAD" in step.opname else ()
        branches |= step.opname.startswith("POP_JUMP")
        moves_on = following is None or following.positions[0] != step.positions[0]  # type: ignore[index]
        if following is None or (moves_on and step.opname.startswith(_ENDINGS)):
            end = len(code.co_code) if following is None else following.offset
            statements.append(_Statement(range(start, end), loaded, stored, branches))
            start, loaded, stored, branches = end, [], [], False
    return statements
