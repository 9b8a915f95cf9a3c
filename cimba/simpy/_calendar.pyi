from typing_extensions import disjoint_base

from ._record import Packed

@disjoint_base
class EventList(Packed): ...
