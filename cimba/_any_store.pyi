from collections.abc import Iterable
from typing import Any, final

from cimba._claims import Claimant
from cimba._stocks import Stock

@final
class AnyStore(Claimant): ...

def take_any(stores: Iterable[Stock], *, timeout: float | None = None) -> tuple[Any, Any]: ...
