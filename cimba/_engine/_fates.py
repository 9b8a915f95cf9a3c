"""Reads from bytecode what a function does with the signal that a call gives it.

Bytecode serves where there is no source, and shows a body without `yield` as it really runs.
"""

import dis
from bisect import bisect_left, bisect_right
from functools import lru_cache
from inspect import CO_GENERATOR
from types import CodeType

from cimba._engine._errors import PACKAGE

_LEAVE_IT_ALONE = {"NOP", "RESUME", "END_SEND"}
_JUMPS = {"JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT", "SEND"}
_TWINS_RESULT = "_cimba_r"  # where a generator twin keeps a result until it has yielded it

Fate = tuple[str, int] | bool | None  # the file and line that discard it; True if it is returned


class _Bytecode:
    def __init__(self, code: CodeType):
        self.all = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
        self._offsets = [each.offset for each in self.all]

    def at(self, offset: int) -> int:
        return bisect_right(self._offsets, offset) - 1

    def user_of_result(self, index: int) -> tuple[int, bool]:
        """The next step that uses the result of this one, and whether a `yield from` gave it."""
        index, is_delegated = index + 1, False
        while True:
            step = self.all[index]
            is_delegated |= step.opname == "SEND"
            if step.opname in _JUMPS:
                index = bisect_left(self._offsets, step.argval)
            elif step.opname in _LEAVE_IT_ALONE:
                index += 1
            elif (step.opname, step.arg, self.name(index + 1)) == ("SWAP", 2, "POP_TOP"):
                index += 2  # a `return` drops the iterator of a loop
            else:
                return index, is_delegated

    def name(self, index: int) -> str:
        return self.all[index].opname if index < len(self.all) else ""

    def line(self, index: int) -> int:
        positions = self.all[index].positions
        return (positions and positions.lineno) or 0


_steps_of = lru_cache(maxsize=64)(_Bytecode)


def after_wait(code: CodeType, offset: int) -> tuple[Fate, bool]:
    """For a generator paused at `offset`: the signal's fate, and whether it waits in a helper."""
    steps = _steps_of(code)
    index = steps.at(offset)
    user, is_delegated = steps.user_of_result(index)
    return _fate(code, index, user), is_delegated


def _fate(code: CodeType, index: int, user: int) -> Fate:
    steps = _steps_of(code)
    if steps.name(user) == "POP_TOP":
        return code.co_filename, steps.line(index)
    return steps.name(user) == "RETURN_VALUE" or None


def after_refusal(code: CodeType, offset: int) -> tuple[Fate, bool] | None:
    """For a call at `offset` that times out at once: its fate, and whether this is a generator.

    None if that call passes no `timeout=`, so that the verb's caller must be compiled code.
    """
    steps = _steps_of(code)
    index = steps.at(offset)
    index += steps.name(index) == "PRECALL"
    if not _may_pass_timeout(code, steps.all[max(0, index - 2) : index + 1]):
        return None
    user, _ = steps.user_of_result(index)
    if steps.name(user) == "COPY" and _TWINS_RESULT in steps.all[user + 1].argrepr:
        while steps.name(user) not in ("YIELD_VALUE", ""):
            user += 1
    if steps.name(user) == "YIELD_VALUE":
        user, _ = steps.user_of_result(user)
    return _fate(code, index, user), bool(code.co_flags & CO_GENERATOR)


def after_return(code: CodeType, offset: int) -> tuple[Fate, bool, bool] | None:
    """Likewise for a helper that is running at `offset`, and whether a `yield from` runs it.

    None if the code is our own, so that the helper's caller is the scheduler or is compiled.
    """
    if code.co_filename.startswith(PACKAGE):
        return None
    steps, is_generator = _steps_of(code), bool(code.co_flags & CO_GENERATOR)
    index = steps.at(offset)
    if steps.name(index) == "SEND":
        return _fate(code, index, steps.user_of_result(index - 1)[0]), is_generator, True
    index += steps.name(index) == "PRECALL"
    user, _ = steps.user_of_result(index)
    if steps.name(user) == "YIELD_VALUE":
        return _fate(code, index, steps.user_of_result(user)[0]), is_generator, False
    # What is not yielded may be the result of something else, such as any(map(helper, ...)).
    is_passed_on = steps.name(user) == "RETURN_VALUE" and not is_generator
    return is_passed_on or None, is_generator, False


def _may_pass_timeout(code: CodeType, steps: list[dis.Instruction]) -> bool:
    *before, call = steps
    if call.opname == "CALL_FUNCTION_EX":
        return call.arg != 0
    if call.opname == "CALL_KW":
        return "timeout" in before[-1].argval
    names = (code.co_consts[each.arg or 0] for each in before if each.opname == "KW_NAMES")
    return call.opname == "CALL" and "timeout" in next(names, ())
