"""The time that something spends in each of its states."""

from collections.abc import Hashable
from typing import Any, Self, final

class Shares(dict[Any, float]):
    def __missing__(self, label: Any) -> float: ...

@final
class Status:
    """What something is doing, such as "starved", "busy" or "blocked", and for how long in all.

    A label is any value that can be hashed. It is None until the first `set()`. Only the time in
    the measuring window counts.

    - `name` is the name of its field.
    - `key` is what identifies it in the results.
    """

    key: Any
    """`key` is what identifies it in the results."""
    def __new__(cls, *, name: str = "status") -> Self: ...
    @property
    def name(self) -> str:
        """`name` is the name of its field."""
    def _file_as(self, name: str, key: Hashable) -> None: ...
    def _begin_with(self, label: Hashable) -> None: ...
    def set(self, label: Hashable, /) -> None:
        """From now on it is in the state `label`."""
    def label(self) -> Any:
        """The state that it is in now."""
    def shares(self) -> dict[Any, float]:
        """A dict of the share of the time so far that it has spent under each label.

        They add up to 1, or are NaN if no time has been measured. None is among them only if time
        passed under it. A label that has never been set has 0.
        """
    def share(self, label: Hashable) -> float:
        """One of `shares()`; 0 for a label that has never been set."""
