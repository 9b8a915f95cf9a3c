"""Gives each trial its own copy of whatever it could change."""

import ast
import copyreg
import enum
import gc
import itertools
from collections.abc import Iterable
from copy import deepcopy
from functools import partial
from numbers import Number
from pathlib import PurePath
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np

from cimba._experiment.generators import GENERATOR_TYPES, GLOBAL_GENERATORS, reseed
from cimba._timetables import Timetable
from cimba.random import AliasSampler, Stream

Memo = dict[int, Any]  # as in `deepcopy`: each copy, by the id of its original

ATOMS = frozenset((type(None), bool, int, float, str))
_CONTAINERS = (list, dict, set, tuple, np.ndarray)
_IMMUTABLE = (
    *(Number, str, bytes, range, enum.Enum, PurePath, np.generic),
    *(type, FunctionType, ModuleType, AliasSampler, Stream, Timetable),
)
_GLOBALS: Memo = {id(each): each for each in GLOBAL_GENERATORS}
_ABSENT = object()


def are_atoms(values: Iterable[Any]) -> bool:
    return ATOMS.issuperset(map(type, values))


def is_immutable(value: object) -> bool:
    """Whether trials can share it."""
    if type(value) in ATOMS:
        return True
    if isinstance(value, tuple | frozenset):
        return are_atoms(value) or all(map(is_immutable, value))
    if isinstance(value, np.ndarray):
        return not value.flags.writeable and value.dtype != object
    if isinstance(value, BuiltinFunctionType):
        return is_immutable(value.__self__)
    return isinstance(value, _IMMUTABLE)


def _reduce_count(counter: Any) -> Any:
    """Python 3.14 no longer copies or pickles one, and many models number their customers so."""
    return itertools.count, ast.literal_eval(repr(counter).removeprefix("count")[:-1] + ",)")


copyreg.pickle(itertools.count, _reduce_count)


def new_memo() -> Memo:
    """A SciPy distribution holds a global generator. A copy of that would repeat its draws."""
    return _GLOBALS.copy()


def copied(value: Any, memo: Memo) -> Any:
    """As `deepcopy`, but ten times as fast on tables, and built-in methods follow their objects."""
    kind: Any = type(value)
    if kind in ATOMS:
        return value
    if (twin := memo.get(id(value), _ABSENT)) is not _ABSENT:
        return twin
    if kind is list or kind is set or kind is dict:
        return _copied_container(value, memo)
    if kind is partial and _needs_binding(value.func, memo):
        function, given, named = (copied(x, memo) for x in (value.func, value.args, value.keywords))
        return memo.setdefault(id(value), partial(function, *given, **named))
    if _needs_binding(value, memo):
        return getattr(copied(value.__self__, memo), value.__name__)
    if is_immutable(value):
        return value
    return _copied_tuple(value, memo) if kind is tuple else deepcopy(value, memo)


def _copied_tuple(value: tuple[Any, ...], memo: Memo) -> Any:
    items = tuple([copied(item, memo) for item in value])
    if (twin := memo.get(id(value))) is None:  # else one of its items holds it
        twin = memo[id(value)] = items
    return twin


def _copied_container(value: Any, memo: Memo) -> Any:
    is_dict = type(value) is dict
    twin = memo[id(value)] = value.copy()  # before its items, which may hold it
    if not are_atoms(value) or (is_dict and not are_atoms(value.values())):
        twin.clear()
        if is_dict:
            twin.update({copied(key, memo): copied(item, memo) for key, item in value.items()})
        else:
            (twin.extend if type(value) is list else twin.update)([copied(x, memo) for x in value])
    return twin


def _needs_binding(value: Any, memo: Memo) -> bool:
    """Whether it is a built-in method of a random generator, or of an object that was copied."""
    if type(value) is not BuiltinFunctionType or id(value.__self__) in _GLOBALS:
        return False
    return isinstance(value.__self__, GENERATOR_TYPES) or id(value.__self__) in memo


def shared_by(memos: Iterable[Memo]) -> list[Any]:
    """The functions that the copies hold, which are still the originals'.

    A built-in method that was too deep for `copied` would work on the original, so is refused.
    """
    entries = [entry for memo in memos for entry in memo.items() if entry[0] not in _GLOBALS]
    originals, copies = dict(entries), {id(copy): copy for _, copy in entries}
    held, opened = gc.get_referents(*copies.values()), set(originals)
    for each in held:
        if type(each) is tuple and gc.is_tracked(each):  # `deepcopy` leaves most as they are
            held += [] if id(each) in opened else each
            opened.add(id(each))
        if _needs_binding(each, originals) and id(each.__self__) not in copies:
            owner = type(each.__self__).__name__
            raise TypeError(
                f"an object keeps the method {each.__name__} of a {owner}, which all trials "
                f"would share; keep the {owner} itself"
            )
    return [each for each in held if type(each) is FunctionType]


class TrialCopies:
    """The copies of one trial. The random generators among them follow its seed."""

    def __init__(self) -> None:
        self._memos: list[Memo] = []

    def memo(self) -> Memo:
        """For originals that are to go on sharing what they share."""
        self._memos.append(new_memo())
        return self._memos[-1]

    def of(self, value: Any) -> Any:
        return value if is_immutable(value) else copied(value, self.memo())

    def seed(self, seed: int) -> None:
        if self._memos:
            copies = (each for memo in self._memos for each in memo.values())
            own = [x for x in copies if isinstance(x, GENERATOR_TYPES) and id(x) not in _GLOBALS]
            reseed(own, seed)


def snapshot(value: Any) -> Any:
    """A copy of plain data, which its owner may go on to edit. Other objects stay themselves."""
    if is_immutable(value):
        return value
    memo = new_memo()
    twin = copied(value, memo)
    shared_by([memo])
    is_data = all(type(memo[key]) in _CONTAINERS for key in memo.keys() - _GLOBALS.keys())
    return twin if is_data else value
