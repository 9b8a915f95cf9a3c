from typing import Any

from typing_extensions import disjoint_base

@disjoint_base
class Packed: ...

@disjoint_base
class _Layout: ...

class Instance(_Layout):
    def __getstate__(self) -> Any: ...
