"""Taking from whichever of several stores first has an item."""

from collections.abc import Iterable
from typing import Any, final

from cimba._engine._claims import Claimant
from cimba._engine._dates import Duration
from cimba._engine._stocks import Stock

@final
class AnyStore(Claimant): ...

def take_any(stores: Iterable[Stock], *, timeout: Duration | None = None) -> tuple[Any, Any]:
    """Wait for an item in any Store or PQueue of a list, and take it. Gives (store, item).

    If several have one, the earliest in the list gives its first. With no item the store is None,
    and the item is TIMEOUT after a timeout, or else None. The call counts once in
    `get_line.waits()`: in the line that serves it, and else in the first.
    """
