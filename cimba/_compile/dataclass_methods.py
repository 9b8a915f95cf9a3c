"""What the methods that `dataclass` writes do. They have no source to translate."""

import dataclasses
import inspect
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

_WRITER = "__create_fn__."  # the function in which `dataclass` defines them


class Assignment(NamedTuple):
    """Of an argument if there is one, else of what the factory makes, else of the default."""

    name: str
    argument: int  # its place, after `self`; or 0
    factory: Callable[[], Any] | None
    default: Any


class Initialisation(NamedTuple):
    assignments: list[Assignment]
    is_frozen: bool
    calls_post_init: bool
    defaults: Any


def is_generated(method: Any) -> bool:
    return type(method) is FunctionType and method.__code__.co_qualname.startswith(_WRITER)


def _writer_of(cls: type, name: str) -> Any:
    """The dataclass for which that method of the class was written, if it was."""
    owner = next(each for each in cls.__mro__ if name in vars(each))
    method = vars(owner)[name]
    is_its_own = is_generated(method) and method.__qualname__ == f"{owner.__qualname__}.{name}"
    return owner if is_its_own and "__dataclass_fields__" in vars(owner) else None


def initialisation(cls: type, count: int, keywords: tuple[str, ...]) -> Initialisation | None:
    """For a call with so many arguments, the last by name. None if Python has to make it."""
    if (owner := _writer_of(cls, "__init__")) is None:
        return None
    code, fields = owner.__init__.__code__, dataclasses.fields(owner)
    # A function of its own has no annotations, which might not be ready to evaluate.
    bare = FunctionType(code, {}, None, owner.__init__.__defaults__, owner.__init__.__closure__)
    bare.__kwdefaults__ = owner.__init__.__kwdefaults__
    signature, places = inspect.signature(bare), range(count + 1)
    positional = len(places) - len(keywords)
    try:
        named = dict(zip(keywords, places[positional:], strict=True))
        given = signature.bind(*places[:positional], **named).arguments
    except TypeError:
        return None
    if len(signature.parameters) != 1 + sum(each.init for each in fields):  # it has an InitVar
        return None
    assignments = [
        Assignment(
            sys.intern(each.name),
            given.get(each.name, 0),
            None if each.default_factory is dataclasses.MISSING else each.default_factory,
            signature.parameters[each.name].default if each.init else each.default,
        )
        for each in fields
        if each.name in (*code.co_names, *code.co_consts)  # one with `init=False` may be left unset
    ]
    is_frozen, has_post_init = owner.__dataclass_params__.frozen, "__post_init__" in code.co_names
    return Initialisation(assignments, is_frozen, has_post_init, bare.__defaults__)


def ordering_fields(cls: type) -> list[str]:
    """Those that `<` and its like compare in turn, if the class has `order=True`."""
    owner, *others = {_writer_of(cls, f"__{name}__") for name in ("lt", "le", "gt", "ge")}
    if owner is None or others or type(cls).__hash__ is not type.__hash__:
        return []
    return [each.name for each in dataclasses.fields(owner) if each.compare]
