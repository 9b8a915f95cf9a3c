"""The uncommon parts of calls, `except` and `with`, which compiled code leaves to Python."""

from enum import Enum
from functools import partial
from typing import Any


def takes_its_items(cls: Any, count: int, keywords: tuple[str, ...]) -> bool:
    """Whether it is a named tuple that does nothing with such arguments but hold them in order."""
    made_by = getattr(cls.__new__, "__globals__", {}).get("__name__", "")
    if not made_by.startswith("namedtuple_") or cls.__init__ is not object.__init__:
        return False
    code = cls.__new__.__code__
    fields = code.co_varnames[1 : code.co_argcount]
    return len(fields) == count and fields[count - len(keywords) :] == keywords


def hashes_its_name(cls: type) -> bool:
    return issubclass(cls, Enum) and cls.__hash__ is Enum.__hash__


def with_arguments(given: list[Any], rest: Any, named: Any) -> Any:
    """A function that makes the call `target(*first, *rest, **named)`."""
    target, *first = given
    if first:
        rest = [*first, *rest]
    if hasattr(rest, "__iter__") and hasattr(named, "keys"):
        return partial(target, *rest, **named)
    return lambda: target(*rest, **named)  # Python words the error


def catches(error: BaseException, classes: Any) -> bool:
    for each in classes if isinstance(classes, tuple) else (classes,):
        if not (isinstance(each, type) and issubclass(each, BaseException)):
            raise TypeError(
                "catching classes that do not inherit from BaseException is not allowed"
            )
        if each in type(error).__mro__:
            return True
    return False


def refuse_context(manager: Any) -> None:
    """Raise, in Python's words, for an object that lacks `__enter__` or `__exit__`."""
    with manager:
        pass


def refuse_items(value: Any) -> list[Any]:
    """Likewise, for one that a `*` cannot unpack."""
    return [*value]


def as_dict(mapping: Any) -> dict[Any, Any]:
    return {**mapping}
