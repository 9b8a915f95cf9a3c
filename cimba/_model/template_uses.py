"""Refuses model code that would use a template, and not the trial's instance of it.

A lambda made in `__init__`, or a function that names the global `model`, would read a parameter's
default at every design point.
"""

import dis
import inspect
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import pairwise
from types import CodeType
from typing import Any

from cimba._errors import ModelError
from cimba._experiment.copies import copied, is_immutable, new_memo, shared_by
from cimba._experiment.reach import Reach, nested_codes, users_bases
from cimba._mistakes import cite
from cimba._model.fields import Kind
from cimba._model.parts import Part
from cimba._model.templates import Template

Templates = Mapping[int, Part]  # by the id of the part's template


def check_parameters(values: Iterable[Any], templates: Templates) -> None:
    functions = []
    for value in values:
        memo = new_memo()
        copied(value, memo)
        for each in memo.values():
            if isinstance(each, Template):
                raise ModelError(
                    f"a parameter holds a {type(each).__name__} or one of its methods, but that is "
                    "a template, which has no part in a trial; give a function or a plain object"
                )
        functions += [value, *shared_by([memo])]
    if functions:
        check_reach(functions, templates)


def check_reach(values: Iterable[Any], templates: Templates) -> None:
    """No function that `values` can reach may misuse a template."""
    reach = Reach(values, {part.cls: None for part in templates.values()})
    for function, name, value in reach.uses:
        if id(value) in templates:
            _check_uses(function.__code__, name, templates[id(value)])


def _check_uses(code: CodeType, name: str, part: Part) -> None:
    for use in _attribute_uses(code, name):
        if use.opname == "STORE_ATTR" or _differs_in_a_trial(part, use.argval):
            line = (use.positions and use.positions.lineno) or code.co_firstlineno
            raise ModelError(
                f"{name}.{use.argval} in {code.co_name}() is the template's, and each trial has "
                "its own. Reach it through the `self` or `env` of a process or callback, and "
                f"write a method in place of a lambda made in __init__\n"
                f"{cite(code.co_filename, line)}"
            )


@lru_cache(maxsize=256)
def _attribute_uses(code: CodeType, name: str) -> list[dis.Instruction]:
    uses = []
    for each in nested_codes(code):
        loads = ("LOAD_GLOBAL", "LOAD_DEREF") if name in code.co_freevars else ("LOAD_GLOBAL",)
        steps = (s for s in dis.get_instructions(each) if s.opname not in ("COPY", "EXTENDED_ARG"))
        uses += [
            use
            for load, use in pairwise(steps)
            if load.opname in loads
            and load.argval == name
            and use.opname in ("LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR")
        ]
    return uses


def _differs_in_a_trial(part: Part, name: str) -> bool:
    if part.kind(name) not in (None, Kind.CONST):
        return True
    if name in part.values:
        return not is_immutable(part.values[name])
    found = (vars(base).get(name) for base in users_bases(part.cls))
    return any(inspect.isfunction(each) or isinstance(each, property) for each in found)
