"""Tells for which of the user's lines a frame's instruction is run, and who does the work."""

import ast
import builtins
import dis
import enum
import inspect
import sys
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType, FrameType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from cimba._compile.intrinsics import EXTREMES, FUNCTIONS, METHODS
from cimba._engine._mistakes import parsed
from cimba._experiment.objects import is_model_module
from cimba._reader.names import UNKNOWN

_CALLS = ("CALL", "CALL_KW", "CALL_FUNCTION_EX")
_FORMATS = ("FORMAT_", "CONVERT_VALUE", "BUILD_STRING")
_OPERATORS = ("BINARY_", "COMPARE_OP", "CONTAINS_OP", "STORE_SUBSCR", "LIST_EXTEND", "DICT_")
_ENUM_LOOK_UPS = ("__get__", "__getattr__", "__hash__")  # compiled code does without them
_STOOD_IN_FOR = ("__init__", "__lt__", "__le__", "__gt__", "__ge__")  # likewise, of a dataclass


class Spender(enum.Enum):
    MODEL = enum.auto()
    ENGINE = enum.auto()
    LIBRARY = enum.auto()


class Callee(NamedTuple):
    """`name` is what the user called. One in angle brackets stands for something else."""

    module: str
    name: str = "<operator>"
    positional: int = 0  # arguments
    keywords: tuple[str | None, ...] = ()

    @property
    def package(self) -> str:
        return self.module.partition(".")[0].lstrip("_")


class Culprit(NamedTuple):
    """`line` is 0 if the engine was at work for no line of the user's."""

    spender: Spender
    filename: str = ""
    line: int = 0
    callee: Callee | None = None


@dataclass(eq=False)
class Operation:
    """One instruction, as it is run for one of the user's.

    Compiling can save the first moments of some, such as a call of a built-in. Their time beyond
    that goes to `if_slow`.
    """

    culprit: Culprit
    if_slow: Culprit | None = None
    is_call: bool = False
    takes_signals: bool = False  # if it is known to


class _Place(NamedTuple):
    code: CodeType
    filename: str  # equal code may come from two files
    offset: int


class Culprits:
    """Frames from that of `root` outwards are no part of the model."""

    def __init__(self, packages: frozenset[str], root: CodeType):
        self._packages, self._root = packages, root
        self._steps: dict[tuple[_Place, _Place], Operation] = {}
        self._users_files: dict[str, bool] = {}

    def step_of(self, frame: FrameType) -> Operation:
        own, called = frame, None
        while own.f_back and own.f_code is not self._root and not self._is_users(own):
            own, called = own.f_back, own
        place = _place_of(own)
        key = _place_of(frame) if called else place, place
        if (step := self._steps.get(key)) is None:
            if not self._is_users(own):
                step = Operation(Culprit(Spender.ENGINE))
            else:
                step = Operation(self._beneath(own, called)) if called else self._within(own)
            latest = _instruction(frame)
            step.is_call = latest.opname in _CALLS
            # The two lowest bits of a RESUME say what it comes after; 2 is a `yield from`.
            step.takes_signals = latest.opname == "RESUME" and (latest.arg or 0) & 3 < 2
            self._steps[key] = step
        return step

    def _is_users(self, frame: FrameType) -> bool:
        if (filename := frame.f_code.co_filename) not in self._users_files or filename[:1] == "<":
            is_models = is_model_module(frame.f_globals, self._packages)
            self._users_files[filename] = is_models and not _is_generated(frame)
        return self._users_files[filename]

    def _beneath(self, frame: FrameType, called: FrameType) -> Culprit:
        step, module, name = self._within(frame), _module_of(called), called.f_code.co_name
        named = step.if_slow or step.culprit
        if module == "enum" and name in _ENUM_LOOK_UPS:
            return _at(frame, Spender.MODEL)
        if module.startswith("namedtuple_"):
            module = "namedtuple"
        elif _is_generated(called) and is_model_module(called.f_globals, self._packages):
            if name in _STOOD_IN_FOR:
                return _at(frame, Spender.MODEL)
            return _at(frame, Spender.LIBRARY, Callee("dataclasses", name))
        callee = Callee(module, _called_name(_node_at(frame)) or "<operator>")
        if module.startswith("scipy.stats") and name == "__call__":
            return _at(frame, Spender.LIBRARY, Callee(module, "<distribution>"))
        if callee.package == "cimba" or named.spender is Spender.ENGINE:
            return _at(frame, Spender.ENGINE, callee)
        # A function in C has no frame, and may call others that have.
        is_named = named.callee and named.callee.name == callee.name != "<operator>"
        return named if is_named else _at(frame, Spender.LIBRARY, callee)

    def _within(self, frame: FrameType) -> Operation:
        node, operation = _node_at(frame), _instruction(frame).opname
        own = _at(frame, Spender.MODEL)
        if isinstance(node, ast.Call):
            return self._of_call(frame, node)
        is_template = isinstance(getattr(getattr(node, "left", None), "value", None), str)
        if operation.startswith(_FORMATS) or (is_template and operation == "BINARY_OP"):
            return Operation(_at(frame, Spender.LIBRARY, Callee("builtins", "<format>")))
        if not operation.startswith(_OPERATORS):
            return Operation(own)
        if _is_on_arrays(node, frame):
            return Operation(_at(frame, Spender.LIBRARY, Callee("numpy")))
        return Operation(own, _at(frame, Spender.LIBRARY, Callee("builtins")))

    def _of_call(self, frame: FrameType, call: ast.Call) -> Operation:
        value, own = _nearest_value(call.func, frame).value, _at(frame, Spender.MODEL)
        name = _called_name(call)
        home = "builtins" if value is UNKNOWN else _home_of(value)
        callee = Callee(home, name or "<call>", len(call.args), tuple(x.arg for x in call.keywords))
        is_intrinsic = any(value is each for each in FUNCTIONS)
        if callee.package == "cimba":
            engine = _at(frame, Spender.ENGINE, callee)
            return Operation(own, engine) if is_intrinsic or name in METHODS else Operation(engine)
        if is_intrinsic and (value not in EXTREMES or len(call.args) > 1):
            return Operation(own)
        module = vars(sys.modules.get(callee.module, builtins))
        if callee.module == "__main__" or is_model_module(module, self._packages):
            return Operation(own)
        library = _at(frame, Spender.LIBRARY, callee)
        is_built_in = callee.package in ("builtins", "collections", "math")
        return Operation(own, library) if is_built_in else Operation(library)


def _at(frame: FrameType, spender: Spender, callee: Callee | None = None) -> Culprit:
    code = frame.f_code
    lines = [line for start, _, line in code.co_lines() if line and start <= frame.f_lasti]
    return Culprit(spender, code.co_filename, lines[-1] if lines else code.co_firstlineno, callee)


def _called_name(node: ast.AST | None) -> str:
    function = getattr(node, "func", None)
    return getattr(function, "attr", "") or getattr(function, "id", "")


def _is_generated(frame: FrameType) -> bool:
    """By a library, as the methods of dataclasses, named tuples and SciPy's distributions are."""
    code = frame.f_code
    is_scripts = _module_of(frame) == "__main__" and not code.co_name.startswith("__")
    return code.co_filename == "<string>" and not is_scripts  # as from `python -c`


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _place_of(frame: FrameType) -> _Place:
    return _Place(frame.f_code, frame.f_code.co_filename, _instruction(frame).offset)


def _instruction(frame: FrameType) -> dis.Instruction:
    return _instructions(frame.f_code, frame.f_code.co_filename)[max(frame.f_lasti, 0) // 2]


@lru_cache(maxsize=4096)
def _instructions(code: CodeType, _filename: str) -> list[dis.Instruction]:
    """For each two bytes. An instruction's caches and prefixes count as part of it."""
    found: list[dis.Instruction] = []
    is_prefixed = False
    for each in dis.get_instructions(code):
        found += ([each] if is_prefixed else found[-1:]) * (each.offset // 2 - len(found))
        is_prefixed = each.opname in ("PRECALL", "EXTENDED_ARG")
        found += [] if is_prefixed else [each]
    return found + found[-1:] * (len(code.co_code) // 2 - len(found))


def _node_at(frame: FrameType) -> ast.AST | None:
    """The call or the operator that the frame's instruction carries out."""
    instruction = _instruction(frame)
    where, is_call = instruction.positions or dis.Positions(), instruction.opname in _CALLS
    nodes = _operations_in(parsed(frame.f_code.co_filename))
    ending = nodes.get((where.end_lineno, where.end_col_offset, is_call), [])
    around = (
        x for x in ending[::-1] if (x.lineno, x.col_offset) <= (where.lineno, where.col_offset)
    )
    return next(around, None)


@lru_cache(maxsize=32)
def _operations_in(tree: ast.Module) -> dict[tuple[int | None, int | None, bool], list[Any]]:
    """By the line and the column at which they end, and whether they are calls; outermost first."""
    nodes: dict[Any, list[Any]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Call | ast.BinOp | ast.AugAssign | ast.Compare | ast.Subscript):
            end = node.end_lineno, node.end_col_offset, isinstance(node, ast.Call)
            nodes.setdefault(end, []).append(node)
    return nodes


def _is_on_arrays(node: ast.AST | None, frame: FrameType) -> bool:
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
