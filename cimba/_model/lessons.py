"""What one attempt at constructing a model learns for the next.

A component needs its values before its `__init__` runs, but has no path until it is assigned. So
it is known by its number in the order of construction, and the guess is checked afterwards. Only
an attempt in which every guess held goes on to be a trial, so no trial depends on those before it.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from cimba._model.recipes import Address

if TYPE_CHECKING:
    from cimba._model.nudges import Nudge


class Due(NamedTuple):
    """One of the experiment's inputs that a component is to get."""

    name: str
    flat: str
    position: int  # among the `items`; -1 if it is in no collection
    key: Any
    items: int


class Alias(NamedTuple):
    """The argument of its constructor that a part's attribute is set from, or an item of that."""

    argument: str
    key: Any
    rivals: tuple[str, ...]  # other attributes that may be set from it


@dataclass
class Hints:
    """They are kept from trial to trial."""

    dues: dict[int, list[Due]] = field(default_factory=dict)
    targets: dict[tuple[int, Address], int] = field(default_factory=dict)  # of edits
    guarded: set[int] = field(default_factory=set)  # an `__init__` assigns one of their pins
    aliases: dict[tuple[int, str], Alias] = field(default_factory=dict)
    nudged: set[tuple[type, str]] = field(default_factory=set)  # Params that passed that check

    def clear(self) -> bool:
        """Returns whether there were any that could mislead."""
        guesses: list[dict[Any, Any]] = [self.dues, self.targets, self.aliases]
        had_any = any(guesses)
        for each in guesses:
            each.clear()
        return had_any


@dataclass
class Lessons:
    """They hold for one trial. Each is by the number of a part."""

    hints: Hints = field(default_factory=Hints)
    assigned: dict[int, dict[str, Any]] = field(default_factory=dict)  # Params, by its parent
    late: set[tuple[int, str]] = field(default_factory=set)  # edits that `__init__` would add to
    rejected: set[tuple[int, str, Any]] = field(default_factory=set)  # aliases
    guards_all: bool = False  # to see whether a component that is not kept ever was
    shared: dict[int, Any] = field(default_factory=dict)  # see `Fleets`
    nudge: "Nudge | None" = None  # if the construction is only to be compared with another
