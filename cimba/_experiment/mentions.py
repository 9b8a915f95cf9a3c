"""The names, globals and modules that a function's bytecode mentions."""

import importlib.util
import sys
from collections.abc import Iterator
from contextlib import suppress
from dis import get_instructions
from functools import lru_cache
from types import CodeType, ModuleType

from cimba._experiment.objects import is_installed, nested_codes, operands, package_of


@lru_cache(maxsize=4096)
def names_in(function: CodeType) -> frozenset[str]:
    codes = list(nested_codes(function))
    texts = (x for code in codes for x in code.co_consts if type(x) is str and x.isidentifier())
    return frozenset([*texts, *(name for code in codes for name in code.co_names)])


def globals_in(code: CodeType) -> tuple[str, ...]:
    return operands(code, "LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL", "DELETE_GLOBAL")


@lru_cache(maxsize=4096)
def imports_in(function: CodeType) -> list[str]:
    """The modules that it may import as it runs. A relative one starts with dots."""
    names = []
    for code in nested_codes(function) if operands(function, "IMPORT_NAME") else ():
        steps = [step for step in get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                names.append(name := "." * level.argval + step.argval)
                names += [f"{name.removesuffix('.')}.{each}" for each in members.argval or ()]
    return names


def users_module(name: str, package: str | None) -> Iterator[ModuleType]:
    """It is imported now if it is the user's, so that its state is known before any trial."""
    with suppress(Exception):  # the trial that gets as far as the import will say what is wrong
        name = importlib.util.resolve_name(name, package)
        top = None if name in sys.modules else importlib.util.find_spec(package_of(name))
        if top is None or not is_installed(top.origin or ""):
            yield importlib.import_module(name)
