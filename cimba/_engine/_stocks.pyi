"""What a Store and a PQueue have in common: who takes which item, and when."""

from collections.abc import Iterator
from typing import Any

from typing_extensions import disjoint_base

from cimba._entities import Buffer, WaitingLine

@disjoint_base
class Order: ...

def is_equal(wanted: object, item: object) -> bool: ...

@disjoint_base
class Stock(Buffer):
    def capacity(self) -> int: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Any]: ...
    def ages(self) -> list[float]:
        """Return how long each item has been here, in the order of `list(store)`."""
    def recheck(self) -> None:
        """Ask each waiting `where` function about every item again.

        Such a function is asked about an item once. Call this when its answers may have changed;
        a trial in which they are found to have changed without it fails.
        """
    def length(self) -> int:
        """Return how many items it has now, as `len()` does."""
    def space(self) -> int:
        """Return how many more items it has room for now."""
    def mean_length(self) -> float:
        """Return the mean number of items over the window so far, weighted by time."""
    @property
    def get_line(self) -> WaitingLine:
        """The WaitingLine of those who wait to get."""
