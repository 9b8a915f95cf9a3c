from typing import final

from cimba._stocks import Order

@final
class Batch(Order): ...
