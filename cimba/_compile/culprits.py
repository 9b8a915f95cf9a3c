"""Tells from a stack which of the user's lines is spending time, and on what.

Python handles a signal only after a call, at the end of a loop, and where a function starts or
goes on. So the instruction at which a frame stands says what has just been done.
"""

import ast
import builtins
import dis
import enum
import inspect
import sys
from collections import defaultdict
from functools import lru_cache
from itertools import takewhile
from types import CodeType, FrameType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from cimba._compile.intrinsics import FUNCTIONS, METHODS
from cimba._engine._mistakes import parsed
from cimba._experiment.objects import is_model_module
from cimba._reader.names import UNKNOWN

_CALLS = ("PRECALL", "CALL", "CALL_KW", "CALL_FUNCTION_EX")
_SIGNAL_POINTS = (*_CALLS, "RESUME", "JUMP_BACKWARD")
# The built-ins that take time of their own. The others count with the line that calls them.
_SLOW_BUILT_INS = frozenset((
    *("print", "sorted", "sum", "open", "eval", "exec", "list", "set", "tuple"),
    *("sort", "index", "remove", "count", "copy", "join", "write"),
))  # fmt: skip


class Spender(enum.Enum):
    MODEL = enum.auto()
    ENGINE = enum.auto()
    LIBRARY = enum.auto()


class Callee(NamedTuple):
    module: str
    name: str

    @property
    def package(self) -> str:
        return self.module.partition(".")[0].lstrip("_")


class Culprit(NamedTuple):
    """`line` is 0 if the engine was at work for no line of the user's."""

    spender: Spender
    filename: str = ""
    line: int = 0
    callee: Callee | None = None


class _Place(NamedTuple):
    code: CodeType
    filename: str  # equal code may come from two files
    offset: int


class Culprits:
    def __init__(self, packages: frozenset[str]):
        self._packages = packages
        self._found: dict[_Place, Culprit] = {}

    def of(self, stack: list[FrameType]) -> Culprit:
        """The stack has its innermost frame first."""
        if len(stack) > 1 and _operation(stack[0]) == "RESUME" and self._is_users(stack[0]):
            frame, caller = stack[:2]
            is_woken = _operation(caller) == "SEND" and not _is_starting(frame)
            if is_woken or _module_of(caller).startswith("cimba."):
                return _at(frame, Spender.ENGINE)
            if self._is_users(caller):
                return self._within(caller) if _is_starting(frame) else _at(frame, Spender.MODEL)
        for depth, frame in enumerate(stack):
            if self._is_users(frame):
                return self._beneath(frame, stack[depth - 1]) if depth else self._within(frame)
        return Culprit(Spender.ENGINE)

    def _is_users(self, frame: FrameType) -> bool:
        return not _is_generated(frame) and is_model_module(frame.f_globals, self._packages)

    def _beneath(self, frame: FrameType, called: FrameType) -> Culprit:
        if _is_generated(called):
            return _at(frame, Spender.MODEL)
        callee = Callee(_module_of(called), called.f_code.co_name)
        if callee.package == "enum":
            return _at(frame, Spender.MODEL)
        if callee.package == "cimba":
            return _at(frame, Spender.ENGINE, callee)
        # A function in C has no frame, and may call others that have.
        named = self._within(frame)
        is_better = named.spender is Spender.LIBRARY and callee.name != "__call__"
        return named if is_better else _at(frame, Spender.LIBRARY, callee)

    def _within(self, frame: FrameType) -> Culprit:
        place = _Place(frame.f_code, frame.f_code.co_filename, frame.f_lasti)
        if place not in self._found:
            nodes = _just_evaluated(frame)
            calls = (self._of_call(frame, each) for each in nodes if isinstance(each, ast.Call))
            found = next(calls, None) or _at(frame, Spender.MODEL)
            line = next((each.lineno for each in nodes if _is_on_arrays(each, frame)), 0)
            if line and found.spender is Spender.MODEL:
                found = Culprit(Spender.LIBRARY, place.filename, line, Callee("numpy", "<array>"))
            self._found[place] = found
        return self._found[place]

    def _of_call(self, frame: FrameType, call: ast.Call) -> Culprit:
        value = _nearest_value(call.func, frame).value
        name = getattr(call.func, "attr", None) or getattr(value, "__name__", "")
        callee = Callee(_home_of(value), name)
        if callee.package == "cimba":
            is_direct = name in METHODS or any(value is each for each in FUNCTIONS)
            return _at(frame, Spender.MODEL) if is_direct else _at(frame, Spender.ENGINE, callee)
        if callee.package in ("builtins", "collections", "math"):
            is_library = _is_slow(name, call)
        else:
            module = vars(sys.modules.get(callee.module, builtins))
            is_library = callee.module != "__main__" and not is_model_module(module, self._packages)
        if is_library and value is not UNKNOWN:
            return _at(frame, Spender.LIBRARY, callee)
        return _at(frame, Spender.MODEL)


def _is_slow(name: str, call: ast.Call) -> bool:
    """Of a built-in. One with a key or a generator spends its time in those."""
    has_key = any(each.arg == "key" for each in call.keywords)
    if has_key or any(isinstance(each, ast.GeneratorExp) for each in call.args):
        return False
    return name in _SLOW_BUILT_INS or (name in ("min", "max") and len(call.args) == 1)


def _at(frame: FrameType, spender: Spender, callee: Callee | None = None) -> Culprit:
    # The jump at the end of a loop stands for the last line of the body.
    offset = frame.f_lasti - 2 * (_operation(frame) == "JUMP_BACKWARD")
    code = frame.f_code
    lines = [line for start, _, line in code.co_lines() if line and start <= offset]
    return Culprit(spender, code.co_filename, lines[-1] if lines else code.co_firstlineno, callee)


def _is_generated(frame: FrameType) -> bool:
    """By a library, as the methods of dataclasses, named tuples and SciPy's distributions are."""
    code = frame.f_code
    is_scripts = _module_of(frame) == "__main__" and not code.co_name.startswith("__")
    return code.co_filename == "<string>" and not is_scripts  # as from `python -c`


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _operation(frame: FrameType) -> str:
    operations = frame.f_code.co_code[: frame.f_lasti + 1 : 2].rstrip(bytes([dis.opmap["CACHE"]]))
    return dis.opname[operations[-1]] if operations else ""


def _is_starting(frame: FrameType) -> bool:
    """Of a frame at a RESUME, whose two lowest bits say what it comes after."""
    return frame.f_code.co_code[frame.f_lasti + 1] & 3 == 0


def _just_evaluated(frame: FrameType) -> list[Any]:
    """The nodes since Python could last handle a signal, latest first. One at most is a call."""
    done = [each for each in dis.get_instructions(frame.f_code) if each.offset <= frame.f_lasti]
    latest = done[-1].positions
    since = takewhile(
        lambda each: each.positions == latest or each.opname not in _SIGNAL_POINTS, reversed(done)
    )
    nodes = _operations_in(parsed(frame.f_code.co_filename))
    ends = (
        (each.positions.end_lineno, each.positions.end_col_offset, each.opname in _CALLS)
        for each in since
        if each.positions
    )
    return [node for end in ends for node in nodes.get(end, ())]


@lru_cache(maxsize=32)
def _operations_in(tree: ast.Module) -> dict[tuple[int | None, int | None, bool], list[Any]]:
    """By the line and the column at which they end, and whether they are calls."""
    nodes = defaultdict(list)
    for node in ast.walk(tree):
        if isinstance(node, ast.Call | ast.BinOp | ast.AugAssign | ast.Compare | ast.Subscript):
            nodes[node.end_lineno, node.end_col_offset, isinstance(node, ast.Call)].append(node)
    return nodes


def _is_on_arrays(node: ast.AST, frame: FrameType) -> bool:
    """Whether it is an operator on more than one item of an array."""
    match node:
        case ast.BinOp(left, _, right) | ast.AugAssign(left, _, right):
            operands = [left, right]
        case ast.Compare(left, [op], [right]) if not isinstance(op, ast.Is | ast.IsNot):
            operands = [left, right]
        case ast.Subscript(whole, index) if any(type(x) is ast.Slice for x in ast.walk(index)):
            operands = [whole]
        case _:
            return False
    found = (_nearest_value(each, frame) for each in operands)
    return any(each.is_exact and isinstance(each.value, np.ndarray) for each in found)


class _Found(NamedTuple):
    value: Any
    is_exact: bool = False  # or else it is what the expression starts from


def _nearest_value(node: ast.expr, frame: FrameType) -> _Found:
    """As much of an expression as can be looked up without running any of the user's code."""
    match node:
        case ast.Name(name):
            scopes = frame.f_locals, frame.f_globals, vars(builtins)
            return next((_Found(x[name], True) for x in scopes if name in x), _Found(UNKNOWN))
        case ast.Attribute(inner, name):
            owner = _nearest_value(inner, frame)
            value = inspect.getattr_static(owner.value, name, UNKNOWN)
            if type(value) is MemberDescriptorType:
                value = getattr(owner.value, name, UNKNOWN)
            elif owner.is_exact and type(owner.value) is ModuleType:
                value = getattr(owner.value, name, UNKNOWN)  # NumPy imports its parts on demand
            is_found = owner.is_exact and value is not UNKNOWN
            return _Found(value, True) if is_found else _Found(owner.value)
        case ast.Subscript(inner):
            value = _nearest_value(inner, frame).value
            items = value.values() if isinstance(value, dict) else value
            if isinstance(value, dict | list | tuple):  # any item will do, to tell its kind
                return _Found(next(iter(items), UNKNOWN), bool(value))
            return _Found(value)
        case ast.Call(inner) | ast.BinOp(inner) | ast.Compare(inner):
            return _Found(_nearest_value(inner, frame).value)
    return _Found(UNKNOWN)


def _home_of(value: Any) -> str:
    """The name of the module that a function, a method or an object comes from."""
    owner = getattr(value, "__self__", None) if inspect.isbuiltin(value) else None
    if owner is not None and not inspect.ismodule(owner):
        return type(owner).__module__
    if inspect.ismethoddescriptor(value) and hasattr(value, "__objclass__"):
        return str(value.__objclass__.__module__)
    is_named = inspect.isroutine(value) or inspect.isclass(value)
    return str((is_named and getattr(value, "__module__", None)) or type(value).__module__)
