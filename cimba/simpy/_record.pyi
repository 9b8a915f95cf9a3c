from typing import Any, TypeVar, final, type_check_only

from typing_extensions import disjoint_base

__pyx_capi__: dict[str, object]

_Method = TypeVar("_Method")

@type_check_only
def bound_class(method: _Method) -> _Method: ...  # marks a BoundClass, typed as a method

@disjoint_base
class Packed: ...

@final
class SlotField:
    def __get__(self, instance: object, owner: type | None = None, /) -> Any: ...
    def __set__(self, instance: object, value: Any, /) -> None: ...
    def __delete__(self, instance: object, /) -> None: ...

@disjoint_base
class _Layout: ...

class Instance(_Layout):
    def __getstate__(self) -> Any: ...
