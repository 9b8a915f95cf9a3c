"""A mapping for keys that may be unhashable, or equal to one another without being the same."""

from collections.abc import Iterable, Iterator, MutableMapping
from typing import Any, TypeVar

T = TypeVar("T")


class ByIdentity(MutableMapping[Any, T]):
    """It keeps its keys alive, so that no other object can come to have the address of one."""

    __slots__ = ("_keys", "_values")

    def __init__(self, pairs: Iterable[tuple[Any, T]] = ()):
        self._keys: dict[int, Any] = {}
        self._values: dict[int, T] = {}
        for key, value in pairs:
            self[key] = value

    def __getitem__(self, key: Any) -> T:
        return self._values[id(key)]

    def __setitem__(self, key: Any, value: T) -> None:
        self._keys[id(key)], self._values[id(key)] = key, value

    def __delitem__(self, key: Any) -> None:
        del self._keys[id(key)], self._values[id(key)]

    def __contains__(self, key: Any) -> bool:
        return id(key) in self._values

    def get(self, key: Any, default: Any = None) -> Any:
        return self._values.get(id(key), default)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._keys.values())

    def __len__(self) -> int:
        return len(self._keys)

    def __reduce__(self) -> Any:
        """The copies of its keys have other addresses."""
        return ByIdentity, (), None, None, iter(self.items())
