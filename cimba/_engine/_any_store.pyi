from collections.abc import Iterable
from typing import Any, final

from cimba._engine._claims import Claimant
from cimba._engine._dates import Duration
from cimba._engine._stocks import Stock

@final
class AnyStore(Claimant): ...

def take_any(stores: Iterable[Stock], *, timeout: Duration | None = None) -> tuple[Any, Any]: ...
