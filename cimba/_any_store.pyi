from collections.abc import Iterable
from typing import Any, final

from cimba._claims import Claimant
from cimba._dates import Duration
from cimba._stocks import Stock

@final
class AnyStore(Claimant): ...

def take_any(stores: Iterable[Stock], *, timeout: Duration | None = None) -> tuple[Any, Any]: ...
