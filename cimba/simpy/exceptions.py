"""The exceptions that models raise and catch."""

from typing import Any


class SimPyException(Exception):
    """The base of this package's exceptions."""


class Interrupt(SimPyException):
    """Raised in a process, at its `yield`, by `Process.interrupt` or by a preemption."""

    def __init__(self, cause: Any) -> None:
        super().__init__(cause)

    def __str__(self) -> str:
        return f"{type(self).__name__}({self.cause!r})"

    @property
    def cause(self) -> Any:
        """What was passed to `Process.interrupt`."""
        return self.args[0]
