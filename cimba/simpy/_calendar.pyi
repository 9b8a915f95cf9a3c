from typing_extensions import disjoint_base

from ._record import Packed

__pyx_capi__: dict[str, object]

@disjoint_base
class Calendar(Packed): ...
