from typing import Any, final

from cimba._engine._stocks import Order

@final
class BatchOrder(Order):
    def audit(self, stock: Any, asker: Any) -> None: ...
