"""The quick half of a distribution: from one uniform number to a draw."""

from collections.abc import Callable, Iterable
from typing import Any, Self, final

from numpy.typing import ArrayLike, NDArray
from typing_extensions import disjoint_base

from cimba._engine._series import Floats
from cimba.random import Stream

def new_epoch() -> None: ...

@disjoint_base
class Inverse:
    def at_each(self, units: Floats) -> Floats: ...

@final
class Curve(Inverse):
    def __new__(
        cls,
        exact: Callable[[bool, float], Any],
        expand: Callable[[bool, Floats], tuple[Floats, NDArray[Any]]],
    ) -> Self: ...

@final
class Steps(Inverse):
    def __new__(
        cls, edges: Floats, values: ArrayLike, exact: Callable[[float], Any] | None = None
    ) -> Self: ...

@final
class Blend(Inverse):
    def __new__(cls, edges: Floats, parts: Iterable[Inverse]) -> Self: ...

@final
class Truncation(Inverse):
    def __new__(
        cls,
        inner: Inverse,
        *,
        start: float = 0,
        width: float = 1,
        shift: float = 0,
        scale: float = 1,
        least: float = ...,
        most: float = ...,
    ) -> Self: ...

@disjoint_base
class Sampler:
    def sample(self, stream: Stream | None = None) -> Any:
        """A draw from the given stream, or else the main one. It takes one random number."""
    def __call__(self, stream: Stream | None = None) -> Any: ...
