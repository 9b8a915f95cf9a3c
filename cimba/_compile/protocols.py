"""The parts of `except` and `with` that compiled code leaves to Python."""

from typing import Any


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
