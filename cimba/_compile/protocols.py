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


def open_context(manager: Any) -> tuple[Any, Any]:
    """The bound `__exit__`, and what `__enter__` gave."""
    cls = type(manager)
    if not (hasattr(cls, "__enter__") and hasattr(cls, "__exit__")):
        with manager:  # raises, in Python's words
            pass
    enter, leave = (_special(manager, name) for name in ("__enter__", "__exit__"))
    return leave, enter()


def _special(instance: object, name: str) -> Any:
    method = next(vars(cls)[name] for cls in type(instance).__mro__ if name in vars(cls))
    return method.__get__(instance, type(instance)) if hasattr(method, "__get__") else method
