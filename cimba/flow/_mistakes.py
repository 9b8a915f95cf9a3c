"""Mistakes in a model, and where they were made."""

from collections.abc import Callable, Collection

from cimba._engine._errors import suggestion

KeyPath = tuple[str | int, ...]  # the keys that lead to a value of a blueprint
Locator = Callable[[KeyPath], str]  # gives "file:line" for a path


class BlueprintError(ValueError):
    """A blueprint, or a model from the builder, is wrong. It is a ValueError.

    The message has the file, the line and the cause.
    """


class Mistake(ValueError):
    """A refusal that does not know its file yet. `path` leads from the checked value to it."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.path = path


def describe(locate: Locator, path: KeyPath) -> str:
    """The start of a message, such as "shop.yaml:7: tasks.pack.priority"."""
    keys = ".".join(key if key.isprintable() else repr(key) for key in map(str, path))
    return f"{locate(path)}: {keys}" if keys else locate(path)


def unsupported(what: str, *path: str | int) -> Mistake:
    """The refusal of something that is right in desflow, and so is no slip of the pen."""
    return Mistake(f"desflow's {what} is not supported here", *path)


def require_known(kind: str, name: object, known: Collection[str], *path: str | int) -> None:
    if not isinstance(name, str) or name not in known:
        raise Mistake(f"unknown {kind} {name!r:.80}{suggestion(str(name)[:80], known)}", *path)
